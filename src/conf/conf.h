/* The config: one Lua table, checked against the option tables (*.def) and read into structs. */
#ifndef CONF_CONF_H
#define CONF_CONF_H

#include <jansson.h>
#include <stdint.h>

#include "base/buf.h"

#define CONF_NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

struct conf_strings {
    char **items;
    size_t count;
};

void conf_strings_add(struct conf_strings *list, str text);
/* Adds a column's name, or a list of them. */
int conf_strings_read(struct conf_strings *list, const json_t *value, struct escrow_err *err);
void conf_strings_free(struct conf_strings *list);

/* The C type of each option type. An unset option without a default is zero or NULL. */
typedef char *conf_STRING;
typedef char *conf_SECRET; /* never printed */
typedef char *conf_CHOICE; /* `least` lists the choices, separated by | */
typedef char *conf_PATH;   /* absolute, unless it is "-" */
typedef bool conf_BOOL;
typedef int64_t conf_INT;
typedef int64_t conf_SIZE;                /* bytes, or "5MiB" */
typedef int64_t conf_DURATION;            /* seconds, or "100ms"; held in milliseconds */
typedef struct conf_strings conf_STRINGS; /* a list, or one string */
typedef struct conf_strings conf_PATHS;
typedef json_t *conf_MAP; /* an object of strings; never printed */
/* Any Lua value, keys sorted. { "x", a = 1 } becomes {"1": "x", "a": 1}, and {} an object. */
typedef json_t *conf_JSON;

#define OPTION(field, key, type, initial, least, most, description) conf_##type field;

struct conf_ledger {
#include "conf/ledger.def"
};

struct conf_elastic {
#include "conf/elastic.def"
    char *key;         /* "elastic", or "clusters.NAME" */
    uint64_t settings; /* a hash of what the file says of it */
};

struct conf_kafka {
#include "conf/kafka.def"
};

struct conf_changes {
#include "conf/changes.def"
    struct conf_kafka *kafka; /* or NULL */
};

struct conf_sql {
#include "conf/sql.def"
    struct conf_changes *changes; /* or NULL */
};

struct conf_verify {
#include "conf/verify.def"
};

struct conf_watch {
#include "conf/watch.def"
};

struct conf_dead_letters {
#include "conf/dead_letters.def"
};

struct conf_multiline {
#include "conf/multiline.def"
};

struct conf_proxy {
#include "conf/proxy.def"
};

struct conf_monitor {
#include "conf/monitor.def"
};

enum conf_id {
    CONF_ID_KEY,
    CONF_ID_POSITION,
    CONF_ID_FIELD
};

/* What a keyed flow's routing depends on, beyond the ID. */
enum conf_routing {
    CONF_ROUTED_BY_ID,
    CONF_ROUTED_BY_KEY,   /* one ID may have several keys, each with a place of its own */
    CONF_ROUTED_BY_FIELD, /* a write may move its document, and a delete does not say where it is */
};

/* Exactly one source is set. */
struct conf_flow {
#include "conf/flow.def"
    struct conf_kafka *kafka; /* its `group` is always set */
    struct conf_sql *sql;
    struct conf_verify *verify;             /* or NULL */
    struct conf_watch *watch;               /* or NULL */
    struct conf_multiline *multiline;       /* or NULL */
    struct conf_dead_letters *dead_letters; /* or NULL */
    bool imports;                           /* its records are recorded exchanges */
    bool never_deletes;                     /* a keyed flow with `deletes = false` */
    enum conf_id id_from;
    bool format_given;         /* as opposed to the default */
    const json_t *id_paths;    /* into the key or the document, for conf_id_path(); or NULL */
    const char *id_field;      /* with CONF_ID_FIELD, the first of them */
    const char *version_field; /* NULL: each record's own version */
    enum conf_routing routed_by;
    bool merges;
    bool has_owner;                     /* it merges, and another flow owns its documents */
    bool by_offset;                     /* the version field is the record's offset */
    const struct conf_elastic *elastic; /* NULL unless it names a cluster */
    uint64_t settings;                  /* a hash of all in the file that bears on it */

    /* While it is rebuilt (rebuild.h): the flow that fills the new index, and the old index. */
    const struct conf_flow *twin;
    char *pinned;
    const struct conf_flow *original; /* of such a twin */
};

struct conf {
#include "conf/top.def"
    char *path; /* for messages */
    char *dir;  /* what relative paths are relative to */
    struct conf_ledger ledger;
    struct conf_elastic elastic;
    struct conf_elastic *clusters;
    size_t cluster_count;
    struct conf_proxy *proxy;     /* or NULL */
    struct conf_monitor *monitor; /* or NULL */
    struct conf_flow *flows;
    size_t flow_count;
    uint64_t fixed; /* a hash of the settings that only a restart changes */
    bool has_file;  /* as opposed to flags */
    int holders;
};

#undef OPTION

/* A mistake is reported with the file, the key and the nearest valid name. */
struct conf *conf_load(const char *path, struct escrow_err *err);
/* The same from the text of the file at `path`. */
struct conf *conf_from_text(const char *path, str source, struct escrow_err *err);
/* The same from a table built in C, for flags; paths are relative to the working directory. */
struct conf *conf_from_json(const json_t *table, struct escrow_err *err);
/* Keeps it until one more conf_free(). */
struct conf *conf_hold(const struct conf *conf);
void conf_free(struct conf **conf);
/* Fails with the nearest name. A NULL name means the only flow. */
const struct conf_flow *conf_flow_named(const struct conf *conf, const char *name,
                                        struct escrow_err *err);

/* What {topic} stands for in a flow: its topics, patterns, tables or file. NULL after the last. */
const char *conf_flow_topic(const struct conf_flow *flow, size_t which);

/* Its one index, where the config spells that out; or NULL. */
const char *conf_flow_index(const struct conf_flow *flow);

/* A field or value of the flow that reads "[a][b]" or "%{a}", as in Logstash; or NULL. */
const char *conf_logstash_notation(const struct conf_flow *flow);

/* Appends a JSON option as text. Unlike jansson it gives a float its shortest form: 19.99. */
void conf_json_text(const json_t *value, struct buf *out);

/* The notations of the options, for flags too. */
int conf_parse_size(const char *text, int64_t *bytes_out, struct escrow_err *err);
int conf_parse_duration(const char *text, int64_t *ms_out, struct escrow_err *err);
/* The one of `names` that `typed` most resembles; NULL when there are none. */
const char *conf_nearest(const char *typed, const char *const *names, size_t count);

/* `flow` may be NULL. */
static inline const struct conf_elastic *conf_cluster_of(const struct conf *conf,
                                                         const struct conf_flow *flow)
{
    return flow && flow->elastic ? flow->elastic : &conf->elastic;
}

static inline bool conf_flow_keyed(const struct conf_flow *flow)
{
    return flow->id_from != CONF_ID_POSITION;
}

/* Whether its topics carry the changes of a database's tables. */
static inline bool conf_flow_has_table(const struct conf_flow *flow)
{
    return flow->kafka && conf_flow_keyed(flow) &&
           (!strcmp(flow->format, "debezium") || !strcmp(flow->format, "maxwell") ||
            !strcmp(flow->format, "canal") || !strcmp(flow->format, "wal2json"));
}

static inline size_t conf_id_path_count(const struct conf_flow *flow)
{
    return json_is_array(flow->id_paths) ? json_array_size(flow->id_paths) : flow->id_paths != NULL;
}

/* NULL if it is no string. */
static inline const char *conf_id_path(const struct conf_flow *flow, size_t which)
{
    const json_t *paths = flow->id_paths;
    return json_string_value(json_is_array(paths) ? json_array_get(paths, which) : paths);
}

/* How long escrow waits for a bulk answer: always longer than the cluster does. */
static inline int64_t conf_deadline_ms(const struct conf_elastic *elastic)
{
    return elastic->timeout_ms + (elastic->timeout_ms > 2000 ? elastic->timeout_ms / 2 : 1000);
}

#endif
