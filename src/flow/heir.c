#include "flow/heir.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/log.h"
#include "base/mem.h"
#include "flow/control.h"
#include "flow/errand.h"
#include "flow/held.h"
#include "flow/lookahead.h"
#include "flow/replay.h"
#include "map/map.h"
#include "source/reader.h"

enum {
    BEQUESTS_AT_ONCE = 256
};

struct heir {
    const struct conf *conf;
    const struct conf_flow *flow;
    struct errand *errand;
    struct flow_bequest *bequests; /* the errand's while there is one */
    size_t count;
};

/* One try. */
struct work {
    const struct heir *heir;
    const atomic_bool *stop;
    struct map *map;
    struct reader *reader;
    struct replay *replay;
    const struct flow_bequest **bequest_of; /* by partition */
    struct table newest; /* from an inherited change's ID to its newest's stamp */
    struct escrow_err *err;
};

struct newest {
    const struct reader_partition *partition;
    int64_t offset, version;
};

static const struct flow_bequest *bequest_at(const struct work *work,
                                             const struct reader_partition *partition)
{
    size_t count;
    return work->bequest_of[partition - reader_partitions(work->reader, &count)];
}

static bool is_inherited(const struct work *work, const struct reader_partition *partition,
                         int64_t offset)
{
    const struct flow_bequest *bequest = bequest_at(work, partition);
    return bequest && ranges_has(&bequest->inherited.offsets, offset);
}

static struct hash key_of(const struct mapped *mapped)
{
    return hash_of(mapped->id, hash_of(mapped->index, 0).lo);
}

static size_t map_one(struct work *work, const struct record *record)
{
    if (*work->stop)
        return 0;
    return map_record_waiting(work->map, record, work->heir->conf->elastic.give_up_ms, work->err);
}

/* Notes the IDs of the inherited changes. */
static int note_ids(void *arg, const struct reader_partition *partition,
                    const struct record *record, int64_t version)
{
    struct work *work = arg;
    struct mapped mapped;
    (void)version;
    if (!is_inherited(work, partition, record->offset))
        return *work->stop ? -1 : 0;
    size_t count = map_one(work, record);
    for (size_t i = 0; i < count; i++) {
        map_change(work->map, i, &mapped);
        if (mapped.id.ptr && !table_get(&work->newest, key_of(&mapped)))
            table_put(&work->newest, key_of(&mapped), mem_zalloc(1, sizeof(struct newest)));
    }
    return count ? 0 : -1;
}

/* Notes the newest change of each of those IDs that another host has delivered. */
static int note_newest(void *arg, const struct reader_partition *partition,
                       const struct record *record, int64_t version)
{
    struct work *work = arg;
    struct mapped mapped;
    size_t count = map_one(work, record);
    bool inherited = is_inherited(work, partition, record->offset);
    for (size_t i = 0; i < count; i++) {
        map_change(work->map, i, &mapped);
        struct newest *newest =
            lookahead_settles(&mapped) ? table_get(&work->newest, key_of(&mapped)) : NULL;
        /* An inherited write may fail again, and then the change before it still has to land. */
        if (newest && (!inherited || mapped.is_delete) &&
            (newest->partition == partition || version > newest->version))
            *newest = (struct newest){partition, record->offset, version};
    }
    return count ? 0 : -1;
}

static int replay_inherited(void *arg, const struct reader_partition *partition,
                            const struct record *record, int64_t version)
{
    struct work *work = arg;
    struct mapped mapped;
    if (!is_inherited(work, partition, record->offset))
        return *work->stop ? -1 : 0;
    size_t count = map_one(work, record);
    for (size_t i = 0; i < count; i++) {
        map_change(work->map, i, &mapped);
        const struct newest *newest =
            mapped.id.ptr ? table_get(&work->newest, key_of(&mapped)) : NULL;
        if (newest && (newest->partition == partition ? newest->offset > record->offset
                                                      : newest->version > version))
            continue;
        struct replay_item item = {.source = partition->name,
                                   .record = *record,
                                   .version = version,
                                   .floor = work->heir->flow->watch ? REPLAY_UNSENT : 0,
                                   .index = mapped.index,
                                   .id = mapped.id};
        if (replay_add(work->replay, &item, work->err) < 0)
            return -1;
    }
    return count ? 0 : -1;
}

/* Sets the reader to the inherited offsets, and says whether there are any. */
static bool aim_at_inherited(struct work *work)
{
    size_t count;
    bool any = false;
    struct reader_partition *partitions = reader_partitions(work->reader, &count);
    for (struct reader_partition *partition = partitions; partition < partitions + count;
         partition++) {
        const struct flow_bequest *bequest = bequest_at(work, partition);
        const struct ranges *offsets = bequest ? &bequest->inherited.offsets : NULL;
        partition->from = partition->to = partition->low;
        if (!offsets || !offsets->count)
            continue;
        if (offsets->items[0].from > partition->low)
            partition->from = offsets->items[0].from;
        partition->to = clock_earlier(offsets->items[offsets->count - 1].to, partition->high);
        partition->clock = bequest->inherited.clock + partition->from - offsets->items[0].from;
        any |= partition->from < partition->to;
    }
    return any;
}

/* Sets the reader to what other hosts have read since the first inherited change, in any partition.
 */
static int aim_at_later(struct work *work)
{
    size_t count;
    int64_t since_ms = INT64_MAX;
    struct reader_partition *partitions = reader_partitions(work->reader, &count);
    int64_t *firsts = mem_zalloc(count, sizeof *firsts);
    for (size_t i = 0; i < count; i++) {
        bool inherits = partitions[i].from < partitions[i].to;
        firsts[i] = inherits ? partitions[i].from : -1;
        if (inherits)
            since_ms = clock_earlier(since_ms, partitions[i].clock >> 20);
        partitions[i].from = partitions[i].low;
        partitions[i].to = clock_earlier(
            partitions[i].high, work->bequest_of[i] ? work->bequest_of[i]->seen_from : INT64_MAX);
    }
    /* With a version field, changes in different partitions have no order of escrow's. */
    int result = reader_narrow(work->reader, work->heir->flow->version_field ? INT64_MAX : since_ms,
                               -1, work->err);
    for (size_t i = 0; i < count; i++)
        if (firsts[i] >= 0)
            partitions[i].from = firsts[i];
    free(firsts);
    return result;
}

static void match_partitions(struct work *work)
{
    size_t count;
    const struct reader_partition *partitions = reader_partitions(work->reader, &count);
    work->bequest_of = mem_zalloc(count, sizeof(struct flow_bequest *));
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < work->heir->count; j++)
            if (strcmp(work->heir->bequests[j].lane, partitions[i].name) == 0)
                work->bequest_of[i] = &work->heir->bequests[j];
        const struct ranges *offsets =
            work->bequest_of[i] ? &work->bequest_of[i]->inherited.offsets : NULL;
        if (offsets && offsets->count && offsets->items[0].from < partitions[i].low)
            log_error("flow %s: retention has removed held changes of %s below offset %" PRId64
                      "; only the ledger of the host that held them has them now",
                      work->heir->flow->name, partitions[i].name, partitions[i].low);
    }
}

static int take_inheritance(struct work *work)
{
    match_partitions(work);
    if (!aim_at_inherited(work))
        return 0;
    if (conf_flow_keyed(work->heir->flow) &&
        (reader_read(work->reader, note_ids, work, work->err) < 0 || aim_at_later(work) < 0 ||
         reader_read(work->reader, note_newest, work, work->err) < 0))
        return -1;
    aim_at_inherited(work);
    return reader_read(work->reader, replay_inherited, work, work->err);
}

static bool is_unvouched(const struct heir *heir, const struct ledger_held *held)
{
    for (size_t i = 0; i < heir->count; i++)
        if (held->source == heir->bequests[i].source)
            return held->offset < heir->bequests[i].seen_from && !(held->flags & HELD_ECHO);
    return false;
}

/* Lets go of this ledger's held changes that another host has delivered later ones of. */
static int check_own(struct work *work)
{
    const struct heir *heir = work->heir;
    struct ledger *ledger = control_snapshot(heir->conf, work->err);
    if (!ledger)
        return -1;
    struct buf list = {0};
    uint32_t flow = ledger_name_find(ledger, str_of(heir->flow->name));
    for (struct ledger_held *held = NULL; (held = ledger_held_next(ledger, held));)
        if (held->flow == flow && is_unvouched(heir, held))
            buf_add(&list, (str){(const char *)&held, sizeof(struct ledger_held *)});
    struct ledger_held **own = (struct ledger_held **)(void *)list.ptr;
    size_t count = list.len / sizeof(struct ledger_held *);
    enum lookahead_verdict *verdicts = mem_zalloc(count, sizeof *verdicts);
    int result = lookahead_judge(heir->conf, heir->flow, ledger, own, count, verdicts, work->err);
    for (size_t i = 0; result == 0 && i < count; i++)
        if (verdicts[i] == LOOKAHEAD_SUPERSEDED)
            result = replay_supersede(work->replay, own[i]->number, work->err);
    free(verdicts);
    buf_free(&list);
    ledger_close(&ledger);
    return result;
}

static int try_once(void *arg, const atomic_bool *stop, struct escrow_err *err)
{
    const struct heir *heir = arg;
    struct work work = {.heir = heir, .stop = stop, .err = err};
    struct replay_totals totals;
    bool done =
        (work.map = map_open(heir->conf, heir->flow, err)) &&
        (work.reader = reader_open(heir->flow->kafka, err)) &&
        (work.replay = replay_open(heir->conf, heir->flow, &(struct replay_options){0}, err)) &&
        check_own(&work) == 0 && take_inheritance(&work) == 0 && !*stop &&
        replay_finish(work.replay, &totals, err) == 0;
    if (done)
        log_info("flow %s: took over the held changes of %zu partitions: %" PRIu64
                 " acked, %" PRIu64 " superseded, %" PRIu64 " held here",
                 heir->flow->name, heir->count, totals.acked, totals.superseded, totals.held);
    size_t at = 0;
    for (struct newest *newest; (newest = table_next(&work.newest, &at));)
        free(newest);
    table_free(&work.newest);
    free(work.bequest_of);
    replay_close(&work.replay);
    reader_close(&work.reader);
    map_close(&work.map);
    return done ? ERRAND_DONE : ERRAND_AGAIN;
}

struct heir *heir_new(const struct conf *conf, const struct conf_flow *flow)
{
    struct heir *heir = mem_zalloc(1, sizeof *heir);
    *heir =
        (struct heir){conf, flow, NULL, mem_alloc(BEQUESTS_AT_ONCE * sizeof *heir->bequests), 0};
    return heir;
}

int heir_step(struct heir *heir, struct flow *flow, struct escrow_err *err)
{
    if (!heir->errand) {
        heir->count = flow_bequests(flow, heir->bequests, BEQUESTS_AT_ONCE);
        if (heir->count)
            heir->errand = errand_start(try_once, heir);
        return heir->count > 0;
    }
    for (size_t i = 0; i < heir->count; i++)
        if (!flow_keeps(flow, &heir->bequests[i]))
            errand_stop(heir->errand);
    enum errand_state state = errand_state(heir->errand, err);
    if (state == ERRAND_DONE || state == ERRAND_FAILED)
        errand_free(&heir->errand);
    if (state == ERRAND_DONE)
        flow_vouch(flow, heir->bequests, heir->count);
    return state == ERRAND_AGAIN ? err_wrap(err, "cannot take over held changes") : 1;
}

void heir_free(struct heir **heir)
{
    if (!*heir)
        return;
    errand_free(&(*heir)->errand);
    free((*heir)->bequests);
    free(*heir);
    *heir = NULL;
}
