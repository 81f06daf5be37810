#include "source/kafka/client.h"

#include <inttypes.h>
#include <regex.h>
#include <strings.h>
#include <syslog.h>
#include <unistd.h>

#include "base/err.h"
#include "base/mem.h"
#include "source/kafka/commit.h"

enum {
    NUDGE_BYTES = 1 << 20,
    MESSAGE_OVERHEAD_BYTES = 400,
    SOUND_SCRAM_VERSION = 0x020601ff
};

static const char *const defaults[][2] = {
    {"client.id", "escrow"},
    {"partition.assignment.strategy", "cooperative-sticky"},
    {"session.timeout.ms", "10000"},
    {"heartbeat.interval.ms", "1000"},
    {"topic.metadata.refresh.interval.ms", "5000"},
    {"reconnect.backoff.max.ms", "2000"},
    {"socket.nagle.disable", "true"},
    {"socket.keepalive.enable", "true"},
    {"log.connection.close", "false"},
    {"fetch.wait.max.ms", "100"},
    {"check.crcs", "true"},
    /* With the size of a fetch, these bound the prefetched records to some 8 MiB. */
    {"queued.min.messages", "4096"},
    {"queued.max.messages.kbytes", "4096"},
    {"receive.message.max.bytes", "134217728"},
#if RD_KAFKA_VERSION >= 0x020200ff
    {"fetch.queue.backoff.ms", "3"},
#endif
};

/* The promises rest on these. */
static const char *const fixed[][2] = {
    {"enable.auto.commit", "false"},
    {"enable.auto.offset.store", "false"},
    {"enable.partition.eof", "true"},
    {"auto.offset.reset", "error"},
};

static void on_log(const rd_kafka_t *handle, int level, const char *facility, const char *text)
{
    struct kafka_client *client = rd_kafka_opaque(handle);
    if (level > LOG_WARNING) {
        if (level == LOG_DEBUG)
            log_info("kafka: %s: %s", facility, text);
        return;
    }
    const char *after_thread = strstr(text, "]: ");
    pthread_mutex_lock(&client->lock);
    err_format(&client->last_trouble, "%s", after_thread ? after_thread + 3 : text);
    log_limited(&client->complaints, "kafka: %s", client->last_trouble.text);
    pthread_mutex_unlock(&client->lock);
}

/* Each of these was logged already. Without a callback, they would come as messages. */
static void on_error(rd_kafka_t *handle, int code, const char *reason, void *opaque)
{
    (void)handle, (void)code, (void)reason, (void)opaque;
}

static int on_close(int fd, void *opaque)
{
    ((struct kafka_client *)opaque)->disconnects++;
    return close(fd);
}

static bool has_property(const struct kafka_client *client, const char *name, const char *value)
{
    const char *given = json_string_value(json_object_get(client->conf->properties, name));
    return given && strcasecmp(given, value) == 0;
}

/* Without a source of tokens, librdkafka would wait for one for ever. */
static int check_mechanism(const struct kafka_client *client, const char *mechanism,
                           struct escrow_err *err)
{
    bool has_tokens = has_property(client, "sasl.oauthbearer.method", "oidc") ||
                      has_property(client, "enable.sasl.oauthbearer.unsecure.jwt", "true");
    if (strcmp(mechanism, "AWS_MSK_IAM") == 0)
        return err_set(err, "escrow cannot sign in to MSK by IAM; use SCRAM or a certificate");
    if (strcmp(mechanism, "OAUTHBEARER") == 0 && !has_tokens)
        return err_set(err, "OAUTHBEARER needs sasl.oauthbearer.method = \"oidc\" for its tokens; "
                            "escrow makes none for MSK's IAM, so use SCRAM or a certificate there");
    return 0;
}

static int pass_property(struct kafka_client *client, rd_kafka_conf_t *settings, const char *name,
                         const char *value, struct escrow_err *err)
{
    if (strcmp(name, "auto.offset.reset") == 0) {
        client->from_latest = strcmp(value, "latest") == 0;
        if (client->from_latest || strcmp(value, "earliest") == 0)
            return 0;
        return err_set(err, "it says where a new group starts: \"earliest\" or \"latest\"");
    }
    if (strcmp(name, "group.id") == 0)
        return err_set(err, "set kafka.group instead");
    if (strcmp(name, "group.protocol") == 0 && strcasecmp(value, "classic") != 0)
        return err_set(err, "escrow must know its session's timeout to stop writing in time, and "
                            "only the classic protocol lets it choose one; remove it");
    if (str_starts(str_of(name), STR("sasl.mechanism")) && check_mechanism(client, value, err) < 0)
        return -1;
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        if (strcmp(name, fixed[i][0]) == 0 && strcmp(value, fixed[i][1]) != 0)
            return err_set(err, "escrow needs it to be %s, or it could lose changes; remove it",
                           fixed[i][1]);
    /* librdkafka's own message would quote the value. */
    rd_kafka_conf_res_t result = rd_kafka_conf_set(settings, name, value, NULL, 0);
    if (result == RD_KAFKA_CONF_OK)
        return 0;
    if (str_starts(str_of(name), STR("sasl.oauthbearer.")) &&
        rd_kafka_conf_set(settings, "builtin.features", "oidc", NULL, 0) != RD_KAFKA_CONF_OK)
        return err_set(err,
                       "this librdkafka, %s, was built without OIDC; install one that has it, or "
                       "use SCRAM or a certificate",
                       rd_kafka_version_str());
    return err_set(err, "librdkafka %s %s; see its CONFIGURATION.md", rd_kafka_version_str(),
                   result == RD_KAFKA_CONF_UNKNOWN ? "has no such property"
                                                   : "does not take that value");
}

rd_kafka_conf_t *kafka_client_settings(struct kafka_client *client, const struct conf_kafka *conf,
                                       struct escrow_err *err)
{
    *client = (struct kafka_client){.conf = conf, .lock = PTHREAD_MUTEX_INITIALIZER};
    rd_kafka_conf_t *settings = rd_kafka_conf_new();
    rd_kafka_conf_set(settings, "bootstrap.servers", conf->brokers, NULL, 0);
    rd_kafka_conf_set(settings, "group.id", conf->group, NULL, 0);
    for (size_t i = 0; i < COUNT_OF(defaults); i++)
        rd_kafka_conf_set(settings, defaults[i][0], defaults[i][1], NULL, 0);
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        rd_kafka_conf_set(settings, fixed[i][0], fixed[i][1], NULL, 0);
    /* As small as librdkafka allows, so that records are still in the CPU's cache when read. */
    const char *least = json_string_value(json_object_get(conf->properties, "message.max.bytes"));
    rd_kafka_conf_set(settings, "fetch.max.bytes", least ? least : "1048576", NULL, 0);
    const char *name;
    json_t *value;
    json_object_foreach(conf->properties, name, value)
    {
        if (pass_property(client, settings, name, json_string_value(value), err) < 0) {
            err_prepend(err, "kafka.properties[\"%s\"]", name);
            rd_kafka_conf_destroy(settings);
            return NULL;
        }
    }
    rd_kafka_conf_set_opaque(settings, client);
    rd_kafka_conf_set_log_cb(settings, on_log);
    rd_kafka_conf_set_error_cb(settings, on_error);
    rd_kafka_conf_set_closesocket_cb(settings, on_close);
    return settings;
}

int kafka_client_open(struct kafka_client *client, rd_kafka_conf_t **settings,
                      struct escrow_err *err)
{
    kafka_fetch_attach(&client->fetch, *settings);
    client->handle = rd_kafka_new(RD_KAFKA_CONSUMER, *settings, err->text, sizeof err->text);
    if (!client->handle)
        rd_kafka_conf_destroy(*settings);
    *settings = NULL;
    if (!client->handle)
        return err_wrap(err, "kafka.properties");
    rd_kafka_poll_set_consumer(client->handle);
    return 0;
}

void kafka_client_close(struct kafka_client *client)
{
    if (client->handle)
        rd_kafka_destroy_flags(client->handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    client->handle = NULL;
}

/* An older librdkafka repeats its nonce, and the broker answers as if the password were wrong. */
static const char *remedy(const char *trouble)
{
    if (!strstr(trouble, "SASL authentication error"))
        return "";
    if (strstr(trouble, "SCRAM") && rd_kafka_version() < SOUND_SCRAM_VERSION)
        return "; check sasl.username and sasl.password, and note that SCRAM with Kafka 4 needs "
               "librdkafka 2.6.1 or later";
    return "; check sasl.username and sasl.password";
}

int kafka_client_fail(struct kafka_client *client, const char *doing, rd_kafka_resp_err_t code,
                      struct escrow_err *err)
{
    pthread_mutex_lock(&client->lock);
    const char *trouble = client->last_trouble.text;
    err_format(err, "Kafka at %s: cannot %s: %s%s%s%s", client->conf->brokers, doing,
               rd_kafka_err2str(code), *trouble ? "; last trouble: " : "", trouble,
               remedy(trouble));
    pthread_mutex_unlock(&client->lock);
    return -1;
}

static int add_matching(kafka_list *list, const rd_kafka_metadata_t *cluster, const char *wanted,
                        bool strict, struct escrow_err *err)
{
    regex_t pattern;
    bool is_pattern = wanted[0] == '^';
    bool found = false;
    if (is_pattern && regcomp(&pattern, wanted, REG_EXTENDED | REG_NOSUB) != 0)
        return err_set(err, "kafka.topics: %s is not a POSIX extended regular expression", wanted);
    for (int i = 0; i < cluster->topic_cnt; i++) {
        const rd_kafka_metadata_topic_t *topic = &cluster->topics[i];
        if (is_pattern ? regexec(&pattern, topic->topic, 0, NULL, 0)
                       : strcmp(wanted, topic->topic) != 0)
            continue;
        found = true;
        if (!rd_kafka_topic_partition_list_find(list, topic->topic, 0))
            rd_kafka_topic_partition_list_add_range(list, topic->topic, 0,
                                                    topic->partition_cnt - 1);
    }
    if (is_pattern)
        regfree(&pattern);
    if (strict && !found && !is_pattern)
        return err_set(
            err,
            "Kafka has no topic %s, or does not let escrow see it; create it, or mend kafka.topics",
            wanted);
    return 0;
}

kafka_list *kafka_client_partitions(struct kafka_client *client, bool strict, int patience_ms,
                                    struct escrow_err *err)
{
    const rd_kafka_metadata_t *cluster;
    rd_kafka_resp_err_t code = rd_kafka_metadata(client->handle, 1, NULL, &cluster, patience_ms);
    if (code == RD_KAFKA_RESP_ERR__TIMED_OUT && patience_ms < KAFKA_CALL_MS)
        code = rd_kafka_metadata(client->handle, 1, NULL, &cluster, KAFKA_CALL_MS);
    client->unanswered = code;
    if (code) {
        kafka_client_fail(client, "list the topics", code, err);
        return NULL;
    }
    kafka_list *list = rd_kafka_topic_partition_list_new(16);
    for (size_t i = 0; list && i < client->conf->topics.count; i++) {
        if (add_matching(list, cluster, client->conf->topics.items[i], strict, err) < 0) {
            rd_kafka_topic_partition_list_destroy(list);
            list = NULL;
        }
    }
    rd_kafka_metadata_destroy(cluster);
    if (list)
        rd_kafka_topic_partition_list_sort(list, NULL, NULL);
    return list;
}

static rd_kafka_resp_err_t first_error(rd_kafka_resp_err_t code, const kafka_list *list)
{
    for (int i = 0; !code && i < list->cnt; i++)
        code = list->elems[i].err;
    return code;
}

int kafka_client_offsets(struct kafka_client *client, kafka_list *list, int timeout_ms,
                         struct escrow_err *err)
{
    rd_kafka_resp_err_t code =
        list->cnt ? first_error(rd_kafka_offsets_for_times(client->handle, list, timeout_ms), list)
                  : 0;
    return code ? kafka_client_fail(client, "look up offsets", code, err) : 0;
}

static kafka_list *with_offset(const kafka_list *list, int64_t offset)
{
    kafka_list *copy = rd_kafka_topic_partition_list_new(list->cnt);
    for (int i = 0; i < list->cnt; i++)
        rd_kafka_topic_partition_list_add(copy, list->elems[i].topic, list->elems[i].partition)
            ->offset = offset;
    return copy;
}

int kafka_client_extents(struct kafka_client *client, const kafka_list *list, int timeout_ms,
                         struct source_start *starts_out, struct escrow_err *err)
{
    if (!list->cnt)
        return 0;
    kafka_list *commits = with_offset(list, RD_KAFKA_OFFSET_INVALID);
    kafka_list *lows = with_offset(list, RD_KAFKA_OFFSET_BEGINNING);
    kafka_list *highs = with_offset(list, RD_KAFKA_OFFSET_END);
    /* In this order, a commit is never above the end, nor the end below the start. */
    rd_kafka_resp_err_t code =
        first_error(rd_kafka_committed(client->handle, commits, timeout_ms), commits);
    int result = code ? kafka_client_fail(client, "read the group's offsets", code, err) : 0;
    if (result == 0 && (kafka_client_offsets(client, lows, timeout_ms, err) < 0 ||
                        kafka_client_offsets(client, highs, timeout_ms, err) < 0))
        result = -1;
    for (int i = 0; result == 0 && i < list->cnt; i++) {
        const rd_kafka_topic_partition_t *commit = &commits->elems[i];
        starts_out[i].committed =
            kafka_commit_parse(commit->offset, (str){commit->metadata, commit->metadata_size});
        starts_out[i].low = lows->elems[i].offset;
        starts_out[i].high = highs->elems[i].offset;
        if (starts_out[i].low < 0 || starts_out[i].high < starts_out[i].low)
            result = kafka_client_fail(client, "look up offsets",
                                       RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE, err);
    }
    rd_kafka_topic_partition_list_destroy(commits);
    rd_kafka_topic_partition_list_destroy(lows);
    rd_kafka_topic_partition_list_destroy(highs);
    return result;
}

int kafka_client_ends(const struct conf_kafka *conf, kafka_list *list, struct escrow_err *err)
{
    struct kafka_client client = {0};
    rd_kafka_conf_t *settings = kafka_client_settings(&client, conf, err);
    if (!settings)
        return -1;
    rd_kafka_conf_set(settings, "isolation.level", "read_uncommitted", NULL, 0);
    for (int i = 0; i < list->cnt; i++)
        list->elems[i].offset = RD_KAFKA_OFFSET_END;
    int result = kafka_client_open(&client, &settings, err);
    if (result == 0)
        result = kafka_client_offsets(&client, list, KAFKA_CALL_MS, err);
    kafka_client_close(&client);
    return result;
}

/*
 * Before 2.2, a broker's thread that finds the prefetch queue full sleeps for a second, however
 * soon it empties. Setting the SASL credentials, here to what they are, is the one call that wakes
 * them all and does not block.
 */
void kafka_client_nudge(struct kafka_client *client)
{
#if RD_KAFKA_VERSION < 0x020200ff
    const char *user =
        json_string_value(json_object_get(client->conf->properties, "sasl.username"));
    const char *password =
        json_string_value(json_object_get(client->conf->properties, "sasl.password"));
    rd_kafka_error_destroy(
        rd_kafka_sasl_set_credentials(client->handle, user ? user : "", password ? password : ""));
#endif
    client->taken_since_nudge = 0;
}

void kafka_client_record(struct kafka_client *client, const rd_kafka_message_t *message, str topic,
                         struct buf *headers, struct record *record_out)
{
    *record_out = (struct record){
        .topic = topic,
        .partition = message->partition,
        .offset = message->offset,
        .time_ms = rd_kafka_message_timestamp(message, NULL),
        .key = {message->key, message->key_len},
        .value = {message->payload, message->len},
    };
    rd_kafka_headers_t *all;
    if (rd_kafka_message_headers(message, &all) == RD_KAFKA_RESP_ERR_NO_ERROR) {
        const char *name;
        const void *value;
        size_t size;
        headers->len = 0;
        for (size_t i = 0; !rd_kafka_header_get_all(all, i, &name, &value, &size); i++) {
            pack_str(headers, str_of(name));
            pack_str(headers, (str){value, size});
        }
        record_out->headers = buf_str(headers);
    }
    size_t bytes =
        message->key_len + message->len + record_out->headers.len + MESSAGE_OVERHEAD_BYTES;
    kafka_fetch_count(&client->fetch, bytes);
    client->taken_since_nudge += bytes;
    if (client->taken_since_nudge > NUDGE_BYTES)
        kafka_client_nudge(client);
}

const rd_kafka_topic_partition_t *
kafka_list_find(const kafka_list *list, const rd_kafka_topic_partition_t *like, int likely)
{
    const rd_kafka_topic_partition_t *entry = likely < list->cnt ? &list->elems[likely] : NULL;
    if (entry && entry->partition == like->partition && strcmp(entry->topic, like->topic) == 0)
        return entry;
    return rd_kafka_topic_partition_list_find(list, like->topic, like->partition);
}

char *kafka_lane_name(const char *topic, int32_t partition)
{
    return mem_printf("%s[%" PRId32 "]", topic, partition);
}
