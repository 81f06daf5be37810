/* Why a change did not land, in terms that are the same on every server version. */
#ifndef BASE_FAILURE_H
#define BASE_FAILURE_H

#include <jansson.h>

#include "base/str.h"

#define FAILURE_CLASSES(X)                                                                         \
    X(OVERLOAD, "overload")                                                                        \
    X(UNAVAILABLE, "unavailable")                                                                  \
    X(BLOCKED, "blocked")                                                                          \
    X(AUTH, "auth")                                                                                \
    X(MAPPING, "mapping")                                                                          \
    X(PIPELINE, "pipeline")                                                                        \
    X(CONFLICT, "conflict")                                                                        \
    X(TOO_LARGE, "too_large")                                                                      \
    X(INVALID, "invalid")                                                                          \
    X(DECODE, "decode")                                                                            \
    X(FILTER, "filter")                                                                            \
    X(MISSED, "missed")                                                                            \
    X(OTHER, "other")

enum failure_class {
#define X(id, name) FAILURE_##id,
    FAILURE_CLASSES(X)
#undef X
    FAILURE_CLASS_COUNT
};

/* Owns its texts, which are valid UTF-8. Zero it before use and clear it after. */
struct failure {
    enum failure_class class;
    int status;        /* HTTP; 0 when the cluster was not asked */
    char *type;        /* never NULL once set */
    char *reason;      /* never NULL once set */
    char *field;       /* or NULL */
    char *processor;   /* or NULL */
    json_t *caused_by; /* NULL, or an array of {type, reason}, outermost first */
};

const char *failure_class_name(enum failure_class class);
/* -1 when no class has that name. */
int failure_class_named(const char *name);
/* Replaces the failure with one that escrow found itself. */
__attribute__((format(printf, 4, 5))) void failure_set(struct failure *failure,
                                                       enum failure_class class, const char *type,
                                                       const char *format, ...);
/* Replaces `to` with a copy. */
void failure_copy(struct failure *to, const struct failure *from);
void failure_clear(struct failure *failure);
/* The reverse of json/failure_text.h. */
void failure_from_json(struct failure *failure, const json_t *object);
/* A JSON string of any bytes; where they are not UTF-8, those above 127 become '?'. */
json_t *failure_json_text(str bytes);

#endif
