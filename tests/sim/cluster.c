#include "sim.h"
#include "json/scan.h"
#include "json/span.h"

enum {
    MOST_ITEMS = 64,
    SPARE_MEMORY_MS = 30000, /* the least by which index.gc_deletes may exceed the deadline */
};

struct action {
    const char *op;
    struct document *document;
    struct event *event; /* NULL for a delete */
    int64_t version;     /* or -1 */
    bool is_strict;
    struct buf body;

    struct buf answer;
    int64_t seq_no; /* or -1 */
    bool failed;
};

/* A request on its way. It lasts until it has been both applied and answered. */
struct exchange {
    struct exchange *next;
    struct host *host; /* NULL once it is answered, or nobody waits */
    const struct http_request *request;
    enum {
        BULK,
        FETCH,
        CHECK,
        SEARCH_SHARDS,
        STATS
    } kind;
    struct action actions[MOST_ITEMS];
    size_t count;
    int refusal; /* of the whole request, or 0 */
    bool gateway_fails;
    int64_t late_ms, apply_ms, copy_ms, answer_ms;
    struct http_answer answer;
    struct buf body;
};

struct document *cluster_document(struct world *world, str index, str id)
{
    REQUIRE(world, str_is(index, "index0") || str_is(index, "index1"), "no index %.*s",
            STR_ARG(index));
    struct hash key = hash_of(id, (uint64_t)index.ptr[5]);
    struct document *document = table_get(&world->cluster.documents, key);
    if (!document) {
        document = mem_zalloc(SHARDS, sizeof *document);
        for (int i = 0; i < SHARDS; i++) {
            document[i] = (struct document){.index = index.ptr[5] - '0', .shard = i, .version = -1};
            buf_add(&document[i].id, id);
        }
        table_put(&world->cluster.documents, key, document);
    }
    return document;
}

static int shard_of(str routing)
{
    return routing.len ? routing.ptr[routing.len - 1] / 2 % SHARDS : 0;
}

static struct action *add_action(struct world *world, struct exchange *exchange, str address)
{
    struct buf index = {0}, id = {0};
    REQUIRE(world, exchange->count < MOST_ITEMS, "a request is far beyond bulk_bytes");
    struct action *action = &exchange->actions[exchange->count++];
    span_text(span_member(address, STR("_index")), &index);
    span_text(span_member(address, STR("_id")), &id);
    *action = (struct action){.version = -1, .seq_no = -1};
    action->document = cluster_document(world, buf_str(&index), buf_str(&id));
    id.len = 0;
    span_text(span_member(address, STR("routing")), &id);
    REQUIRE(world, !id.len == (world->kind != WITH_MOVES), "the routing is '%s'", buf_text(&id));
    action->document += shard_of(buf_str(&id));
    buf_free(&index);
    buf_free(&id);
    return action;
}

static str next_line(const struct world *world, str *rest)
{
    const char *end = memchr(rest->ptr, '\n', rest->len);
    REQUIRE(world, end, "a request's last line has no end");
    str line = {rest->ptr, (size_t)(end - rest->ptr)};
    *rest = str_after(*rest, line.len + 1);
    return line;
}

static struct event *event_of_body(struct world *world, str body)
{
    int64_t serial = -1;
    span_int(span_member(body, STR("n")), &serial);
    REQUIRE(world,
            serial >= 0 && serial < world->event_count && !world->events[serial].is_delete &&
                world->events[serial].flaw < FAILS_FILTER,
            "this should never be sent: %.*s", STR_ARG(body));
    return &world->events[serial];
}

static void read_bulk(struct world *world, struct exchange *exchange, str rest)
{
    static const char *const ops[] = {"delete", "index", "create"};
    if (rest.len > LARGEST_REQUEST_BYTES)
        exchange->refusal = 413;
    if (str_is(rest, "\n")) {
        exchange->refusal = 400;
        buf_add(&exchange->body,
                STR("{\"error\":{\"type\":\"parse_exception\",\"reason\":\"no items\"}}"));
        return;
    }
    while (rest.len) {
        str line = next_line(world, &rest), address = STR_ABSENT;
        size_t op = 0;
        while (op < COUNT_OF(ops) && !(address = span_member(line, str_of(ops[op]))).ptr)
            op++;
        REQUIRE(world, op < COUNT_OF(ops), "no action in %.*s", STR_ARG(line));
        struct action *action = add_action(world, exchange, address);
        action->op = ops[op];
        action->is_strict = str_is(span_member(address, STR("version_type")), "\"external\"");
        span_int(span_member(address, STR("version")), &action->version);
        if (op) {
            buf_add(&action->body, next_line(world, &rest));
            action->event = event_of_body(world, buf_str(&action->body));
        }
        if (action->event)
            promises_check_sender(world, exchange->host, action->event);
        if (action->event && action->event->flaw == POISON && !exchange->refusal)
            exchange->refusal = 400;
        trace(world, "host %d sends %s %s to shard %d n=%d version %" PRId64,
              exchange->host->number, action->op, buf_text(&action->document->id),
              action->document->shard, action->event ? action->event->serial : -1, action->version);
    }
}

static void read_fetch(struct world *world, struct exchange *exchange, str body)
{
    struct scan scan;
    scan_init(&scan, span_member(body, STR("docs")));
    REQUIRE(world, scan_enter(&scan, '['), "_mget lists no documents");
    while (scan_element(&scan))
        add_action(world, exchange, scan_value(&scan));
}

static void check_alone_in_flight(const struct world *world, const struct exchange *exchange)
{
    for (const struct exchange *other = world->cluster.exchanges; other; other = other->next)
        for (size_t i = 0; other->host == exchange->host && i < other->count; i++)
            for (size_t j = other == exchange ? i + 1 : 0; j < exchange->count; j++)
                REQUIRE(world, other->actions[i].document != exchange->actions[j].document,
                        "two changes of %.*s are in flight",
                        STR_ARG(buf_str(&other->actions[i].document->id)));
}

/* Whatever is applied at all is applied before the sender's deadline. */
static void choose_fate(struct world *world, struct exchange *exchange)
{
    int deadline_ms = (int)conf_deadline_ms(&world->conf->elastic);
    int64_t late_ms = exchange->late_ms = world->now_ms + pick(world, deadline_ms);
    exchange->apply_ms = world->now_ms + pick(world, 30);
    exchange->answer_ms = exchange->apply_ms + pick(world, 30);
    exchange->copy_ms = CLOCK_NEVER;
    exchange->answer.error = "the simulated network failed";
    if (world->now_ms < exchange->host->outage_until_ms) {
        exchange->answer.fate = HTTP_UNSENT;
        exchange->apply_ms = CLOCK_NEVER;
        return;
    }
    switch (chance(world, world->weather.bad_requests) ? pick(world, 8) : -1) {
    case 0:
        exchange->apply_ms = exchange->answer_ms = late_ms;
        break;
    case 1:
        exchange->answer.fate = HTTP_UNKNOWN;
        exchange->apply_ms = CLOCK_NEVER;
        break;
    case 2:
    case 3:
        exchange->answer.fate = HTTP_UNKNOWN;
        exchange->apply_ms = late_ms;
        break;
    case 4:
        exchange->gateway_fails = true;
        exchange->apply_ms = late_ms;
        break;
    case 5:
        exchange->answer.repeated = true;
        exchange->copy_ms = late_ms > exchange->answer_ms ? late_ms : CLOCK_NEVER;
        break;
    case 6:
        exchange->refusal = 429;
        break;
    case 7:
        exchange->refusal = 503;
        break;
    }
}

void cluster_send(struct world *world, struct host *host, const struct http_request *request)
{
    struct exchange *exchange = mem_zalloc(1, sizeof *exchange);
    str path = str_of(request->path);
    exchange->next = world->cluster.exchanges;
    exchange->host = host;
    exchange->request = request;
    exchange->kind = str_starts(path, STR("/_bulk?"))           ? BULK
                     : str_is(path, "/_mget")                   ? FETCH
                     : strstr(request->path, "/_stats")         ? STATS
                     : strstr(request->path, "/_search_shards") ? SEARCH_SHARDS
                                                                : CHECK;
    world->cluster.exchanges = exchange;
    if (exchange->kind == BULK)
        read_bulk(world, exchange, request->body);
    else if (exchange->kind == FETCH)
        read_fetch(world, exchange, request->body);
    check_alone_in_flight(world, exchange);
    choose_fate(world, exchange);
}

static void start_item(struct action *action)
{
    action->answer.len = 0;
    buf_printf(&action->answer, "\"_index\":\"index%d\",\"_id\":", action->document->index);
    span_quote(buf_str(&action->document->id), &action->answer);
}

static void fail_item(struct action *action, int status, const char *type)
{
    start_item(action);
    action->failed = true;
    action->seq_no = -1;
    buf_printf(&action->answer,
               ",\"status\":%d,\"error\":{\"type\":\"%s_exception\",\"reason\":\"version conflict, "
               "current version [%" PRId64 "]\"}",
               status, type, action->document->version);
}

static void write_item(struct world *world, struct action *action)
{
    struct cluster *cluster = &world->cluster;
    struct document *document = action->document;
    int status = document->event ? 200 : action->event ? 201 : 404;
    oracle_check_step(world, document, action->event);
    document->written = action->event ? action->event : document->written;
    document->deleted_ms = action->event ? 0 : world->now_ms;
    document->deleted_by = world->event_count;
    document->version = action->version >= 0    ? action->version
                        : document->version < 0 ? 1
                                                : document->version + 1;
    document->event = action->event;
    document->body.len = 0;
    buf_add(&document->body, buf_str(&action->body));
    action->seq_no = (int64_t)cluster->operation_count++;
    cluster->operations =
        mem_resize(cluster->operations, cluster->operation_count, sizeof *cluster->operations);
    cluster->operations[action->seq_no] =
        (struct operation){document - document->shard, action->event, false};
    start_item(action);
    buf_printf(&action->answer,
               ",\"_version\":%" PRId64 ",\"_seq_no\":%" PRId64
               ",\"_primary_term\":1,\"status\":%d",
               document->version, action->seq_no, status);
}

static void apply_item(struct world *world, struct action *action)
{
    struct document *document = action->document;
    enum flaw flaw = action->event ? action->event->flaw : FLAWLESS;
    int fault = chance(world, world->weather.bad_items) ? pick(world, 4) : -1;
    if (!document->event && world->now_ms - document->deleted_ms >
                                conf_deadline_ms(&world->conf->elastic) + SPARE_MEMORY_MS)
        document->version = -1;
    bool conflicts =
        strcmp(action->op, "create") == 0
            ? document->event != NULL
            : action->version >= 0 && action->version < document->version + action->is_strict;
    if (world->cluster.blocked && document->index == 1)
        fail_item(action, 403, "cluster_block");
    else if (fault == 0 || fault == 1)
        fail_item(action, 429, "es_rejected_execution");
    else if (flaw == RESENDABLE && span_member(buf_str(&action->body), STR("odd")).ptr)
        fail_item(action, 400, "strict_dynamic_mapping");
    else if (flaw == UNMAPPABLE || (flaw == MENDABLE && world->cluster.strict))
        fail_item(action, 400, "mapper_parsing");
    else if (conflicts)
        fail_item(action, 409, "version_conflict_engine");
    else if (fault != 2)
        write_item(world, action);
    /* With or without the write. */
    if (fault >= 2)
        fail_item(action, 503, "unavailable_shards");
    trace(world, "cluster: %s n=%d version %" PRId64 ": %s", action->op,
          action->event ? action->event->serial : -1, action->version, buf_text(&action->answer));
}

static void fetch_item(const struct world *world, struct action *action)
{
    struct document *document = action->document;
    start_item(action);
    if (document->event)
        buf_printf(&action->answer, ",\"_version\":%" PRId64 ",\"found\":true,\"_source\":%s",
                   document->version, buf_text(&document->body));
    else
        buf_add(&action->answer, STR(",\"found\":false"));
    trace(world, "cluster: get %.70s", buf_text(&action->answer));
}

static void apply(struct world *world, struct exchange *exchange)
{
    for (size_t i = 0; !exchange->refusal && i < exchange->count; i++) {
        if (exchange->kind == BULK)
            apply_item(world, &exchange->actions[i]);
        else
            fetch_item(world, &exchange->actions[i]);
    }
}

/* Failed items may trade places, and any one may be left out. */
static void write_items(struct world *world, struct exchange *exchange)
{
    struct action *order[MOST_ITEMS];
    bool is_bulk = exchange->kind == BULK, swaps = chance(world, world->weather.bad_requests);
    size_t count = 0, last_failed = MOST_ITEMS;
    size_t omitted = is_bulk && chance(world, world->weather.bad_requests / 4)
                         ? (size_t)pick(world, (int)exchange->count)
                         : MOST_ITEMS;
    for (size_t i = 0; i < exchange->count; i++) {
        struct action *action = &exchange->actions[i];
        if (i == omitted)
            continue;
        order[count] = action;
        if (action->failed && swaps && last_failed < count) {
            order[count] = order[last_failed];
            order[last_failed] = action;
        }
        last_failed = action->failed ? count : last_failed;
        count++;
    }
    buf_printf(&exchange->body, "{\"%s\":[", is_bulk ? "items" : "docs");
    for (size_t i = 0; i < count; i++) {
        buf_add(&exchange->body, i ? STR(",") : STR(""));
        if (is_bulk)
            buf_printf(&exchange->body, "{\"%s\":", order[i]->op);
        buf_printf(&exchange->body, "{%s}%s", buf_text(&order[i]->answer), is_bulk ? "}" : "");
        if (order[i]->seq_no >= 0)
            world->cluster.operations[order[i]->seq_no].confirmed = true;
    }
    buf_add(&exchange->body, STR("]}"));
}

static void write_shards(struct exchange *exchange)
{
    const char *routing = strstr(exchange->request->path, "routing=");
    buf_add(&exchange->body, STR("{\"shards\":["));
    for (int i = 0; i < (routing ? 1 : SHARDS); i++)
        buf_printf(&exchange->body, "%s[{\"shard\":%d}]", i ? "," : "",
                   routing ? shard_of(str_of(routing)) : i);
    buf_add(&exchange->body, STR("]}"));
}

static void answer(struct world *world, struct exchange *exchange)
{
    struct http_answer *answer = &exchange->answer;
    if (answer->fate == HTTP_ANSWERED)
        answer->status = exchange->gateway_fails ? 504
                         : exchange->refusal     ? exchange->refusal
                                                 : 200;
    if (answer->status == 200 && exchange->kind == CHECK)
        buf_printf(&exchange->body, "{\"indices\":[{\"name\":\"%s\"}]}",
                   strrchr(exchange->request->path, '/') + 1);
    else if (answer->status == 200 && exchange->kind == SEARCH_SHARDS)
        write_shards(exchange);
    else if (answer->status == 200 && exchange->kind == STATS)
        buf_printf(&exchange->body,
                   "{\"_all\":{\"primaries\":{\"docs\":{\"count\":0,\"deleted\":0},"
                   "\"indexing\":{\"index_total\":%zu,\"delete_total\":0}}}}",
                   world->cluster.operation_count);
    else if (answer->status == 200)
        write_items(world, exchange);
    answer->body = buf_str(&exchange->body);
    trace(world, "host %d hears %d for %zu items, the first %s%s", exchange->host->number,
          answer->status, exchange->count,
          exchange->count ? buf_text(&exchange->actions[0].document->id) : "none",
          answer->repeated ? ", sent twice" : "");
    flow_set_time(exchange->host->flow, world->now_ms);
    exchange->host = NULL;
    exchange->request->done(exchange->request->arg, answer);
}

static void exchange_free(struct exchange **link)
{
    struct exchange *exchange = *link;
    *link = exchange->next;
    for (size_t i = 0; i < exchange->count; i++) {
        buf_free(&exchange->actions[i].body);
        buf_free(&exchange->actions[i].answer);
    }
    buf_free(&exchange->body);
    free(exchange);
}

void cluster_step(struct world *world)
{
    for (struct exchange **link = &world->cluster.exchanges; *link;) {
        struct exchange *exchange = *link;
        if (exchange->apply_ms <= world->now_ms) {
            exchange->apply_ms = CLOCK_NEVER;
            apply(world, exchange);
        }
        if (exchange->host && exchange->answer_ms <= world->now_ms)
            answer(world, exchange);
        if (exchange->copy_ms <= world->now_ms) {
            exchange->copy_ms = CLOCK_NEVER;
            apply(world, exchange);
        }
        if (exchange->host || min_i64(exchange->apply_ms, exchange->copy_ms) != CLOCK_NEVER)
            link = &exchange->next;
        else
            exchange_free(link);
    }
}

void cluster_hang_up(struct world *world, const struct host *host)
{
    for (struct exchange *exchange = world->cluster.exchanges; exchange;
         exchange = exchange->next) {
        if (exchange->host != host)
            continue;
        exchange->host = NULL;
        if (exchange->apply_ms != CLOCK_NEVER)
            exchange->apply_ms = exchange->late_ms;
    }
}

void cluster_close(struct world *world)
{
    size_t at = 0;
    while (world->cluster.exchanges)
        exchange_free(&world->cluster.exchanges);
    for (struct document *document; (document = table_next(&world->cluster.documents, &at));) {
        for (int i = 0; i < SHARDS; i++) {
            buf_free(&document[i].id);
            buf_free(&document[i].body);
        }
        free(document);
    }
    table_free(&world->cluster.documents);
    free(world->cluster.operations);
}
