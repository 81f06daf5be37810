/*
 * The cursor logic for SQL Server, against a stand-in for its driver. It shows what escrow asks and
 * does with the answers, not that a real server accepts the SQL: see tests/scenario/sqlserver.py.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <pthread.h>
#include <unistd.h>

#include "base/base64.h"
#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "source/sql/driver.h"
#include "source/sql/follow.h"

enum {
    IDS = 8
};

/* The table t(id, rv). A deleted row keeps the version of its delete, as Change Tracking does. */
static struct server {
    struct {
        int64_t version;
        bool exists, uncommitted;
    } rows[IDS];
    int64_t version, least_valid;
    int64_t answer[IDS][2];
    size_t answer_count, answered;
    int passes;
} server;

static struct rig {
    struct conf *conf;
    struct plan *plan;
    struct driver driver;
    struct handoff *handoff;
    struct follow *follow;
    char folder[32], *path;
    struct escrow_err err;
    int result;
    struct buf sent;
} rig;

static void write_row(int id, bool exists, bool uncommitted)
{
    server.rows[id].version = ++server.version;
    server.rows[id].exists = exists;
    server.rows[id].uncommitted = uncommitted;
}

static int64_t number_of(struct rows_param param)
{
    struct buf bytes = {0};
    int64_t number = 0;
    if (param.type == ROWS_BINARY)
        base64_decode(param.text, &bytes);
    else
        number = param.text.ptr[0] - '0';
    for (size_t i = 0; i < bytes.len; i++)
        number = number << 8 | (unsigned char)bytes.ptr[i];
    buf_free(&bytes);
    return number;
}

static void set_columns(struct rows *rows, size_t count, enum rows_type first)
{
    driver_set_columns(rows, count);
    for (size_t i = 0; i < count; i++)
        rows->columns[i] =
            (struct rows_column){mem_text(i ? STR("rv") : STR("id")), i ? ROWS_BINARY : first};
    server.answer_count = server.answered = 0;
}

static int answer_value(struct rows *rows, enum rows_type type, int64_t value)
{
    set_columns(rows, 1, type);
    server.answer[server.answer_count++][0] = value;
    return 0;
}

static int answer_rows(struct rows *rows, int64_t above, unsigned ids, bool keys_only)
{
    set_columns(rows, keys_only ? 1 : 2, ROWS_INTEGER);
    for (int id = 0; id < IDS; id++) {
        if (server.rows[id].version > above && ids >> id & 1 && !server.rows[id].uncommitted &&
            (keys_only || server.rows[id].exists)) {
            server.answer[server.answer_count][0] = id;
            server.answer[server.answer_count++][1] = server.rows[id].version;
        }
    }
    return 0;
}

static int query(struct rows *rows, const char *text, const struct rows_param *params, size_t count,
                 struct escrow_err *err)
{
    static const str changes =
        STR("SELECT TOP (50000) q.[id] FROM CHANGETABLE(CHANGES [dbo].[t], ");
    str sql = str_of(text);
    if (strstr(text, "MIN_ACTIVE_ROWVERSION()")) {
        int64_t least = server.version + 1;
        for (int id = 0; id < IDS; id++)
            if (server.rows[id].uncommitted && server.rows[id].version < least)
                least = server.rows[id].version;
        return answer_value(rows, ROWS_BINARY, least - 1);
    }
    if (str_is(sql, "SELECT CHANGE_TRACKING_CURRENT_VERSION()"))
        return answer_value(rows, ROWS_INTEGER, server.version);
    if (str_is(sql, "SELECT CHANGE_TRACKING_MIN_VALID_VERSION(OBJECT_ID(?))") &&
        str_is(params[0].text, "[dbo].[t]"))
        return answer_value(rows, ROWS_INTEGER, server.least_valid);
    if (str_starts(sql, changes)) {
        int64_t since = strtoll(text + changes.len, NULL, 10);
        return answer_rows(rows, since > server.least_valid ? since : server.least_valid, ~0U,
                           true);
    }
    if (strstr(text, "WHERE 1 = 0") || strstr(text, "WHERE (q.[id] IS NULL)"))
        return answer_rows(rows, 0, 0, false);
    if (str_starts(sql, STR("SELECT q.* FROM [dbo].[t] q WHERE q.[id] IN (?"))) {
        unsigned ids = 0;
        for (size_t i = 0; i < count; i++)
            ids |= 1U << number_of(params[i]);
        return answer_rows(rows, 0, ids, false);
    }
    if (str_is(sql, "SELECT TOP (50000) q.* FROM [dbo].[t] q WHERE (q.[id] IS NOT NULL) AND "
                    "q.[rv] > ? ORDER BY q.[rv], q.[id]"))
        return answer_rows(rows, number_of(params[0]), ~0U, false);
    if (!str_is(
            sql,
            "SELECT TOP (50000) q.* FROM [dbo].[t] q WHERE (q.[id] IS NOT NULL) ORDER BY q.[id]"))
        return err_set(err, "unexpected: %s", text);
    server.passes++;
    return answer_rows(rows, 0, ~0U, false);
}

static int next(struct rows *rows, struct escrow_err *err)
{
    (void)err;
    if (server.answered == server.answer_count)
        return 0;
    for (size_t i = 0; i < rows->column_count; i++) {
        struct buf *text = &rows->cells[i].scratch;
        int64_t value = server.answer[server.answered][i];
        uint64_t bytes = htobe64((uint64_t)value);
        text->len = 0;
        if (rows->columns[i].type == ROWS_BINARY)
            base64_encode((str){(const char *)&bytes, sizeof bytes}, text);
        else
            buf_add_int(text, value);
        rows->cells[i].text = buf_str(text);
    }
    server.answered++;
    return 1;
}

static int connect_to(struct rows *rows, struct escrow_err *err)
{
    (void)err;
    rows->dialect = ROWS_SQLSERVER;
    return 0;
}

static void *step_once(void *arg)
{
    rig.result = follow_step(rig.follow, &rig.err);
    return arg;
}

/* Steps until `expected` was sent, and for a few polls more: +1 is a write and -1 a delete. */
static void expect_sent(const char *expected)
{
    struct handoff_batch batch = {0};
    int64_t give_up_ms = clock_now_ms() + 10000;
    rig.sent.len = 0;
    for (int spare = 5; spare > 0 && clock_now_ms() < give_up_ms;
         spare -= rig.sent.len >= strlen(expected)) {
        pthread_t worker;
        handoff_rest(rig.handoff, follow_due_ms(rig.follow));
        assert_int_equal(pthread_create(&worker, NULL, step_once, NULL), 0);
        for (bool ended = false; !ended;) {
            ended = pthread_tryjoin_np(worker, NULL) == 0;
            if (handoff_take(rig.handoff, &batch, &rig.err) != SOURCE_BUSY)
                continue;
            for (struct unpack in = {.rest = buf_str(&batch.records)}; in.rest.len;) {
                struct record record;
                record_unpack(&in, &record);
                buf_printf(&rig.sent, "%c%c", record.value.ptr ? '+' : '-',
                           record.key.ptr[strlen("{\"id\":")]);
            }
        }
        if (rig.result < 0)
            fail_msg("%s", rig.err.text);
    }
    handoff_batch_clear(&batch);
    assert_string_equal(buf_text(&rig.sent), expected);
}

static void follow_with(const char *options)
{
    char *source =
        mem_printf("return { elastic = { urls = 'http://127.0.0.1:1' }, flows = { { name = 'f', "
                   "sql = { url = 'odbc:DSN=none', table = 'dbo.t', key = 'id', interval = '10ms', "
                   "reconcile = '1h', %s } } } }",
                   options);
    server = (struct server){0};
    rig = (struct rig){.folder = "/tmp/escrow-follow-XXXXXX", .driver = driver_odbc};
    rig.conf = conf_from_text("/escrow.lua", str_of(source), &rig.err);
    free(source);
    assert_non_null(rig.conf);
    assert_non_null(rig.plan = plan_open(&rig.conf->flows[0], &rig.err));
    rig.driver.connect = connect_to;
    rig.driver.query = query;
    rig.driver.next = next;
    rig.plan->rows->driver = &rig.driver;
    rig.handoff = handoff_new();
    rig.path = mem_printf("%s/rows", mkdtemp(rig.folder));
    rig.follow = follow_new(
        &(struct follow_options){.plan = rig.plan, .handoff = rig.handoff, .path = rig.path},
        &rig.err);
    write_row(1, true, false);
    write_row(2, true, false);
    expect_sent("+1+2");
}

static int take_down(void **state)
{
    (void)state;
    follow_free(&rig.follow);
    handoff_free(&rig.handoff);
    plan_close(&rig.plan);
    conf_free(&rig.conf);
    buf_free(&rig.sent);
    unlink(rig.path);
    free(rig.path);
    return rmdir(rig.folder);
}

static void a_rowversion_that_commits_late_is_found_by_a_poll(void **state)
{
    (void)state;
    follow_with("cursor = 'rv'");
    write_row(3, true, true);
    write_row(4, true, false);
    expect_sent("+4");
    server.rows[3].uncommitted = false;
    expect_sent("+3");
    assert_int_equal(server.passes, 1);
}

static void change_tracking_finds_writes_and_deletes_without_a_pass(void **state)
{
    (void)state;
    follow_with("change_tracking = true");
    write_row(1, false, false);
    write_row(2, true, false);
    write_row(3, false, false); /* it came and went between two polls */
    expect_sent("+2-1");
    assert_int_equal(server.passes, 1);
}

static void changes_that_the_clean_up_took_are_found_by_a_pass(void **state)
{
    (void)state;
    follow_with("change_tracking = true");
    write_row(1, false, false);
    write_row(3, true, false);
    server.least_valid = server.version;
    expect_sent("+3-1");
    write_row(2, false, false);
    expect_sent("-2");
    assert_int_equal(server.passes, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_rowversion_that_commits_late_is_found_by_a_poll, take_down),
        cmocka_unit_test_teardown(change_tracking_finds_writes_and_deletes_without_a_pass,
                                  take_down),
        cmocka_unit_test_teardown(changes_that_the_clean_up_took_are_found_by_a_pass, take_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
