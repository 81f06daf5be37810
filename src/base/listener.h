/* The TCP socket of an HTTP server. `option` names the setting that gave `address`, for errors. */
#ifndef BASE_LISTENER_H
#define BASE_LISTENER_H

#include "base/buf.h"

/* Whether `address` is HOST:PORT or [HOST]:PORT, and resolves. It binds nothing. */
int listener_check(const char *option, const char *address, struct escrow_err *err);
/* A non-blocking socket, or -1. Appends HOST:PORT, with the port that a 0 came to stand for. */
int listener_open(const char *option, const char *address, struct buf *bound_out,
                  struct escrow_err *err);

#endif
