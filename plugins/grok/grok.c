#include <strings.h>

#include "common/data.h"
#include "common/edit.h"
#include "common/number.h"
#include "common/path.h"
#include "common/regex.h"
#include "grok/expand.h"

static const struct escrow_option options[] = {
    EDIT_FIELD_OPTION,
    EDIT_MISSING_OPTION,
    {"patterns", ESCROW_OPT_STRINGS, ESCROW_REQUIRED,
     .help = "The one that matches furthest left wins; among equals, the first."},
    {"pattern_definitions", ESCROW_OPT_JSON, .help = "Your own patterns, by name."},
    {"pattern_files", ESCROW_OPT_STRINGS,
     .help = "Files of patterns, a name and a pattern on each line; read again when they change."},
    {"ecs_compatibility", ESCROW_OPT_STRING, .initial = "\"disabled\"",
     .help = "With v1, the standard patterns fill ECS fields.", .choices = "disabled|v1"},
    {"trace_match", ESCROW_OPT_BOOL, .initial = "false",
     .help = "Put the index of the pattern that matched in `_ingest._grok_match_index`."},
    {"capture_all_matches", ESCROW_OPT_BOOL, .initial = "false",
     .help = "Make a list of a capture that is written twice, instead of taking the first."},
    {0},
};

/* The first four are those of numbers. */
enum capture_type {
    CAPTURE_INT = NUMBER_INT,
    CAPTURE_LONG = NUMBER_LONG,
    CAPTURE_FLOAT = NUMBER_FLOAT,
    CAPTURE_DOUBLE = NUMBER_DOUBLE,
    CAPTURE_BOOLEAN,
    CAPTURE_STRING
};

struct capture {
    str name; /* NAME:field:type */
    uint32_t group;
    enum capture_type type;
};

/* A field, and the groups that may fill it. Those of one name are next to each other. */
struct target {
    struct escrow_buf path;
    struct capture *captures;
    size_t count;
};

struct pattern {
    struct escrow_buf source;
    struct regex regex;
    struct target *targets;
    size_t count;
};

struct grok {
    struct edit edit;
    const struct escrow_value *sources, *definitions;
    bool ecs, trace, capture_all;
    struct data *files;
    size_t file_count;
    struct pattern *patterns; /* one for each source */
    struct escrow_buf scratch;
};

/* ---- Compiling ---- */

/* A group's name is the field; or NAME:field; or NAME:field:type, where an unknown type is text. */
static str split_name(str name, enum capture_type *type_out)
{
    static const char *const types[] = {"int", "long", "float", "double", "boolean"};
    const char *end = name.ptr + name.len, *first = memchr(name.ptr, ':', name.len);
    const char *second = first ? memchr(first + 1, ':', (size_t)(end - first - 1)) : NULL;
    *type_out = CAPTURE_STRING;
    for (size_t i = 0; second && i < COUNT_OF(types); i++)
        if (escrow_str_is(slice(second + 1, end), types[i]))
            *type_out = (enum capture_type)i;
    return slice(first ? first + 1 : name.ptr, second ? second : end);
}

static int add_capture(struct pattern *pattern, struct named_group group, struct escrow_buf *path,
                       struct escrow_err *err)
{
    struct capture capture = {.name = group.name, .group = group.number};
    if (path_from_name(path, split_name(group.name, &capture.type), true, err) < 0)
        return -1;
    size_t index = 0;
    while (index < pattern->count &&
           !str_equal(escrow_buf_str(&pattern->targets[index].path), escrow_buf_str(path)))
        index++;
    if (index == pattern->count) {
        pattern->targets = filter_grow(pattern->targets, pattern->count++, sizeof(struct target));
        escrow_buf_add(&pattern->targets[index].path, escrow_buf_str(path));
    }
    struct target *target = &pattern->targets[index];
    target->captures = filter_grow(target->captures, target->count, sizeof capture);
    size_t place = target->count;
    for (size_t i = 0; i < target->count; i++)
        if (str_equal(target->captures[i].name, capture.name))
            place = i + 1;
    memmove(&target->captures[place + 1], &target->captures[place],
            (target->count++ - place) * sizeof capture);
    target->captures[place] = capture;
    return 0;
}

static int compile_pattern(struct pattern *pattern, const struct library *library, str source,
                           struct escrow_buf *scratch, struct escrow_err *err)
{
    if (expand(library, source, &pattern->source, err) < 0 ||
        regex_open(&pattern->regex, escrow_buf_str(&pattern->source), DIALECT_ONIGURUMA, err) < 0)
        return -1;
    for (size_t i = 0; i < pattern->regex.name_count; i++)
        if (!starts_with(pattern->regex.names[i].name, EXPAND_OWN_GROUP) &&
            add_capture(pattern, pattern->regex.names[i], scratch, err) < 0)
            return -1;
    return 0;
}

static void free_patterns(struct pattern *patterns, size_t count)
{
    for (struct pattern *pattern = patterns; pattern && pattern < patterns + count; pattern++) {
        for (size_t i = 0; i < pattern->count; i++) {
            free(pattern->targets[i].path.ptr);
            free(pattern->targets[i].captures);
        }
        free(pattern->targets);
        regex_free(&pattern->regex);
        free(pattern->source.ptr);
    }
    free(patterns);
}

/* After a failure, the patterns are those from before. */
static int compile(struct grok *grok, struct escrow_err *err)
{
    struct library library = {.ecs = grok->ecs};
    size_t count = grok->sources->count;
    struct pattern *patterns = filter_grow(NULL, 0, count * sizeof *patterns);
    for (size_t i = 0; i < grok->file_count; i++) /* load_file() has checked the lines */
        library_add_lines(&library, escrow_buf_str(grok->files[i].content), err);
    int result = library_add_object(&library, grok->definitions->json, err);
    for (size_t i = 0; result == 0 && i < count; i++) {
        struct escrow_err cause;
        if (compile_pattern(&patterns[i], &library, grok->sources->items[i], &grok->scratch,
                            &cause) < 0)
            result = escrow_fail(err, "patterns[%zu]: %.900s", i + 1, cause.text);
    }
    library_free(&library);
    free_patterns(result == 0 ? grok->patterns : patterns, count);
    grok->patterns = result == 0 ? patterns : grok->patterns;
    return result;
}

static void free_file(void *content)
{
    free(((struct escrow_buf *)content)->ptr);
    free(content);
}

static void *load_file(const char *path, str settings, struct escrow_err *err)
{
    (void)settings;
    struct library library = {0};
    struct escrow_buf *text = filter_grow(NULL, 0, sizeof *text);
    bool valid = data_read_text(path, text, err) == 0 &&
                 library_add_lines(&library, escrow_buf_str(text), err) == 0;
    library_free(&library);
    if (valid)
        return text;
    free_file(text);
    return NULL;
}

static void refresh(struct grok *grok)
{
    struct escrow_err err;
    bool changed = false;
    for (size_t i = 0; i < grok->file_count; i++)
        changed |= data_refresh(&grok->files[i]);
    if (changed && compile(grok, &err) < 0)
        host->log(ESCROW_WARN, "grok: %s; the changed pattern file is not used", err.text);
}

/* ---- Matching ---- */

/*
 * The cluster joins the patterns as alternatives, so the match that starts first wins. Most start
 * at the start, so all are tried there before any is searched for.
 */
static int find_winner(struct grok *grok, str text, size_t *index_out, struct escrow_err *err)
{
    size_t count = grok->sources->count, last = text.len;
    int found = 0;
    for (size_t i = 0; i < count; i++) {
        regex_start(&grok->patterns[i].regex, text);
        *index_out = i;
        if ((found = regex_search(&grok->patterns[i].regex, 0, 0, err)))
            return found;
    }
    for (size_t i = 0; i < count; i++) {
        struct regex *regex = &grok->patterns[i].regex;
        int result = regex_search(regex, str_next_character(text, 0), last, err);
        if (result < 0)
            return -1;
        if (result) {
            found = 1;
            *index_out = i;
            last = regex->bounds[0] - 1;
        }
    }
    return found;
}

static int read_number(struct grok *grok, str text, enum capture_type type,
                       struct number *number_out, struct escrow_err *err)
{
    grok->scratch.len = 0;
    escrow_buf_add(&grok->scratch, text);
    if (number_parse(terminated(&grok->scratch), (enum number_type)type, number_out))
        return 0;
    return escrow_fail(err, "For input string: \"%s\"", grok->scratch.ptr);
}

static str boolean_of(str text)
{
    return str_of(text.len == 4 && strncasecmp(text.ptr, "true", 4) == 0 ? "true" : "false");
}

static int set_single(struct grok *grok, str path, str text, enum capture_type type,
                      struct escrow_change *change, struct escrow_err *err)
{
    struct number number;
    if (type == CAPTURE_STRING)
        return host->set_text(change, path, text, err);
    if (type == CAPTURE_BOOLEAN)
        return host->set(change, path, boolean_of(text), err);
    return read_number(grok, text, type, &number, err) < 0
               ? -1
               : number_set(change, path, number, &grok->scratch, err);
}

static int add_element(struct grok *grok, str path, str text, enum capture_type type,
                       struct escrow_change *change, struct escrow_err *err)
{
    struct escrow_buf *json = &grok->edit.result;
    struct number number;
    json->len = 0;
    if (type == CAPTURE_STRING)
        host->quote(text, json);
    else if (type == CAPTURE_BOOLEAN)
        escrow_buf_add(json, boolean_of(text));
    else if (read_number(grok, text, type, &number, err) == 0)
        number_add(number, json);
    else
        return -1;
    return append_values(change, path, escrow_buf_str(json), &grok->scratch, err);
}

/* A second value makes a list. */
static int fill(struct grok *grok, const struct regex *regex, const struct target *target,
                struct escrow_change *change, struct escrow_err *err)
{
    const struct capture *taken = NULL;
    for (size_t i = 0; i < target->count; i++) {
        const struct capture *capture = &target->captures[i];
        str text = regex_group(regex, capture->group);
        if (!text.ptr || (taken && !grok->capture_all && str_equal(taken->name, capture->name)))
            continue;
        if ((taken ? add_element : set_single)(grok, escrow_buf_str(&target->path), text,
                                               capture->type, change, err) < 0)
            return -1;
        taken = capture;
    }
    return 0;
}

static int apply(void *self, struct escrow_change *change, struct escrow_err *err)
{
    struct grok *grok = self;
    size_t index = 0;
    str text;
    int found = edit_read_text(&grok->edit, change, &text, err);
    if (found <= 0)
        return found;
    if (grok->file_count) {
        host->depends(change, ESCROW_ON_DATA);
        refresh(grok);
    }
    if ((found = find_winner(grok, text, &index, err)) < 0)
        return ESCROW_FAIL;
    if (!found)
        return escrow_fail(err, "Provided Grok expressions do not match field value: [%s]",
                           text.ptr);
    const struct pattern *pattern = &grok->patterns[index];
    for (size_t i = 0; i < pattern->count; i++)
        if (fill(grok, &pattern->regex, &pattern->targets[i], change, err) < 0)
            return ESCROW_FAIL;
    if (!grok->trace)
        return ESCROW_KEEP;
    char number[32];
    snprintf(number, sizeof number, "\"%zu\"", index);
    return host->set(change, ESCROW_STR("_ingest._grok_match_index"), str_of(number), err);
}

static void close_grok(void *self)
{
    struct grok *grok = self;
    free_patterns(grok->patterns, grok->sources->count);
    for (size_t i = 0; i < grok->file_count; i++)
        data_close(&grok->files[i]);
    free(grok->files);
    free(grok->scratch.ptr);
    edit_close(grok);
}

static int open_files(struct grok *grok, const struct escrow_config *config, struct escrow_err *err)
{
    static const struct data_format format = {load_file, free_file};
    const struct escrow_value *names = escrow_value_of(config, "pattern_files");
    for (size_t i = 0; i < names->count; i++) {
        grok->scratch.len = 0;
        data_add_path(&grok->scratch, str_of(config->dir), names->items[i]);
        grok->files = filter_grow(grok->files, grok->file_count++, sizeof *grok->files);
        if (data_open(&grok->files[i], &format, escrow_buf_str(&grok->scratch), ESCROW_NONE, err))
            return -1;
    }
    return 0;
}

static int open_grok(const struct escrow_host *table, const struct escrow_config *config,
                     void **self_out, struct escrow_err *err)
{
    if (!escrow_value_of(config, "patterns")->count)
        return escrow_fail(err, "patterns: give at least one");
    struct grok *grok = *self_out = edit_open(table, config, sizeof *grok, err);
    if (!grok)
        return -1;
    grok->sources = escrow_value_of(config, "patterns");
    grok->definitions = escrow_value_of(config, "pattern_definitions");
    grok->ecs = escrow_str_is(escrow_value_of(config, "ecs_compatibility")->text, "v1");
    grok->trace = escrow_value_of(config, "trace_match")->flag;
    grok->capture_all = escrow_value_of(config, "capture_all_matches")->flag;
    if (open_files(grok, config, err) == 0 && compile(grok, err) == 0)
        return 0;
    close_grok(grok);
    return -1;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "grok",
    .summary = "Takes fields out of a text by named regular expressions.",
    .options = options,
    .open = open_grok,
    .apply = apply,
    .close = close_grok,
};
