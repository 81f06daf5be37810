/* What PostgreSQL must be set to for its changes to name every document that they touch. */
#ifndef SOURCE_SQL_JOIN_NEEDS_H
#define SOURCE_SQL_JOIN_NEEDS_H

#include "source/sql/join/depends.h"
#include "source/sql/rows.h"

static inline const char *needs_publication(const struct conf_changes *changes)
{
    return changes->publication ? changes->publication : changes->slot;
}

/* Fails with the statements to run. Other databases need nothing, and have no slots. */
int needs_check(struct rows *rows, const struct conf_changes *changes,
                const struct depends *depends, struct escrow_err *err);

#endif
