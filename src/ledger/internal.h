/* What the files that make up ledger.h share. */
#ifndef LEDGER_INTERNAL_H
#define LEDGER_INTERNAL_H

#include "ledger/catalog.h"
#include "ledger/fsck.h"
#include "ledger/heldset.h"
#include "ledger/logscan.h"
#include "ledger/seal.h"
#include "ledger/syncer.h"

/* The search for entries of one lifetime to forget. */
struct expiry {
    struct logscan scan;
    int64_t oldest_ms; /* the time of the live entry that it stands at, or INT64_MIN */
};

struct ledger {
    struct conf_ledger conf; /* without `dir` */
    struct ledger_options options;
    struct folder folder;
    char uuid[33];

    struct commit now;  /* `first`, `expired` and `next_held` are current; a reader's counts too */
    struct idmap idmap; /* a reader's is empty */
    struct heldset held;
    struct catalog catalog;
    struct logscan lookup; /* holds what reads return */
    struct logscan payloads;
    unsigned payloads_in_order; /* how many were last read in the order of the log */

    /* The frame being filled, which starts at the head segment's end. */
    struct buf frame;
    size_t signed_bytes; /* how much of it `chain` has taken in */
    size_t copied_bytes; /* how much of it is compaction's */
    bool must_commit;    /* `now` has changed, though the frame may be empty */
    uint64_t chain;
    uint64_t frame_number, written;
    struct sync_point durable;
    struct syncer *syncer;
    bool full, broken;
    struct escrow_err why_broken;

    struct expiry expiry[LIFETIME_FOREVER];
    struct logscan compaction;
    uint64_t compact_until; /* compaction goes on to this address, whatever the garbage */
    bool wants_purge;       /* it begins at the next commit */
    uint64_t purge_frame;   /* in which that compaction last gave up a segment */
    struct tally tally;     /* of the sealed segments from now.first on */
    int64_t retry_ms;       /* when upkeep next tries a full disk */
};

/* Where the live log starts. */
static inline uint64_t ledger_floor(const struct ledger *ledger)
{
    return ledger->folder.count ? ledger->folder.segments[0].base : 0;
}

/* The address of the frame being filled. */
static inline uint64_t ledger_end(const struct ledger *ledger)
{
    return ledger->folder.count ? folder_head(&ledger->folder)->end : 0;
}

/* A record in that frame. */
static inline struct rec ledger_in_frame(const struct ledger *ledger, const char *bytes)
{
    return (struct rec){bytes, ledger_end(ledger) + (uint64_t)(bytes - ledger->frame.ptr)};
}

/* Whether an entry has expired. It still hides the older ones of its identity. */
static inline bool ledger_forgot(const struct ledger *ledger, struct slot slot)
{
    enum lifetime lifetime = slot_lifetime(slot);
    return lifetime != LIFETIME_FOREVER &&
           slot_address(slot, ledger_floor(ledger)) < ledger->now.expired[lifetime];
}

/* ledger.c: a ledger with its folder open and nothing loaded. */
struct ledger *ledger_new(const struct conf_ledger *conf, const struct ledger_options *options,
                          struct escrow_err *err);
/* Applies a name, state, held or release record to memory, but for heldset_settle(). */
void ledger_apply(struct ledger *ledger, struct rec rec);
/* Takes in such a record that has just been added to the frame. */
void ledger_wrote(struct ledger *ledger, const char *bytes);

/* recover.c: finds the log's end and loads it. Repair passes `forgive` for lost oldest segments. */
int ledger_recover(struct ledger *ledger, bool forgive, struct escrow_err *err);
/* Makes up an identity if there is none, and starts a durable segment. */
int ledger_begin(struct folder *folder, uint64_t base, struct escrow_err *err);

/* lookup.c: fills one shard of the index from the hints. */
int ledger_load_shard(struct ledger *ledger, unsigned shard, struct escrow_err *err);

/* commit.c: from now on every commit, sync and poll fails with `err`. */
enum ledger_result ledger_break(struct ledger *ledger, const struct escrow_err *err);
/* Takes note of finished fsyncs. */
enum ledger_result ledger_hear(struct ledger *ledger, bool wait, struct escrow_err *err);
/* Seals the head segment and starts another. The frame must be empty. */
enum ledger_result ledger_roll(struct ledger *ledger, struct escrow_err *err);
/* Adds up ledger->tally afresh. */
void ledger_recount(struct ledger *ledger);

/* check.c: ledger_check() of an open folder. It makes the last segment's `end` what was synced. */
int ledger_survey(struct folder *folder, struct ledger_report *report, struct escrow_err *err);

#endif
