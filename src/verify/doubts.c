#include "verify/doubts.h"

#include "base/log.h"
#include "daemon/settling.h"
#include "outcome/held.h"
#include "verify/against/database.h"

static void add_ledgers(void *arg, str name, const struct progress *progress)
{
    struct check *check = arg;
    uint32_t number =
        check->reread.reader && check->flow->kafka ? reread_lane(&check->reread, name) : UINT32_MAX;
    const struct reread_lane *lane = number == UINT32_MAX ? NULL : &check->reread.lanes[number];
    /* A lane that another host has had since is that host's to speak for. */
    if (!lane || !lane->owner || lane->owner == progress->owner)
        check->doubts |= progress->doubts & ~(lane ? doubt_bit(DOUBT_OPEN_TRANSACTION) : 0);
    check->doubts |= progress->doubts & doubt_bit(DOUBT_REPAIRED_LEDGER);
}

static void add_kafkas(struct check *check, const struct reread_lane *lane)
{
    struct progress progress;
    bool is_known = progress_load(check->ledger, check->flow->name, lane->name, &progress);
    bool is_ours = is_known && (!lane->owner || lane->owner == progress.owner);
    int64_t next = max_i64(lane->committed, is_ours ? progress.next : -1);
    if (!is_ours)
        check->doubts |= lane->doubts & ~doubt_bit(DOUBT_OPEN_TRANSACTION);
    if (next >= 0 && next < lane->low)
        check->doubts |= doubt_bit(DOUBT_GAP);
    check->lacks_start |= conf_flow_keyed(check->flow) && progress.read < lane->low;
}

int doubts_gather(struct check *check, struct escrow_err *err)
{
    if (check_read_ledger(check, err) < 0)
        return -1;
    progress_each(check->ledger, check->flow->name, add_ledgers, check);
    for (uint32_t i = 0; check->reread.reader && check->flow->kafka && i < check->reread.lane_count;
         i++)
        if (check->reread.lanes[i].topic)
            add_kafkas(check, &check->reread.lanes[i]);
    return 0;
}

int doubts_await_transactions(struct check *check, struct escrow_err *err)
{
    uint32_t lane;
    if (reread_await_transactions(&check->reread, check->options->idle ? 0 : SOURCE_HIDDEN_MS,
                                  &lane, err) < 0)
        return -1;
    if (lane != UINT32_MAX)
        check->doubts |= doubt_bit(DOUBT_OPEN_TRANSACTION);
    return 0;
}

uint32_t doubts_standing(const struct check *check)
{
    const struct verify_options *options = check->options;
    uint32_t beyond_the_topic =
        doubt_bit(DOUBT_OPEN_TRANSACTION) | (options->since_ms < 0 ? doubt_bit(DOUBT_GAP) : 0);
    if (options->mend == VERIFY_MEND_LISTED || check->database)
        return 0;
    return check->doubts & (strcmp(check->against, "ledger") == 0 ? UINT32_MAX : beyond_the_topic);
}

void doubts_describe(const struct check *check, struct buf *out)
{
    for (int doubt = 0; doubt < DOUBT_COUNT; doubt++) {
        if (!(doubts_standing(check) & doubt_bit((enum doubt)doubt)))
            continue;
        buf_printf(out, "%s%s; ", out->len ? ". Also, " : "", doubt_text((enum doubt)doubt));
        doubt_add_remedy((enum doubt)doubt, check->flow, out);
    }
    if (check->lacks_start && !check->only && check->options->since_ms < 0 &&
        strcmp(check->against, "kafka") == 0)
        buf_printf(
            out,
            "%sretention has removed records that this host's ledger has not seen, so "
            "documents may be missing unnoticed; add --since to check only what the topic has",
            out->len ? ". Also, " : "");
}

static bool is_seen_truncate(struct check *check, const struct ledger_held *held)
{
    str parts[3];
    held_cause_parts(ledger_name_text(check->ledger, held->cause), parts);
    return str_is(ledger_name_text(check->ledger, held->flow), check->flow->name) &&
           str_is(parts[1], "truncate") && held->time_ms <= check->began_ms;
}

/* They were held only to say that their documents were still there. */
static int drop_truncates(struct check *check, struct escrow_err *err)
{
    struct replay *replay =
        replay_open(check->options->conf, check->options->flow, &(struct replay_options){0});
    int result = 0;
    for (struct ledger_held *held = NULL;
         !result && (held = ledger_held_next(check->ledger, held));)
        if (is_seen_truncate(check, held))
            result = replay_add(replay,
                                &(struct job_step){.verb = JOB_DROP,
                                                   .number = held->number,
                                                   .why = STR("its documents are gone")},
                                err);
    if (!result)
        result = replay_finish(replay, &(struct outcome_counts){0}, err);
    replay_close(&replay);
    return result;
}

int doubts_settle(struct check *check, struct escrow_err *err)
{
    const struct verify_options *options = check->options;
    struct settlement settlement = {
        .doubts =
            ~(doubt_bit(DOUBT_OPEN_TRANSACTION) | (check->database ? 0 : doubt_bit(DOUBT_GAP))),
        .topic = check->database ? database_whole_topic(check->database) : NULL,
        .since_ms = check->began_ms,
        .why = check->database ? "the index was verified against the database"
                               : "the index was verified against the source",
    };
    char *path = check->flow ? check_path(options->conf, check->flow, "result") : NULL;
    bool may_write = path;
    free(path);
    if (!(check->doubts & settlement.doubts) || !check_is_whole(check) || options->dry_run ||
        !may_write || strcmp(check->against, "ledger") == 0 ||
        (check->database && !settlement.topic))
        return 0;
    if ((check->doubts & doubt_bit(DOUBT_TRUNCATE) && drop_truncates(check, err) < 0) ||
        settling_ask(options->conf, options->flow, &settlement, false, err) < 0)
        return -1;
    log_info("that settles the doubts about this host's partitions");
    return 0;
}
