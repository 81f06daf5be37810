#include "plugin/change.h"

#include "base/clock.h"
#include "base/err.h"
#include "json/scan.h"
#include "json/span.h"

enum {
    /* Within these, none of the document's limits of depth and memory can be reached. */
    PLAIN_VALUE_BYTES = 1024,
    PLAIN_TREE_BYTES = 64 << 20
};

void change_begin(struct escrow_change *change, struct doc *doc, const struct escrow_record *record,
                  str unchanged)
{
    change->doc = doc;
    change->record = record;
    change->unchanged = unchanged;
    change->blind = change->has_ingest = false;
    change->depends = 0;
    change->pipeline = STR_ABSENT;
    change->timestamp.len = change->failure.len = 0;
}

void change_free(struct escrow_change *change)
{
    buf_free(&change->column);
    buf_free(&change->timestamp);
    buf_free(&change->failure);
    buf_free(&change->scratch);
    buf_free(&change->written);
    buf_free(&change->narrowed);
    paths_free(&change->paths);
    doc_free(&change->ingest);
}

static bool names(str item, str name)
{
    return span_kind(item) == ESCROW_STRING &&
           span_name_is((str){item.ptr + 1, item.len - 2}, name);
}

/* Whether the column is, or may be, one that the source left out. */
static bool is_unchanged(str unchanged, str name)
{
    struct scan scan;
    scan_init(&scan, unchanged);
    if (!scan_enter(&scan, '['))
        return !span_member(unchanged, name).ptr;
    while (scan_element(&scan))
        if (names(scan_value(&scan), name))
            return true;
    return false;
}

/* So that the column is not taken from the stored document. With none left, the row is whole. */
static void forget_column(struct escrow_change *change, str name)
{
    struct buf rest = {0};
    struct scan scan;
    scan_init(&scan, change->unchanged);
    if (scan_enter(&scan, '[')) {
        while (scan_element(&scan)) {
            str item = scan_value(&scan);
            if (names(item, name))
                continue;
            buf_add_char(&rest, rest.len ? ',' : '[');
            buf_add(&rest, item);
        }
        buf_add(&rest, rest.len ? STR("]") : STR(""));
    } else {
        bool has_some = span_kind(change->unchanged) == ESCROW_OBJECT;
        buf_add_char(&rest, '{');
        span_quote(name, &rest);
        buf_add(&rest, has_some ? STR(":false,") : STR(":false}"));
        buf_add(&rest, has_some ? str_after(change->unchanged, 1) : STR(""));
    }
    buf_free(&change->narrowed);
    change->narrowed = rest;
    change->unchanged = rest.len ? buf_str(&rest) : STR_ABSENT;
}

/*
 * Notes a touch of a column whose value is unknown. Where the source does not say which those are,
 * any absent field may be one; replacing it whole is right whatever it held.
 */
static void guard(struct escrow_change *change, str path, bool replaces)
{
    if (change->blind || str_is(change->unchanged, "[]"))
        return;
    change->column.len = 0;
    if (!path.ptr) {
        change->blind = true;
        return;
    }
    struct buf scratch = {0};
    str rest = path;
    buf_add(&change->column, span_path_next(&rest, &scratch));
    buf_free(&scratch);
    str first = {path.ptr, rest.ptr ? path.len - rest.len - 1 : path.len};
    change->blind = is_unchanged(change->unchanged, buf_str(&change->column)) &&
                    (span_kind(change->unchanged) == ESCROW_ARRAY ||
                     (!(replaces && !rest.ptr) && !doc_get(change->doc, first).ptr));
}

static inline bool is_ingest(str path)
{
    return str_starts(path, STR("_ingest."));
}

static inline str without_source(str path)
{
    return str_starts(path, STR("_source.")) ? str_after(path, strlen("_source.")) : path;
}

static inline str in_source(struct escrow_change *change, str path, bool replaces)
{
    path = without_source(path);
    if (change->unchanged.ptr)
        guard(change, path, replaces);
    return path;
}

void change_depends(struct escrow_change *change, unsigned on)
{
    change->depends |= on;
}

static inline str ingest_name(str path)
{
    return str_after(path, strlen("_ingest."));
}

static str ingest_field(struct escrow_change *change, str name)
{
    str set = change->has_ingest ? doc_get(change->ingest, name) : STR_ABSENT;
    if (set.ptr)
        return set;
    if (str_is(name, "pipeline"))
        return change->pipeline;
    if (!str_is(name, "timestamp"))
        return span_member(buf_str(&change->failure), name);
    change->depends |= ESCROW_ON_CLOCK;
    if (!change->timestamp.len) {
        buf_add_char(&change->timestamp, '"');
        clock_format(&change->timestamp, clock_wall_ms());
        buf_add_char(&change->timestamp, '"');
    }
    return buf_str(&change->timestamp);
}

static inline bool find_plain(struct escrow_change *change, str path, struct path_end *end_out)
{
    return path.ptr && !change->unchanged.ptr &&
           paths_find(&change->paths, doc_root(change->doc), path, end_out);
}

/* Also, the document gives a large value's memory back when that is replaced. */
static inline bool find_to_edit(struct escrow_change *change, str path, struct path_end *end_out)
{
    return find_plain(change, path, end_out) &&
           end_out->node->tree->arena.taken < PLAIN_TREE_BYTES &&
           (!end_out->item || end_out->item->json_len < PLAIN_VALUE_BYTES);
}

static str text_of(struct escrow_change *change, struct node *node, struct item *item)
{
    if (!item->json) {
        change->written.len = 0;
        tree_write(item->value, &change->written);
        item->json = arena_copy(&node->tree->arena, buf_str(&change->written)).ptr;
        item->json_len = (uint32_t)change->written.len;
    }
    return (str){item->json, item->json_len};
}

str change_get(struct escrow_change *change, str path)
{
    struct path_end end;
    if (find_plain(change, path, &end)) {
        if (!end.item)
            return STR_ABSENT;
        if (end.item->value.type == VALUE_UNREAD || end.item->value.type == VALUE_STRING)
            return text_of(change, end.node, end.item);
    }
    if (is_ingest(path))
        return ingest_field(change, ingest_name(path));
    return doc_get(change->doc, in_source(change, path, false));
}

/* The document that an edit goes to, and the path in it. */
static inline struct doc *edited(struct escrow_change *change, str *path, bool replaces)
{
    if (!is_ingest(*path)) {
        *path = in_source(change, *path, replaces);
        return change->doc;
    }
    if (!change->ingest)
        change->ingest = doc_new();
    if (!change->has_ingest)
        doc_adopt(change->ingest, STR("{}"));
    change->has_ingest = true;
    *path = ingest_name(*path);
    return change->ingest;
}

int change_set(struct escrow_change *change, str path, str json, struct escrow_err *err)
{
    struct path_end end;
    struct scan scan;
    scan_init(&scan, json);
    /* A number may be one whose Java type the document remembers. */
    if (json.len && json.len < PLAIN_VALUE_BYTES && span_kind(json) != ESCROW_NUMBER &&
        scan_value(&scan).len == json.len && !scan.line_breaks &&
        find_to_edit(change, path, &end)) {
        paths_set(&end, (struct value){.type = VALUE_UNREAD},
                  arena_copy(&end.node->tree->arena, json));
        return 0;
    }
    struct doc *doc = edited(change, &path, true);
    return doc_set(doc, path, json, err);
}

static int set_value(struct escrow_change *change, str path, struct value value,
                     struct escrow_err *err)
{
    struct path_end end;
    if (value.len < PLAIN_VALUE_BYTES && find_to_edit(change, path, &end)) {
        if (value.type == VALUE_STRING)
            value.text = arena_copy(&end.node->tree->arena, value_text(value)).ptr;
        paths_set(&end, value, STR_ABSENT);
        return 0;
    }
    struct doc *doc = edited(change, &path, true);
    return doc_set_value(doc, path, value, err);
}

int change_set_text(struct escrow_change *change, str path, str text, struct escrow_err *err)
{
    return text.len > INT32_MAX ? err_set(err, "a string must be under 2 GiB")
                                : set_value(change, path, value_string(text), err);
}

int change_set_long(struct escrow_change *change, str path, int64_t value, struct escrow_err *err)
{
    return set_value(change, path, value_integer(VALUE_LONG, value), err);
}

int change_set_float(struct escrow_change *change, str path, float value, struct escrow_err *err)
{
    return set_value(change, path, value_real(VALUE_FLOAT, value), err);
}

int change_append(struct escrow_change *change, str path, str json, struct escrow_err *err)
{
    struct doc *doc = edited(change, &path, false);
    return doc_append(doc, path, json, err);
}

enum escrow_kind change_kind(struct escrow_change *change, str path)
{
    struct path_end end;
    if (find_plain(change, path, &end))
        return end.item ? item_kind(end.item) : ESCROW_ABSENT;
    return is_ingest(path) ? span_kind(change_get(change, path))
                           : doc_kind(change->doc, in_source(change, path, false));
}

int change_move(struct escrow_change *change, str from, str to, struct escrow_err *err)
{
    struct path_end source, target;
    /* A value that is still no node after `to` was looked up is not on the way there. */
    if (find_to_edit(change, from, &source) && source.item && find_plain(change, to, &target) &&
        !target.item && source.item->value.type != VALUE_NODE &&
        source.item->value.type != VALUE_OBJECT) {
        struct item moved = *source.item;
        node_remove(source.node, source.item);
        paths_set(&target, moved.value, (str){moved.json, moved.json_len});
        return 0;
    }
    if (is_ingest(from) == is_ingest(to)) {
        struct doc *doc = edited(change, &from, false);
        edited(change, &to, true);
        if (doc == change->doc || doc_kind(doc, from) != ESCROW_ABSENT)
            return doc_move(doc, from, to, err);
        /* It may be one of the fields that escrow sets, which can only be copied. */
        str json = ingest_field(change, from);
        return json.ptr ? doc_set(doc, to, json, err)
                        : err_set(err, "field [_ingest.%.*s] doesn't exist", STR_ARG(from));
    }
    str json = change_get(change, from);
    if (!json.ptr)
        return err_set(err, "field [%.*s] doesn't exist", STR_ARG(from));
    if (change_set(change, to, json, err) < 0)
        return -1;
    change_remove(change, from);
    return 0;
}

/* Removing a whole column needs no knowledge of its value. */
static bool remove_unchanged(struct escrow_change *change, str path)
{
    struct buf scratch = {0};
    str rest = path = without_source(path);
    str column = span_path_next(&rest, &scratch);
    bool removes = !rest.ptr && is_unchanged(change->unchanged, column);
    if (removes) {
        forget_column(change, column);
        doc_remove(change->doc, path);
    }
    buf_free(&scratch);
    return removes;
}

bool change_remove(struct escrow_change *change, str path)
{
    struct path_end end;
    if (find_to_edit(change, path, &end)) {
        if (end.item)
            node_remove(end.node, end.item);
        return end.item;
    }
    if (is_ingest(path))
        return change->has_ingest && doc_remove(change->ingest, ingest_name(path));
    return (change->unchanged.ptr && path.ptr && remove_unchanged(change, path)) ||
           doc_remove(change->doc, in_source(change, path, false));
}

void change_show_failure(struct escrow_change *change, const char *message, const char *type,
                         const char *tag, str pipeline)
{
    /* A long message was cut to fit, perhaps inside a character. */
    str text = str_of(message);
    while (!span_is_utf8(text))
        text.len--;
    struct buf *json = &change->failure;
    json->len = 0;
    buf_add(json, STR("{\"on_failure_message\":"));
    span_quote(text, json);
    buf_add(json, STR(",\"on_failure_processor_type\":"));
    span_quote(str_of(type), json);
    buf_add(json, STR(",\"on_failure_processor_tag\":"));
    if (tag)
        span_quote(str_of(tag), json);
    else
        buf_add(json, STR("null"));
    if (pipeline.ptr) {
        buf_add(json, STR(",\"on_failure_pipeline\":"));
        buf_add(json, pipeline);
    }
    buf_add_char(json, '}');
}

void change_hide_failure(struct escrow_change *change)
{
    change->failure.len = 0;
}
