#include "cli/verify.h"

#include <errno.h>

#include "base/buf.h"
#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"

static const struct cli_flag flags[] = {
    CLI_FLAG_CONFIG,
    {"against", "WHAT", "ledger (the default), or the flow's source: kafka, sql or file."},
    {"content", NULL, "Compare whole documents, and name the fields that differ."},
    {"incremental", NULL, "Ask the servers only for what changed since the last such run."},
    {"ids", "FILE", "Check only these IDs, one a line; - is standard input."},
    {"since", "TIME",
     "Check only Kafka's records from then: 2027-01-02T03:04Z, or an age such as 2h."},
    {"index", "NAME", "The index; for a flow, another one than its own."},
    {"method", "NAME", "proof, scan, mget or count, instead of the cheapest sound one."},
    {"ignore", "LIST", "Fields to leave out, or with --gaps known holes: 7,100..199 or @FILE."},
    {"settle", "TIME", "How long a changed row may take to reach the index; 2s."},
    {"idle", NULL, "Nothing is writing, so take no change to be in flight."},
    {"repair", NULL, "Mend the findings from the source, and check them again."},
    {"dry-run", NULL, "With --repair: count what would be sent, and send nothing."},
    {"allow-mass-delete", NULL, "Let repair delete more than the flow's `mass_delete_percent`."},
    {"rate", "N", "Repair at most this many documents a second."},
    {"throttle", "N", "Read at most this many documents and records a second."},
    {"memory", "SIZE", "Memory for comparing; 256MiB. The rest goes to $TMPDIR."},
    {"format", "NAME", "text, json or scrutineer."},
    CLI_FLAG_JSON,
    {"url", "URL", "Without -c: the cluster. An API key is taken from $ESCROW_API_KEY."},
    {"ca-file", "FILE", "Without -c: the certificates to trust."},
    {"db", "URL", "The database. A password is also taken from $ESCROW_DB_PASSWORD."},
    {"table", "NAME",
     "With --db and a CDC flow: SCHEMA.TABLE, unless the flow or its topic says it."},
    {"key", "LIST",
     "With --db and a CDC flow: the key's columns, unless they are the primary key."},
    {"columns", "LIST",
     "With --db and a CDC flow: the columns that the connector sends, unless it is all."},
    {"sql", "QUERY",
     "Selects the ID, the version and, for --content, fields; in any order of rows."},
    {"version-field", "PATH", "Compare that version with this field instead of _version."},
    {"query", "QUERY", "Only the documents that match: JSON, or Lucene's syntax."},
    {"state", "FILE", "With --sql: where --incremental keeps what it has seen."},
    {"gaps", "FIELD", "Find the whole numbers that no document has in this field."},
    {"from", "N", "With --gaps: the first key; by default the lowest there is."},
    {"to", "N", "With --gaps: the last key; by default the highest there is."},
    {"esHosts", "HOST:PORT,...", "Scrutineer's --url; the ports are HTTP's."},
    {"esUsername", "NAME", "Scrutineer's: the cluster's user."},
    {"esPassword", "SECRET", "Scrutineer's: that user's password."},
    {"esSSLEnabled", NULL, "Scrutineer's: reach --esHosts by HTTPS."},
    {"esSSLVerificationMode", "MODE",
     "Scrutineer's: full or certificate, which both check all; or none."},
    {"clusterName", "NAME", "Scrutineer's: stop unless the cluster has this name."},
    {"indexName", "NAME", "Scrutineer's --index."},
    {"jdbcURL", "URL", "Scrutineer's --db."},
    {"jdbcUser", "NAME", "Scrutineer's: the database's user."},
    {"jdbcPassword", "SECRET", "Scrutineer's: that user's password."},
    {"jdbcDriverClass", "CLASS", "Scrutineer's; not needed."},
    {"numeric", NULL, "Scrutineer's; not needed."},
    {"versions-as-timestamps", NULL, "Print versions as times."},
    {"ignore-timestamps-during-run", NULL, "Pass over versions that are times after the start."},
    {0},
};

static const char *either(const struct cli_args *args, const char *name, const char *other)
{
    return cli_flag(args, name) ? cli_flag(args, name) : cli_flag(args, other);
}

/* `choices` ends with NULL. Leaves *number alone when the flag was not given. */
static int flag_choice(const struct cli_args *args, const char *name, const char *const *choices,
                       int *number, struct escrow_err *err)
{
    const char *text = cli_flag(args, name);
    size_t count = 0;
    for (; text && choices[count]; count++)
        if (strcmp(text, choices[count]) == 0) {
            *number = (int)count;
            return 0;
        }
    return text ? err_set(err, "--%s takes no \"%s\"; did you mean %s?", name, text,
                          conf_nearest(text, choices, count))
                : 0;
}

static int flag_key(const struct cli_args *args, const char *name, bool *given_out,
                    int64_t *key_out, struct escrow_err *err)
{
    const char *text = cli_flag(args, name);
    if (!(*given_out = text))
        return 0;
    char *end;
    errno = 0;
    *key_out = strtoll(text, &end, 10);
    if (errno || end == text || *end)
        return err_set(err, "--%s takes a whole number, not \"%s\"", name, text);
    return cli_flag(args, "gaps") ? 0 : err_set(err, "--%s goes with --gaps", name);
}

/* Splits `text` in place. */
static void split(struct buf *text, const char *separators, struct conf_strings *items_out)
{
    buf_text(text);
    char *rest = text->ptr + (text->len - str_without_bom(buf_str(text)).len);
    items_out->items = mem_zalloc(text->len / 2 + 1, sizeof *items_out->items);
    for (char *item; (item = strtok_r(rest, separators, &rest));) {
        item += strspn(item, " \t");
        if (*item)
            items_out->items[items_out->count++] = item;
    }
}

static int read_ignored(const struct cli_args *args, struct buf *text,
                        struct conf_strings *items_out, struct escrow_err *err)
{
    const char *list = cli_flag(args, "ignore");
    /* A field's name may start with @, as @timestamp does. */
    if (list && *list == '@' && cli_flag(args, "gaps")) {
        if (buf_add_file(text, list + 1, (size_t)1 << 28, err) < 0)
            return -1;
        if (memchr(buf_text(text), '\0', text->len))
            return err_set(err, "%s is not UTF-8 text", list + 1);
    } else {
        buf_add(text, str_of(list));
    }
    split(text, ",\r\n", items_out);
    return 0;
}

static json_t *urls_from_flags(const struct cli_args *args)
{
    struct buf text = {0};
    struct conf_strings hosts = {0};
    json_t *urls = json_array();
    buf_add(&text, str_of(either(args, "url", "esHosts")));
    split(&text, cli_flag(args, "url") ? "" : ",", &hosts);
    for (size_t i = 0; i < hosts.count; i++) {
        const char *scheme = strstr(hosts.items[i], "://") || cli_flag(args, "url") ? ""
                             : cli_flag(args, "esSSLEnabled")                       ? "https://"
                                                                                    : "http://";
        json_array_append_new(urls, json_sprintf("%s%s", scheme, hosts.items[i]));
    }
    free(hosts.items);
    buf_free(&text);
    return urls;
}

static bool has_config(const struct cli_args *args)
{
    return cli_flag(args, "config") || (!either(args, "url", "esHosts") && cli_conf_path(args));
}

static struct conf *load(const struct cli_args *args, struct escrow_err *err)
{
    static const char *const modes[] = {"full", "certificate", "none", NULL};
    static const char *const own[] = {"url", "esHosts", "ca-file", "esUsername", "esPassword"};
    if (has_config(args) || !either(args, "url", "esHosts")) {
        for (size_t i = 0; i < COUNT_OF(own) && has_config(args); i++)
            if (cli_flag(args, own[i])) {
                err_format(err, "--%s is for running without a config file", own[i]);
                return NULL;
            }
        if (has_config(args))
            return cli_conf_to_write(args, err);
        err_format(err, "give -c FILE, or --url and --index; see `escrow verify --help`");
        return NULL;
    }
    int mode = 0;
    if (flag_choice(args, "esSSLVerificationMode", modes, &mode, err) < 0)
        return NULL;
    const char *user = cli_flag(args, "esUsername");
    json_t *table = json_pack(
        "{s{so ss* ss* ss* ss* sb}}", "elastic", "urls", urls_from_flags(args), "user", user,
        "password", cli_flag(args, "esPassword"), "api_key", user ? NULL : getenv("ESCROW_API_KEY"),
        "ca_file", cli_flag(args, "ca-file"), "verify_tls", mode != 2);
    struct conf *conf = table ? conf_from_json(table, err) : NULL;
    if (!table)
        err_format(err, "a flag's value is not UTF-8");
    json_decref(table);
    return conf;
}

int verify_flag_time(const struct cli_args *args, const char *name, int64_t *time_ms_out,
                     struct escrow_err *err)
{
    const char *text = cli_flag(args, name);
    int64_t age_ms;
    *time_ms_out = -1;
    if (!text)
        return 0;
    /* A bare number could be an age or a time since 1970. */
    if (text[strspn(text, "0123456789.")] && conf_parse_duration(text, &age_ms, err) == 0)
        *time_ms_out = clock_wall_ms() - age_ms;
    else if (!clock_parse(str_of(text), time_ms_out))
        return err_set(err,
                       "--%s takes a time such as 2027-01-02T03:04:05Z or an age such as 2h, "
                       "not \"%s\"",
                       name, text);
    *time_ms_out = *time_ms_out < 0 ? 0 : *time_ms_out;
    return 0;
}

int verify_flags(const struct cli_args *args, struct verify_options *options,
                 struct escrow_err *err)
{
    static const char *const witnesses[] = {"ledger", "kafka", "sql", "file", NULL};
    *options = (struct verify_options){
        .index = either(args, "index", "indexName"),
        .ids_path = cli_flag(args, "ids"),
        .format = cli_flag(args, "json") ? VERIFY_FORMAT_JSON : VERIFY_FORMAT_TEXT,
        .dry_run = cli_flag(args, "dry-run"),
        .idle = cli_flag(args, "idle"),
        .since_ms = -1,
        .memory_bytes = VERIFY_DEFAULT_MEMORY,
        .settle_ms = VERIFY_DEFAULT_SETTLE_MS,
    };
    const char *memory = cli_flag(args, "memory");
    int against = -1;
    if (memory && conf_parse_size(memory, &options->memory_bytes, err) < 0)
        return err_wrap(err, "--memory");
    if (options->memory_bytes < VERIFY_LEAST_MEMORY)
        return err_set(err, "--memory must be 1MiB or more");
    if (options->index && !*options->index)
        return err_set(err, "--index is empty");
    if (flag_choice(args, "against", witnesses, &against, err) < 0)
        return -1;
    options->against = (enum verify_against)(against + 1);
    return cli_flag_count(args, "rate", &options->rate, err) < 0
               ? -1
               : cli_flag_count(args, "throttle", &options->throttle, err);
}

static int read_options(const struct cli_args *args, struct verify_options *options,
                        struct escrow_err *err)
{
    static const char *const methods[] = {"proof", "scan", "mget", "count", NULL};
    static const char *const formats[] = {"text", "json", "scrutineer", NULL};
    if (verify_flags(args, options, err) < 0)
        return -1;
    const char *password = cli_flag(args, "jdbcPassword"), *settle = cli_flag(args, "settle");
    options->filter = cli_flag(args, "query");
    options->cluster_name = cli_flag(args, "clusterName");
    options->state_path = cli_flag(args, "state");
    options->mend = cli_flag(args, "repair") ? VERIFY_MEND_FINDINGS : VERIFY_MEND_NOTHING;
    options->content = cli_flag(args, "content");
    options->incremental = cli_flag(args, "incremental");
    options->mass_delete = cli_flag(args, "allow-mass-delete");
    options->gaps.field = cli_flag(args, "gaps");
    options->query = (struct verify_query){
        .db = either(args, "db", "jdbcURL"),
        .user = cli_flag(args, "jdbcUser"),
        .password = password ? password : getenv("ESCROW_DB_PASSWORD"),
        .sql = cli_flag(args, "sql"),
        .table = cli_flag(args, "table"),
        .key = cli_flag(args, "key"),
        .columns = cli_flag(args, "columns"),
        .version_field = cli_flag(args, "version-field"),
        .timestamps = cli_flag(args, "versions-as-timestamps"),
        .ignore_during_run = cli_flag(args, "ignore-timestamps-during-run"),
    };
    int method = -1, format = (int)options->format;
    struct verify_gaps *gaps = &options->gaps;
    if (flag_choice(args, "method", methods, &method, err) < 0 ||
        flag_choice(args, "format", formats, &format, err) < 0 ||
        flag_key(args, "from", &gaps->has_from, &gaps->from, err) < 0 ||
        flag_key(args, "to", &gaps->has_to, &gaps->to, err) < 0)
        return -1;
    options->method = (enum verify_method)(method + 1);
    options->format = (enum verify_format)format;
    if (settle && conf_parse_duration(settle, &options->settle_ms, err) < 0)
        return err_wrap(err, "--settle");
    if (verify_flag_time(args, "since", &options->since_ms, err) < 0)
        return -1;
    const struct verify_query *query = &options->query;
    if (query->sql && !query->db)
        return err_set(err, "--db and --sql go together");
    if ((query->table || query->key || query->columns) && (!query->db || query->sql))
        return err_set(err, "--table, --key and --columns go with --db, and without --sql");
    if (!options->query.sql && (options->query.version_field || options->state_path))
        return err_set(err, "--version-field and --state go with --sql");
    return 0;
}

/* With a query or --gaps, a flow only lends its index. */
static int choose_flow(const struct cli_args *args, struct verify_options *options,
                       struct escrow_err *err)
{
    const char *name = args->word_count ? args->words[0] : NULL;
    bool bare = options->query.sql || options->gaps.field;
    if (!has_config(args) && name)
        return err_set(err, "a flow's name needs -c FILE");
    if (!has_config(args) || (options->index && !name && (bare || !options->conf->flow_count)))
        return options->index ? 0 : err_set(err, "say which index to check: --index NAME");
    bool proxy = name ? strcmp(name, verify_proxy_flow.name) == 0
                      : options->conf->proxy && !options->conf->flow_count;
    const struct conf_flow *flow =
        proxy ? &verify_proxy_flow : conf_flow_named(options->conf, name, err);
    if (!flow)
        return -1;
    if (flow->imports)
        return err_set(err, "flow %s reads exchanges, not documents", flow->name);
    options->lender = flow;
    if (!bare)
        options->flow = flow;
    else if (!options->index && strcmp(flow->index, "{topic}") == 0 && flow->kafka &&
             flow->kafka->topics.count == 1)
        options->index = flow->kafka->topics.items[0];
    else if (!options->index && strchr(options->index = flow->index, '{'))
        return err_set(err, "flow %s writes to several indices; add --index NAME", flow->name);
    return 0;
}

static int verify(const struct cli_args *args, struct escrow_err *err)
{
    struct verify_options options;
    struct buf ignored = {0};
    struct conf *conf = NULL;
    int status = -1;
    if (read_options(args, &options, err) == 0 &&
        read_ignored(args, &ignored, &options.ignored, err) == 0 &&
        (options.conf = conf = load(args, err)) && choose_flow(args, &options, err) == 0)
        status = verify_run(&options, err);
    free(options.ignored.items);
    buf_free(&ignored);
    conf_free(&conf);
    return status;
}

const struct cli_command cmd_verify = {
    "verify", "[FLOW]", 0, 1, "Name every missing, extra and differing document.", flags, verify};
