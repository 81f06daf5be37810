#include "verify/ids.h"

#include <ctype.h>

#include "base/err.h"
#include "base/mem.h"
#include "map/map.h"
#include "json/span.h"

enum {
    MOST_BYTES = 1 << 30
};

/* The byte of the two hex digits at `at`, or -1. */
static int hex_at(str text, size_t at)
{
    if (at + 2 > text.len || !isxdigit((unsigned char)text.ptr[at]) ||
        !isxdigit((unsigned char)text.ptr[at + 1]))
        return -1;
    return (int)strtol((char[]){text.ptr[at], text.ptr[at + 1], '\0'}, NULL, 16);
}

/* Undoes buf_add_printable() on the column that `text` starts with. */
static str unescape(char *to, str text)
{
    size_t len = 0;
    for (size_t at = 0; at < text.len && text.ptr[at] != '\t';) {
        str rest = str_after(text, at);
        if (str_starts(rest, STR("\\x")) && hex_at(rest, 2) >= 0) {
            to[len++] = (char)hex_at(rest, 2);
            at += 4;
        } else if (str_starts(rest, STR("\\u00")) && hex_at(rest, 4) >= 0) {
            to[len++] = '\xc2';
            to[len++] = (char)hex_at(rest, 4);
            at += 6;
        } else {
            at += str_starts(rest, STR("\\\\")) ? 2 : 1;
            to[len++] = rest.ptr[0];
        }
    }
    return (str){to, len};
}

static str id_of(char *start, size_t len)
{
    static const char *const kinds[] = {"missing\t", "extra\t", "differs\t"};
    str line = {start, len};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (str_starts(line, str_of(kinds[i])))
            return unescape(start, str_after(line, strlen(kinds[i])));
    size_t blanks = 0;
    while (blanks < len && (start[blanks] == ' ' || start[blanks] == '\t'))
        blanks++;
    return blanks == len ? STR_ABSENT : line;
}

/* What a list of IDs is often wrapped in. An ID that really looks so can be given as verify prints
 * it. */
static const char *doubt_about(str id)
{
    if (id.ptr[0] == '[' || id.ptr[0] == '{')
        return "is JSON, or starts like it";
    if (id.len > 1 && strchr("\"'", id.ptr[0]) && memchr(id.ptr + 1, id.ptr[0], id.len - 1))
        return "is in quotes";
    return isblank((unsigned char)id.ptr[0]) || isblank((unsigned char)id.ptr[id.len - 1])
               ? "starts or ends with white space"
               : NULL;
}

static void add(struct ids *ids, str id)
{
    if (ids_has(ids, id))
        return;
    table_put(&ids->known, hash_of(id, 0), ids);
    if (ids->count == ids->cap) {
        ids->cap = ids->cap * 2 + 64;
        ids->items = mem_resize(ids->items, ids->cap, sizeof *ids->items);
    }
    ids->items[ids->count++] = id;
}

int ids_parse(struct ids *ids, struct escrow_err *err)
{
    char *text = ids->text.ptr;
    size_t len = ids->text.len, line = 1;
    for (size_t at = len - str_without_bom(buf_str(&ids->text)).len, end; at < len; line++) {
        for (end = at; end < len && text[end] != '\n' && text[end] != '\r';)
            end++;
        bool has_nul = memchr(text + at, '\0', end - at);
        str id = id_of(text + at, end - at);
        if (has_nul || !span_is_utf8(id))
            return err_set(err, "line %zu is not UTF-8 text; save the file as UTF-8", line);
        if (id.len > MAP_MAX_ID_BYTES)
            return err_set(err, "line %zu has %zu bytes and an ID at most %d; give one ID a line",
                           line, id.len, MAP_MAX_ID_BYTES);
        const char *doubt = id.len == end - at && id.len ? doubt_about(id) : NULL;
        if (doubt)
            return err_set(err,
                           "line %zu %s; give one bare ID a line, or write \"missing\", a tab and "
                           "the ID if that is a part of it",
                           line, doubt);
        if (id.len)
            add(ids, id);
        at = end + 1 + (end + 1 < len && text[end] == '\r' && text[end + 1] == '\n');
    }
    return 0;
}

int ids_load(struct ids *ids, const char *path, struct escrow_err *err)
{
    if (buf_add_file(&ids->text, strcmp(path, "-") ? path : "/dev/stdin", MOST_BYTES, err) < 0)
        return -1;
    return ids_parse(ids, err) < 0 ? err_wrap(err, "%s", path) : 0;
}

void ids_free(struct ids *ids)
{
    buf_free(&ids->text);
    free(ids->items);
    table_free(&ids->known);
    *ids = (struct ids){0};
}
