/* Bulk requests as they are written, answers as they are read, and which item is whose. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "elastic/bulk.h"

static void actions_keep_their_text_inside_its_strings(void **state)
{
    (void)state;
    struct buf request = {0};
    bulk_add(&request, &(struct bulk_action){BULK_INDEX, STR("i"), STR("a\"}\n"), STR("r"),
                                             STR("p"), 0, false, STR("{\"x\":1.10}")});
    bulk_add(&request, &(struct bulk_action){BULK_DELETE, STR("i"), STR("b"), STR_ABSENT, STR("p"),
                                             INT64_MAX, true, STR_ABSENT});
    bulk_add(&request, &(struct bulk_action){BULK_CREATE, STR("i"), STR("c"), STR_ABSENT,
                                             STR_ABSENT, -1, false, STR("{}")});
    assert_string_equal(
        buf_text(&request),
        "{\"index\":{\"_index\":\"i\",\"_id\":\"a\\\"}\\n\",\"routing\":\"r\",\"pipeline\":\"p\","
        "\"version_type\":\"external_gte\",\"version\":0}}\n{\"x\":1.10}\n"
        "{\"delete\":{\"_index\":\"i\",\"_id\":\"b\",\"version_type\":\"external\","
        "\"version\":9223372036854775807}}\n"
        "{\"create\":{\"_index\":\"i\",\"_id\":\"c\"}}\n{}\n");
    buf_free(&request);
}

static void every_field_of_an_item_is_read(void **state)
{
    (void)state;
    struct bulk_answer answer = {0};
    struct escrow_err err;
    str body =
        STR("{\"took\":1, \"items\" : [\n"
            "{\"index\":{\"_index\":\"i\",\"_id\":\"a\",\"_version\":9,\"_seq_no\":0,"
            "\"_shards\":{\"status\":500},\"_primary_term\":2,\"status\":201,\"error\":null}},"
            "{\"create\":{\"_id\":null,\"status\":400,\"error\":{\"type\":\"x\"}}},"
            "{\"index\":{\"result\":\"noop\",\"status\":200,\"failure_store\":\"failed\"}},"
            "{\"create\":{\"status\":201,\"failure_store\":\"used\"}}]}");
    assert_int_equal(bulk_read(&answer, body, &err), 0);
    assert_int_equal(answer.count, 4);
    const struct bulk_item *item = answer.items;
    assert_true(item->status == 201 && str_is(item->index, "i") && str_is(item->id, "a"));
    assert_true(item->version == 9 && item->seq_no == 0 && item->primary_term == 2);
    assert_true(!item->error.ptr && !item->noop && !item->diverted);
    item++;
    assert_true(item->status == 400 && !item->id.ptr && item->seq_no == -1 && item->version == -1);
    assert_true(str_is(item->error, "{\"type\":\"x\"}"));
    assert_true(answer.items[2].noop && !answer.items[2].diverted && answer.items[3].diverted);

    for (size_t len = 0; len < body.len; len++)
        assert_int_equal(bulk_read(&answer, (str){body.ptr, len}, &err), -1);
    bulk_answer_free(&answer);
}

static void what_is_no_bulk_answer_is_refused(void **state)
{
    (void)state;
    static const char *const bodies[] = {
        "<html>It works</html>",
        "[]",
        "{\"errors\":false}",
        "{\"items\":null}",
        "{\"items\":[1]}",
        "{\"items\":[{}]}",
        "{\"items\":[{\"index\":{}}]}",
        "{\"items\":[{\"index\":{\"status\":\"200\"}}]}",
        "{\"items\":[{\"index\":{\"status\":4294967496}}]}",
        "{\"items\":[{\"index\":{\"status\":200},\"delete\":{\"status\":200}}]}",
        "{\"items\":[{\"index\":{\"status\":200}}]} {}",
    };
    struct bulk_answer answer = {0};
    struct escrow_err err;
    for (size_t i = 0; i < COUNT_OF(bodies); i++)
        if (bulk_read(&answer, str_of(bodies[i]), &err) == 0)
            fail_msg("read: %s", bodies[i]);
    bulk_answer_free(&answer);
}

/*
 * An action is two letters, its index and ID. An item has a third: + written, - failed, 0 dropped;
 * its ID is ? for null. `matches` has each action's item, or a dot for none.
 */
static const struct {
    const char *about, *sent, *answered, *matches;
} matchings[] = {
    {"in order", "ia ib ic", "ia+ ib- ic+", "012"},
    {"a drop and a failure trade places", "ia ib ic id", "ia+ ic0 ib- id+", "0213"},
    {"the last is left out", "ia ib ic", "ia+ ib+", "01."},
    {"the first is left out", "ia ib ic", "ib+ ic+", ".01"},
    {"none is answered", "ia ib", "", ".."},
    {"one is answered twice", "ia ib", "ia+ ia- ib+", ".2"},
    {"an alias answers by its index", "ia ib", "xa+ xb-", "01"},
    {"a pipeline renames them", "ia ib ic", "ix+ iy+ ic-", "012"},
    {"a lone item needs no name", "ia", "i?-", "0"},
    {"failures without names", "ia ib ic", "i?- i?0 ic+", "..2"},
    {"one ID in two indices", "ia ja", "ia- ja0", "01"},
    {"those two trade places", "ia ja", "ja0 ia-", ".."},
    {"one of those two is left out", "ia ja", "ja+", ".."},
};

static void write_answer(const char *items, struct buf *out)
{
    buf_add(out, STR("{\"items\":["));
    for (size_t at = 0; at < strlen(items); at += 4) {
        const char *item = items + at;
        buf_printf(out, "%s{\"index\":{\"_index\":\"%c\",", at ? "," : "", item[0]);
        if (item[1] != '?')
            buf_printf(out, "\"_id\":\"\\u%04x\",", (unsigned)item[1]);
        buf_printf(out, "\"status\":%s}}",
                   item[2] == '+'   ? "201"
                   : item[2] == '-' ? "400,\"error\":{}"
                                    : "200,\"result\":\"noop\"");
    }
    buf_add(out, STR("]}"));
}

static void an_item_is_matched_only_when_it_is_certain(void **state)
{
    (void)state;
    struct bulk_answer answer = {0};
    struct buf body = {0};
    struct escrow_err err;
    for (size_t i = 0; i < COUNT_OF(matchings); i++) {
        struct bulk_pair pairs[4];
        char found[5] = "";
        size_t count = strlen(matchings[i].matches);
        for (size_t j = 0; j < count; j++)
            pairs[j] = (struct bulk_pair){
                {matchings[i].sent + 3 * j, 1}, {matchings[i].sent + 3 * j + 1, 1}, NULL};
        body.len = 0;
        write_answer(matchings[i].answered, &body);
        assert_int_equal(bulk_read(&answer, buf_str(&body), &err), 0);
        bulk_match(&answer, pairs, count);
        for (size_t j = 0; j < count; j++)
            found[j] = ".0123"[pairs[j].item ? pairs[j].item - answer.items + 1 : 0];
        if (strcmp(found, matchings[i].matches) != 0)
            fail_msg("%s: %s, not %s", matchings[i].about, found, matchings[i].matches);
    }
    buf_free(&body);
    bulk_answer_free(&answer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(actions_keep_their_text_inside_its_strings),
        cmocka_unit_test(every_field_of_an_item_is_read),
        cmocka_unit_test(what_is_no_bulk_answer_is_refused),
        cmocka_unit_test(an_item_is_matched_only_when_it_is_certain),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
