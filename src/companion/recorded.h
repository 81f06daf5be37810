/* Finds the bulk exchanges in a text; docs/import.md has the shapes. No I/O. */
#ifndef COMPANION_RECORDED_H
#define COMPANION_RECORDED_H

#include "proxy/exchange.h"
#include "proxy/route.h"

/* Set `rest`, never to the absent string, and zero the others. */
struct recorded {
    str rest;
    int64_t lines; /* that have been passed */
    bool ran_out;  /* the last call met the end of the text within a value */
    struct buf request, answer, url;
    struct route route;
};

/*
 * 1 with an exchange, which is valid until the next call; 0 at the end; -1 at something else, after
 * which the next call goes on. Of the origin it sets the time, and as offset the first line's
 * number.
 */
int recorded_next(struct recorded *recorded, struct exchange *exchange_out, struct escrow_err *err);
void recorded_free(struct recorded *recorded);

#endif
