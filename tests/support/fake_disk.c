#include "fake_disk.h"

#include <errno.h>

#include "base/buf.h"
#include "base/mem.h"

/* A write, or without bytes a resize, that is not synced. */
struct change {
    struct change *next;
    uint64_t offset;
    size_t len;
    char bytes[];
};

struct file {
    struct file *next;
    char *path;
    struct buf seen, durable; /* what reads give; what the disk has for certain */
    struct change *changes, **changes_end;
    bool linked, durably_linked;
    int opens, locker;
};

struct fake_disk {
    struct fs fs;
    uint64_t random;
    struct file *files; /* the newest first */
    struct file **open; /* by descriptor; none is used twice */
    int open_count;
    int64_t room;
    uint64_t countdown;
    int error;
    bool stays_failed, failed;
};

uint64_t fake_random(uint64_t *state, uint64_t bound)
{
    uint64_t value = *state += UINT64_C(0x9E3779B97F4A7C15);
    value = (value ^ value >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    value = (value ^ value >> 27) * UINT64_C(0x94D049BB133111EB);
    return (value ^ value >> 31) % bound;
}

static int refuse(int error)
{
    errno = error;
    return -1;
}

static bool fails(struct fake_disk *disk)
{
    bool now = (disk->countdown && --disk->countdown == 0) || (disk->failed && disk->stays_failed);
    if (now) {
        disk->failed = true;
        errno = disk->error;
    }
    return now;
}

static void set_length(struct buf *buf, size_t len)
{
    if (len > buf->len)
        memset(buf_reserve(buf, len - buf->len), 0, len - buf->len);
    buf->len = len;
}

static void overwrite(struct buf *buf, size_t offset, str bytes)
{
    if (offset + bytes.len > buf->len)
        set_length(buf, offset + bytes.len);
    if (bytes.len)
        memcpy(buf->ptr + offset, bytes.ptr, bytes.len);
}

static void remember(struct file *file, uint64_t offset, str bytes)
{
    struct change *change = mem_alloc(sizeof *change + bytes.len);
    *change = (struct change){.offset = offset, .len = bytes.len};
    if (bytes.len)
        memcpy(change->bytes, bytes.ptr, bytes.len);
    *file->changes_end = change;
    file->changes_end = &change->next;
}

static void mangle(struct fake_disk *disk, struct change *change)
{
    size_t from = fake_random(&disk->random, change->len);
    size_t len = 1 + fake_random(&disk->random, change->len - from);
    switch (fake_random(&disk->random, 3)) {
    case 0:
        change->len = from + 1;
        break;
    case 1:
        memset(change->bytes + from, 0, len);
        break;
    default:
        for (size_t i = from; i < from + len; i += 1 + fake_random(&disk->random, 64))
            change->bytes[i] = (char)fake_random(&disk->random, 256);
    }
}

/* Brings the unsynced changes to the disk, as they are or as luck has it. */
static void settle(struct fake_disk *disk, struct file *file, bool faithfully)
{
    enum {
        LOST,
        MANGLED,
        KEPT
    };
    bool eventful = !faithfully && file->changes;
    while (file->changes) {
        struct change *change = file->changes;
        uint64_t fate = faithfully ? KEPT : fake_random(&disk->random, 4);
        if (fate == MANGLED && change->len)
            mangle(disk, change);
        if (fate != LOST && change->len)
            overwrite(&file->durable, change->offset, (str){change->bytes, change->len});
        else if (fate != LOST)
            set_length(&file->durable, change->offset);
        file->changes = change->next;
        free(change);
    }
    file->changes_end = &file->changes;
    if (eventful) {
        file->seen.len = 0;
        buf_add(&file->seen, buf_str(&file->durable));
    }
}

static struct file *find(const struct fake_disk *disk, const char *path)
{
    struct file *file = disk->files;
    while (file && !(file->linked && strcmp(file->path, path) == 0))
        file = file->next;
    return file;
}

static struct file *create(struct fake_disk *disk, const char *path)
{
    struct file *file = mem_alloc(sizeof *file);
    *file = (struct file){disk->files, mem_text(str_of(path)), .linked = true, .locker = -1};
    file->changes_end = &file->changes;
    return disk->files = file;
}

static void collect_garbage(struct fake_disk *disk)
{
    for (struct file **link = &disk->files, *file; (file = *link);) {
        if (file->linked || file->durably_linked || file->opens) {
            link = &file->next;
            continue;
        }
        *link = file->next;
        settle(disk, file, true);
        buf_free(&file->seen);
        buf_free(&file->durable);
        free(file->path);
        free(file);
    }
}

static void grow_by(struct fake_disk *disk, int64_t bytes)
{
    if (disk->room != FAKE_DISK_UNLIMITED)
        disk->room = disk->room > bytes ? disk->room - bytes : 0;
}

/* NULL, with errno, when the call is to fail. */
static struct file *use(struct fake_disk *disk, int fd)
{
    if (fd < 0 || fd >= disk->open_count || !disk->open[fd]) {
        errno = EBADF;
        return NULL;
    }
    return fails(disk) ? NULL : disk->open[fd];
}

static const char *name_in(const struct file *file, const char *dir)
{
    size_t len = strlen(dir);
    return strncmp(file->path, dir, len) == 0 && file->path[len] == '/' ? file->path + len + 1
                                                                        : NULL;
}

static int disk_make_dir(void *self, const char *path)
{
    (void)path;
    return fails(self) ? -1 : 0;
}

static int disk_list(void *self, const char *dir, void (*visit)(void *arg, const char *name),
                     void *arg)
{
    struct fake_disk *disk = self;
    if (fails(disk))
        return -1;
    for (const struct file *file = disk->files; file; file = file->next)
        if (file->linked && name_in(file, dir))
            visit(arg, name_in(file, dir));
    return 0;
}

static int disk_sync_dir(void *self, const char *dir)
{
    struct fake_disk *disk = self;
    if (fails(disk))
        return -1;
    for (struct file *file = disk->files; file; file = file->next)
        if (name_in(file, dir))
            file->durably_linked = file->linked;
    collect_garbage(disk);
    return 0;
}

static int disk_remove(void *self, const char *path)
{
    struct file *file = find(self, path);
    if (fails(self))
        return -1;
    if (!file)
        return refuse(ENOENT);
    file->linked = false;
    grow_by(self, -(int64_t)file->seen.len);
    return 0;
}

static int disk_open(void *self, const char *path, enum fs_access access)
{
    struct fake_disk *disk = self;
    struct file *file = find(disk, path);
    if (fails(disk))
        return -1;
    if (!file && access != FS_CREATE)
        return refuse(ENOENT);
    file = file ? file : create(disk, path);
    file->opens++;
    if (disk->open_count % 256 == 0)
        disk->open = mem_resize(disk->open, (size_t)disk->open_count + 256, sizeof *disk->open);
    disk->open[disk->open_count] = file;
    return disk->open_count++;
}

static void disk_close(void *self, int fd)
{
    struct fake_disk *disk = self;
    struct file *file = disk->open[fd];
    if (!file)
        return;
    disk->open[fd] = NULL;
    file->opens--;
    if (file->locker == fd)
        file->locker = -1;
}

static int disk_lock(void *self, int fd)
{
    struct file *file = use(self, fd);
    if (!file)
        return -1;
    if (file->locker >= 0)
        return refuse(EWOULDBLOCK);
    file->locker = fd;
    return 0;
}

static int disk_is_locked(void *self, int fd)
{
    const struct file *file = use(self, fd);
    return file ? file->locker >= 0 : -1;
}

static int64_t disk_size(void *self, int fd)
{
    const struct file *file = use(self, fd);
    return file ? (int64_t)file->seen.len : -1;
}

static int64_t disk_read(void *self, int fd, void *to, size_t len, uint64_t offset)
{
    const struct file *file = use(self, fd);
    if (!file)
        return -1;
    if (offset >= file->seen.len)
        return 0;
    len = len < file->seen.len - offset ? len : file->seen.len - offset;
    memcpy(to, file->seen.ptr + offset, len);
    return (int64_t)len;
}

static int disk_write(void *self, int fd, str bytes, uint64_t offset)
{
    struct fake_disk *disk = self;
    bool was_dead = disk->failed && disk->stays_failed;
    int error = use(disk, fd) ? 0 : errno;
    if (error == EBADF || was_dead)
        return -1;
    struct file *file = disk->open[fd];
    if (error)
        bytes.len = fake_random(&disk->random, bytes.len + 1);
    int64_t growth = (int64_t)(offset + bytes.len) - (int64_t)file->seen.len;
    if (growth > disk->room) {
        size_t excess = (size_t)(growth - disk->room);
        bytes.len = excess < bytes.len ? bytes.len - excess : 0;
        error = ENOSPC;
    }
    if (bytes.len) {
        size_t before = file->seen.len;
        overwrite(&file->seen, offset, bytes);
        remember(file, offset, bytes);
        grow_by(disk, (int64_t)(file->seen.len - before));
    }
    return error ? refuse(error) : 0;
}

static int disk_resize(void *self, int fd, uint64_t size)
{
    struct file *file = use(self, fd);
    if (!file)
        return -1;
    grow_by(self, (int64_t)size - (int64_t)file->seen.len);
    set_length(&file->seen, size);
    remember(file, size, STR_ABSENT);
    return 0;
}

static int disk_sync(void *self, int fd)
{
    struct fake_disk *disk = self;
    int error = use(disk, fd) ? 0 : errno;
    if (!error || (error != EBADF && !disk->stays_failed))
        settle(disk, disk->open[fd], !error);
    return error ? refuse(error) : 0;
}

static int disk_random(void *self, void *to, size_t len)
{
    struct fake_disk *disk = self;
    for (size_t i = 0; i < len; i++)
        ((unsigned char *)to)[i] = (unsigned char)fake_random(&disk->random, 256);
    return fails(disk) ? -1 : 0;
}

struct fake_disk *fake_disk_new(uint64_t seed)
{
    struct fake_disk *disk = mem_alloc(sizeof *disk);
    *disk = (struct fake_disk){
        .fs =
            {
                .self = disk,
                .make_dir = disk_make_dir,
                .list = disk_list,
                .sync_dir = disk_sync_dir,
                .remove = disk_remove,
                .open = disk_open,
                .close = disk_close,
                .lock = disk_lock,
                .is_locked = disk_is_locked,
                .size = disk_size,
                .read = disk_read,
                .write = disk_write,
                .resize = disk_resize,
                .sync = disk_sync,
                .random = disk_random,
            },
        .random = seed,
        .room = FAKE_DISK_UNLIMITED,
    };
    return disk;
}

void fake_disk_free(struct fake_disk **disk_in)
{
    struct fake_disk *disk = *disk_in;
    *disk_in = NULL;
    if (!disk)
        return;
    fake_disk_kill(disk);
    for (struct file *file = disk->files; file; file = file->next)
        file->linked = file->durably_linked = false;
    collect_garbage(disk);
    free(disk->open);
    free(disk);
}

const struct fs *fake_disk_fs(struct fake_disk *disk)
{
    return &disk->fs;
}

void fake_disk_kill(struct fake_disk *disk)
{
    for (int fd = 0; fd < disk->open_count; fd++)
        disk_close(disk, fd);
    fake_disk_fail(disk, 0, 0, false);
}

void fake_disk_crash(struct fake_disk *disk)
{
    fake_disk_kill(disk);
    for (struct file *file = disk->files; file; file = file->next) {
        settle(disk, file, false);
        if (file->linked != file->durably_linked && fake_random(&disk->random, 2))
            file->linked = file->durably_linked;
        /* A name that a newer file kept cannot lead to this one too. */
        file->durably_linked = file->linked = file->linked && find(disk, file->path) == file;
    }
    collect_garbage(disk);
}

void fake_disk_set_room(struct fake_disk *disk, int64_t bytes)
{
    disk->room = bytes;
}

void fake_disk_fail(struct fake_disk *disk, uint64_t nth, int error, bool and_all_later)
{
    disk->countdown = nth;
    disk->error = error;
    disk->stays_failed = and_all_later;
    disk->failed = false;
}

bool fake_disk_failed(const struct fake_disk *disk)
{
    return disk->failed;
}

str fake_disk_get(struct fake_disk *disk, const char *path)
{
    const struct file *file = find(disk, path);
    return file ? buf_str(&file->seen) : STR_ABSENT;
}

void fake_disk_put(struct fake_disk *disk, const char *path, str bytes)
{
    struct file *old = find(disk, path);
    if (bytes.ptr) {
        struct file *file = create(disk, path);
        buf_add(&file->seen, bytes);
        buf_add(&file->durable, bytes);
        file->durably_linked = true;
    }
    if (old)
        old->linked = old->durably_linked = false;
    collect_garbage(disk);
}

struct fake_disk *fake_disk_copy(const struct fake_disk *disk)
{
    struct fake_disk *copy = fake_disk_new(disk->random);
    for (const struct file *file = disk->files; file; file = file->next)
        if (file->linked)
            fake_disk_put(copy, file->path, buf_str(&file->seen));
    return copy;
}
