#include "proxy/request.h"

#include <inttypes.h>

#include "base/err.h"
#include "base/mem.h"
#include "json/scan.h"
#include "json/span.h"

static const str op_names[] = {{"index", 5}, {"create", 6}, {"update", 6}, {"delete", 6}};

/* The members of an action line that become fields. */
enum member {
    INDEX,
    ID,
    ROUTING,
    PIPELINE,
    VERSION,
    VERSION_TYPE,
    IF_SEQ_NO,
    IF_PRIMARY_TERM,
    REQUIRE_ALIAS,
    OP_TYPE,
    OTHER
};

static const str member_names[OTHER] = {
    {"_index", 6},         {"_id", 3},           {"routing", 7},   {"pipeline", 8},
    {"version", 7},        {"version_type", 12}, {"if_seq_no", 9}, {"if_primary_term", 15},
    {"require_alias", 13}, {"op_type", 7},
};

/* The place of a raw name in a list, or `count`. */
static inline size_t find_name(str raw, const str *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (str_equal(raw, names[i]))
            return i;
    size_t i = 0;
    while (i < count && !span_name_is(raw, names[i]))
        i++;
    return i;
}

str request_op_name(enum request_op op)
{
    return op_names[op];
}

bool request_op_named(str name, enum request_op *op_out)
{
    size_t op = find_name(name, op_names, COUNT_OF(op_names));
    *op_out = op < COUNT_OF(op_names) ? (enum request_op)op : REQUEST_INDEX;
    return op < COUNT_OF(op_names);
}

str request_keep(struct request *request, str text)
{
    if (!text.ptr)
        return text;
    char *copy = mem_text(text);
    buf_add(&request->kept, (str){(const char *)&copy, sizeof copy});
    return (str){copy, text.len};
}

void request_clear(struct request *request)
{
    for (size_t i = 0; i < request->kept.len / sizeof(char *); i++)
        free(((char **)(void *)request->kept.ptr)[i]);
    request->kept.len = request->count = 0;
    request->overflowed = false;
}

void request_free(struct request *request)
{
    request_clear(request);
    buf_free(&request->kept);
    free(request->items);
    *request = (struct request){0};
}

struct request_item *request_add(struct request *request)
{
    if (request->count == request->cap) {
        request->cap = request->cap ? request->cap * 2 : 16;
        request->items = mem_resize(request->items, request->cap, sizeof *request->items);
    }
    request->items[request->count] = (struct request_item){0};
    return &request->items[request->count++];
}

/* The cluster takes a number for a text, a text for a number, and null for nothing. */
static inline str text_of(struct request *request, str span, str otherwise)
{
    if (span_kind(span) <= ESCROW_NULL)
        return otherwise;
    if (span_kind(span) != ESCROW_STRING)
        return span;
    if (!memchr(span.ptr, '\\', span.len))
        return (str){span.ptr + 1, span.len - 2};
    struct buf text = {0};
    span_text(span, &text);
    str kept = request_keep(request, buf_str(&text));
    buf_free(&text);
    return kept;
}

struct guard guard_of(str version_type, str version, str if_seq_no, str if_primary_term)
{
    struct guard guard = {0};
    if (str_starts(version_type, STR("external")) && span_int(version, &guard.number))
        guard.kind = str_is(version_type, "external_gte") ? GUARD_EXTERNAL_GTE : GUARD_EXTERNAL;
    else if (span_int(if_seq_no, &guard.number) && span_int(if_primary_term, &guard.primary_term))
        guard.kind = GUARD_SEQ_NO;
    return guard;
}

/* Steps to the members of {"index": {...}}. */
static bool enter_action(struct scan *scan, str line, enum request_op *op_out)
{
    str name;
    scan_init(scan, line);
    return scan_enter(scan, '{') && scan_member(scan, &name) && request_op_named(name, op_out);
}

static bool read_action(struct request *request, struct request_item *item,
                        const struct request_defaults *defaults)
{
    struct scan scan;
    str values[OTHER + 1] = {0}, name;
    if (!enter_action(&scan, item->action, &item->op))
        return false;
    item->garbled = !scan_enter(&scan, '{');
    while (!item->garbled && scan_member(&scan, &name))
        values[find_name(name, member_names, OTHER)] = scan_value(&scan);
    item->garbled |= scan_member(&scan, &name) || scan.fault;
    if (item->garbled)
        memset(values, 0, sizeof values);
    if (item->op == REQUEST_INDEX && str_equal(values[OP_TYPE], STR("\"create\"")))
        item->op = REQUEST_CREATE;
    item->index = text_of(request, values[INDEX], defaults->index);
    item->id = text_of(request, values[ID], STR_ABSENT);
    item->routing = text_of(request, values[ROUTING], defaults->routing);
    item->pipeline = text_of(request, values[PIPELINE], defaults->pipeline);
    if (values[VERSION].ptr || values[IF_SEQ_NO].ptr)
        item->guard = guard_of(text_of(request, values[VERSION_TYPE], STR_ABSENT),
                               text_of(request, values[VERSION], STR_ABSENT),
                               text_of(request, values[IF_SEQ_NO], STR_ABSENT),
                               text_of(request, values[IF_PRIMARY_TERM], STR_ABSENT));
    item->require_alias =
        values[REQUIRE_ALIAS].ptr
            ? str_equal(text_of(request, values[REQUIRE_ALIAS], STR_ABSENT), STR("true"))
            : defaults->require_alias;
    return true;
}

/* Without its line break. Absent at the end of the text. */
static inline str next_line(str *rest)
{
    if (!rest->ptr || !rest->len)
        return STR_ABSENT;
    str line = str_cut(rest, '\n');
    line.len -= line.len && line.ptr[line.len - 1] == '\r';
    return line;
}

int request_read(struct request *request, str text, const struct request_defaults *defaults,
                 struct escrow_err *err)
{
    static const struct request_defaults none;
    request_clear(request);
    text = str_without_bom(text);
    for (str line; (line = next_line(&text)).ptr;) {
        if (str_is_blank(line))
            continue;
        struct request_item *item = request_add(request);
        size_t count = request->count;
        item->action = line;
        if (count > REQUEST_MAX_ITEMS || !read_action(request, item, defaults ? defaults : &none)) {
            request_clear(request);
            request->overflowed = count > REQUEST_MAX_ITEMS;
            return count > REQUEST_MAX_ITEMS
                       ? err_set(err, "the request has more than %d items", REQUEST_MAX_ITEMS)
                       : err_set(err, "item %zu is not an index, create, update or delete", count);
        }
        if (item->op != REQUEST_DELETE)
            item->body = next_line(&text);
    }
    return 0;
}

static void write_text(struct buf *out, enum member member, str text)
{
    if (text.ptr) {
        buf_printf(out, "\"%s\":", member_names[member].ptr);
        span_quote(text, out);
        buf_add_char(out, ',');
    }
}

static void write_other_members(struct buf *out, const struct request_item *item)
{
    struct scan scan;
    enum request_op op;
    if (item->garbled || !enter_action(&scan, item->action, &op) || !scan_enter(&scan, '{'))
        return;
    for (str name; scan_member(&scan, &name);) {
        str value = scan_value(&scan);
        /* The cluster refuses to retry under a guard. */
        bool clashes = span_name_is(name, STR("retry_on_conflict")) &&
                       (item->op != REQUEST_UPDATE || item->guard.kind);
        if (find_name(name, member_names, OTHER) == OTHER && !clashes)
            buf_printf(out, "\"%.*s\":%.*s,", STR_ARG(name), STR_ARG(value));
    }
}

void request_write(struct buf *out, const struct request_item *item)
{
    const struct guard *guard = &item->guard;
    buf_printf(out, "{\"%s\":{", op_names[item->op].ptr);
    write_text(out, INDEX, item->index);
    write_text(out, ID, item->id);
    write_text(out, ROUTING, item->routing);
    write_text(out, PIPELINE, item->op == REQUEST_DELETE ? STR_ABSENT : item->pipeline);
    if (guard_is_external(guard))
        buf_printf(out, "\"version\":%" PRId64 ",\"version_type\":\"external%s\",", guard->number,
                   guard->kind == GUARD_EXTERNAL_GTE ? "_gte" : "");
    else if (guard->kind == GUARD_SEQ_NO)
        buf_printf(out, "\"if_seq_no\":%" PRId64 ",\"if_primary_term\":%" PRId64 ",", guard->number,
                   guard->primary_term);
    if (item->require_alias && item->op != REQUEST_DELETE)
        buf_add(out, STR("\"require_alias\":true,"));
    write_other_members(out, item);
    out->len -= out->ptr[out->len - 1] == ',';
    buf_add(out, STR("}}\n"));
    if (item->op == REQUEST_DELETE)
        return;
    size_t start = out->len;
    buf_add(out, item->body);
    for (char *at = out->ptr + start; (at = memchr(at, '\n', (size_t)(out->ptr + out->len - at)));)
        *at = ' ';
    buf_add_char(out, '\n');
}

str request_document(const struct request_item *item)
{
    return item->op == REQUEST_UPDATE ? span_member(item->body, STR("doc")) : item->body;
}
