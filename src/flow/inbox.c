#include "flow/inbox.h"

/* `packed` is a worker's result, or empty. */
static inline bool take(struct inbox *inbox, struct lane *lane, const struct record *record,
                        str packed)
{
    const struct context *context = &inbox->intake->parts->context;
    const struct origin origin = {
        .lane = lane, .is_read = true, .epoch = lane->progress.epoch, .read_ms = context->now_ms};
    if (share_is_spent(context->share))
        return false;
    if (packed.len) {
        intake_prepared(inbox->intake, record, &origin, packed);
        return true;
    }
    int64_t began = inbox->workers ? workers_begin_timing(inbox->workers) : 0;
    bool is_taken = intake_record(inbox->intake, record, &origin, INTAKE_EVERY_CHANGE);
    if (began)
        workers_end_timing(inbox->workers, began);
    return is_taken;
}

static void pass_on(struct inbox *inbox, struct lane *lane, const struct record *record)
{
    struct work *work = inbox->workers ? workers_add(inbox->workers, record) : NULL;
    if (!work && STAILQ_EMPTY(&lane->inbox) && take(inbox, lane, record, STR_ABSENT))
        return;
    if (!lane->lanes->waiting)
        inbox->moved_ms = inbox->intake->parts->context.now_ms;
    inbox->is_stuck |= !work;
    lane_postpone(lane, record, work);
}

static void end_event(struct inbox *inbox, struct lane *lane)
{
    struct ledger *ledger = inbox->intake->parts->context.ledger;
    struct record event;
    if (!lane->joined.lines)
        return;
    joined_record(&lane->joined, &event);
    lane->joined.lines = inbox->backup_lines = 0;
    lane->dirty = true;
    if (inbox->backup)
        ledger_release(ledger, ledger_held_get(ledger, inbox->backup));
    /* One that was in the ledger must not be missing from the next frame. */
    bool is_taken =
        inbox->backup && STAILQ_EMPTY(&lane->inbox) && take(inbox, lane, &event, STR_ABSENT);
    inbox->backup = 0;
    if (!is_taken)
        pass_on(inbox, lane, &event);
}

void inbox_receive(struct inbox *inbox, struct lane *lane, const struct record *record,
                   enum lane_news news)
{
    if (!inbox->joiner) {
        if (news == LANE_NEW)
            pass_on(inbox, lane, record);
        return;
    }
    if (news == LANE_PASSED)
        return;
    if (!joiner_continues(inbox->joiner, &lane->joined, record))
        end_event(inbox, lane);
    if (news == LANE_SETTLED && !lane->joined.lines)
        return;
    joiner_add(inbox->joiner, &lane->joined, record);
    lane->joined_ms = inbox->intake->parts->context.now_ms;
    if (lane->joined.is_ended)
        end_event(inbox, lane);
}

static void empty(struct inbox *inbox, struct lane *lane, bool waits_for_workers)
{
    struct context *context = &inbox->intake->parts->context;
    for (struct record record; lane_peek(lane, &record);) {
        const struct work *work = STAILQ_FIRST(&lane->inbox)->work;
        str packed = STR_ABSENT;
        if (work && !work_result(work, &packed) && waits_for_workers)
            return;
        if (!take(inbox, lane, &record, packed)) {
            inbox->is_stuck = true;
            return;
        }
        lane_pop(lane);
        inbox->moved_ms = context->now_ms;
        context->moves++;
    }
}

static void time_event(struct inbox *inbox, struct lane *lane, bool is_reading)
{
    const struct context *context = &inbox->intake->parts->context;
    if (!is_reading || lane->state == LANE_CHECKING ||
        (context->source_kind == SOURCE_SHARED && !lane->ended_ms))
        lane->joined_ms = context->now_ms;
    if (lane->state == LANE_BROKEN ||
        context->now_ms - lane->joined_ms > context->flow->multiline->timeout_ms)
        end_event(inbox, lane);
}

void inbox_step(struct inbox *inbox, bool is_reading)
{
    struct lanes *lanes = &inbox->intake->parts->lanes;
    inbox->is_stuck = false;
    for (struct lane *lane = lanes->first; lane && (lanes->waiting || inbox->joiner);
         lane = lane->next) {
        if (lane->joined.lines)
            time_event(inbox, lane, is_reading);
        empty(inbox, lane, true);
    }
}

bool inbox_has_room(const struct inbox *inbox)
{
    return !inbox->intake->parts->lanes.waiting ||
           (inbox->workers && !inbox->is_stuck && !workers_are_full(inbox->workers));
}

void inbox_end_events(struct inbox *inbox)
{
    for (struct lane *lane = inbox->intake->parts->lanes.first; lane && inbox->joiner;
         lane = lane->next)
        end_event(inbox, lane);
}

void inbox_save(struct inbox *inbox)
{
    static const struct failure unfinished = {FAILURE_UNAVAILABLE, .type = "stopped",
                                              .reason = "more lines of the event were awaited"};
    struct parts *parts = inbox->intake->parts;
    struct held_payload payload = {.why = STR("its source cannot be read again")};
    for (struct lane *lane = parts->lanes.first; lane && inbox->intake->backs_up;
         lane = lane->next) {
        if (lane->joined.lines <= inbox->backup_lines)
            continue;
        joined_record(&lane->joined, &payload.record);
        struct ledger_held held = {
            .number = inbox->backup,
            .key = ledger_key_within(0, hash_of(buf_str(&lane->joined.first), 0)),
            .source = lane->source,
            .flags = HELD_WHOLE | HELD_NO_ID,
            .epoch = lane->progress.epoch,
            .offset = lane->joined.offset,
            .time_ms = lane->joined_ms,
            .retry_ms = lane->joined_ms,
            .busy = true,
        };
        inbox->backup = recorder_hold(&parts->recorder, held, payload, &unfinished)->number;
        inbox->backup_lines = lane->joined.lines;
    }
}

void inbox_flush(struct inbox *inbox)
{
    struct parts *parts = inbox->intake->parts;
    parts->context.share = NULL;
    inbox_end_events(inbox);
    for (struct lane *lane = parts->lanes.first; lane; lane = lane->next)
        empty(inbox, lane, false);
}
