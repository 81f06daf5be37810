#include "source/sql/join/resolver.h"

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "base/table.h"
#include "base/task.h"
#include "source/sql/join/needs.h"
#include "source/sql/join/slot.h"
#include "source/sql/value.h"
#include "json/span.h"

enum {
    UNSEEN_WAIT_MS = 2,
    LONGEST_UNSEEN_WAIT_MS = 1000,
    CONFIRM_WAIT_MS = 100,
    IDLE_MS = 60000,
    MOST_ID_BYTES = 16 << 20, /* of one changed row; for more, every document is read */
};

struct resolver {
    struct feed feed;
    feed_listen *listen;
    struct task *task;
    bool has_raw_values; /* as PostgreSQL writes them */

    struct dirty_rows taken;
    size_t resolved;            /* of its rows' bytes */
    int64_t taken_ms, retry_ms; /* the second: when to look again whether queries see them */
    struct table seen;          /* its rows and IDs that have been dealt with */
    struct buf ids;             /* found, and not yet given */
    size_t given;
    struct buf sql, names, key, id, scratch;

    uint64_t position;                  /* after the last rows of which all IDs were given */
    uint64_t awaited, awaited_position; /* a sequence, and the position that it confirms */
    bool owes_confirm;
};

static int run_feed(void *arg, const atomic_bool *stop, struct escrow_err *err)
{
    struct resolver *resolver = arg;
    if (resolver->listen(&resolver->feed, stop, err) == 0)
        return TASK_DONE;
    dirty_fail(resolver->feed.dirty, err->text);
    return TASK_AGAIN;
}

struct resolver *resolver_start(const struct source_context *context, const struct plan *plan,
                                struct handoff *handoff)
{
    struct resolver *resolver = mem_zalloc(1, sizeof *resolver);
    resolver->feed =
        (struct feed){context->conf, context->flow, &plan->depends, dirty_new(handoff)};
    resolver->has_raw_values = context->flow->sql->changes->slot;
    resolver->listen = resolver->has_raw_values ? slot_listen : context->listen_to_topics;
    resolver->task = task_start(run_feed, resolver);
    return resolver;
}

void resolver_free(struct resolver **resolver_inout)
{
    struct resolver *resolver = *resolver_inout;
    if (!resolver)
        return;
    task_free(&resolver->task);
    dirty_free(&resolver->feed.dirty);
    dirty_rows_clear(&resolver->taken);
    table_free(&resolver->seen);
    struct buf *bufs[] = {&resolver->ids, &resolver->sql, &resolver->names,
                          &resolver->key, &resolver->id,  &resolver->scratch};
    for (size_t i = 0; i < COUNT_OF(bufs); i++)
        buf_free(bufs[i]);
    free(resolver);
    *resolver_inout = NULL;
}

int64_t resolver_held_bytes(const struct resolver *resolver)
{
    return dirty_held_bytes(resolver->feed.dirty);
}

int resolver_state(struct resolver *resolver, struct escrow_err *err)
{
    return task_state(resolver->task, err) == TASK_FAILED ? -1
                                                          : dirty_state(resolver->feed.dirty, err);
}

static bool has_taken(const struct resolver *resolver)
{
    return resolver->taken.rows.len || resolver->taken.everything;
}

int64_t resolver_due_ms(const struct resolver *resolver)
{
    struct escrow_err ignored;
    int state = dirty_state(resolver->feed.dirty, &ignored);
    if (state > 0 && has_taken(resolver))
        return resolver->retry_ms;
    if (state < 0 || dirty_has_any(resolver->feed.dirty))
        return 0;
    return resolver->owes_confirm ? resolver->retry_ms : clock_now_ms() + IDLE_MS;
}

/* A snapshot is xmin:xmax:xip,xip. The slot gives only the low 32 bits of an ID. */
static bool shows(str snapshot, uint32_t xid)
{
    int64_t number = 0;
    str_cut(&snapshot, ':');
    span_int(str_cut(&snapshot, ':'), &number);
    bool is_shown = (int32_t)(xid - (uint32_t)number) < 0;
    while (is_shown && snapshot.len)
        is_shown = !span_int(str_cut(&snapshot, ','), &number) || (uint32_t)number != xid;
    return is_shown;
}

/* A slot can give a commit before queries see it. 1 once they see all that was taken. */
static int is_seen(struct resolver *resolver, struct relation *relation, struct escrow_err *err)
{
    const char *snapshot;
    if (!resolver->taken.xids.len)
        return 1;
    query_start(&relation->query, "SELECT pg_current_snapshot()::text");
    if (relation_value(relation, &snapshot, err) < 0)
        return -1;
    for (struct unpack in = {.rest = buf_str(&resolver->taken.xids)}; in.rest.len;) {
        if (shows(str_of(snapshot), unpack_u32(&in)))
            continue;
        int64_t now_ms = clock_now_ms();
        resolver->retry_ms = now_ms + min_i64(UNSEEN_WAIT_MS + (now_ms - resolver->taken_ms) / 4,
                                              LONGEST_UNSEEN_WAIT_MS);
        return 0;
    }
    resolver->taken.xids.len = 0;
    return 1;
}

static bool is_first(struct resolver *resolver, str bytes, uint64_t kind)
{
    struct hash key = hash_of(bytes, kind);
    if (table_get(&resolver->seen, key))
        return false;
    table_put(&resolver->seen, key, resolver);
    return true;
}

static void add_to_key(struct resolver *resolver, enum rows_type type, str text)
{
    buf_add(&resolver->key, resolver->key.len ? STR(",\"\":") : STR("{\"\":"));
    rows_add_json(type, text, &resolver->key);
}

static void end_key(struct resolver *resolver)
{
    buf_add_char(&resolver->key, '}');
    resolver->id.len = 0;
    if (span_id(buf_str(&resolver->key), &resolver->id) &&
        is_first(resolver, buf_str(&resolver->id), 0))
        pack_str(&resolver->ids, buf_str(&resolver->id));
    resolver->key.len = 0;
}

static int run_query(struct resolver *resolver, struct rows *rows, const struct depend *depend,
                     struct unpack *values, size_t key_count, struct escrow_err *err)
{
    struct rows_param *params = mem_zalloc(depend->columns.count, sizeof *params);
    size_t count;
    for (size_t i = 0; i < depend->columns.count; i++)
        params[i] = (struct rows_param){ROWS_TEXT, values ? unpack_str(values) : STR_ABSENT};
    resolver->sql.len = resolver->names.len = 0;
    int more =
        statement_bind_names(str_of(depend->query), rows, &resolver->sql, &resolver->names, err);
    if (more == 0)
        more = rows_query(rows, buf_text(&resolver->sql), params, depend->columns.count, err);
    free(params);
    const struct rows_column *columns = rows_columns(rows, &count);
    if (more == 0 && count != key_count)
        more = err_set(err, "it gives %zu columns, and a document's key has %zu", count, key_count);
    while (more >= 0 && resolver->ids.len < MOST_ID_BYTES && (more = rows_next(rows, err)) > 0) {
        for (size_t i = 0; i < count; i++)
            add_to_key(resolver, columns[i].type, rows_text(rows, i));
        end_key(resolver);
    }
    rows_abandon(rows);
    resolver->taken.everything |= resolver->ids.len >= MOST_ID_BYTES;
    return more < 0 ? err_wrap(err, "the `keys` of %s", depend->table) : 0;
}

static int resolve_row(struct resolver *resolver, const struct shape *shape, struct escrow_err *err)
{
    str rest = str_after(buf_str(&resolver->taken.rows), resolver->resolved);
    struct unpack in = {.rest = rest};
    const struct depend *depend = &resolver->feed.depends->items[unpack_u32(&in)];
    struct unpack values = in;
    for (size_t i = 0; i < depend->columns.count; i++)
        unpack_str(&in);
    rest.len -= in.rest.len;
    resolver->resolved += rest.len;
    if (depend->query)
        return is_first(resolver, rest, 1) ? run_query(resolver, shape->plan->rows, depend, &values,
                                                       shape->table->key.count, err)
                                           : 0;
    for (size_t i = 0; i < depend->columns.count; i++) {
        str text = unpack_str(&values);
        if (text.ptr && resolver->has_raw_values)
            text = value_text(shape->key_types[i], text, &resolver->scratch);
        add_to_key(resolver, ROWS_TEXT, text);
    }
    end_key(resolver);
    return 0;
}

static void finish_taken(struct resolver *resolver)
{
    resolver->position = resolver->taken.position;
    resolver->taken.rows.len = resolver->taken.xids.len = resolver->resolved = resolver->given = 0;
    resolver->taken.everything = false;
    table_free(&resolver->seen);
    buf_free(&resolver->ids);
}

int resolver_next(struct resolver *resolver, struct relation *relation, struct buf *ids_out,
                  bool *everything_out, struct escrow_err *err)
{
    if (!has_taken(resolver)) {
        dirty_take(resolver->feed.dirty, &resolver->taken);
        resolver->retry_ms = resolver->taken_ms = clock_now_ms();
        resolver->owes_confirm |= has_taken(resolver);
    }
    int result = has_taken(resolver) ? is_seen(resolver, relation, err) : 0;
    if (result <= 0)
        return result;
    if (resolver->given == resolver->ids.len)
        resolver->given = resolver->ids.len = 0;
    for (size_t i = 0;
         i < RELATION_MAX_IDS && !resolver->given && result >= 0 && !resolver->taken.everything &&
         resolver->ids.len < (size_t)16 * RELATION_MAX_IDS &&
         resolver->resolved < resolver->taken.rows.len;
         i++)
        result = resolve_row(resolver, &relation->shape, err);
    struct unpack in = {.rest = str_after(buf_str(&resolver->ids), resolver->given)};
    for (size_t i = 0; i < RELATION_MAX_IDS && in.rest.len && !resolver->taken.everything; i++)
        pack_str(ids_out, unpack_str(&in));
    resolver->given = resolver->ids.len - in.rest.len;
    *everything_out |= resolver->taken.everything;
    if (result < 0 || resolver->taken.everything ||
        (!in.rest.len && resolver->resolved == resolver->taken.rows.len))
        finish_taken(resolver);
    return result < 0 ? -1 : 0;
}

void resolver_note_sent(struct resolver *resolver, uint64_t sequence, uint64_t confirmed)
{
    if (!resolver->owes_confirm)
        return;
    if (confirmed >= resolver->awaited) {
        resolver->owes_confirm = confirmed < sequence || has_taken(resolver);
        dirty_confirm(resolver->feed.dirty,
                      resolver->owes_confirm ? resolver->awaited_position : resolver->position,
                      !resolver->owes_confirm);
        resolver->awaited = sequence;
        resolver->awaited_position = resolver->position;
    }
    if (!has_taken(resolver))
        resolver->retry_ms = clock_now_ms() + CONFIRM_WAIT_MS;
}

int resolver_check(const struct conf_flow *flow, struct escrow_err *err)
{
    const struct conf_changes *changes = flow->sql->changes;
    struct plan *plan = plan_open(flow, err);
    struct resolver *resolver = mem_zalloc(1, sizeof *resolver);
    int result = plan ? needs_check(plan->rows, changes, &plan->depends, err) : -1;
    for (size_t i = 0; result == 0 && i < plan->depends.count; i++)
        if (plan->depends.items[i].query)
            result = run_query(resolver, plan->rows, &plan->depends.items[i], NULL,
                               plan->tables->key.count, err);
    resolver_free(&resolver);
    plan_close(&plan);
    return result == 0 && changes->slot ? slot_check_right(flow->sql, err) : result;
}
