/*
 * Repair. While suspects are judged, what would mend them is only noted; nothing is sent until the
 * whole run has seen all that it set out to see.
 */
#ifndef VERIFY_REPAIR_H
#define VERIFY_REPAIR_H

#include "verify/suspect/suspects.h"

bool repair_wants(const struct check *check, enum finding_kind kind);
/* Whether every listed ID is sent, right or wrong. */
bool repair_sends_all(const struct check *check);
/* Notes a listed ID that neither its target nor the source has; another target may have it. */
void repair_note_unknown(struct check *check, const struct suspect *suspect);
/* Notes that the suspect's kept record is to be sent, at no less than any stored version. */
int repair_write(struct check *check, struct batch *batch, struct suspect *suspect,
                 struct escrow_err *err);
/* Notes a delete. `cause` is the change that shows it, or has no place. */
int repair_delete(struct check *check, struct suspect *suspect, const struct copy *copy,
                  const struct view *cause, struct escrow_err *err);
/* Sends what was noted, and checks those documents again. */
int repair_run(struct check *check, struct escrow_err *err);

/* Any other step. */
int repair_note(struct check *check, const struct suspect *suspect, const struct job_step *step,
                struct escrow_err *err);

#endif
