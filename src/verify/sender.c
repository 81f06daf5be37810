#include "verify/sender.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "verify/meter.h"

/* Delivery blocks, so it comes in rounds that are short enough for the bar and for Ctrl-C. */
enum {
    MOST_A_ROUND = 50000
};

void sender_open(struct sender *sender, const struct verify_options *options, uint64_t total)
{
    *sender = (struct sender){.options = options, .began_ms = clock_now_ms(), .metered = total};
    if (total)
        meter_phase("sending", total);
}

/* With findings to print, a dry run leaves it at those. */
static void print_intent(const struct verify_options *options, const struct replay_item *item)
{
    if (options->format != VERIFY_FORMAT_TEXT ||
        (options->mend != VERIFY_MEND_LISTED && options->mend != VERIFY_MEND_NOTHING))
        return;
    struct buf line = {0};
    buf_add(&line, STR("send\t"));
    buf_add_printable(&line, item->id);
    buf_add_char(&line, '\t');
    buf_add_printable(&line, options->index ? str_of(options->index) : item->index);
    buf_add(&line, STR("\tposition="));
    buf_add_printable(&line, str_of(item->source));
    meter_clear();
    printf("%s@%" PRId64 "\n", buf_text(&line), item->record.offset);
    buf_free(&line);
}

/* The replay paces the changes of a round, and this the rounds. */
static int deliver_round(struct sender *sender, bool is_last, struct escrow_err *err)
{
    int64_t rate = sender->options->rate, before = (int64_t)(sender->count - sender->in_round);
    if (meter_wait(
            rate && sender->in_round ? sender->began_ms + before * 1000 / rate - clock_now_ms() : 0,
            err) < 0)
        return -1;
    sender->in_round = 0;
    int result = is_last ? replay_finish(sender->replay, &sender->totals, err)
                         : replay_flush(sender->replay, &sender->totals, err);
    return result < 0 ? -1 : meter_tick(err);
}

int sender_add(struct sender *sender, const struct replay_item *item, struct escrow_err *err)
{
    const struct verify_options *options = sender->options;
    sender->count++;
    if (sender->metered && meter_step(err) < 0)
        return -1;
    if (options->dry_run) {
        print_intent(options, item);
        return 0;
    }
    if (!sender->replay)
        sender->replay = replay_open(
            options->conf, options->flow,
            &(struct replay_options){.rate = options->rate, .index = options->index}, err);
    if (!sender->replay || replay_add(sender->replay, item, err) < 0)
        return -1;
    sender->in_round++;
    return sender->in_round == MOST_A_ROUND || sender->in_round == (uint64_t)options->rate
               ? deliver_round(sender, false, err)
               : 0;
}

int sender_close(struct sender *sender, int result, struct replay_totals *totals,
                 struct escrow_err *err)
{
    if (!result && sender->replay)
        result = deliver_round(sender, true, err);
    replay_close(&sender->replay);
    totals->acked += sender->totals.acked;
    totals->superseded += sender->totals.superseded;
    totals->dropped += sender->totals.dropped;
    totals->held += sender->totals.held;
    return result ? -1 : 0;
}

json_t *sender_totals_to_json(const struct replay_totals *totals)
{
    return json_pack("{sIsIsIsI}", "acked", (json_int_t)totals->acked, "superseded",
                     (json_int_t)totals->superseded, "dropped", (json_int_t)totals->dropped, "held",
                     (json_int_t)totals->held);
}

void sender_describe(const struct verify_options *options, uint64_t count,
                     const struct replay_totals *totals, struct buf *out)
{
    buf_printf(out, "%s %" PRIu64, options->dry_run ? "would send" : "sent", count);
    if (!options->dry_run)
        buf_printf(out,
                   ": %" PRIu64 " acked, %" PRIu64 " superseded, %" PRIu64 " dropped, %" PRIu64
                   " held",
                   totals->acked, totals->superseded, totals->dropped, totals->held);
}
