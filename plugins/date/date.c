#include <math.h>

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
    {"locale", ESCROW_OPT_STRING, .initial = "\"en\"", .help = "Of names of months and days.",
     .choices = "en|en-US|en_US|ENGLISH|ROOT"},
    {"output_format", ESCROW_OPT_STRING, .initial = "\"yyyy-MM-dd'T'HH:mm:ss.SSSXXX\"",
     .help = "A Java pattern."},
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
    struct template timezone;
    struct zones zones;
};

static bool from_millis(int64_t ms, struct moment *moment_out)
{
    int64_t within = (ms % 1000 + 1000) % 1000;
    *moment_out = (struct moment){ms / 1000 - (ms < 0 && within), within * 1000000};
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

static const struct named {
    const char *name;
    bool (*read_count)(str text, struct moment *moment_out);
    const char *reads, *writes;
} named_formats[] = {
    {"UNIX", .read_count = read_unix},
    {"epoch_second", .read_count = read_unix},
    {"UNIX_MS", .read_count = read_unix_ms},
    {"epoch_millis", .read_count = read_unix_ms},
    {"TAI64N", .read_count = read_tai64n},
    {"ISO8601", .reads = "uuuu[-MM[-dd]]['T'[HH[:mm[:ss[f]]][i]]]"},
    {"strict_date_optional_time", .reads = "uuuu[-MM[-dd]]['T'[HH[:mm[:ss[f]]][i]]]",
     .writes = "uuuu-MM-dd'T'HH:mm:ss.SSSXXX"},
    {"strict_date_time", .reads = "uuuu-MM-dd'T'HH:mm:ss[f]i",
     .writes = "uuuu-MM-dd'T'HH:mm:ss.SSSXXX"},
    {"strict_date_time_no_millis", .reads = "uuuu-MM-dd'T'HH:mm:ssi",
     .writes = "uuuu-MM-dd'T'HH:mm:ssXXX"},
    {"strict_date", .reads = "uuuu-MM-dd", .writes = "uuuu-MM-dd"},
};

static const struct named *format_named(str name)
{
    for (size_t i = 0; i < COUNT_OF(named_formats); i++)
        if (escrow_str_is(name, named_formats[i].name))
            return &named_formats[i];
    return NULL;
}

static int add_format(struct date *date, str source, struct escrow_err *err)
{
    date->formats = filter_grow(date->formats, date->count, sizeof *date->formats);
    struct format *format = &date->formats[date->count++];
    const struct named *named = format_named(source);
    if (!named)
        return pattern_parse(&format->pattern, source, PATTERN_READ, err);
    if ((format->read_count = named->read_count))
        return 0;
    return pattern_parse(&format->pattern, (str){named->reads, strlen(named->reads)},
                         PATTERN_BUILT_IN, err);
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

static int apply(void *self, struct escrow_change *change, struct escrow_err *err)
{
    struct date *date = self;
    struct edit *edit = &date->edit;
    struct place place;
    str value = edit_read(edit, change, err);
    if (!value.ptr || find_place(date, template_render(&date->timezone, change), &place, err) < 0)
        return ESCROW_FAIL;
    str text = java_text_in(&edit->text, value);
    for (const struct format *format = date->formats; format < date->formats + date->count;
         format++) {
        struct moment moment;
        edit->result.len = 0;
        if (!(format->read_count
                  ? format->read_count(text, &moment)
                  : pattern_read(&format->pattern, text, &date->zones, place, &moment)))
            continue;
        if (!pattern_write(&date->output, moment, place, &edit->result))
            return escrow_fail(err, "the date [%s] is outside the years 1 to 9999", text.ptr);
        edit->text.len = 0;
        host->quote(escrow_buf_str(&edit->result), &edit->text);
        return host->set(change, escrow_buf_str(&edit->target), escrow_buf_str(&edit->text), err);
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

static int open_date(const struct escrow_host *table, const struct escrow_config *config,
                     void **self_out, struct escrow_err *err)
{
    struct date *date = *self_out = edit_open(table, config, sizeof *date, err);
    if (!date)
        return -1;
    struct place place;
    str timezone = escrow_value_of(config, "timezone")->text;
    str output = escrow_value_of(config, "output_format")->text;
    const struct named *named = format_named(output);
    if (named && named->writes)
        output = (str){named->writes, strlen(named->writes)};
    if (add_formats(date, escrow_value_of(config, "formats"), err) == 0 &&
        pattern_parse(&date->output, output, PATTERN_WRITE, err) == 0 &&
        template_parse(&date->timezone, timezone, err) == 0 &&
        (is_template(timezone) || find_place(date, timezone, &place, err) == 0))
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
