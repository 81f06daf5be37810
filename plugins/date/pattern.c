#include <ctype.h>
#include <time.h>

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

static bool is_supported(const struct token *token, enum pattern_use use)
{
    static const struct {
        const char *letters;
        const char *widths;
    } known[] = {{"yu", "124"}, {"ME", "1234"}, {"dHhKkms", "12"}, {"D", "13"},
                 {"a", "1"},    {"XxZ", "123"}, {"Z", "5"},        {"S", "123456789"}};
    if (token->width > 9)
        return false;
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strchr(known[i].letters, token->letter) && strchr(known[i].widths, '0' + token->width))
            return true;
    if (use == PATTERN_WRITE)
        return false;
    return (token->letter == 'V' && token->width == 2) ||
           (token->letter == 'z' && token->width < 4) ||
           (use == PATTERN_BUILT_IN && strchr("fi", token->letter));
}

static bool has_letter(const struct pattern *pattern, const char *letters)
{
    for (size_t i = 0; i < pattern->count; i++)
        if (pattern->tokens[i].letter && strchr(letters, pattern->tokens[i].letter))
            return true;
    return false;
}

static void add_token(struct pattern *pattern, struct token token)
{
    pattern->tokens = filter_grow(pattern->tokens, pattern->count, sizeof token);
    pattern->tokens[pattern->count++] = token;
}

int pattern_parse(struct pattern *pattern, str source, enum pattern_use use, struct escrow_err *err)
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
            token.letter = *at;
            if ((nesting += *at == '[' ? 1 : -1) < 0 || nesting > TOKEN_MAX_NESTING)
                break;
        } else if (!quoted && (isalpha((unsigned char)*at) || (*at && strchr("#{}", *at)))) {
            for (token.letter = *at; at + 1 < end && at[1] == *at; at++)
                token.width++;
            if (!is_supported(&token, use))
                return escrow_fail(err, "`%.*s` in the date format [%.*s] is not supported%s",
                                   token.width, at + 1 - token.width, ESCROW_STR_ARG(source),
                                   *at == 'Y' ? "; the calendar's year is yyyy" : "");
        }
        add_token(pattern, token);
    }
    if (quoted || nesting || !pattern->count)
        return escrow_fail(err,
                           "the date format [%.*s] is empty, or its quotes or brackets do not pair",
                           ESCROW_STR_ARG(source));
    if (use == PATTERN_READ && has_letter(pattern, "hK") && !has_letter(pattern, "a"))
        return escrow_fail(err,
                           "the date format [%.*s] has a 12-hour clock without `a`; HH is 0 to 23",
                           ESCROW_STR_ARG(source));
    return 0;
}

void pattern_free(struct pattern *pattern)
{
    free(pattern->tokens);
}

static void add_digits(int64_t value, int width, struct escrow_buf *out)
{
    for (int64_t rest = value / 10; width > 1; width--, rest /= 10)
        if (!rest)
            escrow_buf_add_char(out, '0');
    host->add_int(value, out);
}

static void add_offset(const struct token *token, int offset_s, struct escrow_buf *out)
{
    int minutes = abs(offset_s) / 60;
    bool long_z = token->letter == 'Z' && token->width == 5;
    if (!minutes && (token->letter == 'X' || long_z)) {
        escrow_buf_add_char(out, 'Z');
        return;
    }
    escrow_buf_add_char(out, offset_s < 0 && minutes ? '-' : '+');
    add_digits(minutes / 60, 2, out);
    if (long_z || (token->letter != 'Z' && token->width == 3))
        escrow_buf_add_char(out, ':');
    if (token->letter == 'Z' || token->width > 1 || minutes % 60)
        add_digits(minutes % 60, 2, out);
    if (long_z && offset_s % 60) {
        escrow_buf_add_char(out, ':');
        add_digits(abs(offset_s) % 60, 2, out);
    }
}

static int64_t value_for(const struct token *token, const struct tm *tm, int64_t nanos)
{
    switch (token->letter) {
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
    default:
        return (tm->tm_year + 1900) % (token->width == 2 ? 100 : 10000);
    }
}

bool pattern_write(const struct pattern *pattern, struct moment moment, struct place place,
                   struct escrow_buf *out)
{
    struct tm tm;
    int offset_s = place_offset(place, moment.time_s);
    if (!gmtime_r(&(time_t){moment.time_s + offset_s}, &tm) || tm.tm_year < 1 - 1900 ||
        tm.tm_year > 9999 - 1900)
        return false;
    for (size_t i = 0; i < pattern->count; i++) {
        const struct token *token = &pattern->tokens[i];
        if (token->letter == TOKEN_LITERAL)
            escrow_buf_add_char(out, token->literal);
        else if (token_is_number(token))
            add_digits(value_for(token, &tm, moment.nanos), token->width, out);
        else if (strchr("XxZ", token->letter))
            add_offset(token, offset_s, out);
        else if (strchr("MEa", token->letter))
            escrow_buf_add(out, token_word(token, value_for(token, &tm, 0)));
    }
    return true;
}
