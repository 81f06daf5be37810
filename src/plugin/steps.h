/* Lists of filters, with their conditions and handlers, run as an ingest pipeline runs them. */
#ifndef PLUGIN_STEPS_H
#define PLUGIN_STEPS_H

#include "plugin/cond.h"
#include "plugin/instance.h"
#include "plugin/metadata.h"

/* A zeroed one is empty. */
struct steps {
    struct step *items;
    size_t count;
};

struct step {
    struct cond *cond;                         /* or NULL */
    _Atomic uint64_t applied, failed, dropped; /* any thread may read them */
    struct instance instance;
    bool ignore_failure;
    struct steps on_failure;
    struct steps inner; /* the one that the plugin has loaded, as foreach does */
    struct steps_context *context;
    const char *tag;        /* or NULL */
    struct settings shared; /* the values of steps_shared_options */
    char *options;          /* as JSON */
};

/* What ended a change's way through the filters, with ESCROW_FAIL or ESCROW_DROP. */
struct steps_cause {
    const struct step *step; /* the innermost */
    bool in_condition;
    /* What handlers are told. The first list or handler that the failure reaches sets them. */
    const char *type, *tag;
    str pipeline;
};

/* What all the steps of a flow share. */
struct steps_context {
    const struct conf *conf;
    const struct conf_flow *flow;
    struct metadata metadata;
    uint64_t fingerprint; /* of every step, in order */
    bool in_order;        /* one of them is */
    /* While they are opened. */
    struct buf where; /* what each problem starts with */
    json_t *problems; /* of strings */
    /* While they run. */
    struct escrow_change change;
    int ending; /* 0, ESCROW_END_PIPELINE or ESCROW_END_FILTERS */
    struct steps_cause cause;
    struct escrow_err err;
};

/* The options that every filter takes. */
extern const struct escrow_option steps_shared_options[];

/*
 * `list` may be absent; it is called `label` in messages. Adds whatever is wrong to the context's
 * problems, and then the steps can only be closed.
 */
void steps_open(struct steps *steps, struct steps_context *context, const char *label, str list);
void steps_close(struct steps *steps);
void steps_add_problem(struct steps_context *context, const char *text);
/* These give ESCROW_KEEP, ESCROW_DROP or ESCROW_FAIL. */
int steps_apply(const struct steps *steps, struct steps_context *context);
/* Lets `handlers` deal with the failure, if there are any and it is one that they may. */
int steps_handle(const struct steps *handlers, struct steps_context *context);
/* Appends an object for each filter, with those inside it after it. */
void steps_counters(const struct steps *steps, json_t *array);
/* Appends them as the cluster takes them, with `prefix` before the name of each called pipeline. */
void steps_export(const struct steps *steps, const char *prefix, struct buf *out);

/* The step of a filter's config. */
struct step *steps_of(const struct escrow_config *config);
/* What a nested list ended in, for the plugin that ran it. */
int steps_return(struct steps_context *context, int verdict, struct escrow_err *err);
/* The host table's. */
int steps_names(const struct escrow_config *config, str text, bool writes, struct escrow_err *err);
void steps_load_filter(const struct escrow_config *config, str json);
int steps_run_filter(const struct escrow_config *config, struct escrow_err *err);

#endif
