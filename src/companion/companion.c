#include "companion/companion.h"

#include <stddef.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "companion/recorded.h"
#include "companion/shipper.h"
#include "flow/watch/watch.h"

/* For one watch flow. */
struct ear {
    struct scribe_listener listener;
    struct engine_part part;
    struct scribe *scribe;
    struct flow *flow;
};

static void hear(struct scribe_listener *listener, const struct scribe_news *news)
{
    if (news->id.len && (news->outcome == SCRIBE_ACKED || news->outcome == SCRIBE_DROPPED))
        watch_hear(flow_watch(((struct ear *)listener)->flow),
                   &(struct watch_news){
                       .is_drop = news->outcome == SCRIBE_DROPPED,
                       .is_delete = news->op == REQUEST_DELETE,
                       .generated = news->generated,
                       .index = news->index,
                       .concrete = news->concrete,
                       .id = news->id,
                       .version = news->version,
                       .body = news->body,
                   });
}

static int64_t idle(struct engine_part *part, int64_t now_ms)
{
    (void)part, (void)now_ms;
    return CLOCK_NEVER;
}

static void close_ear(struct engine_part *part)
{
    struct ear *ear = (struct ear *)(void *)((char *)part - offsetof(struct ear, part));
    scribe_unlisten(ear->scribe, &ear->listener);
    free(ear);
}

static int import_record(void *arg, str lane, const struct record *record, struct escrow_err *err)
{
    struct recorded recorded = {.rest = record->value.ptr ? record->value : STR("")};
    struct exchange exchange;
    int result;
    while ((result = recorded_next(&recorded, &exchange, err)) > 0) {
        exchange.origin.source = lane;
        exchange.origin.offset = record->offset;
        if (!exchange.origin.time_ms && !(record->flags & RECORD_TIMELESS) && record->time_ms > 0)
            exchange.origin.time_ms = record->time_ms;
        if ((result = exchange_record(arg, &exchange, NULL, err)) < 0)
            break;
    }
    recorded_free(&recorded);
    return result;
}

void companion_listen(struct engine *engine, const struct conf *conf, struct scribe *scribe)
{
    for (size_t i = 0; i < conf->flow_count; i++) {
        struct flow *flow = engine_flow(engine, conf->flows[i].name);
        if (flow && conf->flows[i].imports)
            flow_set_importer(flow, import_record, scribe);
        if (!flow || !conf->flows[i].watch)
            continue;
        struct ear *ear = mem_alloc(sizeof *ear);
        *ear = (struct ear){.listener.hear = hear,
                            .part = {.fd = -1, .step = idle, .close = close_ear},
                            .scribe = scribe,
                            .flow = flow};
        scribe_listen(scribe, &ear->listener);
        engine_attach(engine, &ear->part);
    }
}

void companion_attach(struct engine *engine, const struct conf *conf, struct scribe *scribe)
{
    companion_listen(engine, conf, scribe);
    for (size_t i = 0; i < conf->flow_count; i++)
        if (conf->flows[i].watch)
            shipper_attach(engine, &conf->flows[i]);
}
