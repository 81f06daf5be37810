/* The file of row hashes, against a model, through crashes and damage. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../support/fake_disk.h"
#include "base/mem.h"
#include "source/sql/journal.h"
#include "source/sql/sent.h"

enum {
    ROWS = 6000
};

static struct escrow_err err;
static char folder[] = "/tmp/escrow-sent-XXXXXX", *path;

static str id_of(size_t row)
{
    static char text[64];
    return (str){text, (size_t)snprintf(text, sizeof text, "%0*zu", (int)(row % 23), row)};
}

static off_t file_size(void)
{
    struct stat file;
    assert_int_equal(stat(path, &file), 0);
    return file.st_size;
}

static struct sent *opened(uint64_t confirmed)
{
    struct sent *sent = sent_open(&fs_real, path, confirmed, &err);
    if (!sent)
        fail_msg("%s", err.text);
    return sent;
}

/* Every row's state, as a pass that sees nothing lists them. */
static void list(struct sent *sent, uint64_t states_out[ROWS])
{
    uint64_t state, count = 0;
    str id;
    memset(states_out, 0, ROWS * sizeof *states_out);
    sent_start_pass(sent);
    for (uint64_t at = 0; (state = sent_next_unseen(sent, &at, &id)); count++) {
        char *text = mem_text(id);
        states_out[strtoul(text, NULL, 10)] = state;
        free(text);
    }
    sent_end_pass(sent);
    assert_int_equal(count, sent_count(sent));
}

static uint64_t doubted(uint64_t state)
{
    return state == SENT_DOUBT || state >= SENT_FIRST_HASH ? SENT_DOUBT : SENT_DOUBT_DELETE;
}

static void what_the_ledger_did_not_confirm_is_in_doubt_after_a_crash(void **state)
{
    static uint64_t now[ROWS], synced[ROWS], changed_in[ROWS], synced_in[ROWS], found[ROWS];
    unsigned short seed[3] = {6};
    uint64_t confirmed = 0;
    int compactions = 0;
    struct sent *sent = opened(0);
    (void)state;
    for (size_t row = 0; row < ROWS / 2; row++) {
        sent_add(sent, id_of(row), now[row] = SENT_FIRST_HASH);
        changed_in[row] = 1;
    }
    for (int round = 0; round < 120; round++) {
        for (long count = nrand48(seed) % 2000; count > 0; count--) {
            size_t row = (size_t)nrand48(seed) % ROWS;
            uint64_t next =
                nrand48(seed) % 4 ? SENT_SOFT_DELETE + (uint64_t)nrand48(seed) % 3 : SENT_NOTHING;
            assert_int_equal(sent_swap(sent, id_of(row), next), now[row]);
            changed_in[row] = next != now[row] ? sent_sequence(sent) + 1 : changed_in[row];
            now[row] = next;
        }
        long fate = nrand48(seed) % 6;
        if (fate > 0) {
            assert_int_equal(sent_sync(sent, &err), 0);
            memcpy(synced, now, sizeof now);
            memcpy(synced_in, changed_in, sizeof now);
            confirmed = fate > 3 ? sent_sequence(sent) : confirmed;
            off_t before = file_size();
            assert_int_equal(sent_compact(&sent, confirmed, &err), 0);
            compactions += file_size() < before;
        }
        if (fate < 2) {
            sent_close(&sent);
            sent = opened(confirmed);
            for (size_t row = 0; row < ROWS; row++)
                now[row] = synced[row] =
                    synced_in[row] > confirmed ? doubted(synced[row]) : synced[row];
            memcpy(changed_in, synced_in, sizeof now);
        }
        list(sent, found);
        assert_memory_equal(found, now, sizeof now);
    }
    assert_true(compactions > 1);
    sent_close(&sent);
}

static void a_pass_lists_only_the_rows_that_it_did_not_see(void **state)
{
    struct sent *sent = opened(0);
    uint64_t at = 0;
    str id;
    (void)state;
    for (size_t row = 0; row < 10; row++)
        sent_swap(sent, id_of(row), SENT_FIRST_HASH);
    sent_start_pass(sent);
    for (size_t row = 0; row < ROWS; row++) /* the table grows meanwhile */
        if (row != 7)
            sent_swap(sent, id_of(row), SENT_FIRST_HASH + row % 2);
    assert_int_equal(sent_next_unseen(sent, &at, &id), SENT_FIRST_HASH);
    assert_true(str_equal(id, id_of(7)));
    assert_int_equal(sent_next_unseen(sent, &at, &id), SENT_NOTHING);
    sent_close(&sent);
}

static void a_file_that_is_cut_at_any_byte_vouches_for_no_row(void **state)
{
    static uint64_t found[ROWS];
    (void)state;
    for (off_t cut = 1, size = 1; cut <= size; cut++) {
        unlink(path);
        struct sent *sent = opened(0);
        for (uint64_t version = 0; version < 2; version++) {
            sent_swap(sent, id_of(1), SENT_FIRST_HASH + version);
            assert_int_equal(sent_sync(sent, &err), 0);
        }
        uint64_t confirmed = sent_sequence(sent);
        sent_close(&sent);
        assert_int_equal(truncate(path, (size = file_size()) - cut), 0);
        for (int start = 0; start < 2; start++) {
            sent = opened(confirmed);
            assert_int_equal(sent_was_cut(sent), start == 0);
            list(sent, found);
            assert_true(found[1] == SENT_DOUBT || found[1] == SENT_NOTHING);
            sent_close(&sent);
        }
    }
}

static void count_entry(void *count, const struct journal_entry *entry, uint64_t sequence)
{
    assert_int_equal(entry->state, sequence);
    assert_true(str_equal(entry->id, id_of((*(size_t *)count)++)));
}

static void a_power_cut_at_any_call_keeps_each_block_that_was_written(void **state)
{
    enum {
        BLOCKS = 4,
        BLOCK_ROWS = 300
    };
    (void)state;
    for (uint64_t call = 1, written = 0; written < BLOCKS; call++) {
        struct fake_disk *disk = fake_disk_new(call);
        size_t rows = 0;
        fake_disk_fail(disk, call, EIO, true);
        struct journal *journal = journal_open(fake_disk_fs(disk), "sql/rows", &err);
        for (written = 0; journal && written < BLOCKS; written++) {
            for (int i = 0; i < BLOCK_ROWS; i++)
                journal_add(journal, id_of(rows++), written + 1);
            if (journal_write(journal, written + 1, &err) < 0)
                break;
        }
        journal_close(&journal);
        fake_disk_crash(disk);

        journal = journal_open(fake_disk_fs(disk), "sql/rows", &err);
        assert_non_null(journal);
        assert_in_range(journal_sequence(journal), written, written + 1);
        rows = 0;
        journal_each(journal, 0, count_entry, &rows);
        assert_int_equal(rows, journal_sequence(journal) * BLOCK_ROWS);
        journal_close(&journal);
        fake_disk_free(&disk);
    }
}

static int remove_file(void **state)
{
    (void)state;
    return unlink(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(what_the_ledger_did_not_confirm_is_in_doubt_after_a_crash,
                                  remove_file),
        cmocka_unit_test_teardown(a_pass_lists_only_the_rows_that_it_did_not_see, remove_file),
        cmocka_unit_test_teardown(a_file_that_is_cut_at_any_byte_vouches_for_no_row, remove_file),
        cmocka_unit_test(a_power_cut_at_any_call_keeps_each_block_that_was_written),
    };
    path = mem_printf("%s/rows", mkdtemp(folder));
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    rmdir(folder);
    free(path);
    return failed;
}
