/*
 * The witness of a query: an ID, perhaps a version, and with --content more columns. Nothing says
 * how far its indexer has come, so a row counts as settled once it has stood for --settle.
 */
#include <stdatomic.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "base/meter.h"
#include "base/thread.h"
#include "source/sql/rows.h"
#include "verify/against/witness.h"
#include "verify/report.h"
#include "verify/scan/image.h"
#include "verify/suspect/content.h"
#include "verify/suspect/copies.h"
#include "verify/suspect/suspects.h"
#include "json/span.h"

enum {
    FIRST_CONTENT_COLUMN = 2,
    POLL_MS = 2
};

struct own {
    struct rows *rows;
    struct rows_column *columns;
    size_t column_count;
    struct buf stored; /* the main thread's */
};

/* One reading of the query, on a thread of its own, so that the index is read meanwhile. */
struct reading {
    struct check *check;
    int (*take)(struct reading *reading, str id, const struct view *view, str document);
    void *arg;
    pthread_t thread;
    atomic_bool started, ended;
    int result;
    struct escrow_err err;
    struct buf document, value;
};

/* A whole number, with or without zeros after a point, or a time as its milliseconds. */
static bool parse_version(str text, int64_t *version_out)
{
    str whole = text;
    const char *point = memchr(text.ptr, '.', text.len);
    while (point && whole.ptr + whole.len > point && strchr("0.", whole.ptr[whole.len - 1]))
        whole.len--;
    bool digits = whole.len > 0;
    for (size_t i = 0; i < whole.len; i++)
        digits &= (whole.ptr[i] >= '0' && whole.ptr[i] <= '9') || (!i && whole.ptr[i] == '-');
    if (!digits)
        return clock_parse(text, version_out);
    return !str_is(whole, "-") && span_int(whole, version_out) && *version_out > VIEW_NO_VERSION;
}

/* A version, or a time, as a document holds it. */
static bool parse_span(str span, int64_t *value_out)
{
    if (span_kind(span) == ESCROW_STRING)
        return parse_version((str){span.ptr + 1, span.len - 2}, value_out);
    return span_kind(span) == ESCROW_NUMBER && parse_version(span, value_out);
}

static str field_of(str source, const char *name)
{
    str span = span_member(source, str_of(name));
    return span.ptr ? span : span_path(source, str_of(name));
}

/* Adds a member in the form that both sides share: a time as milliseconds, and nothing for null. */
static void add_member(struct buf *document, const struct rows_column *column, str span)
{
    int64_t time_ms;
    if (!span.ptr || span_kind(span) == ESCROW_NULL)
        return;
    if (document->len > 1)
        buf_add_char(document, ',');
    span_quote(str_of(column->name), document);
    buf_add_char(document, ':');
    if (column->type >= ROWS_DATE && column->type <= ROWS_INSTANT && parse_span(span, &time_ms))
        buf_add_int(document, time_ms);
    else
        buf_add(document, span);
}

static str stored_document(struct own *own, str source)
{
    own->stored.len = 0;
    buf_add_char(&own->stored, '{');
    for (size_t i = FIRST_CONTENT_COLUMN; i < own->column_count; i++)
        add_member(&own->stored, &own->columns[i], field_of(source, own->columns[i].name));
    buf_add_char(&own->stored, '}');
    return buf_str(&own->stored);
}

static str row_document(struct reading *reading)
{
    const struct own *own = reading->check->own;
    reading->document.len = 0;
    buf_add_char(&reading->document, '{');
    for (size_t i = FIRST_CONTENT_COLUMN; i < own->column_count; i++) {
        reading->value.len = 0;
        rows_add_json(own->columns[i].type, rows_text(own->rows, i), &reading->value);
        add_member(&reading->document, &own->columns[i], buf_str(&reading->value));
    }
    buf_add_char(&reading->document, '}');
    return buf_str(&reading->document);
}

static void read_source(const struct check *check, str source, struct view *view)
{
    const char *field = check->options->query.version_field;
    if (field && !parse_span(field_of(source, field), &view->version))
        view->version = VIEW_NO_VERSION;
    if (check->options->content && source.ptr) {
        view->flags |= VIEW_DIGEST;
        view->digest =
            content_digest(stored_document(check->own, source), &check->options->ignored);
    }
}

static int learn_columns(struct reading *reading)
{
    struct own *own = reading->check->own;
    size_t count;
    const struct rows_column *columns = rows_columns(own->rows, &count);
    if (!count || (own->columns && count != own->column_count))
        return err_set(&reading->err, "--sql must select an ID, and then a version");
    if (reading->check->options->content && count <= FIRST_CONTENT_COLUMN)
        return err_set(&reading->err, "--content compares the columns after the ID and the "
                                      "version, and the query has none");
    if (own->columns)
        return 0;
    own->columns = mem_zalloc(count, sizeof *own->columns);
    for (; own->column_count < count; own->column_count++)
        own->columns[own->column_count] = (struct rows_column){
            mem_text(str_of(columns[own->column_count].name)), columns[own->column_count].type};
    return 0;
}

static int take_row(struct reading *reading)
{
    const struct verify_options *options = reading->check->options;
    const struct own *own = reading->check->own;
    str id = rows_text(own->rows, 0), document = STR_ABSENT;
    if (!id.ptr)
        return err_set(&reading->err, "the query gave a NULL ID; leave such rows out");
    struct view view = {.version = VIEW_ANY_VERSION};
    if (own->column_count > 1) {
        str version = rows_text(own->rows, 1);
        view.version = VIEW_NO_VERSION;
        if (version.ptr && !parse_version(version, &view.version))
            return err_set(&reading->err,
                           "its second column must be a whole number or a time, and for ID %.*s "
                           "it is %.*s",
                           STR_ARG(id), STR_ARG(version));
    }
    if (options->content) {
        document = row_document(reading);
        view.flags = VIEW_DIGEST;
        view.digest = content_digest(document, &options->ignored);
    }
    return reading->take(reading, id, &view, document);
}

static void *read_rows(void *arg)
{
    struct reading *reading = arg;
    const struct own *own = reading->check->own;
    int result = rows_query(own->rows, reading->check->options->query.sql, NULL, 0, &reading->err);
    if (!result)
        result = learn_columns(reading);
    reading->started = !result;
    while (!result && (result = rows_next(own->rows, &reading->err)) > 0)
        result = take_row(reading);
    reading->result = result < 0 ? err_wrap(&reading->err, "the query") : 0;
    reading->ended = true;
    return NULL;
}

static int await(struct reading *reading, const atomic_bool *event, struct escrow_err *err)
{
    meter_phase("waiting for the query", 0);
    while (!*event && !reading->ended)
        if (meter_wait(POLL_MS, err) < 0)
            return -1;
    return reading->ended && reading->result < 0 ? err_set(err, "%s", reading->err.text) : 0;
}

/* Waits for the rest of the rows, or after a failure gives them up. */
static int finish(struct reading *reading, int result, struct escrow_err *err)
{
    const struct own *own = reading->check->own;
    if (!result)
        result = await(reading, &reading->ended, err);
    if (!reading->ended)
        rows_cancel(own->rows);
    pthread_join(reading->thread, NULL);
    buf_free(&reading->document);
    buf_free(&reading->value);
    return result;
}

static int want(struct reading *reading, str id, const struct view *view, str document)
{
    (void)document;
    return compare_want(reading->arg, 0, id, view, &reading->err);
}

static int compare_all(struct check *check, struct compare *compare, struct escrow_err *err)
{
    const struct verify_options *options = check->options;
    if (options->incremental && !(compare->image = image_open(compare, options->state_path, err)))
        return -1;
    struct reading reading = {.check = check, .take = want, .arg = compare};
    if (thread_start(&reading.thread, read_rows, &reading, err) < 0)
        return -1;
    int result = await(&reading, &reading.started, err);
    if (!result)
        result = compare_read_index(compare, err);
    return finish(&reading, result, err) < 0 ? -1 : compare_finish(compare, err);
}

static int find(struct check *check, struct escrow_err *err)
{
    const struct verify_options *options = check->options;
    const struct verify_query *query = &options->query;
    struct own *own = check->own = mem_zalloc(1, sizeof *own);
    own->rows =
        rows_open(&(struct rows_options){query->db, query->user, query->password, 0, false}, err);
    if (!own->rows)
        return -1;
    if (check->only && options->method != VERIFY_METHOD_SCAN)
        check_method(check, "mget", "%zu listed IDs", check->only->count);
    else if (options->incremental)
        check_method(check, "incremental", "all rows, and the documents that changed");
    else
        check_method(check, "scan", "all rows and documents, joined in any order");
    struct buf source = {0};
    if (query->version_field)
        span_quote(str_of(query->version_field), &source);
    struct compare compare;
    compare_init(&compare, check);
    compare.source = options->content ? "true" : source.len ? buf_text(&source) : NULL;
    int result = compare_all(check, &compare, err);
    compare_clear(&compare);
    buf_free(&source);
    return result;
}

static int let_settle(struct check *check, struct batch *batch, struct escrow_err *err)
{
    (void)batch;
    meter_phase("letting changes settle", 0);
    return meter_wait(check->options->idle ? 0 : check->options->settle_ms, err);
}

static int keep(struct reading *reading, str id, const struct view *view, str document)
{
    struct batch *batch = reading->arg;
    struct suspect *suspect = suspects_find(batch, 0, id);
    if (!suspect || (suspect->kept && view->version < suspect->record.version))
        return 0;
    suspect->record = *view;
    suspect->kept = spool_end(batch->records) + 1;
    return spool_add(batch->records, document, &reading->err);
}

static int after(struct check *check, struct batch *batch, struct escrow_err *err)
{
    struct reading reading = {.check = check, .take = keep, .arg = batch};
    if (thread_start(&reading.thread, read_rows, &reading, err) < 0 || finish(&reading, 0, err) < 0)
        return -1;
    /* A row may have come and gone between the two readings, and its delete be on its way. */
    for (size_t i = 0; i < batch->count; i++)
        if (!view_present(&batch->items[i]->first))
            return let_settle(check, batch, err);
    return 0;
}

static bool is_moving(const struct check *check, const struct suspect *suspect)
{
    const struct view *first = &suspect->first, *now = &suspect->record;
    if (first->flags != now->flags || first->version != now->version ||
        !hash_equal(first->digest, now->digest))
        return true;
    bool recent = now->version >= check->began_ms;
    for (uint32_t i = 0; i < suspect->copy_count; i++)
        recent |= suspect->copies[i].view.version >= check->began_ms;
    return recent && check->options->query.ignore_during_run;
}

static int judge(struct check *check, struct batch *batch, struct suspect *suspect,
                 struct escrow_err *err)
{
    if (is_moving(check, suspect)) {
        check->tally.in_flight++;
        return 0;
    }
    const struct view *row = &suspect->record;
    const struct copy *home = suspect->kept ? copies_home(check, suspect, row) : NULL;
    struct finding finding = {home ? FINDING_DIFFERS : FINDING_MISSING,
                              0,
                              suspect->id,
                              row,
                              home ? &home->view : NULL,
                              json_array(),
                              NULL};
    str document;
    int result = 0;
    if (home && check->options->content &&
        (result = spool_next(batch->records, &(uint64_t){suspect->kept - 1}, &document, err)) > 0)
        content_differs(document, stored_document(check->own, str_of(home->source)),
                        &check->options->ignored, NULL, finding.fields);
    if (result >= 0 && suspect->kept && !(home && view_agree(row, &home->view)))
        report_finding(check, &finding);
    json_decref(finding.fields);
    for (uint32_t i = 0; i < suspect->copy_count; i++)
        if (&suspect->copies[i] != home)
            report_finding(check, &(struct finding){FINDING_EXTRA, 0, suspect->id, NULL,
                                                    &suspect->copies[i].view, NULL,
                                                    home ? "a second copy" : NULL});
    return result < 0 ? -1 : 0;
}

static void close_own(struct check *check)
{
    struct own *own = check->own;
    if (!own)
        return;
    if (own->rows)
        rows_close(&own->rows);
    for (size_t i = 0; i < own->column_count; i++)
        free(own->columns[i].name);
    free(own->columns);
    buf_free(&own->stored);
    free(own);
}

const struct witness witness_query = {find, let_settle, after, judge, read_source, close_own};
