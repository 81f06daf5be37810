#include "verify/against/database.h"

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "base/meter.h"
#include "source/kafka/client.h"
#include "source/sql/rows.h"
#include "json/span.h"

enum {
    LOOK_MS = 100
};

#define POSTGRES_KEY                                                                               \
    "SELECT a.attname FROM pg_index i JOIN pg_class c ON c.oid = i.indrelid JOIN pg_namespace n "  \
    "ON n.oid = c.relnamespace, unnest(i.indkey) WITH ORDINALITY k(number, place), pg_attribute "  \
    "a WHERE i.indisprimary AND a.attrelid = c.oid AND a.attnum = k.number AND k.place <= "        \
    "i.indnkeyatts AND n.nspname = $1 AND c.relname = $2 ORDER BY k.place"
#define MYSQL_KEY                                                                                  \
    "SELECT column_name FROM information_schema.statistics WHERE index_name = 'PRIMARY' AND "      \
    "table_schema = ? AND table_name = ? ORDER BY seq_in_index"

struct database {
    struct conf *conf; /* has the table's settings */
    struct conf_flow flow;
    struct reader *kafka;
    const char *topic;
    char *table, *lane;
    str space, name;     /* the table's two parts */
    bool has_list_keys;  /* as Maxwell's, Canal's and wal2json's are */
    struct buf id_start; /* where the topic has several tables, what this one's IDs have first */
    struct buf key;
    struct record record;
};

void database_close(struct database **database_inout)
{
    struct database *database = *database_inout;
    if (!database)
        return;
    reader_close(&database->kafka);
    if (database->conf)
        conf_free(&database->conf);
    buf_free(&database->id_start);
    buf_free(&database->key);
    free(database->table);
    free(database->lane);
    free(database);
    *database_inout = NULL;
}

/* Debezium's topics end with the schema and the table. */
static const char *last_two_parts(const char *topic)
{
    const char *dot = strrchr(topic, '.');
    dot = dot ? memrchr(topic, '.', (size_t)(dot - topic)) : NULL;
    return dot ? dot + 1 : NULL;
}

static int choose_table(struct database *database, const struct check *check,
                        struct escrow_err *err)
{
    const struct conf_flow *flow = check->flow;
    const struct reader *kafka = database->kafka;
    const char *only = json_string_value(json_object_get(flow->decoder, "table"));
    const char *table = check->options->query.table ? check->options->query.table : only;
    bool has_several = false;
    for (size_t i = 0; i < kafka->count; i++) {
        const char *topic = kafka->lanes[i].topic, *parts = last_two_parts(topic);
        has_several |= strcmp(topic, kafka->lanes[0].topic) != 0;
        if (table && parts && strcmp(parts, table) == 0)
            database->topic = topic;
    }
    if (!has_several && kafka->count)
        database->topic = kafka->lanes[0].topic;
    if (!table && database->topic && !database->has_list_keys)
        table = last_two_parts(database->topic);
    if (!table || !strchr(table, '.'))
        return err_set(err, "say which table to compare flow %s with: --table SCHEMA.TABLE",
                       flow->name);
    if (!database->topic || (only && strcmp(only, table) != 0))
        return err_set(err, "none of the topics that flow %s reads is plainly that of %s",
                       flow->name, table);
    database->table = mem_text(str_of(table));
    database->lane = kafka_lane_name(database->topic, 0);
    database->name = str_of(database->table);
    database->space = str_cut(&database->name, '.');
    return 0;
}

static json_t *names_in(const char *list)
{
    json_t *names = list ? json_array() : NULL;
    for (str rest = str_of(list); rest.len;)
        json_array_append_new(names, failure_json_text(str_trim(str_cut(&rest, ','))));
    return names;
}

static json_t *ask_primary_key(const struct database *database, const struct verify_query *query,
                               struct escrow_err *err)
{
    struct rows *rows =
        rows_open(&(struct rows_options){query->db, query->user, query->password, 0, false}, err);
    struct rows_param params[] = {{ROWS_TEXT, database->space}, {ROWS_TEXT, database->name}};
    json_t *names = json_array();
    int result = rows ? rows_connect(rows, err) : -1;
    bool is_postgres = !result && rows_dialect(rows) == ROWS_POSTGRES;
    if (is_postgres || (!result && rows_dialect(rows) == ROWS_MYSQL)) {
        result =
            rows_query(rows, is_postgres ? POSTGRES_KEY : MYSQL_KEY, params, COUNT_OF(params), err);
        while (result >= 0 && (result = rows_next(rows, err)) > 0)
            json_array_append_new(names, failure_json_text(rows_text(rows, 0)));
    }
    if (rows)
        rows_close(&rows);
    if (result >= 0 && json_array_size(names))
        return names;
    if (result >= 0)
        err_format(err,
                   "found no table %s with a primary key; check --table, or name the columns of "
                   "the events' keys with --key",
                   database->table);
    json_decref(names);
    return NULL;
}

static int describe_table(struct database *database, const struct check *check,
                          struct escrow_err *err)
{
    const struct verify_query *query = &check->options->query;
    json_t *key = query->key ? names_in(query->key)
                             : json_incref(json_object_get(check->flow->decoder, "key"));
    if (!key && !(key = ask_primary_key(database, query, err)))
        return -1;
    json_t *settings = json_pack(
        "{s:{s:[s]}, s:[{s:s, s:s, s:{s:s, s:s*, s:s*, s:s, s:s, s:o, s:o*}}]}", "elastic", "urls",
        "http://127.0.0.1:9200", "flows", "name", "table", "index", "table", "sql", "url",
        query->db, "user", query->user, "password", query->password, "table", database->table,
        "name", database->topic, "key", key, "columns", names_in(query->columns));
    if (!settings)
        return err_set(err, "a flag's value is not UTF-8");
    database->conf = conf_from_json(settings, err);
    json_decref(settings);
    return database->conf ? 0 : -1;
}

static void start_key(struct database *database)
{
    database->key.len = 0;
    buf_add_char(&database->key, '[');
    if (!database->id_start.ptr)
        return;
    span_quote(database->space, &database->key);
    buf_add_char(&database->key, ',');
    span_quote(database->name, &database->key);
}

static const struct record *with_list_key(void *arg, const struct record *record)
{
    struct database *database = arg;
    struct scan scan;
    start_key(database);
    scan_init(&scan, record->key);
    scan_enter(&scan, '{');
    for (str name; scan_member(&scan, &name);) {
        if (database->key.len > 1)
            buf_add_char(&database->key, ',');
        buf_add(&database->key, scan_value(&scan));
    }
    buf_add_char(&database->key, ']');
    database->record = *record;
    database->record.key = buf_str(&database->key);
    return &database->record;
}

static int name_table_in_ids(struct database *database, const struct conf_flow *flow,
                             struct escrow_err *err)
{
    if (flow->id_from != CONF_ID_KEY || flow->id_paths)
        return err_set(
            err, "the IDs of flow %s do not say which table they are of; set the decoder's `table`",
            flow->name);
    buf_reserve(&database->id_start, 1);
    start_key(database);
    buf_add_char(&database->key, ']');
    span_id(buf_str(&database->key), &database->id_start);
    buf_add_char(&database->id_start, ':');
    return 0;
}

int database_open(struct check *check, struct escrow_err *err)
{
    const struct conf_flow *flow = check->flow;
    struct database *database = check->database = mem_zalloc(1, sizeof *database);
    database->has_list_keys = strcmp(flow->format, "debezium") != 0;
    if (!(database->kafka = reader_open(flow, err)) || choose_table(database, check, err) < 0 ||
        (database->has_list_keys && !json_object_get(flow->decoder, "table") &&
         name_table_in_ids(database, flow, err) < 0) ||
        describe_table(database, check, err) < 0)
        return -1;
    struct map *map = map_open(check->options->conf, flow, err);
    if (!map)
        return -1;
    check->fingerprint = map_fingerprint(map);
    map_close(&map);
    struct conf_flow *own = &database->flow;
    *own = *flow;
    own->kafka = NULL;
    own->sql = database->conf->flows->sql;
    own->format = "json";
    own->key_format = NULL;
    own->decoder = own->registry = own->avro = NULL;
    check->flow = own;
    if (reread_open(&check->reread, check->options->conf, own, err) < 0)
        return -1;
    check->reread.adapt = database->has_list_keys ? with_list_key : NULL;
    check->reread.adapt_arg = database;
    return 0;
}

const char *database_whole_topic(const struct database *database)
{
    return database->id_start.len ? NULL : database->topic;
}

const char *database_lane(const struct database *database)
{
    return database->lane;
}

bool database_is_others(const struct database *database, str id, const char *acked_in)
{
    str start = buf_str(&database->id_start);
    if (acked_in && strncmp(acked_in, database->lane, strlen(database->topic) + 1) != 0)
        return true;
    return database->flow.id_prefix ? !memmem(id.ptr, id.len, start.ptr, start.len)
                                    : !str_starts(id, start);
}

static bool has_delivered(struct check *check, const struct reader_lane *lane, int64_t end)
{
    struct progress progress;
    progress_load(check->ledger, check->flow->name, lane->name, &progress);
    return strcmp(lane->topic, check->database->topic) != 0 ||
           max_i64(max_i64(lane->committed.offset, progress.next), lane->low) >= end;
}

int database_is_caught_up(struct check *check, int64_t patience_ms, struct escrow_err *err)
{
    struct reader *kafka = check->database->kafka;
    if (reader_refresh(kafka, err) < 0)
        return -1;
    size_t count = kafka->count, behind = 0;
    int64_t *ends = mem_zalloc(count, sizeof *ends), until_ms = clock_now_ms() + patience_ms;
    for (size_t i = 0; i < count; i++)
        ends[i] = kafka->lanes[i].high;
    int result = 0;
    while (!result && check_read_ledger(check, err) >= 0) {
        while (behind < count && has_delivered(check, &kafka->lanes[behind], ends[behind]))
            behind++;
        if (behind == count || clock_now_ms() >= until_ms) {
            free(ends);
            return behind == count;
        }
        result = meter_wait(LOOK_MS, err) < 0 ? -1 : reader_refresh(kafka, err);
    }
    free(ends);
    return -1;
}
