/*
 * Format 1 of what a flow stores: commit metadata, progress, totals and held changes.
 * These bytes must always read.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "../support/fake_disk.h"
#include "outcome/held.h"
#include "outcome/progress.h"
#include "source/kafka/commit.h"

/* Little-endian numbers of one significant byte. */
#define U32(byte) byte "\0\0\0"
#define U64(byte) byte "\0\0\0\0\0\0\0"
#define ABSENT "\xFF\xFF\xFF\xFF"

/* clang-format off */
#define RECORD_BYTES \
    U32("\1") "t" U32("\2") U32("\1") U64("\3") ABSENT ABSENT U32("\1") "k" U32("\2") "{}" ABSENT
#define HELD_BYTES \
    RECORD_BYTES U64("\4") U64("\5") U32("\2") "id" ABSENT U32("\1") "p" U32("\1") ABSENT \
    U32("\2") "[]" U32("\3") "why"
#define PROGRESS_BYTES \
    U64("\1") U64("\2") U64("\3") U64("\4") U64("\5") U64("\6") U64("\7") U64("\10") \
    ABSENT ABSENT U64("\12") U64("\13") U64("\14") U64("\15") \
    U32("\20") U64("\16") U64("\17") U32("\20") U64("\1") U64("\2") U32("\1") "c"
#define TOTALS_BYTES \
    U64("\1") U64("\2") U64("\3") U64("\4") U64("\5") U64("\6") U64("\7") U64("\1")
/* clang-format on */

struct store {
    struct conf_ledger conf;
    struct fake_disk *disk;
    struct ledger *ledger;
};

static int open_store(void **state)
{
    static struct store store;
    struct escrow_err err;
    store.conf = (struct conf_ledger){.dir = "/ledger", .segment_bytes = 1 << 20};
    store.disk = fake_disk_new(1);
    store.ledger =
        ledger_open(&store.conf,
                    &(struct ledger_options){
                        .mode = LEDGER_WRITE, .fs = fake_disk_fs(store.disk), .no_threads = true},
                    &err);
    *state = &store;
    return store.ledger ? 0 : -1;
}

static int close_store(void **state)
{
    struct store *store = *state;
    ledger_close(&store->ledger);
    fake_disk_free(&store->disk);
    return 0;
}

static void commit_metadata_names_its_author(void **state)
{
    (void)state;
    static const struct {
        const char *metadata;
        enum commit_author author;
        uint64_t owner;
    } cases[] = {
        {"escrow2 at=7 owner=ffffffffffffffff log=b", COMMIT_BY_ESCROW, UINT64_MAX},
        {"escrow2 at=7 later=1 owner=a more", COMMIT_BY_ESCROW, 10},
        {"escrow1 clock=1887436800000000000 owner=a", COMMIT_BY_FORMAT_1, 10},
        {"escrow2 at=9 owner=a", COMMIT_BY_OTHER, 0}, /* a mirror has translated the offset */
        {"escrow2 at=99999999999999999999", COMMIT_BY_OTHER, 0},
        {"escrow3 at=7 owner=a", COMMIT_BY_OTHER, 0},
        {"another tool's owner=5", COMMIT_BY_OTHER, 0},
        {"", COMMIT_BY_OTHER, 0},
        {NULL, COMMIT_BY_OTHER, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct source_commit commit = kafka_commit_parse(7, str_of(cases[i].metadata));
        if (commit.offset != 7 || commit.author != cases[i].author ||
            commit.owner != cases[i].owner)
            fail_msg("misread: %s", cases[i].metadata);
    }
    struct source_commit none = kafka_commit_parse(-1001, str_of(cases[0].metadata));
    assert_true(none.offset == -1 && none.author == COMMIT_BY_OTHER);
}

static void a_commit_keeps_its_words(void **state)
{
    (void)state;
    str text = STR("escrow2 at=200 owner=2a log=b flow=c anchor=210:ff stopped=211+35000 "
                   "caught_up=9 thinned=250 doubts=3 taken=42 held=41+2,100+1");
    struct source_commit commit = kafka_commit_parse(200, text);
    assert_true(commit.owner == 42 && commit.log == 11 && commit.identity == 12);
    assert_true(commit.anchor.offset == 210 && commit.anchor.hash == 255 && commit.doubts == 3);
    assert_true(commit.sent_below == 211 && commit.wait_ms == 35000 && commit.caught_up_ms == 9);
    assert_true(commit.thinned_below == 250 && commit.taken_below == 42);
    struct buf again = {0};
    kafka_commit_format(&commit, &again);
    assert_string_equal(buf_text(&again), text.ptr);
    buf_free(&again);
}

static void progress_keeps_its_bytes(void **state)
{
    struct ledger *ledger = ((struct store *)*state)->ledger;
    struct progress read;
    assert_false(progress_load(ledger, "f", "t/2", &read));
    ledger_state_put(ledger, STR("lane/f/t/2"), STR(PROGRESS_BYTES));
    assert_true(progress_load(ledger, "f", "t/2", &read));
    assert_true(read.next == 1 && read.read == 3 && read.seen_from == 5);
    assert_true(read.low == 6 && read.high == 7 && read.base == 8 && read.group_hash == 11);
    assert_true(!read.log && !read.doubts);
    assert_true(read.owner == 12 && read.lost == 13 && read.gap_count == 1);
    assert_true(read.gaps[0].from == 14 && read.gaps[0].to == 15);
    assert_true(read.pending.len == 16 && str_is(read.cursor, "c"));
    progress_store(ledger, "f", "copy", &read);
    assert_true(progress_load(ledger, "f", "copy", &read));
    assert_true(read.next == 1 && read.read == 3 && read.gaps[0].to == 15 &&
                str_is(read.cursor, "c"));
}

static void totals_keep_their_bytes(void **state)
{
    struct ledger *ledger = ((struct store *)*state)->ledger;
    struct totals read;
    ledger_state_put(ledger, STR("flow/f"), STR(TOTALS_BYTES "and a later format's"));
    totals_load(ledger, "f", &read);
    assert_true(read.acked == 1 && read.superseded == 2 && read.dropped == 3 && read.held == 4);
    assert_true(read.pending == 5 && read.oldest_pending_ms == 6 && read.unsafe_until_ms == 7);
    assert_true(read.running);
    totals_store(ledger, "copy", &read);
    assert_true(str_starts(ledger_state_get(ledger, STR("flow/copy")), STR(TOTALS_BYTES)));
}

static void a_held_change_keeps_its_bytes_and_is_never_read_in_part(void **state)
{
    struct ledger *ledger = ((struct store *)*state)->ledger;
    struct held_payload read;
    struct buf bytes = {0};
    struct escrow_err err;
    for (size_t len = 0; len <= STR(HELD_BYTES).len; len++) {
        struct ledger_held *held =
            ledger_hold(ledger, &(struct ledger_held){0}, (str){HELD_BYTES, len});
        assert_int_equal(held_load(ledger, held, &bytes, &read, &err),
                         len < STR(HELD_BYTES).len ? -1 : 0);
    }
    const struct record *record = &read.record;
    assert_true(str_is(record->topic, "t") && record->partition == 2 && record->offset == 3);
    assert_true(record->flags == RECORD_JSON_KEY && record->time_ms == -1 && !record->headers.ptr);
    assert_true(str_is(record->key, "k") && str_is(record->value, "{}") && str_is(read.body, "{}"));
    assert_true(read.own_version == 4 && str_is(read.id, "id") && !read.routing.ptr);
    assert_true(str_is(read.pipeline, "p") && str_is(read.error, "[]") && str_is(read.why, "why"));
    buf_free(&bytes);
}

static void held_offsets_travel_in_the_commit(void **state)
{
    (void)state;
    str text = STR("escrow1 clock=900 owner=2a held_clock=77 held=41+2,100+1");
    struct source_commit commit = kafka_commit_parse(200, text);
    const struct range expected[] = {{41, 43}, {143, 144}};
    assert_int_equal(commit.held.count, COUNT_OF(expected));
    assert_memory_equal(commit.held.items, expected, sizeof expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(held_offsets_travel_in_the_commit),
        cmocka_unit_test(commit_metadata_names_its_author),
        cmocka_unit_test(a_commit_keeps_its_words),
        cmocka_unit_test(progress_keeps_its_bytes),
        cmocka_unit_test(totals_keep_their_bytes),
        cmocka_unit_test(a_held_change_keeps_its_bytes_and_is_never_read_in_part),
    };
    return cmocka_run_group_tests(tests, open_store, close_store);
}
