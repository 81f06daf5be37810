/* A flow's asker on a thread of its own, so that the event loop goes on while the source is read.
 */
#ifndef DAEMON_ASKING_H
#define DAEMON_ASKING_H

#include "flow/flow.h"

struct asking;

/* Starts no thread and connects to nothing until the flow asks. `conf` and `flow` outlive it. */
struct asking *asking_new(const struct conf *conf, const struct conf_flow *flow,
                          struct escrow_err *err);
/* Gives up on an ask that is under way. Call it before the flow is closed. */
void asking_free(struct asking **asking);
/* Readable when asking_step() has answers to pass on. */
int asking_fd(const struct asking *asking);
/* Passes answers to the flow, and takes its next ask. */
void asking_step(struct asking *asking, struct flow *flow, int64_t now_ms);

#endif
