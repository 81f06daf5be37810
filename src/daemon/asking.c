#include "daemon/asking.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include "ask/finder.h"
#include "base/err.h"
#include "base/mem.h"
#include "base/task.h"

enum {
    REST_AFTER_MS = 30000
};

struct asking {
    const struct conf_elastic *elastic;
    struct asker *asker;
    struct table refreshed; /* the finder's */
    struct task *task;      /* it alone uses the asker and the ask while it exists */
    struct ask *ask;        /* NULL while the task puts the asker to rest */
    atomic_bool stop, done;
    int fd;
    int64_t rests_ms; /* when the asker has been idle for long enough; 0 while it rests */
};

struct asking *asking_new(const struct conf *conf, const struct conf_flow *flow,
                          struct escrow_err *err)
{
    int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (fd < 0) {
        err_format(err, "cannot make an event descriptor: %m");
        return NULL;
    }
    struct asking *asking = mem_zalloc(1, sizeof *asking);
    asking->elastic = conf_cluster_of(conf, flow);
    asking->fd = fd;
    asking->asker = asker_new(conf, flow, source_type_of(flow), &asking->stop);
    return asking;
}

void asking_free(struct asking **asking_inout)
{
    struct asking *asking = *asking_inout;
    if (!asking)
        return;
    asking->stop = true;
    task_free(&asking->task);
    asker_free(&asking->asker);
    table_free(&asking->refreshed);
    close(asking->fd);
    free(asking);
    *asking_inout = NULL;
}

int asking_fd(const struct asking *asking)
{
    return asking->fd;
}

static int work(void *arg, const atomic_bool *stop, struct escrow_err *err)
{
    struct asking *asking = arg;
    (void)stop;
    if (!asking->ask)
        asker_rest(asking->asker);
    else if ((asking->ask->count && asking->ask->questions->event
                  ? finder_answer(asking->elastic, &asking->refreshed, asking->ask, err)
                  : asker_answer(asking->asker, asking->ask, err)) < 0)
        return TASK_AGAIN;
    asking->done = true;
    eventfd_write(asking->fd, 1);
    return TASK_DONE;
}

/* False while the task is still at work. */
static bool finish(struct asking *asking, struct flow *flow, int64_t now_ms)
{
    struct escrow_err trouble;
    eventfd_t count;
    eventfd_read(asking->fd, &count);
    if (asking->done) {
        task_free(&asking->task);
        asking->done = false;
        asking->rests_ms = asking->ask ? now_ms + REST_AFTER_MS : 0;
        if (asking->ask)
            flow_take_answers(flow);
        asking->ask = NULL;
        eventfd_read(asking->fd, &count);
        return true;
    }
    enum task_state state = task_state(asking->task, &trouble);
    if (asking->ask)
        flow_note_asking(flow, state == TASK_AGAIN || state == TASK_FAILED ? trouble.text : NULL);
    if (state == TASK_FAILED) { /* it got no thread */
        task_free(&asking->task);
        asking->task = task_start(work, asking);
    }
    return false;
}

void asking_step(struct asking *asking, struct flow *flow, int64_t now_ms)
{
    if (asking->task && !finish(asking, flow, now_ms))
        return;
    asking->ask = flow_next_ask(flow);
    if (asking->ask || (asking->rests_ms && now_ms >= asking->rests_ms))
        asking->task = task_start(work, asking);
}
