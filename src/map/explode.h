/* A flow's `explode`: one write for each element of an array. */
#ifndef MAP_EXPLODE_H
#define MAP_EXPLODE_H

#include "conf/conf.h"
#include "plugin/emitted.h"

/* A zeroed one does nothing. */
struct explode {
    bool wanted;
    str path; /* or absent: only a record that is an array */
    struct buf decoded, wrapped;
};

int explode_open(struct explode *explode, const struct conf_flow *flow, struct escrow_err *err);
void explode_close(struct explode *explode);
/* Replaces each write by its elements, of which there may be `most`. Gives an escrow_verdict. */
int explode_events(struct explode *explode, struct emitted *emitted, size_t most,
                   struct escrow_err *err);

#endif
