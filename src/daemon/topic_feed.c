/*
 * It keeps no position, since every document is read when it starts. An event does not say when
 * queries will see its change, so each marks its documents twice: at once, and after `overlap`.
 */
#include "daemon/topic_feed.h"

#include <sys/queue.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/log.h"
#include "base/mem.h"
#include "map/decode.h"
#include "source/reader.h"
#include "source/sql/join/needs.h"
#include "source/sql/plan.h"
#include "json/span.h"

enum {
    REST_MS = 100,
    WAIT_MS = 5,
    BATCH_BYTES = 64 << 10,
    MOST_ECHO_BYTES = 16 << 20, /* with more, the second look is at every document */
};

struct echo {
    STAILQ_ENTRY(echo) link;
    int64_t due_ms;
    struct dirty_rows rows;
};

struct session {
    const struct feed *feed;
    const atomic_bool *stop;
    struct escrow_err *err;
    struct conf_flow flow; /* as the reader and the decoder see it */
    json_t *columns;
    struct decoder *decoder;
    struct reader *reader;
    int64_t *next; /* by lane */
    size_t lane_count;
    struct dirty_rows rows;
    STAILQ_HEAD(, echo) echoes;
    size_t echo_bytes;
    int64_t everything_ms; /* when to mark that a second time; or 0 */
    struct failure failure;
    struct buf text;
    struct log_limit complaints;
};

/* As if its IDs were made of all the columns that matter: a change of one then gives the old row
 * too. */
static int open_decoder(struct session *session, const struct conf *conf,
                        const struct conf_flow *flow, const struct depends *depends)
{
    const struct conf_changes *changes = flow->sql->changes;
    session->columns = json_array();
    for (size_t i = 0; i < depends->count; i++)
        for (size_t j = 0; j < depends->items[i].columns.count; j++)
            json_array_append_new(session->columns,
                                  json_string(depends->items[i].columns.items[j]));
    session->flow = (struct conf_flow){
        .name = flow->name,
        .kafka = changes->kafka,
        .format = changes->format,
        .format_given = true,
        .decoder = changes->decoder,
        .registry = changes->registry,
        .avro = changes->registry,
        .id_from = CONF_ID_FIELD,
        .id_paths = session->columns,
    };
    session->decoder = decoder_open(conf, &session->flow, session->err);
    return session->decoder ? 0 : err_wrap(session->err, "sql.changes");
}

static void mark_everything(struct session *session, const struct record *record, const char *why)
{
    log_limited(&session->complaints,
                "flow %s: every document is read again, for %.*s[%d]@%lld: %s", session->flow.name,
                STR_ARG(record->topic), (int)record->partition, (long long)record->offset, why);
    session->rows.everything = true;
}

static void mark_row(struct session *session, const struct record *record,
                     const struct event *event, size_t number)
{
    const struct conf_strings *columns = &session->feed->depends->items[number].columns;
    pack_u32(&session->rows.rows, (uint32_t)number);
    for (size_t i = 0; i < columns->count; i++) {
        str name = str_of(columns->items[i]);
        str value = event->doc ? span_member(doc_text(event->doc), name) : STR_ABSENT;
        if (!value.ptr && event->json_key)
            value = span_member(event->key, name);
        if (!value.ptr)
            mark_everything(session, record, "the event lacks a column that `depends` names");
        session->text.len = 0;
        span_text(value, &session->text);
        pack_str(&session->rows.rows,
                 span_kind(value) > ESCROW_NULL ? buf_str(&session->text) : STR_ABSENT);
    }
}

static int pause_for(const struct session *session, int64_t wait_ms)
{
    usleep((useconds_t)wait_ms * 1000);
    return *session->stop ? err_set(session->err, "it was stopped") : 0;
}

static int hand_on(struct session *session)
{
    struct dirty *dirty = session->feed->dirty;
    int64_t now_ms = clock_now_ms(), due_ms = now_ms + session->feed->flow->sql->overlap_ms;
    if (session->rows.everything || session->echo_bytes > MOST_ECHO_BYTES) {
        session->everything_ms = due_ms;
    } else if (session->rows.rows.len) {
        struct echo *echo = mem_zalloc(1, sizeof *echo);
        echo->due_ms = due_ms;
        buf_add(&echo->rows.rows, buf_str(&session->rows.rows));
        session->echo_bytes += echo->rows.rows.len;
        STAILQ_INSERT_TAIL(&session->echoes, echo, link);
    }
    for (struct echo *echo; (echo = STAILQ_FIRST(&session->echoes)) && echo->due_ms <= now_ms;) {
        STAILQ_REMOVE_HEAD(&session->echoes, link);
        session->echo_bytes -= echo->rows.rows.len;
        dirty_add(dirty, &echo->rows);
        dirty_rows_clear(&echo->rows);
        free(echo);
    }
    if (session->everything_ms && now_ms >= session->everything_ms) {
        session->rows.everything = true;
        session->everything_ms = 0;
    }
    dirty_add(dirty, &session->rows);
    while (dirty_is_full(dirty))
        if (pause_for(session, WAIT_MS) < 0)
            return -1;
    return 0;
}

static int take_record(void *arg, size_t lane, const struct record *record)
{
    struct session *session = arg;
    const struct depends *depends = session->feed->depends;
    size_t count = 0;
    int verdict = ESCROW_DROP; /* a tombstone follows its delete */
    (void)lane;
    while (record->value.ptr && (verdict = decoder_read(session->decoder, record, &count,
                                                        &session->failure)) == ESCROW_WAIT)
        if (pause_for(session, WAIT_MS) < 0)
            return -1;
    str table =
        decoder_table(session->decoder).len ? decoder_table(session->decoder) : record->topic;
    bool is_unknown = verdict == ESCROW_FAIL && !decoder_table(session->decoder).len;
    for (size_t number = 0; verdict != ESCROW_DROP && number < depends->count; number++) {
        if (!is_unknown && !depend_is_of(&depends->items[number], table))
            continue;
        if (verdict == ESCROW_FAIL)
            mark_everything(session, record, session->failure.type);
        for (size_t i = 0; i < count; i++) {
            struct event event;
            decoder_event(session->decoder, i, &event);
            mark_row(session, record, &event, number);
        }
    }
    return session->rows.rows.len >= BATCH_BYTES ? hand_on(session) : 0;
}

/* Lanes that are there at the start are read from their ends, and later ones whole. */
static int read_on(struct session *session)
{
    struct reader *reader = session->reader;
    bool is_first = !session->next, has_more = false;
    uint64_t breaks = reader->breaks;
    if (reader_refresh(reader, session->err) < 0)
        return -1;
    session->rows.everything |= is_first || reader->breaks != breaks;
    session->next = mem_resize(session->next, reader->count + 1, sizeof *session->next);
    for (size_t i = 0; i < reader->count; i++) {
        struct reader_lane *lane = &reader->lanes[i];
        if (i >= session->lane_count)
            session->next[i] = is_first ? lane->high : lane->low;
        bool is_lost = session->next[i] < lane->low || session->next[i] > lane->high;
        session->rows.everything |= is_lost;
        lane->from = is_lost ? lane->high : session->next[i];
        session->next[i] = lane->high;
        has_more |= lane->from < lane->to;
    }
    session->lane_count = reader->count;
    if ((has_more && reader_read(reader, take_record, session, session->err)) ||
        hand_on(session) < 0)
        return -1;
    return has_more ? 0 : pause_for(session, REST_MS);
}

static void clear(struct session *session)
{
    for (struct echo *echo; (echo = STAILQ_FIRST(&session->echoes));) {
        STAILQ_REMOVE_HEAD(&session->echoes, link);
        dirty_rows_clear(&echo->rows);
        free(echo);
    }
    reader_close(&session->reader);
    decoder_close(&session->decoder);
    json_decref(session->columns);
    dirty_rows_clear(&session->rows);
    failure_clear(&session->failure);
    buf_free(&session->text);
    free(session->next);
}

static int check_database(const struct feed *feed, struct escrow_err *err)
{
    struct rows_options options = rows_options_of(feed->flow->sql);
    struct rows *rows = rows_open(&options, err);
    int result = rows ? needs_check(rows, feed->flow->sql->changes, feed->depends, err) : -1;
    rows_close(&rows);
    return result;
}

int topic_feed_listen(const struct feed *feed, const atomic_bool *stop, struct escrow_err *err)
{
    struct session session = {.feed = feed, .stop = stop, .err = err};
    STAILQ_INIT(&session.echoes);
    if (check_database(feed, err) == 0 &&
        open_decoder(&session, feed->conf, feed->flow, feed->depends) == 0 &&
        (session.reader = reader_open(&session.flow, err))) {
        session.reader->stop = stop;
        while (read_on(&session) == 0)
            continue;
    }
    clear(&session);
    return *stop ? 0 : -1;
}

int topic_feed_check(const struct conf *conf, const struct conf_flow *flow, bool connects,
                     struct escrow_err *err)
{
    struct session session = {.err = err};
    if (!flow->sql || !flow->sql->changes || !flow->sql->changes->kafka)
        return 0;
    int result = open_decoder(&session, conf, flow, &(struct depends){0});
    if (result == 0)
        result = source_kafka.check_settings(&session.flow, err);
    if (result == 0 && connects && !(session.reader = reader_open(&session.flow, err)))
        result = err_wrap(err, "sql.changes");
    clear(&session);
    return result;
}
