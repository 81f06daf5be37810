/* Rows through libpq, one at a time, on a socket that never blocks. */
#include <errno.h>
#include <libpq-fe.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/base64.h"
#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "base/thread.h"
#include "source/sql/driver.h"
#include "source/sql/replication.h"
#include "source/sql/value.h"
#include "json/span.h"

enum {
    CONNECT_TIMEOUT_MS = 15000
};

/* Built-in types. Their OIDs are fixed, and CrateDB uses the same. */
static const struct built_in {
    Oid oid, array;
    enum rows_type type;
    enum column_kind element;
} built_in[] = {
    {16, 1000, ROWS_BOOL, COLUMN_BOOL},
    {17, 1001, ROWS_BINARY, COLUMN_HEX},
    {20, 1016, ROWS_INTEGER, COLUMN_NUMBER},
    {21, 1005, ROWS_INTEGER, COLUMN_NUMBER},
    {23, 1007, ROWS_INTEGER, COLUMN_NUMBER},
    {25, 1009, ROWS_TEXT, COLUMN_TEXT},
    {26, 1028, ROWS_INTEGER, COLUMN_NUMBER},
    {114, 199, ROWS_JSON, COLUMN_JSON},
    {700, 1021, ROWS_FLOAT, COLUMN_NUMBER},
    {701, 1022, ROWS_FLOAT, COLUMN_NUMBER},
    {1043, 1015, ROWS_TEXT, COLUMN_TEXT},
    {1082, 1182, ROWS_DATE, COLUMN_DATETIME},
    {1114, 1115, ROWS_TIMESTAMP, COLUMN_DATETIME},
    {1184, 1185, ROWS_INSTANT, COLUMN_INSTANT},
    {1700, 1231, ROWS_DECIMAL, COLUMN_NUMBER},
    {3802, 3807, ROWS_JSON, COLUMN_JSON},
    {5069, 271, ROWS_INTEGER, COLUMN_NUMBER},
};

/* Fixes how values are written, then lists the types, their arrays and their base types' names. */
static const char greeting[] =
    "SET DateStyle = ISO; SET IntervalStyle = postgres; SET extra_float_digits = 3; "
    "SET bytea_output = hex; "
    "SELECT t.oid, t.typarray, CASE b.typtype WHEN 'b' THEN b.typname END, t.typdelim "
    "FROM pg_catalog.pg_type t JOIN pg_catalog.pg_type b "
    "ON b.oid = CASE t.typtype WHEN 'd' THEN t.typbasetype ELSE t.oid END "
    "WHERE t.typarray <> 0 AND t.typtype <> 'c'";

enum {
    TYPE_OID,
    TYPE_ARRAY,
    TYPE_NAME,
    TYPE_DELIMITER
};

struct postgres {
    PGconn *conn;
    PGresult *row;   /* what the cells point into */
    bool unread;     /* query() fetched `row`, and next() has not given it yet */
    bool busy;       /* the server has more to say about the statement */
    PGresult *types; /* the greeting's answer */
    int money_scale;
    struct column_type *conversions; /* by column, for those whose cell's `how` is set */
    int wake_fd;
};

static void *create(void)
{
    struct postgres *pg = mem_zalloc(1, sizeof *pg);
    pg->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return pg;
}

static void destroy(void *self)
{
    struct postgres *pg = self;
    close(pg->wake_fd);
    free(pg);
}

static void cancel(struct rows *rows)
{
    const struct postgres *pg = rows->self;
    eventfd_write(pg->wake_fd, 1);
}

static int lose(struct rows *rows, struct escrow_err *err)
{
    const struct postgres *pg = rows->self;
    rows->lost = true;
    return err_set(err, "%s", PQerrorMessage(pg->conn));
}

static int await(struct rows *rows, short events, int64_t timeout_ms, struct escrow_err *err)
{
    const struct postgres *pg = rows->self;
    struct pollfd fds[] = {{PQsocket(pg->conn), events, 0}, {pg->wake_fd, POLLIN, 0}};
    int ready;
    do
        ready = poll(fds, 2, timeout_ms ? (int)min_i64(timeout_ms, INT32_MAX) : -1);
    while (ready < 0 && errno == EINTR);
    if (ready > 0 && !fds[1].revents)
        return 0;
    rows->lost = true;
    return err_set(err, "the database did not answer within %.4g s", (double)timeout_ms / 1000);
}

/* Waits for the next result; NULL after the last. */
static int receive(struct rows *rows, PGresult **result_out, struct escrow_err *err)
{
    struct postgres *pg = rows->self;
    while (PQisBusy(pg->conn)) {
        int unsent = PQflush(pg->conn);
        if (unsent >= 0 && await(rows, unsent ? POLLIN | POLLOUT : POLLIN, rows->timeout_ms, err))
            return -1;
        if (unsent < 0 || !PQconsumeInput(pg->conn))
            return lose(rows, err);
    }
    *result_out = PQgetResult(pg->conn);
    pg->busy = *result_out != NULL;
    return 0;
}

static int refuse(struct rows *rows, const PGresult *result, struct escrow_err *err)
{
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *cause = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    const char *hint = PQresultErrorField(result, PG_DIAG_MESSAGE_HINT);
    if (PQresultStatus(result) != PGRES_FATAL_ERROR)
        return err_set(err, "the statement is not a query");
    if (!state || !cause)
        return lose(rows, err);
    /* The connection, a conflict, the server's resources, or an operator. */
    rows->lost = !strncmp(state, "08", 2) || !strncmp(state, "40", 2) || !strncmp(state, "53", 2) ||
                 !strncmp(state, "57", 2);
    const char *context = PQresultErrorField(result, PG_DIAG_CONTEXT);
    rows->unfit =
        !strncmp(state, "22", 2) && context && strstr(context, " $") && !strchr(context, '\n');
    return err_set(err, "%s%s%s", cause, hint ? ". " : "", hint ? hint : "");
}

/* Reads the statement's remaining results, of which the last stays in pg->row. */
static int finish(struct rows *rows, struct escrow_err *err)
{
    struct postgres *pg = rows->self;
    PGresult *more;
    while (pg->busy) {
        if (receive(rows, &more, err) < 0)
            return -1;
        if (more) {
            PQclear(pg->row);
            pg->row = more;
        }
    }
    return PQresultStatus(pg->row) == PGRES_TUPLES_OK ? 0 : refuse(rows, pg->row, err);
}

static void ignore_notice(void *arg, const char *message)
{
    (void)arg;
    (void)message;
}

static int ask(struct rows *rows, const char *sql, struct escrow_err *err)
{
    struct postgres *pg = rows->self;
    return (pg->busy = PQsendQuery(pg->conn, sql)) ? finish(rows, err) : lose(rows, err);
}

/* The locale decides how many decimals money has. Not every server of this protocol has the type.
 */
static int learn_money(struct rows *rows, struct escrow_err *err)
{
    struct postgres *pg = rows->self;
    for (int i = 0; i < PQntuples(pg->types); i++) {
        if (strcmp(PQgetvalue(pg->types, i, TYPE_NAME), "money") != 0)
            continue;
        if (ask(rows, "SELECT scale(0::money::numeric)", err) < 0)
            return -1;
        pg->money_scale = (int)strtol(PQgetvalue(pg->row, 0, 0), NULL, 10);
        break;
    }
    return 0;
}

static int connect_to(struct rows *rows, struct escrow_err *err)
{
    struct postgres *pg = rows->self;
    int64_t timeout_ms =
        min_i64(rows->timeout_ms ? rows->timeout_ms : CLOCK_NEVER, CONNECT_TIMEOUT_MS);
    pg->conn = PQconnectStartParams((const char *const *)rows->url.names,
                                    (const char *const *)rows->url.values, 0);
    PostgresPollingStatusType status =
        PQstatus(pg->conn) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
    for (; status != PGRES_POLLING_OK; status = PQconnectPoll(pg->conn)) {
        if (status == PGRES_POLLING_FAILED)
            return lose(rows, err);
        if (await(rows, status == PGRES_POLLING_READING ? POLLIN : POLLOUT, timeout_ms, err) < 0)
            return -1;
    }
    PQsetnonblocking(pg->conn, 1);
    PQsetNoticeProcessor(pg->conn, ignore_notice, NULL);
    rows->dialect = PQparameterStatus(pg->conn, "crate_version") ? ROWS_CRATE : ROWS_POSTGRES;
    if (rows->dialect == ROWS_CRATE)
        return 0;
    if (ask(rows, greeting, err) < 0)
        return -1;
    pg->types = pg->row;
    pg->row = NULL;
    return learn_money(rows, err);
}

static void *send_cancel(void *request)
{
    char ignored[256];
    PQcancel(request, ignored, sizeof ignored);
    PQfreeCancel(request);
    return NULL;
}

/* PQcancel() has no time limit, so it runs on a thread that can be left behind. */
static void stop_statement(PGconn *conn)
{
    PGcancel *request = PQgetCancel(conn);
    struct escrow_err ignored;
    if (request && thread_run_for(1, send_cancel, request, &ignored) < 0)
        PQfreeCancel(request);
}

static void disconnect(struct rows *rows)
{
    struct postgres *pg = rows->self;
    if (pg->busy && PQstatus(pg->conn) == CONNECTION_OK)
        stop_statement(pg->conn);
    PQclear(pg->row);
    PQclear(pg->types);
    free(pg->conversions);
    PQfinish(pg->conn);
    *pg = (struct postgres){.wake_fd = pg->wake_fd};
}

static bool abandon(struct rows *rows)
{
    const struct postgres *pg = rows->self;
    return !pg->busy;
}

static struct column_type type_named(const struct postgres *pg, Oid oid, int modifier)
{
    struct column_type type = {.kind = COLUMN_TEXT};
    for (int i = 0; i < PQntuples(pg->types); i++) {
        bool is_array = strtoul(PQgetvalue(pg->types, i, TYPE_ARRAY), NULL, 10) == oid;
        if (!is_array && strtoul(PQgetvalue(pg->types, i, TYPE_OID), NULL, 10) != oid)
            continue;
        column_type_postgres(str_of(PQgetvalue(pg->types, i, TYPE_NAME)), &type);
        if (is_array)
            type.delimiter = *PQgetvalue(pg->types, i, TYPE_DELIMITER);
        break;
    }
    if (type.kind == COLUMN_BIT_DIGITS && modifier == 1)
        type.kind = COLUMN_BOOL;
    type.has_scale = true;
    type.scale = pg->money_scale;
    return type;
}

/*
 * A value that is converted cannot be given back to the server, so it is JSON, which no key may be.
 * A time of day needs no conversion, unless it has a zone.
 */
static void describe(struct rows *rows, size_t at)
{
    enum {
        TIME_OID = 1083
    };
    struct postgres *pg = rows->self;
    Oid oid = PQftype(pg->row, (int)at);
    struct column_type *type = &pg->conversions[at];
    const struct built_in *known = built_in, *end = built_in + COUNT_OF(built_in);
    while (known < end && known->oid != oid && known->array != oid)
        known++;
    if (known < end && known->oid == oid) {
        rows->columns[at].type = known->type;
        return;
    }
    *type = known < end ? (struct column_type){.kind = known->element, .delimiter = ','}
                        : type_named(pg, oid, PQfmod(pg->row, (int)at));
    rows->cells[at].how = type->delimiter || (type->kind != COLUMN_TEXT && oid != TIME_OID);
    rows->columns[at].type = rows->cells[at].how ? ROWS_JSON : ROWS_TEXT;
}

/* The server reads no sign before a year. ISO 8601's year 0 is 1 BC. */
static void add_date(str text, struct buf *out)
{
    str rest = str_after(text, 1), digits = str_cut(&rest, '-');
    int64_t year;
    if (text.ptr[0] == '-' && span_int(digits, &year))
        buf_printf(out, "%04lld-%.*s BC", (long long)year + 1, STR_ARG(rest));
    else if (str_starts(text, STR("0000-")))
        buf_printf(out, "0001-%.*s BC", STR_ARG(rest));
    else
        buf_add(out, str_after(text, text.ptr[0] == '+'));
}

static bool send_query(PGconn *conn, const char *sql, const struct rows_param *params, size_t count)
{
    struct buf *bytes = mem_zalloc(count + 1, sizeof *bytes);
    const char **values = mem_zalloc(count + 1, sizeof *values);
    int *lengths = mem_zalloc(count + 1, sizeof *lengths);
    int *binary = mem_zalloc(count + 1, sizeof *binary);
    for (size_t i = 0; i < count; i++) {
        if ((binary[i] = params[i].type == ROWS_BINARY))
            base64_decode(params[i].text, &bytes[i]);
        else if (params[i].type >= ROWS_DATE && params[i].type <= ROWS_INSTANT &&
                 params[i].text.len)
            add_date(params[i].text, &bytes[i]);
        else
            buf_add(&bytes[i], params[i].text);
        values[i] = params[i].text.ptr ? buf_text(&bytes[i]) : NULL;
        lengths[i] = (int)bytes[i].len;
    }
    bool sent = PQsendQueryParams(conn, sql, (int)count, NULL, values, lengths, binary, 0) &&
                PQsetSingleRowMode(conn);
    for (size_t i = 0; i < count; i++)
        buf_free(&bytes[i]);
    free(bytes);
    free(values);
    free(lengths);
    free(binary);
    return sent;
}

/* 1 with a row in pg->row; 0 with the empty result that ends a whole answer. */
static int fetch(struct rows *rows, struct escrow_err *err)
{
    struct postgres *pg = rows->self;
    PQclear(pg->row);
    pg->row = NULL;
    if (receive(rows, &pg->row, err) < 0)
        return -1;
    ExecStatusType status = PQresultStatus(pg->row);
    if (status == PGRES_SINGLE_TUPLE)
        return 1;
    /* libpq would give the result of a COPY again and again. */
    if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH)
        return refuse(rows, pg->row, err);
    return finish(rows, err);
}

static int query(struct rows *rows, const char *sql, const struct rows_param *params, size_t count,
                 struct escrow_err *err)
{
    struct postgres *pg = rows->self;
    if (!(pg->busy = send_query(pg->conn, sql, params, count)))
        return lose(rows, err);
    if (fetch(rows, err) < 0)
        return -1;
    pg->unread = true;
    driver_set_columns(rows, (size_t)PQnfields(pg->row));
    pg->conversions = mem_resize(pg->conversions, rows->column_count + 1, sizeof *pg->conversions);
    for (size_t i = 0; i < rows->column_count; i++) {
        rows->columns[i].name = mem_text(str_of(PQfname(pg->row, (int)i)));
        describe(rows, i);
    }
    return 0;
}

static int next(struct rows *rows, struct escrow_err *err)
{
    struct postgres *pg = rows->self;
    int result = pg->unread ? PQntuples(pg->row) : fetch(rows, err);
    pg->unread = false;
    for (int i = 0; result > 0 && i < (int)rows->column_count; i++) {
        struct driver_cell *cell = &rows->cells[i];
        str raw = {PQgetvalue(pg->row, 0, i), (size_t)PQgetlength(pg->row, 0, i)};
        if (!raw.len && PQgetisnull(pg->row, 0, i)) {
            cell->text = STR_ABSENT;
        } else if (!cell->how) {
            cell->text = value_text(rows->columns[i].type, raw, &cell->scratch);
        } else {
            if (rows->dialect == ROWS_CRATE && pg->conversions[i].kind == COLUMN_TEXT)
                raw = value_escape_array(raw, &cell->raw);
            cell->text = value_json(pg->conversions[i], raw, &cell->scratch);
        }
    }
    return result;
}

const struct driver driver_postgres = {create, destroy, connect_to, disconnect,
                                       query,  next,    abandon,    cancel};

static int send_command(struct rows *rows, const char *command, ExecStatusType wanted,
                        struct escrow_err *err)
{
    struct postgres *pg = rows->self;
    if (rows_connect(rows, err) < 0)
        return -1;
    PQclear(pg->row);
    pg->row = NULL;
    if (!PQsendQuery(pg->conn, command))
        return lose(rows, err);
    int result = receive(rows, &pg->row, err);
    pg->busy = false; /* there is no statement to cancel */
    return result < 0 || PQresultStatus(pg->row) == wanted ? result : refuse(rows, pg->row, err);
}

int replication_call(struct rows *rows, const char *command, struct escrow_err *err)
{
    PGresult *end = NULL;
    int result =
        send_command(rows, command, PGRES_TUPLES_OK, err) < 0 ? -1 : receive(rows, &end, err);
    PQclear(end);
    return result;
}

int replication_start(struct rows *rows, const char *command, struct escrow_err *err)
{
    return send_command(rows, command, PGRES_COPY_BOTH, err);
}

int replication_read(struct rows *rows, int64_t wait_ms, struct buf *message_out,
                     struct escrow_err *err)
{
    struct postgres *pg = rows->self;
    char *bytes;
    int len = PQgetCopyData(pg->conn, &bytes, 1);
    if (len == 0) {
        poll((struct pollfd[]){{PQsocket(pg->conn), POLLIN, 0}, {pg->wake_fd, POLLIN, 0}}, 2,
             (int)wait_ms);
        len = PQconsumeInput(pg->conn) ? PQgetCopyData(pg->conn, &bytes, 1) : -2;
    }
    if (len > 0) {
        message_out->len = 0;
        buf_add(message_out, (str){bytes, (size_t)len});
        PQfreemem(bytes);
    }
    if (len >= 0)
        return len > 0;
    PQclear(pg->row);
    pg->row = len == -1 && !PQisBusy(pg->conn) ? PQgetResult(pg->conn) : NULL;
    if (PQresultStatus(pg->row) == PGRES_FATAL_ERROR && pg->row)
        return refuse(rows, pg->row, err);
    return err_set(err, "the database has ended the stream of changes");
}

int replication_write(struct rows *rows, str message, struct escrow_err *err)
{
    const struct postgres *pg = rows->self;
    return PQputCopyData(pg->conn, message.ptr, (int)message.len) < 0 || PQflush(pg->conn) < 0
               ? lose(rows, err)
               : 0;
}
