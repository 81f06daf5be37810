/*
 * Without a schema, Debezium's date is a count of days or microseconds, and its decimal is base64.
 * A date field would take that count for milliseconds, without a word. The index's mapping shows
 * which columns those are.
 */
#ifndef MAP_MISREAD_H
#define MAP_MISREAD_H

#include "conf/conf.h"

/* A zeroed one checks nothing. */
struct misread {
    json_t *fields; /* by name: true for a date field, false for a number field */
};

/* Takes the mapping in the flow's `index_file`, if it has one. */
void misread_open(struct misread *misread, const struct conf_flow *flow);
/* Takes an index's `mappings` in place of the last. It does nothing in a flow that needs no check.
 */
void misread_learn(struct misread *misread, const struct conf_flow *flow, const json_t *mappings);
void misread_close(struct misread *misread);
/* Fails, naming the column and the remedy. `value` is the record's, and `body` its document. */
int misread_check(const struct misread *misread, str value, str body, struct escrow_err *err);

#endif
