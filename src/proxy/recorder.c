#include "base/clock.h"
#include "base/mem.h"
#include "proxy/guard.h"
#include "proxy/recording.h"
#include "json/span.h"

struct scribe *scribe_open(struct ledger *ledger, struct rules *rules)
{
    struct scribe *recorder = mem_zalloc(1, sizeof *recorder);
    *recorder = (struct scribe){.ledger = ledger, .rules = rules, .doc = doc_new()};
    return recorder;
}

void scribe_close(struct scribe **scribe_inout)
{
    struct scribe *recorder = *scribe_inout;
    if (!recorder)
        return;
    struct buf *bufs[] = {&recorder->lines, &recorder->id, &recorder->text, &recorder->payload};
    for (size_t i = 0; i < COUNT_OF(bufs); i++)
        buf_free(bufs[i]);
    doc_free(&recorder->doc);
    free(recorder);
    *scribe_inout = NULL;
}

void scribe_listen(struct scribe *recorder, struct scribe_listener *listener)
{
    listener->next = recorder->listeners;
    recorder->listeners = listener;
}

void scribe_unlisten(struct scribe *recorder, struct scribe_listener *listener)
{
    struct scribe_listener **link = &recorder->listeners;
    while (*link != listener)
        link = &(*link)->next;
    *link = listener->next;
}

void scribe_show_filters(struct scribe *recorder, const struct filters *filters)
{
    recorder->filters = filters;
}

json_t *scribe_filter_counters(const struct scribe *recorder)
{
    return recorder->filters ? filters_counters(recorder->filters) : json_array();
}

const uint64_t *scribe_failures(const struct scribe *recorder)
{
    return recorder->failures;
}

void scribe_begin(struct scribe *recorder, const struct exchange_origin *origin)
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
    recorder->outcomes = (struct outcome_counts){0};
    totals_load(recorder->ledger, PROXY_FLOW, &recorder->totals);
}

bool scribe_end(struct scribe *recorder, struct outcome_counts *totals)
{
    const struct outcome_counts *outcomes = &recorder->outcomes;
    recorder->totals.acked += outcomes->acked;
    recorder->totals.superseded += outcomes->superseded;
    recorder->totals.dropped += outcomes->dropped;
    totals_store(recorder->ledger, PROXY_FLOW, &recorder->totals);
    if (totals)
        outcome_counts_add(totals, outcomes);
    return outcomes->held || recorder->released;
}

static inline str unescaped(str raw, struct buf *scratch)
{
    if (!raw.ptr || !memchr(raw.ptr, '\\', raw.len))
        return raw;
    scratch->len = 0;
    span_text(span_of_name(raw), scratch);
    return buf_str(scratch);
}

bool scribe_holds(struct scribe *recorder, const struct request_item *item)
{
    return ledger_held_next_of(
        recorder->ledger,
        recording_key(recording_name(recorder, &recorder->index, item->index), item), NULL);
}

void scribe_prefetch(struct scribe *recorder, const struct request_item *item,
                     const struct bulk_item *answer)
{
    ledger_prefetch(recorder->ledger,
                    ledger_key(recording_name(recorder, &recorder->index, item->index),
                               item->id.ptr ? item->id : answer->id));
}

static bool is_live(const struct scribe *recorder)
{
    return !recorder->origin.source.ptr;
}

bool recording_follows(struct scribe *recorder, uint32_t source, int64_t offset, int64_t time_ms)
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
bool recording_find_ack(struct scribe *recorder, struct hash key, struct ledger_entry *ack_out)
{
    struct escrow_err ignored;
    return ledger_find_ack(recorder->ledger, key, ack_out, &ignored) > 0;
}

void recording_release(struct scribe *recorder, struct ledger_held *held)
{
    recorder->totals.held--;
    recorder->released = true;
    ledger_release(recorder->ledger, held);
}

void recording_conclude(struct scribe *recorder, const struct scribe_change *change,
                        struct scribe_news news)
{
    const struct request_item *item = change->item;
    uint64_t *counts[] = {&recorder->outcomes.acked, &recorder->outcomes.superseded,
                          &recorder->outcomes.dropped, &recorder->outcomes.held,
                          &recorder->outcomes.dropped};
    ++*counts[news.outcome];
    recorder->position++;
    if (change->held && news.outcome != RECORDER_HELD)
        recording_release(recorder, ledger_held_get(recorder->ledger, change->held));
    news.op = item->op;
    news.index = item->index.ptr ? item->index : news.concrete;
    news.id = item->id.ptr ? item->id : news.id;
    news.generated = !item->id.ptr;
    news.version = guard_is_external(&item->guard) ? item->guard.number : -1;
    news.body = item->body;
    for (struct scribe_listener *each = recorder->listeners; each; each = each->next)
        each->hear(each, &news);
}

bool recording_was_cleared(struct scribe *recorder, const struct scribe_change *change)
{
    return change->held && !ledger_held_get(recorder->ledger, change->held);
}

struct ledger_entry recording_entry(struct scribe *recorder, const struct scribe_change *change)
{
    const struct request_item *item = change->item;
    return (struct ledger_entry){
        .flow = recorder->flow,
        .source = change->held ? ledger_name(recorder->ledger, STR(GUARD_REPLAY_SOURCE))
                               : recorder->source,
        .index = recording_name(recorder, &recorder->index, item->index),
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

/* Two requests that were under way together may be answered in either order. */
static bool is_stale(struct scribe *recorder, const struct ledger_entry *entry)
{
    struct ledger_entry known;
    if (!recorder->may_be_stale || entry->flags & LEDGER_EXPIRES ||
        !recording_find_ack(recorder, entry->key, &known))
        return false;
    if (is_live(recorder) ? known.time_ms < recorder->origin.time_ms
                          : recording_follows(recorder, known.source, known.offset, known.time_ms))
        return false;
    return entry->seq_no < 0 || (known.concrete == entry->concrete && known.seq_no > entry->seq_no);
}

void scribe_ack(struct scribe *recorder, const struct scribe_change *change,
                const struct bulk_item *answer)
{
    struct scribe_change own = *change;
    const struct request_item *item = change->item, *sent = recording_sent(change);
    if (sent != item && !str_equal(sent->index, item->index)) {
        char *why = mem_printf("a rule sent it to index %.*s", STR_ARG(sent->index));
        scribe_drop(recorder, change, str_of(why));
        free(why);
        return;
    }
    struct ledger_entry entry = recording_entry(recorder, change);
    entry.concrete =
        recording_name(recorder, &recorder->concrete, unescaped(answer->index, &recorder->text));
    entry.concrete = entry.concrete ? entry.concrete : entry.index;
    entry.index = entry.index ? entry.index : entry.concrete;
    entry.id = entry.id.ptr ? entry.id : unescaped(answer->id, &recorder->id);
    entry.key = ledger_key(entry.index, entry.id);
    entry.version = answer->version >= 0         ? answer->version
                    : entry.version == INT64_MAX ? -1
                                                 : entry.version;
    entry.seq_no = answer->seq_no;
    entry.primary_term = answer->primary_term;
    if (change->held && recording_was_cleared(recorder, change))
        own.held = 0;
    else if (change->held && ledger_held_get(recorder->ledger, change->held)->flags & HELD_NO_ID)
        entry.flags |= LEDGER_EXPIRES;
    bool says_nothing = answer->noop && answer->seq_no < 0;
    if (entry.index && entry.id.ptr && !says_nothing && !is_stale(recorder, &entry))
        ledger_ack(recorder->ledger, &entry);
    recorder->last_ack_ms = recorder->now_ms;
    if (recorder->totals.held)
        twin_clear_held(recorder, change, entry.index);
    recording_conclude(
        recorder, &own,
        (struct scribe_news){RECORDER_ACKED, .id = entry.id,
                             .concrete = ledger_name_text(recorder->ledger, entry.concrete)});
}

void recording_drop(struct scribe *recorder, const struct scribe_change *change, str why,
                    enum scribe_outcome outcome)
{
    if (recording_was_cleared(recorder, change)) {
        recorder->position++;
        return;
    }
    struct ledger_entry entry = recording_entry(recorder, change);
    entry.key = ledger_key(entry.index, entry.id);
    entry.reason = why;
    if (outcome == RECORDER_DROPPED && !change->held && recorder->totals.held)
        twin_supersede(recorder, change->item, recording_key(entry.index, change->item));
    ledger_drop(recorder->ledger, &entry);
    recording_conclude(recorder, change, (struct scribe_news){.outcome = outcome});
}

void scribe_drop(struct scribe *recorder, const struct scribe_change *change, str why)
{
    recording_drop(recorder, change, why, RECORDER_DROPPED);
}

void scribe_drop_held(struct scribe *recorder, struct ledger_held *held, str why)
{
    struct held_payload payload = {0};
    struct escrow_err ignored;
    held_load(recorder->ledger, held, &recorder->payload, &payload, &ignored);
    struct request_item item = {
        .op = held->flags & HELD_DELETE ? REQUEST_DELETE : REQUEST_INDEX,
        .index = ledger_name_text(recorder->ledger, held->index),
        .id = payload.id,
    };
    scribe_drop(recorder,
                &(struct scribe_change){&item, .attempts = held->attempts, .held = held->number},
                why);
}
