/* A file of ingest pipelines, as the API, Kibana's console, an integration or Beats has it. */
#ifndef PLUGIN_PIPELINE_FILE_H
#define PLUGIN_PIPELINE_FILE_H

#include "base/buf.h"

enum {
    PIPELINE_FILE_HAS_NONE = -2 /* the failure for a file that holds something else */
};

/*
 * Appends a JSON object without white space: each pipeline, at least one, under its name. One that
 * has no name is called as the file is, without the extension. `variables`, a JSON object or
 * absent, go before the defaults in a Beats fileset's manifest.
 */
int pipeline_file_read(const char *path, str variables, struct buf *out, struct escrow_err *err);
/* The same from the file's text, without looking for a manifest. */
int pipeline_file_parse(const char *path, str text, str variables, struct buf *out,
                        struct escrow_err *err);
/* The last part of a path, without its extension. */
str pipeline_file_name(const char *path);

#endif
