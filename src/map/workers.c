#include "map/workers.h"

#include <assert.h>
#include <stdatomic.h>
#include <sys/queue.h>
#include <time.h>

#include "base/log.h"
#include "base/mem.h"
#include "base/thread.h"
#include "map/prepared.h"

enum {
    WORTH_SHARING_NS = 4000,
    WORTH_KEEPING_NS = 2000,
    LONGEST_SAMPLE_NS = 8 * WORTH_SHARING_NS, /* so that one lost time slice decides nothing */
    SAMPLE_EVERY = 16,
    SAMPLE_WEIGHT = 16,
    MOST_AT_ONCE = 32,
    MOST_A_THREAD = 2048,
    MOST_BYTES_A_THREAD = 1 << 20,
};

enum work_state {
    WORK_QUEUED,
    WORK_DONE,
    WORK_RELEASED /* before it was done; its worker frees it */
};

struct work {
    STAILQ_ENTRY(work) link;
    struct workers *workers;
    _Atomic int state;
    size_t record_bytes;
    struct buf record, result;
};

STAILQ_HEAD(work_list, work);

struct worker {
    struct workers *workers;
    pthread_t thread;
    struct map *_Atomic map; /* NULL until it is open */
};

struct workers {
    const struct conf *conf;
    const struct conf_flow *flow;
    uint64_t fingerprint;
    json_t *mappings;
    struct worker *items;
    size_t count, started;
    size_t works, bytes; /* that are not released */
    unsigned untimed;
    bool is_sharing;
    _Atomic int64_t cost_ns; /* of a record, on average */
    atomic_bool is_broken;   /* a thread or a map could not be had */

    pthread_mutex_t lock;
    pthread_cond_t has_work;
    struct work_list queue;
    size_t queued, sleepers;
    bool stops;
};

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Of two threads' samples one may be lost, which does no harm. */
static void note_cost(struct workers *workers, int64_t cost_ns)
{
    int64_t mean_ns = workers->cost_ns;
    workers->cost_ns = mean_ns + (min_i64(cost_ns, LONGEST_SAMPLE_NS) - mean_ns) / SAMPLE_WEIGHT;
}

static void free_work(struct work *work)
{
    buf_free(&work->record);
    buf_free(&work->result);
    free(work);
}

static void give_up(struct workers *workers, const char *why)
{
    if (!atomic_exchange(&workers->is_broken, true))
        log_warn("flow %s: its filters stay on one thread: %s", workers->flow->name, why);
}

/* A file may have been edited since the flow's own map was opened. */
static struct map *open_map(struct workers *workers)
{
    struct escrow_err err;
    struct map *map = map_open(workers->conf, workers->flow, &err);
    if (map && map_fingerprint(map) == workers->fingerprint) {
        map_set_mappings(map, workers->mappings);
        return map;
    }
    give_up(workers, map ? "their files have changed since the start; restart escrow" : err.text);
    map_close(&map);
    return NULL;
}

/* Waits for its share of the queue, and gives its size: 0 when it is to stop. */
static size_t take_some(struct workers *workers, struct work_list *taken)
{
    pthread_mutex_lock(&workers->lock);
    workers->sleepers++;
    while (!workers->queued && !workers->stops)
        pthread_cond_wait(&workers->has_work, &workers->lock);
    workers->sleepers--;
    size_t count = (workers->queued + workers->count - 1) / workers->count;
    count = count < MOST_AT_ONCE ? count : MOST_AT_ONCE;
    workers->queued -= count;
    for (size_t i = 0; i < count; i++) {
        struct work *work = STAILQ_FIRST(&workers->queue);
        STAILQ_REMOVE_HEAD(&workers->queue, link);
        STAILQ_INSERT_TAIL(taken, work, link);
    }
    pthread_mutex_unlock(&workers->lock);
    return count;
}

static void do_work(struct map *map, struct work *work)
{
    struct record record;
    record_unpack(&(struct unpack){.rest = buf_str(&work->record)}, &record);
    if (map && work->state == WORK_QUEUED)
        prepared_pack(map, &record, &work->result);
    if (atomic_exchange(&work->state, WORK_DONE) == WORK_RELEASED)
        free_work(work);
}

static void *run(void *arg)
{
    struct worker *worker = arg;
    pthread_setname_np(pthread_self(), "escrow-filters");
    struct map *map = open_map(worker->workers);
    worker->map = map;
    struct work_list taken = STAILQ_HEAD_INITIALIZER(taken);
    for (size_t count; (count = take_some(worker->workers, &taken));) {
        int64_t began_ns = now_ns();
        while (!STAILQ_EMPTY(&taken)) {
            struct work *work = STAILQ_FIRST(&taken);
            STAILQ_REMOVE_HEAD(&taken, link);
            do_work(map, work);
        }
        note_cost(worker->workers, (now_ns() - began_ns) / (int64_t)count);
    }
    return NULL;
}

struct workers *workers_new(const struct conf *conf, const struct conf_flow *flow,
                            const struct map *map, size_t threads)
{
    if (threads < 2 || !map_may_share(map))
        return NULL;
    struct workers *workers = mem_alloc(sizeof *workers);
    *workers = (struct workers){.conf = conf,
                                .flow = flow,
                                .fingerprint = map_fingerprint(map),
                                .items = mem_zalloc(threads, sizeof *workers->items),
                                .count = threads,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .has_work = PTHREAD_COND_INITIALIZER};
    STAILQ_INIT(&workers->queue);
    return workers;
}

void workers_free(struct workers **workers_inout)
{
    struct workers *workers = *workers_inout;
    if (!workers)
        return;
    assert(!workers->works);
    pthread_mutex_lock(&workers->lock);
    workers->stops = true;
    pthread_cond_broadcast(&workers->has_work);
    pthread_mutex_unlock(&workers->lock);
    for (size_t i = 0; i < workers->started; i++) {
        pthread_join(workers->items[i].thread, NULL);
        map_close(&(struct map *){workers->items[i].map});
    }
    json_decref(workers->mappings);
    free(workers->items);
    free(workers);
    *workers_inout = NULL;
}

void workers_set_mappings(struct workers *workers, const json_t *mappings)
{
    assert(!workers->started && !workers->mappings);
    workers->mappings = json_deep_copy(mappings);
}

void workers_add_counters(struct workers *workers, json_t *counters)
{
    static const char *const names[] = {"applied", "failed", "dropped"};
    for (size_t i = 0; i < workers->started; i++) {
        const struct map *map = workers->items[i].map;
        json_t *own = map ? map_filter_counters(map) : NULL;
        for (size_t at = 0; at < json_array_size(own) * COUNT_OF(names); at++) {
            size_t filter = at / COUNT_OF(names);
            const char *name = names[at % COUNT_OF(names)];
            json_t *sum = json_object_get(json_array_get(counters, filter), name);
            json_integer_set(
                sum, json_integer_value(sum) +
                         json_integer_value(json_object_get(json_array_get(own, filter), name)));
        }
        json_decref(own);
    }
}

int64_t workers_begin_timing(struct workers *workers)
{
    return workers->untimed++ % SAMPLE_EVERY ? 0 : now_ns();
}

/* After a slow record, the next is timed too. */
void workers_end_timing(struct workers *workers, int64_t began_ns)
{
    if (!began_ns)
        return;
    int64_t cost_ns = now_ns() - began_ns;
    note_cost(workers, cost_ns);
    if (cost_ns > WORTH_SHARING_NS)
        workers->untimed = 0;
}

static void start_one(struct workers *workers)
{
    struct escrow_err err;
    struct worker *worker = &workers->items[workers->started];
    worker->workers = workers;
    if (thread_start(&worker->thread, run, worker, &err) < 0)
        give_up(workers, err.text);
    else
        workers->started++;
}

struct work *workers_add(struct workers *workers, const struct record *record)
{
    workers->is_sharing =
        !workers->is_broken &&
        workers->cost_ns > (workers->is_sharing ? WORTH_KEEPING_NS : WORTH_SHARING_NS);
    if (!workers->is_sharing)
        return NULL;
    if (workers->started < workers->count && workers->works >= workers->started * MOST_AT_ONCE)
        start_one(workers);
    if (!workers->started)
        return NULL;
    struct work *work = mem_zalloc(1, sizeof *work);
    work->workers = workers;
    record_pack(&work->record, record);
    workers->works++;
    workers->bytes += work->record_bytes = work->record.len;
    pthread_mutex_lock(&workers->lock);
    STAILQ_INSERT_TAIL(&workers->queue, work, link);
    if (workers->queued++ < workers->sleepers)
        pthread_cond_signal(&workers->has_work);
    pthread_mutex_unlock(&workers->lock);
    return work;
}

bool workers_are_full(const struct workers *workers)
{
    return workers->works >= workers->count * MOST_A_THREAD ||
           (workers->works >= workers->count &&
            workers->bytes >= workers->count * MOST_BYTES_A_THREAD);
}

bool work_result(const struct work *work, str *packed_out)
{
    if (work->state != WORK_DONE)
        return false;
    *packed_out = buf_str(&work->result);
    return true;
}

void work_release(struct work **work_inout)
{
    struct work *work = *work_inout;
    if (!work)
        return;
    work->workers->works--;
    work->workers->bytes -= work->record_bytes;
    if (atomic_exchange(&work->state, WORK_RELEASED) == WORK_DONE)
        free_work(work);
    *work_inout = NULL;
}
