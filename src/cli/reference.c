#include "cli/reference.h"

#include "base/mem.h"
#include "conf/sections.h"
#include "plugin/steps.h"

#define OPTION_HEADS "\n| option | type | default | meaning |\n| --- | --- | --- | --- |\n"

static const char *const type_names[] = {
    [CONF_STRING] = "string",   [CONF_SECRET] = "secret",     [CONF_PATH] = "path",
    [CONF_BOOL] = "boolean",    [CONF_INT] = "integer",       [CONF_SIZE] = "size",
    [CONF_STRINGS] = "strings", [CONF_DURATION] = "duration", [CONF_PATHS] = "paths",
    [CONF_MAP] = "table",       [CONF_JSON] = "any",
};

/* A bar would end the table's cell. */
static void print_cell(const char *text, const char *for_bar)
{
    for (; *text; text++)
        if (*text == '|')
            fputs(for_bar, stdout);
        else
            putchar(*text);
}

static void print_choices(const char *choices)
{
    putchar('`');
    print_cell(choices, "`, `");
    putchar('`');
}

static void end_row(const char *meaning)
{
    print_cell(meaning ? meaning : "", "\\|");
    puts(" |");
}

static void end_option(bool required, const char *initial, const char *meaning)
{
    if (required)
        fputs(" | required | ", stdout);
    else if (initial)
        printf(" | `%s` | ", initial);
    else
        fputs(" | | ", stdout);
    end_row(meaning);
}

static void print_option(const struct conf_option *option)
{
    printf("| `%s` | ", option->key);
    if (option->type == CONF_CHOICE) {
        print_choices(option->least);
    } else if (option->least && option->most) {
        printf("%s, %s to %s", type_names[option->type], option->least, option->most);
    } else if (option->least || option->most) {
        printf("%s, at %s %s", type_names[option->type], option->least ? "least" : "most",
               option->least ? option->least : option->most);
    } else {
        fputs(type_names[option->type], stdout);
    }
    end_option(option->initial == conf_required, option->initial, option->description);
}

static void print_section(const struct conf_section *section, const char *key)
{
    printf(*key ? "\n### `%s`\n" : "### Top level\n", key);
    printf("\n%s\n", section->description);
    if (section->holding == CONF_CLUSTERS)
        return;
    fputs(OPTION_HEADS, stdout);
    for (const struct conf_option *option = section->options; option->key; option++)
        print_option(option);
    for (const struct conf_section *inner = section->sections; inner && inner->key; inner++) {
        char *inner_key = mem_printf("%s%s%s%s", key, *key ? "." : "", inner->key,
                                     inner->holding == CONF_FLOWS ? "[]" : "");
        print_section(inner, inner_key);
        free(inner_key);
    }
}

void reference_print_options(void)
{
    print_section(&conf_top, "");
}

static void print_command(const struct cli_command *command)
{
    printf("\n### `escrow %s%s%s`\n\n%s\n", command->name, *command->words ? " " : "",
           command->words, command->summary);
    if (command->flags->name)
        puts("\n| flag | meaning |\n| --- | --- |");
    for (const struct cli_flag *flag = command->flags; flag->name; flag++) {
        printf("| `--%s%s", flag->name, flag->value ? " " : "");
        print_cell(flag->value ? flag->value : "", "\\|");
        fputs("` | ", stdout);
        end_row(flag->help);
    }
}

static void print_plugin_options(const struct escrow_option *option)
{
    if (option && option->name)
        fputs(OPTION_HEADS, stdout);
    for (; option && option->name; option++) {
        bool secret = option->flags & ESCROW_SECRET;
        printf("| `%s` | ", option->name);
        if (option->choices)
            print_choices(option->choices);
        else
            fputs(secret ? "secret" : settings_type_name(option->type), stdout);
        end_option(option->flags & ESCROW_REQUIRED, secret ? NULL : option->initial, option->help);
    }
}

static int print_plugins(bool filters, struct escrow_err *err)
{
    const struct conf_strings no_dirs = {0};
    json_t *names = plugin_names(&no_dirs);
    int result = 0;
    for (size_t i = 0; result == 0 && i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        const struct escrow_plugin *plugin = plugin_load(&no_dirs, name, PLUGIN_ANY, NULL, err);
        if (!plugin) {
            result = -1;
        } else if (filters == (plugin->apply != NULL)) {
            printf("\n### `%s`\n\n%s\n", name, plugin->summary ? plugin->summary : "");
            print_plugin_options(plugin->options);
        }
    }
    json_decref(names);
    return result;
}

int reference_print(const struct cli_command *const *commands, size_t count, struct escrow_err *err)
{
    puts("# Reference\n\n"
         "Every [option](#options), [flag](#commands), [filter](#filters) and "
         "[decoder](#decoders).\n"
         "`escrow --reference` prints this page from the program's own tables.\n\n"
         "## Options\n\n"
         "[The config file](config.md) explains the types.\n");
    reference_print_options();
    puts("\n## Commands");
    for (size_t i = 0; i < count; i++)
        print_command(commands[i]);
    puts("\n## Filters\n\n"
         "[Filters](filters.md) explains paths, templates and conditions, and [rules](rules.md) "
         "the `lua` filter.\nEvery filter takes:");
    print_plugin_options(steps_shared_options);
    if (print_plugins(true, err) < 0)
        return -1;
    puts("\n## Decoders\n\n"
         "A [decoder](decoders.md)'s options go in the flow's `decoder`, and those of `registry` "
         "in its `registry`.");
    return print_plugins(false, err);
}
