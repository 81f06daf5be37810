/* Foresees the plain cases in which a mapping refuses a document. Only the cluster knows all. */
#ifndef MAP_MISFIT_H
#define MAP_MISFIT_H

#include <jansson.h>

#include "base/buf.h"

/* Fails, naming the first field that would refuse its value. `mappings` may be NULL. */
int misfit_check(const json_t *mappings, str body, struct escrow_err *err);

#endif
