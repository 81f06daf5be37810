#include "ledger/syncer.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include "base/err.h"
#include "base/mem.h"
#include "base/pack.h"
#include "base/thread.h"

struct job {
    struct sync_point point;
    int head_fd;
    struct buf retired; /* file descriptors, packed */
    struct buf doomed;  /* bases, packed */
};

struct syncer {
    const struct folder *folder;
    int mark_fd, event_fd;
    bool threaded;
    pthread_t thread;

    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t changed;
    struct job next;
    bool requested, working, stopping, failed;
    bool has_news; /* the eventfd is readable; saves a system call in most polls */
    struct sync_point durable;
    struct escrow_err err;
};

static void discard(const struct fs *fs, struct job *job)
{
    for (size_t at = 0; at < job->retired.len; at += 4)
        fs->close(fs->self, (int)load_u32(job->retired.ptr + at));
    buf_free(&job->retired);
    buf_free(&job->doomed);
}

static int perform(const struct syncer *syncer, const struct job *job, struct escrow_err *err)
{
    const struct folder *folder = syncer->folder;
    const struct fs *fs = folder->fs;
    bool synced = true;
    for (size_t at = 0; at < job->retired.len && synced; at += 4)
        synced = fs->sync(fs->self, (int)load_u32(job->retired.ptr + at)) == 0;
    if (!synced || fs->sync(fs->self, job->head_fd) < 0 ||
        (job->retired.len && fs->sync_dir(fs->self, folder->dir) < 0))
        return err_set(err,
                       "cannot sync the ledger %s: %m; check the disk, then start escrow again",
                       folder->dir);
    /* A mark that is late or lost only says less, so it needs neither a sync nor a check. */
    folder_write_header(folder, syncer->mark_fd, 0, job->point.address);
    for (size_t at = 0; at < job->doomed.len; at += 8)
        if (folder_remove(folder, load_u64(job->doomed.ptr + at)) < 0)
            return folder_failed(folder, "remove", load_u64(job->doomed.ptr + at), err);
    return 0;
}

/* Called with the mutex, which it lets go meanwhile. */
static void work(struct syncer *syncer)
{
    struct job job = syncer->next;
    syncer->next.retired = syncer->next.doomed = (struct buf){0};
    syncer->requested = false;
    syncer->working = true;
    pthread_mutex_unlock(&syncer->mutex);

    struct escrow_err err;
    int result = perform(syncer, &job, &err);
    discard(syncer->folder->fs, &job);

    pthread_mutex_lock(&syncer->mutex);
    syncer->working = false;
    syncer->failed = result < 0;
    if (syncer->failed)
        syncer->err = err;
    else
        syncer->durable = job.point;
}

static void *run(void *arg)
{
    struct syncer *syncer = arg;
    pthread_mutex_lock(&syncer->mutex);
    while (!syncer->stopping && !syncer->failed) {
        if (!syncer->requested) {
            pthread_cond_wait(&syncer->changed, &syncer->mutex);
            continue;
        }
        work(syncer);
        syncer->has_news = true;
        eventfd_write(syncer->event_fd, 1);
        pthread_cond_broadcast(&syncer->changed);
    }
    pthread_mutex_unlock(&syncer->mutex);
    return NULL;
}

static int start_thread(struct syncer *syncer, struct escrow_err *err)
{
    syncer->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (syncer->event_fd < 0)
        return err_set(err, "cannot start the ledger's thread: %m");
    syncer->threaded = thread_start(&syncer->thread, run, syncer, err) == 0;
    return syncer->threaded ? 0 : -1;
}

struct syncer *syncer_open(const struct folder *folder, uint64_t durable, bool threaded,
                           struct escrow_err *err)
{
    struct syncer *syncer = mem_zalloc(1, sizeof *syncer);
    syncer->folder = folder;
    syncer->event_fd = -1;
    syncer->durable.address = durable;
    syncer->next.head_fd = folder_head(folder)->fd;
    pthread_mutex_init(&syncer->mutex, NULL);
    pthread_cond_init(&syncer->changed, NULL);
    syncer->mark_fd = folder_open_file(folder, FS_CREATE, "synced");
    if (syncer->mark_fd < 0) {
        err_format(err, "cannot open %s/synced: %m", folder->dir);
    } else if (!threaded || start_thread(syncer, err) == 0) {
        folder_write_header(folder, syncer->mark_fd, 0, durable);
        return syncer;
    }
    syncer_close(&syncer);
    return NULL;
}

void syncer_close(struct syncer **syncer_in)
{
    struct syncer *syncer = *syncer_in;
    *syncer_in = NULL;
    if (!syncer)
        return;
    if (syncer->threaded) {
        pthread_mutex_lock(&syncer->mutex);
        syncer->stopping = true;
        pthread_cond_broadcast(&syncer->changed);
        pthread_mutex_unlock(&syncer->mutex);
        pthread_join(syncer->thread, NULL);
    }
    const struct fs *fs = syncer->folder->fs;
    discard(fs, &syncer->next);
    if (syncer->mark_fd >= 0)
        fs->close(fs->self, syncer->mark_fd);
    if (syncer->event_fd >= 0)
        close(syncer->event_fd);
    pthread_mutex_destroy(&syncer->mutex);
    pthread_cond_destroy(&syncer->changed);
    free(syncer);
}

int syncer_fd(const struct syncer *syncer)
{
    return syncer->event_fd;
}

void syncer_retire(struct syncer *syncer, int fd, int head_fd)
{
    pthread_mutex_lock(&syncer->mutex);
    pack_u32(&syncer->next.retired, (uint32_t)fd);
    syncer->next.head_fd = head_fd;
    pthread_mutex_unlock(&syncer->mutex);
}

void syncer_request(struct syncer *syncer, struct sync_point point, size_t doomed)
{
    pthread_mutex_lock(&syncer->mutex);
    syncer->next.point = point;
    for (size_t i = 0; i < doomed; i++)
        pack_u64(&syncer->next.doomed, syncer->folder->segments[i].base);
    syncer->requested = true;
    pthread_mutex_unlock(&syncer->mutex);
    pthread_cond_broadcast(&syncer->changed);
}

int syncer_news(struct syncer *syncer, bool wait, struct sync_point *durable_out,
                struct escrow_err *err)
{
    pthread_mutex_lock(&syncer->mutex);
    if (!syncer->threaded && syncer->requested && !syncer->failed)
        work(syncer);
    while (wait && !syncer->failed && (syncer->requested || syncer->working))
        pthread_cond_wait(&syncer->changed, &syncer->mutex);
    eventfd_t count;
    if (syncer->has_news)
        eventfd_read(syncer->event_fd, &count);
    syncer->has_news = false;
    *durable_out = syncer->durable;
    bool failed = syncer->failed;
    if (failed)
        *err = syncer->err;
    pthread_mutex_unlock(&syncer->mutex);
    return failed ? -1 : 0;
}
