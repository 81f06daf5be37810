/*
 * An editable document. It stays the bytes that it came as until it is edited; then it is a tree
 * (json/tree.h) that is written out when its text is asked for. An edit costs the length of its
 * path and value, not of the document. Paths are as in span_path(). A span that it returns is valid
 * until the next edit or load. One thread.
 */
#ifndef JSON_DOC_H
#define JSON_DOC_H

#include "json/tree.h"

struct doc;

struct doc *doc_new(void);
void doc_free(struct doc **doc);
/* Validates `text` as one JSON object, after any byte order mark, and borrows it. */
int doc_load(struct doc *doc, str text, struct escrow_err *err);
/* The same for the span of an object that has been validated already. */
void doc_adopt(struct doc *doc, str object);

/*
 * The absent span when there is no such field. An object or array with edits in it has to be
 * written out for this; doc_kind(), doc_move() and doc_append() avoid that.
 */
str doc_get(struct doc *doc, str path);
enum escrow_kind doc_kind(struct doc *doc, str path);

/*
 * `value` is checked to be JSON, and may point into the document. Creates parents; fails, changing
 * nothing, on a scalar parent. Like doc_remove(), it acts on every member of a repeated name.
 * A number keeps its Java type when `value` is the very span that doc_get() gave last.
 */
int doc_set(struct doc *doc, str path, str value, struct escrow_err *err);
/*
 * The same for a scalar, without its JSON. A string is copied, and must be UTF-8.
 * JSON cannot say that 5 is a long or 0.1 a float, and scripts tell the difference: 5 * 1000000000
 * overflows as an int. So what a processor converts to a long or float is set through this, as
 * value_integer(VALUE_LONG, 5) or value_real(VALUE_FLOAT, 0.1F).
 */
int doc_set_value(struct doc *doc, str path, struct value value, struct escrow_err *err);
/* Adds an element to the array at `path`; fails if there is none. */
int doc_append(struct doc *doc, str path, str value, struct escrow_err *err);
/*
 * Removes `from` and then sets `to` to its value, types and all, without copying it. When it fails,
 * as it does if there is no `from`, every field has the value that it had.
 */
int doc_move(struct doc *doc, str from, str to, struct escrow_err *err);
/* False when there is no such field. */
bool doc_remove(struct doc *doc, str path);

/* The document as a map, to read and edit in place. Nodes are valid until the next load. */
struct node *doc_root(struct doc *doc);
/* NULL when there is no such field. Valid until the next edit of the node that holds it. */
struct item *doc_item(struct doc *doc, str path, struct node **parent_out);

bool doc_edited(const struct doc *doc);
/*
 * On one line: breaks between tokens become spaces. What it gives before the first edit stays valid
 * until the next load.
 */
str doc_text(struct doc *doc);

#endif
