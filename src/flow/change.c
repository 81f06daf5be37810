#include "flow/change.h"

#include <assert.h>

#include "base/mem.h"

/* About what its slot and that slot's cell take. */
enum {
    SLOT_BYTES = 104
};

static inline str keep(char **to, str bytes)
{
    if (!bytes.ptr)
        return bytes;
    str kept = {memcpy(*to, bytes.ptr, bytes.len), bytes.len};
    *to += bytes.len;
    return kept;
}

struct change *change_new(struct context *context, const struct record *record,
                          const struct mapped *mapped, struct hash key)
{
    bool shares_body = str_contains(record->value, mapped->body);
    size_t bytes = sizeof(struct change) + record->topic.len + record->key.len + record->value.len +
                   record->headers.len + mapped->id.len + mapped->routing.len +
                   mapped->pipeline.len + mapped->unchanged.len +
                   (shares_body ? 0 : mapped->body.len);
    struct change *change = mem_alloc(bytes);
    char *to = (char *)(change + 1);
    change->slot = NULL;
    change->extra = NULL;
    change->key = key;
    change->asked_ms = 0;
    change->bytes = bytes + SLOT_BYTES;
    change->state = CHANGE_NEW;
    change->resends = 0;
    change->mended = change->is_backed_up = change->is_taken_along = change->goes_singly =
        change->must_ask = change->unanswered = change->may_be_passed = change->is_nameless = false;
    change->record = *record;
    change->id = keep(&to, mapped->id);
    change->routing = keep(&to, mapped->routing);
    change->pipeline = keep(&to, mapped->pipeline);
    change->unchanged = keep(&to, mapped->unchanged);
    change->record.topic = keep(&to, record->topic);
    change->record.key = keep(&to, record->key);
    change->record.headers = keep(&to, record->headers);
    change->record.value = keep(&to, record->value);
    change->body = shares_body
                       ? (str){change->record.value.ptr + (mapped->body.ptr - record->value.ptr),
                               mapped->body.len}
                       : keep(&to, mapped->body);
    context->changes++;
    context->bytes += change->bytes;
    return change;
}

void change_destroy(struct context *context, struct change *change)
{
    struct change_extra *extra = change->extra;
    assert(change->state == CHANGE_ENDED && !change->slot);
    if (extra) {
        context->bytes -= extra->body.cap;
        buf_free(&extra->body);
        buf_free(&extra->unchanged);
        buf_free(&extra->later);
        buf_free(&extra->sweep.left);
        free(extra->index);
        free(extra->pipeline);
        free(extra->dropped_why);
        failure_clear(&extra->failure);
        free(extra);
    }
    context->changes--;
    context->bytes -= change->bytes;
    free(change);
}

void change_set_state(struct change *change, enum change_state to)
{
    static const uint8_t allowed[] = {
        [CHANGE_NEW] = 1 << CHANGE_WATCHED | 1 << CHANGE_WAITING,
        [CHANGE_WATCHED] = 1 << CHANGE_NEW,
        [CHANGE_WAITING] =
            1 << CHANGE_ASKED | 1 << CHANGE_FETCHING | 1 << CHANGE_SENT | 1 << CHANGE_SWEEPING,
        [CHANGE_ASKED] = 1 << CHANGE_WAITING,
        [CHANGE_FETCHING] = 1 << CHANGE_WAITING,
        [CHANGE_SENT] = 1 << CHANGE_WAITING,
        [CHANGE_SWEEPING] = 1 << CHANGE_WAITING,
        [CHANGE_ENDED] = 0,
    };
    assert(change->state != CHANGE_ENDED &&
           (to == CHANGE_ENDED || allowed[change->state] >> to & 1));
    change->state = (uint8_t)to;
}

struct change_extra *change_extra(struct change *change)
{
    if (!change->extra) {
        change->extra = mem_zalloc(1, sizeof *change->extra);
        change->extra->stored = -1;
    }
    return change->extra;
}

void change_set_body(struct context *context, struct change *change, str body, str unchanged)
{
    struct change_extra *extra = change_extra(change);
    struct buf body_copy = {0}, unchanged_copy = {0};
    buf_add(&body_copy, body);
    if (unchanged.len)
        buf_add(&unchanged_copy, unchanged);
    context->bytes += body_copy.cap - extra->body.cap;
    buf_free(&extra->body);
    buf_free(&extra->unchanged);
    extra->body = body_copy;
    extra->unchanged = unchanged_copy;
    change->body = buf_str(&body_copy);
    change->unchanged = unchanged.len ? buf_str(&unchanged_copy) : STR_ABSENT;
}
