#include "common/number.h"

#include <math.h>

#include "common/java.h"

bool number_add_whole(str text, int64_t most, struct escrow_buf *out)
{
    int64_t value;
    if (!java_parse_long(text, 10, &value) || value > most || value < -most - 1)
        return false;
    host->add_int(value, out);
    return true;
}

bool number_add_real(str text, bool single, struct escrow_buf *out)
{
    double value;
    if (!java_parse_real(text, single, &value))
        return false;
    str quote = isfinite(value) ? ESCROW_NONE : ESCROW_STR("\"");
    escrow_buf_add(out, quote);
    java_add_real(value, single, out);
    escrow_buf_add(out, quote);
    return true;
}
