#include "flow/events.h"

#include "base/mem.h"

/* A range or a repair, which sends what has most likely landed before. */
static bool is_sent_again(const struct change *change)
{
    return CHANGE_EXTRA(change, counts) && !change->held && !CHANGE_EXTRA(change, whole);
}

enum events_step events_prepare(struct parts *parts, const struct change *change)
{
    const struct target *target = change->target;
    bool may_be_there =
        change->must_ask ||
        (!change->asked_ms &&
         (!change->is_read || change->record.offset < change->lane->progress.ask_below));
    if (!may_be_there || !change_creates(&parts->context, change) || CHANGE_EXTRA(change, index) ||
        CHANGE_EXTRA(change, unchecked))
        return EVENTS_SEND;
    if (!targets_know_history(&parts->targets, change->target))
        return EVENTS_WAIT;
    return target->history == TARGET_HAS_ROLLED || (target->is_unseen && is_sent_again(change))
               ? EVENTS_ASK
               : EVENTS_SEND;
}

bool events_may_have_landed(const struct change *change)
{
    const struct lane *lane = change->lane;
    return change->unanswered || is_sent_again(change) ||
           (change->is_read && !lane->is_new && change->record.offset < lane->progress.ask_below);
}

void events_note_unanswered(struct change *change)
{
    change->unanswered = true;
    change->must_ask = true;
    if (change->target->history == TARGET_MAY_ROLL)
        change->target->history_until_ms = 0;
}

static str copy_to(char **at, str text)
{
    str copy = {memcpy(*at, text.ptr, text.len), text.len};
    *at += text.len + 1;
    return copy;
}

struct question events_question(struct parts *parts, const struct change *change)
{
    struct context *context = &parts->context;
    struct ledger_entry ack;
    str index = change->target->address,
        acked_in = is_sent_again(change) && context_find_ack(context, change->key, &ack)
                       ? ledger_name_text(context->ledger, ack.concrete)
                       : STR("");
    struct sought_event *event =
        mem_zalloc(1, sizeof *event + index.len + change->id.len + acked_in.len + 3);
    char *at = (char *)(event + 1);
    event->index = copy_to(&at, index);
    event->id = copy_to(&at, change->id);
    event->acked_in = acked_in.len ? copy_to(&at, acked_in).ptr : NULL;
    event->sent_ms = change->is_read && !change->must_ask
                         ? min_i64(change->lane->opened_ms + context->deadline_ms, context->now_ms)
                         : context->now_ms;
    return (struct question){.time_ms =
                                 record_time(&change->record) ? change->record.time_ms : INT64_MAX,
                             .event = event};
}

void events_take_answer(struct parts *parts, struct change *change, const struct question *question)
{
    const struct sought_event *event = question->event;
    change->asked_ms = parts->context.now_ms;
    change->must_ask = false;
    if (question->answer == ANSWER_STORED)
        settle_ack(parts, change,
                   &(struct bulk_item){
                       .status = 409, .seq_no = event->seq_no, .primary_term = event->primary_term},
                   ledger_name(parts->context.ledger, str_of(event->concrete)));
    else if (question->answer != ANSWER_NEWEST && is_sent_again(change))
        settle_unsent(parts, change,
                      question->answer == ANSWER_RETIRED ? OUTCOME_RETIRED : OUTCOME_UNKNOWN);
}
