/*
 * A bulk answer, a line break, and its request. Each item gets one outcome, the reply is JSON with
 * an answer for each, and whatever is held can be recalled.
 */
#include <assert.h>

#include "../support/fake_disk.h"
#include "base/log.h"
#include "outcome/progress.h"
#include "proxy/guard.h"
#include "proxy/reply.h"

enum {
    ROUNDS = 8
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void deliver(const struct delivery_options *options, str text, str answer)
{
    struct delivery delivery = {0};
    struct outcome_counts totals = {0};
    struct bulk_answer replied = {0};
    struct buf scratch[2] = {0};
    struct escrow_err err;
    if (request_read(&delivery.request, text, NULL, &err) == 0 && delivery.request.count) {
        delivery_begin(&delivery, options, DELIVERY_BULK, NULL);
        delivery_claim(&delivery);
        for (size_t n = 0; delivery_next(&delivery) != DELIVERY_DONE; n++) {
            int status = n >= ROUNDS ? 503 : (text.len >> n) % 4 ? 200 : 400;
            delivery_answer(&delivery, &(struct http_answer){.status = status, .body = answer},
                            NULL);
        }
        struct reply reply = reply_to_delivery(&delivery, NULL, scratch);
        delivery_record(&delivery, &totals);
        size_t outcomes = totals.acked + totals.superseded + totals.dropped + totals.held;
        assert(outcomes == (delivery.given_up ? 0 : delivery.request.count));
        if (!delivery.given_up && reply.status == 200)
            assert(bulk_read(&replied, reply.body, &err) == 0 && replied.count == outcomes);
    }
    bulk_answer_free(&replied);
    buf_free(&scratch[0]);
    buf_free(&scratch[1]);
    delivery_free(&delivery);
}

static void recall_all(struct ledger *ledger)
{
    struct request request = {0};
    struct escrow_err err;
    struct totals totals;
    totals_load(ledger, PROXY_FLOW, &totals);
    for (struct ledger_held *held = NULL; (held = ledger_held_next(ledger, held)); totals.held--)
        assert(!held->busy && guard_recall(ledger, held, NULL, true, &request, &err) >= 0);
    assert(totals.held == 0);
    for (size_t i = 0; i < request.count; i++)
        assert(request.items[i].op == REQUEST_CREATE || request.items[i].guard.kind);
    request_free(&request);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct conf_ledger conf = {.dir = "/ledger",
                                            .segment_bytes = 1 << 20,
                                            .expire_after_ms = 1000,
                                            .expire_above = 1000,
                                            .keep_deletes_ms = 1000};
    static struct rules *rules;
    struct escrow_err err;
    str text = {(const char *)data, size}, answer = str_cut(&text, '\n');
    log_set_level(LOG_LEVEL_SILENT);
    if (!rules)
        rules = rules_open(NULL, &err);
    struct fake_disk *disk = fake_disk_new(1);
    struct ledger *ledger =
        ledger_open(&conf,
                    &(struct ledger_options){
                        .mode = LEDGER_WRITE, .fs = fake_disk_fs(disk), .no_threads = true},
                    &err);
    struct scribe *scribe = scribe_open(ledger, rules);
    struct exchange exchange = {.origin.source = STR("file"), .answer = answer};
    exchange_record(scribe, &exchange, NULL, &err);
    exchange.request = text;
    exchange_record(scribe, &exchange, NULL, &err);
    deliver(&(struct delivery_options){ledger, .scribe = scribe}, text, answer);
    recall_all(ledger);
    scribe_close(&scribe);
    ledger_close(&ledger);
    fake_disk_free(&disk);
    return 0;
}
