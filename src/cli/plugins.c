#include "base/failure.h"
#include "base/log.h"
#include "cli/cli.h"
#include "plugin/steps.h"

static json_t *text_of(const char *text)
{
    return failure_json_text(str_of(text));
}

static json_t *describe_options(const struct escrow_option *option)
{
    json_t *list = json_array();
    for (; option && option->name; option++) {
        bool secret = option->flags & ESCROW_SECRET;
        json_t *initial =
            option->initial && !secret ? json_loads(option->initial, JSON_DECODE_ANY, NULL) : NULL;
        json_array_append_new(
            list, json_pack("{s:o, s:s, s:b, s:b, s:o*, s:s*, s:o}", "name", text_of(option->name),
                            "type", settings_type_name(option->type), "required",
                            (int)(option->flags & ESCROW_REQUIRED), "secret", secret, "default",
                            initial, "choices", option->choices, "help", text_of(option->help)));
    }
    return list;
}

static json_t *describe(const struct escrow_plugin *plugin, const char *path)
{
    return json_pack("{s:s, s:s, s:o, s:o, s:o, s:o}", "name", plugin->name, "role",
                     plugin_role_name(plugin), "summary", text_of(plugin->summary), "path",
                     text_of(path), "abi",
                     json_sprintf("%u.%u", plugin->abi_major, plugin->abi_minor), "options",
                     describe_options(plugin->options));
}

static void print_options(const struct escrow_option *option)
{
    for (; option && option->name; option++) {
        printf("  %-20s %s (%s", option->name, option->help ? option->help : "",
               option->choices ? option->choices : settings_type_name(option->type));
        if (option->flags & ESCROW_REQUIRED)
            printf(", required");
        if (option->flags & ESCROW_SECRET)
            printf(", secret");
        else if (option->initial)
            printf(", default %s", option->initial);
        printf(")\n");
    }
}

/* Adds to `described`, or prints when that is NULL. */
static int list_one(const struct conf_strings *dirs, const char *name, json_t *described,
                    struct escrow_err *err)
{
    char *path = NULL;
    const struct escrow_plugin *plugin = plugin_load(dirs, name, PLUGIN_ANY, &path, err);
    if (!plugin)
        return -1;
    if (described) {
        json_array_append_new(described, describe(plugin, path));
    } else {
        printf("%s, %s: %s\n", plugin->name, plugin_role_name(plugin),
               plugin->summary ? plugin->summary : "");
        print_options(plugin->options);
        putchar('\n');
    }
    free(path);
    return 0;
}

static int list_all(const struct conf_strings *dirs, json_t *described, struct escrow_err *err)
{
    int status = EXIT_FINE;
    json_t *names = plugin_names(dirs);
    for (size_t i = 0; i < json_array_size(names); i++)
        if (list_one(dirs, json_string_value(json_array_get(names, i)), described, err) < 0) {
            log_error("%s", err->text);
            status = EXIT_FOUND;
        }
    json_decref(names);
    if (!described) {
        printf("Every filter also takes:\n");
        print_options(steps_shared_options);
    }
    return status;
}

static int run(const struct cli_args *args, struct escrow_err *err)
{
    struct conf *conf = NULL;
    if (cli_flag(args, "config") && !(conf = cli_conf(args, err)))
        return -1;
    struct conf_strings dirs = conf ? conf->plugin_dirs : (struct conf_strings){0};
    json_t *described = cli_flag(args, "json") ? json_array() : NULL;
    int status = args->word_count ? list_one(&dirs, args->words[0], described, err)
                                  : list_all(&dirs, described, err);
    if (described && status >= 0)
        cli_print_json(json_incref(described));
    json_decref(described);
    if (conf)
        conf_free(&conf);
    return status;
}

static const struct cli_flag flags[] = {CLI_FLAG_CONFIG, CLI_FLAG_JSON, {0}};

const struct cli_command cmd_plugins = {
    .name = "plugins",
    .words = "[NAME]",
    .most_words = 1,
    .summary = "List the filters and decoders, with their options.",
    .flags = flags,
    .run = run,
};
