/*
 * The changed rows that a feed has heard of and the source's thread has not taken yet. Any thread.
 * A feed is a thread that listens to a slot or to topics.
 */
#ifndef SOURCE_SQL_JOIN_DIRTY_H
#define SOURCE_SQL_JOIN_DIRTY_H

#include <stdatomic.h>

#include "source/sql/handoff.h"
#include "source/sql/join/depends.h"

struct dirty_rows {
    struct buf rows;   /* each a u32 for its depend, and that one's columns by pack_str() */
    struct buf xids;   /* each a u32: PostgreSQL's transactions, which a read must see first */
    bool everything;   /* any document may have changed */
    uint64_t position; /* the feed's, after these; or 0 */
};

struct dirty;

struct dirty *dirty_new(struct handoff *handoff);
void dirty_free(struct dirty **dirty);
void dirty_rows_clear(struct dirty_rows *rows);

/* For the feed. */

/* Moves `rows` in. The first call after dirty_fail() says that the feed is listening. */
void dirty_add(struct dirty *dirty, struct dirty_rows *rows);
bool dirty_is_full(struct dirty *dirty);
void dirty_fail(struct dirty *dirty, const char *why);
/* Up to where every change has had its outcomes; `heard` itself if none is on its way. */
uint64_t dirty_confirmed(struct dirty *dirty, uint64_t heard);
/* The WAL that its slot holds back. */
void dirty_set_held_bytes(struct dirty *dirty, int64_t bytes);
int64_t dirty_held_bytes(struct dirty *dirty);

/* For the source. */

/* 1 while the feed is listening, 0 before it first does, and -1 with its trouble. */
int dirty_state(struct dirty *dirty, struct escrow_err *err);
bool dirty_has_any(struct dirty *dirty);
/* Swaps all that there is for an empty `rows`. */
void dirty_take(struct dirty *dirty, struct dirty_rows *rows);
/* `is_idle`: so has all that was taken. */
void dirty_confirm(struct dirty *dirty, uint64_t position, bool is_idle);

/* What a feed's thread is given. All of it outlives the thread. */
struct feed {
    const struct conf *conf;
    const struct conf_flow *flow;
    const struct depends *depends;
    struct dirty *dirty;
};

/*
 * Listens until it fails or `stop` is set. Once it is sure to hear of every later change, it marks
 * `everything`.
 */
typedef int feed_listen(const struct feed *feed, const atomic_bool *stop, struct escrow_err *err);

#endif
