/* Rebuilding JSON objects so that each name occurs once. Values keep their bytes. */
#ifndef JSON_MEMBERS_H
#define JSON_MEMBERS_H

#include "common/filter.h"

/* Appends `value` with the last of each repeated name, at any depth. Gives one such name or absent.
 */
str members_unique(str value, struct escrow_buf *out);
/* Appends the object `base` with the members of `over`; with `deep`, objects in both are merged. */
void members_merge(str base, str over, bool deep, struct escrow_buf *out);

#endif
