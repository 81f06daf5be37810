/* A field that a filter writes or removes, whose name may be a template. */
#ifndef COMMON_FIELD_H
#define COMMON_FIELD_H

#include "common/template.h"

/* Zero it first, and free it after a failure too. */
struct field {
    struct template name; /* empty when the name is fixed */
    struct escrow_buf path;
};

int field_open(struct field *field, str name, struct escrow_err *err);
/* The path for this change; absent, with `err` filled, when the template gives no usable name. */
str field_path(struct field *field, struct escrow_change *change, struct escrow_err *err);
void field_free(struct field *field);

#endif
