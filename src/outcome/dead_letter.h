/* A held change as one flat JSON object, from which it can be replayed. docs/formats.md has it. */
#ifndef OUTCOME_DEAD_LETTER_H
#define OUTCOME_DEAD_LETTER_H

#include "outcome/held.h"

/* Its texts are in `bytes`. Zero it at first. */
struct dead_letter {
    str flow, lane, index, id, class, type, field; /* the first two are terminated */
    int64_t time_ms;                               /* when it left the ledger */
    struct record record;
    uint32_t ordinal; /* UINT32_MAX: every change of the record */
    struct buf bytes;
};

/* Appends it, on one line, and a name that is the same whenever that change is held. */
void dead_letter_write(struct ledger *ledger, const struct ledger_held *held,
                       const struct held_payload *payload, struct buf *out, struct buf *name_out);
/* False when the text is no dead letter. */
bool dead_letter_read(str text, struct dead_letter *letter);

#endif
