/* Blocking work on a thread of its own, tried until it is done, so that the event loop goes on. */
#ifndef BASE_TASK_H
#define BASE_TASK_H

#include <stdatomic.h>

#include "base/str.h"

struct task;

enum task_state {
    TASK_FAILED = -1,
    TASK_DONE = 0,
    TASK_AGAIN = 1,
    TASK_STARTED
};

/* Gives FAILED, DONE, or AGAIN to be called again after a pause. It should end soon once `stop` is
 * set. */
typedef int task_work(void *arg, const atomic_bool *stop, struct escrow_err *err);

struct task *task_start(task_work *work, void *arg);
/* How the last try ended; `err` is set for FAILED and AGAIN. */
enum task_state task_state(struct task *task, struct escrow_err *err);
/* Asks the work to stop, without waiting; it then ends as FAILED, unless it was done. */
void task_stop(struct task *task);
/* Stops the work and waits for it. */
void task_free(struct task **task);

#endif
