#include "base/fs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/err.h"
#include "base/mem.h"

static void real_close(void *self, int fd)
{
    (void)self;
    int before = errno;
    close(fd);
    errno = before;
}

static int real_sync_dir(void *self, const char *dir)
{
    int fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    int result = fsync(fd);
    real_close(self, fd);
    return result;
}

static int real_make_dir(void *self, const char *path)
{
    if (access(path, F_OK) == 0)
        return 0;
    if (errno != ENOENT)
        return -1;
    char *copy = mem_text(str_of(path));
    const char *parent = dirname(copy);
    bool made = real_make_dir(self, parent) == 0 && (mkdir(path, 0700) == 0 || errno == EEXIST);
    int result = made ? real_sync_dir(self, parent) : -1;
    free(copy);
    return result;
}

static int real_list(void *self, const char *dir, void (*visit)(void *arg, const char *name),
                     void *arg)
{
    (void)self;
    struct dirent **entries;
    int count = scandir(dir, &entries, NULL, NULL);
    if (count < 0)
        return -1;
    for (int i = 0; i < count; i++) {
        visit(arg, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return 0;
}

static int real_remove(void *self, const char *path)
{
    (void)self;
    return unlink(path);
}

static int real_rename(void *self, const char *from, const char *to)
{
    (void)self;
    return rename(from, to);
}

static int real_open(void *self, const char *path, enum fs_access access)
{
    (void)self;
    static const int flags[] = {O_RDONLY, O_RDWR, O_RDWR | O_CREAT};
    int fd = open(path, flags[access] | O_CLOEXEC, 0600);
    /* A snapshot keeps every segment open, which can pass the customary soft limit of 1024. */
    struct rlimit limit;
    if (fd < 0 && errno == EMFILE && getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
        fd = open(path, flags[access] | O_CLOEXEC, 0600);
    }
    return fd;
}

static int real_lock(void *self, int fd)
{
    (void)self;
    return fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
}

static int real_is_locked(void *self, int fd)
{
    (void)self;
    struct flock lock = {.l_type = F_WRLCK};
    return fcntl(fd, F_OFD_GETLK, &lock) < 0 ? -1 : lock.l_type != F_UNLCK;
}

static int64_t real_size(void *self, int fd)
{
    (void)self;
    struct stat status;
    return fstat(fd, &status) < 0 ? -1 : status.st_size;
}

static int64_t real_read(void *self, int fd, void *to, size_t len, uint64_t offset)
{
    (void)self;
    size_t done = 0;
    while (done < len) {
        ssize_t count = pread(fd, (char *)to + done, len - done, (off_t)(offset + done));
        if (count == 0)
            break;
        if (count > 0)
            done += (size_t)count;
        else if (errno != EINTR)
            return -1;
    }
    return (int64_t)done;
}

static int real_write(void *self, int fd, str bytes, uint64_t offset)
{
    (void)self;
    for (size_t done = 0; done < bytes.len;) {
        ssize_t count = pwrite(fd, bytes.ptr + done, bytes.len - done, (off_t)(offset + done));
        if (count >= 0)
            done += (size_t)count;
        else if (errno != EINTR)
            return -1;
    }
    return 0;
}

static int real_resize(void *self, int fd, uint64_t size)
{
    (void)self;
    return ftruncate(fd, (off_t)size);
}

static int real_sync(void *self, int fd)
{
    (void)self;
    if (fdatasync(fd) == 0)
        return 0;
    /* Linux now calls the unwritten pages clean. Drop them, so that a restart reads the disk. */
    int cause = errno;
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    errno = cause;
    return -1;
}

static int real_random(void *self, void *to, size_t len)
{
    (void)self;
    return getentropy(to, len);
}

const struct fs fs_real = {
    .make_dir = real_make_dir,
    .list = real_list,
    .sync_dir = real_sync_dir,
    .remove = real_remove,
    .rename = real_rename,
    .open = real_open,
    .close = real_close,
    .lock = real_lock,
    .is_locked = real_is_locked,
    .size = real_size,
    .read = real_read,
    .write = real_write,
    .resize = real_resize,
    .sync = real_sync,
    .random = real_random,
};

const char *fs_temporary_dir(void)
{
    const char *dir = getenv("TMPDIR");
    return dir && *dir ? dir : "/var/tmp";
}

int fs_temporary(struct escrow_err *err)
{
    char *path = mem_printf("%s/escrow-XXXXXX", fs_temporary_dir());
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        err_format(err, "cannot make a temporary file in %s: %m; set TMPDIR", fs_temporary_dir());
    else
        unlink(path);
    free(path);
    return fd;
}
