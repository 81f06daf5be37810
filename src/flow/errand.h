/* Blocking work on a thread of its own, tried until it is done, so that the event loop goes on. */
#ifndef FLOW_ERRAND_H
#define FLOW_ERRAND_H

#include <stdatomic.h>

#include "base/str.h"

struct errand;

enum errand_state {
    ERRAND_FAILED = -1,
    ERRAND_DONE = 0,
    ERRAND_AGAIN = 1,
    ERRAND_STARTED
};

/* Gives FAILED, DONE, or AGAIN to be called again after a pause. It should end soon once `stop` is
 * set. */
typedef int errand_work(void *arg, const atomic_bool *stop, struct escrow_err *err);

struct errand *errand_start(errand_work *work, void *arg);
/* How the last try ended; `err` is set for FAILED and AGAIN. */
enum errand_state errand_state(struct errand *errand, struct escrow_err *err);
/* Asks the work to stop, without waiting; it then ends as FAILED, unless it was done. */
void errand_stop(struct errand *errand);
/* Stops the work and waits for it. */
void errand_free(struct errand **errand);

#endif
