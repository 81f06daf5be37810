#include "source/kafka/producer.h"

#include "base/err.h"
#include "base/mem.h"
#include "source/kafka/client.h"

enum {
    POLL_MS = 100
};

struct producer {
    struct kafka_client client; /* first, since the handle's opaque is the client */
    const char *topic;
    rd_kafka_resp_err_t fault; /* the first */
};

static const char *const settings_of_producer[][2] = {
    {"log_level", "3"}, /* it would warn of each of the flow's settings that is a consumer's */
    {"enable.idempotence", "true"},
    {"partitioner", "murmur2_random"}, /* as Java's producers do */
    {"message.timeout.ms", "30000"},
    {"message.max.bytes", "104857600"}, /* the broker has the say */
    {"batch.size", "16384"},            /* a record that is too large then fails alone */
    {"queue.buffering.max.kbytes", "131072"},
};

static void on_delivery(rd_kafka_t *handle, const rd_kafka_message_t *message, void *opaque)
{
    struct producer *producer = opaque;
    (void)handle;
    if (message->_private)
        *(bool *)message->_private = !message->err;
    if (!producer->fault)
        producer->fault = message->err;
}

static int check_topic(struct producer *producer, struct escrow_err *err)
{
    const rd_kafka_metadata_t *cluster;
    rd_kafka_resp_err_t code =
        rd_kafka_metadata(producer->client.handle, 1, NULL, &cluster, KAFKA_CALL_MS);
    if (code)
        return kafka_client_fail(&producer->client, "list the topics", code, err);
    bool found = false;
    for (int i = 0; i < cluster->topic_cnt; i++)
        found |= strcmp(cluster->topics[i].topic, producer->topic) == 0;
    rd_kafka_metadata_destroy(cluster);
    return found ? 0
                 : err_set(err, "Kafka has no topic %s, or does not let escrow see it; create it",
                           producer->topic);
}

struct producer *producer_open(const struct conf_kafka *conf, const char *topic,
                               struct escrow_err *err)
{
    struct producer *producer = mem_zalloc(1, sizeof *producer);
    producer->topic = topic;
    rd_kafka_conf_t *settings = kafka_client_settings(&producer->client, conf, err);
    if (settings) {
        for (size_t i = 0; i < COUNT_OF(settings_of_producer); i++)
            if (!json_object_get(conf->properties, settings_of_producer[i][0]))
                rd_kafka_conf_set(settings, settings_of_producer[i][0], settings_of_producer[i][1],
                                  NULL, 0);
        rd_kafka_conf_set_dr_msg_cb(settings, on_delivery);
        producer->client.handle =
            rd_kafka_new(RD_KAFKA_PRODUCER, settings, err->text, sizeof err->text);
        if (!producer->client.handle)
            rd_kafka_conf_destroy(settings);
    }
    if (!producer->client.handle || check_topic(producer, err) < 0)
        producer_close(&producer);
    return producer;
}

static int check(struct producer *producer, struct escrow_err *err)
{
    return producer->fault ? kafka_client_fail(&producer->client, "produce", producer->fault, err)
                           : 0;
}

int producer_send(struct producer *producer, const struct record *record, bool *arrived_out,
                  struct escrow_err *err)
{
    rd_kafka_t *handle = producer->client.handle;
    rd_kafka_headers_t *headers = rd_kafka_headers_new(0);
    for (struct unpack in = {.rest = record->headers}; in.rest.len && !in.broken;) {
        str name = unpack_str(&in), value = unpack_str(&in);
        if (!in.broken)
            rd_kafka_header_add(headers, name.ptr, (ssize_t)name.len, value.ptr,
                                (ssize_t)value.len);
    }
    int32_t partition =
        str_is(record->topic, producer->topic) ? record->partition : RD_KAFKA_PARTITION_UA;
    rd_kafka_resp_err_t code;
    do {
        code = rd_kafka_producev(
            handle, RD_KAFKA_V_TOPIC(producer->topic), RD_KAFKA_V_PARTITION(partition),
            RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
            RD_KAFKA_V_KEY(record->key.ptr, record->key.len),
            RD_KAFKA_V_VALUE((void *)record->value.ptr, record->value.len),
            RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_OPAQUE(arrived_out), RD_KAFKA_V_END);
        rd_kafka_poll(handle, code ? POLL_MS : 0);
    } while (code == RD_KAFKA_RESP_ERR__QUEUE_FULL && !producer->fault);
    if (code)
        rd_kafka_headers_destroy(headers);
    if (!producer->fault)
        producer->fault = code;
    return check(producer, err);
}

int producer_finish(struct producer *producer, struct escrow_err *err)
{
    rd_kafka_flush(producer->client.handle, -1);
    return check(producer, err);
}

void producer_close(struct producer **producer)
{
    if (!*producer)
        return;
    kafka_client_close(&(*producer)->client);
    free(*producer);
    *producer = NULL;
}
