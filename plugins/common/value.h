/* The `value` of set and append: JSON in which any string or member name may be a template. */
#ifndef COMMON_VALUE_H
#define COMMON_VALUE_H

#include "common/template.h"

#define VALUE_COPY_FROM_OPTION                                                                     \
    {"copy_from", ESCROW_OPT_STRING, .help = "A field to copy, instead of `value`."}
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
    struct escrow_buf copy_from; /* a path, instead of all that */
};

/* Reads the options `value`, `copy_from` and `media_type`. */
int value_open(struct value *value, const struct escrow_config *config, struct escrow_err *err);
/* A span, valid until the next call or edit. Absent when `copy_from` is missing. */
str value_render(struct value *value, struct escrow_change *change);
/* Fails because `copy_from` is missing. */
int value_missing(const struct value *value, struct escrow_change *change, struct escrow_err *err);
void value_free(struct value *value);

static inline bool value_is_empty(str json)
{
    return escrow_kind_of(json) <= ESCROW_NULL || escrow_str_is(json, "\"\"");
}

#endif
