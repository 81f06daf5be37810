/* Java's conversions between text and values, by which the ingest processors are defined. */
#ifndef COMMON_JAVA_H
#define COMMON_JAVA_H

#include "common/filter.h"

/* Appends toString() of a JSON value. With `indexed`, a list reads as {0=a, 1=b}, as in templates.
 */
void java_text(str span, bool indexed, struct escrow_buf *out);
/* toString(), terminated, in place of what `buf` held. */
str java_text_in(struct escrow_buf *buf, str span);
/* Appends Double.toString(), or Float.toString() with `single`. */
void java_add_real(double value, bool single, struct escrow_buf *out);
/* Long.parseLong(), in base 10 or 16. */
bool java_parse_long(str text, unsigned base, int64_t *value_out);
/* Double.parseDouble(), or Float.parseFloat() with `single`, of a terminated text. */
bool java_parse_real(str text, bool single, double *value_out);
/* String.trim(). */
str java_trim(str text);
/* String.length(), which counts UTF-16 units. */
int64_t java_length(str text);
/* The sign of String.compareTo(). */
int java_compare(str a, str b);

#endif
