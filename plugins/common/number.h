/* From text to a JSON number, by Java's rules. */
#ifndef COMMON_NUMBER_H
#define COMMON_NUMBER_H

#include "common/filter.h"

/* False unless it is a decimal integer of the signed type whose largest is `most`. */
bool number_add_whole(str text, int64_t most, struct escrow_buf *out);
/* `text` is terminated. JSON has no NaN or Infinity, so like the cluster it writes strings. */
bool number_add_real(str text, bool single, struct escrow_buf *out);

#endif
