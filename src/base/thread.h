/* Helper threads. They take no signals, which are the main thread's. */
#ifndef BASE_THREAD_H
#define BASE_THREAD_H

#include <pthread.h>

#include "abi/escrow.h"

/* Those that this process may use. */
size_t thread_cores(void);
int thread_start(pthread_t *thread_out, void *(*run)(void *), void *arg, struct escrow_err *err);
/* For a call that may never return: waits that long for its thread, and then leaves it behind. */
int thread_run_for(int seconds, void *(*run)(void *), void *arg, struct escrow_err *err);

#endif
