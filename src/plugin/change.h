/* A document as filters see it: with its `_ingest` fields, and a guard on the columns it lacks. */
#ifndef PLUGIN_CHANGE_H
#define PLUGIN_CHANGE_H

#include "base/buf.h"
#include "plugin/paths.h"
#include "json/doc.h"

/* Zero it once; then change_begin() for each document. */
struct escrow_change {
    struct doc *doc; /* with `_index`, `_id` and `_routing` at its top level: see metadata.h */
    const struct escrow_record *record;
    str unchanged;     /* see event; less the columns that filters have removed */
    bool blind;        /* something touched a column that is not here */
    struct buf column; /* which, when `blind`; empty for the whole document */
    unsigned depends;  /* escrow_dependency bits */
    /* The `_ingest` fields. */
    str pipeline;                  /* the running one's name as JSON, or absent */
    struct buf timestamp, failure; /* JSON, or empty */
    struct doc *ingest;            /* those that filters have set, when `has_ingest` */
    bool has_ingest;
    struct paths paths;
    struct buf scratch, written, narrowed;
};

void change_begin(struct escrow_change *change, struct doc *doc, const struct escrow_record *record,
                  str unchanged);
void change_free(struct escrow_change *change);

/* The host table's functions of these names. */
str change_get(struct escrow_change *change, str path);
int change_set(struct escrow_change *change, str path, str json, struct escrow_err *err);
bool change_remove(struct escrow_change *change, str path);
enum escrow_kind change_kind(struct escrow_change *change, str path);
int change_move(struct escrow_change *change, str from, str to, struct escrow_err *err);
int change_append(struct escrow_change *change, str path, str json, struct escrow_err *err);
int change_set_text(struct escrow_change *change, str path, str text, struct escrow_err *err);
int change_set_long(struct escrow_change *change, str path, int64_t value, struct escrow_err *err);
int change_set_float(struct escrow_change *change, str path, float value, struct escrow_err *err);

/* The host table's depends(). */
void change_depends(struct escrow_change *change, unsigned on);

/* Sets and clears what a handler sees. `tag` may be NULL, and `pipeline`, JSON, absent. */
void change_show_failure(struct escrow_change *change, const char *message, const char *type,
                         const char *tag, str pipeline);
void change_hide_failure(struct escrow_change *change);

#endif
