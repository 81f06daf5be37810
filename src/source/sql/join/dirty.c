#include "source/sql/join/dirty.h"

#include <pthread.h>

#include "base/err.h"
#include "base/mem.h"

enum {
    MOST_BYTES = 1 << 20
};

struct dirty {
    struct handoff *handoff;
    _Atomic int64_t held_bytes;
    pthread_mutex_t lock; /* guards the rest */
    struct dirty_rows waiting;
    bool is_listening, is_busy; /* the second: what was taken lacks outcomes */
    uint64_t confirmed;
    struct escrow_err trouble;
};

struct dirty *dirty_new(struct handoff *handoff)
{
    struct dirty *dirty = mem_alloc(sizeof *dirty);
    *dirty = (struct dirty){.handoff = handoff, .lock = PTHREAD_MUTEX_INITIALIZER};
    return dirty;
}

void dirty_rows_clear(struct dirty_rows *rows)
{
    buf_free(&rows->rows);
    buf_free(&rows->xids);
    *rows = (struct dirty_rows){0};
}

void dirty_free(struct dirty **dirty)
{
    if (*dirty)
        dirty_rows_clear(&(*dirty)->waiting);
    free(*dirty);
    *dirty = NULL;
}

static bool has_any(const struct dirty_rows *rows)
{
    return rows->rows.len || rows->everything;
}

void dirty_add(struct dirty *dirty, struct dirty_rows *rows)
{
    struct dirty_rows *waiting = &dirty->waiting;
    if (!has_any(rows)) {
        rows->xids.len = 0;
        return;
    }
    pthread_mutex_lock(&dirty->lock);
    buf_add(&waiting->rows, buf_str(&rows->rows));
    buf_add(&waiting->xids, buf_str(&rows->xids));
    waiting->everything |= rows->everything;
    waiting->position = rows->position;
    dirty->is_listening = true;
    pthread_mutex_unlock(&dirty->lock);
    rows->rows.len = rows->xids.len = 0;
    rows->everything = false;
    handoff_wake(dirty->handoff);
}

bool dirty_is_full(struct dirty *dirty)
{
    pthread_mutex_lock(&dirty->lock);
    bool is_full = dirty->waiting.rows.len >= MOST_BYTES;
    pthread_mutex_unlock(&dirty->lock);
    return is_full;
}

void dirty_fail(struct dirty *dirty, const char *why)
{
    pthread_mutex_lock(&dirty->lock);
    dirty->is_listening = false;
    err_format(&dirty->trouble, "%s", why);
    pthread_mutex_unlock(&dirty->lock);
    handoff_wake(dirty->handoff);
}

uint64_t dirty_confirmed(struct dirty *dirty, uint64_t heard)
{
    pthread_mutex_lock(&dirty->lock);
    if (!dirty->is_busy && !has_any(&dirty->waiting))
        dirty->confirmed = heard;
    uint64_t confirmed = dirty->confirmed;
    pthread_mutex_unlock(&dirty->lock);
    return confirmed < heard ? confirmed : heard;
}

void dirty_set_held_bytes(struct dirty *dirty, int64_t bytes)
{
    dirty->held_bytes = bytes;
}

int64_t dirty_held_bytes(struct dirty *dirty)
{
    return dirty->held_bytes;
}

int dirty_state(struct dirty *dirty, struct escrow_err *err)
{
    pthread_mutex_lock(&dirty->lock);
    int state = dirty->is_listening    ? 1
                : *dirty->trouble.text ? err_set(err, "%s", dirty->trouble.text)
                                       : 0;
    pthread_mutex_unlock(&dirty->lock);
    return state;
}

bool dirty_has_any(struct dirty *dirty)
{
    pthread_mutex_lock(&dirty->lock);
    bool any = has_any(&dirty->waiting);
    pthread_mutex_unlock(&dirty->lock);
    return any;
}

void dirty_take(struct dirty *dirty, struct dirty_rows *rows)
{
    pthread_mutex_lock(&dirty->lock);
    struct dirty_rows empty = *rows;
    *rows = dirty->waiting;
    dirty->waiting = empty;
    dirty->is_busy |= has_any(rows);
    pthread_mutex_unlock(&dirty->lock);
}

void dirty_confirm(struct dirty *dirty, uint64_t position, bool is_idle)
{
    pthread_mutex_lock(&dirty->lock);
    if (position > dirty->confirmed)
        dirty->confirmed = position;
    dirty->is_busy = !is_idle;
    pthread_mutex_unlock(&dirty->lock);
}
