/* Base64 with the standard alphabet. */
#ifndef BASE_BASE64_H
#define BASE_BASE64_H

#include "base/buf.h"

void base64_encode(str bytes, struct buf *out);
/* Passes over what is not base64. */
void base64_decode(str text, struct buf *out);

#endif
