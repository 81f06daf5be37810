/* A change stays held until the shipper's acknowledgement is heard, since it may be lost again. */
#include "cli/produce.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "outcome/held.h"
#include "replay/preview.h"
#include "source/kafka/producer.h"

struct production {
    const struct selection *selection;
    struct producer *producer; /* NULL in a dry run */
    int64_t rate, started_ms;
    uint64_t produced, superseded, unknown;
};

static const struct conf_flow *only_flow(const struct selection *selection, struct escrow_err *err)
{
    uint32_t name = selection->held[0]->flow;
    for (size_t i = 0; i < selection->count; i++)
        name = selection->held[i]->flow == name ? name : 0;
    const char *text = ledger_name_text(selection->ledger, name).ptr;
    const struct conf_flow *flow = text ? conf_flow_named(selection->conf, text, err) : NULL;
    if (flow && flow->watch)
        return flow;
    err_format(err, "--to-topic takes the changes of one watch flow; name it with --flow");
    return NULL;
}

/* By lane and offset, so that an ID's changes keep their order. */
static int by_position(const void *a, const void *b)
{
    const struct ledger_held *x = *(struct ledger_held *const *)a;
    const struct ledger_held *y = *(struct ledger_held *const *)b;
    return x->source != y->source ? (x->source > y->source) - (x->source < y->source)
                                  : (x->offset > y->offset) - (x->offset < y->offset);
}

static int produce_one(struct production *production, const struct ledger_held *held,
                       struct escrow_err *err)
{
    struct held_payload payload;
    struct buf bytes = {0};
    int64_t due_ms =
        production->started_ms +
        (production->rate ? (int64_t)production->produced * 1000 / production->rate : 0);
    production->produced++;
    if (!production->producer)
        return 0;
    while (clock_now_ms() < due_ms)
        usleep(1000);
    int result = held_load(production->selection->ledger, held, &bytes, &payload, err);
    if (result == 0 && payload.record.flags & RECORD_EXCERPT)
        result = err_set(
            err,
            "held change %" PRIu64
            " is one of many in its record, which is not kept whole; replay it without --to-topic",
            held->number);
    if (result == 0)
        result = producer_send(production->producer, &payload.record, NULL, err);
    buf_free(&bytes);
    return result;
}

static int produce_all(struct production *production, const struct cli_args *args,
                       struct escrow_err *err)
{
    const struct selection *selection = production->selection;
    const struct conf_flow *flow = only_flow(selection, err);
    if (!flow ||
        (!cli_flag(args, "dry-run") &&
         !(production->producer = producer_open(flow->kafka, cli_flag(args, "to-topic"), err))))
        return -1;
    struct ledger_held **held = selection->held, *last = NULL;
    enum preview *previews = mem_zalloc(selection->count, sizeof *previews);
    qsort(held, selection->count, sizeof(struct ledger_held *), by_position);
    int result = cli_flag(args, "unchecked") ? 0
                                             : preview_ask(selection->conf, flow, selection->ledger,
                                                           held, selection->count, previews, err);
    production->started_ms = clock_now_ms();
    for (size_t i = 0; result == 0 && i < selection->count; i++) {
        production->superseded += previews[i] == PREVIEW_SUPERSEDED;
        production->unknown += previews[i] == PREVIEW_UNKNOWN;
        /* One record may hold two changes. */
        if (previews[i] == PREVIEW_NEWEST && (!last || by_position(&last, &held[i]) != 0))
            result = produce_one(production, last = held[i], err);
    }
    if (result == 0 && production->producer)
        result = producer_finish(production->producer, err);
    producer_close(&production->producer);
    free(previews);
    return result;
}

int produce_selection(const struct selection *selection, const struct cli_args *args,
                      struct escrow_err *err)
{
    struct production production = {.selection = selection};
    bool dry = cli_flag(args, "dry-run");
    if (cli_flag_count(args, "rate", &production.rate, err) < 0 ||
        (selection->count && produce_all(&production, args, err) < 0))
        return -1;
    if (cli_flag(args, "json"))
        cli_print_json(json_pack("{s:I, s:I, s:I}", dry ? "would_produce" : "produced",
                                 (json_int_t)production.produced, "superseded",
                                 (json_int_t)production.superseded, "unknown",
                                 (json_int_t)production.unknown));
    else
        printf("%s %" PRIu64 " records, which stay held until they are acknowledged; %" PRIu64
               " changes have a later one in the topic\n",
               dry ? "would produce" : "produced", production.produced, production.superseded);
    if (production.unknown)
        return err_set(err,
                       "%" PRIu64 " were left out, since retention has removed records that may "
                       "be later changes; drop them, or produce them with --unchecked",
                       production.unknown);
    return EXIT_FINE;
}
