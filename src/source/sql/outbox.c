#include "source/sql/outbox.h"

#include "base/clock.h"
#include "base/err.h"

enum {
    CURSOR_VERSION = 1,
    BATCH_BYTES = 2 << 20,
    KEYLESS = 0xFF, /* starts no UTF-8 */
};

bool outbox_read_cursor(str stored, struct outbox_cursor *cursor_out)
{
    struct unpack in = {.rest = stored};
    uint32_t version = unpack_u32(&in);
    cursor_out->sequence = unpack_u64(&in);
    cursor_out->column = unpack_str(&in);
    cursor_out->type = (enum rows_type)unpack_u32(&in);
    cursor_out->floor = unpack_str(&in);
    return !stored.len || (version == CURSOR_VERSION && !in.broken);
}

static void write_cursor(const struct outbox_cursor *cursor, struct buf *out)
{
    out->len = 0;
    pack_u32(out, CURSOR_VERSION);
    pack_u64(out, cursor->sequence);
    pack_str(out, cursor->column);
    pack_u32(out, cursor->type);
    pack_str(out, cursor->floor);
}

bool outbox_is_keyless(str id)
{
    return id.len && (unsigned char)id.ptr[0] == KEYLESS;
}

void outbox_offer(struct outbox *outbox, const struct row *row, enum sent_state absent)
{
    uint64_t state = row->record.value.ptr ? sent_state_of(row->record.value) : absent;
    str id = row->id;
    char stand_in[1 + sizeof state] = {(char)KEYLESS};
    if (!id.len) { /* The flow will hold it. Its content names it, so that it is held once. */
        memcpy(stand_in + 1, &state, sizeof state);
        id = (str){stand_in, sizeof stand_in};
        outbox->all_new = false;
    }
    if (outbox->all_new) {
        sent_add(outbox->sent, id, state);
    } else {
        uint64_t before = sent_swap(outbox->sent, id, state);
        if (before == state || (before == SENT_SOFT_DELETE && state == SENT_NOTHING))
            return;
    }
    if (outbox_is_keyless(id) && !row->record.value.ptr)
        return;
    struct record record = row->record;
    record.topic = STR_ABSENT;
    record_pack(&outbox->batch.records, &record);
    outbox->batch.count++;
}

bool outbox_is_full(const struct outbox *outbox)
{
    return outbox->batch.records.len >= BATCH_BYTES || sent_wants_sync(outbox->sent);
}

int outbox_flush(struct outbox *outbox, struct outbox_cursor cursor, int64_t until_ms,
                 struct escrow_err *err)
{
    struct handoff_batch *batch = &outbox->batch;
    /* Once told to stop, this thread no longer owns the file. */
    if (!handoff_rest(outbox->handoff, 0))
        return err_set(err, "the source is closing");
    int64_t began_ms = clock_now_ms();
    if (sent_sync(outbox->sent, err) < 0)
        return -1;
    cursor.sequence = sent_sequence(outbox->sent);
    write_cursor(&cursor, &batch->cursor);
    if (!batch->count && str_equal(buf_str(&batch->cursor), buf_str(&outbox->cursor))) {
        handoff_batch_clear(batch); /* an idle table keeps no buffer */
        return 0;
    }
    batch->table = outbox->table;
    bool given = handoff_give(outbox->handoff, batch, until_ms);
    outbox->waited_ms += clock_now_ms() - began_ms;
    if (given)
        write_cursor(&cursor, &outbox->cursor);
    else if (until_ms == CLOCK_NEVER)
        return err_set(err, "the source is closing");
    return !given;
}
