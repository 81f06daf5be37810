#include "column/times.h"

#include "column/number.h"

#define SECOND_US INT64_C(1000000)
#define DAY_US (DAY_S * SECOND_US)
#define MONTH_US (DAY_US * 487 / 16)

void times_put_date(int64_t days, struct escrow_buf *out)
{
    struct calendar_date date = calendar_date_of(days);
    if (date.year < 0 || date.year > 9999)
        escrow_buf_add_char(out, date.year < 0 ? '-' : '+');
    number_put_digits((uint64_t)(date.year < 0 ? -date.year : date.year), 4, out);
    escrow_buf_add_char(out, '-');
    number_put_digits((uint64_t)date.month, 2, out);
    escrow_buf_add_char(out, '-');
    number_put_digits((uint64_t)date.day, 2, out);
}

void times_put_clock(uint64_t seconds, str fraction, struct escrow_buf *out)
{
    number_put_digits(seconds / 3600, 2, out);
    escrow_buf_add_char(out, ':');
    number_put_digits(seconds / 60 % 60, 2, out);
    escrow_buf_add_char(out, ':');
    number_put_digits(seconds % 60, 2, out);
    if (fraction.len)
        escrow_buf_add_char(out, '.');
    escrow_buf_add(out, fraction);
}

void times_put(struct moment moment, struct escrow_buf *out)
{
    times_put_date(floor_div(moment.seconds, DAY_S), out);
    if (!moment.has_clock)
        return;
    escrow_buf_add_char(out, 'T');
    times_put_clock((uint64_t)floor_mod(moment.seconds, DAY_S), moment.fraction, out);
    if (moment.is_utc)
        escrow_buf_add_char(out, 'Z');
}

static inline bool take(str *rest, char wanted)
{
    if (!rest->len || rest->ptr[0] != wanted)
        return false;
    *rest = str_after(*rest, 1);
    return true;
}

static int take_sign(str *rest)
{
    return take(rest, '-') ? -1 : (take(rest, '+'), 1);
}

static inline bool take_number(str *rest, size_t least, size_t most, int64_t *value_out)
{
    size_t count = digits_at(*rest, 0);
    if (count < least || count > most)
        return false;
    *value_out = 0;
    for (size_t i = 0; i < count; i++)
        *value_out = *value_out * 10 + rest->ptr[i] - '0';
    *rest = str_after(*rest, count);
    return true;
}

static str take_fraction(str *rest)
{
    if (!take(rest, '.'))
        return STR("");
    str digits = {rest->ptr, digits_at(*rest, 0)};
    *rest = str_after(*rest, digits.len);
    while (digits.len && digits.ptr[digits.len - 1] == '0')
        digits.len--;
    return digits;
}

/* Hours, then minutes and seconds as far as they are there. */
static bool take_clock(str *rest, size_t hour_digits, int64_t *seconds_out)
{
    if (!take_number(rest, 2, hour_digits, seconds_out))
        return false;
    for (int i = 0; i < 2; i++) {
        int64_t part = 0;
        if (take(rest, ':') && (!take_number(rest, 2, 2, &part) || part > 59))
            return false;
        *seconds_out = *seconds_out * 60 + part;
    }
    return true;
}

/* Reads a time, and then Z, +02, -03:30 or +00:53:28 if that is all that follows. */
static bool read_clock(str rest, size_t hour_digits, struct moment *moment)
{
    int64_t seconds, offset_s = 0;
    if (rest.len < sizeof "03:04" - 1 || !take_clock(&rest, hour_digits, &seconds))
        return false;
    moment->has_clock = true;
    moment->fraction = take_fraction(&rest);
    moment->is_utc = rest.len;
    take(&rest, ' ');
    int sign = take_sign(&rest);
    if (moment->is_utc && !take(&rest, 'Z') && !take_clock(&rest, 2, &offset_s))
        return false;
    moment->seconds += seconds - sign * offset_s;
    return !rest.len;
}

bool times_read(str text, struct moment *moment_out)
{
    bool is_bc = text.len > 3 && str_is(str_after(text, text.len - 3), " BC");
    text.len -= is_bc ? 3 : 0;
    int64_t year, month, day, sign = take_sign(&text);
    if (!take_number(&text, 4, 9, &year) || !take(&text, '-') ||
        !take_number(&text, 2, 2, &month) || !take(&text, '-') || !take_number(&text, 2, 2, &day) ||
        month < 1 || month > 12 || day < 1)
        return false;
    year = is_bc ? 1 - year : sign * year;
    int64_t days = calendar_days(year, month, day);
    if (day > 28 && day > calendar_days_in_month(year, month))
        return false;
    *moment_out = (struct moment){.seconds = days * DAY_S};
    return !text.len || ((take(&text, ' ') || take(&text, 'T')) && read_clock(text, 2, moment_out));
}

bool times_put_time(str text, struct escrow_buf *out)
{
    struct moment moment = {0};
    if (take(&text, '-'))
        escrow_buf_add_char(out, '-');
    if (!read_clock(text, 3, &moment))
        return false;
    if (moment.is_utc)
        moment.seconds = floor_mod(moment.seconds, DAY_S);
    times_put_clock((uint64_t)moment.seconds, moment.fraction, out);
    if (moment.is_utc)
        escrow_buf_add_char(out, 'Z');
    return true;
}

/* Takes "year", "mons", or ISO's letter. ISO's M is months before the T, and minutes after it. */
static int64_t take_unit_us(str *rest, bool is_time)
{
    static const struct {
        const char *word;
        int64_t micros;
    } units[] = {{" year", 12 * MONTH_US}, {" mon", MONTH_US}, {" day", DAY_US},
                 {"Y", 12 * MONTH_US},     {"M", MONTH_US},    {"D", DAY_US},
                 {"H", 3600 * SECOND_US},  {"S", SECOND_US}};
    if (is_time && take(rest, 'M'))
        return 60 * SECOND_US;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (str_starts(*rest, str_of(units[i].word))) {
            *rest = str_after(*rest, strlen(units[i].word));
            take(rest, 's');
            return units[i].micros;
        }
    return 0;
}

/* One part, such as "-3 days", "+04:05:06.5" or "6.5S". */
static bool take_interval_part(str *rest, bool is_time, int64_t *micros_out)
{
    int64_t count, sign = take_sign(rest), fraction_us = 0;
    size_t digits = digits_at(*rest, 0);
    bool is_clock = digits < rest->len && rest->ptr[digits] == ':';
    if (is_clock ? !take_clock(rest, 10, &count) : !take_number(rest, 1, 12, &count))
        return false;
    str fraction = take_fraction(rest);
    for (size_t i = 0; i < 6; i++)
        fraction_us = fraction_us * 10 + (i < fraction.len ? fraction.ptr[i] - '0' : 0);
    int64_t unit_us = is_clock ? SECOND_US : take_unit_us(rest, is_time);
    return unit_us && (unit_us == SECOND_US || !fraction.len) &&
           !__builtin_mul_overflow(sign * count, unit_us, micros_out) &&
           !__builtin_add_overflow(*micros_out, sign * fraction_us, micros_out);
}

bool times_read_interval(str text, int64_t *micros_out)
{
    bool is_time = false;
    int64_t part;
    *micros_out = 0;
    take(&text, 'P');
    do {
        is_time |= take(&text, 'T');
        if (!take_interval_part(&text, is_time, &part) ||
            __builtin_add_overflow(*micros_out, part, micros_out))
            return false;
        take(&text, ' ');
    } while (text.len);
    return true;
}
