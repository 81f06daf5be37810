/*
 * From a lane to the intake. Records wait, in their lane's order, for the rest of their event, for
 * a worker, for a schema, or for the flow's share of the loop.
 */
#ifndef FLOW_INBOX_H
#define FLOW_INBOX_H

#include "flow/intake.h"

struct inbox {
    struct intake *intake;
    struct workers *workers; /* or NULL */
    struct joiner *joiner;   /* or NULL */
    int64_t moved_ms;        /* when a record last came into an empty inbox, or left one */
    bool is_stuck;           /* one waits for its decoder, or for the flow's share */
    /* A pipe's unfinished event is in the ledger as this held change, or 0, with so many lines. */
    uint64_t backup;
    int64_t backup_lines;
};

void inbox_receive(struct inbox *inbox, struct lane *lane, const struct record *record,
                   enum lane_news news);
/* Passes on what has waited long enough. `is_reading`: more lines would have been read. */
void inbox_step(struct inbox *inbox, bool is_reading);
bool inbox_has_room(const struct inbox *inbox);
/* No more lines will come. */
void inbox_end_events(struct inbox *inbox);
/* Before the ledger's commit. */
void inbox_save(struct inbox *inbox);
/* For a pipe, at the end: takes in all that was read, however long that takes. */
void inbox_flush(struct inbox *inbox);

#endif
