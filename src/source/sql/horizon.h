/*
 * Where a table's polls read from: asks the database what is newest and what is final. One thread.
 */
#ifndef SOURCE_SQL_HORIZON_H
#define SOURCE_SQL_HORIZON_H

#include "source/sql/marks.h"
#include "source/sql/relation.h"

/* Zero it before use. Its texts are cursor values, or NULL. */
struct horizon {
    char *floor; /* rows above it may still appear; a sweep reads them all */
    char *head;  /* the highest value read */
    /* No row at or below the floor is missing. Until then, only whole passes can tell. */
    bool settled;
    bool settling; /* the pass under way began after the floor was final */
    struct marks marks;
    bool blind; /* the database does not show its open transactions */
    int64_t asked_ms;
    int32_t offset_s; /* of the zone, at the last survey */
};

void horizon_clear(struct horizon *horizon);
/* Before a poll: updates `marks.final`, and sets a first floor if there is none. */
int horizon_survey(struct horizon *horizon, struct relation *relation, struct escrow_err *err);
/* Before a pass: starts over if the table has fallen below the floor, as after a restore. */
int horizon_check_floor(struct horizon *horizon, struct relation *relation, struct escrow_err *err);
/* After reading Change Tracking: starts over if its clean-up took changes above the floor. */
int horizon_check_tracking(struct horizon *horizon, struct relation *relation,
                           struct escrow_err *err);

#endif
