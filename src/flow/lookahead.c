#include "flow/lookahead.h"

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "flow/held.h"
#include "flow/progress.h"
#include "map/map.h"
#include "source/reader.h"

/* The latest that one partition was read to have of an identity. */
struct sighting {
    struct sighting *next; /* of the same identity */
    uint32_t source;
    int64_t offset,
        version; /* of what goes by position: all changes, or with a version field the deletes */
    int64_t own_version; /* of the writes, with a version field */
};

/* What this ledger knows of a partition. */
struct lane_view {
    struct reader_partition *partition;
    int64_t seen_from, next;
};

struct search {
    const struct conf *conf;
    const struct conf_flow *flow;
    struct ledger *ledger;
    struct ledger_held *const *held;
    size_t count;
    enum lookahead_verdict *verdicts;
    struct map *map;
    struct buf payload;
    /* Of each identity in question, its sightings; the last is `none`. */
    struct table sightings;
    struct sighting none;
    struct escrow_err *err;
};

/* The offset from which this ledger has seen all that any host has delivered, or INT64_MAX. */
static int64_t seen_from(const struct progress *progress, bool known,
                         const struct source_commit *commit)
{
    if (commit->offset < 0)
        return known ? progress->seen_from : 0;
    /* A ledger that was restored from a backup has the owner's token, but is behind the commit. */
    bool ours = known && commit->offset <= progress->next &&
                (commit->clock < 0 || commit->owner == progress->owner);
    return ours ? progress->seen_from : INT64_MAX;
}

static void note_sighting(struct search *search, struct hash key, uint32_t source,
                          const struct mapped *mapped, int64_t offset, int64_t version)
{
    struct sighting *first = table_get(&search->sightings, key), *sighting = first;
    if (!first)
        return;
    while (sighting->next && sighting->source != source)
        sighting = sighting->next;
    if (!sighting->next) {
        sighting = mem_alloc(sizeof *sighting);
        *sighting = (struct sighting){first, source, INT64_MIN, INT64_MIN, INT64_MIN};
        table_put(&search->sightings, key, sighting);
    }
    if (!search->flow->version_field || mapped->is_delete) {
        sighting->offset = offset > sighting->offset ? offset : sighting->offset;
        sighting->version = version > sighting->version ? version : sighting->version;
    } else if (mapped->version > sighting->own_version) {
        sighting->own_version = mapped->version;
    }
}

static int visit(void *arg, const struct reader_partition *partition, const struct record *record,
                 int64_t version)
{
    struct search *search = arg;
    struct mapped mapped;
    size_t count =
        map_record_waiting(search->map, record, search->conf->elastic.give_up_ms, search->err);
    for (size_t i = 0; i < count; i++) {
        map_change(search->map, i, &mapped);
        if (lookahead_settles(&mapped))
            note_sighting(search,
                          ledger_key(ledger_name_find(search->ledger, mapped.index), mapped.id),
                          ledger_name_find(search->ledger, str_of(partition->name)), &mapped,
                          record->offset, version);
    }
    return count ? 0 : -1;
}

static bool is_later(const struct search *search, const struct sighting *sighting,
                     const struct ledger_held *held)
{
    if (sighting->own_version > held->version)
        return true;
    if (sighting->source == held->source)
        return sighting->offset > held->offset;
    return !search->flow->version_field && sighting->version > held->version;
}

static struct hash source_key(uint32_t source)
{
    return hash_of(STR(""), source);
}

/* Takes in what must be read for a held change, and notes if retention has put it beyond knowing.
 */
static void plan_one(const struct search *search, const struct lane_view *view, size_t i)
{
    struct reader_partition *partition = view->partition;
    int64_t offset = search->held[i]->offset;
    /* Another shipper may be ahead of a watch flow, so all that is retained is read. */
    if (offset >= view->seen_from && !search->flow->watch)
        return;
    if (offset + 1 < partition->low && (offset < view->seen_from || view->next < partition->low))
        search->verdicts[i] = LOOKAHEAD_UNKNOWN;
    partition->from =
        clock_earlier(partition->from, offset < partition->low ? partition->low : offset);
}

/* Narrows the partitions to what must be read. 1 when anything is left. */
static int plan(const struct search *search, struct reader *reader)
{
    /* Newer than the reader's commits: the daemon may have made those since the caller's snapshot.
     */
    struct ledger_options options = {.mode = LEDGER_READ, .no_held = true};
    struct ledger *latest = ledger_open(&search->conf->ledger, &options, search->err);
    if (!latest)
        return -1;
    size_t count;
    struct reader_partition *partitions = reader_partitions(reader, &count);
    struct lane_view *views = mem_zalloc(count, sizeof *views);
    struct table by_source = {0};
    for (size_t i = 0; i < count; i++) {
        const char *name = partitions[i].name;
        struct progress progress;
        bool known = progress_load(latest, search->flow->name, name, &progress);
        views[i] = (struct lane_view){
            &partitions[i], seen_from(&progress, known, &partitions[i].committed), progress.next};
        table_put(&by_source, source_key(ledger_name_find(search->ledger, str_of(name))),
                  &views[i]);
    }
    for (size_t i = 0; i < search->count; i++) {
        const struct lane_view *view = table_get(&by_source, source_key(search->held[i]->source));
        if (view)
            plan_one(search, view, i);
    }
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        if (!search->flow->watch)
            partitions[i].to = clock_earlier(partitions[i].to, views[i].seen_from);
        any |= partitions[i].from < partitions[i].to;
    }
    table_free(&by_source);
    free(views);
    ledger_close(&latest);
    return any;
}

/* The time of the oldest held change's record. */
static int find_since(struct search *search, int64_t *since_ms_out)
{
    *since_ms_out = INT64_MAX;
    for (size_t i = 0; i < search->count; i++) {
        const struct ledger_held *held = search->held[i];
        struct held_payload payload = {.clock = held->version};
        if ((held->flags & HELD_NO_ID || search->flow->version_field) &&
            held_load(search->ledger, held, &search->payload, &payload, search->err) < 0)
            return -1;
        *since_ms_out = clock_earlier(*since_ms_out, payload.clock >> 20);
    }
    return 0;
}

/* A change that could not be decoded when it was held may have an identity by now. */
static int find_key(struct search *search, const struct ledger_held *held, struct hash *key_out)
{
    struct held_payload payload;
    struct mapped mapped;
    *key_out = held->key;
    if (!(held->flags & HELD_NO_ID))
        return 0;
    if (held_load(search->ledger, held, &search->payload, &payload, search->err) < 0)
        return -1;
    size_t count = map_record_waiting(search->map, &payload.record,
                                      search->conf->elastic.give_up_ms, search->err);
    if (count)
        map_change(search->map, count - 1, &mapped);
    if (count && mapped.id.ptr)
        *key_out = ledger_key(ledger_name_find(search->ledger, mapped.index), mapped.id);
    return count ? 0 : -1;
}

static int read_and_judge(struct search *search, struct reader *reader)
{
    struct hash *keys = mem_zalloc(search->count, sizeof *keys);
    int result = 0;
    for (size_t i = 0; result == 0 && i < search->count; i++)
        if ((result = find_key(search, search->held[i], &keys[i])) == 0)
            table_put(&search->sightings, keys[i], &search->none);
    if (result == 0)
        result = reader_read(reader, visit, search, search->err);
    for (size_t i = 0; result == 0 && i < search->count; i++)
        for (const struct sighting *sighting = table_get(&search->sightings, keys[i]);
             sighting->next; sighting = sighting->next)
            if (is_later(search, sighting, search->held[i]))
                search->verdicts[i] = LOOKAHEAD_SUPERSEDED;
    size_t at = 0;
    for (struct sighting *sighting; (sighting = table_next(&search->sightings, &at));)
        for (struct sighting *next; (next = sighting->next); sighting = next)
            free(sighting);
    table_free(&search->sightings);
    free(keys);
    return result;
}

static int search_topics(struct search *search, struct reader *reader)
{
    int64_t since_ms;
    /* A key moves to another partition when partitions are added, so all of them count. */
    if (find_since(search, &since_ms) < 0 || reader_narrow(reader, since_ms, -1, search->err) < 0)
        return -1;
    int planned = plan(search, reader);
    return planned > 0 ? read_and_judge(search, reader) : planned;
}

int lookahead_judge(const struct conf *conf, const struct conf_flow *flow, struct ledger *ledger,
                    struct ledger_held *const *held, size_t count,
                    enum lookahead_verdict *verdicts_out, struct escrow_err *err)
{
    for (size_t i = 0; i < count; i++)
        verdicts_out[i] = LOOKAHEAD_NEWEST;
    if (!flow->kafka || !conf_flow_keyed(flow) || !count)
        return 0;
    struct search search = {.conf = conf,
                            .flow = flow,
                            .ledger = ledger,
                            .held = held,
                            .count = count,
                            .verdicts = verdicts_out,
                            .map = map_open(conf, flow, err),
                            .err = err};
    struct reader *reader = search.map ? reader_open(flow->kafka, err) : NULL;
    int result = reader ? search_topics(&search, reader) : -1;
    buf_free(&search.payload);
    reader_close(&reader);
    map_close(&search.map);
    return result;
}
