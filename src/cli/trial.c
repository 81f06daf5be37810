#include "cli/trial.h"

#include "base/base64.h"
#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "elastic/classify.h"
#include "proxy/delivery.h"
#include "json/failure_text.h"
#include "json/scan.h"
#include "json/span.h"

enum {
    SCHEMA_WAIT_MS = 5000
};

/* A case's texts, unescaped. */
enum text {
    FLOW,
    INDEX,
    ID,
    PIPELINE,
    TOPIC,
    KEY,
    VALUE,
    HEADERS,
    BODY,
    SCRATCH,
    TEXT_COUNT
};

struct trial {
    const struct conf *conf;
    const char *default_flow;
    struct rules *rules;
    struct map **maps;                  /* one for each flow */
    struct body_filters *proxy_filters; /* or NULL */
    struct simulation *simulation;      /* or NULL */
    int64_t number;                     /* of the case */
    struct doc *doc;
    struct buf texts[TEXT_COUNT];
    struct failure failure;
};

struct trial *trial_open(const struct conf *conf, const char *flow, struct simulation *simulation,
                         struct escrow_err *err)
{
    struct trial *trial = mem_zalloc(1, sizeof *trial);
    trial->conf = conf;
    trial->simulation = simulation;
    trial->default_flow = flow                               ? flow
                          : conf->flow_count == 1            ? conf->flows[0].name
                          : !conf->flow_count && conf->proxy ? PROXY_FLOW
                                                             : NULL;
    trial->doc = doc_new();
    trial->maps = mem_zalloc(conf->flow_count, sizeof *trial->maps);
    bool good = (!flow || str_is(STR(PROXY_FLOW), flow) || conf_flow_named(conf, flow, err)) &&
                delivery_open_filters(conf, &trial->proxy_filters, err) == 0 &&
                (trial->rules = rules_open(conf->rules, err));
    for (size_t i = 0; good && i < conf->flow_count; i++)
        good = (trial->maps[i] = map_open(conf, &conf->flows[i], err));
    if (!good)
        trial_close(&trial);
    return trial;
}

void trial_close(struct trial **trial)
{
    if (!*trial)
        return;
    for (size_t i = 0; i < (*trial)->conf->flow_count; i++)
        map_close(&(*trial)->maps[i]);
    for (size_t i = 0; i < TEXT_COUNT; i++)
        buf_free(&(*trial)->texts[i]);
    delivery_close_filters(&(*trial)->proxy_filters);
    rules_close(&(*trial)->rules);
    doc_free(&(*trial)->doc);
    failure_clear(&(*trial)->failure);
    free((*trial)->maps);
    free(*trial);
    *trial = NULL;
}

const struct conf_flow *trial_text_flow(const struct trial *trial)
{
    struct escrow_err ignored;
    const struct conf_flow *flow = conf_flow_named(trial->conf, trial->default_flow, &ignored);
    return flow && str_is(str_of(flow->format), "text") ? flow : NULL;
}

/* ---- Reading a case ---- */

static str member(str object, const char *name)
{
    return span_member(object, str_of(name));
}

bool trial_is_case(str span)
{
    return member(span, "value").ptr || member(span, "value_base64").ptr ||
           member(span, "error").ptr || member(span, "expect").ptr;
}

/* A misspelt `expect` would pass for ever. What `escrow held` prints may have any members. */
static int check_members(str test_case, struct escrow_err *err)
{
    static const char *const names[] = {
        "name",         "flow",     "expect",   "key",   "value", "key_base64",
        "value_base64", "headers",  "time",     "error", "index", "id",
        "op",           "pipeline", "position", "age",   "doc",   "attempts"};
    struct scan scan;
    scan_init(&scan, test_case);
    scan_enter(&scan, '{');
    for (str name; !member(test_case, "number").ptr && scan_member(&scan, &name);
         scan_value(&scan)) {
        char typed[64];
        snprintf(typed, sizeof typed, "%.*s", STR_ARG(name));
        const char *nearest = conf_nearest(typed, names, COUNT_OF(names));
        if (strcmp(nearest, typed) != 0)
            return err_set(err,
                           "a case has no `%s`; did you mean `%s`? If these are bare events, give "
                           "--events",
                           typed, nearest);
    }
    return 0;
}

/* A string's text or another value's JSON, terminated; absent for null. */
static str text_of(struct trial *trial, enum text which, str span)
{
    struct buf *text = &trial->texts[which];
    if (span_kind(span) == ESCROW_ABSENT || span_kind(span) == ESCROW_NULL)
        return STR_ABSENT;
    text->len = 0;
    span_text(span, text);
    buf_text(text);
    return buf_str(text);
}

static int64_t integer_of(str span, int64_t otherwise)
{
    int64_t value;
    return span_int(span, &value) ? value : otherwise;
}

/* The member `name`, or the one with "_base64" after it. */
static str bytes_of(struct trial *trial, enum text which, str test_case, const char *name)
{
    char encoded_name[32];
    snprintf(encoded_name, sizeof encoded_name, "%s_base64", name);
    str encoded = text_of(trial, SCRATCH, member(test_case, encoded_name));
    if (!encoded.ptr)
        return text_of(trial, which, member(test_case, name));
    trial->texts[which].len = 0;
    base64_decode(encoded, &trial->texts[which]);
    return buf_str(&trial->texts[which]);
}

static str read_headers(struct trial *trial, str object)
{
    struct buf *packed = &trial->texts[HEADERS];
    struct scan scan;
    packed->len = 0;
    scan_init(&scan, object);
    bool entered = scan_enter(&scan, '{');
    for (str name; entered && scan_member(&scan, &name);) {
        pack_str(packed, text_of(trial, SCRATCH, span_of_name(name)));
        pack_str(packed, text_of(trial, SCRATCH, scan_value(&scan)));
    }
    return buf_str(packed);
}

static int read_record(struct trial *trial, str test_case, int64_t number, struct record *record,
                       struct escrow_err *err)
{
    str position = member(test_case, "position"), time = member(test_case, "time");
    *record = (struct record){
        .topic = text_of(trial, TOPIC, member(position, "topic")),
        .partition = (int32_t)integer_of(member(position, "partition"), 0),
        .offset = integer_of(member(position, "offset"), number - 1),
        .time_ms = integer_of(time, clock_wall_ms()),
        .key = bytes_of(trial, KEY, test_case, "key"),
        .value = bytes_of(trial, VALUE, test_case, "value"),
        .headers = read_headers(trial, member(test_case, "headers")),
    };
    if (span_kind(time) == ESCROW_STRING &&
        !clock_parse(text_of(trial, SCRATCH, time), &record->time_ms))
        return err_set(err, "`time` is neither milliseconds nor an ISO 8601 time");
    return 0;
}

/* Without a class it is the cluster's own error, pasted in. */
static int read_failure(struct failure *failure, str error, struct escrow_err *err)
{
    if (span_kind(error) != ESCROW_OBJECT)
        return err_set(err, "`error` must be an object, such as {\"class\": \"mapping\"}");
    if (!member(error, "class").ptr) {
        classify_item(failure, (int)integer_of(member(error, "status"), 400), error);
        return 0;
    }
    json_t *object = json_loadb(error.ptr, error.len, JSON_ALLOW_NUL, NULL);
    bool known = failure_class_named(json_string_value(json_object_get(object, "class"))) >= 0;
    failure_from_json(failure, object);
    json_decref(object);
    return known ? 0 : err_set(err, "there is no class %.*s", STR_ARG(member(error, "class")));
}

/* ---- Writing what becomes of it ---- */

static void add_name(struct buf *out, const char *name)
{
    buf_printf(out, ",\"%s\":", name);
}

static void add_tree(struct buf *out, const char *name, json_t *value)
{
    add_name(out, name);
    conf_json_text(value, out);
    json_decref(value);
}

static void add_text(struct buf *out, const char *name, str text)
{
    if (text.ptr)
        add_tree(out, name, failure_json_text(text));
}

/* `decision` is NULL when no rule was asked. */
static void add_change(struct buf *out, const char *outcome, const struct mapped *change,
                       const struct rules_decision *decision)
{
    buf_printf(out, "{\"outcome\":\"%s\"", outcome);
    add_text(out, "index", decision && decision->index ? str_of(decision->index) : change->index);
    add_text(out, "id", change->id);
    add_text(out, "routing", change->routing);
    add_text(out, "pipeline",
             decision && decision->pipeline ? str_of(decision->pipeline) : change->pipeline);
    if (change->version >= 0)
        add_tree(out, "version", json_integer(change->version));
    if (change->verdict == ESCROW_FAIL)
        add_tree(out, "error", failure_to_json(change->failure));
    if (decision)
        add_text(out, "rule", str_of(decision->rule));
    if (change->verdict == ESCROW_DROP)
        add_text(out, "why", str_of(change->failure->reason));
    else if (decision)
        add_text(out, "why", str_of(decision->why));
    if (decision && decision->broken)
        add_tree(out, "broken", json_true());
    if (decision && decision->verb == RULES_RETRY && decision->after_ms >= 0)
        add_tree(out, "after_ms", json_integer(decision->after_ms));
    if (change->body.ptr && change->verdict != ESCROW_DROP) {
        add_name(out, "doc");
        buf_add(out, change->body);
    }
    buf_add_char(out, '}');
}

static const char *verb_name(enum rules_verb verb)
{
    static const char *const names[] = {[RULES_RETRY] = "retry",
                                        [RULES_RESEND] = "resend",
                                        [RULES_HOLD] = "hold",
                                        [RULES_DROP] = "drop"};
    return names[verb];
}

static void ask(struct trial *trial, struct rules_case *subject, const struct mapped *change,
                struct rules_decision *decision_out)
{
    subject->failure = change->failure;
    subject->is_delete = change->is_delete;
    subject->index = change->index;
    subject->id = change->id;
    subject->pipeline = change->pipeline;
    subject->body = change->body;
    subject->doc = trial->doc;
    rules_decide(trial->rules, subject, decision_out);
}

static void try_failure(struct trial *trial, str test_case, struct rules_case *subject,
                        struct buf *out)
{
    struct rules_decision decision;
    str doc = member(test_case, "doc");
    struct mapped change = {
        .verdict = ESCROW_FAIL,
        .is_delete = str_is(member(test_case, "op"), "\"delete\""),
        .index = text_of(trial, INDEX, member(test_case, "index")),
        .id = text_of(trial, ID, member(test_case, "id")),
        .pipeline = text_of(trial, PIPELINE, member(test_case, "pipeline")),
        .version = -1,
        .body = span_kind(doc) == ESCROW_OBJECT ? doc : STR_ABSENT,
        .failure = &trial->failure,
    };
    ask(trial, subject, &change, &decision);
    if (decision.body.ptr)
        change.body = decision.body;
    add_change(out, verb_name(decision.verb), &change, &decision);
}

static void filter_in_proxy(struct trial *trial, struct record record, str body,
                            struct mapped *change)
{
    struct escrow_err ignored;
    str edited = STR_ABSENT;
    trial->texts[BODY].len = 0;
    buf_add(&trial->texts[BODY], body);
    record.value = buf_str(&trial->texts[BODY]);
    change->verdict = trial->proxy_filters
                          ? delivery_filter(trial->proxy_filters, &record, &edited, &trial->failure)
                          : ESCROW_KEEP;
    change->body = edited.ptr                                          ? edited
                   : doc_load(trial->doc, record.value, &ignored) == 0 ? record.value
                                                                       : STR_ABSENT;
}

/* As in the daemon, a mended document goes through the filters again. The proxy has no map. */
static void settle(struct trial *trial, struct map *map, struct rules_case subject,
                   struct mapped *change, struct buf *out)
{
    struct rules_decision decision;
    bool asked = change->verdict == ESCROW_FAIL;
    for (int resends = 0; change->verdict == ESCROW_FAIL; subject.attempts++) {
        ask(trial, &subject, change, &decision);
        if (decision.verb == RULES_RESEND && (!decision.body.ptr || resends++ == RULES_MAX_RESENDS))
            decision =
                (struct rules_decision){.verb = RULES_HOLD,
                                        .rule = decision.rule,
                                        .why = "the rule resent it, and that did not mend it"};
        if (decision.verb != RULES_RESEND) {
            add_change(out, verb_name(decision.verb), change, &decision);
            return;
        }
        if (!map)
            filter_in_proxy(trial, *subject.record, decision.body, change);
        else
            map_again(map, decision.body, change);
    }
    const char *outcome = change->is_delete                ? "delete"
                          : change->verdict == ESCROW_DROP ? "drop"
                                                           : "index";
    add_change(out, outcome, change, asked ? &decision : NULL);
}

static int try_record(struct trial *trial, const struct conf_flow *flow, struct record record,
                      struct rules_case subject, struct buf *out, struct escrow_err *err)
{
    struct map *map = trial->maps[flow - trial->conf->flows];
    if (!record.topic.ptr)
        record.topic = str_of(conf_flow_topic(flow, 0));
    record.flags = flow->sql ? RECORD_JSON_KEY : 0;
    subject.record = &record;
    size_t count = map_record_waiting(map, &record, SCHEMA_WAIT_MS, err);
    for (size_t i = 0; i < count; i++) {
        struct mapped change;
        map_change(map, i, &change);
        if (trial->simulation)
            simulation_add(trial->simulation, map, &change, trial->number);
        buf_add(out, i ? STR(",") : STR(""));
        settle(trial, map, subject, &change, out);
    }
    return count ? 0 : -1;
}

static void try_write(struct trial *trial, str test_case, struct record record,
                      struct rules_case subject, struct buf *out)
{
    struct mapped change = {
        .is_delete = !record.value.ptr,
        .index = text_of(trial, INDEX, member(test_case, "index")),
        .id = text_of(trial, ID, member(test_case, "id")),
        .pipeline = text_of(trial, PIPELINE, member(test_case, "pipeline")),
        .version = -1,
        .failure = &trial->failure,
    };
    record.topic = change.index;
    record.key = change.id;
    subject.record = &record;
    if (!change.is_delete)
        filter_in_proxy(trial, record, record.value, &change);
    settle(trial, NULL, subject, &change, out);
}

int trial_run(struct trial *trial, str test_case, int64_t number, struct buf *changes_out,
              struct escrow_err *err)
{
    struct record record;
    str error = member(test_case, "error"), age = text_of(trial, SCRATCH, member(test_case, "age"));
    double age_s = age.ptr ? strtod(age.ptr, NULL) : 0;
    const char *flow_name = text_of(trial, FLOW, member(test_case, "flow")).ptr;
    if (check_members(test_case, err) < 0 ||
        read_record(trial, test_case, number, &record, err) < 0 ||
        (error.ptr && read_failure(&trial->failure, error, err) < 0))
        return -1;
    if (!error.ptr && !record.value.ptr && !member(test_case, "value").ptr)
        return err_set(err, "a case needs a record's `value`, or an `error`");
    if (!error.ptr && !record.key.ptr && !member(test_case, "key").ptr) {
        trial->texts[KEY].len = 0;
        buf_add_int(&trial->texts[KEY], number);
        record.key = buf_str(&trial->texts[KEY]);
    }

    struct rules_case subject = {
        .flow = flow_name ? flow_name : trial->default_flow,
        .attempts = (uint32_t)integer_of(member(test_case, "attempts"), 1),
        .age_ms = age_s > 0 && age_s < 1e12 ? (int64_t)(age_s * 1000) : 0,
        .record = &record,
    };
    const struct conf_flow *flow = conf_flow_named(trial->conf, subject.flow, err);
    bool is_proxy = subject.flow && strcmp(subject.flow, PROXY_FLOW) == 0;
    if (!flow && !is_proxy && !error.ptr)
        return -1;
    if (trial->simulation &&
        (!flow || !filters_exist(map_filters(trial->maps[flow - trial->conf->flows]))))
        return err_set(err, "--simulate compares a flow's `filters`, and %s has none",
                       subject.flow ? subject.flow : "this case");
    trial->number = number;
    /* A replay decodes and filters such a record anew, and the config may be mended by now. */
    bool anew = error.ptr && (is_proxy || (flow && !flow->avro)) && record.value.ptr &&
                (trial->failure.class == FAILURE_DECODE || trial->failure.class == FAILURE_FILTER);
    buf_add_char(changes_out, '[');
    if (error.ptr && !anew)
        try_failure(trial, test_case, &subject, changes_out);
    else if (is_proxy)
        try_write(trial, test_case, record, subject, changes_out);
    else if (try_record(trial, flow, record, subject, changes_out, err) < 0)
        return -1;
    buf_add_char(changes_out, ']');
    return 0;
}
