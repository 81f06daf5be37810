#include "replay/sender.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/meter.h"

void sender_meter(struct sender *sender, uint64_t total)
{
    sender->metered = true;
    meter_phase("sending", total);
}

static void print_intent(const struct sender *sender, const struct job_step *step)
{
    struct buf line = {0};
    buf_add(&line, STR("send\t"));
    buf_add_printable(&line, step->id);
    buf_add_char(&line, '\t');
    buf_add_printable(&line, sender->job.index ? str_of(sender->job.index) : step->index);
    buf_add(&line, STR("\tposition="));
    buf_add_printable(&line, str_of(step->lane));
    meter_clear();
    printf("%s@%" PRId64 "\n", buf_text(&line), step->record.offset);
    buf_free(&line);
}

static int show_progress(void *arg, const struct outcome_counts *totals, struct escrow_err *err)
{
    const struct sender *sender = arg;
    return sender->metered ? meter_reach(outcome_counts_sum(totals), err) : meter_tick(err);
}

int sender_add(struct sender *sender, const struct job_step *step, struct escrow_err *err)
{
    sender->count++;
    if (sender->dry_run) {
        if (sender->lists)
            print_intent(sender, step);
        return sender->metered ? meter_step(err) : 0;
    }
    if (!sender->replay)
        sender->replay = replay_open(sender->conf, sender->flow,
                                     &(struct replay_options){sender->job, show_progress, sender});
    return replay_add(sender->replay, step, err);
}

int sender_close(struct sender *sender, int result, struct outcome_counts *totals,
                 struct escrow_err *err)
{
    struct outcome_counts sent = {0};
    if (!result && sender->replay)
        result = replay_finish(sender->replay, &sent, err);
    replay_close(&sender->replay);
    outcome_counts_add(totals, &sent);
    return result ? -1 : 0;
}

void sender_describe(bool dry_run, uint64_t count, const struct outcome_counts *totals,
                     struct buf *out)
{
    buf_printf(out, "%s %" PRIu64, dry_run ? "would send" : "sent", count);
    if (!dry_run)
        buf_printf(out,
                   ": %" PRIu64 " acked, %" PRIu64 " superseded, %" PRIu64 " dropped, %" PRIu64
                   " held",
                   totals->acked, totals->superseded, totals->dropped, totals->held);
    if (totals->retired)
        buf_printf(out, "; %" PRIu64 " are events that their stream has retired", totals->retired);
    if (totals->unknown)
        buf_printf(out,
                   "; %" PRIu64 " were not sent, since they could double or undo what is stored",
                   totals->unknown);
    if (totals->elsewhere + totals->handed_over)
        buf_printf(out,
                   "; %" PRIu64 " are in partitions that another host reads, so run it there too",
                   totals->elsewhere + totals->handed_over);
}
