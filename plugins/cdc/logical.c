#include "cdc/logical.h"

#include "cdc/bytes.h"
#include "column/number.h"
#include "column/times.h"

#define CONNECT "org.apache.kafka.connect.data."
#define DEBEZIUM "io.debezium."

const struct logical logical_types[] = {
    {LOGICAL_DECIMAL, 0, "decimal", CONNECT "Decimal", "decimal", 0},
    {LOGICAL_VARIABLE_DECIMAL, 0, "variable_decimal", DEBEZIUM "data.VariableScaleDecimal", NULL,
     0},
    {LOGICAL_DATE, 0, "date", DEBEZIUM "time.Date", "date", 0},
    {LOGICAL_DATE, 0, "date", CONNECT "Date", NULL, 0},
    {LOGICAL_TIME, 3, "time_ms", DEBEZIUM "time.Time", "time-millis", 0},
    {LOGICAL_TIME, 3, "time_ms", CONNECT "Time", NULL, 0},
    {LOGICAL_TIME, 6, "time_us", DEBEZIUM "time.MicroTime", "time-micros", 0},
    {LOGICAL_TIME, 9, "time_ns", DEBEZIUM "time.NanoTime", NULL, 0},
    {LOGICAL_DATETIME, 3, "timestamp_ms", DEBEZIUM "time.Timestamp", "local-timestamp-millis", 0},
    {LOGICAL_DATETIME, 6, "timestamp_us", DEBEZIUM "time.MicroTimestamp", "local-timestamp-micros",
     0},
    {LOGICAL_DATETIME, 9, "timestamp_ns", DEBEZIUM "time.NanoTimestamp", "local-timestamp-nanos",
     0},
    {LOGICAL_INSTANT, 3, "instant_ms", CONNECT "Timestamp", "timestamp-millis", 0},
    {LOGICAL_INSTANT, 6, "instant_us", NULL, "timestamp-micros", 0},
    {LOGICAL_INSTANT, 9, "instant_ns", NULL, "timestamp-nanos", 0},
    {LOGICAL_TEXT, 0, "text", NULL, NULL, COLUMN_TEXT},
    {LOGICAL_TEXT, 0, "zoned_timestamp", DEBEZIUM "time.ZonedTimestamp", NULL, COLUMN_INSTANT},
    {LOGICAL_TEXT, 0, "zoned_time", DEBEZIUM "time.ZonedTime", NULL, COLUMN_TIME},
    {LOGICAL_TEXT, 0, "interval", DEBEZIUM "time.Interval", NULL, COLUMN_INTERVAL},
    {LOGICAL_TEXT, 0, "json", DEBEZIUM "data.Json", NULL, COLUMN_JSON},
    {LOGICAL_TEXT, 0, "set", DEBEZIUM "data.EnumSet", NULL, COLUMN_SET},
    {LOGICAL_BITS, 0, "bits", DEBEZIUM "data.Bits", NULL, COLUMN_BIT_BYTES},
    {LOGICAL_GEOMETRY, 0, "geometry", DEBEZIUM "data.geometry.Geometry", NULL, COLUMN_WKB},
    {LOGICAL_GEOMETRY, 0, "geometry", DEBEZIUM "data.geometry.Geography", NULL, COLUMN_WKB},
    {LOGICAL_GEOMETRY, 0, "geometry", DEBEZIUM "data.geometry.Point", NULL, COLUMN_WKB},
    {LOGICAL_UNSIGNED, 0, "unsigned", NULL, NULL, 0},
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

static int64_t ticks_per_second(const struct logical *type)
{
    return type->digits == 3 ? 1000 : type->digits == 6 ? 1000000 : 1000000000;
}

static void put_clock(struct escrow_buf *out, const struct logical *type, uint64_t ticks,
                      bool is_whole)
{
    uint64_t per_second = (uint64_t)ticks_per_second(type), fraction = ticks % per_second;
    int digits = type->digits;
    for (; !is_whole && digits && fraction % 10 == 0; digits--)
        fraction /= 10;
    times_put_clock(ticks / per_second, ESCROW_NONE, out);
    put(out, digits ? "." : "");
    number_put_digits(fraction, digits, out);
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

static void put_time(const struct logical *type, int64_t value, bool is_whole,
                     struct escrow_buf *out)
{
    const char *word = infinity(type, value);
    escrow_buf_add_char(out, '"');
    if (word) {
        put(out, word);
    } else if (type->kind == LOGICAL_DATE) {
        times_put_date(value, out);
    } else if (type->kind == LOGICAL_TIME) {
        /* MySQL's TIME may be negative, or longer than a day. */
        put(out, value < 0 ? "-" : "");
        put_clock(out, type, value < 0 ? -(uint64_t)value : (uint64_t)value, is_whole);
    } else {
        int64_t ticks_a_day = ticks_per_second(type) * DAY_S;
        times_put_date(floor_div(value, ticks_a_day), out);
        escrow_buf_add_char(out, 'T');
        put_clock(out, type, (uint64_t)floor_mod(value, ticks_a_day), is_whole);
        put(out, type->kind == LOGICAL_INSTANT ? "Z" : "");
    }
    escrow_buf_add_char(out, '"');
}

void logical_put_time(const struct logical *type, int64_t value, struct escrow_buf *out)
{
    put_time(type, value, type->kind == LOGICAL_INSTANT, out);
}

void logical_put_whole_time(const struct logical *type, int64_t value, struct escrow_buf *out)
{
    put_time(type, value, true, out);
}

/* The bytes of a string of base64, in `scratch`; or absent. */
static str bytes_in(const struct escrow_host *host, str span, struct escrow_buf *scratch)
{
    struct escrow_buf unescaped = {0};
    str text = unquoted(host, span, &unescaped);
    scratch->len = 0;
    bool fits = text.ptr && bytes_read(text, scratch);
    free(unescaped.ptr);
    return fits ? escrow_buf_str(scratch) : ESCROW_NONE;
}

static void reverse(struct escrow_buf *bytes)
{
    for (size_t i = 0; i < bytes->len / 2; i++) {
        char byte = bytes->ptr[i];
        bytes->ptr[i] = bytes->ptr[bytes->len - 1 - i];
        bytes->ptr[bytes->len - 1 - i] = byte;
    }
}

void logical_put_json(const struct escrow_host *host, const struct logical *type, str span,
                      struct escrow_buf *scratch, struct escrow_buf *out)
{
    str value = ESCROW_NONE;
    int64_t number;
    if (type->kind == LOGICAL_UNSIGNED && host->to_int(span, &number)) {
        number_put_digits((uint64_t)number, 1, out);
        return;
    }
    if (type->kind == LOGICAL_TEXT && type->column != COLUMN_TEXT)
        value = unquoted(host, span, scratch);
    else if (type->kind == LOGICAL_GEOMETRY)
        value = bytes_in(host, host->member(span, ESCROW_STR("wkb")), scratch);
    else if (type->kind == LOGICAL_BITS && (value = bytes_in(host, span, scratch)).ptr)
        reverse(scratch);
    if (!value.ptr || !column_put(host, (struct column_type){.kind = type->column}, value, out))
        escrow_buf_add(out, span);
}

int logical_put_decimal(str unscaled, int64_t scale, struct escrow_buf *out, struct escrow_err *err)
{
    if (unscaled.len == 0 || unscaled.len > NUMBER_MAX_BYTES || scale > DECIMAL_MAX_SCALE ||
        scale < -DECIMAL_MAX_SCALE)
        return escrow_fail(
            err,
            "a decimal of %zu bytes with scale %lld is outside the limits of 1 to %d "
            "bytes and a scale of %d; have the producer send it as a string",
            unscaled.len, (long long)scale, NUMBER_MAX_BYTES, DECIMAL_MAX_SCALE);
    number_put_scaled(unscaled, true, scale, out);
    return 0;
}
