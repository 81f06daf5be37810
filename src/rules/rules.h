/* Lua rules: a failure in, a decision out. The user's file runs first, the shipped policy last. */
#ifndef RULES_RULES_H
#define RULES_RULES_H

#include "base/failure.h"
#include "base/record.h"
#include "json/doc.h"

struct rules;

/* How often the caller sends one change again on a rule's word, before it holds it. */
enum {
    RULES_MAX_RESENDS = 5
};

/* A failure and the change that met it. */
struct rules_case {
    const struct failure *failure;
    const char *flow;
    bool is_delete;
    str index, id, pipeline; /* each may be absent */
    uint32_t attempts;       /* counting this one */
    int64_t age_ms;          /* since the change was first read */
    const struct record *record;
    /* Loaded into `doc` only if a rule looks at it. Absent for a delete, or when nothing was
     * decoded. */
    str body;
    struct doc *doc;
};

enum rules_verb {
    RULES_RETRY,
    RULES_RESEND,
    RULES_HOLD,
    RULES_DROP
};

/* Its strings are valid until the next decision or reload. */
struct rules_decision {
    enum rules_verb verb;
    const char *rule;     /* the rule that decided, or that broke */
    const char *why;      /* hold and drop; for a broken rule, its error */
    bool broken;          /* the rule threw, hit a cap or returned nonsense: the verb is hold */
    int64_t after_ms;     /* retry: as the rule gave it, or -1 for escrow's own back-off */
    const char *index;    /* resend: another index, or NULL */
    const char *pipeline; /* resend: another pipeline, "_none" for none at all, or NULL */
    str body;             /* resend: the edited body on one line; absent when it was not edited */
};

/* A NULL path gives the shipped policy alone. */
struct rules *rules_open(const char *path, struct escrow_err *err);
/* Reads the file again; on failure the old rules stay. */
int rules_reload(struct rules *rules, struct escrow_err *err);
void rules_close(struct rules **rules);
/* Always decides: hold, when nothing else does. One thread. */
void rules_decide(struct rules *rules, const struct rules_case *subject,
                  struct rules_decision *decision_out);

#endif
