#include "verify/acks.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/log.h"
#include "base/mem.h"
#include "ledger/walk.h"
#include "verify/compare.h"
#include "verify/meter.h"
#include "verify/proof.h"

enum {
    UNSOUND = 1, /* the proof does not hold here; the error says why */
    GROUP = PROOF_GROUP,
    BITS_A_WRITE = 4,      /* a claim, and a share of a fold */
    MOST_LOOKED_UP = 2000, /* more lost acks are quicker to find by reading the ledger */
    FEW_BELOW = 10000,     /* documents older than every ack that are still worth fetching */
};

/*
 * The acks of GROUP sequence numbers, folded together. Folding in the fetched documents too leaves
 * nothing if they are the same, and if one is lost, its key: so no ack is looked up for a document
 * that is right, and the ledger is read a second time only when close neighbours are lost.
 */
struct fold {
    struct hash key;
    uint64_t stamp;
};

struct shard {
    struct proof proof;
    struct fold *folds;
    uint32_t index; /* the target's name in the ledger */
    uint32_t target, concrete;
    int64_t first_stranger; /* the lowest sequence number of a document without its claim */
};

/* An index as addressed and the one that answered, by their names in the ledger. */
struct pair {
    uint32_t index, concrete;
    uint32_t target; /* CHECK_NO_TARGET when it is not the flow's */
    int number;      /* of the concrete index in that target, or -1 */
    size_t shards;   /* 1 + where its first shard is */
    struct route_dial dial;
    bool resolved;
};

struct acks {
    struct check *check;
    uint32_t flow;
    struct pair *pairs, *last;
    size_t pair_count;
    struct table by_names;
    struct shard *shards;
    size_t shard_count;
    json_t *marks; /* {concrete index: [[history, accounted], ...]} */
    bool proved;
    uint64_t bitset_bytes;
    struct compare compare;
    struct escrow_err *err;
};

static struct pair *pair_of(struct acks *acks, const struct ledger_entry *ack)
{
    if (acks->last && acks->last->index == ack->index && acks->last->concrete == ack->concrete)
        return acks->last;
    uint32_t names[] = {ack->index, ack->concrete};
    struct hash key = hash_of((str){(const char *)names, sizeof names}, 0);
    uintptr_t place = (uintptr_t)table_get(&acks->by_names, key);
    if (!place) {
        place = ++acks->pair_count;
        acks->pairs = mem_resize(acks->pairs, place, sizeof *acks->pairs);
        acks->pairs[place - 1] = (struct pair){.index = ack->index,
                                               .concrete = ack->concrete,
                                               .target = CHECK_NO_TARGET,
                                               .number = -1};
        table_put(&acks->by_names, key, (void *)place);
    }
    return acks->last = &acks->pairs[place - 1];
}

/* The pair of one of this flow's acks, or NULL for any other, or with `result` set. */
static struct pair *own_pair(struct acks *acks, const struct ledger_entry *ack, int *result)
{
    struct check *check = acks->check;
    struct pair *pair = pair_of(acks, ack);
    *result = meter_step(acks->err);
    if (*result || ack->flow != acks->flow)
        return NULL;
    if (!pair->resolved) {
        pair->resolved = true;
        str index = check->copy_of ? str_of(check->options->index)
                                   : ledger_name_text(check->ledger, ack->index);
        *result = check_target(check, index, &pair->target, acks->err);
        if (!*result && pair->target != CHECK_NO_TARGET)
            pair->number = survey_find(check->targets[pair->target],
                                       ledger_name_text(check->ledger, ack->concrete));
    }
    return *result || pair->target == CHECK_NO_TARGET ? NULL : pair;
}

static void hash_routings(const struct ledger_entry *acks, size_t count, int32_t *hashes_out)
{
    str routings[LEDGER_WALK_RUN];
    for (size_t i = 0; i < count; i++)
        routings[i] = acks[i].routing.len ? acks[i].routing : acks[i].id;
    route_hash_all(routings, count, hashes_out);
}

static int walk(struct acks *acks, const struct ledger_walk *job)
{
    struct ledger_stats stats;
    ledger_stats(acks->check->ledger, &stats);
    meter_phase("reading the ledger", stats.ids);
    return ledger_walk(acks->check->ledger, job, acks->err);
}

static int suspect_ack(struct acks *acks, uint32_t target, const struct ledger_entry *ack)
{
    struct facts facts = judge_facts_of_ack(acks->check, target, ack);
    return check_suspect(acks->check, target, ack->id, &facts, acks->err);
}

/* Sets up the shards of a concrete index, unless that is done. Gives 1 + where the first is. */
static int open_shards(struct acks *acks, uint32_t target, uint32_t number, size_t *first_out)
{
    for (*first_out = 1; *first_out <= acks->shard_count; ++*first_out)
        if (acks->shards[*first_out - 1].target == target &&
            acks->shards[*first_out - 1].concrete == number)
            return 0;
    struct check *check = acks->check;
    struct survey *survey = check->targets[target];
    struct concrete *concrete = &survey->concretes[number];
    if (survey->filtered) {
        err_format(acks->err, "%s shows only a part of its index", survey->name);
        return UNSOUND;
    }
    int known = survey_learn_history(&check->search, concrete, acks->err);
    if (known > 0)
        known = survey_learn_route(&check->search, concrete, acks->err);
    if (known <= 0)
        return known < 0 ? -1 : UNSOUND;
    acks->shards =
        mem_resize(acks->shards, acks->shard_count + concrete->route.shards, sizeof *acks->shards);
    const json_t *marks = json_object_get(acks->marks, concrete->name);
    for (uint32_t s = 0; s < concrete->route.shards; s++) {
        struct shard *shard = &acks->shards[acks->shard_count++];
        *shard = (struct shard){.target = target, .concrete = number, .first_stranger = INT64_MAX};
        proof_init(&shard->proof, survey, number, s);
        uint64_t writes = (uint64_t)(concrete->history[s].max_seq_no + 1);
        acks->bitset_bytes += writes / 8 * BITS_A_WRITE;
        if (acks->bitset_bytes > (uint64_t)check->options->memory_bytes) {
            err_format(acks->err, "half a byte for each write to the index is more than --memory");
            return UNSOUND;
        }
        shard->index = ledger_name_find(check->ledger, str_of(survey->name));
        shard->folds = mem_zalloc(writes / GROUP + 1, sizeof *shard->folds);
        const char *history = concrete->history[s].id;
        json_int_t accounted = -1;
        json_unpack(json_array_get(marks, s), "[sI]", &history, &accounted);
        if (strcmp(history, concrete->history[s].id) != 0) {
            err_format(acks->err, "%s has another history than when it was last verified",
                       concrete->name);
            return UNSOUND;
        }
        shard->proof.accounted = accounted;
    }
    return 0;
}

static int other_history(const struct acks *acks, const struct shard *shard)
{
    err_format(acks->err, "%s has another history than the ledger remembers",
               shard->proof.concrete->name);
    return UNSOUND;
}

static inline void fold(const struct acks *acks, struct shard *shard, struct hash key,
                        int64_t seq_no, int64_t term, int64_t version)
{
    struct fold *into = &shard->folds[seq_no / GROUP];
    into->key.lo ^= key.lo;
    into->key.hi ^= key.hi;
    uint64_t stamp = (uint64_t)seq_no ^ (uint64_t)term << 48;
    if (conf_flow_keyed(acks->check->flow))
        stamp += (uint64_t)version * UINT64_C(0x9e3779b97f4a7c15);
    into->stamp ^= stamp * (key.lo | 1);
}

static struct shard *shard_of(const struct acks *acks, const struct pair *pair, int32_t hash)
{
    return &acks->shards[pair->shards - 1 + route_dial_shard(pair->dial, hash)];
}

static int claim(void *arg, const struct ledger_entry *ack, int32_t hash)
{
    struct acks *acks = arg;
    int result;
    struct pair *pair = own_pair(acks, ack, &result);
    if (!pair)
        return result;
    acks->check->tally.checked++;
    if (ack->flags & LEDGER_DELETED)
        return 0;
    if (pair->number < 0) {
        err_format(acks->err, "%s now stands for another index than the %s that was written",
                   acks->check->targets[pair->target]->name,
                   ledger_name_text(acks->check->ledger, ack->concrete).ptr);
        return UNSOUND;
    }
    if (ack->seq_no < 0)
        return suspect_ack(acks, pair->target, ack);
    if (!pair->shards) {
        if ((result = open_shards(acks, pair->target, (uint32_t)pair->number, &pair->shards)))
            return result;
        pair->dial = route_dial(&acks->shards[pair->shards - 1].proof.concrete->route);
    }
    struct shard *shard = shard_of(acks, pair, hash);
    if (!proof_claim(&shard->proof, ack->seq_no, ack->primary_term))
        return other_history(acks, shard);
    fold(acks, shard, ack->key, ack->seq_no, ack->primary_term, ack->version);
    return 0;
}

static int take_hit(void *arg, const struct hit *hit, size_t tag)
{
    struct acks *acks = arg;
    struct check *check = acks->check;
    struct shard *shard = &acks->shards[tag];
    check->tally.fetched++;
    if (meter_read(acks->err) < 0)
        return -1;
    if (proof_take(&shard->proof, hit->seq_no)) {
        fold(acks, shard, ledger_key(shard->index, hit->id), hit->seq_no, hit->primary_term,
             hit->version);
        return 0;
    }
    shard->first_stranger = clock_earlier(shard->first_stranger, hit->seq_no);
    return check_suspect(check, shard->target, hit->id, &(struct facts){.flags = FACTS_UNKNOWN},
                         acks->err);
}

static int take_lost(struct acks *acks, struct shard *shard, const struct ledger_entry *ack)
{
    proof_take(&shard->proof, ack->seq_no);
    fold(acks, shard, ack->key, ack->seq_no, ack->primary_term, ack->version);
    return suspect_ack(acks, shard->target, ack);
}

static int name_lost(void *arg, const struct ledger_entry *ack, int32_t hash)
{
    struct acks *acks = arg;
    int result;
    const struct pair *pair = own_pair(acks, ack, &result);
    if (!pair || ack->flags & LEDGER_DELETED || ack->seq_no < 0)
        return result;
    struct shard *shard = shard_of(acks, pair, hash);
    return proof_is_lost(&shard->proof, ack->seq_no) ? take_lost(acks, shard, ack) : 0;
}

/* Names the claims of fetched groups that stand alone, while `budget` lasts; counts the others. */
static int unfold(struct acks *acks, struct shard *shard, size_t *budget, uint64_t *left)
{
    for (int64_t from = shard->proof.bottom; from <= shard->proof.highest; from += GROUP) {
        if (!proof_is_stale(&shard->proof, from))
            continue;
        const struct fold *group = &shard->folds[from / GROUP];
        uint64_t lost = bitset_count(&shard->proof.claims, (uint64_t)from, (uint64_t)from + GROUP);
        if (lost == 1 && *budget) {
            --*budget;
            struct ledger_entry ack;
            int found = ledger_find_ack(acks->check->ledger, group->key, &ack, acks->err);
            if (found < 0)
                return -1;
            if (!found || ack.seq_no / GROUP != from / GROUP ||
                !proof_is_lost(&shard->proof, ack.seq_no))
                return other_history(acks, shard);
            if (take_lost(acks, shard, &ack) < 0)
                return -1;
            lost = 0;
        }
        if (!lost && (group->key.lo || group->key.hi || group->stamp))
            return other_history(acks, shard);
        *left += lost;
    }
    return 0;
}

static int name_all_lost(struct acks *acks)
{
    int result = 0;
    size_t budget = MOST_LOOKED_UP;
    for (int pass = 0; pass < 2 && !result; pass++) {
        uint64_t left = 0;
        for (size_t i = 0; i < acks->shard_count && !result; i++)
            result = unfold(acks, &acks->shards[i], &budget, &left);
        if (!left)
            break;
        if (!result && pass == 0)
            result = walk(acks, &(struct ledger_walk){hash_routings, name_lost, acks});
    }
    return result;
}

/* The acks of a log-like flow expire. What is older than them all is counted, not fetched. */
static int pass_over_expired(struct acks *acks, struct proof *proof)
{
    struct check *check = acks->check;
    int64_t lowest = clock_earlier(proof->lowest, proof->settled + 1);
    int64_t bottom = lowest - lowest % PROOF_BUCKET;
    char *query = mem_printf("{\"range\":{\"_seq_no\":{\"lt\":%" PRId64 "}}}", bottom);
    struct page page = {0};
    int result = bottom ? search_count(&check->search, proof->concrete->name, (int)proof->shard,
                                       str_of(query), NULL, &page, acks->err)
                        : 0;
    free(query);
    proof->accounted = -1;
    if (!result && page.total > FEW_BELOW) {
        proof->bottom = bottom;
        check->tally.doubts[DOUBT_EXPIRED] +=
            check->options->incremental ? 0 : (uint64_t)page.total;
    }
    return result;
}

static int find_stale(struct acks *acks)
{
    struct proof **proofs = mem_zalloc(acks->shard_count, sizeof *proofs);
    int result = 0;
    meter_phase("counting", 0);
    for (size_t i = 0; i < acks->shard_count && !result; i++) {
        proofs[i] = &acks->shards[i].proof;
        if (!conf_flow_keyed(acks->check->flow))
            result = pass_over_expired(acks, proofs[i]);
    }
    if (!result)
        result = proof_check_all(proofs, acks->shard_count, &acks->check->search, acks->err);
    free(proofs);
    return result;
}

static int prove(struct acks *acks)
{
    struct check *check = acks->check;
    int result = walk(acks, &(struct ledger_walk){hash_routings, claim, acks});
    for (uint32_t target = 0; target < check->target_count; target++)
        for (uint32_t c = 0; c < check->targets[target]->count && !result; c++)
            result = open_shards(acks, target, c, &(size_t){0});
    bool refreshed;
    if (result || (result = check_refresh(check, &refreshed, acks->err)))
        return result;
    if (!refreshed) {
        err_format(acks->err, "this user may not refresh the index");
        return UNSOUND;
    }
    if (find_stale(acks) < 0)
        return -1;
    struct scroll *scroll = scroll_new(
        &check->search, &(struct scroll_options){.seq_no = true, .visit = take_hit, .arg = acks});
    for (size_t i = 0; i < acks->shard_count; i++)
        proof_fetch(&acks->shards[i].proof, scroll, i);
    meter_phase("reading the index", 0);
    result = scroll_run(scroll, acks->err);
    scroll_free(&scroll);
    return result ? result : name_all_lost(acks);
}

static int want(void *arg, const struct ledger_entry *ack, int32_t hash)
{
    struct acks *acks = arg;
    struct check *check = acks->check;
    int result;
    (void)hash;
    const struct pair *pair = own_pair(acks, ack, &result);
    if (!pair || (check->only && !ids_has(check->only, ack->id)))
        return result;
    struct facts facts = judge_facts_of_ack(check, pair->target, ack);
    return compare_want(&acks->compare, pair->target, ack->id, &facts, acks->err);
}

static int scan(struct acks *acks)
{
    compare_init(&acks->compare, acks->check);
    acks->compare.stamps = true;
    int result = walk(acks, &(struct ledger_walk){NULL, want, acks}) ||
                         compare_read_index(&acks->compare, acks->err) < 0
                     ? -1
                     : compare_finish(&acks->compare, acks->err);
    compare_clear(&acks->compare);
    return result;
}

static json_t *marks_of(const struct acks *acks)
{
    json_t *marks = json_object();
    for (const struct shard *shard = acks->shards;
         shard && shard < acks->shards + acks->shard_count; shard++) {
        const struct proof *proof = &shard->proof;
        int64_t accounted = clock_earlier(proof->settled, shard->first_stranger - 1);
        if (proof->shard == 0)
            json_object_set_new(marks, proof->concrete->name, json_array());
        json_array_append_new(
            json_object_get(marks, proof->concrete->name),
            json_pack("[sI]", proof->concrete->history[proof->shard].id, (json_int_t)accounted));
    }
    return marks;
}

static void close_shards(struct acks *acks)
{
    for (size_t i = 0; i < acks->shard_count; i++) {
        proof_clear(&acks->shards[i].proof);
        free(acks->shards[i].folds);
    }
    free(acks->shards);
    acks->shards = NULL;
    acks->shard_count = 0;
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
static int find_original(struct acks *acks)
{
    struct check *check = acks->check;
    const struct verify_options *options = check->options;
    struct original original = {.flow = acks->flow,
                                .copy = ledger_name_find(check->ledger, str_of(options->index))};
    int result = walk(acks, &(struct ledger_walk){NULL, meet_index, &original});
    if (result || !original.index)
        return result < 0 ? -1 : 0;
    if (original.several || options->mend || options->method == VERIFY_METHOD_PROOF)
        return err_set(acks->err, "the ledger has no acks of %s; use --against %s", options->index,
                       check_source_name(check->flow));
    check->copy_of = original.index;
    return 0;
}

int acks_find_suspects(struct acks *acks, struct escrow_err *err)
{
    struct check *check = acks->check;
    enum verify_method method = check->options->method;
    acks->err = err;
    if (check->options->index && find_original(acks) < 0)
        return -1;
    if (check->only && method != VERIFY_METHOD_SCAN) {
        check_method(check, "mget", "%zu listed IDs", check->only->count);
        return scan(acks);
    }
    if (method == VERIFY_METHOD_SCAN) {
        check_method(check, "scan", "as --method asks");
        return scan(acks);
    }
    if (check->copy_of) {
        check_method(check, "scan", "%s is taken for a copy of %s", check->options->index,
                     ledger_name_text(check->ledger, check->copy_of).ptr);
        return scan(acks);
    }
    int result = prove(acks);
    acks->proved = result == 0;
    json_decref(acks->marks);
    acks->marks = acks->proved ? marks_of(acks) : NULL;
    close_shards(acks);
    if (acks->proved)
        check_method(check, "proof", "counted by sequence number, and fetched %" PRIu64,
                     check->tally.fetched);
    if (result != UNSOUND)
        return result;
    if (method == VERIFY_METHOD_PROOF)
        return err_wrap(err, "the proof does not hold; use --method scan");
    check_method(check, "scan", "%s", err->text);
    check->tally = (struct tally){.held = check->tally.held};
    check->suspect_count = 0;
    spool_free(&check->suspects);
    check->suspects = spool_new();
    return scan(acks);
}

int acks_explain(struct acks *acks, uint32_t target, str id, const struct facts *stored,
                 struct escrow_err *err)
{
    struct ledger *ledger = acks->check->ledger;
    const struct survey *survey = acks->check->targets[target];
    uint32_t concrete = ledger_name_find(ledger, str_of(survey->concretes[stored->concrete].name));
    for (const struct pair *pair = acks->pairs; pair && pair < acks->pairs + acks->pair_count;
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

struct acks *acks_new(struct check *check)
{
    struct acks *acks = mem_zalloc(1, sizeof *acks);
    acks->check = check;
    acks->flow = ledger_name_find(check->ledger, str_of(check->flow->name));
    char *path = check_path(check->options->conf, check->flow, "marks");
    json_t *kept = path ? spool_get_summary(path) : NULL;
    acks->marks = json_incref(json_object_get(kept, ledger_uuid(check->ledger)));
    json_decref(kept);
    free(path);
    return acks;
}

void acks_finish(struct acks *acks, bool clean)
{
    const struct check *check = acks->check;
    /* Until a scan has found a changed history clean, the old marks keep the proof away from it. */
    if (check->only || check->options->index || !(acks->proved || clean))
        return;
    char *path = check_path(check->options->conf, check->flow, "marks");
    json_t *kept = json_pack("{so}", ledger_uuid(check->ledger),
                             acks->proved ? json_incref(acks->marks) : json_object());
    struct escrow_err err;
    if (path && spool_put_summary(path, kept, &err) < 0)
        log_warn("%s", err.text);
    json_decref(kept);
    free(path);
}

void acks_free(struct acks **acks)
{
    struct acks *self = *acks;
    if (!self)
        return;
    free(self->pairs);
    table_free(&self->by_names);
    json_decref(self->marks);
    free(self);
    *acks = NULL;
}
