#include "uri_parts/uri.h"

#include <ctype.h>
#include <strings.h>
#include <unictype.h>
#include <unistr.h>

#include "common/address.h"
#include "common/java.h"
#include "common/percent.h"

/* What each part may have besides letters, digits, escapes and marks, by RFC 2396. */
static const char in_user_info[] = ";:&=+$,", in_authority[] = ";:&=+$,@", in_path[] = ";:&=+$,@/",
                  in_query[] = ";:&=+$,@/?[]";

static bool is_made_of(str text, const char *others)
{
    for (size_t i = 0; i < text.len;) {
        ucs4_t code = (unsigned char)text.ptr[i];
        if (code > 127) {
            i += (size_t)u8_mbtouc(&code, (const uint8_t *)text.ptr + i, text.len - i);
            if (code < 0xa0 || uc_is_general_category(code, UC_CATEGORY_Z))
                return false;
        } else if (isalnum((int)code) || is_one_of((char)code, others) ||
                   is_one_of((char)code, "-_.!~*'()") || percent_byte(str_after(text, i)) >= 0) {
            i++;
        } else {
            return false;
        }
    }
    return true;
}

/* Cuts the text at the first `mark`, and gives what follows that; absent if there is none. */
static str cut(str *text, char mark)
{
    const char *found = memchr(text->ptr, mark, text->len), *end = text->ptr + text->len;
    if (!found)
        return ESCROW_NONE;
    *text = slice(text->ptr, found);
    return slice(found + 1, end);
}

static bool is_host_name(str text)
{
    bool rooted = text.len > 1 && ends_with(text, ".");
    text.len -= rooted;
    size_t labels = 0, numbers = 0;
    bool last_is_word = false;
    for (str rest = text; rest.ptr; labels++) {
        str label = rest;
        rest = cut(&label, '.');
        int64_t number;
        if (!label.len || label.ptr[0] == '-' || ends_with(label, "-"))
            return false;
        for (size_t i = 0; i < label.len; i++)
            if (!isalnum((unsigned char)label.ptr[i]) && label.ptr[i] != '-')
                return false;
        last_is_word = isalpha((unsigned char)label.ptr[0]);
        numbers += java_parse_long(label, 10, &number) && number <= 255;
    }
    return labels == 1 || last_is_word || (labels == 4 && numbers == 4 && !rooted);
}

static bool is_bracketed_address(str host_name)
{
    struct address address;
    return host_name.len > 2 && ends_with(host_name, "]") && !ends_with(host_name, "%]") &&
           memchr(host_name.ptr, ':', host_name.len) &&
           address_parse((str){host_name.ptr + 1, host_name.len - 2}, &address);
}

/* Reads host[:port], and checks all but a host's name. */
static bool read_server(str text, struct uri *uri)
{
    bool bracketed = starts_with(text, "[");
    const char *close = bracketed ? memchr(text.ptr, ']', text.len) : text.ptr;
    if (!close)
        return false;
    str tail = slice(close, text.ptr + text.len), port = cut(&tail, ':');
    uri->host = slice(text.ptr, tail.ptr + tail.len);
    return (!bracketed || is_bracketed_address(uri->host)) &&
           (!port.len || (isdigit((unsigned char)port.ptr[0]) &&
                          java_parse_long(port, 10, &uri->port) && uri->port <= INT32_MAX));
}

/* An authority that is no server, such as a name with an underscore, gives no parts. */
static bool read_authority(str authority, struct uri *uri)
{
    struct uri attempt = *uri;
    str first = authority, server = cut(&first, '@');
    if (server.ptr)
        attempt.user_info = first;
    if (!is_made_of(attempt.user_info, in_user_info) ||
        !read_server(server.ptr ? server : first, &attempt) ||
        !(starts_with(attempt.host, "[") || is_host_name(attempt.host)))
        return is_made_of(authority, in_authority);
    *uri = attempt;
    return true;
}

/* Takes letters and the like before a colon. */
static str take_scheme(str *text)
{
    size_t len = 0;
    while (len < text->len && (isalpha((unsigned char)text->ptr[len]) ||
                               (len && is_one_of(text->ptr[len], "+-.0123456789"))))
        len++;
    if (!len || !starts_with(str_after(*text, len), ":"))
        return ESCROW_NONE;
    str scheme = {text->ptr, len};
    *text = str_after(*text, len + 1);
    return scheme;
}

/* Sets the query and the path, and gives the authority or absent. */
static str split_hierarchy(str text, struct uri *uri)
{
    uri->query = cut(&text, '?');
    uri->path = text;
    if (!starts_with(text, "//"))
        return ESCROW_NONE;
    str authority = str_after(text, 2);
    cut(&authority, '/');
    uri->path = str_after(text, 2 + authority.len);
    return authority;
}

static bool parse_uri(str text, struct uri *uri)
{
    *uri = (struct uri){.port = -1, .strict = true};
    uri->fragment = cut(&text, '#');
    uri->scheme = take_scheme(&text);
    if (!is_made_of(uri->fragment, in_query))
        return false;
    if (uri->scheme.ptr && !starts_with(text, "/")) /* as in mailto:a@b */
        return text.len && is_made_of(text, in_query);
    str authority = split_hierarchy(text, uri), first_segment = uri->path;
    cut(&first_segment, '/');
    if (memchr(first_segment.ptr, ':', first_segment.len) || !is_made_of(uri->path, in_path) ||
        !is_made_of(uri->query, in_query))
        return false;
    if (authority.len)
        return read_authority(authority, uri);
    return !authority.ptr || uri->path.len || uri->query.ptr || uri->fragment.ptr;
}

static bool parse_url(str text, struct uri *uri)
{
    static const char *const protocols[] = {"http", "https", "ftp", "file"};
    *uri = (struct uri){.port = -1, .host = ESCROW_STR("")};
    text = java_trim(text);
    uri->fragment = cut(&text, '#');
    str scheme = take_scheme(&text);
    for (size_t i = 0; i < COUNT_OF(protocols); i++)
        if (scheme.len == strlen(protocols[i]) &&
            strncasecmp(scheme.ptr, protocols[i], scheme.len) == 0)
            uri->scheme = str_of(protocols[i]);
    if (!uri->scheme.ptr)
        return false;
    str first = split_hierarchy(text, uri);
    if (!first.ptr)
        return true;
    str server = cut(&first, '@');
    if (server.ptr && memchr(server.ptr, '@', server.len))
        return true;
    if (server.ptr)
        uri->user_info = first;
    return read_server(server.ptr ? server : first, uri);
}

bool uri_parse(str text, struct uri *uri_out)
{
    return parse_uri(text, uri_out) || parse_url(text, uri_out);
}
