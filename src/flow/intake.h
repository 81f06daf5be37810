/* Records become changes: those that are read, those that were held, and those that are replayed.
 */
#ifndef FLOW_INTAKE_H
#define FLOW_INTAKE_H

#include "flow/decide.h"
#include "flow/flow.h"
#include "map/prepared.h"

struct intake {
    struct parts *parts;
    struct map *map;
    struct watch *watch; /* or NULL */
    flow_importer *importer;
    void *importer_arg;
    bool backs_up; /* its source is a pipe */
    struct prepared prepared;
    bool is_prepared; /* the record at hand comes from there, and not from the map */
    struct buf payload;
};

enum {
    INTAKE_EVERY_CHANGE = -1
};

/* A record whose changes a worker has packed. */
void intake_prepared(struct intake *intake, const struct record *record,
                     const struct origin *origin, str packed);
/* These two give false when the decoder must wait. `ordinal` may be INTAKE_EVERY_CHANGE. */
bool intake_record(struct intake *intake, const struct record *record, const struct origin *origin,
                   int64_t ordinal);
/* Of `replay`, only the fields for a replay count. */
bool intake_held(struct intake *intake, struct ledger_held *held, struct origin replay);
/* A change that needs no decoding. */
void intake_direct(struct intake *intake, const struct record *record, const struct origin *origin,
                   const struct mapped *mapped);

#endif
