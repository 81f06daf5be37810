#include "column/number.h"

#include <assert.h>
#include <math.h>

#include "base/real.h"

enum {
    LIMB_DIGITS = 9,
    LIMB = 1000000000,
    MAX_LIMBS = NUMBER_MAX_BYTES / 3 + 1,
};

void number_put_digits(uint64_t value, int width, struct escrow_buf *out)
{
    char text[20], *at = text + sizeof text;
    assert(width <= (int)sizeof text);
    for (; value || width > 0; value /= 10, width--)
        *--at = (char)('0' + value % 10);
    escrow_buf_add(out, (str){at, (size_t)(text + sizeof text - at)});
}

bool number_is_json(str text)
{
    size_t at = text.len && text.ptr[0] == '-';
    size_t count = digits_at(text, at);
    if (!count || (count > 1 && text.ptr[at] == '0'))
        return false;
    at += count;
    if (at < text.len && text.ptr[at] == '.') {
        if (!(count = digits_at(text, at + 1)))
            return false;
        at += 1 + count;
    }
    if (at + 1 < text.len && (text.ptr[at] == 'e' || text.ptr[at] == 'E')) {
        at += text.ptr[at + 1] == '-' || text.ptr[at + 1] == '+' ? 2 : 1;
        if (!(count = digits_at(text, at)))
            return false;
        at += count;
    }
    return at == text.len;
}

void number_put_mended(str text, struct escrow_buf *out)
{
    assert(text.ptr);
    if (str_starts(text, STR("-"))) {
        escrow_buf_add_char(out, '-');
        text = str_after(text, 1);
    }
    while (text.len > 1 && text.ptr[0] == '0' && is_digit(text.ptr[1]))
        text = str_after(text, 1);
    if (str_starts(text, STR(".")))
        escrow_buf_add_char(out, '0');
    escrow_buf_add(out, text);
}

/* Writes the magnitude's digits so that they stop at `end`; zero has none. */
static str magnitude(str unscaled, bool negative, char *end)
{
    uint32_t limbs[MAX_LIMBS];
    size_t count = 0;
    for (size_t at = 0; at < unscaled.len; at++) {
        /* The magnitude of a negative number is its complement plus one. */
        uint64_t carry = (unsigned char)unscaled.ptr[at] ^ (negative ? 255U : 0U);
        carry += negative && at + 1 == unscaled.len;
        for (size_t i = 0; i < count; i++) {
            carry += (uint64_t)limbs[i] << 8;
            limbs[i] = (uint32_t)(carry % LIMB);
            carry /= LIMB;
        }
        if (carry)
            limbs[count++] = (uint32_t)carry;
    }
    char *start = end;
    for (size_t i = 0; i < count; i++)
        for (int digit = 0; i + 1 < count ? digit < LIMB_DIGITS : limbs[i] > 0; digit++) {
            *--start = (char)('0' + limbs[i] % 10);
            limbs[i] /= 10;
        }
    return (str){start, (size_t)(end - start)};
}

static void put_zeros(int64_t count, struct escrow_buf *out)
{
    for (; count > 0; count--)
        escrow_buf_add_char(out, '0');
}

/* `digits` has no zero in front. */
static void put_with_point(bool negative, str digits, int64_t scale, struct escrow_buf *out)
{
    int64_t fraction = scale > 0 ? scale : 0, whole = (int64_t)digits.len - fraction;
    if (negative)
        escrow_buf_add_char(out, '-');
    if (whole > 0) {
        escrow_buf_add(out, (str){digits.ptr, (size_t)whole});
        put_zeros(-scale, out);
        digits = str_after(digits, (size_t)whole);
    } else {
        escrow_buf_add_char(out, '0');
    }
    if (fraction) {
        escrow_buf_add_char(out, '.');
        put_zeros(-whole, out);
        escrow_buf_add(out, digits);
    }
}

void number_put_scaled(str unscaled, bool is_signed, int64_t scale, struct escrow_buf *out)
{
    assert(unscaled.len <= NUMBER_MAX_BYTES);
    char text[MAX_LIMBS * LIMB_DIGITS];
    bool negative = is_signed && unscaled.len && (unsigned char)unscaled.ptr[0] >= 128;
    put_with_point(negative, magnitude(unscaled, negative, text + sizeof text), scale, out);
}

void number_put_real(double value, bool single, struct escrow_buf *out)
{
    char text[REAL_BYTES];
    str quote = isfinite(value) ? STR("") : STR("\"");
    escrow_buf_add(out, quote);
    escrow_buf_add(out, (str){text, real_text(value, single, REAL_FRACTION, text)});
    escrow_buf_add(out, quote);
}

/*
 * How many of an amount's digits are its fraction, or -1. Locales group by three or four digits,
 * with any mark, and have fractions of up to three after a point or a comma.
 */
static int scale_of(str amount)
{
    size_t last = amount.len;
    while (last && is_digit(amount.ptr[last - 1]))
        last--;
    size_t count = amount.len - last, first = digits_at(amount, 0);
    if (!last || (amount.ptr[last - 1] != '.' && amount.ptr[last - 1] != ','))
        return 0;
    if (count < 3)
        return (int)count;
    if (first + 1 < last)
        return amount.ptr[first] == amount.ptr[last - 1] ? 0 : (int)count;
    return amount.ptr[0] == '0' ? (int)count : -1;
}

bool number_put_money(struct column_type type, str text, struct escrow_buf *out)
{
    str amount = text;
    while (amount.len && !is_digit(amount.ptr[0]))
        amount = str_after(amount, 1);
    while (amount.len && !is_digit(amount.ptr[amount.len - 1]))
        amount.len--;
    char digits[20];
    size_t count = 0;
    for (size_t i = 0; i < amount.len; i++) {
        if (count == sizeof digits)
            return false;
        if (is_digit(amount.ptr[i]) && (count || amount.ptr[i] != '0'))
            digits[count++] = amount.ptr[i];
    }
    int scale = type.has_scale ? type.scale : scale_of(amount);
    if (!amount.len || scale < 0)
        return false;
    bool negative = memchr(text.ptr, '-', text.len) || text.ptr[0] == '(';
    put_with_point(negative, (str){digits, count}, scale, out);
    return true;
}
