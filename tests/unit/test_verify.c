#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/guard.h"
#include "base/mem.h"
#include "elastic/route.h"
#include "verify/ids.h"
#include "verify/scan/join.h"
#include "verify/spool.h"
#include "verify/suspect/content.h"

static struct escrow_err err;

/* The shards are those that _search_shards of OpenSearch 3.5 gave; the last are ES 9.4's rule. */
static void routes_as_the_cluster_does(void **state)
{
    static const struct route routes[] = {{3, 768}, {5, 640}, {4, 12}, {5, 5}};
    static const struct {
        const char *key;
        int32_t hash;
        uint32_t shards[4];
    } cases[] = {
        {"1", -126235597, {2, 4, 3, 3}},          {"42", 767888706, {0, 0, 2, 1}},
        {"abc", 1118836419, {0, 4, 1, 4}},        {"hello", -675079799, {2, 4, 0, 1}},
        {"user-1001", -2084627665, {0, 1, 3, 0}}, {"order:2024:7", 242699049, {1, 1, 3, 4}},
        {"é", 1105794559, {1, 4, 2, 4}},          {"日本語", 1004281861, {2, 2, 0, 1}},
        {"😀", 1443257913, {0, 2, 3, 3}},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(route_hash(str_of(cases[i].key)), cases[i].hash);
        for (size_t r = 0; r < COUNT_OF(routes); r++)
            assert_int_equal(route_shard(&routes[r], str_of(cases[i].key)), cases[i].shards[r]);
    }
}

static void hashes_many_as_it_hashes_one(void **state)
{
    static const char *const letters[] = {"a", "7", "-", "Z", "é", "日", "😀"};
    unsigned seed = 1;
    (void)state;
    for (size_t round = 0; round < 400; round++) {
        struct buf bytes[19] = {{0}};
        str texts[COUNT_OF(bytes)];
        int32_t hashes[COUNT_OF(bytes)];
        for (size_t i = 0; i < COUNT_OF(bytes); i++) {
            size_t kinds = rand_r(&seed) % 5 ? 4 : COUNT_OF(letters);
            for (size_t n = round % 40 + (size_t)rand_r(&seed) % 6; n > 0; n--)
                buf_add(&bytes[i], str_of(letters[(size_t)rand_r(&seed) % kinds]));
            texts[i] = buf_str(&bytes[i]);
        }
        route_hash_all(texts, COUNT_OF(texts), hashes);
        for (size_t i = 0; i < COUNT_OF(bytes); i++) {
            assert_int_equal(hashes[i], route_hash(texts[i]));
            buf_free(&bytes[i]);
        }
    }
}

static void a_dial_gives_the_shard_that_dividing_gives(void **state)
{
    static const struct route routes[] = {
        {1, 1},   {2, 2},       {3, 768},           {7, 7},
        {5, 640}, {1024, 1024}, {1023, 1023 << 20}, {1024, ROUTE_MOST_SLOTS}};
    (void)state;
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++) {
        int64_t slots = route->slots, width = slots / route->shards;
        /* Rounding would show at the edges of a shard, and most at the ends of the range. */
        const int64_t middles[] = {INT32_MIN, 0, INT32_MAX};
        for (size_t m = 0; m < COUNT_OF(middles); m++)
            for (int64_t step = -6000; step <= 6000; step++) {
                int64_t hash = (middles[m] / width + step / 3) * width + step % 3;
                if (hash >= INT32_MIN && hash <= INT32_MAX)
                    assert_int_equal(route_dial_shard(route_dial(route), (int32_t)hash),
                                     (hash % slots + slots) % slots / width);
            }
    }
}

/* What the join must give for each key, by its number. */
struct model {
    size_t keys, padding;
    int64_t *newest; /* 0: not on the left */
    int *rights, *visits;
};

static uint64_t roll(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005 + 1442695040888963407;
    return *seed >> 33;
}

static int meet(void *arg, const struct join_entry *left, const struct join_entry *right,
                bool again)
{
    struct model *model = arg;
    str key = left ? left->key : right->key;
    size_t number = 0;
    for (size_t i = model->padding; i < key.len; i++)
        number = number * 10 + (size_t)(key.ptr[i] - '0');
    assert_int_equal(left ? left->version : 0, model->newest[number]);
    assert_int_equal(left ? left->extra.len : 0, model->newest[number] % 200);
    assert_int_equal(right != NULL, model->rights[number] > 0);
    assert_true(!left || !right || str_equal(left->key, right->key));
    assert_int_equal(again, left && model->visits[number]);
    model->visits[number]++;
    return 0;
}

static void check_join(size_t keys, size_t entries, size_t padding, size_t memory)
{
    static const char filler[200];
    struct model model = {keys, padding, mem_zalloc(keys, sizeof(int64_t)),
                          mem_zalloc(keys, sizeof(int)), mem_zalloc(keys, sizeof(int))};
    struct join *join = join_new(memory);
    struct buf key = {0};
    uint64_t seed = keys;
    for (size_t i = 0; i < entries; i++) {
        size_t number = roll(&seed) % keys;
        int64_t version = (int64_t)roll(&seed) + 1;
        enum join_side side = roll(&seed) % 2 ? JOIN_LEFT : JOIN_RIGHT;
        memset(buf_reserve(&key, padding), 'k', padding);
        key.len = padding;
        buf_add_int(&key, (int64_t)number);
        struct join_entry entry = {buf_str(&key), version, {filler, (size_t)(version % 200)}};
        assert_int_equal(join_add(join, side, &entry, &err), 0);
        key.len = 0;
        model.rights[number] += side == JOIN_RIGHT;
        if (side == JOIN_LEFT && version > model.newest[number])
            model.newest[number] = version;
    }
    assert_int_equal(join_run(join, &(struct join_visitor){meet, NULL, &model}, &err), 0);
    for (size_t i = 0; i < keys; i++)
        assert_int_equal(model.visits[i], model.rights[i] ? model.rights[i] : model.newest[i] > 0);
    join_free(&join);
    buf_free(&key);
    free(model.newest);
    free(model.rights);
    free(model.visits);
}

static void joins_as_a_model_does_in_any_memory(void **state)
{
    (void)state;
    check_join(1, 0, 0, JOIN_LEAST_MEMORY);
    check_join(1000, 1500, 0, 256 << 20);             /* nothing spills */
    check_join(3, 100000, 0, JOIN_LEAST_MEMORY);      /* hot keys */
    check_join(400000, 600000, 0, JOIN_LEAST_MEMORY); /* parts are spread again */
    check_join(500, 1000, 20000, JOIN_LEAST_MEMORY);  /* keys longer than a chunk */
}

static void a_join_says_when_it_cannot_spill(void **state)
{
    (void)state;
    setenv("TMPDIR", "/nonexistent", 1);
    struct join *join = join_new(JOIN_LEAST_MEMORY);
    int result = 0;
    for (int i = 0; i < 10000 && !result; i++)
        result = join_add(join, JOIN_LEFT, &(struct join_entry){.key = STR("key")}, &err);
    unsetenv("TMPDIR");
    assert_int_equal(result, -1);
    assert_non_null(strstr(err.text, "TMPDIR"));
    join_free(&join);
}

static void a_kept_file_is_whole_or_not_there(void **state)
{
    (void)state;
    char dir[] = "/tmp/escrow-spool-XXXXXX";
    char *path = mem_printf("%s/kept", mkdtemp(dir));
    json_t *summary = json_pack("{si}", "n", 1), *loaded;
    struct spool *spool = spool_draft(path, &err);
    assert_int_equal(spool_add(spool, STR("first"), &err), 0);
    assert_null(spool_get_summary(path));
    assert_int_equal(spool_keep(spool, summary, &err), 0);
    spool_free(&spool);

    str bytes;
    uint64_t at = 0;
    spool = spool_load(path, &loaded);
    assert_true(json_equal(summary, loaded));
    assert_true(spool_next(spool, &at, &bytes, &err) == 1 && str_is(bytes, "first"));
    assert_int_equal(spool_next(spool, &at, &bytes, &err), 0);
    spool_free(&spool);

    struct buf whole = {0};
    assert_int_equal(buf_add_file(&whole, path, 1000, &err), 0);
    for (size_t i = 0; i < whole.len * 2; i++) {
        FILE *file = fopen(path, "w");
        assert_non_null(file);
        char *text = buf_reserve(&whole, 0) - whole.len;
        text[i / 2] ^= 1;
        fwrite(text, 1, i % 2 ? whole.len : i / 2, file);
        text[i / 2] ^= 1;
        fclose(file);
        assert_null(spool_get_summary(path));
    }
    assert_true(unlink(path) == 0 && rmdir(dir) == 0);
    buf_free(&whole);
    json_decref(summary);
    json_decref(loaded);
    free(path);
}

static void compares_what_documents_say(void **state)
{
    static const char *const cases[][3] = {
        {"{\"a\":1,\"b\":[1,{}]}", "{ \"b\" : [1, {}], \"\\u0061\":1.0 }", "[]"},
        {"{\"a\":[100,0.05,0,\"é\"]}", "{\"a\":[1e2,50E-3,-0.0,\"\\u00e9\"]}", "[]"},
        {"{\"at\":1,\"o\":{\"skip\":1}}", "{\"o\":{\"skip\":2}}", "[]"},
        {"{\"a\":10,\"b\":-1,\"c\":1}", "{\"a\":1,\"b\":1,\"c\":\"1\"}", "[\"a\",\"b\",\"c\"]"},
        {"{\"a\":9007199254740993}", "{\"a\":9007199254740992}", "[\"a\"]"},
        {"{\"a\":[1,2],\"b\":null}", "{\"a\":[2,1],\"c\":{}}", "[\"a\",\"b\",\"c\"]"},
        {"{\"o\":{\"x\":1,\"y\":2}}", "{\"o\":{\"x\":2,\"y\":1}}", "[\"o.x\",\"o.y\"]"},
        {"{\"a\":[[],1]}", "{\"a\":[[1]]}", "[\"a\"]"},
    };
    struct conf_strings ignored = {(char *[]){"at", "o.skip"}, 2};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        str a = str_of(cases[i][0]), b = str_of(cases[i][1]);
        json_t *fields = json_array();
        bool differs = content_differs(a, b, &ignored, NULL, fields);
        char *named = json_dumps(fields, JSON_COMPACT);
        assert_string_equal(named, cases[i][2]);
        assert_int_equal(differs, json_array_size(fields) > 0);
        assert_int_equal(differs,
                         !hash_equal(content_digest(a, &ignored), content_digest(b, &ignored)));
        free(named);
        json_decref(fields);
    }
}

static void fills_in_only_the_unchanged_columns(void **state)
{
    (void)state;
    str row = STR("{\"a\":2}"), earlier = STR("{\"a\":1,\"b\":1.10,\"c\":1}");
    struct buf out = {0};
    content_merge(row, STR("[\"b\",\"z\"]"), earlier, &out);
    content_merge(row, STR("true"), earlier, &out);
    assert_string_equal(buf_text(&out), "{\"a\":2,\"b\":1.10}{\"a\":2,\"b\":1.10,\"c\":1}");
    buf_free(&out);
}

static void reads_ids_as_users_save_them(void **state)
{
    static const char *const wanted[] = {"a", "b c", "a\tb\\\xc2\x85", "d"};
    (void)state;
    struct ids ids = {0};
    buf_add(&ids.text, STR("\xEF\xBB\xBF"
                           "a\r\n \t\nb c\ra\nextra\ta\\x09b\\\\\\u0085\tindex\tstored=1\n\nd"));
    assert_int_equal(ids_parse(&ids, &err), 0);
    assert_int_equal(ids.count, COUNT_OF(wanted));
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        assert_true(str_is(ids.items[i], wanted[i]) && ids_has(&ids, str_of(wanted[i])));
    ids_free(&ids);

    buf_printf(&ids.text, "a\r\n%513s", "x");
    assert_int_equal(ids_parse(&ids, &err), -1);
    assert_non_null(strstr(err.text, "line 2 has 513 bytes"));
    ids_free(&ids);
}

static void a_mass_is_over_one_in_a_hundred_or_everything(void **state)
{
    (void)state;
    assert_false(guard_refuses(0, 5, 0, 1));
    assert_false(guard_refuses(10, 20, 10, 1));
    assert_false(guard_refuses(100, 10000, 9900, 1));
    assert_true(guard_refuses(101, 10000, 9899, 1));
    assert_true(guard_refuses(1, 1, 0, 100));
    assert_false(guard_refuses(500, 10000, 9500, 5));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(routes_as_the_cluster_does),
        cmocka_unit_test(hashes_many_as_it_hashes_one),
        cmocka_unit_test(a_dial_gives_the_shard_that_dividing_gives),
        cmocka_unit_test(joins_as_a_model_does_in_any_memory),
        cmocka_unit_test(a_join_says_when_it_cannot_spill),
        cmocka_unit_test(a_kept_file_is_whole_or_not_there),
        cmocka_unit_test(compares_what_documents_say),
        cmocka_unit_test(fills_in_only_the_unchanged_columns),
        cmocka_unit_test(reads_ids_as_users_save_them),
        cmocka_unit_test(a_mass_is_over_one_in_a_hundred_or_everything),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
