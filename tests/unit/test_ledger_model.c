/* Runs the ledger beside a plain model, through crashes, full disks, faults and compaction. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include "../support/fake_disk.h"
#include "base/log.h"
#include "base/mem.h"
#include "ledger/ledger.h"

#include <cmocka.h>

enum {
    IDS = 40,
    HELD = 12,
    STATES = 6,
    KEEP_DELETES_MS = 60000,
    EXPIRE_AFTER_MS = 20000,
    MOST_VERSIONS = 64,
};

/* Every field of a write follows from its serial number; 0 is none. */
struct model {
    struct fact {
        int64_t serial, time_ms;
    } entries[2][IDS]; /* acks, drops */
    struct held {
        int64_t serial;
        uint64_t number;
    } held[HELD];
    int64_t states[STATES];
    int64_t serial;
};

struct world {
    uint64_t seed, random;
    struct fake_disk *disk;
    struct conf_ledger conf;
    struct ledger *ledger, *snapshot;
    struct model model, snapshot_model;
    /* What a crash may go back to: the durable model, then one for each later commit. */
    struct version {
        struct model model;
        uint64_t frame;
    } versions[MOST_VERSIONS];
    size_t version_count;
    int64_t now_ms;
    uint64_t crashes;
};

#define EXPECT(condition)                                                                          \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail_msg("seed %llu: %s", (unsigned long long)world->seed, #condition);                \
    } while (0)

static char filler[6000];

static uint64_t pick(struct world *world, uint64_t bound)
{
    return fake_random(&world->random, bound);
}

static str label(char room[16], size_t number)
{
    snprintf(room, 16, "k%zu", number);
    return str_of(room);
}

static str bytes_of(int64_t serial)
{
    return (str){filler + serial % 251, (size_t)(serial % 37 ? serial % 90 : 5000)};
}

static uint32_t flags_of(int64_t serial)
{
    return serial % 3 ? 0 : (uint32_t)(serial / 3 % 8);
}

static struct hash held_key(int64_t serial)
{
    return serial % 4 ? ledger_key(1, (str){filler, (size_t)(serial % 4)}) : (struct hash){0};
}

static bool may_be_forgotten(const struct world *world, struct fact fact, bool is_drop)
{
    uint32_t flags = flags_of(fact.serial);
    if (flags & LEDGER_EXPIRES && !(flags & LEDGER_DELETED))
        return world->now_ms - fact.time_ms >= EXPIRE_AFTER_MS;
    return (is_drop || flags & LEDGER_DELETED) && world->now_ms - fact.time_ms >= KEEP_DELETES_MS;
}

static void write_entry(struct world *world, bool is_drop, int64_t serial)
{
    char room[16];
    size_t number = pick(world, 1 + pick(world, IDS));
    struct ledger_entry entry = {
        .index = ledger_name(world->ledger, STR("index")),
        .id = label(room, number),
        .routing = serial % 5 ? STR_ABSENT : bytes_of(serial),
        .flags = flags_of(serial),
        .version = serial,
        .time_ms = world->now_ms,
    };
    entry.key = ledger_key(entry.index, entry.id);
    (is_drop ? ledger_drop : ledger_ack)(world->ledger, &entry);
    world->model.entries[is_drop][number] = (struct fact){serial, world->now_ms};
}

static void write_held(struct world *world, int64_t serial)
{
    struct held *held = &world->model.held[pick(world, HELD)];
    if (held->serial && pick(world, 2)) {
        ledger_release(world->ledger, ledger_held_get(world->ledger, held->number));
        *held = (struct held){0};
        return;
    }
    struct ledger_held change = {held->number, held_key(serial), .offset = serial,
                                 .version = serial % 7};
    *held = (struct held){serial, ledger_hold(world->ledger, &change, bytes_of(serial))->number};
}

static void write_something(struct world *world)
{
    int64_t serial = ++world->model.serial;
    uint64_t kind = pick(world, 10);
    char room[16];
    if (kind < 7) {
        write_entry(world, kind == 0, serial);
    } else if (kind < 9) {
        write_held(world, serial);
    } else {
        size_t number = pick(world, STATES);
        bool remove = pick(world, 3) == 0;
        ledger_state_put(world->ledger, label(room, number),
                         remove ? STR_ABSENT : bytes_of(serial));
        world->model.states[number] = remove ? 0 : serial;
    }
    ledger_state_put(world->ledger, STR("serial"), (str){(char *)&serial, sizeof serial});
}

static int64_t serial_of(struct ledger *ledger)
{
    int64_t serial = 0;
    str stored = ledger_state_get(ledger, STR("serial"));
    if (stored.ptr)
        memcpy(&serial, stored.ptr, sizeof serial);
    return serial;
}

static int add_up(void *arg, const struct ledger_entry *entry)
{
    *(int64_t *)arg += entry->version * entry->version;
    return 0;
}

static void compare_entries(struct world *world, struct ledger *ledger, const struct model *model)
{
    struct escrow_err err;
    int64_t expected_sum = 0, sum = 0;
    uint64_t ids = 0;
    for (size_t i = 0; i < 2 * (size_t)IDS; i++) {
        char room[16];
        bool is_drop = i >= IDS;
        struct fact fact = model->entries[is_drop][i % IDS];
        struct hash key = ledger_key(ledger_name_find(ledger, STR("index")), label(room, i % IDS));
        struct ledger_entry entry;
        int found = (is_drop ? ledger_find_drop : ledger_find_ack)(ledger, key, &entry, &err);
        EXPECT(found >= 0);
        EXPECT(found || !fact.serial || may_be_forgotten(world, fact, is_drop));
        EXPECT(!found || (entry.version == fact.serial && entry.flags == flags_of(fact.serial)));
        EXPECT(!found || fact.serial % 5 || str_equal(entry.routing, bytes_of(fact.serial)));
        if (is_drop)
            continue;
        EXPECT(ledger_is_deleted(ledger, key) == (found && flags_of(fact.serial) & LEDGER_DELETED));
        expected_sum += found * fact.serial * fact.serial;
        ids += (uint64_t)found;
    }
    struct ledger_stats stats;
    ledger_stats(ledger, &stats);
    EXPECT(stats.ids == ids);
    EXPECT(ledger_each_ack(ledger, add_up, &sum, &err) == 0 && sum == expected_sum);
}

static void compare_held(struct world *world, struct ledger *ledger, const struct model *model)
{
    size_t count = 0, keyed = 0;
    for (const struct held *held = model->held; held < model->held + HELD; held++) {
        if (!held->serial)
            continue;
        struct escrow_err err;
        str payload;
        const struct ledger_held *found = ledger_held_get(ledger, held->number);
        EXPECT(found && found->offset == held->serial);
        EXPECT(ledger_held_payload(ledger, found, &payload, &err) == 0);
        EXPECT(str_equal(payload, bytes_of(held->serial)));
        count++;
        keyed += held->serial % 4 != 0;
    }
    for (struct ledger_held *last = NULL, *at; (at = ledger_held_next(ledger, last)); last = at) {
        EXPECT(!last || last->number < at->number);
        count--;
    }
    for (int64_t i = 0; i < 4; i++) {
        for (struct ledger_held *last = NULL, *at;
             (at = ledger_held_next_of(ledger, held_key(i), last)); last = at) {
            EXPECT(hash_equal(at->key, held_key(i)));
            EXPECT(!last || last->version < at->version ||
                   (last->version == at->version && last->number < at->number));
            keyed--;
        }
    }
    EXPECT(count == 0 && keyed == 0);
}

static void compare(struct world *world, struct ledger *ledger, const struct model *model)
{
    EXPECT(serial_of(ledger) == model->serial);
    compare_entries(world, ledger, model);
    compare_held(world, ledger, model);
    for (size_t i = 0; i < STATES; i++) {
        char room[16];
        str value = ledger_state_get(ledger, label(room, i));
        EXPECT(model->states[i] ? value.ptr && str_equal(value, bytes_of(model->states[i]))
                                : !value.ptr);
    }
}

static struct ledger *open_ledger(struct world *world, enum ledger_mode mode)
{
    struct escrow_err err;
    struct ledger_options options = {mode, fake_disk_fs(world->disk), .no_threads = true};
    struct ledger *ledger = ledger_open(&world->conf, &options, &err);
    if (!ledger && !fake_disk_failed(world->disk))
        fail_msg("seed %llu: %s", (unsigned long long)world->seed, err.text);
    return ledger;
}

static const struct model *version_in(struct world *world, struct ledger *ledger)
{
    size_t i = 0;
    while (i + 1 < world->version_count && world->versions[i].model.serial != serial_of(ledger))
        i++;
    return &world->versions[i].model;
}

/* The start after a crash may be cut short by another. */
static void restart(struct world *world)
{
    ledger_close(&world->snapshot);
    ledger_close(&world->ledger);
    fake_disk_set_room(world->disk, FAKE_DISK_UNLIMITED);
    while (!world->ledger) {
        (pick(world, 3) ? fake_disk_crash : fake_disk_kill)(world->disk);
        fake_disk_fail(world->disk, pick(world, 2) * pick(world, 50), EIO, pick(world, 2));
        world->ledger = open_ledger(world, LEDGER_WRITE);
    }
    fake_disk_fail(world->disk, 0, 0, false);
    world->model = *version_in(world, world->ledger);
    compare(world, world->ledger, &world->model);
    world->versions[0] = (struct version){world->model, 0};
    world->version_count = 1;
    world->crashes++;
}

static void after_call(struct world *world, enum ledger_result result)
{
    if (result == LEDGER_BROKEN) {
        EXPECT(fake_disk_failed(world->disk));
        restart(world);
    }
    while (world->version_count > 1 && world->versions[1].frame <= ledger_durable(world->ledger))
        memmove(world->versions, world->versions + 1,
                --world->version_count * sizeof *world->versions);
}

static void commit(struct world *world, uint64_t how)
{
    struct escrow_err err;
    struct ledger *ledger = world->ledger;
    if (world->version_count == MOST_VERSIONS) {
        restart(world);
        return;
    }
    /* Even a failed commit may have left the whole frame. */
    world->versions[world->version_count++] =
        (struct version){world->model, ledger_written(ledger)};
    enum ledger_result result = how == 0   ? ledger_compact(ledger, world->now_ms, &err)
                                : how < 10 ? ledger_sync(ledger, &err)
                                           : ledger_commit(ledger, &err);
    EXPECT(result != LEDGER_OK || how >= 10 || ledger_durable(ledger) >= ledger_written(ledger));
    after_call(world, result);
}

/* Reads are compared only on a healthy disk. */
static void look(struct world *world)
{
    fake_disk_fail(world->disk, 0, 0, false);
    compare(world, world->ledger, &world->model);
    if (world->snapshot)
        compare(world, world->snapshot, &world->snapshot_model);
    ledger_close(&world->snapshot);
    world->snapshot = open_ledger(world, LEDGER_READ);
    world->snapshot_model = *version_in(world, world->snapshot);
}

static void take_step(struct world *world)
{
    struct escrow_err err;
    bool busy;
    uint64_t kind = pick(world, 1000);
    world->now_ms += (int64_t)pick(world, 200);
    if (kind < 720)
        write_something(world);
    else if (kind < 850)
        commit(world, pick(world, 100));
    else if (kind < 980)
        after_call(world, ledger_poll(world->ledger, world->now_ms, &busy, &err));
    else if (kind < 984)
        look(world);
    else if (kind < 987)
        restart(world);
    else if (kind < 990)
        fake_disk_set_room(world->disk, (int64_t)pick(world, 9000));
    else if (kind < 996)
        fake_disk_set_room(world->disk, FAKE_DISK_UNLIMITED);
    else if (!fake_disk_failed(world->disk))
        fake_disk_fail(world->disk, 1 + pick(world, 20), pick(world, 2) ? EIO : ENOSPC,
                       pick(world, 2));
}

static struct world *world_new(uint64_t seed)
{
    struct world *world = mem_zalloc(1, sizeof *world);
    world->seed = world->random = seed;
    world->disk = fake_disk_new(seed);
    world->conf = (struct conf_ledger){.dir = "/ledger",
                                       .segment_bytes = 4096 << seed % 3,
                                       .expire_after_ms = EXPIRE_AFTER_MS,
                                       .expire_above = 1000,
                                       .keep_deletes_ms = KEEP_DELETES_MS};
    world->version_count = 1;
    restart(world);
    return world;
}

static void world_free(struct world *world)
{
    ledger_close(&world->ledger);
    fake_disk_free(&world->disk);
    free(world);
}

static void agrees_with_a_model_through_crashes_and_compaction(void **state)
{
    (void)state;
    const char *wanted = getenv("ESCROW_TEST_SEEDS");
    uint64_t seeds = wanted ? strtoull(wanted, NULL, 10) : 100;
    for (uint64_t seed = 1; seed <= seeds; seed++) {
        struct world *world = world_new(seed);
        for (int i = 0; i < 3000; i++)
            take_step(world);
        restart(world);
        EXPECT(!fake_disk_get(world->disk, "/ledger/0000000000000000.seg").ptr);
        world_free(world);
    }
}

static void survives_a_fault_in_every_call(void **state)
{
    (void)state;
    for (int kind = 0; kind < 3; kind++) {
        uint64_t nth = 0;
        for (bool failed = true; failed;) {
            struct world *world = world_new(3);
            fake_disk_fail(world->disk, ++nth, kind ? EIO : ENOSPC, kind == 2);
            for (int round = 0; round < 40; round++) {
                struct escrow_err err;
                bool busy;
                for (int i = 0; i < 8; i++)
                    write_something(world);
                commit(world, round == 30 ? 0 : 99);
                after_call(world, ledger_poll(world->ledger, world->now_ms += 2000, &busy, &err));
            }
            failed = fake_disk_failed(world->disk) || world->crashes > 1;
            restart(world);
            world_free(world);
        }
        assert_true(nth > 100);
    }
}

int main(void)
{
    log_set_level(LOG_LEVEL_SILENT);
    uint64_t random = 0;
    for (size_t i = 0; i < sizeof filler; i++)
        filler[i] = (char)fake_random(&random, 256);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_a_model_through_crashes_and_compaction),
        cmocka_unit_test(survives_a_fault_in_every_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
