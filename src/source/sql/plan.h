/* A flow's sql = { ... }, checked and spelt out table by table. It keeps nothing of the config's.
 */
#ifndef SOURCE_SQL_PLAN_H
#define SOURCE_SQL_PLAN_H

#include "conf/conf.h"
#include "source/sql/cron.h"
#include "source/sql/join/depends.h"
#include "source/sql/rows.h"

enum {
    PLAN_MAX_KEYS = 16
};

struct plan_table {
    char *name;              /* of the lane, and the records' topic */
    char *table, *statement; /* one of the two */
    struct conf_strings key, columns, json_columns;
    char *cursor, *deleted; /* or NULL */
    bool change_tracking;
};

struct plan {
    char *flow;
    struct rows *rows; /* not yet connected */
    struct plan_table *tables;
    size_t table_count;
    struct depends depends; /* none, unless it is a joined flow */
    struct zone *zone;      /* NULL: timestamps without a zone stay so */
    bool scheduled;
    struct cron cron;
    struct zone *cron_zone; /* NULL: `zone` */
    int64_t interval_ms, overlap_ms;
    int64_t reconcile_ms, page_rows; /* 0: adapt */
    int64_t most_deletes;            /* percent */
    bool deletes, allow_mass_delete, lowercase_names;
};

static inline struct rows_options rows_options_of(const struct conf_sql *sql)
{
    return (struct rows_options){sql->url, sql->user, sql->password, .timeout_ms = sql->timeout_ms};
}

struct plan *plan_open(const struct conf_flow *flow, struct escrow_err *err);
void plan_close(struct plan **handle);
/* When the next poll is due, on clock_now_ms(), if the last one began at `last_ms`. */
int64_t plan_next_poll_ms(const struct plan *plan, int64_t last_ms);

#endif
