#include <ctype.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "admin/server.h"
#include "base/clock.h"
#include "base/err.h"
#include "base/log.h"
#include "base/mem.h"
#include "cli/run.h"
#include "companion/companion.h"
#include "daemon/control.h"
#include "monitor/monitor.h"
#include "proxy/proxy.h"
#include "verify/schedule.h"

static const struct cli_flag flags[] = {
    CLI_FLAG_CONFIG,
    {"once", NULL, "End when all that was there at the start has an outcome."},
    {"brokers", "HOST:PORT", "Without a config file: Kafka's bootstrap brokers."},
    {"topic", "TOPIC", "The topic, which also names the flow."},
    {"group", "GROUP", "The consumer group; escrow-TOPIC by default."},
    {"file", "FILE", "Lines to read instead of Kafka; - is standard input."},
    {"format", "NAME", "The decoder, such as text or debezium; json by default."},
    {"id", "HOW", "The document's ID: key, position, or field:PATH."},
    {"url", "URL", "The cluster. An API key is taken from $ESCROW_API_KEY."},
    {"index", "NAME", "The index; the topic's name by default."},
    {"filters", "FILE", "An ingest pipeline for escrow to run."},
    {"pipeline", "NAME", "An ingest pipeline in the cluster."},
    {"rules", "FILE", "Lua rules for failures."},
    {"ledger", "DIR", "The ledger's folder; ./ledger by default."},
    {"print-config", NULL, "Print the config file that these flags stand for, and do not run."},
    {0},
};

enum {
    FIRST_FLOW_FLAG = 2
};

struct signals {
    struct engine_part part;
    struct engine *engine;
    struct proxy *proxy; /* or NULL */
    bool stopped;
};

static struct conf *conf_from_flags(const struct cli_args *args, struct escrow_err *err)
{
    const char *brokers = cli_flag(args, "brokers"), *topic = cli_flag(args, "topic");
    const char *file = cli_flag(args, "file"), *id = cli_flag(args, "id");
    if (!cli_flag(args, "url") || (!file && (!brokers || !topic))) {
        err_format(err,
                   "give -c FILE, or --brokers, --topic, --id and --url; see `escrow run --help`");
        return NULL;
    }
    json_t *kafka = brokers || topic ? json_pack("{s:s*, s:[s*], s:s*}", "brokers", brokers,
                                                 "topics", topic, "group", cli_flag(args, "group"))
                                     : NULL;
    json_t *id_value = id && str_starts(str_of(id), STR("field:"))
                           ? json_pack("{s:s}", "field", id + strlen("field:"))
                           : json_string(id);
    json_t *table = json_pack(
        "{s:{s:s*}, s:{s:[s], s:s*}, s:s*, s:[{s:s, s:o*, s:s*, s:s*, s:o*, s:s*, s:s*, s:s*}]}",
        "ledger", "dir", cli_flag(args, "ledger"), "elastic", "urls", cli_flag(args, "url"),
        "api_key", getenv("ESCROW_API_KEY"), "rules", cli_flag(args, "rules"), "flows", "name",
        topic && *topic != '^' ? topic : "main", "kafka", kafka, "file", file, "format",
        cli_flag(args, "format"), "id", id_value, "index", cli_flag(args, "index"), "pipeline",
        cli_flag(args, "pipeline"), "filters", cli_flag(args, "filters"));
    struct conf *conf = table ? conf_from_json(table, err) : NULL;
    if (!table)
        err_format(err, "a flag's value is not UTF-8");
    json_decref(table);
    return conf;
}

static struct conf *load(const struct cli_args *args, struct escrow_err *err)
{
    size_t given = FIRST_FLOW_FLAG;
    while (flags[given].name && !args->values[given])
        given++;
    if (!flags[given].name && cli_conf_path(args))
        return cli_conf(args, err);
    if (!cli_flag(args, "config"))
        return conf_from_flags(args, err);
    err_format(err, "--%s is for running without a config file; with -c, set it in the file",
               flags[given].name);
    return NULL;
}

/* Prints `text`, unless it is NULL, as a Lua string between the other two. */
static void print_quoted(const char *before, const char *text, const char *after)
{
    if (!text)
        return;
    printf("%s\"", before);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        if (*at == '"' || *at == '\\')
            printf("\\%c", *at);
        else
            printf(iscntrl(*at) ? "\\%03d" : "%c", *at);
    printf("\"%s", after);
}

/* Paths stay as they were typed, so the file belongs in the working directory. */
static int print_config(const struct cli_args *args, const struct conf_flow *flow,
                        struct escrow_err *err)
{
    if (strchr(cli_flag(args, "url"), '@'))
        return err_set(err, "--url holds credentials, which escrow never prints; leave them out, "
                            "and add `user` and `password` to the file's `elastic`");
    puts("-- `escrow check` validates this file, and `escrow options` lists what it may hold.\n"
         "return {");
    print_quoted("  ledger = { dir = ", cli_flag(args, "ledger"), " },\n");
    print_quoted("  elastic = { urls = { ", cli_flag(args, "url"), " }");
    puts(getenv("ESCROW_API_KEY") ? ", api_key = env(\"ESCROW_API_KEY\") }," : " },");
    print_quoted("  rules = ", cli_flag(args, "rules"), ",\n");
    print_quoted("  flows = {\n    { name = ", flow->name, ",\n");
    print_quoted("      file = ", cli_flag(args, "file"), ",\n");
    if (flow->kafka) {
        print_quoted("      kafka = { brokers = ", flow->kafka->brokers, "");
        print_quoted(", topics = { ", cli_flag(args, "topic"), " }");
        print_quoted(", group = ", cli_flag(args, "group"), "");
        puts(" },");
    }
    print_quoted("      format = ", cli_flag(args, "format"), ",\n");
    print_quoted("      id = ", json_string_value(flow->id), ",\n");
    print_quoted("      id = { field = ", flow->id_field, " },\n");
    print_quoted("      index = ", cli_flag(args, "index"), ",\n");
    print_quoted("      filters = ", cli_flag(args, "filters"), ",\n");
    print_quoted("      pipeline = ", cli_flag(args, "pipeline"), ",\n");
    puts("    },\n  },\n}");
    return EXIT_FINE;
}

static void reload(struct engine *engine)
{
    struct escrow_err err;
    if (rules_reload(engine_rules(engine), &err) == 0)
        log_info("reloaded the rules");
    else
        log_error("keeping the old rules: %s", err.text);
    if (!engine_conf(engine)->has_file)
        return;
    if (engine_reload(engine, &err) == 0)
        log_info("reloaded the config");
    else
        log_error("keeping the old config: %s", err.text);
}

static int64_t take_signals(struct engine_part *part, int64_t now_ms)
{
    struct signals *signals = (struct signals *)part;
    struct signalfd_siginfo info;
    if (read(part->fd, &info, sizeof info) != sizeof info)
        return CLOCK_NEVER;
    if (info.ssi_signo != SIGHUP) {
        log_info("stopping");
        sd_notify(0, "STOPPING=1");
        signals->stopped = true;
        engine_stop(signals->engine);
        if (signals->proxy)
            proxy_stop(signals->proxy);
    } else {
        reload(signals->engine);
    }
    return now_ms;
}

static void close_signals(struct engine_part *part)
{
    close(part->fd);
}

/* Before any thread starts, so that they all inherit the mask. */
static int open_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
}

/* Logs each flow's totals. True if any has something for the operator. */
static bool sum_up(const struct engine *engine)
{
    const struct conf *conf = engine_conf(engine);
    bool found = false;
    for (size_t i = 0; i < conf->flow_count; i++) {
        struct flow_stats stats;
        const struct flow *flow = engine_flow(engine, conf->flows[i].name);
        if (!flow)
            continue;
        flow_stats(flow, &stats);
        const struct totals *totals = &stats.totals;
        log_info("flow %s: %" PRIu64 " acked, %" PRIu64 " superseded, %" PRIu64 " dropped, %" PRIu64
                 " held, %" PRIu64 " pending in all",
                 conf->flows[i].name, totals->acked, totals->superseded, totals->dropped,
                 totals->held, totals->pending);
        found |= totals->held || stats.lost;
    }
    return found;
}

/* A command may hold the ledger's lock for a while, as a replay does. Another daemon is a mistake.
 */
static void wait_for_commands(const struct conf *conf)
{
    enum {
        LOOK_MS = 100
    };
    for (bool said = false; ledger_has_writer(&conf->ledger) && !control_is_served(conf);
         said = true) {
        if (!said)
            log_info("a command is using the ledger in %s; waiting for it to end",
                     conf->ledger.dir);
        poll(NULL, 0, LOOK_MS);
    }
}

int run_daemon(const struct conf *conf, bool once, struct escrow_err *err)
{
    log_set_format(conf->log_format);
    wait_for_commands(conf);
    struct signals signals = {
        .part = {.fd = open_signals(), .step = take_signals, .close = close_signals}};
    if (signals.part.fd < 0)
        return err_set(err, "cannot watch for signals: %m");
    struct engine *engine = signals.engine =
        engine_open(conf, once ? ENGINE_ONCE : ENGINE_DAEMON, NULL, err);
    if (!engine)
        return -1;
    engine_attach(engine, &signals.part);
    struct scribe *scribe = scribe_open(engine_ledger(engine), engine_rules(engine));
    companion_attach(engine, conf, scribe);
    int result = server_attach(engine, conf, scribe, err);
    if (result == 0 && conf->proxy && !once &&
        !(signals.proxy = proxy_attach(engine, conf, scribe, err)))
        result = -1;
    if (result == 0 && !once)
        schedule_attach(engine);
    if (result == 0 && !once)
        result = monitor_attach(engine, conf, scribe, err);
    if (result == 0)
        sd_notify(0, "READY=1");
    if (result == 0 && !once)
        log_info("running, with the ledger in %s", conf->ledger.dir);
    while (result == 0 && !engine_is_done(engine)) {
        result = engine_turn(engine, err);
        log_summarise(false);
    }
    log_summarise(true);
    bool found = sum_up(engine);
    if (result == 0)
        result = engine_check_flows(engine, err);
    if (result == 0 && once && signals.stopped)
        result = err_set(err, "stopped before the end; the next run goes on from here");
    struct escrow_err late;
    if (engine_close(&engine, &late) < 0 && result == 0)
        result = err_set(err, "%s", late.text);
    scribe_close(&scribe);
    return result < 0 ? -1 : found && !signals.stopped ? EXIT_FOUND : EXIT_FINE;
}

static int run(const struct cli_args *args, struct escrow_err *err)
{
    struct conf *conf = load(args, err);
    if (!conf)
        return -1;
    bool once = cli_flag(args, "once");
    int status;
    if (cli_flag(args, "print-config"))
        status = print_config(args, conf->flows, err);
    else if (conf->flow_count || (conf->proxy && !once))
        status = run_daemon(conf, once, err);
    else
        status = err_set(err, "%s has no flows to run", conf->path);
    conf_free(&conf);
    return status;
}

const struct cli_command cmd_run = {"run", "", 0, 0, "Run the flows, and the proxy.", flags, run};
