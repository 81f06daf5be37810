/*
 * Index names are lower case, so the topics X-A and X-a of one pattern give one index, where equal
 * keys would overwrite each other. The first of them that a flow reads keeps the index.
 */
#ifndef MAP_TOPICS_H
#define MAP_TOPICS_H

#include "base/table.h"
#include "conf/conf.h"

/* One map's. Those of one flow share what they have seen, from any thread. */
struct topics {
    struct seen_topics *shared; /* NULL when the flow's topics cannot collide */
    struct table admitted;
};

void topics_open(struct topics *topics, const struct conf_flow *flow);
void topics_close(struct topics *topics);
/* Fails if another topic has this one's index. `shared` is set. */
int topics_admit(struct topics *topics, str topic, struct escrow_err *err);

#endif
