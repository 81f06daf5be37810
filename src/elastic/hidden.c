#include "elastic/hidden.h"

#include <fnmatch.h>

#include "base/mem.h"
#include "json/scan.h"
#include "json/span.h"

enum {
    FIRST_OF_ELASTICSEARCH_9 = 9000000 /* index.version.created; from 9.2 vectors are left out */
};

static str text_at(const json_t *object, const char *name)
{
    return str_of(json_string_value(json_object_get(object, name)));
}

static bool is_rebuilt(const json_t *settings, const json_t *source)
{
    str mode = text_at(settings, "index.mapping.source.mode"),
        kind = text_at(settings, "index.mode");
    if (!mode.ptr)
        mode = text_at(source, "mode");
    if (mode.ptr)
        return mode.len && (mode.ptr[1] | 32) == 'y'; /* synthetic, in either case */
    return str_is(kind, "logsdb") || str_is(kind, "time_series") ||
           str_is(text_at(settings, "index.derived_source.enabled"), "true");
}

static void add_vectors(json_t *mapping, struct buf *path, json_t *excludes)
{
    str type = text_at(mapping, "type");
    if (str_is(type, "dense_vector") || str_is(type, "sparse_vector") ||
        str_is(type, "rank_vectors"))
        json_array_append_new(excludes, json_string(buf_text(path)));
    size_t len = path->len;
    const char *name;
    json_t *field, *fields = json_object_get(mapping, "properties");
    json_object_foreach(fields, name, field)
    {
        buf_printf(path, "%s%s", len ? "." : "", name);
        add_vectors(field, path, excludes);
        path->len = len;
    }
}

static void add_index(struct hidden *hidden, json_t *about)
{
    json_t *settings = json_object_get(about, "settings"),
           *mapping = json_object_get(about, "mappings");
    json_t *source = json_object_get(mapping, "_source");
    str excludes_vectors = text_at(settings, "index.mapping.exclude_source_vectors");
    str created = text_at(settings, "index.version.created");
    struct buf path = {0};
    hidden->is_rebuilt |= is_rebuilt(settings, source);
    json_array_extend(hidden->includes, json_object_get(source, "includes"));
    json_array_extend(hidden->excludes, json_object_get(source, "excludes"));
    if (json_is_false(json_object_get(source, "enabled")))
        json_array_append_new(hidden->excludes, json_string("*"));
    if (excludes_vectors.ptr
            ? str_is(excludes_vectors, "true")
            : !created.ptr || strtoll(created.ptr, NULL, 10) >= FIRST_OF_ELASTICSEARCH_9)
        add_vectors(mapping, &path, hidden->excludes);
    buf_free(&path);
}

struct hidden *hidden_read(str answer)
{
    struct hidden *hidden = mem_alloc(sizeof *hidden);
    json_t *tree = json_loadb(answer.ptr, answer.len, JSON_DECODE_INT_AS_REAL, NULL);
    *hidden = (struct hidden){.includes = json_array(), .excludes = json_array()};
    for (void *at = json_object_iter(tree); at; at = json_object_iter_next(tree, at))
        add_index(hidden, json_object_iter_value(at));
    json_decref(tree);
    return hidden;
}

void hidden_free(struct hidden **hidden)
{
    if (!*hidden)
        return;
    json_decref((*hidden)->includes);
    json_decref((*hidden)->excludes);
    free(*hidden);
    *hidden = NULL;
}

static const char *pattern_at(const json_t *patterns, size_t which)
{
    const char *pattern = json_string_value(json_array_get(patterns, which));
    return pattern ? pattern : "";
}

/* Whether the pattern may fit something at or below `path`, or above it. */
static bool may_touch(const char *pattern, str path)
{
    size_t fixed = strcspn(pattern, "*"), shorter = fixed < path.len ? fixed : path.len;
    if (strncmp(pattern, path.ptr, shorter) != 0)
        return false;
    return fixed > path.len ? pattern[path.len] == '.'
                            : pattern[fixed] || fixed == path.len || path.ptr[fixed] == '.';
}

bool hidden_has(const struct hidden *hidden, const char *path)
{
    bool is_included = !json_array_size(hidden->includes);
    for (size_t i = 0; i < json_array_size(hidden->excludes); i++)
        if (fnmatch(pattern_at(hidden->excludes, i), path, 0) == 0)
            return true;
    for (size_t i = 0; i < json_array_size(hidden->includes); i++)
        is_included |= may_touch(pattern_at(hidden->includes, i), str_of(path));
    return !is_included;
}

static bool hides_within(const struct hidden *hidden, const char *name)
{
    for (size_t i = 0; i < json_array_size(hidden->excludes); i++)
        if (may_touch(pattern_at(hidden->excludes, i), str_of(name)))
            return true;
    bool is_whole = !json_array_size(hidden->includes);
    for (size_t i = 0; i < json_array_size(hidden->includes); i++)
        is_whole |= fnmatch(pattern_at(hidden->includes, i), name, 0) == 0;
    return !is_whole;
}

bool hidden_outside(const struct hidden *hidden, str row, str unchanged)
{
    struct scan scan;
    struct buf name = {0};
    bool hides = hidden->is_rebuilt;
    scan_init(&scan, unchanged);
    if (scan_enter(&scan, '[')) {
        for (; scan_element(&scan); name.len = 0) {
            span_text(scan_value(&scan), &name);
            hides |= hides_within(hidden, buf_text(&name));
        }
        buf_free(&name);
        return hides;
    }
    for (size_t i = 0; i < json_array_size(hidden->excludes); i++) {
        str pattern = str_of(pattern_at(hidden->excludes, i));
        hides |= !span_member(row, str_cut(&pattern, '.')).ptr;
    }
    return hides || json_array_size(hidden->includes);
}
