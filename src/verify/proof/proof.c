#include "verify/proof/proof.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/err.h"
#include "elastic/counts.h"

#define HISTOGRAM(interval)                                                                        \
    "{\"h\":{\"histogram\":{\"field\":\"_seq_no\",\"interval\":" #interval ",\"min_doc_count\":1}" \
    "}}"

static const char by_bucket[] = HISTOGRAM(512), by_group[] = HISTOGRAM(64);
_Static_assert(PROOF_BUCKET == 512 && PROOF_GROUP == 64, "the histograms name them");

enum {
    SLICE_BUCKETS = 2048, /* in one histogram; far below any default of search.max_buckets */
    SLICE = SLICE_BUCKETS * PROOF_BUCKET,
    MOST_TERMS = 32768,
    MOST_RANGES = 256,   /* in one query; the cluster takes 1024 clauses */
    FEW_LOST = 4,        /* of a bucket; with more, most of its groups have lost one */
    HOLES_A_DOCUMENT = 2 /* asking for so many holes costs as much as fetching a document */
};

void proof_init(struct proof *proof, const struct survey *survey, size_t concrete, uint32_t shard)
{
    *proof = (struct proof){
        .survey = survey,
        .concrete = &survey->concretes[concrete],
        .shard = shard,
        .settled = survey->concretes[concrete].history[shard].checkpoint,
        .accounted = -1,
        .reached = survey->concretes[concrete].history[shard].max_seq_no,
        .lowest = INT64_MAX,
        .highest = -1,
    };
}

void proof_clear(struct proof *proof)
{
    bitset_free(&proof->claims);
    bitset_free(&proof->stale);
    bitset_free(&proof->uneven);
    bitset_free(&proof->nearly_full);
}

bool proof_claim(struct proof *proof, int64_t seq_no, int64_t term)
{
    if (seq_no < 0 || seq_no > proof->reached || bitset_add(&proof->claims, (uint64_t)seq_no))
        return false;
    proof->claimed++;
    proof->lowest = seq_no < proof->lowest ? seq_no : proof->lowest;
    proof->highest = seq_no > proof->highest ? seq_no : proof->highest;
    size_t at = (uint64_t)term % PROOF_TERMS;
    if (term > proof->terms[at].term ||
        (term == proof->terms[at].term && seq_no > proof->terms[at].highest)) {
        proof->terms[at].term = term;
        proof->terms[at].highest = seq_no;
    }
    return true;
}

/* The whole bucket. */
static void mark_stale(struct proof *proof, int64_t seq_no)
{
    int64_t start = seq_no - seq_no % PROOF_BUCKET;
    for (int64_t at = start; at < start + PROOF_BUCKET; at += PROOF_GROUP)
        bitset_add(&proof->stale, (uint64_t)at / PROOF_GROUP);
}

bool proof_is_stale(const struct proof *proof, int64_t seq_no)
{
    return seq_no >= proof->top ||
           (seq_no >= proof->bottom && bitset_has(&proof->stale, (uint64_t)seq_no / PROOF_GROUP));
}

static int64_t claims_in(const struct proof *proof, int64_t from, int64_t to)
{
    return (int64_t)bitset_count(&proof->claims, (uint64_t)from, (uint64_t)to);
}

static void add_range(struct buf *query, int64_t from, int64_t to)
{
    buf_printf(query, "{\"range\":{\"_seq_no\":{\"gte\":%" PRId64 ",\"lt\":%" PRId64 "}}}", from,
               to);
}

static void add_clause(struct buf *query, int64_t from, int64_t to)
{
    buf_add(query, query->len ? STR(",") : STR("{\"bool\":{\"should\":["));
    add_range(query, from, to);
}

static int64_t slice_end(const struct proof *proof, int64_t from)
{
    return min_i64(from + SLICE, proof->top);
}

/* The requests of one step, for all the proofs. */
struct step {
    struct counts counts;
    struct buf query;
    struct escrow_err *err;
};

/* Empties the query. */
static int ask(struct step *step, struct proof *proof, const char *aggs, int64_t from,
               int (*visit)(void *, int64_t, const struct page *, struct escrow_err *))
{
    struct count count = {
        proof->concrete->name, (int)proof->shard, buf_str(&step->query), aggs, visit, proof, from};
    step->query.len = 0;
    return counts_ask(&step->counts, &count, step->err);
}

/* Gives the count in each bucket of the slice at `from`. */
static int read_histogram(const struct proof *proof, int64_t from, const struct page *page,
                          uint32_t counts_out[SLICE_BUCKETS], struct escrow_err *err)
{
    int64_t left = page->total;
    struct buckets buckets;
    memset(counts_out, 0, SLICE_BUCKETS * sizeof *counts_out);
    buckets_start(&buckets, page);
    for (struct bucket bucket; buckets_next(&buckets, &bucket);) {
        if (bucket.key < from || bucket.key >= from + SLICE)
            break;
        counts_out[(bucket.key - from) / PROOF_BUCKET] = (uint32_t)bucket.count;
        left -= bucket.count;
    }
    return left ? err_set(err, "a histogram of %s does not add up", proof->concrete->name) : 0;
}

/* A stranger could make up for a loss in its slice's total, so that is not asked for. */
static void give_up_on(struct proof *proof, int64_t from, int64_t start)
{
    mark_stale(proof, start);
    bitset_add(&proof->uneven, (uint64_t)from / SLICE);
}

static int take_holes(void *arg, int64_t from, const struct page *page, struct escrow_err *err)
{
    uint32_t counts[SLICE_BUCKETS];
    if (read_histogram(arg, from, page, counts, err) < 0)
        return -1;
    for (int64_t i = 0; i < SLICE_BUCKETS; i++)
        if (counts[i])
            give_up_on(arg, from, from + i * PROOF_BUCKET);
    return 0;
}

static int send_holes(struct step *step, struct proof *proof, int64_t from)
{
    if (!step->query.len)
        return 0;
    buf_add(&step->query, STR("]}}"));
    return ask(step, proof, by_bucket, from, take_holes);
}

static int ask_holes(struct step *step, struct proof *proof, int64_t from)
{
    int most = proof->survey->terms < MOST_TERMS ? proof->survey->terms : MOST_TERMS, holes = 0;
    for (int64_t start = from; start < slice_end(proof, from); start += PROOF_BUCKET) {
        int64_t end = start + PROOF_BUCKET, claims = claims_in(proof, start, end);
        if (claims == PROOF_BUCKET || end - 1 <= proof->accounted)
            continue;
        if (PROOF_BUCKET - claims > claims * HOLES_A_DOCUMENT) {
            give_up_on(proof, from, start);
            continue;
        }
        for (int64_t seq_no = start; seq_no < end; seq_no++) {
            if (bitset_has(&proof->claims, (uint64_t)seq_no))
                continue;
            buf_add(&step->query, step->query.len ? STR(",") : STR("{\"terms\":{\"_seq_no\":["));
            buf_add_int(&step->query, seq_no);
            if (++holes % most == 0 && send_holes(step, proof, from) < 0)
                return -1;
        }
    }
    return send_holes(step, proof, from);
}

static int take_total(void *arg, int64_t from, const struct page *page, struct escrow_err *err)
{
    struct proof *proof = arg;
    (void)err;
    if (page->total != claims_in(proof, from, slice_end(proof, from)))
        bitset_add(&proof->uneven, (uint64_t)from / SLICE);
    return 0;
}

static int ask_total(struct step *step, struct proof *proof, int64_t from)
{
    if (bitset_has(&proof->uneven, (uint64_t)from / SLICE))
        return 0;
    add_range(&step->query, from, slice_end(proof, from));
    return ask(step, proof, NULL, from, take_total);
}

static int take_buckets(void *arg, int64_t from, const struct page *page, struct escrow_err *err)
{
    struct proof *proof = arg;
    uint32_t counts[SLICE_BUCKETS];
    if (read_histogram(proof, from, page, counts, err) < 0)
        return -1;
    for (int64_t i = 0, start = from; start < slice_end(proof, from); i++, start += PROOF_BUCKET) {
        int64_t lost = claims_in(proof, start, start + PROOF_BUCKET) - counts[i];
        if (lost > 0 && lost <= FEW_LOST && !proof_is_stale(proof, start))
            bitset_add(&proof->nearly_full, (uint64_t)start / PROOF_BUCKET);
        if (lost)
            mark_stale(proof, start);
    }
    return 0;
}

static int ask_buckets(struct step *step, struct proof *proof, int64_t from)
{
    if (!bitset_has(&proof->uneven, (uint64_t)from / SLICE))
        return 0;
    add_range(&step->query, from, slice_end(proof, from));
    return ask(step, proof, by_bucket, from, take_buckets);
}

/* These buckets have no strangers, so a group that has its count has its documents. */
static int take_groups(void *arg, int64_t from, const struct page *page, struct escrow_err *err)
{
    struct proof *proof = arg;
    struct buckets groups;
    (void)from, (void)err;
    buckets_start(&groups, page);
    for (struct bucket group; buckets_next(&groups, &group);)
        if (group.key % PROOF_GROUP == 0 &&
            bitset_has(&proof->nearly_full, (uint64_t)group.key / PROOF_BUCKET) &&
            group.count == claims_in(proof, group.key, group.key + PROOF_GROUP))
            bitset_remove(&proof->stale, (uint64_t)group.key / PROOF_GROUP);
    return 0;
}

static int ask_groups(struct step *step, struct proof *proof, int64_t from)
{
    int ranges = 0;
    for (int64_t start = from, end = slice_end(proof, from); start < end; start += PROOF_BUCKET) {
        if (bitset_has(&proof->nearly_full, (uint64_t)start / PROOF_BUCKET)) {
            add_clause(&step->query, start, start + PROOF_BUCKET);
            ranges++;
        }
        if (!ranges || (ranges < MOST_RANGES && start + PROOF_BUCKET < end))
            continue;
        ranges = 0;
        buf_add(&step->query, STR("]}}"));
        if (ask(step, proof, by_group, from, take_groups) < 0)
            return -1;
    }
    return 0;
}

/*
 * Counts cannot tell one history from another. The first claim and the last of each primary term
 * can: they are fetched, to see that the same documents have those numbers.
 */
static void mark_landmarks(struct proof *proof)
{
    if (proof->claimed)
        mark_stale(proof, proof->lowest);
    for (size_t i = 0; i < PROOF_TERMS; i++)
        if (proof->terms[i].term)
            mark_stale(proof, proof->terms[i].highest);
}

int proof_check_all(struct proof *const *proofs, size_t count, struct search *search,
                    struct escrow_err *err)
{
    /* Each step asks about the slice at `from`, and needs all the answers to the one before. */
    static int (*const steps[])(struct step *, struct proof *,
                                int64_t from) = {ask_holes, ask_total, ask_buckets, ask_groups};
    for (size_t i = 0; i < count; i++) {
        struct proof *proof = proofs[i];
        int64_t last = min_i64(proof->settled, proof->highest);
        proof->top = last > proof->bottom ? last - last % PROOF_BUCKET : proof->bottom;
    }
    struct step step = {.counts.search = search, .err = err};
    int result = 0;
    for (size_t s = 0; s < COUNT_OF(steps) && !result; s++) {
        for (size_t i = 0; i < count; i++)
            for (int64_t from = proofs[i]->bottom; from < proofs[i]->top && !result; from += SLICE)
                result = steps[s](&step, proofs[i], from);
        if (!result)
            result = counts_wait(&step.counts, err);
    }
    counts_clear(&step.counts);
    buf_free(&step.query);
    for (size_t i = 0; i < count; i++)
        mark_landmarks(proofs[i]);
    return result;
}

void proof_fetch(const struct proof *proof, struct scroll *scroll, size_t tag)
{
    struct buf query = {0};
    int ranges = 0;
    for (int64_t from = proof->bottom, to; from <= proof->top; from = to) {
        to = from + PROOF_GROUP;
        if (!proof_is_stale(proof, from))
            continue;
        while (to <= proof->top && proof_is_stale(proof, to))
            to += PROOF_GROUP;
        add_clause(&query, from, to > proof->top ? INT64_MAX : to);
        if (++ranges < MOST_RANGES && to <= proof->top)
            continue;
        buf_add(&query, STR("]}}"));
        scroll_add(scroll, &(struct scroll_part){proof->concrete->name, (int)proof->shard,
                                                 buf_str(&query), proof->survey->window, tag});
        query.len = 0;
        ranges = 0;
    }
    buf_free(&query);
}

bool proof_take(struct proof *proof, int64_t seq_no)
{
    bool had = seq_no >= 0 && bitset_remove(&proof->claims, (uint64_t)seq_no);
    proof->claimed -= had;
    return had;
}

bool proof_is_lost(const struct proof *proof, int64_t seq_no)
{
    return bitset_has(&proof->claims, (uint64_t)seq_no) && proof_is_stale(proof, seq_no);
}
