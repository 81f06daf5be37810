#include "proxy/exchange.h"

#include "base/err.h"
#include "base/mem.h"
#include "json/span.h"

enum exchange_verdict exchange_judge(enum request_op op, const struct bulk_item *answer,
                                     struct failure *failure)
{
    bool succeeded = (answer->status >= 200 && answer->status < 300) ||
                     (answer->status == 404 && op == REQUEST_DELETE);
    if (succeeded && !answer->error.ptr && !answer->diverted)
        return answer->noop && op != REQUEST_UPDATE ? EXCHANGE_NOOP : EXCHANGE_ACKED;
    bulk_failure(answer, failure);
    return EXCHANGE_FAILED;
}

/* Only what ended in an ingest pipeline trades places, and there no ID has been generated yet. */
static bool stays_in_place(const struct bulk_pair *pair, const struct bulk_item *item)
{
    if (!item->index.ptr && !item->id.ptr)
        return true; /* a filter_path has left nothing else to go by */
    return !pair->id.ptr && item->id.ptr && !item->noop;
}

static bool say_the_same(const struct bulk_item *a, const struct bulk_item *b)
{
    return a->status == b->status && a->noop == b->noop && str_equal(a->error, b->error) &&
           (a->noop || str_equal(a->index, b->index));
}

void exchange_match(const struct bulk_answer *answer, struct bulk_pair *pairs, size_t count)
{
    size_t plain = 0;
    for (; answer->count == count && plain < count; plain++) {
        pairs[plain].item = &answer->items[plain];
        if (pairs[plain].item->error.ptr || pairs[plain].item->noop ||
            (pairs[plain].id.ptr && !str_equal(pairs[plain].id, pairs[plain].item->id)))
            break;
    }
    if (plain == count && answer->count == count)
        return;
    bulk_match(answer, pairs, count);
    if (answer->count != count)
        return;

    bool *taken = mem_zalloc(count, sizeof *taken), alike = true;
    for (size_t i = 0; i < count; i++)
        if (pairs[i].item)
            taken[pairs[i].item - answer->items] = true;
    const struct bulk_item *sample = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!pairs[i].item && !taken[i] && stays_in_place(&pairs[i], &answer->items[i])) {
            pairs[i].item = &answer->items[i];
            taken[i] = true;
        } else if (!taken[i]) {
            alike &= !sample || say_the_same(sample, &answer->items[i]);
            sample = &answer->items[i];
        }
    }
    /* Where the answers that are left all say the same, it does not matter whose is whose. */
    for (size_t i = 0, next = 0; alike && i < count; i++) {
        while (next < count && taken[next])
            next++;
        if (!pairs[i].item && next < count)
            pairs[i].item = &answer->items[next++];
    }
    free(taken);
}

void exchange_record_items(struct scribe *scribe, const struct request *request,
                           const struct bulk_answer *answer)
{
    struct failure failure = {0};
    struct bulk_pair *pairs = mem_zalloc(request->count, sizeof *pairs);
    size_t count = request->count;
    for (size_t i = 0; i < count; i++)
        pairs[i] = (struct bulk_pair){request->items[i].index, request->items[i].id, NULL};
    /* The cluster passes over a last action that lacks its document. */
    bool cut = count == answer->count + 1 && !request->items[count - 1].body.ptr &&
               request->items[count - 1].op != REQUEST_DELETE;
    exchange_match(answer, pairs, count - cut);
    for (size_t i = 0; i < count; i++) {
        struct scribe_change change = {.item = &request->items[i]};
        enum exchange_verdict verdict = EXCHANGE_FAILED;
        if (pairs[i].item)
            verdict = exchange_judge(change.item->op, pairs[i].item, &failure);
        else
            failure_set(&failure, FAILURE_OTHER, "unanswered", EXCHANGE_UNANSWERED_REASON);
        if (verdict == EXCHANGE_ACKED)
            scribe_ack(scribe, &change, pairs[i].item);
        else if (verdict == EXCHANGE_NOOP)
            scribe_drop(scribe, &change, STR(EXCHANGE_NOOP_REASON));
        else
            scribe_fail(scribe, &change, &failure, NULL);
    }
    failure_clear(&failure);
    free(pairs);
}

static str keep_unescaped(struct request *request, str raw)
{
    if (!raw.ptr || !memchr(raw.ptr, '\\', raw.len))
        return raw;
    struct buf text = {0};
    span_text(span_of_name(raw), &text);
    str kept = request_keep(request, buf_str(&text));
    buf_free(&text);
    return kept;
}

static void infer_request(struct request *request, const struct bulk_answer *answer)
{
    for (size_t i = 0; i < answer->count; i++) {
        struct request_item *item = request_add(request);
        request_op_named(answer->items[i].op, &item->op);
        item->index = keep_unescaped(request, answer->items[i].index);
        item->id = keep_unescaped(request, answer->items[i].id);
    }
}

int exchange_record(struct scribe *scribe, const struct exchange *exchange,
                    struct outcome_counts *totals, struct escrow_err *err)
{
    struct request request = {0};
    struct bulk_answer answer = {0};
    int result = bulk_read(&answer, str_without_bom(exchange->answer), err);
    if (result == 0 && exchange->request.ptr)
        result = request_read(&request, exchange->request, &exchange->defaults, err);
    else if (result == 0)
        infer_request(&request, &answer);
    if (result == 0) {
        scribe_begin(scribe, &exchange->origin);
        exchange_record_items(scribe, &request, &answer);
        scribe_end(scribe, totals);
    }
    request_free(&request);
    bulk_answer_free(&answer);
    return result;
}
