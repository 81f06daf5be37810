#include "map/map.h"

#include <assert.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "base/table.h"
#include "map/key.h"
#include "map/misread.h"
#include "map/template.h"
#include "map/topics.h"
#include "json/span.h"

enum {
    INDEX = METADATA_INDEX,
    ID_PREFIX = METADATA_ID,
    ROUTING = METADATA_ROUTING,
    PIPELINE = METADATA_PIPELINE,
    TEMPLATE_COUNT
};

enum {
    MOST_CHANGES_OF_A_KEPT_RECORD = 2
};

static const char *const template_names[] = {"index", "id_prefix", "routing", "pipeline"};

struct map {
    const struct conf_flow *flow;
    bool keyed, deletes_dropped;
    bool late_index;           /* keyed, yet its index depends on the filtered document */
    bool stamps;               /* the decoder adds the record's time */
    struct conf_flow decoding; /* the flow as its decoder sees it */
    bool id_in_body;
    struct topics topics;
    struct misread misread;
    struct decoder *decoder;
    struct filters filters;
    const struct metadata *metadata; /* the filters' */
    struct template *templates[TEMPLATE_COUNT];

    /* The record, and the change of it that is being mapped. */
    const struct record *record;
    int decoded; /* the decoder's verdict */
    size_t count;
    uint64_t hash, id_hash; /* each 0 until it is needed */
    bool names_only;
    struct record excerpt;
    struct buf excerpt_headers;
    struct event event;
    struct mapped *mapped;
    struct map_input input;
    bool filtered; /* the filters have kept it, so `metadata` is about it */
    struct buf filled[TEMPLATE_COUNT], offered[TEMPLATE_COUNT], id, mended;
    struct failure failure;
};

static int open_templates(struct map *map, struct escrow_err *err)
{
    const struct conf_flow *flow = map->flow;
    const char *texts[] = {flow->index, flow->id_prefix, flow->routing, flow->pipeline};
    for (int i = 0; i < TEMPLATE_COUNT; i++) {
        if (texts[i] && !(map->templates[i] = template_new(texts[i], err)))
            return err_wrap(err, "%s", template_names[i]);
        if (!map->keyed || i == PIPELINE || i == ROUTING ||
            !(template_uses(map->templates[i]) & TEMPLATE_BODY))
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

/* Pipelines for logs count on the `@timestamp` that every shipper adds to a line. */
static int open_decoder(struct map *map, const struct conf *conf, struct escrow_err *err)
{
    struct conf_flow *flow = &map->decoding;
    *flow = *map->flow;
    bool is_text = str_is(str_of(flow->format), "text");
    flow->decoder = is_text && !flow->decoder ? json_object() : json_copy(flow->decoder);
    if (is_text && !flow->id)
        return err_set(err, "id: is required; write id = \"position\" if each line is an event");
    if (is_text && map->metadata->names_timestamp && !json_object_get(flow->decoder, "timestamp"))
        json_object_set_new(flow->decoder, "timestamp", json_true());
    map->stamps = is_text && json_is_true(json_object_get(flow->decoder, "timestamp"));
    return (map->decoder = decoder_open(conf, flow, err)) ? 0 : -1;
}

struct map *map_open(const struct conf *conf, const struct conf_flow *flow, struct escrow_err *err)
{
    struct map *map = mem_zalloc(1, sizeof *map);
    map->flow = flow;
    map->keyed = conf_flow_keyed(flow);
    map->deletes_dropped = map->keyed && strcmp(flow->on_drop, "delete") == 0;
    map->id_in_body = key_is_in_body(flow);
    topics_open(&map->topics, flow);
    misread_open(&map->misread, flow);
    map->metadata = filters_metadata(&map->filters);
    if (open_templates(map, err) < 0 || filters_open(&map->filters, conf, flow, err) < 0 ||
        open_decoder(map, conf, err) < 0) {
        err_prepend(err, "%s: flow %s", conf->path, flow->name);
        map_close(&map);
        return NULL;
    }
    map->late_index |= map->keyed && map_filters_may_set(map, METADATA_INDEX);
    return map;
}

void map_close(struct map **map_inout)
{
    struct map *map = *map_inout;
    if (!map)
        return;
    for (int i = 0; i < TEMPLATE_COUNT; i++) {
        buf_free(&map->filled[i]);
        buf_free(&map->offered[i]);
        template_free(&map->templates[i]);
    }
    buf_free(&map->id);
    buf_free(&map->mended);
    buf_free(&map->excerpt_headers);
    failure_clear(&map->failure);
    filters_close(&map->filters);
    decoder_close(&map->decoder);
    json_decref(map->decoding.decoder);
    topics_close(&map->topics);
    misread_close(&map->misread);
    free(map);
    *map_inout = NULL;
}

void map_set_mappings(struct map *map, json_t *mappings)
{
    misread_learn(&map->misread, mappings);
}

const struct map_input *map_input(const struct map *map)
{
    return &map->input;
}

const struct filters *map_filters(const struct map *map)
{
    return &map->filters;
}

json_t *map_filter_counters(const struct map *map)
{
    return filters_counters(&map->filters);
}

bool map_filters_may_set(const struct map *map, enum metadata_name name)
{
    return metadata_may_change(map->metadata, map->flow, name);
}

bool map_may_share(const struct map *map)
{
    return (filters_exist(&map->filters) || decoder_has_plugin(map->decoder)) &&
           !map->filters.pipelines.context.in_order && !decoder_is_in_order(map->decoder);
}

static bool set_by_filter(const struct map *map, enum metadata_name name)
{
    return map->filtered && metadata_changed(map->metadata, name);
}

static bool refuse(struct map *map, const char *type, const char *reason)
{
    if (map->mapped->verdict != ESCROW_FAIL)
        failure_set(&map->failure, FAILURE_INVALID, type, "%s", reason);
    map->mapped->verdict = ESCROW_FAIL;
    return false;
}

/* Index names are lower case, and topics and keys often are not. */
static int fill_template(struct map *map, int which, struct buf *scratch, str *text_out,
                         struct escrow_err *err)
{
    const struct template *template = map->templates[which];
    if (template_fill(template, map->record, &map->event, scratch, text_out, err) < 0)
        return -1;
    if (which == INDEX && template_uses(template) & TEMPLATE_TOPIC &&
        !(template_uses(template) & TEMPLATE_KEY))
        lower_case(scratch->ptr, scratch->len);
    return 0;
}

static bool fill(struct map *map, int which, str *text_out)
{
    struct escrow_err err;
    if (which != ID_PREFIX && set_by_filter(map, which)) {
        *text_out = map->metadata->values[which];
        return true;
    }
    if (!map->templates[which])
        return true;
    if (fill_template(map, which, &map->filled[which], text_out, &err) < 0) {
        err_prepend(&err, "cannot fill in `%s`", template_names[which]);
        return refuse(map, "template", err.text);
    }
    if (text_out->len || which == ID_PREFIX)
        return true;
    *text_out = STR_ABSENT;
    return which != INDEX || refuse(map, "template", "`index` comes out empty");
}

/* It keeps a rebuilt topic's events apart from the old ones at the same offsets. */
static uint64_t id_hash(struct map *map)
{
    const struct record *record = map->record;
    if (!map->id_hash && record->flags & RECORD_EXCERPT) {
        map->id_hash = excerpt_of(record).id_hash;
    } else if (!map->id_hash) {
        uint64_t seed = record->flags & RECORD_TIMELESS ? 0 : (uint64_t)record->time_ms;
        seed = hash_of(record->key, hash_of(record->topic, seed).lo).lo;
        map->id_hash = hash_of(record->value, seed).lo;
    }
    return map->id_hash;
}

static void add_position_id(struct map *map, struct buf *id)
{
    static const char digits[] = "0123456789abcdef";
    const struct record *record = map->record;
    const struct event *event = &map->event;
    uint64_t hash = id_hash(map);
    buf_add_int(id, record->partition);
    buf_add_char(id, '-');
    buf_add_int(id, record->offset);
    buf_add_char(id, '-');
    for (int shift = 60; shift >= 0; shift -= 4)
        buf_add_char(id, digits[hash >> shift & 15]);
    if (event->writes_before) {
        buf_add_char(id, '-');
        buf_add_int(id, event->writes_before);
    }
}

static bool add_own_id(struct map *map, struct buf *id)
{
    const struct event *event = &map->event;
    const struct conf_flow *flow = map->flow;
    struct escrow_err err;
    if (set_by_filter(map, METADATA_ID)) {
        buf_add(id, map->metadata->values[METADATA_ID]);
    } else if (flow->id_from == CONF_ID_POSITION) {
        add_position_id(map, id);
    } else if (flow->id_paths) {
        return key_add_chosen_id(flow, event, id, &err) == 0 || refuse(map, "missing_id", err.text);
    } else if (!event->key.len || (event->json_key && !span_id(event->key, id))) {
        return refuse(map, "missing_id",
                      "the key is null or empty, so the ID would be; give the records keys, or "
                      "choose another `id`");
    } else if (!event->json_key) {
        buf_add(id, event->key);
    }
    return true;
}

static bool find_id(struct map *map)
{
    struct buf *id = &map->id;
    struct escrow_err err;
    str prefix = STR_ABSENT;
    if (!fill(map, ID_PREFIX, &prefix))
        return false;
    id->len = 0;
    buf_add(id, prefix);
    if (!add_own_id(map, id))
        return false;
    if (id->len > MAP_MAX_ID_BYTES) {
        err_format(&err, "the ID has %zu bytes, and the cluster takes at most %d", id->len,
                   MAP_MAX_ID_BYTES);
        return refuse(map, "id_too_long", err.text);
    }
    if (!span_is_utf8(buf_str(id)))
        return refuse(map, "id_not_text",
                      "the ID is not UTF-8; binary keys need a `key_format`, or another `id`");
    map->mapped->id = buf_str(id);
    return true;
}

static bool identify(struct map *map)
{
    struct escrow_err err;
    if (map->topics.shared && topics_admit(&map->topics, map->record->topic, &err) < 0)
        return refuse(map, "shared_index", err.text);
    return (map->late_index || fill(map, INDEX, &map->mapped->index)) && find_id(map) &&
           (map->flow->routed_by == CONF_ROUTED_BY_FIELD ||
            fill(map, ROUTING, &map->mapped->routing));
}

/* A change that stopped short has no identity: under a guessed one it could be superseded. */
static void find_late_index(struct map *map)
{
    struct mapped *mapped = map->mapped;
    if (mapped->verdict != ESCROW_KEEP || !fill(map, INDEX, &mapped->index))
        mapped->index = mapped->id = STR_ABSENT;
}

/* A whole number, in quotes or not, or a time, as its milliseconds. */
static bool find_version(struct map *map)
{
    if (map->flow->by_offset) {
        map->mapped->version = map->record->offset;
        return true;
    }
    const char *field = map->flow->version_field;
    str span = field && map->event.doc ? doc_get(map->event.doc, str_of(field)) : STR_ABSENT;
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
        map->mapped->version = version + map->event.is_delete;
    if (!field || map->mapped->version >= 0 || map->event.is_delete)
        return true;
    struct escrow_err err;
    err_format(&err,
               "the version field %s is missing, or neither a whole number from 0 nor an ISO time",
               field);
    return refuse(map, "missing_version", err.text);
}

/* An event has no ID for filters to read, as one that a shipper sends has none. */
static void apply_filters(struct map *map)
{
    struct mapped *mapped = map->mapped;
    str *place = map->input.place;
    map->input = (struct map_input){mapped->body, {[METADATA_ID] = mapped->id}};
    struct escrow_err ignored;
    for (int i = 0; i < TEMPLATE_COUNT && map->metadata->named; i++)
        if (i != ID_PREFIX && map->metadata->named & 1U << i && map->templates[i] &&
            (fill_template(map, i, &map->offered[i], &place[i], &ignored) < 0 || !place[i].len))
            place[i] = STR_ABSENT;
    mapped->verdict =
        filters_apply_to(&map->filters, map->record, &map->event, place, &map->failure);
    mapped->depends |= filters_depends(&map->filters);
    map->filtered = mapped->verdict == ESCROW_KEEP;
    if (map->filtered && !map->flow->merges)
        mapped->unchanged = filters_unchanged(&map->filters);
}

/* A keyed change is named before the filters, since its delete will not pass through them. */
static void map_event(struct map *map, uint32_t ordinal)
{
    struct mapped *mapped = map->mapped;
    const struct event *event = &map->event;
    /* A compound literal is cleared by an instruction that is slow to start. */
    static const struct mapped blank = {.version = -1};
    *mapped = blank;
    mapped->ordinal = ordinal;
    mapped->is_delete = event->is_delete;
    mapped->unchanged = map->flow->merges ? STR_ABSENT : event->unchanged;
    mapped->depends = map->stamps && map->record->flags & RECORD_TIMELESS ? ESCROW_ON_CLOCK : 0;
    mapped->failure = &map->failure;
    map->filtered = false;
    map->input.body = STR_ABSENT;
    if (!event->is_delete)
        mapped->body = doc_text(event->doc);
    if (!map->keyed && event->is_delete) {
        refuse(map, "unkeyed_delete",
               "a delete names no document when id = \"position\"; use id = \"key\", or drop it in "
               "a rule");
        return;
    }
    if (map->flow->never_deletes && event->is_delete)
        refuse(map, "refused_delete", "the flow has deletes = false; drop this, or remove that");
    bool stopped = map->keyed && (!identify(map) || !find_version(map) || event->is_delete);
    if (map->id_in_body && !stopped)
        doc_remove(event->doc, STR("_id"));
    if (filters_exist(&map->filters) && !stopped && !map->names_only)
        apply_filters(map);
    if (map->late_index)
        find_late_index(map);
    if (stopped)
        return;
    if (mapped->verdict == ESCROW_DROP && map->deletes_dropped) {
        mapped->is_delete = true;
        mapped->body = mapped->unchanged = STR_ABSENT;
    }
    if (!map->keyed && mapped->verdict != ESCROW_DROP)
        identify(map);
    if (map->flow->routed_by == CONF_ROUTED_BY_FIELD && mapped->verdict == ESCROW_KEEP)
        fill(map, ROUTING, &mapped->routing);
    struct escrow_err err;
    if (misread_knows_any(&map->misread) && mapped->verdict == ESCROW_KEEP &&
        misread_check(&map->misread, mapped->index, map->record->value, doc_text(event->doc),
                      &err) < 0)
        refuse(map, "untyped_column", err.text);
    if (mapped->verdict == ESCROW_KEEP && fill(map, PIPELINE, &mapped->pipeline) &&
        (map->filtered || map->id_in_body))
        mapped->body = doc_text(event->doc);
}

size_t map_record(struct map *map, const struct record *record)
{
    map->record = record;
    map->hash = map->id_hash = 0;
    map->decoded = decoder_read(map->decoder, record, &map->count, &map->failure);
    return map->decoded == ESCROW_KEEP ? map->count : map->decoded != ESCROW_WAIT;
}

void map_change(struct map *map, size_t ordinal, struct mapped *mapped_out)
{
    map->mapped = mapped_out;
    if (map->decoded == ESCROW_KEEP) {
        decoder_event(map->decoder, ordinal, &map->event);
        map_event(map, map->record->flags & RECORD_EXCERPT ? excerpt_of(map->record).ordinal
                                                           : (uint32_t)ordinal);
        return;
    }
    assert(map->decoded != ESCROW_WAIT && ordinal == 0);
    *mapped_out = (struct mapped){.verdict = map->decoded, .version = -1, .failure = &map->failure};
    map->filtered = false;
    map->input.body = STR_ABSENT;
    map->event = decoder_failed_key(map->decoder);
    /* With an identity, a later change can supersede it. */
    if (map->decoded == ESCROW_FAIL && !map->late_index)
        identify(map);
}

void map_name(struct map *map, size_t ordinal, struct mapped *mapped_out)
{
    map->names_only = map->deletes_dropped && !map->late_index;
    map_change(map, ordinal, mapped_out);
    /* Where columns are missing, it matters that a filter's drop makes it a delete. */
    bool is_partial = map->names_only && mapped_out->unchanged.ptr;
    map->names_only = false;
    if (is_partial && filters_exist(&map->filters))
        map_change(map, ordinal, mapped_out);
}

uint32_t map_table(const struct map *map)
{
    if (map->record->flags & RECORD_EXCERPT)
        return excerpt_of(map->record).table;
    return (uint32_t)hash_of(decoder_table(map->decoder), hash_of(map->record->topic, 0).lo).lo;
}

uint64_t map_fingerprint(const struct map *map)
{
    const struct conf_flow *flow = map->flow;
    const char *texts[] = {flow->format,  flow->key_format, flow->id_prefix, flow->index,
                           flow->routing, flow->pipeline,   flow->on_drop};
    const json_t *trees[] = {flow->decoder, flow->explode, flow->id, flow->version};
    struct buf text = {0};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        pack_str(&text, str_of(texts[i]));
    for (size_t i = 0; i < COUNT_OF(trees); i++)
        conf_json_text(trees[i] ? trees[i] : json_null(), &text);
    pack_u32(&text, flow->merges << 3 | (flow->avro != NULL) << 2 | flow->format_given << 1 |
                        flow->never_deletes);
    uint64_t hash = hash_of(buf_str(&text), map->filters.pipelines.context.fingerprint).lo;
    buf_free(&text);
    return hash;
}

const struct record *map_kept_record(struct map *map)
{
    return map->count <= MOST_CHANGES_OF_A_KEPT_RECORD ? map->record : map_excerpt(map);
}

const struct record *map_excerpt(struct map *map)
{
    if (map->decoded != ESCROW_KEEP)
        return NULL;
    if (!map->hash)
        map->hash = record_hash(map->record);
    map->excerpt_headers.len = 0;
    buf_add(&map->excerpt_headers, map->record->headers);
    excerpt_pack(&map->excerpt_headers, &(struct excerpt){
                                            .ordinal = map->mapped->ordinal,
                                            .writes_before = map->event.writes_before,
                                            .table = map_table(map),
                                            .is_delete = map->event.is_delete,
                                            .json_key = map->event.json_key,
                                            .hash = map->hash,
                                            .id_hash = id_hash(map),
                                            .key = map->event.key,
                                            .unchanged = map->event.unchanged,
                                        });
    map->excerpt = *map->record;
    map->excerpt.flags |= RECORD_EXCERPT;
    map->excerpt.value = decoder_row(map->decoder, map->mapped->ordinal);
    map->excerpt.headers = buf_str(&map->excerpt_headers);
    return &map->excerpt;
}

void map_resume(struct map *map, const struct record *excerpt)
{
    map_record(map, excerpt);
    assert(map->decoded == ESCROW_KEEP);
    decoder_event(map->decoder, 0, &map->event);
}

size_t map_record_waiting(struct map *map, const struct record *record, int64_t patience_ms,
                          struct escrow_err *err)
{
    enum {
        NAP_MS = 5
    };
    for (int64_t waited_ms = 0; waited_ms <= patience_ms; waited_ms += NAP_MS) {
        size_t count = map_record(map, record);
        if (count)
            return count;
        usleep(NAP_MS * 1000);
    }
    err_format(err, "flow %s: the decoder cannot get a schema; is the registry up?",
               map->flow->name);
    return 0;
}

void map_again(struct map *map, str body, struct mapped *mapped_inout)
{
    struct escrow_err err;
    map->mapped = mapped_inout;
    map->mended.len = 0;
    buf_add(&map->mended, body);
    if (map->event.doc && doc_load(map->event.doc, buf_str(&map->mended), &err) == 0)
        map_event(map, mapped_inout->ordinal);
}

static size_t count_of(str text, size_t at, const char *set)
{
    size_t count = 0;
    while (at + count < text.len && text.ptr[at + count] && strchr(set, text.ptr[at + count]))
        count++;
    return count;
}

bool map_is_position_id(const struct map *map, str id, int32_t *partition_out, int64_t *offset_out)
{
    const char *decimal = "0123456789";
    for (size_t at = 0; at < (map->flow->id_prefix ? id.len : 1); at++) {
        size_t partition = count_of(id, at, decimal), second = at + partition + 1;
        size_t offset = count_of(id, second, decimal), third = second + offset + 1,
               end = third + 16;
        if (!partition || partition > 9 || !offset || offset > 18 || end > id.len ||
            id.ptr[second - 1] != '-' || id.ptr[third - 1] != '-' ||
            count_of(id, third, "0123456789abcdef") != 16)
            continue;
        if (end < id.len &&
            (id.ptr[end] != '-' || end + 1 + count_of(id, end + 1, decimal) < id.len))
            continue;
        *partition_out = (int32_t)strtol(id.ptr + at, NULL, 10);
        *offset_out = strtoll(id.ptr + second, NULL, 10);
        return true;
    }
    return false;
}

bool map_index_of(const struct map *map, str topic, struct buf *index_out)
{
    const struct template *template = map->templates[INDEX];
    struct buf scratch = {0};
    struct escrow_err ignored;
    str index;
    bool fixed = !map_filters_may_set(map, METADATA_INDEX) &&
                 !(template_uses(template) & ~(unsigned)TEMPLATE_TOPIC) &&
                 template_fill(template, &(struct record){.topic = topic}, NULL, &scratch, &index,
                               &ignored) == 0;
    lower_case(scratch.ptr, scratch.len);
    if (fixed)
        buf_add(index_out, index);
    buf_free(&scratch);
    return fixed;
}
