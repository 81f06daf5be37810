/*
 * When held changes try again by themselves. Those that wait for their index go through its gate:
 * while that is shut, one at a time, until one lands.
 */
#ifndef FLOW_RETRIES_H
#define FLOW_RETRIES_H

#include "base/heap.h"
#include "flow/context.h"
#include "outcome/held.h"

struct retries {
    struct context *context;
    struct heap plain;
    struct table gates; /* by the index's name */
    size_t shut_gates;
    int64_t due_ms;
};

/* Takes in a retry. False when it did not set a change on its way. */
typedef bool retries_feed(void *arg, struct ledger_held *held);
typedef bool retries_may_feed(void *arg);

void retries_free(struct retries *retries);
void retries_schedule(struct retries *retries, const struct ledger_held *held, int64_t due_ms);
/* Feeds those that are due. */
void retries_step(struct retries *retries, retries_may_feed *may_feed, retries_feed *feed,
                  void *arg);
/* Whether a first try of a held change is to come. */
bool retries_are_owed(const struct retries *retries);

void retries_shut(struct retries *retries, uint32_t index, const struct failure *why);
void retries_open(struct retries *retries, uint32_t index);
/* A probe has ended without reaching the cluster. */
void retries_probe_again(struct retries *retries, uint32_t index);
/* Why any gate is shut that changes wait at, and its index; or NULL. */
const struct failure *retries_any_shut(const struct retries *retries, uint32_t *index_out);
/* Why the index's gate is shut, or NULL. */
const struct failure *retries_why_shut(const struct retries *retries, uint32_t index);

#endif
