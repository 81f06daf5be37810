#include <ctype.h>

#include "date/token.h"

str token_word(const struct token *token, int64_t value)
{
    static const char *const months[] = {"January",   "February", "March",    "April",
                                         "May",       "June",     "July",     "August",
                                         "September", "October",  "November", "December"};
    static const char *const days[] = {"Sunday",   "Monday", "Tuesday", "Wednesday",
                                       "Thursday", "Friday", "Saturday"};
    if (token->letter == 'a')
        return value > 1 ? ESCROW_NONE : value ? ESCROW_STR("PM") : ESCROW_STR("AM");
    if (value > (token->letter == 'M' ? 12 : 6))
        return ESCROW_NONE;
    const char *word = token->letter == 'M' ? months[value - 1] : days[value];
    return (str){word, token->width == 4 ? strlen(word) : 3};
}

/* Gives the token its kind, and the usual one of the letters that mean the same. */
static bool classify(struct token *token, unsigned use)
{
    static const struct {
        const char *letters, *widths;
        enum token_kind kind;
        char same_as;
    } known[] = {{"yuY", "124", TOKEN_NUMBER, 0},     {"e", "1", TOKEN_NUMBER, 0},
                 {"ML", "12", TOKEN_NUMBER, 'M'},     {"dHhKkmsw", "12", TOKEN_NUMBER, 0},
                 {"D", "13", TOKEN_NUMBER, 0},        {"S", "123456789", TOKEN_NUMBER, 0},
                 {"n", "123456789", TOKEN_NUMBER, 0}, {"ML", "34", TOKEN_WORD, 'M'},
                 {"E", "1234", TOKEN_WORD, 0},        {"ec", "34", TOKEN_WORD, 'E'},
                 {"a", "1", TOKEN_WORD, 0},           {"XxZ", "12345", TOKEN_OFFSET, 0},
                 {"O", "4", TOKEN_OFFSET, 'Z'},       {"V", "2", TOKEN_ZONE, 0},
                 {"z", "1234", TOKEN_ZONE, 0},        {"i", "1", TOKEN_ZONE, 0},
                 {"f", "1", TOKEN_FRACTION, 0}};
    for (size_t i = 0; token->width <= 9 && i < COUNT_OF(known); i++) {
        if (!strchr(known[i].letters, token->letter) ||
            !strchr(known[i].widths, '0' + token->width))
            continue;
        token->kind = known[i].kind;
        token->letter = (char)(known[i].same_as ? known[i].same_as : token->letter);
        if (use & PATTERN_LENIENT && token->kind == TOKEN_NUMBER && token->width == 2)
            token->width = 1;
        return !(token->kind == TOKEN_ZONE && use & PATTERN_WRITE) &&
               (use & PATTERN_BUILT_IN || !strchr("fi", token->letter));
    }
    return false;
}

bool pattern_has_words(const struct pattern *pattern)
{
    for (size_t i = 0; i < pattern->count; i++)
        if (pattern->tokens[i].kind == TOKEN_WORD)
            return true;
    return false;
}

static bool has_letter(const struct pattern *pattern, const char *letters)
{
    for (size_t i = 0; i < pattern->count; i++)
        if (pattern->tokens[i].letter && strchr(letters, pattern->tokens[i].letter))
            return true;
    return false;
}

bool pattern_has_weeks(const struct pattern *pattern)
{
    return has_letter(pattern, "we");
}

/* Without a week, Y is a slip for y, which Logstash takes as such. */
static int settle_years(struct pattern *pattern, str source, unsigned use, struct escrow_err *err)
{
    bool has_week = has_letter(pattern, "w");
    for (size_t i = 0; !has_week && i < pattern->count; i++)
        if (pattern->tokens[i].letter == 'Y')
            pattern->tokens[i].letter = 'y';
    if (!has_week || use & PATTERN_WRITE ||
        (has_letter(pattern, "Y") && !has_letter(pattern, "yuMdD")))
        return 0;
    return escrow_fail(err, "the date format [%.*s] has `w`, so it needs `Y`, and no other date",
                       ESCROW_STR_ARG(source));
}

static void add_token(struct pattern *pattern, struct token token)
{
    pattern->tokens = filter_grow(pattern->tokens, pattern->count, sizeof token);
    pattern->tokens[pattern->count++] = token;
}

int pattern_parse(struct pattern *pattern, str source, unsigned use, struct escrow_err *err)
{
    bool quoted = false;
    int nesting = 0;
    for (const char *at = source.ptr, *end = at + source.len; at < end; at++) {
        struct token token = {.literal = *at, .width = 1};
        if (*at == '\'' && !starts_with(slice(at, end), "''")) {
            quoted = !quoted;
            continue;
        }
        if (*at == '\'') {
            at++;
        } else if (!quoted && (*at == '[' || *at == ']')) {
            token.kind = TOKEN_BRACKET;
            token.letter = *at;
            if ((nesting += *at == '[' ? 1 : -1) < 0 || nesting > TOKEN_MAX_NESTING)
                break;
        } else if (!quoted && (isalpha((unsigned char)*at) || (*at && strchr("#{}", *at)))) {
            for (token.letter = *at; at + 1 < end && at[1] == *at; at++)
                token.width++;
            if (!classify(&token, use)) {
                bool in_java = strchr("GuyDMLdgQqYwWEecFaBhKkHmsSAnNVvzOXxZp", *at);
                escrow_say(err, "`%.*s` in the date format [%.*s] is %s", token.width,
                           at + 1 - token.width, ESCROW_STR_ARG(source),
                           in_java ? "not supported" : "no pattern letter");
                pattern->count = 0;
                return in_java || use != PATTERN_READ ? -1 : 1;
            }
        }
        add_token(pattern, token);
    }
    if (quoted || nesting || !pattern->count)
        return escrow_fail(err,
                           "the date format [%.*s] is empty, or its quotes or brackets do not pair",
                           ESCROW_STR_ARG(source));
    if (settle_years(pattern, source, use, err) < 0)
        return -1;
    bool lacks_half = has_letter(pattern, "hK") && !has_letter(pattern, "aHk");
    bool lacks_month = has_letter(pattern, "d") && !has_letter(pattern, "M");
    if (use != PATTERN_READ || (!lacks_half && !lacks_month))
        return 0;
    escrow_say(err, "the date format [%.*s] has %s", ESCROW_STR_ARG(source),
               lacks_month ? "a day without a month; mm is minutes, and MM the month"
                           : "a 12-hour clock without `a`; HH is 0 to 23");
    pattern->count = lacks_month ? 0 : pattern->count;
    return 1;
}

void pattern_free(struct pattern *pattern)
{
    free(pattern->tokens);
}

/* `value` is not negative. */
static void add_digits(int64_t value, int width, struct escrow_buf *out)
{
    char digits[20], *end = digits + sizeof digits, *at = end;
    for (; value || width > 0; value /= 10, width--)
        *--at = (char)('0' + value % 10);
    for (char *to = escrow_buf_reserve(out, sizeof digits); at < end; out->len++)
        *to++ = *at++;
}

static void add_offset(const struct token *token, int offset_s, struct escrow_buf *out)
{
    int minutes = abs(offset_s) / 60;
    bool is_z = token->letter == 'Z',
         colons = is_z ? token->width > 3 : token->width % 2 && token->width > 1;
    bool seconds = token->width > 3 && offset_s % 60;
    add_text(out, token_is_localized(token) ? "GMT" : "");
    if (!minutes && !seconds && (token->letter == 'X' || (is_z && token->width > 3))) {
        add_text(out, token_is_localized(token) ? "" : "Z");
        return;
    }
    escrow_buf_add_char(out, offset_s < 0 && (minutes || seconds) ? '-' : '+');
    add_digits(minutes / 60, 2, out);
    add_text(out, colons ? ":" : "");
    if (is_z || token->width > 1 || minutes % 60)
        add_digits(minutes % 60, 2, out);
    add_text(out, colons && seconds ? ":" : "");
    if (seconds)
        add_digits(abs(offset_s) % 60, 2, out);
}

void pattern_add_fraction(int64_t nanos, int least, struct escrow_buf *out)
{
    int digits = 9;
    for (; digits > least && nanos % 10 == 0; digits--)
        nanos /= 10;
    add_text(out, digits ? "." : "");
    add_digits(nanos, digits, out);
}

/* An ISO week belongs to the year of its Thursday. */
static struct tm thursday_of(const struct tm *tm)
{
    struct tm thursday = *tm;
    int64_t days = calendar_days(tm->tm_year + 1900, 1, tm->tm_yday + 1);
    calendar_from_time((days + 3 - (tm->tm_wday + 6) % 7) * DAY_S, &thursday);
    return thursday;
}

static int64_t value_for(const struct token *token, const struct tm *tm, int64_t nanos)
{
    switch (token->letter) {
    case 'Y':
        return (thursday_of(tm).tm_year + 1900) % (token->width == 2 ? 100 : 10000);
    case 'w':
        return thursday_of(tm).tm_yday / 7 + 1;
    case 'e':
        return (tm->tm_wday + 6) % 7 + 1;
    case 'M':
        return tm->tm_mon + 1;
    case 'd':
        return tm->tm_mday;
    case 'D':
        return tm->tm_yday + 1;
    case 'E':
        return tm->tm_wday;
    case 'a':
        return tm->tm_hour / 12;
    case 'H':
        return tm->tm_hour;
    case 'k':
        return (tm->tm_hour + 23) % 24 + 1;
    case 'K':
        return tm->tm_hour % 12;
    case 'h':
        return (tm->tm_hour + 11) % 12 + 1;
    case 'm':
        return tm->tm_min;
    case 's':
        return tm->tm_sec;
    case 'S':
        for (int digits = 9; digits > token->width; digits--)
            nanos /= 10;
        return nanos;
    case 'n':
        return nanos;
    default:
        return (tm->tm_year + 1900) % (token->width == 2 ? 100 : 10000);
    }
}

bool pattern_write(const struct pattern *pattern, struct moment moment, struct place place,
                   struct escrow_buf *out)
{
    struct tm tm;
    int offset_s = place_offset(place, moment.time_s);
    if (!calendar_from_time(moment.time_s + offset_s, &tm))
        return false;
    for (size_t i = 0; i < pattern->count; i++) {
        const struct token *token = &pattern->tokens[i];
        if (token->kind == TOKEN_TEXT)
            escrow_buf_add_char(out, token->literal);
        else if (token->kind == TOKEN_NUMBER)
            add_digits(value_for(token, &tm, moment.nanos), token->width, out);
        else if (token->kind == TOKEN_OFFSET)
            add_offset(token, offset_s, out);
        else if (token->kind == TOKEN_WORD)
            escrow_buf_add(out, token_word(token, value_for(token, &tm, 0)));
        else if (token->kind == TOKEN_FRACTION)
            pattern_add_fraction(moment.nanos, 3, out);
    }
    return true;
}
