#include "common/template.h"

#include "common/java.h"
#include "common/members.h"
#include "common/path.h"
#include "common/percent.h"

enum {
    MAX_NESTING = 32
};

enum part_kind {
    PART_TEXT,
    PART_ESCAPED,
    PART_RAW,
    PART_SECTION,
    PART_INVERTED,
    PART_TO_JSON,
    PART_JOIN,
    PART_URL
};

struct template_part {
    enum part_kind kind;
    struct escrow_buf text;   /* of PART_TEXT; the separator of PART_JOIN */
    struct escrow_buf path;   /* empty for {{.}} */
    struct escrow_buf dotted; /* for a name with dots, the path to a member of that very name */
    size_t end;               /* the index after this part and those within it */
};

struct parser {
    struct template *template;
    const char *start, *at, *end;
    struct escrow_err *err;
};

static struct template_part *add_part(struct template *template, enum part_kind kind)
{
    template->parts = filter_grow(template->parts, template->count, sizeof *template->parts);
    struct template_part *part = &template->parts[template->count++];
    part->kind = kind;
    part->end = template->count;
    return part;
}

static int name_field(struct template_part *part, str name, struct escrow_err *err)
{
    name = java_trim(name);
    if (escrow_str_is(name, "."))
        return 0;
    if (name.len && !starts_with(name, "_ingest.") && memchr(name.ptr, '.', name.len))
        path_add_member(&part->dotted, name);
    return path_from_name(&part->path, name, false, err);
}

/* A section's tag on a line of its own takes the line break with it. */
static void skip_line_break(struct parser *parser, const char *tag)
{
    str rest = slice(parser->at, parser->end);
    if (tag == parser->start || tag[-1] == '\n')
        parser->at += starts_with(rest, "\r\n") ? 2 : starts_with(rest, "\n");
}

static int parse_parts(struct parser *parser, str section, int depth);

/* toJson and join have a field's name between their tags. */
static int take_argument(struct parser *parser, size_t index, str name)
{
    struct template *template = parser->template;
    struct template_part *part = &template->parts[index];
    if (template->count != index + 2 || part[1].kind != PART_TEXT)
        return escrow_fail(parser->err, "{{#%.*s}} must hold just the name of a field",
                           ESCROW_STR_ARG(name));
    return name_field(part, escrow_buf_str(&part[1].text), parser->err);
}

static int parse_section(struct parser *parser, str tag, int depth)
{
    static const char delimited[] = "join delimiter='";
    if (depth == MAX_NESTING)
        return escrow_fail(parser->err, "the template's sections nest over %d deep", MAX_NESTING);
    str name = java_trim(str_after(tag, 1));
    bool has_delimiter =
        starts_with(name, delimited) && name.len >= sizeof delimited && ends_with(name, "'");
    enum part_kind kind = tag.ptr[0] == '^'                              ? PART_INVERTED
                          : escrow_str_is(name, "toJson")                ? PART_TO_JSON
                          : escrow_str_is(name, "join") || has_delimiter ? PART_JOIN
                          : escrow_str_is(name, "url")                   ? PART_URL
                                                                         : PART_SECTION;
    size_t index = parser->template->count;
    struct template_part *part = add_part(parser->template, kind);
    if (kind == PART_JOIN)
        escrow_buf_add(&part->text,
                       has_delimiter ? slice(name.ptr + strlen(delimited), name.ptr + name.len - 1)
                                     : ESCROW_STR(","));
    if ((kind <= PART_INVERTED && name_field(part, name, parser->err) < 0) ||
        parse_parts(parser, name, depth + 1) < 0)
        return -1;
    parser->template->parts[index].end = parser->template->count;
    return kind == PART_TO_JSON || kind == PART_JOIN ? take_argument(parser, index, name) : 0;
}

/* Up to the tag that closes `section`, or to the end when that is absent. */
static int parse_parts(struct parser *parser, str section, int depth)
{
    struct escrow_err *err = parser->err;
    for (;;) {
        const char *open = memmem(parser->at, (size_t)(parser->end - parser->at), "{{", 2);
        str text = slice(parser->at, open ? open : parser->end);
        if (text.len)
            escrow_buf_add(&add_part(parser->template, PART_TEXT)->text, text);
        if (!open)
            return section.ptr ? escrow_fail(err, "the template's section [%.*s] is never closed",
                                             ESCROW_STR_ARG(section))
                               : 0;
        size_t braces = starts_with(slice(open, parser->end), "{{{") ? 3 : 2;
        const char *close = memmem(open, (size_t)(parser->end - open), "}}}", braces);
        if (!close)
            return escrow_fail(err, "the template's %.*s is never closed", (int)braces, open);
        parser->at = close + braces;
        str tag = java_trim(slice(open + braces, close)), whole = slice(open, parser->at);
        char sigil = (char)(braces == 2 && tag.len ? tag.ptr[0] : '\0');
        if (!tag.len || is_one_of(sigil, ">=<$%?"))
            return escrow_fail(err, "%.*s is not supported in a template", ESCROW_STR_ARG(whole));
        if (is_one_of(sigil, "#^/"))
            skip_line_break(parser, open);
        if (sigil == '/')
            return section.ptr && str_equal(java_trim(str_after(tag, 1)), section)
                       ? 0
                       : escrow_fail(err, "%.*s closes no section", ESCROW_STR_ARG(whole));
        if (sigil == '!')
            continue;
        enum part_kind kind = braces == 3 || sigil == '&' ? PART_RAW : PART_ESCAPED;
        if ((is_one_of(sigil, "#^") ? parse_section(parser, tag, depth)
                                    : name_field(add_part(parser->template, kind),
                                                 str_after(tag, sigil == '&'), err)) < 0)
            return -1;
    }
}

int template_parse(struct template *template, str source, struct escrow_err *err)
{
    struct parser parser = {template, source.ptr, source.ptr, source.ptr + source.len, err};
    return parse_parts(&parser, ESCROW_NONE, 0);
}

/* Where names are looked up: in the value of each open section, and last in the document. */
struct scope {
    struct escrow_change *change;
    str value;
    const struct scope *outer; /* NULL for the document */
};

static str look_up(const struct scope *scope, str path)
{
    const char *dot = memchr(path.ptr, '.', path.len);
    for (; scope->outer; scope = scope->outer)
        if (host->path(scope->value, dot ? slice(path.ptr, dot) : path).ptr)
            return host->path(scope->value, path);
    return host->get(scope->change, path);
}

static str value_of(const struct scope *scope, const struct template_part *part)
{
    if (!part->path.len)
        return scope->value;
    str value = look_up(scope, escrow_buf_str(&part->path));
    return value.ptr || !part->dotted.len ? value
                                          : host->get(scope->change, escrow_buf_str(&part->dotted));
}

/* A list has a `size` in a template. */
static void add_size(const struct scope *scope, str path, struct escrow_buf *out)
{
    if (!ends_with(path, ".size"))
        return;
    str list = look_up(scope, (str){path.ptr, path.len - strlen(".size")});
    if (escrow_kind_of(list) != ESCROW_ARRAY)
        return;
    int64_t size = 0;
    for (struct escrow_scan scan = elements_of(list); next_element(&scan).ptr;)
        size++;
    host->add_int(size, out);
}

/* Encodes the text from `start` on, in place. */
static void encode(struct template *template, size_t start, bool for_json)
{
    struct escrow_buf *text = &template->text, *encoded = &template->scratch;
    encoded->len = 0;
    (for_json ? host->quote : percent_encode)(str_after(escrow_buf_str(text), start), encoded);
    text->len = start;
    escrow_buf_add(text,
                   for_json ? (str){encoded->ptr + 1, encoded->len - 2} : escrow_buf_str(encoded));
}

static void add_field(struct template *template, const struct template_part *part,
                      const struct scope *scope)
{
    struct escrow_buf *text = &template->text;
    str value = value_of(scope, part);
    enum escrow_kind kind = escrow_kind_of(value);
    if (kind == ESCROW_ABSENT)
        add_size(scope, escrow_buf_str(&part->path), text);
    if (kind <= ESCROW_NULL)
        return;
    size_t start = text->len;
    if (part->kind == PART_TO_JSON && kind >= ESCROW_ARRAY) {
        members_unique(value, text); /* which leaves out white space */
    } else if (part->kind == PART_JOIN && kind == ESCROW_ARRAY) {
        struct escrow_scan scan = elements_of(value);
        str separator = ESCROW_NONE;
        for (str element; (element = next_element(&scan)).ptr;) {
            escrow_buf_add(text, separator);
            java_text(element, false, text);
            separator = escrow_buf_str(&part->text);
        }
    } else {
        java_text(value, true, text);
    }
    if (part->kind == PART_ESCAPED && template->escaping != TEMPLATE_PLAIN)
        encode(template, start, template->escaping == TEMPLATE_JSON);
}

static void render(struct template *template, size_t first, size_t end, const struct scope *scope);

static void add_section(struct template *template, size_t index, const struct scope *scope)
{
    const struct template_part *part = &template->parts[index];
    str value = value_of(scope, part);
    bool is_list = escrow_kind_of(value) == ESCROW_ARRAY;
    struct escrow_scan scan = elements_of(value);
    struct scope inner = {scope->change, is_list ? next_element(&scan) : value, scope};
    bool is_false = is_list ? !inner.value.ptr
                            : escrow_kind_of(value) <= ESCROW_NULL ||
                                  escrow_str_is(value, "false") || escrow_str_is(value, "\"\"");
    if (part->kind == PART_INVERTED && is_false)
        render(template, index + 1, part->end, scope);
    for (; part->kind == PART_SECTION && !is_false && inner.value.ptr;
         inner.value = is_list ? next_element(&scan) : ESCROW_NONE)
        render(template, index + 1, part->end, &inner);
}

static void render(struct template *template, size_t first, size_t end, const struct scope *scope)
{
    for (size_t i = first; i < end; i = template->parts[i].end) {
        const struct template_part *part = &template->parts[i];
        size_t start = template->text.len;
        if (part->kind == PART_TEXT) {
            escrow_buf_add(&template->text, escrow_buf_str(&part->text));
        } else if (part->kind == PART_SECTION || part->kind == PART_INVERTED) {
            add_section(template, i, scope);
        } else if (part->kind == PART_URL) {
            render(template, i + 1, part->end, scope);
            encode(template, start, false);
        } else {
            add_field(template, part, scope);
        }
    }
}

str template_render(struct template *template, struct escrow_change *change)
{
    template->text.len = 0;
    render(template, 0, template->count, &(struct scope){.change = change});
    return terminated(&template->text);
}

str template_whole_string(const struct template *template, struct escrow_change *change)
{
    const struct template_part *part = template->parts;
    if (template->count != 1 || (part->kind != PART_RAW && (part->kind != PART_ESCAPED ||
                                                            template->escaping == TEMPLATE_FORM)))
        return ESCROW_NONE;
    str value = value_of(&(struct scope){.change = change}, part);
    return escrow_kind_of(value) == ESCROW_STRING && !memchr(value.ptr, '\\', value.len)
               ? value
               : ESCROW_NONE;
}

void template_free(struct template *template)
{
    for (size_t i = 0; i < template->count; i++) {
        free(template->parts[i].text.ptr);
        free(template->parts[i].path.ptr);
        free(template->parts[i].dotted.ptr);
    }
    free(template->parts);
    free(template->text.ptr);
    free(template->scratch.ptr);
}
