/* Rows through ODBC. Values are fetched as text, so that no digit is lost on the way. */
#include <pthread.h>
#include <sql.h>
#include <sqlext.h>
#include <strings.h>

#include "base/base64.h"
#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "base/real.h"
#include "source/sql/driver.h"
#include "source/sql/value.h"

enum {
    CONNECT_TIMEOUT_S = 15,
    SQLSERVER_DATETIMEOFFSET = -155,
    SQLSERVER_SHORT_VALUE = 4000, /* a longer parameter must be declared as a long one */
    FIRST_PART_BYTES = 512,
    LONGEST_NAME = 1024,
    LONGEST_BOUND = 255, /* characters */
};

#define NOT_BOUND ((SQLLEN) - 100)

struct odbc {
    SQLHENV env;
    SQLHDBC dbc;
    SQLHSTMT stmt;
    pthread_mutex_t lock; /* guards `executing`, and so keeps `stmt` alive for cancel() */
    bool executing;
    SQLLEN *lengths; /* of each column's value, or NOT_BOUND */
};

/* A parameter's bytes, which the driver reads as the statement runs. */
struct bound {
    struct buf bytes;
    SQLLEN length;
};

static void *create(void)
{
    struct odbc *odbc = mem_zalloc(1, sizeof *odbc);
    pthread_mutex_init(&odbc->lock, NULL);
    return odbc;
}

static void destroy(void *self)
{
    struct odbc *odbc = self;
    pthread_mutex_destroy(&odbc->lock);
    free(odbc->lengths);
    free(odbc);
}

static void cancel(struct rows *rows)
{
    struct odbc *odbc = rows->self;
    pthread_mutex_lock(&odbc->lock);
    if (odbc->executing)
        SQLCancel(odbc->stmt);
    pthread_mutex_unlock(&odbc->lock);
}

/* ODBC passes numbers where it declares pointers. */
static SQLPOINTER number(uintptr_t value)
{
    return (SQLPOINTER)value;
}

static int64_t timeout_s(const struct rows *rows)
{
    return (rows->timeout_ms + 999) / 1000;
}

/* Some drivers quote the connection string, so the text ends where its password would start. */
static void cut_at_password(char *text)
{
    char *at = strcasestr(text, "PWD=");
    if (at)
        *at = '\0';
}

static int refuse(struct rows *rows, SQLSMALLINT kind, SQLHANDLE handle, struct escrow_err *err)
{
    char state[6] = "", text[sizeof err->text] = "the ODBC driver gave no reason";
    SQLINTEGER code = 0;
    SQLSMALLINT len;
    SQLGetDiagRec(kind, handle, 1, (SQLCHAR *)state, &code, (SQLCHAR *)text, sizeof text, &len);
    cut_at_password(text);
    bool no_driver = !strncmp(state, "IM", 2) || strstr(text, "Can't open lib");
    /* The connection, a timeout, a conflict, an operator, or whatever the driver cannot place. */
    rows->lost = !strncmp(state, "08", 2) || !strncmp(state, "HYT", 3) ||
                 !strncmp(state, "40", 2) || !strcmp(state, "70100") || !strcmp(state, "HY000");
    return err_set(err, "%s%s", text,
                   no_driver ? "; install the ODBC driver (on Debian odbc-mariadb or tdsodbc), and "
                               "name it as `odbcinst -q -d` does"
                             : "");
}

static bool abandon(struct rows *rows)
{
    struct odbc *odbc = rows->self;
    if (odbc->stmt)
        SQLFreeHandle(SQL_HANDLE_STMT, odbc->stmt);
    odbc->stmt = NULL;
    return true;
}

static void disconnect(struct rows *rows)
{
    struct odbc *odbc = rows->self;
    abandon(rows);
    if (odbc->dbc) {
        SQLDisconnect(odbc->dbc);
        SQLFreeHandle(SQL_HANDLE_DBC, odbc->dbc);
    }
    if (odbc->env)
        SQLFreeHandle(SQL_HANDLE_ENV, odbc->env);
    odbc->dbc = odbc->env = NULL;
}

static bool bind_param(struct rows *rows, size_t at, const struct rows_param *param,
                       struct bound *bound)
{
    const struct odbc *odbc = rows->self;
    bool binary = param->type == ROWS_BINARY;
    bool is_time = param->type == ROWS_TIMESTAMP || param->type == ROWS_INSTANT;
    if (binary)
        base64_decode(param->text, &bound->bytes);
    else if (param->type == ROWS_BOOL)
        buf_add_char(&bound->bytes, str_is(param->text, "true") ? '1' : '0');
    else
        buf_add(&bound->bytes, param->text);
    /* SQL Server reads only ISO 8601 the same in every language; the others do not read it. */
    if (is_time && rows->dialect != ROWS_SQLSERVER && bound->bytes.len > 10) {
        bound->bytes.ptr[10] = ' ';
        bound->bytes.len -= bound->bytes.ptr[bound->bytes.len - 1] == 'Z';
    }
    size_t len = bound->bytes.len;
    bool is_long = len > SQLSERVER_SHORT_VALUE;
    SQLSMALLINT type = binary ? SQL_VARBINARY : SQL_VARCHAR;
    if (param->type == ROWS_TEXT && rows->dialect == ROWS_SQLSERVER)
        type = is_long ? SQL_WLONGVARCHAR : SQL_WVARCHAR;
    bound->length = param->text.ptr ? (SQLLEN)len : SQL_NULL_DATA;
    buf_text(&bound->bytes);
    return SQL_SUCCEEDED(SQLBindParameter(odbc->stmt, (SQLUSMALLINT)(at + 1), SQL_PARAM_INPUT,
                                          binary ? SQL_C_BINARY : SQL_C_CHAR, type,
                                          is_long ? len : SQLSERVER_SHORT_VALUE, 0,
                                          bound->bytes.ptr, (SQLLEN)len, &bound->length));
}

static void set_executing(struct odbc *odbc, bool executing)
{
    pthread_mutex_lock(&odbc->lock);
    odbc->executing = executing;
    pthread_mutex_unlock(&odbc->lock);
}

static int execute(struct rows *rows, const char *sql, const struct rows_param *params,
                   size_t count, struct escrow_err *err)
{
    struct odbc *odbc = rows->self;
    abandon(rows);
    if (!SQL_SUCCEEDED(SQLAllocHandle(SQL_HANDLE_STMT, odbc->dbc, &odbc->stmt)))
        return refuse(rows, SQL_HANDLE_DBC, odbc->dbc, err);
    /* MySQL's limit would also count the time for which the reader lets a stream wait. */
    if (rows->dialect != ROWS_MYSQL)
        SQLSetStmtAttr(odbc->stmt, SQL_ATTR_QUERY_TIMEOUT, number((uintptr_t)timeout_s(rows)), 0);
    struct bound *bound = mem_zalloc(count + 1, sizeof *bound);
    bool fine = true;
    for (size_t i = 0; fine && i < count; i++)
        fine = bind_param(rows, i, &params[i], &bound[i]);
    set_executing(odbc, true);
    if (fine && !rows->cancelled) {
        SQLRETURN status = SQLExecDirect(odbc->stmt, (SQLCHAR *)sql, SQL_NTS);
        fine = SQL_SUCCEEDED(status) || status == SQL_NO_DATA;
    }
    set_executing(odbc, false);
    int result = fine && !rows->cancelled ? 0 : refuse(rows, SQL_HANDLE_STMT, odbc->stmt, err);
    SQLFreeStmt(odbc->stmt, SQL_RESET_PARAMS);
    for (size_t i = 0; i < count; i++)
        buf_free(&bound[i].bytes);
    free(bound);
    return result;
}

static int connect_to(struct rows *rows, struct escrow_err *err)
{
    struct odbc *odbc = rows->self;
    if (!SQL_SUCCEEDED(SQLAllocHandle(SQL_HANDLE_ENV, NULL, &odbc->env)) ||
        !SQL_SUCCEEDED(SQLSetEnvAttr(odbc->env, SQL_ATTR_ODBC_VERSION, number(SQL_OV_ODBC3), 0)) ||
        !SQL_SUCCEEDED(SQLAllocHandle(SQL_HANDLE_DBC, odbc->env, &odbc->dbc)))
        return err_set(err, "the ODBC driver manager did not start");
    int64_t login_s =
        clock_earlier(rows->timeout_ms ? timeout_s(rows) : CLOCK_NEVER, CONNECT_TIMEOUT_S);
    SQLSetConnectAttr(odbc->dbc, SQL_ATTR_LOGIN_TIMEOUT, number((uintptr_t)login_s), 0);
    struct buf text = {0};
    url_add_odbc(&rows->url, &text);
    SQLRETURN status = SQLDriverConnect(odbc->dbc, NULL, (SQLCHAR *)buf_text(&text), SQL_NTS, NULL,
                                        0, NULL, SQL_DRIVER_NOPROMPT);
    buf_free(&text);
    if (!SQL_SUCCEEDED(status))
        return refuse(rows, SQL_HANDLE_DBC, odbc->dbc, err);

    char product[128] = "";
    SQLGetInfo(odbc->dbc, SQL_DBMS_NAME, product, sizeof product, NULL);
    rows->dialect = ROWS_STANDARD;
    if (strcasestr(product, "mariadb") || strcasestr(product, "mysql")) {
        rows->dialect = ROWS_MYSQL;
        /* In local time, a TIMESTAMP is ambiguous for an hour every autumn. */
        return execute(rows,
                       "SET time_zone = '+00:00', character_set_client = utf8mb4, "
                       "character_set_connection = utf8mb4, character_set_results = utf8mb4, "
                       "net_write_timeout = 3600, sql_select_limit = 18446744073709551615",
                       NULL, 0, err);
    }
    if (strcasestr(product, "sql server")) {
        rows->dialect = ROWS_SQLSERVER;
        /* Otherwise long values are cut short without a word. */
        return execute(rows, "SET TEXTSIZE 2147483647", NULL, 0, err);
    }
    return 0;
}

static enum rows_type type_of(const struct rows *rows, SQLSMALLINT type, const char *type_name)
{
    switch (type) {
    case SQL_TINYINT:
    case SQL_SMALLINT:
    case SQL_INTEGER:
    case SQL_BIGINT:
        return ROWS_INTEGER;
    case SQL_NUMERIC:
    case SQL_DECIMAL:
        return ROWS_DECIMAL;
    case SQL_REAL:
    case SQL_FLOAT:
    case SQL_DOUBLE:
        return ROWS_FLOAT;
    case SQL_BIT:
        return ROWS_BOOL;
    case SQL_TYPE_DATE:
        return ROWS_DATE;
    case SQL_TYPE_TIMESTAMP:
        return rows->dialect == ROWS_MYSQL && !strcasecmp(type_name, "timestamp") ? ROWS_INSTANT
                                                                                  : ROWS_TIMESTAMP;
    case SQLSERVER_DATETIMEOFFSET:
        return ROWS_INSTANT;
    case SQL_BINARY:
    case SQL_VARBINARY:
    case SQL_LONGVARBINARY:
        return strcasecmp(type_name, "json") ? ROWS_BINARY : ROWS_JSON;
    default:
        return strcasecmp(type_name, "json") ? ROWS_TEXT : ROWS_JSON;
    }
}

/*
 * Each SQLGetData() of MariaDB's driver visits every column, so short values come with the fetch.
 * Other drivers may not let bound and unbound columns mix.
 */
static void bind_if_short(struct rows *rows, size_t at, SQLULEN size)
{
    struct odbc *odbc = rows->self;
    enum rows_type type = rows->columns[at].type;
    struct buf *raw = &rows->cells[at].raw;
    odbc->lengths[at] = NOT_BOUND;
    if (rows->dialect != ROWS_MYSQL || size > LONGEST_BOUND || type == ROWS_BINARY ||
        type == ROWS_BOOL || rows->cells[at].how == SQL_REAL)
        return;
    raw->len = 0;
    /* The driver rounds a double to fit, without a word. */
    buf_reserve(raw, type == ROWS_FLOAT ? FIRST_PART_BYTES + 1 : 4 * size + 64);
    if (SQL_SUCCEEDED(SQLBindCol(odbc->stmt, (SQLUSMALLINT)(at + 1), SQL_C_CHAR, raw->ptr,
                                 (SQLLEN)raw->cap, &odbc->lengths[at])))
        odbc->lengths[at] = 0;
}

static int query(struct rows *rows, const char *sql, const struct rows_param *params, size_t count,
                 struct escrow_err *err)
{
    struct odbc *odbc = rows->self;
    SQLSMALLINT columns = 0;
    if (execute(rows, sql, params, count, err) < 0)
        return -1;
    if (!SQL_SUCCEEDED(SQLNumResultCols(odbc->stmt, &columns)))
        return refuse(rows, SQL_HANDLE_STMT, odbc->stmt, err);
    if (columns <= 0)
        return err_set(err, "the statement is not a query");
    driver_set_columns(rows, (size_t)columns);
    odbc->lengths = mem_resize(odbc->lengths, (size_t)columns, sizeof *odbc->lengths);
    for (size_t i = 0; i < rows->column_count; i++) {
        char name[LONGEST_NAME] = "", type_name[64] = "";
        SQLUSMALLINT column = (SQLUSMALLINT)(i + 1);
        SQLSMALLINT type, len, digits, nullable;
        SQLULEN size;
        if (!SQL_SUCCEEDED(SQLDescribeCol(odbc->stmt, column, (SQLCHAR *)name, sizeof name, &len,
                                          &type, &size, &digits, &nullable)))
            return refuse(rows, SQL_HANDLE_STMT, odbc->stmt, err);
        SQLColAttribute(odbc->stmt, column, SQL_DESC_TYPE_NAME, type_name, sizeof type_name, &len,
                        NULL);
        rows->columns[i] =
            (struct rows_column){mem_text(str_of(name)), type_of(rows, type, type_name)};
        rows->cells[i].how = type;
        bind_if_short(rows, i, size);
    }
    return 0;
}

/* As text, MariaDB's driver would keep only six digits of a 32-bit float. */
static int read_real(struct rows *rows, size_t at, struct escrow_err *err)
{
    const struct odbc *odbc = rows->self;
    struct driver_cell *cell = &rows->cells[at];
    float value = 0;
    SQLLEN len = 0;
    if (!SQL_SUCCEEDED(SQLGetData(odbc->stmt, (SQLUSMALLINT)(at + 1), SQL_C_FLOAT, &value,
                                  sizeof value, &len)))
        return refuse(rows, SQL_HANDLE_STMT, odbc->stmt, err);
    cell->raw.len = 0;
    char *to = buf_reserve(&cell->raw, REAL_BYTES);
    cell->raw.len = real_text(value, true, REAL_PLAIN, to);
    cell->text = len == SQL_NULL_DATA ? STR_ABSENT : buf_str(&cell->raw);
    return 0;
}

/* A long value comes in parts. */
static int read_cell(struct rows *rows, size_t at, struct escrow_err *err)
{
    const struct odbc *odbc = rows->self;
    struct driver_cell *cell = &rows->cells[at];
    enum rows_type type = rows->columns[at].type;
    bool binary = type == ROWS_BINARY;
    cell->raw.len = 0;
    for (size_t wanted = FIRST_PART_BYTES;;) {
        char *to = buf_reserve(&cell->raw, wanted + 1);
        size_t room = cell->raw.cap - cell->raw.len - 1;
        SQLLEN left = 0;
        SQLRETURN status =
            SQLGetData(odbc->stmt, (SQLUSMALLINT)(at + 1), binary ? SQL_C_BINARY : SQL_C_CHAR, to,
                       (SQLLEN)(room + !binary), &left);
        if (status == SQL_NO_DATA)
            break;
        if (!SQL_SUCCEEDED(status))
            return refuse(rows, SQL_HANDLE_STMT, odbc->stmt, err);
        if (left == SQL_NULL_DATA) {
            cell->text = STR_ABSENT;
            return 0;
        }
        if (left != SQL_NO_TOTAL && (size_t)left <= room) {
            cell->raw.len += (size_t)left;
            break;
        }
        /* A driver that converts text ends a part early rather than split a character. */
        size_t got = room;
        if (!binary && rows->dialect != ROWS_MYSQL)
            got = room - 4 + strnlen(to + room - 4, 4);
        cell->raw.len += got;
        wanted = left == SQL_NO_TOTAL ? cell->raw.len : (size_t)left - got + 8;
    }
    if (binary) {
        cell->scratch.len = 0;
        base64_encode(buf_str(&cell->raw), &cell->scratch);
    }
    cell->text =
        binary ? buf_str(&cell->scratch) : value_text(type, buf_str(&cell->raw), &cell->scratch);
    return 0;
}

static int read_bound(struct rows *rows, size_t at, struct escrow_err *err)
{
    struct odbc *odbc = rows->self;
    struct driver_cell *cell = &rows->cells[at];
    SQLLEN len = odbc->lengths[at];
    if (len == SQL_NULL_DATA) {
        cell->text = STR_ABSENT;
    } else if (len >= 0 && (size_t)len < cell->raw.cap) {
        cell->text =
            value_text(rows->columns[at].type, (str){cell->raw.ptr, (size_t)len}, &cell->scratch);
    } else {
        /* The column's declared size was wrong. Its buffer is about to move. */
        SQLBindCol(odbc->stmt, (SQLUSMALLINT)(at + 1), SQL_C_CHAR, NULL, 0, NULL);
        odbc->lengths[at] = NOT_BOUND;
        return read_cell(rows, at, err);
    }
    return 0;
}

static int next(struct rows *rows, struct escrow_err *err)
{
    const struct odbc *odbc = rows->self;
    SQLRETURN status = SQLFetch(odbc->stmt);
    /* SQL Server reports an error in mid-result only to whoever asks for more. */
    if (status == SQL_NO_DATA && rows->dialect == ROWS_SQLSERVER &&
        SQLMoreResults(odbc->stmt) == SQL_ERROR)
        status = SQL_ERROR;
    if (status == SQL_NO_DATA) {
        abandon(rows);
        return 0;
    }
    if (!SQL_SUCCEEDED(status))
        return refuse(rows, SQL_HANDLE_STMT, odbc->stmt, err);
    for (size_t i = 0; i < rows->column_count; i++)
        if ((odbc->lengths[i] != NOT_BOUND    ? read_bound
             : rows->cells[i].how == SQL_REAL ? read_real
                                              : read_cell)(rows, i, err) < 0)
            return -1;
    return 1;
}

const struct driver driver_odbc = {create, destroy, connect_to, disconnect,
                                   query,  next,    abandon,    cancel};
