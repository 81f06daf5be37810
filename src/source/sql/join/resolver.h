/*
 * A joined flow: starts its feed, and turns the feed's changed rows into the IDs of the documents
 * to read again. The source's thread.
 */
#ifndef SOURCE_SQL_JOIN_RESOLVER_H
#define SOURCE_SQL_JOIN_RESOLVER_H

#include "source/sql/join/dirty.h"
#include "source/sql/relation.h"

struct resolver;

/* The arguments outlive it. Any thread. */
struct resolver *resolver_start(const struct source_context *context, const struct plan *plan,
                                struct handoff *handoff);
void resolver_free(struct resolver **resolver);
/* Any thread. */
int64_t resolver_held_bytes(const struct resolver *resolver);

/* As dirty_state(). Until it gives 1, a document that is read may change unnoticed. */
int resolver_state(struct resolver *resolver, struct escrow_err *err);
/* When resolver_next() has work, on clock_now_ms(). */
int64_t resolver_due_ms(const struct resolver *resolver);
/*
 * Appends some IDs, each by pack_str(), that may now be read; or sets `everything_out`. After a
 * failure here or in reading them, every document must be read.
 */
int resolver_next(struct resolver *resolver, struct relation *relation, struct buf *ids_out,
                  bool *everything_out, struct escrow_err *err);
/*
 * All that it has given has been handed to the flow under `sequence` of sent.h, and all up to
 * `confirmed` has had its outcomes.
 */
void resolver_note_sent(struct resolver *resolver, uint64_t sequence, uint64_t confirmed);

/* For `check --connect`. */
int resolver_check(const struct conf_flow *flow, struct escrow_err *err);

#endif
