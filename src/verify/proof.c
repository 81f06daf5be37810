#include "verify/proof.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/err.h"

enum {
    SLICE_BUCKETS = 2048, /* in one histogram; far below any default of search.max_buckets */
    SLICE = SLICE_BUCKETS * PROOF_BUCKET,
    MOST_TERMS = 32768,
    MOST_RANGES = 256,   /* in one query; the cluster takes 1024 clauses */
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

static void mark_stale(struct proof *proof, int64_t seq_no)
{
    bitset_add(&proof->stale, (uint64_t)seq_no / PROOF_BUCKET);
}

bool proof_is_stale(const struct proof *proof, int64_t seq_no)
{
    return seq_no >= proof->top ||
           (seq_no >= proof->bottom && bitset_has(&proof->stale, (uint64_t)seq_no / PROOF_BUCKET));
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

/* Counts the documents that match in each bucket of the slice at `from`. Empties the query. */
static int histogram(const struct proof *proof, struct search *search, struct buf *query,
                     int64_t from, uint32_t counts[SLICE_BUCKETS], struct escrow_err *err)
{
    char aggs[128];
    snprintf(aggs, sizeof aggs,
             "{\"h\":{\"histogram\":{\"field\":\"_seq_no\",\"interval\":%d,\"min_doc_count\":1}}}",
             PROOF_BUCKET);
    struct page page;
    int result = search_count(search, proof->concrete->name, (int)proof->shard, buf_str(query),
                              aggs, &page, err);
    query->len = 0;
    if (result < 0)
        return -1;
    memset(counts, 0, SLICE_BUCKETS * sizeof *counts);
    struct buckets buckets;
    buckets_start(&buckets, &page);
    for (struct bucket bucket; buckets_next(&buckets, &bucket);) {
        if (bucket.key < from || bucket.key >= from + SLICE)
            break;
        counts[(bucket.key - from) / PROOF_BUCKET] = (uint32_t)bucket.count;
        page.total -= bucket.count;
    }
    return page.total ? err_set(err, "a histogram of %s does not add up", proof->concrete->name)
                      : 0;
}

struct slice {
    int64_t from, to;
    struct buf query;
    int holes; /* in the query */
    bool has_stale;
    uint32_t counts[SLICE_BUCKETS];
};

static int ask_holes(struct proof *proof, struct search *search, struct slice *slice,
                     struct escrow_err *err)
{
    if (!slice->holes)
        return 0;
    slice->holes = 0;
    buf_add(&slice->query, STR("]}}"));
    if (histogram(proof, search, &slice->query, slice->from, slice->counts, err) < 0)
        return -1;
    for (int64_t i = 0; i < SLICE_BUCKETS; i++)
        if (slice->counts[i]) {
            mark_stale(proof, slice->from + i * PROOF_BUCKET);
            slice->has_stale = true;
        }
    return 0;
}

static int check_holes(struct proof *proof, struct search *search, struct slice *slice,
                       struct escrow_err *err)
{
    int most = proof->survey->terms < MOST_TERMS ? proof->survey->terms : MOST_TERMS;
    for (int64_t start = slice->from; start < slice->to; start += PROOF_BUCKET) {
        int64_t end = start + PROOF_BUCKET, claims = claims_in(proof, start, end);
        if (claims == PROOF_BUCKET || end - 1 <= proof->accounted)
            continue;
        if (PROOF_BUCKET - claims > claims * HOLES_A_DOCUMENT) {
            mark_stale(proof, start);
            slice->has_stale = true;
            continue;
        }
        for (int64_t seq_no = start; seq_no < end; seq_no++) {
            if (bitset_has(&proof->claims, (uint64_t)seq_no))
                continue;
            buf_add(&slice->query, slice->holes++ ? STR(",") : STR("{\"terms\":{\"_seq_no\":["));
            buf_add_int(&slice->query, seq_no);
            if (slice->holes == most && ask_holes(proof, search, slice, err) < 0)
                return -1;
        }
    }
    return ask_holes(proof, search, slice, err);
}

static int check_counts(struct proof *proof, struct search *search, struct slice *slice,
                        struct escrow_err *err)
{
    add_range(&slice->query, slice->from, slice->to);
    /* A stranger in a stale bucket could make up for a loss in the slice's total. */
    if (!slice->has_stale) {
        struct page page;
        if (search_count(search, proof->concrete->name, (int)proof->shard, buf_str(&slice->query),
                         NULL, &page, err) < 0)
            return -1;
        if (page.total == claims_in(proof, slice->from, slice->to))
            return 0;
    }
    if (histogram(proof, search, &slice->query, slice->from, slice->counts, err) < 0)
        return -1;
    for (int64_t i = 0, start = slice->from; start < slice->to; i++, start += PROOF_BUCKET)
        if (slice->counts[i] != claims_in(proof, start, start + PROOF_BUCKET))
            mark_stale(proof, start);
    return 0;
}

int proof_check(struct proof *proof, struct search *search, struct escrow_err *err)
{
    int64_t last = clock_earlier(proof->settled, proof->highest);
    proof->top = last > proof->bottom ? last - last % PROOF_BUCKET : proof->bottom;
    struct slice slice = {0};
    int result = 0;
    for (slice.from = proof->bottom; slice.from < proof->top && !result; slice.from = slice.to) {
        slice.to = clock_earlier(slice.from + SLICE, proof->top);
        slice.has_stale = false;
        slice.query.len = 0;
        result = check_holes(proof, search, &slice, err);
        if (!result)
            result = check_counts(proof, search, &slice, err);
    }
    buf_free(&slice.query);
    /*
     * Counts cannot tell one history from another. The first claim and the last of each primary
     * term can: they are fetched, to see that the same documents have those numbers.
     */
    if (proof->claimed)
        mark_stale(proof, proof->lowest);
    for (size_t i = 0; i < PROOF_TERMS; i++)
        if (proof->terms[i].term)
            mark_stale(proof, proof->terms[i].highest);
    return result;
}

void proof_fetch(const struct proof *proof, struct scroll *scroll, size_t tag)
{
    struct buf query = {0};
    int ranges = 0;
    for (int64_t from = proof->bottom, to; from <= proof->top; from = to) {
        to = from + PROOF_BUCKET;
        if (!proof_is_stale(proof, from))
            continue;
        while (to <= proof->top && proof_is_stale(proof, to))
            to += PROOF_BUCKET;
        buf_add(&query, ranges++ ? STR(",") : STR("{\"bool\":{\"should\":["));
        add_range(&query, from, to > proof->top ? INT64_MAX : to);
        if (ranges < MOST_RANGES && to <= proof->top)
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
