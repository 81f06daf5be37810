#include "source/sql/join/slot.h"

#include <inttypes.h>

#include <unistd.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "source/sql/join/needs.h"
#include "source/sql/join/pgoutput.h"
#include "source/sql/plan.h"
#include "source/sql/replication.h"

enum {
    WAIT_MS = 100,
    FULL_WAIT_MS = 5,
    REPLY_MS = 1000,
    SILENCE_MS = 60000,
    LOOK_MS = 10000, /* between looks at a database that is changing */
    BATCH_BYTES = 64 << 10,
};

/* One that has lost its WAL can only be dropped. */
static const char drop_lost[] =
    "SELECT pg_drop_replication_slot(slot_name)::text FROM pg_catalog.pg_replication_slots "
    "WHERE slot_name = $1 AND wal_status = 'lost' AND database = current_database() AND plugin = "
    "'pgoutput'";
static const char create_absent[] =
    "SELECT pg_create_logical_replication_slot($1::text, 'pgoutput')::text "
    "WHERE NOT EXISTS (SELECT FROM pg_catalog.pg_replication_slots WHERE slot_name = $1::text)";
static const char held_query[] =
    "SELECT (CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() "
    "END - restart_lsn)::int8 "
    "FROM pg_catalog.pg_replication_slots WHERE slot_name = $1";

struct session {
    const struct feed *feed;
    const struct conf_changes *conf;
    struct rows *side, *stream;
    struct pgoutput pgoutput;
    struct dirty_rows rows;
    struct buf message;
    int64_t heard_ms, replied_ms, looked_ms;
    uint64_t looked_at; /* what it had heard by then */
};

/* Gives the first value, as a number. */
static int ask(struct session *session, const char *query, int64_t *value_out,
               struct escrow_err *err)
{
    int more = rows_query(session->side, query,
                          &(struct rows_param){ROWS_TEXT, str_of(session->conf->slot)}, 1, err);
    while (more >= 0 && (more = rows_next(session->side, err)) > 0)
        if (value_out && rows_text(session->side, 0).ptr)
            *value_out = strtoll(rows_text(session->side, 0).ptr, NULL, 10);
    return more;
}

static struct rows *open_stream(const struct conf_sql *sql, struct escrow_err *err)
{
    struct rows_options options = rows_options_of(sql);
    options.replicates = true;
    struct rows *rows = rows_open(&options, err);
    if (rows && rows_connect(rows, err) < 0) {
        if (strstr(err->text, "walsender") || strstr(err->text, "WAL sender"))
            err_prepend(err, "the user needs ALTER ROLE ... REPLICATION");
        rows_close(&rows);
    }
    return rows;
}

int slot_check_right(const struct conf_sql *sql, struct escrow_err *err)
{
    struct rows *rows = open_stream(sql, err);
    int result = rows ? 0 : -1;
    rows_close(&rows);
    return result;
}

/* A table that is dropped and made anew leaves the publication without a word. */
static int look(struct session *session, struct escrow_err *err)
{
    int64_t bytes = 0;
    session->looked_ms = clock_now_ms();
    session->looked_at = session->pgoutput.heard;
    if (ask(session, held_query, &bytes, err) < 0)
        return -1;
    dirty_set_held_bytes(session->feed->dirty, bytes);
    return needs_check(session->side, session->conf, session->feed->depends, err);
}

/* A rebuild's twin reads every document at each start anyway, so its slot ends with its connection.
 */
static char *make_slot(struct session *session, struct escrow_err *err)
{
    const struct conf_flow *flow = session->feed->flow;
    if (!flow->original)
        return ask(session, drop_lost, NULL, err) < 0 || ask(session, create_absent, NULL, err) < 0
                   ? NULL
                   : mem_text(str_of(session->conf->slot));
    char *name = mem_printf("escrow_rebuild_%016" PRIx64,
                            hash_of(str_of(flow->name), (uint64_t)clock_now_ms()).lo);
    char *command =
        mem_printf("CREATE_REPLICATION_SLOT %s TEMPORARY LOGICAL pgoutput NOEXPORT_SNAPSHOT", name);
    if (replication_call(session->stream, command, err) < 0) {
        free(name);
        name = NULL;
    }
    free(command);
    return name;
}

static int start(struct session *session, struct escrow_err *err)
{
    const struct conf_sql *sql = session->feed->flow->sql;
    struct rows_options options = rows_options_of(sql);
    if (!(session->side = rows_open(&options, err)) || rows_connect(session->side, err) < 0 ||
        (rows_dialect(session->side) == ROWS_POSTGRES
             ? look(session, err)
             : needs_check(session->side, session->conf, session->feed->depends, err)) < 0 ||
        !(session->stream = open_stream(sql, err)))
        return -1;
    char *slot = make_slot(session, err);
    if (!slot)
        return -1;
    char *command = mem_printf(
        "START_REPLICATION SLOT \"%s\" LOGICAL 0/0 (proto_version '1', publication_names '\"%s\"')",
        slot, needs_publication(session->conf));
    int result = replication_start(session->stream, command, err);
    free(command);
    free(slot);
    session->heard_ms = clock_now_ms();
    return result;
}

static int reply(struct session *session, struct escrow_err *err)
{
    uint64_t heard = session->pgoutput.heard;
    session->replied_ms = clock_now_ms();
    session->message.len = 0;
    pgoutput_add_reply(heard, dirty_confirmed(session->feed->dirty, heard),
                       session->replied_ms - session->heard_ms > SILENCE_MS / 4, &session->message);
    return replication_write(session->stream, buf_str(&session->message), err);
}

/* Reads what has come. 1 if the server wants a reply. */
static int hear(struct session *session, struct escrow_err *err)
{
    int result = 0, wants_reply = 0;
    for (int64_t wait_ms = WAIT_MS; !wants_reply && session->rows.rows.len < BATCH_BYTES;
         wait_ms = 0) {
        if ((result = replication_read(session->stream, wait_ms, &session->message, err)) <= 0)
            break;
        session->heard_ms = clock_now_ms();
        wants_reply =
            pgoutput_take(&session->pgoutput, buf_str(&session->message), &session->rows, err);
        if (session->heard_ms - session->replied_ms > REPLY_MS)
            break;
    }
    if (result < 0 || wants_reply < 0)
        return -1;
    dirty_add(session->feed->dirty, &session->rows);
    return wants_reply;
}

static int step(struct session *session, struct escrow_err *err)
{
    bool is_full = dirty_is_full(session->feed->dirty);
    if (is_full) {
        usleep(FULL_WAIT_MS * 1000);
        session->heard_ms = clock_now_ms();
    }
    int wants_reply = is_full ? 0 : hear(session, err);
    int64_t now_ms = clock_now_ms();
    if (wants_reply < 0 ||
        ((wants_reply || now_ms - session->replied_ms >= REPLY_MS) && reply(session, err) < 0))
        return -1;
    if (now_ms - session->heard_ms > SILENCE_MS)
        return err_set(err, "the database has said nothing for %d s", SILENCE_MS / 1000);
    bool is_changing = is_full || session->pgoutput.heard != session->looked_at;
    return is_changing && now_ms - session->looked_ms >= LOOK_MS ? look(session, err) : 0;
}

int slot_listen(const struct feed *feed, const atomic_bool *stop, struct escrow_err *err)
{
    struct session session = {.feed = feed,
                              .conf = feed->flow->sql->changes,
                              .pgoutput.depends = feed->depends,
                              .rows.everything = true};
    int result = start(&session, err);
    if (result == 0)
        dirty_add(feed->dirty, &session.rows);
    while (result == 0 && !*stop)
        result = step(&session, err);
    if (result == 0)
        reply(&session, err);
    rows_close(&session.stream);
    rows_close(&session.side);
    pgoutput_clear(&session.pgoutput);
    dirty_rows_clear(&session.rows);
    buf_free(&session.message);
    return result < 0 ? err_wrap(err, "slot %s", session.conf->slot) : 0;
}
