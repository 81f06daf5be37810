#include "source/sql/rows.h"

#include <assert.h>

#include "base/err.h"
#include "base/mem.h"
#include "source/sql/driver.h"

struct rows *rows_open(const struct rows_options *options, struct escrow_err *err)
{
    struct rows *rows = mem_zalloc(1, sizeof *rows);
    if (url_parse(options, &rows->url, err) < 0) {
        free(rows);
        return NULL;
    }
    rows->timeout_ms = options->timeout_ms;
    rows->driver = rows->url.odbc ? &driver_odbc : &driver_postgres;
    rows->self = rows->driver->create();
    return rows;
}

void driver_set_columns(struct rows *rows, size_t count)
{
    for (size_t i = 0; i < rows->column_count; i++) {
        free(rows->columns[i].name);
        buf_free(&rows->cells[i].raw);
        buf_free(&rows->cells[i].scratch);
    }
    free(rows->columns);
    free(rows->cells);
    rows->column_count = count;
    rows->columns = count ? mem_zalloc(count, sizeof *rows->columns) : NULL;
    rows->cells = count ? mem_zalloc(count, sizeof *rows->cells) : NULL;
}

static void disconnect(struct rows *rows)
{
    rows->driver->disconnect(rows);
    rows->connected = rows->reading = false;
}

void rows_close(struct rows **handle)
{
    struct rows *rows = *handle;
    *handle = NULL;
    if (!rows)
        return;
    disconnect(rows);
    rows->driver->destroy(rows->self);
    driver_set_columns(rows, 0);
    url_clear(&rows->url);
    free(rows);
}

/* Ends a failed call. Servers' messages run over several lines, and ours are one. */
static int fail(struct rows *rows, struct escrow_err *err)
{
    if (rows->cancelled)
        err_format(err, "the query was cancelled");
    char *to = err->text;
    for (const char *from = err->text; *from; from++) {
        char c = (char)((unsigned char)*from < ' ' ? ' ' : *from);
        if (c != ' ' || (to > err->text && to[-1] != ' '))
            *to++ = c;
    }
    to[to > err->text && to[-1] == ' ' ? -1 : 0] = '\0';
    if (rows->lost || !rows->connected)
        disconnect(rows);
    rows_abandon(rows);
    return -1;
}

int rows_connect(struct rows *rows, struct escrow_err *err)
{
    rows->lost = rows->unfit = false;
    if (rows->cancelled)
        return fail(rows, err);
    if (!rows->connected && rows->driver->connect(rows, err) < 0) {
        err_prepend(err, "cannot connect to the database");
        return fail(rows, err);
    }
    rows->connected = true;
    return 0;
}

bool rows_lost(const struct rows *rows)
{
    return rows->lost;
}

bool rows_unfit(const struct rows *rows)
{
    return rows->unfit;
}

void rows_cancel(struct rows *rows)
{
    rows->cancelled = true;
    rows->driver->cancel(rows);
}

enum rows_dialect rows_dialect(const struct rows *rows)
{
    return rows->dialect;
}

void rows_add_name(const struct rows *rows, struct buf *sql, str name)
{
    const char *quotes = rows->dialect == ROWS_MYSQL       ? "``"
                         : rows->dialect == ROWS_SQLSERVER ? "[]"
                                                           : "\"\"";
    buf_add_char(sql, quotes[0]);
    for (size_t i = 0; i < name.len; i++) {
        if (name.ptr[i] == quotes[1])
            buf_add_char(sql, quotes[1]);
        buf_add_char(sql, name.ptr[i]);
    }
    buf_add_char(sql, quotes[1]);
}

void rows_add_path(const struct rows *rows, struct buf *sql, const char *path)
{
    for (const char *part = path;; buf_add_char(sql, '.')) {
        size_t len = strcspn(part, ".");
        rows_add_name(rows, sql, (str){part, len});
        if (!part[len])
            return;
        part += len + 1;
    }
}

void rows_add_marker(const struct rows *rows, struct buf *sql, size_t number)
{
    if (rows->url.odbc)
        buf_add_char(sql, '?');
    else
        buf_printf(sql, "$%zu", number);
}

void rows_abandon(struct rows *rows)
{
    if (rows->reading && !rows->driver->abandon(rows))
        disconnect(rows);
    rows->reading = false;
}

int rows_query(struct rows *rows, const char *sql, const struct rows_param *params, size_t count,
               struct escrow_err *err)
{
    rows_abandon(rows);
    if (rows_connect(rows, err) < 0)
        return -1;
    rows->reading = true;
    return rows->driver->query(rows, sql, params, count, err) < 0 ? fail(rows, err) : 0;
}

const struct rows_column *rows_columns(const struct rows *rows, size_t *count_out)
{
    *count_out = rows->column_count;
    return rows->columns;
}

int rows_next(struct rows *rows, struct escrow_err *err)
{
    if (!rows->reading)
        return err_set(err, "no statement is being read");
    int result = rows->cancelled ? -1 : rows->driver->next(rows, err);
    if (result < 0)
        return fail(rows, err);
    rows->reading = result > 0;
    return result;
}

str rows_text(const struct rows *rows, size_t column)
{
    assert(column < rows->column_count);
    return rows->cells[column].text;
}
