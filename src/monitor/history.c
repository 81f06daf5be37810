#include "monitor/history.h"

#include <inttypes.h>

static int64_t number_of(const json_t *object, const char *member)
{
    return json_integer_value(json_object_get(object, member));
}

void history_add(struct history *history, const json_t *snapshot, int64_t time_ms)
{
    struct history_sample sample = {
        .time_ms = time_ms,
        .read = number_of(snapshot, "read"),
        .acked = number_of(snapshot, "acked"),
        .pending = number_of(snapshot, "pending"),
        .held = number_of(snapshot, "held"),
    };
    const json_t *flows = json_object_get(snapshot, "flows");
    for (size_t i = 0; i < json_array_size(flows); i++) {
        const json_t *flow = json_array_get(flows, i), *count;
        json_t *failures = json_object_get(flow, "failures");
        const char *class;
        sample.lag += number_of(flow, "lag");
        json_object_foreach(failures, class, count)
        {
            sample.failures += json_integer_value(count);
        }
    }
    history->ring[history->taken++ % HISTORY_SAMPLES] = sample;
}

void history_write(const struct history *history, struct buf *out)
{
    size_t first = history->taken > HISTORY_SAMPLES ? history->taken - HISTORY_SAMPLES : 0;
    buf_add_char(out, '[');
    for (size_t i = first; i < history->taken; i++) {
        const struct history_sample *at = &history->ring[i % HISTORY_SAMPLES];
        buf_printf(out,
                   "%s{\"time\":%" PRId64 ",\"read\":%" PRId64 ",\"acked\":%" PRId64
                   ",\"lag\":%" PRId64 ",\"pending\":%" PRId64 ",\"failures\":%" PRId64
                   ",\"held\":%" PRId64 "}",
                   i > first ? "," : "", at->time_ms, at->read, at->acked, at->lag, at->pending,
                   at->failures, at->held);
    }
    buf_add_char(out, ']');
}
