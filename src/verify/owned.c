#include "verify/owned.h"

#include "base/err.h"
#include "base/mem.h"
#include "base/meter.h"

void owned_clear(struct owned *owned)
{
    free(owned->pairs);
    table_free(&owned->by_names);
}

static struct pair *pair_of(struct owned *owned, const struct ledger_entry *ack)
{
    if (owned->last && owned->last->index == ack->index && owned->last->concrete == ack->concrete)
        return owned->last;
    uint32_t names[] = {ack->index, ack->concrete};
    struct hash key = hash_of((str){(const char *)names, sizeof names}, 0);
    uintptr_t place = (uintptr_t)table_get(&owned->by_names, key);
    if (!place) {
        place = ++owned->pair_count;
        owned->pairs = mem_resize(owned->pairs, place, sizeof *owned->pairs);
        owned->pairs[place - 1] = (struct pair){.index = ack->index,
                                                .concrete = ack->concrete,
                                                .target = CHECK_NO_TARGET,
                                                .number = -1};
        table_put(&owned->by_names, key, (void *)place);
    }
    return owned->last = &owned->pairs[place - 1];
}

struct pair *owned_pair(struct owned *owned, const struct ledger_entry *ack, int *result)
{
    struct check *check = owned->check;
    struct pair *pair = pair_of(owned, ack);
    *result = meter_step(owned->err);
    if (*result || ack->flow != owned->flow)
        return NULL;
    if (!pair->resolved) {
        pair->resolved = true;
        str index = check->copy_of ? str_of(check->options->index)
                                   : ledger_name_text(check->ledger, ack->index);
        *result = check_target(check, index, &pair->target, owned->err);
        if (!*result && pair->target != CHECK_NO_TARGET)
            pair->number = survey_find(check->targets[pair->target],
                                       ledger_name_text(check->ledger, ack->concrete));
    }
    return *result || pair->target == CHECK_NO_TARGET ? NULL : pair;
}

int owned_walk(struct owned *owned, const struct ledger_walk *job)
{
    struct ledger_stats stats;
    ledger_stats(owned->check->ledger, &stats);
    meter_phase("reading the ledger", stats.ids);
    return ledger_walk(owned->check->ledger, job, owned->err);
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
int owned_find_original(struct owned *owned)
{
    struct check *check = owned->check;
    const struct verify_options *options = check->options;
    struct original original = {.flow = owned->flow,
                                .copy = ledger_name_find(check->ledger, str_of(options->index))};
    int result = owned_walk(owned, &(struct ledger_walk){NULL, meet_index, &original});
    if (result || !original.index)
        return result < 0 ? -1 : 0;
    if (original.several || options->mend || options->method == VERIFY_METHOD_PROOF)
        return err_set(owned->err, "the ledger has no acks of %s; use --against %s", options->index,
                       check_source_name(check->flow));
    check->copy_of = original.index;
    return 0;
}

int owned_explain(struct owned *owned, uint32_t target, str id, const struct facts *stored,
                  struct escrow_err *err)
{
    struct ledger *ledger = owned->check->ledger;
    const struct survey *survey = owned->check->targets[target];
    uint32_t concrete = ledger_name_find(ledger, str_of(survey->concretes[stored->concrete].name));
    for (const struct pair *pair = owned->pairs; pair && pair < owned->pairs + owned->pair_count;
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
