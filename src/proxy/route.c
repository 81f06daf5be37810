#include "proxy/route.h"

#include <ctype.h>
#include <stdlib.h>

#include "elastic/bulk.h"
#include "proxy/trim.h"
#include "json/span.h"

enum {
    MAX_SEGMENTS = 3
};

/* Appends to a buffer that has room for it, so that earlier results stay where they are. */
static str decode(struct route *route, str text, char plus)
{
    struct buf *out = &route->decoded;
    size_t start = out->len;
    for (size_t i = 0; i < text.len; i++) {
        char c = text.ptr[i];
        if (c == '%' && i + 2 < text.len && isxdigit((unsigned char)text.ptr[i + 1]) &&
            isxdigit((unsigned char)text.ptr[i + 2])) {
            c = (char)strtol((char[]){text.ptr[i + 1], text.ptr[i + 2], '\0'}, NULL, 16);
            i += 2;
        } else if (c == '+') {
            c = plus;
        }
        out->ptr[out->len++] = c;
    }
    return (str){out->ptr + start, out->len - start};
}

/* The last of that name counts. */
static str parameter(struct route *route, const char *name)
{
    str found = STR_ABSENT;
    for (str rest = route->query; rest.len;) {
        str value = str_cut(&rest, '&');
        if (str_is(str_cut(&value, '='), name))
            found = value;
    }
    return found.ptr ? decode(route, found, ' ') : found;
}

static enum route_kind read_path(struct route *route, const char *method)
{
    struct request_item *item = &route->item;
    str segments[MAX_SEGMENTS], rest = str_after(route->path, 1);
    size_t count = 0;
    while (rest.len && count < MAX_SEGMENTS)
        segments[count++] = str_cut(&rest, '/');
    bool posts = strcmp(method, "POST") == 0, writes = posts || strcmp(method, "PUT") == 0;
    route->deletes_by_query = posts && count && str_is(segments[count - 1], "_delete_by_query");
    if (rest.len || !count)
        return ROUTE_OTHER;
    if (writes && count == 1 && str_is(segments[0], "_bulk"))
        return ROUTE_BULK;
    if (count == 1 || !segments[0].len || segments[0].ptr[0] == '_')
        return ROUTE_OTHER;
    item->index = decode(route, segments[0], '+');
    route->after_index = str_after(route->path, 1 + segments[0].len);
    /* Between the index and _bulk, old clients name a type. */
    if (writes && str_is(segments[count - 1], "_bulk") &&
        (count == 2 || !str_starts(segments[1], STR("_")) || str_is(segments[1], "_doc")))
        return ROUTE_BULK;
    if (count == MAX_SEGMENTS)
        item->id = decode(route, segments[2], '+');
    if (str_is(segments[1], "_doc") && (item->id.len ? writes : posts))
        item->op = str_is(parameter(route, "op_type"), "create") ? REQUEST_CREATE : REQUEST_INDEX;
    else if (str_is(segments[1], "_doc") && item->id.len && strcmp(method, "DELETE") == 0)
        item->op = REQUEST_DELETE;
    else if (str_is(segments[1], "_create") && item->id.len && writes)
        item->op = REQUEST_CREATE;
    else if (str_is(segments[1], "_update") && item->id.len && posts)
        item->op = REQUEST_UPDATE;
    else
        return ROUTE_OTHER;
    return ROUTE_SINGLE;
}

void route_read(struct route *route, const char *method, str url)
{
    *route = (struct route){.decoded = {route->decoded.ptr, 0, route->decoded.cap}};
    for (size_t i = 0; i < url.len; i++)
        if ((unsigned char)url.ptr[i] <= ' ' || url.ptr[i] == '#' || url.ptr[i] == '\x7f')
            return;
    if (!str_starts(url, STR("/")))
        return;
    buf_reserve(&route->decoded, url.len);
    route->query = url;
    route->path = str_cut(&route->query, '?');
    route->kind = read_path(route, method);
    if (route->kind == ROUTE_OTHER)
        return;

    struct request_item *item = &route->item;
    str format = parameter(route, "format"), require_alias = parameter(route, "require_alias");
    item->routing = parameter(route, "routing");
    item->pipeline = parameter(route, "pipeline");
    item->require_alias = require_alias.ptr && !str_is(require_alias, "false");
    item->guard = guard_of(parameter(route, "version_type"), parameter(route, "version"),
                           parameter(route, "if_seq_no"), parameter(route, "if_primary_term"));
    route->filter_path = parameter(route, "filter_path");
    if ((format.ptr && !str_is(format, "json")) || !span_is_utf8(item->index) ||
        !span_is_utf8(item->id) || !span_is_utf8(item->routing) || !span_is_utf8(item->pipeline))
        route->kind = ROUTE_OTHER;
}

void route_free(struct route *route)
{
    buf_free(&route->decoded);
}

/* An exclusion cannot be undone by adding paths, so with one the whole answer is asked for. */
static void add_filter_path(const struct route *route, struct buf *out)
{
    struct trim trim;
    if (route->kind != ROUTE_BULK || !trim_parse(&trim, route->filter_path) || !trim.includes ||
        trim.excludes)
        return;
    buf_add(out, STR("filter_path=errors," BULK_FILTER_PATH ",items.*._version,"));
    buf_add_url(out, route->filter_path);
    buf_add_char(out, '&');
}

void route_write(const struct route *route, const struct request_item *sent, struct buf *out)
{
    if (sent) {
        buf_add_char(out, '/');
        buf_add_url(out, sent->index);
    }
    buf_add(out, sent ? route->after_index : route->path);
    buf_add_char(out, '?');
    for (str rest = route->query; rest.len;) {
        str pair = str_cut(&rest, '&'), value = pair, name = str_cut(&value, '=');
        if (pair.len && !str_is(name, "filter_path") && !(sent && str_is(name, "pipeline"))) {
            buf_add(out, pair);
            buf_add_char(out, '&');
        }
    }
    if (sent && sent->pipeline.ptr && sent->op != REQUEST_DELETE && sent->op != REQUEST_UPDATE) {
        buf_add(out, STR("pipeline="));
        buf_add_url(out, sent->pipeline);
        buf_add_char(out, '&');
    }
    add_filter_path(route, out);
    out->len--;
}
