/*
 * Without a schema, Debezium's date is a count of days or microseconds, and its decimal is base64.
 * A date field would take that count for milliseconds, without a word. Even with a schema, a large
 * BIGINT UNSIGNED is a negative number. The index's mapping shows which columns those are.
 */
#ifndef MAP_MISREAD_H
#define MAP_MISREAD_H

#include "conf/conf.h"

struct misread {
    const struct conf_flow *flow;
    /* Each is an object that gives the kind of a field by its name, or NULL. */
    json_t *by_file;  /* of the flow's `index_file` */
    json_t *by_index; /* one for each index whose mapping the cluster has told */
};

/* Whether the flow's values can be misread so. */
bool misread_matters(const struct conf_flow *flow);
void misread_open(struct misread *misread, const struct conf_flow *flow);
/* Takes the `mappings` of indices, by their names, in place of the last. */
void misread_learn(struct misread *misread, json_t *mappings);
void misread_close(struct misread *misread);

static inline bool misread_knows_any(const struct misread *misread)
{
    return misread->by_file || misread->by_index;
}

/* Fails, naming the column and the remedy. `value` is the record's, and `body` its document. */
int misread_check(const struct misread *misread, str index, str value, str body,
                  struct escrow_err *err);

#endif
