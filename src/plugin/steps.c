#include "plugin/steps.h"

#include "base/err.h"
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

/* The name in { "name", option = ... }, { "name" } or {"name": {options}}; the caller frees it. */
static char *split_entry(struct step *step, str entry, str *options_out, struct escrow_err *err)
{
    struct scan scan;
    str name = STR_ABSENT, second;
    *options_out = STR_ABSENT;
    scan_init(&scan, entry);
    if (scan_enter(&scan, '[') && scan_element(&scan)) {
        name = scan_value(&scan);
        if (scan_element(&scan))
            name = STR_ABSENT;
    } else if ((name = span_member(entry, STR("1"))).ptr) {
        step->entry = doc_new();
        doc_adopt(step->entry, entry);
        doc_remove(step->entry, STR("1"));
        *options_out = doc_text(step->entry);
    } else if (span_kind(entry) == ESCROW_OBJECT && scan_enter(&scan, '{') &&
               scan_member(&scan, &name)) {
        name = span_of_name(name);
        *options_out = scan_value(&scan);
        if (scan_member(&scan, &second))
            name = STR_ABSENT;
    }
    if (span_kind(name) == ESCROW_STRING)
        return settings_unquote(name);
    err_format(err, "write a filter as { \"name\", option = value, ... }");
    return NULL;
}

static int open_step(struct step *step, struct instance_plan *plan, struct escrow_err *err)
{
    if (instance_open(&step->instance, plan, err) < 0)
        return -1;
    if (settings_read(&step->shared, plan->options, steps_shared_options, NULL, err) < 0)
        return err_wrap(err, "%s", plan->name);
    const struct escrow_value *values = step->shared.values;
    step->tag = values[OPT_TAG].text.ptr;
    step->ignore_failure = values[OPT_IGNORE_FAILURE].flag;
    if (values[OPT_IF].given && open_condition(step, values[OPT_IF].json, err) < 0)
        return err_wrap(err, "%s: if", plan->name);
    return steps_open(&step->on_failure, plan->conf, plan->flow, "on_failure",
                      values[OPT_ON_FAILURE].json, err);
}

int steps_open(struct steps *steps, const struct conf *conf, const struct conf_flow *flow,
               const char *label, str list, struct escrow_err *err)
{
    struct scan scan;
    scan_init(&scan, list);
    if (!list.ptr || str_is(list, "{}")) /* as an empty Lua table arrives */
        return 0;
    if (!scan_enter(&scan, '['))
        return err_set(err, "%s: must be a list of filters, as in { { \"name\", ... } }", label);
    size_t count = 0;
    for (struct scan ahead = scan; scan_element(&ahead); count++)
        scan_value(&ahead);
    steps->items = mem_zalloc(count + 1, sizeof *steps->items);
    while (scan_element(&scan)) {
        struct step *step = &steps->items[steps->count++];
        struct instance_plan plan = {
            .conf = conf, .flow = flow, .role = PLUGIN_FILTER, .shared = steps_shared_options};
        char *name = split_entry(step, scan_value(&scan), &plan.options, err);
        plan.name = name;
        int result = name ? open_step(step, &plan, err) : -1;
        free(name);
        if (result < 0)
            return err_wrap(err, "%s[%zu]", label, steps->count);
    }
    return 0;
}

void steps_close(struct steps *steps)
{
    for (size_t i = 0; i < steps->count; i++) {
        struct step *step = &steps->items[i];
        steps_close(&step->on_failure);
        cond_free(&step->cond);
        instance_close(&step->instance);
        settings_free(&step->shared);
        doc_free(&step->entry);
    }
    free(steps->items);
    *steps = (struct steps){0};
}

int steps_handle(const struct steps *handlers, struct steps_run *run)
{
    if (!handlers->count || run->change.blind)
        return ESCROW_FAIL;
    /* In the cluster a condition wraps its processor, and handlers outside see only that. */
    const struct step *step = run->culprit;
    bool wrapped = step->cond && handlers != &step->on_failure;
    change_show_failure(&run->change, run->err.text,
                        wrapped ? "conditional" : step->instance.plugin->name, step->tag);
    int verdict = steps_apply(handlers, run);
    change_hide_failure(&run->change);
    return verdict;
}

static int apply_step(struct step *step, struct steps_run *run)
{
    run->culprit = step;
    int wanted = step->cond ? cond_test(step->cond, &run->change, &run->err) : 1;
    /* As in the cluster, a filter's own handlers do not cover its condition. */
    if ((run->in_condition = wanted < 0 || run->change.blind)) {
        step->failed++;
        return ESCROW_FAIL;
    }
    if (!wanted)
        return ESCROW_KEEP;
    step->applied++;
    run->err.text[0] = '\0';
    int verdict = step->instance.plugin->apply(step->instance.self, &run->change, &run->err);
    if (!run->change.blind && (verdict == ESCROW_KEEP || verdict == ESCROW_DROP)) {
        step->dropped += verdict == ESCROW_DROP;
        return verdict;
    }
    step->failed++;
    if (step->ignore_failure && !run->change.blind)
        return ESCROW_KEEP;
    return steps_handle(&step->on_failure, run);
}

int steps_apply(const struct steps *steps, struct steps_run *run)
{
    int verdict = ESCROW_KEEP;
    for (size_t i = 0; i < steps->count && verdict == ESCROW_KEEP; i++)
        verdict = apply_step(&steps->items[i], run);
    return verdict;
}

void steps_counters(const struct steps *steps, json_t *array)
{
    for (size_t i = 0; i < steps->count; i++) {
        const struct step *step = &steps->items[i];
        json_array_append_new(
            array, json_pack("{s:s, s:s?, s:I, s:I, s:I}", "filter", step->instance.plugin->name,
                             "tag", step->tag, "applied", (json_int_t)step->applied, "failed",
                             (json_int_t)step->failed, "dropped", (json_int_t)step->dropped));
        steps_counters(&step->on_failure, array);
    }
}
