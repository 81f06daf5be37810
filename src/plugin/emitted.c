#include "plugin/emitted.h"

#include "base/err.h"
#include "base/mem.h"

enum {
    LEAST_BLOCK_BYTES = 16384
};

/* Copies never move, so they are kept in blocks, the newest and largest first. */
struct emitted_block {
    struct emitted_block *next;
    size_t len, cap;
    char bytes[];
};

static void free_blocks(struct emitted_block *block)
{
    for (struct emitted_block *next; block; block = next) {
        next = block->next;
        free(block);
    }
}

void emitted_free(struct emitted *emitted)
{
    free_blocks(emitted->copies);
    free(emitted->events);
    *emitted = (struct emitted){0};
}

/* The largest block is kept for the next record. */
void emitted_free_copies(struct emitted *emitted)
{
    free_blocks(emitted->copies->next);
    emitted->copies->next = NULL;
    emitted->copies->len = 0;
}

void emitted_grow(struct emitted *emitted)
{
    emitted->cap = emitted->cap ? emitted->cap * 2 : 4;
    emitted->events = mem_resize(emitted->events, emitted->cap, sizeof *emitted->events);
}

struct escrow_decoded *emitted_begin(struct emitted *emitted, const struct escrow_record *record)
{
    emitted->decoded = (struct escrow_decoded){0};
    emitted->value = record->value;
    return &emitted->decoded;
}

static str keep(struct emitted *emitted, str bytes)
{
    struct emitted_block *block = emitted->copies;
    if (!bytes.ptr || str_contains(emitted->value, bytes))
        return bytes;
    if (!block || block->cap - block->len < bytes.len) {
        size_t cap = bytes.len + (block ? 2 * block->cap : LEAST_BLOCK_BYTES);
        block = mem_alloc(sizeof *block + cap);
        *block = (struct emitted_block){.next = emitted->copies, .cap = cap};
        emitted->copies = block;
    }
    str kept = {memcpy(block->bytes + block->len, bytes.ptr, bytes.len), bytes.len};
    block->len += bytes.len;
    return kept;
}

void emitted_add(struct escrow_decoded *out, const struct escrow_event *event)
{
    struct emitted *emitted = (struct emitted *)out;
    struct escrow_event kept = *event;
    kept.key = keep(emitted, event->key);
    kept.row = keep(emitted, event->row);
    kept.unchanged = keep(emitted, event->unchanged);
    emitted_borrow(emitted, &kept);
}

int emitted_end(struct emitted *emitted, size_t most, struct escrow_err *err)
{
    const struct escrow_decoded *decoded = &emitted->decoded;
    if (decoded->count > COUNT_OF(decoded->events) || decoded->count + emitted->count == 0)
        return err_set(err, "the decoder kept the record, but gave %zu events", decoded->count);
    for (size_t i = 0; i < decoded->count; i++)
        emitted_borrow(emitted, &decoded->events[i]);
    if (emitted->count <= most)
        return 0;
    emitted->decoded.count = 0;
    return err_set(err, "the record has %zu changes, and the limit is %zu; produce smaller batches",
                   emitted->count, most);
}
