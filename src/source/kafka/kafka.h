/* What source_kafka is made of. */
#ifndef SOURCE_KAFKA_KAFKA_H
#define SOURCE_KAFKA_KAFKA_H

#include "source/reader.h"

/* A named topic must exist. Its lanes come with the first refresh. */
struct reader *kafka_reader_open(const struct conf_flow *flow, struct escrow_err *err);
int kafka_check_settings(const struct conf_flow *flow, struct escrow_err *err);
int kafka_check_server(const struct conf_flow *flow, struct buf *found_out, struct escrow_err *err);

#endif
