/* NDJSON from a file, which is followed as it grows, or from a pipe. A position is a line number.
 */
#ifndef SOURCE_FILE_H
#define SOURCE_FILE_H

#include "source/source.h"

struct source *file_source_open(const struct source_context *context, struct escrow_err *err);
int file_source_check(const struct conf_flow *flow, struct buf *found_out, struct escrow_err *err);

#endif
