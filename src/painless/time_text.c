/*
 * DateTimeFormatter, and the parse() and toString() of java.time, which are formatters too.
 *
 * Ours are written as patterns with six more letters:
 *   f  a fraction with its point, in the fewest digits
 *   g  the same in 3, 6 or 9 digits
 *   j  the same in at least 3 digits
 *   o  an offset, Z or +HH:MM[:ss]; oo also reads +HH
 *   r  a named zone
 *   R  an offset, GMT or +HHMM
 */
#include <ctype.h>
#include <strings.h>

#include "painless/method.h"
#include "painless/time.h"

struct formatter {
    str pattern;
    bool is_ours;     /* it reads strictly, in either case */
    bool short_names; /* as Locale.ROOT has */
    const struct pl_zone *zone;
};

enum standard {
    ISO_LOCAL_DATE,
    ISO_LOCAL_TIME,
    ISO_LOCAL_DATE_TIME,
    ISO_OFFSET_DATE_TIME,
    ISO_ZONED_DATE_TIME,
    ISO_DATE_TIME,
    ISO_DATE,
    ISO_INSTANT,
    BASIC_ISO_DATE,
    RFC_1123_DATE_TIME,
    INDEXED
};

#define OURS(pattern) {{pattern, sizeof(pattern) - 1}, true, false, NULL}

static const struct formatter standards[] = {
    [ISO_LOCAL_DATE] = OURS("uuuu-MM-dd"),
    [ISO_LOCAL_TIME] = OURS("HH:mm[:ss[f]]"),
    [ISO_LOCAL_DATE_TIME] = OURS("uuuu-MM-dd'T'HH:mm[:ss[f]]"),
    [ISO_OFFSET_DATE_TIME] = OURS("uuuu-MM-dd'T'HH:mm[:ss[f]]oo"),
    [ISO_ZONED_DATE_TIME] = OURS("uuuu-MM-dd'T'HH:mm[:ss[f]]oo['['r']']"),
    [ISO_DATE_TIME] = OURS("uuuu-MM-dd'T'HH:mm[:ss[f]][o['['r']']]"),
    [ISO_DATE] = OURS("uuuu-MM-dd[o]"),
    [ISO_INSTANT] = OURS("uuuu-MM-dd'T'HH:mm:ss[g]o"),
    [BASIC_ISO_DATE] = OURS("uuuuMMdd[XX]"),
    [RFC_1123_DATE_TIME] = OURS("[EEE, ]d MMM uuuu HH:mm[:ss] R"),
    [INDEXED] = OURS("uuuu-MM-dd'T'HH:mm:ssj[o]"),
};

static bool is_standard(const struct formatter *formatter, enum standard standard)
{
    return formatter->pattern.ptr == standards[standard].pattern.ptr;
}

/* ---- Patterns ---- */

enum {
    LITERAL = 0,
    MAX_SECTIONS = 16,
    MAX_DIGITS = 18
};

struct token {
    char letter; /* or a bracket, or LITERAL */
    size_t width;
    str text; /* of a literal */
};

struct pattern {
    str rest;
    bool quoted;
};

static bool take_token(struct pattern *pattern, struct token *token)
{
    str *rest = &pattern->rest;
    while (str_starts(*rest, STR("'")) && !str_starts(*rest, STR("''"))) {
        pattern->quoted = !pattern->quoted;
        *rest = str_after(*rest, 1);
    }
    if (!rest->len)
        return false;
    char first = rest->ptr[0];
    bool is_letter = isalpha((unsigned char)first) && !pattern->quoted;
    *token = (struct token){.width = 1 + (first == '\''), .text = {rest->ptr, 1}};
    if (is_letter || (!pattern->quoted && first && strchr("[]{}#", first)))
        token->letter = first;
    while (is_letter && token->width < rest->len && rest->ptr[token->width] == first)
        token->width++;
    *rest = str_after(*rest, token->width);
    return true;
}

static const char *lacks_in_pattern(str text)
{
    static const char letters[] = "yuMdDEaHkKhmsSnXxZV[]";
    static const uint8_t widths[] = {9, 9, 4, 2, 3, 4, 1, 2, 2, 2, 2, 2, 2, 9, 9, 5, 5, 5, 2, 1, 1};
    struct pattern pattern = {.rest = text};
    int depth = 0;
    for (struct token token; take_token(&pattern, &token);) {
        const char *known = token.letter ? strchr(letters, token.letter) : letters;
        depth += (token.letter == '[') - (token.letter == ']');
        if (!known || token.width > widths[known - letters] || depth < 0 || depth > MAX_SECTIONS ||
            (token.letter == 'Z' && token.width == 4) || (token.letter == 'V' && token.width == 1))
            return "a part of this date pattern; it has y u M d D E a H k K h m s S n X x Z VV";
    }
    return pattern.quoted ? "a closing quote" : NULL;
}

static enum pl_time_field field_of(char letter)
{
    static const char letters[] = "yuMdDEaHkKhmsSnfgj";
    static const uint8_t fields[] = {PL_YEAR,
                                     PL_YEAR,
                                     PL_MONTH_OF_YEAR,
                                     PL_DAY_OF_MONTH,
                                     PL_DAY_OF_YEAR,
                                     PL_WEEKDAY,
                                     PL_HOUR_OF_DAY,
                                     PL_HOUR_OF_DAY,
                                     PL_HOUR_OF_DAY,
                                     PL_HOUR_OF_DAY,
                                     PL_HOUR_OF_DAY,
                                     PL_MINUTE_OF_HOUR,
                                     PL_SECOND_OF_MINUTE,
                                     PL_NANO_OF_SECOND,
                                     PL_NANO_OF_SECOND,
                                     PL_NANO_OF_SECOND,
                                     PL_NANO_OF_SECOND,
                                     PL_NANO_OF_SECOND};
    const char *found = strchr(letters, letter);
    return found ? fields[found - letters] : PL_OFFSET_SECONDS;
}

static bool is_number(const struct token *token)
{
    return token->letter && strchr("yuMdDHkKhmsSn", token->letter) &&
           !(token->letter == 'M' && token->width > 2);
}

/* The name of a month, day or half of the day, from 1. */
static str word_for(const struct formatter *formatter, const struct token *token, int64_t value,
                    char room[static 16])
{
    if (token->letter == 'a')
        return value == 1 ? STR("AM") : STR("PM");
    const char *name =
        pl_enum_name(pl_enum(token->letter == 'M' ? PL_MONTH : PL_DAY_OF_WEEK, value - 1));
    size_t len = token->width < 4 || formatter->short_names ? 3 : strlen(name);
    for (size_t i = 0; i < len; i++)
        room[i] = (char)(i ? tolower((unsigned char)name[i]) : name[i]);
    return (str){room, len};
}

struct offset_style {
    str zero; /* what stands for no offset; empty where it is written in digits */
    bool colons, needs_minutes, takes_seconds;
};

static struct offset_style style_of(const struct token *token)
{
    size_t width = token->letter == 'o' ? 5 : token->letter == 'R' ? 2 : token->width;
    width = token->letter == 'Z' && width < 4 ? 2 : width;
    return (struct offset_style){
        .zero = token->letter == 'R'                                           ? STR("GMT")
                : token->letter == 'X' || (token->letter != 'x' && width == 5) ? STR("Z")
                                                                               : STR(""),
        .colons = width == 3 || width == 5,
        .needs_minutes = width > 1,
        .takes_seconds = width > 3};
}

/* ---- Writing ---- */

static void add_digits(struct pl_run *run, struct pl_text *text, int64_t number, size_t width)
{
    char digits[24], *end = digits + sizeof digits, *at = end;
    for (; number || (size_t)(end - at) < width; number /= 10)
        *--at = (char)('0' + number % 10);
    pl_text_add(run, text, (str){at, (size_t)(end - at)});
}

static void add_fraction(struct pl_run *run, struct pl_text *text, int64_t nanos, size_t least,
                         size_t step)
{
    size_t width = 9;
    for (int64_t unit = step == 3 ? 1000 : 10; width > least && nanos % unit == 0; width -= step)
        nanos /= unit;
    pl_text_add(run, text, width ? STR(".") : STR(""));
    add_digits(run, text, nanos, width);
}

static void add_offset(struct pl_run *run, struct pl_text *text, struct offset_style style,
                       int64_t offset_s)
{
    int64_t size = llabs(offset_s), seconds = style.takes_seconds ? size % 60 : 0;
    if (size < 60 && !seconds && style.zero.len) {
        pl_text_add(run, text, style.zero);
        return;
    }
    pl_text_add(run, text, offset_s < 0 && (size >= 60 || seconds) ? STR("-") : STR("+"));
    add_digits(run, text, size / 3600, 2);
    for (int i = 0; i < (seconds ? 2 : style.needs_minutes || size / 60 % 60); i++) {
        pl_text_add(run, text, style.colons ? STR(":") : STR(""));
        add_digits(run, text, i ? seconds : size / 60 % 60, 2);
    }
}

static void add_year(struct pl_run *run, struct pl_text *text, const struct token *token,
                     int64_t year)
{
    year = token->letter == 'y' && year < 1 ? 1 - year : year;
    if (token->width == 2) {
        add_digits(run, text, llabs(year) % 100, 2);
        return;
    }
    int64_t too_long = 1;
    for (size_t i = 0; i < token->width; i++)
        too_long *= 10;
    pl_text_add(run, text,
                year < 0                               ? STR("-")
                : token->width > 3 && year >= too_long ? STR("+")
                                                       : STR(""));
    add_digits(run, text, llabs(year), token->width);
}

static void add_field(struct pl_run *run, struct pl_text *text, const struct formatter *formatter,
                      const struct token *token, const struct pl_time *time)
{
    int64_t value = pl_time_get(time, field_of(token->letter));
    char letter = token->letter, room[16];
    for (size_t i = token->width; letter == 'S' && i < 9; i++)
        value /= 10;
    if (strchr("yu", letter))
        add_year(run, text, token, value);
    else if (strchr("fgj", letter))
        add_fraction(run, text, value, letter == 'j' ? 3 : 0, letter == 'g' ? 3 : 1);
    else if (strchr("Vr", letter))
        pl_text_add(run, text, time->zone->id);
    else if (strchr("XxZoR", letter))
        add_offset(run, text, style_of(token), value);
    else if (!is_number(token))
        pl_text_add(run, text,
                    word_for(formatter, token, letter == 'a' ? value / 12 + 1 : value, room));
    else
        add_digits(run, text,
                   letter == 'k'   ? (value + 23) % 24 + 1
                   : letter == 'h' ? (value + 11) % 12 + 1
                   : letter == 'K' ? value % 12
                                   : value,
                   token->width);
}

/* Writes up to the end of a section. Gives NULL, or a field that the value lacks. */
static const char *write_section(struct pl_run *run, struct pl_text *text,
                                 const struct formatter *formatter, struct pattern *pattern,
                                 struct value value)
{
    const struct pl_time *time = value.object;
    const char *lacking = NULL;
    for (struct token token; take_token(pattern, &token) && token.letter != ']';) {
        size_t start = text->len;
        if (token.letter == LITERAL) {
            pl_text_add(run, text, token.text);
        } else if (token.letter == '[') {
            if (write_section(run, text, formatter, pattern, value))
                text->len = start;
        } else if (pl_time_has(value, field_of(token.letter)) &&
                   !(token.letter == 'r' && time->zone->is_offset)) {
            add_field(run, text, formatter, &token, time);
        } else if (!lacking) {
            lacking = pl_enum_name(pl_enum(PL_CHRONO_FIELD, field_of(token.letter)));
        }
    }
    return lacking;
}

static void write_time(struct pl_run *run, struct pl_text *text, const struct formatter *formatter,
                       struct value value)
{
    const struct pl_time *time = value.object;
    bool is_instant = is_standard(formatter, ISO_INSTANT);
    const struct pl_zone *zone = is_instant ? pl_zone_of_offset(run, 0) : formatter->zone;
    if (zone && pl_time_has(value, PL_INSTANT_SECONDS))
        value = pl_time_at(run, pl_time_get(time, PL_INSTANT_SECONDS), time->nanos, zone);
    else if (formatter->zone && memmem(formatter->pattern.ptr, formatter->pattern.len, "VV", 2))
        pl_throw(run, PL_ERROR, "escrow cannot write a formatter's zone with a local time");
    pl_spend(run, formatter->pattern.len);
    const char *lacking =
        write_section(run, text, formatter, &(struct pattern){.rest = formatter->pattern}, value);
    if (lacking)
        pl_throw(run, PL_DATE_TIME, "Unsupported field: %s", lacking);
}

static void write_as(struct pl_run *run, struct pl_text *text, const char *pattern,
                     struct value value)
{
    write_time(run, text, &(struct formatter){.pattern = str_of(pattern)}, value);
}

static void add_duration(struct pl_run *run, struct pl_text *text, const struct pl_time *time)
{
    bool negative = time->seconds < 0;
    uint64_t seconds =
        negative ? -(uint64_t)(time->seconds + (time->nanos > 0)) : (uint64_t)time->seconds;
    int64_t nanos = negative && time->nanos ? PL_SECOND_NS - time->nanos : time->nanos;
    const char *sign = negative ? "-" : "";
    pl_text_add(run, text, STR("PT"));
    if (seconds >= 3600)
        pl_text_printf(run, text, "%s%lluH", sign, (unsigned long long)seconds / 3600);
    if (seconds / 60 % 60)
        pl_text_printf(run, text, "%s%dM", sign, (int)(seconds / 60 % 60));
    if (seconds % 60 || nanos || !seconds) {
        pl_text_printf(run, text, "%s%d", sign, (int)(seconds % 60));
        add_fraction(run, text, nanos, 0, 1);
        pl_text_add(run, text, STR("S"));
    }
}

void pl_time_add_text(struct pl_run *run, struct pl_text *text, struct value value)
{
    const struct pl_time *time = value.object;
    if (!pl_is_time(value)) {
        pl_text_add(run, text, str_of(pl_enum_name(value)));
    } else if (value.len >= PL_ZONE_ID) {
        pl_text_add(run, text, ((const struct pl_zone *)value.object)->id);
    } else if (value.len == PL_DURATION) {
        add_duration(run, text, time);
    } else if (value.len == PL_DATE) {
        write_as(run, text, "EEE MMM dd HH:mm:ss 'UTC' y",
                 pl_time_at(run, time->seconds, 0, pl_zone_of_offset(run, 0)));
    } else if (value.len == PL_INSTANT) {
        write_time(run, text, &standards[ISO_INSTANT], value);
    } else {
        write_as(run, text, "[uuuu-MM-dd['T'HH:mm]]", value);
        write_as(run, text, value.len == PL_LOCAL_TIME ? "HH:mm" : "", value);
        write_as(run, text, time->seconds % 60 || time->nanos ? ":ssg[o]" : "[o]", value);
        write_as(run, text, "['['r']']", value);
    }
}

bool pl_time_add_json(struct pl_run *run, struct pl_text *text, struct value value)
{
    if (!pl_is_time(value) && value.len != PL_DAY_OF_WEEK && value.len != PL_MONTH)
        return false;
    struct formatter indexed = standards[INDEXED];
    indexed.zone =
        value.len == PL_INSTANT || value.len == PL_DATE ? pl_zone_of_offset(run, 0) : NULL;
    pl_text_add(run, text, STR("\""));
    if (value.len == PL_LOCAL_TIME)
        write_as(run, text, "HH:mm:ss.SSS", value);
    else if (value.len <= PL_LOCAL_DATE_TIME || value.len == PL_DATE)
        write_time(run, text, &indexed, value);
    else
        pl_time_add_text(run, text, value);
    pl_text_add(run, text, value.len == PL_LOCAL_DATE_TIME ? STR("Z\"") : STR("\""));
    return true;
}

/* ---- Reading ---- */

enum {
    HALF_OF_DAY = PL_TIME_FIELDS, /* from 1 */
    HOUR_OF_HALF,
    READ_FIELDS
};

struct reading {
    str rest;
    unsigned seen; /* a bit for each field */
    int64_t values[READ_FIELDS];
    const struct pl_zone *zone;
    const char *fault; /* a value that is out of its range */
};

static bool has(const struct reading *reading, unsigned field)
{
    return reading->seen >> field & 1;
}

static bool note(struct reading *reading, unsigned field, int64_t value)
{
    bool agrees = !has(reading, field) || reading->values[field] == value;
    reading->seen |= 1U << field;
    reading->values[field] = value;
    return agrees;
}

static bool take_text(struct reading *reading, str text, bool any_case)
{
    if (reading->rest.len < text.len ||
        (any_case ? strncasecmp : strncmp)(reading->rest.ptr, text.ptr, text.len) != 0)
        return false;
    reading->rest = str_after(reading->rest, text.len);
    return true;
}

static size_t digits_ahead(const struct reading *reading, size_t most)
{
    size_t count = 0;
    while (count < most && count < reading->rest.len &&
           isdigit((unsigned char)reading->rest.ptr[count]))
        count++;
    return count;
}

static int64_t take_digits(struct reading *reading, size_t count)
{
    int64_t value = 0;
    for (size_t i = 0; i < count; i++)
        value = 10 * value + (reading->rest.ptr[i] - '0');
    reading->rest = str_after(reading->rest, count);
    return value;
}

static int64_t take_nanos(struct reading *reading, size_t count)
{
    int64_t value = take_digits(reading, count);
    while (count++ < 9)
        value *= 10;
    return value;
}

/* The most digits that a number may have. */
static size_t widest(const struct token *token)
{
    if (strchr("yu", token->letter))
        return token->width == 2 ? 2 : MAX_DIGITS;
    if (token->letter == 'D' && token->width == 2)
        return 3;
    return token->letter == 'n' || (token->width == 1 && token->letter != 'S') ? MAX_DIGITS
                                                                               : token->width;
}

/* The digits that the numbers of fixed width right after this one need, as in yyyyMMdd. */
static size_t digits_reserved(struct pattern ahead)
{
    size_t count = 0;
    for (struct token token;
         take_token(&ahead, &token) && is_number(&token) && widest(&token) == token.width;)
        count += token.width;
    return count;
}

static bool note_hour(struct reading *reading, char letter, int64_t value)
{
    int64_t least = letter == 'h' || letter == 'k', hours = letter == 'k' ? 24 : 12;
    if (value > hours - 1 + least)
        reading->fault = "Invalid value for the hour";
    return note(reading, letter == 'k' ? PL_HOUR_OF_DAY : HOUR_OF_HALF, value % hours);
}

static bool read_number(struct reading *reading, const struct token *token, struct pattern ahead)
{
    char letter = token->letter;
    bool is_long_year = strchr("yu", letter) && token->width > 3;
    bool negative =
        widest(token) == MAX_DIGITS && letter != 'n' && take_text(reading, STR("-"), false);
    bool plus = is_long_year && !negative && take_text(reading, STR("+"), false);
    size_t reserved = widest(token) > token->width ? digits_reserved(ahead) : 0;
    size_t count = digits_ahead(reading, widest(token) + reserved);
    if (count < token->width)
        return false;
    count = count < token->width + reserved ? token->width : count - reserved;
    if (is_long_year && !negative && plus != (count > token->width))
        return false;
    int64_t value = letter == 'S' ? take_nanos(reading, count) : take_digits(reading, count);
    if (negative && !value)
        return false;
    value = negative ? -value : strchr("yu", letter) && token->width == 2 ? 2000 + value : value;
    if ((letter == 'y' && value < 1) || (strchr("hkK", letter) && value < 0))
        reading->fault = "Invalid value for a year or an hour";
    return strchr("hkK", letter) ? note_hour(reading, letter, value)
                                 : note(reading, field_of(letter), value);
}

static bool read_word(struct reading *reading, const struct formatter *formatter,
                      const struct token *token)
{
    char room[16];
    for (int value = 1; value <= (token->letter == 'a'   ? 2
                                  : token->letter == 'E' ? 7
                                                         : 12);
         value++)
        if (take_text(reading, word_for(formatter, token, value, room), formatter->is_ours))
            return note(reading, token->letter == 'a' ? HALF_OF_DAY : field_of(token->letter),
                        value);
    return false;
}

static bool read_offset(struct reading *reading, struct offset_style style, bool any_case,
                        int64_t *offset_out)
{
    *offset_out = 0;
    if (style.zero.len && take_text(reading, style.zero, any_case))
        return true;
    bool negative = take_text(reading, STR("-"), false);
    if (!negative && !take_text(reading, STR("+"), false))
        return false;
    int parts = 0;
    for (int64_t unit = 3600; parts < 2 + style.takes_seconds; parts++, unit /= 60) {
        struct reading ahead = {.rest = reading->rest};
        if ((parts && style.colons && !take_text(&ahead, STR(":"), false)) ||
            digits_ahead(&ahead, 2) < 2)
            break;
        int64_t part = take_digits(&ahead, 2);
        if (part > 59)
            break;
        *offset_out += (negative ? -part : part) * unit;
        reading->rest = ahead.rest;
    }
    return parts > style.needs_minutes;
}

static bool read_zone(struct pl_run *run, struct reading *reading)
{
    str rest = reading->rest;
    size_t len = 0;
    while (len < rest.len && len < 64 &&
           (isalnum((unsigned char)rest.ptr[len]) ||
            (rest.ptr[len] && strchr("/_+-:", rest.ptr[len]))))
        len++;
    while (len && !(reading->zone = pl_zone_named(run, (str){rest.ptr, len})))
        len--;
    reading->rest = str_after(rest, len);
    return len;
}

static bool read_token(struct pl_run *run, struct reading *reading,
                       const struct formatter *formatter, const struct token *token,
                       struct pattern ahead)
{
    if (token->letter == LITERAL)
        return take_text(reading, token->text, formatter->is_ours);
    if (is_number(token))
        return read_number(reading, token, ahead);
    if (strchr("MEa", token->letter))
        return read_word(reading, formatter, token);
    if (strchr("fg", token->letter))
        return take_text(reading, STR("."), false) &&
               note(reading, PL_NANO_OF_SECOND, take_nanos(reading, digits_ahead(reading, 9)));
    if (strchr("Vr", token->letter))
        return read_zone(run, reading);
    struct offset_style style = style_of(token);
    int64_t offset_s;
    style.needs_minutes &= !(token->letter == 'o' && token->width == 2);
    return read_offset(reading, style, formatter->is_ours, &offset_s) &&
           note(reading, PL_OFFSET_SECONDS, offset_s);
}

/* Reads up to the end of a section. After a failure, `rest` is where it was. */
static bool read_section(struct pl_run *run, struct reading *reading,
                         const struct formatter *formatter, struct pattern *pattern, bool fits)
{
    for (struct token token; take_token(pattern, &token) && token.letter != ']';) {
        if (token.letter == '[') {
            struct reading trial = *reading;
            if (read_section(run, &trial, formatter, pattern, fits))
                *reading = trial;
        } else if (fits) {
            str start = reading->rest;
            if (!(fits = read_token(run, reading, formatter, &token, *pattern)))
                reading->rest = start;
        }
    }
    return fits;
}

/* These two give NULL, or why the fields make no date or time. */
static const char *resolve_date(struct reading *reading, bool strict)
{
    int64_t *values = reading->values, year = values[PL_YEAR];
    if (has(reading, PL_YEAR) && has(reading, PL_MONTH_OF_YEAR) && has(reading, PL_DAY_OF_MONTH)) {
        int64_t last = calendar_days_in_month(year, values[PL_MONTH_OF_YEAR]);
        if (values[PL_DAY_OF_MONTH] > last && strict)
            return "Invalid date";
        values[PL_DAY_OF_MONTH] = values[PL_DAY_OF_MONTH] > last ? last : values[PL_DAY_OF_MONTH];
        note(reading, PL_EPOCH_DAY,
             calendar_days(year, values[PL_MONTH_OF_YEAR], values[PL_DAY_OF_MONTH]));
    } else if (has(reading, PL_YEAR) && has(reading, PL_DAY_OF_YEAR)) {
        note(reading, PL_EPOCH_DAY, calendar_days(year, 1, values[PL_DAY_OF_YEAR]));
    }
    struct pl_time day = {.seconds = values[PL_EPOCH_DAY] * DAY_S};
    for (unsigned field = PL_YEAR; has(reading, PL_EPOCH_DAY) && field < PL_EPOCH_DAY; field++)
        if (has(reading, field) && values[field] != pl_time_get(&day, field))
            return "Conflict found: the fields name different days";
    return NULL;
}

static const char *resolve_time(struct reading *reading)
{
    int64_t *values = reading->values;
    if (has(reading, HOUR_OF_HALF) && has(reading, HALF_OF_DAY) &&
        !note(reading, PL_HOUR_OF_DAY, values[HOUR_OF_HALF] + 12 * (values[HALF_OF_DAY] - 1)))
        return "Conflict found: the fields name different hours";
    if (has(reading, PL_HOUR_OF_DAY) && has(reading, HALF_OF_DAY) &&
        values[PL_HOUR_OF_DAY] % 24 / 12 + 1 != values[HALF_OF_DAY])
        return "Conflict found: the hour is not in that half of the day";
    /* A time cannot skip a field. */
    if ((has(reading, PL_NANO_OF_SECOND) && !has(reading, PL_SECOND_OF_MINUTE)) ||
        (has(reading, PL_SECOND_OF_MINUTE) && !has(reading, PL_MINUTE_OF_HOUR)))
        reading->seen &= ~(1U << PL_HOUR_OF_DAY);
    return NULL;
}

static const char *resolve(struct pl_run *run, struct reading *reading,
                           const struct formatter *formatter)
{
    int64_t *values = reading->values;
    bool is_instant = is_standard(formatter, ISO_INSTANT);
    bool strict = formatter->is_ours && !is_standard(formatter, RFC_1123_DATE_TIME);
    bool ends_day =
        (is_instant || !strict) && values[PL_HOUR_OF_DAY] == 24 &&
        !(values[PL_MINUTE_OF_HOUR] | values[PL_SECOND_OF_MINUTE] | values[PL_NANO_OF_SECOND]);
    if (is_instant && values[PL_HOUR_OF_DAY] == 23 && values[PL_MINUTE_OF_HOUR] == 59 &&
        values[PL_SECOND_OF_MINUTE] == 60)
        values[PL_SECOND_OF_MINUTE] = 59;
    const char *why = reading->fault;
    for (unsigned field = 0; !why && field < PL_TIME_FIELDS; field++)
        if (has(reading, field) && !(field == PL_HOUR_OF_DAY && ends_day))
            why = pl_time_check(run, field, values[field]);
    why = why ? why : resolve_date(reading, strict);
    return why ? why : resolve_time(reading);
}

/* The class with the most of what was read; null if that is neither a date nor a time. */
static struct value richest_of(struct pl_run *run, const struct reading *reading)
{
    const int64_t *values = reading->values;
    bool has_date = has(reading, PL_EPOCH_DAY), has_time = has(reading, PL_HOUR_OF_DAY);
    struct pl_time local = {.seconds = values[PL_EPOCH_DAY] * DAY_S};
    if (has_time) {
        local.seconds += values[PL_HOUR_OF_DAY] * 3600 + values[PL_MINUTE_OF_HOUR] * 60 +
                         values[PL_SECOND_OF_MINUTE];
        local.nanos = (int32_t)values[PL_NANO_OF_SECOND];
    }
    if (!has_date || !has_time)
        return has_date || has_time
                   ? pl_time_new(run, has_date ? PL_LOCAL_DATE : PL_LOCAL_TIME, local)
                   : PL_NULL_VALUE;
    if (has(reading, PL_OFFSET_SECONDS))
        return pl_time_at(run, local.seconds - values[PL_OFFSET_SECONDS], local.nanos,
                          reading->zone ? reading->zone
                                        : pl_zone_of_offset(run, values[PL_OFFSET_SECONDS]));
    return reading->zone ? pl_time_at(run, pl_zone_instant(reading->zone, local.seconds, INT32_MIN),
                                      local.nanos, reading->zone)
                         : pl_time_new(run, PL_LOCAL_DATE_TIME, local);
}

static __attribute__((noreturn)) void refuse_text(struct pl_run *run, str text, const char *why,
                                                  const char *at)
{
    str shown = str_clip(text, 64);
    struct pl_text message = {0};
    pl_text_printf(run, &message, "Text '%.*s%s' could not be parsed%s", STR_ARG(shown),
                   shown.len < text.len ? "..." : "", at ? "" : ": ");
    pl_text_add(run, &message, str_of(why));
    if (at)
        add_digits(run, &message, pl_index_of(run, value_string(text), (size_t)(at - text.ptr)), 1);
    struct value thrown = pl_exception_new(run, PL_DATE_TIME_PARSE, pl_text_value(&message));
    ((struct pl_exception *)thrown.object)->cause = at ? NULL : why;
    pl_raise(run, thrown);
}

/* With PL_TEMPORAL as the class, whatever the text holds. */
static struct value read_time(struct pl_run *run, const struct formatter *formatter, str text,
                              enum pl_class class)
{
    struct reading reading = {.rest = text};
    pl_spend(run, formatter->pattern.len);
    if (!read_section(run, &reading, formatter, &(struct pattern){.rest = formatter->pattern},
                      true))
        refuse_text(run, text, " at index ", reading.rest.ptr);
    if (reading.rest.len)
        refuse_text(run, text, ", unparsed text found at index ", reading.rest.ptr);
    const char *why = resolve(run, &reading, formatter);
    if (why)
        refuse_text(run, text, why, NULL);
    /* A class without a zone takes the clock as it is written. */
    reading.zone = reading.zone ? reading.zone : formatter->zone;
    if (class >= PL_OFFSET_DATE_TIME)
        reading.zone = NULL;
    struct value value = richest_of(run, &reading);
    if (is_standard(formatter, ISO_INSTANT) && !formatter->zone)
        value = pl_time_from(run, PL_INSTANT, value);
    if (pl_is_null(value) && class == PL_TEMPORAL)
        pl_throw(run, PL_ERROR, "escrow reads only whole dates and times");
    if (class == PL_TEMPORAL)
        return value;
    if (pl_is_null(value) || pl_is_null(value = pl_time_from(run, class, value)))
        refuse_text(run, text, "it lacks a part that this class needs", NULL);
    return value;
}

/* ---- Methods ---- */

static struct value formatter_value(struct pl_run *run, struct formatter formatter)
{
    return pl_object(PL_DATE_TIME_FORMATTER,
                     memcpy(pl_alloc_bytes(run, sizeof formatter), &formatter, sizeof formatter));
}

NATIVE(standard)
{
    return pl_object(PL_DATE_TIME_FORMATTER, (void *)&standards[variant]);
}

NATIVE(of_pattern)
{
    const char *lack = lacks_in_pattern(value_text(args[0]));
    pl_spend(run, args[0].len);
    if (lack)
        pl_throw(run, PL_ERROR, "escrow lacks %s", lack);
    return formatter_value(
        run, (struct formatter){.pattern = value_text(args[0]),
                                .short_names = count > 1 && args[1].integer == PL_ROOT});
}

NATIVE(with_setting)
{
    struct formatter formatter = *(const struct formatter *)args[0].object;
    if (pl_is_object(args[1], PL_LOCALE))
        formatter.short_names = args[1].integer == PL_ROOT;
    else
        formatter.zone = args[1].object;
    return formatter_value(run, formatter);
}

/* The variant is the index of the formatter. */
NATIVE(format)
{
    struct pl_text text = {0};
    write_time(run, &text, args[variant].object, args[!variant]);
    return pl_text_value(&text);
}

/* The variant is the class. */
NATIVE(parse)
{
    static const enum standard usual[] = {ISO_INSTANT,          ISO_ZONED_DATE_TIME,
                                          ISO_OFFSET_DATE_TIME, ISO_LOCAL_DATE_TIME,
                                          ISO_LOCAL_DATE,       ISO_LOCAL_TIME};
    return read_time(run, count > 1 ? args[1].object : &standards[usual[variant - PL_INSTANT]],
                     value_text(pl_chars(run, args[0])), variant);
}

NATIVE(parse_with)
{
    struct value value =
        read_time(run, args[0].object, value_text(pl_chars(run, args[1])), PL_TEMPORAL);
    return count > 2 ? pl_call1(run, args[2], value) : value;
}

/* Takes a number and `letter`, as in -1.5S, if they come next. Adds it to the duration. */
static bool take_amount(struct reading *reading, const char *letter, int64_t unit_s,
                        __int128 *nanos)
{
    struct reading ahead = {.rest = reading->rest};
    bool negative = take_text(&ahead, STR("-"), false);
    if (!negative)
        take_text(&ahead, STR("+"), false);
    size_t digits = digits_ahead(&ahead, MAX_DIGITS);
    __int128 amount = (__int128)take_digits(&ahead, digits) * unit_s * PL_SECOND_NS;
    if (unit_s == 1 && (take_text(&ahead, STR("."), false) || take_text(&ahead, STR(","), false)))
        amount += take_nanos(&ahead, digits_ahead(&ahead, 9));
    if (!digits || !take_text(&ahead, str_of(letter), true))
        return false;
    *nanos += negative ? -amount : amount;
    reading->rest = ahead.rest;
    return true;
}

NATIVE(parse_duration)
{
    struct reading reading = {.rest = value_text(pl_chars(run, args[0]))};
    __int128 nanos = 0;
    bool negative = take_text(&reading, STR("-"), false);
    if (!negative)
        take_text(&reading, STR("+"), false);
    bool starts = take_text(&reading, STR("P"), true);
    int parts = take_amount(&reading, "D", DAY_S, &nanos);
    if (take_text(&reading, STR("T"), true)) {
        parts = take_amount(&reading, "H", 3600, &nanos);
        parts += take_amount(&reading, "M", 60, &nanos);
        parts += take_amount(&reading, "S", 1, &nanos);
    }
    if (!starts || !parts || reading.rest.len)
        pl_throw(run, PL_DATE_TIME_PARSE, "Text cannot be parsed to a Duration");
    return pl_duration_new(run, negative ? -nanos : nanos);
}

#define STANDARD_ROW(name) ROW_OF("static DateTimeFormatter " #name, standard, name)
#define PARSE_ROWS(Class, class)                                                                   \
    OWNER(class), ROW_OF("String format(DateTimeFormatter)", format, 1),                           \
        ROW_OF("static " #Class " parse(CharSequence)", parse, class),                             \
        ROW_OF("static " #Class " parse(CharSequence, DateTimeFormatter)", parse, class)

const struct pl_method pl_time_text_methods[] = {
    OWNER(PL_DATE_TIME_FORMATTER),
    STANDARD_ROW(BASIC_ISO_DATE),
    STANDARD_ROW(ISO_DATE),
    STANDARD_ROW(ISO_DATE_TIME),
    STANDARD_ROW(ISO_INSTANT),
    STANDARD_ROW(ISO_LOCAL_DATE),
    STANDARD_ROW(ISO_LOCAL_DATE_TIME),
    STANDARD_ROW(ISO_LOCAL_TIME),
    STANDARD_ROW(ISO_OFFSET_DATE_TIME),
    STANDARD_ROW(ISO_ZONED_DATE_TIME),
    STANDARD_ROW(RFC_1123_DATE_TIME),
    ROW_OF("String format(Temporal)", format, 0),
    {"static DateTimeFormatter ofPattern(String)", of_pattern, 0, lacks_in_pattern},
    {"static DateTimeFormatter ofPattern(String, Locale)", of_pattern, 0, lacks_in_pattern},
    ROW("TemporalAccessor parse(CharSequence)", parse_with),
    ROW("def parse(CharSequence, Function)", parse_with),
    ROW("DateTimeFormatter withLocale(Locale)", with_setting),
    ROW("DateTimeFormatter withZone(ZoneId)", with_setting),

    OWNER(PL_DURATION),
    ROW("static Duration parse(CharSequence)", parse_duration),
    OWNER(PL_INSTANT),
    ROW_OF("static Instant parse(CharSequence)", parse, PL_INSTANT),
    PARSE_ROWS(ZonedDateTime, PL_ZONED_DATE_TIME),
    PARSE_ROWS(OffsetDateTime, PL_OFFSET_DATE_TIME),
    PARSE_ROWS(LocalDateTime, PL_LOCAL_DATE_TIME),
    PARSE_ROWS(LocalDate, PL_LOCAL_DATE),
    PARSE_ROWS(LocalTime, PL_LOCAL_TIME),
    LAST_ROW,
};
