/* Walks the config's table and the option tables together. */
#include "conf/conf.h"

#include <assert.h>
#include <libgen.h>
#include <stdarg.h>

#include "base/mem.h"
#include "base/table.h"
#include "conf/reader.h"
#include "conf/rebuild.h"
#include "conf/sandbox.h"
#include "conf/script.h"

enum {
    MAX_KEYS = 64, /* of one section */
    MAX_FLOWS = 1000,
    MAX_CLUSTER_NAME = 80,
};

void reader_report(struct reader *reader, const char *format, ...)
{
    struct escrow_err what;
    va_list args;
    va_start(args, format);
    vsnprintf(what.text, sizeof what.text, format, args);
    va_end(args);

    /* A key that is missing has no line, but the table that lacks it has. */
    char *key = mem_text(buf_str(&reader->key)), *dot;
    int line;
    while (!(line = script_line(reader->source, key)) && (dot = strrchr(key, '.')))
        *dot = '\0';
    free(key);

    struct buf text = {0};
    buf_printf(&text, line ? "%s:%d: " : "%s: ", reader->conf->path, line);
    buf_add_printable(&text, buf_str(&reader->key));
    err_format(reader->err, "%s%s%s", buf_text(&text), reader->key.len ? ": " : "", what.text);
    buf_free(&text);
}

/* Makes the current key that of a member of the table whose own key is `parent_len` long. */
static void enter(struct reader *reader, size_t parent_len, const char *name)
{
    reader->key.len = parent_len;
    buf_printf(&reader->key, "%s%.80s", parent_len ? "." : "", name);
}

static size_t list_keys(const struct conf_section *section, const char *keys_out[MAX_KEYS])
{
    size_t count = 0;
    for (const struct conf_option *option = section->options; option->key; option++) {
        assert(count < MAX_KEYS);
        keys_out[count++] = option->key;
    }
    for (const struct conf_section *inner = section->sections; inner && inner->key; inner++) {
        assert(count < MAX_KEYS);
        keys_out[count++] = inner->key;
    }
    return count;
}

static bool has_key(const struct conf_section *section, const char *name)
{
    const char *keys[MAX_KEYS];
    size_t count = list_keys(section, keys);
    return strcmp(conf_nearest(name, keys, count), name) == 0;
}

/* The section, from this one down, in which a misplaced key would be right. */
static const struct conf_section *home_of(const struct conf_section *section, const char *name)
{
    const struct conf_section *home = has_key(section, name) ? section : NULL;
    for (const struct conf_section *inner = section->sections; !home && inner && inner->key;
         inner++)
        home = home_of(inner, name);
    return home;
}

static int check_keys(struct reader *reader, const struct conf_section *section,
                      const json_t *table)
{
    const char *name, *keys[MAX_KEYS];
    json_t *value;
    if (table && !json_is_object(table))
        return reader_fail(reader, "must be a table of options, such as { %s = ... }",
                           section->options->key);
    json_object_foreach((json_t *)table, name, value)
    {
        if (has_key(section, name))
            continue;
        if (strcmp(name, "1") == 0)
            return reader_fail(reader, "holds a value without a name; write name = value");
        const struct conf_section *home = home_of(section, name);
        home = home ? home : home_of(&conf_top, name);
        const char *nearest = conf_nearest(name, keys, list_keys(section, keys));
        enter(reader, reader->key.len, name);
        if (!home && logstash_setting(name))
            return reader_fail(reader, "is Logstash's name; here it is %s", logstash_setting(name));
        if (!home)
            return reader_fail(reader, "unknown option; did you mean `%s`?", nearest);
        return reader_fail(reader, "unknown option here; move it to %s, or did you mean `%s`?",
                           *home->key ? home->key : "the top level", nearest);
    }
    return 0;
}

static const json_t *member(const json_t *table, const char *key)
{
    const json_t *value = json_object_get(table, key);
    return json_is_null(value) ? NULL : value;
}

static int read_section(struct reader *reader, const struct conf_section *section,
                        const json_t *table, char *target);

static int read_flows(struct reader *reader, const struct conf_section *section, const json_t *list)
{
    struct conf *conf = reader->conf;
    if (list && !json_is_array(list) && (!json_is_object(list) || json_object_size(list)))
        return reader_fail(reader, "must be a list of flows: flows = { { name = ... }, ... }");
    if (json_array_size(list) > MAX_FLOWS)
        return reader_fail(reader, "holds more than %d flows", MAX_FLOWS);
    conf->flow_count = json_array_size(list);
    conf->flows = mem_zalloc(conf->flow_count, sizeof *conf->flows);
    size_t key_len = reader->key.len;
    for (size_t i = 0; i < conf->flow_count; i++) {
        reader->key.len = key_len;
        buf_printf(&reader->key, "[%zu]", i + 1);
        if (read_section(reader, section, json_array_get(list, i), (char *)&conf->flows[i]) < 0)
            return -1;
    }
    return 0;
}

static int read_clusters(struct reader *reader, const struct conf_section *section,
                         const json_t *table)
{
    struct conf *conf = reader->conf;
    size_t key_len = reader->key.len;
    const char *name;
    json_t *value;
    if (table && (!json_is_object(table) || json_object_get(table, "urls")))
        return reader_fail(reader, "must name each cluster: clusters = { next = { urls = ... } }");
    conf->clusters = mem_zalloc(json_object_size(table), sizeof *conf->clusters);
    json_object_foreach((json_t *)table, name, value)
    {
        struct conf_elastic *cluster = &conf->clusters[conf->cluster_count++];
        enter(reader, key_len, name);
        if (!*name || name[strspn(name, CONF_NAME_BYTES)] || strlen(name) > MAX_CLUSTER_NAME)
            return reader_fail(reader, "a name has at most %d letters, digits, `.`, `_` and `-`",
                               MAX_CLUSTER_NAME);
        cluster->key = mem_text(buf_str(&reader->key));
        if (read_section(reader, section, value, (char *)cluster) < 0 ||
            cluster_check(reader, cluster, value) < 0)
            return -1;
        reader->key.len = 0;
        buf_add(&reader->key, str_of(section->key));
    }
    return 0;
}

static int read_section(struct reader *reader, const struct conf_section *section,
                        const json_t *table, char *target)
{
    size_t key_len = reader->key.len;
    if (check_keys(reader, section, table) < 0)
        return -1;
    for (const struct conf_option *option = section->options; option->key; option++) {
        enter(reader, key_len, option->key);
        if (value_read(reader, option, member(table, option->key), target + option->offset) < 0)
            return -1;
    }
    for (const struct conf_section *inner = section->sections; inner && inner->key; inner++) {
        const json_t *value = member(table, inner->key);
        char *field = target + inner->offset;
        if (inner->holding == CONF_OPTIONAL && !value)
            continue;
        if (inner->holding == CONF_OPTIONAL) {
            void *made = mem_zalloc(1, inner->size);
            *(void **)field = made;
            field = made;
        }
        enter(reader, key_len, inner->key);
        if ((inner->holding == CONF_FLOWS      ? read_flows(reader, inner, value)
             : inner->holding == CONF_CLUSTERS ? read_clusters(reader, inner, value)
                                               : read_section(reader, inner, value, field)) < 0)
            return -1;
    }
    return 0;
}

static void free_section(struct conf *conf, const struct conf_section *section, char *target)
{
    for (const struct conf_option *option = section->options; option->key; option++)
        value_free(option, target + option->offset);
    for (const struct conf_section *inner = section->sections; inner && inner->key; inner++) {
        char *field = target + inner->offset;
        if (inner->holding == CONF_ALWAYS) {
            free_section(conf, inner, field);
        } else if (inner->holding == CONF_FLOWS) {
            for (size_t i = 0; i < conf->flow_count; i++) {
                free_section(conf, inner, (char *)&conf->flows[i]);
                free(conf->flows[i].pinned);
            }
            free(conf->flows);
            conf->flows = NULL;
            conf->flow_count = 0;
        } else if (inner->holding == CONF_CLUSTERS) {
            for (size_t i = 0; i < conf->cluster_count; i++) {
                free_section(conf, inner, (char *)&conf->clusters[i]);
                free(conf->clusters[i].key);
            }
            free(conf->clusters);
        } else {
            void *made = *(void **)field;
            if (made)
                free_section(conf, inner, made);
            free(made);
        }
    }
}

struct conf *conf_hold(const struct conf *conf)
{
    struct conf *held = (struct conf *)conf;
    held->holders++;
    return held;
}

void conf_free(struct conf **conf_inout)
{
    struct conf *conf = *conf_inout;
    *conf_inout = NULL;
    if (!conf || --conf->holders > 0)
        return;
    free_section(conf, &conf_top, (char *)conf);
    free(conf->elastic.key);
    free(conf->path);
    free(conf->dir);
    free(conf);
}

uint64_t reader_hash(json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS);
    uint64_t hash = hash_of(str_of(text), 0).lo;
    free(text);
    json_decref(value);
    return hash;
}

static void hash_settings(struct conf *conf, const json_t *table)
{
    conf->fixed = reader_hash(json_pack("[O?, O?, O?, O?, O?, O?]", member(table, "ledger"),
                                        member(table, "rules"), member(table, "log_format"),
                                        member(table, "monitor"), member(table, "proxy"),
                                        conf->proxy ? member(table, "elastic") : NULL));
    for (size_t i = 0; i < conf->flow_count; i++)
        conf->flows[i].settings = reader_hash(json_pack(
            "[O, I, O?, O?, O?]", json_array_get(member(table, "flows"), i),
            (json_int_t)conf_cluster_of(conf, &conf->flows[i])->settings,
            member(table, "plugin_dirs"), member(table, "geoip_dirs"), member(table, "threads")));
}

static struct conf *read_table(const char *path, const char *dir, str source, const json_t *table,
                               struct escrow_err *err)
{
    struct conf *conf = mem_zalloc(1, sizeof *conf);
    struct reader reader = {.conf = conf, .source = source, .err = err};
    conf->path = mem_text(str_of(path));
    conf->dir = mem_text(str_of(dir));
    conf->elastic.key = mem_text(STR("elastic"));
    conf->holders = 1;
    if (read_section(&reader, &conf_top, table, (char *)conf) < 0 ||
        cluster_check(&reader, &conf->elastic, member(table, "elastic")) < 0 ||
        cross_check(&reader, table) < 0)
        conf_free(&conf);
    else
        hash_settings(conf, table);
    buf_free(&reader.key);
    return conf;
}

/* Only the file says where the ledger is, and so whether a rebuild adds flows to it. */
static struct conf *read_script(const char *path, const char *dir, str source,
                                struct escrow_err *err)
{
    json_t *table = script_run(path, dir, source, err);
    if (!table && logstash_is_pipeline(source))
        err_format(err,
                   "%s looks like a Logstash pipeline, and a config is Lua; logstash.md in the "
                   "manual shows how each part is written",
                   path);
    struct conf *conf = table ? read_table(path, dir, source, table, err) : NULL;
    json_t *rebuilds = conf ? rebuild_add_twins(conf, json_object_get(table, "flows"), err) : NULL;
    if (!rebuilds || json_array_size(rebuilds))
        conf_free(&conf);
    if (json_array_size(rebuilds) && (conf = read_table(path, dir, source, table, err)))
        rebuild_link_twins(conf, rebuilds);
    json_decref(rebuilds);
    json_decref(table);
    return conf;
}

/* From `table`, or else from what `source` returns. */
static struct conf *read_conf(const char *path, const char *dir, str source, const json_t *table,
                              struct escrow_err *err)
{
    char *real = realpath(dir, NULL);
    if (!real) {
        err_format(err, "%s: %m", dir);
        return NULL;
    }
    struct conf *conf =
        table ? read_table(path, real, source, table, err) : read_script(path, real, source, err);
    free(real);
    return conf;
}

struct conf *conf_from_text(const char *path, str source, struct escrow_err *err)
{
    char *copy = mem_text(str_of(path));
    struct conf *conf = read_conf(path, dirname(copy), source, NULL, err);
    free(copy);
    if (conf)
        conf->has_file = true;
    return conf;
}

struct conf *conf_load(const char *path, struct escrow_err *err)
{
    struct buf source = {0};
    struct conf *conf = NULL;
    if (buf_add_file(&source, path, SANDBOX_MAX_SOURCE_BYTES, err) == 0)
        conf = conf_from_text(path, buf_str(&source), err);
    buf_free(&source);
    return conf;
}

struct conf *conf_from_json(const json_t *table, struct escrow_err *err)
{
    return read_conf("the command line", ".", STR(""), table, err);
}

const struct conf_flow *conf_flow_named(const struct conf *conf, const char *name,
                                        struct escrow_err *err)
{
    const char *names[MAX_FLOWS];
    for (size_t i = 0; i < conf->flow_count; i++) {
        names[i] = conf->flows[i].name;
        if (name ? strcmp(name, names[i]) == 0 : conf->flow_count == 1)
            return &conf->flows[i];
    }
    if (!conf->flow_count)
        err_format(err, "%s has no flows", conf->path);
    else if (name)
        err_format(err, "%s has no flow \"%s\"; did you mean \"%s\"?", conf->path, name,
                   conf_nearest(name, names, conf->flow_count));
    else
        err_format(err, "%s has %zu flows; name one, such as \"%s\"", conf->path, conf->flow_count,
                   conf->flows[0].name);
    return NULL;
}

const char *conf_flow_topic(const struct conf_flow *flow, size_t which)
{
    const struct conf_sql *sql = flow->sql;
    if (flow->kafka)
        return which < flow->kafka->topics.count ? flow->kafka->topics.items[which] : NULL;
    if (sql && json_array_size(sql->tables)) {
        const json_t *table = json_array_get(sql->tables, which);
        const json_t *name = member(table, "name") ? member(table, "name") : member(table, "table");
        return json_string_value(name ? name : table);
    }
    if (which > 0)
        return NULL;
    if (sql)
        return sql->name ? sql->name : sql->table ? sql->table : flow->name;
    return strcmp(flow->file, "-") == 0 ? "stdin" : strrchr(flow->file, '/') + 1;
}

const char *conf_flow_index(const struct conf_flow *flow)
{
    const char *name = flow->index;
    if (strcmp(name, "{topic}") != 0)
        return strchr(name, '{') ? NULL : name;
    name = conf_flow_topic(flow, 1) ? NULL : conf_flow_topic(flow, 0);
    return name && !strpbrk(name, "^ABCDEFGHIJKLMNOPQRSTUVWXYZ") ? name : NULL;
}
