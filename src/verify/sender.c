#include "verify/sender.h"

#include <inttypes.h>
#include <stdio.h>

#include "verify/meter.h"

void sender_open(struct sender *sender, const struct verify_options *options, uint64_t total)
{
    *sender = (struct sender){.options = options, .metered = total};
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

static int show_progress(void *arg, const struct replay_totals *totals, struct escrow_err *err)
{
    const struct sender *sender = arg;
    return sender->metered ? meter_reach(replay_totals_count(totals), err) : meter_tick(err);
}

int sender_add(struct sender *sender, const struct replay_item *item, struct escrow_err *err)
{
    const struct verify_options *options = sender->options;
    sender->count++;
    if (options->dry_run) {
        print_intent(options, item);
        return sender->metered ? meter_step(err) : 0;
    }
    if (!sender->replay)
        sender->replay = replay_open(
            options->conf, options->flow,
            &(struct replay_options){options->rate, options->index, show_progress, sender}, err);
    return sender->replay ? replay_add(sender->replay, item, err) : -1;
}

int sender_close(struct sender *sender, int result, struct replay_totals *totals,
                 struct escrow_err *err)
{
    struct replay_totals sent = {0};
    if (!result && sender->replay)
        result = replay_finish(sender->replay, &sent, err);
    replay_close(&sender->replay);
    replay_totals_add(totals, &sent);
    return result ? -1 : 0;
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
