/* The rules of a uap-core regexes.yaml. */
#ifndef USER_AGENT_RULES_H
#define USER_AGENT_RULES_H

#include "user_agent/sieve.h"

enum list {
    LIST_BROWSERS,
    LIST_SYSTEMS,
    LIST_DEVICES,
    LISTS
};

enum {
    RULE_PARTS = 5 /* a name, and four numbers of a version */
};

struct rule {
    struct escrow_buf pattern;
    struct escrow_buf replacements[RULE_PARTS]; /* no `ptr` where the part is the group's text */
};

struct rules {
    struct rule *items;
    size_t count;
    size_t starts[LISTS + 1]; /* of each list, in `items` */
    struct sieve sieve;
};

/* The two halves of a data_format. */
void *rules_load(const char *path, str settings, struct escrow_err *err);
void rules_free(void *rules);

#endif
