#include "map/template.h"

#include <time.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "json/scan.h"
#include "json/span.h"

enum part_kind {
    PART_TEXT,
    PART_TOPIC,
    PART_KEY,
    PART_FIELD,
    PART_HEADER,
    PART_DATE
};

struct part {
    enum part_kind kind;
    char *text; /* or the place's argument */
    size_t len;
};

struct template
{
    unsigned uses;
    size_t count;
    struct part parts[];
};

static const struct {
    const char *name;
    enum part_kind kind;
    unsigned uses;
} places[] = {
    {"topic", PART_TOPIC, TEMPLATE_TOPIC},   {"key", PART_KEY, TEMPLATE_KEY},
    {"key:", PART_KEY, TEMPLATE_KEY},        {"field:", PART_FIELD, TEMPLATE_BODY},
    {"header:", PART_HEADER, TEMPLATE_BODY}, {"date:", PART_DATE, TEMPLATE_BODY},
};

static void add_part(struct template *template, enum part_kind kind, str text)
{
    template->parts[template->count++] = (struct part){kind, mem_text(text), text.len};
}

static int add_place(struct template *template, str place, struct escrow_err *err)
{
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        str name = str_of(places[i].name);
        bool takes_argument = name.ptr[name.len - 1] == ':';
        if (!str_starts(place, name) || takes_argument != (place.len > name.len))
            continue;
        if (places[i].kind == PART_DATE && !memchr(place.ptr, '%', place.len))
            return err_set(err, "{%.*s} needs a strftime format, as in {date:%%Y.%%m.%%d}",
                           STR_ARG(place));
        add_part(template, places[i].kind, str_after(place, name.len));
        template->uses |= places[i].uses;
        return 0;
    }
    if (str_starts(place, STR("+")))
        return err_set(err, "{%.*s} is Logstash's; write strftime's, as in {date:%%Y.%%m.%%d}",
                       STR_ARG(place));
    return err_set(err,
                   "{%.*s} is none of {topic}, {key}, {key:path}, {field:path}, {header:name} and "
                   "{date:%%Y.%%m.%%d}",
                   STR_ARG(place));
}

struct template *template_new(const char *text, struct escrow_err *err)
{
    struct template *template =
        mem_zalloc(1, sizeof *template + (strlen(text) + 1) * sizeof(struct part));
    for (const char *at = text; *at;) {
        size_t plain = strcspn(at, "{}");
        const char *close = strchr(at, '}');
        if (plain || at[0] == at[1]) {
            add_part(template, PART_TEXT, (str){at, plain ? plain : 1});
            at += plain ? plain : 2;
            continue;
        }
        if (*at == '}' || !close)
            err_format(err, "a brace has no partner; double it to have it as text");
        if (*at == '}' || !close ||
            add_place(template, (str){at + 1, (size_t)(close - at - 1)}, err) < 0) {
            template_free(&template);
            break;
        }
        at = close + 1;
    }
    return template;
}

void template_free(struct template **template)
{
    for (size_t i = 0; *template && i < (*template)->count; i++)
        free((*template)->parts[i].text);
    free(*template);
    *template = NULL;
}

unsigned template_uses(const struct template *template)
{
    return template ? template->uses : 0;
}

static bool add_scalar(str span, struct buf *out)
{
    enum escrow_kind kind = span_kind(span);
    if (kind != ESCROW_STRING && kind != ESCROW_NUMBER && kind != ESCROW_BOOL)
        return false;
    span_text(span, out);
    return true;
}

static bool add_key(const struct event *event, str path, struct buf *out)
{
    if (!event->key.ptr)
        return false;
    if (!path.len && event->json_key)
        return span_id(event->key, out);
    if (!path.len) {
        buf_add(out, event->key);
        return true;
    }
    struct scan scan;
    struct escrow_err ignored;
    scan_init(&scan, event->key);
    str key = scan_value(&scan);
    return scan_end(&scan, &ignored) == 0 && add_scalar(span_path(key, path), out);
}

/* The document's own time keeps a replay in the same index; the record's is the next best. */
static bool add_date(const struct record *record, struct doc *doc, const char *format,
                     struct buf *out)
{
    enum {
        ROOM = 256
    };
    int64_t time_ms = record->time_ms;
    str stamp = doc ? doc_get(doc, STR("@timestamp")) : STR_ABSENT;
    if (span_kind(stamp) == ESCROW_STRING)
        clock_parse((str){stamp.ptr + 1, stamp.len - 2}, &time_ms);
    else if (span_kind(stamp) == ESCROW_NUMBER)
        span_int(stamp, &time_ms);
    time_t seconds = time_ms / 1000;
    struct tm tm;
    if (time_ms == -1 || !gmtime_r(&seconds, &tm) || tm.tm_year > 9999 - 1900)
        return false;
    out->len += strftime(buf_reserve(out, ROOM), ROOM, format, &tm);
    return true;
}

static int add(const struct part *part, const struct record *record, const struct event *event,
               struct buf *out, struct escrow_err *err)
{
    str text = {part->text, part->len};
    switch (part->kind) {
    case PART_TEXT:
        buf_add(out, text);
        return 0;
    case PART_TOPIC:
        buf_add(out, record->topic);
        return 0;
    case PART_KEY:
        return add_key(event, text, out) ? 0
                                         : err_set(err, "the record has no key%s%s",
                                                   text.len ? " with a value at " : "", part->text);
    case PART_FIELD:
        return event->doc && add_scalar(doc_get(event->doc, text), out)
                   ? 0
                   : err_set(err, "the document has no text or number at %s", part->text);
    case PART_HEADER:
        buf_add(out, record_header(record, text));
        return record_header(record, text).ptr
                   ? 0
                   : err_set(err, "the record has no header %s", part->text);
    case PART_DATE:
        return add_date(record, event->doc, part->text, out)
                   ? 0
                   : err_set(err, "neither @timestamp nor the record has a usable time");
    }
    return 0;
}

int template_fill(const struct template *template, const struct record *record,
                  const struct event *event, struct buf *scratch, str *text_out,
                  struct escrow_err *err)
{
    if (template->count == 1 && template->parts[0].kind == PART_TEXT) {
        *text_out = (str){template->parts[0].text, template->parts[0].len};
        return 0;
    }
    scratch->len = 0;
    for (size_t i = 0; i < template->count; i++)
        if (add(&template->parts[i], record, event, scratch, err) < 0)
            return -1;
    if (!span_is_utf8(buf_str(scratch)))
        return err_set(err, "the result is not UTF-8");
    *text_out = buf_str(scratch);
    return 0;
}
