#include "ledger_sample.h"

#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

const struct conf_ledger sample_conf = {
    .dir = "/ledger",
    .segment_bytes = 4096,
    .expire_after_ms = 1000,
    .expire_above = 100,
    .keep_deletes_ms = 60000,
};

const char *const sample_paths[SAMPLE_FILES] = {
    "/ledger/0000000000000000.seg",
    "/ledger/0000000000001008.seg",
    "/ledger/synced",
};

struct ledger *sample_open(struct fake_disk *disk, enum ledger_mode mode, struct escrow_err *err)
{
    return ledger_open(
        &sample_conf,
        &(struct ledger_options){.mode = mode, .fs = fake_disk_fs(disk), .no_threads = true}, err);
}

struct ledger_entry sample_entry(struct ledger *ledger, int64_t number)
{
    static char id[32];
    snprintf(id, sizeof id, "doc-%" PRId64, number);
    struct ledger_entry entry = {
        .attempts = 1,
        .offset = 100 + number,
        .version = number,
        .seq_no = 200 + number,
        .primary_term = 3,
        .time_ms = SAMPLE_TIME_MS,
        .id = str_of(id),
    };
    entry.flow = ledger_name(ledger, STR("main"));
    entry.source = ledger_name(ledger, STR("tweets/0"));
    entry.index = ledger_name(ledger, STR("tweets"));
    entry.concrete = ledger_name(ledger, STR("tweets-v2"));
    entry.key = ledger_key(entry.index, entry.id);
    return entry;
}

static void write_frame(struct ledger *ledger, int64_t number)
{
    struct ledger_entry entry = sample_entry(ledger, number);
    if (number == 2) {
        entry.flags = LEDGER_DELETED;
    } else if (number == 3) {
        entry.flags = LEDGER_EXPIRES | LEDGER_MENDED;
        entry.routing = STR("user\t7");
    }
    ledger_ack(ledger, &entry);
    if (number == 4) {
        entry.reason = STR("spam");
        ledger_drop(ledger, &entry);
    } else if (number == 5 || number == 6) {
        struct ledger_held held = {0,
                                   entry.key,
                                   entry.flow,
                                   entry.source,
                                   entry.index,
                                   .cause = ledger_name(ledger, STR("mapping")),
                                   .flags = 9,
                                   .attempts = 2,
                                   .offset = 300 + number,
                                   .version = 400,
                                   .time_ms = SAMPLE_TIME_MS,
                                   .retry_ms = SAMPLE_TIME_MS + 1};
        ledger_hold(ledger, &held, STR("{\"retweets\":\"\"}"));
    } else if (number == 7) {
        ledger_release(ledger, ledger_held_get(ledger, 1));
    } else if (number == 8 || number == 19) {
        ledger_state_put(ledger, STR("gone"), number == 8 ? STR("soon") : STR_ABSENT);
    }
    ledger_state_put(ledger, STR("frame"), (str){&(char){(char)number}, 1});
}

struct fake_disk *sample_disk(void)
{
    struct escrow_err err;
    struct fake_disk *disk = fake_disk_new(1);
    struct ledger *ledger = sample_open(disk, LEDGER_WRITE, &err);
    for (int64_t number = 1; number <= SAMPLE_FRAMES; number++) {
        write_frame(ledger, number);
        if (ledger_sync(ledger, &err) != LEDGER_OK)
            abort();
    }
    ledger_close(&ledger);
    return disk;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

int sample_remove_folder(const char *path)
{
    return nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}
