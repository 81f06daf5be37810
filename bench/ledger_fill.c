/*
 * ledger_fill DIR COUNT [UPDATES]
 *
 * Brings a ledger up to COUNT acked IDs, "doc-0" and up in the index "bench", with the calls that a
 * flow makes for each change; then acks UPDATES random ones again. It prints, as JSON, the CPU time
 * of a change and the most of one round of acks, commit and upkeep.
 */
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "base/err.h"
#include "ledger/ledger.h"

enum {
    BATCH = 16,
    ROUND = 2000,
    UNSYNCED_FRAMES = 4,
    COMMIT_BYTES = 2 << 20,
};

static struct escrow_err err;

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

static str id_of(struct buf *room, uint64_t number)
{
    room->len = 0;
    buf_add(room, STR("doc-"));
    buf_add_int(room, (int64_t)number);
    return buf_str(room);
}

/* What the daemon's loop does between batches. */
static void tend(struct ledger *ledger)
{
    bool busy;
    if (ledger_uncommitted_bytes(ledger) >= COMMIT_BYTES)
        require(ledger_commit(ledger, &err) == LEDGER_OK);
    require(ledger_poll(ledger, clock_now_ms(), &busy, &err) == LEDGER_OK);
    while (ledger_written(ledger) > ledger_durable(ledger) + UNSYNCED_FRAMES) {
        poll(&(struct pollfd){ledger_fd(ledger), POLLIN, 0}, 1, 1000);
        require(ledger_poll(ledger, clock_now_ms(), &busy, &err) == LEDGER_OK);
    }
}

/* Acks the IDs numbered from `first`; with `among`, random ones below that. Gives the longest
 * round. */
static double fill(struct ledger *ledger, uint64_t first, uint64_t count, uint64_t among)
{
    struct ledger_entry entry = {
        .flow = ledger_name(ledger, STR("main")),
        .source = ledger_name(ledger, STR("bench/0")),
        .index = ledger_name(ledger, STR("bench")),
        .attempts = 1,
        .primary_term = 1,
        .time_ms = clock_now_ms(),
    };
    entry.concrete = entry.index;
    struct buf ids[BATCH] = {0};
    struct hash keys[BATCH];
    double longest = 0, began = seconds(CLOCK_THREAD_CPUTIME_ID);
    for (uint64_t done = 0; done < count; done += BATCH) {
        uint64_t batch = count - done < BATCH ? count - done : BATCH;
        for (uint64_t i = 0; i < batch; i++) {
            uint64_t number = first + done + i;
            keys[i] = ledger_key(
                entry.index, id_of(&ids[i], among ? hash_of(STR("x"), number).lo % among : number));
            ledger_prefetch(ledger, keys[i]);
        }
        for (uint64_t i = 0; i < batch; i++) {
            entry.key = keys[i];
            entry.id = buf_str(&ids[i]);
            entry.offset = entry.seq_no = entry.version = (int64_t)(first + done + i);
            if (!ledger_is_deleted(ledger, entry.key) &&
                !ledger_held_next_of(ledger, entry.key, NULL))
                ledger_ack(ledger, &entry);
        }
        if (done % ROUND == 0) {
            tend(ledger);
            double now = seconds(CLOCK_THREAD_CPUTIME_ID);
            longest = fmax(longest, now - began);
            began = now;
        }
    }
    for (size_t i = 0; i < BATCH; i++)
        buf_free(&ids[i]);
    return longest;
}

int main(int argc, char **argv)
{
    uint64_t count = argc > 2 ? strtoull(argv[2], NULL, 10) : 0;
    uint64_t updates = argc > 3 ? strtoull(argv[3], NULL, 10) : 0;
    if (!count || argc > 4) {
        fputs("usage: ledger_fill DIR COUNT [UPDATES]\n", stderr);
        return 2;
    }
    json_t *table = json_pack("{s:{s:s}, s:{s:s}}", "ledger", "dir", argv[1], "elastic", "urls",
                              "http://127.0.0.1:9200");
    struct conf *conf = conf_from_json(table, &err);
    json_decref(table);
    require(conf);
    struct ledger *ledger =
        ledger_open(&conf->ledger, &(struct ledger_options){.mode = LEDGER_WRITE}, &err);
    require(ledger);

    struct ledger_stats stats;
    ledger_stats(ledger, &stats);
    uint64_t added = count > stats.ids ? count - stats.ids : 0;
    double began = seconds(CLOCK_PROCESS_CPUTIME_ID), longest = fill(ledger, stats.ids, added, 0);
    longest = fmax(longest, fill(ledger, count, updates, count));
    require(ledger_sync(ledger, &err) == LEDGER_OK);
    printf("{\"change_s\": %.9f, \"longest_round_s\": %.6f}\n",
           (seconds(CLOCK_PROCESS_CPUTIME_ID) - began) / fmax(1, (double)(added + updates)),
           longest);
    ledger_close(&ledger);
    conf_free(&conf);
    return 0;
}
