/*
 * An error's type decides, then the start of its reason, then the status. Reasons quote users'
 * values, so a class never depends on words further in.
 */
#include "elastic/classify.h"

#include <ctype.h>

#include "base/mem.h"
#include "json/scan.h"
#include "json/span.h"

enum {
    MAX_TEXT_BYTES = 2000,
    MAX_CAUSES = 8,
    UNKNOWN = -1,
};

struct sign {
    const char *text;
    enum failure_class class;
};

/* Without "_exception". */
static const struct sign types[] = {
    {"mapper_parsing", FAILURE_MAPPING},
    {"document_parsing", FAILURE_MAPPING},
    {"strict_dynamic_mapping", FAILURE_MAPPING},
    {"mapper", FAILURE_MAPPING},
    {"max_bytes_length_exceeded", FAILURE_MAPPING},
    {"version_conflict_engine", FAILURE_CONFLICT},
    {"document_already_exists", FAILURE_CONFLICT},
    {"es_rejected_execution", FAILURE_OVERLOAD},
    {"rejected_execution", FAILURE_OVERLOAD},
    {"open_search_rejected_execution", FAILURE_OVERLOAD},
    {"circuit_breaking", FAILURE_OVERLOAD},
    {"cluster_block", FAILURE_BLOCKED},
    {"index_create_block", FAILURE_BLOCKED},
    {"index_closed", FAILURE_BLOCKED},
    {"index_not_found", FAILURE_BLOCKED},
    {"index_missing", FAILURE_BLOCKED},
    {"security", FAILURE_AUTH},
    {"fail_processor", FAILURE_PIPELINE},
    {"ingest_processor", FAILURE_PIPELINE},
    {"script", FAILURE_PIPELINE},
    {"document_missing", FAILURE_INVALID},
    {"invalid_index_name", FAILURE_INVALID},
    {"routing_missing", FAILURE_INVALID},
    {"action_request_validation", FAILURE_INVALID},
    {"unavailable_shards", FAILURE_UNAVAILABLE},
    {"no_shard_available_action", FAILURE_UNAVAILABLE},
    {"shard_not_found", FAILURE_UNAVAILABLE},
    {"shard_not_in_primary_mode", FAILURE_UNAVAILABLE},
    {"illegal_index_shard_state", FAILURE_UNAVAILABLE},
    {"index_shard_closed", FAILURE_UNAVAILABLE},
    {"retry_on_primary", FAILURE_UNAVAILABLE},
    {"already_closed", FAILURE_UNAVAILABLE},
    {"node_closed", FAILURE_UNAVAILABLE},
    {"node_disconnected", FAILURE_UNAVAILABLE},
    {"node_not_connected", FAILURE_UNAVAILABLE},
    {"connect_transport", FAILURE_UNAVAILABLE},
    {"send_request_transport", FAILURE_UNAVAILABLE},
    {"receive_timeout_transport", FAILURE_UNAVAILABLE},
    {"master_not_discovered", FAILURE_UNAVAILABLE},
    {"cluster_manager_not_discovered", FAILURE_UNAVAILABLE},
    {"process_cluster_event_timeout", FAILURE_UNAVAILABLE},
    {"task_cancelled", FAILURE_UNAVAILABLE},
};

/* For types that say nothing, chiefly illegal_argument. Case does not count; the first fit does. */
static const struct sign openings[] = {
    {"pipeline with id [", FAILURE_BLOCKED},
    {"pipeline processor configured for non-existent pipeline", FAILURE_BLOCKED},
    {"no write index is defined", FAILURE_BLOCKED},
    {"there are no ingest nodes", FAILURE_BLOCKED},
    {"validation failed: 1: this action would add", FAILURE_BLOCKED},
    {"limit of total fields", FAILURE_MAPPING},
    {"limit of mapping depth", FAILURE_MAPPING},
    {"limit of nested fields", FAILURE_MAPPING},
    {"document contains at least one immense term", FAILURE_MAPPING},
    {"mapper [", FAILURE_MAPPING},
    {"can't merge a non", FAILURE_MAPPING},
    {"object mapping [", FAILURE_MAPPING},
    {"data stream timestamp field", FAILURE_MAPPING},
    {"docvaluesfield \"", FAILURE_MAPPING},
    /* OpenSearch does not say that a processor failed, so its processors' own words must. */
    {"unable to convert [", FAILURE_PIPELINE},
    {"unable to parse date [", FAILURE_PIPELINE},
    {"field [", FAILURE_PIPELINE},
    {"value [", FAILURE_PIPELINE},
    {"cannot set [", FAILURE_PIPELINE},
    {"cannot resolve [", FAILURE_PIPELINE},
    {"cannot remove [", FAILURE_PIPELINE},
    {"cannot add non-map fields", FAILURE_PIPELINE},
    {"provided grok expressions", FAILURE_PIPELINE},
    {"unable to find match for dissect", FAILURE_PIPELINE},
    {"com.fasterxml.jackson.", FAILURE_PIPELINE},
};

static int class_of_type(const char *type)
{
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        size_t len = strlen(types[i].text);
        if (strncmp(type, types[i].text, len) == 0 && strcmp(type + len, "_exception") == 0)
            return (int)types[i].class;
    }
    return UNKNOWN;
}

static int class_of_reason(const char *reason)
{
    for (size_t i = 0; i < COUNT_OF(openings); i++)
        if (strncasecmp(reason, openings[i].text, strlen(openings[i].text)) == 0)
            return (int)openings[i].class;
    const char *bracket = *reason == '[' ? strrchr(reason, ']') : NULL;
    return bracket && str_starts(str_of(bracket), STR("] is not a boolean value"))
               ? FAILURE_PIPELINE
               : UNKNOWN;
}

static enum failure_class class_of_status(int status)
{
    switch (status) {
    case 400:
        return FAILURE_INVALID;
    case 401:
    case 403:
    case 407:
        return FAILURE_AUTH;
    case 409:
        return FAILURE_CONFLICT;
    case 413:
        return FAILURE_TOO_LARGE;
    case 429:
        return FAILURE_OVERLOAD;
    default:
        return status == 408 || status > 501 ? FAILURE_UNAVAILABLE : FAILURE_OTHER;
    }
}

/* The type or reason of the error (level 0) or of one of its causes; NULL past the last. */
static const char *type_at(const struct failure *failure, size_t level)
{
    return level ? json_string_value(
                       json_object_get(json_array_get(failure->caused_by, level - 1), "type"))
                 : failure->type;
}

static const char *reason_at(const struct failure *failure, size_t level)
{
    return level ? json_string_value(
                       json_object_get(json_array_get(failure->caused_by, level - 1), "reason"))
                 : failure->reason;
}

static bool is_of_environment(int class)
{
    return class == FAILURE_OVERLOAD || class == FAILURE_UNAVAILABLE || class == FAILURE_BLOCKED ||
           class == FAILURE_AUTH;
}

static enum failure_class class_of(const struct failure *failure)
{
    int class = UNKNOWN;
    for (size_t level = 0; class == UNKNOWN && type_at(failure, level); level++) {
        class = class_of_type(type_at(failure, level));
        if (class == UNKNOWN)
            class = class_of_reason(reason_at(failure, level));
    }
    /* Its type blames the mapping, though it is the master that was too busy. */
    if (str_starts(str_of(failure->reason), STR("timed out while waiting for a dynamic mapping")))
        return FAILURE_UNAVAILABLE;
    /* A cluster without a master answers with a block too. */
    if (failure->status == 503 && (class == FAILURE_BLOCKED || class == UNKNOWN))
        return FAILURE_UNAVAILABLE;
    /* A mapping update or a script can be turned away under load, and is wrapped as it passes. */
    if (failure->status == 429)
        return class == FAILURE_BLOCKED ? FAILURE_BLOCKED : FAILURE_OVERLOAD;
    /* Such as an inference processor whose model is starting. Nothing is wrong with the document.
     */
    if (failure->status == 409 && class == UNKNOWN && failure->type &&
        strstr(failure->type, "_exception"))
        return FAILURE_UNAVAILABLE;
    if (failure->processor && !is_of_environment(class))
        return FAILURE_PIPELINE;
    return class == UNKNOWN ? class_of_status(failure->status) : (enum failure_class) class;
}

/* From `from` up to the `closing` that ends a word. */
static str quoted_from(const char *from, char closing)
{
    for (const char *to = from; (to = strchr(to, closing)); to++)
        if (!to[1] || strchr(" ,:]\n", to[1]) || (to[1] == '.' && (!to[2] || to[2] == ' ')))
            return (str){from, (size_t)(to - from)};
    return STR_ABSENT;
}

static str bracketed_after(const char *text, const char *opening)
{
    const char *from = strcasestr(text, opening);
    return from ? quoted_from(from + strlen(opening), ']') : STR_ABSENT;
}

static bool is_after(const char *text, const char *at, const char *words)
{
    size_t len = strlen(words);
    return (size_t)(at - text) >= len && strncasecmp(at - len, words, len) == 0;
}

/* The first name that the reason gives as a field's. */
static str first_name(const char *reason)
{
    static const char *const openings_of_names[] = {
        "field [",          "dynamic introduction of [", "object mapping for [",
        "object mapping [", "failed to parse [",         "mapper [",
        "term in field=\"", "duplicate field '",         "timestamp field '"};
    for (const char *at = reason; (at = strpbrk(at, "[\"'"));) {
        char closing = (char)(*at == '[' ? ']' : *at);
        at++;
        for (size_t i = 0; i < COUNT_OF(openings_of_names); i++) {
            str name =
                is_after(reason, at, openings_of_names[i]) ? quoted_from(at, closing) : STR_ABSENT;
            if (name.ptr)
                return name;
        }
    }
    return STR_ABSENT;
}

static char *field_in(const char *reason)
{
    str name = first_name(reason);
    if (!name.len)
        return NULL;
    const char *rest = name.ptr + name.len;
    str parent = is_after(reason, name.ptr, "dynamic introduction of [")
                     ? bracketed_after(rest, "within [")
                     : STR_ABSENT;
    if (str_starts(str_of(rest), STR("] not present as part of path [")))
        name = bracketed_after(rest, "path [");
    if (parent.len && !str_is(parent, "_doc"))
        return mem_printf("%.*s.%.*s", STR_ARG(parent), STR_ARG(name));
    return name.len ? mem_text(name) : NULL;
}

static void settle(struct failure *failure)
{
    failure->class = class_of(failure);
    bool own_words = strcmp(failure->type, "fail_processor_exception") == 0;
    if (own_words && !failure->processor)
        failure->processor = mem_text(STR("fail"));
    if (own_words || (failure->class != FAILURE_MAPPING && failure->class != FAILURE_PIPELINE))
        return;
    for (size_t level = 0; !failure->field && reason_at(failure, level); level++)
        failure->field = field_in(reason_at(failure, level));
}

/* Valid UTF-8, cut short between two characters. */
static json_t *bounded(str text)
{
    return failure_json_text(str_clip(text, MAX_TEXT_BYTES));
}

static char *bounded_text(str text)
{
    json_t *valid = bounded(text);
    char *copy = mem_text(str_of(json_string_value(valid)));
    json_decref(valid);
    return copy;
}

/* The first is the error itself, and the rest are its causes. */
static void add_level(struct failure *failure, str type, str reason)
{
    if (!failure->type) {
        failure->type = bounded_text(type);
        failure->reason = bounded_text(reason);
        return;
    }
    json_t *cause = json_object();
    json_object_set_new_nocheck(cause, "type", bounded(type));
    json_object_set_new_nocheck(cause, "reason", bounded(reason));
    if (!failure->caused_by)
        failure->caused_by = json_array();
    json_array_append_new(failure->caused_by, cause);
}

static str text_of(str span, struct buf *scratch)
{
    scratch->len = 0;
    if (span_kind(span) == ESCROW_ARRAY)
        span = span_path(span, STR("0"));
    if (span_kind(span) == ESCROW_STRING)
        span_text(span, scratch);
    return buf_str(scratch);
}

static void read_object(struct failure *failure, str error)
{
    struct buf type = {0}, reason = {0};
    for (int level = 0; level <= MAX_CAUSES && span_kind(error) == ESCROW_OBJECT; level++) {
        struct scan scan;
        scan_init(&scan, error);
        scan_enter(&scan, '{');
        str name, type_span = STR_ABSENT, reason_span = STR_ABSENT, header = STR_ABSENT;
        error = STR_ABSENT;
        while (scan_member(&scan, &name)) {
            str value = scan_value(&scan);
            if (str_is(name, "type"))
                type_span = value;
            else if (str_is(name, "reason"))
                reason_span = value;
            else if (str_is(name, "caused_by"))
                error = value;
            else if (str_is(name, "header"))
                header = value;
        }
        add_level(failure, text_of(type_span, &type), text_of(reason_span, &reason));
        str processor = text_of(span_member(header, STR("processor_type")), &type);
        if (processor.len && !failure->processor)
            failure->processor = bounded_text(processor);
    }
    buf_free(&type);
    buf_free(&reason);
}

/* The old form, which proxies still give: "SomeException[reason]; nested: OtherException[...]". */
static void read_chain(struct failure *failure, const char *text)
{
    struct buf type = {0};
    for (int level = 0; level <= MAX_CAUSES && text; level++) {
        for (type.len = 0; isalpha((unsigned char)*text); text++) {
            if (type.len && isupper((unsigned char)*text))
                buf_add_char(&type, '_');
            buf_add_char(&type, (char)tolower((unsigned char)*text));
        }
        if (*text != '[' || !strstr(buf_text(&type), "_exception"))
            break;
        const char *next = strstr(text, "]; nested: "), *end = next ? next : strrchr(text, ']');
        add_level(failure, buf_str(&type), (str){text + 1, end ? (size_t)(end - text) - 1 : 0});
        text = next ? next + strlen("]; nested: ") : NULL;
    }
    buf_free(&type);
}

/* `fallback` is the reason when `error` gives none. */
static void read_error(struct failure *failure, int status, str error, str fallback)
{
    struct buf text = {0};
    failure_clear(failure);
    failure->status = status;
    read_object(failure, error);
    if (span_kind(error) == ESCROW_STRING) {
        span_text(error, &text);
        read_chain(failure, buf_text(&text));
        fallback = buf_str(&text);
    }
    if (!failure->type) {
        failure->type = mem_printf("http_%d", status);
        failure->reason = fallback.len ? bounded_text(fallback)
                                       : mem_printf("the cluster answered HTTP %d", status);
    }
    buf_free(&text);
    settle(failure);
}

void classify_item(struct failure *failure, int status, str error)
{
    read_error(failure, status, error, STR_ABSENT);
}

void classify_request(struct failure *failure, int status, str body)
{
    struct scan scan;
    struct escrow_err not_json;
    scan_init(&scan, body);
    str answer = scan_value(&scan);
    str error = scan_end(&scan, &not_json) == 0 ? span_member(answer, STR("error")) : STR_ABSENT;
    read_error(failure, status, error, body);
    /* Only a 400 or 413 can be a document's fault. A 404, say, is a wrong URL or proxy. */
    if (status == 413)
        failure->class = FAILURE_TOO_LARGE;
    else if (status == 401 || status == 407)
        failure->class = FAILURE_AUTH;
    else if (status != 400 && !is_of_environment((int)failure->class))
        failure->class = status == 403 ? FAILURE_AUTH : FAILURE_UNAVAILABLE;
}

bool classify_is_shared(const struct failure *failure)
{
    for (size_t level = 0; reason_at(failure, level); level++)
        if (str_starts(str_of(reason_at(failure, level)), STR("Failed to parse content to map")))
            return true;
    return false;
}

bool classify_passes(const struct failure *failure)
{
    return is_of_environment(failure->class);
}

bool classify_is_clusters(str body)
{
    json_t *answer = json_loadb(body.ptr ? body.ptr : "", body.len, JSON_ALLOW_NUL, NULL);
    bool has_error = json_object_get(answer, "error");
    json_decref(answer);
    return has_error;
}
