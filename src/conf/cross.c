/* Checks across options: what is valid piece by piece, but would lose or overwrite data. */
#include <regex.h>
#include <strings.h>

#include "base/mem.h"
#include "conf/reader.h"

#define TOPIC "{topic}"

/* Where one topic, pattern, table or file of a keyed flow writes. */
struct writer {
    struct conf_flow *flow;
    const char *topic;
    bool is_pattern;
    char *index, *prefix; /* with {topic} filled in, unless it is a pattern */
};

/* Makes `key` current; it is one of `flow`, unless that is NULL. */
static struct reader *at(struct reader *reader, const struct conf_flow *flow, const char *key)
{
    reader->key.len = 0;
    if (flow)
        buf_printf(&reader->key, "flows[%td]%s", flow - reader->conf->flows + 1, *key ? "." : "");
    buf_add(&reader->key, str_of(key));
    return reader;
}

/* The path in { field = "path" }, or NULL. */
static const char *field_of(const json_t *value)
{
    const char *path = json_string_value(json_object_get(value, "field"));
    return path && *path && json_object_size(value) == 1 ? path : NULL;
}

/* Whether `id` is { NAME = "path" }, or the same with a list of paths. */
static bool take_id_paths(struct conf_flow *flow, const char *name)
{
    flow->id_paths = json_object_size(flow->id) == 1 ? json_object_get(flow->id, name) : NULL;
    bool fits = conf_id_path_count(flow) > 0;
    for (size_t i = 0; fits && i < conf_id_path_count(flow); i++)
        fits = str_of(conf_id_path(flow, i)).len > 0;
    return fits;
}

static bool has_keys_inside(const struct conf_flow *flow)
{
    return !strcmp(flow->format, "maxwell") || !strcmp(flow->format, "wal2json") ||
           !strcmp(flow->format, "canal");
}

static int settle_formats(struct reader *reader, struct conf_flow *flow, const json_t *table)
{
    flow->format_given = json_object_get(table, "format");
    if (flow->avro && flow->registry)
        return reader_fail(at(reader, flow, "avro"), "is another name for `registry`; remove one");
    if (flow->registry)
        flow->avro = json_incref(flow->registry);
    at(reader, flow, "key_format");
    if (flow->key_format && (!flow->kafka || has_keys_inside(flow)))
        return reader_fail(reader, "has no meaning here, since the IDs come from no Kafka key; "
                                   "remove it");
    if (str_is(str_of(flow->key_format), "registry") && !flow->avro)
        return reader_fail(reader, "needs the flow's registry = { url = \"...\" }");
    return 0;
}

static int settle_id(struct reader *reader, struct conf_flow *flow)
{
    str word = str_of(json_string_value(flow->id));
    at(reader, flow, "id");
    if (flow->file && !has_keys_inside(flow) && (!flow->id || str_is(word, "key")))
        return reader_fail(reader, "a file's lines have no key: write id = { field = \"...\" } if "
                                   "a field names each document, or id = \"position\" if each "
                                   "line is an event of its own");
    if (!flow->id && !flow->sql &&
        (!strcmp(flow->format, "json") || !strcmp(flow->format, "connect")))
        return reader_fail(reader,
                           "is required, since a Kafka key may or may not name a document, and a "
                           "wrong guess overwrites events: write id = \"key\" if the last record "
                           "of a key is its document, id = \"position\" if each record is an "
                           "event of its own, or id = { field = \"...\" }");
    if (take_id_paths(flow, "field")) {
        flow->id_from = CONF_ID_FIELD;
        flow->id_field = conf_id_path(flow, 0);
    } else if (take_id_paths(flow, "key")) {
        if (!flow->kafka || has_keys_inside(flow))
            return reader_fail(reader, "{ key = ... } chooses from a Kafka key, which names no "
                                       "document here; write { field = ... }");
    } else if (str_is(word, "position")) {
        flow->id_from = CONF_ID_POSITION;
    } else if (flow->id && !str_is(word, "key")) {
        return reader_fail(reader, "must be \"key\", \"position\" or { field = \"path\" }, or "
                                   "{ key = \"path\" }; both take a list of paths too");
    }

    at(reader, flow, "version");
    flow->by_offset = str_is(str_of(json_string_value(flow->version)), "offset");
    flow->version_field = flow->by_offset ? "" : field_of(flow->version);
    if (flow->version && !flow->version_field)
        return reader_fail(reader, "must be { field = \"path\" }, or \"offset\"");
    if (flow->by_offset && (!flow->kafka || flow->shared_index))
        return reader_fail(reader, "offsets order only one Kafka partition's changes, so this "
                                   "needs `kafka`, and no `shared_index`");
    if (flow->version && !conf_flow_keyed(flow))
        return reader_fail(reader, "with id = \"position\" a document is written once and has no "
                                   "versions; remove this, or take the ID from a key or field");
    return 0;
}

static int settle_import(struct reader *reader, struct conf_flow *flow, const json_t *table)
{
    static const char *const allowed[] = {"name", "mode", "kafka", "file", "memory"};
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)table, key, value)
    {
        if (strcmp(key, conf_nearest(key, allowed, COUNT_OF(allowed))) != 0)
            return reader_fail(at(reader, flow, key),
                               "has no meaning with mode = \"import\", where each record is an "
                               "exchange that names its own documents; remove it");
    }
    flow->imports = true;
    flow->id_from = CONF_ID_POSITION;
    return 0;
}

static void keep_on_drop_by_default(struct conf_flow *flow, const json_t *table)
{
    if (json_object_get(table, "on_drop"))
        return;
    free(flow->on_drop);
    flow->on_drop = mem_text(STR("keep"));
}

static int settle_watch(struct reader *reader, struct conf_flow *flow, const json_t *table)
{
    if (strcmp(flow->mode, "watch") != 0)
        return flow->watch ? reader_fail(at(reader, flow, "watch"),
                                         "needs mode = \"watch\"; as it is, this flow would send "
                                         "every change itself")
                           : 0;
    if (!flow->kafka)
        return reader_fail(at(reader, flow, "mode"),
                           "a watch flow reads the shipper's topic, so its source must be `kafka`");
    if (!flow->watch)
        return reader_fail(at(reader, flow, "watch"),
                           "is required: write watch = { group = \"...\" } with the shipper's "
                           "consumer group, whose offsets tell lagging from missing");
    if (strcmp(flow->watch->group, flow->kafka->group) == 0)
        return reader_fail(at(reader, flow, "kafka.group"),
                           "is the shipper's group, so escrow would take its partitions away; "
                           "remove this, or name a group of escrow's own");
    if (!conf_flow_keyed(flow))
        return reader_fail(at(reader, flow, "id"),
                           "a watch flow knows a change's acknowledgement by its ID, which no "
                           "other shipper makes from the position as escrow does; have the "
                           "shipper send the key or a field as the ID, and name that here");
    keep_on_drop_by_default(flow, table);
    return 0;
}

static int settle_deletes(struct reader *reader, struct conf_flow *flow, const json_t *table)
{
    if (flow->deletes)
        return 0;
    if (flow->sql)
        return reader_fail(at(reader, flow, "deletes"), "for a table, move it into `sql`");
    keep_on_drop_by_default(flow, table);
    if (strcmp(flow->on_drop, "keep") != 0)
        return reader_fail(at(reader, flow, "on_drop"), "contradicts deletes = false; remove one");
    flow->never_deletes = conf_flow_keyed(flow);
    return 0;
}

static bool is_id_path(const struct conf_flow *flow, str path)
{
    for (size_t i = 0; i < conf_id_path_count(flow); i++)
        if (str_is(path, conf_id_path(flow, i)))
            return true;
    return false;
}

static int settle_routing(struct reader *reader, struct conf_flow *flow)
{
    for (const char *rest = conf_flow_keyed(flow) ? flow->routing : NULL;
         rest && (rest = strchr(rest, '{')); rest += 1 + (rest[1] == '{')) {
        str path = {rest + 1, strcspn(rest + 1, "}")}, kind = str_cut(&path, ':');
        if (str_is(kind, "field") || str_is(kind, "header") || str_is(kind, "date"))
            flow->routed_by = CONF_ROUTED_BY_FIELD;
        else if (str_is(kind, "key") && flow->id_paths && !is_id_path(flow, path) &&
                 !flow->routed_by && !flow->merges && !flow->watch)
            flow->routed_by = CONF_ROUTED_BY_KEY;
    }
    const char *other = flow->merges    ? "write = \"merge\""
                        : flow->watch   ? "mode = \"watch\""
                        : flow->version ? "`version`"
                                        : NULL;
    if (flow->routed_by != CONF_ROUTED_BY_FIELD || !other)
        return 0;
    return reader_fail(at(reader, flow, "routing"),
                       "with %s escrow cannot move a document whose routing changes; remove that, "
                       "or take the routing from the key, as in {key:tenant}",
                       other);
}

/* librdkafka reads a topic that starts with ^ as a POSIX extended regular expression. */
static bool covers(const char *pattern, const char *topic)
{
    regex_t regex;
    if (strcmp(pattern, topic) == 0)
        return true;
    if (*pattern != '^' || *topic == '^' || regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        return false;
    bool found = regexec(&regex, topic, 0, NULL, 0) == 0;
    regfree(&regex);
    return found;
}

static int check_dead_letters(struct reader *reader, struct conf_flow *flow)
{
    const struct conf_dead_letters *letters = flow->dead_letters;
    const char *topic;
    if (!letters)
        return 0;
    at(reader, flow, "dead_letters");
    if (!letters->topic == !letters->index)
        return reader_fail(reader, "needs exactly one of `topic` and `index`");
    if (letters->topic && !flow->kafka)
        return reader_fail(reader, "only a Kafka flow has brokers for a `topic`; give an `index`");
    if (flow->watch)
        return reader_fail(reader,
                           "a watch flow keeps what it holds until the shipper's ack comes");
    bool is_own = letters->index && strcmp(letters->index, flow->index) == 0;
    for (size_t i = 0; letters->topic && (topic = conf_flow_topic(flow, i)); i++)
        is_own |= covers(topic, letters->topic);
    return is_own ? reader_fail(reader, "is the flow's own topic or index; name another") : 0;
}

static int settle_merge(struct reader *reader, struct conf_flow *flow, const json_t *table)
{
    flow->merges = strcmp(flow->write, "merge") == 0;
    if (!flow->merges)
        return flow->fields.count || flow->owns_document
                   ? reader_fail(at(reader, flow, flow->owns_document ? "owns_document" : "fields"),
                                 "needs write = \"merge\"")
                   : 0;
    at(reader, flow, "write");
    if (!conf_flow_keyed(flow) || flow->never_deletes || strcmp(flow->mode, "deliver") != 0)
        return reader_fail(
            reader, "only a flow that delivers keyed documents, with their deletes, can merge");
    if (flow->version || flow->pipeline || flow->shared_index)
        return reader_fail(reader,
                           "a merge has no version and passes no ingest pipeline, and its flows "
                           "share the index anyway; remove `%s`",
                           flow->version    ? "version"
                           : flow->pipeline ? "pipeline"
                                            : "shared_index");
    if (flow->verify)
        flow->verify->incremental = false;
    keep_on_drop_by_default(flow, table);
    return 0;
}

static int check_multiline(struct reader *reader, const struct conf_flow *flow)
{
    const struct conf_multiline *multiline = flow->multiline;
    if (!multiline)
        return 0;
    at(reader, flow, "multiline");
    if (!!multiline->starts + !!multiline->continues + !!multiline->ends != 1)
        return reader_fail(reader, "needs exactly one of `starts`, `continues` and `ends`");
    if (flow->sql || flow->avro || conf_flow_keyed(flow))
        return reader_fail(reader, "joins lines of text into events, so it needs id = \"position\" "
                                   "and no `sql` or `registry`");
    return 0;
}

static int settle_cluster(struct reader *reader, struct conf_flow *flow)
{
    const struct conf *conf = reader->conf;
    if (!flow->cluster)
        return 0;
    at(reader, flow, "cluster");
    if (strcmp(flow->mode, "deliver") != 0)
        return reader_fail(reader,
                           "the proxy and imports are of the cluster in `elastic`; remove this");
    for (size_t i = 0; i < conf->cluster_count; i++)
        if (strcmp(strchr(conf->clusters[i].key, '.') + 1, flow->cluster) == 0)
            flow->elastic = &conf->clusters[i];
    return flow->elastic ? 0
                         : reader_fail(reader, "`clusters` has none of that name; add it there");
}

static int settle_flow(struct reader *reader, struct conf_flow *flow, const json_t *table)
{
    at(reader, flow, "name");
    if (flow->name[strspn(flow->name, CONF_NAME_BYTES)] || *flow->name == '.' ||
        strlen(flow->name) > 100)
        return reader_fail(reader, "must be at most 100 letters, digits, `.`, `_` and `-`, and "
                                   "not start with `.`");
    if (strcmp(flow->name, "proxy") == 0)
        return reader_fail(reader, "\"proxy\" is the name of the proxy's own flow; choose another");
    int sources = !!flow->kafka + !!flow->sql + !!flow->file;
    if (sources != 1)
        return reader_fail(at(reader, flow, ""),
                           "has %s; give exactly one of `kafka`, `sql`, `file`",
                           sources ? "several sources" : "no source");
    if (flow->kafka && !flow->kafka->group)
        flow->kafka->group = mem_printf("escrow-%s", flow->name);
    struct conf_kafka *changes = flow->sql && flow->sql->changes ? flow->sql->changes->kafka : NULL;
    if (changes && !changes->group)
        changes->group = mem_printf("escrow-%s", flow->name);
    if (settle_cluster(reader, flow) < 0)
        return -1;
    if (strcmp(flow->mode, "import") == 0)
        return settle_import(reader, flow, table);
    if (flow->file && !json_is_string(json_object_get(table, "index")))
        return reader_fail(at(reader, flow, "index"),
                           "is required, since a file has no topic to name the index after");
    if (settle_formats(reader, flow, table) < 0 || settle_id(reader, flow) < 0 ||
        settle_deletes(reader, flow, table) < 0 || settle_merge(reader, flow, table) < 0 ||
        check_multiline(reader, flow) < 0 || check_dead_letters(reader, flow) < 0)
        return -1;
    return settle_watch(reader, flow, table) < 0 ? -1 : settle_routing(reader, flow);
}

static const char *topic_in_common(const struct conf_kafka *a, const struct conf_kafka *b)
{
    if (!a || !b || strcmp(a->group, b->group) != 0 || strcmp(a->brokers, b->brokers) != 0)
        return NULL;
    for (size_t i = 0; i < a->topics.count; i++) {
        for (size_t j = 0; j < b->topics.count; j++) {
            if (covers(a->topics.items[i], b->topics.items[j]))
                return b->topics.items[j];
            if (covers(b->topics.items[j], a->topics.items[i]))
                return a->topics.items[i];
        }
    }
    return NULL;
}

static int check_pair(struct reader *reader, const struct conf_flow *earlier,
                      const struct conf_flow *flow)
{
    if (strcmp(earlier->name, flow->name) == 0)
        return reader_fail(at(reader, flow, "name"), "another flow is named \"%s\" too",
                           flow->name);
    if (str_is(str_of(earlier->file), "-") && str_is(str_of(flow->file), "-"))
        return reader_fail(at(reader, flow, "file"), "flow \"%s\" reads standard input already",
                           earlier->name);
    const char *topic = topic_in_common(earlier->kafka, flow->kafka);
    if (topic)
        return reader_fail(at(reader, flow, "kafka.group"),
                           "flow \"%s\" reads \"%s\" in the same group, so each would get only "
                           "some partitions; give each flow its own group",
                           earlier->name, topic);
    return 0;
}

static char *fill_topic(const char *template, const char *topic)
{
    struct buf out = {0};
    for (const char *found; (found = strstr(template, TOPIC)); template = found + strlen(TOPIC))
        buf_printf(&out, "%.*s%s", (int)(found - template), template, topic);
    buf_add(&out, str_of(template));
    buf_text(&out);
    return out.ptr;
}

static void add_writers(struct buf *writers, struct conf_flow *flow)
{
    struct writer writer = {.flow = flow};
    for (size_t i = 0; (writer.topic = conf_flow_topic(flow, i)); i++) {
        writer.is_pattern = flow->kafka && *writer.topic == '^';
        const char *topic = writer.is_pattern ? TOPIC : writer.topic;
        writer.index = fill_topic(flow->index, topic);
        writer.prefix = fill_topic(flow->id_prefix ? flow->id_prefix : "", topic);
        buf_add(writers, (str){(const char *)&writer, sizeof writer});
    }
}

/* Whether `a`, or a topic that its pattern covers, writes to the index of `b`. */
static bool reaches(const struct writer *a, const struct writer *b)
{
    const char *hole = strstr(a->index, TOPIC);
    if (!hole || strstr(b->index, TOPIC))
        return strcasecmp(a->index, b->index) == 0 && (!hole || covers(a->topic, b->topic));
    size_t lead = (size_t)(hole - a->index), fixed = strlen(a->index) - strlen(TOPIC);
    if (strlen(b->index) <= fixed)
        return false;
    char *topic = mem_text((str){b->index + lead, strlen(b->index) - fixed});
    char *index = fill_topic(a->index, topic);
    bool found = strcasecmp(index, b->index) == 0 && covers(a->topic, topic);
    free(index);
    free(topic);
    return found;
}

/* `a` and `b` are one and the same for the topics within a pattern. */
static bool collide(const struct writer *a, const struct writer *b)
{
    if (((a->flow->shared_index || b->flow->shared_index) && !a->flow->merges &&
         !b->flow->merges) ||
        a->flow->elastic != b->flow->elastic)
        return false;
    if (a->flow == b->flow && (a->is_pattern || b->is_pattern)) {
        const char *hole = a->flow->id_prefix ? strstr(a->flow->id_prefix, TOPIC) : NULL;
        return !strstr(a->flow->index, TOPIC) && !(hole && hole[strlen(TOPIC)]);
    }
    if (a->flow == b->flow && strcmp(a->topic, b->topic) == 0)
        return false;
    /* With the prefixes "t1" and "t", the keys "2" and "12" would make one ID. */
    str x = str_of(a->prefix), y = str_of(b->prefix);
    return (str_starts(x, y) || str_starts(y, x)) && (reaches(a, b) || reaches(b, a));
}

static int settle_sharing(struct reader *reader, const struct writer *a, const struct writer *b)
{
    at(reader, b->flow, "index");
    if (a->flow->merges != b->flow->merges)
        return reader_fail(reader,
                           "flows \"%s\" and \"%s\" share documents, and the one that does not "
                           "merge would wipe the other's fields; set write = \"merge\" in both",
                           a->flow->name, b->flow->name);
    if (a->flow->merges && a->flow == b->flow)
        return reader_fail(reader, "nothing orders the merges of several topics or tables into one "
                                   "document; give each a flow of its own");
    if (a->flow->owns_document && b->flow->owns_document)
        return reader_fail(
            reader, "flows \"%s\" and \"%s\" both own its documents; remove one `owns_document`",
            a->flow->name, b->flow->name);
    if (a->flow->merges) {
        a->flow->has_owner |= b->flow->owns_document;
        b->flow->has_owner |= a->flow->owns_document;
        return 0;
    }
    if (a->flow == b->flow)
        return reader_fail(reader,
                           "several %s write keyed documents to \"%s\", where equal keys would "
                           "overwrite each other; put {topic} in `index`, or set id_prefix = "
                           "\"{topic}:\", or shared_index = true if that is meant",
                           b->flow->sql ? "tables" : "topics", b->index);
    return reader_fail(reader,
                       "flows \"%s\" and \"%s\" both write keyed documents to \"%s\", where equal "
                       "keys would overwrite each other; give each an `id_prefix` that does not "
                       "start the other's, or set write = \"merge\" in both, or shared_index = "
                       "true if that is meant",
                       a->flow->name, b->flow->name, b->is_pattern ? a->index : b->index);
}

static int check_shared_indices(struct reader *reader)
{
    struct buf list = {0};
    for (size_t i = 0; i < reader->conf->flow_count; i++)
        if (conf_flow_keyed(&reader->conf->flows[i]))
            add_writers(&list, &reader->conf->flows[i]);
    struct writer *writers = (struct writer *)list.ptr;
    size_t count = list.len / sizeof *writers;
    int result = 0;
    for (size_t j = 0; j < count && result == 0; j++)
        for (size_t i = 0; i <= j && result == 0; i++)
            if (collide(&writers[i], &writers[j]))
                result = settle_sharing(reader, &writers[i], &writers[j]);
    for (size_t i = 0; i < count; i++) {
        free(writers[i].index);
        free(writers[i].prefix);
    }
    buf_free(&list);
    return result;
}

int cross_check(struct reader *reader, const json_t *table)
{
    struct conf *conf = reader->conf;
    if (conf->proxy && conf->proxy->observe && strcmp(conf->proxy->answer_held, "error") != 0)
        return reader_fail(at(reader, NULL, "proxy.answer_held"),
                           "contradicts observe = true; remove one");
    for (size_t j = 0; j < conf->flow_count; j++) {
        const json_t *written = json_array_get(json_object_get(table, "flows"), j);
        if (settle_flow(reader, &conf->flows[j], written) < 0)
            return -1;
        for (size_t i = 0; i < j; i++)
            if (check_pair(reader, &conf->flows[i], &conf->flows[j]) < 0)
                return -1;
    }
    return check_shared_indices(reader);
}
