/*
 * Which change an ack is for is told by its version, else by the digest of its body, else by
 * counting. An ack that is known to be one change's is marked LEDGER_MATCHED, and then stands for
 * no other body. Where there is doubt a change counts as missed, since a replay does no harm.
 */
#include "flow/watch/internal.h"

/* A change, in memory or held, as far as matching goes. */
struct expected {
    bool is_delete;
    int64_t version, not_before_ms;
    str body, value;
};

static struct expected expected_of(const struct change *change)
{
    return (struct expected){change->position.is_delete, change->version,
                             change->extra->not_before_ms, change->body, change->record.value};
}

enum fit {
    FIT_NONE,
    FIT_LATER,    /* it is of a later change */
    FIT_POSSIBLE, /* nothing speaks against it */
    FIT_EXACT
};

/* 0 stands for none. */
static uint64_t digest_of(str body)
{
    while (body.len && strchr(" \t\r\n", body.ptr[body.len - 1]))
        body.len--;
    return body.ptr ? hash_of(body, 0).lo | 1 : 0;
}

static bool has_body(const struct ledger_entry *entry, struct expected expected)
{
    return entry->digest && (entry->digest == digest_of(expected.body) ||
                             (expected.value.ptr != expected.body.ptr &&
                              entry->digest == digest_of(expected.value)));
}

/* `entry` is the other shipper's. */
static enum fit fit_of(const struct watch *watch, const struct ledger_entry *entry,
                       struct expected expected)
{
    bool is_delete = entry->flags & LEDGER_DELETED;
    /* A shipper's delete may have any version, and a drop has none. */
    if (watch->context->by_field && !entry->reason.ptr && !expected.is_delete)
        return entry->version > expected.version                  ? FIT_LATER
               : entry->version == expected.version && !is_delete ? FIT_EXACT
                                                                  : FIT_NONE;
    if (is_delete != expected.is_delete)
        return FIT_NONE;
    if (is_delete || has_body(entry, expected))
        return FIT_EXACT;
    return entry->flags & LEDGER_MATCHED || entry->time_ms < expected.not_before_ms ||
                   watch->conf->same_body
               ? FIT_NONE
               : FIT_POSSIBLE;
}

/* Writes an entry back. Its strings are the ledger's own, which do not outlast a call to it. */
static void amend(struct watch *watch, struct ledger_entry entry, uint32_t flags)
{
    struct buf *strings = &watch->strings;
    if ((entry.flags & flags) == flags)
        return;
    entry.flags |= flags;
    strings->len = 0;
    pack_str(strings, entry.id);
    pack_str(strings, entry.routing);
    pack_str(strings, entry.reason);
    struct unpack in = {.rest = buf_str(strings)};
    entry.id = unpack_str(&in);
    entry.routing = unpack_str(&in);
    entry.reason = unpack_str(&in);
    (entry.reason.ptr ? ledger_drop : ledger_ack)(watch->context->ledger, &entry);
}

static bool find(struct watch *watch, struct hash key, bool drop, struct ledger_entry *entry_out)
{
    return (drop ? context_find_drop : context_find_ack)(watch->context, key, entry_out);
}

bool watch_find_latest(struct watch *watch, const struct change *change, bool drop,
                       struct ledger_entry *entry_out)
{
    const struct buf *others = &watch_target(watch, change->target)->others;
    struct hash latest = change->key;
    bool found = find(watch, latest, drop, entry_out);
    int64_t latest_ms = found ? entry_out->time_ms : INT64_MIN;
    for (struct unpack in = {.rest = buf_str(others)}; in.rest.len;) {
        struct hash key = ledger_key(unpack_u32(&in), change->id);
        if (find(watch, key, drop, entry_out) && entry_out->time_ms > latest_ms) {
            latest = key;
            latest_ms = entry_out->time_ms;
        }
    }
    return others->len ? find(watch, latest, drop, entry_out) : found;
}

/* An ack of escrow's own names its record. */
static enum fit fit_of_replayed(const struct watch *watch, const struct ledger_entry *ack,
                                const struct change *change)
{
    if (watch->context->by_field)
        return fit_of(watch, ack, expected_of(change));
    bool is_since =
        ack->source == change->position.lane && ack->time_ms >= change->extra->not_before_ms;
    return !is_since || ack->offset < change->record.offset ? FIT_NONE
           : ack->offset == change->record.offset           ? FIT_EXACT
                                                            : FIT_LATER;
}

static enum outcome outcome_of(const struct ledger_entry *entry, enum fit fit)
{
    return fit == FIT_LATER    ? OUTCOME_SUPERSEDED
           : entry->reason.ptr ? OUTCOME_DROPPED
                               : OUTCOME_ACKED;
}

bool watch_look_up(struct watch *watch, struct change *change)
{
    for (int drop = 0; drop < 2; drop++) {
        struct ledger_entry entry;
        if (!watch_find_latest(watch, change, drop, &entry) ||
            (drop && !(entry.flags & LEDGER_HEARD)))
            continue;
        bool replayed = entry.flow == watch->context->name;
        enum fit fit = replayed ? fit_of_replayed(watch, &entry, change)
                                : fit_of(watch, &entry, expected_of(change));
        if (fit == FIT_NONE)
            continue;
        if (fit == FIT_EXACT && !replayed && !watch->context->by_field)
            amend(watch, entry, LEDGER_MATCHED);
        settle_seen(watch->parts, change, outcome_of(&entry, fit));
        return true;
    }
    return false;
}

static enum fit fit_of_held(struct watch *watch, const struct ledger_entry *entry,
                            const struct ledger_held *held)
{
    struct held_payload payload;
    if (held->busy || held->flow != watch->context->name ||
        held_load(watch->context->ledger, held, &watch->payload, &payload, &watch->context->fatal) <
            0)
        return FIT_NONE;
    return fit_of(watch, entry,
                  (struct expected){held->flags & HELD_DELETE, held->version, 0, payload.body,
                                    payload.record.value});
}

/*
 * Ends the oldest change that fits best; of equals a waiting one, since the shipper has left the
 * held ones behind. True if the entry is thereby used up.
 */
static bool match(struct watch *watch, const struct ledger_entry *entry, struct hash key)
{
    const struct slot *slot = slots_find(&watch->slots, key);
    struct change *change = NULL, *waiting = slot ? slot_oldest(slot) : NULL;
    struct ledger_held *held = NULL, *each = NULL;
    enum fit best = FIT_NONE;
    for (int i = 0; waiting && best != FIT_EXACT && i < WATCH_MAX_COMPARED; i++) {
        enum fit fit = fit_of(watch, entry, expected_of(waiting));
        if (fit > best || fit == FIT_LATER) {
            change = waiting;
            best = fit;
        }
        waiting = change_newer(waiting);
    }
    for (int i = 0; best != FIT_EXACT && i < WATCH_MAX_COMPARED &&
                    (each = ledger_held_next_of(watch->context->ledger, key, each));
         i++) {
        enum fit fit = fit_of_held(watch, entry, each);
        if (fit > best || fit == FIT_LATER) {
            held = each;
            best = fit;
        }
    }
    if (held)
        settle_held(watch->parts, held, outcome_of(entry, best), STR_ABSENT);
    else if (change)
        settle_seen(watch->parts, change, outcome_of(entry, best));
    /* A late ack of a held change may as well be that of a later one, which is yet to be read. */
    return best == FIT_EXACT || (best == FIT_POSSIBLE && !held);
}

void watch_hear(struct watch *watch, const struct watch_news *news)
{
    uint32_t index = ledger_name_find(watch->context->ledger, news->index);
    const struct watched_target *watched = table_get(&watch->targets, watch_key(index));
    if (!watched && news->concrete.ptr)
        watched = table_get(&watch->targets,
                            watch_key(ledger_name_find(watch->context->ledger, news->concrete)));
    if (watched && news->generated)
        log_limited(&watch->no_ids,
                    "flow %s: the shipper lets the cluster make up IDs in %s, and no change can be "
                    "matched to those; have it send each record's ID",
                    watch->context->flow->name, watched->target->text.ptr);
    struct hash key = ledger_key(index, news->id);
    struct ledger_entry stored;
    if (news->generated || !find(watch, key, news->is_drop, &stored))
        return;
    struct ledger_entry heard = {
        .flags = news->is_delete ? LEDGER_DELETED : 0,
        .version = news->version >= 0 ? news->version : stored.version,
        .time_ms = CLOCK_NEVER,
        .digest = digest_of(news->body),
        .reason = news->is_drop ? STR("") : STR_ABSENT,
    };
    bool used = match(watch, &heard, ledger_key(watched ? watched->target->name : index, news->id));
    /* An entry that was heard before is a newer one, which this has not replaced. */
    if (!find(watch, key, news->is_drop, &stored) ||
        (stored.flags & LEDGER_HEARD && stored.digest != heard.digest))
        return;
    stored.digest = heard.digest;
    amend(watch, stored, LEDGER_HEARD | (used ? LEDGER_MATCHED : 0));
}
