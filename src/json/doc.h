/*
 * An editable document. It stays the bytes that it came as; edits are spliced in. Paths are as in
 * span_path(). A span that it returns is valid until the next edit or load. One thread.
 */
#ifndef JSON_DOC_H
#define JSON_DOC_H

#include "base/str.h"

struct doc;

struct doc *doc_new(void);
void doc_free(struct doc **doc);
/* Validates `text` as one JSON object, after any byte order mark, and borrows it. */
int doc_load(struct doc *doc, str text, struct escrow_err *err);
/* The absent span when there is no such field. */
str doc_get(struct doc *doc, str path);
/* `value` is JSON and may point into the document. Creates parents; fails on a scalar parent. */
int doc_set(struct doc *doc, str path, str value, struct escrow_err *err);
/* False when there is no such field. */
bool doc_remove(struct doc *doc, str path);
bool doc_edited(const struct doc *doc);
/* On one line: breaks between tokens become spaces. Otherwise a span of the loaded text, until
 * edited. */
str doc_text(struct doc *doc);

#endif
