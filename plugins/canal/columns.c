#include "canal/columns.h"

#include <strings.h>

#include "column/number.h"
#include "column/times.h"

struct declared {
    str name; /* raw */
    struct column_type type;
    size_t first_label, label_count; /* of an ENUM or SET */
};

/* What one `mysqlType` says. Names and labels point into `text`. */
struct definition {
    struct escrow_buf text;
    str *labels;
    size_t label_count, count;
    struct declared columns[];
};

static void free_definition(void *value)
{
    struct definition *definition = value;
    free(definition->text.ptr);
    free(definition->labels);
    free(definition);
}

int columns_open(struct columns *columns, struct tables *tables, const char *timezone,
                 struct escrow_err *err)
{
    *columns = (struct columns){.tables = tables, .definitions.free_value = free_definition};
    return timezone && !(columns->zone = zone_open(timezone, err)) ? fail_in(err, "timezone") : 0;
}

void columns_close(struct columns *columns)
{
    zone_close(&columns->zone);
    cache_free(&columns->definitions);
    free(columns->scratch.columns);
    free(columns->text.ptr);
    free(columns->labels.ptr);
}

/* Reads the labels of enum('a','it''s'). */
static void add_labels(struct definition *definition, str type)
{
    struct escrow_buf *text = &definition->text;
    for (size_t at = 0; at < type.len; at++) {
        if (type.ptr[at] != '\'')
            continue;
        size_t start = text->len, count = definition->label_count++;
        for (at++; at < type.len; at++) {
            bool is_pair = at + 1 < type.len && type.ptr[at + 1] == type.ptr[at];
            if (type.ptr[at] == '\'' && !is_pair)
                break;
            at += is_pair && (type.ptr[at] == '\'' || type.ptr[at] == '\\');
            escrow_buf_add_char(text, type.ptr[at]);
        }
        if ((count & (count - 1)) == 0)
            definition->labels = must(realloc(definition->labels, (count * 2 + 1) * sizeof(str)));
        definition->labels[count] = after(escrow_buf_str(text), start);
    }
}

static bool has_labels(str type)
{
    return (type.len > 5 && !strncasecmp(type.ptr, "enum(", 5)) ||
           (type.len > 4 && !strncasecmp(type.ptr, "set(", 4));
}

static struct definition *define(struct columns *columns, str types)
{
    const struct escrow_host *host = columns->tables->host;
    struct row *row = &columns->scratch;
    struct escrow_err ignored;
    row_read(host, types, row, &ignored);
    struct definition *definition =
        must(calloc(1, sizeof *definition + row->count * sizeof *definition->columns));
    escrow_buf_reserve(&definition->text, types.len); /* so that it never moves */
    for (; definition->count < row->count; definition->count++) {
        struct column column = row->columns[definition->count];
        struct declared *declared = &definition->columns[definition->count];
        escrow_buf_add(&definition->text, column.name);
        declared->name =
            after(escrow_buf_str(&definition->text), definition->text.len - column.name.len);
        str type = unquoted(host, column.value, &columns->text);
        if (tables_type_of(columns->tables, column.name, &declared->type))
            continue;
        column_type_mysql(type, &declared->type);
        declared->first_label = definition->label_count;
        if (has_labels(type))
            add_labels(definition, type);
        declared->label_count = definition->label_count - declared->first_label;
    }
    return definition;
}

void columns_enter(struct columns *columns, str types)
{
    types = types.ptr ? types : ESCROW_STR("null");
    struct definition *definition = cache_get(&columns->definitions, types);
    if (!definition)
        cache_put(&columns->definitions, types, definition = define(columns, types), 4 * types.len);
    columns->current = definition;
}

/* Rows have their columns in the order of `mysqlType`, so from *next on there is no search. */
static const struct declared *find(const struct definition *definition, str name, size_t *next)
{
    for (size_t tried = 0, i = *next; tried < definition->count; tried++, i++) {
        i = i < definition->count ? i : 0;
        if (same(definition->columns[i].name, name)) {
            *next = i + 1;
            return &definition->columns[i];
        }
    }
    return NULL;
}

/* An ENUM comes as its label's number, and a SET as the bits of its labels. */
static str labels_of(struct columns *columns, const struct declared *declared, str text)
{
    const str *labels = columns->current->labels + declared->first_label;
    size_t sign = starts(text, ESCROW_STR("-"));
    uint64_t number = 0;
    if (text.len == sign || text.len > 20 || digits_at(text, sign) != text.len - sign)
        return text;
    for (size_t i = sign; i < text.len; i++)
        number = number * 10 + (uint64_t)(text.ptr[i] - '0');
    number = sign ? -number : number;
    if (declared->type.kind != COLUMN_SET)
        return number > declared->label_count ? text : number ? labels[number - 1] : ESCROW_STR("");
    columns->labels.len = 0;
    for (size_t i = 0; i < declared->label_count && i < 64; i++)
        if (number >> i & 1) {
            put(&columns->labels, columns->labels.len ? "," : "");
            escrow_buf_add(&columns->labels, labels[i]);
        }
    return escrow_buf_str(&columns->labels);
}

/* Bytes come as the characters of ISO 8859-1. Absent if there are others. */
static str bytes_of(struct columns *columns, str text)
{
    columns->labels.len = 0;
    for (size_t i = 0; i < text.len; i++) {
        unsigned char byte = (unsigned char)text.ptr[i];
        if (byte > 0xC3)
            return ESCROW_NONE;
        if (byte >= 0x80)
            byte = (unsigned char)(byte << 6 | (text.ptr[++i] & 0x3F));
        escrow_buf_add_char(&columns->labels, (char)byte);
    }
    return escrow_buf_str(&columns->labels);
}

static int put_instant(struct columns *columns, struct moment moment, struct escrow_buf *out,
                       struct escrow_err *err)
{
    if (!columns->zone)
        return escrow_fail(err,
                           "Canal writes a TIMESTAMP in the time zone of its own JVM, and does "
                           "not say which; set the decoder's `timezone` to it, such as \"UTC\"");
    moment.seconds -= zone_local_offset_s(columns->zone, moment.seconds);
    moment.is_utc = true;
    escrow_buf_add_char(out, '"');
    times_put(moment, out);
    escrow_buf_add_char(out, '"');
    return 0;
}

static int put_value(struct columns *columns, const struct declared *declared, str value,
                     struct escrow_buf *out, struct escrow_err *err)
{
    const struct escrow_host *host = columns->tables->host;
    if (!declared || !raw_text(value).ptr ||
        (declared->type.kind == COLUMN_TEXT && !declared->label_count)) {
        escrow_buf_add(out, value);
        return 0;
    }
    str text = unquoted(host, value, &columns->text);
    struct moment moment;
    if (declared->type.kind == COLUMN_INSTANT && times_read(text, &moment) && !moment.is_utc)
        return put_instant(columns, moment, out, err);
    if (declared->label_count)
        text = labels_of(columns, declared, text);
    else if (declared->type.kind >= COLUMN_BYTES && !(text = bytes_of(columns, text)).ptr)
        return escrow_fail(err,
                           "its type is binary, yet its value is text; name it \"text\" in the "
                           "decoder's `types`");
    if (!column_put(host, declared->type, text, out))
        escrow_buf_add(out, value);
    return 0;
}

int columns_convert(struct columns *columns, struct row *row, struct escrow_buf *out,
                    struct escrow_err *err)
{
    put_first(out, '{');
    for (size_t i = 0, next = 0; i < row->count; i++) {
        struct column *column = &row->columns[i];
        put_name(out, column->name);
        size_t start = out->len;
        if (put_value(columns, find(columns->current, column->name, &next), column->value, out,
                      err) < 0)
            return fail_in(err, "column \"%.*s\"", ESCROW_STR_ARG(column->name));
        if (out->len > MAX_ROW_BYTES)
            return escrow_fail(err, "the row would take more than %d MiB", MAX_ROW_BYTES >> 20);
        column->value.len = out->len - start;
    }
    put_last(out, '}');
    row_point_into(row, out);
    return 0;
}
