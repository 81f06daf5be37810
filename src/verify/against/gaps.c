/*
 * The witness of a run of integer keys: none should be absent. Histograms narrow down on the
 * buckets that are not full. A bucket is full when its count and the sum of its keys are right, so
 * that a key that is there twice does not hide one that is lost.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "base/meter.h"
#include "verify/against/witness.h"
#include "verify/report.h"
#include "json/span.h"

#define MOST_KEY ((INT64_C(1) << 52) - 1) /* histograms count in doubles */

enum {
    FAN_OUT = 1000,
    LEAST_FAN_OUT = 4,
    LONGEST_LISTED = 10000 /* a longer gap is one finding */
};

/* Both ends are included. */
struct run {
    int64_t from, to;
};

/* In order, and apart. */
struct runs {
    struct run *items;
    size_t count, cap;
};

struct hunt {
    struct check *check;
    const char *index;
    struct buf field; /* quoted */
    int64_t fan_out;
    struct runs gaps;
    struct escrow_err *err;
};

static void add_run(struct runs *runs, int64_t from, int64_t to)
{
    if (from > to)
        return;
    if (runs->count && runs->items[runs->count - 1].to + 1 >= from) {
        struct run *last = &runs->items[runs->count - 1];
        last->to = to > last->to ? to : last->to;
        return;
    }
    if (runs->count == runs->cap) {
        runs->cap = runs->cap * 2 + 16;
        runs->items = mem_resize(runs->items, runs->cap, sizeof *runs->items);
    }
    runs->items[runs->count++] = (struct run){from, to};
}

/* Keeps what is also in `other`, or with `inside` false what is not. */
static void intersect(struct runs *runs, const struct runs *other, bool inside)
{
    struct runs result = {0};
    for (size_t i = 0, first = 0; i < runs->count; i++) {
        struct run rest = runs->items[i];
        while (first < other->count && other->items[first].to < rest.from)
            first++;
        for (size_t j = first; j < other->count && other->items[j].from <= rest.to; j++) {
            const struct run *run = &other->items[j];
            if (inside)
                add_run(&result, run->from > rest.from ? run->from : rest.from,
                        min_i64(run->to, rest.to));
            else
                add_run(&result, rest.from, run->from - 1);
            rest.from = run->to + 1;
        }
        if (!inside)
            add_run(&result, rest.from, rest.to);
    }
    free(runs->items);
    *runs = result;
}

static int ask(struct hunt *hunt, struct run run, const char *aggs, struct page *page_out)
{
    struct check *check = hunt->check;
    char *query = mem_printf("{\"bool\":{\"filter\":[{\"range\":{%s:{\"gte\":%" PRId64
                             ",\"lte\":%" PRId64 "}}}%s%s]}}",
                             buf_text(&hunt->field), run.from, run.to, check->filter.len ? "," : "",
                             buf_text(&check->filter));
    int result =
        search_count(&check->search, hunt->index, -1, str_of(query), aggs, page_out, hunt->err);
    free(query);
    return result;
}

static bool is_full(const struct bucket *bucket, struct run run)
{
    int64_t width = run.to - run.from + 1, sum;
    if (width == 1 || bucket->count != width)
        return width == 1;
    /* Past 2^53 a sum is rounded, and a narrower look must decide. */
    double most = (double)width * (double)(llabs(run.from) + llabs(run.to));
    return most < 0x1p53 && search_whole_number(span_path(bucket->whole, STR("s.value")), &sum) &&
           sum * 2 == (run.from + run.to) * width;
}

/* Buckets are single keys or whole histograms of them; else every two keys could cost a request. */
static int64_t interval_of(const struct hunt *hunt, struct run run)
{
    int64_t most = hunt->fan_out, span = run.to - run.from;
    return span < most ? 1 : (span / most / most + 1) * most;
}

static int histogram(struct hunt *hunt, struct run run, int64_t *interval_out,
                     struct page *page_out)
{
    for (;;) {
        int64_t interval = *interval_out = interval_of(hunt, run);
        const char *field = buf_text(&hunt->field);
        struct buf aggs = {0};
        buf_printf(&aggs,
                   "{\"h\":{\"histogram\":{\"field\":%s,\"interval\":%" PRId64
                   ",\"offset\":%" PRId64 ",\"min_doc_count\":1}",
                   field, interval, (run.from % interval + interval) % interval);
        if (interval > 1)
            buf_printf(&aggs, ",\"aggs\":{\"s\":{\"sum\":{\"field\":%s}}}", field);
        buf_add(&aggs, STR("}}"));
        int result = ask(hunt, run, buf_text(&aggs), page_out);
        buf_free(&aggs);
        /* search.max_buckets may have been set lower than any default. */
        if (!result || hunt->fan_out <= LEAST_FAN_OUT || !hunt->check->search.status ||
            !strstr(buf_text(&hunt->check->search.answer), "too_many_buckets"))
            return result;
        hunt->fan_out /= 4;
    }
}

static int descend(struct hunt *hunt, struct run run)
{
    int64_t interval, next = run.from;
    struct page page;
    if (histogram(hunt, run, &interval, &page) < 0)
        return -1;
    /* The deeper calls need the search's buffer. */
    struct buf answer = hunt->check->search.answer;
    hunt->check->search.answer = (struct buf){0};
    struct buckets buckets;
    buckets_start(&buckets, &page);
    int result = 0;
    for (struct bucket bucket; !result && buckets_next(&buckets, &bucket);) {
        if (bucket.key < next || bucket.key > run.to)
            break;
        struct run part = {bucket.key, min_i64(bucket.key + interval - 1, run.to)};
        add_run(&hunt->gaps, next, part.from - 1);
        next = part.to + 1;
        page.total -= bucket.count;
        result = is_full(&bucket, part) ? meter_step(hunt->err) : descend(hunt, part);
    }
    add_run(&hunt->gaps, next, run.to);
    buf_free(&answer);
    if (!result && page.total)
        return err_set(hunt->err, "%s must hold one whole number in each document",
                       hunt->check->options->gaps.field);
    return result;
}

static int find_ends(struct hunt *hunt, struct run *run)
{
    const struct verify_gaps *gaps = &hunt->check->options->gaps;
    const char *field = buf_text(&hunt->field);
    *run =
        (struct run){gaps->has_from ? gaps->from : INT64_MIN, gaps->has_to ? gaps->to : INT64_MAX};
    char *aggs = mem_printf("{\"s\":{\"stats\":{\"field\":%s}}}", field);
    char *query = mem_printf("{\"bool\":{\"filter\":[%s]}}", buf_text(&hunt->check->filter));
    struct page page;
    int result =
        search_count(&hunt->check->search, hunt->index, -1, str_of(query), aggs, &page, hunt->err);
    free(aggs);
    free(query);
    if (result < 0)
        return err_wrap(hunt->err, "%s must be mapped as an integer", gaps->field);
    str least = span_path(page.aggregations, STR("s.min"));
    if (span_kind(least) != ESCROW_NUMBER && (page.total || !gaps->has_from || !gaps->has_to))
        return err_set(hunt->err, "no document of %s has the field %s", hunt->index, gaps->field);
    if ((!gaps->has_from && !search_whole_number(least, &run->from)) ||
        (!gaps->has_to &&
         !search_whole_number(span_path(page.aggregations, STR("s.max")), &run->to)) ||
        run->from < -MOST_KEY || run->from > MOST_KEY || run->to < -MOST_KEY || run->to > MOST_KEY)
        return err_set(hunt->err, "gaps are found among whole numbers below 2^52; for others, "
                                  "list the IDs with --ids");
    /* An end that was given counts even when no key lies on its side. */
    if (run->from > run->to && gaps->has_from && gaps->has_to)
        return err_set(hunt->err, "--from is above --to");
    if (run->from > run->to)
        *run = gaps->has_from ? (struct run){run->from, run->from} : (struct run){run->to, run->to};
    return 0;
}

static bool parse_key(const char *text, char **end_out, int64_t *key_out)
{
    errno = 0;
    *key_out = strtoll(text, end_out, 10);
    return !errno && *end_out != text && *key_out >= -MOST_KEY && *key_out <= MOST_KEY;
}

static int by_start(const void *a, const void *b)
{
    const struct run *left = a, *right = b;
    return (left->from > right->from) - (left->from < right->from);
}

static int parse_ignored(const struct conf_strings *texts, struct runs *runs,
                         struct escrow_err *err)
{
    struct run *all = mem_zalloc(texts->count, sizeof *all);
    int result = 0;
    for (size_t i = 0; i < texts->count && !result; i++) {
        char *end;
        bool sound = parse_key(texts->items[i], &end, &all[i].from);
        all[i].to = all[i].from;
        if (sound && (*end == '-' || strncmp(end, "..", 2) == 0))
            sound = parse_key(end + (*end == '-' ? 1 : 2), &end, &all[i].to);
        if (!sound || end[strspn(end, " ")] || all[i].to < all[i].from)
            result = err_set(err, "--ignore takes keys and ranges, such as 7,100..199, not \"%s\"",
                             texts->items[i]);
    }
    qsort(all, texts->count, sizeof *all, by_start);
    for (size_t i = 0; i < texts->count && !result; i++)
        add_run(runs, all[i].from, all[i].to);
    free(all);
    return result;
}

static int search_all(struct hunt *hunt, struct run *run, bool first)
{
    bool refreshed;
    if (check_refresh(hunt->check, &refreshed, hunt->err) < 0 ||
        (first && find_ends(hunt, run) < 0))
        return -1;
    meter_phase("counting", 0);
    return descend(hunt, *run);
}

static int report(struct check *check, const struct runs *gaps, struct escrow_err *err)
{
    for (size_t i = 0; i < gaps->count; i++) {
        struct run run = gaps->items[i];
        bool whole = run.to - run.from >= LONGEST_LISTED;
        for (int64_t key = run.from; key <= (whole ? run.from : run.to); key++) {
            char id[48];
            snprintf(id, sizeof id, whole ? "%" PRId64 "..%" PRId64 : "%" PRId64, key, run.to);
            report_finding(check, &(struct finding){.kind = FINDING_MISSING, .id = str_of(id)});
        }
        check->tally.findings[FINDING_MISSING] += whole ? (uint64_t)(run.to - run.from) : 0;
        if (meter_tick(err) < 0)
            return -1;
    }
    return 0;
}

static int find(struct check *check, struct escrow_err *err)
{
    const struct verify_options *options = check->options;
    struct hunt hunt = {check, check->targets[0]->name, .fan_out = FAN_OUT, .err = err};
    struct runs ignored = {0}, first = {0};
    struct run run = {0};
    span_quote(str_of(options->gaps.field), &hunt.field);
    check_method(check, "histogram", "gaps in %s, coarse to fine", options->gaps.field);
    int result = parse_ignored(&options->ignored, &ignored, err);
    if (!result)
        result = search_all(&hunt, &run, true);
    check->tally.checked = result ? 0 : (uint64_t)(run.to - run.from) + 1;
    intersect(&hunt.gaps, &ignored, false);
    /* Keys do not arrive in order, so a gap counts once it has lasted. */
    if (!result && hunt.gaps.count && !options->idle) {
        first = hunt.gaps;
        hunt.gaps = (struct runs){0};
        meter_phase("letting changes settle", 0);
        run = (struct run){first.items[0].from, first.items[first.count - 1].to};
        result = meter_wait(options->settle_ms, err) < 0 ? -1 : search_all(&hunt, &run, false);
        intersect(&hunt.gaps, &first, true);
    }
    if (!result)
        result = report(check, &hunt.gaps, err);
    free(ignored.items);
    free(first.items);
    free(hunt.gaps.items);
    buf_free(&hunt.field);
    return result;
}

/* It names its findings itself, and leaves no suspects. */
const struct witness witness_gaps = {.find = find};
