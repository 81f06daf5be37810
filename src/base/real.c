#include "base/real.h"

#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SHORT_PLACES = 4,
    SHORT_UNIT = 10000
};

static void drop_zeros(char *digits, size_t count)
{
    while (count > 1 && digits[count - 1] == '0')
        count--;
    digits[count] = '\0';
}

/* Takes the digits out of what "%e" printed, and gives its exponent. */
static int split(char *printed)
{
    char *end = strchr(printed, 'e');
    int exponent = (int)strtol(end + 1, NULL, 10);
    size_t fraction = printed[1] == '.' ? (size_t)(end - printed) - 2 : 0;
    memmove(printed + 1, printed + 2, fraction);
    drop_zeros(printed, fraction + 1);
    return exponent;
}

int real_digits(double value, int count, char digits_out[REAL_BYTES])
{
    snprintf(digits_out, REAL_BYTES, "%.*e", count - 1, fabs(value));
    return split(digits_out);
}

/*
 * Prices and the like, without printf. A division of two exact numbers rounds as strtod() does, and
 * no two numbers of 15 digits are the same double.
 */
static bool short_digits(double size, char *digits_out, int *exponent_out)
{
    uint64_t units = size < 1e11 ? (uint64_t)(size * SHORT_UNIT + 0.5) : 0;
    if (!units || (double)units / SHORT_UNIT != size)
        return false;
    int count = 0;
    for (uint64_t rest = units; rest; rest /= 10)
        count++;
    for (int i = count - 1; i >= 0; i--, units /= 10)
        digits_out[i] = (char)('0' + units % 10);
    drop_zeros(digits_out, (size_t)count);
    *exponent_out = count - 1 - SHORT_PLACES;
    return true;
}

static bool reads_as(const char *printed, double size, bool single)
{
    return (single ? strtof(printed, NULL) : strtod(printed, NULL)) == size;
}

static int fewest_digits(double size, bool single, char digits_out[REAL_BYTES])
{
    int exponent;
    if (!single && short_digits(size, digits_out, &exponent))
        return exponent;
    int count = size < (single ? FLT_MIN : DBL_MIN) ? 2 : single ? FLT_DIG : DBL_DIG;
    /* Twice as many numbers round to a power of two from above as from below. */
    bool is_lopsided = frexp(size, &exponent) == 0.5;
    long double middle = size + (long double)size * (single ? FLT_EPSILON : DBL_EPSILON) / 8;
    for (;; count++) {
        snprintf(digits_out, REAL_BYTES, "%.*e", count - 1, size);
        if (count == DBL_DECIMAL_DIG || reads_as(digits_out, size, single))
            break;
        if (is_lopsided && snprintf(digits_out, REAL_BYTES, "%.*Le", count - 1, middle) > 0 &&
            reads_as(digits_out, size, single))
            break;
    }
    return split(digits_out);
}

size_t real_text(double value, bool single, enum real_style style, char text_out[REAL_BYTES])
{
    char digits[REAL_BYTES], *to = text_out;
    if (!isnan(value) && signbit(value))
        *to++ = '-';
    if (!isfinite(value))
        return (size_t)(stpcpy(to, isnan(value) ? "NaN" : "Infinity") - text_out);

    int exponent = fewest_digits(fabs(value), single, digits), count = (int)strlen(digits);
    int precision = single ? FLT_DIG : DBL_DIG;
    bool is_plain = style == REAL_JAVA
                        ? exponent >= -3 && exponent < 7
                        : exponent >= -4 && exponent < (count > precision ? count : precision);
    bool needs_fraction = style == REAL_JAVA || (style == REAL_FRACTION && is_plain);
    int units = is_plain ? exponent : 0; /* the index of the digit before the point */
    for (int i = units < 0 ? units : 0; i < count || i <= units + needs_fraction; i++) {
        if (i == units + 1)
            *to++ = '.';
        *to++ = (char)(i >= 0 && i < count ? digits[i] : '0');
    }
    *to = '\0';
    if (!is_plain)
        to += snprintf(to, sizeof "e-308", style == REAL_JAVA ? "E%d" : "e%+03d", exponent % 1000);
    return (size_t)(to - text_out);
}
