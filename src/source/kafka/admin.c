#include "source/kafka/admin.h"

#include "base/err.h"
#include "base/mem.h"

enum {
    UUID_DIGITS = 32,
    CONFIGS_MS = 3000
};

/* Format 1 named its members escrow-UUID-HASH. */
static bool is_of_format_1(str name)
{
    str prefix = STR("escrow-");
    return str_starts(name, prefix) &&
           strspn(name.ptr + prefix.len, "0123456789abcdef") == UUID_DIGITS;
}

/* Every escrow is a static member, and few other consumers are. */
static enum kafka_company judge(const struct kafka_client *client,
                                const rd_kafka_MemberDescription_t *member, const char *ledger_uuid,
                                struct escrow_err *err)
{
    str name = str_of(rd_kafka_MemberDescription_group_instance_id(member));
    const char *own =
        json_string_value(json_object_get(client->conf->properties, "group.instance.id"));
    const char *host = rd_kafka_MemberDescription_host(member);
    if (!name.len) {
        err_format(err,
                   "another kind of consumer is in group %s (client %s at %s), and would take a "
                   "part of the records: stop it, or give escrow a kafka.group of its own",
                   client->conf->group, rd_kafka_MemberDescription_client_id(member), host);
        return KAFKA_WITH_STRANGERS;
    }
    if (is_of_format_1(name)) {
        err_format(
            err,
            "an older escrow is in group %s (at %s), and orders changes in another way: stop "
            "every older host first",
            client->conf->group, host);
        return KAFKA_WITH_STRANGERS;
    }
    return strstr(name.ptr, ledger_uuid) || (own && str_is(name, own)) ? KAFKA_ALONE
                                                                       : KAFKA_WITH_OTHER_HOSTS;
}

/* The answer to a call that was just made with `queue`, which it frees; or NULL. */
static rd_kafka_event_t *await(rd_kafka_queue_t *queue, int timeout_ms)
{
    rd_kafka_event_t *event = rd_kafka_queue_poll(queue, timeout_ms);
    rd_kafka_queue_destroy(queue);
    return event;
}

enum kafka_company kafka_admin_company(struct kafka_client *client, const char *ledger_uuid,
                                       struct escrow_err *err)
{
    const char *name = client->conf->group;
    rd_kafka_queue_t *queue = rd_kafka_queue_new(client->handle);
    rd_kafka_DescribeConsumerGroups(client->handle, &name, 1, NULL, queue);
    rd_kafka_event_t *event = await(queue, KAFKA_CALL_MS);
    rd_kafka_resp_err_t code = event ? rd_kafka_event_error(event) : RD_KAFKA_RESP_ERR__TIMED_OUT;
    size_t count = 0;
    const rd_kafka_ConsumerGroupDescription_t **groups =
        code ? NULL
             : rd_kafka_DescribeConsumerGroups_result_groups(
                   rd_kafka_event_DescribeConsumerGroups_result(event), &count);
    if (count)
        code = rd_kafka_error_code(rd_kafka_ConsumerGroupDescription_error(groups[0]));
    enum kafka_company company = KAFKA_ALONE;
    if (code && code != RD_KAFKA_RESP_ERR_GROUP_ID_NOT_FOUND) {
        kafka_client_fail(client, "see who is in the group", code, err);
        company = KAFKA_COMPANY_UNKNOWN;
    }
    size_t members = count && !code ? rd_kafka_ConsumerGroupDescription_member_count(groups[0]) : 0;
    for (size_t i = 0; i < members && company != KAFKA_WITH_STRANGERS; i++) {
        enum kafka_company with =
            judge(client, rd_kafka_ConsumerGroupDescription_member(groups[0], i), ledger_uuid, err);
        company = with > company ? with : company;
    }
    rd_kafka_event_destroy(event);
    return company;
}

static void take_settings(const rd_kafka_ConfigResource_t *topic, struct source_start *start)
{
    size_t count;
    const rd_kafka_ConfigEntry_t **entries = rd_kafka_ConfigResource_configs(topic, &count);
    for (size_t i = 0; i < count; i++) {
        const char *name = rd_kafka_ConfigEntry_name(entries[i]);
        const char *value = rd_kafka_ConfigEntry_value(entries[i]);
        if (value && strcmp(name, "cleanup.policy") == 0)
            start->compacted = strstr(value, "compact");
        if (value && strcmp(name, "delete.retention.ms") == 0)
            start->keeps_deletes_ms = max_i64(strtoll(value, NULL, 10), 1);
    }
}

/* A user who may not see a topic's settings still gets its records. */
void kafka_admin_compaction(struct kafka_client *client, const kafka_list *list,
                            struct source_start *starts_out)
{
    rd_kafka_ConfigResource_t **topics = mem_zalloc((size_t)list->cnt, sizeof(void *));
    size_t count = 0;
    for (int i = 0; i < list->cnt; i++) {
        size_t at = 0;
        while (at < count &&
               strcmp(rd_kafka_ConfigResource_name(topics[at]), list->elems[i].topic) != 0)
            at++;
        if (at == count)
            topics[count++] =
                rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, list->elems[i].topic);
        starts_out[i].compacted = true;
    }
    rd_kafka_event_t *event = NULL;
    if (count) {
        rd_kafka_queue_t *queue = rd_kafka_queue_new(client->handle);
        rd_kafka_DescribeConfigs(client->handle, topics, count, NULL, queue);
        event = await(queue, CONFIGS_MS);
    }
    rd_kafka_ConfigResource_destroy_array(topics, count);
    free(topics);
    if (event && !rd_kafka_event_error(event)) {
        const rd_kafka_ConfigResource_t **answers = rd_kafka_DescribeConfigs_result_resources(
            rd_kafka_event_DescribeConfigs_result(event), &count);
        for (size_t at = 0; at < count; at++)
            for (int i = 0; i < list->cnt; i++)
                if (strcmp(rd_kafka_ConfigResource_name(answers[at]), list->elems[i].topic) == 0)
                    take_settings(answers[at], &starts_out[i]);
    }
    rd_kafka_event_destroy(event);
}
