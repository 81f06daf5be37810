/* The nodes that requests go to, and which of them are resting after a failure. Private to this
 * folder. */
#ifndef ELASTIC_NODES_H
#define ELASTIC_NODES_H

#include "base/log.h"
#include "conf/conf.h"

enum node_role {
    NODE_POOL = 1,   /* of elastic.urls */
    NODE_INGEST = 2, /* of elastic.ingest_urls, or a discovered ingest node */
};

struct node {
    size_t number;
    char *url;  /* may hold credentials */
    char *name; /* the same without them */
    unsigned roles;
    int64_t rests_until_ms;
    struct log_limit complaints;
};

/* Nodes keep their numbers and addresses for as long as the list lives. */
struct nodes {
    struct node **all;
    size_t count, turn;
};

int nodes_open(struct nodes *nodes, const struct conf_elastic *conf, struct escrow_err *err);
void nodes_close(struct nodes *nodes);
/* The node at host:port, with the scheme, path and credentials of the first; NULL if that is no
 * URL. */
struct node *nodes_add(struct nodes *nodes, const char *address);
/* The next of that role that is not resting. Failing that, for the pool, the one that has rested
 * longest. */
struct node *nodes_pick(struct nodes *nodes, enum node_role role);
void nodes_rest(struct node *node);
bool nodes_is_resting(const struct node *node);

#endif
