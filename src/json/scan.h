/*
 * A validating JSON scanner that finds spans and builds nothing. A span is the text of one value,
 * without the white space around it. Strict RFC 8259 and UTF-8; numbers of any size.
 */
#ifndef JSON_SCAN_H
#define JSON_SCAN_H

#include "base/buf.h"

enum {
    SCAN_MAX_DEPTH = 1000
};

/* A pull reader. After a fault every call gives false or the absent span; scan_end() reports it. */
struct __attribute__((may_alias)) scan { /* plugins know it as escrow_scan */
    const char *start, *at, *end;
    const char *fault; /* NULL, or what is wrong at `at` */
    bool first;        /* no member or element of the innermost container was read yet */
    bool line_breaks;  /* a CR or LF was passed between tokens */
};

void scan_init(struct scan *scan, str text);
/* Steps into the next value if it opens with `bracket`, '{' or '['; else consumes nothing. */
bool scan_enter(struct scan *scan, char bracket);
/* Moves to the next member's value, or out of the object. The name is raw, without quotes. */
bool scan_member(struct scan *scan, str *name_out);
/* Moves to the next element, or out of the array. */
bool scan_element(struct scan *scan);
/* Validates and passes the next value. */
str scan_value(struct scan *scan);
/* Fails, naming the byte, on an earlier fault or on anything but white space left over. */
int scan_end(struct scan *scan, struct escrow_err *err);

#endif
