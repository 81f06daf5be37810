/* The metadata of an offset commit. docs/formats.md has its words. */
#ifndef SOURCE_KAFKA_COMMIT_H
#define SOURCE_KAFKA_COMMIT_H

#include "source/source.h"

/* Always less than the 4096 bytes that a broker takes by default. */
void kafka_commit_format(const struct source_commit *commit, struct buf *out);
struct source_commit kafka_commit_parse(int64_t offset, str metadata);

#endif
