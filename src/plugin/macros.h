/*
 * What Fleet and Beats fill in before they install a pipeline: {{ IngestPipeline "name" }}, and
 * between {< and >} the same, `.variable`, `if .variable`, `if not .variable`, `else` and `end`.
 */
#ifndef PLUGIN_MACROS_H
#define PLUGIN_MACROS_H

#include "base/buf.h"

/*
 * Appends the text as it would be installed, with each line at its number and CRLF as LF.
 * `variables` is a JSON object, or absent.
 */
int macros_expand(str text, str variables, struct buf *out, struct escrow_err *err);

#endif
