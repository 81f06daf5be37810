/* What the cluster has to add to the ledger's word on an ID. */
#ifndef CLI_STORED_H
#define CLI_STORED_H

#include <jansson.h>

#include "conf/conf.h"

/*
 * Takes report_ask_show()'s answer. Where that is `unknown`, replaces it by the answer for another
 * name of the index. Adds what is `stored` now, and a `note` where something is amiss. False when
 * the index disagrees with an ack.
 */
bool stored_add(const struct conf *conf, json_t **shown_inout, str id);

#endif
