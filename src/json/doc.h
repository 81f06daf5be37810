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
/* The same for the span of an object that has been validated already. */
void doc_adopt(struct doc *doc, str object);
/* The absent span when there is no such field. */
str doc_get(struct doc *doc, str path);
/*
 * `value` is checked to be JSON, and may point into the document. Creates parents; fails, changing
 * nothing, on a scalar parent. Like doc_remove(), it acts on every member of a repeated name.
 */
int doc_set(struct doc *doc, str path, str value, struct escrow_err *err);
/* False when there is no such field. */
bool doc_remove(struct doc *doc, str path);
bool doc_edited(const struct doc *doc);
/*
 * On one line: breaks between tokens become spaces. What it gives before the first edit stays valid
 * until the next load.
 */
str doc_text(struct doc *doc);

#endif
