/*
 * The ledger: an append-only hashed log of each ID's acknowledgement, the held changes and small
 * named states. It stores; src/flow decides what supersedes what.
 *
 * A write shows in every read at once and cannot fail. ledger_commit() turns all writes since the
 * last one into a single frame: after a crash a frame is there whole or not at all, and never
 * without those before it. One thread calls everything. Strings that a read returns are valid until
 * the next call, except names, which live as long as the ledger.
 */
#ifndef LEDGER_LEDGER_H
#define LEDGER_LEDGER_H

#include "base/table.h"
#include "conf/conf.h"

struct ledger;
struct fs; /* the file calls (base/fs.h); tests replace them */

enum ledger_mode {
    LEDGER_WRITE, /* takes the lock; creates the ledger; cuts a torn tail */
    LEDGER_READ,  /* a snapshot beside any writer; changes nothing; a missing ledger is empty */
};

struct ledger_options {
    enum ledger_mode mode;
    const struct fs *fs; /* NULL: the real disk */
    bool no_threads;     /* for simulation: the next poll or sync does a commit's fsync */
    /* A snapshot may save loading the held changes that it has no use for. */
    bool no_held;
    str only_held_of; /* an ID, of any index; borrowed for as long as the snapshot is open */
};

struct ledger *ledger_open(const struct conf_ledger *conf, const struct ledger_options *options,
                           struct escrow_err *err);
/* Fails for root on another user's ledger. Whatever makes files in its folder asks first. */
int ledger_check_user(const char *dir, struct escrow_err *err);
/* Commits nothing, so it also stands for a crash. */
void ledger_close(struct ledger **ledger);
/*
 * Brings a snapshot up to date: 1 when the log had grown, which costs as much as opening it, or 0.
 * Names stay valid; held changes do not. After a failure the snapshot is as it was.
 */
int ledger_catch_up(struct ledger *ledger, struct escrow_err *err);
/* Whether some process has it open for writing. Asking disturbs nobody. */
bool ledger_has_writer(const struct conf_ledger *conf);
/* 32 hex digits, random when the ledger was made. */
const char *ledger_uuid(const struct ledger *ledger);

/* Names: strings that many records share, by number. 0 is no name, and its text is absent. */
uint32_t ledger_name(struct ledger *ledger, str text);
/* As ledger_name(), but 0 for a name that the ledger does not have. */
uint32_t ledger_name_find(const struct ledger *ledger, str text);
/* Also terminated. */
str ledger_name_text(const struct ledger *ledger, uint32_t name);

/* Makes a hash one index's own. Doing it twice undoes it. */
static inline struct hash ledger_key_within(uint32_t index, struct hash hash)
{
    return (struct hash){hash.lo ^ index * UINT64_C(0x9e3779b97f4a7c15),
                         hash.hi ^ index * UINT64_C(0xc2b2ae3d27d4eb4f)};
}

/*
 * The identity of a document. A seed alone does not keep indices apart: in a short ID, a few other
 * letters cancel the difference between two small seeds, and the hashes are the same.
 */
static inline struct hash ledger_key(uint32_t index, str id)
{
    return ledger_key_within(index, hash_of(id, index));
}

enum ledger_flag {
    LEDGER_DELETED = 1,    /* the change was a delete; forgotten after keep_deletes */
    LEDGER_EXPIRES = 2,    /* forgotten after expire_after, or beyond expire_above */
    LEDGER_MENDED = 4,     /* a rule edited the body, or changed its pipeline */
    LEDGER_MATCHED = 8,    /* a watch flow knows which of its changes this is the outcome of */
    LEDGER_HEARD = 16,     /* a watch flow has heard of it, and has set `digest` */
    LEDGER_ORDERED = 32,   /* its version is its record's own, or was raised above a stored one */
    LEDGER_FROM_ROW = 128, /* a repair took it from the database, not from a record */
};

/* An ack or a drop. An ID has the latest of each; a drop never hides an ack. */
struct ledger_entry {
    struct hash key;   /* ledger_key(index, id) */
    uint32_t flow;     /* name */
    uint32_t source;   /* name of the partition, file or table */
    uint32_t index;    /* name, as addressed */
    uint32_t concrete; /* name of the index that answered; 0 in a drop */
    uint32_t flags;
    uint32_t attempts;
    uint32_t epoch, ordinal; /* as in a position */
    int64_t offset, version;
    int64_t own_version;          /* with LEDGER_ORDERED; otherwise it reads back as `version` */
    int64_t seq_no, primary_term; /* -1 and 0 when the answer had none */
    int64_t time_ms;              /* of the outcome */
    uint64_t digest;              /* with LEDGER_HEARD: of the body that was sent, or 0 */
    str id;                       /* a drop may have none: it is logged, but cannot be looked up */
    str routing;
    str reason; /* drops only */
};

void ledger_ack(struct ledger *ledger, const struct ledger_entry *entry);
void ledger_drop(struct ledger *ledger, const struct ledger_entry *entry);
/* 1 found, 0 not, -1 unreadable. */
int ledger_find_ack(struct ledger *ledger, struct hash key, struct ledger_entry *entry_out,
                    struct escrow_err *err);
int ledger_find_drop(struct ledger *ledger, struct hash key, struct ledger_entry *entry_out,
                     struct escrow_err *err);
/* Whether the ID's ack is a delete. From memory; every keyed change asks. */
bool ledger_is_deleted(struct ledger *ledger, struct hash key);
/* Starts to load the key's part of the index into the CPU's cache. */
void ledger_prefetch(struct ledger *ledger, struct hash key);
/*
 * Visits each ID's latest ack, in no order, until `visit` gives non-zero, which is returned; -1
 * when the ledger is unreadable. `visit` may read the ledger, not write it.
 */
int ledger_each_ack(struct ledger *ledger,
                    int (*visit)(void *arg, const struct ledger_entry *entry), void *arg,
                    struct escrow_err *err);

/*
 * What memory keeps of a held change; its bytes stay on disk. Valid until it is released. Only
 * `busy` may be written: to change the rest, hold a copy.
 */
struct ledger_held {
    uint64_t number;              /* never reused; rises in the order of holding */
    struct hash key;              /* zero when the change has no identity */
    uint32_t flow, source, index; /* names */
    uint32_t cause;               /* name that groups like failures */
    uint32_t flags;               /* the caller's; 8 bits */
    uint32_t attempts;
    uint32_t epoch, ordinal; /* as in a position; the first has 24 bits */
    int64_t offset, version;
    int64_t time_ms;  /* when it was first read */
    int64_t retry_ms; /* when to try again; 0: only when replayed */
    uint32_t bytes;   /* of its payload; ledger_hold() sets it */
    bool busy;        /* the caller's, and not stored */
};

/* Stores a held change. A `number` of 0 takes a new one; any other replaces that held change. */
struct ledger_held *ledger_hold(struct ledger *ledger, const struct ledger_held *held, str payload);
void ledger_release(struct ledger *ledger, struct ledger_held *held);
int ledger_held_payload(struct ledger *ledger, const struct ledger_held *held, str *payload_out,
                        struct escrow_err *err);
/* NULL once it is released. */
struct ledger_held *ledger_held_get(struct ledger *ledger, uint64_t number);
/*
 * The held change after `after` by number, the first after NULL; NULL at the end. `after` may be a
 * copy of one that has been released since.
 */
struct ledger_held *ledger_held_next(struct ledger *ledger, const struct ledger_held *after);
/*
 * The same among one identity's, by version and then number, the only fields of `after` that count.
 * Every ack asks, so "none" is quick. An identity may have millions: start from a version.
 */
struct ledger_held *ledger_held_next_of(struct ledger *ledger, struct hash key,
                                        const struct ledger_held *after);
/* The same among those with an offset from `lowest` to `highest`, without a walk over the rest. */
struct ledger_held *ledger_held_next_at(struct ledger *ledger, struct hash key,
                                        const struct ledger_held *after, int64_t lowest,
                                        int64_t highest);
/* As ledger_held_next_of(), backwards; the last is before NULL. */
struct ledger_held *ledger_held_previous_of(struct ledger *ledger, struct hash key,
                                            const struct ledger_held *before);

/* States: small values by name, such as a partition's progress. An absent value removes one. */
void ledger_state_put(struct ledger *ledger, str name, str value);
str ledger_state_get(struct ledger *ledger, str name);
/* Visits the states whose names start with `prefix`; `visit` may read the ledger, not write it. */
void ledger_each_state(struct ledger *ledger, str prefix,
                       void (*visit)(void *arg, str name, str value), void *arg);

/* Frames are numbered from 1 in each process. The number of the last one that a write went to. */
uint64_t ledger_written(const struct ledger *ledger);
/* The last frame known to be on disk. */
uint64_t ledger_durable(const struct ledger *ledger);
/* The size of the frame that is being filled. */
size_t ledger_uncommitted_bytes(const struct ledger *ledger);
/* Readable when ledger_poll() has news; -1 without threads. */
int ledger_fd(const struct ledger *ledger);

enum ledger_result {
    LEDGER_OK,
    LEDGER_FULL,   /* no room: nothing is discarded, and a later commit tries again */
    LEDGER_BROKEN, /* a failed fsync, or worse: the process must stop */
};

/* Writes the frame and starts its fsync. */
enum ledger_result ledger_commit(struct ledger *ledger, struct escrow_err *err);
/* Commits, and waits until everything is durable. */
enum ledger_result ledger_sync(struct ledger *ledger, struct escrow_err *err);
/*
 * Takes note of finished fsyncs and does a few milliseconds of expiry and compaction. It never
 * commits the caller's writes. *busy_out says whether it has more to do at once.
 */
enum ledger_result ledger_poll(struct ledger *ledger, int64_t now_ms, bool *busy_out,
                               struct escrow_err *err);

/* Expires what is due, rewrites the whole log without its garbage, and syncs. It commits. */
enum ledger_result ledger_compact(struct ledger *ledger, int64_t now_ms, struct escrow_err *err);

/*
 * Has the next commits and polls rewrite all of the log so far, without its garbage. Until they
 * have, and that is durable, it is purging.
 */
void ledger_purge(struct ledger *ledger);
bool ledger_is_purging(const struct ledger *ledger);
/* Forgets an ID's ack and drop. That outlasts a restart only once the log has been rewritten. */
void ledger_forget(struct ledger *ledger, struct hash key);

/* The bytes that one flow's held changes may take. */
uint64_t ledger_held_budget(const struct ledger *ledger);

struct ledger_stats {
    uint64_t ids, held, disk_bytes, segments;
};

void ledger_stats(struct ledger *ledger, struct ledger_stats *stats_out);

#endif
