#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/meter.h"
#include "cli/clearing.h"
#include "cli/dead_letters.h"
#include "cli/produce.h"
#include "cli/verify.h"
#include "replay/range.h"

static const struct cli_flag flags[] = {
    CLI_FLAG_CONFIG,
    {"held", NULL, "Send the held changes again, or those that the selectors name."},
    {"dead-letters", NULL,
     "Send the flow's dead letters, or those that the selectors or --since name."},
    {"missing", NULL, "Send the documents that verify finds missing."},
    {"ids", "FILE", "Send the newest change of these IDs, one a line; - is standard input."},
    {"since", "TIME",
     "Send the IDs that changed from then: 2027-01-02T03:04Z, or an age such as 2h."},
    {"until", "TIME", "Send the IDs that changed before then."},
    {"from-offset", "N", "Send the IDs that changed from this offset, or line of a file."},
    {"all", NULL, "Send every ID of the source; with --index, into that index."},
    CLI_FLAGS_SELECTORS,
    {"topic", "NAME", "Of a range, only this topic."},
    {"partition", "N", "Of a range, only this partition."},
    {"against", "WHAT", "With --missing: ledger (the default), kafka, sql or file."},
    {"idle", NULL, "With --missing: nothing is writing, so take no change to be in flight."},
    {"unchecked", NULL, "With --held or --dead-letters: do not ask the source for later changes."},
    CLI_FLAG_TO_TOPIC,
    {"dry-run", NULL, "Say what would be sent, and send nothing."},
    {"rate", "N", "Send at most this many changes a second."},
    {"memory", "SIZE", "Memory for finding the newest changes; 256MiB."},
    CLI_FLAG_JSON,
    {0},
};

enum mode {
    MODE_HELD = 1,
    MODE_MISSING = 2,
    MODE_IDS = 4,
    MODE_RANGE = 8,
    MODE_ALL = 16,
    MODE_LETTERS = 32,
};

/* The first flags choose a mode; the others make sense only in some. */
static const struct {
    const char *flag;
    unsigned modes;
} uses[] = {
    {"held", MODE_HELD},
    {"dead-letters", MODE_LETTERS},
    {"missing", MODE_MISSING},
    {"ids", MODE_IDS},
    {"since", MODE_RANGE | MODE_LETTERS},
    {"until", MODE_RANGE},
    {"from-offset", MODE_RANGE},
    {"all", MODE_ALL},
    {"class", MODE_HELD | MODE_LETTERS},
    {"type", MODE_HELD | MODE_LETTERS},
    {"field", MODE_HELD | MODE_LETTERS},
    {"id", MODE_HELD | MODE_LETTERS},
    {"number", MODE_HELD},
    {"unchecked", MODE_HELD | MODE_LETTERS},
    {"to-topic", MODE_HELD},
    {"topic", MODE_RANGE | MODE_ALL},
    {"partition", MODE_RANGE | MODE_ALL},
    {"against", MODE_MISSING | MODE_IDS},
    {"idle", MODE_MISSING | MODE_IDS},
};

enum {
    CHOOSING_FLAGS = 8
};

static int choose_mode(const struct cli_args *args, struct escrow_err *err)
{
    size_t chosen = 0;
    while (chosen < CHOOSING_FLAGS && !cli_flag(args, uses[chosen].flag))
        chosen++;
    if (chosen == CHOOSING_FLAGS)
        return err_set(
            err, "say what to replay: --held, --dead-letters, --missing, --ids, --since, --until, "
                 "--from-offset or --all");
    unsigned mode = uses[chosen].modes & -uses[chosen].modes; /* the first of them */
    for (size_t i = 0; i < COUNT_OF(uses); i++)
        if (cli_flag(args, uses[i].flag) && !(uses[i].modes & mode))
            return err_set(err, "--%s does not go with --%s", uses[i].flag, uses[chosen].flag);
    if (args->word_count && (uses[chosen].modes == MODE_HELD || cli_flag(args, "flow")))
        return err_set(err, "name the flow with --flow alone");
    return (int)mode;
}

static void print_range(const struct sender *sender, const struct range_result *result,
                        bool as_json)
{
    if (as_json) {
        json_t *report = outcome_counts_to_json(&result->outcomes);
        json_object_set_new(report, sender->dry_run ? "would_send" : "sent",
                            json_integer((json_int_t)sender->count));
        json_object_set_new(report, "unreadable", json_integer((json_int_t)result->nameless));
        cli_print_json(report);
        return;
    }
    struct buf text = {0};
    sender_describe(sender->dry_run, sender->count, &result->outcomes, &text);
    if (result->nameless)
        buf_printf(&text, "; passed over %" PRIu64 " records that name no document",
                   result->nameless);
    puts(buf_text(&text));
    buf_free(&text);
}

static struct sender sender_for(const struct cli_args *args, const struct verify_options *options)
{
    return (struct sender){.conf = options->conf,
                           .flow = options->flow,
                           .job = {.rate = options->rate,
                                   .index = options->index,
                                   .unchecked = cli_flag(args, "unchecked")},
                           .dry_run = options->dry_run,
                           .lists = options->format == VERIFY_FORMAT_TEXT};
}

static int exit_status(const struct outcome_counts *outcomes)
{
    return outcomes->held + outcomes->unknown + outcomes->elsewhere ? EXIT_FOUND : EXIT_FINE;
}

static int replay_range(const struct cli_args *args, const struct verify_options *options,
                        struct escrow_err *err)
{
    struct replay_range range = {
        .from_offset = -1, .partition = -1, .topic = cli_flag(args, "topic")};
    if (verify_flag_time(args, "since", &range.since_ms, err) < 0 ||
        verify_flag_time(args, "until", &range.until_ms, err) < 0 ||
        cli_flag_count(args, "from-offset", &range.from_offset, err) < 0 ||
        cli_flag_count(args, "partition", &range.partition, err) < 0)
        return -1;
    if (range.until_ms >= 0 && range.until_ms <= range.since_ms)
        return err_set(err, "--until must be after --since");
    struct sender sender = sender_for(args, options);
    struct range_result result;
    meter_start(options->throttle);
    int status = range_replay(&sender, &range, &result, err);
    meter_clear();
    if (status < 0)
        return -1;
    print_range(&sender, &result, options->format == VERIFY_FORMAT_JSON);
    if (result.trimmed)
        return err_set(err, "retention has removed the start of that range, so only the rest of it "
                            "was replayed");
    if (result.outcomes.unknown && !conf_flow_keyed(options->flow))
        return err_set(err,
                       "escrow may not look whether those events are there already; give it the "
                       "read, view_index_metadata and maintenance privileges");
    return exit_status(&result.outcomes);
}

static int replay_letters(const struct cli_args *args, const struct verify_options *options,
                          struct escrow_err *err)
{
    struct sender sender = sender_for(args, options);
    struct range_result result = {0};
    meter_start(0);
    int status =
        sender_close(&sender, dead_letters_read(&sender, args, err), &result.outcomes, err);
    meter_clear();
    if (status < 0)
        return -1;
    print_range(&sender, &result, options->format == VERIFY_FORMAT_JSON);
    return exit_status(&result.outcomes);
}

static int replay_source(const struct cli_args *args, const struct conf *conf, int mode,
                         struct escrow_err *err)
{
    struct verify_options options;
    if (verify_flags(args, &options, err) < 0)
        return -1;
    options.conf = conf;
    options.flow =
        conf_flow_named(conf, args->word_count ? args->words[0] : cli_flag(args, "flow"), err);
    if (!options.flow)
        return -1;
    if (options.flow->imports)
        return err_set(err, "flow %s reads exchanges, not documents", options.flow->name);
    if (mode == MODE_LETTERS)
        return replay_letters(args, &options, err);
    if (mode == MODE_RANGE || mode == MODE_ALL)
        return replay_range(args, &options, err);
    options.mend = mode == MODE_IDS ? VERIFY_MEND_LISTED : VERIFY_MEND_MISSING;
    int status = verify_run(&options, err);
    return status > 0 && options.dry_run ? EXIT_FINE : status;
}

static int replay_held_changes(const struct cli_args *args, const struct conf *conf,
                               struct escrow_err *err)
{
    struct selection selection;
    int status = selection_open(&selection, conf, args, err) < 0 ? -1
                 : cli_flag(args, "to-topic") ? produce_selection(&selection, args, err)
                                              : clearing_replay(&selection, err);
    selection_close(&selection);
    return status;
}

static int replay(const struct cli_args *args, struct escrow_err *err)
{
    int mode = choose_mode(args, err);
    struct conf *conf = mode < 0 ? NULL : cli_conf_to_write(args, err);
    if (!conf)
        return -1;
    int status = mode == MODE_HELD ? replay_held_changes(args, conf, err)
                                   : replay_source(args, conf, mode, err);
    conf_free(&conf);
    return status;
}

const struct cli_command cmd_replay = {"replay", "[FLOW]", 0, 1, "Send changes again.",
                                       flags,    replay};
