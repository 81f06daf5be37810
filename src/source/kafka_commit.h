/*
 * The metadata of an offset commit: "escrow1 clock=N owner=HEX", and with held changes also
 * " held_clock=N held=GAP+LENGTH,...", each gap counted from the end of the range before, or from
 * 0. The digit is the format's version. A reader passes over words that it does not know.
 */
#ifndef SOURCE_KAFKA_COMMIT_H
#define SOURCE_KAFKA_COMMIT_H

#include "source/source.h"

/* Always less than the 4096 bytes that a broker takes by default. */
void kafka_commit_format(const struct source_commit *commit, struct buf *out);
/* Metadata that is not escrow's gives a clock of -1. */
struct source_commit kafka_commit_parse(int64_t offset, str metadata);

#endif
