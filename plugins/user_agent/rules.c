#include "user_agent/rules.h"

#include "common/regex.h"
#include "common/yaml_file.h"

static const struct {
    const char *name, *replacements[RULE_PARTS];
} lists[LISTS] = {
    {"user_agent_parsers",
     {"family_replacement", "v1_replacement", "v2_replacement", "v3_replacement",
      "v4_replacement"}},
    {"os_parsers",
     {"os_replacement", "os_v1_replacement", "os_v2_replacement", "os_v3_replacement",
      "os_v4_replacement"}},
    {"device_parsers", {"device_replacement"}},
};

static int add_rule(struct rules *rules, enum list list, str object, struct escrow_err *err)
{
    rules->items = filter_grow(rules->items, rules->count, sizeof *rules->items);
    struct rule *rule = &rules->items[rules->count++];
    str pattern = host->member(object, ESCROW_STR("regex"));
    if (!pattern.ptr)
        return escrow_fail(err, "it has no regex");
    if (escrow_str_is(host->member(object, ESCROW_STR("regex_flag")), "\"i\""))
        add_text(&rule->pattern, "(?i)");
    host->text(pattern, &rule->pattern);
    for (size_t i = 0; i < RULE_PARTS && lists[list].replacements[i]; i++) {
        str replacement = host->member(object, str_of(lists[list].replacements[i]));
        if (escrow_kind_of(replacement) > ESCROW_NULL) {
            host->text(replacement, &rule->replacements[i]);
            terminated(&rule->replacements[i]);
        }
    }
    struct regex regex = {0};
    int result = regex_open(&regex, escrow_buf_str(&rule->pattern), DIALECT_JAVA, err);
    regex_free(&regex);
    if (result == 0)
        sieve_add(&rules->sieve, escrow_buf_str(&rule->pattern));
    return result;
}

static int add_lists(struct rules *rules, str json, struct escrow_err *err)
{
    for (enum list list = 0; list < LISTS; list++) {
        str array = host->member(json, str_of(lists[list].name));
        struct escrow_scan scan = elements_of(array);
        struct escrow_err cause;
        for (str object;
             escrow_kind_of(array) == ESCROW_ARRAY && (object = next_element(&scan)).ptr;)
            if (add_rule(rules, list, object, &cause) < 0)
                return escrow_fail(err, "%s[%zu]: %.900s", lists[list].name,
                                   rules->count - rules->starts[list], cause.text);
        rules->starts[list + 1] = rules->count;
    }
    sieve_finish(&rules->sieve);
    return rules->count ? 0 : escrow_fail(err, "it has no rules, such as user_agent_parsers");
}

void *rules_load(const char *path, str settings, struct escrow_err *err)
{
    (void)settings;
    struct rules *rules = filter_grow(NULL, 0, sizeof *rules);
    struct escrow_buf json = {0};
    bool valid =
        yaml_file_read(path, &json, err) == 0 && add_lists(rules, escrow_buf_str(&json), err) == 0;
    free(json.ptr);
    if (valid)
        return rules;
    rules_free(rules);
    return NULL;
}

void rules_free(void *content)
{
    struct rules *rules = content;
    for (size_t i = 0; i < rules->count; i++) {
        free(rules->items[i].pattern.ptr);
        for (size_t part = 0; part < RULE_PARTS; part++)
            free(rules->items[i].replacements[part].ptr);
    }
    free(rules->items);
    sieve_free(&rules->sieve);
    free(rules);
}
