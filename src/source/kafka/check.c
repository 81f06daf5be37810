#include "source/kafka/client.h"
#include "source/kafka/kafka.h"

int kafka_check_server(const struct conf_flow *flow, struct buf *found_out, struct escrow_err *err)
{
    struct reader *reader = reader_open(flow, err);
    if (!reader)
        return -1;
    long long unread = 0;
    bool has_offsets = false;
    for (const struct reader_lane *lane = reader->lanes; lane < reader->lanes + reader->count;
         lane++) {
        has_offsets |= lane->committed.offset >= 0;
        /* Another program may have committed past an open transaction. */
        unread += max_i64(lane->high - max_i64(lane->committed.offset, lane->low), 0);
    }
    buf_printf(found_out, "Kafka at %s: %zu partition%s, %lld records unread by group %s",
               flow->kafka->brokers, reader->count, reader->count == 1 ? "" : "s", unread,
               flow->kafka->group);
    const char *start =
        json_string_value(json_object_get(flow->kafka->properties, "auto.offset.reset"));
    if (!has_offsets)
        buf_printf(found_out, ", which has no offsets yet and starts at the %s",
                   start ? start : "earliest");
    reader_close(&reader);
    return 0;
}

int kafka_check_settings(const struct conf_flow *flow, struct escrow_err *err)
{
    struct kafka_client client;
    rd_kafka_conf_t *settings = kafka_client_settings(&client, flow->kafka, err);
    if (!settings)
        return -1;
    rd_kafka_conf_destroy(settings);
    return 0;
}
