#include <strings.h>

#include "common/data.h"
#include "common/edit.h"
#include "common/recent.h"
#include "common/regex.h"
#include "user_agent/device.h"

static const struct escrow_option options[] = {
    EDIT_FIELD_OPTION,
    {"target_field", ESCROW_OPT_STRING, .initial = "\"user_agent\"",
     .help = "The object to write."},
    EDIT_MISSING_OPTION,
    {"regex_file", ESCROW_OPT_PATH, .initial = "\"/usr/share/uap-core/regexes.yaml\"",
     .help = "Rules in uap-core's format; read again when they change."},
    {"properties", ESCROW_OPT_STRINGS,
     .help = "Which of name, version, os, device and original to write; by default, all."},
    {"extract_device_type", ESCROW_OPT_BOOL, .initial = "false",
     .help = "Also write `device.type`: Desktop, Phone, Tablet, Robot or Other."},
    {"ecs", ESCROW_OPT_BOOL, .initial = "true", .help = "Must be true."},
    {0},
};

enum property {
    NAME,
    VERSION,
    OS,
    DEVICE,
    ORIGINAL,
    PROPERTIES
};

struct agent {
    struct edit edit;
    bool wanted[PROPERTIES], wants_type;
    struct data file;
    /* For each rule of the file. Few are ever tried, so each is compiled when it first is. */
    struct regex *regexes;
    uint8_t *lacking;
    size_t count;
    struct recent recent;            /* from a text to the start of its object */
    struct escrow_buf name, version; /* of the rule that matched last */
    bool has_version;
    enum device_type type; /* by the rules that have matched this text */
};

/* Appends a part of the match. False if it has none. */
static bool add_part(const struct rule *rule, const struct regex *regex, size_t part,
                     struct escrow_buf *out)
{
    const char *at = rule->replacements[part].ptr;
    if (!at) {
        escrow_buf_add(out, regex_group(regex, part + 1));
        return regex_group(regex, part + 1).ptr;
    }
    size_t start = out->len;
    for (; *at; at++)
        if (*at == '$' && is_one_of(at[1], "123456789"))
            escrow_buf_add(out, regex_group(regex, (size_t)(*++at - '0')));
        else
            escrow_buf_add_char(out, *at);
    return out->len > start;
}

/* Fills `name` and `version` from the first rule of the list that matches: 1, 0 or -1. */
static int find(struct agent *agent, enum list list, str text, struct escrow_err *err)
{
    const struct rules *rules = agent->file.content;
    const uint8_t *end = agent->lacking + rules->starts[list + 1];
    agent->has_version = false;
    for (const uint8_t *at = agent->lacking + rules->starts[list];
         (at = memchr(at, 0, (size_t)(end - at))); at++) {
        const struct rule *rule = &rules->items[at - agent->lacking];
        struct regex *regex = &agent->regexes[at - agent->lacking];
        if (!regex->match &&
            regex_open(regex, escrow_buf_str(&rule->pattern), DIALECT_JAVA, err) < 0)
            return -1;
        regex_start(regex, text);
        int found = regex_find(regex, err);
        if (found < 0)
            return -1;
        agent->name.len = agent->version.len = 0;
        if (!found || !add_part(rule, regex, 0, &agent->name))
            continue;
        size_t part = 1;
        while (part < RULE_PARTS && add_part(rule, regex, part, &agent->version)) {
            escrow_buf_add_char(&agent->version, '.');
            part++;
        }
        agent->has_version = part > 1;
        agent->version.len -= agent->has_version;
        enum device_type type = device_type_of(list, escrow_buf_str(&agent->name));
        agent->type = type > agent->type ? type : agent->type;
        return 1;
    }
    agent->name.len = 0;
    add_text(&agent->name, "Other");
    return 0;
}

static void add_system(struct agent *agent, struct escrow_buf *json)
{
    add_name(json, ESCROW_STR("os"));
    escrow_buf_add_char(json, '{');
    add_string_member(json, "name", escrow_buf_str(&agent->name));
    if (agent->has_version) {
        add_string_member(json, "version", escrow_buf_str(&agent->version));
        escrow_buf_add_char(&agent->name, ' ');
        escrow_buf_add(&agent->name, escrow_buf_str(&agent->version));
        add_string_member(json, "full", escrow_buf_str(&agent->name));
    }
    escrow_buf_add_char(json, '}');
}

/* Appends the object, without `original` and the closing brace. */
static int describe(struct agent *agent, str text, struct escrow_buf *json, struct escrow_err *err)
{
    const struct rules *rules = agent->file.content;
    sieve_run(&rules->sieve, text, agent->lacking);
    escrow_buf_add_char(json, '{');
    agent->type = DEVICE_OTHER;
    if ((agent->wanted[NAME] || agent->wanted[VERSION] || agent->wants_type) &&
        find(agent, LIST_BROWSERS, text, err) < 0)
        return -1;
    if (agent->wanted[NAME])
        add_string_member(json, "name", escrow_buf_str(&agent->name));
    if (agent->wanted[VERSION] && agent->has_version)
        add_string_member(json, "version", escrow_buf_str(&agent->version));
    int found = agent->wanted[OS] || agent->wants_type ? find(agent, LIST_SYSTEMS, text, err) : 0;
    if (found > 0 && agent->wanted[OS])
        add_system(agent, json);
    if (found < 0 || (agent->wanted[DEVICE] && find(agent, LIST_DEVICES, text, err) < 0))
        return -1;
    if (agent->wanted[DEVICE]) {
        add_name(json, ESCROW_STR("device"));
        escrow_buf_add_char(json, '{');
        add_string_member(json, "name", escrow_buf_str(&agent->name));
        if (agent->wants_type)
            add_string_member(json, "type", str_of(device_type_name(agent->type)));
        escrow_buf_add_char(json, '}');
    }
    return 0;
}

static void forget_rules(struct agent *agent)
{
    while (agent->count)
        regex_free(&agent->regexes[--agent->count]);
    free(agent->regexes);
    free(agent->lacking);
    recent_clear(&agent->recent);
}

static void adopt_rules(struct agent *agent)
{
    forget_rules(agent);
    agent->count = ((const struct rules *)agent->file.content)->count;
    agent->regexes = filter_grow(NULL, 0, agent->count * sizeof *agent->regexes);
    agent->lacking = filter_grow(NULL, 0, agent->count);
}

static int apply(void *self, struct escrow_change *change, struct escrow_err *err)
{
    struct agent *agent = self;
    struct escrow_buf *json = &agent->edit.result;
    str text;
    int found = edit_read_text(&agent->edit, change, &text, err);
    if (found <= 0)
        return found;
    host->depends(change, ESCROW_ON_DATA);
    if (data_refresh(&agent->file))
        adopt_rules(agent);
    json->len = 0;
    escrow_buf_add(json, recent_get(&agent->recent, text));
    if (!json->len) {
        if (describe(agent, text, json, err) < 0)
            return ESCROW_FAIL;
        recent_put(&agent->recent, text, escrow_buf_str(json));
    }
    add_string_member(json, "original", agent->wanted[ORIGINAL] ? text : ESCROW_NONE);
    escrow_buf_add_char(json, '}');
    return edit_write(&agent->edit, change, err);
}

static void close_agent(void *self)
{
    struct agent *agent = self;
    forget_rules(agent);
    data_close(&agent->file);
    free(agent->name.ptr);
    free(agent->version.ptr);
    edit_close(agent);
}

static int read_options(struct agent *agent, const struct escrow_config *config,
                        struct escrow_err *err)
{
    static const char *const names[PROPERTIES] = {"name", "version", "os", "device", "original"};
    const struct escrow_value *asked = escrow_value_of(config, "properties");
    agent->wants_type = escrow_value_of(config, "extract_device_type")->flag;
    if (!escrow_value_of(config, "ecs")->flag)
        return escrow_fail(err, "ecs = false is not supported, as in Elasticsearch 8");
    memset(agent->wanted, !asked->given, sizeof agent->wanted);
    for (size_t i = 0; i < asked->count; i++) {
        size_t property = 0;
        while (property < PROPERTIES && strcasecmp(asked->items[i].ptr, names[property]) != 0)
            property++;
        if (property == PROPERTIES)
            return escrow_fail(err,
                               "properties: \"%s\" is not name, version, os, device or original",
                               asked->items[i].ptr);
        agent->wanted[property] = true;
    }
    return 0;
}

static int open_agent(const struct escrow_host *table, const struct escrow_config *config,
                      void **self_out, struct escrow_err *err)
{
    static const struct data_format format = {rules_load, rules_free};
    struct agent *agent = *self_out = edit_open(table, config, sizeof *agent, err);
    if (!agent)
        return -1;
    if (read_options(agent, config, err) < 0 ||
        data_open_file(&agent->file, &format, escrow_value_of(config, "regex_file")->text,
                       ESCROW_NONE, err) < 0) {
        close_agent(agent);
        return -1;
    }
    adopt_rules(agent);
    return 0;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "user_agent",
    .summary = "Finds the browser, system and device in a User-Agent header.",
    .options = options,
    .open = open_agent,
    .apply = apply,
    .close = close_agent,
};
