#include "verify/proof/claims.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "base/meter.h"
#include "outcome/scope.h"
#include "verify/against/judge.h"
#include "verify/proof/proof.h"

enum {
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

struct claims {
    struct flow_acks *own;
    struct check *check;
    const json_t *marks;
    struct escrow_err *err;
    struct shard *shards;
    size_t shard_count;
    uint64_t bitset_bytes;
};

static void hash_routings(const struct ledger_entry *acks, size_t count, int32_t *hashes_out)
{
    str routings[LEDGER_WALK_RUN];
    for (size_t i = 0; i < count; i++)
        routings[i] = acks[i].routing.len ? acks[i].routing : acks[i].id;
    route_hash_all(routings, count, hashes_out);
}

static int suspect_ack(struct claims *claims, uint32_t target, const struct ledger_entry *ack)
{
    struct view view = judge_view_of_ack(claims->check, target, ack);
    return check_suspect(claims->check, target, ack->id, &view, claims->err);
}

/* Sets up the shards of a concrete index, unless that is done. Gives 1 + where the first is. */
static int open_shards(struct claims *claims, uint32_t target, uint32_t number, size_t *first_out)
{
    for (*first_out = 1; *first_out <= claims->shard_count; ++*first_out)
        if (claims->shards[*first_out - 1].target == target &&
            claims->shards[*first_out - 1].concrete == number)
            return 0;
    struct check *check = claims->check;
    struct survey *survey = check->targets[target];
    struct concrete *concrete = &survey->concretes[number];
    if (survey->filtered) {
        err_format(claims->err, "%s shows only a part of its index", survey->name);
        return CLAIMS_UNSOUND;
    }
    int known = survey_learn_history(&check->search, concrete, claims->err);
    if (known > 0)
        known = survey_learn_route(&check->search, concrete, claims->err);
    if (known <= 0)
        return known < 0 ? -1 : CLAIMS_UNSOUND;
    claims->shards = mem_resize(claims->shards, claims->shard_count + concrete->route.shards,
                                sizeof *claims->shards);
    const json_t *marks = json_object_get(claims->marks, concrete->name);
    for (uint32_t s = 0; s < concrete->route.shards; s++) {
        struct shard *shard = &claims->shards[claims->shard_count++];
        *shard = (struct shard){.target = target, .concrete = number, .first_stranger = INT64_MAX};
        proof_init(&shard->proof, survey, number, s);
        uint64_t writes = (uint64_t)(concrete->history[s].max_seq_no + 1);
        claims->bitset_bytes += writes / 8 * BITS_A_WRITE;
        if (claims->bitset_bytes > (uint64_t)check->options->memory_bytes) {
            err_format(claims->err,
                       "half a byte for each write to the index is more than --memory");
            return CLAIMS_UNSOUND;
        }
        shard->index = scope_find(check->ledger, check->flow->name, str_of(survey->name));
        shard->folds = mem_zalloc(writes / GROUP + 1, sizeof *shard->folds);
        const char *history = concrete->history[s].id;
        json_int_t accounted = -1;
        json_unpack(json_array_get(marks, s), "[sI]", &history, &accounted);
        if (strcmp(history, concrete->history[s].id) != 0) {
            err_format(claims->err, "%s has another history than when it was last verified",
                       concrete->name);
            return CLAIMS_UNSOUND;
        }
        shard->proof.accounted = accounted;
    }
    return 0;
}

static int other_history(const struct claims *claims, const struct shard *shard)
{
    err_format(claims->err, "%s has another history than the ledger remembers",
               shard->proof.concrete->name);
    return CLAIMS_UNSOUND;
}

static inline void fold(const struct claims *claims, struct shard *shard, struct hash key,
                        int64_t seq_no, int64_t term, int64_t version)
{
    struct fold *into = &shard->folds[seq_no / GROUP];
    into->key.lo ^= key.lo;
    into->key.hi ^= key.hi;
    uint64_t stamp = (uint64_t)seq_no ^ (uint64_t)term << 48;
    if (conf_flow_keyed(claims->check->flow))
        stamp += (uint64_t)version * UINT64_C(0x9e3779b97f4a7c15);
    into->stamp ^= stamp * (key.lo | 1);
}

static struct shard *shard_of(const struct claims *claims, const struct pair *pair, int32_t hash)
{
    return &claims->shards[pair->shards - 1 + route_dial_shard(pair->dial, hash)];
}

static int claim(void *arg, const struct ledger_entry *ack, int32_t hash)
{
    struct claims *claims = arg;
    int result;
    struct pair *pair = flow_acks_pair(claims->own, ack, &result);
    if (!pair)
        return result;
    claims->check->tally.checked++;
    if (ack->flags & LEDGER_DELETED)
        return 0;
    if (pair->number < 0) {
        err_format(claims->err, "%s now stands for another index than the %s that was written",
                   claims->check->targets[pair->target]->name,
                   ledger_name_text(claims->check->ledger, ack->concrete).ptr);
        return CLAIMS_UNSOUND;
    }
    if (ack->seq_no < 0)
        return suspect_ack(claims, pair->target, ack);
    if (!pair->shards) {
        if ((result = open_shards(claims, pair->target, (uint32_t)pair->number, &pair->shards)))
            return result;
        pair->dial = route_dial(&claims->shards[pair->shards - 1].proof.concrete->route);
    }
    struct shard *shard = shard_of(claims, pair, hash);
    if (!proof_claim(&shard->proof, ack->seq_no, ack->primary_term))
        return other_history(claims, shard);
    fold(claims, shard, ack->key, ack->seq_no, ack->primary_term, ack->version);
    return 0;
}

static int take_hit(void *arg, const struct hit *hit, size_t tag)
{
    struct claims *claims = arg;
    struct check *check = claims->check;
    struct shard *shard = &claims->shards[tag];
    check->tally.fetched++;
    if (meter_read(claims->err) < 0)
        return -1;
    if (proof_take(&shard->proof, hit->seq_no)) {
        fold(claims, shard, ledger_key(shard->index, hit->id), hit->seq_no, hit->primary_term,
             hit->version);
        return 0;
    }
    shard->first_stranger = min_i64(shard->first_stranger, hit->seq_no);
    if (check_is_strangers(check, hit->id))
        return 0;
    return check_suspect(check, shard->target, hit->id, &(struct view){.flags = VIEW_UNKNOWN},
                         claims->err);
}

static int take_lost(struct claims *claims, struct shard *shard, const struct ledger_entry *ack)
{
    proof_take(&shard->proof, ack->seq_no);
    fold(claims, shard, ack->key, ack->seq_no, ack->primary_term, ack->version);
    return suspect_ack(claims, shard->target, ack);
}

static int name_lost(void *arg, const struct ledger_entry *ack, int32_t hash)
{
    struct claims *claims = arg;
    int result;
    const struct pair *pair = flow_acks_pair(claims->own, ack, &result);
    if (!pair || ack->flags & LEDGER_DELETED || ack->seq_no < 0)
        return result;
    struct shard *shard = shard_of(claims, pair, hash);
    return proof_is_lost(&shard->proof, ack->seq_no) ? take_lost(claims, shard, ack) : 0;
}

/* Names the claims of fetched groups that stand alone, while `budget` lasts; counts the others. */
static int unfold(struct claims *claims, struct shard *shard, size_t *budget, uint64_t *left)
{
    for (int64_t from = shard->proof.bottom; from <= shard->proof.highest; from += GROUP) {
        if (!proof_is_stale(&shard->proof, from))
            continue;
        const struct fold *group = &shard->folds[from / GROUP];
        uint64_t lost = bitset_count(&shard->proof.claims, (uint64_t)from, (uint64_t)from + GROUP);
        if (lost == 1 && *budget) {
            --*budget;
            struct ledger_entry ack;
            int found = ledger_find_ack(claims->check->ledger, group->key, &ack, claims->err);
            if (found < 0)
                return -1;
            if (!found || ack.seq_no / GROUP != from / GROUP ||
                !proof_is_lost(&shard->proof, ack.seq_no))
                return other_history(claims, shard);
            if (take_lost(claims, shard, &ack) < 0)
                return -1;
            lost = 0;
        }
        if (!lost && (group->key.lo || group->key.hi || group->stamp))
            return other_history(claims, shard);
        *left += lost;
    }
    return 0;
}

static int name_all_lost(struct claims *claims)
{
    int result = 0;
    size_t budget = MOST_LOOKED_UP;
    for (int pass = 0; pass < 2 && !result; pass++) {
        uint64_t left = 0;
        for (size_t i = 0; i < claims->shard_count && !result; i++)
            result = unfold(claims, &claims->shards[i], &budget, &left);
        if (!left)
            break;
        if (!result && pass == 0)
            result = flow_acks_walk(claims->own,
                                    &(struct ledger_walk){hash_routings, name_lost, claims});
    }
    return result;
}

/* The acks of a log-like flow expire. What is older than them all is counted, not fetched. */
static int pass_over_expired(struct claims *claims, struct proof *proof)
{
    struct check *check = claims->check;
    int64_t lowest = min_i64(proof->lowest, proof->settled + 1);
    int64_t bottom = lowest - lowest % PROOF_BUCKET;
    char *query = mem_printf("{\"range\":{\"_seq_no\":{\"lt\":%" PRId64 "}}}", bottom);
    struct page page = {0};
    int result = bottom ? search_count(&check->search, proof->concrete->name, (int)proof->shard,
                                       str_of(query), NULL, &page, claims->err)
                        : 0;
    free(query);
    proof->accounted = -1;
    if (!result && page.total > FEW_BELOW) {
        proof->bottom = bottom;
        check->tally.unchecked[BLIND_EXPIRED] +=
            check->options->incremental ? 0 : (uint64_t)page.total;
    }
    return result;
}

static int find_stale(struct claims *claims)
{
    struct proof **proofs = mem_zalloc(claims->shard_count, sizeof *proofs);
    int result = 0;
    meter_phase("counting", 0);
    for (size_t i = 0; i < claims->shard_count && !result; i++) {
        proofs[i] = &claims->shards[i].proof;
        if (!conf_flow_keyed(claims->check->flow))
            result = pass_over_expired(claims, proofs[i]);
    }
    if (!result)
        result = proof_check_all(proofs, claims->shard_count, &claims->check->search, claims->err);
    free(proofs);
    return result;
}

static int prove(struct claims *claims)
{
    struct check *check = claims->check;
    int result = flow_acks_walk(claims->own, &(struct ledger_walk){hash_routings, claim, claims});
    for (uint32_t target = 0; target < check->target_count; target++)
        for (uint32_t c = 0; c < check->targets[target]->count && !result; c++)
            result = open_shards(claims, target, c, &(size_t){0});
    bool refreshed;
    if (result || (result = check_refresh(check, &refreshed, claims->err)))
        return result;
    if (!refreshed) {
        err_format(claims->err, "this user may not refresh the index");
        return CLAIMS_UNSOUND;
    }
    if (find_stale(claims) < 0)
        return -1;
    struct scroll *scroll = scroll_new(
        &check->search, &(struct scroll_options){.seq_no = true, .visit = take_hit, .arg = claims});
    for (size_t i = 0; i < claims->shard_count; i++)
        proof_fetch(&claims->shards[i].proof, scroll, i);
    meter_phase("reading the index", 0);
    result = scroll_run(scroll, claims->err);
    scroll_free(&scroll);
    return result ? result : name_all_lost(claims);
}

static json_t *marks_of(const struct claims *claims)
{
    json_t *marks = json_object();
    for (const struct shard *shard = claims->shards;
         shard && shard < claims->shards + claims->shard_count; shard++) {
        const struct proof *proof = &shard->proof;
        int64_t accounted = min_i64(proof->settled, shard->first_stranger - 1);
        if (proof->shard == 0)
            json_object_set_new(marks, proof->concrete->name, json_array());
        json_array_append_new(
            json_object_get(marks, proof->concrete->name),
            json_pack("[sI]", proof->concrete->history[proof->shard].id, (json_int_t)accounted));
    }
    return marks;
}

static void close_shards(struct claims *claims)
{
    for (size_t i = 0; i < claims->shard_count; i++) {
        proof_clear(&claims->shards[i].proof);
        free(claims->shards[i].folds);
    }
    free(claims->shards);
}

int claims_prove(struct flow_acks *own, const json_t *marks, json_t **marks_out)
{
    struct claims claims = {own, own->check, marks, .err = own->err};
    int result = prove(&claims);
    *marks_out = result == 0 ? marks_of(&claims) : NULL;
    close_shards(&claims);
    return result;
}
