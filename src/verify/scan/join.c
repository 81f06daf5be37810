#include "verify/scan/join.h"

#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/err.h"
#include "base/mem.h"
#include "verify/spool.h"

enum {
    MOST_PART_BITS = 8,
    LEAST_CHUNK = 4 * 1024,
    MOST_CHUNK = 128 * 1024,
    MOST_DEPTH = 8,
    MOST_HEAD = 2 * 10 + 8, /* two lengths and the version */
    AHEAD = 16,             /* entries whose cells are fetched together */
    TOO_BIG = INT32_MIN     /* a result that no visitor gives */
};

struct chunk {
    uint64_t at;
    size_t len;
};

struct part {
    struct buf open; /* entries that are not spilled */
    struct chunk *chunks;
    size_t chunk_count, chunk_cap;
    uint64_t entries;
};

struct side {
    struct part *parts;
    int fd;
    uint64_t spilled, entries;
    char apart[64]; /* two threads must not share a cache line */
};

struct join {
    size_t memory, chunk_bytes;
    unsigned part_bits, depth;
    struct side sides[2];
};

/* Heads each entry in the arena. */
struct slot {
    uint32_t room : 30, matched : 1, replaced : 1;
};

/* A part's left side. A cell is 32 bits of the hash above the entry's place in the arena. */
struct lefts {
    uint64_t *cells;
    size_t size, cap, count;
    char *arena;
    size_t used, room;
    const struct join_visitor *visitor;
};

struct read_entry {
    struct join_entry entry;
    str bytes;
    uint64_t hash;
};

static struct join *new_at_depth(size_t memory, unsigned depth)
{
    struct join *join = mem_zalloc(1, sizeof *join);
    join->memory = memory > JOIN_LEAST_MEMORY ? memory : JOIN_LEAST_MEMORY;
    join->depth = depth;
    /* The open chunks of both sides take a quarter of the memory. */
    size_t side_bytes = join->memory / 8;
    join->part_bits = MOST_PART_BITS;
    while (side_bytes >> join->part_bits < LEAST_CHUNK)
        join->part_bits--;
    join->chunk_bytes = side_bytes >> join->part_bits;
    if (join->chunk_bytes > MOST_CHUNK)
        join->chunk_bytes = MOST_CHUNK;
    for (int s = 0; s < 2; s++) {
        join->sides[s].parts = mem_zalloc((size_t)1 << join->part_bits, sizeof(struct part));
        join->sides[s].fd = -1;
    }
    return join;
}

struct join *join_new(size_t memory_bytes)
{
    return new_at_depth(memory_bytes, 0);
}

void join_free(struct join **join)
{
    struct join *self = *join;
    if (!self)
        return;
    for (struct side *side = self->sides; side < self->sides + 2; side++) {
        for (size_t p = 0; p < (size_t)1 << self->part_bits; p++) {
            buf_free(&side->parts[p].open);
            free(side->parts[p].chunks);
        }
        free(side->parts);
        if (side->fd >= 0)
            close(side->fd);
    }
    free(self);
    *join = NULL;
}

uint64_t join_count(const struct join *join, enum join_side side)
{
    return join->sides[side].entries;
}

static inline char *put_length(char *to, size_t len)
{
    for (; len >= 128; len >>= 7)
        *to++ = (char)(len | 128);
    *to++ = (char)len;
    return to;
}

static inline const char *get_length(const char *from, size_t *len_out)
{
    size_t len = 0;
    for (unsigned shift = 0;; shift += 7) {
        unsigned char byte = (unsigned char)*from++;
        len |= (size_t)(byte & 127) << shift;
        if (byte < 128)
            break;
    }
    *len_out = len;
    return from;
}

/* The key's length, doubled and odd if there is an extra; the version; the key; the extra. */
static inline char *encode(char *to, const struct join_entry *entry)
{
    to = put_length(to, entry->key.len * 2 + (entry->extra.len > 0));
    to = mempcpy(to, &entry->version, sizeof entry->version);
    if (entry->key.len)
        to = mempcpy(to, entry->key.ptr, entry->key.len);
    if (entry->extra.len)
        to = mempcpy(put_length(to, entry->extra.len), entry->extra.ptr, entry->extra.len);
    return to;
}

static inline const char *decode(const char *from, struct join_entry *entry)
{
    size_t head;
    from = get_length(from, &head);
    memcpy(&entry->version, from, sizeof entry->version);
    entry->key = (str){from + sizeof entry->version, head / 2};
    from = entry->key.ptr + entry->key.len;
    entry->extra.len = 0;
    if (head & 1)
        from = get_length(from, &entry->extra.len);
    entry->extra.ptr = from;
    return from + entry->extra.len;
}

static inline uint64_t hash_key(const struct join *join, str key)
{
    return XXH3_64bits_withSeed(key.ptr ? key.ptr : "", key.len, join->depth);
}

static int spill(struct side *side, struct part *part, struct escrow_err *err)
{
    if (!part->open.len)
        return 0;
    if (side->fd < 0 && (side->fd = fs_temporary(err)) < 0)
        return -1;
    if (spool_write_fd(side->fd, buf_str(&part->open), err) < 0)
        return -1;
    if (part->chunk_count == part->chunk_cap) {
        part->chunk_cap = part->chunk_cap * 2 + 8;
        part->chunks = mem_resize(part->chunks, part->chunk_cap, sizeof *part->chunks);
    }
    part->chunks[part->chunk_count++] = (struct chunk){side->spilled, part->open.len};
    side->spilled += part->open.len;
    part->open.len = 0;
    return 0;
}

int join_add(struct join *join, enum join_side which, const struct join_entry *entry,
             struct escrow_err *err)
{
    struct side *side = &join->sides[which];
    struct part *part = &side->parts[hash_key(join, entry->key) >> (64 - join->part_bits)];
    size_t most = MOST_HEAD + entry->key.len + entry->extra.len;
    if (part->open.cap - part->open.len < most) {
        if (spill(side, part, err) < 0)
            return -1;
        size_t cap = most > join->chunk_bytes ? most : join->chunk_bytes;
        if (cap != part->open.cap)
            part->open = (struct buf){mem_resize(part->open.ptr, cap, 1), 0, cap};
    }
    part->open.len = (size_t)(encode(part->open.ptr + part->open.len, entry) - part->open.ptr);
    part->entries++;
    side->entries++;
    return 0;
}

/* Chunk `number` of a part; the open one comes last. */
static int load(const struct side *side, const struct part *part, size_t number,
                struct buf *scratch, str *bytes_out, struct escrow_err *err)
{
    if (number == part->chunk_count) {
        *bytes_out = buf_str(&part->open);
        return 0;
    }
    const struct chunk *chunk = &part->chunks[number];
    char *to = buf_reserve(scratch, chunk->len);
    *bytes_out = (str){to, chunk->len};
    return spool_read_fd(side->fd, to, chunk->len, chunk->at, err);
}

static inline struct slot *slot_of(const struct lefts *lefts, uint64_t cell)
{
    return (struct slot *)(void *)(lefts->arena + (uint32_t)cell) - 1;
}

/* The key's cell, with its entry, or the free cell where it belongs. */
static inline uint64_t *locate(const struct lefts *lefts, const struct read_entry *read,
                               struct join_entry *found_out)
{
    uint32_t tag = (uint32_t)(read->hash >> 24);
    for (size_t at = read->hash;; at++) {
        uint64_t *cell = &lefts->cells[at & (lefts->size - 1)];
        if (!*cell)
            return cell;
        if (*cell >> 32 != tag)
            continue;
        decode(lefts->arena + (uint32_t)*cell, found_out);
        if (str_equal(found_out->key, read->entry.key))
            return cell;
    }
}

static inline size_t slot_bytes(size_t room)
{
    return sizeof(struct slot) + ((room + 3) & ~(size_t)3);
}

static inline int take_left(struct lefts *lefts, const struct read_entry *read)
{
    struct join_entry earlier = {0};
    uint64_t *cell = locate(lefts, read, &earlier);
    if (*cell) {
        const struct join_visitor *visitor = lefts->visitor;
        if (visitor->replaces ? !visitor->replaces(visitor->arg, &read->entry, &earlier)
                              : read->entry.version < earlier.version)
            return 0;
        struct slot *slot = slot_of(lefts, *cell);
        if (read->bytes.len <= slot->room) {
            memcpy(slot + 1, read->bytes.ptr, read->bytes.len);
            return 0;
        }
        slot->replaced = true;
    } else if (++lefts->count > lefts->size / 4 * 3) {
        return TOO_BIG;
    }
    if (slot_bytes(read->bytes.len) > lefts->room - lefts->used)
        return TOO_BIG;
    *cell = (uint64_t)(uint32_t)(read->hash >> 24) << 32 | (lefts->used + sizeof(struct slot));
    struct slot *slot = slot_of(lefts, *cell);
    *slot = (struct slot){.room = (uint32_t)read->bytes.len};
    memcpy(slot + 1, read->bytes.ptr, read->bytes.len);
    lefts->used += slot_bytes(read->bytes.len);
    return 0;
}

static inline int take_right(struct lefts *lefts, const struct read_entry *read)
{
    const struct join_visitor *visitor = lefts->visitor;
    struct join_entry left;
    uint64_t cell = *locate(lefts, read, &left);
    if (!cell)
        return visitor->pair(visitor->arg, NULL, &read->entry, false);
    struct slot *slot = slot_of(lefts, cell);
    bool again = slot->matched;
    slot->matched = true;
    return visitor->pair(visitor->arg, &left, &read->entry, again);
}

static int take_chunk(const struct join *join, struct lefts *lefts, enum join_side which, str bytes)
{
    for (const char *at = bytes.ptr, *end = at + bytes.len; at < end;) {
        struct read_entry reads[AHEAD];
        size_t count = 0;
        for (; count < AHEAD && at < end; count++) {
            struct read_entry *read = &reads[count];
            const char *next = decode(at, &read->entry);
            read->bytes = (str){at, (size_t)(next - at)};
            read->hash = hash_key(join, read->entry.key);
            __builtin_prefetch(&lefts->cells[read->hash & (lefts->size - 1)]);
            at = next;
        }
        for (size_t i = 0; which == JOIN_RIGHT && i < count; i++)
            __builtin_prefetch(lefts->arena +
                               (uint32_t)lefts->cells[reads[i].hash & (lefts->size - 1)]);
        for (size_t i = 0; i < count; i++) {
            int result =
                which == JOIN_LEFT ? take_left(lefts, &reads[i]) : take_right(lefts, &reads[i]);
            if (result)
                return result;
        }
    }
    return 0;
}

static int visit_unmatched(const struct lefts *lefts)
{
    int result = 0;
    for (size_t at = 0; at < lefts->used && !result;) {
        const struct slot *slot = slot_of(lefts, at + sizeof *slot);
        if (!slot->matched && !slot->replaced) {
            struct join_entry left;
            decode((const char *)(slot + 1), &left);
            result = lefts->visitor->pair(lefts->visitor->arg, &left, NULL, false);
        }
        at += slot_bytes(slot->room);
    }
    return result;
}

static void release(struct lefts *lefts)
{
    free(lefts->cells);
    free(lefts->arena);
    *lefts = (struct lefts){.visitor = lefts->visitor};
}

/* The cells take up to a quarter of the memory and the arena three eighths, as it is touched. */
static void prepare(const struct join *join, struct lefts *lefts, uint64_t entries)
{
    size_t memory = join->memory < (size_t)1 << 31 ? join->memory : (size_t)1 << 31;
    lefts->size = 16;
    while (lefts->size < entries * 2 && lefts->size * 2 * sizeof(uint64_t) <= memory / 4)
        lefts->size *= 2;
    if (lefts->size > lefts->cap) {
        free(lefts->cells);
        lefts->cells = mem_alloc(lefts->size * sizeof(uint64_t));
        lefts->cap = lefts->size;
    }
    memset(lefts->cells, 0, lefts->size * sizeof(uint64_t));
    lefts->room = memory / 8 * 3;
    if (!lefts->arena)
        lefts->arena = mem_alloc(lefts->room);
    lefts->used = lefts->count = 0;
}

/* Gives both sides of part `p` to the table, or else to `finer`. */
static int feed(struct join *join, size_t p, struct lefts *lefts, struct join *finer,
                struct buf *scratch, struct escrow_err *err)
{
    int result = 0;
    for (enum join_side which = JOIN_LEFT; which <= JOIN_RIGHT; which++) {
        const struct side *side = &join->sides[which];
        for (size_t c = 0; c <= side->parts[p].chunk_count && !result; c++) {
            str bytes;
            if (load(side, &side->parts[p], c, scratch, &bytes, err) < 0)
                return -1;
            if (!finer)
                result = take_chunk(join, lefts, which, bytes);
            for (const char *at = bytes.ptr; finer && !result && at < bytes.ptr + bytes.len;) {
                struct join_entry entry;
                at = decode(at, &entry);
                result = join_add(finer, which, &entry, err);
            }
        }
    }
    return result;
}

static int spill_all(struct join *join, struct escrow_err *err)
{
    for (struct side *side = join->sides; side < join->sides + 2; side++)
        for (size_t p = 0; p < (size_t)1 << join->part_bits; p++) {
            if (spill(side, &side->parts[p], err) < 0)
                return -1;
            buf_free(&side->parts[p].open);
        }
    return 0;
}

static int run_finer(struct join *join, size_t p, const struct join_visitor *visitor,
                     struct buf *scratch, struct escrow_err *err)
{
    if (join->depth == MOST_DEPTH)
        return err_set(err, "one ID does not fit the memory; raise --memory");
    struct join *finer = new_at_depth(join->memory, join->depth + 1);
    int result = spill_all(join, err);
    if (!result)
        result = feed(join, p, NULL, finer, scratch, err);
    if (!result)
        result = join_run(finer, visitor, err);
    join_free(&finer);
    return result;
}

int join_run(struct join *join, const struct join_visitor *visitor, struct escrow_err *err)
{
    struct lefts lefts = {.visitor = visitor};
    struct buf scratch = {0};
    int result = 0;
    for (size_t p = 0; p < (size_t)1 << join->part_bits && !result; p++) {
        prepare(join, &lefts, join->sides[JOIN_LEFT].parts[p].entries);
        /* Only the left side can overflow, and nothing is visited before it is whole. */
        result = feed(join, p, &lefts, NULL, &scratch, err);
        if (result == TOO_BIG) {
            release(&lefts);
            result = run_finer(join, p, visitor, &scratch, err);
        } else if (!result) {
            result = visit_unmatched(&lefts);
        }
    }
    release(&lefts);
    buf_free(&scratch);
    return result;
}
