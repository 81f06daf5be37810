/* A writer's schema: the Avro library's reading of it, with the logical types that it ignores. */
#ifndef AVRO_WRITER_H
#define AVRO_WRITER_H

#include <avro.h>
#include <jansson.h>

#include "avro/arena.h"
#include "cdc/logical.h"

struct node {
    avro_type_t type;              /* never a link: a recursive type's nodes form a cycle */
    const struct logical *logical; /* or NULL */
    int64_t scale;
    size_t count;                 /* of fields, branches or symbols; a fixed's size */
    const struct node **children; /* fields, branches, or the one type of items or values */
    str *names;                   /* of fields, which need no escaping, or of symbols */
};

struct writer {
    struct arena arena;
    const struct node *root;
};

/* `parts` lists the referenced schemas, each after those that it uses, then the schema. Edits it.
 */
struct writer *writer_new(json_t *parts, struct escrow_err *err);
void writer_free(struct writer *writer);

#endif
