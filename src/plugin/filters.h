/* A flow's filters, from its config or from an ingest pipeline's JSON. One thread. */
#ifndef PLUGIN_FILTERS_H
#define PLUGIN_FILTERS_H

#include "plugin/chain.h"
#include "plugin/steps.h"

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
enum chain_verdict filters_apply(struct filters *filters, const struct escrow_record *record,
                                 const struct chain_event *event, struct failure *failure);
json_t *filters_counters(const struct filters *filters);

#endif
