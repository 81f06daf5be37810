/* A filter's `if`: the subset of Painless that docs/filters.md lists. One thread. */
#ifndef PLUGIN_COND_H
#define PLUGIN_COND_H

#include "plugin/change.h"

struct cond;

/* Refuses, by name, whatever is outside the subset. */
struct cond *cond_parse(str source, struct escrow_err *err);
void cond_free(struct cond **cond);
/* 1 or 0; -1 where Painless would throw. */
int cond_test(struct cond *cond, struct escrow_change *change, struct escrow_err *err);

#endif
