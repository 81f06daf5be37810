/* Reading and writing single JSON values. Spans are valid JSON or absent. */
#ifndef JSON_SPAN_H
#define JSON_SPAN_H

#include "base/buf.h"

enum escrow_kind span_kind(str span);
/* Whether a raw member name, as scan_member() gives it, spells `name`. */
bool span_name_is(str raw, str name);
/* Absent when there is no such member, or `object` is not an object. */
str span_member(str object, str name);
/* Dots descend, and a number indexes an array. */
str span_path(str span, str path);
/* Appends a string's unescaped text, or any other value's own text. */
void span_text(str span, struct buf *out);
/* True for a number without fraction or exponent that fits. */
bool span_int(str span, int64_t *value_out);
/* Appends valid UTF-8 as a JSON string. */
void span_quote(str text, struct buf *out);
bool span_is_utf8(str text);
/*
 * Appends the document ID that a key stands for: a scalar's text; for an object or array with one
 * member, that member's ID; for more, their texts in order, joined by ':', with ':' and '\' escaped
 * by '\' and null written as \N, so that two keys never collide. False for a null or empty key.
 */
bool span_id(str key, struct buf *out);

#endif
