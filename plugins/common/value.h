/* The `value` of set and append: JSON in which any string or member name may be a template. */
#ifndef COMMON_VALUE_H
#define COMMON_VALUE_H

#include "common/template.h"

#define VALUE_MEDIA_TYPE_OPTION                                                                    \
    {"media_type", ESCROW_OPT_STRING, .initial = "\"application/json\"",                           \
     .help = "What {{field}} escapes its text for.",                                               \
     .choices = "application/json|text/plain|application/x-www-form-urlencoded"}

/* Zero it first, and free it after a failure too. */
struct value {
    struct value_part *parts; /* one for each template */
    size_t count;
    str rest; /* the JSON after the last template */
    struct escrow_buf json;
};

/* Reads the options `value` and `media_type`. */
int value_open(struct value *value, const struct escrow_config *config, struct escrow_err *err);
/* A span, valid until the next call or edit. */
str value_render(struct value *value, struct escrow_change *change);
void value_free(struct value *value);

#endif
