/* Which of the proxy's held changes a replay may send. For a command, on its snapshot. */
#ifndef PROXY_CHOICE_H
#define PROXY_CHOICE_H

#include "base/buf.h"
#include "ledger/ledger.h"

/* Set the first three and zero the rest. The caller frees `numbers`. */
struct choice {
    bool dry;           /* also leave out what the replay itself would find unguarded */
    bool names_index;   /* the operator has, and so answers for writing to it */
    bool may_revive;    /* the operator answers for its document not having been deleted since */
    struct buf numbers; /* each by pack_u64() */
    uint64_t unguarded, unchecked;
};

/* Of `held`, which is in rising order, only the proxy's are looked at. */
int choice_make(struct choice *choice, const struct conf *conf, struct ledger *ledger,
                struct ledger_held *const *held, size_t count, struct escrow_err *err);

#endif
