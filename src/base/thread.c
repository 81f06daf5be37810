#include "base/thread.h"

#include <signal.h>
#include <string.h>

#include "base/err.h"

int thread_start(pthread_t *thread_out, void *(*run)(void *), void *arg, struct escrow_err *err)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(thread_out, NULL, run, arg);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure ? err_set(err, "cannot start a thread: %s", strerror(failure)) : 0;
}

int thread_run_for(int seconds, void *(*run)(void *), void *arg, struct escrow_err *err)
{
    pthread_t thread;
    struct timespec until;
    if (thread_start(&thread, run, arg, err) < 0)
        return -1;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += seconds;
    if (pthread_timedjoin_np(thread, NULL, &until) != 0)
        pthread_detach(thread);
    return 0;
}

size_t thread_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) < 0 ? 1 : (size_t)CPU_COUNT(&cores);
}
