#include "cli/print.h"

#include <stdio.h>

#include "monitor/shell.h"

void print_report(const struct cli_args *args, json_t *report,
                  void (*as_text)(const struct cli_args *args, json_t *report))
{
    if (cli_flag(args, "json"))
        cli_print_json(json_incref(report));
    else
        as_text(args, report);
}

void print_member(const char *before, const json_t *object, const char *name, const char *after)
{
    const json_t *text = json_object_get(object, name);
    if (!json_is_string(text))
        return;
    fputs(before, stdout);
    cli_print_text((str){json_string_value(text), json_string_length(text)});
    fputs(after, stdout);
}

static void add_flag(struct buf *out, const char *dashes, const char *name, const char *value)
{
    if (!value)
        return;
    buf_printf(out, " %s%s ", dashes, name);
    shell_add_word(out, str_of(value));
}

void print_command(const struct cli_args *args, const char *command, const char *const *flags,
                   size_t flag_count)
{
    struct buf given = {0};
    add_flag(&given, "-", "c", cli_flag(args, "config"));
    for (size_t i = 0; i < flag_count; i++)
        add_flag(&given, "--", flags[i], cli_flag(args, flags[i]));
    printf("`escrow %s%s`", command, buf_text(&given));
    buf_free(&given);
}
