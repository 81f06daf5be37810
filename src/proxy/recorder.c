#include "base/clock.h"
#include "base/err.h"
#include "base/log.h"
#include "base/mem.h"
#include "flow/held.h"
#include "flow/progress.h"
#include "proxy/exchange.h"
#include "proxy/guard.h"
#include "json/failure_text.h"
#include "json/span.h"

/* A client sends again what it sent last, so only an ID's latest held changes are compared. */
enum {
    TWINS_COMPARED = 32
};

struct name_cache {
    str text;
    uint32_t name;
};

struct recorder {
    struct ledger *ledger;
    struct rules *rules;
    struct recorder_listener *listeners;
    struct doc *doc;
    struct name_cache index, concrete;
    struct buf lines, id, text, payload;
    struct log_limit holds, broken_rules;
    int64_t last_ack_ms;

    /* Of the exchange under way. */
    uint32_t flow, source;
    struct exchange_origin origin;
    int64_t now_ms, position;
    bool may_be_stale;   /* an ack in the ledger may be newer than this exchange's */
    uint64_t first_held; /* the first number that it took, or 0 */
    bool released;
    struct totals totals;
    struct replay_totals outcomes;
};

struct recorder *recorder_open(struct ledger *ledger, struct rules *rules)
{
    struct recorder *recorder = mem_zalloc(1, sizeof *recorder);
    *recorder = (struct recorder){.ledger = ledger, .rules = rules, .doc = doc_new()};
    return recorder;
}

void recorder_close(struct recorder **recorder_inout)
{
    struct recorder *recorder = *recorder_inout;
    if (!recorder)
        return;
    struct buf *bufs[] = {&recorder->lines, &recorder->id, &recorder->text, &recorder->payload};
    for (size_t i = 0; i < COUNT_OF(bufs); i++)
        buf_free(bufs[i]);
    doc_free(&recorder->doc);
    free(recorder);
    *recorder_inout = NULL;
}

void recorder_listen(struct recorder *recorder, struct recorder_listener *listener)
{
    listener->next = recorder->listeners;
    recorder->listeners = listener;
}

void recorder_unlisten(struct recorder *recorder, struct recorder_listener *listener)
{
    struct recorder_listener **link = &recorder->listeners;
    while (*link != listener)
        link = &(*link)->next;
    *link = listener->next;
}

void recorder_begin(struct recorder *recorder, const struct exchange_origin *origin)
{
    recorder->origin = *origin;
    recorder->now_ms = clock_now_ms();
    recorder->flow = ledger_name(recorder->ledger, STR(PROXY_FLOW));
    recorder->source =
        origin->source.ptr ? ledger_name(recorder->ledger, origin->source) : recorder->flow;
    recorder->may_be_stale = origin->source.ptr || recorder->last_ack_ms >= origin->time_ms;
    recorder->position = 0;
    recorder->first_held = 0;
    recorder->released = false;
    recorder->outcomes = (struct replay_totals){0};
    totals_load(recorder->ledger, PROXY_FLOW, &recorder->totals);
}

bool recorder_end(struct recorder *recorder, struct replay_totals *totals)
{
    const struct replay_totals *outcomes = &recorder->outcomes;
    recorder->totals.acked += outcomes->acked;
    recorder->totals.superseded += outcomes->superseded;
    recorder->totals.dropped += outcomes->dropped;
    totals_store(recorder->ledger, PROXY_FLOW, &recorder->totals);
    if (totals) {
        totals->acked += outcomes->acked;
        totals->superseded += outcomes->superseded;
        totals->dropped += outcomes->dropped;
        totals->held += outcomes->held;
    }
    return outcomes->held || recorder->released;
}

static inline uint32_t name_of(struct recorder *recorder, struct name_cache *cache, str text)
{
    if (!text.len)
        return 0;
    if (!str_equal(text, cache->text)) {
        cache->name = ledger_name(recorder->ledger, text);
        cache->text = ledger_name_text(recorder->ledger, cache->name);
    }
    return cache->name;
}

static inline str unescaped(str raw, struct buf *scratch)
{
    if (!raw.ptr || !memchr(raw.ptr, '\\', raw.len))
        return raw;
    scratch->len = 0;
    span_text((str){raw.ptr - 1, raw.len + 2}, scratch);
    return buf_str(scratch);
}

/* A change without an ID is known by its bytes. */
static struct hash key_of(uint32_t index, const struct request_item *item)
{
    return item->id.len ? ledger_key(index, item->id) : hash_of(item->body, ~(uint64_t)index);
}

bool recorder_holds(struct recorder *recorder, const struct request_item *item)
{
    return ledger_held_next_of(
        recorder->ledger, key_of(name_of(recorder, &recorder->index, item->index), item), NULL);
}

void recorder_prefetch(struct recorder *recorder, const struct request_item *item,
                       const struct bulk_item *answer)
{
    ledger_prefetch(recorder->ledger, ledger_key(name_of(recorder, &recorder->index, item->index),
                                                 item->id.ptr ? item->id : answer->id));
}

static const struct request_item *as_sent(const struct recorder_change *change)
{
    return change->sent ? change->sent : change->item;
}

static bool is_live(const struct recorder *recorder)
{
    return !recorder->origin.source.ptr;
}

/* Whether something in the ledger is known to have come before this exchange. */
static bool precedes(struct recorder *recorder, uint32_t source, int64_t offset, int64_t time_ms)
{
    if (is_live(recorder))
        return true;
    if (source == recorder->source)
        return offset <= recorder->origin.offset;
    if (recorder->origin.time_ms)
        return time_ms <= recorder->origin.time_ms;
    return source != recorder->flow &&
           source != ledger_name_find(recorder->ledger, STR(GUARD_REPLAY_SOURCE));
}

/* An unreadable ledger gives the strictest guard, and the next commit stops the process. */
static bool find_ack(struct recorder *recorder, struct hash key, struct ledger_entry *ack_out)
{
    struct escrow_err ignored;
    return ledger_find_ack(recorder->ledger, key, ack_out, &ignored) > 0;
}

static void release(struct recorder *recorder, struct ledger_held *held)
{
    recorder->totals.held--;
    recorder->released = true;
    ledger_release(recorder->ledger, held);
}

/* Counts the outcome, tells the listeners, and moves on to the next item. */
static inline void conclude(struct recorder *recorder, const struct recorder_change *change,
                            struct recorder_news news)
{
    const struct request_item *item = change->item;
    uint64_t *counts[] = {&recorder->outcomes.acked, &recorder->outcomes.superseded,
                          &recorder->outcomes.dropped, &recorder->outcomes.held,
                          &recorder->outcomes.dropped};
    ++*counts[news.outcome];
    recorder->position++;
    if (change->held && news.outcome != RECORDER_HELD)
        release(recorder, ledger_held_get(recorder->ledger, change->held));
    news.op = item->op;
    news.index = item->index.ptr ? item->index : news.concrete;
    news.id = item->id.ptr ? item->id : news.id;
    news.generated = !item->id.ptr;
    news.version = guard_is_external(&item->guard) ? item->guard.number : -1;
    news.body = item->body;
    for (struct recorder_listener *each = recorder->listeners; each; each = each->next)
        each->hear(each, &news);
}

/* While a replay was under way, the client's own success may have cleared its change. */
static bool was_cleared(struct recorder *recorder, const struct recorder_change *change)
{
    return change->held && !ledger_held_get(recorder->ledger, change->held);
}

static inline struct ledger_entry entry_of(struct recorder *recorder,
                                           const struct recorder_change *change)
{
    const struct request_item *item = change->item;
    return (struct ledger_entry){
        .flow = recorder->flow,
        .source = change->held ? ledger_name(recorder->ledger, STR(GUARD_REPLAY_SOURCE))
                               : recorder->source,
        .index = name_of(recorder, &recorder->index, item->index),
        .flags = (item->op == REQUEST_DELETE ? LEDGER_DELETED : 0) |
                 (item->id.len ? 0 : LEDGER_EXPIRES) | (change->mended ? LEDGER_MENDED : 0),
        .attempts = change->attempts ? change->attempts : 1,
        .offset = change->held        ? (int64_t)change->held
                  : is_live(recorder) ? recorder->position
                                      : recorder->origin.offset,
        .version = guard_is_external(&item->guard) ? item->guard.number : INT64_MAX,
        .seq_no = -1,
        .time_ms = recorder->now_ms,
        .id = item->id.len ? item->id : STR_ABSENT,
        .routing = item->routing,
    };
}

/* The same item, held by an earlier exchange: the client has sent it again. */
static struct ledger_held *find_twin(struct recorder *recorder, const struct request_item *item,
                                     struct hash key)
{
    struct ledger_held *latest[TWINS_COMPARED];
    size_t count = 0;
    int64_t version = guard_is_external(&item->guard) ? item->guard.number : INT64_MAX;
    for (struct ledger_held *held = NULL;
         (held = ledger_held_next_of(recorder->ledger, key, held));) {
        if (held->flow != recorder->flow || held->version != version ||
            (recorder->first_held && held->number >= recorder->first_held) ||
            !precedes(recorder, held->source, held->offset, held->time_ms))
            continue;
        if (!item->id.len)
            return item->body.ptr ? held : NULL;
        latest[count++ % TWINS_COMPARED] = held;
    }
    for (size_t i = count > TWINS_COMPARED ? count - TWINS_COMPARED : 0; i < count; i++) {
        struct ledger_held *held = latest[i % TWINS_COMPARED];
        struct held_payload payload;
        struct escrow_err ignored;
        if (held_load(recorder->ledger, held, &recorder->payload, &payload, &ignored) == 0 &&
            !(held->flags & HELD_DELETE) == (item->op != REQUEST_DELETE) &&
            str_equal(payload.record.value, item->body))
            return held;
    }
    return NULL;
}

static void supersede(struct recorder *recorder, struct ledger_held *held)
{
    recorder->totals.superseded++;
    release(recorder, held);
}

/* A whole document, or a delete, makes the ID's earlier failures needless. An update does not. */
static void clear_held(struct recorder *recorder, const struct recorder_change *change,
                       uint32_t index)
{
    const struct request_item *item = change->item;
    struct hash key = key_of(index, item);
    struct ledger_held *held, *next;
    /* A replayed upsert may have become a `create`. */
    if (!item->id.len || item->op == REQUEST_UPDATE ||
        str_starts(item->action, STR("{\"update\""))) {
        if (!change->held && (held = find_twin(recorder, item, key)))
            supersede(recorder, held);
        return;
    }
    for (held = ledger_held_next_of(recorder->ledger, key, NULL); held; held = next) {
        next = ledger_held_next_of(recorder->ledger, key, held);
        bool is_earlier = guard_is_external(&item->guard) && held->version != INT64_MAX
                              ? held->version <= item->guard.number
                          : change->held
                              ? held->number < change->held
                              : precedes(recorder, held->source, held->offset, held->time_ms);
        if (is_earlier && held->flow == recorder->flow && held->number != change->held)
            supersede(recorder, held);
    }
}

/* Two requests that were under way together may be answered in either order. */
static bool is_stale(struct recorder *recorder, const struct ledger_entry *entry)
{
    struct ledger_entry known;
    if (!recorder->may_be_stale || entry->flags & LEDGER_EXPIRES ||
        !find_ack(recorder, entry->key, &known))
        return false;
    if (is_live(recorder) ? known.time_ms < recorder->origin.time_ms
                          : precedes(recorder, known.source, known.offset, known.time_ms))
        return false;
    return entry->seq_no < 0 || (known.concrete == entry->concrete && known.seq_no > entry->seq_no);
}

void recorder_ack(struct recorder *recorder, const struct recorder_change *change,
                  const struct bulk_item *answer)
{
    struct recorder_change own = *change;
    const struct request_item *item = change->item, *sent = as_sent(change);
    if (sent != item && !str_equal(sent->index, item->index)) {
        char *why = mem_printf("a rule sent it to index %.*s", STR_ARG(sent->index));
        recorder_drop(recorder, change, str_of(why));
        free(why);
        return;
    }
    struct ledger_entry entry = entry_of(recorder, change);
    entry.concrete =
        name_of(recorder, &recorder->concrete, unescaped(answer->index, &recorder->text));
    entry.concrete = entry.concrete ? entry.concrete : entry.index;
    entry.index = entry.index ? entry.index : entry.concrete;
    entry.id = entry.id.ptr ? entry.id : unescaped(answer->id, &recorder->id);
    entry.key = ledger_key(entry.index, entry.id);
    entry.version = answer->version >= 0         ? answer->version
                    : entry.version == INT64_MAX ? -1
                                                 : entry.version;
    entry.seq_no = answer->seq_no;
    entry.primary_term = answer->primary_term;
    if (change->held && was_cleared(recorder, change))
        own.held = 0;
    else if (change->held && ledger_held_get(recorder->ledger, change->held)->flags & HELD_NO_ID)
        entry.flags |= LEDGER_EXPIRES;
    bool says_nothing = answer->noop && answer->seq_no < 0;
    if (entry.index && entry.id.ptr && !says_nothing && !is_stale(recorder, &entry))
        ledger_ack(recorder->ledger, &entry);
    recorder->last_ack_ms = recorder->now_ms;
    if (recorder->totals.held)
        clear_held(recorder, change, entry.index);
    conclude(
        recorder, &own,
        (struct recorder_news){RECORDER_ACKED, .id = entry.id,
                               .concrete = ledger_name_text(recorder->ledger, entry.concrete)});
}

static void record_drop(struct recorder *recorder, const struct recorder_change *change, str why,
                        enum recorder_outcome outcome)
{
    if (was_cleared(recorder, change)) {
        recorder->position++;
        return;
    }
    struct ledger_entry entry = entry_of(recorder, change);
    struct ledger_held *twin;
    entry.key = ledger_key(entry.index, entry.id);
    entry.reason = why;
    if (outcome == RECORDER_DROPPED && !change->held && recorder->totals.held &&
        (twin = find_twin(recorder, change->item, key_of(entry.index, change->item))))
        supersede(recorder, twin);
    ledger_drop(recorder->ledger, &entry);
    conclude(recorder, change, (struct recorder_news){.outcome = outcome});
}

void recorder_drop(struct recorder *recorder, const struct recorder_change *change, str why)
{
    record_drop(recorder, change, why, RECORDER_DROPPED);
}

void recorder_drop_held(struct recorder *recorder, struct ledger_held *held, str why)
{
    struct held_payload payload = {0};
    struct escrow_err ignored;
    held_load(recorder->ledger, held, &recorder->payload, &payload, &ignored);
    struct request_item item = {
        .op = held->flags & HELD_DELETE ? REQUEST_DELETE : REQUEST_INDEX,
        .index = ledger_name_text(recorder->ledger, held->index),
        .id = payload.id,
    };
    recorder_drop(
        recorder,
        &(struct recorder_change){&item, .attempts = held->attempts, .held = held->number}, why);
}

void recorder_ask(struct recorder *recorder, const struct recorder_change *change,
                  const struct failure *failure, struct rules_decision *decision_out)
{
    const struct request_item *sent = as_sent(change);
    const struct ledger_held *held =
        change->held ? ledger_held_get(recorder->ledger, change->held) : NULL;
    struct record record = {.topic = STR(PROXY_FLOW), .key = sent->id, .value = change->item->body};
    struct escrow_err ignored;
    struct rules_case subject = {
        .failure = failure,
        .flow = PROXY_FLOW,
        .is_delete = sent->op == REQUEST_DELETE,
        .index = sent->index,
        .id = sent->id,
        .pipeline = sent->pipeline,
        .attempts = change->attempts ? change->attempts : 1,
        .age_ms = held ? clock_now_ms() - held->time_ms : 0,
        .record = &record,
        .body = request_document(sent),
        .doc = recorder->doc,
    };
    if (subject.body.ptr && doc_load(recorder->doc, subject.body, &ignored) < 0)
        subject.body = STR_ABSENT;
    rules_decide(recorder->rules, &subject, decision_out);
    if (decision_out->broken)
        log_limited(&recorder->broken_rules, "proxy: rule \"%s\" broke, so the change is held: %s",
                    decision_out->rule, decision_out->why);
}

static void store(struct recorder *recorder, struct ledger_held held, struct held_payload payload,
                  const struct failure *failure, const struct rules_decision *decision)
{
    struct buf bytes = {0}, why = {0};
    struct buf error = {0};
    failure_add_json(failure, &error);
    if (decision->verb == RULES_RETRY)
        buf_add(&why, STR("it waits for the client to send it again, or for a replay"));
    else if (decision->verb == RULES_RESEND)
        buf_printf(&why, "rule \"%s\" would resend it", decision->rule);
    else
        buf_add(&why, str_of(decision->why));
    payload.error = buf_str(&error);
    payload.why = buf_str(&why);
    held.cause = held_cause(recorder->ledger, failure);
    held_pack(&bytes, &payload);
    uint64_t number = ledger_hold(recorder->ledger, &held, buf_str(&bytes))->number;
    if (!held.number && !recorder->first_held)
        recorder->first_held = number;
    recorder->totals.held += !held.number;
    buf_free(&bytes);
    buf_free(&why);
    buf_free(&error);
}

/* No client sends again what these statuses refuse, so a second such event is another event. */
static bool may_be_retry(const struct request_item *item, const struct failure *failure)
{
    bool is_repeatable = item->id.len && item->op != REQUEST_UPDATE;
    return is_repeatable ||
           (failure->status && failure->status != 400 && failure->status != 404 &&
            failure->status != 409) ||
           failure->class == FAILURE_BLOCKED;
}

static void hold(struct recorder *recorder, const struct recorder_change *change,
                 const struct ledger_entry *ack, const struct failure *failure,
                 const struct rules_decision *decision)
{
    const struct request_item *item = change->item;
    struct ledger_entry entry = entry_of(recorder, change);
    struct escrow_err ignored;
    struct ledger_held held = {
        .key = key_of(entry.index, item),
        .flow = entry.flow,
        .source = entry.source,
        .index = entry.index,
        .flags = HELD_DIRECT | (item->op == REQUEST_DELETE ? HELD_DELETE : 0) |
                 (item->id.len ? 0 : HELD_NO_ID),
        .attempts = entry.attempts,
        .offset = entry.offset,
        .version = entry.version,
    };
    struct ledger_held *twin =
        may_be_retry(item, failure) ? find_twin(recorder, item, held.key) : NULL;
    struct held_payload payload = {
        .record.topic = ledger_name_text(recorder->ledger, entry.source),
        .record.offset = entry.offset,
        .record.time_ms = recorder->origin.time_ms ? recorder->origin.time_ms : recorder->now_ms,
        .id = item->id,
        .routing = item->routing,
        .pipeline = item->pipeline,
    };
    guard_store(item, ack, &payload.record, &recorder->lines);
    held.time_ms = payload.record.time_ms;
    /* It takes a new number, because the client's latest word on an ID must be replayed last. */
    if (twin) {
        held.attempts += twin->attempts;
        supersede(recorder, twin);
    }
    str document = request_document(as_sent(change));
    if (document.ptr && doc_load(recorder->doc, document, &ignored) == 0)
        payload.body = doc_text(recorder->doc);
    store(recorder, held, payload, failure, decision);
    /* Not the reason, which may quote the document. */
    log_limited(&recorder->holds, "proxy: held %.*s/%.*s (%s): %s%s%s; see `escrow held`",
                STR_ARG(item->index), STR_ARG(item->id), failure_class_name(failure->class),
                failure->type, failure->field ? " in field " : "",
                failure->field ? failure->field : "");
}

static void hold_again(struct recorder *recorder, const struct recorder_change *change,
                       const struct failure *failure, const struct rules_decision *decision)
{
    struct ledger_held held = *ledger_held_get(recorder->ledger, change->held);
    struct held_payload payload;
    struct escrow_err ignored;
    held.attempts = change->attempts;
    if (held_load(recorder->ledger, &held, &recorder->payload, &payload, &ignored) == 0)
        store(recorder, held, payload, failure, decision);
}

/* Whether an acknowledged write accounts for the failure, so that nothing is lost with it. */
static bool is_needless(struct recorder *recorder, const struct recorder_change *change,
                        const struct ledger_entry *ack, const struct failure *failure)
{
    const struct request_item *item = change->item;
    bool conflicts = failure->class == FAILURE_CONFLICT;
    /* Such an ID is escrow's own, so the document that has it is this very one. */
    if (change->held && ledger_held_get(recorder->ledger, change->held)->flags & HELD_NO_ID)
        return conflicts;
    if (!ack)
        return false;
    if (guard_is_external(&item->guard))
        return conflicts ? ack->version >= item->guard.number : ack->version > item->guard.number;
    return conflicts && !change->held && item->op == REQUEST_CREATE &&
           !(ack->flags & LEDGER_DELETED);
}

void recorder_fail(struct recorder *recorder, const struct recorder_change *change,
                   const struct failure *failure, const struct rules_decision *decision)
{
    const struct request_item *item = change->item;
    if (was_cleared(recorder, change)) {
        recorder->position++;
        return;
    }
    if (failure->class == FAILURE_AUTH && !change->held) {
        record_drop(recorder, change, STR("the cluster refused it for lack of permission"),
                    RECORDER_REFUSED);
        return;
    }
    struct ledger_entry ack;
    uint32_t index = name_of(recorder, &recorder->index, item->index);
    bool acked = item->id.len && find_ack(recorder, ledger_key(index, item->id), &ack);
    if (is_needless(recorder, change, acked ? &ack : NULL, failure)) {
        conclude(recorder, change, (struct recorder_news){.outcome = RECORDER_SUPERSEDED});
        return;
    }
    struct rules_decision asked;
    if (!decision) {
        recorder_ask(recorder, change, failure, &asked);
        decision = &asked;
    }
    if (decision->verb == RULES_DROP) {
        recorder_drop(recorder, change, str_of(decision->why));
        return;
    }
    if (change->held)
        hold_again(recorder, change, failure, decision);
    else
        hold(recorder, change,
             acked && precedes(recorder, ack.source, ack.offset, ack.time_ms) ? &ack : NULL,
             failure, decision);
    conclude(recorder, change, (struct recorder_news){.outcome = RECORDER_HELD});
}
