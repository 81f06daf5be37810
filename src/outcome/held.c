#include "outcome/held.h"

#include <inttypes.h>

#include "base/base64.h"
#include "base/err.h"
#include "json/span.h"

struct position held_position(const struct ledger_held *held, bool by_field)
{
    return (struct position){
        .lane = held->source,
        .epoch = held->epoch,
        .ordinal = held->flags & HELD_SECOND ? 1 : held->ordinal,
        .is_delete = held->flags & HELD_DELETE,
        .offset = held->offset,
        .own_version = by_field ? INT64_MAX : held->version,
        .field_version = by_field && held->version < INT64_MAX ? held->version : -1,
    };
}

struct position entry_position(const struct ledger_entry *entry, bool by_field)
{
    return (struct position){
        .lane = entry->source,
        .epoch = entry->epoch,
        .ordinal = entry->ordinal,
        .is_delete = entry->flags & LEDGER_DELETED,
        .offset = entry->offset,
        .own_version = by_field ? 0 : entry->own_version,
        .field_version = by_field ? entry->version : -1,
    };
}

void held_pack(struct buf *out, const struct held_payload *payload)
{
    /* Most bodies are the record's value, which is then stored once. */
    bool same = payload->body.ptr && str_equal(payload->body, payload->record.value);
    record_pack(out, &payload->record);
    pack_u64(out, (uint64_t)payload->own_version);
    pack_u64(out, payload->overwrites);
    pack_str(out, payload->id);
    pack_str(out, payload->routing);
    pack_str(out, payload->pipeline);
    pack_u32(out, same);
    pack_str(out, same ? STR_ABSENT : payload->body);
    pack_str(out, payload->error);
    pack_str(out, payload->why);
    pack_u32(out, payload->change_count);
    pack_u32(out, payload->alone);
}

static bool held_unpack(str bytes, struct held_payload *payload_out)
{
    struct unpack in = {.rest = bytes};
    record_unpack(&in, &payload_out->record);
    payload_out->own_version = (int64_t)unpack_u64(&in);
    payload_out->overwrites = unpack_u64(&in);
    payload_out->id = unpack_str(&in);
    payload_out->routing = unpack_str(&in);
    payload_out->pipeline = unpack_str(&in);
    bool same = unpack_u32(&in);
    payload_out->body = unpack_str(&in);
    payload_out->error = unpack_str(&in);
    payload_out->why = unpack_str(&in);
    if (same)
        payload_out->body = payload_out->record.value;
    bool is_whole = !in.broken;
    payload_out->change_count = unpack_u32(&in);
    payload_out->alone = unpack_u32(&in);
    return is_whole;
}

int held_load(struct ledger *ledger, const struct ledger_held *held, struct buf *bytes,
              struct held_payload *payload_out, struct escrow_err *err)
{
    str stored;
    if (ledger_held_payload(ledger, held, &stored, err) < 0)
        return -1;
    bytes->len = 0;
    buf_add(bytes, stored);
    if (!held_unpack(buf_str(bytes), payload_out))
        return err_set(err, "held change %" PRIu64 " is cut short; run `escrow ledger check`",
                       held->number);
    return 0;
}

uint32_t held_cause(struct ledger *ledger, const struct failure *failure)
{
    struct buf cause = {0};
    buf_printf(&cause, "%s\t%s\t%s", failure_class_name(failure->class), failure->type,
               failure->field ? failure->field : "");
    uint32_t name = ledger_name(ledger, buf_str(&cause));
    buf_free(&cause);
    return name;
}

void held_cause_parts(str cause, str parts_out[3])
{
    parts_out[0] = str_cut(&cause, '\t');
    parts_out[1] = str_cut(&cause, '\t');
    parts_out[2] = cause;
}

void held_add_member(struct buf *out, const char *name, str bytes)
{
    bool is_text = !bytes.ptr || span_is_utf8(bytes);
    buf_add(out, STR(",\""));
    buf_add(out, str_of(name));
    buf_add(out, is_text ? STR("\":") : STR("_base64\":\""));
    if (!is_text) {
        base64_encode(bytes, out);
        buf_add_char(out, '"');
    } else if (bytes.ptr) {
        span_quote(bytes, out);
    } else {
        buf_add(out, STR("null"));
    }
}
