/*
 * The interface between escrow and its plugins.
 *
 * A plugin is one shared object, NAME.so, that exports one symbol, `escrow_plugin`, and links
 * nothing of escrow's: all that it needs comes through `struct escrow_host`. Plugins are trusted
 * code. Each use in a config has instances of its own, each called by one thread at a time; no call
 * after open() may block. Arguments are borrowed for the call, and whoever allocates frees.
 *
 * Within a major version, fields and constants are only appended. escrow loads a plugin whose major
 * version equals its own and whose minor version is no newer.
 */
#ifndef ESCROW_H
#define ESCROW_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ESCROW_ABI_MAJOR 1
#define ESCROW_ABI_MINOR 1

/* ---- Bytes ---- */

/* Borrowed bytes, not terminated. A NULL `ptr` means "absent", which differs from empty. */
struct escrow_str {
    const char *ptr;
    size_t len;
};

#define ESCROW_STR(literal) ((struct escrow_str){"" literal, sizeof(literal) - 1})
#define ESCROW_NONE ((struct escrow_str){NULL, 0})
/* The two arguments of a "%.*s". */
#define ESCROW_STR_ARG(s) (int)(s).len, (s).ptr ? (s).ptr : ""

static inline bool escrow_str_is(struct escrow_str bytes, const char *text)
{
    return bytes.ptr && bytes.len == strlen(text) && memcmp(bytes.ptr, text, bytes.len) == 0;
}

/* A growing buffer. A zeroed one is empty; set `len` to 0 to use it again, free(ptr) at the end. */
struct escrow_buf {
    char *ptr;
    size_t len, cap;
};

/* Room for `extra` more bytes; write there and raise `len`. Aborts without memory, like escrow. */
static inline char *escrow_buf_reserve(struct escrow_buf *buf, size_t extra)
{
    if (buf->cap - buf->len <= extra) {
        buf->cap = (buf->len + extra) * 2 + 64;
        char *grown = (char *)realloc(buf->ptr, buf->cap);
        if (!grown)
            abort();
        buf->ptr = grown;
    }
    return buf->ptr + buf->len;
}

static inline void escrow_buf_add(struct escrow_buf *buf, struct escrow_str bytes)
{
    char *to = escrow_buf_reserve(buf, bytes.len);
    if (bytes.len)
        memcpy(to, bytes.ptr, bytes.len);
    buf->len += bytes.len;
}

static inline void escrow_buf_add_char(struct escrow_buf *buf, char c)
{
    *escrow_buf_reserve(buf, 1) = c;
    buf->len++;
}

/* Never absent. */
static inline struct escrow_str escrow_buf_str(const struct escrow_buf *buf)
{
    return (struct escrow_str){buf->ptr ? buf->ptr : "", buf->len};
}

/* ---- Outcomes ---- */

/* Why a call failed: the cause and the remedy, for a person. */
struct escrow_err {
    char text[1024];
};

enum escrow_verdict {
    ESCROW_FAIL = -1, /* `err` says why; the change goes to on_failure, then to the rules */
    ESCROW_KEEP,
    ESCROW_DROP, /* on purpose; `err` gives the reason, which is recorded */
    ESCROW_WAIT, /* decode() and unpack() only: offer this record again soon; `err` says why */
    /* Since 1.1, for apply(): the document is kept, and no more filters run */
    ESCROW_END_PIPELINE, /* of this pipeline; one that has called it goes on */
    ESCROW_END_FILTERS,  /* at all */
};

/* What a result can depend on besides its record; see the host's depends(). */
enum escrow_dependency {
    ESCROW_ON_CLOCK = 1,
    ESCROW_ON_DATA = 2, /* a file that may be replaced, such as a GeoIP database */
};

__attribute__((format(printf, 2, 3))) static inline void escrow_say(struct escrow_err *err,
                                                                    const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(err->text, sizeof err->text, format, args);
    va_end(args);
}

static inline int escrow_failed(void)
{
    return ESCROW_FAIL;
}

/* `return escrow_fail(err, "format", ...);` fills `err` and gives -1, which is ESCROW_FAIL. */
#define escrow_fail(...) (escrow_say(__VA_ARGS__), escrow_failed())

/* ---- JSON. A span is the text of one valid value, without white space around it. ---- */

enum escrow_kind {
    ESCROW_ABSENT,
    ESCROW_NULL,
    ESCROW_BOOL,
    ESCROW_NUMBER,
    ESCROW_STRING,
    ESCROW_ARRAY,
    ESCROW_OBJECT,
};

static inline enum escrow_kind escrow_kind_of(struct escrow_str span)
{
    if (!span.ptr || !span.len)
        return ESCROW_ABSENT;
    switch (span.ptr[0]) {
    case 'n':
        return ESCROW_NULL;
    case 't':
    case 'f':
        return ESCROW_BOOL;
    case '"':
        return ESCROW_STRING;
    case '[':
        return ESCROW_ARRAY;
    case '{':
        return ESCROW_OBJECT;
    default:
        return ESCROW_NUMBER;
    }
}

/*
 * A validating pull reader; see the host's scan_*(). It may be copied, to come back to a place.
 * After a fault every call gives false or the absent span, and scan_end() reports it.
 */
struct escrow_scan {
    const char *start, *at, *end;
    const char *fault; /* NULL, or what is wrong at `at` */
    bool first, line_breaks;
};

static inline struct escrow_scan escrow_scan_of(struct escrow_str text)
{
    const char *start = text.ptr ? text.ptr : "";
    return (struct escrow_scan){start, start, start + text.len, NULL, false, false};
}

/* ---- Options ---- */

enum escrow_option_type {
    ESCROW_OPT_STRING,   /* `text` */
    ESCROW_OPT_PATH,     /* `text`, made absolute from the config's folder */
    ESCROW_OPT_BOOL,     /* `flag` */
    ESCROW_OPT_INT,      /* `number` */
    ESCROW_OPT_DURATION, /* `number`, in milliseconds; written as seconds or as "100ms" */
    ESCROW_OPT_STRINGS,  /* `items` and `count`; written as a list or as one string */
    ESCROW_OPT_JSON,     /* only `json`. An empty Lua table is {} */
};

enum escrow_option_flag {
    ESCROW_REQUIRED = 1,
    ESCROW_SECRET = 2, /* escrow never prints the value */
    ESCROW_CODE = 4, /* since 1.1: a path whose file open() reads, and which decides the results */
};

/* escrow checks the config against a plugin's table of these before it calls open(). */
struct escrow_option {
    const char *name; /* NULL ends the table */
    enum escrow_option_type type;
    unsigned flags;
    const char *initial; /* the default, as JSON such as "false" or "\"UTC\""; or NULL */
    const char *help;
    const char *choices; /* for a string: NULL, or what it may be, separated by | */
};

/* Valid until close(). All zeros for an option that was not given and has no default. */
struct escrow_value {
    bool given;             /* by the user, as opposed to the default */
    struct escrow_str json; /* whatever the type */
    struct escrow_str text; /* also terminated */
    bool flag;
    int64_t number;
    const struct escrow_str *items; /* each also terminated */
    size_t count;
};

/* One instance's settings. Valid until close(). */
struct escrow_config {
    const char *flow;                  /* the flow's name */
    const char *dir;                   /* the config's folder */
    const struct escrow_value *values; /* in the order of the option table */
    const struct escrow_option *options;
    /* Since 1.1: the folders to look for GeoIP databases in, in order. They need not exist. */
    const char *const *geoip_dirs;
    size_t geoip_dir_count;
    /*
     * Since 1.1: the top-level fields of a row that the flow makes IDs of; often none. When an
     * update changes one, a decoder gives a delete with the old row before the write.
     */
    const struct escrow_str *id_columns;
    size_t id_column_count;
};

/* The value of an option in the plugin's own table. */
static inline const struct escrow_value *escrow_value_of(const struct escrow_config *config,
                                                         const char *name)
{
    for (size_t i = 0; config->options && config->options[i].name; i++)
        if (strcmp(config->options[i].name, name) == 0)
            return &config->values[i];
    abort();
}

/* ---- Records, events and changes ---- */

/* One record as a source gives it. */
struct escrow_record {
    struct escrow_str topic; /* or the file's or table's name */
    int32_t partition;
    int64_t offset;
    int64_t time_ms;
    struct escrow_str key;     /* or absent */
    struct escrow_str value;   /* absent in a tombstone */
    struct escrow_str headers; /* opaque: see the host's header() */
    bool json_key;             /* the key is known to be JSON: from an SQL source or an unpacker */
};

/* A write or a delete. */
struct escrow_event {
    bool is_delete;
    bool json_key;    /* `key` is a span, joined into the ID by escrow; else its bytes are the ID */
    bool row_checked; /* `row` is a span, for instance from scan_value(): not checked again */
    struct escrow_str key; /* or absent */
    struct escrow_str row; /* a JSON object. For a delete, the old row or absent */
    /*
     * Columns that the source left out because they did not change, and `row` lacks: absent for a
     * whole row, a JSON array of their names, or `true` when any other column may be one of them.
     */
    struct escrow_str unchanged;
};

/*
 * What decode() found; it arrives zeroed. Its bytes may point into the record or the plugin's own
 * buffers, and stay valid until the next decode(). With ESCROW_KEEP, the record's events are those
 * given to the host's emit() and then the first `count` of `events`: at least one in all. With
 * ESCROW_FAIL, set `count` to 1 if the record is about one key and events[0] has it, so that the
 * failure is recorded under its ID.
 */
struct escrow_decoded {
    struct escrow_event events[2];
    size_t count;
    const char *type; /* with ESCROW_FAIL or ESCROW_DROP, optional: a word for rules to match */
    /*
     * Since 1.1, where a topic may have several tables: the record's, after its schema and a
     * dot. A failure of type "truncate" ends every earlier row of its topic and table.
     */
    struct escrow_str table;
};

/* The document that a filter works on. */
struct escrow_change;
/* A compiled Painless script. */
struct escrow_script;

/* Whether an ingest pipeline would take this top-level name for the request's metadata. */
static inline bool escrow_is_metadata(struct escrow_str name)
{
    static const char *const names[] = {"_index",
                                        "_id",
                                        "_type",
                                        "_routing",
                                        "_version",
                                        "_version_type",
                                        "_if_seq_no",
                                        "_if_primary_term",
                                        "_dynamic_templates"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (escrow_str_is(name, names[i]))
            return true;
    return false;
}

enum escrow_log_level {
    ESCROW_INFO,
    ESCROW_WARN,
    ESCROW_ERROR
};

/* ---- What escrow offers. The table outlives every instance. ---- */

struct escrow_host {
    uint16_t abi_major, abi_minor;
    uint32_t size;

    /* One line in escrow's log, control characters escaped. Any thread. */
    __attribute__((format(printf, 2, 3))) void (*log)(enum escrow_log_level level,
                                                      const char *format, ...);
    /* The record's last header of that name, or absent. */
    struct escrow_str (*header)(const struct escrow_record *record, struct escrow_str name);

    /*
     * The document. In a path, dots descend, a number indexes an array, and a backslash makes the
     * next byte literal. The absent path is the whole document. A leading `_source.` is
     * skipped. Fields under `_ingest.` are not indexed: escrow sets `timestamp`, `pipeline` and a
     * handler's `on_failure_*` there, and filters whatever they like. `_index`, `_id`, `_routing`
     * and `_pipeline` are the request's metadata, once an option or names() has named them.
     * Touching a column that the source left out as unchanged fails the change, whatever the filter
     * goes on to return; only remove() of the whole column does not.
     */
    /* A span that is valid until the next edit; absent when there is no such field. */
    struct escrow_str (*get)(struct escrow_change *change, struct escrow_str path);
    /* `json` is checked, and may point into the document. Creates parents. 0, or -1. */
    int (*set)(struct escrow_change *change, struct escrow_str path, struct escrow_str json,
               struct escrow_err *err);
    /* False when there is no such field. */
    bool (*remove)(struct escrow_change *change, struct escrow_str path);
    /* The record that the change came from. */
    const struct escrow_record *(*record)(const struct escrow_change *change);

    /* Steps into the next value if it opens with `bracket`, '{' or '['; else consumes nothing. */
    bool (*scan_enter)(struct escrow_scan *scan, char bracket);
    /* Moves to the next member's value, or out of the object. The name is raw, without quotes. */
    bool (*scan_member)(struct escrow_scan *scan, struct escrow_str *name_out);
    /* Moves to the next element, or out of the array. */
    bool (*scan_element)(struct escrow_scan *scan);
    /* Validates and passes the next value. */
    struct escrow_str (*scan_value)(struct escrow_scan *scan);
    /* -1, naming the byte, after a fault or with anything but white space left over. */
    int (*scan_end)(struct escrow_scan *scan, struct escrow_err *err);

    /* Whether a raw member name spells `name`. */
    bool (*name_is)(struct escrow_str raw, struct escrow_str name);
    /* Absent when there is no such member, or `object` is not an object. */
    struct escrow_str (*member)(struct escrow_str object, struct escrow_str name);
    struct escrow_str (*path)(struct escrow_str span, struct escrow_str path);
    /* Appends a string's unescaped text, or any other value's own text. */
    void (*text)(struct escrow_str span, struct escrow_buf *out);
    /* True for a number without fraction or exponent that fits. */
    bool (*to_int)(struct escrow_str span, int64_t *value_out);
    void (*add_int)(int64_t value, struct escrow_buf *out);
    /* Appends valid UTF-8 as a JSON string. */
    void (*quote)(struct escrow_str text, struct escrow_buf *out);
    bool (*is_utf8)(struct escrow_str text);
    /* Appends the document ID that a JSON key stands for. False for a null or empty key. */
    bool (*id)(struct escrow_str key, struct escrow_buf *out);

    /* Since 1.1. */

    /*
     * Within decode(), with its `out`: adds an event to the record, which may have up to 1,048,576.
     * The bytes are copied, so the plugin may use its buffers again at once. The same record must
     * always give the same events in the same order. They count only if decode() gives ESCROW_KEEP.
     */
    void (*emit)(struct escrow_decoded *out, const struct escrow_event *event);

    /*
     * Within apply(): this change may come out otherwise when it is filtered again, so verify must
     * not call a difference wrong. `on` has escrow_dependency bits. Reading `_ingest.timestamp`
     * says so by itself.
     */
    void (*depends)(struct escrow_change *change, unsigned on);

    /* The rest take the config that a filter's open() was given. */

    /*
     * Within open(): the filter may use the metadata that `text`, such as a script, names. With
     * `writes`, `text` is one name that it does set; -1 if the flow cannot allow that.
     */
    int (*names)(const struct escrow_config *config, struct escrow_str text, bool writes,
                 struct escrow_err *err);
    /* Within open(), once: opens a filter, written as in a list. escrow reports its faults. */
    void (*load_filter)(const struct escrow_config *config, struct escrow_str json);
    /* Within apply(): runs that filter on the change. ESCROW_KEEP, ESCROW_DROP or ESCROW_FAIL. */
    int (*run_filter)(const struct escrow_config *config, struct escrow_err *err);
    /*
     * Within open(): opens the pipelines beside the flow's whose names fit `pattern`, in which `*`
     * stands for any text. Gives their number; escrow reports their faults.
     */
    size_t (*load_pipelines)(const struct escrow_config *config, const char *pattern);
    /* Within apply(): as run_filter(), for the loaded one of that name. */
    int (*run_pipeline)(const struct escrow_config *config, struct escrow_str name,
                        bool may_be_missing, struct escrow_err *err);

    /*
     * More on the document, with paths as for get(), but never absent. The first three take no
     * longer for a large object or array than for a small one, which get() and set() do.
     */
    enum escrow_kind (*kind)(struct escrow_change *change, struct escrow_str path);
    /* Removes `from` and sets `to` to its value. 0; or -1, and then nothing has changed. */
    int (*move)(struct escrow_change *change, struct escrow_str from, struct escrow_str to,
                struct escrow_err *err);
    /* Adds an element to the array at `path`; fails if there is none. */
    int (*append)(struct escrow_change *change, struct escrow_str path, struct escrow_str json,
                  struct escrow_err *err);
    /* Sets a string from valid UTF-8, which need not be quoted. */
    int (*set_text)(struct escrow_change *change, struct escrow_str path, struct escrow_str text,
                    struct escrow_err *err);
    /* Scripts compute with Java's types, and JSON cannot say that 5 is a long or 0.1 a float. */
    int (*set_long)(struct escrow_change *change, struct escrow_str path, int64_t value,
                    struct escrow_err *err);
    int (*set_float)(struct escrow_change *change, struct escrow_str path, float value,
                     struct escrow_err *err);

    /* Compiles Painless. `params` is the span of an object, or absent. NULL, naming the line. */
    struct escrow_script *(*open_script)(struct escrow_str source, struct escrow_str params,
                                         struct escrow_err *err);
    /* Within apply(): runs it, with the document as `ctx`. ESCROW_KEEP or ESCROW_FAIL. */
    int (*run_script)(struct escrow_script *script, struct escrow_change *change,
                      struct escrow_err *err);
    /* Only within close(): the documents that it has edited point into it. */
    void (*close_script)(struct escrow_script *script);
};

/* ---- What a plugin offers ---- */

/* Exactly one of apply(), decode() and unpack() is set. They return an escrow_verdict. */
struct escrow_plugin {
    uint16_t abi_major, abi_minor;
    uint32_t size;
    const char *name; /* the file's, without .so */
    const char *summary;
    const struct escrow_option *options; /* or NULL */

    /* Does no network I/O. 0, or -1 after which close() is not called. May be NULL. */
    int (*open)(const struct escrow_host *host, const struct escrow_config *config, void **self_out,
                struct escrow_err *err);
    void (*close)(void *self); /* may be NULL */

    /* A filter. escrow itself handles `if`, `tag`, `description`, `ignore_failure`, `on_failure`.
     */
    int (*apply)(void *self, struct escrow_change *change, struct escrow_err *err);
    /* A decoder, named by a flow's `format`; its options are the flow's `decoder`. */
    int (*decode)(void *self, const struct escrow_record *record, struct escrow_decoded *out,
                  struct escrow_err *err);
    /*
     * An unpacker, which runs before the decoder: `registry`, with the flow's options of that name.
     * It replaces the record's key and value by JSON that stays valid until its next call, and sets
     * `json_key`. On ESCROW_FAIL the key is used if `json_key` was set.
     */
    int (*unpack)(void *self, struct escrow_record *record, struct escrow_err *err);

    /*
     * Since 1.1: it learns from one record for the next, so its flow's records are not shared out
     * among threads. That holds for every plugin that was built for 1.0.
     */
    bool in_order;
};

/* const struct escrow_plugin escrow_plugin = {ESCROW_PLUGIN_HEAD, .name = "mine", ...}; */
#define ESCROW_PLUGIN_HEAD                                                                         \
    .abi_major = ESCROW_ABI_MAJOR, .abi_minor = ESCROW_ABI_MINOR,                                  \
    .size = sizeof(struct escrow_plugin)

__attribute__((visibility("default"))) extern const struct escrow_plugin escrow_plugin;

#endif
