/* The ingest pipelines of one flow: the one that `filters` names, and those that filters call. */
#ifndef PLUGIN_PIPELINES_H
#define PLUGIN_PIPELINES_H

#include "plugin/steps.h"

struct pipeline {
    str name, json_name; /* the second is `quoted` */
    char *quoted;
    struct steps steps, on_failure;
    bool running;
};

/* A zeroed one is empty. It must not move after pipelines_init(). */
struct pipelines {
    struct steps_context context;
    struct pipeline **items; /* the main one first */
    size_t count;
    /* While they are opened. */
    char *dir;       /* where their files are */
    char *path;      /* of the main file, or NULL */
    struct buf file; /* its pipelines, by name */
    char *variables; /* JSON, or NULL */
    int depth;
};

void pipelines_init(struct pipelines *pipelines, const struct conf *conf,
                    const struct conf_flow *flow);
void pipelines_free(struct pipelines *pipelines);
/* `address` is FILE or FILE#NAME. Whatever is wrong goes to the context's problems. May be NULL. */
struct pipeline *pipelines_load_main(struct pipelines *pipelines, const char *address);
/* Gives ESCROW_KEEP, ESCROW_DROP or ESCROW_FAIL. */
int pipelines_run(struct pipeline *pipeline, struct steps_context *context);

/* The host table's load_pipelines() and run_pipeline(). */
size_t pipelines_load_for(const struct escrow_config *config, const char *pattern);
int pipelines_run_for(const struct escrow_config *config, str name, bool may_be_missing,
                      struct escrow_err *err);

#endif
