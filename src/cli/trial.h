/* One case of `escrow test`: what escrow would do with a record, or about a failure. */
#ifndef CLI_TRIAL_H
#define CLI_TRIAL_H

#include "cli/simulate.h"
#include "rules/rules.h"

struct trial;

/* Opens the rules and every flow's map. `flow` is for cases that name none, and may be NULL. So may
 * `simulation`, which is given each filtered change. */
struct trial *trial_open(const struct conf *conf, const char *flow, struct simulation *simulation,
                         struct escrow_err *err);
void trial_close(struct trial **trial);
/* The flow of cases that name none, if it has format = "text"; or NULL. */
const struct conf_flow *trial_text_flow(const struct trial *trial);
/* Whether a span is written as a case, and not as a bare event. */
bool trial_is_case(str span);
/*
 * Appends a JSON array with an object for each change, as docs/rules.md describes them. Fails only
 * on a mistake in the case. `number` counts from 1.
 */
int trial_run(struct trial *trial, str test_case, int64_t number, struct buf *changes_out,
              struct escrow_err *err);

#endif
