#include "verify/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/err.h"
#include "base/mem.h"
#include "base/pack.h"

#define MAGIC "escrowV1"

enum {
    BUFFER_BYTES = 256 * 1024,
    SEEK_BYTES = 4096, /* read ahead after a jump */
    TRAILER_BYTES = 16
};

struct spool {
    int fd;
    char *path, *draft; /* of a draft */
    XXH3_state_t *sum;  /* of a draft */
    uint64_t flushed;
    struct buf tail; /* what follows `flushed` */
    struct buf window;
    uint64_t window_at;
};

int spool_write_fd(int fd, str bytes, struct escrow_err *err)
{
    while (bytes.len) {
        ssize_t done = write(fd, bytes.ptr, bytes.len);
        if (done < 0 && errno != EINTR)
            return err_set(err,
                           "cannot write a working file: %m; make room, or set TMPDIR (now %s)",
                           fs_temporary_dir());
        if (done > 0)
            bytes = str_after(bytes, (size_t)done);
    }
    return 0;
}

int spool_read_fd(int fd, char *to, size_t len, uint64_t at, struct escrow_err *err)
{
    for (size_t have = 0; have < len;) {
        ssize_t done = pread(fd, to + have, len - have, (off_t)(at + have));
        if (done == 0)
            return err_set(err, "a working file is cut short");
        if (done < 0 && errno != EINTR)
            return err_set(err, "cannot read a working file: %m");
        if (done > 0)
            have += (size_t)done;
    }
    return 0;
}

struct spool *spool_new(void)
{
    struct spool *spool = mem_zalloc(1, sizeof *spool);
    spool->fd = -1;
    return spool;
}

void spool_free(struct spool **spool)
{
    struct spool *self = *spool;
    if (!self)
        return;
    if (self->fd >= 0)
        close(self->fd);
    if (self->fd >= 0 && self->draft)
        unlink(self->draft);
    XXH3_freeState(self->sum);
    free(self->path);
    free(self->draft);
    buf_free(&self->tail);
    buf_free(&self->window);
    free(self);
    *spool = NULL;
}

struct spool *spool_draft(const char *path, struct escrow_err *err)
{
    char *dir = mem_text(str_of(path));
    mkdir(dirname(dir), 0700);
    free(dir);
    struct spool *spool = spool_new();
    spool->path = mem_text(str_of(path));
    spool->draft = mem_printf("%s.XXXXXX", path);
    spool->sum = XXH3_createState();
    XXH3_64bits_reset(spool->sum);
    spool->fd = mkostemp(spool->draft, O_CLOEXEC);
    if (spool->fd < 0) {
        err_format(err, "cannot write %s: %m", path);
        spool_free(&spool);
    }
    return spool;
}

static int flush(struct spool *spool, struct escrow_err *err)
{
    if (spool->fd < 0 && (spool->fd = fs_temporary(err)) < 0)
        return -1;
    str bytes = buf_str(&spool->tail);
    if (spool->sum)
        XXH3_64bits_update(spool->sum, bytes.ptr, bytes.len);
    spool->flushed += bytes.len;
    spool->tail.len = 0;
    return spool_write_fd(spool->fd, bytes, err);
}

int spool_keep(struct spool *spool, const json_t *summary, struct escrow_err *err)
{
    uint64_t end = spool_end(spool);
    char *text = json_dumps(summary, JSON_COMPACT);
    buf_add(&spool->tail, str_of(text));
    free(text);
    pack_u64(&spool->tail, end);
    if (flush(spool, err) < 0)
        return -1;
    pack_u64(&spool->tail, XXH3_64bits_digest(spool->sum));
    buf_add(&spool->tail, STR(MAGIC));
    if (flush(spool, err) < 0)
        return -1;
    if (fdatasync(spool->fd) < 0 || rename(spool->draft, spool->path) < 0)
        return err_set(err, "cannot write %s: %m", spool->path);
    free(spool->draft);
    spool->draft = NULL;
    return 0;
}

/* `len` bytes at `at`, all before `flushed`; NULL when they cannot be read. */
static const char *view(struct spool *spool, uint64_t at, size_t len, struct escrow_err *err)
{
    uint64_t window_end = spool->window_at + spool->window.len;
    if (at >= spool->window_at && at + len <= window_end && spool->window.ptr)
        return spool->window.ptr + (at - spool->window_at);
    size_t want = at >= spool->window_at && at <= window_end ? BUFFER_BYTES : SEEK_BYTES;
    want = want > len ? want : len;
    want = want < spool->flushed - at ? want : (size_t)(spool->flushed - at);
    spool->window.len = 0;
    if (spool_read_fd(spool->fd, buf_reserve(&spool->window, want), want, at, err) < 0)
        return NULL;
    spool->window_at = at;
    spool->window.len = want;
    return spool->window.ptr;
}

static bool is_whole(struct spool *spool)
{
    struct escrow_err ignored;
    char trailer[TRAILER_BYTES];
    if (spool_read_fd(spool->fd, trailer, sizeof trailer, spool->flushed, &ignored) < 0)
        return false;
    XXH3_state_t *sum = XXH3_createState();
    XXH3_64bits_reset(sum);
    for (uint64_t at = 0; at < spool->flushed && view(spool, at, 1, &ignored);
         at += spool->window.len)
        XXH3_64bits_update(sum, spool->window.ptr, spool->window.len);
    struct unpack in = {{trailer, sizeof trailer}, false};
    bool whole = unpack_u64(&in) == XXH3_64bits_digest(sum) && str_is(in.rest, MAGIC);
    XXH3_freeState(sum);
    return whole;
}

/* Also makes the strings end where the summary starts. */
static json_t *take_summary(struct spool *spool)
{
    struct escrow_err ignored;
    uint64_t end = spool->flushed - 8;
    uint64_t start = unpack_u64(&(struct unpack){{view(spool, end, 8, &ignored), 8}, false});
    const char *text = start < end ? view(spool, start, end - start, &ignored) : NULL;
    spool->flushed = start;
    return text ? json_loadb(text, end - start, 0, NULL) : NULL;
}

struct spool *spool_load(const char *path, json_t **summary_out)
{
    struct spool *spool = spool_new();
    struct stat about;
    *summary_out = NULL;
    spool->fd = open(path, O_RDONLY | O_CLOEXEC);
    if (spool->fd >= 0 && fstat(spool->fd, &about) == 0 && about.st_size >= TRAILER_BYTES + 8) {
        spool->flushed = (uint64_t)about.st_size - TRAILER_BYTES;
        if (is_whole(spool) && (*summary_out = take_summary(spool)))
            return spool;
    }
    spool_free(&spool);
    return NULL;
}

int spool_put_summary(const char *path, const json_t *summary, struct escrow_err *err)
{
    struct spool *spool = spool_draft(path, err);
    int result = spool ? spool_keep(spool, summary, err) : -1;
    spool_free(&spool);
    return result;
}

json_t *spool_get_summary(const char *path)
{
    json_t *summary;
    struct spool *spool = spool_load(path, &summary);
    spool_free(&spool);
    return summary;
}

uint64_t spool_end(const struct spool *spool)
{
    return spool->flushed + spool->tail.len;
}

int spool_add(struct spool *spool, str bytes, struct escrow_err *err)
{
    pack_u32(&spool->tail, (uint32_t)bytes.len);
    buf_add(&spool->tail, bytes);
    return spool->tail.len >= BUFFER_BYTES ? flush(spool, err) : 0;
}

/* No string lies across `flushed`. */
static const char *bytes_at(struct spool *spool, uint64_t at, size_t len, struct escrow_err *err)
{
    uint64_t end = at < spool->flushed ? spool->flushed : spool_end(spool);
    if (at + len > end) {
        err_format(err, "a working file is cut short");
        return NULL;
    }
    if (len == 0)
        return "";
    return at < spool->flushed ? view(spool, at, len, err)
                               : spool->tail.ptr + (at - spool->flushed);
}

int spool_next(struct spool *spool, uint64_t *at, str *bytes_out, struct escrow_err *err)
{
    if (*at >= spool_end(spool))
        return 0;
    struct unpack head = {{bytes_at(spool, *at, 4, err), 4}, false};
    size_t len = unpack_u32(&head);
    const char *bytes = head.broken ? NULL : bytes_at(spool, *at + 4, len, err);
    if (!bytes)
        return -1;
    *bytes_out = (str){bytes, len};
    *at += 4 + len;
    return 1;
}
