#include "plugin/steps.h"

#include <stdatomic.h>

#include <assert.h>

#include "base/err.h"
#include "base/failure.h"
#include "base/mem.h"
#include "json/scan.h"
#include "json/span.h"

enum {
    OPT_IF,
    OPT_TAG,
    OPT_IGNORE_FAILURE,
    OPT_ON_FAILURE,
    OPT_DESCRIPTION
};

const struct escrow_option steps_shared_options[] = {
    [OPT_IF] = {"if", ESCROW_OPT_JSON, .help = "Run only when this Painless condition holds."},
    [OPT_TAG] = {"tag", ESCROW_OPT_STRING, .help = "Names the filter in failures and counters."},
    [OPT_IGNORE_FAILURE] = {"ignore_failure", ESCROW_OPT_BOOL, .initial = "false",
                            .help = "Go on to the next filter when this one fails."},
    [OPT_ON_FAILURE] = {"on_failure", ESCROW_OPT_JSON,
                        .help = "Filters that run when this one fails; then the next one runs."},
    [OPT_DESCRIPTION] = {"description", ESCROW_OPT_STRING, .help = "For the reader."},
    {0},
};

/* ---- Opening ---- */

void steps_add_problem(struct steps_context *context, const char *text)
{
    size_t len = context->where.len;
    buf_add(&context->where, str_of(text));
    json_array_append_new(context->problems, failure_json_text(buf_str(&context->where)));
    context->where.len = len;
}

static int open_condition(struct step *step, str json, struct escrow_err *err)
{
    static const struct escrow_option script[] = {
        {"source", ESCROW_OPT_STRING, .flags = ESCROW_REQUIRED},
        {"lang", ESCROW_OPT_STRING, .choices = "painless"},
        {0}};
    struct settings settings = {0};
    if (span_kind(json) == ESCROW_OBJECT) {
        bool valid = settings_check_names(json, script, NULL, err) == 0 &&
                     settings_read(&settings, json, script, NULL, err) == 0;
        settings_free(&settings);
        if (!valid)
            return -1;
        json = span_member(json, STR("source"));
    }
    if (span_kind(json) != ESCROW_STRING)
        return err_set(err, "must be a Painless expression in a string");
    struct buf source = {0};
    span_text(json, &source);
    step->cond = cond_parse(buf_str(&source), err);
    buf_free(&source);
    return step->cond ? 0 : -1;
}

/*
 * The name in { "name", option = ... }, { "name" } or {"name": {options}}; the caller frees it.
 * Sets the step's options.
 */
static char *split_entry(struct step *step, str entry)
{
    struct scan scan;
    struct buf options = {0};
    str name = STR_ABSENT, raw;
    scan_init(&scan, entry);
    if (scan_enter(&scan, '[') && scan_element(&scan)) {
        name = scan_value(&scan);
        if (scan_element(&scan))
            name = STR_ABSENT;
    } else if ((name = span_member(entry, STR("1"))).ptr) {
        for (scan_enter(&scan, '{'); scan_member(&scan, &raw);) {
            str value = scan_value(&scan);
            if (value.ptr != name.ptr)
                buf_printf(&options, "%c\"%.*s\":%.*s", options.len ? ',' : '{', STR_ARG(raw),
                           STR_ARG(value));
        }
        buf_add(&options, options.len ? STR("}") : STR(""));
    } else if (span_kind(entry) == ESCROW_OBJECT && scan_enter(&scan, '{') &&
               scan_member(&scan, &name)) {
        name = span_of_name(name);
        buf_add(&options, scan_value(&scan));
        if (scan_member(&scan, &raw))
            name = STR_ABSENT;
    }
    /* YAML gives null for a processor with nothing under it. */
    step->options =
        mem_text(options.len && !str_is(buf_str(&options), "null") ? buf_str(&options) : STR("{}"));
    buf_free(&options);
    return span_kind(name) == ESCROW_STRING ? settings_unquote(name) : NULL;
}

static int note_metadata(struct step *step, struct escrow_err *err)
{
    struct steps_context *context = step->context;
    const struct instance *instance = &step->instance;
    for (size_t i = 0; i < instance->settings.count; i++) {
        const struct escrow_value *value = &instance->settings.values[i];
        const char *option = instance->plugin->options[i].name;
        bool is_target = !strcmp(option, "target_field") ||
                         (!strcmp(option, "field") && !strcmp(instance->plugin->name, "set"));
        /* An inner filter has noted its own. */
        if (value->given && !(step->inner.count && span_kind(value->json) >= ESCROW_ARRAY) &&
            metadata_note(&context->metadata, context->flow,
                          value->text.ptr ? value->text : value->json,
                          is_target ? METADATA_WRITES : METADATA_MAY_WRITE, err) < 0)
            return -1;
    }
    return 0;
}

/* Goes on after a fault in one part, so that the others' are listed too. */
static void open_parts(struct step *step, const char *name)
{
    struct steps_context *context = step->context;
    struct instance_plan plan = {context->conf, context->flow,         name,
                                 PLUGIN_FILTER, str_of(step->options), steps_shared_options};
    struct escrow_err err;
    step->instance.is_step = true;
    if (instance_open(&step->instance, &plan, &err) < 0 ||
        (note_metadata(step, &err) < 0 && err_wrap(&err, "%s", name)))
        steps_add_problem(context, err.text);
    context->fingerprint = context->fingerprint * 31 + step->instance.fingerprint;
    context->in_order |= instance_is_in_order(&step->instance);
    if (settings_read(&step->shared, plan.options, steps_shared_options, NULL, &err) < 0) {
        err_prepend(&err, "%s", name);
        steps_add_problem(context, err.text);
        return;
    }
    const struct escrow_value *values = step->shared.values;
    step->tag = values[OPT_TAG].text.ptr;
    step->ignore_failure = values[OPT_IGNORE_FAILURE].flag;
    metadata_note(&context->metadata, context->flow, values[OPT_IF].json, METADATA_READS, &err);
    if (values[OPT_IF].given && open_condition(step, values[OPT_IF].json, &err) < 0) {
        err_prepend(&err, "%s: if", name);
        steps_add_problem(context, err.text);
    }
    steps_open(&step->on_failure, context, "on_failure", values[OPT_ON_FAILURE].json);
}

static void open_step(struct step *step, struct steps_context *context, str entry)
{
    step->context = context;
    char *name = split_entry(step, entry);
    if (name)
        open_parts(step, name);
    else
        steps_add_problem(context, "write a filter as { \"name\", option = value, ... }");
    free(name);
}

void steps_open(struct steps *steps, struct steps_context *context, const char *label, str list)
{
    struct scan scan;
    size_t count = 0, outside = context->where.len;
    scan_init(&scan, list);
    if (span_kind(list) <= ESCROW_NULL || str_is(list, "{}")) /* as an empty Lua table arrives */
        return;
    if (!scan_enter(&scan, '[')) {
        struct escrow_err err;
        err_format(&err, "%s: must be a list of filters, as in { { \"name\", ... } }", label);
        steps_add_problem(context, err.text);
        return;
    }
    for (struct scan ahead = scan; scan_element(&ahead); count++)
        scan_value(&ahead);
    steps->items = mem_zalloc(count + 1, sizeof *steps->items);
    while (scan_element(&scan)) {
        struct step *step = &steps->items[steps->count++];
        buf_printf(&context->where, "%s[%zu]: ", label, steps->count);
        open_step(step, context, scan_value(&scan));
        context->where.len = outside;
    }
}

void steps_close(struct steps *steps)
{
    for (size_t i = 0; i < steps->count; i++) {
        struct step *step = &steps->items[i];
        steps_close(&step->on_failure);
        cond_free(&step->cond);
        instance_close(&step->instance);
        steps_close(&step->inner);
        settings_free(&step->shared);
        free(step->options);
    }
    free(steps->items);
    *steps = (struct steps){0};
}

/* ---- Running ---- */

static void name_cause(struct steps_context *context, const struct step *step, bool from_outside)
{
    struct steps_cause *cause = &context->cause;
    if (cause->type)
        return;
    /* In the cluster a condition wraps its processor, and handlers outside see only that. */
    cause->type = from_outside && step->cond ? "conditional" : step->instance.plugin->name;
    cause->tag = step->tag;
    cause->pipeline = context->change.pipeline;
}

static int apply_step(struct step *step, struct steps_context *context);

int steps_handle(const struct steps *handlers, struct steps_context *context)
{
    const struct steps_cause *cause = &context->cause;
    if (!handlers->count || context->change.blind)
        return ESCROW_FAIL;
    change_show_failure(&context->change, context->err.text, cause->type, cause->tag,
                        cause->pipeline);
    int verdict = ESCROW_KEEP;
    /* As in the cluster, a handler that ends the pipeline does not end its own list. */
    for (size_t i = 0; i < handlers->count && verdict == ESCROW_KEEP; i++)
        if ((verdict = apply_step(&handlers->items[i], context)) == ESCROW_FAIL)
            name_cause(context, &handlers->items[i], true);
    change_hide_failure(&context->change);
    return verdict;
}

/* One thread writes it, so it needs no locked instruction. */
static inline void count_one(_Atomic uint64_t *counter)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

/* After apply() has given anything but ESCROW_KEEP, or touched a column that is not there. */
static int settle_step(struct step *step, struct steps_context *context, int verdict)
{
    bool blind = context->change.blind;
    if (!blind && (verdict == ESCROW_END_PIPELINE || verdict == ESCROW_END_FILTERS)) {
        context->ending = verdict > context->ending ? verdict : context->ending;
        return ESCROW_KEEP;
    }
    if (!context->cause.step)
        context->cause = (struct steps_cause){.step = step};
    if (!blind && verdict == ESCROW_DROP) {
        count_one(&step->dropped);
        return ESCROW_DROP;
    }
    count_one(&step->failed);
    if (step->ignore_failure && !blind)
        return ESCROW_KEEP;
    if (step->on_failure.count)
        name_cause(context, step, false);
    return steps_handle(&step->on_failure, context);
}

static inline int apply_step(struct step *step, struct steps_context *context)
{
    struct escrow_change *change = &context->change;
    if (step->cond) {
        int wanted = cond_test(step->cond, change, &context->err);
        /* As in the cluster, a filter's own handlers do not cover its condition. */
        if (wanted < 0 || change->blind) {
            context->cause = (struct steps_cause){.step = step, .in_condition = true};
            count_one(&step->failed);
            return ESCROW_FAIL;
        }
        if (!wanted)
            return ESCROW_KEEP;
    }
    count_one(&step->applied);
    context->cause.step = NULL;
    context->err.text[0] = '\0';
    int verdict = step->instance.plugin->apply(step->instance.self, change, &context->err);
    return verdict == ESCROW_KEEP && !change->blind ? ESCROW_KEEP
                                                    : settle_step(step, context, verdict);
}

int steps_apply(const struct steps *steps, struct steps_context *context)
{
    for (size_t i = 0; i < steps->count && !context->ending; i++) {
        int verdict = apply_step(&steps->items[i], context);
        if (verdict == ESCROW_FAIL)
            name_cause(context, &steps->items[i], true);
        if (verdict != ESCROW_KEEP)
            return verdict;
    }
    return ESCROW_KEEP;
}

/* ---- For plugins ---- */

struct step *steps_of(const struct escrow_config *config)
{
    struct instance *instance = (void *)((char *)config - offsetof(struct instance, config));
    assert(instance->is_step);
    return (void *)((char *)instance - offsetof(struct step, instance));
}

int steps_return(struct steps_context *context, int verdict, struct escrow_err *err)
{
    if (verdict == ESCROW_KEEP)
        context->cause.step = NULL;
    else if (err != &context->err)
        *err = context->err;
    return verdict;
}

int steps_names(const struct escrow_config *config, str text, bool writes, struct escrow_err *err)
{
    struct steps_context *context = steps_of(config)->context;
    return metadata_note(&context->metadata, context->flow, text,
                         writes ? METADATA_WRITES : METADATA_MAY_WRITE, err);
}

void steps_load_filter(const struct escrow_config *config, str json)
{
    struct step *step = steps_of(config);
    struct steps_context *context = step->context;
    size_t outside = context->where.len;
    assert(!step->inner.count);
    step->inner = (struct steps){mem_zalloc(1, sizeof *step), 1};
    buf_add(&context->where, STR("processor: "));
    open_step(step->inner.items, context, json);
    context->where.len = outside;
}

int steps_run_filter(const struct escrow_config *config, struct escrow_err *err)
{
    struct step *step = steps_of(config);
    assert(step->inner.count);
    return steps_return(step->context, apply_step(step->inner.items, step->context), err);
}

/* ---- Describing ---- */

void steps_counters(const struct steps *steps, json_t *array)
{
    for (size_t i = 0; i < steps->count; i++) {
        const struct step *step = &steps->items[i];
        json_array_append_new(
            array, json_pack("{s:s, s:s?, s:I, s:I, s:I}", "filter", step->instance.plugin->name,
                             "tag", step->tag, "applied", (json_int_t)step->applied, "failed",
                             (json_int_t)step->failed, "dropped", (json_int_t)step->dropped));
        steps_counters(&step->inner, array);
        steps_counters(&step->on_failure, array);
    }
}

static void export_step(const struct step *step, const char *prefix, struct buf *out)
{
    const char *type = step->instance.plugin->name;
    struct scan scan;
    scan_init(&scan, str_of(step->options));
    buf_printf(out, "{\"%s\":{", type);
    bool entered = scan_enter(&scan, '{');
    for (str name; entered && scan_member(&scan, &name);) {
        str value = scan_value(&scan);
        if (str_is(name, "on_failure") && !step->on_failure.count)
            continue;
        buf_printf(out, "%s\"%.*s\":", out->ptr[out->len - 1] == '{' ? "" : ",", STR_ARG(name));
        if (str_is(name, "on_failure"))
            steps_export(&step->on_failure, prefix, out);
        else if (str_is(name, "processor") && step->inner.count)
            export_step(step->inner.items, prefix, out);
        else if (str_is(name, "name") && strcmp(type, "pipeline") == 0)
            buf_printf(out, "\"%s%.*s", prefix, STR_ARG(str_after(value, 1)));
        else
            buf_add(out, value);
    }
    buf_add(out, STR("}}"));
}

void steps_export(const struct steps *steps, const char *prefix, struct buf *out)
{
    buf_add_char(out, '[');
    for (size_t i = 0; i < steps->count; i++) {
        buf_add(out, i ? STR(",") : STR(""));
        export_step(&steps->items[i], prefix, out);
    }
    buf_add_char(out, ']');
}
