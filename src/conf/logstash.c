/* Recognises what a config has kept from a Logstash pipeline, to say how escrow writes it. */
#include "conf/reader.h"

static const struct {
    const char *theirs, *ours;
} settings[] = {
    {"input", "a flow's `kafka`, `sql` or `file`"},
    {"filter", "a flow's `filters`"},
    {"output", "`elastic`, and a flow's `index` and `id`"},
    {"bootstrap_servers", "`kafka.brokers`"},
    {"group_id", "`kafka.group`"},
    {"topics_pattern", "a name in `kafka.topics` that starts with ^"},
    {"auto_offset_reset", "`auto.offset.reset` in `kafka.properties`"},
    {"codec", "a flow's `format`"},
    {"hosts", "`elastic.urls`"},
    {"document_id", "a flow's `id`"},
    {"cacert", "`elastic.ca_file`"},
    {"ssl_certificate_authorities", "`elastic.ca_file`"},
    {"http_compression", "`elastic.gzip`"},
    {"jdbc_connection_string", "`sql.url`"},
    {"tracking_column", "`sql.cursor`"},
};

const char *logstash_setting(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (strcmp(name, settings[i].theirs) == 0)
            return settings[i].ours;
    return NULL;
}

bool logstash_is_pipeline(str source)
{
    return memmem(source.ptr, source.len, "=>", 2) && !memmem(source.ptr, source.len, "return", 6);
}

static bool is_logstash_notation(const char *key, const char *text)
{
    bool is_path =
        !strcmp(key, "field") || !strcmp(key, "target_field") || !strcmp(key, "copy_from");
    if (is_path && *text == '[' && text[strlen(text) - 1] == ']')
        return true;
    return (is_path || !strcmp(key, "value") || !strcmp(key, "message")) && strstr(text, "%{");
}

/* `key` is the option that `value` is, or is in. */
static const char *find_notation(const char *key, json_t *value)
{
    const char *found = NULL, *text = json_string_value(value);
    if (text)
        return is_logstash_notation(key, text) ? text : NULL;
    for (size_t i = 0; !found && i < json_array_size(value); i++)
        found = find_notation(key, json_array_get(value, i));
    for (void *at = json_object_iter(value); !found && at; at = json_object_iter_next(value, at))
        found = find_notation(json_object_iter_key(at), json_object_iter_value(at));
    return found;
}

const char *conf_logstash_notation(const struct conf_flow *flow)
{
    json_t *options[] = {flow->id, flow->version, flow->filters, flow->on_failure};
    const char *found = NULL;
    for (size_t i = 0; !found && i < COUNT_OF(options); i++)
        found = find_notation("", options[i]);
    return found;
}
