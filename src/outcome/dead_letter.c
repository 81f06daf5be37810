#include "outcome/dead_letter.h"

#include <inttypes.h>

#include "base/base64.h"
#include "base/clock.h"
#include "base/mem.h"
#include "outcome/scope.h"
#include "json/failure_text.h"
#include "json/scan.h"
#include "json/span.h"

void dead_letter_write(struct ledger *ledger, const struct ledger_held *held,
                       const struct held_payload *payload, struct buf *out, struct buf *name_out)
{
    const struct record *record = &payload->record;
    str flow = ledger_name_text(ledger, held->flow), lane = ledger_name_text(ledger, held->source);
    uint32_t ordinal = held->flags & HELD_WHOLE ? UINT32_MAX : held_position(held, false).ordinal;
    struct buf reason = {0};
    str cause[3];
    held_cause_parts(ledger_name_text(ledger, held->cause), cause);
    failure_add_cause(payload->error, &reason);
    buf_add(out, STR("{\"@timestamp\":\""));
    clock_format(out, clock_wall_ms());
    buf_add_char(out, '"');
    held_add_member(out, "flow", flow);
    held_add_member(out, "index",
                    held->index ? scope_index(ledger, flow.ptr, held->index) : STR_ABSENT);
    held_add_member(out, "id", payload->id);
    held_add_member(out, "class", cause[0]);
    held_add_member(out, "type", cause[1]);
    held_add_member(out, "field", cause[2].len ? cause[2] : STR_ABSENT);
    held_add_member(out, "reason", buf_str(&reason));
    held_add_member(out, "why", payload->why);
    held_add_member(out, "lane", lane);
    held_add_member(out, "topic", record->topic);
    buf_printf(out,
               ",\"partition\":%" PRId32 ",\"offset\":%" PRId64 ",\"ordinal\":%" PRIu32
               ",\"time_ms\":%" PRId64 ",\"flags\":%" PRIu32,
               record->partition, record->offset, ordinal, record->time_ms, record->flags);
    held_add_member(out, "key", record->key);
    held_add_member(out, "value", record->value);
    held_add_member(out, "headers", record->headers);
    buf_add_char(out, '}');
    buf_printf(name_out, "%.*s-%" PRId64 "-%016" PRIx64, STR_ARG(flow), record->offset,
               hash_of(lane, record_hash(record) + ordinal).lo);
    buf_free(&reason);
}

/* `bytes` has room, so that what was read before stays in place. */
static str take_text(str object, const char *name, struct buf *bytes)
{
    char *other = mem_printf("%s_base64", name);
    str span = span_member(object, str_of(name)), coded = span_member(object, str_of(other));
    struct buf text = {0};
    free(other);
    if (span_kind(span) == ESCROW_STRING)
        span_text(span, &text);
    else if (span_kind(coded) == ESCROW_STRING)
        base64_decode(coded, &text);
    else
        return STR_ABSENT;
    str kept = {bytes->ptr + bytes->len, text.len};
    buf_add(bytes, buf_str(&text));
    buf_add_char(bytes, '\0');
    buf_free(&text);
    return kept;
}

bool dead_letter_read(str text, struct dead_letter *letter)
{
    struct scan scan;
    struct escrow_err ignored;
    struct buf *bytes = &letter->bytes;
    int64_t partition, offset, ordinal, time_ms, flags;
    scan_init(&scan, text);
    str object = scan_value(&scan);
    if (scan_end(&scan, &ignored) < 0 ||
        !span_int(span_member(object, STR("partition")), &partition) ||
        !span_int(span_member(object, STR("offset")), &offset) ||
        !span_int(span_member(object, STR("ordinal")), &ordinal) ||
        !span_int(span_member(object, STR("time_ms")), &time_ms) ||
        !span_int(span_member(object, STR("flags")), &flags))
        return false;
    bytes->len = 0;
    buf_reserve(bytes, 2 * text.len);
    str *texts[] = {&letter->flow,  &letter->lane, &letter->index, &letter->id,
                    &letter->class, &letter->type, &letter->field};
    const char *names[] = {"flow", "lane", "index", "id", "class", "type", "field"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = take_text(object, names[i], bytes);
    letter->ordinal = (uint32_t)ordinal;
    letter->record = (struct record){.partition = (int32_t)partition,
                                     .flags = (uint32_t)flags,
                                     .offset = offset,
                                     .time_ms = time_ms};
    letter->record.topic = take_text(object, "topic", bytes);
    letter->record.key = take_text(object, "key", bytes);
    letter->record.value = take_text(object, "value", bytes);
    letter->record.headers = take_text(object, "headers", bytes);
    return letter->flow.len && letter->lane.len && offset >= 0 &&
           clock_parse(take_text(object, "@timestamp", bytes), &letter->time_ms);
}
