/* A dead letter, as the exchange of one item that led to it. No I/O. */
#ifndef COMPANION_LETTER_H
#define COMPANION_LETTER_H

#include "companion/segment.h"
#include "proxy/exchange.h"

/* Zero it at first. */
struct letter {
    struct buf event, request, answer;
};

/*
 * The exchange points into `letter`. Of its origin only the time is set. `index` stands in where
 * the reason names none, and may be NULL.
 */
int letter_read(struct letter *letter, const struct segment_letter *entry, const char *index,
                struct exchange *exchange_out, struct escrow_err *err);
void letter_free(struct letter *letter);

#endif
