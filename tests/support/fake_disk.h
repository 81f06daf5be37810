/*
 * A disk in memory, with seeded faults. One thread only: open a ledger with no_threads. Folders
 * exist without being made, and files cannot be renamed.
 */
#ifndef SUPPORT_FAKE_DISK_H
#define SUPPORT_FAKE_DISK_H

#include "base/fs.h"

#define FAKE_DISK_UNLIMITED INT64_MAX

struct fake_disk;

struct fake_disk *fake_disk_new(uint64_t seed);
void fake_disk_free(struct fake_disk **disk);
/* For ledger_options.fs; it lives as long as the disk. */
const struct fs *fake_disk_fs(struct fake_disk *disk);

/*
 * kill -9: open files and locks are gone, unsynced writes stay and stay unsynced, and a planned
 * fault is forgotten. Close the ledgers before or after.
 */
void fake_disk_kill(struct fake_disk *disk);
/*
 * A power cut: the same, but each unsynced write is kept, lost, torn or garbled, and each unsynced
 * creation or removal of a file is kept or undone.
 */
void fake_disk_crash(struct fake_disk *disk);

/* Files may grow by this many more bytes, and by what is then freed; then writes get ENOSPC. */
void fake_disk_set_room(struct fake_disk *disk, int64_t bytes);
/*
 * The nth call from now, counting from 1, fails with `error`; with `and_all_later` so does every
 * one after it, as if the process died there. A failed write leaves a part; a failed sync treats
 * the file's unsynced writes as a power cut does. 0 plans no fault.
 */
void fake_disk_fail(struct fake_disk *disk, uint64_t nth, int error, bool and_all_later);
/* Whether the planned fault has happened. */
bool fake_disk_failed(const struct fake_disk *disk);

/* A file's bytes until it next changes, or the absent string. */
str fake_disk_get(struct fake_disk *disk, const char *path);
/* Durably replaces a file; the absent string removes it. */
void fake_disk_put(struct fake_disk *disk, const char *path, str bytes);
/* A disk with the same files, all synced. */
struct fake_disk *fake_disk_copy(const struct fake_disk *disk);

/* The generator behind the faults (SplitMix64), for tests to use too. Below `bound`. */
uint64_t fake_random(uint64_t *state, uint64_t bound);

#endif
