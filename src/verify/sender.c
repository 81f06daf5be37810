#include "verify/sender.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "verify/meter.h"

/* Delivery blocks, so it comes in rounds that are short enough for the bar and for Ctrl-C. */
enum {
    MOST_A_ROUND = 20000,
    ROUNDS_A_SECOND = 2
};

int sender_open(struct sender *sender, const struct verify_options *options, uint64_t total,
                struct escrow_err *err)
{
    *sender = (struct sender){.options = options, .began_ms = clock_now_ms(), .metered = total};
    if (total)
        meter_phase("sending", total);
    if (options->dry_run)
        return 0;
    sender->replay = replay_open(options->conf, options->flow,
                                 &(struct replay_options){options->rate, options->index}, err);
    return sender->replay ? 0 : -1;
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

static int pace(const struct sender *sender, struct escrow_err *err)
{
    int64_t rate = sender->options->rate,
            delivered = (int64_t)(sender->count - sender->undelivered);
    return meter_wait(rate ? sender->began_ms + delivered * 1000 / rate - clock_now_ms() : 0, err);
}

int sender_add(struct sender *sender, const struct replay_item *item, struct escrow_err *err)
{
    sender->count++;
    if (sender->metered && meter_step(err) < 0)
        return -1;
    if (!sender->replay) {
        print_intent(sender->options, item);
        return 0;
    }
    if (replay_add(sender->replay, item, err) < 0)
        return -1;
    uint64_t rate = (uint64_t)sender->options->rate;
    if (++sender->undelivered < MOST_A_ROUND &&
        (!rate || sender->undelivered < rate / ROUNDS_A_SECOND))
        return 0;
    if (pace(sender, err) < 0)
        return -1;
    sender->undelivered = 0;
    return meter_tick(err);
}

int sender_close(struct sender *sender, int result, struct replay_totals *totals,
                 struct escrow_err *err)
{
    struct replay_totals sent = {0};
    if (!result && sender->undelivered)
        result = pace(sender, err);
    if (!result && sender->replay)
        result = replay_finish(sender->replay, &sent, err);
    replay_close(&sender->replay);
    totals->acked += sent.acked;
    totals->superseded += sent.superseded;
    totals->dropped += sent.dropped;
    totals->held += sent.held;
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
