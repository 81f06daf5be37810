/* Reading and writing single JSON values. Spans are valid JSON or absent. */
#ifndef JSON_SPAN_H
#define JSON_SPAN_H

#include "base/buf.h"

static inline enum escrow_kind span_kind(str span)
{
    return escrow_kind_of(span);
}

/* "a string", "an object", "null" and so on, for messages. */
const char *span_kind_name(str span);
/* Whether a raw member name, as scan_member() gives it, spells `name`. */
bool span_name_is(str raw, str name);
/* The string that a raw name is the inside of. */
static inline str span_of_name(str raw)
{
    return (str){raw.ptr - 1, raw.len + 2};
}
/* Absent when there is no such member, or `object` is not an object. */
str span_member(str object, str name);
/*
 * Dots descend, a number indexes an array, and a backslash makes the next byte literal. The absent
 * path is the span itself. Of members with one name, the first counts.
 */
str span_path(str span, str path);
/* Takes the first name off a path, which is absent after the last. The name may be in `scratch`. */
str span_path_next(str *path, struct buf *scratch);
/* The array index that a name in a path spells, or -1. */
int64_t span_path_index(str name);
/* Appends a string's unescaped text (U+FFFD for half a surrogate pair), or another value's own. */
void span_text(str span, struct buf *out);
/* True for a number without fraction or exponent that fits. */
bool span_int(str span, int64_t *value_out);
/* Appends valid UTF-8 as a JSON string. */
void span_quote(str text, struct buf *out);
bool span_is_utf8(str text);
/*
 * Appends the document ID that a key stands for: a scalar's text; for an object or array with one
 * member, that member's ID; for more, their texts in order, joined by ':', with ':' and '\' escaped
 * by '\' and null written as \N, so that two keys never collide. False for a null or empty key,
 * and for one with half a surrogate pair, which no ID can hold.
 */
bool span_id(str key, struct buf *out);

#endif
