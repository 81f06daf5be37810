#include "cli/simulate.h"

#include <sys/random.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "elastic/classify.h"
#include "elastic/http.h"
#include "json/scan.h"
#include "json/span.h"

enum {
    BATCH_CHANGES = 500,
    BATCH_BYTES = 4 << 20,
    CLOCK_SLACK_MS = 10 * 60 * 1000
};

struct queued {
    int64_t case_number;
    const struct map *map;
    unsigned depends;
    struct buf sent; /* an element of _simulate's `docs` */
    struct buf ours; /* escrow's result, as _simulate would give it */
};

struct simulation {
    struct http *http;
    const char *stored;
    char prefix[40]; /* of the pipelines that are stored for the length of one request */
    struct queued *queue;
    size_t count, bytes;
    struct buf answer;
};

struct simulation *simulation_open(const struct conf *conf, const char *stored,
                                   struct escrow_err *err)
{
    struct simulation *simulation = mem_zalloc(1, sizeof *simulation);
    unsigned long long token = 0;
    if (getrandom(&token, sizeof token, 0) < 0)
        abort();
    snprintf(simulation->prefix, sizeof simulation->prefix, "escrow-simulate-%016llx-", token);
    simulation->stored = stored;
    if (!(simulation->http = http_open(&conf->elastic, err)))
        simulation_close(&simulation);
    return simulation;
}

static void clear_queue(struct simulation *simulation)
{
    for (size_t i = 0; i < simulation->count; i++) {
        buf_free(&simulation->queue[i].sent);
        buf_free(&simulation->queue[i].ours);
    }
    simulation->count = simulation->bytes = 0;
}

void simulation_close(struct simulation **simulation)
{
    if (!*simulation)
        return;
    clear_queue(*simulation);
    http_close(&(*simulation)->http);
    buf_free(&(*simulation)->answer);
    free((*simulation)->queue);
    free(*simulation);
    *simulation = NULL;
}

/* ---- Queueing ---- */

static void add_member(struct buf *out, const char *name, str text)
{
    if (!text.ptr || !span_is_utf8(text))
        return;
    buf_printf(out, "\"%s\":", name);
    span_quote(text, out);
    buf_add_char(out, ',');
}

static void add_document(struct buf *out, const str place[METADATA_COUNT], str body)
{
    buf_add_char(out, '{');
    add_member(out, "_index", place[METADATA_INDEX].ptr ? place[METADATA_INDEX] : STR("_index"));
    add_member(out, "_id", place[METADATA_ID].ptr ? place[METADATA_ID] : STR("_id"));
    add_member(out, "_routing", place[METADATA_ROUTING]);
    buf_add(out, STR("\"_source\":"));
    buf_add(out, body);
    buf_add_char(out, '}');
}

void simulation_add(struct simulation *simulation, const struct map *map,
                    const struct mapped *change, int64_t case_number)
{
    const struct map_input *input = map_input(map);
    const struct metadata *metadata = filters_metadata(map_filters(map));
    if (!input->body.ptr)
        return;
    simulation->queue =
        mem_resize(simulation->queue, simulation->count + 1, sizeof *simulation->queue);
    struct queued *queued = &simulation->queue[simulation->count++];
    *queued = (struct queued){.case_number = case_number, .map = map, .depends = change->depends};

    str place[METADATA_COUNT];
    memcpy(place, input->place, sizeof place);
    if (!place[METADATA_INDEX].ptr && !metadata_changed(metadata, METADATA_INDEX))
        place[METADATA_INDEX] = change->index;
    add_document(&queued->sent, place, input->body);
    for (int i = 0; i < METADATA_COUNT; i++)
        if (metadata_changed(metadata, i))
            place[i] = metadata->values[i];
    if (change->verdict == ESCROW_KEEP) {
        buf_add(&queued->ours, STR("{\"doc\":"));
        add_document(&queued->ours, place, change->body);
        buf_add_char(&queued->ours, '}');
    } else if (change->verdict == ESCROW_FAIL) {
        buf_add(&queued->ours, STR("{\"error\":{"));
        add_member(&queued->ours, "reason", str_of(change->failure->reason));
        buf_add(&queued->ours, STR("\"type\":\"filter\"}}"));
    }
    simulation->bytes += queued->sent.len;
}

bool simulation_is_full(const struct simulation *simulation)
{
    return simulation->count >= BATCH_CHANGES || simulation->bytes >= BATCH_BYTES;
}

/* ---- Comparing ---- */

struct comparison {
    simulation_report *report;
    void *arg;
    const struct queued *queued;
    struct buf path;
};

static bool is_now(str string)
{
    int64_t time_ms;
    return clock_parse((str){string.ptr + 1, string.len - 2}, &time_ms) &&
           llabs(time_ms - clock_wall_ms()) < CLOCK_SLACK_MS;
}

static bool is_integer(str number)
{
    return !memchr(number.ptr, '.', number.len) && !memchr(number.ptr, 'e', number.len) &&
           !memchr(number.ptr, 'E', number.len);
}

/* The cluster writes every decimal anew, so 1.10 is 1.1; but 1.0 is not 1. */
static bool same_scalar(const struct comparison *comparison, str ours, str theirs)
{
    struct buf a = {0}, b = {0};
    span_text(ours, &a);
    span_text(theirs, &b);
    bool same = str_equal(buf_str(&a), buf_str(&b));
    if (!same && span_kind(ours) == ESCROW_NUMBER && is_integer(ours) == is_integer(theirs)) {
        double number = strtod(buf_text(&a), NULL);
        same = number == strtod(buf_text(&b), NULL) && (!is_integer(ours) || number == 0);
    } else if (!same && span_kind(ours) == ESCROW_STRING) {
        same = comparison->queued->depends & ESCROW_ON_CLOCK && is_now(ours) && is_now(theirs);
    }
    buf_free(&a);
    buf_free(&b);
    return same;
}

static void compare(struct comparison *comparison, str ours, str theirs);

static void compare_at(struct comparison *comparison, str name, str ours, str theirs)
{
    struct buf *path = &comparison->path;
    size_t len = path->len;
    buf_add(path, len ? STR(".") : STR(""));
    buf_add(path, name);
    compare(comparison, ours, theirs);
    path->len = len;
}

static void compare_objects(struct comparison *comparison, str ours, str theirs)
{
    struct tree tree = {0};
    struct node *sides[2] = {tree_read(&tree, ours).node, tree_read(&tree, theirs).node};
    for (int side = 0; side < 2; side++) {
        for (uint32_t i = 0; i < sides[side]->used; i++) {
            const struct item *item = &sides[side]->items[i];
            str name = value_text(item->key), json = {item->json, item->json_len};
            const struct item *other = node_find(sides[!side], name, item->hash);
            if (side == 0)
                compare_at(comparison, name, json,
                           other ? (str){other->json, other->json_len} : STR_ABSENT);
            else if (!other)
                compare_at(comparison, name, STR_ABSENT, json);
        }
    }
    tree_free(&tree);
}

static void compare_arrays(struct comparison *comparison, str ours, str theirs)
{
    struct scan scans[2];
    scan_init(&scans[0], ours);
    scan_init(&scans[1], theirs);
    bool more[2] = {scan_enter(&scans[0], '['), scan_enter(&scans[1], '[')};
    for (size_t i = 0; more[0] || more[1]; i++) {
        str items[2];
        char index[24];
        for (int side = 0; side < 2; side++) {
            more[side] = more[side] && scan_element(&scans[side]);
            items[side] = more[side] ? scan_value(&scans[side]) : STR_ABSENT;
        }
        snprintf(index, sizeof index, "%zu", i);
        compare_at(comparison, str_of(index), items[0], items[1]);
    }
}

static void compare(struct comparison *comparison, str ours, str theirs)
{
    enum escrow_kind kind = span_kind(ours);
    bool alike = kind == span_kind(theirs);
    if (str_equal(ours, theirs))
        return;
    if (alike && kind == ESCROW_OBJECT)
        compare_objects(comparison, ours, theirs);
    else if (alike && kind == ESCROW_ARRAY)
        compare_arrays(comparison, ours, theirs);
    else if (!alike || !same_scalar(comparison, ours, theirs))
        comparison->report(comparison->arg, comparison->queued->case_number,
                           buf_str(&comparison->path), ours, theirs);
}

/* As a JSON string; a failure's has its reason. */
static void add_outcome(struct buf *out, str result)
{
    str reason = span_path(result, STR("error.reason"));
    if (span_kind(reason) == ESCROW_STRING)
        buf_printf(out, "\"failed: %.*s", STR_ARG(str_after(reason, 1)));
    else
        buf_add(out, span_member(result, STR("doc")).ptr     ? STR("\"indexed\"")
                     : span_member(result, STR("error")).ptr ? STR("\"failed\"")
                                                             : STR("\"dropped\""));
}

static void compare_results(struct comparison *comparison, str ours, str theirs)
{
    static const char *const names[] = {"_index", "_id", "_routing"};
    str docs[2] = {span_member(ours, STR("doc")), span_member(theirs, STR("doc"))};
    if (docs[0].ptr && docs[1].ptr) {
        for (size_t i = 0; i < COUNT_OF(names); i++)
            compare_at(comparison, str_of(names[i]), span_member(docs[0], str_of(names[i])),
                       span_member(docs[1], str_of(names[i])));
        compare(comparison, span_member(docs[0], STR("_source")),
                span_member(docs[1], STR("_source")));
    } else if (!span_member(ours, STR("error")).ptr || !span_member(theirs, STR("error")).ptr) {
        struct buf a = {0}, b = {0};
        add_outcome(&a, ours);
        add_outcome(&b, theirs);
        compare_at(comparison, STR("the outcome"), buf_str(&a), buf_str(&b));
        buf_free(&a);
        buf_free(&b);
    }
}

/* ---- Asking ---- */

/* `name` may be absent. */
static int call(struct simulation *simulation, const char *method, str name, str body,
                struct buf *answer_out, struct escrow_err *err)
{
    struct buf path = {0};
    buf_add(&path, name.ptr ? STR("/_ingest/pipeline/") : STR("/_ingest/pipeline"));
    buf_add_url(&path, name);
    buf_add(&path, strcmp(method, "POST") ? STR("") : STR("/_simulate"));
    int status =
        http_call(simulation->http,
                  &(struct http_request){.method = method, .path = buf_text(&path), .body = body},
                  answer_out, err);
    if (status >= 0 && status != 200) {
        struct failure failure = {0};
        classify_request(&failure, status, buf_str(answer_out));
        status = err_set(err, "the cluster answered %s %s with HTTP %d: %s%s", method, path.ptr,
                         status, failure.reason,
                         status == 403 ? "; this needs the privilege read_pipeline, and for "
                                         "pipelines that call others manage_pipeline"
                                       : "");
        failure_clear(&failure);
    }
    buf_free(&path);
    return status < 0 ? -1 : 0;
}

/* Stores or deletes each of the pipelines; deleting goes on after a failure. */
static int each_called(struct simulation *simulation, str called, bool stores,
                       struct escrow_err *err)
{
    struct scan scan;
    struct buf name = {0}, answer = {0};
    int result = 0;
    scan_init(&scan, called);
    scan_enter(&scan, '{');
    for (str raw; (result == 0 || !stores) && scan_member(&scan, &raw);) {
        str body = scan_value(&scan);
        name.len = 0;
        span_text(span_of_name(raw), &name);
        result |= call(simulation, stores ? "PUT" : "DELETE", buf_str(&name),
                       stores ? body : STR_ABSENT, &answer, err);
    }
    buf_free(&name);
    buf_free(&answer);
    return result;
}

static void replace_all(struct buf *text, str old, str new)
{
    struct buf out = {0};
    str rest = buf_str(text);
    for (const char *found; (found = memmem(rest.ptr, rest.len, old.ptr, old.len));) {
        buf_add(&out, (str){rest.ptr, (size_t)(found - rest.ptr)});
        buf_add(&out, new);
        rest = str_after(rest, (size_t)(found - rest.ptr) + old.len);
    }
    buf_add(&out, rest);
    buf_free(text);
    *text = out;
}

/* About changes of one flow. The answer has the pipelines under their real names. */
static int ask(struct simulation *simulation, const struct queued *queue, size_t count,
               struct escrow_err *err)
{
    const struct filters *filters = map_filters(queue->map);
    struct buf body = {0}, called = {0};
    struct escrow_err later;
    buf_add(&body, STR("{\"docs\":["));
    for (size_t i = 0; i < count; i++) {
        buf_add(&body, buf_str(&queue[i].sent));
        buf_add_char(&body, i + 1 < count ? ',' : ']');
    }
    if (!simulation->stored) {
        buf_add(&body, STR(",\"pipeline\":"));
        filters_export(filters, simulation->prefix, &body, &called);
    }
    buf_add_char(&body, '}');
    int result = each_called(simulation, buf_str(&called), true, err);
    if (result == 0)
        result = call(simulation, "POST", str_of(simulation->stored), buf_str(&body),
                      &simulation->answer, err);
    result |= each_called(simulation, buf_str(&called), false, result < 0 ? &later : err);
    replace_all(&simulation->answer, str_of(simulation->prefix), STR(""));
    if (filters->main)
        replace_all(&simulation->answer, STR("_simulate_pipeline"),
                    (str){filters->main->json_name.ptr + 1, filters->main->json_name.len - 2});
    buf_free(&body);
    buf_free(&called);
    return result;
}

static int compare_answer(struct comparison *comparison, str answer, const struct queued *queue,
                          size_t count, struct escrow_err *err)
{
    struct scan scan;
    scan_init(&scan, answer);
    str results = span_member(scan_value(&scan), STR("docs"));
    scan_init(&scan, results);
    bool entered = scan_enter(&scan, '[');
    for (size_t i = 0; i < count; i++) {
        if (!entered || !scan_element(&scan))
            return err_set(err, "the cluster's answer has results for %zu of %zu documents", i,
                           count);
        comparison->queued = &queue[i];
        compare_results(comparison, buf_str(&queue[i].ours), scan_value(&scan));
    }
    return 0;
}

int simulation_run(struct simulation *simulation, simulation_report *report, void *arg,
                   struct escrow_err *err)
{
    struct comparison comparison = {.report = report, .arg = arg};
    int result = 0;
    for (size_t first = 0, count; first < simulation->count && result == 0; first += count) {
        const struct queued *queue = &simulation->queue[first];
        for (count = 1; first + count < simulation->count && queue[count].map == queue->map;)
            count++;
        if ((result = ask(simulation, queue, count, err)) == 0)
            result = compare_answer(&comparison, buf_str(&simulation->answer), queue, count, err);
    }
    buf_free(&comparison.path);
    clear_queue(simulation);
    return result;
}
