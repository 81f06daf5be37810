/* What is wrong with a flow. `status`, its exit code, /readyz, the metrics and the page go by this.
 */
#ifndef DAEMON_HEALTH_H
#define DAEMON_HEALTH_H

#include <jansson.h>

#include "base/str.h"

/* The gravest first. */
#define TROUBLES(X)                                                                                \
    X(FAILED, "failed")                                                                            \
    X(PAUSED, "paused")                                                                            \
    X(FULL, "full")                                                                                \
    X(BLOCKED, "blocked")                                                                          \
    X(SOURCE, "source")                                                                            \
    X(DEAD_LETTERS, "dead_letters")                                                                \
    X(DOUBT, "doubt")

enum trouble {
#define X(id, name) TROUBLE_##id,
    TROUBLES(X)
#undef X
    TROUBLE_COUNT
};

const char *trouble_name(enum trouble trouble);
/* Appends {kind, text} to a list. */
__attribute__((format(printf, 3, 4))) void health_add(json_t *troubles, enum trouble trouble,
                                                      const char *format, ...);

#define HEALTH_FULL                                                                                \
    "its held changes have used up ledger.held_budget, so it takes no more; replay or drop them, " \
    "or raise that"

#endif
