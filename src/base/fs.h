/*
 * The file calls of the ledger and the SQL journal, replaceable in tests. Each takes `self` first,
 * and fails with -1 and errno. Unless the ledger has no_threads, its helper thread makes calls too.
 */
#ifndef BASE_FS_H
#define BASE_FS_H

#include <stdint.h>

#include "base/str.h"

enum fs_access {
    FS_READ,
    FS_WRITE,
    FS_CREATE, /* to write; made when absent, never emptied */
};

struct fs {
    void *self;
    /* Durably, with its parents; fine when it exists. */
    int (*make_dir)(void *self, const char *path);
    int (*list)(void *self, const char *dir, void (*visit)(void *arg, const char *name), void *arg);
    int (*sync_dir)(void *self, const char *dir);
    int (*remove)(void *self, const char *path);
    int (*rename)(void *self, const char *from, const char *to);
    int (*open)(void *self, const char *path, enum fs_access access);
    void (*close)(void *self, int fd);
    /* Until the file is closed; EWOULDBLOCK when another has it. */
    int (*lock)(void *self, int fd);
    /* 1 or 0, without taking the lock. */
    int (*is_locked)(void *self, int fd);
    int64_t (*size)(void *self, int fd);
    /* The count, which is short only at the end of the file. */
    int64_t (*read)(void *self, int fd, void *to, size_t len, uint64_t offset);
    /* All of it; a failure may leave a part. */
    int (*write)(void *self, int fd, str bytes, uint64_t offset);
    int (*resize)(void *self, int fd, uint64_t size);
    int (*sync)(void *self, int fd);
    int (*random)(void *self, void *to, size_t len);
};

extern const struct fs fs_real;

/* $TMPDIR, or /var/tmp, since /tmp may be memory. */
const char *fs_temporary_dir(void);
/* Opens a nameless file there. */
int fs_temporary(struct escrow_err *err);

#endif
