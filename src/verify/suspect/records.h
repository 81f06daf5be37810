/* What the source has for each suspect. */
#ifndef VERIFY_RECORDS_H
#define VERIFY_RECORDS_H

#include "verify/suspect/suspects.h"

/*
 * Reads what is planned of the source, and keeps each suspect's newest record. With `recalls`, what
 * the witness said at first counts too, where retention has removed its record.
 */
int records_find(struct check *check, struct batch *batch, bool recalls, struct escrow_err *err);
/* Where no lane's last change is newer than the others', takes the one that the index agrees with.
 */
int records_choose_by_index(struct check *check, struct batch *batch, struct suspect *suspect,
                            struct escrow_err *err);
void records_forget(struct suspect *suspect);
/* The kept record, mapped. Both are valid until the next call here. */
int records_get(struct check *check, struct batch *batch, const struct suspect *suspect,
                struct record *record_out, struct mapped *mapped_out, struct escrow_err *err);
/* Fills `expected` from the kept records, as they are before any ingest pipeline. */
/* Maps the record at *place, a suspect's `kept` at first, and moves that to the one it builds on,
 * or to 0. */
int records_walk(struct check *check, struct batch *batch, uint64_t *place,
                 struct record *record_out, struct mapped *mapped_out, struct escrow_err *err);
int records_expect(struct check *check, struct batch *batch, const struct suspect *suspect,
                   struct expected *expected, struct escrow_err *err);
void expected_clear(struct expected *expected);

#endif
