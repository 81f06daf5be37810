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

struct lane;

/* The offsets of held changes, and maybe of others between them. */
struct source_held {
    struct ranges offsets;
    int64_t clock; /* the version before the first */
};

/* Everything before `offset` has a durable outcome; `clock` is the version of offset - 1. */
struct source_commit {
    int64_t offset; /* -1: none */
    int64_t clock;  /* -1: unknown, as when another tool set the offset */
    uint64_t owner; /* tells a ledger whether anyone else has had the lane since it did */
    struct source_held held;
};

enum source_kind {
    SOURCE_SHARED, /* Kafka: offsets repeat, and the group's commit says where to go on */
    SOURCE_LOCAL,  /* a file: offsets repeat, and the ledger says where to go on */
    SOURCE_FRESH,  /* a pipe, a table: each record is new and takes the next offset */
};

/* What a source knows as it starts on a lane. */
struct source_start {
    const char *name; /* unique in the flow, and the same after a restart */
    enum source_kind kind;
    const char *group;              /* shared */
    struct source_commit committed; /* shared */
    int64_t low, high;              /* shared: the first retained offset, and the next new one */
    bool replaced;                  /* this is no longer what was read before */
};

struct source_sink {
    void *arg;
    /* The lane's stored cursor, or the absent string; valid until the sink is next called. */
    str (*stored_cursor)(void *arg, const char *name);
    /* Gives the offset to read from. */
    struct lane *(*open)(void *arg, const struct source_start *start, int64_t *offset_out);
    /* A record at an offset that the lane has passed is ignored. */
    void (*record)(struct lane *lane, const struct record *record);
    /* There are no more records before `offset`. */
    void (*advance)(struct lane *lane, int64_t offset);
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
    /* Stops sending until a lane is closed. True once nothing is in flight and all is durable. */
    bool (*drain)(void *arg);
    /* After a drain, or in the source's close(). Forgets the lane; its pending changes are left to
     * whoever reads it next. */
    void (*close)(struct lane *lane);
};

struct source_context {
    const struct conf *conf;
    const struct conf_flow *flow;
    const struct source_sink *sink;
    const char *ledger_uuid;
    bool once; /* read only what is there at the start */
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
    /* Reads a bounded amount. It empties `fd`, with or without room. */
    enum source_state (*poll)(struct source *source, int64_t now_ms, struct escrow_err *err);
    /* Commits what it can, closes its lanes and frees itself. */
    void (*close)(struct source *source);
    size_t lanes_elsewhere; /* partitions that other hosts of the group read */
};

/* Opens whichever source the flow has, without waiting for a server. All of `context` outlives it.
 */
struct source *source_open(const struct source_context *context, struct escrow_err *err);
/* Checks the source's settings without connecting. */
int source_check_offline(const struct conf_flow *flow, struct escrow_err *err);
/* For `check --connect`: asks the source's server, and says in `found_out` what is there. */
int source_check(const struct conf_flow *flow, struct buf *found_out, struct escrow_err *err);

#endif
