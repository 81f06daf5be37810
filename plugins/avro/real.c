#include "avro/real.h"

#include <float.h>
#include <math.h>

enum {
    PLACES = 4,
    UNIT = 10000
};

/*
 * Prices and the like, without printf. A division of two exact numbers rounds as
 * strtod() does, and no two numbers of 15 digits are the same double.
 */
static bool put_short(const struct escrow_host *host, double value, struct escrow_buf *out)
{
    double size = fabs(value);
    int64_t units = size < 1e11 ? (int64_t)(size * UNIT + 0.5) : 0;
    if ((double)units / UNIT != size)
        return false;
    put(out, signbit(value) ? "-" : "");
    host->add_int(units / UNIT, out);
    host->add_int(UNIT + units % UNIT, out);
    out->ptr[out->len - PLACES - 1] = '.';
    for (int i = 1; i < PLACES && out->ptr[out->len - 1] == '0'; i++)
        out->len--;
    return true;
}

void real_put(const struct escrow_host *host, double value, bool is_float, struct escrow_buf *out)
{
    if (!isfinite(value)) {
        put(out, isnan(value) ? "\"NaN\"" : value < 0 ? "\"-Infinity\"" : "\"Infinity\"");
        return;
    }
    if (!is_float && put_short(host, value, out))
        return;
    char text[32];
    for (int digits = is_float ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if ((is_float ? (double)strtof(text, NULL) : strtod(text, NULL)) == value)
            break;
    }
    put(out, text);
    put(out, strpbrk(text, ".e") ? "" : ".0");
}
