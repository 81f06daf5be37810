#include "common/cells.h"

static bool looks_at(const struct cells *cells, str character)
{
    return cells->rest.len >= character.len && cells->rest.ptr[0] == character.ptr[0] &&
           memcmp(cells->rest.ptr, character.ptr, character.len) == 0;
}

static bool take(struct cells *cells, str character)
{
    bool found = looks_at(cells, character);
    cells->rest = str_after(cells->rest, found ? character.len : 0);
    return found;
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static void skip_blanks(struct cells *cells)
{
    while (cells->rest.len && is_blank(cells->rest.ptr[0]) && !looks_at(cells, cells->separator))
        cells->rest = str_after(cells->rest, 1);
}

/* Takes what ends a cell. */
static bool take_end(struct cells *cells)
{
    cells->row_ended = !take(cells, cells->separator);
    return !cells->row_ended || !cells->rest.len ||
           (cells->is_file && (take(cells, ESCROW_STR("\r\n")) || take(cells, ESCROW_STR("\n")) ||
                               take(cells, ESCROW_STR("\r"))));
}

static int read_quoted(struct cells *cells, str *cell_out, struct escrow_err *err)
{
    cells->unquoted.len = 0;
    do {
        str rest = cells->rest;
        const char *close = memmem(rest.ptr, rest.len, cells->quote.ptr, cells->quote.len);
        if (!close)
            return escrow_fail(err, "Unmatched quote");
        escrow_buf_add(&cells->unquoted, slice(rest.ptr, close + cells->quote.len));
        cells->rest = slice(close + cells->quote.len, rest.ptr + rest.len);
    } while (take(cells, cells->quote));
    *cell_out = (str){cells->unquoted.ptr, cells->unquoted.len - cells->quote.len};
    skip_blanks(cells);
    return take_end(cells) ? 0 : escrow_fail(err, "text follows the closing quote of a cell");
}

int cells_next(struct cells *cells, str *cell_out, struct escrow_err *err)
{
    const char *start = cells->rest.ptr;
    skip_blanks(cells);
    if (take(cells, cells->quote))
        return read_quoted(cells, cell_out, err);
    const char *first = cells->rest.ptr;
    for (; cells->rest.len && !looks_at(cells, cells->separator);
         cells->rest = str_after(cells->rest, 1)) {
        bool line_break = cells->rest.ptr[0] == '\n' || cells->rest.ptr[0] == '\r';
        if (cells->is_file && line_break)
            break;
        if (!cells->is_file && (line_break || looks_at(cells, cells->quote)))
            return escrow_fail(err, "a quote or a line break is inside a cell without quotes");
    }
    *cell_out = slice(cells->trim || first == cells->rest.ptr ? first : start, cells->rest.ptr);
    take_end(cells);
    /* The cluster does not trim the end of a line. */
    while (cells->trim && (cells->is_file || !cells->row_ended) && cell_out->len &&
           is_blank(cell_out->ptr[cell_out->len - 1]))
        cell_out->len--;
    return 0;
}
