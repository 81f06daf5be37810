#include "plugin/filters.h"

#include "base/err.h"
#include "base/mem.h"
#include "plugin/host.h"
#include "json/span.h"

static void open_all(struct filters *filters, const struct conf *conf, const struct conf_flow *flow)
{
    struct steps_context *context = &filters->pipelines.context;
    pipelines_init(&filters->pipelines, conf, flow);
    filters->steps_text = settings_text(flow->filters);
    filters->on_failure_text = settings_text(flow->on_failure);
    if (json_is_string(flow->filters))
        filters->main = pipelines_load_main(&filters->pipelines, json_string_value(flow->filters));
    else
        steps_open(&filters->steps, context, "filters", str_of(filters->steps_text));
    steps_open(&filters->on_failure, context, "on_failure", str_of(filters->on_failure_text));
}

int filters_open(struct filters *filters, const struct conf *conf, const struct conf_flow *flow,
                 struct escrow_err *err)
{
    open_all(filters, conf, flow);
    const json_t *problems = filters->pipelines.context.problems;
    size_t count = json_array_size(problems);
    if (!count)
        return 0;
    char more[80] = "";
    if (count > 1)
        snprintf(more, sizeof more, " (and %zu more, which `escrow check` lists)", count - 1);
    return err_set(err, "%s%s%s", json_string_value(json_array_get(problems, 0)), more,
                   filters->main ? ". If the pipeline cannot be mended, leave it in the cluster, "
                                   "and name it in the flow's `pipeline` instead of `filters`"
                                 : "");
}

json_t *filters_problems(const struct conf *conf, const struct conf_flow *flow)
{
    struct filters filters = {0};
    open_all(&filters, conf, flow);
    json_t *problems = json_incref(filters.pipelines.context.problems);
    filters_close(&filters);
    return problems;
}

void filters_close(struct filters *filters)
{
    steps_close(&filters->steps);
    steps_close(&filters->on_failure);
    pipelines_free(&filters->pipelines);
    free(filters->steps_text);
    free(filters->on_failure_text);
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

static void explain(const struct steps_context *run, int verdict, struct failure *failure)
{
    const struct step *step = run->cause.step;
    const char *name = step->instance.plugin->name, *said = run->err.text;
    str field = run->cause.in_condition ? STR_ABSENT : field_of(&step->instance);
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
                    run->cause.in_condition ? "condition_failed" : "filter_failed", "%s",
                    *said ? said : "the filter failed, and did not say why");
    }
    failure->processor = mem_text(str_of(name));
    if (field.ptr && span_is_utf8(field))
        failure->field = mem_text(field);
}

int filters_apply_to(struct filters *filters, const struct record *record,
                     const struct event *event, const str place[METADATA_COUNT],
                     struct failure *failure)
{
    struct steps_context *context = &filters->pipelines.context;
    struct metadata *metadata = &context->metadata;
    struct escrow_record seen = host_record(record);
    change_begin(&context->change, event->doc, &seen, event->unchanged);
    context->ending = 0;
    metadata->changed = 0;
    if (metadata->named)
        metadata_put(metadata, event->doc, place);
    int verdict = filters->main ? pipelines_run(filters->main, context)
                                : steps_apply(&filters->steps, context);
    if (verdict == ESCROW_FAIL)
        verdict = steps_handle(&filters->on_failure, context);
    if (verdict != ESCROW_KEEP) {
        explain(context, verdict, failure);
    } else if (metadata->named &&
               metadata_take(metadata, context->flow, event->doc, &context->err) < 0) {
        failure_set(failure, FAILURE_FILTER, "metadata", "%s", context->err.text);
        verdict = ESCROW_FAIL;
    }
    return verdict;
}

int filters_apply(struct filters *filters, const struct record *record, const struct event *event,
                  struct failure *failure)
{
    const str place[METADATA_COUNT] = {
        [METADATA_INDEX] = record->topic, [METADATA_ID] = record->key};
    return filters_apply_to(filters, record, event, place, failure);
}

json_t *filters_counters(const struct filters *filters)
{
    json_t *array = json_array();
    steps_counters(&filters->steps, array);
    for (size_t i = 0; i < filters->pipelines.count; i++) {
        steps_counters(&filters->pipelines.items[i]->steps, array);
        steps_counters(&filters->pipelines.items[i]->on_failure, array);
    }
    steps_counters(&filters->on_failure, array);
    return array;
}

static void export_on_failure(const struct steps *on_failure, const char *prefix, struct buf *out)
{
    if (on_failure->count) {
        buf_add(out, STR(",\"on_failure\":"));
        steps_export(on_failure, prefix, out);
    }
    buf_add_char(out, '}');
}

static void export_pipeline(const struct steps *steps, const struct steps *on_failure,
                            const char *prefix, struct buf *out)
{
    buf_add(out, STR("{\"processors\":"));
    steps_export(steps, prefix, out);
    export_on_failure(on_failure, prefix, out);
}

void filters_export(const struct filters *filters, const char *prefix, struct buf *out,
                    struct buf *called_out)
{
    const struct pipeline *main = filters->main;
    /* A pipeline has one list of handlers, so the flow's need a pipeline of their own. */
    bool main_is_called = main && filters->on_failure.count;
    buf_add_char(called_out, '{');
    for (size_t i = main && !main_is_called, first = i; i < filters->pipelines.count; i++) {
        const struct pipeline *pipeline = filters->pipelines.items[i];
        buf_printf(called_out, "%s\"%s%s:", i > first ? "," : "", prefix, pipeline->quoted + 1);
        export_pipeline(&pipeline->steps, &pipeline->on_failure, prefix, called_out);
    }
    buf_add_char(called_out, '}');
    if (main_is_called) {
        buf_printf(out, "{\"processors\":[{\"pipeline\":{\"name\":\"%s%s}}]", prefix,
                   main->quoted + 1);
        export_on_failure(&filters->on_failure, prefix, out);
    } else {
        export_pipeline(main ? &main->steps : &filters->steps,
                        main ? &main->on_failure : &filters->on_failure, prefix, out);
    }
}
