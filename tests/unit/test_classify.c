#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/buf.h"
#include "elastic/classify.h"

#define MEMBERS(type, reason) "\"type\":\"" type "_exception\",\"reason\":\"" reason "\""
#define ERROR(type, reason) "{" MEMBERS(type, reason) "}"
#define CAUSED(type, reason, cause) "{" MEMBERS(type, reason) ",\"caused_by\":" cause "}"
#define ARGUMENT(reason) ERROR("illegal_argument", reason)
#define WHOLE(error) "{\"error\":" error ",\"status\":0}"

struct row {
    int status;
    const char *error, *class, *field, *processor;
};

static const struct row items[] = {
    {400,
     ERROR("mapper_parsing", "failed to parse field [n] of type [integer] in document with id '1'. "
                             "Preview of field's value: 'pipeline with id [x] mapper [y] '"),
     "mapping", "n", NULL},
    {400, ERROR("document_parsing", "[1:9] failed to parse field [a[0].b] of type [long]"),
     "mapping", "a[0].b", NULL},
    {400, ERROR("mapper_parsing", "object mapping for [a.o] tried to parse field [o] as object"),
     "mapping", "a.o", NULL},
    {400, ERROR("mapper_parsing", "Could not dynamically add mapping for field [n.x]. Existing"),
     "mapping", "n.x", NULL},
    {400, CAUSED("mapper_parsing", "failed to parse", ERROR("json_parse", "Duplicate field 'n'")),
     "mapping", "n", NULL},
    {400, ERROR("strict_dynamic_mapping", "dynamic introduction of [y] within [o] is not allowed"),
     "mapping", "o.y", NULL},
    {400, ERROR("strict_dynamic_mapping", "dynamic introduction of [y] within [_doc] is not"),
     "mapping", "y", NULL},
    {400, ARGUMENT("Document contains at least one immense term in field=\\\"k\\\" (whose"),
     "mapping", "k", NULL},
    {400, ARGUMENT("Limit of total fields [8] has been exceeded"), "mapping", NULL, NULL},
    {400, ARGUMENT("mapper [z] cannot be changed from type [long] to [text]"), "mapping", "z",
     NULL},
    {400, "\"MapperParsingException[failed to parse [n]]; nested: NumberFormatException[x]; \"",
     "mapping", "n", NULL},
    {400, ARGUMENT("unable to convert [] to integer"), "pipeline", NULL, NULL},
    {400, ARGUMENT("field [n] not present as part of path [a.n]"), "pipeline", "a.n", NULL},
    {400, ARGUMENT("[x] is not a boolean value, cannot convert to boolean"), "pipeline", NULL,
     NULL},
    {400, "{" MEMBERS("illegal_argument", "odd") ",\"header\":{\"processor_type\":\"geoip\"}}",
     "pipeline", NULL, "geoip"},
    {500, "{\"type\":\"exception\",\"reason\":null,\"header\":{\"processor_type\":[\"kv\"]}}",
     "pipeline", NULL, "kv"},
    {400, ERROR("script", "runtime error"), "pipeline", NULL, NULL},
    {500, ERROR("fail_processor", "pipeline with id [x] field [a] "), "pipeline", NULL, "fail"},
    {400, ARGUMENT("pipeline with id [p] does not exist"), "blocked", NULL, NULL},
    {400, ARGUMENT("no write index is defined for alias [a]."), "blocked", NULL, NULL},
    {400, ERROR("validation", "Validation Failed: 1: this action would add [2] total shards"),
     "blocked", NULL, NULL},
    {400, ERROR("index_closed", "closed"), "blocked", NULL, NULL},
    {404, ERROR("index_not_found", "no such index [i]"), "blocked", NULL, NULL},
    {403, ERROR("cluster_block", "blocked by: [FORBIDDEN/8/index write]"), "blocked", NULL, NULL},
    {429, ERROR("cluster_block", "blocked by: [TOO_MANY_REQUESTS/12/disk"), "blocked", NULL, NULL},
    {503, ERROR("cluster_block", "[SERVICE_UNAVAILABLE/2/no master]"), "unavailable", NULL, NULL},
    {503, ERROR("unavailable_shards", "primary shard is not active"), "unavailable", NULL, NULL},
    {500, CAUSED("remote_transport", "[n]", ERROR("node_closed", "")), "unavailable", NULL, NULL},
    {429, ERROR("es_rejected_execution", "rejected"), "overload", NULL, NULL},
    {429, ERROR("rejected_execution", "rejected"), "overload", NULL, NULL},
    {429, CAUSED("mapper", "failed", ERROR("circuit_breaking", "[parent]")), "overload", NULL,
     NULL},
    {503, "\"RemoteTransportException[[n][bulk]]; nested: EsRejectedExecutionException[full]; \"",
     "overload", NULL, NULL},
    {429, NULL, "overload", NULL, NULL},
    {401, ERROR("security", "unable to authenticate"), "auth", NULL, NULL},
    {403, ERROR("security", "action [indices:data/write/bulk] is unauthorized"), "auth", NULL,
     NULL},
    {409, ERROR("version_conflict_engine", "[field [a] ]: version conflict"), "conflict", NULL,
     NULL},
    {404, ERROR("document_missing", "[1]: document missing"), "invalid", NULL, NULL},
    {400, ERROR("invalid_index_name", "must be lowercase"), "invalid", NULL, NULL},
    {400, ERROR("routing_missing", "routing is required"), "invalid", NULL, NULL},
    {400, ARGUMENT("if _id is specified it must not be empty"), "invalid", NULL, NULL},
    {500, ERROR("null_pointer", "odd"), "other", NULL, NULL},
};

static const struct row requests[] = {
    {400, WHOLE(ERROR("action_request_validation", "id is too long")), "invalid", NULL, NULL},
    {400, WHOLE(ARGUMENT("pipeline with id [p] does not exist")), "blocked", NULL, NULL},
    {401, "<html>\xFF</html>", "auth", NULL, NULL},
    {403, "{\"message\":\"not authorized\"}", "auth", NULL, NULL},
    {403, WHOLE(ERROR("cluster_block", "[FORBIDDEN/6/cluster read-only]")), "blocked", NULL, NULL},
    {413, "", "too_large", NULL, NULL},
    {429, WHOLE(ERROR("circuit_breaking", "Data too large")), "overload", NULL, NULL},
    {302, "", "unavailable", NULL, NULL},
    {404, "Not Found", "unavailable", NULL, NULL},
    {405, WHOLE("\"Incorrect HTTP method\""), "unavailable", NULL, NULL},
    {406, WHOLE("\"Content-Type header is not supported\""), "unavailable", NULL, NULL},
    {500, "{\"error\":{\"type\":", "unavailable", NULL, NULL},
    {502, NULL, "unavailable", NULL, NULL},
};

static void check_rows(const struct row *rows, size_t count,
                       void (*classify)(struct failure *, int, str))
{
    struct failure failure = {0};
    for (const struct row *row = rows; row < rows + count; row++) {
        classify(&failure, row->status, str_of(row->error));
        if (strcmp(failure_class_name(failure.class), row->class) != 0 || !*failure.type ||
            !str_equal(str_of(failure.field), str_of(row->field)) ||
            !str_equal(str_of(failure.processor), str_of(row->processor)))
            fail_msg("%d %s is %s, field %.*s", row->status, row->error,
                     failure_class_name(failure.class), STR_ARG(str_of(failure.field)));
        assert_int_equal(failure.status, row->status);
    }
    failure_clear(&failure);
}

static void sorts_the_errors_of_items(void **state)
{
    (void)state;
    check_rows(items, COUNT_OF(items), classify_item);
}

static void blames_a_document_only_for_a_whole_400_or_413(void **state)
{
    (void)state;
    check_rows(requests, COUNT_OF(requests), classify_request);
}

static void keeps_the_causes_and_bounds_the_texts(void **state)
{
    (void)state;
    struct failure failure = {0};
    struct buf error = {0};
    buf_add(&error, STR("{\"caused_by\":" CAUSED("a", "A", ERROR("b", "B")) ",\"reason\":\"x"));
    for (int i = 0; i < 10000; i++)
        buf_add(&error, STR("é"));
    buf_add(&error, STR("\"}"));
    classify_item(&failure, 400, buf_str(&error));
    assert_int_equal(strlen(failure.reason), 1999);
    assert_true(str_starts(str_of(failure.reason), STR("xé")));
    assert_int_equal(json_array_size(failure.caused_by), 2);
    const json_t *innermost = json_array_get(failure.caused_by, 1);
    assert_string_equal(json_string_value(json_object_get(innermost, "type")), "b_exception");
    failure_clear(&failure);
    buf_free(&error);
}

static void knows_when_a_neighbour_may_be_at_fault(void **state)
{
    (void)state;
    struct failure failure = {0};
    classify_item(&failure, 400, STR(ERROR("parse", "Failed to parse content to map")));
    assert_true(classify_is_shared(&failure));
    classify_item(&failure, 400, STR(ERROR("mapper_parsing", "failed to parse")));
    assert_false(classify_is_shared(&failure));
    failure_clear(&failure);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sorts_the_errors_of_items),
        cmocka_unit_test(blames_a_document_only_for_a_whole_400_or_413),
        cmocka_unit_test(keeps_the_causes_and_bounds_the_texts),
        cmocka_unit_test(knows_when_a_neighbour_may_be_at_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
