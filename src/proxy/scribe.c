#include "base/clock.h"
#include "base/mem.h"
#include "proxy/guard.h"
#include "proxy/recording.h"
#include "json/span.h"

struct scribe *scribe_open(struct ledger *ledger, struct rules *rules)
{
    struct scribe *scribe = mem_zalloc(1, sizeof *scribe);
    scribe->ledger = ledger;
    recorder_init(&scribe->recorder, ledger, rules, PROXY_FLOW);
    return scribe;
}

void scribe_close(struct scribe **scribe_inout)
{
    struct scribe *scribe = *scribe_inout;
    if (!scribe)
        return;
    struct buf *bufs[] = {&scribe->lines, &scribe->id, &scribe->text, &scribe->payload};
    for (size_t i = 0; i < COUNT_OF(bufs); i++)
        buf_free(bufs[i]);
    recorder_clear(&scribe->recorder);
    free(scribe);
    *scribe_inout = NULL;
}

bool scribe_is_full(const struct scribe *scribe)
{
    return recorder_is_full(&scribe->recorder);
}

void scribe_listen(struct scribe *scribe, struct scribe_listener *listener)
{
    listener->next = scribe->listeners;
    scribe->listeners = listener;
}

void scribe_unlisten(struct scribe *scribe, struct scribe_listener *listener)
{
    struct scribe_listener **link = &scribe->listeners;
    while (*link != listener)
        link = &(*link)->next;
    *link = listener->next;
}

void scribe_show_filters(struct scribe *scribe, const struct filters *filters)
{
    scribe->filters = filters;
}

json_t *scribe_filter_counters(const struct scribe *scribe)
{
    return scribe->filters ? filters_counters(scribe->filters) : json_array();
}

const uint64_t *scribe_failures(const struct scribe *scribe)
{
    return scribe->recorder.failures;
}

void scribe_begin(struct scribe *scribe, const struct exchange_origin *origin)
{
    scribe->origin = *origin;
    scribe->now_ms = clock_now_ms();
    scribe->source =
        origin->source.ptr ? ledger_name(scribe->ledger, origin->source) : scribe->recorder.flow;
    scribe->may_be_stale = origin->source.ptr || scribe->last_ack_ms >= origin->time_ms;
    scribe->position = 0;
    scribe->first_held = 0;
    scribe->released = false;
    scribe->outcomes = (struct outcome_counts){0};
}

bool scribe_end(struct scribe *scribe, struct outcome_counts *totals)
{
    const struct outcome_counts *outcomes = &scribe->outcomes;
    scribe->recorder.totals.acked += outcomes->acked;
    scribe->recorder.totals.superseded += outcomes->superseded;
    scribe->recorder.totals.dropped += outcomes->dropped;
    recorder_store_totals(&scribe->recorder);
    if (totals)
        outcome_counts_add(totals, outcomes);
    return outcomes->held || scribe->released;
}

static inline str unescaped(str raw, struct buf *scratch)
{
    if (!raw.ptr || !memchr(raw.ptr, '\\', raw.len))
        return raw;
    scratch->len = 0;
    span_text(span_of_name(raw), scratch);
    return buf_str(scratch);
}

bool scribe_holds(struct scribe *scribe, const struct request_item *item)
{
    return ledger_held_next_of(
        scribe->ledger, recording_key(recording_name(scribe, &scribe->index, item->index), item),
        NULL);
}

void scribe_prefetch(struct scribe *scribe, const struct request_item *item,
                     const struct bulk_item *answer)
{
    ledger_prefetch(scribe->ledger, ledger_key(recording_name(scribe, &scribe->index, item->index),
                                               item->id.ptr ? item->id : answer->id));
}

static bool is_live(const struct scribe *scribe)
{
    return !scribe->origin.source.ptr;
}

bool recording_follows(struct scribe *scribe, uint32_t source, int64_t offset, int64_t time_ms)
{
    if (is_live(scribe))
        return true;
    if (source == scribe->source)
        return offset <= scribe->origin.offset;
    if (scribe->origin.time_ms)
        return time_ms <= scribe->origin.time_ms;
    return source != scribe->recorder.flow &&
           source != ledger_name_find(scribe->ledger, STR(GUARD_REPLAY_SOURCE));
}

/* An unreadable ledger gives the strictest guard, and the next commit stops the process. */
bool recording_find_ack(struct scribe *scribe, struct hash key, struct ledger_entry *ack_out)
{
    struct escrow_err ignored;
    return ledger_find_ack(scribe->ledger, key, ack_out, &ignored) > 0;
}

void recording_release(struct scribe *scribe, struct ledger_held *held)
{
    scribe->released = true;
    recorder_release(&scribe->recorder, held);
}

void recording_conclude(struct scribe *scribe, const struct scribe_change *change,
                        struct scribe_news news)
{
    const struct request_item *item = change->item;
    uint64_t *counts[] = {&scribe->outcomes.acked, &scribe->outcomes.superseded,
                          &scribe->outcomes.dropped, &scribe->outcomes.held,
                          &scribe->outcomes.dropped};
    ++*counts[news.outcome];
    scribe->position++;
    if (change->held && news.outcome != SCRIBE_HELD)
        recording_release(scribe, ledger_held_get(scribe->ledger, change->held));
    news.op = item->op;
    news.index = item->index.ptr ? item->index : news.concrete;
    news.id = item->id.ptr ? item->id : news.id;
    news.generated = !item->id.ptr;
    news.version = guard_is_external(&item->guard) ? item->guard.number : -1;
    news.body = item->body;
    for (struct scribe_listener *each = scribe->listeners; each; each = each->next)
        each->hear(each, &news);
}

bool recording_was_cleared(struct scribe *scribe, const struct scribe_change *change)
{
    return change->held && !ledger_held_get(scribe->ledger, change->held);
}

struct ledger_entry recording_entry(struct scribe *scribe, const struct scribe_change *change)
{
    const struct request_item *item = change->item;
    return (struct ledger_entry){
        .flow = scribe->recorder.flow,
        .source =
            change->held ? ledger_name(scribe->ledger, STR(GUARD_REPLAY_SOURCE)) : scribe->source,
        .index = recording_name(scribe, &scribe->index, item->index),
        .flags = (item->op == REQUEST_DELETE ? LEDGER_DELETED : 0) |
                 (item->id.len ? 0 : LEDGER_EXPIRES) | (change->mended ? LEDGER_MENDED : 0),
        .attempts = change->attempts ? change->attempts : 1,
        .offset = change->held      ? (int64_t)change->held
                  : is_live(scribe) ? scribe->position
                                    : scribe->origin.offset,
        .version = guard_is_external(&item->guard) ? item->guard.number : INT64_MAX,
        .seq_no = -1,
        .time_ms = scribe->now_ms,
        .id = item->id.len ? item->id : STR_ABSENT,
        .routing = item->routing,
    };
}

/* Two requests that were under way together may be answered in either order. */
static bool is_stale(struct scribe *scribe, const struct ledger_entry *entry)
{
    struct ledger_entry known;
    if (!scribe->may_be_stale || entry->flags & LEDGER_EXPIRES ||
        !recording_find_ack(scribe, entry->key, &known))
        return false;
    if (is_live(scribe) ? known.time_ms < scribe->origin.time_ms
                        : recording_follows(scribe, known.source, known.offset, known.time_ms))
        return false;
    return entry->seq_no < 0 || (known.concrete == entry->concrete && known.seq_no > entry->seq_no);
}

void scribe_ack(struct scribe *scribe, const struct scribe_change *change,
                const struct bulk_item *answer)
{
    struct scribe_change own = *change;
    const struct request_item *item = change->item, *sent = recording_sent(change);
    if (sent != item && !str_equal(sent->index, item->index)) {
        char *why = mem_printf("a rule sent it to index %.*s", STR_ARG(sent->index));
        scribe_drop(scribe, change, str_of(why));
        free(why);
        return;
    }
    struct ledger_entry entry = recording_entry(scribe, change);
    entry.concrete =
        recording_name(scribe, &scribe->concrete, unescaped(answer->index, &scribe->text));
    entry.concrete = entry.concrete ? entry.concrete : entry.index;
    entry.index = entry.index ? entry.index : entry.concrete;
    entry.id = entry.id.ptr ? entry.id : unescaped(answer->id, &scribe->id);
    entry.key = ledger_key(entry.index, entry.id);
    entry.version = answer->version >= 0         ? answer->version
                    : entry.version == INT64_MAX ? -1
                                                 : entry.version;
    entry.seq_no = answer->seq_no;
    entry.primary_term = answer->primary_term;
    if (change->held && recording_was_cleared(scribe, change))
        own.held = 0;
    else if (change->held && ledger_held_get(scribe->ledger, change->held)->flags & HELD_NO_ID)
        entry.flags |= LEDGER_EXPIRES;
    bool says_nothing = answer->noop && answer->seq_no < 0;
    if (entry.index && entry.id.ptr && !says_nothing && !is_stale(scribe, &entry))
        ledger_ack(scribe->ledger, &entry);
    if (item->op == REQUEST_DELETE && scribe->recorder.totals.held &&
        entry.index != scribe->deleted_in)
        guard_note_delete(scribe->ledger, scribe->deleted_in = entry.index);
    scribe->last_ack_ms = scribe->now_ms;
    if (scribe->recorder.totals.held)
        twin_clear_held(scribe, change, entry.index);
    recording_conclude(
        scribe, &own,
        (struct scribe_news){SCRIBE_ACKED, .id = entry.id,
                             .concrete = ledger_name_text(scribe->ledger, entry.concrete)});
}

void recording_drop(struct scribe *scribe, const struct scribe_change *change, str why,
                    enum scribe_outcome outcome)
{
    if (recording_was_cleared(scribe, change)) {
        scribe->position++;
        return;
    }
    struct ledger_entry entry = recording_entry(scribe, change);
    entry.key = ledger_key(entry.index, entry.id);
    entry.reason = why;
    if (outcome == SCRIBE_DROPPED && !change->held && scribe->recorder.totals.held)
        twin_supersede(scribe, change->item, recording_key(entry.index, change->item));
    ledger_drop(scribe->ledger, &entry);
    recording_conclude(scribe, change, (struct scribe_news){.outcome = outcome});
}

void scribe_drop(struct scribe *scribe, const struct scribe_change *change, str why)
{
    recording_drop(scribe, change, why, SCRIBE_DROPPED);
}

void scribe_drop_held(struct scribe *scribe, struct ledger_held *held, str why)
{
    struct held_payload payload = {0};
    struct escrow_err ignored;
    held_load(scribe->ledger, held, &scribe->payload, &payload, &ignored);
    struct request_item item = {
        .op = held->flags & HELD_DELETE ? REQUEST_DELETE : REQUEST_INDEX,
        .index = ledger_name_text(scribe->ledger, held->index),
        .id = payload.id,
    };
    scribe_drop(scribe,
                &(struct scribe_change){&item, .attempts = held->attempts, .held = held->number},
                why);
}
