/*
 * The calls that wait for the disk, made on a helper thread. Requests that arrive during one fsync
 * share the next. Without a thread they are carried out by syncer_news().
 */
#ifndef LEDGER_SYNCER_H
#define LEDGER_SYNCER_H

#include "ledger/folder.h"

struct syncer;

/* A place in the log. */
struct sync_point {
    uint64_t frame, address;
};

/* `durable` is on disk already. The folder must outlive the syncer. */
struct syncer *syncer_open(const struct folder *folder, uint64_t durable, bool threaded,
                           struct escrow_err *err);
void syncer_close(struct syncer **syncer);
int syncer_fd(const struct syncer *syncer);

/* The head segment has a successor: takes over its file, to sync it and close it. */
void syncer_retire(struct syncer *syncer, int fd, int head_fd);
/*
 * Asks that the log be made durable up to `point`, and that the `doomed` oldest of the folder's
 * segments be removed after that.
 */
void syncer_request(struct syncer *syncer, struct sync_point point, size_t doomed);
/* How far the log is durable, with `wait` once every request is done. A failure is for good. */
int syncer_news(struct syncer *syncer, bool wait, struct sync_point *durable_out,
                struct escrow_err *err);

#endif
