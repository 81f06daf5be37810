#include "proxy/delivery.h"

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "elastic/classify.h"

/* A request of nothing but bad items costs a round for each. */
enum {
    MAX_ROUNDS = 2000,
    PREFETCH_ITEMS = 8
};

int delivery_open_filters(const struct conf *conf, struct chain **chain_out, struct escrow_err *err)
{
    /* A process has one proxy, and the flow must outlive the chain. */
    static struct conf_flow flow = {.name = PROXY_FLOW};
    *chain_out = NULL;
    if (!conf->proxy || !conf->proxy->filters)
        return 0;
    flow.filters = conf->proxy->filters;
    flow.on_failure = conf->proxy->on_failure;
    *chain_out = chain_open(conf, &flow, err);
    return *chain_out ? 0 : err_wrap(err, "%s: proxy", conf->path);
}

static struct delivery_extra *extra_of(struct delivery *delivery, size_t at)
{
    struct delivery_item *item = &delivery->items[at];
    if (!item->extra) {
        item->extra = mem_zalloc(1, sizeof *item->extra);
        item->extra->sent = delivery->request.items[at];
    }
    return item->extra;
}

static const struct request_item *as_sent(const struct delivery *delivery, size_t at)
{
    const struct delivery_extra *extra = delivery->items[at].extra;
    return extra && extra->changed ? &extra->sent : &delivery->request.items[at];
}

static struct recorder_change change_of(const struct delivery *delivery, size_t at)
{
    const struct delivery_item *item = &delivery->items[at];
    struct recorder_change change = {
        .item = &delivery->request.items[at],
        .sent = as_sent(delivery, at),
        .attempts = item->attempts,
        .mended = item->extra && item->extra->mended,
        .held = delivery->numbers ? delivery->numbers[at] : 0,
    };
    const struct ledger_held *held =
        change.held ? ledger_held_get(delivery->options->ledger, change.held) : NULL;
    change.attempts += held ? held->attempts : 0;
    return change;
}

static str with_document(struct request *request, const struct request_item *item, str document)
{
    str old = request_document(item);
    if (item->op != REQUEST_UPDATE || !old.ptr)
        return request_keep(request, document);
    struct buf body = {0};
    size_t before = (size_t)(old.ptr - item->body.ptr);
    buf_add(&body, (str){item->body.ptr, before});
    buf_add(&body, document);
    buf_add(&body, str_after(item->body, before + old.len));
    str kept = request_keep(request, buf_str(&body));
    buf_free(&body);
    return kept;
}

static void mend(struct delivery *delivery, struct delivery_extra *extra,
                 const struct rules_decision *decision)
{
    struct request *request = &delivery->request;
    struct request_item *sent = &extra->sent;
    if (decision->body.ptr)
        sent->body = with_document(request, sent, decision->body);
    if (decision->pipeline)
        sent->pipeline = request_keep(request, str_of(decision->pipeline));
    if (decision->index && !str_is(sent->index, decision->index)) {
        sent->index = request_keep(request, str_of(decision->index));
        /* A sequence number means nothing in another index. */
        if (delivery->numbers && sent->op == REQUEST_INDEX && sent->guard.kind == GUARD_SEQ_NO) {
            sent->op = REQUEST_CREATE;
            sent->guard = (struct guard){0};
        }
    }
    extra->changed = true;
    extra->mended |= decision->body.ptr || decision->pipeline;
}

/* Puts the item's failure to the rules. It is then open again, and mended, or it has failed. */
static void decide(struct delivery *delivery, size_t at, bool was_sent)
{
    struct delivery_extra *extra = delivery->items[at].extra;
    struct rules_decision *decision = &extra->decision;
    delivery->items[at].state = ITEM_FAILED;
    if (extra->failure.class == FAILURE_AUTH || delivery->options->observes)
        return;
    struct recorder_change change = change_of(delivery, at);
    recorder_ask(delivery->options->recorder, &change, &extra->failure, decision);
    if (decision->verb == RULES_RESEND && !extra->sent.garbled &&
        (was_sent || decision->body.ptr) && extra->resends++ < RULES_MAX_RESENDS) {
        mend(delivery, extra, decision);
        delivery->items[at].state = ITEM_OPEN;
    }
    *decision = (struct rules_decision){
        .verb = decision->verb,
        .rule = request_keep(&delivery->request, str_of(decision->rule)).ptr,
        .why = request_keep(&delivery->request, str_of(decision->why)).ptr,
    };
    extra->decided = true;
}

/* Ends an item with a failure of escrow's own, which the rules hear of when it is recorded. */
static void fail(struct delivery *delivery, size_t at, int status, const char *type,
                 const char *why)
{
    struct delivery_extra *extra = extra_of(delivery, at);
    enum failure_class class = status == 400   ? FAILURE_INVALID
                               : status == 429 ? FAILURE_OVERLOAD
                                               : FAILURE_UNAVAILABLE;
    failure_set(&extra->failure, class, type, "%s", why);
    extra->failure.status = status;
    extra->decided = false;
    delivery->items[at].state = ITEM_FAILED;
    delivery->items[at].answer = (struct bulk_item){0};
}

/* As in a flow, a document that a rule has mended goes through the filters again. */
static void filter(struct delivery *delivery, size_t at)
{
    struct chain *chain = delivery->options->filters;
    struct delivery_item *item = &delivery->items[at];
    while (item->state == ITEM_OPEN) {
        const struct request_item *sent = as_sent(delivery, at);
        struct record record = {.topic = sent->index,
                                .offset = (int64_t)at,
                                .time_ms = delivery->began_ms,
                                .key = sent->id,
                                .value = sent->body};
        struct chain_event events[CHAIN_MAX_EVENTS];
        struct failure failure = {0};
        size_t count;
        enum chain_verdict verdict = chain_decode(chain, &record, events, &count, &failure);
        if (verdict == CHAIN_KEEP)
            verdict = chain_filter(chain, &record, events, &failure);
        if (verdict == CHAIN_KEEP && !doc_edited(events->doc))
            return;
        struct delivery_extra *extra = extra_of(delivery, at);
        if (verdict == CHAIN_KEEP) {
            extra->sent.body = request_keep(&delivery->request, doc_text(events->doc));
            extra->changed = true;
            return;
        }
        failure_clear(&extra->failure);
        extra->failure = failure;
        if (verdict == CHAIN_DROP)
            item->state = ITEM_DROPPED;
        else
            decide(delivery, at, false);
    }
}

void delivery_begin(struct delivery *delivery, const struct delivery_options *options,
                    enum delivery_kind kind, const uint64_t *numbers)
{
    size_t count = delivery->request.count;
    if (count > delivery->cap) {
        delivery->cap = delivery->request.cap;
        delivery->items = mem_resize(delivery->items, delivery->cap, sizeof *delivery->items);
        delivery->picked = mem_resize(delivery->picked, delivery->cap, sizeof *delivery->picked);
        delivery->pairs = mem_resize(delivery->pairs, delivery->cap, sizeof *delivery->pairs);
    }
    delivery->options = options;
    delivery->kind = kind;
    delivery->numbers = numbers;
    delivery->began_ms = clock_now_ms();
    delivery->window = count;
    for (size_t at = 0; at < count; at++) {
        const struct request_item *item = &delivery->request.items[at];
        delivery->items[at] = (struct delivery_item){0};
        if (item->op != REQUEST_DELETE && !item->body.ptr)
            fail(delivery, at, 400, "action_request_validation_exception",
                 "the action has no document after it");
        else if (options->filters && (item->op == REQUEST_INDEX || item->op == REQUEST_CREATE))
            filter(delivery, at);
    }
}

static void unclaim(struct delivery *delivery)
{
    for (struct unpack in = {.rest = buf_str(&delivery->claims)}; in.rest.len;) {
        struct ledger_held *held = ledger_held_get(delivery->options->ledger, unpack_u64(&in));
        if (held)
            held->busy = false;
    }
    delivery->claims.len = 0;
}

static bool claim(struct delivery *delivery, struct ledger_held *held)
{
    if (held->busy)
        return false;
    held->busy = true;
    pack_u64(&delivery->claims, held->number);
    return true;
}

static bool claim_deleted(struct delivery *delivery, const struct request_item *item,
                          struct table *seen)
{
    struct ledger *ledger = delivery->options->ledger;
    uint32_t flow = ledger_name_find(ledger, STR(PROXY_FLOW));
    struct hash key = ledger_key(ledger_name_find(ledger, item->index), item->id);
    struct ledger_held *held = ledger_held_next_of(ledger, key, NULL);
    if (!held || table_get(seen, key))
        return true;
    table_put(seen, key, held);
    for (; held; held = ledger_held_next_of(ledger, key, held))
        if (held->flow == flow && !claim(delivery, held))
            return false;
    return true;
}

bool delivery_claim(struct delivery *delivery)
{
    struct table seen = {0};
    bool claimed = true;
    for (size_t at = 0; claimed && at < delivery->request.count; at++) {
        const struct request_item *item = &delivery->request.items[at];
        if (delivery->numbers)
            claimed =
                claim(delivery, ledger_held_get(delivery->options->ledger, delivery->numbers[at]));
        else if (item->op == REQUEST_DELETE && item->index.ptr && item->id.ptr)
            claimed = claim_deleted(delivery, item, &seen);
    }
    table_free(&seen);
    if (!claimed)
        unclaim(delivery);
    return claimed;
}

static struct hash identity(str index, str id)
{
    return hash_of(id, hash_of(index, 0).lo);
}

static bool may_be_written(const struct delivery_item *item)
{
    return item->state == ITEM_ACKED ||
           (item->state == ITEM_FAILED && item->extra->failure.status >= 500 &&
            item->extra->failure.class != FAILURE_PIPELINE);
}

/* Under the name that was sent and the one that answered, since either may be an alias's. */
static void note_applied(struct delivery *delivery)
{
    for (size_t i = 0; i < delivery->picked_count; i++) {
        struct delivery_item *item = &delivery->items[delivery->picked[i]];
        const struct request_item *sent = as_sent(delivery, delivery->picked[i]);
        str names[] = {sent->index, item->answer.index};
        for (size_t n = 0; sent->id.ptr && may_be_written(item) && n < COUNT_OF(names); n++) {
            struct hash key = identity(names[n], sent->id);
            const struct delivery_item *known = table_get(&delivery->applied, key);
            if (names[n].ptr && (!known || known < item))
                table_put(&delivery->applied, key, item);
        }
    }
}

/* Whether sending it again would put it over a later item of its ID. */
static bool is_overtaken(const struct delivery *delivery, size_t at)
{
    const struct delivery_item *item = &delivery->items[at];
    const struct request_item *sent = as_sent(delivery, at);
    str names[] = {sent->index, delivery->request.items[at].index, item->answer.index};
    for (size_t n = 0; item->extra && item->extra->failure.type && n < COUNT_OF(names); n++) {
        const struct delivery_item *known =
            sent->id.ptr ? table_get(&delivery->applied, identity(names[n], sent->id)) : NULL;
        if (known && known > item)
            return true;
    }
    return false;
}

static void write_round(struct delivery *delivery)
{
    struct buf *body = &delivery->body;
    for (size_t i = 0; i < delivery->picked_count; i++) {
        size_t at = delivery->picked[i];
        const struct request_item *sent = as_sent(delivery, at);
        if (delivery->kind == DELIVERY_SINGLE) {
            delivery->single = sent;
            buf_add(body, sent->body);
        } else if (delivery->numbers || (sent != &delivery->request.items[at] && !sent->garbled)) {
            request_write(body, sent);
        } else {
            buf_add(body, sent->action);
            buf_add_char(body, '\n');
            buf_add(body, sent->body);
            buf_add(body, sent->op == REQUEST_DELETE ? STR_ABSENT : STR("\n"));
        }
    }
}

/* Rounds go one at a time and take items in request order, so that each ID's order holds. */
static enum delivery_round pick(struct delivery *delivery)
{
    size_t count = delivery->request.count;
    bool changed = delivery->rounds || delivery->numbers;
    while (delivery->first_open < count && delivery->items[delivery->first_open].state != ITEM_OPEN)
        delivery->first_open++;
    if (delivery->first_open < count)
        note_applied(delivery);
    delivery->picked_count = 0;
    for (size_t at = delivery->first_open; at < count && delivery->picked_count < delivery->window;
         at++) {
        struct delivery_item *item = &delivery->items[at];
        if (item->state != ITEM_OPEN)
            continue;
        if (is_overtaken(delivery, at)) {
            item->state = ITEM_FAILED;
        } else if (delivery->rounds >= MAX_ROUNDS) {
            fail(delivery, at, 429, "es_rejected_execution_exception",
                 "the request has too many bad items to sort out at once; send this one again");
        } else {
            changed |= item->extra && item->extra->changed;
            delivery->picked[delivery->picked_count++] = at;
        }
    }
    if (!delivery->picked_count)
        return DELIVERY_DONE;
    delivery->rounds++;
    if (delivery->options->observes || (!changed && delivery->picked_count == count))
        return DELIVERY_AS_IT_CAME;
    write_round(delivery);
    return DELIVERY_CHANGED;
}

enum delivery_round delivery_next(struct delivery *delivery)
{
    delivery->body.len = 0;
    delivery->round = DELIVERY_DONE;
    if (!delivery->given_up && !delivery->needs_probe)
        delivery->round = pick(delivery);
    /* Nothing is kept for a client whom the cluster would not have let in. */
    if (delivery->round == DELIVERY_DONE && !delivery->given_up && !delivery->vouched) {
        buf_add_char(&delivery->body, '\n');
        delivery->round = DELIVERY_PROBE;
    }
    return delivery->round;
}

/* The answer says nothing of any item. Unless some have outcomes, the client gets it as it is. */
static void give_up(struct delivery *delivery)
{
    const struct http_answer *whole = &delivery->whole;
    delivery->given_up = !delivery->vouched;
    delivery->verbatim = false;
    for (size_t at = delivery->first_open; delivery->vouched && at < delivery->request.count;
         at++) {
        if (delivery->items[at].state != ITEM_OPEN)
            continue;
        fail(delivery, at, 503, "unavailable_exception",
             whole->error ? whole->error : "the cluster's answer cannot be read");
        if (whole->status >= 400)
            classify_request(&delivery->items[at].extra->failure, whole->status, whole->body);
    }
}

static void narrow(struct delivery *delivery, size_t suspects)
{
    delivery->window = suspects > 1 ? suspects / 2 : 1;
    delivery->verbatim = false;
}

static void take_refusal(struct delivery *delivery)
{
    if (delivery->picked_count > 1 && !delivery->options->observes) {
        narrow(delivery, delivery->picked_count);
        return;
    }
    for (size_t i = 0; i < delivery->picked_count; i++) {
        size_t at = delivery->picked[i];
        delivery->items[at].attempts++;
        delivery->items[at].answer = (struct bulk_item){0};
        classify_request(&extra_of(delivery, at)->failure, delivery->whole.status,
                         delivery->whole.body);
        decide(delivery, at, true);
    }
}

static void take_probe(struct delivery *delivery, const struct http_answer *answer)
{
    bool had_refusal = delivery->needs_probe;
    delivery->needs_probe = false;
    delivery->vouched = answer->status == 400 || answer->status == 200;
    if (had_refusal && answer->status == delivery->whole.status &&
        str_equal(answer->body, delivery->whole.body))
        delivery->vouched = false;
    if (!delivery->vouched) {
        delivery->whole = *answer;
        give_up(delivery);
    } else if (had_refusal) {
        take_refusal(delivery);
    }
}

/* False when the item must be sent again in a smaller round to know its outcome. */
static bool take_item(struct delivery *delivery, size_t at, const struct bulk_item *answer)
{
    struct delivery_item *item = &delivery->items[at];
    struct failure failure = {0};
    enum exchange_verdict verdict = exchange_judge(as_sent(delivery, at)->op, answer, &failure);
    item->answer = *answer;
    item->state = verdict == EXCHANGE_ACKED ? ITEM_ACKED : ITEM_DROPPED;
    if (verdict == EXCHANGE_ACKED)
        return true;
    struct delivery_extra *extra = extra_of(delivery, at);
    failure_clear(&extra->failure);
    extra->failure = failure;
    extra->decided = false;
    bool is_shared = verdict == EXCHANGE_FAILED && delivery->picked_count > 1 &&
                     !delivery->options->observes && classify_is_shared(&failure);
    if (verdict == EXCHANGE_NOOP)
        failure_set(&extra->failure, FAILURE_PIPELINE, "dropped", EXCHANGE_NOOP_REASON);
    else if (is_shared)
        item->state = ITEM_OPEN;
    else
        decide(delivery, at, true);
    return !is_shared;
}

static bool says_unwritten(const struct bulk_item *answer)
{
    return answer->noop || (answer->error.ptr && answer->status <= 500);
}

/* Whether none of the answers that found no item can stand for a write. */
static bool rest_is_unwritten(const struct delivery *delivery)
{
    size_t written = 0;
    for (size_t i = 0; i < delivery->parsed.count; i++)
        written += !says_unwritten(&delivery->parsed.items[i]);
    for (size_t i = 0; i < delivery->picked_count; i++)
        written -= delivery->pairs[i].item && !says_unwritten(delivery->pairs[i].item);
    return !written && delivery->parsed.count == delivery->picked_count;
}

static void take_items(struct delivery *delivery)
{
    size_t count = delivery->picked_count, suspects = 0;
    for (size_t i = 0; i < count; i++) {
        const struct request_item *sent = as_sent(delivery, delivery->picked[i]);
        delivery->pairs[i] = (struct bulk_pair){sent->index, sent->id, NULL};
    }
    exchange_match(&delivery->parsed, delivery->pairs, count);
    bool may_resend = !delivery->options->observes && rest_is_unwritten(delivery);
    for (size_t i = 0; i < count; i++) {
        size_t at = delivery->picked[i];
        const struct bulk_item *answer = delivery->pairs[i].item;
        delivery->items[at].attempts++;
        delivery->verbatim &= answer && (size_t)(answer - delivery->parsed.items) == i;
        if (answer) {
            suspects += !take_item(delivery, at, answer);
            continue;
        }
        fail(delivery, at, 503, "unanswered", EXCHANGE_UNANSWERED_REASON);
        delivery->items[at].state = may_resend ? ITEM_OPEN : ITEM_FAILED;
        suspects += may_resend;
    }
    delivery->verbatim &= delivery->parsed.count == count;
    if (suspects)
        narrow(delivery, suspects);
    else if (delivery->window < delivery->request.count)
        delivery->window *= 2;
}

/* The statuses with which the cluster speaks of one document. */
static bool is_about_the_document(int status)
{
    return status / 100 == 2 || status == 400 || status == 403 || status == 404 || status == 409 ||
           status == 500;
}

/* These may come before the cluster has looked at the credentials, or at any item. */
static bool is_refusal(const struct delivery *delivery, int status)
{
    return status == 400 || status == 413 ||
           (delivery->kind == DELIVERY_SINGLE && (status == 429 || status == 503));
}

void delivery_answer(struct delivery *delivery, const struct http_answer *answer)
{
    struct escrow_err ignored;
    struct bulk_item single;
    struct http_answer kept = *answer;
    kept.body = request_keep(&delivery->request, answer->body);
    kept.error = request_keep(&delivery->request, str_of(answer->error)).ptr;
    if (delivery->round == DELIVERY_PROBE) {
        take_probe(delivery, &kept);
        return;
    }
    delivery->whole = kept;
    delivery->verbatim = delivery->picked_count == delivery->request.count;
    bool is_single = delivery->kind == DELIVERY_SINGLE;
    if (is_single && is_about_the_document(kept.status) &&
        bulk_read_single(&single, kept.status, kept.body)) {
        delivery->vouched = true;
        delivery->items[0].attempts++;
        take_item(delivery, 0, &single);
    } else if (!is_single && kept.status == 200 &&
               bulk_read(&delivery->parsed, kept.body, &ignored) == 0) {
        delivery->vouched = true;
        delivery->first_answer = delivery->first_answer.ptr ? delivery->first_answer : kept.body;
        take_items(delivery);
    } else if (!is_refusal(delivery, kept.status) ||
               (delivery->options->observes && kept.status != 400)) {
        give_up(delivery);
    } else if (delivery->vouched || delivery->options->observes) {
        delivery->vouched = true;
        take_refusal(delivery);
    } else {
        delivery->needs_probe = true;
    }
}

bool delivery_is_routine(const struct delivery *delivery)
{
    bool any_held = ledger_held_next(delivery->options->ledger, NULL);
    for (size_t at = 0; at < delivery->request.count; at++)
        if (delivery->items[at].state != ITEM_ACKED ||
            (any_held && recorder_holds(delivery->options->recorder, &delivery->request.items[at])))
            return false;
    return true;
}

bool delivery_record(struct delivery *delivery, struct replay_totals *totals)
{
    struct recorder *recorder = delivery->options->recorder;
    unclaim(delivery);
    if (delivery->given_up)
        return false;
    recorder_begin(recorder, &(struct exchange_origin){.time_ms = delivery->began_ms});
    for (size_t at = 0; at < delivery->request.count; at++) {
        const struct delivery_item *item = &delivery->items[at];
        const struct delivery_extra *extra = item->extra;
        struct recorder_change change = change_of(delivery, at);
        if (at + PREFETCH_ITEMS < delivery->request.count)
            recorder_prefetch(recorder, change.item + PREFETCH_ITEMS, &item[PREFETCH_ITEMS].answer);
        if (item->state == ITEM_ACKED)
            recorder_ack(recorder, &change, &item->answer);
        else if (item->state == ITEM_DROPPED)
            recorder_drop(recorder, &change, str_of(extra->failure.reason));
        else
            recorder_fail(recorder, &change, &extra->failure,
                          extra->decided ? &extra->decision : NULL);
    }
    return recorder_end(recorder, totals);
}

void delivery_clear(struct delivery *delivery)
{
    unclaim(delivery);
    for (size_t at = 0; delivery->options && at < delivery->request.count; at++) {
        if (delivery->items[at].extra)
            failure_clear(&delivery->items[at].extra->failure);
        free(delivery->items[at].extra);
    }
    request_clear(&delivery->request);
    table_free(&delivery->applied);
    *delivery = (struct delivery){
        .request = delivery->request,
        .body = delivery->body,
        .items = delivery->items,
        .picked = delivery->picked,
        .pairs = delivery->pairs,
        .cap = delivery->cap,
        .parsed = delivery->parsed,
        .claims = delivery->claims,
    };
}

void delivery_free(struct delivery *delivery)
{
    delivery_clear(delivery);
    request_free(&delivery->request);
    bulk_answer_free(&delivery->parsed);
    buf_free(&delivery->body);
    buf_free(&delivery->claims);
    free(delivery->items);
    free(delivery->picked);
    free(delivery->pairs);
    *delivery = (struct delivery){0};
}
