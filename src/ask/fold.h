/* A change may lack columns that did not change. They are taken from the document before it. */
#ifndef ASK_FOLD_H
#define ASK_FOLD_H

#include "base/buf.h"

/*
 * Appends `row`, on one line, with those members of `earlier` that it lacks because they were
 * `unchanged` (see struct event). False when `earlier` is no object, or lacks one that is named.
 */
bool fold_row(str row, str unchanged, str earlier, struct buf *out);

#endif
