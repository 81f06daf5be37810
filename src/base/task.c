#include "base/task.h"

#include <pthread.h>
#include <unistd.h>

#include "base/err.h"
#include "base/mem.h"
#include "base/thread.h"

enum {
    NAP_MS = 20,
    PAUSE_MS = 1000
};

struct task {
    task_work *work;
    void *arg;
    pthread_t thread;
    bool has_thread;
    atomic_bool stop;
    pthread_mutex_t lock; /* for the rest */
    enum task_state state;
    struct escrow_err err;
};

static void *run(void *arg)
{
    struct task *task = arg;
    for (int state = TASK_AGAIN; state == TASK_AGAIN;) {
        struct escrow_err err = {"it was stopped"};
        state = task->stop ? TASK_FAILED : task->work(task->arg, &task->stop, &err);
        pthread_mutex_lock(&task->lock);
        task->state = (enum task_state)state;
        task->err = err;
        pthread_mutex_unlock(&task->lock);
        for (int ms = 0; state == TASK_AGAIN && ms < PAUSE_MS && !task->stop; ms += NAP_MS)
            usleep(NAP_MS * 1000);
    }
    return NULL;
}

struct task *task_start(task_work *work, void *arg)
{
    struct task *task = mem_zalloc(1, sizeof *task);
    *task = (struct task){
        .work = work, .arg = arg, .lock = PTHREAD_MUTEX_INITIALIZER, .state = TASK_STARTED};
    task->has_thread = thread_start(&task->thread, run, task, &task->err) == 0;
    if (!task->has_thread)
        task->state = TASK_FAILED;
    return task;
}

enum task_state task_state(struct task *task, struct escrow_err *err)
{
    pthread_mutex_lock(&task->lock);
    enum task_state state = task->state;
    if (state == TASK_FAILED || state == TASK_AGAIN)
        *err = task->err;
    pthread_mutex_unlock(&task->lock);
    return state;
}

void task_stop(struct task *task)
{
    task->stop = true;
}

void task_free(struct task **task)
{
    if (!*task)
        return;
    task_stop(*task);
    if ((*task)->has_thread)
        pthread_join((*task)->thread, NULL);
    free(*task);
    *task = NULL;
}
