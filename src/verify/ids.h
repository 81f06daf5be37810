/* A user's list of IDs. A zeroed one is empty. */
#ifndef VERIFY_IDS_H
#define VERIFY_IDS_H

#include "base/buf.h"
#include "base/table.h"

struct ids {
    struct buf text;
    str *items; /* each once, in the order of the list */
    size_t count, cap;
    struct table known;
};

/*
 * One ID a line, or the lines that `verify` prints; "-" is standard input. A byte order mark, the
 * kind of line break and blank lines do not matter.
 */
int ids_load(struct ids *ids, const char *path, struct escrow_err *err);
/* The same from `text`, which it edits in place. */
int ids_parse(struct ids *ids, struct escrow_err *err);
void ids_free(struct ids *ids);

static inline bool ids_has(const struct ids *ids, str id)
{
    return table_get(&ids->known, hash_of(id, 0));
}

#endif
