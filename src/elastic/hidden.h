/* What an index leaves out of _source, or gives back otherwise than it was sent. */
#ifndef ELASTIC_HIDDEN_H
#define ELASTIC_HIDDEN_H

#include <jansson.h>

#include "base/buf.h"

#define HIDDEN_QUERY "?flat_settings=true" /* to GET, after the index */

struct hidden {
    bool is_rebuilt;             /* _source is made anew from the fields: dates and arrays change */
    json_t *includes, *excludes; /* patterns of paths; the first is empty for "all" */
};

struct hidden *hidden_read(str answer);
void hidden_free(struct hidden **hidden);
/* Whether _source may lack the field at that dotted path. */
bool hidden_has(const struct hidden *hidden, const char *path);
/* Whether _source may lack something, or have it changed, that `row` does not set anew. */
bool hidden_outside(const struct hidden *hidden, str row, str unchanged);

#endif
