#include "verify/proof/flow_acks.h"

#include "base/err.h"
#include "base/mem.h"
#include "base/meter.h"
#include "outcome/scope.h"
#include "verify/against/judge.h"

void flow_acks_clear(struct flow_acks *own)
{
    free(own->pairs);
    table_free(&own->by_names);
}

static struct pair *pair_of(struct flow_acks *own, const struct ledger_entry *ack)
{
    if (own->last && own->last->index == ack->index && own->last->concrete == ack->concrete)
        return own->last;
    uint32_t names[] = {ack->index, ack->concrete};
    struct hash key = hash_of((str){(const char *)names, sizeof names}, 0);
    uintptr_t place = (uintptr_t)table_get(&own->by_names, key);
    if (!place) {
        place = ++own->pair_count;
        own->pairs = mem_resize(own->pairs, place, sizeof *own->pairs);
        own->pairs[place - 1] = (struct pair){.index = ack->index,
                                              .concrete = ack->concrete,
                                              .target = CHECK_NO_TARGET,
                                              .number = -1};
        table_put(&own->by_names, key, (void *)place);
    }
    return own->last = &own->pairs[place - 1];
}

struct pair *flow_acks_pair(struct flow_acks *own, const struct ledger_entry *ack, int *result)
{
    struct check *check = own->check;
    struct pair *pair = pair_of(own, ack);
    *result = meter_step(own->err);
    if (*result || ack->flow != own->flow)
        return NULL;
    if (!pair->resolved) {
        pair->resolved = true;
        str index = check->copy_of ? str_of(check->options->index)
                                   : scope_index(check->ledger, check->flow->name, ack->index);
        *result = check_target(check, index, &pair->target, own->err);
        if (!*result && pair->target != CHECK_NO_TARGET)
            pair->number = survey_find(check->targets[pair->target],
                                       ledger_name_text(check->ledger, ack->concrete));
        pair->is_retired = !*result && pair->target != CHECK_NO_TARGET && pair->number < 0 &&
                           !check->copy_of &&
                           judge_is_retired(check, pair->target, ack->concrete, 0);
    }
    own->retired += pair->is_retired;
    return *result || pair->target == CHECK_NO_TARGET || pair->is_retired ? NULL : pair;
}

int flow_acks_walk(struct flow_acks *own, const struct ledger_walk *job)
{
    struct ledger_stats stats;
    ledger_stats(own->check->ledger, &stats);
    meter_phase("reading the ledger", stats.ids);
    own->retired = 0;
    int result = ledger_walk(own->check->ledger, job, own->err);
    own->check->tally.retired = own->retired;
    return result;
}

struct original {
    uint32_t flow, copy, index; /* names */
    bool several;
};

/* Stops at an ack of the copy itself. */
static int meet_index(void *arg, const struct ledger_entry *ack, int32_t note)
{
    struct original *original = arg;
    (void)note;
    if (ack->flow != original->flow)
        return 0;
    original->several |= original->index && original->index != ack->index;
    original->index = ack->index;
    return ack->index == original->copy;
}

/* An index that the flow never wrote to can only be a copy, such as _reindex makes, of its own. */
int flow_acks_find_original(struct flow_acks *own)
{
    struct check *check = own->check;
    const struct verify_options *options = check->options;
    struct original original = {
        .flow = own->flow,
        .copy = scope_find(check->ledger, check->flow->name, str_of(options->index))};
    int result = flow_acks_walk(own, &(struct ledger_walk){NULL, meet_index, &original});
    if (result || !original.index)
        return result < 0 ? -1 : 0;
    if (original.several || options->mend || options->method == VERIFY_METHOD_PROOF)
        return err_set(own->err, "the ledger has no acks of %s; use --against %s", options->index,
                       check_source_name(check->flow));
    check->copy_of = original.index;
    return 0;
}

int flow_acks_explain(struct flow_acks *own, uint32_t target, str id, const struct view *stored,
                      struct escrow_err *err)
{
    struct ledger *ledger = own->check->ledger;
    const struct survey *survey = own->check->targets[target];
    uint32_t concrete = ledger_name_find(ledger, str_of(survey->concretes[stored->concrete].name));
    for (const struct pair *pair = own->pairs; pair && pair < own->pairs + own->pair_count;
         pair++) {
        struct ledger_entry ack;
        int found = pair->concrete == concrete && pair->target != target
                        ? ledger_find_ack(ledger, ledger_key(pair->index, id), &ack, err)
                        : 0;
        if (found < 0)
            return -1;
        if (found && !(ack.flags & LEDGER_DELETED) && ack.concrete == concrete &&
            ack.seq_no == stored->seq_no && ack.primary_term == stored->term)
            return 1;
    }
    return 0;
}
