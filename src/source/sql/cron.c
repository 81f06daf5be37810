#include "source/sql/cron.h"

#include <ctype.h>
#include <strings.h>
#include <time.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"

static const struct field {
    const char *what;
    long least, most;
    const char *names; /* three letters each, from `least` on */
} fields[CRON_FIELDS] = {
    {"second", 0, 59, ""},
    {"minute", 0, 59, ""},
    {"hour", 0, 23, ""},
    {"day", 1, 31, ""},
    {"month", 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec"},
    {"weekday", 0, 7, "sunmontuewedthufrisat"},
};

/* -1 when there is none. */
static long read_value(const struct field *field, char **at)
{
    if (isdigit((unsigned char)**at))
        return strtol(*at, at, 10);
    for (long i = 0; field->names[i * 3]; i++) {
        if (strncasecmp(*at, field->names + i * 3, 3) == 0) {
            *at += 3;
            return field->least + i;
        }
    }
    return -1;
}

/* The values of a list such as 1,10-20/2; none when it is malformed. */
static uint64_t read_field(const struct field *field, char *at)
{
    for (uint64_t allowed = 0;; at++) {
        long from = field->least, to = field->most, step = 1;
        if (*at == '*') {
            at++;
        } else {
            from = read_value(field, &at);
            if (*at == '-') {
                at++;
                to = read_value(field, &at);
            } else if (*at != '/') {
                to = from;
            }
        }
        if (*at == '/')
            step = strtol(at + 1, &at, 10);
        if (from < 0 || from < field->least || to > field->most || from > to || step < 1 ||
            step > 60)
            return 0;
        for (; from <= to; from += step)
            allowed |= UINT64_C(1) << from;
        if (*at != ',')
            return *at ? 0 : allowed;
    }
}

static int read_words(char **words, size_t count, struct cron *cron, struct escrow_err *err)
{
    if (count > CRON_FIELDS - 1 && isalpha((unsigned char)*words[count - 1]) &&
        !read_field(&fields[CRON_WEEKDAY], words[count - 1]))
        snprintf(cron->zone, sizeof cron->zone, "%s", words[--count]);
    if (count < CRON_FIELDS - 1 || count > CRON_FIELDS)
        return err_set(err, "a cron line has five fields, as in \"*/5 * * * *\", or six with the "
                            "seconds first");
    size_t first = CRON_FIELDS - count;
    cron->allowed[CRON_SECOND] = 1;
    for (size_t i = first; i < CRON_FIELDS; i++)
        if (!(cron->allowed[i] = read_field(&fields[i], words[i - first])))
            return err_set(err,
                           "\"%s\" is no %s of a cron line; use *, or numbers from %ld to %ld "
                           "with , - and /",
                           words[i - first], fields[i].what, fields[i].least, fields[i].most);
    cron->allowed[CRON_WEEKDAY] |= cron->allowed[CRON_WEEKDAY] >> 7; /* Sunday is 0 and 7 */
    cron->either_day = *words[CRON_DAY - first] != '*' && *words[CRON_WEEKDAY - first] != '*';
    if (cron_next_ms(cron, NULL, 0) == CLOCK_NEVER)
        return err_set(err, "the cron line names a day that none of its months has");
    return 0;
}

int cron_parse(const char *line, struct cron *cron_out, struct escrow_err *err)
{
    char *copy = mem_text(str_of(line)), *rest = copy, *words[CRON_FIELDS + 2];
    size_t count = 0;
    while (count < COUNT_OF(words) && (words[count] = strtok_r(rest, " \t\r\n", &rest)))
        count++;
    *cron_out = (struct cron){0};
    int result = read_words(words, count, cron_out, err);
    free(copy);
    return result;
}

static bool allows(const struct cron *cron, enum cron_field field, int value)
{
    return cron->allowed[field] >> value & 1;
}

/* Walks local time, so that a time which a change of the clocks skips still comes, just after. */
int64_t cron_next_ms(const struct cron *cron, const struct zone *zone, int64_t after_ms)
{
    const int64_t longest_s = INT64_C(41) * 366 * 86400; /* 29 February on a given weekday */
    int64_t after_s = after_ms / 1000;
    int32_t offset_s = zone_offset_s(zone, after_s);
    for (time_t local_s = after_s + offset_s + 1; local_s < after_s + longest_s;) {
        struct tm tm;
        gmtime_r(&local_s, &tm);
        bool day = allows(cron, CRON_DAY, tm.tm_mday);
        bool weekday = allows(cron, CRON_WEEKDAY, tm.tm_wday);
        bool today = allows(cron, CRON_MONTH, tm.tm_mon + 1) &&
                     (cron->either_day ? day || weekday : day && weekday);
        int64_t unit_s = !today                                  ? 86400
                         : !allows(cron, CRON_HOUR, tm.tm_hour)  ? 3600
                         : !allows(cron, CRON_MINUTE, tm.tm_min) ? 60
                                                                 : 1;
        if (unit_s == 1 && allows(cron, CRON_SECOND, tm.tm_sec)) {
            int64_t utc_s = local_s - zone_local_offset_s(zone, local_s);
            /* A line for every hour goes on through the hour that is repeated. */
            bool hourly = cron->allowed[CRON_HOUR] == (UINT64_C(1) << 24) - 1;
            if (utc_s <= after_s || (hourly && local_s - offset_s < utc_s))
                utc_s = hourly ? local_s - offset_s : -1;
            if (utc_s > after_s)
                return utc_s * 1000;
        }
        local_s += unit_s - local_s % unit_s;
    }
    return CLOCK_NEVER;
}
