#include "base/clock.h"
#include "proxy/guard.h"
#include "proxy/recording.h"

static void ask(struct scribe *scribe, const struct scribe_change *change,
                const struct failure *failure, struct rules_decision *decision_out)
{
    const struct request_item *sent = recording_sent(change);
    const struct ledger_held *held =
        change->held ? ledger_held_get(scribe->ledger, change->held) : NULL;
    struct record record = {.topic = STR(PROXY_FLOW), .key = sent->id, .value = change->item->body};
    struct escrow_err ignored;
    struct rules_case subject = {
        .failure = failure,
        .is_delete = sent->op == REQUEST_DELETE,
        .index = sent->index,
        .id = sent->id,
        .pipeline = sent->pipeline,
        .attempts = change->attempts ? change->attempts : 1,
        .age_ms = held ? clock_now_ms() - held->time_ms : 0,
        .record = &record,
        .body = request_document(sent),
    };
    if (subject.body.ptr && doc_load(scribe->recorder.doc, subject.body, &ignored) < 0)
        subject.body = STR_ABSENT;
    recorder_decide(&scribe->recorder, subject, decision_out);
}

void scribe_ask(struct scribe *scribe, const struct scribe_change *change,
                const struct failure *failure, struct rules_decision *decision_out)
{
    scribe->recorder.failures[failure->class]++;
    ask(scribe, change, failure, decision_out);
}

static void store(struct scribe *scribe, struct ledger_held held, struct held_payload payload,
                  const struct failure *failure, const struct rules_decision *decision)
{
    struct buf why = {0};
    if (decision->verb == RULES_RETRY)
        buf_add(&why, STR("it waits for the client to send it again, or for a replay"));
    else if (decision->verb == RULES_RESEND)
        buf_printf(&why, "rule \"%s\" would resend it", decision->rule);
    else
        buf_add(&why, str_of(decision->why));
    payload.why = buf_str(&why);
    uint64_t number = recorder_hold(&scribe->recorder, held, payload, failure)->number;
    if (!held.number && !scribe->first_held)
        scribe->first_held = number;
    buf_free(&why);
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

static void hold(struct scribe *scribe, const struct scribe_change *change,
                 const struct ledger_entry *ack, const struct failure *failure,
                 const struct rules_decision *decision)
{
    const struct request_item *item = change->item;
    struct ledger_entry entry = recording_entry(scribe, change);
    struct escrow_err ignored;
    struct ledger_held held = {
        .key = recording_key(entry.index, item),
        .flow = entry.flow,
        .source = entry.source,
        .index = entry.index,
        .flags = HELD_DIRECT | (item->op == REQUEST_DELETE ? HELD_DELETE : 0) |
                 (item->id.len ? 0 : HELD_NO_ID),
        .attempts = entry.attempts,
        .offset = entry.offset,
        .version = entry.version,
    };
    /* It takes a new number, because the client's latest word on an ID must be replayed last. */
    if (may_be_retry(item, failure))
        held.attempts += twin_supersede(scribe, item, held.key);
    struct held_payload payload = {
        .record.topic = ledger_name_text(scribe->ledger, entry.source),
        .record.offset = entry.offset,
        .record.time_ms = scribe->origin.time_ms ? scribe->origin.time_ms : scribe->now_ms,
        .id = item->id,
        .routing = item->routing,
        .pipeline = item->pipeline,
    };
    guard_store(item, ack, change->unchecked, &payload.record, &scribe->lines);
    held.time_ms = payload.record.time_ms;
    str document = request_document(recording_sent(change));
    if (document.ptr && doc_load(scribe->recorder.doc, document, &ignored) == 0)
        payload.body = doc_text(scribe->recorder.doc);
    store(scribe, held, payload, failure, decision);
}

static void hold_again(struct scribe *scribe, const struct scribe_change *change,
                       const struct failure *failure, const struct rules_decision *decision)
{
    struct ledger_held held = *ledger_held_get(scribe->ledger, change->held);
    struct held_payload payload;
    struct escrow_err ignored;
    held.attempts = change->attempts;
    if (held_load(scribe->ledger, &held, &scribe->payload, &payload, &ignored) == 0)
        store(scribe, held, payload, failure, decision);
}

/* Whether an acknowledged write accounts for the failure, so that nothing is lost with it. */
static bool is_needless(struct scribe *scribe, const struct scribe_change *change,
                        const struct ledger_entry *ack, const struct failure *failure)
{
    const struct request_item *item = change->item;
    bool conflicts = failure->class == FAILURE_CONFLICT;
    /* Such an ID is escrow's own, so the document that has it is this very one. */
    if (change->held && ledger_held_get(scribe->ledger, change->held)->flags & HELD_NO_ID)
        return conflicts;
    if (!ack)
        return false;
    if (guard_is_external(&item->guard))
        return conflicts ? ack->version >= item->guard.number : ack->version > item->guard.number;
    return conflicts && !change->held && item->op == REQUEST_CREATE &&
           !(ack->flags & LEDGER_DELETED);
}

void scribe_fail(struct scribe *scribe, const struct scribe_change *change,
                 const struct failure *failure, const struct rules_decision *decision)
{
    const struct request_item *item = change->item;
    scribe->recorder.failures[failure->class] += !decision;
    if (recording_was_cleared(scribe, change)) {
        scribe->position++;
        return;
    }
    if (failure->class == FAILURE_AUTH && !change->held) {
        recording_drop(scribe, change, STR("the cluster refused it for lack of permission"),
                       SCRIBE_REFUSED);
        return;
    }
    struct ledger_entry ack;
    uint32_t index = recording_name(scribe, &scribe->index, item->index);
    bool acked = item->id.len && recording_find_ack(scribe, ledger_key(index, item->id), &ack);
    if (is_needless(scribe, change, acked ? &ack : NULL, failure)) {
        recording_conclude(scribe, change, (struct scribe_news){.outcome = SCRIBE_SUPERSEDED});
        return;
    }
    struct rules_decision asked;
    if (!decision) {
        ask(scribe, change, failure, &asked);
        decision = &asked;
    }
    if (decision->verb == RULES_DROP) {
        scribe_drop(scribe, change, str_of(decision->why));
        return;
    }
    if (change->held)
        hold_again(scribe, change, failure, decision);
    else
        hold(scribe, change,
             acked && recording_follows(scribe, ack.source, ack.offset, ack.time_ms) ? &ack : NULL,
             failure, decision);
    recording_conclude(scribe, change, (struct scribe_news){.outcome = SCRIBE_HELD});
}
