#include "common/data.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <time.h>

enum {
    LOOK_EVERY_MS = 500,
    MAX_TEXT_MIB = 256
};

struct data_version {
    void *content;
    atomic_size_t holders;
};

/* What tells one version of a file from another. */
struct stamp {
    const char *path; /* NULL when there is no file */
    struct stat status;
};

struct data_file {
    const struct data_format *format;
    struct escrow_buf paths, settings;
    LIST_ENTRY(data_file) link; /* under files_lock */
    size_t users;               /* likewise */

    pthread_t watcher;
    struct stamp tried; /* the watcher's, once it runs */

    pthread_mutex_t lock; /* for `closing`, and to take or replace `newest` */
    pthread_cond_t closed;
    bool closing;
    struct data_version *_Atomic newest;
};

static pthread_mutex_t files_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, data_file) files;

static struct stamp stamp_of(const struct data_file *file)
{
    struct stamp stamp = {0};
    for (size_t at = 0; at < file->paths.len; at += strlen(stamp.path) + 1) {
        stamp.path = file->paths.ptr + at;
        if (stat(stamp.path, &stamp.status) == 0 || errno != ENOENT)
            return stamp;
    }
    return (struct stamp){0};
}

static bool same_stamp(const struct stamp *a, const struct stamp *b)
{
    return a->path == b->path && a->status.st_ino == b->status.st_ino &&
           a->status.st_size == b->status.st_size &&
           a->status.st_ctim.tv_sec == b->status.st_ctim.tv_sec &&
           a->status.st_ctim.tv_nsec == b->status.st_ctim.tv_nsec;
}

static void release(const struct data_file *file, struct data_version *version)
{
    if (!version || atomic_fetch_sub(&version->holders, 1) > 1)
        return;
    file->format->free(version->content);
    free(version);
}

static int load(struct data_file *file, struct escrow_err *err)
{
    struct escrow_err cause;
    void *content = file->format->load(file->tried.path, escrow_buf_str(&file->settings), &cause);
    if (!content)
        return escrow_fail(err, "%s: %.700s", file->tried.path, cause.text);
    struct data_version *version = filter_grow(NULL, 0, sizeof *version);
    version->content = content;
    version->holders = 1;
    pthread_mutex_lock(&file->lock);
    struct data_version *old = atomic_exchange(&file->newest, version);
    pthread_mutex_unlock(&file->lock);
    release(file, old);
    return 0;
}

/* False when the file is being closed. */
static bool wait_to_look(struct data_file *file)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_nsec += LOOK_EVERY_MS * 1000000L;
    until.tv_sec += until.tv_nsec / 1000000000;
    until.tv_nsec %= 1000000000;
    pthread_mutex_lock(&file->lock);
    while (!file->closing &&
           pthread_cond_clockwait(&file->closed, &file->lock, CLOCK_MONOTONIC, &until) == 0)
        continue;
    bool open = !file->closing;
    pthread_mutex_unlock(&file->lock);
    return open;
}

/* A file that is still being written is left until two looks have found it the same. */
static void *watch(void *argument)
{
    struct data_file *file = argument;
    for (struct stamp before = file->tried, now; wait_to_look(file); before = now) {
        struct escrow_err err;
        now = stamp_of(file);
        if (!now.path || !same_stamp(&now, &before) || same_stamp(&now, &file->tried))
            continue;
        file->tried = now;
        if (load(file, &err) == 0)
            host->log(ESCROW_INFO, "loaded %s", now.path);
        else
            host->log(ESCROW_WARN, "%s; this version is not used", err.text);
    }
    return NULL;
}

static void free_file(struct data_file *file)
{
    release(file, file->newest);
    pthread_mutex_destroy(&file->lock);
    pthread_cond_destroy(&file->closed);
    free(file->paths.ptr);
    free(file->settings.ptr);
    free(file);
}

static int start_watcher(struct data_file *file, struct escrow_err *err)
{
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    int code = pthread_create(&file->watcher, NULL, watch, file);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    return code ? escrow_fail(err, "cannot start a thread: %s", strerror(code)) : 0;
}

static struct data_file *find_or_add_file(const struct data_format *format, str paths, str settings,
                                          struct escrow_err *err)
{
    struct data_file *file = LIST_FIRST(&files);
    for (; file; file = LIST_NEXT(file, link))
        if (file->format == format && str_equal(escrow_buf_str(&file->paths), paths) &&
            str_equal(escrow_buf_str(&file->settings), settings))
            return file;
    file = filter_grow(NULL, 0, sizeof *file);
    file->format = format;
    escrow_buf_add(&file->paths, paths);
    escrow_buf_add(&file->settings, settings);
    pthread_mutex_init(&file->lock, NULL);
    pthread_cond_init(&file->closed, NULL);
    file->tried = stamp_of(file);
    if ((file->tried.path && load(file, err) < 0) || start_watcher(file, err) < 0) {
        free_file(file);
        return NULL;
    }
    LIST_INSERT_HEAD(&files, file, link);
    return file;
}

void data_add_path(struct escrow_buf *paths, str dir, str name)
{
    if (!starts_with(name, "/")) {
        escrow_buf_add(paths, dir);
        escrow_buf_add_char(paths, '/');
    }
    escrow_buf_add(paths, name);
    escrow_buf_add_char(paths, '\0');
}

int data_open(struct data *data, const struct data_format *format, str paths, str settings,
              struct escrow_err *err)
{
    pthread_mutex_lock(&files_lock);
    if ((data->file = find_or_add_file(format, paths, settings, err)))
        data->file->users++;
    pthread_mutex_unlock(&files_lock);
    if (!data->file)
        return -1;
    if (data_refresh(data))
        return 0;
    struct escrow_buf list = {0};
    for (size_t at = 0; at < paths.len; at += strlen(paths.ptr + at) + 1) {
        add_text(&list, at ? " or " : "");
        add_text(&list, paths.ptr + at);
    }
    escrow_say(err, "there is no file %.*s", ESCROW_STR_ARG(list));
    free(list.ptr);
    return 1;
}

int data_open_file(struct data *data, const struct data_format *format, str path, str settings,
                   struct escrow_err *err)
{
    return data_open(data, format, (str){path.ptr, path.len + 1}, settings, err) == 0 ? 0 : -1;
}

bool data_refresh(struct data *data)
{
    struct data_file *file = data->file;
    struct data_version *old = data->version;
    if (file->newest == old)
        return false;
    pthread_mutex_lock(&file->lock);
    data->version = file->newest;
    data->version->holders++;
    pthread_mutex_unlock(&file->lock);
    data->content = data->version->content;
    release(file, old);
    return true;
}

void data_close(struct data *data)
{
    struct data_file *file = data->file;
    if (!file)
        return;
    release(file, data->version);
    pthread_mutex_lock(&files_lock);
    bool last = --file->users == 0;
    if (last)
        LIST_REMOVE(file, link);
    pthread_mutex_unlock(&files_lock);
    if (!last)
        return;
    pthread_mutex_lock(&file->lock);
    file->closing = true;
    pthread_cond_signal(&file->closed);
    pthread_mutex_unlock(&file->lock);
    pthread_join(file->watcher, NULL);
    free_file(file);
}

int data_read_text(const char *path, struct escrow_buf *text, struct escrow_err *err)
{
    enum {
        CHUNK = 65536
    };
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return escrow_fail(err, "%s", strerror(errno));
    for (size_t got = CHUNK; got == CHUNK && text->len <= (size_t)MAX_TEXT_MIB << 20;
         text->len += got)
        got = fread(escrow_buf_reserve(text, CHUNK), 1, CHUNK, stream);
    int code = ferror(stream) ? errno : 0;
    fclose(stream);
    if (code)
        return escrow_fail(err, "%s", strerror(code));
    if (text->len > (size_t)MAX_TEXT_MIB << 20)
        return escrow_fail(err, "it is larger than %d MiB", MAX_TEXT_MIB);
    if (!host->is_utf8(escrow_buf_str(text)) || memchr(text->ptr, '\0', text->len))
        return escrow_fail(err, "it is not text in UTF-8; save it in that encoding");
    if (starts_with(escrow_buf_str(text), "\xef\xbb\xbf"))
        memmove(text->ptr, text->ptr + 3, text->len -= 3);
    return 0;
}
