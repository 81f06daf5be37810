/* Finds the command, parses its flags and prints the help. */
#include <assert.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/err.h"
#include "base/log.h"
#include "cli/cli.h"
#include "cli/describe.h"
#include "cli/reference.h"
#include "config.h"

enum {
    FIRST_FLAG = 256,
    WANTS_HELP = 1
};

static const struct cli_command *const commands[] = {
#define COMMAND(name) &cmd_##name,
#include "cli/commands.def"
#undef COMMAND
};

static void print_overview(FILE *to)
{
    fputs("escrow keeps Elasticsearch or OpenSearch in step with a source, and loses nothing.\n\n"
          "usage: escrow COMMAND [FLAGS]\n\n",
          to);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(to, "  %-8s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n`escrow COMMAND --help` lists a command's flags.\n"
          "The config is -c FILE, or else $ESCROW_CONFIG, ./escrow.lua or the service's.\n"
          "Exit status: 0 fine, 1 something was found, 2 escrow could not do its job.\n",
          to);
}

static void print_help(const struct cli_command *command)
{
    printf("usage: escrow %s [FLAGS]%s%s\n\n%s\n\n", command->name, *command->words ? " " : "",
           command->words, command->summary);
    for (const struct cli_flag *flag = command->flags; flag->name; flag++) {
        int width = printf("  --%s %s", flag->name, flag->value ? flag->value : "");
        printf("%*s%s\n", width < 26 ? 26 - width : 1, "", flag->help);
    }
}

/* The part of the manual page that packaging/escrow.1.in leaves out. */
static void print_manual(void)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        describe_for_manual(commands[i]);
}

/* `words` is the command line up to the cursor, without the program. */
static void print_completions(char **words, int count)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (count == 1)
            describe_offer(str_of(commands[i]->name), words[0]);
        else if (count > 1 && strcmp(words[0], commands[i]->name) == 0)
            describe_completions(commands[i], words + 1, count - 1);
    }
    if (count == 1 && *words[0] == '-') {
        describe_offer(STR("--help"), words[0]);
        describe_offer(STR("--version"), words[0]);
    }
}

static int refuse_flag(const struct cli_command *command, const char *typed, struct escrow_err *err)
{
    const char *names[CLI_MAX_FLAGS];
    size_t count = 0;
    for (; command->flags[count].name; count++)
        names[count] = command->flags[count].name;
    /* What follows an = may be a secret. */
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(typed, "="), typed);
    const char *nearest = conf_nearest(name + strspn(name, "-"), names, count);
    return err_set(err, "`escrow %s` has no flag %s; did you mean --%s?", command->name, name,
                   nearest ? nearest : "help");
}

static int parse(struct cli_args *args, int argc, char **argv, struct escrow_err *err)
{
    const struct cli_command *command = args->command;
    struct option options[CLI_MAX_FLAGS + 2] = {{"help", no_argument, NULL, 'h'}};
    int config = '?';
    for (int i = 0; command->flags[i].name; i++) {
        const struct cli_flag *flag = &command->flags[i];
        assert(i < CLI_MAX_FLAGS);
        options[i + 1] = (struct option){flag->name, flag->value != NULL, NULL, FIRST_FLAG + i};
        if (strcmp(flag->name, "config") == 0)
            config = FIRST_FLAG + i;
    }
    for (int found; (found = getopt_long(argc, argv, ":c:h", options, NULL)) != -1;) {
        if (found == 'h')
            return WANTS_HELP;
        if (found == ':')
            return err_set(err, "%s needs a value", argv[optind - 1]);
        if (found == '?' && optopt > ' ' && optopt <= '~')
            return err_set(err,
                           "`escrow %s` has no flag -%c; put -- before an ID or name that starts "
                           "with a dash",
                           command->name, optopt);
        if (found == 'c')
            found = config;
        if (found < FIRST_FLAG)
            return refuse_flag(command, argv[optind - 1], err);
        if (args->values[found - FIRST_FLAG])
            return err_set(err, "--%s is given twice", command->flags[found - FIRST_FLAG].name);
        args->values[found - FIRST_FLAG] = optarg ? optarg : "";
    }
    args->words = argv + optind;
    args->word_count = argc - optind;
    if (args->word_count < command->least_words || args->word_count > command->most_words)
        return err_set(err, "usage: escrow %s [FLAGS] %s", command->name, command->words);
    return 0;
}

static int dispatch(int argc, char **argv, struct escrow_err *err)
{
    const char *names[COUNT_OF(commands)];
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        names[i] = commands[i]->name;
        if (strcmp(argv[0], names[i]) != 0)
            continue;
        struct cli_args args = {.command = commands[i]};
        int parsed = parse(&args, argc, argv, err);
        if (parsed != WANTS_HELP)
            return parsed < 0 ? -1 : commands[i]->run(&args, err);
        print_help(commands[i]);
        return EXIT_FINE;
    }
    if (strcmp(argv[0], "--reference") == 0)
        return reference_print(commands, COUNT_OF(commands), err);
    if (strcmp(argv[0], "--version") == 0)
        puts(PACKAGE_STRING);
    else if (strcmp(argv[0], "--roff") == 0)
        print_manual();
    else if (strcmp(argv[0], "--complete") == 0)
        print_completions(argv + 1, argc - 1);
    else if (!strcmp(argv[0], "--help") || !strcmp(argv[0], "-h") || !strcmp(argv[0], "help"))
        print_overview(stdout);
    else
        return err_set(err, "there is no command \"%s\"; did you mean \"%s\"?", argv[0],
                       conf_nearest(argv[0], names, COUNT_OF(names)));
    return EXIT_FINE;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_UNABLE;
    }
    umask(077);
    /* Both then come as errors from write(). */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    struct escrow_err err = {""};
    int status = dispatch(argc - 1, argv + 1, &err);
    if (status >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
        status = err_set(&err, "cannot write the output: %m");
    if (status >= 0)
        return status;
    log_last_words(err.text);
    return EXIT_UNABLE;
}
