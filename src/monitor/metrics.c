#include "monitor/metrics.h"

#include "base/failure.h"
#include "base/mem.h"
#include "daemon/health.h"

enum type {
    GAUGE,
    COUNTER
};

enum scope {
    BUILD,
    DAEMON,
    LEDGER,
    FLOW,
    STATE,
    TROUBLE,
    CLASS,
    SOURCE,
    FILTER,
    VERIFY,
    VERDICT,
    FINDING,
    SCOPE_COUNT
};

enum {
    MAX_LABELS = 4
};

static const char *const type_names[] = {"gauge", "counter"};

static const char *const label_names[SCOPE_COUNT][MAX_LABELS] = {
    [BUILD] = {"version"},         [FLOW] = {"flow"},
    [STATE] = {"flow", "state"},   [CLASS] = {"flow", "class"},
    [SOURCE] = {"flow", "source"}, [FILTER] = {"flow", "step", "filter", "tag"},
    [VERIFY] = {"flow"},           [VERDICT] = {"flow", "state"},
    [FINDING] = {"flow", "kind"},  [TROUBLE] = {"flow", "kind"},
};

static const struct metric {
    const char *name;
    enum type type;
    enum scope scope;
    const char *member, *help;
} metrics[] = {
#define METRIC(name, type, scope, member, help) {"escrow_" #name, type, scope, member, help},
#include "monitor/metrics.def"
#undef METRIC
};

/* For each scope, an object from a series' labels, as they are written, to its values. */
struct series {
    json_t *of[SCOPE_COUNT];
};

#define LABELS(...) ((const char *const[MAX_LABELS]){__VA_ARGS__})

static const char *text_of(const json_t *object, const char *member)
{
    const char *text = json_string_value(json_object_get(object, member));
    return text ? text : "";
}

/* Consumes `values`. */
static void add(struct series *series, enum scope scope, const char *const labels[MAX_LABELS],
                json_t *values)
{
    struct buf text = {0};
    for (size_t i = 0; i < MAX_LABELS && label_names[scope][i]; i++) {
        buf_printf(&text, "%c%s=\"", i ? ',' : '{', label_names[scope][i]);
        for (const char *at = labels[i]; at && *at; at++) {
            if (*at == '\\' || *at == '"' || *at == '\n')
                buf_add_char(&text, '\\');
            buf_add(&text, (str){*at == '\n' ? "n" : at, 1});
        }
        buf_add_char(&text, '"');
    }
    if (text.len)
        buf_add_char(&text, '}');
    json_object_set_new(series->of[scope], buf_text(&text), values);
    buf_free(&text);
}

/* One series for each of `states`, so that none comes and goes. */
static void add_states(struct series *series, enum scope scope, const char *flow, const char *now,
                       const char *const *states)
{
    for (; *states; states++)
        add(series, scope, LABELS(flow, *states),
            json_pack("{s:b}", "present", strcmp(now, *states) == 0));
}

static void add_count(struct series *series, enum scope scope, const char *flow,
                      const json_t *counts, const char *name)
{
    add(series, scope, LABELS(flow, name),
        json_pack("{s:I}", "count", json_integer_value(json_object_get(counts, name))));
}

static void add_verify(struct series *series, const char *flow, json_t *verify)
{
    static const char *const kinds[] = {"missing", "extra", "differs"};
    add(series, VERIFY, LABELS(flow), json_incref(verify));
    add_states(series, VERDICT, flow, text_of(verify, "state"),
               (const char *const[]){"clean", "findings", "mended", "incomplete", "failed", NULL});
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (json_object_get(verify, kinds[i]))
            add_count(series, FINDING, flow, verify, kinds[i]);
}

static void add_flow(struct series *series, json_t *flow)
{
    const char *name = text_of(flow, "name");
    add(series, FLOW, LABELS(name), json_incref(flow));
    add_states(series, STATE, name, text_of(flow, "state"),
               (const char *const[]){"running", "paused", "ended", "failed", NULL});

    const json_t *troubles = json_object_get(flow, "troubles");
    for (int kind = 0; kind < TROUBLE_COUNT; kind++) {
        const char *label = trouble_name((enum trouble)kind);
        bool has_it = false;
        for (size_t i = 0; i < json_array_size(troubles); i++)
            has_it |= strcmp(text_of(json_array_get(troubles, i), "kind"), label) == 0;
        add(series, TROUBLE, LABELS(name, label), json_pack("{s:b}", "present", has_it));
    }

    const json_t *failures = json_object_get(flow, "failures");
    for (int i = 0; failures && i < FAILURE_CLASS_COUNT; i++)
        add_count(series, CLASS, name, failures, failure_class_name((enum failure_class)i));

    const json_t *sources = json_object_get(flow, "sources");
    for (size_t i = 0; i < json_array_size(sources); i++) {
        json_t *source = json_array_get(sources, i);
        if (!json_is_true(json_object_get(source, "elsewhere")))
            add(series, SOURCE, LABELS(name, text_of(source, "name")), json_incref(source));
    }

    const json_t *filters = json_object_get(flow, "filters");
    for (size_t i = 0; i < json_array_size(filters); i++) {
        json_t *filter = json_array_get(filters, i);
        char *step = mem_printf("%zu", i + 1);
        add(series, FILTER, LABELS(name, step, text_of(filter, "filter"), text_of(filter, "tag")),
            json_incref(filter));
        free(step);
    }

    if (json_is_object(json_object_get(flow, "verify")))
        add_verify(series, name, json_object_get(flow, "verify"));
}

static struct series gather(json_t *snapshot)
{
    struct series series;
    for (int scope = 0; scope < SCOPE_COUNT; scope++)
        series.of[scope] = json_object();
    add(&series, BUILD, LABELS(text_of(snapshot, "version")), json_pack("{s:b}", "present", true));
    add(&series, DAEMON, LABELS(NULL), json_incref(snapshot));
    add(&series, LEDGER, LABELS(NULL), json_incref(json_object_get(snapshot, "ledger")));
    const json_t *flows = json_object_get(snapshot, "flows");
    for (size_t i = 0; i < json_array_size(flows); i++)
        add_flow(&series, json_array_get(flows, i));
    return series;
}

static void write_metric(const struct metric *metric, json_t *now, const json_t *first,
                         struct buf *out)
{
    buf_printf(out, "# HELP %s %s\n# TYPE %s %s\n", metric->name, metric->help, metric->name,
               type_names[metric->type]);
    const char *labels;
    json_t *values;
    json_object_foreach(now, labels, values)
    {
        const json_t *value = json_object_get(values, metric->member);
        if (!value)
            continue;
        json_int_t number = json_is_true(value) ? 1 : json_integer_value(value);
        if (metric->type == COUNTER)
            number -=
                json_integer_value(json_object_get(json_object_get(first, labels), metric->member));
        if (json_is_real(value))
            buf_printf(out, "%s%s %.3f\n", metric->name, labels, json_real_value(value));
        else
            buf_printf(out, "%s%s %lld\n", metric->name, labels, number);
    }
}

void metrics_expose(json_t *snapshot, json_t *first, struct buf *out)
{
    struct series now = gather(snapshot), before = gather(first);
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        write_metric(&metrics[i], now.of[metrics[i].scope], before.of[metrics[i].scope], out);
    for (int scope = 0; scope < SCOPE_COUNT; scope++) {
        json_decref(now.of[scope]);
        json_decref(before.of[scope]);
    }
}

void metrics_describe(struct buf *out)
{
    buf_add(out, STR("| metric | type | labels | meaning |\n| --- | --- | --- | --- |\n"));
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        const char *const *labels = label_names[metrics[i].scope];
        buf_printf(out, "| `%s` | %s |", metrics[i].name, type_names[metrics[i].type]);
        for (size_t n = 0; n < MAX_LABELS && labels[n]; n++)
            buf_printf(out, "%s `%s`", n ? "," : "", labels[n]);
        buf_printf(out, " | %s |\n", metrics[i].help);
    }
}
