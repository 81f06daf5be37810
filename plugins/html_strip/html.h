/* The text of HTML, as Lucene's HTMLStripCharFilter gives it. */
#ifndef HTML_STRIP_HTML_H
#define HTML_STRIP_HTML_H

#include "common/filter.h"

/* A tag that is not inline becomes a line break. A < that starts no tag is text. */
void html_to_text(str html, struct escrow_buf *out);
/* The character of one of HTML 4's entities, or 0. */
uint32_t html_entity(str name);

#endif
