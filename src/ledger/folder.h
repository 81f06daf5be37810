/* The ledger's files: the lock, the `synced` mark and the segments. Other files are left alone. */
#ifndef LEDGER_FOLDER_H
#define LEDGER_FOLDER_H

#include "base/fs.h"
#include "ledger/format.h"

#define SEGMENT_NAME "%016" PRIx64 ".seg"

/* The acks and drops in a segment that have an ID, live or not. */
struct tally {
    uint64_t count[LIFETIME_FOREVER + 1];
    uint64_t bytes;
};

struct segment {
    uint64_t base, end; /* addresses */
    uint64_t file_bytes;
    int fd; /* -1 while a writer has no use for it */
    bool has_header;
    struct tally tally;
    struct seal *seal;     /* where its hints are on disk, */
    struct digest *digest; /* or the hints themselves */
};

struct folder {
    const struct fs *fs;
    char *dir;
    bool writable;
    int lock_fd;
    bool has_identity;
    struct header identity; /* its `durable` is the highest that any file vouches for */
    struct segment *segments;
    size_t count;
    uint64_t borrowed; /* the base of the one old segment that a writer has open */
};

static inline uint64_t segment_offset(const struct segment *segment, uint64_t address)
{
    return HEADER_BYTES + address - segment->base;
}

static inline struct segment *folder_head(const struct folder *folder)
{
    return &folder->segments[folder->count - 1];
}

/* Whether nothing was ever stored: at most, making the first segment was interrupted. */
static inline bool folder_is_new(const struct folder *folder)
{
    if (!folder->count)
        return folder->identity.durable == 0;
    return !folder->has_identity && folder->count == 1 && folder->segments[0].end == 0;
}

/* Takes the lock when `writable`, and surveys. Close the folder even when this fails. */
int folder_open(struct folder *folder, const char *dir, const struct fs *fs, bool writable,
                struct escrow_err *err);
/* Opens every segment and reads its header. A segment's `end` is as yet only what it may hold. */
int folder_survey(struct folder *folder, struct escrow_err *err);
void folder_close(struct folder *folder);

/* These three use only what never changes, so the helper thread may call them. */
__attribute__((format(printf, 3, 4))) int
folder_open_file(const struct folder *folder, enum fs_access access, const char *format, ...);
int folder_write_header(const struct folder *folder, int fd, uint64_t base, uint64_t durable);
/* Durably, so that the segments that survive a crash are always consecutive. */
int folder_remove(const struct folder *folder, uint64_t base);

/* Appends an empty segment, not yet synced. Sets errno. */
int folder_add(struct folder *folder, uint64_t base, uint64_t durable);
/* Closes and forgets `count` segments from `index` on; their files stay. */
void folder_forget(struct folder *folder, size_t index, size_t count);
void folder_close_segment(struct folder *folder, struct segment *segment);
/* The last segment that starts at or before the address, or else the first. */
struct segment *folder_find(const struct folder *folder, uint64_t address);
/* The count, which is short at the end of the file. */
int64_t folder_read(struct folder *folder, struct segment *segment, void *to, size_t len,
                    uint64_t offset, struct escrow_err *err);
/* Sets the length of its file, durably. */
int folder_resize(struct folder *folder, struct segment *segment, uint64_t bytes,
                  struct escrow_err *err);

/* Each fills `err`, the first from errno, and gives -1. */
int folder_failed(const struct folder *folder, const char *verb, uint64_t base,
                  struct escrow_err *err);
int folder_damaged(const struct folder *folder, uint64_t address, struct escrow_err *err);

#endif
