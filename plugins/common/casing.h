/* Unicode's full case mappings, for no language in particular. */
#ifndef COMMON_CASING_H
#define COMMON_CASING_H

#include "common/edit.h"

edit_function casing_upper, casing_lower;

#endif
