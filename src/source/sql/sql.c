/* The source that follows SQL tables. */
#include "base/backoff.h"
#include "base/clock.h"
#include "base/err.h"
#include "base/fs.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/table.h"
#include "base/thread.h"
#include "source/reader.h"
#include "source/sql/approval.h"
#include "source/sql/current.h"
#include "source/sql/follow.h"

enum {
    RECORDS_A_POLL = 1024,
    FIRST_RETRY_MS = 100,
    LAST_RETRY_MS = 10000,
    CLOSE_PATIENCE_S = 2,
};

struct followed {
    struct follow *follow;
    /* The event loop's. */
    struct lane *lane;
    int64_t offset; /* of the next record */
    bool fed;
    /* The worker's. */
    uint32_t failures; /* steps in a row */
    int64_t retry_ms;
    bool given_up;
    struct escrow_err trouble;
};

struct sql_source {
    struct source source;
    const struct source_context *context; /* the event loop's */
    struct plan *plan;
    struct handoff *handoff;
    struct resolver *resolver; /* or NULL */
    bool once, started;
    pthread_t worker;
    struct handoff_batch batch; /* being passed to the sink */
    struct unpack rest;
    bool feeding;
    struct followed tables[];
};

/* ---- The worker ---- */

static void step(struct sql_source *sql, struct followed *table)
{
    if (follow_step(table->follow, &table->trouble) == 0) {
        table->failures = 0;
        return;
    }
    table->retry_ms = clock_now_ms() + backoff_ms(++table->failures, FIRST_RETRY_MS, LAST_RETRY_MS);
    table->given_up = sql->once && !rows_lost(sql->plan->rows);
}

static int64_t due_ms(const struct followed *table)
{
    return table->given_up   ? CLOCK_NEVER
           : table->failures ? table->retry_ms
                             : follow_due_ms(table->follow);
}

/* Until a single run has ended, what it cannot mend must not make the flow give up on the rest. */
static void report(struct sql_source *sql, bool ended)
{
    const struct followed *worst = NULL;
    for (size_t i = 0; i < sql->plan->table_count; i++) {
        const struct followed *table = &sql->tables[i];
        if ((table->failures || follow_complaint(table->follow)) &&
            (ended || due_ms(table) != CLOCK_NEVER) &&
            (!worst || (table->failures && !worst->failures)))
            worst = table;
    }
    if (!worst) {
        handoff_report(sql->handoff, ended ? SOURCE_ENDED : SOURCE_IDLE, NULL);
        return;
    }
    char *text =
        mem_printf("table %s: %s", sql->plan->tables[worst - sql->tables].name,
                   worst->failures ? worst->trouble.text : follow_complaint(worst->follow));
    handoff_report(sql->handoff,
                   ended             ? SOURCE_FAILED
                   : worst->failures ? SOURCE_UNREACHABLE
                                     : SOURCE_WARNS,
                   text);
    free(text);
}

/* The tables take turns, so that one which is large or broken holds up no other. */
static void *work(void *arg)
{
    struct sql_source *sql = arg;
    int64_t next_ms = 0;
    while (next_ms != CLOCK_NEVER && handoff_rest(sql->handoff, next_ms)) {
        next_ms = CLOCK_NEVER;
        for (size_t i = 0; i < sql->plan->table_count && handoff_rest(sql->handoff, 0); i++) {
            if (due_ms(&sql->tables[i]) <= clock_now_ms()) {
                step(sql, &sql->tables[i]);
                report(sql, false);
            }
            next_ms = min_i64(next_ms, due_ms(&sql->tables[i]));
        }
    }
    report(sql, true);
    return NULL;
}

/* ---- The event loop ---- */

static char *journal_path(const struct conf *conf, const struct conf_flow *flow, const char *table)
{
    return mem_printf("%s/sql/%s-%016llx", conf->ledger.dir, flow->name,
                      (unsigned long long)hash_of(str_of(table), 0).lo);
}

static void bequeath(const struct conf *conf, const struct conf_flow *flow,
                     const struct conf_flow *heir)
{
    const char *table;
    for (size_t i = 0; (table = conf_flow_topic(flow, i)); i++) {
        char *from = journal_path(conf, flow, table),
             *to = heir ? journal_path(conf, heir, table) : NULL;
        if ((to ? fs_real.rename(NULL, from, to) : fs_real.remove(NULL, from)) < 0 && to)
            log_error("cannot rename %s: %m; run `escrow verify %s --against sql --repair`", from,
                      heir->name);
        free(from);
        free(to);
    }
}

static int approve(const struct conf *conf, const struct conf_flow *flow, uint64_t deletes,
                   struct escrow_err *err)
{
    const char *table;
    int result = 0;
    for (size_t i = 0; !result && (table = conf_flow_topic(flow, i)); i++) {
        char *path = journal_path(conf, flow, table);
        result = approval_give(path, deletes, err);
        free(path);
    }
    return result;
}

static int open_table(struct sql_source *sql, size_t at, struct escrow_err *err)
{
    const struct source_sink *sink = sql->context->sink;
    const char *name = sql->plan->tables[at].name;
    struct followed *table = &sql->tables[at];
    char *path = journal_path(sql->context->conf, sql->context->flow, name);
    struct follow_options options = {
        sql->plan,     at,       sql->handoff, path, sink->stored_cursor(sink->arg, name),
        sql->resolver, sql->once};
    table->follow = follow_new(&options, err);
    free(path);
    if (!table->follow)
        return err_wrap(err, "table %s", name);
    struct source_reading reading;
    table->lane = sink->open(sink->arg, &(struct source_start){.name = name}, &reading);
    table->offset = reading.offset;
    return 0;
}

static int start(struct sql_source *sql, struct escrow_err *err)
{
    if (sql->plan->depends.count && !sql->once)
        sql->resolver = resolver_start(sql->context, sql->plan, sql->handoff);
    for (size_t i = 0; i < sql->plan->table_count; i++)
        if (open_table(sql, i, err) < 0)
            return -1;
    sql->started = thread_start(&sql->worker, work, sql, err) == 0;
    return sql->started ? 0 : -1;
}

static enum source_state feed(struct sql_source *sql)
{
    const struct source_sink *sink = sql->context->sink;
    struct followed *table = &sql->tables[sql->batch.table];
    str topic = str_of(sql->plan->tables[sql->batch.table].name);
    for (size_t fed = 0; sql->rest.rest.len; fed++) {
        if (!sink->has_room(sink->arg))
            return SOURCE_IDLE;
        if (fed == RECORDS_A_POLL)
            return SOURCE_BUSY;
        struct record record;
        record_unpack(&sql->rest, &record);
        record.topic = topic;
        record.offset = table->offset++;
        sink->record(table->lane, &record, false);
    }
    sink->cursor(table->lane, buf_str(&sql->batch.cursor));
    sql->feeding = false;
    return SOURCE_BUSY;
}

static bool all_have_outcomes(const struct sql_source *sql)
{
    for (size_t i = 0; i < sql->plan->table_count; i++) {
        const struct followed *table = &sql->tables[i];
        if (table->fed && sql->context->sink->committable(table->lane).offset < table->offset)
            return false;
    }
    return true;
}

static enum source_state poll_tables(struct source *source, int64_t now_ms, struct escrow_err *err)
{
    struct sql_source *sql = (struct sql_source *)source;
    const struct source_sink *sink = sql->context->sink;
    (void)now_ms;
    if (!sql->started && start(sql, err) < 0)
        return SOURCE_FAILED;
    handoff_drain_fd(sql->handoff);
    source->slot_bytes = sql->resolver ? resolver_held_bytes(sql->resolver) : 0;
    if (sql->feeding)
        return feed(sql);
    for (size_t i = 0; i < sql->plan->table_count; i++)
        follow_confirm(sql->tables[i].follow,
                       sink->stored_cursor(sink->arg, sql->plan->tables[i].name));
    enum source_state state = handoff_take(sql->handoff, &sql->batch, err);
    if (state != SOURCE_BUSY)
        return state == SOURCE_FAILED && !all_have_outcomes(sql) ? SOURCE_IDLE : state;
    struct followed *table = &sql->tables[sql->batch.table];
    table->fed |= sql->batch.count > 0;
    sink->extent(table->lane, table->offset + (int64_t)sql->batch.count);
    sql->rest = (struct unpack){.rest = buf_str(&sql->batch.records)};
    sql->feeding = true;
    return feed(sql);
}

static void *dismantle(void *arg)
{
    struct sql_source *sql = arg;
    rows_cancel(sql->plan->rows);
    if (sql->started)
        pthread_join(sql->worker, NULL);
    for (size_t i = 0; i < sql->plan->table_count; i++)
        follow_free(&sql->tables[i].follow);
    resolver_free(&sql->resolver);
    handoff_batch_clear(&sql->batch);
    handoff_free(&sql->handoff);
    plan_close(&sql->plan);
    free(sql);
    return NULL;
}

/* An ODBC driver may wait long for a dead server, so the source is taken apart on a thread. */
static void close_tables(struct source *source)
{
    struct sql_source *sql = (struct sql_source *)source;
    handoff_stop(sql->handoff);
    for (size_t i = 0; i < sql->plan->table_count; i++)
        if (sql->tables[i].lane)
            sql->context->sink->close(sql->tables[i].lane);
    struct escrow_err ignored;
    if (thread_run_for(CLOSE_PATIENCE_S, dismantle, sql, &ignored) < 0)
        dismantle(sql);
}

static struct source *open_tables(const struct source_context *context, struct escrow_err *err)
{
    struct plan *plan = plan_open(context->flow, err);
    if (!plan)
        return NULL;
    struct sql_source *sql = mem_zalloc(1, sizeof *sql + plan->table_count * sizeof *sql->tables);
    sql->context = context;
    sql->plan = plan;
    sql->once = context->mode == SOURCE_ONCE;
    sql->handoff = handoff_new();
    sql->source =
        (struct source){.fd = handoff_fd(sql->handoff), .poll = poll_tables, .close = close_tables};
    return &sql->source;
}

static int check_settings(const struct conf_flow *flow, struct escrow_err *err)
{
    struct plan *plan = plan_open(flow, err);
    int result = plan ? 0 : -1;
    plan_close(&plan);
    return result;
}

static int check_server(const struct conf_flow *flow, struct buf *found_out, struct escrow_err *err)
{
    struct current *current = current_open(flow, err);
    if (!current)
        return -1;
    buf_add(found_out, STR("the database has "));
    for (size_t i = 0; i < current_tables(current); i++)
        buf_printf(found_out, "%s%s", i ? ", " : "", current_name(current, i));
    current_close(&current);
    return flow->sql->changes ? resolver_check(flow, err) : 0;
}

struct tables_reader {
    struct reader reader;
    struct current *current;
    size_t table; /* that is being read */
    reader_visit *visit;
    void *arg;
};

static int visit_row(void *arg, const struct record *record)
{
    const struct tables_reader *tables = arg;
    return record->value.ptr ? tables->visit(tables->arg, tables->table, record) : 0;
}

static int read_tables(struct reader *reader, reader_visit *visit, void *arg,
                       struct escrow_err *err)
{
    struct tables_reader *tables = (struct tables_reader *)reader;
    int result = 0;
    tables->visit = visit;
    tables->arg = arg;
    for (tables->table = 0; tables->table < reader->count && !result; tables->table++)
        if (reader->lanes[tables->table].from < reader->lanes[tables->table].to)
            result = reader->keys
                         ? current_some(tables->current, tables->table, reader->keys,
                                        reader->key_count, visit_row, tables, err)
                         : current_all(tables->current, tables->table, visit_row, tables, err);
    return result;
}

static void close_reader(struct reader *reader)
{
    current_close(&((struct tables_reader *)reader)->current);
    free(reader);
}

static struct reader *open_reader(const struct conf_flow *flow, struct escrow_err *err)
{
    static const struct reader_ops ops = {.read = read_tables, .close = close_reader};
    struct current *current = current_open(flow, err);
    if (!current)
        return NULL;
    struct tables_reader *tables = mem_alloc(sizeof *tables);
    *tables = (struct tables_reader){.reader.ops = &ops, .current = current};
    for (size_t i = 0; i < current_tables(current); i++)
        reader_add_lane(&tables->reader, current_name(current, i), current_name(current, i));
    return &tables->reader;
}

const struct source_type source_sql = {
    .name = "sql",
    .kind = SOURCE_FRESH,
    .open = open_tables,
    .check_settings = check_settings,
    .check_server = check_server,
    .bequeath = bequeath,
    .approve = approve,
    .open_reader = open_reader,
};
