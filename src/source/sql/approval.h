/* An operator's word that a table's next reconcile may delete so many: a file beside its journal.
 */
#ifndef SOURCE_SQL_APPROVAL_H
#define SOURCE_SQL_APPROVAL_H

#include "base/str.h"

int approval_give(const char *journal, uint64_t deletes, struct escrow_err *err);
bool approval_stands(const char *journal);
/* Uses it up. 0 without one. */
uint64_t approval_take(const char *journal);

#endif
