/*
 * Keeps a flow in step with one table, a page at a time. The source's thread.
 *
 * A poll reads by (cursor, key): from the floor, which is a sweep, or while sweeps would take over
 * a tenth of the time, from the head. A pass reads every row by key, and then deletes the documents
 * of those that it did not see; the first load and each reconcile is one. All use one connection,
 * one query after another, so a row that is sent later was also read later. A joined flow does not
 * poll: it reads the rows that its resolver names, between the pages of a pass too.
 */
#ifndef SOURCE_SQL_FOLLOW_H
#define SOURCE_SQL_FOLLOW_H

#include "source/sql/handoff.h"
#include "source/sql/join/resolver.h"

struct follow;

struct follow_options {
    const struct plan *plan; /* outlives it */
    size_t table;
    struct handoff *handoff;   /* outlives it */
    const char *path;          /* of the file of sent.h */
    str cursor;                /* the ledger's, or absent */
    struct resolver *resolver; /* outlives it; or NULL */
    bool once;                 /* make one pass and end */
};

/* Does no I/O, so any thread may call it. */
struct follow *follow_new(const struct follow_options *options, struct escrow_err *err);
void follow_free(struct follow **handle);
/* Tells it the cursor that the ledger now has. Any thread. */
void follow_confirm(struct follow *follow, str cursor);
/* When follow_step() next has work, on clock_now_ms(); CLOCK_NEVER once it has ended. */
int64_t follow_due_ms(const struct follow *follow);
/* Reads a page or two and hands them on. After a failure, the next step goes on from there. */
int follow_step(struct follow *follow, struct escrow_err *err);
/* What the last pass found wrong and could not mend, or NULL. */
const char *follow_complaint(const struct follow *follow);

#endif
