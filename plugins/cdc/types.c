#include "cdc/types.h"

#include "cdc/bytes.h"
#include "cdc/logical.h"

enum {
    MAX_DEPTH = 32
};

struct field {
    str name; /* unescaped, owned */
    struct type *type;
};

struct type {
    const struct logical *logical; /* a scalar's */
    int64_t scale;
    struct type *values;  /* a map's */
    struct field *fields; /* a struct's, sorted; only those that have a type */
    size_t count;
};

static struct type *type_new(struct type type)
{
    return memcpy(must(malloc(sizeof type)), &type, sizeof type);
}

void type_free(struct type *type)
{
    if (!type)
        return;
    for (size_t i = 0; i < type->count; i++) {
        free((char *)type->fields[i].name.ptr);
        type_free(type->fields[i].type);
    }
    type_free(type->values);
    free(type->fields);
    free(type);
}

static int compare_fields(const void *left, const void *right)
{
    str a = ((const struct field *)left)->name, b = ((const struct field *)right)->name;
    return a.len != b.len ? (a.len < b.len ? -1 : 1) : memcmp(a.ptr, b.ptr, a.len);
}

/* Makes the struct if this is its first field. `name` is a JSON string. */
static void add_field(const struct escrow_host *host, struct type **to, str name, struct type *type)
{
    if (!*to)
        *to = type_new((struct type){0});
    struct type *parent = *to;
    if ((parent->count & (parent->count - 1)) == 0)
        parent->fields =
            must(realloc(parent->fields, (parent->count * 2 + 1) * sizeof *parent->fields));
    struct escrow_buf text = {0};
    escrow_buf_reserve(&text, name.len);
    host->text(name, &text);
    parent->fields[parent->count++] = (struct field){{text.ptr, text.len}, type};
}

/* Ends the making of a struct: sorted, or after a failure gone. */
static int finish_struct(struct type **type, int status)
{
    if (status < 0) {
        type_free(*type);
        *type = NULL;
    } else if (*type) {
        qsort((*type)->fields, (*type)->count, sizeof *(*type)->fields, compare_fields);
    }
    return status;
}

static int compile(const struct escrow_host *host, str schema, int depth, struct type **type_out,
                   struct escrow_err *err)
{
    *type_out = NULL;
    if (depth > MAX_DEPTH)
        return escrow_fail(err, "the schema is nested more than %d deep", MAX_DEPTH);
    /* A struct may be named anything, "date" too; only a full name is a logical type's. */
    str name = raw_text(host->member(schema, ESCROW_STR("name")));
    const struct logical *logical =
        name.ptr && memchr(name.ptr, '.', name.len) ? logical_named(name) : NULL;
    /* With the connector's column.propagate.source.type. */
    str source_type =
        host->path(schema, ESCROW_STR("parameters.__debezium\\.source\\.column\\.type"));
    if (!logical && starts(source_type, ESCROW_STR("\"BIGINT UNSIGNED")))
        logical = logical_named(ESCROW_STR("unsigned"));
    if (logical) {
        str scale = host->path(schema, ESCROW_STR("parameters.scale"));
        struct type type = {.logical = logical};
        if (logical->kind == LOGICAL_DECIMAL &&
            !host->to_int(whole_value(host, raw_text(scale).ptr ? raw_text(scale) : scale, err),
                          &type.scale))
            return escrow_fail(err, "a decimal in the schema has no scale");
        *type_out = type_new(type);
        return 0;
    }

    str kind = raw_text(host->member(schema, ESCROW_STR("type")));
    struct type *inner = NULL;
    if (escrow_str_is(kind, "array"))
        return compile(host, host->member(schema, ESCROW_STR("items")), depth + 1, type_out, err);
    if (escrow_str_is(kind, "map")) {
        if (compile(host, host->member(schema, ESCROW_STR("values")), depth + 1, &inner, err) < 0)
            return -1;
        *type_out = inner ? type_new((struct type){.values = inner}) : NULL;
        return 0;
    }
    struct escrow_scan scan = escrow_scan_of(host->member(schema, ESCROW_STR("fields")));
    int status = 0;
    if (host->scan_enter(&scan, '['))
        while (status == 0 && host->scan_element(&scan)) {
            str field = host->scan_value(&scan);
            status = compile(host, field, depth + 1, &inner, err);
            if (inner)
                add_field(host, type_out, host->member(field, ESCROW_STR("field")), inner);
        }
    return finish_struct(type_out, status);
}

int type_from_schema(const struct escrow_host *host, str schema, struct type **type_out,
                     struct escrow_err *err)
{
    return compile(host, schema, 0, type_out, err);
}

/* "date", or "decimal(2)". */
static struct type *type_named(const struct escrow_host *host, str name)
{
    const str open = ESCROW_STR("decimal(");
    struct type type = {.logical = logical_named(name)};
    struct escrow_err ignored;
    if (type.logical)
        return type.logical->kind == LOGICAL_DECIMAL ? NULL : type_new(type);
    if (!starts(name, open) || name.ptr[name.len - 1] != ')')
        return NULL;
    str scale = whole_value(host, (str){name.ptr + open.len, name.len - open.len - 1}, &ignored);
    type.logical = logical_named(ESCROW_STR("decimal"));
    return host->to_int(scale, &type.scale) ? type_new(type) : NULL;
}

int type_from_option(const struct escrow_host *host, str option, struct type **type_out,
                     struct escrow_err *err)
{
    *type_out = NULL;
    struct escrow_scan scan = escrow_scan_of(option);
    if (!option.ptr || escrow_str_is(option, "[]"))
        return 0;
    if (!host->scan_enter(&scan, '{'))
        return escrow_fail(err, "types: write a table such as { price = \"decimal(2)\" }");
    for (str column; host->scan_member(&scan, &column);) {
        struct type *type = type_named(host, raw_text(host->scan_value(&scan)));
        if (!type)
            return finish_struct(
                type_out, escrow_fail(err,
                                      "types.%.*s: use decimal(SCALE), variable_decimal, date, or "
                                      "time, timestamp or instant with _ms, _us or _ns, or "
                                      "zoned_timestamp, zoned_time, interval, json, set, bits, "
                                      "geometry, unsigned or text",
                                      ESCROW_STR_ARG(column)));
        add_field(host, type_out, with_quotes(column), type);
    }
    return finish_struct(type_out, 0);
}

const struct type *type_field(struct converter *converter, const struct type *type, str name)
{
    if (!type || !type->count)
        return NULL;
    struct field wanted = {name, NULL};
    if (memchr(name.ptr, '\\', name.len))
        wanted.name = unquoted(converter->host, with_quotes(name), &converter->text);
    const struct field *field =
        bsearch(&wanted, type->fields, type->count, sizeof wanted, compare_fields);
    return field ? field->type : NULL;
}

static int convert_decimal(struct converter *converter, str value, int64_t scale,
                           struct escrow_buf *out, struct escrow_err *err)
{
    converter->bytes.len = 0;
    if (!raw_text(value).ptr ||
        !bytes_read(unquoted(converter->host, value, &converter->text), &converter->bytes))
        return escrow_fail(err, "a decimal is not in base64; check the decoder's `types` against "
                                "the connector's decimal.handling.mode");
    return logical_put_decimal(escrow_buf_str(&converter->bytes), scale, out, err);
}

static int convert_scalar(struct converter *converter, const struct type *type, str value,
                          struct escrow_buf *out, struct escrow_err *err)
{
    const struct escrow_host *host = converter->host;
    const struct logical *logical = type ? type->logical : NULL;
    int64_t number;
    if (logical && logical_is_time(logical) && host->to_int(value, &number)) {
        (converter->for_id ? logical_put_whole_time : logical_put_time)(logical, number, out);
        return 0;
    }
    if (logical && logical_is_json(logical)) {
        logical_put_json(host, logical, value, &converter->text, out);
        return 0;
    }
    if (logical && logical->kind == LOGICAL_DECIMAL && escrow_kind_of(value) == ESCROW_STRING)
        return convert_decimal(converter, value, type->scale, out, err);
    if (logical && logical->kind == LOGICAL_VARIABLE_DECIMAL &&
        host->to_int(host->member(value, ESCROW_STR("scale")), &number))
        return convert_decimal(converter, host->member(value, ESCROW_STR("value")), number, out,
                               err);
    escrow_buf_add(out, value);
    return 0;
}

static int convert(struct converter *converter, const struct type *type, struct escrow_scan *scan,
                   struct escrow_buf *out, struct escrow_err *err)
{
    const struct escrow_host *host = converter->host;
    if (out->len > MAX_ROW_BYTES)
        return escrow_fail(err, "the row would take more than %d MiB", MAX_ROW_BYTES >> 20);
    /* A map whose keys are not strings is a list of pairs, and stays as it is. */
    if (type && !type->values && host->scan_enter(scan, '[')) {
        escrow_buf_add_char(out, '[');
        while (host->scan_element(scan)) {
            put_comma(out);
            if (convert(converter, type, scan, out, err) < 0)
                return -1;
        }
        escrow_buf_add_char(out, ']');
        return 0;
    }
    if (type && !type->logical && host->scan_enter(scan, '{')) {
        escrow_buf_add_char(out, '{');
        for (str name; host->scan_member(scan, &name);) {
            put_name(out, name);
            if (convert(converter, type->values ? type->values : type_field(converter, type, name),
                        scan, out, err) < 0)
                return -1;
        }
        escrow_buf_add_char(out, '}');
        return 0;
    }
    return convert_scalar(converter, type, host->scan_value(scan), out, err);
}

int type_convert(struct converter *converter, const struct type *type, str value,
                 struct escrow_buf *out, struct escrow_err *err)
{
    struct escrow_scan scan = escrow_scan_of(value);
    if (type)
        return convert(converter, type, &scan, out, err);
    escrow_buf_add(out, value);
    return 0;
}

bool type_is_whole(const struct type *type)
{
    return type && (type->logical || type->values);
}

static bool is_as_it_comes(const struct type *type)
{
    return type && type->logical && type->logical->kind == LOGICAL_TEXT &&
           type->logical->column == COLUMN_TEXT;
}

int type_put_column(struct converter *converter, const struct type *schema,
                    const struct type *named, struct column column, struct escrow_buf *out,
                    struct escrow_err *err)
{
    const struct type *type = type_field(converter, schema, column.name);
    named = type_field(converter, named, column.name);
    put_name(out, column.name);
    if (type_convert(converter, !type || is_as_it_comes(named) ? named : type, column.value, out,
                     err) < 0)
        return fail_in(err, "column \"%.*s\"", ESCROW_STR_ARG(column.name));
    return 0;
}

void converter_free(struct converter *converter)
{
    free(converter->text.ptr);
    free(converter->bytes.ptr);
}
