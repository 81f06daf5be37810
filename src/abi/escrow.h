/* The interface between escrow and its plugins. */
#ifndef ESCROW_H
#define ESCROW_H

#include <stddef.h>

/* Borrowed bytes, not terminated. A NULL `ptr` means "absent", which differs from empty. */
struct escrow_str {
    const char *ptr;
    size_t len;
};

/* Why a call failed: the cause and the remedy, for a person. */
struct escrow_err {
    char text[1024];
};

/* The kind of a JSON value. */
enum escrow_kind {
    ESCROW_ABSENT,
    ESCROW_NULL,
    ESCROW_BOOL,
    ESCROW_NUMBER,
    ESCROW_STRING,
    ESCROW_ARRAY,
    ESCROW_OBJECT,
};

#endif
