/*
 * Moves a flow's held changes to its `dead_letters`, a batch at a time on a thread. Each is dropped
 * from the ledger only after the topic or the index has confirmed it. Those that try again by
 * themselves stay.
 */
#ifndef DAEMON_FORWARDING_H
#define DAEMON_FORWARDING_H

#include "flow/flow.h"

struct forwarding;

/* All of the arguments outlive it. */
struct forwarding *forwarding_new(const struct conf *conf, const struct conf_flow *settings,
                                  struct ledger *ledger, struct flow *flow);
void forwarding_free(struct forwarding **forwarding);
/* Gives the time of its next turn. */
int64_t forwarding_step(struct forwarding *forwarding, int64_t now_ms);
/* These two take NULL. Whether a held change has yet to have its first try. */
bool forwarding_is_owed(const struct forwarding *forwarding);
/* Why the last try of some has failed, or NULL. */
const char *forwarding_trouble(const struct forwarding *forwarding);

#endif
