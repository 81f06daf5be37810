#include "verify/suspect/simulate.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/meter.h"
#include "elastic/address.h"
#include "json/span.h"

/* The pipeline that the document meets first, or last; NULL for none. */
static const char *pipeline_of(const struct check *check, const struct suspect *suspect, bool last)
{
    const struct survey *survey = check->targets[suspect->target];
    const struct concrete *newest = survey->count ? &survey->concretes[survey->count - 1] : NULL;
    const struct expected *expected = suspect->expected;
    if (expected->state != EXPECTED_WHOLE && expected->state != EXPECTED_PARTIAL)
        return NULL;
    if (last || !expected->pipeline)
        return !newest ? NULL : last ? newest->final_pipeline : newest->default_pipeline;
    return strcmp(expected->pipeline, "_none") != 0 ? expected->pipeline : NULL;
}

static void take_result(const struct check *check, struct suspect *suspect, str result)
{
    struct expected *expected = suspect->expected;
    str document = span_member(result, STR("doc")), source = span_member(document, STR("_source"));
    struct buf index = {0}, id = {0};
    if (span_member(result, STR("error")).ptr) {
        span_text(span_path(result, STR("error.reason")), &id);
        expected->failure = mem_printf("its pipeline fails: %s", buf_text(&id));
        expected->state = EXPECTED_NONE;
    } else if (!source.ptr) {
        expected->state = EXPECTED_DROPPED;
    } else {
        span_text(span_member(document, STR("_index")), &index);
        span_text(span_member(document, STR("_id")), &id);
        if (!str_is(buf_str(&index), check->targets[suspect->target]->name) ||
            !str_equal(buf_str(&id), suspect->id))
            expected->state = EXPECTED_REDIRECTED;
        expected->body.len = 0;
        buf_add(&expected->body, source);
    }
    buf_free(&index);
    buf_free(&id);
}

static int simulate(struct check *check, const char *pipeline, struct suspect **suspects,
                    size_t count, struct escrow_err *err)
{
    struct buf body = {0}, name = {0};
    for (size_t i = 0; i < count; i++) {
        buf_add(&body, i ? STR("},{") : STR("{\"docs\":[{"));
        address_add(&body, str_of(check->targets[suspects[i]->target]->name), suspects[i]->id,
                    STR_ABSENT);
        buf_add(&body, STR(",\"_source\":"));
        buf_add(&body, buf_str(&suspects[i]->expected->body));
    }
    buf_add(&body, STR("}]}"));
    buf_add_url(&name, str_of(pipeline));
    int result = search_call(&check->search, "POST", NULL, buf_str(&body), err,
                             "/_ingest/pipeline/%s/_simulate", buf_text(&name));
    buf_free(&body);
    buf_free(&name);
    if (result < 0 && check->search.status / 100 != 4)
        return -1;
    if (result < 0) {
        static struct log_limit limit;
        meter_clear();
        log_limited(&limit, "cannot tell what the pipeline makes of documents: %s", err->text);
    }
    struct scan scan;
    str results = span_member(buf_str(&check->search.answer), STR("docs"));
    scan_init(&scan, span_kind(results) == ESCROW_ARRAY ? results : STR("[]"));
    bool more = scan_enter(&scan, '[');
    for (size_t i = 0; i < count; i++) {
        if ((more = more && scan_element(&scan)))
            take_result(check, suspects[i], scan_value(&scan));
        else
            suspects[i]->expected->state = EXPECTED_NONE;
    }
    return 0;
}

int simulate_pipelines(struct check *check, struct suspect **suspects, size_t count,
                       struct escrow_err *err)
{
    struct suspect **group = mem_zalloc(count, sizeof *group);
    const char **pipelines = mem_zalloc(count, sizeof *pipelines);
    int result = 0;
    for (int last = 0; last < 2; last++) {
        for (size_t i = 0; i < count; i++)
            pipelines[i] = pipeline_of(check, suspects[i], last);
        for (size_t i = 0; i < count && !result; i++) {
            const char *pipeline = pipelines[i];
            size_t size = 0;
            for (size_t j = i; pipeline && j < count; j++)
                if (pipelines[j] && strcmp(pipelines[j], pipeline) == 0) {
                    group[size++] = suspects[j];
                    pipelines[j] = NULL;
                }
            if (size)
                result = simulate(check, pipeline, group, size, err);
        }
    }
    free(group);
    free(pipelines);
    return result;
}
