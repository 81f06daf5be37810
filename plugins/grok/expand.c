#include "grok/expand.h"

#include <ctype.h>

#include "common/java.h"
#include "grok/standard.h"

enum {
    MAX_DEPTH = 64,
    MAX_BYTES = 1 << 20,
    MAX_SHARED = 4
};

struct definition {
    struct escrow_buf name, text;
    bool from_file;
};

static struct definition *add_definition(struct library *library)
{
    library->definitions =
        filter_grow(library->definitions, library->count, sizeof *library->definitions);
    return &library->definitions[library->count++];
}

int library_add_object(struct library *library, str object, struct escrow_err *err)
{
    struct escrow_scan scan = escrow_scan_of(object);
    if (object.ptr && !host->scan_enter(&scan, '{'))
        return escrow_fail(err, "pattern_definitions: must map names to patterns");
    for (str raw; object.ptr && host->scan_member(&scan, &raw);) {
        struct definition *definition = add_definition(library);
        host->text((str){raw.ptr - 1, raw.len + 2}, &definition->name);
        str text = host->scan_value(&scan);
        if (escrow_kind_of(text) != ESCROW_STRING)
            return escrow_fail(err, "pattern_definitions: %.*s must be a string",
                               ESCROW_STR_ARG(raw));
        host->text(text, &definition->text);
    }
    return 0;
}

/* The bytes at the start that are letters, digits or among `others`. */
static str word_at(str text, const char *others, bool any_script)
{
    size_t len = 0;
    while (len < text.len &&
           (isalnum((unsigned char)text.ptr[len]) || is_one_of(text.ptr[len], others) ||
            (any_script && (unsigned char)text.ptr[len] > 127)))
        len++;
    return (str){text.ptr, len};
}

int library_add_lines(struct library *library, str text, struct escrow_err *err)
{
    for (size_t number = 1; text.len; number++) {
        const char *newline = memchr(text.ptr, '\n', text.len);
        str line = newline ? slice(text.ptr, newline) : text, trimmed = java_trim(line);
        text = str_after(text, line.len + (newline != NULL));
        if (!trimmed.len || trimmed.ptr[0] == '#')
            continue;
        str name = word_at(trimmed, "_", false);
        const char *start = java_trim(str_after(trimmed, name.len)).ptr;
        if (!name.len || start == name.ptr + name.len)
            return escrow_fail(err, "line %zu: write a name, a space and its pattern", number);
        struct definition *definition = add_definition(library);
        definition->from_file = true;
        escrow_buf_add(&definition->name, name);
        /* Spaces at the end belong to the pattern. */
        escrow_buf_add(&definition->text,
                       slice(start, line.ptr + line.len - ends_with(line, "\r")));
    }
    return 0;
}

void library_free(struct library *library)
{
    for (size_t i = 0; i < library->count; i++) {
        free(library->definitions[i].name.ptr);
        free(library->definitions[i].text.ptr);
    }
    free(library->definitions);
}

enum origin {
    FROM_PIPELINE,
    FROM_FILE,
    FROM_STANDARD
};

struct expansion {
    const struct library *library;
    struct escrow_buf *out;
    str shared[MAX_SHARED]; /* the patterns that are called, and defined at the end */
    size_t shared_count;
    struct escrow_err *err;
};

struct reference {
    str name, field;
    bool skips_dash;
    size_t len; /* in the pattern */
};

/* Reads the %{...} that `text` starts with. Anything else there is literal text. */
static bool read_reference(str text, enum origin origin, struct reference *reference)
{
    if (!starts_with(text, "%{"))
        return false;
    *reference = (struct reference){.name = word_at(str_after(text, 2), "_[]\\^`", false)};
    str rest = str_after(text, 2 + reference->name.len);
    if (starts_with(rest, ":")) {
        reference->field =
            word_at(str_after(rest, 1), origin == FROM_STANDARD ? "@_:.-|?" : "@[]_:.-", true);
        if (!reference->field.len)
            return false;
        rest = str_after(rest, 1 + reference->field.len);
    }
    if (starts_with(rest, "=")) /* a definition in place, which the cluster ignores */
        while (rest.len && !is_one_of(rest.ptr[0], "{}"))
            rest = str_after(rest, 1);
    reference->len = text.len - rest.len + 1;
    return reference->name.len && starts_with(rest, "}");
}

static void choose_field(struct reference *reference, bool ecs)
{
    str field = reference->field;
    const char *bar = field.len ? memchr(field.ptr, '|', field.len) : NULL;
    if (bar)
        field = ecs ? slice(bar + 1, field.ptr + field.len) : slice(field.ptr, bar);
    reference->skips_dash = starts_with(field, "?");
    reference->field = reference->skips_dash ? str_after(field, 1) : field;
}

static void add_field(struct escrow_buf *out, str field, enum origin origin)
{
    bool bracketed = origin == FROM_FILE && starts_with(field, "[");
    for (size_t i = bracketed; i < field.len; i++)
        if (!bracketed || field.ptr[i] != ']')
            escrow_buf_add_char(out, (char)(bracketed && field.ptr[i] == '[' ? '.' : field.ptr[i]));
}

static void add_call(struct expansion *expansion, str name)
{
    size_t i = 0;
    while (i < expansion->shared_count && !str_equal(expansion->shared[i], name))
        i++;
    if (i == expansion->shared_count)
        expansion->shared[expansion->shared_count++] = name;
    add_text(expansion->out, "\\g<" EXPAND_OWN_GROUP);
    escrow_buf_add(expansion->out, name);
    add_text(expansion->out, ">");
}

static str find_pattern(const struct library *library, str name, enum origin *origin_out)
{
    for (size_t i = library->count; i--;) {
        const struct definition *definition = &library->definitions[i];
        *origin_out = definition->from_file ? FROM_FILE : FROM_PIPELINE;
        if (str_equal(escrow_buf_str(&definition->name), name))
            return escrow_buf_str(&definition->text);
    }
    *origin_out = FROM_STANDARD;
    return standard_pattern(name, library->ecs);
}

static int add_pattern(struct expansion *expansion, str pattern, enum origin origin, int depth);

static int add_reference(struct expansion *expansion, struct reference *reference,
                         enum origin outer, int depth)
{
    struct escrow_buf *out = expansion->out;
    enum origin origin;
    str name = reference->name, text = find_pattern(expansion->library, name, &origin);
    if (!text.ptr)
        return escrow_fail(expansion->err,
                           "there is no pattern %.*s; define it in pattern_definitions, or name a "
                           "file that has it in pattern_files",
                           ESCROW_STR_ARG(name));
    if (depth == MAX_DEPTH)
        return escrow_fail(expansion->err,
                           "the pattern %.*s contains itself, or nests over %d deep",
                           ESCROW_STR_ARG(name), MAX_DEPTH);
    if (out->len > MAX_BYTES)
        return escrow_fail(expansion->err, "the pattern expands to more than %d bytes", MAX_BYTES);
    if (outer == FROM_STANDARD && origin == FROM_STANDARD && name.ptr[0] == '_') {
        add_call(expansion, name);
        return 0;
    }
    if (outer == FROM_STANDARD)
        choose_field(reference, expansion->library->ecs);
    add_text(out, reference->skips_dash ? "(?:-|" : "");
    add_text(out, reference->field.len ? "(?<" : "(?:");
    if (reference->field.len) {
        escrow_buf_add(out, name);
        add_text(out, ":");
        add_field(out, reference->field, outer);
        add_text(out, ">");
    }
    int result = add_pattern(expansion, text, origin, depth + 1);
    add_text(out, reference->skips_dash ? "))" : ")");
    return result;
}

static int add_pattern(struct expansion *expansion, str pattern, enum origin origin, int depth)
{
    while (pattern.len) {
        struct reference reference;
        size_t len = 1;
        if (read_reference(pattern, origin, &reference)) {
            if (add_reference(expansion, &reference, origin, depth) < 0)
                return -1;
            len = reference.len;
        } else if (origin == FROM_FILE && starts_with(pattern, "(?<[")) {
            str field = word_at(str_after(pattern, 3), "@[]_.-", true);
            add_text(expansion->out, "(?<");
            add_field(expansion->out, field, origin);
            len = 3 + field.len;
        } else {
            escrow_buf_add_char(expansion->out, pattern.ptr[0]);
        }
        pattern = str_after(pattern, len);
    }
    return 0;
}

int expand(const struct library *library, str pattern, struct escrow_buf *out,
           struct escrow_err *err)
{
    struct expansion expansion = {.library = library, .out = out, .err = err};
    if (add_pattern(&expansion, pattern, FROM_PIPELINE, 0) < 0)
        return -1;
    for (size_t i = 0; i < expansion.shared_count; i++) {
        /* The line break ends a comment, where the pattern has (?x). */
        add_text(out, "(?#\n(?#)(?<" EXPAND_OWN_GROUP);
        escrow_buf_add(out, expansion.shared[i]);
        add_text(out, ">");
        if (add_pattern(&expansion, standard_pattern(expansion.shared[i], library->ecs),
                        FROM_STANDARD, 0) < 0)
            return -1;
        add_text(out, "){0}");
    }
    return 0;
}
