/*
 * Which change an ack is for is told by its version, else by the digest of its body, else by
 * counting. An ack that is known to be one change's is marked LEDGER_MATCHED, and then stands for
 * no other body. Where there is doubt a change counts as missed, since a replay does no harm.
 */
#include "flow/watching.h"

/* A change, in memory or held, as far as matching goes. */
struct expected {
    bool is_delete;
    int64_t version, not_before_ms;
    str body, value;
};

static struct expected expected_of(const struct change *change)
{
    return (struct expected){change_is(change, HELD_DELETE), change->version, change->not_before_ms,
                             change->body, change->record.value};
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
static enum fit fit_of(const struct flow *flow, const struct ledger_entry *entry,
                       struct expected expected)
{
    bool is_delete = entry->flags & LEDGER_DELETED;
    /* A shipper's delete may have any version, and a drop has none. */
    if (flow->own_versions && !entry->reason.ptr && !expected.is_delete)
        return entry->version > expected.version                  ? FIT_LATER
               : entry->version == expected.version && !is_delete ? FIT_EXACT
                                                                  : FIT_NONE;
    if (is_delete != expected.is_delete)
        return FIT_NONE;
    if (is_delete || has_body(entry, expected))
        return FIT_EXACT;
    return entry->flags & LEDGER_MATCHED || entry->time_ms < expected.not_before_ms ||
                   flow->watch->conf->same_body
               ? FIT_NONE
               : FIT_POSSIBLE;
}

/* Writes an entry back. Its strings are the ledger's own, which do not outlast a call to it. */
static void amend(struct flow *flow, struct ledger_entry entry, uint32_t flags)
{
    struct buf *strings = &flow->watch->strings;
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
    (entry.reason.ptr ? ledger_drop : ledger_ack)(flow->ledger, &entry);
}

static bool find(struct flow *flow, struct hash key, bool drop, struct ledger_entry *entry_out)
{
    struct escrow_err err;
    int found = (drop ? ledger_find_drop : ledger_find_ack)(flow->ledger, key, entry_out, &err);
    if (found < 0)
        flow->fatal = err;
    return found > 0;
}

bool watch_find_latest(struct flow *flow, const struct change *change, bool drop,
                       struct ledger_entry *entry_out)
{
    const struct buf *others = &watch_target(flow->watch, change->target)->others;
    struct hash latest = change->key;
    bool found = find(flow, latest, drop, entry_out);
    int64_t latest_ms = found ? entry_out->time_ms : INT64_MIN;
    for (struct unpack in = {.rest = buf_str(others)}; in.rest.len;) {
        struct hash key = ledger_key(unpack_u32(&in), change->id);
        if (find(flow, key, drop, entry_out) && entry_out->time_ms > latest_ms) {
            latest = key;
            latest_ms = entry_out->time_ms;
        }
    }
    return others->len ? find(flow, latest, drop, entry_out) : found;
}

/* An ack of escrow's own names its record. */
static enum fit fit_of_replayed(const struct flow *flow, const struct ledger_entry *ack,
                                const struct change *change)
{
    if (flow->own_versions)
        return fit_of(flow, ack, expected_of(change));
    bool is_since = ack->source == change->origin.source && ack->time_ms >= change->not_before_ms;
    return !is_since || ack->offset < change->record.offset ? FIT_NONE
           : ack->offset == change->record.offset           ? FIT_EXACT
                                                            : FIT_LATER;
}

static enum job_outcome outcome_of(const struct ledger_entry *entry, enum fit fit)
{
    return fit == FIT_LATER ? JOB_SUPERSEDED : entry->reason.ptr ? JOB_DROPPED : JOB_ACKED;
}

bool watch_look_up(struct flow *flow, struct change *change)
{
    for (int drop = 0; drop < 2; drop++) {
        struct ledger_entry entry;
        if (!watch_find_latest(flow, change, drop, &entry) ||
            (drop && !(entry.flags & LEDGER_HEARD)))
            continue;
        bool replayed = entry.flow == flow->name;
        enum fit fit = replayed ? fit_of_replayed(flow, &entry, change)
                                : fit_of(flow, &entry, expected_of(change));
        if (fit == FIT_NONE)
            continue;
        if (fit == FIT_EXACT && !replayed && !flow->own_versions)
            amend(flow, entry, LEDGER_MATCHED);
        outcome_witness(flow, change, outcome_of(&entry, fit));
        return true;
    }
    return false;
}

static enum fit fit_of_held(struct flow *flow, const struct ledger_entry *entry,
                            const struct ledger_held *held)
{
    struct held_payload payload;
    if (held->busy || held->flow != flow->name ||
        held_load(flow->ledger, held, &flow->watch->payload, &payload, &flow->fatal) < 0)
        return FIT_NONE;
    return fit_of(flow, entry,
                  (struct expected){held->flags & HELD_DELETE, held->version, 0, payload.body,
                                    payload.record.value});
}

/*
 * Ends the oldest change that fits best; of equals a waiting one, since the shipper has left the
 * held ones behind. True if the entry is thereby used up.
 */
static bool match(struct flow *flow, const struct ledger_entry *entry, struct hash key)
{
    const struct slot *slot = table_get(&flow->watch->slots, key);
    struct change *change = NULL, *waiting = slot ? slot->oldest : NULL;
    struct ledger_held *held = NULL, *each = NULL;
    enum fit best = FIT_NONE;
    for (int i = 0; waiting && best != FIT_EXACT && i < WATCH_MAX_COMPARED; i++) {
        enum fit fit = fit_of(flow, entry, expected_of(waiting));
        if (fit > best || fit == FIT_LATER) {
            change = waiting;
            best = fit;
        }
        waiting = waiting->newer;
    }
    for (int i = 0; best != FIT_EXACT && i < WATCH_MAX_COMPARED &&
                    (each = ledger_held_next_of(flow->ledger, key, each));
         i++) {
        enum fit fit = fit_of_held(flow, entry, each);
        if (fit > best || fit == FIT_LATER) {
            held = each;
            best = fit;
        }
    }
    if (held)
        outcome_witness_held(flow, held, outcome_of(entry, best));
    else if (change)
        outcome_witness(flow, change, outcome_of(entry, best));
    /* A late ack of a held change may as well be that of a later one, which is yet to be read. */
    return best == FIT_EXACT || (best == FIT_POSSIBLE && !held);
}

void watch_hear(struct flow *flow, const struct watch_news *news)
{
    struct watch *watch = flow->watch;
    uint32_t index = ledger_name_find(flow->ledger, news->index);
    const struct watched_target *watched = table_get(&watch->targets, watch_key(index));
    if (!watched && news->concrete.ptr)
        watched =
            table_get(&watch->targets, watch_key(ledger_name_find(flow->ledger, news->concrete)));
    if (watched && news->generated)
        log_limited(&watch->no_ids,
                    "flow %s: the shipper lets the cluster make up IDs in %s, and no change can be "
                    "matched to those; have it send each record's ID",
                    flow->options.flow->name, watched->target->text.ptr);
    struct hash key = ledger_key(index, news->id);
    struct ledger_entry stored;
    if (news->generated || !find(flow, key, news->is_drop, &stored))
        return;
    struct ledger_entry heard = {
        .flags = news->is_delete ? LEDGER_DELETED : 0,
        .version = news->version >= 0 ? news->version : stored.version,
        .time_ms = CLOCK_NEVER,
        .digest = digest_of(news->body),
        .reason = news->is_drop ? STR("") : STR_ABSENT,
    };
    bool used = match(flow, &heard, ledger_key(watched ? watched->target->name : index, news->id));
    /* An entry that was heard before is a newer one, which this has not replaced. */
    if (!find(flow, key, news->is_drop, &stored) ||
        (stored.flags & LEDGER_HEARD && stored.digest != heard.digest))
        return;
    stored.digest = heard.digest;
    amend(flow, stored, LEDGER_HEARD | (used ? LEDGER_MATCHED : 0));
}
