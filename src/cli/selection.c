#include "cli/selection.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/err.h"
#include "base/log.h"
#include "base/mem.h"
#include "companion/missed.h"
#include "flow/control.h"
#include "flow/held.h"
#include "flow/lookahead.h"
#include "proxy/recall.h"

enum {
    CLASS,
    TYPE,
    FIELD,
    FLOW,
    INDEX,
    ID,
    SELECTOR_COUNT
};

static const char *const selector_names[] = {"class", "type", "field", "flow", "index", "id"};

static bool matches(struct ledger *ledger, const struct ledger_held *held,
                    const str wanted[SELECTOR_COUNT], int64_t number)
{
    str parts[SELECTOR_COUNT];
    held_cause_parts(ledger_name_text(ledger, held->cause), parts);
    parts[FLOW] = ledger_name_text(ledger, held->flow);
    parts[INDEX] = ledger_name_text(ledger, held->index);
    for (int i = 0; i < ID; i++)
        if (wanted[i].ptr && !str_equal(wanted[i], parts[i]))
            return false;
    if (wanted[ID].ptr && !hash_equal(held->key, ledger_key(held->index, wanted[ID])))
        return false;
    return !(held->flags & HELD_ECHO) && (number < 0 || held->number == (uint64_t)number);
}

static int check_class(const char *class, struct escrow_err *err)
{
    const char *names[FAILURE_CLASS_COUNT];
    if (!class || failure_class_named(class) >= 0)
        return 0;
    for (int i = 0; i < FAILURE_CLASS_COUNT; i++)
        names[i] = failure_class_name((enum failure_class)i);
    return err_set(err, "there is no class \"%s\"; did you mean \"%s\"?", class,
                   conf_nearest(class, names, COUNT_OF(names)));
}

int selection_open(struct selection *selection, const struct conf *conf,
                   const struct cli_args *args, struct escrow_err *err)
{
    str wanted[SELECTOR_COUNT];
    int64_t number = -1;
    *selection = (struct selection){.conf = conf, .narrowed = cli_flag(args, "number")};
    for (int i = 0; i < SELECTOR_COUNT; i++) {
        wanted[i] = str_of(cli_flag(args, selector_names[i]));
        selection->narrowed |= wanted[i].ptr != NULL;
    }
    if (check_class(wanted[CLASS].ptr, err) < 0 || cli_flag_count(args, "number", &number, err) < 0)
        return -1;
    struct ledger *ledger = selection->ledger = control_snapshot(conf, err);
    if (!ledger ||
        (wanted[FLOW].ptr && !ledger_name_find(ledger, wanted[FLOW]) &&
         !str_is(wanted[FLOW], PROXY_FLOW) && !conf_flow_named(conf, wanted[FLOW].ptr, err)))
        return -1;
    size_t cap = 0;
    for (struct ledger_held *held = NULL; (held = ledger_held_next(ledger, held));) {
        if (!matches(ledger, held, wanted, number))
            continue;
        if (selection->count == cap)
            selection->held =
                mem_resize(selection->held, cap = cap * 2 + 64, sizeof(struct ledger_held *));
        selection->held[selection->count++] = held;
    }
    return 0;
}

void selection_close(struct selection *selection)
{
    if (selection->ledger)
        ledger_close(&selection->ledger);
    free(selection->held);
}

struct action {
    const struct selection *selection;
    const char *drop_why; /* NULL: replay */
    bool dry, unchecked;
    struct replay_options options;
    struct replay_totals totals;
    uint64_t to_send, unknown;
};

static void add_totals(struct action *action, const struct replay_totals *totals)
{
    action->totals.acked += totals->acked;
    action->totals.superseded += totals->superseded;
    action->totals.dropped += totals->dropped;
    action->totals.held += totals->held;
}

static int act_on_one(struct action *action, struct replay *replay, uint64_t number, int64_t stored,
                      enum lookahead_verdict verdict, struct escrow_err *err)
{
    action->unknown += verdict == LOOKAHEAD_UNKNOWN;
    action->to_send += verdict == LOOKAHEAD_NEWEST;
    action->totals.superseded += action->dry && verdict == LOOKAHEAD_SUPERSEDED;
    if (action->dry || verdict == LOOKAHEAD_UNKNOWN)
        return 0;
    if (action->drop_why)
        return replay_drop(replay, number, action->drop_why, err);
    return verdict == LOOKAHEAD_SUPERSEDED ? replay_supersede(replay, number, err)
                                           : replay_held_over(replay, number, stored, err);
}

static int act_on_flow(struct action *action, const struct conf_flow *flow,
                       struct ledger_held **held, size_t count, struct escrow_err *err)
{
    const struct selection *selection = action->selection;
    enum lookahead_verdict *verdicts = mem_zalloc(count, sizeof *verdicts);
    struct replay_totals totals = {0};
    int64_t *stored = mem_zalloc(count, sizeof *stored);
    int result = action->drop_why || action->dry
                     ? 0
                     : missed_stored_versions(selection->conf, flow, selection->ledger, held, count,
                                              stored, err);
    if (result == 0 && !action->drop_why && !action->unchecked &&
        lookahead_judge(selection->conf, flow, selection->ledger, held, count, verdicts, err) < 0)
        result = err_wrap(
            err, "cannot tell whether later changes exist (--unchecked sends without looking)");
    struct replay *replay =
        result == 0 ? replay_open(selection->conf, flow, &action->options, err) : NULL;
    for (size_t i = 0; replay && result == 0 && i < count; i++)
        result = act_on_one(action, replay, held[i]->number, stored[i], verdicts[i], err);
    result = replay && result == 0 ? replay_finish(replay, &totals, err) : -1;
    add_totals(action, &totals);
    replay_close(&replay);
    free(verdicts);
    free(stored);
    return result;
}

static int act_on_proxy(struct action *action, struct escrow_err *err)
{
    const struct selection *selection = action->selection;
    uint32_t name = ledger_name_find(selection->ledger, STR(PROXY_FLOW));
    struct recall_totals totals = {0};
    struct buf numbers = {0};
    for (size_t i = 0; i < selection->count; i++) {
        action->to_send += selection->held[i]->flow == name;
        if (selection->held[i]->flow == name && !action->dry)
            pack_u64(&numbers, selection->held[i]->number);
    }
    struct recall_order order = {buf_str(&numbers), action->drop_why, action->options.rate};
    int result = numbers.len ? recall_run(selection->conf, &order, &totals, err) : 0;
    add_totals(action, &totals.outcomes);
    if (totals.unguarded)
        log_warn(
            "%" PRIu64 " of the proxy's held changes were not sent: their action or document is "
            "not known, or they update or delete a document of which no write was seen, so that "
            "nothing can guard them; have their client send them again, or drop them",
            totals.unguarded);
    buf_free(&numbers);
    return result;
}

static int act(struct action *action, struct escrow_err *err)
{
    const struct selection *selection = action->selection;
    struct ledger_held **own = mem_zalloc(selection->count, sizeof(struct ledger_held *));
    int result = 0;
    for (size_t i = 0; result == 0 && i < selection->count; i++) {
        const char *name = ledger_name_text(selection->ledger, selection->held[i]->flow).ptr;
        if (strcmp(name, PROXY_FLOW) != 0 && !conf_flow_named(selection->conf, name, err))
            result = err_set(err,
                             "flow %s holds changes, but is not in the config; put it back, or "
                             "pick another with --flow",
                             name);
    }
    /* First, for what the proxy holds may be a watch flow's change as its shipper sent it. */
    if (result == 0)
        result = act_on_proxy(action, err);
    for (size_t f = 0; result == 0 && f < selection->conf->flow_count; f++) {
        const struct conf_flow *flow = &selection->conf->flows[f];
        uint32_t name = ledger_name_find(selection->ledger, str_of(flow->name));
        size_t count = 0;
        for (size_t i = 0; i < selection->count; i++)
            if (selection->held[i]->flow == name)
                own[count++] = selection->held[i];
        if (count)
            result = act_on_flow(action, flow, own, count, err);
    }
    free(own);
    return result;
}

static void print_replayed(const struct action *action, bool as_json)
{
    const struct replay_totals *totals = &action->totals;
    if (as_json && action->dry)
        cli_print_json(json_pack("{s:I, s:I, s:I}", "would_send", (json_int_t)action->to_send,
                                 "superseded", (json_int_t)totals->superseded, "unknown",
                                 (json_int_t)action->unknown));
    else if (as_json)
        cli_print_json(json_pack("{s:I, s:I, s:I, s:I, s:I}", "acked", (json_int_t)totals->acked,
                                 "superseded", (json_int_t)totals->superseded, "dropped",
                                 (json_int_t)totals->dropped, "held", (json_int_t)totals->held,
                                 "unknown", (json_int_t)action->unknown));
    else if (action->dry)
        printf("would send %" PRIu64 " held changes; %" PRIu64 " are superseded\n", action->to_send,
               totals->superseded);
    else
        printf("replayed %zu: %" PRIu64 " acked, %" PRIu64 " superseded, %" PRIu64
               " dropped, %" PRIu64 " still held\n",
               action->selection->count, totals->acked, totals->superseded, totals->dropped,
               totals->held + action->unknown);
}

int selection_replay(const struct selection *selection, const struct cli_args *args,
                     struct escrow_err *err)
{
    struct action action = {.selection = selection,
                            .dry = cli_flag(args, "dry-run"),
                            .unchecked = cli_flag(args, "unchecked")};
    if (cli_flag_count(args, "rate", &action.options.rate, err) < 0 || act(&action, err) < 0)
        return -1;
    print_replayed(&action, cli_flag(args, "json"));
    if (action.unknown)
        return err_set(
            err,
            "%" PRIu64 " held changes were not sent: retention has removed records after them that "
            "this ledger "
            "never saw, and one may be a later change; drop them, or send them with --unchecked",
            action.unknown);
    return action.totals.held ? EXIT_FOUND : EXIT_FINE;
}

int selection_drop(const struct selection *selection, const struct cli_args *args,
                   struct escrow_err *err)
{
    const char *why = cli_flag(args, "why");
    struct action action = {.selection = selection,
                            .drop_why = why ? why : "the operator dropped it"};
    if (act(&action, err) < 0)
        return -1;
    if (cli_flag(args, "json"))
        cli_print_json(json_pack("{s:I}", "dropped", (json_int_t)action.totals.dropped));
    else
        printf("dropped %" PRIu64 "\n", action.totals.dropped);
    return EXIT_FINE;
}
