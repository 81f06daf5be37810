#include "source/sql/shape.h"

#include <strings.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "source/sql/value.h"
#include "json/scan.h"
#include "json/span.h"

#define NOWHERE SIZE_MAX

static int find(const struct shape *shape, const char *name, size_t *at_out, struct escrow_err *err)
{
    size_t count;
    const struct rows_column *columns = rows_columns(shape->plan->rows, &count);
    *at_out = NOWHERE;
    for (size_t i = 0; name && i < count; i++)
        if (!strcmp(columns[i].name, name) ||
            (*at_out == NOWHERE && !strcasecmp(columns[i].name, name)))
            *at_out = i;
    if (!name || *at_out != NOWHERE)
        return 0;
    const char **names = mem_zalloc(count + 1, sizeof *names);
    for (size_t i = 0; i < count; i++)
        names[i] = columns[i].name;
    err_format(err, "there is no column \"%s\"; did you mean \"%s\"?", name,
               count ? conf_nearest(name, names, count) : "");
    free(names);
    return -1;
}

/* MariaDB's JSON is checked text. */
static void read_definition(struct shape *shape, const char *name, struct shape_field *field)
{
    struct buf wanted = {0};
    buf_add(&wanted, STR("\n  "));
    rows_add_name(shape->plan->rows, &wanted, str_of(name));
    const char *line = strstr(buf_text(&shape->definition), buf_text(&wanted));
    if (line) {
        str rest = {line + wanted.len, strcspn(line + wanted.len, "\n")};
        field->holds_json = memmem(rest.ptr, rest.len, "CHECK (json_valid(", 18) != NULL;
    }
    buf_free(&wanted);
}

static void free_fields(struct shape *shape)
{
    for (size_t i = 0; i < shape->field_count; i++)
        buf_free(&shape->fields[i].label);
    free(shape->fields);
}

static int learn_fields(struct shape *shape, bool keys_only, struct escrow_err *err)
{
    size_t listed = shape->table->columns.count;
    free_fields(shape);
    const struct rows_column *columns = rows_columns(shape->plan->rows, &shape->field_count);
    shape->fields = mem_zalloc(shape->field_count + 1, sizeof *shape->fields);
    for (size_t i = 0; i < shape->field_count; i++) {
        struct shape_field *field = &shape->fields[i];
        field->in_document = !keys_only && (!listed || i < listed);
        buf_add_char(&field->label, ',');
        span_quote(str_of(columns[i].name), &field->label);
        buf_add_char(&field->label, ':');
        if (shape->plan->lowercase_names)
            lower_case(field->label.ptr, field->label.len);
        if (shape->definition.len)
            read_definition(shape, columns[i].name, field);
        for (size_t other = 0; field->in_document && other < i; other++)
            if (str_equal(buf_str(&shape->fields[other].label), buf_str(&field->label)))
                return err_set(err, "two columns are named \"%s\"; rename one with AS",
                               columns[i].name);
    }
    return 0;
}

int shape_learn(struct shape *shape, bool keys_only, struct escrow_err *err)
{
    const struct plan_table *table = shape->table;
    size_t count, at;
    const struct rows_column *columns = rows_columns(shape->plan->rows, &count);
    if (learn_fields(shape, keys_only, err) < 0 ||
        find(shape, keys_only ? NULL : table->cursor, &shape->cursor_at, err) < 0 ||
        find(shape, keys_only ? NULL : table->deleted, &shape->deleted_at, err) < 0)
        return -1;
    for (size_t i = 0; i < table->key.count; i++) {
        if (find(shape, table->key.items[i], &shape->key_at[i], err) < 0)
            return -1;
        shape->key_types[i] = columns[shape->key_at[i]].type;
        if (shape->key_types[i] == ROWS_JSON || shape->key_types[i] == ROWS_FLOAT)
            return err_set(err,
                           "the key \"%s\" is JSON, an array or a float, which cannot be "
                           "matched exactly; cast it to text in a `statement`",
                           table->key.items[i]);
    }
    for (size_t i = 0; !keys_only && i < table->json_columns.count; i++) {
        if (find(shape, table->json_columns.items[i], &at, err) < 0)
            return -1;
        shape->fields[at].holds_json = true;
    }
    if (shape->cursor_at != NOWHERE)
        shape->cursor_type = columns[shape->cursor_at].type;
    return 0;
}

void shape_clear(struct shape *shape)
{
    free_fields(shape);
    buf_free(&shape->definition);
    buf_free(&shape->key);
    buf_free(&shape->id);
    buf_free(&shape->document);
    buf_free(&shape->local);
    buf_free(&shape->utc);
}

static bool is_json(str text)
{
    struct scan scan;
    struct escrow_err ignored;
    scan_init(&scan, text);
    scan_value(&scan);
    return scan_end(&scan, &ignored) == 0;
}

/* MySQL's stand-in for no date. */
static bool is_zero_date(enum rows_type type, str text)
{
    return type >= ROWS_DATE && type <= ROWS_INSTANT && str_starts(text, STR("0000-00-00"));
}

static str in_utc(struct shape *shape, str local)
{
    int64_t local_ms;
    if (local.len <= 10 || !clock_parse(local, &local_ms))
        return local;
    int offset_s = zone_local_offset_s(shape->plan->zone, local_ms / 1000), size_s = abs(offset_s);
    shape->local.len = 0;
    buf_printf(&shape->local, "%.*s%c%02d:%02d:%02d", STR_ARG(local), offset_s < 0 ? '-' : '+',
               size_s / 3600, size_s / 60 % 60, size_s % 60);
    shape->local.ptr[10] = ' ';
    return value_text(ROWS_INSTANT, buf_str(&shape->local), &shape->utc);
}

static void add_field(struct shape *shape, const struct shape_field *field, enum rows_type type,
                      str text)
{
    if (!text.ptr || is_zero_date(type, text)) {
        text = STR_ABSENT;
    } else if (type == ROWS_TIMESTAMP && shape->plan->zone) {
        text = in_utc(shape, text);
    } else if (field->holds_json && type == ROWS_TEXT && is_json(text)) {
        type = ROWS_JSON;
    }
    buf_add(&shape->document, buf_str(&field->label));
    rows_add_json(type, text, &shape->document);
}

static bool marks_deleted(enum rows_type type, str text)
{
    static const char *const alive[] = {"false", "f", "n", "no", ""};
    if (!text.ptr || is_zero_date(type, text))
        return false;
    for (size_t i = 0; i < COUNT_OF(alive); i++)
        if (text.len == strlen(alive[i]) && !strncasecmp(text.ptr, alive[i], text.len))
            return false;
    for (size_t i = 0; i < text.len; i++)
        if (!strchr(type == ROWS_BINARY ? "A=" : "0. ", text.ptr[i]))
            return true;
    return false;
}

/* Closes an object whose every member was written with a comma before it. */
static str close_object(struct buf *object)
{
    object->ptr[0] = '{';
    buf_add_char(object, '}');
    return buf_str(object);
}

static void start_row(struct shape *shape, const struct rows_param *values, size_t count,
                      struct row *row)
{
    shape->key.len = 0;
    for (size_t i = 0; i < count; i++) {
        buf_add(&shape->key, buf_str(&shape->fields[shape->key_at[i]].label));
        rows_add_json(values[i].type, values[i].text, &shape->key);
    }
    *row = (struct row){.record = {.topic = str_of(shape->table->name),
                                   .flags = RECORD_JSON_KEY,
                                   .key = close_object(&shape->key)}};
}

void shape_row(struct shape *shape, struct row *row_out)
{
    const struct rows *rows = shape->plan->rows;
    size_t count, keys = shape->table->key.count;
    const struct rows_column *columns = rows_columns(rows, &count);
    struct rows_param values[PLAN_MAX_KEYS] = {0};
    for (size_t i = 0; i < keys; i++)
        values[i] = (struct rows_param){shape->key_types[i], rows_text(rows, shape->key_at[i])};
    start_row(shape, values, keys, row_out);
    shape->id.len = 0;
    if (keys == 1)
        row_out->id = values[0].text;
    else if (span_id(row_out->record.key, &shape->id))
        row_out->id = buf_str(&shape->id);
    if (shape->cursor_at != NOWHERE)
        row_out->cursor = rows_text(rows, shape->cursor_at);
    if (shape->deleted_at != NOWHERE &&
        marks_deleted(columns[shape->deleted_at].type, rows_text(rows, shape->deleted_at)))
        return;
    shape->document.len = 0;
    for (size_t i = 0; i < count && shape->fields[i].in_document; i++)
        add_field(shape, &shape->fields[i], columns[i].type, rows_text(rows, i));
    if (shape->document.len)
        row_out->record.value = close_object(&shape->document);
}

void shape_gone(struct shape *shape, str id, struct row *row_out)
{
    struct rows_param values[PLAN_MAX_KEYS];
    if (shape_split(shape, id, &shape->id, values))
        start_row(shape, values, shape->table->key.count, row_out);
    else /* from another key, of earlier days; as one text it still gives the same ID */
        start_row(shape, &(struct rows_param){ROWS_TEXT, id}, 1, row_out);
    row_out->id = id;
    row_out->gone = true;
}

bool shape_split(const struct shape *shape, str id, struct buf *scratch,
                 struct rows_param values_out[PLAN_MAX_KEYS])
{
    size_t keys = shape->table->key.count, at = 0;
    if (keys == 1) {
        values_out[0] = (struct rows_param){shape->key_types[0], id};
        return true;
    }
    scratch->len = 0;
    char *to = buf_reserve(scratch, id.len);
    for (size_t i = 0; i < keys; i++, at++) {
        if (at > id.len)
            return false;
        size_t from = at;
        const char *start = to;
        for (; at < id.len && id.ptr[at] != ':'; at++) {
            at += id.ptr[at] == '\\' && at + 1 < id.len;
            *to++ = id.ptr[at];
        }
        bool is_null = str_is((str){id.ptr + from, at - from}, "\\N");
        values_out[i] = (struct rows_param){
            shape->key_types[i], is_null ? STR_ABSENT : (str){start, (size_t)(to - start)}};
    }
    return at > id.len;
}
