/* Expiry, compaction, size, and the real disk with its thread. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../support/ledger_sample.h"
#include "base/log.h"
#include "base/mem.h"
#include "ledger/fsck.h"
#include "ledger/idmap.h"

#include <cmocka.h>

static struct escrow_err err;
static struct conf_ledger conf;
static struct fake_disk *disk; /* NULL: the real one */
static struct ledger *ledger;
static char folder[64];

static struct ledger *open_as(enum ledger_mode mode)
{
    struct ledger_options options = {mode, disk ? fake_disk_fs(disk) : NULL,
                                     .no_threads = disk != NULL};
    struct ledger *opened = ledger_open(&conf, &options, &err);
    if (!opened)
        fail_msg("%s", err.text);
    return opened;
}

static void reopen(void)
{
    ledger_close(&ledger);
    if (disk)
        fake_disk_crash(disk);
    ledger = open_as(LEDGER_WRITE);
}

static int on_fake_disk(void **state)
{
    (void)state;
    conf = sample_conf;
    disk = fake_disk_new(7);
    reopen();
    return 0;
}

static int on_real_disk(void **state)
{
    (void)state;
    snprintf(folder, sizeof folder, "/tmp/escrow-ledger-XXXXXX");
    assert_non_null(mkdtemp(folder));
    conf = sample_conf;
    conf.dir = mem_printf("%s/made/ledger", folder);
    reopen();
    return 0;
}

static int clean_up(void **state)
{
    (void)state;
    ledger_close(&ledger);
    if (!disk) {
        free(conf.dir);
        return sample_remove_folder(folder);
    }
    fake_disk_free(&disk);
    return 0;
}

static void ack(int64_t number, uint32_t flags, int64_t after_ms)
{
    struct ledger_entry entry = sample_entry(ledger, number);
    entry.flags = flags;
    entry.time_ms += after_ms;
    ledger_ack(ledger, &entry);
}

static bool knows(struct ledger *which, int64_t number)
{
    int found =
        ledger_find_ack(which, sample_entry(which, number).key, &(struct ledger_entry){0}, &err);
    assert_true(found >= 0);
    return found;
}

static void tend(int64_t after_ms)
{
    assert_int_equal(ledger_commit(ledger, &err), LEDGER_OK);
    for (bool busy = true; busy;)
        assert_int_equal(ledger_poll(ledger, SAMPLE_TIME_MS + after_ms, &busy, &err), LEDGER_OK);
}

static struct ledger_stats stats(void)
{
    struct ledger_stats result;
    ledger_stats(ledger, &result);
    return result;
}

static void forgets_each_kind_at_its_own_time(void **state)
{
    (void)state;
    ack(1, 0, 0);
    ack(2, LEDGER_DELETED | LEDGER_EXPIRES, 0);
    ack(3, 0, 0);
    ack(3, LEDGER_EXPIRES, 0);
    ledger_hold(ledger, &(struct ledger_held){0}, STR("kept"));
    tend(conf.expire_after_ms - 1);
    assert_int_equal(stats().ids, 3);
    tend(conf.expire_after_ms);
    reopen();
    assert_true(knows(ledger, 2) && !knows(ledger, 3));
    tend(conf.keep_deletes_ms);
    reopen();
    assert_true(knows(ledger, 1) && !knows(ledger, 2) && !knows(ledger, 3));
    assert_int_equal(stats().held, 1);
}

static void a_log_like_stream_stays_bounded(void **state)
{
    (void)state;
    ack(0, 0, 0);
    for (int64_t number = 1; number <= 20000; number++) {
        ack(number, LEDGER_EXPIRES, 0);
        if (number % 10)
            continue;
        tend(0);
        assert_in_range(stats().ids, 1, conf.expire_above + 1);
        assert_in_range(stats().disk_bytes, 1, 70000);
    }
    reopen();
    assert_true(knows(ledger, 0) && knows(ledger, 19901) && !knows(ledger, 19900));
}

static void compaction_keeps_up_with_a_frame_that_is_never_empty(void **state)
{
    (void)state;
    ledger_close(&ledger);
    conf.segment_bytes = 256 << 10;
    reopen();
    uint64_t random = 1;
    for (int64_t count = 0; count < 300000; count++) {
        bool busy;
        ack(count < 20000 ? count : (int64_t)fake_random(&random, 100), 0, 0);
        if (count % 500 == 0)
            assert_int_equal(ledger_poll(ledger, SAMPLE_TIME_MS, &busy, &err), LEDGER_OK);
        if (count % 1000 == 0)
            assert_int_equal(ledger_commit(ledger, &err), LEDGER_OK);
        assert_in_range(stats().disk_bytes, 1, 20000 * 112 * 4);
    }
    reopen();
    assert_int_equal(stats().ids, 20000);
}

static void a_full_disk_discards_nothing(void **state)
{
    (void)state;
    fake_disk_set_room(disk, 1000);
    for (int64_t number = 0; number < 100; number++)
        ack(number, 0, 0);
    assert_int_equal(ledger_sync(ledger, &err), LEDGER_FULL);
    assert_non_null(strstr(err.text, "make room"));
    assert_true(ledger_durable(ledger) < ledger_written(ledger) && knows(ledger, 99));
    ack(100, 0, 0);
    fake_disk_set_room(disk, FAKE_DISK_UNLIMITED);
    assert_int_equal(ledger_sync(ledger, &err), LEDGER_OK);
    reopen();
    assert_int_equal(stats().ids, 101);
}

static void a_failed_fsync_is_final(void **state)
{
    (void)state;
    ack(1, 0, 0);
    assert_int_equal(ledger_commit(ledger, &err), LEDGER_OK);
    fake_disk_fail(disk, 1, ENOSPC, false);
    assert_int_equal(ledger_sync(ledger, &err), LEDGER_BROKEN);
    assert_int_equal(ledger_sync(ledger, &err), LEDGER_BROKEN);
    assert_int_equal(ledger_durable(ledger), 0);
}

static void orders_many_held_changes_of_one_identity(void **state)
{
    (void)state;
    enum {
        COUNT = 100000
    };
    struct ledger_held held = {.key = sample_entry(ledger, 1).key};
    for (int64_t i = 0; i < COUNT; i++) {
        held.version = i * 7919 % COUNT;
        ledger_hold(ledger, &held, STR("x"));
    }
    tend(0);
    reopen();
    for (int64_t version = 0; version < COUNT; version++) {
        struct ledger_held *first = ledger_held_next_of(ledger, held.key, NULL);
        assert_int_equal(first->version, version);
        ledger_release(ledger, first);
    }
    assert_int_equal(ledger_compact(ledger, 0, &err), LEDGER_OK);
    reopen();
    assert_in_range(stats().disk_bytes, 1, 1000);
    assert_int_equal(ledger_hold(ledger, &held, STR("x"))->number, COUNT + 1);
}

static void finds_an_identitys_held_changes_by_offset_and_backwards(void **state)
{
    (void)state;
    enum {
        COUNT = 3000,
        OFFSETS = 1000
    };
    struct hash key = sample_entry(ledger, 1).key;
    for (int64_t i = 0; i < COUNT; i++) {
        struct ledger_held held = {
            .key = key, .version = i * 7 % 500, .offset = i * 7919 % OFFSETS};
        ledger_hold(ledger, &held, STR("x"));
        if (i % 3 == 2)
            ledger_release(ledger, ledger_held_get(ledger, (uint64_t)i));
    }
    for (int64_t lowest = -5; lowest < OFFSETS; lowest += 37) {
        int64_t highest = lowest + lowest % 4;
        struct ledger_held *before = NULL, *found = NULL;
        for (struct ledger_held *at; (at = ledger_held_next_of(ledger, key, before)); before = at) {
            assert_ptr_equal(ledger_held_previous_of(ledger, key, at), before);
            if (at->offset < lowest || at->offset > highest)
                continue;
            found = ledger_held_next_at(ledger, key, found, lowest, highest);
            assert_ptr_equal(found, at);
        }
        assert_null(ledger_held_next_at(ledger, key, found, lowest, highest));
        assert_ptr_equal(ledger_held_previous_of(ledger, key, NULL), before);
    }
}

/* Compaction moves old numbers behind new ones, and releases follow both. */
static void loads_held_changes_whatever_their_order_in_the_log(void **state)
{
    (void)state;
    enum {
        COUNT = 5000
    };
    for (int i = 1; i <= COUNT; i++) {
        ledger_hold(ledger, &(struct ledger_held){.key = sample_entry(ledger, i).key}, STR("x"));
        if (i % 50 == 0)
            assert_int_equal(ledger_compact(ledger, 0, &err), LEDGER_OK);
    }
    for (uint64_t number = COUNT; number > 0; number--) {
        struct ledger_held copy = *ledger_held_get(ledger, number);
        ledger_hold(ledger, &copy, STR("again"));
        if (number % 100 == 0)
            assert_int_equal(ledger_compact(ledger, 0, &err), LEDGER_OK);
    }
    for (uint64_t number = 1; number <= COUNT; number++)
        if (number % 7)
            ledger_release(ledger, ledger_held_get(ledger, number));
    assert_int_equal(ledger_sync(ledger, &err), LEDGER_OK);
    reopen();
    struct ledger_held *held = NULL;
    for (int number = 7; number <= COUNT; number += 7) {
        held = ledger_held_next(ledger, held);
        assert_int_equal(held->number, number);
        assert_int_equal(held->bytes, strlen("again"));
        assert_ptr_equal(ledger_held_next_of(ledger, sample_entry(ledger, number).key, NULL), held);
        assert_null(ledger_held_next_of(ledger, sample_entry(ledger, number - 1).key, NULL));
    }
    assert_null(ledger_held_next(ledger, held));
    assert_int_equal(stats().held, COUNT / 7);
}

static void a_snapshot_loads_only_the_held_changes_that_it_asks_for(void **state)
{
    (void)state;
    uint32_t index = ledger_name(ledger, STR("tweets"));
    struct ledger_held mine = {.key = ledger_key(index, STR("mine")), .index = index};
    struct ledger_held other = {.key = ledger_key(index, STR("other")), .index = index};
    other.number = ledger_hold(ledger, &mine, STR("decoded as another ID the next time"))->number;
    ledger_hold(ledger, &other, STR("x"));
    uint64_t number = ledger_hold(ledger, &mine, STR("x"))->number;
    assert_int_equal(ledger_sync(ledger, &err), LEDGER_OK);

    struct ledger_options options = {LEDGER_READ, fake_disk_fs(disk), .only_held_of = STR("mine")};
    struct ledger *snapshot = ledger_open(&conf, &options, &err);
    struct ledger_held *held = ledger_held_next(snapshot, NULL);
    assert_int_equal(held->number, number);
    assert_null(ledger_held_next(snapshot, held));
    ledger_close(&snapshot);

    options = (struct ledger_options){LEDGER_READ, fake_disk_fs(disk), .no_held = true};
    snapshot = ledger_open(&conf, &options, &err);
    assert_null(ledger_held_next(snapshot, NULL));
    assert_int_equal(ledger_name_find(snapshot, STR("tweets")), index);
    ledger_close(&snapshot);
}

static void holds_a_change_again_with_what_was_read_of_it(void **state)
{
    (void)state;
    struct hash key = sample_entry(ledger, 1).key;
    struct ledger_held *held = ledger_hold(ledger, &(struct ledger_held){.key = key}, STR("body"));
    ledger_hold(ledger, &(struct ledger_held){.key = key, .version = 5}, STR("other"));
    for (int i = 0; i < 1000; i++) {
        str payload;
        assert_int_equal(ledger_held_payload(ledger, held, &payload, &err), 0);
        assert_true(str_is(payload, "body"));
        struct ledger_held again = *held;
        again.version++;
        again.busy = true;
        assert_ptr_equal(ledger_hold(ledger, &again, payload), held);
    }
    assert_true(held->busy);
    assert_ptr_equal(ledger_held_next_of(ledger, key, ledger_held_next_of(ledger, key, NULL)),
                     held);
}

static void the_index_grows_and_shrinks_within_its_budget(void **state)
{
    (void)state;
    enum {
        COUNT = 50000
    };
    struct idmap map = {0};
    for (uint64_t i = 0; i < 2 * (uint64_t)COUNT; i++) {
        struct slot slot = slot_of(hash_of(STR("id"), i % COUNT), 1, REC_ACK, 0, i % COUNT * 8);
        if (i < COUNT) {
            assert_null(idmap_get(&map, 0, slot));
            idmap_put(&map, 0, slot);
        } else {
            assert_int_equal(slot_address(*idmap_get(&map, 0, slot), 0), i % COUNT * 8);
            idmap_remove(&map, 0, slot);
            idmap_shrink(&map, 0);
        }
        assert_in_range(map.shards[0].size * sizeof slot, 1,
                        idmap_count(&map) * (i < COUNT ? 27 : 40) + (16 << 10));
    }
    assert_int_equal(idmap_count(&map), 0);
    idmap_free(&map);
}

static void addresses_outlive_the_reach_of_a_slot(void **state)
{
    (void)state;
    uint64_t floor = 5 * IDMAP_REACH - 80, address = floor + 160;
    assert_int_equal(slot_address(slot_of((struct hash){1, 2}, 3, REC_DROP, 7, address), floor),
                     address);
}

static void a_snapshot_catches_up_and_keeps_its_names(void **state)
{
    (void)state;
    ack(1, 0, 0);
    tend(0);
    struct ledger *snapshot = open_as(LEDGER_READ);
    str name = ledger_name_text(snapshot, 1);
    str made_up = ledger_name_text(snapshot, ledger_name(snapshot, STR("its own")));
    assert_int_equal(ledger_catch_up(snapshot, &err), 0);
    ack(2, 0, 0);
    tend(0);
    assert_false(knows(snapshot, 2));
    assert_int_equal(ledger_catch_up(snapshot, &err), 1);
    assert_true(knows(snapshot, 2) && str_is(name, "main") && str_is(made_up, "its own"));
    ledger_close(&snapshot);
}

static void is_private_and_has_one_writer(void **state)
{
    (void)state;
    struct stat status;
    assert_true(stat(conf.dir, &status) == 0 && (status.st_mode & 0777) == 0700);
    static const char *const names[] = {"lock", "synced", "0000000000000000.seg"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char *path = mem_printf("%s/%s", conf.dir, names[i]);
        assert_true(stat(path, &status) == 0 && (status.st_mode & 0777) == 0600);
        free(path);
    }
    assert_true(ledger_has_writer(&conf));
    assert_null(ledger_open(&conf, &(struct ledger_options){.mode = LEDGER_WRITE}, &err));
    char holder[64];
    snprintf(holder, sizeof holder, "locked by process %d on ", (int)getpid());
    assert_non_null(strstr(err.text, holder));
    ledger_close(&ledger);
    assert_false(ledger_has_writer(&conf));
}

static void announces_a_finished_fsync(void **state)
{
    (void)state;
    ack(1, 0, 0);
    assert_int_equal(ledger_commit(ledger, &err), LEDGER_OK);
    struct pollfd news = {ledger_fd(ledger), POLLIN, 0};
    assert_int_equal(poll(&news, 1, 60000), 1);
    tend(0);
    assert_int_equal(ledger_durable(ledger), ledger_written(ledger));
    assert_int_equal(poll(&news, 1, 0), 0);
}

static void carries_a_payload_of_100_mib_through_compaction(void **state)
{
    (void)state;
    struct buf big = {0};
    memset(buf_reserve(&big, 100 << 20), 'x', 100 << 20);
    big.len = 100 << 20;
    ledger_hold(ledger, &(struct ledger_held){0}, buf_str(&big));
    assert_int_equal(ledger_compact(ledger, 0, &err), LEDGER_OK);
    reopen();
    str payload;
    assert_int_equal(ledger_held_payload(ledger, ledger_held_get(ledger, 1), &payload, &err), 0);
    assert_true(str_equal(payload, buf_str(&big)));
    buf_free(&big);
}

enum {
    CHURNED_IDS = 50
};

struct reader {
    atomic_bool stop;
    atomic_int rounds;
    struct escrow_err err;
};

static int count_ack(void *count, const struct ledger_entry *entry)
{
    (void)entry;
    ++*(int *)count;
    return 0;
}

static void *read_until_stopped(void *arg)
{
    struct reader *reader = arg;
    for (bool sound = true; sound && !reader->stop; reader->rounds += sound) {
        struct ledger_report report = {0};
        int count = 0;
        struct ledger *snapshot =
            ledger_open(&conf, &(struct ledger_options){.mode = LEDGER_READ}, &reader->err);
        sound =
            snapshot && ledger_check(&conf, NULL, &report, &reader->err) == 0 && !report.damaged &&
            ledger_each_ack(snapshot, count_ack, &count, &reader->err) == 0 && count == CHURNED_IDS;
        ledger_report_free(&report);
        ledger_close(&snapshot);
    }
    reader->stop = true;
    return NULL;
}

static void churn(void)
{
    for (int64_t number = 0; number < CHURNED_IDS; number++)
        ack(number, 0, 0);
    tend(0);
}

static void readers_survive_a_writer_that_rolls_and_compacts(void **state)
{
    (void)state;
    struct reader reader = {0};
    pthread_t thread;
    churn();
    assert_int_equal(pthread_create(&thread, NULL, read_until_stopped, &reader), 0);
    for (int round = 0; !reader.stop && (round < 300 || reader.rounds < 200); round++) {
        churn();
        if (round % 3 == 0)
            assert_int_equal(ledger_sync(ledger, &err), LEDGER_OK);
    }
    bool failed = atomic_exchange(&reader.stop, true);
    pthread_join(thread, NULL);
    if (failed)
        fail_msg("a reader failed: %s", reader.err.text);
    assert_in_range(stats().segments, 1, 10);
}

#define FAKE(test) cmocka_unit_test_setup_teardown(test, on_fake_disk, clean_up)
#define REAL(test) cmocka_unit_test_setup_teardown(test, on_real_disk, clean_up)

int main(void)
{
    log_set_level(LOG_LEVEL_SILENT);
    const struct CMUnitTest tests[] = {
        FAKE(forgets_each_kind_at_its_own_time),
        FAKE(a_log_like_stream_stays_bounded),
        FAKE(compaction_keeps_up_with_a_frame_that_is_never_empty),
        FAKE(a_full_disk_discards_nothing),
        FAKE(a_failed_fsync_is_final),
        FAKE(orders_many_held_changes_of_one_identity),
        FAKE(holds_a_change_again_with_what_was_read_of_it),
        FAKE(finds_an_identitys_held_changes_by_offset_and_backwards),
        FAKE(loads_held_changes_whatever_their_order_in_the_log),
        FAKE(a_snapshot_loads_only_the_held_changes_that_it_asks_for),
        FAKE(a_snapshot_catches_up_and_keeps_its_names),
        cmocka_unit_test(the_index_grows_and_shrinks_within_its_budget),
        cmocka_unit_test(addresses_outlive_the_reach_of_a_slot),
        REAL(is_private_and_has_one_writer),
        REAL(announces_a_finished_fsync),
        REAL(carries_a_payload_of_100_mib_through_compaction),
        REAL(readers_survive_a_writer_that_rolls_and_compacts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
