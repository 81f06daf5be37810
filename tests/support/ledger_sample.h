/* A small ledger with every kind of record that a writer makes; tests/golden/ledger-1b is a copy.
 */
#ifndef SUPPORT_LEDGER_SAMPLE_H
#define SUPPORT_LEDGER_SAMPLE_H

#include "fake_disk.h"
#include "ledger/ledger.h"

#define SAMPLE_TIME_MS INT64_C(1700000000000)

enum {
    SAMPLE_FRAMES = 20, /* frame n acks "doc-n" at version n */
    SAMPLE_FILES = 3,
};

extern const struct conf_ledger sample_conf;
/* The sealed segment, the last segment and the mark. */
extern const char *const sample_paths[SAMPLE_FILES];

struct ledger *sample_open(struct fake_disk *disk, enum ledger_mode mode, struct escrow_err *err);
/* The ack of "doc-NUMBER" in the index "tweets"; valid until the next call. */
struct ledger_entry sample_entry(struct ledger *ledger, int64_t number);
/* A disk with the sample on it, synced and closed. */
struct fake_disk *sample_disk(void);
/* Removes a folder of the real disk, with all in it. */
int sample_remove_folder(const char *path);

#endif
