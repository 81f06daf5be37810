/*
 * A stand-in for the cluster, fast enough that a shipper's own speed shows. It stores nothing, and
 * answers each item of _bulk in the real shape, cut down by filter_path. An item that holds
 * "retweets":"" fails its mapping. GET /_standin counts the items.
 *
 * Prints its URL, and ends when its standard input does. Given a PEM file with a certificate and
 * its key, it speaks TLS. A gzipped request gets a gzipped answer.
 */
#include <arpa/inet.h>
#include <isa-l/igzip_lib.h>
#include <microhttpd.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/buf.h"
#include "base/gzip.h"

enum member {
    INDEX,
    ID,
    VERSION,
    RESULT,
    SHARDS,
    SEQ_NO,
    PRIMARY_TERM,
    STATUS,
    ERROR,
    MEMBERS
};

static const char *const member_names[MEMBERS] = {
    "_index", "_id", "_version", "result", "_shards", "_seq_no", "_primary_term", "status", "error",
};

static atomic_llong applied, failed;

struct answer {
    struct buf body;
    bool wanted[MEMBERS];
    bool errors;
};

static const char *find(str text, str part)
{
    return memmem(text.ptr, text.len, part.ptr, part.len);
}

static str take_line(str *rest)
{
    const char *end = memchr(rest->ptr, '\n', rest->len);
    str line = {rest->ptr, end ? (size_t)(end - rest->ptr) : rest->len};

    *rest = str_after(*rest, line.len + (end != NULL));
    return line;
}

/* The string or number after `key` in an action line, as it is written there. */
static str value_of(str action, str key, str otherwise)
{
    const char *at = find(action, key), *limit = action.ptr + action.len;
    if (!at)
        return otherwise;

    at += key.len;
    while (at < limit && (*at == ':' || *at == ' '))
        at++;
    const char *end = at;
    if (at < limit && *at == '"') {
        for (end++; end < limit - 1 && *end != '"'; end++)
            end += *end == '\\';
        end += end < limit;
    } else {
        while (end < limit && *end >= '0' && *end <= '9')
            end++;
    }
    return (str){at, (size_t)(end - at)};
}

/* Starts a member; false when filter_path leaves it out. */
static bool begin(struct answer *answer, enum member member)
{
    if (!answer->wanted[member])
        return false;
    if (answer->body.ptr[answer->body.len - 1] != '{')
        buf_add_char(&answer->body, ',');
    buf_add_char(&answer->body, '"');
    buf_add(&answer->body, str_of(member_names[member]));
    buf_add(&answer->body, STR("\":"));
    return true;
}

static void add(struct answer *answer, enum member member, str value)
{
    if (begin(answer, member))
        buf_add(&answer->body, value);
}

static void add_failure(struct answer *answer, str id)
{
    answer->errors = true;
    failed++;
    add(answer, STATUS, STR("400"));
    if (begin(answer, ERROR))
        buf_printf(&answer->body,
                   "{\"type\":\"mapper_parsing_exception\",\"reason\":\"failed to parse field "
                   "[retweets] of type [integer] in document with id '%.*s'. Preview of field's "
                   "value: ''\",\"caused_by\":{\"type\":\"number_format_exception\","
                   "\"reason\":\"For input string: \\\"\\\"\"}}",
                   (int)id.len - 2, id.ptr + 1);
}

static void add_success(struct answer *answer, str action, bool is_delete)
{
    long long seq_no = applied++;

    add(answer, VERSION, value_of(action, STR("\"version\""), STR("1")));
    add(answer, RESULT, is_delete ? STR("\"deleted\"") : STR("\"created\""));
    add(answer, SHARDS, STR("{\"total\":1,\"successful\":1,\"failed\":0}"));
    if (begin(answer, SEQ_NO))
        buf_add_int(&answer->body, seq_no);
    add(answer, PRIMARY_TERM, STR("1"));
    add(answer, STATUS, is_delete ? STR("200") : STR("201"));
}

static void add_items(struct answer *answer, str request, str default_index)
{
    while (request.len) {
        str action = take_line(&request);
        if (action.len < 2)
            continue;
        str verb = value_of(action, STR("{"), STR("\"index\""));
        str id = value_of(action, STR("\"_id\""), STR("\"generated\""));
        bool is_delete = str_is(verb, "\"delete\"");

        if (answer->body.ptr[answer->body.len - 1] != '[')
            buf_add_char(&answer->body, ',');
        buf_add_char(&answer->body, '{');
        buf_add(&answer->body, verb);
        buf_add(&answer->body, STR(":{"));
        add(answer, INDEX, value_of(action, STR("\"_index\""), default_index));
        add(answer, ID, id);
        if (!is_delete && find(take_line(&request), STR("\"retweets\":\"\"")))
            add_failure(answer, id);
        else
            add_success(answer, action, is_delete);
        buf_add(&answer->body, STR("}}"));
    }
}

/* Whether a path in the filter names the member, or something inside it. */
static bool filter_keeps(const char *filter, const char *name)
{
    size_t len = strlen(name);

    for (const char *at = filter; (at = strstr(at, name)); at += len)
        if (at > filter && at[-1] == '.' && strchr(",.", at[len]))
            return true;
    return false;
}

static struct buf answer_bulk(const char *path, const char *filter, str request)
{
    struct answer answer = {0};
    struct buf index = {0}, whole = {0};

    for (int member = 0; member < MEMBERS; member++)
        answer.wanted[member] = !filter || filter_keeps(filter, member_names[member]);
    buf_printf(&index, "\"%.*s\"", (int)strcspn(path + 1, "/"), path + 1);
    buf_add_char(&answer.body, '[');
    add_items(&answer, request, buf_str(&index));
    buf_printf(&whole, "{\"took\":1,\"errors\":%s,\"items\":", answer.errors ? "true" : "false");
    buf_add(&whole, buf_str(&answer.body));
    buf_add(&whole, STR("]}"));
    buf_free(&answer.body);
    buf_free(&index);
    return whole;
}

static str unzip(str zipped, struct buf *out)
{
    struct inflate_state state;
    uint32_t size;

    memcpy(&size, zipped.ptr + zipped.len - sizeof size, sizeof size);
    isal_inflate_init(&state);
    state.crc_flag = ISAL_GZIP;
    state.next_in = (uint8_t *)zipped.ptr;
    state.avail_in = (uint32_t)zipped.len;
    state.next_out = (uint8_t *)buf_reserve(out, le32toh(size));
    state.avail_out = le32toh(size);
    if (isal_inflate_stateless(&state) != ISAL_DECOMP_OK)
        abort();
    out->len = state.total_out;
    return buf_str(out);
}

static enum MHD_Result respond(struct MHD_Connection *connection, const char *method,
                               const char *path, str request)
{
    struct buf body = {0}, plain = {0};
    unsigned status = MHD_HTTP_OK;
    bool is_zipped = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Content-Encoding");

    if (is_zipped)
        request = unzip(request, &plain);

    if (strstr(path, "/_bulk")) {
        body = answer_bulk(
            path, MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "filter_path"),
            request);
    } else if (strcmp(path, "/_standin") == 0) {
        buf_printf(&body, "{\"applied\":%lld,\"failed\":%lld}", (long long)applied,
                   (long long)failed);
    } else if (strcmp(path, "/") == 0) {
        buf_add(&body, STR("{\"name\":\"standin\",\"cluster_uuid\":\"standin\",\"version\":"
                           "{\"distribution\":\"opensearch\",\"number\":\"3.5.0\"}}"));
    } else if (strcmp(method, "PUT") == 0) {
        /* Kafka Connect's sink creates its index. */
        buf_printf(&body, "{\"acknowledged\":true,\"shards_acknowledged\":true,\"index\":\"%s\"}",
                   path + 1);
    } else {
        status = MHD_HTTP_NOT_FOUND;
        buf_add(&body, STR("{\"error\":{\"type\":\"index_not_found_exception\","
                           "\"reason\":\"no such index\"},\"status\":404}"));
    }

    buf_free(&plain);
    if (is_zipped) {
        plain = body;
        body = (struct buf){0};
        gzip_add(&body, buf_str(&plain));
        buf_free(&plain);
    }
    struct MHD_Response *response =
        MHD_create_response_from_buffer(body.len, body.ptr, MHD_RESPMEM_MUST_FREE);
    MHD_add_response_header(response, "Content-Type", "application/json; charset=UTF-8");
    if (is_zipped)
        MHD_add_response_header(response, "Content-Encoding", "gzip");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

/* Each connection has a thread, and so one request at a time. */
static _Thread_local struct buf upload;

static enum MHD_Result on_request(void *arg, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *data,
                                  size_t *size, void **begun)
{
    (void)arg, (void)version;
    if (!*begun) {
        *begun = &upload;
        return MHD_YES;
    }
    if (*size) {
        buf_add(&upload, (str){data, *size});
        *size = 0;
        return MHD_YES;
    }
    enum MHD_Result result = respond(connection, method, path, buf_str(&upload));
    buf_free(&upload);
    return result;
}

int main(int argc, char **argv)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct buf pem = {0};
    struct escrow_err err;
    bool tls = argc > 1;
    if (tls && buf_add_file(&pem, argv[1], 1 << 20, &err) < 0) {
        fprintf(stderr, "%s\n", err.text);
        return EXIT_FAILURE;
    }
    struct MHD_Daemon *daemon =
        MHD_start_daemon(MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD |
                             MHD_USE_ERROR_LOG | (tls ? MHD_USE_TLS : 0),
                         0, NULL, NULL, on_request, NULL, MHD_OPTION_SOCK_ADDR, &address,
                         MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)1 << 20,
                         tls ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, buf_text(&pem),
                         MHD_OPTION_HTTPS_MEM_KEY, buf_text(&pem), MHD_OPTION_END);
    if (!daemon)
        return EXIT_FAILURE;

    printf("http%s://127.0.0.1:%d\n", tls ? "s" : "",
           MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_BIND_PORT)->port);
    fflush(stdout);
    while (getchar() != EOF)
        ;
    MHD_stop_daemon(daemon);
    buf_free(&pem);
    return EXIT_SUCCESS;
}
