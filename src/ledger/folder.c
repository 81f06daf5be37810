#include "ledger/folder.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/err.h"
#include "base/mem.h"
#include "ledger/ledger.h"
#include "ledger/seal.h"

enum {
    MOST_LISTINGS = 1000
};

int folder_failed(const struct folder *folder, const char *verb, uint64_t base,
                  struct escrow_err *err)
{
    return err_set(err, "cannot %s %s/" SEGMENT_NAME ": %m", verb, folder->dir, base);
}

int folder_damaged(const struct folder *folder, uint64_t address, struct escrow_err *err)
{
    const struct segment *segment = folder->count ? folder_find(folder, address) : NULL;
    if (!segment || address < segment->base)
        return err_set(err,
                       "the ledger is damaged: a segment is missing from %s; "
                       "put it back, or run `escrow ledger repair`",
                       folder->dir);
    return err_set(err,
                   "the ledger is damaged: synced data is wrong or missing at byte %" PRIu64
                   " of %s/" SEGMENT_NAME "; run `escrow ledger repair`",
                   segment->has_header ? segment_offset(segment, address) : 0, folder->dir,
                   segment->base);
}

int folder_open_file(const struct folder *folder, enum fs_access access, const char *format, ...)
{
    char name[64];
    va_list args;
    va_start(args, format);
    vsnprintf(name, sizeof name, format, args);
    va_end(args);
    char *path = mem_printf("%s/%s", folder->dir, name);
    int fd = folder->fs->open(folder->fs->self, path, access);
    free(path);
    return fd;
}

int folder_write_header(const struct folder *folder, int fd, uint64_t base, uint64_t durable)
{
    struct header header = folder->identity;
    header.base = base;
    header.durable = durable;
    char bytes[HEADER_BYTES];
    header_encode(bytes, &header);
    return folder->fs->write(folder->fs->self, fd, (str){bytes, sizeof bytes}, 0);
}

int folder_remove(const struct folder *folder, uint64_t base)
{
    const struct fs *fs = folder->fs;
    char *path = mem_printf("%s/" SEGMENT_NAME, folder->dir, base);
    bool gone = fs->remove(fs->self, path) == 0 || errno == ENOENT;
    free(path);
    return gone ? fs->sync_dir(fs->self, folder->dir) : -1;
}

static int take_lock(struct folder *folder, struct escrow_err *err)
{
    const struct fs *fs = folder->fs;
    if (fs->make_dir(fs->self, folder->dir) < 0)
        return err_set(err, "cannot make the ledger's folder %s: %m", folder->dir);
    folder->lock_fd = folder_open_file(folder, FS_CREATE, "lock");
    if (folder->lock_fd < 0)
        return err_set(err, "cannot open %s/lock: %m", folder->dir);
    char holder[128] = "";
    if (fs->lock(fs->self, folder->lock_fd) < 0) {
        if (errno != EWOULDBLOCK)
            return err_set(err, "cannot lock %s/lock: %m", folder->dir);
        fs->read(fs->self, folder->lock_fd, holder, sizeof holder - 1, 0);
        holder[strcspn(holder, "\n")] = '\0';
        return err_set(err,
                       "the ledger %s is locked by %s; only one escrow can write to it, so stop "
                       "that one first, or give this one a ledger.dir of its own",
                       folder->dir, *holder ? holder : "another process");
    }
    /* Only for the message above, so a full disk is no reason to fail. */
    char host[65] = "";
    gethostname(host, sizeof host - 1);
    snprintf(holder, sizeof holder, "process %d on %s\n", (int)getpid(), host);
    fs->write(fs->self, folder->lock_fd, str_of(holder), 0);
    return 0;
}

static void note_segment(void *arg, const char *name)
{
    if (strspn(name, "0123456789abcdef") != 16 || strcmp(name + 16, ".seg") != 0)
        return;
    struct segment segment = {.base = strtoull(name, NULL, 16), .fd = -1};
    if (segment.base % 8 == 0 && segment.base <= INT64_MAX)
        buf_add(arg, (str){(const char *)&segment, sizeof segment});
}

static int by_base(const void *a, const void *b)
{
    uint64_t left = ((const struct segment *)a)->base, right = ((const struct segment *)b)->base;
    return (left > right) - (left < right);
}

static int open_segment(struct folder *folder, struct segment *segment)
{
    segment->fd = folder_open_file(folder, folder->writable ? FS_WRITE : FS_READ, SEGMENT_NAME,
                                   segment->base);
    return segment->fd;
}

/* Lists the segments and opens those that are new. 1 when nothing had changed. */
static int relist(struct folder *folder, struct escrow_err *err)
{
    struct buf found = {0};
    if (folder->fs->list(folder->fs->self, folder->dir, note_segment, &found) < 0 &&
        errno != ENOENT) {
        buf_free(&found);
        return err_set(err, "cannot read the ledger's folder %s: %m", folder->dir);
    }
    struct segment *segments = (struct segment *)found.ptr;
    size_t count = found.len / sizeof *segments;
    if (count)
        qsort(segments, count, sizeof *segments, by_base);
    bool same = count == folder->count;
    for (size_t i = 0; i < count && folder->count; i++) {
        struct segment *known = folder_find(folder, segments[i].base);
        if (known->base == segments[i].base) {
            segments[i].fd = known->fd;
            known->fd = -1;
        }
    }
    folder_forget(folder, 0, folder->count);
    free(folder->segments);
    folder->segments = segments;
    folder->count = count;
    for (size_t i = 0; i < count; i++) {
        if (segments[i].fd >= 0)
            continue;
        same = false;
        if (open_segment(folder, &segments[i]) < 0 && errno != ENOENT)
            return folder_failed(folder, "open", segments[i].base, err);
    }
    return same;
}

/* Takes in a header. 1 when it is sound. */
static int admit(struct folder *folder, const char *bytes, const char *name, uint64_t base,
                 struct escrow_err *err)
{
    struct header header;
    if (!header_decode(bytes, &header))
        return 0;
    if (header.format > FORMAT_VERSION)
        return err_set(err,
                       "%s/%s is in ledger format %" PRIu32 ", and this escrow knows "
                       "formats up to %d; use the newer escrow that wrote it",
                       folder->dir, name, header.format, FORMAT_VERSION);
    if (!folder->has_identity)
        folder->identity = header;
    folder->has_identity = true;
    /* Whatever is written from here on says so, and an older escrow then refuses the ledger. */
    folder->identity.format = FORMAT_VERSION;
    if (memcmp(header.uuid, folder->identity.uuid, sizeof header.uuid) != 0 || header.base != base)
        return err_set(err, "%s/%s was renamed or is from another ledger; move it away",
                       folder->dir, name);
    if (header.durable > folder->identity.durable)
        folder->identity.durable = header.durable;
    return 1;
}

static int read_header(struct folder *folder, struct segment *segment, struct escrow_err *err)
{
    char bytes[HEADER_BYTES] = "", name[32];
    int64_t size = folder->fs->size(folder->fs->self, segment->fd);
    if (size < 0)
        return folder_failed(folder, "measure", segment->base, err);
    if (folder_read(folder, segment, bytes, sizeof bytes, 0, err) < 0)
        return -1;
    snprintf(name, sizeof name, SEGMENT_NAME, segment->base);
    int sound = admit(folder, bytes, name, segment->base, err);
    segment->has_header = sound > 0 && size >= HEADER_BYTES;
    segment->file_bytes = (uint64_t)size;
    if (segment != folder_head(folder))
        segment->end = segment[1].base;
    else
        segment->end = segment->base + (size > HEADER_BYTES ? (uint64_t)size - HEADER_BYTES : 0);
    return sound < 0 ? -1 : 0;
}

static int read_mark(const struct folder *folder, char bytes[HEADER_BYTES], struct escrow_err *err)
{
    const struct fs *fs = folder->fs;
    int fd = folder_open_file(folder, FS_READ, "synced");
    int result = 0;
    if (fd < 0 ? errno != ENOENT : fs->read(fs->self, fd, bytes, HEADER_BYTES, 0) < 0)
        result = err_set(err, "cannot read %s/synced: %m", folder->dir);
    if (fd >= 0)
        fs->close(fs->self, fd);
    return result;
}

int folder_survey(struct folder *folder, struct escrow_err *err)
{
    /* The mark comes first: beside a writer it must not vouch for more than is then found. */
    char mark[HEADER_BYTES] = "";
    if (read_mark(folder, mark, err) < 0)
        return -1;
    /* Two equal listings in a row are a true picture, and open files outlive their compaction. */
    int settled = 0;
    for (int listings = 0; !settled; listings++) {
        if (listings == MOST_LISTINGS)
            return err_set(err, "the segments in %s keep changing, or one is a broken link",
                           folder->dir);
        if ((settled = relist(folder, err)) < 0)
            return -1;
    }
    folder->has_identity = false;
    folder->identity = (struct header){0};
    for (size_t i = 0; i < folder->count; i++)
        if (read_header(folder, &folder->segments[i], err) < 0)
            return -1;
    return admit(folder, mark, "synced", 0, err) < 0 ? -1 : 0;
}

int ledger_check_user(const char *dir, struct escrow_err *err)
{
    struct stat lock;
    char *path = mem_printf("%s/lock", dir);
    bool is_anothers = geteuid() == 0 && stat(path, &lock) == 0 && lock.st_uid != 0;
    free(path);
    if (!is_anothers)
        return 0;
    return err_set(err,
                   "the ledger %s belongs to another user, who could not open the files that root "
                   "would make in it; run this as that user, as in `sudo -u '#%u' escrow ...`",
                   dir, (unsigned)lock.st_uid);
}

int folder_open(struct folder *folder, const char *dir, const struct fs *fs, bool writable,
                struct escrow_err *err)
{
    *folder = (struct folder){
        .fs = fs ? fs : &fs_real,
        .dir = mem_text(str_of(dir)),
        .writable = writable,
        .lock_fd = -1,
    };
    if (writable && ((!fs && ledger_check_user(dir, err) < 0) || take_lock(folder, err) < 0))
        return -1;
    return folder_survey(folder, err);
}

void folder_close(struct folder *folder)
{
    folder_forget(folder, 0, folder->count);
    if (folder->lock_fd >= 0)
        folder->fs->close(folder->fs->self, folder->lock_fd);
    free(folder->segments);
    free(folder->dir);
}

int folder_add(struct folder *folder, uint64_t base, uint64_t durable)
{
    int fd = folder_open_file(folder, FS_CREATE, SEGMENT_NAME, base);
    if (fd < 0)
        return -1;
    if (folder_write_header(folder, fd, base, durable) < 0) {
        folder->fs->close(folder->fs->self, fd);
        return -1;
    }
    folder->segments = mem_resize(folder->segments, folder->count + 1, sizeof *folder->segments);
    folder->segments[folder->count++] = (struct segment){
        .base = base, .end = base, .file_bytes = HEADER_BYTES, .fd = fd, .has_header = true};
    return 0;
}

void folder_close_segment(struct folder *folder, struct segment *segment)
{
    if (segment->fd >= 0)
        folder->fs->close(folder->fs->self, segment->fd);
    segment->fd = -1;
}

void folder_forget(struct folder *folder, size_t index, size_t count)
{
    if (!count)
        return;
    struct segment *from = &folder->segments[index];
    for (size_t i = 0; i < count; i++) {
        folder_close_segment(folder, &from[i]);
        seal_unload(&from[i]);
    }
    folder->count -= count;
    memmove(from, from + count, (folder->count - index) * sizeof *from);
}

struct segment *folder_find(const struct folder *folder, uint64_t address)
{
    struct segment *first = folder->segments;
    for (size_t count = folder->count; count > 1; count -= count / 2)
        if (first[count / 2].base <= address)
            first += count / 2;
    return first;
}

int64_t folder_read(struct folder *folder, struct segment *segment, void *to, size_t len,
                    uint64_t offset, struct escrow_err *err)
{
    if (segment->fd < 0) {
        struct segment *previous = folder_find(folder, folder->borrowed);
        if (previous != folder_head(folder))
            folder_close_segment(folder, previous);
        folder->borrowed = segment->base;
        if (open_segment(folder, segment) < 0)
            return folder_failed(folder, "open", segment->base, err);
    }
    int64_t count = folder->fs->read(folder->fs->self, segment->fd, to, len, offset);
    return count < 0 ? folder_failed(folder, "read", segment->base, err) : count;
}

int folder_resize(struct folder *folder, struct segment *segment, uint64_t bytes,
                  struct escrow_err *err)
{
    const struct fs *fs = folder->fs;
    if (bytes != segment->file_bytes && fs->resize(fs->self, segment->fd, bytes) < 0)
        return folder_failed(folder, "resize", segment->base, err);
    segment->file_bytes = bytes;
    return fs->sync(fs->self, segment->fd) < 0 ? folder_failed(folder, "sync", segment->base, err)
                                               : 0;
}
