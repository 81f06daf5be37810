/*
 * A request's metadata as filters see it. As in the cluster, `_index`, `_id` and `_routing` are
 * top-level fields of the document while the filters run, and so is escrow's `_pipeline`. Only
 * those that some filter names are put there and taken out again, so no document's own content can
 * choose its place unless a filter does. A field that the document came with hides the metadata of
 * its name, and stays in the document until it is changed.
 */
#ifndef PLUGIN_METADATA_H
#define PLUGIN_METADATA_H

#include "base/buf.h"
#include "conf/conf.h"
#include "json/doc.h"

enum metadata_name {
    METADATA_INDEX,
    METADATA_ID,
    METADATA_ROUTING,
    METADATA_PIPELINE,
    METADATA_COUNT,
    /* What escrow decides itself, or does not send. */
    METADATA_ALL_COUNT = METADATA_COUNT + 5
};

enum metadata_use {
    METADATA_READS,
    METADATA_MAY_WRITE,
    METADATA_WRITES
};

/* A zeroed one is unused. The masks have a bit for each metadata_name. */
struct metadata {
    unsigned named, may_write, writes;
    bool names_timestamp; /* a filter may read `@timestamp` */
    /* Of one change. */
    unsigned changed;
    str values[METADATA_COUNT];            /* where `changed`; absent when it was removed */
    struct buf before[METADATA_ALL_COUNT]; /* the JSON that the filters found, or empty */
    struct buf texts[METADATA_COUNT];
    unsigned own; /* the document came with these */
};

void metadata_free(struct metadata *metadata);
/* Notes each name that stands in `text`. Fails if it is surely written, and the flow forbids it. */
int metadata_note(struct metadata *metadata, const struct conf_flow *flow, str text,
                  enum metadata_use use, struct escrow_err *err);
bool metadata_may_change(const struct metadata *metadata, const struct conf_flow *flow,
                         enum metadata_name name);
/* Before the filters. A value may be absent. */
void metadata_put(struct metadata *metadata, struct doc *doc, const str values[METADATA_COUNT]);
/* After them. Fails on a change that the flow forbids, and on a value that is no text. */
int metadata_take(struct metadata *metadata, const struct conf_flow *flow, struct doc *doc,
                  struct escrow_err *err);

static inline bool metadata_changed(const struct metadata *metadata, enum metadata_name name)
{
    return metadata->changed & 1U << name;
}

#endif
