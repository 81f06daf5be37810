/* Java's operators: integers wrap, and a cast from a float or double saturates. */
#include <math.h>

#include "painless/runtime.h"

const char *pl_operator_name(enum pl_operator operation)
{
    static const char *const names[] = {"*", "/", "%", "+",  "-", "<<", ">>", ">>>", "&",
                                        "^", "|", "<", "<=", ">", ">=", "-",  "+",   "~"};
    return names[operation];
}

pl_type pl_promote(pl_type a, pl_type b)
{
    pl_type wider = a > b ? a : b;
    return wider > PL_INT ? wider : PL_INT;
}

static int64_t saturate(double real, int64_t least, int64_t most)
{
    return isnan(real)             ? 0
           : real <= (double)least ? least
           : real >= (double)most  ? most
                                   : (int64_t)real;
}

struct value pl_convert(struct value number, pl_type type)
{
    bool is_real = number.type >= VALUE_FLOAT;
    if (type == PL_DOUBLE)
        return pl_double(is_real ? number.real : (double)number.integer);
    if (type == PL_FLOAT)
        return value_real(VALUE_FLOAT, is_real ? (float)number.real : (float)number.integer);
    int64_t integer = !is_real          ? number.integer
                      : type == PL_LONG ? saturate(number.real, INT64_MIN, INT64_MAX)
                                        : saturate(number.real, INT32_MIN, INT32_MAX);
    return value_integer(type, type == PL_BYTE    ? (int8_t)integer
                               : type == PL_SHORT ? (int16_t)integer
                               : type == PL_CHAR  ? (uint16_t)integer
                               : type == PL_INT   ? (int32_t)integer
                                                  : integer);
}

static __attribute__((noreturn)) void refuse(struct pl_run *run, enum pl_operator operation,
                                             struct value a, struct value b)
{
    pl_throw(run, pl_is_null(a) || pl_is_null(b) ? PL_NULL_POINTER : PL_CLASS_CAST,
             "cannot apply [%s] to %s and %s", pl_operator_name(operation),
             pl_class_name(pl_class_of(run, a)), pl_class_name(pl_class_of(run, b)));
}

static uint64_t divide(struct pl_run *run, enum pl_operator operation, int64_t a, int64_t b)
{
    if (!b)
        pl_throw(run, PL_ARITHMETIC, "/ by zero");
    if (b == -1) /* which overflows in C for the least number */
        return operation == PL_DIVIDE ? -(uint64_t)a : 0;
    return (uint64_t)(operation == PL_DIVIDE ? a / b : a % b);
}

static uint64_t on_integers(struct pl_run *run, enum pl_operator operation, int64_t a, int64_t b,
                            bool is_long)
{
    uint64_t x = (uint64_t)a, y = (uint64_t)b, distance = y & (is_long ? 63 : 31);
    switch (operation) {
    case PL_MULTIPLY:
        return x * y;
    case PL_DIVIDE:
    case PL_REMAINDER:
        return divide(run, operation, a, b);
    case PL_ADD:
        return x + y;
    case PL_SUBTRACT:
        return x - y;
    case PL_SHIFT_LEFT:
        return x << distance;
    case PL_SHIFT_RIGHT:
        return (uint64_t)(a >> distance);
    case PL_SHIFT_UNSIGNED:
        return (is_long ? x : (uint32_t)x) >> distance;
    case PL_BIT_AND:
        return x & y;
    case PL_BIT_XOR:
        return x ^ y;
    case PL_BIT_OR:
        return x | y;
    case PL_NEGATE:
        return -x;
    case PL_COMPLEMENT:
        return ~x;
    default:
        return x;
    }
}

/* A double has room to do this exactly enough for floats too, which are rounded afterwards. */
static double on_reals(enum pl_operator operation, double a, double b)
{
    switch (operation) {
    case PL_MULTIPLY:
        return a * b;
    case PL_DIVIDE:
        return a / b;
    case PL_REMAINDER:
        return fmod(a, b);
    case PL_ADD:
        return a + b;
    case PL_SUBTRACT:
        return a - b;
    case PL_NEGATE:
        return -a;
    default:
        return a;
    }
}

static bool is_ordered(enum pl_operator operation, bool less, bool equal, bool more)
{
    return operation == PL_LESS      ? less
           : operation == PL_AT_MOST ? less || equal
           : operation == PL_MORE    ? more
                                     : more || equal;
}

/* An operator with one operand takes it twice. */
struct value pl_operate(struct pl_run *run, enum pl_operator operation, struct value a,
                        struct value b)
{
    bool on_bits = operation >= PL_BIT_AND && operation <= PL_BIT_OR;
    bool shifts = operation >= PL_SHIFT_LEFT && operation <= PL_SHIFT_UNSIGNED;
    bool orders = operation >= PL_LESS && operation <= PL_AT_LEAST;
    if (!pl_is_numeric(a.type) || !pl_is_numeric(b.type)) {
        if (operation == PL_ADD && (a.type == VALUE_STRING || b.type == VALUE_STRING))
            return pl_concat(run, (struct value[]){a, b}, 2);
        if (!on_bits || a.type != VALUE_BOOL || b.type != VALUE_BOOL)
            refuse(run, operation, a, b);
        return pl_bool(on_integers(run, operation, a.integer, b.integer, false));
    }
    pl_type type = pl_promote(a.type, b.type);
    if (type <= PL_LONG) {
        int64_t x = a.integer, y = b.integer;
        if (orders)
            return pl_bool(is_ordered(operation, x < y, x == y, x > y));
        bool is_long = (shifts ? a.type : type) == PL_LONG;
        int64_t result = (int64_t)on_integers(run, operation, x, y, is_long);
        return is_long ? pl_long(result) : pl_int(result);
    }
    if (on_bits || shifts || operation == PL_COMPLEMENT)
        refuse(run, operation, a, b);
    double x = pl_convert(a, type).real, y = pl_convert(b, type).real;
    if (orders)
        return pl_bool(is_ordered(operation, x < y, x == y, x > y));
    return pl_convert(pl_double(on_reals(operation, x, y)), type);
}

bool pl_same(struct pl_run *run, struct value a, struct value b)
{
    if (!pl_is_numeric(a.type) || !pl_is_numeric(b.type))
        return pl_equals(run, a, b);
    pl_type type = pl_promote(a.type, b.type);
    return type <= PL_LONG ? a.integer == b.integer
                           : pl_convert(a, type).real == pl_convert(b, type).real;
}
