#include "cli/describe.h"

#include <stdio.h>

#include "base/buf.h"

/* Left alone, roff makes typographic dashes and quotes, which a shell does not understand. */
static void print_roff(const char *text)
{
    for (; *text; text++) {
        const char *escape = *text == '-'    ? "\\-"
                             : *text == '\\' ? "\\e"
                             : *text == '\'' ? "\\(aq"
                             : *text == '`'  ? "\\(ga"
                                             : NULL;
        if (escape)
            fputs(escape, stdout);
        else
            putchar(*text);
    }
}

static void print_paragraph(const char *text)
{
    /* The mark keeps a leading dot from being a request. */
    fputs("\n\\&", stdout);
    print_roff(text);
    putchar('\n');
}

void describe_for_manual(const struct cli_command *command)
{
    printf(".SS escrow %s%s ", command->name, command->flags->name ? " [FLAGS]" : "");
    print_roff(command->words);
    print_paragraph(command->summary);
    for (const struct cli_flag *flag = command->flags; flag->name; flag++) {
        fputs(".TP\n\\fB\\-\\-", stdout);
        print_roff(flag->name);
        fputs("\\fR \\fI", stdout);
        print_roff(flag->value ? flag->value : "");
        fputs("\\fR", stdout);
        print_paragraph(flag->help);
    }
}

void describe_offer(str word, const char *typed)
{
    if (str_starts(word, str_of(typed)))
        printf("%.*s\n", (int)word.len, word.ptr);
}

static bool awaits_value(const struct cli_command *command, const char *word)
{
    /* bash splits --flag=value into three words. */
    if (strcmp(word, "-c") == 0 || strcmp(word, "=") == 0)
        return true;
    if (!str_starts(str_of(word), STR("--")))
        return false;
    for (const struct cli_flag *flag = command->flags; flag->name; flag++)
        if (flag->value && strcmp(word + 2, flag->name) == 0)
            return true;
    return false;
}

static void offer_flags(const struct cli_command *command, const char *typed)
{
    struct buf word = {0};
    for (const struct cli_flag *flag = command->flags; flag->name; flag++) {
        word.len = 0;
        buf_printf(&word, "--%s", flag->name);
        describe_offer(buf_str(&word), typed);
    }
    buf_free(&word);
    describe_offer(STR("--help"), typed);
}

/* In a usage line such as "check|dump FILE", the first word lists its choices. */
static void offer_choices(const char *usage, const char *typed)
{
    const char *end = usage + strcspn(usage, " ");
    if (!memchr(usage, '|', (size_t)(end - usage)))
        return;
    for (size_t len; usage < end; usage += len + 1) {
        len = strcspn(usage, "| ");
        describe_offer((str){usage, len}, typed);
    }
}

void describe_completions(const struct cli_command *command, char **words, int count)
{
    bool is_value = false, has_word = false;
    for (int i = 0; i < count - 1; i++) {
        has_word |= !is_value && *words[i] != '-';
        is_value = awaits_value(command, words[i]);
    }
    const char *typed = words[count - 1];
    if (is_value)
        return;
    if (*typed == '-')
        offer_flags(command, typed);
    else if (!has_word)
        offer_choices(command->words, typed);
}
