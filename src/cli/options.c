/* Prints the option tables as the reference in docs/config.md. */
#include "base/mem.h"
#include "cli/cli.h"
#include "conf/sections.h"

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

static void print_option(const struct conf_option *option)
{
    printf("| `%s` | ", option->key);
    if (option->type == CONF_CHOICE) {
        putchar('`');
        print_cell(option->least, "`, `");
        putchar('`');
    } else if (option->least && option->most) {
        printf("%s, %s to %s", type_names[option->type], option->least, option->most);
    } else if (option->least || option->most) {
        printf("%s, at %s %s", type_names[option->type], option->least ? "least" : "most",
               option->least ? option->least : option->most);
    } else {
        fputs(type_names[option->type], stdout);
    }
    if (option->initial == conf_required)
        fputs(" | required | ", stdout);
    else if (option->initial)
        printf(" | `%s` | ", option->initial);
    else
        fputs(" | | ", stdout);
    print_cell(option->description, "\\|");
    puts(" |");
}

static void print_section(const struct conf_section *section, const char *key)
{
    printf(*key ? "\n### `%s`\n" : "### Top level\n", key);
    printf("\n%s\n\n| option | type | default | meaning |\n| --- | --- | --- | --- |\n",
           section->description);
    for (const struct conf_option *option = section->options; option->key; option++)
        print_option(option);
    for (const struct conf_section *inner = section->sections; inner && inner->key; inner++) {
        char *inner_key = mem_printf("%s%s%s%s", key, *key ? "." : "", inner->key,
                                     inner->holding == CONF_FLOWS ? "[]" : "");
        print_section(inner, inner_key);
        free(inner_key);
    }
}

static int run(const struct cli_args *args, struct escrow_err *err)
{
    (void)args;
    (void)err;
    print_section(&conf_top, "");
    return EXIT_FINE;
}

const struct cli_command cmd_options = {
    .name = "options",
    .words = "",
    .summary = "Print every option of the config file, as Markdown.",
    .flags = (const struct cli_flag[]){{0}},
    .run = run,
};
