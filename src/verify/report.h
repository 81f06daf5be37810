/* Findings go to stdout as they are made; the summary goes to stderr, and is kept for `status`. */
#ifndef VERIFY_REPORT_H
#define VERIFY_REPORT_H

#include "verify/check.h"

struct finding {
    enum finding_kind kind;
    uint32_t target;
    str id;
    const struct view *wanted, *stored; /* either may be NULL */
    json_t *fields;                     /* or NULL */
    const char *note;                   /* or NULL */
};

void report_start(struct check *check);
void report_finding(struct check *check, const struct finding *finding);
/* Whether there are documents that it could not judge. */
bool report_is_blind(const struct check *check);
/* Appends all that the run could not see or mend. */
void report_add_blind_spots(const struct check *check, struct buf *out);
/* Prints the summary, keeps it for `status`, and gives verify_run()'s result. */
int report_end(struct check *check, int result, struct escrow_err *err);

#endif
