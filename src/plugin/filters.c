#include "plugin/filters.h"

#include "base/err.h"
#include "base/mem.h"
#include "plugin/host.h"
#include "json/scan.h"
#include "json/span.h"

enum {
    MAX_PIPELINE_BYTES = 16 << 20
};

/* So that a value copied from an indented file is as short in every document as it can be. */
static void remove_white_space(struct buf *json)
{
    size_t len = 0;
    bool in_string = false;
    for (size_t i = 0; i < json->len; i++) {
        char c = json->ptr[i];
        if (in_string || (unsigned char)c > ' ')
            json->ptr[len++] = c;
        if (c == '\\')
            json->ptr[len++] = json->ptr[++i];
        in_string ^= c == '"';
    }
    json->len = len;
}

/* The body of the one pipeline in a file that holds it bare, or under its name. */
static int find_pipeline(struct buf *file, str *body_out, struct escrow_err *err)
{
    struct scan scan;
    str name;
    scan_init(&scan, str_without_bom(buf_str(file)));
    scan_value(&scan);
    if (scan_end(&scan, err) < 0) {
        size_t line = 1;
        for (const char *at = scan.start; at < scan.at; at++)
            line += *at == '\n';
        return err_wrap(err, "line %zu", line);
    }
    remove_white_space(file);
    *body_out = str_without_bom(buf_str(file));
    if (span_kind(span_member(*body_out, STR("processors"))) == ESCROW_ARRAY)
        return 0;
    scan_init(&scan, *body_out);
    if (scan_enter(&scan, '{') && scan_member(&scan, &name)) {
        *body_out = scan_value(&scan);
        if (span_member(*body_out, STR("processors")).ptr && !scan_member(&scan, &name))
            return 0;
    }
    return err_set(err, "must hold exactly one ingest pipeline: an object with a list of "
                        "\"processors\", or the answer to GET _ingest/pipeline/NAME");
}

static int open_pipeline(struct filters *filters, const struct conf *conf,
                         const struct conf_flow *flow, str body, struct escrow_err *err)
{
    static const struct escrow_option parts[] = {{.name = "processors"},
                                                 {.name = "on_failure"},
                                                 {.name = "description"},
                                                 {.name = "version"},
                                                 {.name = "_meta"},
                                                 {.name = "deprecated"},
                                                 {.name = "created_date"},
                                                 {.name = "created_date_millis"},
                                                 {.name = "modified_date"},
                                                 {.name = "modified_date_millis"},
                                                 {0}};
    if (settings_check_names(body, parts, NULL, err) == 0 &&
        steps_open(&filters->steps, conf, flow, "processors", span_member(body, STR("processors")),
                   err) == 0 &&
        steps_open(&filters->catch_alls[0], conf, flow, "on_failure",
                   span_member(body, STR("on_failure")), err) == 0)
        return 0;
    struct escrow_err cause = *err;
    return err_set(err,
                   "%s. escrow cannot run this pipeline: leave it in the cluster, and name it in "
                   "the flow's `pipeline` instead of `filters`",
                   cause.text);
}

static int open_file(struct filters *filters, const struct conf *conf, const struct conf_flow *flow,
                     struct escrow_err *err)
{
    const char *name = json_string_value(flow->filters);
    char *path = name[0] == '/' ? mem_text(str_of(name)) : mem_printf("%s/%s", conf->dir, name);
    str body;
    int result = buf_add_file(&filters->file, path, MAX_PIPELINE_BYTES, err);
    if (result == 0 && (find_pipeline(&filters->file, &body, err) < 0 ||
                        open_pipeline(filters, conf, flow, body, err) < 0))
        result = err_wrap(err, "%s", path);
    free(path);
    return result < 0 ? err_wrap(err, "filters") : 0;
}

int filters_open(struct filters *filters, const struct conf *conf, const struct conf_flow *flow,
                 struct escrow_err *err)
{
    filters->steps_text = settings_text(flow->filters);
    filters->on_failure_text = settings_text(flow->on_failure);
    int result = json_is_string(flow->filters) ? open_file(filters, conf, flow, err)
                                               : steps_open(&filters->steps, conf, flow, "filters",
                                                            str_of(filters->steps_text), err);
    if (result < 0)
        return -1;
    return steps_open(&filters->catch_alls[1], conf, flow, "on_failure",
                      str_of(filters->on_failure_text), err);
}

void filters_close(struct filters *filters)
{
    steps_close(&filters->steps);
    for (size_t i = 0; i < COUNT_OF(filters->catch_alls); i++)
        steps_close(&filters->catch_alls[i]);
    change_free(&filters->run.change);
    free(filters->steps_text);
    free(filters->on_failure_text);
    buf_free(&filters->file);
    *filters = (struct filters){0};
}

/* The filter's `field` option, if it has one that names a single field. */
static str field_of(const struct instance *instance)
{
    for (size_t i = 0; i < instance->settings.count; i++) {
        const struct escrow_value *value = &instance->settings.values[i];
        if (strcmp(instance->plugin->options[i].name, "field") == 0)
            return value->count == 1 ? value->items[0] : value->text;
    }
    return STR_ABSENT;
}

static void explain(const struct steps_run *run, int verdict, struct failure *failure)
{
    const struct step *step = run->culprit;
    const char *name = step->instance.plugin->name, *said = run->err.text;
    str field = run->in_condition ? STR_ABSENT : field_of(&step->instance);
    if (run->change.blind) {
        field = run->change.column.len ? buf_str(&run->change.column) : STR_ABSENT;
        failure_set(failure, FAILURE_FILTER, "unchanged_column",
                    "the filter %s needs [%.*s], which the source may have left out of this update "
                    "as unchanged; set REPLICA IDENTITY FULL on the table, so that it sends whole "
                    "rows",
                    name, STR_ARG(field.ptr ? field : STR("the whole row")));
    } else if (verdict == ESCROW_DROP) {
        failure_set(failure, FAILURE_FILTER, "filter_dropped", "%s%s%s%s",
                    *said ? said : "dropped by a filter", step->tag ? " [" : "",
                    step->tag ? step->tag : "", step->tag ? "]" : "");
    } else {
        failure_set(failure, FAILURE_FILTER,
                    run->in_condition ? "condition_failed" : "filter_failed", "%s",
                    *said ? said : "the filter failed, and did not say why");
    }
    failure->processor = mem_text(str_of(name));
    if (field.ptr && span_is_utf8(field))
        failure->field = mem_text(field);
}

int filters_apply(struct filters *filters, const struct record *record, const struct event *event,
                  struct failure *failure)
{
    struct steps_run *run = &filters->run;
    struct escrow_record seen = host_record(record);
    change_begin(&run->change, event->doc, &seen, event->unchanged);
    int verdict = steps_apply(&filters->steps, run);
    for (size_t i = 0; verdict == ESCROW_FAIL && i < COUNT_OF(filters->catch_alls); i++)
        verdict = steps_handle(&filters->catch_alls[i], run);
    if (verdict == ESCROW_KEEP)
        return ESCROW_KEEP;
    explain(run, verdict, failure);
    return verdict == ESCROW_DROP ? ESCROW_DROP : ESCROW_FAIL;
}

json_t *filters_counters(const struct filters *filters)
{
    json_t *array = json_array();
    steps_counters(&filters->steps, array);
    for (size_t i = 0; i < COUNT_OF(filters->catch_alls); i++)
        steps_counters(&filters->catch_alls[i], array);
    return array;
}
