#ifndef BASE_GZIP_H
#define BASE_GZIP_H

#include "base/buf.h"

/* Appends `bytes`, under 2 GiB, as one gzip member. It trades size for speed. */
void gzip_add(struct buf *out, str bytes);

#endif
