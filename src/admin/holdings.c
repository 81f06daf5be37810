#include "admin/holdings.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/mem.h"
#include "json/failure_text.h"

struct cause {
    const struct ledger_held *sample;
    uint64_t count, retrying;
};

static int by_count(const void *a, const void *b)
{
    const struct cause *x = *(struct cause *const *)a, *y = *(struct cause *const *)b;
    if (x->count != y->count)
        return x->count < y->count ? 1 : -1;
    return x->sample->number < y->sample->number ? -1 : 1;
}

static json_t *optional_text(str text)
{
    return text.len ? failure_json_text(text) : json_null();
}

static json_t *describe_cause(struct ledger *ledger, const struct cause *cause,
                              struct escrow_err *err)
{
    const struct ledger_held *sample = cause->sample;
    struct held_payload payload;
    struct buf bytes = {0}, reason = {0};
    json_t *described = NULL;
    if (held_load(ledger, sample, &bytes, &payload, err) == 0) {
        str parts[3];
        held_cause_parts(ledger_name_text(ledger, sample->cause), parts);
        failure_add_cause(payload.error, &reason);
        described =
            json_pack("{s:o, s:o, s:o, s:o, s:I, s:I, s:I, s:o, s:o, s:o}", "flow",
                      optional_text(ledger_name_text(ledger, sample->flow)), "class",
                      optional_text(parts[0]), "type", optional_text(parts[1]), "field",
                      optional_text(parts[2]), "count", (json_int_t)cause->count, "retrying",
                      (json_int_t)cause->retrying, "number", (json_int_t)sample->number, "index",
                      optional_text(ledger_name_text(ledger, sample->index)), "id",
                      optional_text(payload.id), "reason", optional_text(buf_str(&reason)));
    }
    buf_free(&bytes);
    buf_free(&reason);
    return described;
}

json_t *holdings_causes(struct ledger *ledger, struct ledger_held *const *held, size_t count,
                        struct escrow_err *err)
{
    struct table by_name = {0};
    for (size_t i = 0; i < count; i++) {
        struct hash key =
            hash_pair((str){(const char *)&held[i]->cause, sizeof held[i]->cause}, held[i]->flow);
        struct cause *cause = table_get(&by_name, key);
        if (!cause) {
            cause = mem_zalloc(1, sizeof *cause);
            cause->sample = held[i];
            table_put(&by_name, key, cause);
        }
        cause->count++;
        cause->retrying += held[i]->retry_ms != 0;
    }
    struct cause **causes = mem_zalloc(by_name.count, sizeof(struct cause *));
    for (size_t i = 0, at = 0; i < by_name.count; i++)
        causes[i] = table_next(&by_name, &at);
    qsort(causes, by_name.count, sizeof(struct cause *), by_count);
    json_t *list = json_array();
    for (size_t i = 0; i < by_name.count; i++) {
        if (list && json_array_append_new(list, describe_cause(ledger, causes[i], err)) < 0) {
            json_decref(list);
            list = NULL;
        }
        free(causes[i]);
    }
    free(causes);
    table_free(&by_name);
    return list;
}

void holdings_write(struct ledger *ledger, const struct ledger_held *held,
                    const struct held_payload *payload, struct buf *out)
{
    const struct record *record = &payload->record;
    int64_t age_ms = clock_now_ms() - held->time_ms;
    buf_printf(out, "{\"number\":%" PRIu64, held->number);
    held_add_member(out, "flow", ledger_name_text(ledger, held->flow));
    held_add_member(out, "index", ledger_name_text(ledger, held->index));
    held_add_member(out, "id", payload->id);
    held_add_member(out, "op", held->flags & HELD_DELETE ? STR("delete") : STR("index"));
    held_add_member(out, "pipeline", payload->pipeline);
    if (held->version >= 0 && held->version < INT64_MAX)
        buf_printf(out, ",\"version\":%" PRId64, held->version);
    buf_printf(out, ",\"attempts\":%" PRIu32 ",\"age\":%" PRId64 ",\"retrying\":%s,\"time\":\"",
               held->attempts, age_ms > 0 ? age_ms / 1000 : 0, held->retry_ms ? "true" : "false");
    clock_format(out, held->time_ms);
    buf_printf(out, "\",\"position\":{\"partition\":%" PRId32 ",\"offset\":%" PRId64,
               record->partition, record->offset);
    held_add_member(out, "topic", record->topic);
    buf_add_char(out, '}');
    held_add_member(out, "why", payload->why);
    buf_add(out, STR(",\"error\":"));
    buf_add(out, payload->error);
    held_add_member(out, "key", record->key);
    held_add_member(out, "value", record->value);
    if (payload->body.ptr) {
        buf_add(out, STR(",\"doc\":"));
        buf_add(out, payload->body);
    }
    buf_add_char(out, '}');
}
