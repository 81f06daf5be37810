/* Percent-encoding. */
#ifndef COMMON_PERCENT_H
#define COMMON_PERCENT_H

#include "common/filter.h"

/* As a form's field: URLEncoder.encode(). */
void percent_encode(str text, struct escrow_buf *out);
/* The byte that `text` starts with as %XX, or -1. */
int percent_byte(str text);
/* Bytes that are not UTF-8 become U+FFFD. False if a % lacks its two digits. */
bool percent_decode(str text, bool plus_is_space, struct escrow_buf *out);

#endif
