/* String.format(). */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#include "base/real.h"
#include "painless/method.h"

enum {
    MAX_WIDTH = 1000000
};

/* %[index$][flags][width][.precision]conversion */
struct spec {
    int index, width, precision; /* -1 when absent */
    str flags;
    char conversion; /* in lower case; 0 when the format ends early */
    bool upper;
};

static int take_number(str *rest)
{
    int number = -1;
    for (; rest->len && isdigit((unsigned char)rest->ptr[0]); *rest = str_after(*rest, 1))
        if (number < MAX_WIDTH)
            number = (number < 0 ? 0 : number * 10) + (rest->ptr[0] - '0');
    return number;
}

static bool is_flag(char c)
{
    return c && strchr("-#+ 0,(<", c);
}

/* After the percent sign. */
static struct spec take_spec(str *rest)
{
    str ahead = *rest;
    struct spec spec = {.index = take_number(&ahead), .precision = -1};
    if (spec.index > 0 && str_starts(ahead, STR("$")))
        *rest = str_after(ahead, 1);
    else
        spec.index = -1;
    spec.flags.ptr = rest->ptr;
    for (; rest->ptr && rest->len && is_flag(rest->ptr[0]); spec.flags.len++)
        *rest = str_after(*rest, 1);
    spec.width = take_number(rest);
    if (str_starts(*rest, STR("."))) {
        *rest = str_after(*rest, 1);
        spec.precision = take_number(rest);
    }
    if (rest->len) {
        uint32_t letter = pl_take_code(rest);
        spec.conversion = (char)(letter < 128 ? tolower((int)letter) : '?');
        spec.upper = letter != (unsigned char)spec.conversion;
    }
    return spec;
}

static bool has_flag(const struct spec *spec, char flag)
{
    return memchr(spec->flags.ptr, flag, spec->flags.len);
}

static const char *lacks_in_format(str format)
{
    for (str_cut(&format, '%'); format.len; str_cut(&format, '%')) {
        struct spec spec = take_spec(&format);
        if (spec.conversion && strchr("aght", spec.conversion))
            return "the conversions %a, %g, %h and %t";
        if (has_flag(&spec, '#') || has_flag(&spec, '(') || has_flag(&spec, '<'))
            return "the flags #, ( and <";
    }
    return NULL;
}

static __attribute__((noreturn)) void refuse(struct pl_run *run, const struct spec *spec,
                                             struct value value)
{
    enum pl_class class = pl_class_of(run, value);
    pl_throw(run, PL_ILLEGAL_ARGUMENT, "%c != %s.%s", spec->conversion, pl_class_package(class),
             pl_class_name(class));
}

static void add_repeated(struct pl_run *run, struct pl_text *text, char c, int64_t count)
{
    for (; count > 0; count--, pl_spend(run, 1))
        pl_text_add(run, text, (str){&c, 1});
}

/* `digits` have no sign. */
static struct value dress_number(struct pl_run *run, const struct spec *spec, bool negative,
                                 str digits)
{
    struct pl_text text = {0};
    str sign = negative              ? STR("-")
               : has_flag(spec, '+') ? STR("+")
               : has_flag(spec, ' ') ? STR(" ")
                                     : STR("");
    bool is_finite = digits.ptr[0] != 'I';
    const char *point = memchr(digits.ptr, '.', digits.len);
    size_t whole = point ? (size_t)(point - digits.ptr) : digits.len;
    size_t commas = has_flag(spec, ',') && is_finite ? (whole - 1) / 3 : 0;
    pl_text_add(run, &text, sign);
    if (has_flag(spec, '0') && is_finite)
        add_repeated(run, &text, '0', spec->width - (int64_t)(sign.len + digits.len + commas));
    for (size_t i = 0; i < digits.len; i++) {
        if (commas && i && i < whole && (whole - i) % 3 == 0)
            pl_text_add(run, &text, STR(","));
        pl_text_add(run, &text, (str){digits.ptr + i, 1});
    }
    return pl_text_value(&text);
}

static struct value format_integer(struct pl_run *run, const struct spec *spec, struct value value)
{
    static const uint64_t masks[] = {[VALUE_BYTE] = UINT8_MAX,
                                     [VALUE_SHORT] = UINT16_MAX,
                                     [VALUE_INT] = UINT32_MAX,
                                     [VALUE_LONG] = UINT64_MAX};
    if (value.type == VALUE_BIG && spec->conversion == 'd')
        return dress_number(run, spec, value.text[0] == '-',
                            str_after(value_text(value), value.text[0] == '-'));
    if (value.type >= COUNT_OF(masks) || !masks[value.type])
        refuse(run, spec, value);
    char digits[32];
    uint64_t bits = (uint64_t)value.integer;
    bool negative = spec->conversion == 'd' && value.integer < 0;
    if (spec->conversion == 'd')
        snprintf(digits, sizeof digits, "%" PRIu64, negative ? -bits : bits);
    else
        snprintf(digits, sizeof digits, spec->conversion == 'x' ? "%" PRIx64 : "%" PRIo64,
                 bits & masks[value.type]);
    return dress_number(run, spec, negative, str_of(digits));
}

/* Keeps `count` digits, rounding half up. True if that carried into a new first digit. */
static bool round_digits(char *digits, int count)
{
    if (count < 0 || (size_t)count >= strlen(digits)) {
        digits[count < 0 ? 0 : strlen(digits)] = '\0';
        return false;
    }
    bool carries = digits[count] >= '5';
    while (carries && count && digits[count - 1] == '9')
        count--;
    digits[count] = '\0';
    if (carries && count)
        digits[count - 1]++;
    else if (carries)
        memcpy(digits, "1", 2);
    return carries && !count;
}

/* Java rounds the digits of Double.toString(), where C would round the exact value. */
static struct value format_real(struct pl_run *run, const struct spec *spec, struct value value)
{
    if (value.type != VALUE_FLOAT && value.type != VALUE_DOUBLE)
        refuse(run, spec, value);
    if (!isfinite(value.real))
        return isnan(value.real) ? pl_string(STR("NaN"))
                                 : dress_number(run, spec, value.real < 0, STR("Infinity"));
    char digits[REAL_BYTES], check[2 * REAL_BYTES];
    int exponent, count = 0, places = spec->precision < 0 ? 6 : spec->precision;
    do {
        exponent = real_digits(value.real, ++count, digits);
        snprintf(check, sizeof check, ".%se%d", digits, exponent + 1);
        pl_spend(run, PL_SLOW_STEPS);
    } while (strtod(check, NULL) != fabs(value.real));
    bool is_plain = spec->conversion == 'f';
    exponent += round_digits(digits, 1 + places + (is_plain ? exponent : 0));

    struct pl_text text = {0};
    int units = is_plain ? exponent : 0; /* the index of the digit before the point */
    count = (int)strlen(digits);
    for (int i = units < 0 ? units : 0; i <= units + places; i++) {
        pl_text_add(run, &text, i == units + 1 ? STR(".") : STR(""));
        add_repeated(run, &text, (char)(i >= 0 && i < count ? digits[i] : '0'), 1);
    }
    if (!is_plain)
        pl_text_printf(run, &text, "e%+03d", exponent);
    return dress_number(run, spec, signbit(value.real), (str){text.ptr, text.len});
}

static struct value format_char(struct pl_run *run, const struct spec *spec, struct value value)
{
    struct pl_text text = {0};
    if (value.type < VALUE_BYTE || value.type > VALUE_INT || value.integer < 0 ||
        value.integer > 0x10ffff)
        refuse(run, spec, value);
    pl_text_add_code(run, &text, (uint32_t)value.integer);
    return pl_text_value(&text);
}

static struct value format_value(struct pl_run *run, const struct spec *spec, struct value value)
{
    if (spec->conversion == 'b')
        value = value.type == VALUE_BOOL ? value : pl_bool(!pl_is_null(value));
    if (pl_is_null(value) || strchr("bs", spec->conversion)) {
        value = pl_to_string(run, value);
        bool cut = spec->precision >= 0 && (uint32_t)spec->precision < pl_length(run, value);
        return cut ? pl_substring(run, value, 0, spec->precision) : value;
    }
    return (spec->conversion == 'c'          ? format_char
            : strchr("ef", spec->conversion) ? format_real
                                             : format_integer)(run, spec, value);
}

static void check_spec(struct pl_run *run, const struct spec *spec)
{
    char conversion = spec->conversion;
    const char *flags = !conversion                   ? NULL
                        : strchr("df", conversion)    ? "-+ 0,"
                        : conversion == 'e'           ? "-+ 0"
                        : strchr("ox", conversion)    ? "-0"
                        : strchr("bcs%n", conversion) ? "-"
                                                      : NULL;
    bool valid = flags && !(spec->upper && strchr("dfon", conversion)) &&
                 (spec->precision < 0 || strchr("bsef", conversion)) &&
                 (spec->width >= 0 || !(has_flag(spec, '-') || has_flag(spec, '0'))) &&
                 !(has_flag(spec, '-') && has_flag(spec, '0'));
    for (size_t i = 0; valid && i < spec->flags.len; i++)
        valid = strchr(flags, spec->flags.ptr[i]);
    if (!valid)
        pl_throw(run, PL_ILLEGAL_ARGUMENT, "the format has an invalid %% specifier");
}

NATIVE(format)
{
    str rest = value_text(args[count - 2]);
    struct node *values = args[count - 1].node;
    const char *lack = lacks_in_format(rest);
    struct pl_text text = {0};
    if (lack)
        pl_throw(run, PL_ERROR, "escrow lacks %s", lack);
    for (uint32_t next = 0;;) {
        const char *end = rest.ptr + rest.len;
        str plain = str_cut(&rest, '%');
        pl_text_add(run, &text, plain);
        if (plain.ptr + plain.len == end)
            return pl_text_value(&text);
        const char *start = rest.ptr - 1;
        struct spec spec = take_spec(&rest);
        check_spec(run, &spec);
        struct value part = pl_string(spec.conversion == 'n' ? STR("\n") : STR("%"));
        if (!strchr("%n", spec.conversion)) {
            uint32_t index = spec.index > 0 ? (uint32_t)spec.index - 1 : next++;
            if (index >= values->count)
                pl_throw(run, PL_ILLEGAL_ARGUMENT, "Format specifier '%.*s'",
                         (int)(rest.ptr - start), start);
            part = format_value(run, &spec, item_value(values, &values->items[index]));
        }
        part = spec.upper ? pl_change_case(run, part, true) : part;
        int64_t padding = spec.width - (int64_t)pl_length(run, part);
        add_repeated(run, &text, ' ', has_flag(&spec, '-') ? 0 : padding);
        pl_text_add_value(run, &text, part);
        add_repeated(run, &text, ' ', has_flag(&spec, '-') ? padding : 0);
    }
}

const struct pl_method pl_format_methods[] = {
    OWNER(PL_STRING),
    {"static String format(String, def[])", format, 0, lacks_in_format},
    {"static String format(Locale?, String, def[])", format, 0, lacks_in_format},
    LAST_ROW,
};
