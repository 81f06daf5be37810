#include "cdc/logical.h"

#define CONNECT "org.apache.kafka.connect.data."
#define DEBEZIUM "io.debezium."

const struct logical logical_types[] = {
    {LOGICAL_DECIMAL, 0, "decimal", CONNECT "Decimal", "decimal"},
    {LOGICAL_VARIABLE_DECIMAL, 0, "variable_decimal", DEBEZIUM "data.VariableScaleDecimal", NULL},
    {LOGICAL_DATE, 0, "date", DEBEZIUM "time.Date", "date"},
    {LOGICAL_DATE, 0, "date", CONNECT "Date", NULL},
    {LOGICAL_TIME, 3, "time_ms", DEBEZIUM "time.Time", "time-millis"},
    {LOGICAL_TIME, 3, "time_ms", CONNECT "Time", NULL},
    {LOGICAL_TIME, 6, "time_us", DEBEZIUM "time.MicroTime", "time-micros"},
    {LOGICAL_TIME, 9, "time_ns", DEBEZIUM "time.NanoTime", NULL},
    {LOGICAL_DATETIME, 3, "timestamp_ms", DEBEZIUM "time.Timestamp", "local-timestamp-millis"},
    {LOGICAL_DATETIME, 6, "timestamp_us", DEBEZIUM "time.MicroTimestamp", "local-timestamp-micros"},
    {LOGICAL_DATETIME, 9, "timestamp_ns", DEBEZIUM "time.NanoTimestamp", "local-timestamp-nanos"},
    {LOGICAL_INSTANT, 3, "instant_ms", CONNECT "Timestamp", "timestamp-millis"},
    {LOGICAL_INSTANT, 6, "instant_us", NULL, "timestamp-micros"},
    {LOGICAL_INSTANT, 9, "instant_ns", NULL, "timestamp-nanos"},
    {0},
};

const struct logical *logical_named(str name)
{
    for (const struct logical *type = logical_types; type->name; type++)
        if (escrow_str_is(name, type->name) ||
            (type->connect_name && escrow_str_is(name, type->connect_name)) ||
            (type->avro_name && escrow_str_is(name, type->avro_name)))
            return type;
    return NULL;
}

/* At least `width` digits. */
static void put_digits(struct escrow_buf *out, uint64_t value, int width)
{
    char text[20], *at = text + sizeof text;
    for (; value || width > 0; value /= 10, width--)
        *--at = (char)('0' + value % 10);
    escrow_buf_add(out, (str){at, (size_t)(text + sizeof text - at)});
}

/* Rounds down, so that the rest is never negative. */
static int64_t divide(int64_t value, int64_t by, int64_t *rest_out)
{
    int64_t rest = value % by;
    *rest_out = rest < 0 ? rest + by : rest;
    return value / by - (rest < 0);
}

static void put_date(struct escrow_buf *out, int64_t days)
{
    /* Years that begin on 1 March end with their leap day, and repeat every 400. */
    enum {
        DAYS_IN_400_YEARS = 146097,
        DAYS_FROM_MARCH_0000_TO_1970 = 719468
    };
    int64_t day, cycles = divide(days, DAYS_IN_400_YEARS, &day);
    cycles += divide(day + DAYS_FROM_MARCH_0000_TO_1970, DAYS_IN_400_YEARS, &day);
    int64_t year = (day - day / 1460 + day / 36524 - day / 146096) / 365;
    day -= year * 365 + year / 4 - year / 100;
    int64_t month = (day * 5 + 2) / 153;
    day -= (month * 153 + 2) / 5;
    year += cycles * 400 + (month >= 10);

    if (year < 0 || year > 9999)
        escrow_buf_add_char(out, year < 0 ? '-' : '+');
    put_digits(out, (uint64_t)(year < 0 ? -year : year), 4);
    escrow_buf_add_char(out, '-');
    put_digits(out, (uint64_t)(month + 2) % 12 + 1, 2);
    escrow_buf_add_char(out, '-');
    put_digits(out, (uint64_t)day + 1, 2);
}

static int64_t ticks_per_second(const struct logical *type)
{
    return type->digits == 3 ? 1000 : type->digits == 6 ? 1000000 : 1000000000;
}

static void put_clock(struct escrow_buf *out, const struct logical *type, uint64_t ticks)
{
    uint64_t per_second = (uint64_t)ticks_per_second(type), seconds = ticks / per_second;
    put_digits(out, seconds / 3600, 2);
    escrow_buf_add_char(out, ':');
    put_digits(out, seconds / 60 % 60, 2);
    escrow_buf_add_char(out, ':');
    put_digits(out, seconds % 60, 2);
    escrow_buf_add_char(out, '.');
    put_digits(out, ticks % per_second, type->digits);
}

/* Debezium's stand-ins for PostgreSQL's infinite dates and times; otherwise NULL. */
static const char *infinity(const struct logical *type, int64_t value)
{
    if (type->kind == LOGICAL_DATE)
        return value == -2147472692 ? "infinity" : value == -2147472691 ? "-infinity" : NULL;
    const int64_t last = 9223372036825200000, first = -9223372036832400000;
    if (value == last || (type->digits == 3 && value == last / 1000))
        return "infinity";
    return value == first || (type->digits == 3 && value == first / 1000) ? "-infinity" : NULL;
}

void logical_put_time(const struct logical *type, int64_t value, struct escrow_buf *out)
{
    const char *word = infinity(type, value);
    escrow_buf_add_char(out, '"');
    if (word) {
        put(out, word);
    } else if (type->kind == LOGICAL_DATE) {
        put_date(out, value);
    } else if (type->kind == LOGICAL_TIME) {
        /* MySQL's TIME may be negative, or longer than a day. */
        put(out, value < 0 ? "-" : "");
        put_clock(out, type, value < 0 ? -(uint64_t)value : (uint64_t)value);
    } else {
        int64_t ticks;
        put_date(out, divide(value, ticks_per_second(type) * 86400, &ticks));
        escrow_buf_add_char(out, 'T');
        put_clock(out, type, (uint64_t)ticks);
        put(out, type->kind == LOGICAL_INSTANT ? "Z" : "");
    }
    escrow_buf_add_char(out, '"');
}

enum {
    LIMB_DIGITS = 9,
    LIMB = 1000000000,
    MAX_LIMBS = DECIMAL_MAX_BYTES / 3 + 1,
};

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

static void put_zeros(struct escrow_buf *out, int64_t count)
{
    for (; count > 0; count--)
        escrow_buf_add_char(out, '0');
}

int logical_put_decimal(str unscaled, int64_t scale, struct escrow_buf *out, struct escrow_err *err)
{
    if (unscaled.len == 0 || unscaled.len > DECIMAL_MAX_BYTES || scale > DECIMAL_MAX_SCALE ||
        scale < -DECIMAL_MAX_SCALE)
        return escrow_fail(
            err,
            "a decimal of %zu bytes with scale %lld is outside the limits of 1 to %d "
            "bytes and a scale of %d; have the producer send it as a string",
            unscaled.len, (long long)scale, DECIMAL_MAX_BYTES, DECIMAL_MAX_SCALE);
    char text[MAX_LIMBS * LIMB_DIGITS];
    bool negative = (unsigned char)unscaled.ptr[0] >= 128;
    str digits = magnitude(unscaled, negative, text + sizeof text);
    int64_t fraction = scale > 0 ? scale : 0, whole = (int64_t)digits.len - fraction;

    put(out, negative ? "-" : "");
    if (whole > 0) {
        escrow_buf_add(out, (str){digits.ptr, (size_t)whole});
        put_zeros(out, -scale);
        digits = after(digits, (size_t)whole);
    } else {
        escrow_buf_add_char(out, '0');
    }
    if (fraction) {
        escrow_buf_add_char(out, '.');
        put_zeros(out, -whole);
        escrow_buf_add(out, digits);
    }
    return 0;
}
