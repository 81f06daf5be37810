/* The .proto language: proto2, proto3 and editions. The registry has checked it, so this is
 * lenient. */
#include <ctype.h>

#include "protobuf/proto.h"

enum {
    MAX_NAME_BYTES = 1000,
    MAX_FIELD_NUMBER = (1 << 29) - 1
};

struct parser {
    struct proto *proto;
    str text, rest;
    str token;        /* empty at the end */
    bool is_implicit; /* a field without a label has no presence */
    struct escrow_err *err;
};

static bool is_word_byte(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '.';
}

static str past(str text, str mark)
{
    const char *at = memmem(text.ptr, text.len, mark.ptr, mark.len);
    return after(text, at ? (size_t)(at - text.ptr) + mark.len : text.len);
}

/* Gives the current token and moves on. One is a word with its dots, a string, or any other byte.
 */
static str take(struct parser *parser)
{
    str rest = parser->rest, taken = parser->token;
    for (;;) {
        if (rest.len && isspace((unsigned char)*rest.ptr))
            rest = after(rest, 1);
        else if (starts(rest, ESCROW_STR("//")))
            rest = past(rest, ESCROW_STR("\n"));
        else if (starts(rest, ESCROW_STR("/*")))
            rest = past(after(rest, 2), ESCROW_STR("*/"));
        else
            break;
    }
    size_t len = rest.len > 0;
    if (len && (*rest.ptr == '"' || *rest.ptr == '\'')) {
        while (len < rest.len && rest.ptr[len] != *rest.ptr)
            len += 1 + (rest.ptr[len] == '\\');
        len = len < rest.len ? len + 1 : rest.len;
    } else if (len && is_word_byte(*rest.ptr)) {
        while (len < rest.len && is_word_byte(rest.ptr[len]))
            len++;
    }
    parser->token = (str){rest.ptr, len};
    parser->rest = after(rest, len);
    return taken;
}

static bool take_if(struct parser *parser, const char *token)
{
    return escrow_str_is(parser->token, token) && take(parser).len;
}

static bool refuse(struct parser *parser, const char *expected)
{
    size_t line = 1;
    for (const char *at = parser->text.ptr; at < parser->token.ptr; at++)
        line += *at == '\n';
    escrow_say(parser->err, "it is not valid Protobuf: line %zu lacks %s", line, expected);
    return false;
}

static bool expect(struct parser *parser, const char *token)
{
    return take_if(parser, token) || refuse(parser, token);
}

static bool take_name(struct parser *parser, str *name_out)
{
    if (!parser->token.len || !is_word_byte(*parser->token.ptr))
        return refuse(parser, "a name");
    *name_out = take(parser);
    return true;
}

/* "= 5", in any of C's three bases. */
static bool take_number(struct parser *parser, int64_t least, int64_t most, int32_t *number_out)
{
    if (!expect(parser, "="))
        return false;
    char digits[24], *end;
    const char *sign = take_if(parser, "-") ? "-" : "";
    snprintf(digits, sizeof digits, "%s%.*s", sign, ESCROW_STR_ARG(parser->token));
    long long number = strtoll(digits, &end, 0);
    if (end == digits || *end || number < least || number > most)
        return refuse(parser, "a number in range");
    *number_out = (int32_t)number;
    take(parser);
    return true;
}

/* Passes the rest of a statement or block, and notes the two options that change how data is read.
 */
static bool skip(struct parser *parser, bool *is_implicit, enum proto_form *form)
{
    for (size_t depth = 0; parser->token.len;) {
        str token = take(parser);
        bool is_presence = escrow_str_is(token, "features.field_presence") ||
                           escrow_str_is(token, "field_presence");
        if (is_presence && is_implicit && (take_if(parser, "=") || take_if(parser, ":")))
            *is_implicit = escrow_str_is(parser->token, "IMPLICIT");
        if (form && escrow_str_is(token, "map_entry") && take_if(parser, "=") &&
            take_if(parser, "true"))
            *form = FORM_MAP_ENTRY;
        if (*token.ptr == '{' || *token.ptr == '[')
            depth++;
        else if (depth ? (*token.ptr == '}' || *token.ptr == ']') && --depth == 0
                       : *token.ptr == ';')
            return true;
    }
    return refuse(parser, "the end of a statement");
}

/* Makes room for one more item, in an array whose size is a power of two. */
static void *grown(void *items, size_t count, size_t size)
{
    return count & (count - 1) ? items : must(realloc(items, (count * 2 + 1) * size));
}

static struct proto_type *add_type(struct parser *parser, const char *scope, str name)
{
    struct proto *proto = parser->proto;
    if (strlen(scope) + name.len > MAX_NAME_BYTES) {
        refuse(parser, "a name of at most 1,000 bytes");
        return NULL;
    }
    struct proto_type *type = must(calloc(1, sizeof *type));
    if (asprintf(&type->name, "%s%s%.*s", scope, *scope ? "." : "", ESCROW_STR_ARG(name)) < 0)
        abort();
    proto->types = grown(proto->types, proto->count, sizeof(struct proto_type *));
    proto->types[proto->count++] = type;
    proto->bytes += sizeof *type + strlen(type->name);
    return type;
}

static void add_field(struct parser *parser, struct proto_type *type, struct proto_field field)
{
    type->fields = grown(type->fields, type->count, sizeof field);
    type->fields[type->count++] = field;
    parser->proto->bytes += 2 * sizeof field;
}

static bool parse_enum(struct parser *parser, const struct proto_type *parent)
{
    str name;
    struct proto_type *type =
        take_name(parser, &name) ? add_type(parser, parent->name, name) : NULL;
    if (!type || !expect(parser, "{"))
        return false;
    type->is_enum = true;
    while (!take_if(parser, "}")) {
        struct proto_field value = {0};
        if (take_if(parser, ";"))
            continue;
        if (!take_name(parser, &value.name))
            return false;
        if (escrow_str_is(parser->token, "=")) {
            if (!take_number(parser, INT32_MIN, INT32_MAX, &value.number))
                return false;
            add_field(parser, type, value);
        }
        if (!skip(parser, NULL, NULL))
            return false;
    }
    return type->count || refuse(parser, "an enum's value");
}

static bool parse_body(struct parser *parser, struct proto_type *type, uint32_t oneof, int depth);

static struct proto_type *parse_message(struct parser *parser, struct proto_type *parent, str name,
                                        int depth)
{
    struct proto_type *type = add_type(parser, parent->name, name);
    if (!type)
        return NULL;
    parent->nested = grown(parent->nested, parent->nested_count, sizeof(struct proto_type *));
    parent->nested[parent->nested_count++] = type;
    return parse_body(parser, type, 0, depth + 1) ? type : NULL;
}

/* After "map<". On the wire a map is a list of {key = 1, value = 2}. */
static bool parse_map_types(struct parser *parser, const struct proto_type *parent,
                            struct proto_field *field)
{
    struct proto_field key = {.number = 1}, value = {.number = 2};
    if (!take_name(parser, &key.type_name) || !expect(parser, ",") ||
        !take_name(parser, &value.type_name) || !expect(parser, ">"))
        return false;
    struct proto_type *entry = add_type(parser, parent->name, ESCROW_STR("<entry>"));
    if (!entry)
        return false;
    entry->form = FORM_MAP_ENTRY;
    key.name = ESCROW_STR("key");
    value.name = ESCROW_STR("value");
    add_field(parser, entry, key);
    add_field(parser, entry, value);
    field->type = entry;
    field->is_repeated = true;
    return true;
}

/* A group declares a message, and a field with that name in lower case. */
static bool parse_group(struct parser *parser, struct proto_type *parent, struct proto_field *field,
                        int depth)
{
    if (escrow_str_is(parser->token, "[") && !skip(parser, NULL, NULL))
        return false;
    if (!(field->type = parse_message(parser, parent, field->name, depth)))
        return false;
    /* A type that nothing refers to keeps that name. */
    struct proto_type *lower = add_type(parser, "<group>", field->name);
    if (!lower)
        return false;
    for (char *at = lower->name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    field->name.ptr = lower->name + strlen("<group>.");
    return true;
}

static bool parse_field(struct parser *parser, struct proto_type *type, uint32_t oneof, int depth)
{
    struct proto_field field = {.oneof = oneof, .is_repeated = take_if(parser, "repeated")};
    bool is_labelled = take_if(parser, "optional") || take_if(parser, "required");
    bool is_implicit = parser->is_implicit;
    if (!take_name(parser, &field.type_name) ||
        (escrow_str_is(field.type_name, "map") && take_if(parser, "<") &&
         !parse_map_types(parser, type, &field)) ||
        !take_name(parser, &field.name) || !take_number(parser, 1, MAX_FIELD_NUMBER, &field.number))
        return false;
    if (escrow_str_is(field.type_name, "group") ? !parse_group(parser, type, &field, depth)
                                                : !skip(parser, &is_implicit, NULL))
        return false;
    field.has_presence = is_labelled || oneof || !is_implicit;
    add_field(parser, type, field);
    return true;
}

static bool parse_member(struct parser *parser, struct proto_type *type, uint32_t oneof, int depth)
{
    str name;
    if (take_if(parser, ";"))
        return true;
    if (take_if(parser, "message"))
        return take_name(parser, &name) && parse_message(parser, type, name, depth);
    if (take_if(parser, "enum"))
        return parse_enum(parser, type);
    if (take_if(parser, "oneof"))
        return take_name(parser, &name) && parse_body(parser, type, ++type->oneof_count, depth + 1);
    if (take_if(parser, "option"))
        return skip(parser, depth ? NULL : &parser->is_implicit, depth ? &type->form : NULL);
    if (!depth || take_if(parser, "reserved") || take_if(parser, "extensions") ||
        take_if(parser, "extend"))
        return skip(parser, NULL, NULL);
    return parse_field(parser, type, oneof, depth);
}

/* Edition 2024 may put one of these words before a declaration. */
static void skip_visibility(struct parser *parser)
{
    struct parser ahead = *parser;
    if ((take_if(&ahead, "export") || take_if(&ahead, "local")) &&
        (take_if(&ahead, "message") || take_if(&ahead, "enum")) && !take_if(&ahead, "="))
        take(parser);
}

static bool parse_body(struct parser *parser, struct proto_type *type, uint32_t oneof, int depth)
{
    if (depth > PROTO_MAX_DEPTH)
        return refuse(parser, "a } within 100 levels");
    if (!expect(parser, "{"))
        return false;
    while (!take_if(parser, "}")) {
        skip_visibility(parser);
        if (!parse_member(parser, type, oneof, depth))
            return false;
    }
    return true;
}

/* The package may be named after what is in it. */
static str find_package(struct parser parser)
{
    while (parser.token.len)
        if (take_if(&parser, "package"))
            return parser.token;
        else if (!skip(&parser, NULL, NULL))
            break;
    return ESCROW_STR("");
}

int proto_add_file(struct proto *proto, str text, struct escrow_err *err)
{
    text = without_bom(text);
    struct parser parser = {.proto = proto, .text = text, .rest = text, .err = err};
    take(&parser);
    struct proto_type *file = add_type(&parser, "", find_package(parser));
    if (!(proto->file = file))
        return -1;
    file->is_package = true;
    if (take_if(&parser, "syntax") && take_if(&parser, "="))
        parser.is_implicit = memmem(parser.token.ptr, parser.token.len, "proto3", 6);
    while (parser.token.len) {
        skip_visibility(&parser);
        if (!parse_member(&parser, file, 0, 0))
            return -1;
    }
    return 0;
}
