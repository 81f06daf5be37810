/* One flow's decoder and filters. One thread; what a call returns is valid until the next decode.
 */
#ifndef PLUGIN_CHAIN_H
#define PLUGIN_CHAIN_H

#include "base/failure.h"
#include "base/record.h"
#include "conf/conf.h"
#include "json/doc.h"

struct chain;

/* A record holds at most the delete of an old key and a write. */
enum {
    CHAIN_MAX_EVENTS = 2
};

/* A write or delete as the decoder found it. */
struct chain_event {
    bool is_delete;
    str key;       /* absent when there is none */
    bool json_key; /* `key` is JSON for span_id(); otherwise its bytes are the ID */
    /* The row. For a delete the old row, which no filter sees, or NULL. */
    struct doc *doc;
    /*
     * Columns that the source left out because they did not change, and `doc` lacks: absent for a
     * whole row, a JSON array of their names, or `true` when any other column may be one of them.
     */
    str unchanged;
};

enum chain_verdict {
    CHAIN_KEEP,
    CHAIN_DROP, /* on purpose: a heartbeat, a drop filter; the failure's reason says why */
    CHAIN_FAIL, /* the failure is of class decode or filter */
    CHAIN_WAIT, /* decoding only: a schema is being fetched; offer the same record again soon */
};

/* Loads and checks the plugins; does no network I/O. `conf` and `flow` outlive the chain. */
struct chain *chain_open(const struct conf *conf, const struct conf_flow *flow,
                         struct escrow_err *err);
void chain_close(struct chain **chain);

/*
 * Never blocks. On CHAIN_FAIL, *count_out is 1 if at least the key was decoded, and then the first
 * event has nothing but that key; otherwise it is 0.
 */
enum chain_verdict chain_decode(struct chain *chain, const struct record *record,
                                struct chain_event events_out[CHAIN_MAX_EVENTS], size_t *count_out,
                                struct failure *failure);
/* Edits a write's `doc`. Fails if a filter touches a field that may be one of `unchanged`. */
enum chain_verdict chain_filter(struct chain *chain, const struct record *record,
                                const struct chain_event *event, struct failure *failure);
bool chain_has_filters(const struct chain *chain);
/* An array of {filter, tag, applied, failed, dropped}. */
json_t *chain_counters(const struct chain *chain);

#endif
