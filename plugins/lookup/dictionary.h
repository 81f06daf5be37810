/* The table of `lookup`: from a text to a JSON value. */
#ifndef LOOKUP_DICTIONARY_H
#define LOOKUP_DICTIONARY_H

#include "common/filter.h"

struct dictionary;

/* Which columns or members of a row to use; absent for the defaults. */
struct columns {
    str key, value;
};

/* Each gives NULL after a failure. `json` has been validated. */
struct dictionary *dictionary_from_csv(str text, struct columns columns, struct escrow_err *err);
struct dictionary *dictionary_from_json(str json, struct columns columns, struct escrow_err *err);
/* Absent when the key is not there. Any thread. */
str dictionary_find(const struct dictionary *dictionary, str key);
void dictionary_free(void *dictionary);

#endif
