/* A flow's filters, from its config or from an ingest pipeline's file. One thread. */
#ifndef PLUGIN_FILTERS_H
#define PLUGIN_FILTERS_H

#include "base/failure.h"
#include "base/record.h"
#include "plugin/pipelines.h"

/* A write or delete as the decoder found it. */
struct event {
    bool is_delete;
    str key;       /* absent when there is none */
    bool json_key; /* `key` is JSON for span_id(); otherwise its bytes are the ID */
    /* The row. For a delete the old row, which no filter sees, or NULL. */
    struct doc *doc;
    /*
     * Columns that the source left out because they did not change, and `doc` lacks: absent for a
     * whole row, a JSON array of their names, or `true` when any other column may be one of them.
     */
    str unchanged;
    uint32_t writes_before; /* in its record */
};

/* A zeroed one is closed. It must not move while it is open. */
struct filters {
    struct pipelines pipelines;
    struct pipeline *main; /* the file's; or NULL, and then `steps` are the config's */
    struct steps steps, on_failure;
    char *steps_text, *on_failure_text;
};

/* The error has the first problem, and says how many more there are. Close them even then. */
int filters_open(struct filters *filters, const struct conf *conf, const struct conf_flow *flow,
                 struct escrow_err *err);
/* A new array with a string for each thing that would keep them from opening. */
json_t *filters_problems(const struct conf *conf, const struct conf_flow *flow);
void filters_close(struct filters *filters);

static inline bool filters_exist(const struct filters *filters)
{
    return filters->main || filters->steps.count;
}

/* What they name; and after filters_apply_to(), what they have set. */
static inline const struct metadata *filters_metadata(const struct filters *filters)
{
    return &filters->pipelines.context.metadata;
}

/* What the last result depends on besides its record, as escrow_dependency bits. */
static inline unsigned filters_depends(const struct filters *filters)
{
    return filters->pipelines.context.change.depends;
}

/*
 * The event's `unchanged`, less the columns that the filters have removed. Where that was `true`,
 * it is then an object, whose names are the exceptions.
 */
static inline str filters_unchanged(const struct filters *filters)
{
    return filters->pipelines.context.change.unchanged;
}

/*
 * Edits a write's `doc`, and gives an escrow_verdict; unless that is ESCROW_KEEP, `failure` says
 * why. Fails if a filter touches a field that may be one of `unchanged`. `place` is the metadata
 * that the filters find, of which any may be absent.
 */
int filters_apply_to(struct filters *filters, const struct record *record,
                     const struct event *event, const str place[METADATA_COUNT],
                     struct failure *failure);
/* The same for the proxy, whose records have the index as their topic and the ID as their key. */
int filters_apply(struct filters *filters, const struct record *record, const struct event *event,
                  struct failure *failure);
/* An array of {filter, tag, applied, failed, dropped}. */
json_t *filters_counters(const struct filters *filters);
/*
 * Appends them as one pipeline for the cluster. The pipelines that it calls, with `prefix` before
 * their names, go to `called_out` as an object.
 */
void filters_export(const struct filters *filters, const char *prefix, struct buf *out,
                    struct buf *called_out);

#endif
