#include "outcome/held.h"
#include "proxy/recording.h"

/* A client sends again what it sent last, so only an ID's latest held changes are compared. */
enum {
    TWINS_COMPARED = 32
};

static bool is_same(struct scribe *scribe, const struct ledger_held *held,
                    const struct request_item *item)
{
    struct held_payload payload;
    struct escrow_err ignored;
    if (!item->id.len) /* its key is made of its bytes */
        return item->body.ptr;
    return !(held->flags & HELD_DELETE) == (item->op != REQUEST_DELETE) &&
           held_load(scribe->ledger, held, &scribe->payload, &payload, &ignored) == 0 &&
           str_equal(payload.record.value, item->body);
}

static struct ledger_held *find_twin(struct scribe *scribe, const struct request_item *item,
                                     struct hash key)
{
    const struct ledger_held own = {.key = key,
                                    .version = guard_is_external(&item->guard) ? item->guard.number
                                                                               : INT64_MAX,
                                    .number = scribe->first_held ? scribe->first_held : UINT64_MAX};
    struct ledger_held *held = ledger_held_previous_of(scribe->ledger, key, &own);
    for (int compared = 0; held && held->version == own.version && compared < TWINS_COMPARED;
         held = ledger_held_previous_of(scribe->ledger, key, held)) {
        if (held->flow != scribe->recorder.flow ||
            !recording_follows(scribe, held->source, held->offset, held->time_ms))
            continue;
        if (is_same(scribe, held, item))
            return held;
        compared++;
    }
    return NULL;
}

static void supersede(struct scribe *scribe, struct ledger_held *held)
{
    scribe->recorder.totals.superseded++;
    recording_release(scribe, held);
}

uint32_t twin_supersede(struct scribe *scribe, const struct request_item *item, struct hash key)
{
    struct ledger_held *twin = find_twin(scribe, item, key);
    uint32_t attempts = twin ? twin->attempts : 0;
    if (twin)
        supersede(scribe, twin);
    return attempts;
}

void twin_clear_held(struct scribe *scribe, const struct scribe_change *change, uint32_t index)
{
    const struct request_item *item = change->item;
    struct hash key = recording_key(index, item);
    struct ledger_held *held, *next;
    /* An update clears only itself. A replayed upsert may have become a `create`. */
    if (!item->id.len || item->op == REQUEST_UPDATE ||
        str_starts(item->action, STR("{\"update\""))) {
        if (!change->held)
            twin_supersede(scribe, item, key);
        return;
    }
    for (held = ledger_held_next_of(scribe->ledger, key, NULL); held; held = next) {
        next = ledger_held_next_of(scribe->ledger, key, held);
        bool is_earlier =
            guard_is_external(&item->guard) && held->version != INT64_MAX
                ? held->version <= item->guard.number
            : change->held ? held->number < change->held
                           : recording_follows(scribe, held->source, held->offset, held->time_ms);
        if (is_earlier && held->flow == scribe->recorder.flow && held->number != change->held)
            supersede(scribe, held);
    }
}
