/*
 * A watch flow's changes wait here, by ID, for the other shipper's acknowledgement. The ledger has
 * only an ID's latest, so one that came first is looked up, and one that comes later is heard.
 *
 * Which change an ack is for is told by its version, else by the digest of its body, else by
 * counting. An ack that is known to be one change's is marked LEDGER_MATCHED, and then stands for
 * no other body. Where there is doubt a change counts as missed, since a replay does no harm.
 */
#include "flow/watch.h"

#include <inttypes.h>

#include "base/mem.h"
#include "flow/core.h"

#define NAMES_STATE "watch\t%s\t"

enum {
    JUDGE_EVERY_MS = 50,
    PRODUCER_SKEW_MS = 60000,
    MAX_SIGHTINGS = 1024,
    MAX_COMPARED = 64 /* changes of one ID, for one ack */
};

/* When one of a partition's offsets was seen where. Both rise. */
struct sightings {
    struct {
        int64_t time_ms, offset;
    } items[MAX_SIGHTINGS];
    size_t first, count;
};

struct watched_lane {
    struct sightings passed; /* the shipper was past `offset` - 1 by then */
    struct sightings ends;   /* `offset` did not exist yet then */
    int64_t overdue;         /* the deadline is over for all before this offset */
    int64_t not_before_ms;   /* when the record that is read now did not exist yet */
    int64_t committed;
};

/* A target, and the other names of its indices. */
struct watched_target {
    struct target *target;
    struct buf others; /* packed numbers of names */
};

struct watch {
    const struct conf_watch *conf;
    struct table slots;
    struct table lanes, targets; /* by the name's number; a target is also under its other names */
    struct buf owned;            /* each watched_target once */
    size_t waiting;
    int64_t judge_ms;
    struct buf strings, payload;
    struct log_limit no_ids, no_commits;
};

static struct hash number_key(uint32_t name)
{
    return ledger_key(name, STR(""));
}

void watch_free(struct watch *watch)
{
    if (!watch)
        return;
    size_t at = 0;
    for (struct watched_lane *lane; (lane = table_next(&watch->lanes, &at));)
        free(lane);
    struct watched_target **targets = (struct watched_target **)watch->owned.ptr;
    for (size_t i = 0; i < watch->owned.len / sizeof(void *); i++) {
        buf_free(&targets[i]->others);
        free(targets[i]);
    }
    table_free(&watch->slots);
    table_free(&watch->lanes);
    table_free(&watch->targets);
    buf_free(&watch->owned);
    buf_free(&watch->strings);
    buf_free(&watch->payload);
    free(watch);
}

static struct watched_lane *lane_of(struct watch *watch, uint32_t source)
{
    struct watched_lane *lane = table_get(&watch->lanes, number_key(source));
    if (!lane) {
        lane = mem_zalloc(1, sizeof *lane);
        lane->committed = -1;
        table_put(&watch->lanes, number_key(source), lane);
    }
    return lane;
}

static struct watched_target *target_of(struct watch *watch, struct target *target)
{
    struct watched_target *watched = table_get(&watch->targets, number_key(target->name));
    if (!watched || watched->target != target) {
        watched = mem_zalloc(1, sizeof *watched);
        watched->target = target;
        table_put(&watch->targets, number_key(target->name), watched);
        buf_add(&watch->owned, (str){(const char *)&watched, sizeof(void *)});
    }
    return watched;
}

static void add_other_name(struct watch *watch, struct watched_target *watched, uint32_t name)
{
    if (table_get(&watch->targets, number_key(name)))
        return;
    table_put(&watch->targets, number_key(name), watched);
    pack_u32(&watched->others, name);
}

static void load_names(void *arg, str state, str others)
{
    struct flow *flow = arg;
    str index = str_after(state, flow->watch->strings.len);
    struct watched_target *watched = target_of(flow->watch, flow_target(flow, index));
    for (struct unpack in = {.rest = others}; in.rest.len && !in.broken;)
        add_other_name(flow->watch, watched, unpack_u32(&in));
}

void watch_open(struct flow *flow)
{
    struct watch *watch = flow->watch = mem_zalloc(1, sizeof *watch);
    watch->conf = flow->options.flow->watch;
    buf_printf(&watch->strings, NAMES_STATE, flow->options.flow->name);
    ledger_each_state(flow->ledger, buf_str(&watch->strings), load_names, flow);
}

/* They are stored, so that an import knows them without the cluster. */
void watch_note_names(struct flow *flow, struct target *target, str answer)
{
    static const char *const lists[][2] = {
        {"indices", "aliases"}, {"aliases", "indices"}, {"data_streams", "backing_indices"}};
    struct watched_target *watched = target_of(flow->watch, target);
    size_t known = watched->others.len;
    json_t *found = json_loadb(answer.ptr, answer.len, 0, NULL);
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const json_t *names =
            json_object_get(json_array_get(json_object_get(found, lists[i][0]), 0), lists[i][1]);
        for (size_t j = 0; json_is_string(json_array_get(names, j)); j++)
            add_other_name(
                flow->watch, watched,
                ledger_name(flow->ledger, str_of(json_string_value(json_array_get(names, j)))));
    }
    json_decref(found);
    if (watched->others.len == known)
        return;
    char *state = mem_printf(NAMES_STATE "%s", flow->options.flow->name, target->text.ptr);
    ledger_state_put(flow->ledger, str_of(state), buf_str(&watched->others));
    free(state);
}

/* When there is no room the newest is replaced, which only makes what follows from it later. */
static void sight(struct sightings *seen, int64_t time_ms, int64_t offset, bool keep_first)
{
    size_t last = (seen->first + seen->count + MAX_SIGHTINGS - 1) % MAX_SIGHTINGS;
    if (seen->count && offset < seen->items[last].offset)
        seen->count = 0;
    bool same = seen->count && offset == seen->items[last].offset;
    if (same && keep_first)
        return;
    if (!same && seen->count < MAX_SIGHTINGS)
        last = (seen->first + seen->count++) % MAX_SIGHTINGS;
    seen->items[last].time_ms = time_ms;
    seen->items[last].offset = offset;
}

static void pass_sighting(struct sightings *seen)
{
    seen->first = (seen->first + 1) % MAX_SIGHTINGS;
    seen->count--;
}

void watch_note_offsets(struct flow *flow, const struct watch_offsets *offsets)
{
    struct watched_lane *lane =
        lane_of(flow->watch, ledger_name(flow->ledger, str_of(offsets->lane)));
    /* What retention has removed, the shipper will never read. */
    int64_t passed = offsets->committed > offsets->low ? offsets->committed : offsets->low;
    /* An offset past the end is of a topic that has been rebuilt since. */
    if (passed > offsets->high)
        passed = offsets->low;
    lane->committed = offsets->committed;
    lane->overdue = clock_earlier(lane->overdue, passed);
    if (passed > lane->overdue)
        sight(&lane->passed, offsets->answered_ms, passed, true);
    else
        lane->passed.count = 0;
    sight(&lane->ends, offsets->asked_ms, offsets->high, false);
}

/* An ack from before this is of an earlier change. A producer's clock is trusted only roughly. */
static int64_t not_before_ms(struct flow *flow, const struct change *change)
{
    if (!change->origin.lane)
        return change->origin.read_ms;
    struct watched_lane *lane = lane_of(flow->watch, change->origin.source);
    struct sightings *ends = &lane->ends;
    for (; ends->count && ends->items[ends->first].offset <= change->record.offset;
         pass_sighting(ends))
        lane->not_before_ms = ends->items[ends->first].time_ms;
    int64_t by_record = clock_earlier(change->record.time_ms, flow->now_ms) - PRODUCER_SKEW_MS;
    return by_record > lane->not_before_ms ? by_record : lane->not_before_ms;
}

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

/* The ID's latest ack or drop, under any name of its index. */
static bool find_latest(struct flow *flow, const struct change *change, bool drop,
                        struct ledger_entry *entry_out)
{
    const struct buf *others = &target_of(flow->watch, change->target)->others;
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

/* True if what the ledger has already ends the change. Only a drop that was heard was meant. */
static bool look_up(struct flow *flow, struct change *change)
{
    for (int drop = 0; drop < 2; drop++) {
        struct ledger_entry entry;
        if (!find_latest(flow, change, drop, &entry) || (drop && !(entry.flags & LEDGER_HEARD)))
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

static bool is_passed(struct flow *flow, const struct change *change)
{
    return change->record.offset < lane_of(flow->watch, change->origin.source)->committed;
}

void watch_forget(struct flow *flow, struct change *change)
{
    struct slot *slot = change->slot;
    order_remove(change);
    change->slot = NULL;
    change->watched = false;
    flow->watch->waiting--;
    if (!slot->newest) {
        table_remove(&flow->watch->slots, slot->key);
        free(slot);
    }
}

static bool is_held_by_shipper(struct flow *flow, const struct change *change)
{
    for (struct ledger_held *held = NULL;
         (held = ledger_held_next_of(flow->ledger, change->key, held));)
        if (held->flow != flow->name)
            return true;
    return false;
}

/* No replay has looked in the topic first, so it may replace only what is known to be older. */
static void resend(struct flow *flow, struct change *change, const struct failure *failure,
                   const struct rules_decision *decision)
{
    struct ledger_entry ack;
    if ((change->guarded || change_is(change, HELD_DELETE)) &&
        find_latest(flow, change, false, &ack)) {
        bool is_older = ack.flow == flow->name ? ack.source == change->origin.source
                                               : ack.time_ms < change->not_before_ms;
        if (!is_older) {
            outcome_hold(flow, change, failure,
                         "a rule would resend it, but the stored document may be newer", 0);
            return;
        }
        if (change->guarded && ack.version > 0 && !(ack.flags & LEDGER_DELETED))
            change->origin.floor = ack.version;
    }
    if (decision->body.ptr)
        change_set_body(flow, change, decision->body);
    decide_redirect(change, decision);
    order_add(flow, change);
}

static void miss(struct flow *flow, struct change *change)
{
    struct failure failure = {0};
    struct rules_decision decision;
    if (is_held_by_shipper(flow, change))
        failure_set(&failure, FAILURE_MISSED, "refused",
                    "the cluster refused a write of this ID by the shipper, which is held too");
    else
        failure_set(&failure, FAILURE_MISSED, "unacknowledged",
                    "group %s has passed it, and no acknowledgement was seen",
                    flow->watch->conf->group);
    decide_ask(flow,
               &(struct rules_case){
                   .failure = &failure,
                   .is_delete = change_is(change, HELD_DELETE),
                   .index = change->target->text,
                   .id = change->id,
                   .pipeline = change->pipeline,
                   .attempts = ++change->origin.attempts,
                   .age_ms = flow->now_ms - change->origin.read_ms,
                   .record = &change->record,
                   .body = change->body,
               },
               &decision);
    if (change->watched)
        watch_forget(flow, change);
    if (decision.verb == RULES_RESEND)
        resend(flow, change, &failure, &decision);
    else
        decide_apply(flow, change, &failure, &decision);
    failure_clear(&failure);
}

/* A tombstone has no version field. It goes above the ID's changes that have no ack, if any. */
static int64_t version_after(struct flow *flow, const struct slot *slot)
{
    int64_t last = slot->newest ? slot->newest->version : -1;
    for (struct ledger_held *held = NULL;
         (held = ledger_held_next_of(flow->ledger, slot->key, held));)
        if (held->flow == flow->name && held->version > last && held->version < INT64_MAX)
            last = held->version;
    return last < 0 ? -1 : last + 1;
}

void watch_add(struct flow *flow, struct change *change)
{
    struct watch *watch = flow->watch;
    struct slot *slot = table_get(&watch->slots, change->key);
    change->not_before_ms = not_before_ms(flow, change);
    change->origin.floor = 0;
    /* A held change that tries again, or is inherited, has had its deadline. */
    if (!change->origin.lane) {
        if (!look_up(flow, change))
            miss(flow, change);
        return;
    }
    if (!slot) {
        slot = mem_zalloc(1, sizeof *slot);
        slot->key = change->key;
        table_put(&watch->slots, change->key, slot);
    }
    if (change->version < 0)
        change->version = version_after(flow, slot);
    order_link(flow, slot, change);
    change->watched = true;
    watch->waiting++;
    /* Its body may be that of an old ack, and the shipper have the changes between still to write.
     */
    if (!change->older || is_passed(flow, change))
        look_up(flow, change);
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
    for (int i = 0; waiting && best != FIT_EXACT && i < MAX_COMPARED; i++) {
        enum fit fit = fit_of(flow, entry, expected_of(waiting));
        if (fit > best || fit == FIT_LATER) {
            change = waiting;
            best = fit;
        }
        waiting = waiting->newer;
    }
    for (int i = 0; best != FIT_EXACT && i < MAX_COMPARED &&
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
    const struct watched_target *watched = table_get(&watch->targets, number_key(index));
    if (!watched && news->concrete.ptr)
        watched =
            table_get(&watch->targets, number_key(ledger_name_find(flow->ledger, news->concrete)));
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

static void judge_lane(struct flow *flow, struct lane *lane)
{
    struct watch *watch = flow->watch;
    struct watched_lane *watched = lane_of(watch, lane->source);
    struct sightings *passed = &watched->passed;
    for (; passed->count &&
           passed->items[passed->first].time_ms + watch->conf->deadline_ms <= flow->now_ms;
         pass_sighting(passed))
        watched->overdue = passed->items[passed->first].offset;
    struct change *change = lane->first;
    for (struct change *next; change && change->record.offset < watched->overdue; change = next) {
        next = change->after;
        if (!change->watched)
            continue;
        struct change *newest = change->slot->newest;
        bool has_company = change->older || change->newer;
        bool ended = (newest != change && is_passed(flow, newest) && look_up(flow, newest)) ||
                     look_up(flow, change);
        if (!ended)
            miss(flow, change);
        else if (has_company)
            next = lane->first; /* others of the ID may have ended with it */
    }
    if (!change)
        return;
    /* Waiting out a deadline is progress; waiting for the shipper is not. */
    if (passed->count) {
        flow->moves++;
        return;
    }
    snprintf(flow->trouble.text, sizeof flow->trouble.text,
             "the shipper's group %s has not passed offset %" PRId64 " of %s", watch->conf->group,
             change->record.offset, lane->name);
    if (watched->committed < 0 &&
        flow->now_ms - change->origin.read_ms > watch->conf->deadline_ms + PRODUCER_SKEW_MS)
        log_limited(&watch->no_commits,
                    "flow %s: group %s has no offset for %s, so nothing can be found missing; is "
                    "that the shipper's group?",
                    flow->options.flow->name, watch->conf->group, lane->name);
}

void watch_step(struct flow *flow)
{
    struct watch *watch = flow->watch;
    /* Until the cluster has said what the index is also called, an ack might be overlooked. */
    if (flow->now_ms < watch->judge_ms || flow->frozen || flow->draining || flow->stopping ||
        flow->unchecked)
        return;
    watch->judge_ms = flow->now_ms + JUDGE_EVERY_MS;
    for (struct lane *lane = flow->lanes; lane; lane = lane->next_lane) {
        if (lane->first && lane->first->watched &&
            flow->now_ms >= lane->first->target->check_due_ms)
            batch_check_target(flow, lane->first->target);
        judge_lane(flow, lane);
    }
}

size_t watch_waiting(const struct flow *flow)
{
    return flow->watch ? flow->watch->waiting : 0;
}

const struct slot *watch_slot(const struct flow *flow, struct hash key)
{
    return flow->watch ? table_get(&flow->watch->slots, key) : NULL;
}
