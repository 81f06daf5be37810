/* A record's changes, packed by the thread that has mapped them for the one that takes them in. */
#ifndef MAP_PREPARED_H
#define MAP_PREPARED_H

#include "map/map.h"

/* Appends nothing when the decoder must wait. */
void prepared_pack(struct map *map, const struct record *record, struct buf *out);

/* Zero it at first. All of it points into the packed bytes. */
struct prepared {
    struct unpack in;
    uint32_t table; /* map_table() */
    /* Of the last change. */
    struct record excerpt;
    bool has_excerpt; /* it has failed after it was decoded, or is kept as an excerpt */
    bool keeps_excerpt;
    struct failure failure;
};

/* Gives the number of changes. */
size_t prepared_open(struct prepared *prepared, str packed);
void prepared_next(struct prepared *prepared, struct mapped *mapped_out);
void prepared_clear(struct prepared *prepared);

#endif
