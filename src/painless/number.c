/* The boxes of numbers, booleans and characters, and Math. */
#include <ctype.h>
#include <float.h>
#include <math.h>
#include <unicase.h>
#include <unictype.h>

#include "base/clock.h"
#include "painless/method.h"

static bool is_radix(int64_t radix)
{
    return radix >= 2 && radix <= 36;
}

/* Character.digit(). */
static int digit_of(uint32_t code, int64_t radix)
{
    uint32_t letter = (code >= 0xff21 && code <= 0xff5a ? code - 0xfee0 : code) | 0x20;
    int digit = code - '0' < 10                  ? (int)(code - '0')
                : letter >= 'a' && letter <= 'z' ? (int)(letter - 'a' + 10)
                                                 : uc_decimal_value(code);
    return is_radix(radix) && digit < radix ? digit : -1;
}

static bool parse_digits(str digits, int radix, uint64_t *value_out)
{
    bool valid = digits.len;
    for (*value_out = 0; valid && digits.len;) {
        int digit = digit_of(pl_take_code(&digits), radix);
        valid = digit >= 0 && !__builtin_mul_overflow(*value_out, radix, value_out) &&
                !__builtin_add_overflow(*value_out, digit, value_out);
    }
    return valid;
}

static bool has_sign(str text)
{
    return text.len && (text.ptr[0] == '-' || text.ptr[0] == '+');
}

static bool signed_within(uint64_t size, bool negative, int64_t least, int64_t most,
                          int64_t *value_out)
{
    *value_out = (int64_t)(negative ? -size : size);
    return size <= (negative ? -(uint64_t)least : (uint64_t)most);
}

bool pl_parse_integer(str text, int radix, int64_t least, int64_t most, int64_t *value_out)
{
    uint64_t size;
    return parse_digits(str_after(text, has_sign(text)), radix, &size) &&
           signed_within(size, text.ptr[0] == '-', least, most, value_out);
}

static int64_t most_of(int type)
{
    return type == PL_BYTE    ? INT8_MAX
           : type == PL_SHORT ? INT16_MAX
           : type == PL_INT   ? INT32_MAX
                              : INT64_MAX;
}

static __attribute__((noreturn)) void refuse_number(struct pl_run *run, struct value text,
                                                    int radix)
{
    if (pl_is_null(text))
        pl_throw(run, PL_NUMBER_FORMAT, "Cannot parse null string");
    if (radix == 10)
        pl_throw(run, PL_NUMBER_FORMAT, "For input string: \"%.*s\"", STR_ARG(value_text(text)));
    pl_throw(run, PL_NUMBER_FORMAT, "For input string: \"%.*s\" under radix %d",
             STR_ARG(value_text(text)), radix);
}

/* From here on, a variant that is a type is that of the result. */

NATIVE(parse_integer)
{
    int radix = count > 1 ? (int)args[1].integer : 10;
    int64_t value;
    pl_spend_bytes(run, args[0].len);
    if (pl_is_null(args[0]) || !pl_parse_integer(value_text(args[0]), radix, -most_of(variant) - 1,
                                                 most_of(variant), &value))
        refuse_number(run, args[0], radix);
    return value_integer(variant, value);
}

NATIVE(parse_unsigned)
{
    int radix = count > 1 ? (int)args[1].integer : 10;
    str text = value_text(args[0]);
    uint64_t value;
    pl_spend_bytes(run, text.len);
    if (pl_is_null(args[0]) ||
        !parse_digits(str_after(text, str_starts(text, STR("+"))), radix, &value) ||
        (variant == PL_INT && value > UINT32_MAX))
        refuse_number(run, args[0], radix);
    return pl_convert(pl_long((int64_t)value), (pl_type)variant);
}

NATIVE(decode)
{
    str text = value_text(args[0]), digits = str_after(text, has_sign(text));
    size_t prefix = str_starts(digits, STR("0x")) || str_starts(digits, STR("0X"))     ? 2
                    : digits.len > 1 && (digits.ptr[0] == '#' || digits.ptr[0] == '0') ? 1
                                                                                       : 0;
    int radix = !prefix ? 10 : prefix == 1 && digits.ptr[0] == '0' ? 8 : 16;
    uint64_t size;
    int64_t value;
    pl_spend_bytes(run, text.len);
    digits = str_after(digits, prefix);
    if (!parse_digits(digits, radix, &size) ||
        !signed_within(size, text.ptr[0] == '-', -most_of(variant) - 1, most_of(variant), &value))
        refuse_number(run, value_string(digits), radix);
    return value_integer(variant, value);
}

NATIVE(parse_real)
{
    struct buf *copy = &run->tree->scratch;
    copy->len = 0;
    buf_add(copy, value_text(args[0]));
    pl_spend(run, copy->len);
    while (copy->len && (unsigned char)copy->ptr[copy->len - 1] <= ' ')
        copy->len--;
    const char *start = buf_text(copy), *end = start + copy->len;
    while (start < end && (unsigned char)*start <= ' ')
        start++;
    if (start == end)
        pl_throw(run, PL_NUMBER_FORMAT, "empty String");
    const char *body = start + (*start == '-' || *start == '+');
    /* C also takes "inf", and a hexadecimal number without an exponent. */
    bool is_word = strcmp(body, "NaN") == 0 || strcmp(body, "Infinity") == 0;
    bool is_number = (isdigit((unsigned char)*body) || *body == '.') &&
                     (body[0] != '0' || (body[1] | 0x20) != 'x' || strpbrk(body, "pP"));
    char *stop;
    double real = variant == PL_FLOAT ? strtof(start, &stop) : strtod(start, &stop);
    if (!(is_word || is_number) || stop <= body ||
        stop + (stop < end && strchr("fFdD", *stop) && !is_word) != end)
        refuse_number(run, value_string((str){start, (size_t)(end - start)}), 10);
    return value_real(variant, real);
}

NATIVE(parse_boolean)
{
    return pl_bool(args[0].len == 4 && strncasecmp(args[0].text, "true", 4) == 0);
}

static struct value digits_in(struct pl_run *run, uint64_t size, bool negative, int64_t radix)
{
    char *end = pl_alloc_bytes(run, 65) + 65, *at = end;
    uint64_t base = is_radix(radix) ? (uint64_t)radix : 10;
    do
        *--at = "0123456789abcdefghijklmnopqrstuvwxyz"[size % base];
    while (size /= base);
    if (negative)
        *--at = '-';
    return pl_string((str){at, (size_t)(end - at)});
}

static uint64_t unsigned_of(struct value number)
{
    return number.type == VALUE_LONG ? (uint64_t)number.integer : (uint32_t)number.integer;
}

NATIVE(to_signed_string)
{
    uint64_t bits = (uint64_t)args[0].integer;
    return digits_in(run, args[0].integer < 0 ? -bits : bits, args[0].integer < 0, args[1].integer);
}

/* The variant is the radix. */
NATIVE(to_unsigned_string)
{
    return digits_in(run, unsigned_of(args[0]), false, count > 1 ? args[1].integer : variant);
}

NATIVE(same)
{
    return args[0];
}

NATIVE(convert)
{
    if (args[0].type != VALUE_BIG)
        return pl_convert(args[0], (pl_type)variant);
    if (variant >= PL_FLOAT)
        return parse_real(run, args, 1, variant);
    uint64_t low_bits = 0;
    pl_spend_bytes(run, args[0].len);
    for (size_t i = args[0].text[0] == '-'; i < args[0].len; i++)
        low_bits = low_bits * 10 + (uint64_t)(args[0].text[i] - '0');
    return pl_convert(pl_long((int64_t)(args[0].text[0] == '-' ? -low_bits : low_bits)),
                      (pl_type)variant);
}

NATIVE(greatest)
{
    return variant >= PL_FLOAT ? value_real(variant, variant == PL_FLOAT ? FLT_MAX : DBL_MAX)
                               : value_integer(variant, most_of(variant));
}

NATIVE(least)
{
    return variant >= PL_FLOAT
               ? value_real(variant, variant == PL_FLOAT ? FLT_TRUE_MIN : DBL_TRUE_MIN)
               : value_integer(variant, -most_of(variant) - 1);
}

NATIVE(truth)
{
    return pl_bool(variant);
}

enum integer_function {
    BIT_COUNT,
    LEADING_ZEROS,
    TRAILING_ZEROS,
    SIGN,
    UNSIGNED
};

NATIVE(on_integer)
{
    uint64_t bits = unsigned_of(args[0]);
    int width = args[0].type == VALUE_LONG ? 64 : 32;
    switch (variant) {
    case BIT_COUNT:
        return pl_int(__builtin_popcountll(bits));
    case LEADING_ZEROS:
        return pl_int(bits ? __builtin_clzll(bits) - (64 - width) : width);
    case TRAILING_ZEROS:
        return pl_int(bits ? __builtin_ctzll(bits) : width);
    case SIGN:
        return pl_int((args[0].integer > 0) - (args[0].integer < 0));
    default:
        return pl_long((int64_t)bits);
    }
}

NATIVE(sum)
{
    return pl_operate(run, PL_ADD, args[0], args[1]);
}

NATIVE(from_bits)
{
    float single;
    memcpy(&single, &(int32_t){(int32_t)args[0].integer}, sizeof single);
    return variant == PL_FLOAT ? value_real(VALUE_FLOAT, single)
                               : value_integer(VALUE_DOUBLE, args[0].integer);
}

enum real_test {
    IS_NAN,
    IS_INFINITE,
    IS_FINITE
};

NATIVE(test_real)
{
    double real = args[0].real;
    return pl_bool(variant == IS_NAN      ? isnan(real)
                   : variant == IS_FINITE ? isfinite(real)
                                          : isinf(real));
}

/* ---- Math ---- */

enum real_constant {
    E,
    PI,
    NOT_A_NUMBER,
    ABOVE_ALL,
    BELOW_ALL
};

NATIVE(real_constant)
{
    static const double constants[] = {M_E, M_PI, NAN, INFINITY, -INFINITY};
    return pl_double(constants[variant]);
}

static double sign_of(double x)
{
    return x > 0 ? 1 : x < 0 ? -1 : x;
}

static double to_degrees(double x)
{
    return x * (180 / M_PI);
}

static double to_radians(double x)
{
    return x * (M_PI / 180);
}

#define REAL_FUNCTIONS(X)                                                                          \
    X(abs, fabs), X(acos, acos), X(asin, asin), X(atan, atan), X(cbrt, cbrt), X(ceil, ceil),       \
        X(cos, cos), X(cosh, cosh), X(exp, exp), X(expm1, expm1), X(floor, floor), X(log, log),    \
        X(log10, log10), X(log1p, log1p), X(rint, rint), X(signum, sign_of), X(sin, sin),          \
        X(sinh, sinh), X(sqrt, sqrt), X(tan, tan), X(tanh, tanh), X(toDegrees, to_degrees),        \
        X(toRadians, to_radians)
#define AS_VARIANT(name, function) MATH_##name
#define AS_FUNCTION(name, function) function
#define AS_ROW(name, function) ROW_OF("static double " #name "(double)", on_real, MATH_##name)

enum real_function {
    REAL_FUNCTIONS(AS_VARIANT),
    POWER,
    ANGLE,
    HYPOTENUSE,
    COPY_SIGN
};

NATIVE(on_real)
{
    static double (*const functions[])(double) = {REAL_FUNCTIONS(AS_FUNCTION)};
    double x = args[0].real, y = args[count - 1].real;
    switch (variant) {
    case POWER:
        return pl_double(fabs(x) == 1 && !isfinite(y) ? NAN : pow(x, y));
    case ANGLE:
        return pl_double(atan2(x, y));
    case HYPOTENUSE:
        return pl_double(hypot(x, y));
    case COPY_SIGN:
        return pl_double(copysign(x, y));
    default:
        return pl_double(functions[variant](x));
    }
}

struct value pl_extreme(struct pl_run *run, struct value a, struct value b, bool greater)
{
    if (a.type >= VALUE_FLOAT && (isnan(a.real) || isnan(b.real)))
        return value_real(a.type, NAN);
    return (pl_compare(run, a, b) < 0) == greater ? b : a;
}

NATIVE(extreme)
{
    return pl_extreme(run, args[0], args[1], variant);
}

NATIVE(round_real)
{
    double below = floor(args[0].real);
    return pl_convert(pl_double(below + (args[0].real - below >= 0.5)), PL_LONG);
}

NATIVE(current_millis)
{
    run->lasting->host->reads_clock(run->subject->self);
    return pl_long(clock_wall_ms());
}

/* ---- Character ---- */

enum character_test {
    IS_ALPHABETIC,
    IS_CONTROL,
    IS_DIGIT,
    IS_LETTER,
    IS_LETTER_OR_DIGIT,
    IS_LOWER,
    IS_SPACE,
    IS_UPPER,
    IS_WHITE
};

static bool character_is(uint32_t code, int test)
{
    switch (test) {
    case IS_ALPHABETIC:
        return uc_is_property_alphabetic(code);
    case IS_CONTROL:
        return code < 0x20 || (code >= 0x7f && code < 0xa0);
    case IS_DIGIT:
        return uc_is_general_category_withtable(code, UC_CATEGORY_MASK_Nd);
    case IS_LETTER:
        return uc_is_general_category_withtable(code, UC_CATEGORY_MASK_L);
    case IS_LETTER_OR_DIGIT:
        return character_is(code, IS_LETTER) || character_is(code, IS_DIGIT);
    case IS_LOWER:
        return uc_is_property_lowercase(code);
    case IS_SPACE:
        return uc_is_general_category_withtable(code, UC_CATEGORY_MASK_Z);
    case IS_UPPER:
        return uc_is_property_uppercase(code);
    default:
        return uc_is_c_whitespace(code) || (code >= 0x1c && code <= 0x1f) ||
               (character_is(code, IS_SPACE) && code != 0xa0 && code != 0x2007 && code != 0x202f);
    }
}

NATIVE(test_character)
{
    return pl_bool(character_is((uint32_t)args[0].integer, variant));
}

NATIVE(change_character)
{
    uint32_t code = (uint32_t)args[0].integer;
    return value_integer(VALUE_CHAR, variant ? uc_toupper(code) : uc_tolower(code));
}

NATIVE(digit)
{
    return pl_int(digit_of((uint32_t)args[0].integer, args[1].integer));
}

NATIVE(numeric_value)
{
    int value = digit_of((uint32_t)args[0].integer, 36);
    uc_fraction_t fraction = uc_numeric_value((uint32_t)args[0].integer);
    return pl_int(value >= 0 || !fraction.denominator                    ? value
                  : fraction.denominator == 1 && fraction.numerator >= 0 ? fraction.numerator
                                                                         : -2);
}

NATIVE(for_digit)
{
    int64_t value = args[0].integer, radix = args[1].integer;
    return value_integer(VALUE_CHAR, is_radix(radix) && value >= 0 && value < radix
                                         ? digits_in(run, (uint64_t)value, false, radix).text[0]
                                         : 0);
}

#define INTEGER_ROWS(type, Type, Box, id)                                                          \
    ROW_OF("static " #type " MAX_VALUE", greatest, id),                                            \
        ROW_OF("static " #type " MIN_VALUE", least, id),                                           \
        ROW_OF("static " #Box " decode(String)", decode, id),                                      \
        ROW_OF("static " #type " parse" #Type "(String?)", parse_integer, id),                     \
        ROW_OF("static " #type " parse" #Type "(String?, int)", parse_integer, id),                \
        ROW("static " #Box " valueOf(" #type ")", same),                                           \
        ROW_OF("static " #Box " valueOf(String?, int)", parse_integer, id)

#define WIDE_INTEGER_ROWS(type, Type, id)                                                          \
    ROW_OF("static int bitCount(" #type ")", on_integer, BIT_COUNT),                               \
        ROW_OF("static " #type " max(" #type ", " #type ")", extreme, true),                       \
        ROW_OF("static " #type " min(" #type ", " #type ")", extreme, false),                      \
        ROW_OF("static int numberOfLeadingZeros(" #type ")", on_integer, LEADING_ZEROS),           \
        ROW_OF("static int numberOfTrailingZeros(" #type ")", on_integer, TRAILING_ZEROS),         \
        ROW_OF("static " #type " parseUnsigned" #Type "(String?)", parse_unsigned, id),            \
        ROW_OF("static " #type " parseUnsigned" #Type "(String?, int)", parse_unsigned, id),       \
        ROW_OF("static int signum(" #type ")", on_integer, SIGN),                                  \
        ROW("static " #type " sum(" #type ", " #type ")", sum),                                    \
        ROW_OF("static String toBinaryString(" #type ")", to_unsigned_string, 2),                  \
        ROW_OF("static String toHexString(" #type ")", to_unsigned_string, 16),                    \
        ROW_OF("static String toOctalString(" #type ")", to_unsigned_string, 8),                   \
        ROW("static String toString(" #type ", int)", to_signed_string),                           \
        ROW_OF("static String toUnsignedString(" #type ")", to_unsigned_string, 10),               \
        ROW("static String toUnsignedString(" #type ", int)", to_unsigned_string)

#define REAL_ROWS(type, Type, id)                                                                  \
    ROW_OF("static " #type " MAX_VALUE", greatest, id),                                            \
        ROW_OF("static " #type " MIN_VALUE", least, id),                                           \
        ROW_OF("static boolean isFinite(" #type ")", test_real, IS_FINITE),                        \
        ROW_OF("boolean isInfinite()", test_real, IS_INFINITE),                                    \
        ROW_OF("static boolean isInfinite(" #type ")", test_real, IS_INFINITE),                    \
        ROW_OF("boolean isNaN()", test_real, IS_NAN),                                              \
        ROW_OF("static boolean isNaN(" #type ")", test_real, IS_NAN),                              \
        ROW_OF("static " #type " max(" #type ", " #type ")", extreme, true),                       \
        ROW_OF("static " #type " min(" #type ", " #type ")", extreme, false),                      \
        ROW_OF("static " #type " parse" #Type "(String)", parse_real, id),                         \
        ROW("static " #type " sum(" #type ", " #type ")", sum),                                    \
        ROW("static " #Type " valueOf(" #type ")", same)

const struct pl_method pl_number_methods[] = {
    OWNER(PL_NUMBER),
    ROW_OF("byte byteValue()", convert, PL_BYTE),
    ROW_OF("double doubleValue()", convert, PL_DOUBLE),
    ROW_OF("float floatValue()", convert, PL_FLOAT),
    ROW_OF("int intValue()", convert, PL_INT),
    ROW_OF("long longValue()", convert, PL_LONG),
    ROW_OF("short shortValue()", convert, PL_SHORT),

    OWNER(PL_BOXED_BYTE),
    INTEGER_ROWS(byte, Byte, Byte, PL_BYTE),
    OWNER(PL_BOXED_SHORT),
    INTEGER_ROWS(short, Short, Short, PL_SHORT),
    OWNER(PL_BOXED_INT),
    INTEGER_ROWS(int, Int, Integer, PL_INT),
    WIDE_INTEGER_ROWS(int, Int, PL_INT),
    ROW_OF("static long toUnsignedLong(int)", on_integer, UNSIGNED),
    OWNER(PL_BOXED_LONG),
    INTEGER_ROWS(long, Long, Long, PL_LONG),
    WIDE_INTEGER_ROWS(long, Long, PL_LONG),
    OWNER(PL_BOXED_FLOAT),
    REAL_ROWS(float, Float, PL_FLOAT),
    ROW_OF("static float intBitsToFloat(int)", from_bits, PL_FLOAT),
    OWNER(PL_BOXED_DOUBLE),
    ROW_OF("static double longBitsToDouble(long)", from_bits, PL_DOUBLE),
    REAL_ROWS(double, Double, PL_DOUBLE),
    ROW_OF("static double NaN", real_constant, NOT_A_NUMBER),
    ROW_OF("static double NEGATIVE_INFINITY", real_constant, BELOW_ALL),
    ROW_OF("static double POSITIVE_INFINITY", real_constant, ABOVE_ALL),

    OWNER(PL_BOXED_BOOLEAN),
    ROW_OF("static Boolean FALSE", truth, false),
    ROW_OF("static Boolean TRUE", truth, true),
    ROW("boolean booleanValue()", same),
    ROW("static boolean parseBoolean(String?)", parse_boolean),
    ROW("static Boolean valueOf(boolean)", same),

    OWNER(PL_BOXED_CHAR),
    ROW("char charValue()", same),
    ROW("static int digit(int, int)", digit),
    ROW("static char forDigit(int, int)", for_digit),
    ROW("static int getNumericValue(int)", numeric_value),
    ROW_OF("static boolean isAlphabetic(int)", test_character, IS_ALPHABETIC),
    ROW_OF("static boolean isDigit(int)", test_character, IS_DIGIT),
    ROW_OF("static boolean isISOControl(int)", test_character, IS_CONTROL),
    ROW_OF("static boolean isLetter(int)", test_character, IS_LETTER),
    ROW_OF("static boolean isLetterOrDigit(int)", test_character, IS_LETTER_OR_DIGIT),
    ROW_OF("static boolean isLowerCase(int)", test_character, IS_LOWER),
    ROW_OF("static boolean isSpaceChar(int)", test_character, IS_SPACE),
    ROW_OF("static boolean isUpperCase(int)", test_character, IS_UPPER),
    ROW_OF("static boolean isWhitespace(int)", test_character, IS_WHITE),
    ROW_OF("static char toLowerCase(char)", change_character, false),
    ROW_OF("static char toUpperCase(char)", change_character, true),
    ROW("static Character valueOf(char)", same),

    OWNER(PL_MATH),
    ROW_OF("static double E", real_constant, E),
    ROW_OF("static double PI", real_constant, PI),
    REAL_FUNCTIONS(AS_ROW),
    ROW_OF("static double atan2(double, double)", on_real, ANGLE),
    ROW_OF("static double copySign(double, double)", on_real, COPY_SIGN),
    ROW_OF("static double hypot(double, double)", on_real, HYPOTENUSE),
    ROW_OF("static double max(double, double)", extreme, true),
    ROW_OF("static double min(double, double)", extreme, false),
    ROW_OF("static double pow(double, double)", on_real, POWER),
    ROW("static long round(double)", round_real),

    OWNER(PL_SYSTEM),
    ROW("static long currentTimeMillis()", current_millis),
    LAST_ROW,
};
