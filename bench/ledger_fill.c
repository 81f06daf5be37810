/*
 * ledger_fill DIR COUNT [UPDATES [keyed|expiring|held]]
 *
 * Makes a ledger of COUNT acked IDs, "doc-0" and up, with the calls that a flow makes for each
 * change; then acks UPDATES random ones again. It prints what that cost, and what it costs to open
 * and read the result.
 */
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

#include "base/clock.h"
#include "base/err.h"
#include "ledger/ledger.h"

enum {
    BATCH = 16,
    POLL_EVERY = 2000,
    COMMIT_BYTES = 4 << 20,
};

static struct escrow_err err;
static struct conf *conf;

static void require(bool succeeded)
{
    if (succeeded)
        return;
    fprintf(stderr, "ledger_fill: %s\n", err.text);
    exit(2);
}

static double seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static struct ledger *open_as(enum ledger_mode mode)
{
    struct ledger *ledger =
        ledger_open(&conf->ledger, &(struct ledger_options){.mode = mode}, &err);
    require(ledger);
    return ledger;
}

static str id_of(struct buf *room, uint64_t number)
{
    room->len = 0;
    buf_add(room, STR("doc-"));
    buf_add_int(room, (int64_t)number);
    return buf_str(room);
}

/* What the daemon's loop does between batches. Gives the seconds that the longest call took. */
static double tend(struct ledger *ledger)
{
    double longest = 0;
    for (bool busy = true; busy;) {
        double start = seconds(CLOCK_THREAD_CPUTIME_ID);
        if (ledger_uncommitted_bytes(ledger) >= COMMIT_BYTES)
            require(ledger_commit(ledger, &err) == LEDGER_OK);
        require(ledger_poll(ledger, clock_now_ms(), &busy, &err) == LEDGER_OK);
        double took = seconds(CLOCK_THREAD_CPUTIME_ID) - start;
        longest = took > longest ? took : longest;
        if (ledger_written(ledger) > ledger_durable(ledger) + 4) {
            poll(&(struct pollfd){ledger_fd(ledger), POLLIN, 0}, 1, 1000);
            busy = true;
        }
    }
    return longest;
}

static void settle(struct ledger *ledger, const struct ledger_entry *entry, bool hold)
{
    static const char payload[500];
    if (ledger_is_deleted(ledger, entry->key) || hold) {
        struct ledger_held held = {
            0, entry->key, entry->flow, entry->source, entry->index, .version = entry->version};
        ledger_hold(ledger, &held, (str){payload, sizeof payload});
    } else if (!ledger_held_next_of(ledger, entry->key, NULL)) {
        ledger_ack(ledger, entry);
    }
}

/* With `among`, the IDs are random ones below it. */
static void fill(struct ledger *ledger, uint64_t count, uint64_t among, const char *kind)
{
    struct ledger_entry entry = {
        .flow = ledger_name(ledger, STR("main")),
        .source = ledger_name(ledger, STR("bench/0")),
        .index = ledger_name(ledger, STR("bench")),
        .flags = strcmp(kind, "expiring") == 0 ? LEDGER_EXPIRES : 0,
        .attempts = 1,
        .primary_term = 1,
        .time_ms = clock_now_ms(),
    };
    entry.concrete = entry.index;
    bool hold = strcmp(kind, "held") == 0;
    struct buf ids[BATCH] = {0};
    struct hash keys[BATCH];
    double cpu = seconds(CLOCK_PROCESS_CPUTIME_ID), longest = 0;
    for (uint64_t done = 0; done < count; done += BATCH) {
        uint64_t batch = count - done < BATCH ? count - done : BATCH;
        for (uint64_t i = 0; i < batch; i++) {
            uint64_t number = among ? hash_of(STR("x"), done + i).lo % among : done + i;
            keys[i] = ledger_key(entry.index, id_of(&ids[i], number));
            ledger_prefetch(ledger, keys[i]);
        }
        for (uint64_t i = 0; i < batch; i++) {
            entry.key = keys[i];
            entry.id = buf_str(&ids[i]);
            entry.offset = entry.seq_no = entry.version = (int64_t)(among + done + i);
            settle(ledger, &entry, hold);
        }
        double took = done % POLL_EVERY ? 0 : tend(ledger);
        longest = took > longest ? took : longest;
    }
    require(ledger_sync(ledger, &err) == LEDGER_OK);
    for (size_t i = 0; i < BATCH; i++)
        buf_free(&ids[i]);
    printf("%" PRIu64 " %s: %.0f ns of CPU each; longest commit and poll %.1f ms\n", count,
           among ? "updates" : "new IDs",
           (seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu) * 1e9 / (double)count, longest * 1e3);
}

static int count_ack(void *count, const struct ledger_entry *entry)
{
    (void)entry;
    ++*(uint64_t *)count;
    return 0;
}

/* Prints the time since the last call. */
static void lap(const char *what)
{
    static double wall, cpu;
    if (what)
        printf("%s: %.3f s, %.3f s of CPU\n", what, seconds(CLOCK_MONOTONIC) - wall,
               seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu);
    wall = seconds(CLOCK_MONOTONIC);
    cpu = seconds(CLOCK_PROCESS_CPUTIME_ID);
}

static void measure_reads(uint64_t ids)
{
    lap(NULL);
    struct ledger *ledger = open_as(LEDGER_WRITE);
    lap("open to write");
    ledger_close(&ledger);

    lap(NULL);
    ledger = open_as(LEDGER_READ);
    struct hash key = ledger_key(ledger_name_find(ledger, STR("bench")), STR("doc-0"));
    require(ledger_find_ack(ledger, key, &(struct ledger_entry){0}, &err) >= 0);
    lap("open to read and find one ID");

    uint64_t count = 0;
    require(ledger_each_ack(ledger, count_ack, &count, &err) == 0);
    lap("visit every ack");
    err_format(&err, "visited %" PRIu64 " acks of %" PRIu64, count, ids);
    require(count == ids);
    ledger_close(&ledger);
}

int main(int argc, char **argv)
{
    uint64_t count = argc > 2 ? strtoull(argv[2], NULL, 10) : 0;
    uint64_t updates = argc > 3 ? strtoull(argv[3], NULL, 10) : 0;
    if (!count || argc > 5) {
        fputs("usage: ledger_fill DIR COUNT [UPDATES [keyed|expiring|held]]\n", stderr);
        return 2;
    }
    json_t *table = json_pack("{s:{s:s}, s:{s:s}}", "ledger", "dir", argv[1], "elastic", "urls",
                              "http://127.0.0.1:9200");
    require((conf = conf_from_json(table, &err)));
    json_decref(table);

    struct ledger *ledger = open_as(LEDGER_WRITE);
    const char *kind = argc > 4 ? argv[4] : "keyed";
    fill(ledger, count, 0, kind);
    if (updates)
        fill(ledger, updates, count, kind);
    struct ledger_stats stats;
    ledger_stats(ledger, &stats);
    ledger_close(&ledger);
    measure_reads(stats.ids);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%" PRIu64 " IDs, %" PRIu64 " held: %" PRIu64 " MiB on disk, peak memory %ld MiB\n",
           stats.ids, stats.held, stats.disk_bytes >> 20, usage.ru_maxrss >> 10);
    conf_free(&conf);
    return 0;
}
