#include "proxy/recall.h"

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "daemon/control.h"
#include "elastic/classify.h"
#include "proxy/delivery.h"
#include "proxy/guard.h"

enum {
    BATCH_ITEMS = 1000
};

struct recall {
    struct engine *engine;
    const struct conf *conf;
    struct delivery_options options;
    struct http *http;
    struct buf order, path;
    struct unpack rest;
    char *drop_why;
    bool may_revive;
    int64_t rate, started_ms, ended_ms;
    uint64_t taken, frame;
    struct delivery delivery;
    uint64_t numbers[BATCH_ITEMS];
    struct recall_totals totals;
};

struct recall *recall_start(struct engine *engine, const struct conf *conf, struct scribe *scribe,
                            const struct recall_order *order, struct escrow_err *err)
{
    struct recall *recall = mem_zalloc(1, sizeof *recall);
    recall->engine = engine;
    recall->conf = conf;
    recall->options = (struct delivery_options){.ledger = engine_ledger(engine), .scribe = scribe};
    buf_add(&recall->order, order->numbers);
    recall->rest.rest = buf_str(&recall->order);
    recall->drop_why = order->drop_why ? mem_text(str_of(order->drop_why)) : NULL;
    recall->rate = order->rate;
    recall->may_revive = order->may_revive;
    recall->started_ms = clock_now_ms();
    bulk_path(&recall->path, conf->elastic.timeout_ms, true);
    if (!order->drop_why && (!(recall->http = http_open(&conf->elastic, err)) ||
                             delivery_open_filters(conf, &recall->options.filters, err) < 0))
        recall_free(&recall);
    return recall;
}

void recall_free(struct recall **recall_inout)
{
    struct recall *recall = *recall_inout;
    if (!recall)
        return;
    http_close(&recall->http);
    delivery_free(&recall->delivery);
    delivery_close_filters(&recall->options.filters);
    buf_free(&recall->order);
    buf_free(&recall->path);
    free(recall->drop_why);
    free(recall);
    *recall_inout = NULL;
}

/* False when the change must wait for a later batch. */
static bool take(struct recall *recall, struct ledger_held *held, struct table *keys, int *result,
                 struct escrow_err *err)
{
    struct request *request = &recall->delivery.request;
    if (!held || held->flow != ledger_name_find(recall->options.ledger, STR(PROXY_FLOW))) {
        recall->totals.outcomes.superseded++;
        return true;
    }
    /* An ID's next change takes its guard from the answer to this one. */
    if (held->busy || (!(held->flags & HELD_NO_ID) && table_get(keys, held->key)))
        return false;
    if (recall->drop_why) {
        scribe_drop_held(recall->options.scribe, held, str_of(recall->drop_why));
        return true;
    }
    *result = guard_recall(recall->options.ledger, held, NULL, recall->may_revive, request, err);
    if (*result > 0) {
        recall->numbers[request->count - 1] = held->number;
        table_put(keys, held->key, held);
    } else {
        recall->totals.outcomes.held++;
        recall->totals.unguarded++;
    }
    return true;
}

static int gather(struct recall *recall, struct escrow_err *err)
{
    struct request *request = &recall->delivery.request;
    struct table keys = {0};
    int64_t now_ms = clock_now_ms();
    size_t bytes = 0;
    int result = 0;
    scribe_begin(recall->options.scribe, &(struct exchange_origin){.time_ms = now_ms});
    for (size_t n = 0;
         n < BATCH_ITEMS && result >= 0 && recall->rest.rest.len >= sizeof(uint64_t) &&
         bytes < (size_t)recall->conf->elastic.bulk_bytes;
         n++) {
        struct unpack rest = recall->rest;
        size_t before = request->count;
        if ((recall->rate &&
             recall->started_ms + (int64_t)recall->taken * 1000 / recall->rate > now_ms) ||
            !take(recall, ledger_held_get(recall->options.ledger, unpack_u64(&rest)), &keys,
                  &result, err))
            break;
        recall->rest = rest;
        recall->taken++;
        bytes += request->count > before ? request->items[before].body.len : 0;
    }
    scribe_end(recall->options.scribe, &recall->totals.outcomes);
    table_free(&keys);
    if (result >= 0 && request->count) {
        delivery_begin(&recall->delivery, &recall->options, DELIVERY_REPLAY, recall->numbers);
        delivery_claim(&recall->delivery);
    }
    return result < 0 ? -1 : 0;
}

static void on_answer(void *arg, const struct http_answer *answer)
{
    delivery_answer(arg, answer, NULL);
}

static int explain(const struct http_answer *answer, struct escrow_err *err)
{
    struct failure failure = {0};
    if (answer->fate != HTTP_ANSWERED)
        return err_set(err, "held changes stay held: %s", answer->error);
    classify_request(&failure, answer->status, answer->body);
    err_format(err, "held changes stay held: the cluster answered HTTP %d: %s", answer->status,
               failure.reason);
    failure_clear(&failure);
    return -1;
}

static int send_on(struct recall *recall, struct escrow_err *err)
{
    struct delivery *delivery = &recall->delivery;
    if (delivery_next(delivery) != DELIVERY_DONE) {
        http_start(recall->http, &(struct http_request){.method = "POST",
                                                        .path = buf_text(&recall->path),
                                                        .body = buf_str(&delivery->body),
                                                        .ndjson = true,
                                                        .done = on_answer,
                                                        .arg = delivery});
        return 0;
    }
    int result = delivery->given_up ? explain(&delivery->whole, err) : 0;
    delivery_record(delivery, &recall->totals.outcomes);
    delivery_clear(delivery);
    return result;
}

int recall_step(struct recall *recall, struct recall_totals *totals_out, struct escrow_err *err)
{
    struct ledger *ledger = recall->options.ledger;
    if (recall->http)
        http_poll(recall->http, NULL, 0, 0);
    if (recall->http && http_active(recall->http))
        return 0;
    if (recall->delivery.request.count)
        return send_on(recall, err);
    if (recall->rest.rest.len >= sizeof(uint64_t))
        return gather(recall, err);
    if (!recall->ended_ms) {
        recall->ended_ms = clock_now_ms();
        recall->frame = ledger_written(ledger);
        engine_commit_soon(recall->engine);
    }
    *totals_out = recall->totals;
    if (ledger_durable(ledger) >= recall->frame)
        return 1;
    return clock_now_ms() - recall->ended_ms > recall->conf->elastic.give_up_ms
               ? err_set(err, "the outcomes cannot be stored; is the ledger's disk full?")
               : 0;
}

json_t *recall_totals_to_json(const struct recall_totals *totals)
{
    json_t *object = outcome_counts_to_json(&totals->outcomes);
    json_object_set_new(object, "unguarded", json_integer((json_int_t)totals->unguarded));
    return object;
}

static int64_t hurry(struct engine_part *part, int64_t now_ms)
{
    (void)part;
    return now_ms + RECALL_STEP_MS;
}

static void close_nothing(struct engine_part *part)
{
    (void)part;
}

static int run_here(const struct conf *conf, const struct recall_order *order,
                    struct recall_totals *totals_out, struct escrow_err *err)
{
    static const struct conf_flow no_flow;
    struct engine_part pacer = {.fd = -1, .step = hurry, .close = close_nothing};
    struct escrow_err late;
    struct engine *engine = engine_open(conf, ENGINE_REPLAY, &no_flow, err);
    if (!engine)
        return -1;
    engine_attach(engine, &pacer);
    struct scribe *scribe = scribe_open(engine_ledger(engine), engine_rules(engine));
    struct recall *recall = recall_start(engine, conf, scribe, order, err);
    int result = recall ? 0 : -1;
    while (result == 0)
        result = engine_turn(engine, err) < 0 ? -1 : recall_step(recall, totals_out, err);
    recall_free(&recall);
    scribe_close(&scribe);
    return engine_close(&engine, result < 0 ? &late : err) < 0 || result < 0 ? -1 : 0;
}

int recall_run(const struct conf *conf, const struct recall_order *order,
               struct recall_totals *totals_out, struct escrow_err *err)
{
    json_t *answer;
    json_t *why = order->drop_why ? failure_json_text(str_of(order->drop_why)) : NULL;
    int result =
        control_call(conf,
                     json_pack("{s:s, s:I, s:o*, s:b}", "op", "recall", "rate",
                               (json_int_t)order->rate, "why", why, "unchecked", order->may_revive),
                     order->numbers, &answer, err);
    *totals_out =
        (struct recall_totals){outcome_counts_from_json(answer),
                               (uint64_t)json_integer_value(json_object_get(answer, "unguarded"))};
    json_decref(answer);
    return result == 0 ? run_here(conf, order, totals_out, err) : result < 0 ? -1 : 0;
}
