#include "flow/errand.h"

#include <pthread.h>
#include <unistd.h>

#include "base/err.h"
#include "base/mem.h"
#include "base/thread.h"

enum {
    NAP_MS = 20,
    PAUSE_MS = 1000
};

struct errand {
    errand_work *work;
    void *arg;
    pthread_t thread;
    bool has_thread;
    atomic_bool stop;
    pthread_mutex_t lock; /* for the rest */
    enum errand_state state;
    struct escrow_err err;
};

static void *run(void *arg)
{
    struct errand *errand = arg;
    for (int state = ERRAND_AGAIN; state == ERRAND_AGAIN;) {
        struct escrow_err err = {"it was stopped"};
        state = errand->stop ? ERRAND_FAILED : errand->work(errand->arg, &errand->stop, &err);
        pthread_mutex_lock(&errand->lock);
        errand->state = (enum errand_state)state;
        errand->err = err;
        pthread_mutex_unlock(&errand->lock);
        for (int ms = 0; state == ERRAND_AGAIN && ms < PAUSE_MS && !errand->stop; ms += NAP_MS)
            usleep(NAP_MS * 1000);
    }
    return NULL;
}

struct errand *errand_start(errand_work *work, void *arg)
{
    struct errand *errand = mem_zalloc(1, sizeof *errand);
    *errand = (struct errand){
        .work = work, .arg = arg, .lock = PTHREAD_MUTEX_INITIALIZER, .state = ERRAND_STARTED};
    errand->has_thread = thread_start(&errand->thread, run, errand, &errand->err) == 0;
    if (!errand->has_thread)
        errand->state = ERRAND_FAILED;
    return errand;
}

enum errand_state errand_state(struct errand *errand, struct escrow_err *err)
{
    pthread_mutex_lock(&errand->lock);
    enum errand_state state = errand->state;
    if (state == ERRAND_FAILED || state == ERRAND_AGAIN)
        *err = errand->err;
    pthread_mutex_unlock(&errand->lock);
    return state;
}

void errand_stop(struct errand *errand)
{
    errand->stop = true;
}

void errand_free(struct errand **errand)
{
    if (!*errand)
        return;
    errand_stop(*errand);
    if ((*errand)->has_thread)
        pthread_join((*errand)->thread, NULL);
    free(*errand);
    *errand = NULL;
}
