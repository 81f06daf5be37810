#include "monitor/snapshot.h"

#include "admin/report.h"
#include "base/clock.h"
#include "config.h"

void snapshot_add_troubles(const json_t *snapshot, struct buf *out)
{
    const json_t *flows = json_object_get(snapshot, "flows");
    for (size_t i = 0; i < json_array_size(flows); i++) {
        const json_t *flow = json_array_get(flows, i);
        const json_t *first = json_array_get(json_object_get(flow, "troubles"), 0);
        if (first)
            buf_printf(out, "flow %s: %s\n", json_string_value(json_object_get(flow, "name")),
                       json_string_value(json_object_get(first, "kind")));
    }
}

static void date_verify(json_t *verify)
{
    str finished = str_of(json_string_value(json_object_get(verify, "finished")));
    int64_t time_ms;
    if (finished.ptr && clock_parse(finished, &time_ms))
        json_object_set_new(verify, "finished_at", json_integer(time_ms / 1000));
}

json_t *snapshot_take(const struct conf *conf, const struct engine *engine,
                      const struct scribe *scribe, int64_t started_ms)
{
    json_t *snapshot = report_status(conf, engine_ledger(engine), engine, scribe);
    const json_t *flows = json_object_get(snapshot, "flows");
    for (size_t i = 0; i < json_array_size(flows); i++)
        date_verify(json_object_get(json_array_get(flows, i), "verify"));

    struct ledger_stats ledger;
    ledger_stats(engine_ledger(engine), &ledger);
    json_object_update_new(
        snapshot, json_pack("{s:s, s:I, s:b, s:{s:I, s:I, s:I}}", "version", PACKAGE_VERSION,
                            "started", (json_int_t)(started_ms / 1000), "ready",
                            json_is_true(json_object_get(snapshot, "healthy")), "ledger", "ids",
                            (json_int_t)ledger.ids, "bytes", (json_int_t)ledger.disk_bytes,
                            "segments", (json_int_t)ledger.segments));
    return snapshot;
}
