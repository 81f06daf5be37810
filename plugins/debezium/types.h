/* Which values of a row have a logical type, and their conversion. */
#ifndef DEBEZIUM_TYPES_H
#define DEBEZIUM_TYPES_H

#include "cdc/text.h"

/* NULL stands for a type in which nothing is converted. An array has the type of its elements. */
struct type;

struct converter {
    const struct escrow_host *host;
    struct escrow_buf text, bytes; /* scratch */
};

/* From a Kafka Connect schema. */
int type_from_schema(const struct escrow_host *host, str schema, struct type **type_out,
                     struct escrow_err *err);
/* From the `types` option, which may be absent. */
int type_from_option(const struct escrow_host *host, str option, struct type **type_out,
                     struct escrow_err *err);
void type_free(struct type *type);
/* The type of a struct's field with this raw name. */
const struct type *type_field(struct converter *converter, const struct type *type, str name);
/* Appends `value`, converted. One that is not in its type's encoding stays as it is. */
int type_convert(struct converter *converter, const struct type *type, str value,
                 struct escrow_buf *out, struct escrow_err *err);

#endif
