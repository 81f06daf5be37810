/* Chooses the witness, and takes a run through its steps. */
#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "base/meter.h"
#include "verify/against/database.h"
#include "verify/against/witness.h"
#include "verify/repair.h"
#include "verify/report.h"
#include "verify/suspect/suspects.h"
#include "json/span.h"

enum {
    LEAST_PAGE = 10
};

const struct conf_flow verify_proxy_flow = {
    .name = "proxy",
    .file = "-",
    .format = "json",
    .index = "{topic}",
    .on_drop = "keep",
    .id_from = CONF_ID_POSITION,
    .most_deletes = 1,
};

static int choose_for_index(struct check *check, struct escrow_err *err)
{
    const struct verify_options *options = check->options;
    bool query = options->query.sql;
    check->witness = query ? &witness_query : options->gaps.field ? &witness_gaps : &witness_list;
    check->against = query ? "sql" : options->gaps.field ? "a range" : "a list";
    if (options->since_ms >= 0 || (options->query.db && !query))
        return err_set(err, "%s",
                       options->since_ms >= 0 ? "--since needs a flow that reads Kafka"
                                              : "--db and --sql go together");
    if (!query && !options->gaps.field && !options->ids_path)
        return err_set(err, "say what to compare the index with: --db and --sql, --ids, or --gaps");
    if (options->against && (!query || options->against != VERIFY_AGAINST_SQL))
        return err_set(err, "that --against needs -c FILE and a flow, and no --sql or --gaps");
    if (options->mend)
        return err_set(err, "only a flow can be repaired, since its source has the documents; pass "
                            "the findings to `escrow replay --ids -`");
    if (options->gaps.field && (query || options->ids_path || options->method))
        return err_set(err, "--gaps goes without --sql, --ids and --method");
    if (!query && (options->content || options->incremental))
        return err_set(err, "--content and --incremental need a flow, or --db and --sql");
    if (options->incremental && (!options->state_path || options->filter))
        return err_set(err, "with --sql, --incremental needs --state FILE, and no --query");
    if (check->witness == &witness_list && options->method == VERIFY_METHOD_SCAN)
        return err_set(err, "a bare list of IDs is checked by --method mget or count");
    return 0;
}

static int choose_database(struct check *check, struct escrow_err *err)
{
    const struct verify_options *options = check->options;
    check->against = "sql";
    check->witness = &witness_source;
    if (!conf_flow_has_table(check->flow) || check->flow->watch)
        return err_set(
            err,
            "--db goes with --sql, or with a flow that delivers a database's changes from Kafka");
    if (!options->query.db || (options->against && options->against != VERIFY_AGAINST_SQL))
        return err_set(err, "to compare flow %s with its table, give --against sql and --db URL",
                       check->flow->name);
    if (options->filter || options->since_ms >= 0)
        return err_set(err, "--query and --since do not go with a flow's table");
    return database_open(check, err);
}

/* The ledger is the cheapest witness, and the default wherever it knows the flow. */
static int choose_for_flow(struct check *check, struct escrow_err *err)
{
    static const char *const names[] = {"", "ledger", "kafka", "sql", "file"};
    const struct verify_options *options = check->options;
    const char *source = check_source_name(check->flow);
    if (check->flow == &verify_proxy_flow &&
        (options->mend || options->content || options->against > VERIFY_AGAINST_LEDGER))
        return err_set(err, "the proxy has no source, so it is only compared with its ledger");
    if (check->flow->merges &&
        (options->query.db || options->incremental || options->since_ms >= 0 ||
         options->against == VERIFY_AGAINST_LEDGER))
        return err_set(err,
                       "flow %s merges, so only its whole source says what its fields should be; "
                       "use --against %s, without --db, --incremental and --since",
                       check->flow->name, source);
    if (options->query.db ||
        (options->against == VERIFY_AGAINST_SQL && conf_flow_has_table(check->flow)))
        return choose_database(check, err);
    if (options->since_ms >= 0 &&
        (!check->flow->kafka || options->incremental || options->against == VERIFY_AGAINST_LEDGER))
        return err_set(err,
                       "--since compares with Kafka's records, and goes without --incremental");
    if (check->flow->watch && options->against == VERIFY_AGAINST_LEDGER)
        return err_set(err,
                       "flow %s only watches, so its acks are the proxy's or an import's; use "
                       "--against kafka, or `escrow verify proxy`",
                       check->flow->name);
    if (options->against || check->flow->watch || check->flow->merges) {
        check->against = options->against ? names[options->against] : source;
    } else if (options->mend >= VERIFY_MEND_MISSING) {
        struct totals totals;
        if (check_read_ledger(check, err) < 0)
            return -1;
        totals_load(check->ledger, check->flow->name, &totals);
        check->against = totals.acked && (check->flow->kafka || !check->only) && !options->index
                             ? "ledger"
                             : source;
    } else {
        check->against = options->content || options->since_ms >= 0 ? source : "ledger";
    }
    bool ledger = strcmp(check->against, "ledger") == 0;
    check->witness = ledger ? &witness_ledger : &witness_source;
    if (!ledger && strcmp(check->against, source) != 0)
        return err_set(err, "flow %s is checked --against ledger or %s%s", check->flow->name,
                       source,
                       options->against == VERIFY_AGAINST_SQL ? ", or with --db and --sql" : "");
    if (ledger && options->content)
        return err_set(err, "the ledger keeps no documents; use --content with --against %s",
                       source);
    if (options->filter)
        return err_set(err, "--query goes with --sql, --gaps or a bare --ids, not with a flow");
    if (reread_open(&check->reread, options->conf, check->flow, err) < 0)
        return -1;
    check->fingerprint = map_fingerprint(check->reread.map);
    return 0;
}

static int check_method_fits(const struct check *check, struct escrow_err *err)
{
    const struct verify_options *options = check->options;
    if (options->method == VERIFY_METHOD_PROOF &&
        (check->witness != &witness_ledger || options->ids_path))
        return err_set(err, "--method proof is for a whole flow against its ledger");
    if (options->method == VERIFY_METHOD_MGET && !options->ids_path)
        return err_set(err, "--method mget needs --ids");
    if (options->method == VERIFY_METHOD_COUNT && check->witness != &witness_list)
        return err_set(err, "a count sees no versions, so --method count is for a bare list: "
                            "--index and --ids");
    if (options->incremental && options->ids_path)
        return err_set(err, "--incremental and --ids do not go together");
    return 0;
}

/* Scrutineer's --query is in Lucene's syntax, and "*" by default. */
static int make_filter(struct check *check, struct escrow_err *err)
{
    str text = str_of(check->options->filter);
    if (!text.len || str_is(text, "*"))
        return 0;
    if (!span_is_utf8(text))
        return err_set(err, "--query is not UTF-8");
    if (text.ptr[strspn(text.ptr, " \t\r\n")] != '{') {
        buf_add(&check->filter, STR("{\"query_string\":{\"query\":"));
        span_quote(text, &check->filter);
        buf_add(&check->filter, STR("}}"));
        return 0;
    }
    struct scan scan;
    scan_init(&scan, text);
    str query = scan_value(&scan);
    if (scan_end(&scan, err) < 0)
        return err_wrap(err, "--query");
    str inner = span_member(query, STR("query"));
    buf_add(&check->filter, inner.ptr ? inner : query);
    return 0;
}

static int confirm_cluster(struct check *check, struct escrow_err *err)
{
    const char *wanted = check->options->cluster_name;
    if (!wanted)
        return 0;
    if (search_call(&check->search, "GET", NULL, STR_ABSENT, err, "/") < 0)
        return -1;
    check->scratch.len = 0;
    span_text(span_member(buf_str(&check->search.answer), STR("cluster_name")), &check->scratch);
    return str_is(buf_str(&check->scratch), wanted)
               ? 0
               : err_set(err, "the cluster is named \"%s\", not \"%s\"", buf_text(&check->scratch),
                         wanted);
}

static int prepare(struct check *check, struct escrow_err *err)
{
    const struct verify_options *options = check->options;
    if ((check->flow ? choose_for_flow(check, err) : choose_for_index(check, err)) < 0 ||
        check_method_fits(check, err) < 0 || make_filter(check, err) < 0 ||
        search_open(&check->search,
                    conf_cluster_of(options->conf, options->flow ? options->flow : options->lender),
                    meter_tick, err) < 0)
        return -1;
    /* A page is read in one go, so a throttle needs small ones, and one at a time. */
    if (options->throttle) {
        check->search.parallel = 1;
        check->search.most_page =
            (int)min_i64(check->search.most_page, options->throttle + LEAST_PAGE);
    }
    return 0;
}

static int open_index(struct check *check, struct escrow_err *err)
{
    uint32_t number;
    if (check_target(check, str_of(check->options->index), &number, err) < 0)
        return -1;
    return check->targets[0]->count ? 0
                                    : err_set(err, "there is no index %s", check->options->index);
}

static int run(struct check *check, struct escrow_err *err)
{
    if (confirm_cluster(check, err) < 0 || (!check->flow && open_index(check, err) < 0) ||
        check->witness->find(check, err) ||
        suspects_judge(check, check->suspects, check->suspect_count, err))
        return -1;
    check->finished = true;
    return check->options->mend ? repair_run(check, err) : 0;
}

static void clear(struct check *check)
{
    if (check->witness && check->witness->close)
        check->witness->close(check);
    for (uint32_t i = 0; i < check->target_count; i++) {
        survey_clear(check->targets[i]);
        free(check->targets[i]);
    }
    free(check->targets);
    table_free(&check->target_names);
    table_free(&check->unknown_ids);
    reread_close(&check->reread);
    database_close(&check->database);
    if (check->ledger)
        ledger_close(&check->ledger);
    search_close(&check->search);
    spool_free(&check->suspects);
    spool_free(&check->writes);
    spool_free(&check->deletes);
    spool_free(&check->mended);
    buf_free(&check->filter);
    buf_free(&check->scratch);
    buf_free(&check->extra);
}

static int verify_some(const struct verify_options *options, struct ids *ids,
                       struct escrow_err *err)
{
    struct check check = {
        .options = options,
        .flow = options->flow,
        .only = ids,
        .began_ms = clock_wall_ms(),
        .suspects = spool_new(),
        .writes = spool_new(),
        .deletes = spool_new(),
        .mended = spool_new(),
    };
    int result = prepare(&check, err);
    if (!result) {
        meter_start(options->throttle);
        report_start(&check);
        result = report_end(&check, run(&check, err), err);
    }
    clear(&check);
    return result;
}

int verify_run(const struct verify_options *options, struct escrow_err *err)
{
    struct ids ids = {0};
    int result = options->ids_path ? ids_load(&ids, options->ids_path, err) : 0;
    /* What a clean verify prints, and pipes into a replay, is empty too. */
    if (!result && options->ids_path && !ids.count && options->mend != VERIFY_MEND_LISTED)
        result = err_set(err, "%s lists no IDs, so there is nothing to check", options->ids_path);
    if (!result)
        result = verify_some(options, options->ids_path ? &ids : NULL, err);
    ids_free(&ids);
    return result;
}
