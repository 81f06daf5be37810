/* Numbers as databases write them. What gives false has appended nothing that counts. */
#ifndef COLUMN_NUMBER_H
#define COLUMN_NUMBER_H

#include "column/column.h"

enum {
    NUMBER_MAX_BYTES = 1024
};

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline size_t digits_at(str text, size_t at)
{
    size_t end = at;
    while (end < text.len && is_digit(text.ptr[end]))
        end++;
    return end - at;
}

/* At least `width` digits, which is at most 20. */
void number_put_digits(uint64_t value, int width, struct escrow_buf *out);
bool number_is_json(str text);
/* Mends .5, -.5 and 007, which JSON does not allow. */
void number_put_mended(str text, struct escrow_buf *out);
/* The big-endian `unscaled`, of at most NUMBER_MAX_BYTES, times 10 to the -`scale`. */
void number_put_scaled(str unscaled, bool is_signed, int64_t scale, struct escrow_buf *out);
/* What is not finite is a string. */
void number_put_real(double value, bool single, struct escrow_buf *out);
/* Without the type's scale, false for an amount such as 1,234, whose mark may be either kind. */
bool number_put_money(struct column_type type, str text, struct escrow_buf *out);

#endif
