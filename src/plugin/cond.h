/* Painless on a change: a filter's `if`, and the scripts of the host table. One thread. */
#ifndef PLUGIN_COND_H
#define PLUGIN_COND_H

#include "plugin/change.h"

struct cond;

/* Refuses, with the line, what is wrong and what escrow lacks. */
struct cond *cond_parse(str source, struct escrow_err *err);
void cond_free(struct cond **cond);
/* 1 or 0; -1 where Painless would throw. */
int cond_test(struct cond *cond, struct escrow_change *change, struct escrow_err *err);

/* The host table's open_script(), run_script() and close_script(). */
struct escrow_script *cond_open_script(str source, str params, struct escrow_err *err);
int cond_run_script(struct escrow_script *script, struct escrow_change *change,
                    struct escrow_err *err);
void cond_close_script(struct escrow_script *script);

#endif
