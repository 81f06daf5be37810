/* Kafka through a consumer group. */
#ifndef SOURCE_KAFKA_H
#define SOURCE_KAFKA_H

#include "source/source.h"

struct source *kafka_source_open(const struct source_context *context, struct escrow_err *err);
int kafka_source_check(const struct conf_flow *flow, struct buf *found_out, struct escrow_err *err);

/* Checks the properties without connecting. */
int kafka_source_check_settings(const struct conf_flow *flow, struct escrow_err *err);

#endif
