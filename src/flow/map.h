/* From a record to its changes: decode, name the document, filter. No I/O; one thread. */
#ifndef FLOW_MAP_H
#define FLOW_MAP_H

#include "plugin/chain.h"

struct map;

enum {
    MAP_MAX_ID_BYTES = 512
};

/* One change. Its strings are valid until the next call on the map, and may point into the record.
 */
struct mapped {
    /* KEEP, DROP or FAIL. A keyed change that a filter drops is by default a DROP with `is_delete`.
     */
    enum chain_verdict verdict;
    bool is_delete;
    str index, id;         /* absent when they could not be worked out */
    str routing, pipeline; /* or absent */
    int64_t version; /* from the flow's version field, a delete's one above its row; else -1 */
    str body;        /* on one line; after a failure, as it was before the filters, or absent */
    str unchanged;   /* see chain_event */
    const struct failure *failure; /* unless the verdict is KEEP */
};

/* Checks the templates and opens the plugins. `conf` and `flow` outlive the map. */
struct map *map_open(const struct conf *conf, const struct conf_flow *flow, struct escrow_err *err);
void map_close(struct map **map);
/* The number of changes, at least 1; or 0 when the decoder must wait: offer the record again soon.
 */
size_t map_record(struct map *map, const struct record *record,
                  struct mapped mapped_out[CHAIN_MAX_EVENTS]);
/* For commands: sleeps while the decoder waits, and gives 0 with `err` set after `patience_ms`. */
size_t map_record_waiting(struct map *map, const struct record *record, int64_t patience_ms,
                          struct mapped mapped_out[CHAIN_MAX_EVENTS], struct escrow_err *err);
/* Maps change `which` of the last record again, from a body that a rule has mended. */
void map_again(struct map *map, const struct record *record, size_t which, str body,
               struct mapped *mapped_out);
/* The index, when it is the same for every change from `topic`; otherwise false. */
bool map_index_of(const struct map *map, str topic, struct buf *index_out);
struct chain *map_chain(struct map *map);

#endif
