/*
 * Rewrites the regular expressions of Java and of Oniguruma, which grok uses, for PCRE2. dialect.c
 * needs nothing else, so plugins are linked with it.
 */
#ifndef BASE_DIALECT_H
#define BASE_DIALECT_H

#include "abi/escrow.h"

enum dialect {
    DIALECT_JAVA,
    /* Ruby's syntax. Compile it with MULTILINE, and unless it is for ASCII, with UCP. */
    DIALECT_ONIGURUMA
};

struct named_group {
    struct escrow_str name; /* part of the source */
    uint32_t number;
};

/* Zero it first, set the first four, and free it after a failure too. */
struct translation {
    struct escrow_str source; /* valid UTF-8 */
    enum dialect dialect;
    bool for_ascii; /* for subjects that are all ASCII, and a pattern compiled without UTF */
    bool extended;  /* as if it began with (?x) */
    struct escrow_buf pattern;
    struct named_group *names;
    size_t name_count;
};

/* Refuses by name what has no equal in PCRE2. Other faults are left for PCRE2 to find. */
int translation_run(struct translation *translation, struct escrow_err *err);
void translation_free(struct translation *translation);

#endif
