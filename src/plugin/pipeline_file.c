#include "plugin/pipeline_file.h"

#include <unistd.h>

#include "base/err.h"
#include "base/mem.h"
#include "plugin/macros.h"
#include "plugin/yaml_json.h"
#include "json/scan.h"
#include "json/span.h"

enum {
    MAX_FILE_BYTES = 16 << 20
};

str pipeline_file_name(const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *dot = strrchr(name, '.');
    return (str){name, dot ? (size_t)(dot - name) : strlen(name)};
}

/* ---- JSON and the console's additions to it ---- */

/* The length of `text` up to the end of the first `mark` from `skip` on, or all of it. */
static size_t length_through(str text, size_t skip, str mark)
{
    const char *found = memmem(text.ptr + skip, text.len - skip, mark.ptr, mark.len);
    return found ? (size_t)(found - text.ptr) + mark.len : text.len;
}

static size_t string_length(str text)
{
    size_t len = 1;
    while (len < text.len && text.ptr[len] != '"' && text.ptr[len] != '\n')
        len += text.ptr[len] == '\\' ? 2 : 1;
    return len < text.len ? len + 1 : text.len;
}

static size_t count_lines(str text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.len; i++)
        count += text.ptr[i] == '\n';
    return count;
}

/* The length of a line such as `PUT _ingest/pipeline/name`, or 0. */
static size_t request_length(str text)
{
    static const char *const methods[] = {"PUT ", "POST ", "GET ", "DELETE ", "HEAD "};
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (text.len >= strlen(methods[i]) &&
            !strncasecmp(text.ptr, methods[i], strlen(methods[i])))
            return length_through(text, 0, STR("\n"));
    return 0;
}

/* Drops comments, and makes strings of """ texts and of request lines. Lines keep their numbers. */
static void to_strict_json(str text, struct buf *out)
{
    for (size_t len; text.len; text = str_after(text, len)) {
        bool copies = false;
        if (str_starts(text, STR("\"\"\""))) {
            len = length_through(text, 3, STR("\"\"\""));
            span_quote((str){text.ptr + 3, len < 6 ? 0 : len - 6}, out);
        } else if (*text.ptr == '#' || str_starts(text, STR("//"))) {
            len = length_through(text, 0, STR("\n"));
        } else if (str_starts(text, STR("/*"))) {
            len = length_through(text, 2, STR("*/"));
        } else if ((len = request_length(text))) {
            span_quote(str_trim((str){text.ptr, len}), out);
        } else {
            len = *text.ptr == '"' ? string_length(text) : 1;
            buf_add(out, (str){text.ptr, len});
            copies = true;
        }
        for (size_t lines = copies ? 0 : count_lines((str){text.ptr, len}); lines; lines--)
            buf_add_char(out, '\n');
    }
}

/* So that a value copied from an indented file is as short in every document as it can be. */
static void add_without_white_space(struct buf *out, str json)
{
    for (size_t len; json.len; json = str_after(json, len)) {
        len = *json.ptr == '"' ? string_length(json) : 1;
        if ((unsigned char)*json.ptr > ' ')
            buf_add(out, (str){json.ptr, len});
    }
}

/* ---- Finding the pipelines. `out` ends in an open object. ---- */

static bool is_pipeline(str value)
{
    return span_kind(span_member(value, STR("processors"))) == ESCROW_ARRAY;
}

static void add_pipeline(struct buf *out, str name, str body)
{
    if (out->ptr[out->len - 1] != '{')
        buf_add_char(out, ',');
    span_quote(span_is_utf8(name) ? name : STR("pipeline"), out);
    buf_add_char(out, ':');
    add_without_white_space(out, body);
}

/* A bare pipeline, or the answer to GET _ingest/pipeline. */
static void add_pipelines(struct buf *out, const char *path, str value)
{
    if (is_pipeline(value)) {
        add_pipeline(out, pipeline_file_name(path), value);
        return;
    }
    struct scan scan;
    struct buf name = {0};
    scan_init(&scan, value);
    bool entered = scan_enter(&scan, '{');
    for (str raw; entered && scan_member(&scan, &raw);) {
        str body = scan_value(&scan);
        name.len = 0;
        span_text(span_of_name(raw), &name);
        if (is_pipeline(body))
            add_pipeline(out, buf_str(&name), body);
    }
    buf_free(&name);
}

/* What a request line, as a JSON string, defines; or absent. */
static str defined_name(str request)
{
    const str route = STR("_ingest/pipeline/");
    size_t start = length_through(request, 0, route), len = 0;
    if (start == request.len || strncasecmp(request.ptr, "\"PUT ", 5) != 0)
        return STR_ABSENT;
    while (!strchr("?\" /", request.ptr[start + len]))
        len++;
    return (str){request.ptr + start, len};
}

static int add_from_json(struct buf *out, const char *path, str json, struct escrow_err *err)
{
    str request = STR_ABSENT;
    for (str rest = str_trim(json); rest.len;) {
        struct scan scan;
        scan_init(&scan, rest);
        str value = scan_value(&scan), after = str_after(rest, (size_t)(scan.at - rest.ptr));
        bool is_request = span_kind(value) == ESCROW_STRING;
        if (scan.fault || (!request.ptr && !is_request && !str_is_blank(after))) {
            scan_end(&scan, err);
            return err_wrap(err, "line %zu",
                            1 + count_lines((str){json.ptr, (size_t)(scan.at - json.ptr)}));
        }
        if (is_request)
            request = value;
        else if (!request.ptr)
            add_pipelines(out, path, value);
        else if (defined_name(request).len && is_pipeline(value))
            add_pipeline(out, defined_name(request), value);
        rest = str_trim(after);
    }
    return 0;
}

/* By its extension, or else by how it starts. */
static bool is_yaml(const char *path, str as_json)
{
    str name = pipeline_file_name(path), extension = str_of(name.ptr + name.len);
    as_json = str_trim(as_json);
    return str_is(extension, ".yml") || str_is(extension, ".yaml") ||
           (!str_is(extension, ".json") && as_json.len && !strchr("{\"", *as_json.ptr));
}

static int add_from_text(struct buf *out, const char *path, str text, struct escrow_err *err)
{
    struct buf json = {0};
    int result;
    to_strict_json(text, &json);
    if (is_yaml(path, buf_str(&json))) {
        json.len = 0;
        if ((result = yaml_json(text, &json, err)) == 0)
            add_pipelines(out, path, buf_str(&json));
    } else {
        result = add_from_json(out, path, buf_str(&json), err);
    }
    buf_free(&json);
    return result;
}

int pipeline_file_parse(const char *path, str text, str variables, struct buf *out,
                        struct escrow_err *err)
{
    if (!span_is_utf8(text))
        return err_set(err, "it is not UTF-8; save it as that");
    struct buf expanded = {0};
    buf_add_char(out, '{');
    bool failed = macros_expand(str_without_bom(text), variables, &expanded, err) < 0 ||
                  add_from_text(out, path, buf_str(&expanded), err) < 0;
    buf_free(&expanded);
    if (!failed && out->ptr[out->len - 1] == '{') {
        err_format(err, "must hold an ingest pipeline: an object with a list of "
                        "\"processors\", the answer to GET _ingest/pipeline/NAME, or a "
                        "console's PUT _ingest/pipeline/NAME");
        return PIPELINE_FILE_HAS_NONE;
    }
    buf_add_char(out, '}');
    return failed ? -1 : 0;
}

/* ---- A Beats fileset's variables ---- */

/* Adds them to the open object in `out`. The manifest is in the folder above the pipeline's. */
static int add_defaults(struct buf *out, const char *path, struct escrow_err *err)
{
    char *manifest =
        mem_printf("%.*s../manifest.yml", (int)(pipeline_file_name(path).ptr - path), path);
    struct buf text = {0}, json = {0};
    int result = 0;
    if (access(manifest, F_OK) == 0 && (buf_add_file(&text, manifest, MAX_FILE_BYTES, err) < 0 ||
                                        yaml_json(buf_str(&text), &json, err) < 0))
        result = err_wrap(err, "%s", manifest);
    struct scan scan;
    scan_init(&scan, result == 0 ? span_member(buf_str(&json), STR("var")) : STR_ABSENT);
    for (bool entered = scan_enter(&scan, '['); entered && scan_element(&scan);) {
        str variable = scan_value(&scan), name = span_member(variable, STR("name"));
        str value = span_member(variable, STR("default"));
        if (span_kind(name) == ESCROW_STRING)
            buf_printf(out, "%s%.*s:%.*s", out->len > 1 ? "," : "", STR_ARG(name),
                       STR_ARG(value.ptr ? value : STR("null")));
    }
    buf_free(&text);
    buf_free(&json);
    free(manifest);
    return result;
}

int pipeline_file_read(const char *path, str variables, struct buf *out, struct escrow_err *err)
{
    struct buf text = {0}, all = {0};
    if (buf_add_file(&text, path, MAX_FILE_BYTES, err) < 0) {
        buf_free(&text);
        return -1;
    }
    /* Of two members with one name, the first counts. */
    buf_add(&all, span_kind(variables) == ESCROW_OBJECT ? variables : STR("{}"));
    all.len--;
    bool has_variables = memmem(buf_str(&text).ptr, text.len, "{<", 2);
    int result = has_variables ? add_defaults(&all, path, err) : 0;
    buf_add_char(&all, '}');
    if (result == 0 &&
        (result = pipeline_file_parse(path, buf_str(&text), buf_str(&all), out, err)))
        err_prepend(err, "%s", path);
    buf_free(&text);
    buf_free(&all);
    return result;
}
