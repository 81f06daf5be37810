/* Which values of a row have a logical type, and their conversion. */
#ifndef CDC_TYPES_H
#define CDC_TYPES_H

#include "cdc/row.h"

/* NULL stands for a type in which nothing is converted. An array has the type of its elements. */
struct type;

struct converter {
    const struct escrow_host *host;
    bool for_id;                   /* times keep all their digits */
    struct escrow_buf text, bytes; /* scratch */
};

void converter_free(struct converter *converter);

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
/* Whether it converts a value as a whole, and not field by field. */
bool type_is_whole(const struct type *type);
/* Appends a member to an open object. `named` is the `types` option, which fills the schema's gaps.
 */
int type_put_column(struct converter *converter, const struct type *schema,
                    const struct type *named, struct column column, struct escrow_buf *out,
                    struct escrow_err *err);

#endif
