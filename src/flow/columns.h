/*
 * A change may lack columns that did not change. An `update` could keep them but takes no external
 * version, so they are copied from the document before it, and the whole is written as usual.
 */
#ifndef FLOW_COLUMNS_H
#define FLOW_COLUMNS_H

#include "flow/settle.h"

/* Completes a change, and those after it, from the one before it in its slot if that is whole. */
void columns_take_from_older(struct parts *parts, struct change *change);
/* `doc` is its item of an _mget. Sets the failure when that cannot make it whole. */
void columns_take_from_stored(struct parts *parts, struct change *change, str doc,
                              struct failure *failure);

#endif
