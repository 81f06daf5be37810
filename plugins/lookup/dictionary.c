#include "lookup/dictionary.h"

#include <xxhash.h>

#include "common/cells.h"
#include "common/java.h"

enum {
    MAX_COLUMNS = 4096
};

/* In `bytes`, the key is followed by its value. */
struct slot {
    size_t at;
    uint32_t key_len, value_len; /* no value is empty, so a free slot has 0 */
};

struct dictionary {
    struct escrow_buf bytes;
    struct slot *slots;
    size_t count, room; /* `room` is a power of two, and at least twice `count` */
};

static struct slot *slot_for(const struct dictionary *dictionary, str key)
{
    for (size_t i = XXH3_64bits(key.ptr, key.len);; i++) {
        struct slot *slot = &dictionary->slots[i & (dictionary->room - 1)];
        if (!slot->value_len ||
            str_equal((str){dictionary->bytes.ptr + slot->at, slot->key_len}, key))
            return slot;
    }
}

static void grow(struct dictionary *dictionary)
{
    struct slot *old = dictionary->slots;
    size_t old_room = dictionary->room;
    dictionary->room = old_room ? old_room * 2 : 16;
    dictionary->slots = filter_grow(NULL, 0, dictionary->room * sizeof *old);
    for (size_t i = 0; i < old_room; i++)
        if (old[i].value_len)
            *slot_for(dictionary, (str){dictionary->bytes.ptr + old[i].at, old[i].key_len}) =
                old[i];
    free(old);
}

str dictionary_find(const struct dictionary *dictionary, str key)
{
    const struct slot *slot = slot_for(dictionary, key);
    return slot->value_len
               ? (str){dictionary->bytes.ptr + slot->at + slot->key_len, slot->value_len}
               : ESCROW_NONE;
}

void dictionary_free(void *content)
{
    struct dictionary *dictionary = content;
    free(dictionary->bytes.ptr);
    free(dictionary->slots);
    free(dictionary);
}

struct builder {
    struct dictionary *dictionary;
    struct columns columns;
    struct escrow_buf key, value;
    struct escrow_err *err;
};

static struct builder start(struct columns columns, struct escrow_err *err)
{
    struct builder builder = {filter_grow(NULL, 0, sizeof *builder.dictionary), columns,
                              .err = err};
    grow(builder.dictionary);
    return builder;
}

static struct dictionary *finish(struct builder *builder, int result)
{
    free(builder->key.ptr);
    free(builder->value.ptr);
    if (result == 0)
        return builder->dictionary;
    dictionary_free(builder->dictionary);
    return NULL;
}

/* Adds the builder's key and value. */
static int add_entry(struct builder *builder)
{
    struct dictionary *dictionary = builder->dictionary;
    str key = escrow_buf_str(&builder->key), value = escrow_buf_str(&builder->value);
    str old = dictionary_find(dictionary, key);
    if (old.ptr)
        return str_equal(old, value)
                   ? 0
                   : escrow_fail(builder->err, "the key \"%.*s\" has two values; remove one",
                                 ESCROW_STR_ARG(key));
    if (++dictionary->count > dictionary->room / 2)
        grow(dictionary);
    *slot_for(dictionary, key) =
        (struct slot){dictionary->bytes.len, (uint32_t)key.len, (uint32_t)value.len};
    escrow_buf_add(&dictionary->bytes, key);
    escrow_buf_add(&dictionary->bytes, value);
    return 0;
}

static int wrap(struct escrow_err *err, const char *unit, size_t number)
{
    struct escrow_err cause = *err;
    return escrow_fail(err, "%s %zu: %.900s", unit, number, cause.text);
}

/* ---- JSON: an object of keys and values, or a list of rows ---- */

static int add_member(struct builder *builder, str key, str value)
{
    if (escrow_kind_of(key) <= ESCROW_NULL || escrow_kind_of(key) >= ESCROW_ARRAY)
        return escrow_fail(builder->err, "its \"%.*s\" is missing, or is no string or number",
                           ESCROW_STR_ARG(builder->columns.key));
    if (!value.ptr)
        return escrow_fail(builder->err, "it has no \"%.*s\"",
                           ESCROW_STR_ARG(builder->columns.value));
    builder->key.len = builder->value.len = 0;
    host->text(key, &builder->key);
    escrow_buf_add(&builder->value, value);
    return add_entry(builder);
}

/* The chosen member, or else the row without its key. */
static str value_in(const struct columns *columns, str row, struct escrow_buf *rest)
{
    struct escrow_scan scan = escrow_scan_of(row);
    if (columns->value.ptr)
        return host->member(row, columns->value);
    if (!columns->key.ptr || !host->scan_enter(&scan, '{'))
        return row;
    rest->len = 0;
    escrow_buf_add_char(rest, '{');
    for (str raw; host->scan_member(&scan, &raw);) {
        str value = host->scan_value(&scan);
        if (!host->name_is(raw, columns->key)) {
            add_separator(rest);
            escrow_buf_add(rest, slice(raw.ptr - 1, value.ptr + value.len));
        }
    }
    escrow_buf_add_char(rest, '}');
    return escrow_buf_str(rest);
}

struct dictionary *dictionary_from_json(str json, struct columns columns, struct escrow_err *err)
{
    struct builder builder = start(columns, err);
    struct escrow_scan scan = escrow_scan_of(json);
    struct escrow_buf rest = {0};
    bool rows = columns.key.ptr;
    int result =
        host->scan_enter(&scan, rows ? '[' : '{')
            ? 0
            : escrow_fail(
                  err, "it must map keys to values; or with the option \"key\", be a list of rows");
    str raw = ESCROW_NONE;
    for (size_t number = 1;
         result == 0 && (rows ? host->scan_element(&scan) : host->scan_member(&scan, &raw));
         number++) {
        str row = host->scan_value(&scan);
        str key = rows ? host->member(row, columns.key) : (str){raw.ptr - 1, raw.len + 2};
        if (add_member(&builder, key, value_in(&columns, row, &rest)) < 0)
            result = wrap(err, "entry", number);
    }
    free(rest.ptr);
    return finish(&builder, result);
}

/* ---- CSV, whose first row names the columns ---- */

struct row {
    struct escrow_buf *cells;
    size_t count, room;
};

static void free_row(struct row *row)
{
    for (size_t i = 0; i < row->room; i++)
        free(row->cells[i].ptr);
    free(row->cells);
}

static str cell_of(const struct row *row, size_t index)
{
    return index < row->count ? escrow_buf_str(&row->cells[index]) : ESCROW_STR("");
}

/* Empty cells at the end do not count, as spreadsheets add them. */
static int read_row(struct cells *cells, struct row *row, struct escrow_err *err)
{
    size_t index = row->count = 0;
    do {
        str cell;
        if (index == MAX_COLUMNS)
            return escrow_fail(err, "it has more than %d cells", MAX_COLUMNS);
        if (cells_next(cells, &cell, err) < 0)
            return -1;
        if (index == row->room)
            row->cells = filter_grow(row->cells, row->room++, sizeof *row->cells);
        row->cells[index].len = 0;
        escrow_buf_add(&row->cells[index++], cell);
        row->count = cell.len ? index : row->count;
    } while (!cells->row_ended);
    return 0;
}

/* The first of comma, semicolon and tab that the header has outside quotes. */
static str separator_of(str text)
{
    bool quoted = false;
    text = java_trim(text);
    for (const char *at = text.ptr; at < text.ptr + text.len && (quoted || !is_one_of(*at, "\r\n"));
         at++) {
        quoted ^= *at == '"';
        if (!quoted && is_one_of(*at, ",;\t"))
            return (str){at, 1};
    }
    return ESCROW_STR(",");
}

struct layout {
    struct row header;
    size_t key, value; /* indices; `value` only if the column is named */
};

static int find_column(const struct row *header, str name, size_t *index_out,
                       struct escrow_err *err)
{
    for (*index_out = 0; *index_out < header->count; ++*index_out)
        if (!name.ptr || str_equal(cell_of(header, *index_out), name))
            return 0;
    return escrow_fail(err, "the header has no column \"%.*s\"; its first is \"%.*s\"",
                       ESCROW_STR_ARG(name), ESCROW_STR_ARG(cell_of(header, 0)));
}

static int read_header(const struct builder *builder, struct layout *layout)
{
    const struct row *header = &layout->header;
    size_t first;
    if (header->count < 2)
        return escrow_fail(builder->err, "the first row must name two or more columns, with "
                                         "commas, semicolons or tabs between them");
    for (size_t i = 0; i < header->count; i++)
        if (!cell_of(header, i).len ||
            (find_column(header, cell_of(header, i), &first, builder->err) == 0 && first != i))
            return escrow_fail(builder->err, "column %zu needs a name of its own", i + 1);
    return find_column(header, builder->columns.key, &layout->key, builder->err) < 0
               ? -1
               : find_column(header, builder->columns.value, &layout->value, builder->err);
}

static int add_row(struct builder *builder, const struct layout *layout, const struct row *row)
{
    struct escrow_buf *value = &builder->value;
    if (row->count > layout->header.count)
        return escrow_fail(
            builder->err,
            "it has %zu cells, but the header has %zu; put a cell with a separator in quotes",
            row->count, layout->header.count);
    builder->key.len = value->len = 0;
    escrow_buf_add(&builder->key, cell_of(row, layout->key));
    if (builder->columns.value.ptr) {
        host->quote(cell_of(row, layout->value), value);
        return add_entry(builder);
    }
    escrow_buf_add_char(value, '{');
    for (size_t i = 0; i < row->count; i++)
        if (i != layout->key && cell_of(row, i).len) {
            add_name(value, cell_of(&layout->header, i));
            host->quote(cell_of(row, i), value);
        }
    escrow_buf_add_char(value, '}');
    return add_entry(builder);
}

struct dictionary *dictionary_from_csv(str text, struct columns columns, struct escrow_err *err)
{
    struct builder builder = start(columns, err);
    struct cells cells = {text, separator_of(text), ESCROW_STR("\""), .trim = true,
                          .is_file = true};
    struct layout layout = {0};
    struct row row = {0};
    int result = 0;
    for (size_t number = 1; result == 0 && cells.rest.len; number++) {
        struct row *next = layout.header.count ? &row : &layout.header;
        if (read_row(&cells, next, err) < 0 ||
            (next->count && (next == &row ? add_row(&builder, &layout, &row)
                                          : read_header(&builder, &layout)) < 0))
            result = wrap(err, "row", number);
    }
    if (result == 0 && !layout.header.count)
        result = escrow_fail(err, "it is empty; the first row must name the columns");
    free_row(&layout.header);
    free_row(&row);
    free(cells.unquoted.ptr);
    return finish(&builder, result);
}
