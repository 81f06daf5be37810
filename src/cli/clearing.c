#include "cli/clearing.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/err.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/meter.h"
#include "cli/print.h"
#include "proxy/choice.h"
#include "proxy/recall.h"
#include "replay/preview.h"
#include "replay/replay.h"

struct action {
    struct selection *selection;
    const char *drop_why; /* NULL: replay */
    bool dry, unchecked;
    int64_t rate;
    size_t planned; /* of the selection */
    struct outcome_counts totals;
    uint64_t to_send;
};

/* What is to be done with one flow's changes. It outlives the snapshot. */
struct plan {
    size_t count;
    uint64_t *numbers;
    int64_t *stored;
    enum preview *previews; /* of a dry run */
};

static int plan_flow(struct action *action, const struct conf_flow *flow, struct plan *plan,
                     struct escrow_err *err)
{
    const struct selection *selection = action->selection;
    struct ledger *ledger = selection->ledger;
    uint32_t name = ledger_name_find(ledger, str_of(flow->name));
    struct ledger_held **own = mem_zalloc(selection->count, sizeof(struct ledger_held *));
    size_t count = 0;
    for (size_t i = 0; i < selection->count; i++)
        if (selection->held[i]->flow == name)
            own[count++] = selection->held[i];
    *plan = (struct plan){count, mem_zalloc(count, sizeof *plan->numbers),
                          mem_zalloc(count, sizeof *plan->stored),
                          mem_zalloc(count, sizeof *plan->previews)};
    for (size_t i = 0; i < count; i++)
        plan->numbers[i] = own[i]->number;
    action->planned += count;
    bool sends = count && !action->drop_why;
    int result = sends && !action->dry ? preview_stored_versions(selection->conf, flow, ledger, own,
                                                                 count, plan->stored, err)
                                       : 0;
    if (sends && action->dry && !action->unchecked)
        result = preview_ask(selection->conf, flow, ledger, own, count, plan->previews, err);
    free(own);
    return result;
}

static int act_on_one(struct action *action, struct replay *replay, const struct plan *plan,
                      size_t i, struct escrow_err *err)
{
    if (!action->dry)
        return replay_add(
            replay,
            &(struct job_step){.verb = action->drop_why ? JOB_DROP : JOB_HELD,
                               .number = plan->numbers[i],
                               .stored = plan->stored[i],
                               .why = action->drop_why ? str_of(action->drop_why) : STR_ABSENT},
            err);
    action->totals.unknown += plan->previews[i] == PREVIEW_UNKNOWN;
    action->totals.superseded += plan->previews[i] == PREVIEW_SUPERSEDED;
    action->to_send += plan->previews[i] == PREVIEW_NEWEST;
    return 0;
}

static int show_progress(void *arg, const struct outcome_counts *totals, struct escrow_err *err)
{
    (void)arg;
    return meter_reach(outcome_counts_sum(totals), err);
}

static int carry_out(struct action *action, const struct conf_flow *flow, const struct plan *plan,
                     struct escrow_err *err)
{
    struct replay_options options = {.job = {.rate = action->rate, .unchecked = action->unchecked},
                                     .progress = show_progress};
    struct outcome_counts totals = {0};
    struct replay *replay = replay_open(action->selection->conf, flow, &options);
    int result = 0;
    meter_start(0);
    meter_phase(action->drop_why ? "dropping" : "replaying", plan->count);
    for (size_t i = 0; result == 0 && i < plan->count; i++)
        result = act_on_one(action, replay, plan, i, err);
    /* After a failure nothing is left to deliver, and this only gets the totals. */
    struct escrow_err ignored;
    if (replay_finish(replay, &totals, result == 0 ? err : &ignored) < 0)
        result = -1;
    meter_clear();
    outcome_counts_add(&action->totals, &totals);
    replay_close(&replay);
    return result;
}

static int act_on_flow(struct action *action, const struct conf_flow *flow, struct escrow_err *err)
{
    struct plan plan;
    int result = plan_flow(action, flow, &plan, err);
    /* Without a daemon, the replay loads every held change once more. */
    if (action->planned == action->selection->count)
        selection_close(action->selection);
    if (result == 0 && plan.count)
        result = carry_out(action, flow, &plan, err);
    free(plan.numbers);
    free(plan.stored);
    free(plan.previews);
    return result;
}

static int act_on_proxy(struct action *action, struct escrow_err *err)
{
    struct selection *selection = action->selection;
    struct recall_totals totals = {0};
    struct choice choice = {.dry = action->dry,
                            .may_revive = action->unchecked,
                            .names_index = action->drop_why || cli_flag(selection->args, "index")};
    int result = choice_make(&choice, selection->conf, selection->ledger, selection->held,
                             selection->count, err);
    size_t chosen = choice.numbers.len / sizeof(uint64_t);
    action->to_send += chosen;
    action->planned += chosen + choice.unguarded + choice.unchecked;
    if (action->planned == selection->count)
        selection_close(selection);
    struct recall_order order = {buf_str(&choice.numbers), action->drop_why, action->rate,
                                 action->unchecked};
    if (result == 0 && chosen && !action->dry)
        result = recall_run(selection->conf, &order, &totals, err);
    outcome_counts_add(&action->totals, &totals.outcomes);
    action->totals.held += action->dry ? 0 : choice.unchecked;
    const char *verb = action->dry ? "would not be" : "were not";
    if (totals.unguarded + choice.unguarded)
        log_warn(
            "%" PRIu64 " of the proxy's held changes %s sent: their action or document is "
            "not known, or they update or delete a document of which no write was seen, so that "
            "nothing can guard them; have their client send them again, or drop them. Or a later "
            "delete, by query or under another name of the index, may have been of their document; "
            "--unchecked sends those",
            totals.unguarded + choice.unguarded, verb);
    if (choice.unchecked)
        log_warn("%" PRIu64 " of the proxy's held changes %s sent: they failed before the cluster "
                 "had checked their client's right to the index, and a replay has escrow's rights; "
                 "if the client may write there, name that index with --index",
                 choice.unchecked, verb);
    buf_free(&choice.numbers);
    return result;
}

static int check_flows(const struct selection *selection, struct escrow_err *err)
{
    for (size_t i = 0; i < selection->count; i++) {
        if (i && selection->held[i]->flow == selection->held[i - 1]->flow)
            continue;
        const char *name = ledger_name_text(selection->ledger, selection->held[i]->flow).ptr;
        if (strcmp(name, PROXY_FLOW) != 0 && !conf_flow_named(selection->conf, name, err))
            return err_set(err,
                           "flow %s holds changes, but is not in the config; put it back, or "
                           "pick another with --flow",
                           name);
    }
    return 0;
}

static int act(struct action *action, struct escrow_err *err)
{
    const struct selection *selection = action->selection;
    /* First, for what the proxy holds may be a watch flow's change as its shipper sent it. */
    int result = check_flows(selection, err) < 0 ? -1 : act_on_proxy(action, err);
    for (size_t i = 0;
         result == 0 && action->planned < selection->count && i < selection->conf->flow_count; i++)
        result = act_on_flow(action, &selection->conf->flows[i], err);
    const struct outcome_counts *totals = &action->totals;
    uint64_t gone = totals->acked + totals->superseded + totals->dropped;
    if (result < 0 && gone && !action->dry)
        log_info("at least %" PRIu64 " of the %zu are held no more; the same command goes on with "
                 "the rest",
                 gone, selection->count);
    return result;
}

static json_t *replayed_json(const struct action *action)
{
    json_t *object = action->dry
                         ? json_pack("{s:I, s:I}", "would_send", (json_int_t)action->to_send,
                                     "superseded", (json_int_t)action->totals.superseded)
                         : outcome_counts_to_json(&action->totals);
    json_object_set_new(object, "unknown", json_integer((json_int_t)action->totals.unknown));
    return object;
}

static void print_replayed(const struct action *action)
{
    const struct outcome_counts *totals = &action->totals;
    if (action->dry) {
        printf("would send %" PRIu64 " held changes; %" PRIu64 " are superseded\n", action->to_send,
               totals->superseded);
        return;
    }
    printf("replayed %zu: %" PRIu64 " acked, %" PRIu64 " superseded, %" PRIu64 " dropped, %" PRIu64
           " still held\n",
           action->selection->count, totals->acked, totals->superseded, totals->dropped,
           totals->held + totals->unknown + totals->elsewhere);
    if (totals->handed_over)
        printf(
            "%" PRIu64
            " were let go of here: the host that now reads their partitions has taken them over.\n",
            totals->handed_over);
    if (totals->elsewhere)
        printf(
            "%" PRIu64
            " were not sent: another host reads their partitions, and has yet to take them over.\n",
            totals->elsewhere);
    if (!totals->held)
        return;
    fputs("See why with ", stdout);
    print_command(action->selection->args, "held", NULL, 0);
    puts(".");
    if (ledger_has_writer(&action->selection->conf->ledger))
        puts("The daemon sent them: it takes new rules and a new config on SIGHUP.");
}

int clearing_replay(struct selection *selection, struct escrow_err *err)
{
    const struct cli_args *args = selection->args;
    struct action action = {.selection = selection,
                            .dry = cli_flag(args, "dry-run"),
                            .unchecked = cli_flag(args, "unchecked")};
    if (cli_flag_count(args, "rate", &action.rate, err) < 0 || act(&action, err) < 0)
        return -1;
    if (cli_flag(args, "json"))
        cli_print_json(replayed_json(&action));
    else
        print_replayed(&action);
    if (action.totals.unknown)
        return err_set(
            err,
            "%" PRIu64
            " held changes were not sent: retention, or a rebuilt topic, has removed records "
            "that this ledger never saw, and one may be a later change; drop "
            "them, or send them with --unchecked",
            action.totals.unknown);
    return action.totals.held + action.totals.elsewhere ? EXIT_FOUND : EXIT_FINE;
}

int clearing_drop(struct selection *selection, struct escrow_err *err)
{
    const char *why = cli_flag(selection->args, "why");
    struct action action = {.selection = selection,
                            .drop_why = why ? why : "the operator dropped it"};
    if (act(&action, err) < 0)
        return -1;
    if (cli_flag(selection->args, "json"))
        cli_print_json(json_pack("{s:I}", "dropped", (json_int_t)action.totals.dropped));
    else
        printf("dropped %" PRIu64 "\n", action.totals.dropped);
    return EXIT_FINE;
}
