#include "flow/map.h"

#include <ctype.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "base/table.h"
#include "flow/template.h"
#include "json/span.h"

enum {
    INDEX,
    ID_PREFIX,
    ROUTING,
    PIPELINE,
    TEMPLATE_COUNT
};

static const char *const template_names[] = {"index", "id_prefix", "routing", "pipeline"};

/* What one change's strings are made in. */
struct workspace {
    struct buf filled[TEMPLATE_COUNT], id, scratch;
    struct failure failure;
};

struct map {
    const struct conf_flow *flow;
    bool keyed, filters, deletes_dropped;
    bool late_index; /* keyed, yet its index depends on the filtered document */
    struct chain *chain;
    struct template *templates[TEMPLATE_COUNT];
    struct chain_event events[CHAIN_MAX_EVENTS];
    struct workspace spaces[CHAIN_MAX_EVENTS];
};

static int open_templates(struct map *map, struct escrow_err *err)
{
    const struct conf_flow *flow = map->flow;
    const char *texts[] = {flow->index, flow->id_prefix, flow->routing, flow->pipeline};
    for (int i = 0; i < TEMPLATE_COUNT; i++) {
        if (texts[i] && !(map->templates[i] = template_new(texts[i], err)))
            return err_wrap(err, "%s", template_names[i]);
        if (!map->keyed || i == PIPELINE || !(template_uses(map->templates[i]) & TEMPLATE_BODY))
            continue;
        if (i != INDEX || !flow->never_deletes)
            return err_set(
                err,
                "%s: in a keyed flow it may use only {topic} and {key}, or a delete could not "
                "find its document; if the records are events, set id = \"position\"%s",
                template_names[i],
                i == INDEX && !flow->sql ? ", or keep their IDs with deletes = false" : "");
        map->late_index = true;
    }
    return 0;
}

struct map *map_open(const struct conf *conf, const struct conf_flow *flow, struct escrow_err *err)
{
    struct map *map = mem_zalloc(1, sizeof *map);
    map->flow = flow;
    map->keyed = conf_flow_keyed(flow);
    map->deletes_dropped = map->keyed && strcmp(flow->on_drop, "delete") == 0;
    if (open_templates(map, err) == 0 && (map->chain = chain_open(conf, flow, err))) {
        map->filters = chain_has_filters(map->chain);
    } else {
        err_prepend(err, "%s: flow %s", conf->path, flow->name);
        map_close(&map);
    }
    return map;
}

void map_close(struct map **map_inout)
{
    struct map *map = *map_inout;
    if (!map)
        return;
    for (int i = 0; i < CHAIN_MAX_EVENTS; i++) {
        struct workspace *space = &map->spaces[i];
        for (int j = 0; j < TEMPLATE_COUNT; j++)
            buf_free(&space->filled[j]);
        buf_free(&space->id);
        buf_free(&space->scratch);
        failure_clear(&space->failure);
    }
    for (int i = 0; i < TEMPLATE_COUNT; i++)
        template_free(&map->templates[i]);
    if (map->chain)
        chain_close(&map->chain);
    free(map);
    *map_inout = NULL;
}

struct chain *map_chain(struct map *map)
{
    return map->chain;
}

/* The change being mapped. */
struct work {
    struct map *map;
    const struct record *record;
    const struct chain_event *event;
    struct workspace *space;
    struct mapped *mapped;
};

static bool refuse(const struct work *work, const char *type, const char *reason)
{
    if (work->mapped->verdict != CHAIN_FAIL)
        failure_set(&work->space->failure, FAILURE_INVALID, type, "%s", reason);
    work->mapped->verdict = CHAIN_FAIL;
    return false;
}

/* Index names are lower case, and topics and keys often are not. */
static void lower(struct buf *text)
{
    for (size_t i = 0; i < text->len; i++)
        text->ptr[i] = (char)tolower((unsigned char)text->ptr[i]);
}

static bool fill(const struct work *work, int which, str *text_out)
{
    const struct template *template = work->map->templates[which];
    struct escrow_err err;
    if (!template)
        return true;
    if (template_fill(template, work->record, work->event, &work->space->filled[which], text_out,
                      &err) < 0) {
        err_prepend(&err, "cannot fill in `%s`", template_names[which]);
        return refuse(work, "template", err.text);
    }
    if (which == INDEX && template_uses(template) & TEMPLATE_TOPIC &&
        !(template_uses(template) & TEMPLATE_KEY))
        lower(&work->space->filled[which]);
    if (text_out->len || which == ID_PREFIX)
        return true;
    *text_out = STR_ABSENT;
    return which != INDEX || refuse(work, "template", "`index` comes out empty");
}

/* The hash keeps a rebuilt topic's events apart from the old ones at the same offsets. */
static void add_position_id(const struct record *record, struct buf *id)
{
    static const char digits[] = "0123456789abcdef";
    uint64_t seed = record->flags & RECORD_TIMELESS ? 0 : (uint64_t)record->time_ms;
    seed = hash_of(record->key, hash_of(record->topic, seed).lo).lo;
    uint64_t hash = hash_of(record->value, seed).lo;
    buf_add_int(id, record->partition);
    buf_add_char(id, '-');
    buf_add_int(id, record->offset);
    buf_add_char(id, '-');
    for (int shift = 60; shift >= 0; shift -= 4)
        buf_add_char(id, digits[hash >> shift & 15]);
}

static bool add_own_id(const struct work *work, struct buf *id)
{
    const struct chain_event *event = work->event;
    const struct conf_flow *flow = work->map->flow;
    struct escrow_err err;
    if (flow->id_from == CONF_ID_POSITION) {
        add_position_id(work->record, id);
    } else if (flow->id_from == CONF_ID_FIELD) {
        str field = event->doc ? doc_get(event->doc, str_of(flow->id_field)) : STR_ABSENT;
        if (field.ptr && span_id(field, id))
            return true;
        if (event->doc)
            err_format(&err, "the ID field %s is missing, null or empty", flow->id_field);
        else
            err_format(&err, "a tombstone has no field %s to name its document; use id = \"key\"",
                       flow->id_field);
        return refuse(work, "missing_id", err.text);
    } else if (!event->key.len || (event->json_key && !span_id(event->key, id))) {
        return refuse(work, "missing_id",
                      "the key is null or empty, so the ID would be; give the records keys, or "
                      "choose another `id`");
    } else if (!event->json_key) {
        buf_add(id, event->key);
    }
    return true;
}

static bool find_id(const struct work *work)
{
    struct buf *id = &work->space->id;
    struct escrow_err err;
    str prefix = STR_ABSENT;
    if (!fill(work, ID_PREFIX, &prefix))
        return false;
    id->len = 0;
    buf_add(id, prefix);
    if (!add_own_id(work, id))
        return false;
    if (id->len > MAP_MAX_ID_BYTES) {
        err_format(&err, "the ID has %zu bytes, and the cluster takes at most %d", id->len,
                   MAP_MAX_ID_BYTES);
        return refuse(work, "id_too_long", err.text);
    }
    if (!span_is_utf8(buf_str(id)))
        return refuse(work, "id_not_text",
                      "the ID is not UTF-8; binary keys need a decoder, or another `id`");
    work->mapped->id = buf_str(id);
    return true;
}

static bool identify(const struct work *work)
{
    return (work->map->late_index || fill(work, INDEX, &work->mapped->index)) && find_id(work) &&
           fill(work, ROUTING, &work->mapped->routing);
}

/* A change that stopped short has no identity: under a guessed one it could be superseded. */
static void find_late_index(const struct work *work)
{
    struct mapped *mapped = work->mapped;
    if (mapped->verdict != CHAIN_KEEP || !fill(work, INDEX, &mapped->index))
        mapped->index = mapped->id = STR_ABSENT;
}

/* A whole number, in quotes or not, or a time, as its milliseconds. */
static bool find_version(const struct work *work)
{
    const char *field = work->map->flow->version_field;
    str span = field && work->event->doc ? doc_get(work->event->doc, str_of(field)) : STR_ABSENT;
    int64_t version = -1;
    if (span_kind(span) == ESCROW_STRING) {
        char digits[24] = "";
        str text = {span.ptr + 1, span.len - 2};
        snprintf(digits, sizeof digits, "%.*s", STR_ARG(text));
        if (*digits && strspn(digits, "0123456789") == text.len)
            span_int(text, &version);
        else
            clock_parse(text, &version);
    } else if (span_kind(span) == ESCROW_NUMBER) {
        span_int(span, &version);
    }
    if (version >= 0 && version < INT64_MAX)
        work->mapped->version = version + work->event->is_delete;
    if (!field || work->mapped->version >= 0 || work->event->is_delete)
        return true;
    struct escrow_err err;
    err_format(&err,
               "the version field %s is missing, or neither a whole number from 0 nor an ISO time",
               field);
    return refuse(work, "missing_version", err.text);
}

/* A keyed change is named before the filters, since its delete will not pass through them. */
static void map_event(const struct work *work)
{
    struct map *map = work->map;
    struct mapped *mapped = work->mapped;
    const struct chain_event *event = work->event;
    *mapped = (struct mapped){
        .is_delete = event->is_delete,
        .version = -1,
        .unchanged = event->unchanged,
        .failure = &work->space->failure,
    };
    if (!event->is_delete)
        mapped->body = doc_text(event->doc);
    if (!map->keyed && event->is_delete) {
        refuse(work, "unkeyed_delete",
               "a delete names no document when id = \"position\"; use id = \"key\", or drop it in "
               "a rule");
        return;
    }
    if (map->flow->never_deletes && event->is_delete)
        refuse(work, "refused_delete", "the flow has deletes = false; drop this, or remove that");
    bool stopped = map->keyed && (!identify(work) || !find_version(work) || event->is_delete);
    if (map->filters && !stopped)
        mapped->verdict = chain_filter(map->chain, work->record, event, &work->space->failure);
    if (map->late_index)
        find_late_index(work);
    if (stopped)
        return;
    if (mapped->verdict == CHAIN_DROP && map->deletes_dropped) {
        mapped->is_delete = true;
        mapped->body = mapped->unchanged = STR_ABSENT;
    }
    if (!map->keyed && mapped->verdict != CHAIN_DROP)
        identify(work);
    if (mapped->verdict == CHAIN_KEEP && fill(work, PIPELINE, &mapped->pipeline) && map->filters)
        mapped->body = doc_text(event->doc);
}

size_t map_record(struct map *map, const struct record *record,
                  struct mapped mapped_out[CHAIN_MAX_EVENTS])
{
    size_t count = 0;
    struct failure *failure = &map->spaces[0].failure;
    enum chain_verdict verdict = chain_decode(map->chain, record, map->events, &count, failure);
    if (verdict == CHAIN_WAIT)
        return 0;
    if (verdict == CHAIN_KEEP && count) {
        for (size_t i = 0; i < count; i++)
            map_event(
                &(struct work){map, record, &map->events[i], &map->spaces[i], &mapped_out[i]});
        return count;
    }
    if (verdict == CHAIN_KEEP)
        failure_set(failure, FAILURE_DECODE, "empty", "the record holds no change");
    mapped_out[0] = (struct mapped){
        .verdict = verdict == CHAIN_FAIL ? CHAIN_FAIL : CHAIN_DROP,
        .version = -1,
        .failure = failure,
    };
    /* With an identity, a later change can supersede it. */
    if (!count)
        map->events[0] = (struct chain_event){0};
    if (verdict == CHAIN_FAIL && !map->late_index)
        identify(&(struct work){map, record, &map->events[0], &map->spaces[0], &mapped_out[0]});
    return 1;
}

size_t map_record_waiting(struct map *map, const struct record *record, int64_t patience_ms,
                          struct mapped mapped_out[CHAIN_MAX_EVENTS], struct escrow_err *err)
{
    enum {
        NAP_MS = 5
    };
    for (int64_t waited_ms = 0; waited_ms <= patience_ms; waited_ms += NAP_MS) {
        size_t count = map_record(map, record, mapped_out);
        if (count)
            return count;
        usleep(NAP_MS * 1000);
    }
    err_format(err, "flow %s: the decoder cannot get a schema; is the registry up?",
               map->flow->name);
    return 0;
}

void map_again(struct map *map, const struct record *record, size_t which, str body,
               struct mapped *mapped_out)
{
    struct chain_event *event = &map->events[which];
    struct workspace *space = &map->spaces[which];
    struct escrow_err err;
    space->scratch.len = 0;
    buf_add(&space->scratch, body);
    if (event->doc && doc_load(event->doc, buf_str(&space->scratch), &err) == 0)
        map_event(&(struct work){map, record, event, space, mapped_out});
}

bool map_index_of(const struct map *map, str topic, struct buf *index_out)
{
    const struct template *template = map->templates[INDEX];
    struct buf scratch = {0};
    struct escrow_err ignored;
    str index;
    bool fixed = !(template_uses(template) & ~(unsigned)TEMPLATE_TOPIC) &&
                 template_fill(template, &(struct record){.topic = topic}, NULL, &scratch, &index,
                               &ignored) == 0;
    lower(&scratch);
    if (fixed)
        buf_add(index_out, index);
    buf_free(&scratch);
    return fixed;
}
