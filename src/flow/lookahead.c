#include "flow/lookahead.h"

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "flow/held.h"
#include "flow/map.h"
#include "flow/progress.h"
#include "source/reader.h"

/* A held change in question. Those of one identity are chained. */
struct question {
    struct question *same_key;
    const struct ledger_held *held;
    enum lookahead_verdict *verdict;
};

struct search {
    const struct conf *conf;
    const struct conf_flow *flow;
    struct ledger *ledger;
    struct map *map;
    struct table by_key;
    struct escrow_err *err;
};

/* The offset from which this ledger has seen all that any host has delivered, or INT64_MAX. */
static int64_t seen_from(const struct search *search, const struct reader_partition *partition)
{
    struct progress progress;
    bool known = progress_load(search->ledger, search->flow->name, partition->name, &progress);
    const struct source_commit *commit = &partition->committed;
    if (commit->offset < 0)
        return known ? progress.seen_from : 0;
    bool ours =
        commit->clock >= 0 ? commit->owner == progress.owner : commit->offset <= progress.next;
    return known && ours ? progress.seen_from : INT64_MAX;
}

static bool is_later(const struct search *search, const struct mapped *mapped,
                     struct ledger_held later, const struct ledger_held *held)
{
    if (search->flow->version_field && !mapped->is_delete)
        return mapped->version > held->version;
    if (later.source == held->source)
        return later.offset > held->offset;
    return !search->flow->version_field && later.version > held->version;
}

static int visit(void *arg, const struct reader_partition *partition, const struct record *record,
                 int64_t version)
{
    struct search *search = arg;
    struct mapped mapped[CHAIN_MAX_EVENTS];
    size_t count = map_record_waiting(search->map, record, search->conf->elastic.give_up_ms, mapped,
                                      search->err);
    for (size_t i = 0; i < count; i++) {
        if (!lookahead_settles(&mapped[i]))
            continue;
        struct hash key =
            ledger_key(ledger_name_find(search->ledger, mapped[i].index), mapped[i].id);
        for (struct question *question = table_get(&search->by_key, key); question;
             question = question->same_key) {
            struct ledger_held later = {
                .source = ledger_name_find(search->ledger, str_of(partition->name)),
                .offset = record->offset,
                .version = version};
            if (is_later(search, &mapped[i], later, question->held))
                *question->verdict = LOOKAHEAD_SUPERSEDED;
        }
    }
    return count ? 0 : -1;
}

/* Narrows a partition to what must be read, and marks what retention has put beyond knowing. */
static void plan_partition(const struct search *search, struct reader_partition *partition,
                           struct question *questions, size_t count)
{
    uint32_t source = ledger_name_find(search->ledger, str_of(partition->name));
    int64_t seen = seen_from(search, partition);
    /* Another shipper may be ahead of a watch flow, so all that is retained is read. */
    bool watches = search->flow->watch;
    struct progress progress;
    progress_load(search->ledger, search->flow->name, partition->name, &progress);
    for (size_t i = 0; i < count; i++) {
        const struct ledger_held *held = questions[i].held;
        if (held->source != source || (held->offset >= seen && !watches))
            continue;
        if (held->offset + 1 < partition->low &&
            (held->offset < seen || progress.next < partition->low))
            *questions[i].verdict = LOOKAHEAD_UNKNOWN;
        partition->from = clock_earlier(
            partition->from, held->offset < partition->low ? partition->low : held->offset);
    }
    if (!watches)
        partition->to = clock_earlier(partition->to, seen);
}

/* A change that could not be decoded when it was held may have an identity by now. */
static int find_key(struct search *search, const struct ledger_held *held, struct hash *key_out,
                    int64_t *time_ms_out)
{
    struct held_payload payload;
    struct mapped mapped[CHAIN_MAX_EVENTS];
    struct buf bytes = {0};
    *key_out = held->key;
    *time_ms_out = held->version >> 20;
    if (!(held->flags & HELD_NO_ID) && !search->flow->version_field)
        return 0;
    size_t count = 0;
    if (held_load(search->ledger, held, &bytes, &payload, search->err) == 0) {
        *time_ms_out = payload.clock >> 20;
        count = map_record_waiting(search->map, &payload.record, search->conf->elastic.give_up_ms,
                                   mapped, search->err);
    }
    if (count && held->flags & HELD_NO_ID && mapped[count - 1].id.ptr)
        *key_out = ledger_key(ledger_name_find(search->ledger, mapped[count - 1].index),
                              mapped[count - 1].id);
    buf_free(&bytes);
    return count ? 0 : -1;
}

static int search_topics(struct search *search, struct reader *reader, struct question *questions,
                         size_t count)
{
    int64_t since_ms = INT64_MAX;
    for (size_t i = 0; i < count; i++) {
        struct hash key;
        int64_t time_ms;
        if (find_key(search, questions[i].held, &key, &time_ms) < 0)
            return -1;
        since_ms = clock_earlier(since_ms, time_ms);
        questions[i].same_key = table_get(&search->by_key, key);
        table_put(&search->by_key, key, &questions[i]);
    }
    /* A key moves to another partition when partitions are added, so all of them count. */
    if (reader_narrow(reader, since_ms, -1, search->err) < 0)
        return -1;
    size_t partition_count;
    struct reader_partition *partitions = reader_partitions(reader, &partition_count);
    for (size_t i = 0; i < partition_count; i++)
        plan_partition(search, &partitions[i], questions, count);
    return reader_read(reader, visit, search, search->err);
}

int lookahead_judge(const struct conf *conf, const struct conf_flow *flow, struct ledger *ledger,
                    struct ledger_held *const *held, size_t count,
                    enum lookahead_verdict *verdicts_out, struct escrow_err *err)
{
    for (size_t i = 0; i < count; i++)
        verdicts_out[i] = LOOKAHEAD_NEWEST;
    if (!flow->kafka || !conf_flow_keyed(flow) || !count)
        return 0;
    struct search search = {conf, flow, ledger, map_open(conf, flow, err), {0}, err};
    struct reader *reader = search.map ? reader_open(flow->kafka, err) : NULL;
    struct question *questions = mem_zalloc(count, sizeof *questions);
    for (size_t i = 0; i < count; i++)
        questions[i] = (struct question){.held = held[i], .verdict = &verdicts_out[i]};
    int result = reader ? search_topics(&search, reader, questions, count) : -1;
    free(questions);
    table_free(&search.by_key);
    reader_close(&reader);
    map_close(&search.map);
    return result;
}
