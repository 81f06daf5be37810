#include <ctype.h>
#include <math.h>
#include <strings.h>

#include "common/edit.h"
#include "common/java.h"
#include "common/template.h"
#include "date/pattern.h"

static const struct escrow_option options[] = {
    EDIT_FIELD_OPTION,
    {"target_field", ESCROW_OPT_STRING, .initial = "\"@timestamp\"", .help = "The field to write."},
    {"formats", ESCROW_OPT_STRINGS, ESCROW_REQUIRED,
     .help = "Tried in turn: Java patterns, ISO8601, UNIX, UNIX_MS or TAI64N."},
    {"timezone", ESCROW_OPT_STRING, .initial = "\"UTC\"",
     .help = "Of the result, and of a date that names none; a template."},
    {"locale", ESCROW_OPT_STRING, .initial = "\"en\"",
     .help = "Of names of months and days, which must be English."},
    {"output_format", ESCROW_OPT_STRING, .initial = "\"yyyy-MM-dd'T'HH:mm:ss.SSSXXX\"",
     .help = "A Java pattern or a named format."},
    {0},
};

/* A format is a count since 1970, or else a pattern. */
struct format {
    bool (*read_count)(str text, struct moment *moment_out);
    struct pattern pattern;
};

struct date {
    struct edit edit;
    struct format *formats;
    size_t count;
    struct pattern output;
    int64_t output_unit; /* instead, for a count since 1970: how many make a second */
    struct template timezone;
    bool zone_varies;
    struct place place;
    struct zones zones;
};

static bool from_millis(int64_t ms, struct moment *moment_out)
{
    int64_t within = (ms % 1000 + 1000) % 1000;
    *moment_out = (struct moment){ms / 1000 - (ms < 0 && within), within * 1000000, false};
    return true;
}

static bool read_unix(str text, struct moment *moment_out)
{
    double seconds;
    return java_parse_real(text, false, &seconds) && fabs(seconds) < 1e15 &&
           from_millis((int64_t)(seconds * 1000), moment_out);
}

static bool read_unix_ms(str text, struct moment *moment_out)
{
    int64_t ms;
    return java_parse_long(text, 10, &ms) && from_millis(ms, moment_out);
}

/* Like the cluster, it takes TAI to be ten seconds ahead of UTC. */
static bool read_tai64n(str text, struct moment *moment_out)
{
    size_t at = starts_with(text, "@");
    int64_t seconds, nanos;
    return text.len == at + 24 && java_parse_long((str){text.ptr + at + 1, 15}, 16, &seconds) &&
           java_parse_long((str){text.ptr + at + 16, 8}, 16, &nanos) &&
           llabs(seconds) < INT64_C(1) << 50 &&
           from_millis((seconds - 10) * 1000 + nanos / 1000000, moment_out);
}

#define ISO_READS "uuuu[-MM[-dd]]['T'[HH[:mm[:ss[f]]][i]]]"
#define ISO_WRITES "uuuu-MM-dd'T'HH:mm:ss.SSSXXX"

/* One that is `lenient` is so without the prefix strict_, which it may have. */
static const struct named {
    const char *name;
    bool (*read_count)(str text, struct moment *moment_out);
    int64_t unit;
    const char *reads, *writes; /* the second only if it differs */
    bool lenient;
} named_formats[] = {
    {"UNIX", .read_count = read_unix},
    {"UNIX_MS", .read_count = read_unix_ms},
    {"TAI64N", .read_count = read_tai64n},
    {"epoch_second", .read_count = read_unix, .unit = 1},
    {"epoch_millis", .read_count = read_unix_ms, .unit = 1000},
    {"ISO8601", .reads = ISO_READS, .writes = ISO_WRITES},
    {"iso8601", .reads = ISO_READS, .writes = ISO_WRITES},
    {"strict_date_optional_time_nanos", .reads = ISO_READS, .writes = "uuuu-MM-dd'T'HH:mm:ssfXXX"},
    {"basic_date", .reads = "uuuuMMdd"},
    {"basic_date_time", .reads = "uuuuMMdd'T'HHmmssfi", .writes = "uuuuMMdd'T'HHmmss.SSSXXX"},
    {"basic_date_time_no_millis", .reads = "uuuuMMdd'T'HHmmssi", .writes = "uuuuMMdd'T'HHmmssXXX"},
    {"basic_ordinal_date", .reads = "uuuuDDD"},
    {"date_optional_time", .reads = ISO_READS, .writes = ISO_WRITES, .lenient = true},
    {"date_time", .reads = "uuuu-MM-dd'T'HH:mm:ss[f]i", .writes = ISO_WRITES, .lenient = true},
    {"date_time_no_millis", .reads = "uuuu-MM-dd'T'HH:mm:ssi", .writes = "uuuu-MM-dd'T'HH:mm:ssXXX",
     .lenient = true},
    {"date", .reads = "uuuu-MM-dd", .lenient = true},
    {"date_hour", .reads = "uuuu-MM-dd'T'HH", .lenient = true},
    {"date_hour_minute", .reads = "uuuu-MM-dd'T'HH:mm", .lenient = true},
    {"date_hour_minute_second", .reads = "uuuu-MM-dd'T'HH:mm:ss", .lenient = true},
    {"date_hour_minute_second_millis", .reads = "uuuu-MM-dd'T'HH:mm:ssf",
     .writes = "uuuu-MM-dd'T'HH:mm:ss.SSS", .lenient = true},
    {"date_hour_minute_second_fraction", .reads = "uuuu-MM-dd'T'HH:mm:ssf",
     .writes = "uuuu-MM-dd'T'HH:mm:ssf", .lenient = true},
    {"ordinal_date", .reads = "uuuu-DDD", .lenient = true},
    {"week_date", .reads = "YYYY-'W'ww-e", .lenient = true},
    {"week_date_time", .reads = "YYYY-'W'ww-e'T'HH:mm:ss[f]i",
     .writes = "YYYY-'W'ww-e'T'HH:mm:ss.SSSXXX", .lenient = true},
    {"week_date_time_no_millis", .reads = "YYYY-'W'ww-e'T'HH:mm:ssi",
     .writes = "YYYY-'W'ww-e'T'HH:mm:ssXXX", .lenient = true},
    {"weekyear_week", .reads = "YYYY-'W'ww", .lenient = true},
    {"weekyear_week_day", .reads = "YYYY-'W'ww-e", .lenient = true},
    {"basic_week_date", .reads = "YYYY'W'wwe", .lenient = true},
    {"basic_week_date_time", .reads = "YYYY'W'wwe'T'HHmmssfi",
     .writes = "YYYY'W'wwe'T'HHmmss.SSSXXX", .lenient = true},
    {"basic_week_date_time_no_millis", .reads = "YYYY'W'wwe'T'HHmmssi",
     .writes = "YYYY'W'wwe'T'HHmmssXXX", .lenient = true},
    {"year", .reads = "uuuu", .lenient = true},
    {"year_month", .reads = "uuuu-MM", .lenient = true},
    {"year_month_day", .reads = "uuuu-MM-dd", .lenient = true},
};

static const struct named *format_named(str name)
{
    str plain = starts_with(name, "strict_") ? str_after(name, strlen("strict_")) : name;
    for (size_t i = 0; i < COUNT_OF(named_formats); i++)
        if (escrow_str_is(named_formats[i].lenient ? plain : name, named_formats[i].name))
            return &named_formats[i];
    return NULL;
}

static bool looks_named(str source)
{
    for (size_t i = 0; i < source.len; i++)
        if (!islower((unsigned char)source.ptr[i]) && !isdigit((unsigned char)source.ptr[i]) &&
            source.ptr[i] != '_')
            return false;
    return source.len > 3 && source.ptr[0] != source.ptr[1];
}

/* The cluster takes a pipeline with a format that can read nothing, and tries the next format. */
static int add_format(struct date *date, str source, struct escrow_err *err)
{
    date->formats = filter_grow(date->formats, date->count, sizeof *date->formats);
    struct format *format = &date->formats[date->count++];
    source = str_after(source, starts_with(source, "8")); /* which chose Java's syntax in 6.x */
    const struct named *named = format_named(source);
    if (named && (format->read_count = named->read_count))
        return 0;
    if (named) {
        bool lenient =
            named->lenient && !starts_with(source, "strict_") && !starts_with(source, "basic_");
        return pattern_parse(&format->pattern, str_of(named->reads),
                             PATTERN_BUILT_IN | (lenient ? PATTERN_LENIENT : 0), err);
    }
    int result = pattern_parse(&format->pattern, source, PATTERN_READ, err);
    if (result && looks_named(source))
        return escrow_fail(err, "the date format [%.*s] is not supported; write it as a pattern",
                           ESCROW_STR_ARG(source));
    if (result > 0)
        host->log(ESCROW_WARN, "%s. %s", err->text,
                  format->pattern.count ? "As in the cluster, each time will be midnight"
                                        : "It will match no date");
    return result < 0 ? -1 : 0;
}

static int add_formats(struct date *date, const struct escrow_value *list, struct escrow_err *err)
{
    for (size_t i = 0; i < list->count; i++) {
        const char *at = list->items[i].ptr, *end = at + list->items[i].len;
        for (const char *bars = at; bars; at = bars ? bars + 2 : end) {
            bars = strstr(at, "||");
            if (add_format(date, slice(at, bars ? bars : end), err) < 0)
                return -1;
        }
    }
    return date->count ? 0 : escrow_fail(err, "formats: give at least one");
}

static int find_place(struct date *date, str name, struct place *place_out, struct escrow_err *err)
{
    if (zones_find(&date->zones, name, place_out))
        return 0;
    return escrow_fail(err, "the time zone [%s] is no offset, and is not in /usr/share/zoneinfo",
                       name.ptr);
}

static bool write_date(struct date *date, struct moment moment, struct place place)
{
    struct escrow_buf *out = &date->edit.scratch;
    struct tm tm;
    out->len = 0;
    if (!date->output_unit)
        return pattern_write(&date->output, moment, place, out);
    if (!calendar_from_time(moment.time_s, &tm))
        return false;
    int64_t billion = 1000000000, part = moment.nanos * date->output_unit;
    int64_t count = moment.time_s * date->output_unit + part / billion;
    part %= billion;
    add_text(out, count < 0 ? "-" : "");
    host->add_int(count < 0 ? -count - (part > 0) : count, out);
    pattern_add_fraction(count < 0 && part ? billion - part : part, 0, out);
    return true;
}

static int apply(void *self, struct escrow_change *change, struct escrow_err *err)
{
    struct date *date = self;
    struct edit *edit = &date->edit;
    str value = edit_read(edit, change, err);
    if (!value.ptr ||
        (date->zone_varies &&
         find_place(date, template_render(&date->timezone, change), &date->place, err) < 0))
        return ESCROW_FAIL;
    str text = java_text_in(&edit->text, value);
    for (const struct format *format = date->formats; format < date->formats + date->count;
         format++) {
        struct moment moment;
        if (!(format->read_count ? format->read_count(text, &moment)
                                 : pattern_read(&format->pattern, text, &date->zones, date->place,
                                                host->record(change)->time_ms, &moment)))
            continue;
        if (moment.year_assumed)
            host->depends(change, ESCROW_ON_CLOCK);
        if (!write_date(date, moment, date->place))
            return escrow_fail(err, "the date [%s] is outside the years 1 to 9999", text.ptr);
        return host->set_text(change, escrow_buf_str(&edit->target), escrow_buf_str(&edit->scratch),
                              err);
    }
    return escrow_fail(err, "unable to parse date [%s]", text.ptr);
}

static void close_date(void *self)
{
    struct date *date = self;
    for (size_t i = 0; i < date->count; i++)
        pattern_free(&date->formats[i].pattern);
    free(date->formats);
    pattern_free(&date->output);
    template_free(&date->timezone);
    zones_free(&date->zones);
    edit_close(date);
}

static int read_output(struct date *date, str source, struct escrow_err *err)
{
    const struct named *named = format_named(source);
    if (named && (date->output_unit = named->unit))
        return 0;
    if (!named || !named->reads)
        return pattern_parse(&date->output, source, PATTERN_WRITE, err);
    return pattern_parse(&date->output, str_of(named->writes ? named->writes : named->reads),
                         PATTERN_WRITE | PATTERN_BUILT_IN, err);
}

static int check_locale(const struct date *date, const struct escrow_value *option,
                        struct escrow_err *err)
{
    const char *locale = option->text.ptr;
    bool has_words = pattern_has_words(&date->output), has_weeks = pattern_has_weeks(&date->output);
    for (size_t i = 0; i < date->count; i++) {
        has_words |= pattern_has_words(&date->formats[i].pattern);
        has_weeks |= pattern_has_weeks(&date->formats[i].pattern);
    }
    if (has_weeks && option->given && strcasecmp(locale, "ROOT") != 0)
        return escrow_fail(err, "locale: weeks are those of ISO 8601, not of \"%s\"; remove it",
                           locale);
    if (!has_words || (strncasecmp(locale, "en", 2) == 0 && !isalpha((unsigned char)locale[2])) ||
        strcasecmp(locale, "ENGLISH") == 0 || strcasecmp(locale, "ROOT") == 0)
        return 0;
    return escrow_fail(err, "locale: names of months and days must be English, not \"%s\"", locale);
}

static int open_date(const struct escrow_host *table, const struct escrow_config *config,
                     void **self_out, struct escrow_err *err)
{
    struct date *date = *self_out = edit_open(table, config, sizeof *date, err);
    if (!date)
        return -1;
    str timezone = escrow_value_of(config, "timezone")->text;
    date->zone_varies = is_template(timezone);
    if (add_formats(date, escrow_value_of(config, "formats"), err) == 0 &&
        read_output(date, escrow_value_of(config, "output_format")->text, err) == 0 &&
        check_locale(date, escrow_value_of(config, "locale"), err) == 0 &&
        template_parse(&date->timezone, timezone, err) == 0 &&
        (date->zone_varies || find_place(date, timezone, &date->place, err) == 0))
        return 0;
    close_date(date);
    return -1;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "date",
    .summary = "Parses a date, and writes it in one format.",
    .options = options,
    .open = open_date,
    .apply = apply,
    .close = close_date,
};
