/*
 * Tells which of many regular expressions can match a text at all, by the words that each needs:
 * (Foo|Bar)/\d+ Build needs "foo" or "bar", and " build". Case is ignored.
 */
#ifndef USER_AGENT_SIEVE_H
#define USER_AGENT_SIEVE_H

#include "common/filter.h"

/* Zero it, add the patterns, and finish it. After that any thread may use it. */
struct sieve {
    uint8_t *needs; /* for each pattern, a bit for each set of words */
    size_t count;
    struct sieve_word *words;
    size_t word_count;
    uint32_t *starts; /* in `words`, for each pair of first bytes */
};

/* `pattern` is valid in Java's syntax. */
void sieve_add(struct sieve *sieve, str pattern);
void sieve_finish(struct sieve *sieve);
/* Fills a byte for each pattern, which is 0 if the pattern may match. */
void sieve_run(const struct sieve *sieve, str text, uint8_t *lacking_out);
void sieve_free(struct sieve *sieve);

#endif
