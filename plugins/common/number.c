#include "common/number.h"

#include <math.h>

#include "common/java.h"

bool number_parse(str text, enum number_type type, struct number *number_out)
{
    *number_out = (struct number){.type = type};
    if (type >= NUMBER_FLOAT)
        return java_parse_real(text, type == NUMBER_FLOAT, &number_out->real);
    return java_parse_long(text, 10, &number_out->whole) &&
           (type == NUMBER_LONG || number_out->whole == (int32_t)number_out->whole);
}

void number_add(struct number number, struct escrow_buf *out)
{
    if (number.type < NUMBER_FLOAT) {
        host->add_int(number.whole, out);
        return;
    }
    str quote = isfinite(number.real) ? ESCROW_NONE : ESCROW_STR("\"");
    escrow_buf_add(out, quote);
    java_add_real(number.real, number.type == NUMBER_FLOAT, out);
    escrow_buf_add(out, quote);
}

int number_set(struct escrow_change *change, str path, struct number number,
               struct escrow_buf *scratch, struct escrow_err *err)
{
    if (number.type == NUMBER_LONG)
        return host->set_long(change, path, number.whole, err);
    if (number.type == NUMBER_FLOAT)
        return host->set_float(change, path, (float)number.real, err);
    scratch->len = 0;
    number_add(number, scratch);
    return host->set(change, path, escrow_buf_str(scratch), err);
}
