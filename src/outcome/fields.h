/* The top-level fields of a flow that merges: those in its config, and those that its records have
 * had. */
#ifndef OUTCOME_FIELDS_H
#define OUTCOME_FIELDS_H

#include "ledger/ledger.h"
#include "json/scan.h"

/* Walks the members of a document. Zero it, and clear it after the last walk. */
struct field_walk {
    struct scan scan;
    bool is_object;
    str quoted, value;
    struct buf name;
    struct hash hash; /* of the name */
};

void field_walk_start(struct field_walk *walk, str document);
bool field_walk_next(struct field_walk *walk);
void field_walk_clear(struct field_walk *walk);

/* A zeroed one is empty. */
struct fields {
    struct table known;
    struct buf names; /* each by pack_str() */
};

void fields_load(struct fields *fields, struct ledger *ledger, const struct conf_flow *flow);
/* Adds those of a document, to the ledger too unless that is NULL. */
void fields_learn(struct fields *fields, struct ledger *ledger, const char *flow, str document);
void fields_clear(struct fields *fields);

#endif
