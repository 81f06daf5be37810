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
#include "source/sql/value.h"

enum {
    CONNECT_TIMEOUT_MS = 15000,
    NOT_AN_ARRAY = -1
};

/* Built-in types. Their OIDs are fixed, and CrateDB uses the same. */
static const struct {
    Oid oid, array;
    enum rows_type type;
} built_in[] = {
    {16, 1000, ROWS_BOOL},        {17, 1001, ROWS_BINARY},    {20, 1016, ROWS_INTEGER},
    {21, 1005, ROWS_INTEGER},     {23, 1007, ROWS_INTEGER},   {25, 1009, ROWS_TEXT},
    {26, 1028, ROWS_INTEGER},     {114, 199, ROWS_JSON},      {700, 1021, ROWS_FLOAT},
    {701, 1022, ROWS_FLOAT},      {1043, 1015, ROWS_TEXT},    {1082, 1182, ROWS_DATE},
    {1114, 1115, ROWS_TIMESTAMP}, {1184, 1185, ROWS_INSTANT}, {1700, 1231, ROWS_DECIMAL},
    {3802, 3807, ROWS_JSON},      {5069, 271, ROWS_INTEGER},
};

/* Fixes how values are written, then lists the array types with their elements' base types. */
static const char greeting[] =
    "SET DateStyle = ISO; SET extra_float_digits = 3; SET bytea_output = hex; "
    "SELECT typarray, CASE typtype WHEN 'd' THEN typbasetype ELSE oid END "
    "FROM pg_catalog.pg_type WHERE typarray <> 0 AND typtype <> 'c' AND typdelim = ','";

struct postgres {
    PGconn *conn;
    PGresult *row;    /* what the cells point into */
    bool unread;      /* query() fetched `row`, and next() has not given it yet */
    bool busy;        /* the server has more to say about the statement */
    PGresult *arrays; /* the greeting's answer */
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
        ready = poll(fds, 2, timeout_ms ? (int)clock_earlier(timeout_ms, INT32_MAX) : -1);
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

static int connect_to(struct rows *rows, struct escrow_err *err)
{
    struct postgres *pg = rows->self;
    int64_t timeout_ms =
        clock_earlier(rows->timeout_ms ? rows->timeout_ms : CLOCK_NEVER, CONNECT_TIMEOUT_MS);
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
    if (!(pg->busy = PQsendQuery(pg->conn, greeting)))
        return lose(rows, err);
    if (finish(rows, err) < 0)
        return -1;
    pg->arrays = pg->row;
    pg->row = NULL;
    return 0;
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
    PQclear(pg->arrays);
    PQfinish(pg->conn);
    *pg = (struct postgres){.wake_fd = pg->wake_fd};
}

static bool abandon(struct rows *rows)
{
    const struct postgres *pg = rows->self;
    return !pg->busy;
}

static enum rows_type scalar_type(Oid oid)
{
    for (size_t i = 0; i < COUNT_OF(built_in); i++)
        if (built_in[i].oid == oid)
            return built_in[i].type;
    return ROWS_TEXT;
}

static int element_type(const struct postgres *pg, Oid oid)
{
    for (size_t i = 0; i < COUNT_OF(built_in); i++) {
        if (built_in[i].oid == oid)
            return NOT_AN_ARRAY;
        if (built_in[i].array == oid)
            return (int)built_in[i].type;
    }
    for (int i = 0; i < PQntuples(pg->arrays); i++)
        if (strtoul(PQgetvalue(pg->arrays, i, 0), NULL, 10) == oid)
            return (int)scalar_type((Oid)strtoul(PQgetvalue(pg->arrays, i, 1), NULL, 10));
    return NOT_AN_ARRAY;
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
    for (size_t i = 0; i < rows->column_count; i++) {
        Oid oid = PQftype(pg->row, (int)i);
        rows->cells[i].how = element_type(pg, oid);
        rows->columns[i].name = mem_text(str_of(PQfname(pg->row, (int)i)));
        rows->columns[i].type = rows->cells[i].how == NOT_AN_ARRAY ? scalar_type(oid) : ROWS_JSON;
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
        } else if (cell->how == NOT_AN_ARRAY) {
            cell->text = value_text(rows->columns[i].type, raw, &cell->scratch);
        } else {
            cell->scratch.len = 0;
            value_add_array((enum rows_type)cell->how, raw, &cell->scratch);
            cell->text = buf_str(&cell->scratch);
        }
    }
    return result;
}

const struct driver driver_postgres = {create, destroy, connect_to, disconnect,
                                       query,  next,    abandon,    cancel};
