/*
 * Painless, the language of an ingest pipeline's conditions and scripts; docs/painless.md says how
 * much of it. A program belongs to one thread at a time, and programs share nothing.
 */
#ifndef PAINLESS_PAINLESS_H
#define PAINLESS_PAINLESS_H

#include "json/tree.h"

struct painless;

enum {
    PAINLESS_MAX_STEPS = 50000000
};

enum painless_use {
    PAINLESS_CONDITION, /* gives a boolean, and cannot edit the document */
    PAINLESS_SCRIPT
};

/* How a program reaches the pipeline around it. `self` is the subject's. */
struct painless_host {
    /* The span of `ctx._ingest.NAME`, or absent. */
    str (*ingest)(void *self, str name);
    /* Hears that the result depends on when the program runs. */
    void (*reads_clock)(void *self);
    /* With `guarded`, hears of each use of a top-level field; the absent name means all of them. */
    void (*touch)(void *self, str name, bool replaces);
    int max_steps; /* of one run */
};

struct painless_subject {
    struct node *root;
    void *self;
    bool guarded;
};

/*
 * `params` is the span of an object, or absent; it and `source` are copied. Refuses, with the line,
 * what is wrong and what escrow lacks.
 */
struct painless *painless_new(str source, str params, enum painless_use use,
                              const struct painless_host *host, struct escrow_err *err);
/* A document that the program has edited may point into it, so write the document out first. */
void painless_free(struct painless **program);
/*
 * A condition gives 1 or 0, a script 0. After an exception or at a limit, -1; the edits made until
 * then stay, as in the cluster.
 */
int painless_run(struct painless *program, const struct painless_subject *subject,
                 struct escrow_err *err);

#endif
