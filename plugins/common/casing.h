/* Unicode's full case mappings, for no language in particular. */
#ifndef COMMON_CASING_H
#define COMMON_CASING_H

#include "common/edit.h"

void casing_add(str text, bool upper, struct escrow_buf *out);
edit_function casing_upper, casing_lower;

#endif
