#include "source/sql/handoff.h"

#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"

enum {
    LONGEST_WAIT_MS = 1000 /* the condition's clock stands still while the machine sleeps */
};

struct handoff {
    int fd;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    struct handoff_batch batch;
    bool full, stopping, woken;
    enum source_state state;
    struct escrow_err why;
};

struct handoff *handoff_new(void)
{
    struct handoff *handoff = mem_zalloc(1, sizeof *handoff);
    pthread_condattr_t steady;
    pthread_condattr_init(&steady);
    pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    pthread_cond_init(&handoff->changed, &steady);
    pthread_condattr_destroy(&steady);
    pthread_mutex_init(&handoff->lock, NULL);
    handoff->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return handoff;
}

void handoff_batch_clear(struct handoff_batch *batch)
{
    buf_free(&batch->records);
    buf_free(&batch->cursor);
}

void handoff_free(struct handoff **handoff)
{
    close((*handoff)->fd);
    pthread_cond_destroy(&(*handoff)->changed);
    pthread_mutex_destroy(&(*handoff)->lock);
    handoff_batch_clear(&(*handoff)->batch);
    free(*handoff);
    *handoff = NULL;
}

/* With the lock held. False, without waiting, once the time is up or the source must stop. */
static bool await(struct handoff *handoff, int64_t until_ms)
{
    int64_t wait_ms = min_i64(until_ms - clock_now_ms(), LONGEST_WAIT_MS);
    if (handoff->stopping || wait_ms <= 0)
        return false;
    struct timespec at;
    clock_gettime(CLOCK_MONOTONIC, &at);
    int64_t ns = at.tv_nsec + wait_ms * 1000000;
    at = (struct timespec){at.tv_sec + ns / 1000000000, ns % 1000000000};
    pthread_cond_timedwait(&handoff->changed, &handoff->lock, &at);
    return true;
}

static void swap(struct handoff *handoff, struct handoff_batch *batch)
{
    struct handoff_batch other = handoff->batch;
    handoff->batch = *batch;
    *batch = other;
    handoff->full = !handoff->full;
}

bool handoff_give(struct handoff *handoff, struct handoff_batch *batch, int64_t until_ms)
{
    pthread_mutex_lock(&handoff->lock);
    while (handoff->full && await(handoff, until_ms))
        continue;
    bool given = !handoff->full && !handoff->stopping;
    if (given) {
        swap(handoff, batch);
        batch->count = batch->records.len = batch->cursor.len = 0;
        eventfd_write(handoff->fd, 1);
    }
    pthread_mutex_unlock(&handoff->lock);
    return given;
}

void handoff_report(struct handoff *handoff, enum source_state state, const char *why)
{
    pthread_mutex_lock(&handoff->lock);
    if (state != handoff->state)
        eventfd_write(handoff->fd, 1);
    handoff->state = state;
    err_format(&handoff->why, "%s", why ? why : "");
    pthread_mutex_unlock(&handoff->lock);
}

bool handoff_rest(struct handoff *handoff, int64_t until_ms)
{
    pthread_mutex_lock(&handoff->lock);
    while (!handoff->woken && await(handoff, until_ms))
        continue;
    handoff->woken &= !until_ms;
    bool going_on = !handoff->stopping;
    pthread_mutex_unlock(&handoff->lock);
    return going_on;
}

void handoff_wake(struct handoff *handoff)
{
    pthread_mutex_lock(&handoff->lock);
    handoff->woken = true;
    pthread_cond_signal(&handoff->changed);
    pthread_mutex_unlock(&handoff->lock);
}

int handoff_fd(const struct handoff *handoff)
{
    return handoff->fd;
}

void handoff_drain_fd(struct handoff *handoff)
{
    eventfd_t ignored;
    eventfd_read(handoff->fd, &ignored);
}

enum source_state handoff_take(struct handoff *handoff, struct handoff_batch *batch,
                               struct escrow_err *err)
{
    pthread_mutex_lock(&handoff->lock);
    enum source_state state = handoff->full ? SOURCE_BUSY : handoff->state;
    if (handoff->full) {
        swap(handoff, batch);
        pthread_cond_signal(&handoff->changed);
    } else if (*handoff->why.text) {
        *err = handoff->why;
    }
    pthread_mutex_unlock(&handoff->lock);
    return state;
}

void handoff_stop(struct handoff *handoff)
{
    pthread_mutex_lock(&handoff->lock);
    handoff->stopping = true;
    pthread_cond_signal(&handoff->changed);
    pthread_mutex_unlock(&handoff->lock);
}
