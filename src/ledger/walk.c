/*
 * A walk has two steps. The hints tell which acks are their IDs' latest, a shard at a time; then
 * the segments that hold any are read and verified. Threads share out the shards and the segments.
 */
#include "ledger/walk.h"

#include <stdatomic.h>

#include "base/mem.h"
#include "base/thread.h"
#include "ledger/internal.h"

enum {
    MOST_THREADS = 4, /* more would only wait for the visitor */
    WORD_REACH = 64 * 64
};

struct walker {
    struct walk *walk;
    pthread_t thread;
    uint64_t *live;          /* a bit for each 64 bytes of the log; no two acks start that close */
    struct segment *damaged; /* its hints are */
    struct buf room, hints, cells;
    struct ledger_entry acks[LEDGER_WALK_RUN];
    int32_t notes[LEDGER_WALK_RUN];
    struct escrow_err err;
};

struct walk {
    struct ledger *ledger;
    const struct ledger_walk *job;
    uint64_t floor, end;
    size_t words; /* in a bitmap */
    struct walker *walkers;
    size_t walker_count;
    atomic_size_t next; /* shard or segment */
    pthread_mutex_t lock;
    atomic_int result; /* the first that is not zero; set under the lock */
    struct escrow_err *err;
};

static void fail(struct walker *walker)
{
    struct walk *walk = walker->walk;
    pthread_mutex_lock(&walk->lock);
    if (!walk->result) {
        *walk->err = walker->err;
        walk->result = -1;
    }
    pthread_mutex_unlock(&walk->lock);
}

/* The caller's thread is the first walker. One that cannot start leaves its share to the others. */
static void share_out(struct walk *walk, void *(*work)(void *walker))
{
    struct walker *walkers = walk->walkers;
    size_t started = 1;
    walk->next = 0;
    while (started < walk->walker_count &&
           thread_start(&walkers[started].thread, work, &walkers[started], &walkers->err) == 0)
        started++;
    work(walkers);
    while (--started)
        pthread_join(walkers[started].thread, NULL);
}

/* Gathers a shard's hints in log order. False when it could not. */
static bool gather_hints(struct walker *walker, unsigned shard)
{
    struct folder *folder = &walker->walk->ledger->folder;
    walker->hints.len = 0;
    for (struct segment *at = folder->segments; at < folder->segments + folder->count; at++) {
        str hints;
        int sound = seal_hints(folder, at, shard, &walker->room, &hints, &walker->err);
        if (sound < 0)
            fail(walker);
        if (sound == 0)
            walker->damaged = at;
        if (sound <= 0)
            return false;
        buf_add(&walker->hints, hints);
    }
    return true;
}

/* Going back from the newest hint, the first of each identity is its latest. */
static void mark_latest(struct walker *walker)
{
    const struct walk *walk = walker->walk;
    const char *hints = walker->hints.ptr;
    size_t count = walker->hints.len / HINT_BYTES, size = count * 4 + 1;
    uint32_t *cells = (void *)buf_reserve(&walker->cells, size * sizeof *cells); /* 1 + a hint */
    memset(cells, 0, size * sizeof *cells);
    for (; count; count--) {
        struct slot slot = hint_at(hints + (count - 1) * HINT_BYTES);
        size_t at = (slot.hash >> 32) * size >> 32;
        while (cells[at] &&
               !slot_same_identity(hint_at(hints + (size_t)(cells[at] - 1) * HINT_BYTES), slot))
            at = at + 1 == size ? 0 : at + 1;
        if (cells[at])
            continue;
        cells[at] = (uint32_t)count;
        uint64_t address = slot_address(slot, walk->floor), bit = (address - walk->floor) / 64;
        if (!(slot.rest & SLOT_DROP) && address < walk->end && !ledger_forgot(walk->ledger, slot))
            walker->live[bit / 64] |= UINT64_C(1) << bit % 64;
    }
}

static void *mark_shards(void *arg)
{
    struct walker *walker = arg;
    struct walk *walk = walker->walk;
    for (size_t shard; !walk->result && (shard = walk->next++) < IDMAP_SHARDS &&
                       gather_hints(walker, (unsigned)shard);)
        mark_latest(walker);
    return NULL;
}

/* Mending a seal changes what the walkers share, so it waits until they have stopped. */
static bool mend_seals(struct walk *walk)
{
    bool any = false;
    for (size_t i = 0; i < walk->walker_count && !walk->result; i++) {
        struct segment *segment = walk->walkers[i].damaged;
        walk->walkers[i].damaged = NULL;
        any |= segment != NULL;
        if (segment && !segment->digest)
            walk->result = seal_rebuild(&walk->ledger->folder, segment, walk->err);
    }
    return any && !walk->result;
}

/* Leaves the whole answer in the first walker's bitmap. */
static void mark_live(struct walk *walk)
{
    struct ledger *ledger = walk->ledger;
    uint64_t *live = walk->walkers[0].live;
    if (ledger->folder.writable) {
        for (unsigned shard = 0; shard < IDMAP_SHARDS; shard++)
            idmap_mark_acks(&ledger->idmap, shard, walk->floor, walk->end, live);
        return;
    }
    do
        share_out(walk, mark_shards);
    while (mend_seals(walk));
    for (size_t i = 1; i < walk->walker_count; i++)
        for (size_t word = 0; word < walk->words; word++)
            live[word] |= walk->walkers[i].live[word];
}

static bool may_have_live(const struct walk *walk, const struct segment *segment)
{
    uint64_t last = (segment->end - walk->floor) / WORD_REACH;
    for (uint64_t word = (segment->base - walk->floor) / WORD_REACH; word <= last; word++)
        if (walk->walkers[0].live[word])
            return true;
    return false;
}

static inline bool is_live(const struct walk *walk, struct rec rec)
{
    uint64_t bit = (rec.address - walk->floor) / 64;
    return rec_type(rec) == REC_ACK && walk->walkers[0].live[bit / 64] >> bit % 64 & 1;
}

static void visit_run(struct walker *walker, size_t count)
{
    struct walk *walk = walker->walk;
    const struct ledger_walk *job = walk->job;
    if (job->note)
        job->note(walker->acks, count, walker->notes);
    pthread_mutex_lock(&walk->lock);
    int result = walk->result;
    for (size_t i = 0; i < count && !result; i++)
        result = job->visit(job->arg, &walker->acks[i], walker->notes[i]);
    if (result)
        walk->result = result;
    pthread_mutex_unlock(&walk->lock);
}

static void read_segment(struct walker *walker, struct logscan *scan, struct segment *segment)
{
    struct walk *walk = walker->walk;
    int found = 1;
    for (scan->address = segment->base; found > 0 && !walk->result;) {
        size_t count = 0;
        struct rec rec;
        do {
            found = logscan_expect(scan, &walk->ledger->folder, segment, &rec, &walker->err);
            if (found > 0 && is_live(walk, rec))
                rec_entry(rec, &walker->acks[count++]);
        } while (found > 0 && count < LEDGER_WALK_RUN && logscan_buffered(scan));
        visit_run(walker, count);
    }
    if (found < 0)
        fail(walker);
}

static void *read_segments(void *arg)
{
    struct walker *walker = arg;
    struct walk *walk = walker->walk;
    struct folder *folder = &walk->ledger->folder;
    struct logscan scan = {0};
    for (size_t i; !walk->result && (i = walk->next++) < folder->count;)
        if (may_have_live(walk, &folder->segments[i]))
            read_segment(walker, &scan, &folder->segments[i]);
    logscan_free(&scan);
    return NULL;
}

/* What a writer has not yet committed. */
static void read_frame(struct walk *walk)
{
    const struct ledger *ledger = walk->ledger;
    for (size_t at = 0; at < ledger->frame.len && !walk->result;) {
        struct rec rec = ledger_in_frame(ledger, ledger->frame.ptr + at);
        at += rec_span(rec);
        if (is_live(walk, rec)) {
            rec_entry(rec, walk->walkers[0].acks);
            visit_run(walk->walkers, 1);
        }
    }
}

static int walk_with(struct ledger *ledger, const struct ledger_walk *job, size_t threads,
                     struct escrow_err *err)
{
    struct walk walk = {
        .ledger = ledger,
        .job = job,
        .floor = ledger_floor(ledger),
        .end = ledger_end(ledger) + ledger->frame.len,
        .walkers = mem_zalloc(threads, sizeof *walk.walkers),
        .walker_count = threads,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .err = err,
    };
    walk.words = (walk.end - walk.floor) / WORD_REACH + 1;
    for (size_t i = 0; i < threads; i++) {
        walk.walkers[i].walk = &walk;
        walk.walkers[i].live = mem_zalloc(walk.words, sizeof(uint64_t));
    }
    mark_live(&walk);
    share_out(&walk, read_segments);
    read_frame(&walk);
    for (struct walker *walker = walk.walkers; walker < walk.walkers + threads; walker++) {
        free(walker->live);
        buf_free(&walker->room);
        buf_free(&walker->hints);
        buf_free(&walker->cells);
    }
    free(walk.walkers);
    return walk.result;
}

int ledger_walk(struct ledger *ledger, const struct ledger_walk *walk, struct escrow_err *err)
{
    /* A writer opens its old segments one at a time. */
    size_t threads =
        !ledger->folder.writable && ledger->folder.count > 1 && !ledger->options.no_threads
            ? thread_cores()
            : 1;
    return walk_with(ledger, walk, threads < MOST_THREADS ? threads : MOST_THREADS, err);
}

struct plain_visitor {
    int (*visit)(void *arg, const struct ledger_entry *entry);
    void *arg;
};

static int visit_plainly(void *arg, const struct ledger_entry *ack, int32_t note)
{
    const struct plain_visitor *visitor = arg;
    (void)note;
    return visitor->visit(visitor->arg, ack);
}

int ledger_each_ack(struct ledger *ledger,
                    int (*visit)(void *arg, const struct ledger_entry *entry), void *arg,
                    struct escrow_err *err)
{
    struct plain_visitor visitor = {visit, arg};
    return walk_with(ledger, &(struct ledger_walk){NULL, visit_plainly, &visitor}, 1, err);
}
