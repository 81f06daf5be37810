#include <stdio.h>

#include "admin/report.h"
#include "cli/print.h"
#include "cli/stored.h"

static const struct cli_flag flags[] = {CLI_FLAG_CONFIG,
                                        {"ledger", NULL, "Do not ask the cluster what it has now."},
                                        CLI_FLAG_JSON,
                                        {0}};

static void print_value(const json_t *value)
{
    const char *name, *topic;
    json_t *member;
    json_int_t partition, offset;
    bool first = true;
    if (json_is_string(value)) {
        cli_print_text((str){json_string_value(value), json_string_length(value)});
    } else if (json_unpack((json_t *)value, "{s:s, s:I, s:I}", "topic", &topic, "partition",
                           &partition, "offset", &offset) == 0) {
        cli_print_text(str_of(topic));
        printf("[%lld] offset %lld", partition, offset);
    } else if (json_is_object(value)) {
        json_object_foreach((json_t *)value, name, member)
        {
            if (json_is_null(member) || json_is_array(member))
                continue;
            printf("%s%s: ", first ? "" : ", ", name);
            print_value(member);
            first = false;
        }
    } else {
        json_dumpf(value, stdout, JSON_ENCODE_ANY);
    }
}

static void print_fields(const struct cli_args *args, json_t *shown)
{
    (void)args;
    const char *name;
    json_t *value;
    json_object_foreach(shown, name, value)
    {
        if (json_is_null(value))
            continue;
        printf("%-15s ", name);
        print_value(value);
        putchar('\n');
    }
}

static int show(const struct cli_args *args, struct escrow_err *err)
{
    struct conf *conf = cli_conf(args, err);
    if (!conf)
        return -1;
    json_t *shown = report_ask_show(conf, str_of(args->words[0]), str_of(args->words[1]), err);
    bool agrees =
        !shown || cli_flag(args, "ledger") || stored_add(conf, &shown, str_of(args->words[1]));
    conf_free(&conf);
    if (!shown)
        return -1;
    print_report(args, shown, print_fields);
    str state = str_of(text_at(shown, "state"));
    int status =
        str_is(state, "held") || str_is(state, "unknown") || !agrees ? EXIT_FOUND : EXIT_FINE;
    json_decref(shown);
    return status;
}

const struct cli_command cmd_show = {"show", "INDEX ID", 2, 2, "What became of one document ID.",
                                     flags,  show};
