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
#include "base/table.h"
#include "source/sql/driver.h"
#include "source/sql/value.h"

enum {
    CONNECT_TIMEOUT_S = 15,
    SQLSERVER_DATETIMEOFFSET = -155,
    SQLSERVER_SHORT_VALUE = 4000, /* a longer parameter must be declared as a long one */
    FIRST_PART_BYTES = 512,
    LONGEST_NAME = 1024,
    LONGEST_BOUND = 255, /* characters */
    LONGEST_VECTOR_BYTES = 65532,
    DECLARATIONS_LAST_MS = 10000,
};

#define NOT_BOUND ((SQLLEN) - 100)

/* How a column of the running statement is read. */
struct reading {
    SQLLEN length; /* of its value, or NOT_BOUND */
    bool converts;
    struct column_type conversion;
};

/* A MySQL table's SET, VECTOR and TINYINT(1) columns, which the driver does not tell from others.
 */
struct declarations {
    char *database, *table;
    int64_t read_at_ms;
    struct buf columns; /* names and types in turn, each terminated */
};

struct odbc {
    SQLHENV env;
    SQLHDBC dbc;
    SQLHSTMT stmt;
    pthread_mutex_t lock; /* guards `executing`, and so keeps `stmt` alive for cancel() */
    bool executing;
    struct reading *readings;
    struct table tables;           /* of declarations */
    struct declarations *outdated; /* one that the running statement needs, or NULL */
};

/* A parameter's bytes, which the driver reads as the statement runs. */
struct bound {
    struct buf bytes;
    SQLLEN length;
    bool is_wide; /* SQL Server's nvarchar */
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
    struct declarations *known;
    for (size_t at = 0; (known = table_next(&odbc->tables, &at));) {
        free(known->database);
        free(known->table);
        buf_free(&known->columns);
        free(known);
    }
    table_free(&odbc->tables);
    free(odbc->readings);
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
    if (bound->is_wide)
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
                   struct bound *bound, size_t count, struct escrow_err *err)
{
    struct odbc *odbc = rows->self;
    abandon(rows);
    if (!SQL_SUCCEEDED(SQLAllocHandle(SQL_HANDLE_STMT, odbc->dbc, &odbc->stmt)))
        return refuse(rows, SQL_HANDLE_DBC, odbc->dbc, err);
    /* MySQL's limit would also count the time for which the reader lets a stream wait. */
    if (rows->dialect != ROWS_MYSQL)
        SQLSetStmtAttr(odbc->stmt, SQL_ATTR_QUERY_TIMEOUT, number((uintptr_t)timeout_s(rows)), 0);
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
    return result;
}

/* Reads a short value of the current row as text. False for NULL. */
static bool read_text(const struct odbc *odbc, SQLUSMALLINT column, char text_out[LONGEST_NAME])
{
    SQLLEN len = 0;
    return SQL_SUCCEEDED(
               SQLGetData(odbc->stmt, column, SQL_C_CHAR, text_out, LONGEST_NAME, &len)) &&
           len != SQL_NULL_DATA;
}

static int check_tls(struct rows *rows, struct escrow_err *err)
{
    const struct odbc *odbc = rows->self;
    char cipher[LONGEST_NAME] = "";
    if (execute(rows, "SHOW SESSION STATUS LIKE 'Ssl_cipher'", NULL, NULL, 0, err) < 0)
        return -1;
    if (SQL_SUCCEEDED(SQLFetch(odbc->stmt)) && read_text(odbc, 2, cipher) && *cipher)
        return 0;
    return err_set(err, "the URL asks for TLS, and the server does not offer it; give the server a "
                        "certificate");
}

static int connect_to(struct rows *rows, struct escrow_err *err)
{
    struct odbc *odbc = rows->self;
    if (!SQL_SUCCEEDED(SQLAllocHandle(SQL_HANDLE_ENV, NULL, &odbc->env)) ||
        !SQL_SUCCEEDED(SQLSetEnvAttr(odbc->env, SQL_ATTR_ODBC_VERSION, number(SQL_OV_ODBC3), 0)) ||
        !SQL_SUCCEEDED(SQLAllocHandle(SQL_HANDLE_DBC, odbc->env, &odbc->dbc)))
        return err_set(err, "the ODBC driver manager did not start");
    int64_t login_s = min_i64(rows->timeout_ms ? timeout_s(rows) : CLOCK_NEVER, CONNECT_TIMEOUT_S);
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
        if (rows->url.needs_tls && check_tls(rows, err) < 0)
            return -1;
        /* In local time, a TIMESTAMP is ambiguous for an hour every autumn. */
        return execute(rows,
                       "SET time_zone = '+00:00', character_set_client = utf8mb4, "
                       "character_set_connection = utf8mb4, character_set_results = utf8mb4, "
                       "net_write_timeout = 3600, sql_select_limit = 18446744073709551615",
                       NULL, NULL, 0, err);
    }
    if (strcasestr(product, "sql server")) {
        rows->dialect = ROWS_SQLSERVER;
        /* Otherwise long values are cut short without a word. */
        return execute(rows, "SET TEXTSIZE 2147483647", NULL, NULL, 0, err);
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
    odbc->readings[at].length = NOT_BOUND;
    if (rows->dialect != ROWS_MYSQL || size > LONGEST_BOUND || type == ROWS_BINARY ||
        type == ROWS_BOOL || rows->cells[at].how == SQL_REAL || odbc->readings[at].converts)
        return;
    raw->len = 0;
    /* The driver rounds a double to fit, without a word. */
    buf_reserve(raw, type == ROWS_FLOAT ? FIRST_PART_BYTES + 1 : 4 * size + 64);
    if (SQL_SUCCEEDED(SQLBindCol(odbc->stmt, (SQLUSMALLINT)(at + 1), SQL_C_CHAR, raw->ptr,
                                 (SQLLEN)raw->cap, &odbc->readings[at].length)))
        odbc->readings[at].length = 0;
}

static void read_attribute(const struct odbc *odbc, size_t at, SQLUSMALLINT which,
                           char text_out[LONGEST_NAME])
{
    SQLSMALLINT len;
    *text_out = '\0';
    SQLColAttribute(odbc->stmt, (SQLUSMALLINT)(at + 1), which, text_out, LONGEST_NAME, &len, NULL);
}

static int read_declarations(struct rows *rows, struct declarations *known, struct escrow_err *err)
{
    const struct odbc *odbc = rows->self;
    const struct rows_param names[] = {{ROWS_TEXT, str_of(known->database)},
                                       {ROWS_TEXT, str_of(known->table)}};
    struct bound bound[COUNT_OF(names)] = {0};
    if (execute(rows,
                "SELECT column_name, LEFT(column_type, 16) FROM information_schema.columns "
                "WHERE table_schema = ? AND table_name = ? AND "
                "(data_type IN ('set', 'vector') OR column_type LIKE 'tinyint(1)%')",
                names, bound, COUNT_OF(names), err) < 0)
        return -1;
    SQLRETURN status;
    known->columns.len = 0;
    while (SQL_SUCCEEDED(status = SQLFetch(odbc->stmt)))
        for (SQLUSMALLINT column = 1; column <= 2; column++) {
            char text[LONGEST_NAME] = "";
            read_text(odbc, column, text);
            buf_add(&known->columns, (str){text, strlen(text) + 1});
        }
    if (status != SQL_NO_DATA)
        return refuse(rows, SQL_HANDLE_STMT, odbc->stmt, err);
    known->read_at_ms = clock_now_ms();
    return 0;
}

/* The declared type of the table's column that a column of the result is, or "". */
static const char *declared_type(struct odbc *odbc, size_t at, int64_t oldest_ms)
{
    char database[LONGEST_NAME], table[LONGEST_NAME], column[LONGEST_NAME];
    read_attribute(odbc, at, SQL_DESC_CATALOG_NAME, database);
    read_attribute(odbc, at, SQL_DESC_BASE_TABLE_NAME, table);
    read_attribute(odbc, at, SQL_DESC_BASE_COLUMN_NAME, column);
    if (!*database || !*table)
        return "";
    struct hash key = hash_pair(str_of(table), hash_of(str_of(database), 0).lo);
    struct declarations *known = table_get(&odbc->tables, key);
    if (!known) {
        known = mem_alloc(sizeof *known);
        *known = (struct declarations){
            mem_text(str_of(database)), mem_text(str_of(table)), INT64_MIN, {0}};
        table_put(&odbc->tables, key, known);
    }
    if (known->read_at_ms < oldest_ms)
        odbc->outdated = known;
    for (str rest = buf_str(&known->columns); rest.len;) {
        const char *name = str_cut(&rest, '\0').ptr, *type = str_cut(&rest, '\0').ptr;
        if (!strcasecmp(name, column))
            return type;
    }
    return "";
}

/*
 * A value that is converted cannot be given back to the server, so it is JSON, which no key may be.
 * The driver has no type for MySQL's JSON and VECTOR.
 */
static void describe_mysql(struct rows *rows, size_t at, const char *type_name, SQLULEN size,
                           int64_t oldest_ms)
{
    struct odbc *odbc = rows->self;
    int type = rows->cells[at].how;
    struct column_type *conversion = &odbc->readings[at].conversion;
    if (type == SQL_UNKNOWN_TYPE) {
        conversion->kind = size > LONGEST_VECTOR_BYTES ? COLUMN_JSON : COLUMN_VECTOR;
    } else if (!strcasecmp(type_name, "geometry")) {
        conversion->kind = COLUMN_SRID_WKB;
    } else if (type == SQL_BINARY && !strcasecmp(type_name, "bit")) {
        conversion->kind = COLUMN_BIT_BYTES;
    } else if (type == SQL_TINYINT && rows->url.tiny_is_bool) {
        if (*declared_type(odbc, at, oldest_ms))
            conversion->kind = COLUMN_BOOL;
    } else if (type == SQL_CHAR || type == SQL_VARBINARY) {
        column_type_mysql(str_of(declared_type(odbc, at, oldest_ms)), conversion);
    }
    if ((odbc->readings[at].converts = conversion->kind != COLUMN_TEXT))
        rows->columns[at].type = conversion->kind == COLUMN_BOOL ? ROWS_BOOL : ROWS_JSON;
}

static int describe(struct rows *rows, int64_t oldest_ms, struct escrow_err *err)
{
    struct odbc *odbc = rows->self;
    SQLSMALLINT columns = 0;
    if (!SQL_SUCCEEDED(SQLNumResultCols(odbc->stmt, &columns)))
        return refuse(rows, SQL_HANDLE_STMT, odbc->stmt, err);
    if (columns <= 0)
        return err_set(err, "the statement is not a query");
    driver_set_columns(rows, (size_t)columns);
    odbc->readings = mem_resize(odbc->readings, (size_t)columns, sizeof *odbc->readings);
    odbc->outdated = NULL;
    for (size_t i = 0; i < rows->column_count; i++) {
        char name[LONGEST_NAME] = "", type_name[LONGEST_NAME];
        SQLSMALLINT type, len, digits, nullable;
        SQLULEN size;
        if (!SQL_SUCCEEDED(SQLDescribeCol(odbc->stmt, (SQLUSMALLINT)(i + 1), (SQLCHAR *)name,
                                          sizeof name, &len, &type, &size, &digits, &nullable)))
            return refuse(rows, SQL_HANDLE_STMT, odbc->stmt, err);
        read_attribute(odbc, i, SQL_DESC_TYPE_NAME, type_name);
        rows->columns[i] =
            (struct rows_column){mem_text(str_of(name)), type_of(rows, type, type_name)};
        rows->cells[i].how = type;
        odbc->readings[i] = (struct reading){0};
        if (rows->dialect == ROWS_MYSQL)
            describe_mysql(rows, i, type_name, size, oldest_ms);
        bind_if_short(rows, i, size);
    }
    return 0;
}

/* The driver gives NULL for MySQL's VECTOR, so a statement that has one is run again, with a cast.
 */
static int cast_vectors(struct rows *rows, const char *sql, const struct rows_param *params,
                        struct bound *bound, size_t count, struct escrow_err *err)
{
    struct odbc *odbc = rows->self;
    struct buf outer = {0};
    bool has_vector = false;
    for (size_t i = 0; i < rows->column_count; i++) {
        bool is_vector = rows->cells[i].how == SQL_UNKNOWN_TYPE &&
                         odbc->readings[i].conversion.kind == COLUMN_VECTOR;
        has_vector |= is_vector;
        buf_printf(&outer, "%s%s", i ? ", " : "SELECT ", is_vector ? "CAST(" : "");
        rows_add_name(rows, &outer, str_of(rows->columns[i].name));
        buf_add(&outer, is_vector ? STR(" AS BINARY)") : STR(""));
    }
    /* MySQL keeps the order of a derived table that stands alone. */
    buf_printf(&outer, " FROM (%s) v", sql);
    int result = has_vector ? execute(rows, buf_text(&outer), params, bound, count, err) : 0;
    for (size_t i = 0; has_vector && i < rows->column_count; i++)
        odbc->readings[i].length = NOT_BOUND;
    buf_free(&outer);
    return result;
}

/* Whether the result's column with this name in brackets is a char or a varchar. */
static bool is_narrow(const struct rows *rows, str quoted)
{
    struct buf name = {0};
    bool found = false;
    for (size_t i = 0; !found && i < rows->column_count; i++, name.len = 0) {
        rows_add_name(rows, &name, str_of(rows->columns[i].name));
        found = name.len == quoted.len && !strncasecmp(name.ptr, quoted.ptr, name.len) &&
                (rows->cells[i].how == SQL_CHAR || rows->cells[i].how == SQL_VARCHAR);
    }
    buf_free(&name);
    return found;
}

/*
 * SQL Server compares a varchar with an nvarchar by other rules than it sorts varchars by, so pages
 * would skip rows. ASCII goes as a varchar, which fits both kinds of column. Other text goes as an
 * nvarchar, until the result shows that the column before its marker is narrow. True if one was.
 */
static bool narrow_params(const struct rows *rows, const char *sql, struct bound *bound,
                          size_t count)
{
    bool narrowed = false;
    /* A user's statement, in which a ? may be text, comes before the markers of keys. */
    for (str before = str_of(sql); count-- > 0;) {
        const char *marker = memrchr(before.ptr, '?', before.len);
        before.len = marker ? (size_t)(marker - sql) : 0;
        if (!bound[count].is_wide)
            continue;
        const char *close = memrchr(sql, ']', before.len), *open = close;
        while (open && open > sql && (open[0] != '[' || open[-1] != '.'))
            open--;
        if (open && is_narrow(rows, (str){open, (size_t)(close + 1 - open)})) {
            bound[count].is_wide = false;
            narrowed = true;
        }
    }
    return narrowed;
}

/* Runs the statement again whenever its result shows that it should have been run otherwise. */
static int run(struct rows *rows, const char *sql, const struct rows_param *params,
               struct bound *bound, size_t count, struct escrow_err *err)
{
    struct odbc *odbc = rows->self;
    int64_t oldest_ms = clock_now_ms() - DECLARATIONS_LAST_MS;
    struct declarations *known;
    for (size_t at = 0; (known = table_next(&odbc->tables, &at));)
        if (known->read_at_ms < oldest_ms && read_declarations(rows, known, err) < 0)
            return -1;
    do {
        if (execute(rows, sql, params, bound, count, err) < 0 ||
            describe(rows, oldest_ms, err) < 0 ||
            (odbc->outdated && read_declarations(rows, odbc->outdated, err) < 0))
            return -1;
    } while (odbc->outdated ||
             (rows->dialect == ROWS_SQLSERVER && narrow_params(rows, sql, bound, count)));
    return rows->dialect == ROWS_MYSQL ? cast_vectors(rows, sql, params, bound, count, err) : 0;
}

static int query(struct rows *rows, const char *sql, const struct rows_param *params, size_t count,
                 struct escrow_err *err)
{
    struct bound *bound = mem_zalloc(count + 1, sizeof *bound);
    for (size_t i = 0; i < count; i++)
        bound[i].is_wide =
            rows->dialect == ROWS_SQLSERVER && params[i].type == ROWS_TEXT &&
            (!str_is_ascii(params[i].text) || params[i].text.len > SQLSERVER_SHORT_VALUE);
    int result = run(rows, sql, params, bound, count, err);
    free(bound);
    return result;
}

static str text_of(const struct rows *rows, size_t at, str raw)
{
    const struct reading *reading = &((const struct odbc *)rows->self)->readings[at];
    struct driver_cell *cell = &rows->cells[at];
    if (reading->converts)
        return value_json(reading->conversion, raw, &cell->scratch);
    if (rows->dialect == ROWS_MYSQL && cell->how == SQL_TYPE_TIME)
        return value_time(raw, &cell->scratch);
    if (rows->columns[at].type != ROWS_BINARY)
        return value_text(rows->columns[at].type, raw, &cell->scratch);
    cell->scratch.len = 0;
    base64_encode(raw, &cell->scratch);
    return buf_str(&cell->scratch);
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
    bool binary =
        rows->columns[at].type == ROWS_BINARY || odbc->readings[at].conversion.kind >= COLUMN_BYTES;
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
    cell->text = text_of(rows, at, buf_str(&cell->raw));
    return 0;
}

static int read_bound(struct rows *rows, size_t at, struct escrow_err *err)
{
    struct odbc *odbc = rows->self;
    struct driver_cell *cell = &rows->cells[at];
    SQLLEN len = odbc->readings[at].length;
    if (len == SQL_NULL_DATA) {
        cell->text = STR_ABSENT;
    } else if (len >= 0 && (size_t)len < cell->raw.cap) {
        cell->text = text_of(rows, at, (str){cell->raw.ptr, (size_t)len});
    } else {
        /* The column's declared size was wrong. Its buffer is about to move. */
        SQLBindCol(odbc->stmt, (SQLUSMALLINT)(at + 1), SQL_C_CHAR, NULL, 0, NULL);
        odbc->readings[at].length = NOT_BOUND;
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
        if ((odbc->readings[i].length != NOT_BOUND ? read_bound
             : rows->cells[i].how == SQL_REAL      ? read_real
                                                   : read_cell)(rows, i, err) < 0)
            return -1;
    return 1;
}

const struct driver driver_odbc = {create, destroy, connect_to, disconnect,
                                   query,  next,    abandon,    cancel};
