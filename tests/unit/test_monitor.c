/* The monitor's parts. With --reference it prints the table for docs/monitoring.md. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include "../support/ledger_sample.h"
#include "base/clock.h"
#include "base/mem.h"
#include "monitor/census.h"
#include "monitor/history.h"
#include "monitor/metrics.h"
#include "monitor/shell.h"
#include "monitor/token.h"
#include "outcome/held.h"
#include "json/span.h"

#include <cmocka.h>

static struct escrow_err err;
static struct fake_disk *disk;
static struct ledger *ledger;
static struct census *census;

static void the_docs_list_todays_metrics(void **state)
{
    (void)state;
    struct buf docs = {0}, table = {0};
    char *path = mem_printf("%s/docs/monitoring.md", getenv("srcdir") ? getenv("srcdir") : ".");
    assert_int_equal(buf_add_file(&docs, path, 1 << 20, &err), 0);
    metrics_describe(&table);
    const char *found = strstr(buf_text(&docs), "| metric | type |");
    if (!found || strcmp(found, buf_text(&table)) != 0)
        fail_msg("end %s with what `tests/unit/test_monitor --reference` prints", path);
    buf_free(&docs);
    buf_free(&table);
    free(path);
}

static void labels_are_escaped_counters_start_at_zero_and_the_absent_stays_absent(void **state)
{
    (void)state;
    json_t *first = json_loads("{\"flows\":[{\"name\":\"f\",\"acked\":90,\"held\":5}]}", 0, NULL);
    json_t *now = json_loads("{\"flows\":[{\"name\":\"f\",\"acked\":100,\"held\":7,"
                             "\"oldest_pending\":1.5,\"verify\":{\"state\":\"failed\"},\"sources\":"
                             "[{\"name\":\"a\\\"\\\\\\n\",\"next\":9007199254740993},"
                             "{\"name\":\"theirs\",\"next\":1,\"elsewhere\":true}]}]}",
                             0, NULL);
    struct buf out = {0};
    metrics_expose(now, first, &out);
    const char *text = buf_text(&out);
    assert_non_null(strstr(text, "\nescrow_changes_acked_total{flow=\"f\"} 10\n"));
    assert_non_null(strstr(text, "\nescrow_changes_held{flow=\"f\"} 7\n"));
    assert_non_null(strstr(text, "\nescrow_oldest_pending_seconds{flow=\"f\"} 1.500\n"));
    assert_non_null(strstr(text, "{flow=\"f\",source=\"a\\\"\\\\\\n\"} 9007199254740993\n"));
    assert_non_null(strstr(text, "\nescrow_verify_state{flow=\"f\",state=\"failed\"} 1\n"));
    assert_null(strstr(text, "\nescrow_verify_findings"));
    assert_null(strstr(text, "\nescrow_source_low_offset"));
    assert_null(strstr(text, "theirs"));
    buf_free(&out);
    json_decref(first);
    json_decref(now);
}

static void the_history_keeps_the_latest_samples_in_order(void **state)
{
    (void)state;
    static struct history history;
    for (int i = 0; i < HISTORY_SAMPLES + 5; i++)
        history_add(&history, NULL, i);
    struct buf out = {0};
    history_write(&history, &out);
    json_t *samples = json_loads(buf_text(&out), 0, NULL);
    assert_int_equal(json_array_size(samples), HISTORY_SAMPLES);
    for (size_t i = 0; i < HISTORY_SAMPLES; i++)
        assert_int_equal(json_integer_value(json_object_get(json_array_get(samples, i), "time")),
                         i + 5);
    json_decref(samples);
    buf_free(&out);
}

static void only_the_whole_token_passes(void **state)
{
    (void)state;
    const char *wrong[] = {NULL,         "",           "Bearer",      "Bearer ",        "abcd",
                           "Basic abcd", "Bearer abc", "Bearer abce", "Bearer abcdabcd"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(token_is_borne("abcd", wrong[i]));
    assert_true(token_is_borne("abcd", "Bearer abcd"));
    assert_true(token_is_borne("abcd", "bearer  abcd"));
}

static void bash_reads_any_word_back_as_it_was(void **state)
{
    (void)state;
    static const char letters[] = "ab7 '\"\\$`!*?~#;&|<>(){}[]=-\n\t\x1b\x7f\xc3\xa9\xc2\x9b\xff";
    struct buf command = {0}, wanted = {0}, got = {0};
    unsigned seed = 1;
    buf_add(&command, STR("printf '%s\\0'"));
    for (int i = 0; i < 2000; i++) {
        size_t start = wanted.len;
        for (int len = rand_r(&seed) % 6; len > 0; len--)
            buf_add_char(&wanted, letters[(size_t)rand_r(&seed) % (sizeof letters - 1)]);
        buf_add_char(&command, ' ');
        shell_add_word(&command, str_after(buf_str(&wanted), start));
        buf_add_char(&wanted, '\0');
    }
    assert_true(span_is_utf8(buf_str(&command)));
    assert_null(strpbrk(buf_text(&command), "\n\t\x1b\x7f"));
    setenv("WORDS", buf_text(&command), 1);
    FILE *bash = popen("bash -c \"$WORDS\"", "r"); // NOLINT(cert-env33-c)
    got.len = fread(buf_reserve(&got, wanted.len + 1), 1, wanted.len + 1, bash);
    assert_int_equal(pclose(bash), 0);
    assert_true(str_equal(buf_str(&got), buf_str(&wanted)));
    buf_free(&command);
    buf_free(&wanted);
    buf_free(&got);
}

static int open_census(void **state)
{
    (void)state;
    disk = fake_disk_new(1);
    ledger = sample_open(disk, LEDGER_WRITE, &err);
    census = census_new(ledger, "/etc/my escrow.lua");
    return 0;
}

static int close_census(void **state)
{
    (void)state;
    census_free(&census);
    ledger_close(&ledger);
    fake_disk_free(&disk);
    return 0;
}

static void hold(int count, const char *cause, uint32_t flags)
{
    struct buf payload = {0};
    held_pack(&payload, &(struct held_payload){.id = STR("x"),
                                               .body = STR("{}"),
                                               .error = STR("{\"reason\":\"no\"}")});
    struct ledger_held held = {.flow = ledger_name(ledger, STR("main")),
                               .cause = ledger_name(ledger, str_of(cause)),
                               .flags = flags};
    while (count--)
        ledger_hold(ledger, &held, buf_str(&payload));
    buf_free(&payload);
}

static void assert_counted(size_t causes, json_int_t largest, json_int_t others)
{
    while (census_step(census))
        continue;
    json_t *result = census_ask(census, 0), *list = json_object_get(result, "causes");
    assert_int_equal(json_array_size(list), causes);
    assert_int_equal(json_integer_value(json_object_get(json_array_get(list, 0), "count")),
                     largest);
    assert_int_equal(json_integer_value(json_object_get(result, "others")), others);
    assert_string_equal(json_string_value(json_object_get(json_array_get(list, 0), "command")),
                        "escrow replay -c '/etc/my escrow.lua' --held --flow main --class mapping "
                        "--type big --field ''");
}

static void a_count_goes_on_though_what_it_has_visited_is_released(void **state)
{
    (void)state;
    hold(3 * CENSUS_SLICE, "mapping\tbig\t", 0);
    hold(2, "mapping\tsmall\tn", 0);
    hold(1, "other\techo\t", HELD_REDELETE);
    assert_null(census_ask(census, 0));
    assert_true(census_step(census));
    for (int i = 0; i < CENSUS_SLICE + 10; i++)
        ledger_release(ledger, ledger_held_next(ledger, NULL));
    assert_counted(2, 3 * CENSUS_SLICE - 10, 0);
    assert_null(census_ask(census, clock_now_ms() + 3600000));
}

static void causes_beyond_the_limits_are_summed_up(void **state)
{
    (void)state;
    hold(3, "mapping\tbig\t", 0);
    for (int i = 0; i < CENSUS_COUNTED + 100; i++) {
        char *cause = mem_printf("mapping\tsmall\tfield%d", i);
        hold(1, cause, 0);
        free(cause);
    }
    census_ask(census, 0);
    assert_counted(CENSUS_SHOWN, 3, CENSUS_COUNTED + 100 - (CENSUS_SHOWN - 1));
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--reference") == 0) {
        struct buf table = {0};
        metrics_describe(&table);
        fputs(buf_text(&table), stdout);
        buf_free(&table);
        return 0;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_docs_list_todays_metrics),
        cmocka_unit_test(labels_are_escaped_counters_start_at_zero_and_the_absent_stays_absent),
        cmocka_unit_test(the_history_keeps_the_latest_samples_in_order),
        cmocka_unit_test(only_the_whole_token_passes),
        cmocka_unit_test(bash_reads_any_word_back_as_it_was),
        cmocka_unit_test_setup_teardown(a_count_goes_on_though_what_it_has_visited_is_released,
                                        open_census, close_census),
        cmocka_unit_test_setup_teardown(causes_beyond_the_limits_are_summed_up, open_census,
                                        close_census),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
