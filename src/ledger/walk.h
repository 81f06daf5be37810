/* Visiting every ID's latest ack on several cores. ledger_each_ack() is the same on one. */
#ifndef LEDGER_WALK_H
#define LEDGER_WALK_H

#include "ledger/ledger.h"

enum {
    LEDGER_WALK_RUN = 1024 /* the most acks that are noted together, and then visited */
};

struct ledger_walk {
    /* Works out a number for each ack. It runs on several threads at once. May be NULL. */
    void (*note)(const struct ledger_entry *acks, size_t count, int32_t *notes_out);
    /*
     * Called on any of the threads, but never on two at once, nor after it has given non-zero. Of
     * the ledger it may read only the names.
     */
    int (*visit)(void *arg, const struct ledger_entry *ack, int32_t note);
    void *arg;
};

/* As ledger_each_ack(), in an order that differs from call to call. */
int ledger_walk(struct ledger *ledger, const struct ledger_walk *walk, struct escrow_err *err);

#endif
