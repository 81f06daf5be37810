/*
 * The table behind a CDC flow, as a witness. Its rows go through the flow's filters and get the IDs
 * that their events have, and source.c then compares them as it does an SQL flow's.
 */
#ifndef VERIFY_DATABASE_H
#define VERIFY_DATABASE_H

#include "verify/check.h"

/* Sets the check's `database`, replaces its `flow`, and opens its `reread`. */
int database_open(struct check *check, struct escrow_err *err);
void database_close(struct database **database);
/* Its topic, if no other table's changes come from there; or NULL. */
const char *database_whole_topic(const struct database *database);
/* The lane in whose name repairs are made. */
const char *database_lane(const struct database *database);
/* Whether a document that has no row is of another table. `acked_in` is its ack's lane, or NULL. */
bool database_is_others(const struct database *database, str id, const char *acked_in);
/* Whether the flow delivers, within that time, all that its topic has now: 1, 0 or -1. */
int database_is_caught_up(struct check *check, int64_t patience_ms, struct escrow_err *err);

#endif
