/*
 * Comparing documents by what they say: the order of members, white space, escapes and the spelling
 * of a number (1.10, 1.1, 11e-1) do not count; every digit does. Spans are valid JSON.
 */
#ifndef VERIFY_CONTENT_H
#define VERIFY_CONTENT_H

#include "base/buf.h"
#include "base/table.h"
#include "conf/conf.h"
#include "elastic/hidden.h"

/* `ignored` lists dotted paths that are left out. The digest is never zero. */
struct hash content_digest(str document, const struct conf_strings *ignored);
/* The fields that an index leaves out of _source, which a comparison passes over. */
struct content_gaps {
    const struct hidden *hidden;
    bool met; /* it has passed over one */
};

/* Whether any field differs. Adds the first few paths to the array `fields`. The last two may be
 * NULL. */
bool content_differs(str a, str b, const struct conf_strings *ignored, struct content_gaps *gaps,
                     json_t *fields);
/* Appends `row`, with the members of `earlier` that it lacks because they were `unchanged`. */
void content_merge(str row, str unchanged, str earlier, struct buf *out);

#endif
