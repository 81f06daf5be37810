/* What the index has under each suspect's ID. */
#ifndef VERIFY_COPIES_H
#define VERIFY_COPIES_H

#include "verify/suspect/suspects.h"

/* Finds each suspect's copies as they are now. */
int copies_find(struct check *check, struct batch *batch, struct escrow_err *err);
/* Reads the copies with their sources, and says of each suspect whether they have changed. */
int copies_reread(struct check *check, struct suspect **suspects, size_t count, bool *changed_out,
                  struct escrow_err *err);
void copies_forget(struct suspect *suspect);
/* The copy that stands for the wanted document, or NULL; any other is a stray. */
struct copy *copies_home(const struct check *check, const struct suspect *suspect,
                         const struct view *wanted);

#endif
