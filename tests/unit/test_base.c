/* The table and heap beside plain models; times; the partition clock; gzip. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <zlib.h>

#include "../support/fake_disk.h"
#include "base/gzip.h"
#include "base/heap.h"
#include "base/ranges.h"
#include "base/real.h"
#include "base/record.h"
#include "base/table.h"

enum {
    KEYS = 200
};

/* So few homes, around the table's end, that runs are long and wrap. */
static struct hash crowded_key(size_t number)
{
    return (struct hash){number % 7 - 3, number};
}

static void a_crowded_table_agrees_with_an_array(void **state)
{
    (void)state;
    static char values[KEYS];
    bool present[KEYS] = {0};
    struct table table = {0};
    uint64_t random = 1;
    for (int step = 0; step < 3000; step++) {
        size_t number = fake_random(&random, KEYS), count = 0, at = 0;
        present[number] = fake_random(&random, 10) < (step / 500 % 2 ? 2 : 8);
        if (present[number])
            table_put(&table, crowded_key(number), &values[number]);
        else
            table_remove(&table, crowded_key(number));
        for (size_t i = 0; i < KEYS; i++) {
            assert_ptr_equal(table_get(&table, crowded_key(i)), present[i] ? &values[i] : NULL);
            count += present[i];
        }
        assert_int_equal(table.count, count);
        while (table_next(&table, &at))
            count--;
        assert_int_equal(count, 0);
    }
    table_free(&table);
}

static void a_heap_gives_each_item_once_and_the_earliest_first(void **state)
{
    (void)state;
    int64_t due_ms[KEYS];
    struct heap heap = {0};
    uint64_t random = 2;
    for (size_t i = 0; i < KEYS; i++)
        due_ms[i] = CLOCK_NEVER;
    for (int step = 0; step < 5000; step++) {
        size_t number = fake_random(&random, KEYS);
        int64_t earliest_ms = CLOCK_NEVER;
        for (size_t i = 0; i < KEYS; i++)
            earliest_ms = min_i64(earliest_ms, due_ms[i]);
        assert_int_equal(heap_due_ms(&heap), earliest_ms);
        if (due_ms[number] == CLOCK_NEVER) {
            due_ms[number] = step + (int64_t)fake_random(&random, 300);
            heap_push(&heap, due_ms[number], (union heap_value){.number = number});
        } else {
            number = heap_pop(&heap).number;
            assert_int_equal(due_ms[number], earliest_ms);
            due_ms[number] = CLOCK_NEVER;
        }
    }
    heap_free(&heap);
}

static void iso_times_are_read_and_others_refused(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int64_t time_ms;
    } times[] = {
        {"1970-01-02", 86400000},
        {"2001-09-09T01:46", 999999960000},
        {"2001-09-09 01:46:40", 1000000000000},
        {"2001-09-09T01:46:40.5Z", 1000000000500},
        {"2001-09-09T01:46:40.123987654Z", 1000000000123},
        {"2001-09-09T07:16:40+05:30", 1000000000000},
        {"2001-09-08T17:46:40-0800", 1000000000000},
        {"2001-09-09 03:46:40.25+02", 1000000000250},
        {"1969-12-31T23:59:59.999Z", -1},
    };
    static const char *const others[] = {
        "",
        "yesterday!",
        "1000000000000",
        "2001-13-01",
        "2001-09-09T",
        "2001-09-09T25:00",
        "2001-09-09T01:46:40 CET",
        "2001-09-09T01:46:40Zx",
    };
    int64_t time_ms;
    for (size_t i = 0; i < COUNT_OF(times); i++)
        if (!clock_parse(str_of(times[i].text), &time_ms) || time_ms != times[i].time_ms)
            fail_msg("misread: %s", times[i].text);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (clock_parse(str_of(others[i]), &time_ms))
            fail_msg("read: %s", others[i]);
    assert_false(clock_parse(STR("2001-09-09\0x"), &time_ms));
}

static void a_written_time_reads_back(void **state)
{
    (void)state;
    struct buf text = {0};
    uint64_t random = 3;
    for (int i = 0; i < 2000; i++) {
        int64_t time_ms = (int64_t)fake_random(&random, UINT64_C(1) << 43) - (INT64_C(1) << 41);
        int64_t read_ms = 0;
        text.len = 0;
        clock_format(&text, time_ms);
        assert_true(clock_parse(buf_str(&text), &read_ms));
        assert_int_equal(read_ms, time_ms);
    }
    buf_free(&text);
}

static void an_own_version_is_the_time_and_the_low_bits_of_the_offset(void **state)
{
    (void)state;
    const int64_t now_ms = 1800000000000, useless[] = {-1, 0, INT64_MIN, INT64_MAX};
    struct record record = {.time_ms = now_ms, .offset = (5 << 20) + 3};
    assert_int_equal(record_own_version(&record), (now_ms << 20) + 3);
    for (size_t i = 0; i < COUNT_OF(useless); i++) {
        record.time_ms = useless[i];
        assert_int_equal(record_own_version(&record), 3);
    }
}

static void ranges_keep_every_offset_however_coarse_they_get(void **state)
{
    enum {
        OFFSETS = 20000
    };
    (void)state;
    for (uint64_t seed = 1; seed <= 40; seed++) {
        static bool added[OFFSETS];
        struct ranges ranges = {0};
        memset(added, 0, sizeof added);
        for (uint64_t i = 0; i < seed * seed; i++) {
            struct hash dice = hash_of((str){(const char *)&i, sizeof i}, seed);
            int64_t from = (int64_t)(dice.lo % (OFFSETS - 8)), to = from + (int64_t)(dice.hi % 8);
            ranges_add(&ranges, (struct range){from, to});
            memset(added + from, true, (size_t)(to - from));
        }
        assert_true(ranges.count <= RANGES_MAX);
        for (int64_t offset = 0; offset < OFFSETS; offset++)
            if (added[offset] || !ranges.slack)
                assert_int_equal(ranges_has(&ranges, offset), added[offset]);
    }
}

static void short_texts_with_close_numbers_hash_apart(void **state)
{
    (void)state;
    struct table table = {0};
    struct buf text = {0};
    for (uint64_t number = 0; number < 16; number++) {
        for (int64_t name = 0; name < 100; name++) {
            text.len = 0;
            buf_printf(&text, "%d000%d", (int)(name / 10), (int)(name % 10));
            table_put(&table, hash_pair(buf_str(&text), number), &table);
        }
    }
    assert_int_equal(table.count, 1600);
    table_free(&table);
    buf_free(&text);
}

static void zlib_reads_back_even_what_does_not_shrink(void **state)
{
    (void)state;
    static const size_t sizes[] = {0, 1, 100, 65535, 65536, 3000001};
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        struct buf plain = {0}, zipped = {0}, back = {0};
        for (size_t at = 0; at < sizes[i / 2]; at++)
            buf_add_char(&plain, (char)(hash_of(STR(""), at).lo % (i % 2 ? 256 : 4)));
        gzip_add(&zipped, buf_str(&plain));
        z_stream stream = {.next_in = (Bytef *)zipped.ptr,
                           .avail_in = (uInt)zipped.len,
                           .next_out = (Bytef *)buf_reserve(&back, plain.len + 1),
                           .avail_out = (uInt)plain.len + 1};
        assert_int_equal(inflateInit2(&stream, MAX_WBITS + 16), Z_OK);
        assert_int_equal(inflate(&stream, Z_FINISH), Z_STREAM_END);
        back.len = stream.total_out;
        assert_true(str_equal(buf_str(&back), buf_str(&plain)));
        inflateEnd(&stream);
        buf_free(&plain);
        buf_free(&zipped);
        buf_free(&back);
    }
}

static void prints_the_fewest_digits_in_each_style(void **state)
{
    static const struct {
        double value;
        bool single;
        const char *texts[3];
    } rows[] = {
        {0, false, {"0", "0.0", "0.0"}},
        {-3, false, {"-3", "-3.0", "-3.0"}},
        {19.99, false, {"19.99", "19.99", "19.99"}},
        {0.0001, false, {"0.0001", "0.0001", "1.0E-4"}},
        {0.00001, false, {"1e-05", "1e-05", "1.0E-5"}},
        {1e7, false, {"10000000", "10000000.0", "1.0E7"}},
        {1e20, false, {"1e+20", "1e+20", "1.0E20"}},
        {0.1 + 0.2, false, {"0.30000000000000004", "0.30000000000000004", "0.30000000000000004"}},
        {4.9e-324, false, {"4.9e-324", "4.9e-324", "4.9E-324"}},
        {1.2345679F, true, {"1.2345679", "1.2345679", "1.2345679"}},
        {-1.0 / 0.0, false, {"-Infinity", "-Infinity", "-Infinity"}},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        for (enum real_style style = REAL_PLAIN; style <= REAL_JAVA; style++) {
            char text[REAL_BYTES];
            size_t len = real_text(rows[i].value, rows[i].single, style, text);
            assert_string_equal(text, rows[i].texts[style]);
            assert_int_equal(len, strlen(text));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(prints_the_fewest_digits_in_each_style),
        cmocka_unit_test(a_crowded_table_agrees_with_an_array),
        cmocka_unit_test(a_heap_gives_each_item_once_and_the_earliest_first),
        cmocka_unit_test(iso_times_are_read_and_others_refused),
        cmocka_unit_test(a_written_time_reads_back),
        cmocka_unit_test(short_texts_with_close_numbers_hash_apart),
        cmocka_unit_test(zlib_reads_back_even_what_does_not_shrink),
        cmocka_unit_test(ranges_keep_every_offset_however_coarse_they_get),
        cmocka_unit_test(an_own_version_is_the_time_and_the_low_bits_of_the_offset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
