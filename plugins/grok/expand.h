/* Replaces each %{NAME:field:type} of a grok pattern, which leaves a regular expression. */
#ifndef GROK_EXPAND_H
#define GROK_EXPAND_H

#include "common/filter.h"

/* How the names of groups start that are no captures. */
#define EXPAND_OWN_GROUP "_GROK"

/* The user's own patterns. A zeroed one is empty. */
struct library {
    struct definition *definitions;
    size_t count;
    bool ecs; /* which fields the standard patterns fill */
};

/* Each of these overrides what was added before. `object` is JSON. */
int library_add_object(struct library *library, str object, struct escrow_err *err);
/* Lines of a name, white space and a pattern, in which [a][b] stands for the field a.b. */
int library_add_lines(struct library *library, str text, struct escrow_err *err);
void library_free(struct library *library);

/* A capture becomes a group named NAME:field:type. */
int expand(const struct library *library, str pattern, struct escrow_buf *out,
           struct escrow_err *err);

#endif
