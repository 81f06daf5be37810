/* It knows the records and what the cluster stores, and nothing of versions or of escrow. */
#include "sim.h"

struct document *oracle_document(struct world *world, int number)
{
    const struct key *key = &world->keys[number];
    char *id = world->kind == WITH_UNCHANGED ? mem_printf("%d:%d", key->index, number)
               : world->kind == WITH_ROWS    ? mem_printf("%d", number)
                                             : mem_text(buf_str(&key->bytes));
    struct document *document =
        cluster_document(world, key->index ? STR("index1") : STR("index0"), str_of(id));
    free(id);
    return document;
}

/* Whether it says anything of its document, and the log still does. */
static bool counts(const struct event *event)
{
    return event->flaw != NOT_JSON && !event->vanished;
}

/*
 * In a partition the later is the newer. Across partitions, one that is the last of its key there
 * and is dated after all of the key's in the other; or else both are right.
 */
static bool is_newer(const struct world *world, const struct event *a, const struct event *b)
{
    if (!counts(a) || world->kind == BY_POSITION)
        return false;
    if (a->partition == b->partition)
        return a->serial > b->serial;
    bool by_time = a->is_dated, by_rev = world->kind == BY_FIELD && !a->is_delete;
    for (const struct event *each = world->keys[a->key].newest; each; each = each->previous) {
        if (each->partition == a->partition && each->serial > a->serial && counts(each))
            return false;
        if (each->partition == b->partition) {
            by_time &= each->is_dated && each->time_ms < a->time_ms;
            by_rev &= !each->is_delete && each->serial < a->serial;
        }
    }
    return world->kind == BY_FIELD ? by_rev || (by_time && a->serial > b->serial) : by_time;
}

bool oracle_is_superseded(const struct world *world, const struct event *event)
{
    for (const struct event *each = world->keys[event->key].newest; each; each = each->previous)
        if (is_newer(world, each, event))
            return true;
    return false;
}

/*
 * With a version field only times place a delete among other partitions' writes. A wrong clock can
 * put it after a write that is, by way of another, newer than it.
 */
static bool is_in_ring(const struct world *world, const struct event *delete)
{
    const struct event *newest = world->keys[delete->key].newest;
    for (const struct event *last = newest; world->kind == BY_FIELD && last != delete;
         last = last->previous) {
        if (last->is_delete || last->partition == delete->partition ||
            (last->is_dated && last->time_ms > delete->time_ms))
            continue;
        for (const struct event *between = last; between != delete; between = between->previous)
            if (is_newer(world, last, between) && is_newer(world, between, delete))
                return true;
    }
    return false;
}

/* Whether a delete below that serial may stand between `before` and `after`; either may be NULL. */
static bool has_delete_between(const struct world *world, int key, int below,
                               const struct event *before, const struct event *after)
{
    for (const struct event *each = world->keys[key].newest; each; each = each->previous)
        if (each->is_delete && !each->is_half && each->serial < below &&
            !(before && is_newer(world, before, each) && !is_in_ring(world, each)) &&
            !(after && is_newer(world, each, after)))
            return true;
    return false;
}

/* Compaction has removed it for later records, and the log has lost all of those. */
static bool is_lost_by_compaction(const struct world *world, const struct event *event)
{
    for (const struct event *each = world->keys[event->key].newest; each != event;
         each = each->previous)
        if (each->partition == event->partition && !each->vanished && !each->compacted)
            return false;
    return event->compacted;
}

/* When `event` was asked about, `written` was not the last of its partition, and so had no say. */
static bool was_cut_meanwhile(const struct world *world, const struct event *written,
                              const struct event *event)
{
    for (const struct event *each = world->keys[written->key].newest; each != written;
         each = each->previous)
        if (each->partition == written->partition && each->partition != event->partition &&
            each->vanished && world->now_ms - each->vanished_ms < FRESH_MS)
            return true;
    return false;
}

static bool may_follow(const struct world *world, const struct event *written,
                       const struct event *event)
{
    return is_lost_by_compaction(world, written) || !is_newer(world, written, event) ||
           was_cut_meanwhile(world, written, event);
}

/* Whether another shard has had a write that `event`, which may be NULL, is not newer than. */
static bool has_moved(const struct world *world, const struct document *document,
                      const struct event *event)
{
    const struct document *first = document - document->shard;
    for (const struct document *each = first; each < first + SHARDS; each++)
        if (each != document && each->written &&
            !(event && counts(each->written) && is_newer(world, event, each->written)))
            return true;
    return false;
}

/* Another host's sweep for another partition may take a write that is not acked yet. */
static bool meets_sweep(const struct world *world, const struct event *written)
{
    for (const struct event *each = written; each; each = each->previous)
        if (each->partition != written->partition)
            return world->kind == WITH_MOVES && world->host_count > 1 && !written->is_acked;
    return false;
}

/* While a document moves it has two copies. Once that is acked, no older one may appear. */
static void check_other_shards(struct world *world, const struct document *document,
                               const struct event *event)
{
    const struct document *first = document - document->shard;
    for (const struct document *each = first; each < first + SHARDS; each++)
        REQUIRE(world,
                !each->written || !each->written->is_acked ||
                    may_follow(world, each->written, event),
                "n=%d appears after n=%d", event->serial, each->written->serial);
}

void oracle_check_step(struct world *world, const struct document *document,
                       const struct event *event)
{
    const struct event *written = document->written;
    if (world->kind == BY_POSITION || (!event && !document->event))
        return;
    if (!event) {
        REQUIRE(world,
                has_delete_between(world, written->key, MOST_EVENTS, written, NULL) ||
                    is_lost_by_compaction(world, written) || has_moved(world, document, written) ||
                    meets_sweep(world, written),
                "n=%d is deleted by an older change", written->serial);
        return;
    }
    REQUIRE(world, !written || may_follow(world, written, event), "n=%d overwrites n=%d",
            event->serial, written->serial);
    check_other_shards(world, document, event);
    if (document->deleted_ms && !has_moved(world, document, NULL))
        REQUIRE(world, has_delete_between(world, event->key, document->deleted_by, NULL, event),
                "n=%d revives a deleted document", event->serial);
}

static bool is_blocked(const struct world *world, int key)
{
    return world->cluster.blocked && world->keys[key].index == 1;
}

/* Whether compaction has taken an earlier change of its partition that had a later time. */
static bool has_lost_later_time(const struct event *event)
{
    for (const struct event *each = event->previous; each; each = each->previous)
        if (each->compacted && each->partition == event->partition &&
            (!event->is_dated || each->time_ms > event->time_ms))
            return true;
    return false;
}

/* Whether a lost record left no trace: compaction could have done the same. */
static bool looks_compacted(const struct world *world, const struct event *lost, int64_t offset)
{
    bool has_later = lost->is_delete;
    for (const struct event *each = world->events; each < world->events + world->event_count;
         each++)
        if (each->partition == lost->partition &&
            (each->serial > lost->serial || !lost->vanished)) {
            if (each->offset == offset && !each->compacted && !each->vanished)
                return false;
            has_later |= each->key == lost->key && each->offset > offset;
        }
    return has_later;
}

/* Whether it took the place of a lost record, in a cut that nothing could show. */
static bool is_hidden(const struct world *world, const struct event *event)
{
    bool hidden = event->offset < world->partitions[event->partition].unanchored;
    for (const struct event *lost = world->events; world->compacts && lost < event; lost++)
        hidden |= lost->vanished && lost->partition == event->partition &&
                  lost->offset >= event->offset - MOST_MARKERS &&
                  looks_compacted(world, lost, lost->offset);
    return event->refills && hidden;
}

/* One of the changes that nothing supersedes is in force, or held. */
static void check_key(struct world *world, int number, const bool *is_held)
{
    const struct document *first = oracle_document(world, number), *document = first;
    int copies = 0;
    for (const struct document *each = first; each < first + SHARDS; each++) {
        copies += each->event != NULL;
        document = each->event ? each : document;
    }
    const struct event *stored = document->event, *wanted = NULL;
    bool spans = false, has_lost = false, has_lost_top = false, has_fast_delete = false;
    bool has_delete = false, lacks_time = false, was_thinned = false;
    for (const struct event *each = world->keys[number].newest; each; each = each->previous) {
        spans |= each->partition != world->keys[number].newest->partition;
        has_lost |= each->vanished || is_hidden(world, each);
        has_delete |= each->is_delete;
        lacks_time |= !each->is_dated;
        was_thinned |= each->compacted && !each->is_partial;
        bool is_fast = !each->is_dated && each->time_ms > 0 && each->time_ms < 2 * world->now_ms;
        /* A move is a delete on the other shards. */
        has_fast_delete |= is_fast && (each->is_delete || copies > 1);
        has_lost_top |= !each->compacted && has_lost_later_time(each);
    }
    /*
     * The limits of docs/guarantees.md. A change in another partition may have been let go of for
     * one that the log then lost, and a delete that is dated ahead can be undone. A tombstone has
     * no version field, so only times place it among other partitions' writes.
     */
    if (spans && (has_lost || has_lost_top || has_fast_delete ||
                  (world->kind == BY_FIELD && has_delete && lacks_time)))
        return;
    REQUIRE(world,
            !stored || (stored->is_partial && (spans || has_lost || was_thinned)) ||
                str_equal(buf_str(&document->body), buf_str(&stored->body)),
            "n=%d is stored as %.*s", stored->serial, STR_ARG(buf_str(&document->body)));
    for (const struct event *event = world->keys[number].newest; event; event = event->previous) {
        if (event->flaw == NOT_JSON || (oracle_is_superseded(world, event) &&
                                        !(event->is_delete && !stored && is_in_ring(world, event))))
            continue;
        if (is_held[event->serial] || (event->is_delete ? !stored : event == stored && copies == 1))
            return;
        /* What it superseded may have been let go of before it vanished. */
        if ((event->vanished || is_hidden(world, event)) && world->kind != BY_POSITION && !wanted)
            return;
        wanted = wanted || event->vanished ? wanted : event;
    }
    REQUIRE(world, !wanted, "%s has n=%d in %d copies, and should have n=%d%s",
            buf_text(&world->keys[number].bytes), stored ? stored->serial : -1, copies,
            wanted->serial, wanted->is_delete ? ", a delete" : "");
}

void oracle_check_end(struct world *world, const bool *is_held)
{
    int copies[MOST_EVENTS] = {0};
    size_t at = 0;
    for (const struct document *document; (document = table_next(&world->cluster.documents, &at));)
        if (document->event)
            copies[document->event->serial]++;
    for (int i = 0; i < world->event_count; i++) {
        const struct event *event = &world->events[i];
        if (event->vanished || event->compacted || is_hidden(world, event) ||
            is_blocked(world, event->key))
            continue;
        if (event->is_detoured)
            REQUIRE(world, !copies[i] && !is_held[i], "n=%d is not dropped", i);
        else if (world->kind == BY_POSITION)
            REQUIRE(world, event->lands ? copies[i] == 1 : is_held[i],
                    "n=%d is stored %d times and not held", i, copies[i]);
        else if (event->flaw == NOT_JSON && event == world->keys[event->key].newest)
            REQUIRE(world, is_held[i] || event->previous, "n=%d is neither stored nor held", i);
    }
    for (int i = 0; world->kind != BY_POSITION && i < world->key_count; i++)
        if (!is_blocked(world, i))
            check_key(world, i, is_held);
}
