/*
 * Filters ask for the same few hundred paths in every document, and splitting and hashing those
 * would take a third of a pipeline's time. This remembers each path by its address, with where its
 * names were last found. It serves only plain cases: json/doc.h has all the others. One thread.
 */
#ifndef PLUGIN_PATHS_H
#define PLUGIN_PATHS_H

#include "json/tree.h"

enum {
    PATHS_MAX_BYTES = 96,
    PATHS_MAX_NAMES = 7
};

/* A zeroed one is empty. */
struct paths {
    uint16_t *slots; /* numbers in `items`, from 1 */
    struct known_path *items;
    size_t count, cap;
};

/* Where a path ends. Valid until the next edit. */
struct path_end {
    struct node *node;       /* the deepest object on the way that exists */
    struct item *item;       /* in it; NULL when there is no such field */
    str rest;                /* then, the part of the path that `node` lacks */
    uint32_t hash, name_len; /* of the first name in that */
};

void paths_free(struct paths *paths);
/*
 * False unless the case is plain: a short ASCII path without escapes, `_ingest.` or `_source.`,
 * through objects alone, in a document that repeats no name.
 */
bool paths_find(struct paths *paths, struct node *root, str path, struct path_end *end_out);
/* Sets the field, creating its parents. `json` is as for node_set(). */
void paths_set(const struct path_end *end, struct value value, str json);

#endif
