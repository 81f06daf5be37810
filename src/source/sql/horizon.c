#include "source/sql/horizon.h"

#include "base/clock.h"
#include "base/err.h"
#include "base/log.h"

enum {
    /* InnoDB renews its list of transactions only after 100 ms in which nobody read it. */
    ASK_EVERY_MS = 250,
    SECONDS_END = sizeof "2027-01-02T03:04:05" - 1,
    DATE_END = sizeof "2027-01-02" - 1,
};

/*
 * pg_locks shows every role's transactions to anyone, even those that have taken now() but have
 * not written yet. Autovacuum has no user, and a prepared transaction no process.
 */
static const char postgres_open[] =
    "SELECT DISTINCT l.virtualtransaction FROM pg_catalog.pg_locks l "
    "LEFT JOIN pg_catalog.pg_stat_activity a ON a.pid = l.pid "
    "WHERE l.locktype IN ('virtualxid', 'transactionid') AND (l.pid IS NULL OR "
    "(l.pid <> pg_backend_pid() AND a.datname = current_database() AND a.usesysid IS NOT NULL))";

static const char mysql_open[] =
    "SELECT CONCAT(trx_mysql_thread_id, '@', UNIX_TIMESTAMP(trx_started)) "
    "FROM information_schema.innodb_trx WHERE trx_mysql_thread_id <> CONNECTION_ID()";

static const char last_final_rowversion[] =
    "SELECT CAST(CAST(MIN_ACTIVE_ROWVERSION() AS bigint) - 1 AS binary(8))";

void horizon_clear(struct horizon *horizon)
{
    marks_assign(&horizon->floor, NULL);
    marks_assign(&horizon->head, NULL);
    marks_clear(&horizon->marks);
    horizon->settled = horizon->settling = false;
}

static void set_first_floor(struct horizon *horizon, const char *value)
{
    if (!horizon->floor)
        marks_assign(&horizon->floor, value);
    if (!horizon->head)
        marks_assign(&horizon->head, horizon->floor);
}

static bool is_rowversion(const struct relation *relation)
{
    return relation->shape.table->cursor && relation->shape.cursor_type == ROWS_BINARY &&
           rows_dialect(relation->shape.plan->rows) == ROWS_SQLSERVER;
}

/* SQL Server says itself how far its versions are final. */
static int ask_for_final(struct horizon *horizon, struct relation *relation, const char *sql,
                         struct escrow_err *err)
{
    const char *value;
    query_start(&relation->query, sql);
    if (relation_value(relation, &value, err) < 0)
        return -1;
    if (!value)
        return err_set(err, "Change Tracking is off; turn it on for the database and the table");
    marks_assign(&horizon->marks.final, value);
    set_first_floor(horizon, value);
    return 0;
}

/*
 * The present as a value of the cursor, or nothing if that is no time. A value from the future must
 * not become the floor, or the rows until then would go unseen.
 */
static void write_present(struct horizon *horizon, const struct relation *relation, struct buf *out)
{
    enum rows_type type = relation->shape.cursor_type;
    if (type != ROWS_DATE && type != ROWS_TIMESTAMP && type != ROWS_INSTANT)
        return;
    int64_t now_ms = clock_wall_ms();
    int32_t offset_s =
        type == ROWS_INSTANT ? 0 : zone_offset_s(relation->shape.plan->zone, now_ms / 1000);
    clock_format(out, now_ms + offset_s * INT64_C(1000));
    out->len = type == ROWS_DATE ? DATE_END : out->len - (type == ROWS_TIMESTAMP);
    /* When the clocks go back, new rows take values that were passed already. */
    if ((horizon->head && offset_s < horizon->offset_s) ||
        (horizon->floor && strncmp(buf_text(out), horizon->floor, SECONDS_END) < 0))
        horizon_clear(horizon);
    horizon->offset_s = offset_s;
}

static int note_newest(struct horizon *horizon, struct relation *relation, struct escrow_err *err)
{
    struct query *query = &relation->query;
    struct buf present = {0};
    write_present(horizon, relation, &present);
    query_select(query, 1);
    query_add_column(query, relation->shape.table->cursor);
    query_add_from(query, str_of(horizon->floor));
    query_where_cursor(query, horizon->floor ? " > " : " IS NOT NULL", str_of(horizon->floor));
    if (present.len)
        query_where_cursor(query, " < ", buf_str(&present));
    buf_free(&present);
    query_add(query, " ORDER BY 1 DESC");
    const char *newest;
    if (relation_value(relation, &newest, err) < 0)
        return -1;
    if (newest)
        marks_note(&horizon->marks, newest, clock_now_ms(), relation->shape.plan->overlap_ms);
    set_first_floor(horizon, newest);
    return 0;
}

static int ripen(struct horizon *horizon, struct relation *relation, struct escrow_err *err)
{
    const struct plan *plan = relation->shape.plan;
    enum rows_dialect dialect = rows_dialect(plan->rows);
    int64_t now_ms = clock_now_ms();
    const char *open = NULL;
    if (!marks_are_due(&horizon->marks, now_ms, plan->overlap_ms) ||
        now_ms < horizon->asked_ms + ASK_EVERY_MS)
        return 0;
    horizon->asked_ms = now_ms;
    if (!horizon->blind && (dialect == ROWS_POSTGRES || dialect == ROWS_MYSQL)) {
        query_start(&relation->query, dialect == ROWS_POSTGRES ? postgres_open : mysql_open);
        if (relation_value(relation, &open, err) < 0) {
            if (rows_lost(plan->rows))
                return -1;
            horizon->blind = true;
            log_warn("flow %s: cannot list the open transactions (%s), so a row that commits later "
                     "than `overlap` waits for the next reconcile",
                     plan->flow, err->text);
        }
    }
    marks_ripen(&horizon->marks, open ? open : "", now_ms, plan->overlap_ms);
    return 0;
}

int horizon_survey(struct horizon *horizon, struct relation *relation, struct escrow_err *err)
{
    if (relation->shape.table->change_tracking)
        return ask_for_final(horizon, relation, "SELECT CHANGE_TRACKING_CURRENT_VERSION()", err);
    if (is_rowversion(relation))
        return ask_for_final(horizon, relation, last_final_rowversion, err);
    if (!relation->shape.table->cursor)
        return 0;
    return note_newest(horizon, relation, err) < 0 ? -1 : ripen(horizon, relation, err);
}

int horizon_check_floor(struct horizon *horizon, struct relation *relation, struct escrow_err *err)
{
    struct query *query = &relation->query;
    const char *found;
    if (!horizon->floor || !relation->shape.table->cursor || is_rowversion(relation))
        return 0;
    query_select(query, 1);
    query_add(query, "1");
    query_add_from(query, STR_ABSENT);
    query_where_cursor(query, " >= ", str_of(horizon->floor));
    if (relation_value(relation, &found, err) < 0)
        return -1;
    if (!found)
        horizon_clear(horizon);
    return 0;
}

int horizon_check_tracking(struct horizon *horizon, struct relation *relation,
                           struct escrow_err *err)
{
    struct query *query = &relation->query;
    struct buf name = {0};
    query_start(query, "");
    query_add_table(query);
    buf_add(&name, buf_str(&query->sql));
    query_start(query, "SELECT CHANGE_TRACKING_MIN_VALID_VERSION(OBJECT_ID(");
    query_add_param(query, ROWS_TEXT, buf_str(&name));
    query_add(query, "))");
    buf_free(&name);
    const char *least;
    if (relation_value(relation, &least, err) < 0)
        return -1;
    if (!least)
        return err_set(err, "cannot read its changes; ENABLE CHANGE_TRACKING on the table, and "
                            "grant VIEW CHANGE TRACKING");
    long long floor = strtoll(horizon->floor, NULL, 10);
    if (floor < strtoll(least, NULL, 10) || floor > strtoll(horizon->marks.final, NULL, 10))
        horizon_clear(horizon);
    return 0;
}
