/* The cluster's `filter_path`, applied here, since the proxy needs more of an answer than its
 * client. */
#ifndef PROXY_TRIM_H
#define PROXY_TRIM_H

#include "base/buf.h"

enum {
    TRIM_MAX_NAMES = 64
};

/* The names of all paths in a row. A set of places among them is a mask. */
struct trim {
    str names[TRIM_MAX_NAMES];
    size_t count;
    uint64_t includes, excludes; /* where paths start */
    uint64_t ends, wild, deep;   /* a path's last name; one with a star; `**` */
};

/* Borrows `paths`. False when they have too many names. */
bool trim_parse(struct trim *trim, str paths);
/* Appends what is left of a valid JSON object. */
void trim_apply(const struct trim *trim, str object, struct buf *out);

#endif
