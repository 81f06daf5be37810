/*
 * How a command reaches the running daemon: a Unix socket in the ledger's folder, private to the
 * user. A request is two counted strings, a JSON object with an "op" and a payload; the answer is
 * one JSON object, with "error" if it failed, and then the daemon hangs up. Before it, a request
 * that has "progress" may get objects that say how far the work is, each ending in a newline.
 */
#ifndef DAEMON_CONTROL_H
#define DAEMON_CONTROL_H

#include <jansson.h>

#include "ledger/ledger.h"

/* 1 with an answer, 0 when no daemon runs, -1 on failure. Consumes the request. */
int control_call(const struct conf *conf, json_t *request, str payload, json_t **answer_out,
                 struct escrow_err *err);
/* The same, passing on each report of progress. If `hear` fails, the daemon gives up the work. */
typedef int control_hear(void *arg, const json_t *progress, struct escrow_err *err);
int control_follow(const struct conf *conf, json_t *request, str payload, control_hear *hear,
                   void *arg, json_t **answer_out, struct escrow_err *err);
/* Opens the ledger for reading, with all that a running daemon has put in it so far. */
struct ledger *control_snapshot(const struct conf *conf, struct escrow_err *err);
/* For the holder of the ledger's lock: a listening socket that does not block. */
int control_listen(const struct conf *conf, struct escrow_err *err);
/* Whether a daemon answers. */
bool control_is_served(const struct conf *conf);
void control_unlink(const struct conf *conf);

#endif
