/* YAML as JSON, with the types that the cluster's reader gives its scalars. */
#ifndef PLUGIN_YAML_JSON_H
#define PLUGIN_YAML_JSON_H

#include "base/buf.h"

enum {
    YAML_JSON_MAX_BYTES = 64 << 20 /* of the result, which aliases can make the larger */
};

/* Appends the one document of `text`, without white space; null if it is empty. */
int yaml_json(str text, struct buf *out, struct escrow_err *err);

#endif
