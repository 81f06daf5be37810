/* The text format: each record is a line, and becomes {"message": line}. */
#include <errno.h>
#include <iconv.h>
#include <time.h>

#include "common/filter.h"

static const struct escrow_option options[] = {
    {"charset", ESCROW_OPT_STRING, .initial = "\"UTF-8\"",
     .help = "The records' encoding, as `iconv -l` names it."},
    {"invalid", ESCROW_OPT_STRING, .initial = "\"hold\"", .choices = "hold|replace",
     .help =
         "What becomes of a record with bytes that are no text: it fails, or each becomes U+FFFD."},
    {"timestamp", ESCROW_OPT_BOOL,
     .help = "Add the record's time as `@timestamp`. By default, when a filter reads that field."},
    {0},
};

struct text {
    iconv_t converter;
    const char *charset;
    bool is_utf8, replaces, stamps;
    struct escrow_buf line, row;
    int64_t stamp_s; /* that `stamp` was made for */
    char stamp[32];
};

static int convert(struct text *text, str bytes, struct escrow_err *err)
{
    char *in = (char *)bytes.ptr;
    size_t left = bytes.len;
    text->line.len = 0;
    iconv(text->converter, NULL, NULL, NULL, NULL);
    while (left) {
        size_t room = left + 64;
        char *out = escrow_buf_reserve(&text->line, room);
        int fault = iconv(text->converter, &in, &left, &out, &room) == (size_t)-1 ? errno : 0;
        text->line.len = (size_t)(out - text->line.ptr);
        if (!fault || fault == E2BIG)
            continue;
        if (!text->replaces)
            return escrow_fail(
                err,
                "byte %zu of the line is not %s; name its encoding, as in decoder = "
                "{ charset = \"latin1\" }, or set decoder = { invalid = \"replace\" }",
                bytes.len - left + 1, text->charset);
        escrow_buf_add(&text->line, ESCROW_STR("\xEF\xBF\xBD"));
        in++;
        left--;
    }
    /* The converter takes characters beyond Unicode for UTF-8. */
    return host->is_utf8(escrow_buf_str(&text->line))
               ? 0
               : escrow_fail(err, "the line is not text in %s", text->charset);
}

static void add_timestamp(struct text *text, int64_t time_ms)
{
    time_t seconds = time_ms / 1000;
    struct tm tm;
    if (time_ms < 0 || time_ms >= INT64_C(253402300800000)) /* none, or after the year 9999 */
        return;
    if (seconds != text->stamp_s && gmtime_r(&seconds, &tm))
        strftime(text->stamp, sizeof text->stamp, "%Y-%m-%dT%H:%M:%S.000Z", &tm);
    text->stamp_s = seconds;
    for (int64_t at = 22, rest = time_ms; at >= 20; at--, rest /= 10)
        text->stamp[at] = (char)('0' + rest % 10);
    escrow_buf_add(&text->row, ESCROW_STR("\"@timestamp\":\""));
    escrow_buf_add(&text->row, (str){text->stamp, 24});
    escrow_buf_add(&text->row, ESCROW_STR("\","));
}

static str without_marks(str line)
{
    if (starts_with(line, "\xEF\xBB\xBF"))
        line = slice(line.ptr + 3, line.ptr + line.len);
    line.len -= line.len && line.ptr[line.len - 1] == '\n';
    line.len -= line.len && line.ptr[line.len - 1] == '\r';
    return line;
}

static int decode(void *self, const struct escrow_record *record, struct escrow_decoded *out,
                  struct escrow_err *err)
{
    struct text *text = self;
    struct escrow_event *event = &out->events[0];
    str line = record->value;
    out->count = 1;
    *event = (struct escrow_event){
        .is_delete = !line.ptr, .key = record->key, .json_key = record->json_key};
    if (event->is_delete)
        return ESCROW_KEEP;
    if (!text->is_utf8 || !host->is_utf8(line)) {
        out->type = "invalid_text";
        if (convert(text, line, err) < 0)
            return ESCROW_FAIL;
        line = escrow_buf_str(&text->line);
    }
    text->row.len = 0;
    escrow_buf_add_char(&text->row, '{');
    if (text->stamps)
        add_timestamp(text, record->time_ms);
    escrow_buf_add(&text->row, ESCROW_STR("\"message\":"));
    host->quote(without_marks(line), &text->row);
    escrow_buf_add_char(&text->row, '}');
    event->row = escrow_buf_str(&text->row);
    event->row_checked = true;
    return ESCROW_KEEP;
}

static void close_text(void *self)
{
    struct text *text = self;
    iconv_close(text->converter);
    free(text->line.ptr);
    free(text->row.ptr);
    free(text);
}

static int open_text(const struct escrow_host *table, const struct escrow_config *config,
                     void **self_out, struct escrow_err *err)
{
    const char *charset = escrow_value_of(config, "charset")->text.ptr;
    iconv_t converter = iconv_open("UTF-8", charset);
    if ((intptr_t)converter == -1)
        return escrow_fail(err, "charset: there is no \"%s\"; `iconv -l` lists them", charset);
    struct text *text = *self_out = filter_new(table, sizeof *text);
    *text = (struct text){
        .converter = converter,
        .charset = charset,
        .is_utf8 = strcasecmp(charset, "UTF-8") == 0,
        .replaces = escrow_str_is(escrow_value_of(config, "invalid")->text, "replace"),
        .stamps = escrow_value_of(config, "timestamp")->flag,
        .stamp_s = -1,
    };
    return 0;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "text",
    .summary = "Lines of text: each record becomes a document with the field `message`.",
    .options = options,
    .open = open_text,
    .close = close_text,
    .decode = decode,
};
