/* Names and states, which memory keeps whole. A zeroed catalog is empty. */
#ifndef LEDGER_CATALOG_H
#define LEDGER_CATALOG_H

#include "ledger/format.h"

/* A copy of a name or state record, terminated. */
struct kept {
    uint64_t address;
    char bytes[];
};

struct catalog {
    struct table names, states; /* of struct kept, by the hash of the text or name */
    struct kept **numbered;     /* name n is at n - 1; NULL where repair could not save it */
    struct table former;        /* names that are only kept alive */
    uint32_t name_count;
    size_t name_room;
    uint64_t bytes; /* of the live records */
};

static inline struct rec kept_rec(const struct kept *kept)
{
    return (struct rec){kept->bytes, kept->address};
}

struct kept *kept_new(struct rec rec);
/* Frees a table of them. */
void kept_free_all(struct table *table);

/* Takes in a name or state record. */
void catalog_put(struct catalog *catalog, struct rec rec);
/* Sees to it that new names get numbers above `count`. */
void catalog_reserve_names(struct catalog *catalog, uint32_t count);
/* What stands now for the name or state of this record, or NULL. */
struct kept *catalog_current(const struct catalog *catalog, struct rec rec);
/* Takes over the memory of `from`'s names, so that their texts outlive it. */
void catalog_take_names(struct catalog *catalog, struct catalog *from);
void catalog_free(struct catalog *catalog);

#endif
