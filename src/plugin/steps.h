/* Lists of filters, with their conditions and handlers, run as an ingest pipeline runs them. */
#ifndef PLUGIN_STEPS_H
#define PLUGIN_STEPS_H

#include "plugin/cond.h"
#include "plugin/instance.h"

/* A zeroed one is empty. */
struct steps {
    struct step *items;
    size_t count;
};

struct step {
    struct instance instance;
    struct settings shared; /* the values of steps_shared_options */
    const char *tag;        /* or NULL */
    struct cond *cond;      /* or NULL */
    bool ignore_failure;
    struct steps on_failure;
    struct doc *entry; /* holds the options' text */
    uint64_t applied, failed, dropped;
};

/* One change on its way through the filters. */
struct steps_run {
    struct escrow_change change;
    /* After ESCROW_FAIL or ESCROW_DROP: which filter, and why. */
    const struct step *culprit;
    bool in_condition;
    struct escrow_err err;
};

/* The options that every filter takes. */
extern const struct escrow_option steps_shared_options[];

/* `list` may be absent; it is called `label` in messages. Close the steps after a failure too. */
int steps_open(struct steps *steps, const struct conf *conf, const struct conf_flow *flow,
               const char *label, str list, struct escrow_err *err);
void steps_close(struct steps *steps);
/* These give an escrow_verdict. */
int steps_apply(const struct steps *steps, struct steps_run *run);
/* Lets `handlers` deal with the failure in `run`, if there are any and it is one that they may. */
int steps_handle(const struct steps *handlers, struct steps_run *run);
/* Appends an object for each filter, handlers after their filter. */
void steps_counters(const struct steps *steps, json_t *array);

#endif
