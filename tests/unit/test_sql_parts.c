/* The parsers of the sql source, and the logic that makes a cursor value final. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <time.h>

#include "base/clock.h"
#include "base/mem.h"
#include "source/sql/cron.h"
#include "source/sql/marks.h"
#include "source/sql/statement.h"
#include "source/sql/url.h"
#include "source/sql/value.h"

static struct escrow_err err;

static void urls_become_the_drivers_settings(void **state)
{
    static const char *const cases[][2] = {
        {"postgresql://me:p%40ss@a:1,[::1]:2/my%20db?sslmode=require",
         "user=me;password=p@ss;host=a,::1;port=1,2;dbname={my db};sslmode=require;"},
        {"jdbc:postgresql://h/db?ssl=true&currentSchema=s&defaultRowFetchSize=9\r\n",
         "host=h;dbname=db;sslmode=verify-full;options={-csearch_path=s};"},
        {"jdbc:crate://h:5432/", "host=h;port=5432;"},
        {"jdbc:mysql://h:1/db?user=me&useSSL=true&autoReconnect=true",
         "Driver={MariaDB Unicode};Server=h;Port=1;Database=db;UID=me;FORCETLS=1;CHARSET="},
        {"jdbc:sqlserver://h\\one;databaseName=db;user=me;password={a;}}b};",
         "Driver=FreeTDS;TDS_Version=7.4;Encryption=require;Server=h\\one;Database=db;UID=me;"
         "PWD={a;}b};ClientCharset=UTF-8;"},
        {"jdbc:jtds:sqlserver://h:1433/db;encrypt=false",
         "Driver=FreeTDS;TDS_Version=7.4;Encryption=request;Server=h;Port=1433;Database=db;"},
        {"mysql://h/db?ssl-mode=verify_identity&ssl_ca=/ca&CONN_TIMEOUT=3",
         "Driver={MariaDB Unicode};Server=h;Database=db;SSLVERIFY=1;SSLCA=/ca;CONN_TIMEOUT=3;"
         "FORCETLS=1;"},
        {"jdbc:postgresql://h?options=-cx=1&currentSchema=s&targetServerType=primary",
         "host=h;options={-cx=1 -csearch_path=s};target_session_attrs=primary;"},
        {"odbc: DSN = mine ; Other=1", "DSN=mine;Other=1;"},
        {"jdbc:odbc:mine", "DSN=mine;"},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct url url;
        struct buf text = {0};
        assert_int_equal(url_parse(&(struct rows_options){.url = cases[i][0]}, &url, &err), 0);
        url_add_odbc(&url, &text);
        if (!str_starts(buf_str(&text), str_of(cases[i][1])))
            fail_msg("%s gave %s", cases[i][0], buf_text(&text));
        buf_free(&text);
        url_clear(&url);
    }
}

static void a_bad_url_is_refused_without_quoting_it(void **state)
{
    static const char *const urls[] = {
        "oracle://me:secret@h",       "postgresql://me:secret/x@h/db",
        "postgresql://me:1?secret@h", "postgresql://me:secret%0@h",
        "odbc:PWD={secret",           "odbc:PWD=a;secret",
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(urls); i++) {
        struct url url;
        assert_int_equal(url_parse(&(struct rows_options){.url = urls[i]}, &url, &err), -1);
        assert_null(strstr(err.text, "secret"));
    }
}

static void a_parameter_that_nothing_reads_is_refused(void **state)
{
    static const char *const cases[][2] = {
        {"mysql://h/db?sslmod=secret", "sslmod"},
        {"mysql://h/db?ssl-mode=secret", "a value of the parameter ssl-mode"},
        {"jdbc:mysql://h/db?trustCertificateKeyStoreUrl=secret", "ssl-ca"},
        {"jdbc:mysql://h/db?sessionVariables=secret", "sessionVariables"},
        {"jdbc:postgresql://h/db?sslfactory=secret", "sslrootcert"},
        {"postgresql://h/db?ssl=secret", "ssl"},
        {"sqlserver://h;encrypt=strict", "freetds.conf"},
        {"jdbc:sqlserver://h;trustServerCertificate=false", "freetds.conf"},
        {"sqlserver://h;password={secret}};}", "FreeTDS cannot"},
        {"odbc:Driver={MariaDB Unicode};SSLMODE=secret", "SSLMODE"},
        {"odbc:Driver=FreeTDS;Encrypt=secret", "Encrypt"},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct url url;
        assert_int_equal(url_parse(&(struct rows_options){.url = cases[i][0]}, &url, &err), -1);
        if (!strstr(err.text, cases[i][1]) || strstr(err.text, "secret"))
            fail_msg("%s gave %s", cases[i][0], err.text);
    }
}

static void text_arrays_as_cratedb_writes_them(void **state)
{
    static const char *const cases[][2] = {
        {"{\"C:\\dir\\\",NULL,\"say \"hi\", then\",\"\"}",
         "[\"C:\\\\dir\\\\\",null,\"say \\\"hi\\\", then\",\"\"]"},
        {"{{\"a\"}b\"},{\"c\",NULL}}", "[[\"a\\\"}b\"],[\"c\",null]]"},
        {"{}", "[]"},
    };
    const struct column_type texts = {.kind = COLUMN_TEXT, .delimiter = ','};
    struct buf escaped = {0}, json = {0};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        value_json(texts, value_escape_array(str_of(cases[i][0]), &escaped), &json);
        assert_string_equal(buf_text(&json), cases[i][1]);
    }
    buf_free(&escaped);
    buf_free(&json);
}

static void values_as_sql_server_writes_them(void **state)
{
    static const struct {
        enum rows_type type;
        const char *raw, *json;
    } cases[] = {
        {ROWS_DECIMAL, ".50", "0.50"},
        {ROWS_DECIMAL, "-.5", "-0.5"},
        {ROWS_FLOAT, "1.5E+300", "1.5E+300"},
        {ROWS_BOOL, "0", "false"},
        {ROWS_TIMESTAMP, "2024-01-02 03:04:05.000", "\"2024-01-02T03:04:05\""},
        {ROWS_INSTANT, "2024-01-01 00:10:00.1234560 +05:30", "\"2023-12-31T18:40:00.123456Z\""},
        {ROWS_INSTANT, "2024-12-31 23:00:00 -03:30", "\"2025-01-01T02:30:00Z\""},
        {ROWS_INSTANT, "0044-03-15 12:00:00+00 BC", "\"-0043-03-15T12:00:00Z\""},
    };
    struct buf scratch = {0}, json = {0};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++, json.len = 0) {
        rows_add_json(cases[i].type, value_text(cases[i].type, str_of(cases[i].raw), &scratch),
                      &json);
        assert_string_equal(buf_text(&json), cases[i].json);
    }
    buf_free(&scratch);
    buf_free(&json);
}

static void statements_become_subqueries(void **state)
{
    static const struct {
        enum rows_dialect dialect;
        const char *text, *since, *all; /* or the refusal, and NULL */
    } cases[] = {
        {ROWS_POSTGRES, "select * from t where t.\"At\" >= :sql_last_value order by 1; -- end",
         "select * from t where t.\"At\" >= \1", "select * from t where 1 = 1"},
        {ROWS_MYSQL, "select 1 where (a > :sql_last_value or b > :sql_last_value) # it's",
         "select 1 where (a > \1 or b > \1)", "select 1 where ( 1 = 1 or 1 = 1)"},
        {ROWS_POSTGRES, "select 1 where x + a > :sql_last_value and b > :sql_last_value::date",
         "select 1 where x + a > \1 and b > \1::date",
         "select 1 where x + a > \1 and b > \1::date"},
        {ROWS_POSTGRES, "select $q$;:sql_last_value$q$, E'\\'(', (select 1 order by 1 limit 1)",
         "select $q$;:sql_last_value$q$, E'\\'(', (select 1 order by 1 limit 1)",
         "select $q$;:sql_last_value$q$, E'\\'(', (select 1 order by 1 limit 1)"},
        {ROWS_SQLSERVER, "select [it's] from t where [rv] > :sql_last_value",
         "select [it's] from t where [rv] > \1", "select [it's] from t where 1 = 1"},
        {ROWS_SQLSERVER, "select top (5) * from t", "has top", NULL},
        {ROWS_POSTGRES, "select 1 order by 1 fetch first 5 rows only", "has fetch", NULL},
        {ROWS_MYSQL, "select 1 limit :size offset :offset", "has limit", NULL},
        {ROWS_POSTGRES, "select 1; delete from t", "after a semicolon", NULL},
        {ROWS_POSTGRES, "select 1) x, (select 2", "parentheses", NULL},
        {ROWS_POSTGRES, "select 'a", "quotes", NULL},
        {ROWS_POSTGRES, " -- nothing", "empty", NULL},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct statement statement;
        int result = statement_parse(str_of(cases[i].text), cases[i].dialect, &statement, &err);
        assert_int_equal(result, cases[i].all ? 0 : -1);
        if (cases[i].all) {
            assert_string_equal(buf_text(&statement.since), cases[i].since);
            assert_string_equal(buf_text(&statement.all), cases[i].all);
        } else {
            assert_non_null(strstr(err.text, cases[i].since));
        }
        statement_clear(&statement);
    }
}

static void cron_lines_name_their_next_time(void **state)
{
    static const char *const cases[][3] = {
        {"*/15 * * * *", "2027-01-02T03:15:00Z", "2027-01-02T03:30:00.000Z"},
        {"*/5 * * * * *", "2027-01-02T03:04:56Z", "2027-01-02T03:05:00.000Z"},
        {"0 6 * jan-mar MON,7", "2027-01-01T07:00:00Z", "2027-01-03T06:00:00.000Z"},
        {"0 0 13 * fri", "2027-01-09T00:00:00Z", "2027-01-13T00:00:00.000Z"},
        {"0 0 29 2 *", "2027-01-01T00:00:00Z", "2028-02-29T00:00:00.000Z"},
        /* The clocks skip 02:30, and later repeat it. */
        {"30 2 * * * Europe/Berlin", "2027-03-27T12:00:00Z", "2027-03-28T01:30:00.000Z"},
        {"30 2 * * * Europe/Berlin", "2027-10-31T00:30:00Z", "2027-11-01T01:30:00.000Z"},
        {"30 2 * * * Europe/Berlin", "2027-10-31T01:10:00Z", "2027-11-01T01:30:00.000Z"},
        {"* * * * * Europe/Berlin", "2027-10-31T00:59:00Z", "2027-10-31T01:00:00.000Z"},
        {"* * * * * Europe/Berlin", "2027-10-31T01:00:00Z", "2027-10-31T01:01:00.000Z"},
    };
    static const char *const bad[] = {"* * * *", "60 * * * *", "*/0 * * * *", "0 0 30 2 *",
                                      "1, * * * *"};
    struct cron cron;
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t after_ms = 0;
        struct buf next = {0};
        assert_true(clock_parse(str_of(cases[i][1]), &after_ms));
        assert_int_equal(cron_parse(cases[i][0], &cron, &err), 0);
        struct zone *zone = *cron.zone ? zone_open(cron.zone, &err) : NULL;
        clock_format(&next, cron_next_ms(&cron, zone, after_ms));
        assert_string_equal(buf_text(&next), cases[i][2]);
        zone_close(&zone);
        buf_free(&next);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(cron_parse(bad[i], &cron, &err), -1);
}

static void zones_agree_with_the_c_library(void **state)
{
    static const char *const names[] = {
        "Europe/Berlin",       "Europe/Dublin",    "America/Nuuk", "Asia/Kolkata",
        "Australia/Lord_Howe", "America/Santiago", "UTC"};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct zone *zone = zone_open(names[i], &err);
        assert_non_null(zone);
        setenv("TZ", names[i], 1);
        tzset();
        /* From 1900 to 2100, in steps that come by every hour of the day. */
        for (time_t utc_s = -2208988800; utc_s < 4102444800; utc_s += 3 * 86400 + 1807) {
            struct tm local;
            localtime_r(&utc_s, &local);
            assert_int_equal(zone_offset_s(zone, utc_s), local.tm_gmtoff);
        }
        zone_close(&zone);
    }
}

/* Writers take a number, and commit it after a random time. */
static void no_value_is_final_while_a_lower_one_can_still_appear(void **state)
{
    enum {
        WRITERS = 5,
        STEPS = 20000,
        OVERLAP_MS = 40,
        UNSEEN_MS = 30
    };
    struct {
        int64_t value, began_ms, ends_ms;
    } writers[WRITERS] = {0};
    struct marks marks = {0};
    unsigned short seed[3] = {6};
    int64_t taken = 0, newest = 0;
    (void)state;
    for (int64_t now_ms = 1; now_ms < STEPS; now_ms++) {
        struct buf open = {0}, value = {0};
        for (size_t i = 0; i < WRITERS; i++) {
            if (now_ms >= writers[i].ends_ms) {
                newest = writers[i].value > newest ? writers[i].value : newest;
                writers[i].value = ++taken;
                writers[i].began_ms = now_ms;
                writers[i].ends_ms = now_ms + 1 + nrand48(seed) % (nrand48(seed) % 20 ? 20 : 500);
            }
            /* The database learns of a writer only a while after it has taken its number. */
            if (now_ms - writers[i].began_ms >= UNSEEN_MS)
                buf_printf(&open, " %lld", (long long)writers[i].value);
        }
        buf_add_int(&value, newest);
        if (nrand48(seed) % 3 == 0) {
            marks_note(&marks, buf_text(&value), now_ms, OVERLAP_MS);
            marks_ripen(&marks, buf_text(&open), now_ms, OVERLAP_MS);
        }
        for (size_t i = 0; marks.final && i < WRITERS; i++)
            assert_true(writers[i].value > strtoll(marks.final, NULL, 10));
        buf_free(&open);
        buf_free(&value);
    }
    assert_true(marks.final && strtoll(marks.final, NULL, 10) > taken * 9 / 10);
    marks_clear(&marks);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(urls_become_the_drivers_settings),
        cmocka_unit_test(a_bad_url_is_refused_without_quoting_it),
        cmocka_unit_test(a_parameter_that_nothing_reads_is_refused),
        cmocka_unit_test(text_arrays_as_cratedb_writes_them),
        cmocka_unit_test(values_as_sql_server_writes_them),
        cmocka_unit_test(statements_become_subqueries),
        cmocka_unit_test(cron_lines_name_their_next_time),
        cmocka_unit_test(zones_agree_with_the_c_library),
        cmocka_unit_test(no_value_is_final_while_a_lower_one_can_still_appear),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
