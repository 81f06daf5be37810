/*
 * A seeded simulation of the real flow, asker, filters, rules and ledger, in a world of which
 * nothing else is real:
 *
 *   topic.c     what producers write, and what brokers then do to it
 *   oracle.c    what the index may hold, going by the records alone
 *   group.c     the consumer group, and a host's side of it, as src/source/kafka has it
 *   reader.c    the topic as the asker reads it
 *   cluster.c   the network and the cluster, which reads the real requests
 *   host.c      a daemon's event loop, its crashes and its replays
 *   story.c     what happens when
 *   promises.c  what must be true of the ledgers and the commits
 */
#ifndef SIM_SIM_H
#define SIM_SIM_H

#include <inttypes.h>

#include "../support/fake_disk.h"
#include "base/clock.h"
#include "base/mem.h"
#include "flow/flow.h"
#include "flow/job.h"
#include "outcome/held.h"

enum {
    MOST_HOSTS = 2,
    MOST_PARTITIONS = 4,
    SHARDS = 3, /* where documents move; otherwise all are on the first */
    MOST_KEYS = 48,
    MOST_EVENTS = 320,
    MOST_ROWS = 4,    /* in a record */
    MOST_MARKERS = 4, /* offsets without a record, between two records */
    RECORDS_A_POLL = 6,
    LARGEST_REQUEST_BYTES = 2500,
    SKEW_MS = 500,
    FAST_MS = 60000,
    SESSION_MS = 2000,
    NOBODY = -1,
};

enum flow_kind {
    BY_TIME,
    BY_FIELD,
    BY_POSITION,
    WITH_UNCHANGED,
    WITH_ROWS,
    WITH_MOVES,
    FLOW_KINDS
};

enum flaw {
    FLAWLESS,
    MENDABLE,   /* the mapping refuses it until it is mended */
    RESENDABLE, /* the same, until a rule takes a field out */
    UNMAPPABLE,
    POISON,   /* its whole request gets a 400 */
    OVERSIZE, /* its whole request gets a 413 */
    FAILS_FILTER,
    NOT_JSON,
    FLAW_COUNT
};

/* One change. The changes of a record are neighbours, and the first has its bytes. */
struct event {
    struct event *previous; /* of its key */
    int serial, key, partition, ordinal;
    int64_t offset, time_ms, vanished_ms;
    bool is_delete;   /* a tombstone, or a row that a filter drops */
    bool is_partial;  /* it lacks an unchanged column */
    bool is_dated;    /* its time is one, and not in the future */
    bool is_half;     /* the delete of a key change, whose write has the same ID */
    bool is_detoured; /* it fails its filters, a rule mends it, and a filter then drops it */
    enum flaw flaw;
    bool lands;     /* once the mapping is mended, nothing keeps it from the index */
    bool vanished;  /* the log has lost it */
    bool compacted; /* or has removed it for a later one */
    bool refills;   /* a cut has freed its offset */
    struct buf value, headers;
    struct buf body; /* as the cluster must store it */

    uint64_t frames[MOST_HOSTS]; /* of its outcome in each host's ledger, or 0 */
    bool durable, is_acked;
};

struct key {
    struct buf bytes;
    int index;
    struct event *newest;
    int64_t rev;
    int tenant;
    int big; /* the serial of the last whole row */
};

struct partition {
    char name[16];
    struct event *records[MOST_EVENTS];
    size_t count;
    int64_t high, highest;
    int64_t uncut;      /* with `was_cut`: no record before it has taken the place of another */
    int64_t unanchored; /* a commit without an anchor, which a cut then left too high; or 0 */
    bool was_cut;       /* an offset may have had two records */
    bool was_opened;
    int64_t committed;
    struct buf metadata;
    int wanted, holder; /* hosts */
};

struct reading {
    struct lane *lane;
    int64_t offset;
    bool revoked, reopens;
    bool lost; /* the group has moved on, and takes no commit */
    bool reconnected, replaced;
};

struct host {
    int number;
    struct fake_disk *disk;
    struct ledger *ledger; /* NULL while it is down */
    struct flow *flow;
    struct job *job;
    struct asker *asker;
    struct ask *ask;
    int64_t ask_due_ms; /* for reading the topic, and then for passing the answers on */
    bool is_answered;
    struct reading readings[MOST_PARTITIONS];
    int partitions_known;
    bool full;
    uint64_t noted_moves;
    struct conf_flow settings;
    bool misreads;
    int64_t start_ms, stop_ms, room_ms;
    int64_t frame_due_ms, fsync_due_ms, commit_due_ms;
    int64_t heard_ms, cut_off_until_ms; /* by and from the group */
    int64_t outage_until_ms;            /* it reaches no node of the cluster */
};

/* An ID on one shard. Its SHARDS lie side by side, and the first stands for them all. */
struct document {
    struct buf id, body;
    int index, shard;
    struct event *event;   /* NULL when it is absent */
    struct event *written; /* the last that it has had, or NULL */
    int64_t version;       /* -1 when the cluster knows none */
    int64_t deleted_ms;    /* or 0 */
    int deleted_by;        /* an event below this serial */
};

/* What the cluster did at one sequence number. */
struct operation {
    const struct document *document;
    const struct event *event; /* NULL for a delete */
    bool confirmed;            /* a host got the answer */
};

struct cluster {
    struct table documents;
    struct operation *operations;
    size_t operation_count;
    struct exchange *exchanges;
    bool strict, blocked; /* it is always index 1 that is blocked */
};

/* Chances in a thousand. */
struct weather {
    unsigned flaws, deletes, odd_times, strays;
    unsigned bad_requests, bad_items;
    unsigned crashes, stops, full_disks, outages, blocks, rebalances, replays, upheavals;
};

struct world {
    uint64_t seed, random;
    bool traces;
    int64_t began_ms, now_ms;
    enum flow_kind kind;
    bool compacts;
    struct weather weather;
    struct conf *conf;
    bool misreads; /* the next start has the wrong `format` */
    struct rules *rules;

    struct event events[MOST_EVENTS];
    struct key keys[MOST_KEYS];
    struct partition partitions[MOST_PARTITIONS];
    struct host hosts[MOST_HOSTS];
    int event_count, key_count, partition_count, host_count;
    uint64_t cuts;
    uint32_t kafka_cluster;
    bool was_reset; /* a commit has been made without an anchor */
    bool rereads;   /* records have vanished, or are read again */
    struct cluster cluster;
};

static inline int pick(struct world *world, int bound)
{
    return (int)fake_random(&world->random, (uint64_t)bound);
}

static inline bool chance(struct world *world, unsigned in_a_thousand)
{
    return in_a_thousand && (unsigned)pick(world, 1000) < in_a_thousand;
}

/* main.c */
__attribute__((format(printf, 2, 3))) void trace(const struct world *world, const char *format,
                                                 ...);
__attribute__((format(printf, 2, 3), noreturn)) void broken(const struct world *world,
                                                            const char *format, ...);
#define REQUIRE(world, condition, ...) ((condition) ? (void)0 : broken(world, __VA_ARGS__))

/* story.c */
void story_tell(struct world *world);

/* topic.c */
void topic_open(struct world *world);
void topic_close(struct world *world);
void topic_produce(struct world *world);
void topic_add_partition(struct world *world);
void topic_rebuild(struct world *world);
/* A partition loses its last records, as after an unclean election. */
void topic_cut(struct world *world);
/* The same records at other offsets, with the commits translated. No host is running. */
void topic_mirror(struct world *world);
/* For whoever commits without an anchor, and so answers for having passed nothing unread. */
int64_t topic_true_commit(const struct partition *partition);
void topic_compact(struct world *world);
/* The place of the first record from that offset on, or the count. */
size_t topic_seek(const struct partition *partition, int64_t offset);
struct record topic_record(const struct world *world, const struct event *event);
/* The record's first event. */
struct event *topic_event_of(struct world *world, const struct record *record);
/* The partition that a ledger's name stands for. */
int topic_partition_named(const struct world *world, const struct host *host, uint32_t source);

/* oracle.c */
struct document *oracle_document(struct world *world, int key);
bool oracle_is_superseded(const struct world *world, const struct event *event);
/* Before the cluster applies a write, or with NULL a delete. */
void oracle_check_step(struct world *world, const struct document *document,
                       const struct event *event);
/* When all is quiet. A blocked index is passed over. */
void oracle_check_end(struct world *world, const bool *is_held);

/* group.c */
void group_poll(struct world *world, struct host *host);
void group_leave(struct world *world, struct host *host);
void group_expire_sessions(struct world *world);
void group_reset_offsets(struct world *world);
struct source_commit group_committed(const struct partition *partition);

/* reader.c */
const struct source_type *reader_source(struct world *world);

/* cluster.c */
void cluster_send(struct world *world, struct host *host, const struct http_request *request);
void cluster_step(struct world *world);
/* The host's requests are applied late, and never answered. */
void cluster_hang_up(struct world *world, const struct host *host);
struct document *cluster_document(struct world *world, str index, str id);
void cluster_close(struct world *world);

/* host.c */
void host_step(struct world *world, struct host *host);
void host_crash(struct world *world, struct host *host);
/* As on SIGTERM. */
void host_ask_to_stop(struct world *world, struct host *host);
void host_stop(struct world *world, struct host *host);
void host_replay_held(struct world *world, struct host *host, unsigned share);
/* Sends some records of the topic again, old ones too. */
void host_replay_records(struct world *world, struct host *host);
void host_close(struct world *world, struct host *host);

/* promises.c */
/* Checks the acks, and notes which events have an outcome in the frame that is being filled. */
void promises_note_outcomes(struct world *world, struct host *host);
void promises_note_durable(struct world *world, const struct host *host);
void promises_check_commit(const struct world *world, const struct partition *partition,
                           int64_t offset);
void promises_check_sender(const struct world *world, const struct host *host,
                           const struct event *event);
void promises_check_memory(const struct world *world, const struct host *host);
void promises_check_end(struct world *world);

#endif
