/* ledger_walk() of a snapshot on the real disk, where it takes as many threads as there are cores.
 */
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "../support/ledger_sample.h"
#include "base/mem.h"
#include "ledger/internal.h"
#include "ledger/walk.h"

#include <cmocka.h>

enum {
    IDS = 6000,
    ROUNDS = 3
};

static struct escrow_err err;
static struct conf_ledger conf;
static struct ledger *snapshot;
static char folder[64];

/* Round r writes the IDs that r divides. */
static int64_t last_round(int64_t number)
{
    return number % 3 == 0 ? 3 : number % 2 == 0 ? 2 : 1;
}

static int write_ledger(void **state)
{
    (void)state;
    snprintf(folder, sizeof folder, "/tmp/escrow-walk-XXXXXX");
    assert_non_null(mkdtemp(folder));
    conf = sample_conf;
    conf.dir = folder;
    conf.segment_bytes = 150 << 10;
    struct ledger *ledger = ledger_open(&conf, &(struct ledger_options){0}, &err);
    assert_non_null(ledger);
    for (int64_t round = 1; round <= ROUNDS; round++)
        for (int64_t number = 0; number < IDS; number += round) {
            struct ledger_entry entry = sample_entry(ledger, number);
            entry.offset = number;
            entry.version = round;
            ledger_ack(ledger, &entry);
            if (number % 7 == 0)
                ledger_drop(ledger, &entry);
            if (number % 600 == 0)
                assert_int_equal(ledger_commit(ledger, &err), LEDGER_OK);
        }
    assert_int_equal(ledger_sync(ledger, &err), LEDGER_OK);
    ledger_close(&ledger);
    snapshot = ledger_open(&conf, &(struct ledger_options){.mode = LEDGER_READ}, &err);
    assert_non_null(snapshot);
    assert_true(snapshot->folder.count > 4);
    return 0;
}

static int clean_up(void **state)
{
    (void)state;
    ledger_close(&snapshot);
    return sample_remove_folder(folder);
}

/* cmocka's checks are for the main thread, so the visitor only counts. */
struct seen {
    int times[IDS], visits, wrong, stop_at;
};

static void note_offsets(const struct ledger_entry *acks, size_t count, int32_t *notes_out)
{
    for (size_t i = 0; i < count; i++)
        notes_out[i] = (int32_t)acks[i].offset;
}

static int count_ack(void *arg, const struct ledger_entry *ack, int32_t note)
{
    struct seen *seen = arg;
    seen->times[ack->offset]++;
    seen->wrong += note != ack->offset || ack->version != last_round(ack->offset);
    return ++seen->visits == seen->stop_at ? 7 : 0;
}

static int walk(struct seen *seen)
{
    return ledger_walk(snapshot, &(struct ledger_walk){note_offsets, count_ack, seen}, &err);
}

static void visits_each_latest_ack_once(void **state)
{
    (void)state;
    struct seen seen = {0};
    assert_int_equal(walk(&seen), 0);
    assert_int_equal(seen.wrong, 0);
    for (size_t i = 0; i < IDS; i++)
        assert_int_equal(seen.times[i], 1);
}

static void visits_nothing_after_the_visitor_has_stopped_it(void **state)
{
    (void)state;
    struct seen seen = {.stop_at = 1500};
    assert_int_equal(walk(&seen), 7);
    assert_int_equal(seen.visits, 1500);
}

static void spoil(const struct segment *segment, uint64_t address)
{
    char *path = mem_printf("%s/%016llx.seg", folder, (unsigned long long)segment->base);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    assert_int_equal(pwrite(fd, "spoiled!", 8, (off_t)segment_offset(segment, address)), 8);
    close(fd);
    free(path);
}

static void damaged_hints_are_made_again_from_the_records(void **state)
{
    for (size_t i = 0; i < 3; i++)
        spoil(&snapshot->folder.segments[i], snapshot->folder.segments[i].end + 3000 * i);
    visits_each_latest_ack_once(state);
}

static void a_damaged_record_fails_the_walk(void **state)
{
    (void)state;
    const struct segment *segment = &snapshot->folder.segments[2];
    spoil(segment, segment->base + 5000);
    assert_int_equal(walk(&(struct seen){0}), -1);
    assert_non_null(strstr(err.text, "escrow ledger repair"));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, write_ledger, clean_up)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(visits_each_latest_ack_once),
        TEST(visits_nothing_after_the_visitor_has_stopped_it),
        TEST(damaged_hints_are_made_again_from_the_records),
        TEST(a_damaged_record_fails_the_walk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
