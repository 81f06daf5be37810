/* The sample ledger: its bytes, and what becomes of it when they are cut or changed. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include "../support/ledger_sample.h"
#include "base/log.h"
#include "base/mem.h"
#include "ledger/format.h"
#include "ledger/fsck.h"

#include <cmocka.h>

enum {
    SEALED,
    LAST,
    MARK
};

static struct escrow_err err;
static struct fake_disk *sample;

static str file_of(struct fake_disk *disk, int file)
{
    return fake_disk_get(disk, sample_paths[file]);
}

/* Where the sealed segment's records end in its file. */
static size_t seal_offset(void)
{
    return HEADER_BYTES + load_u64(file_of(sample, LAST).ptr + 40);
}

static size_t offset_of(int file, str text)
{
    str bytes = file_of(sample, file);
    const char *found = memmem(bytes.ptr, bytes.len, text.ptr, text.len);
    assert_non_null(found);
    return (size_t)(found - bytes.ptr);
}

static struct fake_disk *with_bytes(int file, str bytes)
{
    struct fake_disk *disk = fake_disk_copy(sample);
    fake_disk_put(disk, sample_paths[file], bytes);
    return disk;
}

static struct fake_disk *with_flipped(int file, size_t offset)
{
    struct buf bytes = {0};
    buf_add(&bytes, file_of(sample, file));
    bytes.ptr[offset] = (char)(bytes.ptr[offset] ^ 1 << offset % 7);
    struct fake_disk *disk = with_bytes(file, buf_str(&bytes));
    buf_free(&bytes);
    return disk;
}

static int count_ack(void *count, const struct ledger_entry *entry)
{
    assert_int_equal(entry->offset, 100 + entry->version);
    ++*(int *)count;
    return 0;
}

static int acks_in(struct fake_disk *disk, enum ledger_mode mode)
{
    struct ledger *ledger = sample_open(disk, mode, &err);
    if (!ledger)
        fail_msg("%s", err.text);
    int count = 0;
    assert_int_equal(ledger_each_ack(ledger, count_ack, &count, &err), 0);
    ledger_close(&ledger);
    return count;
}

static void assert_refused(struct fake_disk *disk, const char *why)
{
    assert_null(sample_open(disk, LEDGER_WRITE, &err));
    assert_non_null(strstr(err.text, why));
}

/* The count of problems, negative when they include damage. */
static int check(struct fake_disk *disk)
{
    struct ledger_report report = {0};
    assert_int_equal(ledger_check(&sample_conf, fake_disk_fs(disk), &report, &err), 0);
    int count = (int)report.problem_count * (report.damaged ? -1 : 1);
    ledger_report_free(&report);
    return count;
}

/* Gives the number of acks that are left, and frees the disk. */
static int refuse_and_repair(struct fake_disk *disk, struct ledger_report *report)
{
    struct ledger_report own = {0};
    assert_refused(disk, "escrow ledger repair");
    assert_true(check(disk) < 0);
    if (ledger_repair(&sample_conf, fake_disk_fs(disk), report ? report : &own, &err) < 0)
        fail_msg("%s", err.text);
    ledger_report_free(&own);
    fake_disk_crash(disk);
    int count = acks_in(disk, LEDGER_WRITE);
    assert_int_equal(check(disk), 0);
    assert_int_equal(acks_in(disk, LEDGER_READ), count);
    fake_disk_free(&disk);
    return count;
}

/* What format 1 could say is written as it was then, under a header with the new number. */
static void writes_the_golden_bytes(void **state)
{
    (void)state;
    const char *root = getenv("srcdir");
    for (int file = 0; file < SAMPLE_FILES; file++) {
        struct buf golden = {0};
        char *path = mem_printf("%s/tests/golden/ledger-1%s", root ? root : ".",
                                strrchr(sample_paths[file], '/'));
        assert_int_equal(buf_add_file(&golden, path, 1 << 20, &err), 0);
        struct header header;
        assert_true(header_decode(golden.ptr, &header) && header.format == 1);
        header.format = FORMAT_VERSION;
        header_encode(golden.ptr, &header);
        assert_true(str_equal(buf_str(&golden), file_of(sample, file)));
        buf_free(&golden);
        free(path);
    }
}

static void reads_every_field_back(void **state)
{
    (void)state;
    for (enum ledger_mode mode = LEDGER_WRITE; mode <= LEDGER_READ; mode++) {
        struct fake_disk *disk = fake_disk_copy(sample);
        struct ledger *ledger = sample_open(disk, mode, &err);
        struct ledger_entry entry;
        assert_int_equal(ledger_find_ack(ledger, sample_entry(ledger, 3).key, &entry, &err), 1);
        assert_string_equal(ledger_name_text(ledger, entry.flow).ptr, "main");
        assert_string_equal(ledger_name_text(ledger, entry.source).ptr, "tweets/0");
        assert_string_equal(ledger_name_text(ledger, entry.concrete).ptr, "tweets-v2");
        assert_true(str_is(entry.id, "doc-3") && str_is(entry.routing, "user\t7"));
        assert_true(entry.flags == (LEDGER_EXPIRES | LEDGER_MENDED) && entry.attempts == 1);
        assert_true(entry.offset == 103 && entry.version == 3 && entry.seq_no == 203);
        assert_true(entry.primary_term == 3 && entry.time_ms == SAMPLE_TIME_MS);
        assert_int_equal(ledger_find_drop(ledger, sample_entry(ledger, 4).key, &entry, &err), 1);
        assert_true(str_is(entry.reason, "spam") && !entry.routing.ptr);

        const struct ledger_held *held = ledger_held_next(ledger, NULL);
        assert_true(held->number == 2 && hash_equal(held->key, sample_entry(ledger, 6).key));
        assert_true(held->flags == 9 && held->attempts == 2 && held->offset == 306);
        assert_true(held->version == 400 && held->retry_ms == held->time_ms + 1);
        assert_string_equal(ledger_name_text(ledger, held->cause).ptr, "mapping");
        assert_null(ledger_state_get(ledger, STR("gone")).ptr);
        ledger_close(&ledger);
        fake_disk_free(&disk);
    }
}

static void cuts_an_unsynced_frame_at_every_byte(void **state)
{
    (void)state;
    struct fake_disk *longer = fake_disk_copy(sample);
    struct ledger *ledger = sample_open(longer, LEDGER_WRITE, &err);
    for (int64_t number = 21; number <= 22; number++) {
        struct ledger_entry entry = sample_entry(ledger, number);
        ledger_ack(ledger, &entry);
    }
    assert_int_equal(ledger_commit(ledger, &err), LEDGER_OK);
    ledger_close(&ledger);
    str whole = file_of(longer, LAST);
    for (size_t len = file_of(sample, LAST).len; len <= whole.len; len++) {
        struct fake_disk *disk = with_bytes(LAST, (str){whole.ptr, len});
        int expected = len == whole.len ? 22 : 20;
        assert_true(check(disk) >= 0);
        assert_int_equal(acks_in(disk, LEDGER_READ), expected);
        assert_int_equal(file_of(disk, LAST).len, len);
        assert_int_equal(acks_in(disk, LEDGER_WRITE), expected);
        assert_int_equal(check(disk), 0);
        fake_disk_free(&disk);
    }
    fake_disk_free(&longer);
}

static void refuses_synced_data_cut_at_every_byte_until_repair(void **state)
{
    (void)state;
    for (int file = SEALED; file <= LAST; file++) {
        str whole = file_of(sample, file);
        int before = 1;
        for (size_t len = 0; len < (file == SEALED ? seal_offset() : whole.len); len++) {
            int left = refuse_and_repair(with_bytes(file, (str){whole.ptr, len}), NULL);
            assert_in_range(left, before, len ? before + 1 : SAMPLE_FRAMES);
            before = left;
        }
        assert_int_equal(before, SAMPLE_FRAMES);
    }
}

static void a_flipped_bit_anywhere_is_refused_and_costs_one_record(void **state)
{
    (void)state;
    for (int file = SEALED; file <= LAST; file++) {
        size_t end = file == SEALED ? seal_offset() : file_of(sample, file).len;
        for (size_t at = 0; at < end; at += file == SEALED ? 5 : 1)
            assert_in_range(refuse_and_repair(with_flipped(file, at), NULL), SAMPLE_FRAMES - 1,
                            SAMPLE_FRAMES);
    }
}

/* Several segments, some of them compacted away, with expiry under way. */
static struct fake_disk *well_used_disk(void)
{
    struct fake_disk *disk = fake_disk_copy(sample);
    struct ledger *ledger = sample_open(disk, LEDGER_WRITE, &err);
    for (int64_t number = 21; number < 700; number++) {
        struct ledger_entry entry = sample_entry(ledger, number);
        entry.flags = LEDGER_EXPIRES;
        ledger_ack(ledger, &entry);
        if (number % 10 == 9) {
            assert_int_equal(ledger_poll(ledger, SAMPLE_TIME_MS, &(bool){0}, &err), LEDGER_OK);
            assert_int_equal(ledger_sync(ledger, &err), LEDGER_OK);
        }
    }
    ledger_close(&ledger);
    return disk;
}

struct spoiler {
    struct fake_disk *disk;
    uint64_t random;
};

static void maybe_spoil(void *arg, const char *name)
{
    struct spoiler *spoiler = arg;
    char *path = mem_printf("%s/%s", sample_conf.dir, name);
    struct buf bytes = {0};
    buf_add(&bytes, fake_disk_get(spoiler->disk, path));
    uint64_t fate = fake_random(&spoiler->random, 12);
    for (uint64_t i = 4; i <= fate && fate < 7; i++) {
        size_t at = fake_random(&spoiler->random, bytes.len);
        memset(bytes.ptr + at, fate % 2 ? 0 : 0xAA,
               fake_random(&spoiler->random, bytes.len - at) % 600);
    }
    if (fate == 1)
        bytes.len = fake_random(&spoiler->random, bytes.len);
    fake_disk_put(spoiler->disk, path, fate == 0 ? STR_ABSENT : buf_str(&bytes));
    buf_free(&bytes);
    free(path);
}

static void repair_always_leaves_a_ledger_that_works(void **state)
{
    (void)state;
    struct fake_disk *used = well_used_disk();
    for (uint64_t seed = 0; seed < 500; seed++) {
        struct spoiler spoiler = {fake_disk_copy(used), seed};
        fake_disk_fs(used)->list(used, sample_conf.dir, maybe_spoil, &spoiler);
        struct ledger_report report = {0};
        if (ledger_repair(&sample_conf, fake_disk_fs(spoiler.disk), &report, &err) < 0)
            fail_msg("seed %d: %s", (int)seed, err.text);
        assert_int_equal(check(spoiler.disk), 0);
        struct ledger *ledger = sample_open(spoiler.disk, LEDGER_WRITE, &err);
        if (!ledger || ledger_compact(ledger, SAMPLE_TIME_MS + 2000, &err) != LEDGER_OK)
            fail_msg("seed %d: %s", (int)seed, err.text);
        ledger_close(&ledger);
        assert_in_range(acks_in(spoiler.disk, LEDGER_READ), 0, SAMPLE_FRAMES - 1);
        ledger_report_free(&report);
        fake_disk_free(&spoiler.disk);
    }
    fake_disk_free(&used);
}

static void rebuilds_a_damaged_seal(void **state)
{
    (void)state;
    for (size_t at = seal_offset(); at < file_of(sample, SEALED).len; at += 7) {
        struct fake_disk *disk = with_flipped(SEALED, at);
        assert_int_equal(check(disk), 1);
        assert_int_equal(acks_in(disk, LEDGER_READ), SAMPLE_FRAMES);
        assert_int_equal(acks_in(disk, LEDGER_WRITE), SAMPLE_FRAMES);
        assert_true(str_equal(file_of(disk, SEALED), file_of(sample, SEALED)));
        fake_disk_free(&disk);
    }
}

static void later_frames_witness_damage_when_the_mark_is_lost(void **state)
{
    (void)state;
    struct fake_disk *disk = with_flipped(LAST, offset_of(LAST, STR("doc-19")));
    fake_disk_put(disk, sample_paths[MARK], STR_ABSENT);
    assert_int_equal(refuse_and_repair(disk, NULL), SAMPLE_FRAMES - 1);
}

static void the_chain_catches_intact_records_in_the_wrong_place(void **state)
{
    (void)state;
    struct buf bytes = {0};
    buf_add(&bytes, file_of(sample, LAST));
    memcpy(bytes.ptr + offset_of(LAST, STR("doc-19")) - REC_ENTRY_BYTES,
           bytes.ptr + offset_of(LAST, STR("doc-20")) - REC_ENTRY_BYTES, REC_ENTRY_BYTES + 8);
    assert_int_equal(refuse_and_repair(with_bytes(LAST, buf_str(&bytes)), NULL), SAMPLE_FRAMES - 1);
    buf_free(&bytes);
}

static void notices_missing_segments(void **state)
{
    (void)state;
    struct ledger_report report = {0};
    int newer = refuse_and_repair(with_bytes(SEALED, STR_ABSENT), &report);
    int older = refuse_and_repair(with_bytes(LAST, STR_ABSENT), NULL);
    assert_true(newer > 0 && older > 0 && newer + older == SAMPLE_FRAMES);
    assert_int_equal(report.lost_names, 5);
    ledger_report_free(&report);

    struct fake_disk *disk = with_bytes(SEALED, STR_ABSENT);
    fake_disk_put(disk, sample_paths[LAST], STR_ABSENT);
    assert_int_equal(refuse_and_repair(disk, NULL), 0);
}

static void sets_aside_files_that_cannot_be_verified(void **state)
{
    (void)state;
    struct fake_disk *disk = with_flipped(SEALED, 33);
    fake_disk_put(disk, sample_paths[LAST], STR_ABSENT);
    fake_disk_put(disk, sample_paths[MARK], STR_ABSENT);
    struct ledger_report report = {0};
    assert_int_equal(refuse_and_repair(disk, &report), 0);
    assert_int_equal(report.problems[0].kind, LEDGER_UNREADABLE);
    assert_string_equal(report.problems[0].set_aside, "damaged-0000000000000000-1");
    ledger_report_free(&report);
}

static void repair_recovers_a_name_and_a_release_from_the_seal(void **state)
{
    (void)state;
    size_t places[] = {offset_of(SEALED, STR("tweets-v2")), offset_of(SEALED, STR("doc-7")) + 24};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        struct fake_disk *disk = with_flipped(SEALED, places[i]);
        struct ledger_report report = {0};
        assert_int_equal(ledger_repair(&sample_conf, fake_disk_fs(disk), &report, &err), 0);
        assert_true(report.damaged);
        struct ledger *ledger = sample_open(disk, LEDGER_READ, &err);
        assert_int_equal(ledger_name_find(ledger, STR("tweets-v2")), 4);
        assert_null(ledger_held_get(ledger, 1));
        ledger_close(&ledger);
        ledger_report_free(&report);
        fake_disk_free(&disk);
    }
}

static void a_repair_that_is_interrupted_can_be_run_again(void **state)
{
    (void)state;
    bool interrupted = true;
    for (uint64_t nth = 1; interrupted; nth++) {
        struct fake_disk *disk = with_flipped(SEALED, offset_of(SEALED, STR("doc-2")));
        struct ledger_report report = {0};
        fake_disk_fail(disk, nth, EIO, true);
        ledger_repair(&sample_conf, fake_disk_fs(disk), &report, &err);
        interrupted = fake_disk_failed(disk);
        ledger_report_free(&report);
        fake_disk_crash(disk);
        assert_int_equal(ledger_repair(&sample_conf, fake_disk_fs(disk), &report, &err), 0);
        assert_int_equal(acks_in(disk, LEDGER_WRITE), SAMPLE_FRAMES - 1);
        ledger_report_free(&report);
        fake_disk_free(&disk);
    }
}

static void refuses_a_newer_format_and_a_foreign_segment(void **state)
{
    (void)state;
    for (int foreign = 0; foreign < 2; foreign++) {
        struct buf bytes = {0};
        struct header header;
        buf_add(&bytes, file_of(sample, LAST));
        assert_true(header_decode(bytes.ptr, &header));
        header.format += !foreign;
        header.uuid[0] ^= (unsigned char)foreign;
        header_encode(bytes.ptr, &header);
        struct fake_disk *disk = with_bytes(LAST, buf_str(&bytes));
        assert_refused(disk, foreign ? "another ledger" : "ledger format 3");
        struct ledger_report report = {0};
        assert_int_equal(ledger_repair(&sample_conf, fake_disk_fs(disk), &report, &err), -1);
        assert_true(str_equal(file_of(disk, LAST), buf_str(&bytes)));
        fake_disk_free(&disk);
        buf_free(&bytes);
    }
}

int main(void)
{
    log_set_level(LOG_LEVEL_SILENT);
    sample = sample_disk();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writes_the_golden_bytes),
        cmocka_unit_test(reads_every_field_back),
        cmocka_unit_test(cuts_an_unsynced_frame_at_every_byte),
        cmocka_unit_test(refuses_synced_data_cut_at_every_byte_until_repair),
        cmocka_unit_test(a_flipped_bit_anywhere_is_refused_and_costs_one_record),
        cmocka_unit_test(repair_always_leaves_a_ledger_that_works),
        cmocka_unit_test(rebuilds_a_damaged_seal),
        cmocka_unit_test(later_frames_witness_damage_when_the_mark_is_lost),
        cmocka_unit_test(the_chain_catches_intact_records_in_the_wrong_place),
        cmocka_unit_test(notices_missing_segments),
        cmocka_unit_test(sets_aside_files_that_cannot_be_verified),
        cmocka_unit_test(repair_recovers_a_name_and_a_release_from_the_seal),
        cmocka_unit_test(a_repair_that_is_interrupted_can_be_run_again),
        cmocka_unit_test(refuses_a_newer_format_and_a_foreign_segment),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    fake_disk_free(&sample);
    return failures;
}
