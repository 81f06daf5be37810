/* Errors: a failing function fills its caller's escrow_err and returns -1 or NULL. */
#ifndef BASE_ERR_H
#define BASE_ERR_H

#include "abi/escrow.h"

__attribute__((format(printf, 2, 3))) void err_format(struct escrow_err *err, const char *format,
                                                      ...);
__attribute__((format(printf, 2, 3))) void err_prepend(struct escrow_err *err, const char *format,
                                                       ...);

static inline int err_failed(void)
{
    return -1;
}

/* Sets the text and gives -1. "%m" prints errno. Macros, so that the analyzer sees the -1. */
#define err_set(...) (err_format(__VA_ARGS__), err_failed())
/* Puts "context: " before the text and gives -1. */
#define err_wrap(...) (err_prepend(__VA_ARGS__), err_failed())

#endif
