#include "cli/clearing.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/err.h"
#include "base/log.h"
#include "base/mem.h"
#include "cli/print.h"
#include "companion/missed.h"
#include "flow/lookahead.h"
#include "flow/replay.h"
#include "proxy/choice.h"
#include "proxy/recall.h"
#include "verify/meter.h"

struct action {
    struct selection *selection;
    const char *drop_why; /* NULL: replay */
    bool dry, unchecked;
    int64_t rate;
    size_t planned; /* of the selection */
    struct replay_totals totals;
    uint64_t to_send, unknown;
};

/* What is to be done with one flow's changes. It outlives the snapshot. */
struct plan {
    size_t count;
    uint64_t *numbers;
    int64_t *stored;
    enum lookahead_verdict *verdicts;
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
                          mem_zalloc(count, sizeof *plan->verdicts)};
    for (size_t i = 0; i < count; i++)
        plan->numbers[i] = own[i]->number;
    action->planned += count;
    bool sends = count && !action->drop_why;
    int result = sends && !action->dry ? missed_stored_versions(selection->conf, flow, ledger, own,
                                                                count, plan->stored, err)
                                       : 0;
    if (result == 0 && sends && !action->unchecked &&
        lookahead_judge(selection->conf, flow, ledger, own, count, plan->verdicts, err) < 0)
        result = err_wrap(
            err, "cannot tell whether later changes exist (--unchecked sends without looking)");
    free(own);
    return result;
}

static int act_on_one(struct action *action, struct replay *replay, const struct plan *plan,
                      size_t i, struct escrow_err *err)
{
    enum lookahead_verdict verdict = plan->verdicts[i];
    action->unknown += verdict == LOOKAHEAD_UNKNOWN;
    action->to_send += verdict == LOOKAHEAD_NEWEST;
    action->totals.superseded += action->dry && verdict == LOOKAHEAD_SUPERSEDED;
    if (action->dry || verdict == LOOKAHEAD_UNKNOWN)
        return 0;
    if (action->drop_why)
        return replay_drop(replay, plan->numbers[i], action->drop_why, err);
    return verdict == LOOKAHEAD_SUPERSEDED
               ? replay_supersede(replay, plan->numbers[i], err)
               : replay_held_over(replay, plan->numbers[i], plan->stored[i], err);
}

static int show_progress(void *arg, const struct replay_totals *totals, struct escrow_err *err)
{
    (void)arg;
    return meter_reach(replay_totals_count(totals), err);
}

static int carry_out(struct action *action, const struct conf_flow *flow, const struct plan *plan,
                     struct escrow_err *err)
{
    struct replay_options options = {.rate = action->rate, .progress = show_progress};
    struct replay_totals totals = {0};
    struct replay *replay = replay_open(action->selection->conf, flow, &options, err);
    int result = replay ? 0 : -1;
    meter_start(0);
    meter_phase(action->drop_why ? "dropping" : "replaying", plan->count);
    for (size_t i = 0; result == 0 && i < plan->count; i++)
        result = act_on_one(action, replay, plan, i, err);
    /* After a failure nothing is left to deliver, and this only gets the totals. */
    struct escrow_err ignored;
    if (replay && replay_finish(replay, &totals, result == 0 ? err : &ignored) < 0)
        result = -1;
    meter_clear();
    replay_totals_add(&action->totals, &totals);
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
    free(plan.verdicts);
    return result;
}

static int act_on_proxy(struct action *action, struct escrow_err *err)
{
    struct selection *selection = action->selection;
    struct recall_totals totals = {0};
    struct choice choice = {.dry = action->dry,
                            .names_index = action->drop_why || cli_flag(selection->args, "index")};
    int result = choice_make(&choice, selection->conf, selection->ledger, selection->held,
                             selection->count, err);
    size_t chosen = choice.numbers.len / sizeof(uint64_t);
    action->to_send += chosen;
    action->planned += chosen + choice.unguarded + choice.unchecked;
    if (action->planned == selection->count)
        selection_close(selection);
    struct recall_order order = {buf_str(&choice.numbers), action->drop_why, action->rate};
    if (result == 0 && chosen && !action->dry)
        result = recall_run(selection->conf, &order, &totals, err);
    replay_totals_add(&action->totals, &totals.outcomes);
    action->totals.held += action->dry ? 0 : choice.unchecked;
    const char *verb = action->dry ? "would not be" : "were not";
    if (totals.unguarded + choice.unguarded)
        log_warn(
            "%" PRIu64 " of the proxy's held changes %s sent: their action or document is "
            "not known, or they update or delete a document of which no write was seen, so that "
            "nothing can guard them; have their client send them again, or drop them",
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
    const struct replay_totals *totals = &action->totals;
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
                         : replay_totals_to_json(&action->totals);
    json_object_set_new(object, "unknown", json_integer((json_int_t)action->unknown));
    return object;
}

static void print_replayed(const struct action *action)
{
    const struct replay_totals *totals = &action->totals;
    if (action->dry) {
        printf("would send %" PRIu64 " held changes; %" PRIu64 " are superseded\n", action->to_send,
               totals->superseded);
        return;
    }
    printf("replayed %zu: %" PRIu64 " acked, %" PRIu64 " superseded, %" PRIu64 " dropped, %" PRIu64
           " still held\n",
           action->selection->count, totals->acked, totals->superseded, totals->dropped,
           totals->held + action->unknown);
    if (!totals->held)
        return;
    fputs("See why with ", stdout);
    print_command(action->selection->args, "held", NULL, 0);
    puts(".");
    if (ledger_has_writer(&action->selection->conf->ledger))
        puts("The daemon sent them: it takes new rules on SIGHUP, and a new config at a restart.");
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
    if (action.unknown)
        return err_set(err,
                       "%" PRIu64 " held changes were not sent: retention has removed records "
                       "after them that this ledger never saw, and one may be a later change; drop "
                       "them, or send them with --unchecked",
                       action.unknown);
    return action.totals.held ? EXIT_FOUND : EXIT_FINE;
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
