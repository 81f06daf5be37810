/*
 * How a command reaches the running daemon: a Unix socket in the ledger's folder, private to the
 * user. A request is two counted strings, a JSON object with an "op" and a payload; the answer is
 * one JSON object, with "error" if it failed, and then the daemon hangs up.
 */
#ifndef FLOW_CONTROL_H
#define FLOW_CONTROL_H

#include <jansson.h>

#include "ledger/ledger.h"

/* 1 with an answer, 0 when no daemon runs, -1 on failure. Consumes the request. */
int control_call(const struct conf *conf, json_t *request, str payload, json_t **answer_out,
                 struct escrow_err *err);
/* Opens the ledger for reading, with all that a running daemon has put in it so far. */
struct ledger *control_snapshot(const struct conf *conf, struct escrow_err *err);
/* For the holder of the ledger's lock: a listening socket that does not block. */
int control_listen(const struct conf *conf, struct escrow_err *err);
void control_unlink(const struct conf *conf);

#endif
