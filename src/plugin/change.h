/* A document as filters see it: with its `_ingest` fields, and a guard on the columns it lacks. */
#ifndef PLUGIN_CHANGE_H
#define PLUGIN_CHANGE_H

#include "base/buf.h"
#include "json/doc.h"

/* Zero it once; then change_begin() for each document. */
struct escrow_change {
    struct doc *doc;
    const struct escrow_record *record;
    str unchanged;     /* see event */
    bool blind;        /* something touched a column that is not here */
    struct buf column; /* which, when `blind`; empty for the whole document */
    /* The `_ingest` fields, as JSON; empty when there is none. */
    struct buf timestamp, failure;
    struct buf scratch;
};

void change_begin(struct escrow_change *change, struct doc *doc, const struct escrow_record *record,
                  str unchanged);
void change_free(struct escrow_change *change);

/* The host table's get(), set() and remove(). */
str change_get(struct escrow_change *change, str path);
int change_set(struct escrow_change *change, str path, str json, struct escrow_err *err);
bool change_remove(struct escrow_change *change, str path);
/* The top-level field of exactly that name. */
str change_member(struct escrow_change *change, str name);

/* Sets and clears what a handler sees. `tag` may be NULL. */
void change_show_failure(struct escrow_change *change, const char *message, const char *type,
                         const char *tag);
void change_hide_failure(struct escrow_change *change);

#endif
