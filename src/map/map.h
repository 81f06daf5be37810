/* From a record to its changes: decode, name the document, filter. No I/O; one thread. */
#ifndef MAP_MAP_H
#define MAP_MAP_H

#include "map/decode.h"

struct map;

enum {
    MAP_MAX_ID_BYTES = 512
};

/* One change. Its strings may point into the record, and last until the next call on the map. */
struct mapped {
    /* Never WAIT. A keyed change that a filter drops is by default a DROP with `is_delete`. */
    enum escrow_verdict verdict;
    uint32_t ordinal; /* among its record's changes */
    bool is_delete;
    str index, id;         /* absent when they could not be worked out */
    str routing, pipeline; /* or absent */
    int64_t version; /* from the flow's version field, a delete's one above its row; else -1 */
    str body;        /* on one line; after a failure, as it was before the filters, or absent */
    str unchanged;   /* see filters_unchanged() */
    /* escrow_dependency bits: why the same record may come out otherwise another time. */
    unsigned depends;
    const struct failure *failure; /* unless the verdict is KEEP */
};

static inline bool mapped_is_truncate(const struct mapped *mapped)
{
    return mapped->verdict == ESCROW_FAIL && strcmp(mapped->failure->type, "truncate") == 0;
}

/* What the filters were given. */
struct map_input {
    str body;                  /* absent when they did not run */
    str place[METADATA_COUNT]; /* absent unless they name it */
};

/* Checks the templates and opens the plugins. `conf` and `flow` outlive the map. */
struct map *map_open(const struct conf *conf, const struct conf_flow *flow, struct escrow_err *err);
void map_close(struct map **map);
/* The `mappings` of its indices, by name: a change fails if a field would misread its value. */
void map_set_mappings(struct map *map, json_t *mappings);
/*
 * Decodes a record, which must last until the next. Gives its number of changes, at least 1; or 0
 * when the decoder must wait: offer the record again soon.
 */
size_t map_record(struct map *map, const struct record *record);
/* For commands: sleeps while the decoder waits, and gives 0 with `err` set after `patience_ms`. */
size_t map_record_waiting(struct map *map, const struct record *record, int64_t patience_ms,
                          struct escrow_err *err);
/* Names and filters one change of that record. */
void map_change(struct map *map, size_t ordinal, struct mapped *mapped_out);
/*
 * The same, but without the filters where they have no say in whether it is a change, or whose. A
 * write that they would drop or fail then comes as a KEEP, and its body is not to be used.
 */
void map_name(struct map *map, size_t ordinal, struct mapped *mapped_out);
/* Stands for that record's topic and table. */
uint32_t map_table(const struct map *map);
/* The record to keep with that change: the whole, or an excerpt if it has over two changes. */
const struct record *map_kept_record(struct map *map);
/* That excerpt in any case, from which a map makes the change without its decoder; NULL if the
 * record was not decoded. */
const struct record *map_excerpt(struct map *map);
/* Decodes such an excerpt, for map_again(). */
void map_resume(struct map *map, const struct record *excerpt);
/* Maps that change again, from a body that a rule has mended. */
void map_again(struct map *map, str body, struct mapped *mapped_inout);
/* Differs when the same record may come out otherwise: by its settings, its filters or their code.
 */
uint64_t map_fingerprint(const struct map *map);
/* Whether it has the form that id = "position" gives, and so which record it would be of. */
bool map_is_position_id(const struct map *map, str id, int32_t *partition_out, int64_t *offset_out);
/* The index, when it is the same for every change from `topic`; otherwise false. */
bool map_index_of(const struct map *map, str topic, struct buf *index_out);
/*
 * Whether filters may choose it. Events whose IDs they choose need not have IDs of escrow's form,
 * and several records may then have one ID.
 */
bool map_filters_may_set(const struct map *map, enum metadata_name name);
/* Whether it runs plugins, and several maps may share a flow's records. */
bool map_may_share(const struct map *map);
/* Of the last change. */
const struct map_input *map_input(const struct map *map);
const struct filters *map_filters(const struct map *map);
json_t *map_filter_counters(const struct map *map);

#endif
