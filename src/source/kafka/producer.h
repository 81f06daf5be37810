/* Writes records to a topic of a flow's Kafka, in order. Blocks; one thread. */
#ifndef SOURCE_KAFKA_PRODUCER_H
#define SOURCE_KAFKA_PRODUCER_H

#include "source/source.h"

struct producer;

/* The topic must exist. `conf` and `topic` outlive the producer. */
struct producer *producer_open(const struct conf_kafka *conf, const char *topic,
                               struct escrow_err *err);
/* Copies the key, value and headers. A record of that same topic keeps its partition.
 * `arrived_out`, if not NULL, is set by a later call once the brokers have it. */
int producer_send(struct producer *producer, const struct record *record, bool *arrived_out,
                  struct escrow_err *err);
/* Waits until the brokers have every record. */
int producer_finish(struct producer *producer, struct escrow_err *err);
void producer_close(struct producer **producer);

#endif
