/*
 * A source of records. It is split into lanes, each with an order of its own: a partition, a file,
 * a table. The event loop's thread calls everything here, and is the only one to call the sink;
 * nothing may block it for long, so a source that must wait does so on a thread of its own.
 */
#ifndef SOURCE_SOURCE_H
#define SOURCE_SOURCE_H

#include "base/ranges.h"
#include "base/record.h"
#include "conf/conf.h"

struct feed;
struct lane;
struct reader;

enum {
    SOURCE_HIDDEN_MS = 15000 /* records that an open transaction hides for longer are a doubt */
};

/* A record by which to know a log again. */
struct anchor {
    int64_t offset; /* -1: none */
    uint64_t hash;  /* of its key, time and value */
};

enum commit_author {
    COMMIT_BY_OTHER,    /* another program, a reset or a mirror: only the offset counts */
    COMMIT_BY_FORMAT_1, /* it has the offset, the owner and the held changes */
    COMMIT_BY_ESCROW,
};

/* Everything before `offset` has a durable outcome. It is all that the hosts of a group share. */
struct source_commit {
    int64_t offset; /* -1: none */
    enum commit_author author;
    uint64_t owner; /* tells a ledger whether anyone else has had the lane since it did */
    /* Changes whenever the offsets may have come to mean other records. Its top half is the
     * `cluster` of its source_start. */
    uint64_t log;
    uint64_t identity;    /* of the flow's settings and cluster; 0 when it is not known */
    struct anchor anchor; /* the last record read */
    /* The owner has stopped, and has sent nothing from this offset on; -1 until it has. */
    int64_t sent_below;
    int64_t wait_ms;       /* with that: for how long a request of the owner's may yet be applied */
    int64_t caught_up_ms;  /* every record from before then has been read */
    int64_t thinned_below; /* a record below it may stand for one that was compacted unread */
    uint32_t doubts;
    struct ranges held; /* the offsets of held changes, and maybe of others between them */
    int64_t
        taken_below; /* the owner's ledger has those below it; the rest it has yet to take over */
};

enum source_kind {
    SOURCE_SHARED, /* Kafka: offsets repeat, and the group's commit says where to go on */
    SOURCE_LOCAL,  /* a file: offsets repeat, and the ledger says where to go on */
    SOURCE_FRESH,  /* a pipe, a table: each record is new and takes the next offset */
};

/* What a source knows as it starts on a lane. */
struct source_start {
    const char *name; /* unique in the flow, and the same after a restart */
    bool replaced;    /* local: this is no longer what was read before */
    /* The rest is for a shared lane. */
    const char *group;
    uint32_t cluster; /* a hash of its ID, by which to tell a mirror */
    struct source_commit committed;
    int64_t low, high; /* the first retained offset, and the first that cannot be read yet */
    int64_t end;       /* for --once: `high`, or more if records wait behind an open transaction */
    bool from_latest;  /* without a commit, start at `high` */
    bool compacted;    /* or it is not known */
    int64_t keeps_deletes_ms; /* how long compaction spares a tombstone; 0 when it is not known */
};

struct source_reading {
    int64_t offset; /* to read from */
    int64_t
        not_before_ms; /* its records could not be sent sooner, and would only fill the memory */
};

/* What the sink has a source do next: one of these, or go to an offset. */
enum {
    SOURCE_READ_ON = -1,
    SOURCE_REOPEN = -2, /* give it nothing more; once may_reopen(), close it and open it again */
};

enum source_break {
    SOURCE_RECONNECTED,  /* what follows may come from another copy of the log */
    SOURCE_OUT_OF_RANGE, /* the server does not have the offset */
    SOURCE_REPLACED,     /* the log is certainly another */
};

struct source_sink {
    void *arg;
    /* The lane's stored cursor, or the absent string; valid until the sink is next called. */
    str (*stored_cursor)(void *arg, const char *name);
    struct lane *(*open)(void *arg, const struct source_start *start,
                         struct source_reading *reading_out);
    /* These three say what to do next, which only a shared source need heed. */
    /*
     * A record at an offset that the lane has passed is ignored. `is_followed`: the lane's next one
     * comes at once, so that this one need not be hashed as its anchor.
     */
    int64_t (*record)(struct lane *lane, const struct record *record, bool is_followed);
    /* For now there are no more records, up to `offset`. */
    int64_t (*reach_end)(struct lane *lane, int64_t offset);
    int64_t (*interrupt)(struct lane *lane, enum source_break what);
    bool (*may_reopen)(struct lane *lane);
    /* The offset that it waits for; -1 while it is checking its anchor, or must be opened again. */
    int64_t (*position)(struct lane *lane);
    /*
     * The source's own note of where it stands after the records so far. A fresh lane's is stored
     * once they all have outcomes, a local lane's together with the next outcomes.
     */
    void (*cursor)(struct lane *lane, str cursor);
    /* The source now holds records up to `high`, for the lag. */
    void (*extent)(struct lane *lane, int64_t high);
    /* Retention has removed the records below `low`. */
    void (*trimmed)(struct lane *lane, int64_t low);
    /* False while the flow's memory is used up: a source stops reading soon after. */
    bool (*has_room)(void *arg);
    /* What may be committed now. */
    struct source_commit (*committable)(struct lane *lane);
    /* Shared lanes are certainly this host's until then. Opening one ends the lease. */
    void (*lease)(void *arg, int64_t until_ms);
    /* This host has all the shared lanes that it gets, of so many in all; 0 if that is not known.
     */
    void (*assigned)(void *arg, size_t lanes_in_all);
    /* Stops sending until a lane is closed. True once nothing is in flight and all is durable. */
    bool (*drain)(void *arg);
    /*
     * After a drain, or in the source's close(). Its pending changes are left to whoever reads it
     * next. Gives the last commit.
     */
    struct source_commit (*close)(struct lane *lane);
};

enum source_mode {
    SOURCE_FOLLOW,
    SOURCE_ONCE,  /* read only what is there at the start */
    SOURCE_CLAIM, /* for a replay: own the shared lanes unless other hosts run, and read nothing */
};

struct source_context {
    const struct conf *conf;
    const struct conf_flow *flow;
    const struct source_sink *sink;
    const char *ledger_uuid;
    enum source_mode mode;
    /* A joined flow's feed_listen for topics, which needs a decoder. */
    int (*listen_to_topics)(const struct feed *feed, const _Atomic bool *stop,
                            struct escrow_err *err);
};

enum source_state {
    SOURCE_IDLE,        /* nothing to read now, or no room */
    SOURCE_BUSY,        /* poll again at once */
    SOURCE_UNREACHABLE, /* it keeps trying; `err` says what is wrong */
    SOURCE_WARNS,       /* as idle, and `err` says what the operator must see to */
    SOURCE_ENDED,       /* all was read */
    SOURCE_FAILED,      /* it cannot go on; `err` says why */
};

/* The first member of each source's own struct. */
struct source {
    int fd; /* readable when poll() has work, or -1; poll() is also called ten times a second */
    int64_t slot_bytes; /* of WAL that its replication slot holds back */
    /* Reads a bounded amount. It empties `fd`, with or without room. */
    enum source_state (*poll)(struct source *source, int64_t now_ms, struct escrow_err *err);
    /* Commits what it can, closes its lanes and frees itself. */
    void (*close)(struct source *source);
};

/* All that differs between Kafka, tables, files and pipes. */
struct source_type {
    const char *name; /* as `verify --against` has it */
    enum source_kind kind;
    /* Does not wait for a server. All of `context` outlives the source. */
    struct source *(*open)(const struct source_context *context, struct escrow_err *err);
    /* Checks the settings without connecting. May be NULL. */
    int (*check_settings)(const struct conf_flow *flow, struct escrow_err *err);
    /* For `check --connect`: asks the server, and says in `found_out` what is there. */
    int (*check_server)(const struct conf_flow *flow, struct buf *found_out,
                        struct escrow_err *err);
    /* Gives the files that it keeps for a closed flow to `heir`, or removes them. May be NULL. */
    void (*bequeath)(const struct conf *conf, const struct conf_flow *flow,
                     const struct conf_flow *heir);
    /* Lets each lane's next reconcile delete so many. NULL where there is none. */
    int (*approve)(const struct conf *conf, const struct conf_flow *flow, uint64_t deletes,
                   struct escrow_err *err);
    /* For reading again, from the side (reader.h). NULL where that cannot be done. */
    struct reader *(*open_reader)(const struct conf_flow *flow, struct escrow_err *err);
};

extern const struct source_type source_kafka, source_sql, source_file, source_pipe;

const struct source_type *source_type_of(const struct conf_flow *flow);

#endif
