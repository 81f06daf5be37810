/* Reading a date by a pattern: strictly, and without going back, except out of an optional part. */
#include <ctype.h>

#include "date/token.h"

enum {
    YEAR,
    MONTH,
    DAY,
    YEAR_DAY,
    WEEK,
    WEEKDAY,
    HALF,
    HALF_HOUR, /* 0 to 11 */
    HOUR,
    MINUTE,
    SECOND,
    NANOS,
    PARTS
};

struct reader {
    const char *at;
    int64_t parts[PARTS];
    unsigned known; /* a bit for each of `parts` */
    struct place place;
};

static bool has(const struct reader *reader, int part)
{
    return reader->known & 1U << part;
}

/* False when it contradicts what was read before. */
static bool note(struct reader *reader, int part, int64_t value)
{
    bool agrees = !has(reader, part) || reader->parts[part] == value;
    reader->known |= 1U << part;
    reader->parts[part] = value;
    return agrees;
}

static int count_digits(const char *at)
{
    int count = 0;
    while (count < 32 && at[count] >= '0' && at[count] <= '9')
        count++;
    return count;
}

/* Of at most 9 digits. */
static int64_t take_digits(struct reader *reader, int count)
{
    int64_t value = 0;
    while (count--)
        value = value * 10 + (*reader->at++ - '0');
    return value;
}

static bool read_fraction(struct reader *reader, int digits)
{
    int64_t nanos = take_digits(reader, digits);
    for (; digits < 9; digits++)
        nanos *= 10;
    return note(reader, NANOS, nanos);
}

static bool read_number(struct reader *reader, const struct token *token, const struct token *end)
{
    static const struct field {
        int part, least, most, modulus;
    } fields[128] = {['y'] = {YEAR, 1, 9999, 10000},
                     ['u'] = {YEAR, 0, 9999, 10000},
                     ['M'] = {MONTH, 1, 12, 100},
                     ['d'] = {DAY, 1, 31, 100},
                     ['D'] = {YEAR_DAY, 1, 366, 1000},
                     ['H'] = {HOUR, 0, 23, 24},
                     ['k'] = {HOUR, 1, 24, 24},
                     ['K'] = {HALF_HOUR, 0, 11, 12},
                     ['h'] = {HALF_HOUR, 1, 12, 12},
                     ['m'] = {MINUTE, 0, 59, 60},
                     ['Y'] = {YEAR, 1, 9999, 10000},
                     ['w'] = {WEEK, 1, 53, 100},
                     ['e'] = {WEEKDAY, 1, 7, 7},
                     ['s'] = {SECOND, 0, 59, 60},
                     ['n'] = {NANOS, 0, 999999999, 1000000000}};
    int present = count_digits(reader->at), digits = token->width;
    if ((digits == 1 && token->letter != 'S') || token->letter == 'n') {
        /* As many as there are, less those of the numbers that follow at once. */
        digits = present;
        for (const struct token *next = token + 1; next < end && next->kind == TOKEN_NUMBER; next++)
            digits -= next->width;
    }
    if (digits < token->width || digits > present || digits > 9)
        return false;
    if (token->letter == 'S')
        return read_fraction(reader, digits);
    const struct field *field = &fields[(int)token->letter];
    int64_t value =
        take_digits(reader, digits) + (field->part == YEAR && token->width == 2 ? 2000 : 0);
    return value >= field->least && value <= field->most &&
           note(reader, field->part, value == field->modulus ? 0 : value);
}

static bool read_word(struct reader *reader, const struct token *token)
{
    int part = token->letter == 'M' ? MONTH : token->letter == 'E' ? WEEKDAY : HALF;
    str word;
    for (int64_t value = part == MONTH; (word = token_word(token, value)).ptr; value++)
        if (strncmp(reader->at, word.ptr, word.len) == 0) {
            reader->at += word.len;
            return note(reader, part, value);
        }
    return false;
}

static bool take_zone(struct reader *reader, size_t len, struct zones *zones)
{
    str name = {reader->at, len};
    reader->at += len;
    return zones_find(zones, name, &reader->place);
}

/* Whether the text starts like `shape`, in which + is either sign and 0 is any digit. */
static bool has_shape(const char *at, const char *shape)
{
    for (; *shape; at++, shape++)
        if (*shape == '0' ? !isdigit((unsigned char)*at)
                          : *at != *shape && !(*shape == '+' && *at == '-'))
            return false;
    return true;
}

/* The length of the offset that the text starts with, in a form that the token takes; or 0. */
static size_t offset_len(const char *at, const struct token *token)
{
    static const struct {
        const char *shape;
        const char *tokens; /* letters and widths */
    } forms[] = {{"Z", "X1 X2 X3 X4 X5 Z5 i1"},
                 {"+00:00:00", "X5 x5 Z5 V2 z1 z2 z3 z4 i1"},
                 {"+00:00", "X3 x3 X5 x5 Z5 V2 z1 z2 z3 z4 i1"},
                 {"+000000", "X4 x4"},
                 {"+0000", "X1 X2 X4 x1 x2 x4 Z1 Z2 Z3 i1"},
                 {"+00", "X1 x1 i1"},
                 {"GMT+00:00:00", "Z4"},
                 {"GMT+00:00", "Z4"},
                 {"GMT", "Z4"}};
    const char name[] = {token->letter, (char)('0' + token->width), '\0'};
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (has_shape(at, forms[i].shape) && strstr(forms[i].tokens, name))
            return strlen(forms[i].shape);
    return 0;
}

/*
 * To Java, a zone's abbreviation or English name stands for a region: EST in July is summer time.
 * Those that several regions claim, such as IST, are left out.
 */
static const char *take_region(struct reader *reader, bool long_form)
{
    static const struct {
        const char *region, *abbreviations, *name;
    } regions[] = {
        {"America/New_York", " EST EDT ET ", "Eastern"},
        {"America/Chicago", " CST CDT CT ", "Central"},
        {"America/Denver", " MST MDT MT ", "Mountain"},
        {"America/Los_Angeles", " PST PDT PT ", "Pacific"},
        {"America/Anchorage", " AKST AKDT ", "Alaska"},
        {"Pacific/Honolulu", " HST ", "Hawaii"},
        {"America/Halifax", " AST ADT ", "Atlantic"},
        {"America/St_Johns", " NST NDT ", "Newfoundland"},
        {"America/Sao_Paulo", " BRT BRST ", "Brasilia"},
        {"Europe/London", " BST ", "British"},
        {"Europe/Lisbon", " WET WEST ", "Western European"},
        {"Europe/Paris", " CET CEST ", "Central European"},
        {"Europe/Bucharest", " EET EEST ", "Eastern European"},
        {"Europe/Moscow", " MSK ", "Moscow"},
        {"Africa/Johannesburg", " SAST ", "South Africa"},
        {"Asia/Karachi", " PKT ", "Pakistan"},
        {"Asia/Jakarta", " WIB ", "Western Indonesia"},
        {"Asia/Singapore", " SGT ", "Singapore"},
        {"Asia/Hong_Kong", " HKT ", "Hong Kong"},
        {"Asia/Seoul", " KST ", "Korean"},
        {"Asia/Tokyo", " JST ", "Japan"},
        {"Australia/Perth", " AWST ", "Australian Western"},
        {"Australia/Adelaide", " ACST ACDT ", "Australian Central"},
        {"Australia/Sydney", " AEST AEDT ", "Australian Eastern"},
        {"Pacific/Auckland", " NZST NZDT ", "New Zealand"},
        {"UTC", "", "Coordinated Universal"},
        {"GMT", "", "Greenwich Mean"},
    };
    static const char *const endings[] = {" Time", " Standard Time", " Daylight Time",
                                          " Summer Time"};
    size_t len = strspn(reader->at, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    char word[8] = " ";
    if (len <= 4)
        memcpy(mempcpy(word + 1, reader->at, len), " ", 2);
    for (size_t i = 0; i < COUNT_OF(regions); i++) {
        size_t name_len = strlen(regions[i].name);
        if (!long_form && len && len <= 4 && strstr(regions[i].abbreviations, word)) {
            reader->at += len;
            return regions[i].region;
        }
        for (size_t j = 0; long_form && j < COUNT_OF(endings); j++)
            if (strncmp(reader->at, regions[i].name, name_len) == 0 &&
                strncmp(reader->at + name_len, endings[j], strlen(endings[j])) == 0) {
                reader->at += name_len + strlen(endings[j]);
                return regions[i].region;
            }
    }
    return NULL;
}

static bool read_zone(struct reader *reader, const struct token *token, struct zones *zones)
{
    size_t len = offset_len(reader->at, token);
    if (len || token->kind == TOKEN_OFFSET)
        return take_zone(reader, len, zones);
    const char *at = reader->at;
    while (isalpha((unsigned char)*at) ||
           (at > reader->at && (isdigit((unsigned char)*at) || is_one_of(*at, "/_+-:"))))
        at++;
    str name = slice(reader->at, at);
    if (token->letter != 'z' || memchr(name.ptr, '/', name.len) || escrow_str_is(name, "Z") ||
        starts_with(name, "UT") || starts_with(name, "GMT"))
        return name.len && take_zone(reader, name.len, zones);
    const char *region = take_region(reader, token->width == 4);
    return region && zones_find(zones, str_of(region), &reader->place);
}

static bool read_token(struct reader *reader, const struct token *token, const struct token *end,
                       struct zones *zones)
{
    if (token->kind == TOKEN_TEXT)
        return *reader->at && *reader->at++ == token->literal;
    if (token->kind == TOKEN_NUMBER)
        return read_number(reader, token, end);
    if (token->kind == TOKEN_WORD)
        return read_word(reader, token);
    if (token->kind != TOKEN_FRACTION)
        return read_zone(reader, token, zones);
    if (*reader->at != '.' && *reader->at != ',')
        return false;
    int digits = count_digits(++reader->at);
    return digits >= 1 && digits <= 9 && read_fraction(reader, digits);
}

/* Reads up to the bracket that closes this section, and leaves *token there. */
static bool read_section(struct reader *reader, const struct token **token, const struct token *end,
                         struct zones *zones)
{
    bool matches = true;
    for (; *token < end && (*token)->letter != ']'; ++*token) {
        if ((*token)->letter != '[') {
            matches = matches && read_token(reader, *token, end, zones);
            continue;
        }
        struct reader attempt = *reader;
        ++*token;
        if (read_section(&attempt, token, end, zones))
            *reader = attempt;
    }
    return matches;
}

static int64_t seconds_of_day(const int64_t *parts)
{
    return (parts[HOUR] * 60 + parts[MINUTE]) * 60 + parts[SECOND];
}

/* A line of 31 December that arrives on 2 January is of last year. */
static int64_t nearest_year(const struct reader *reader, int64_t near_s)
{
    const int64_t *parts = reader->parts;
    struct tm near = {0};
    calendar_from_time(near_s, &near);
    int64_t this_year = near.tm_year + 1900, best = this_year, least_s = INT64_MAX;
    for (int64_t year = this_year - 1; year <= this_year + 1; year++) {
        int64_t days = has(reader, YEAR_DAY) ? calendar_days(year, 1, parts[YEAR_DAY])
                                             : calendar_days(year, parts[MONTH], parts[DAY]);
        int64_t apart_s = llabs(days * DAY_S + seconds_of_day(parts) - near_s);
        if (apart_s < least_s) {
            least_s = apart_s;
            best = year;
        }
    }
    return has(reader, MONTH) || has(reader, YEAR_DAY) ? best : this_year;
}

/* The first ISO week has 4 January in it. */
static int64_t first_monday(int64_t year)
{
    int64_t days = calendar_days(year, 1, 4);
    return days - ((days + 3) % 7 + 7) % 7;
}

static bool resolve_week(const struct reader *reader, int64_t *days_out)
{
    const int64_t *parts = reader->parts;
    *days_out = first_monday(parts[YEAR]) + (parts[WEEK] - 1) * 7 +
                (has(reader, WEEKDAY) ? (parts[WEEKDAY] + 6) % 7 : 0);
    return *days_out < first_monday(parts[YEAR] + 1);
}

static bool resolve_day(struct reader *reader, int64_t near_ms, int64_t *days_out)
{
    int64_t *parts = reader->parts;
    bool whole = has(reader, YEAR) && has(reader, MONTH) && has(reader, DAY);
    if (!has(reader, YEAR))
        parts[YEAR] = nearest_year(reader, near_ms > 0 ? near_ms / 1000 : time(NULL));
    if (has(reader, WEEK))
        return resolve_week(reader, days_out);
    int64_t year = parts[YEAR], month = parts[MONTH];
    int64_t days = calendar_days(year, month, parts[DAY]);
    int64_t limit = calendar_days(year, month + 1, 1);
    if (has(reader, YEAR_DAY)) {
        int64_t by_count = calendar_days(year, 1, parts[YEAR_DAY]);
        if (whole && days != by_count)
            return false;
        days = by_count;
        limit = calendar_days(year + 1, 1, 1);
    }
    *days_out = days;
    return days < limit && (!whole || note(reader, WEEKDAY, ((days + 4) % 7 + 7) % 7));
}

bool pattern_read(const struct pattern *pattern, str text, struct zones *zones, struct place place,
                  int64_t near_ms, struct moment *moment_out)
{
    struct reader reader = {.at = text.ptr, .parts = {[MONTH] = 1, [DAY] = 1}, .place = place};
    const int64_t *parts = reader.parts;
    const struct token *token = pattern->tokens;
    int64_t days;
    if (!pattern->count || !read_section(&reader, &token, token + pattern->count, zones) ||
        reader.at != text.ptr + text.len || !resolve_day(&reader, near_ms, &days))
        return false;
    /* As in the cluster, hh without a is midnight. */
    if (has(&reader, HALF_HOUR) && !has(&reader, HALF) && !has(&reader, HOUR))
        reader.parts[MINUTE] = reader.parts[SECOND] = reader.parts[NANOS] = 0;
    else if (has(&reader, HALF_HOUR) && has(&reader, HALF) &&
             !note(&reader, HOUR, parts[HALF] * 12 + parts[HALF_HOUR]))
        return false;
    if (has(&reader, HOUR) && !note(&reader, HALF, parts[HOUR] / 12))
        return false;
    int64_t local_s = days * DAY_S + seconds_of_day(parts);
    *moment_out =
        (struct moment){place_time(reader.place, local_s), parts[NANOS], !has(&reader, YEAR)};
    return true;
}
