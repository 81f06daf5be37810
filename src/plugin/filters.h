/* A flow's filters, from its config or from an ingest pipeline's JSON. One thread. */
#ifndef PLUGIN_FILTERS_H
#define PLUGIN_FILTERS_H

#include "base/failure.h"
#include "base/record.h"
#include "plugin/steps.h"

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

/* A zeroed one is closed. */
struct filters {
    struct steps steps;
    struct steps catch_alls[2]; /* the pipeline's own on_failure, then the flow's */
    struct steps_run run;
    /* What the steps' options point into. */
    char *steps_text, *on_failure_text;
    struct buf file;
};

/* Close them after a failure too. */
int filters_open(struct filters *filters, const struct conf *conf, const struct conf_flow *flow,
                 struct escrow_err *err);
void filters_close(struct filters *filters);
/*
 * Edits a write's `doc`, and gives an escrow_verdict; unless that is ESCROW_KEEP, `failure` says
 * why. Fails if a filter touches a field that may be one of `unchanged`.
 */
int filters_apply(struct filters *filters, const struct record *record, const struct event *event,
                  struct failure *failure);
/* An array of {filter, tag, applied, failed, dropped}. */
json_t *filters_counters(const struct filters *filters);

#endif
