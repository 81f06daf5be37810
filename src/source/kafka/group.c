#include "source/kafka/group.h"

#include <inttypes.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "base/table.h"
#include "base/thread.h"
#include "source/kafka/admin.h"

enum {
    COMMIT_INTERVAL_MS = 500,
    EXTENTS_INTERVAL_MS = 15000,
    POLL_MS = 50,
    PEEK_MS = 1000,
    PAUSE_MS = 250,
    LEAVE_MS = 3000,
    STOP_S = 10
};

static void set_health(struct kafka_group *group, enum source_state health,
                       const struct escrow_err *err)
{
    pthread_mutex_lock(&group->lock);
    if (group->health != SOURCE_FAILED) {
        group->health = health;
        if (err)
            group->trouble = *err;
    }
    pthread_mutex_unlock(&group->lock);
}

static bool is_stopping(struct kafka_group *group)
{
    pthread_mutex_lock(&group->lock);
    bool stopping = group->last_commits || group->health == SOURCE_FAILED;
    pthread_mutex_unlock(&group->lock);
    return stopping;
}

/* False when the loop has stopped, and did not do it. */
static bool run_on_loop(struct kafka_group *group, struct kafka_task *task)
{
    pthread_mutex_lock(&group->lock);
    group->task = task;
    eventfd_write(group->wake_fd, 1);
    while (group->task && !group->last_commits)
        pthread_cond_wait(&group->changed, &group->lock);
    bool done = !group->task;
    group->task = NULL;
    pthread_mutex_unlock(&group->lock);
    return done;
}

static int commit(struct kafka_group *group, const kafka_list *commits, int timeout_ms,
                  struct escrow_err *err)
{
    if (!commits->cnt)
        return 0;
    rd_kafka_queue_t *queue = rd_kafka_queue_new(group->client.handle);
    rd_kafka_resp_err_t code =
        rd_kafka_commit_queue(group->client.handle, commits, queue, NULL, NULL);
    rd_kafka_event_t *event = code ? NULL : rd_kafka_queue_poll(queue, timeout_ms);
    if (!code)
        code = event ? rd_kafka_event_error(event) : RD_KAFKA_RESP_ERR__TIMED_OUT;
    const kafka_list *results = event ? rd_kafka_event_topic_partition_list(event) : NULL;
    for (int i = 0; !code && results && i < results->cnt; i++)
        if (results->elems[i].err != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
            code = results->elems[i].err;
    rd_kafka_event_destroy(event);
    rd_kafka_queue_destroy(queue);
    return code ? kafka_client_fail(&group->client, "commit offsets", code, err) : 0;
}

static void change_assignment(struct kafka_group *group, kafka_list *list, bool adds, bool whole)
{
    rd_kafka_t *handle = group->client.handle;
    if (whole) {
        rd_kafka_assign(handle, adds ? list : NULL);
        return;
    }
    rd_kafka_error_t *error = adds ? rd_kafka_incremental_assign(handle, list)
                                   : rd_kafka_incremental_unassign(handle, list);
    if (error && adds && !is_stopping(group)) {
        struct escrow_err err;
        err_format(&err, "Kafka: cannot start on the partitions: %s", rd_kafka_error_string(error));
        set_health(group, SOURCE_FAILED, &err);
    }
    rd_kafka_error_destroy(error);
}

static int find_starts(struct kafka_group *group, kafka_list *list, struct source_start *starts_out,
                       struct escrow_err *err)
{
    bool needs_ends = group->context->mode == SOURCE_ONCE && list->cnt;
    if ((needs_ends && kafka_client_ends(group->client.conf, list, err) < 0) ||
        kafka_client_extents(&group->client, list, KAFKA_CALL_MS, starts_out, err) < 0)
        return -1;
    char *cluster = rd_kafka_clusterid(group->client.handle, PEEK_MS);
    for (int i = 0; i < list->cnt; i++) {
        starts_out[i].end = max_i64(starts_out[i].high, needs_ends ? list->elems[i].offset : 0);
        starts_out[i].cluster = (uint32_t)hash_of(str_of(cluster), 0).lo;
    }
    rd_kafka_mem_free(group->client.handle, cluster);
    return 0;
}

static void assign(struct kafka_group *group, kafka_list *list, bool whole)
{
    struct kafka_task task = {.kind = KAFKA_TASK_ASSIGN, .list = list};
    struct escrow_err err;
    bool known = false;
    task.starts = mem_zalloc((size_t)list->cnt, sizeof *task.starts);
    /* A topic that is deleted meanwhile never answers, so the tries are bounded. */
    for (int tries = 0; !known && tries < 4 && !is_stopping(group); tries++) {
        known = find_starts(group, list, task.starts, &err) == 0;
        set_health(group, known ? SOURCE_IDLE : SOURCE_UNREACHABLE, known ? NULL : &err);
        if (!known)
            usleep(PAUSE_MS * 1000);
    }
    if (!known) {
        free(task.starts);
        task.starts = NULL;
    }
    if (known)
        kafka_admin_compaction(&group->client, list, task.starts);
    if (kafka_admin_company(&group->client, group->context->ledger_uuid, &err) ==
        KAFKA_WITH_STRANGERS)
        set_health(group, SOURCE_FAILED, &err);
    kafka_list *all = known ? kafka_client_partitions(&group->client, false, PAUSE_MS, &err) : NULL;
    if (all) {
        task.partitions_in_all = (size_t)all->cnt;
        rd_kafka_topic_partition_list_destroy(all);
    }
    for (int i = 0; i < list->cnt; i++) {
        rd_kafka_topic_partition_t *partition = &list->elems[i];
        rd_kafka_queue_t *queue = rd_kafka_queue_get_partition(
            group->client.handle, partition->topic, partition->partition);
        partition->offset = RD_KAFKA_OFFSET_END;
        if (queue) {
            rd_kafka_queue_forward(queue, group->records);
            rd_kafka_queue_destroy(queue);
        }
    }
    run_on_loop(group, &task);
    kafka_fetch_restart(&group->client.fetch);
    change_assignment(group, list, true, whole);
    free(task.starts);
    group->commit_due_ms = 0;
}

static void revoke_lanes(struct kafka_group *group, kafka_list *list, bool whole)
{
    struct kafka_task task = {.kind = KAFKA_TASK_REVOKE,
                              .list = list,
                              .out = rd_kafka_topic_partition_list_new(list->cnt)};
    struct escrow_err err;
    if (run_on_loop(group, &task) && !rd_kafka_assignment_lost(group->client.handle) &&
        commit(group, task.out, KAFKA_CALL_MS, &err) < 0)
        log_warn("flow %s: %s; the next owner reads a little again", group->context->flow->name,
                 err.text);
    rd_kafka_topic_partition_list_destroy(task.out);
    change_assignment(group, list, false, whole);
}

static void on_rebalance(rd_kafka_t *handle, rd_kafka_resp_err_t code, kafka_list *list,
                         void *opaque)
{
    const char *protocol = rd_kafka_rebalance_protocol(handle);
    bool whole = !protocol || strcmp(protocol, "COOPERATIVE") != 0;
    if (code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS)
        assign(opaque, list, whole);
    else
        revoke_lanes(opaque, list, whole);
}

/*
 * Deleting a topic deletes its commits, which is the only sign of one that was quickly made again
 * and filled. The look-up has a second use: before librdkafka 2.10, a commit that queues behind a
 * JoinGroup carries the old generation, costs the whole assignment and starts another rebalance.
 * This queues there in its place. 1 when commits have vanished.
 */
static int check_commits(struct kafka_group *group, const struct kafka_task *report,
                         struct escrow_err *err)
{
    if (!report->out->cnt)
        return 0;
    kafka_list *asked =
        rd_kafka_topic_partition_list_copy(report->taken->cnt ? report->taken : report->out);
    struct kafka_task task = {.kind = KAFKA_TASK_REPLACED,
                              .list = rd_kafka_topic_partition_list_new(0)};
    rd_kafka_resp_err_t code = rd_kafka_committed(group->client.handle, asked, LEAVE_MS);
    for (int i = 0; !code && i < report->taken->cnt; i++)
        if (!asked->elems[i].err && asked->elems[i].offset < 0)
            rd_kafka_topic_partition_list_add(task.list, asked->elems[i].topic,
                                              asked->elems[i].partition);
    bool vanished = task.list->cnt && run_on_loop(group, &task);
    rd_kafka_topic_partition_list_destroy(task.list);
    rd_kafka_topic_partition_list_destroy(asked);
    return code ? kafka_client_fail(&group->client, "reach the group's coordinator", code, err)
                : vanished;
}

/* A commit is refused once the group has moved on, so each one also proves that the lanes are ours.
 */
static void commit_and_renew(struct kafka_group *group)
{
    struct kafka_task report = {
        .kind = KAFKA_TASK_REPORT,
        .list = rd_kafka_topic_partition_list_new(0),
        .out = rd_kafka_topic_partition_list_new(16),
        .taken = rd_kafka_topic_partition_list_new(16),
    };
    struct escrow_err err;
    int64_t started_ms = clock_now_ms();
    group->commit_due_ms = started_ms + COMMIT_INTERVAL_MS;
    if (run_on_loop(group, &report)) {
        int vanished = check_commits(group, &report, &err);
        bool taken = !vanished && commit(group, report.out, LEAVE_MS, &err) == 0;
        if (report.out->cnt && vanished <= 0)
            set_health(group, taken ? SOURCE_IDLE : SOURCE_UNREACHABLE, taken ? NULL : &err);
        if (taken)
            run_on_loop(group, &(struct kafka_task){.kind = KAFKA_TASK_LEASE,
                                                    .until_ms = started_ms + group->lease_ms});
    }
    /* Starting them afresh finds out whether retention overtook them or the topic was rebuilt. */
    if (report.list->cnt) {
        revoke_lanes(group, report.list, false);
        assign(group, report.list, false);
    }
    rd_kafka_topic_partition_list_destroy(report.list);
    rd_kafka_topic_partition_list_destroy(report.out);
    rd_kafka_topic_partition_list_destroy(report.taken);
}

/* A flow that is paused fetches nothing, and would not see its lag grow or retention come near. */
static void refresh_extents(struct kafka_group *group)
{
    struct kafka_task task = {.kind = KAFKA_TASK_EXTENTS};
    struct escrow_err ignored;
    group->extents_due_ms = clock_now_ms() + EXTENTS_INTERVAL_MS;
    if (rd_kafka_assignment(group->client.handle, &task.list))
        return;
    task.starts = mem_zalloc((size_t)task.list->cnt, sizeof *task.starts);
    if (kafka_client_extents(&group->client, task.list, PEEK_MS, task.starts, &ignored) == 0)
        run_on_loop(group, &task);
    free(task.starts);
    rd_kafka_topic_partition_list_destroy(task.list);
}

/*
 * As a static member, a restarted daemon takes its place back at once. The group would then keep
 * its old assignment, so the name changes whenever the partitions do.
 */
static void name_member(struct kafka_group *group, const kafka_list *partitions)
{
    if (json_object_get(group->client.conf->properties, "group.instance.id"))
        return;
    struct buf text = {0};
    for (size_t i = 0; i < group->client.conf->topics.count; i++)
        pack_str(&text, str_of(group->client.conf->topics.items[i]));
    for (int i = 0; i < partitions->cnt; i++)
        pack_str(&text, str_of(partitions->elems[i].topic));
    pack_str(&text, str_of(group->context->flow->name));
    char *name = mem_printf(KAFKA_MEMBER_PREFIX "%s-%016" PRIx64, group->context->ledger_uuid,
                            hash_of(buf_str(&text), 0).lo);
    rd_kafka_conf_set(group->settings, "group.instance.id", name, NULL, 0);
    free(name);
    buf_free(&text);
}

/* Waits for strangers to leave. 1 when the group is not to be joined at all. */
static int await_turn(struct kafka_group *group, struct escrow_err *err)
{
    enum kafka_company company;
    while ((company = kafka_admin_company(&group->client, group->context->ledger_uuid, err)) >=
           KAFKA_WITH_STRANGERS) {
        if (is_stopping(group))
            return -1;
        set_health(group, SOURCE_UNREACHABLE, err);
        usleep(PAUSE_MS * 1000);
    }
    return group->context->mode == SOURCE_CLAIM && company == KAFKA_WITH_OTHER_HOSTS;
}

/* 1 when it has left the partitions to the hosts that run. */
static int join(struct kafka_group *group, struct escrow_err *err)
{
    const struct conf_strings *topics = &group->client.conf->topics;
    bool once = group->context->mode != SOURCE_FOLLOW;
    kafka_list *partitions;
    while (!(partitions = kafka_client_partitions(&group->client, once, 2 * PAUSE_MS, err))) {
        if (!group->client.unanswered || is_stopping(group))
            return -1;
        set_health(group, SOURCE_UNREACHABLE, err);
        usleep(POLL_MS * 1000);
    }
    bool has_any = partitions->cnt;
    name_member(group, partitions);
    rd_kafka_topic_partition_list_destroy(partitions);
    if (!has_any && once)
        return err_set(err, "no topic matches kafka.topics");
    if (!has_any)
        log_warn("flow %s: no topic matches kafka.topics yet; waiting for one",
                 group->context->flow->name);

    int turn = await_turn(group, err);
    if (turn)
        return turn;
    kafka_client_close(&group->client);
    if (kafka_client_open(&group->client, &group->settings, err) < 0)
        return -1;
    /* The loop first looks at this queue after a task, which orders the two threads. */
    group->records = rd_kafka_queue_new(group->client.handle);
    rd_kafka_queue_io_event_enable(group->records, group->wake_fd, &(uint64_t){1},
                                   sizeof(uint64_t));
    kafka_list *wanted = rd_kafka_topic_partition_list_new((int)topics->count);
    for (size_t i = 0; i < topics->count; i++)
        rd_kafka_topic_partition_list_add(wanted, topics->items[i], RD_KAFKA_PARTITION_UA);
    rd_kafka_resp_err_t code = rd_kafka_subscribe(group->client.handle, wanted);
    rd_kafka_topic_partition_list_destroy(wanted);
    set_health(group, SOURCE_IDLE, NULL);
    return code ? kafka_client_fail(&group->client, "subscribe", code, err) : 0;
}

static void serve(struct kafka_group *group, int timeout_ms)
{
    struct escrow_err err;
    rd_kafka_message_t *message = rd_kafka_consumer_poll(group->client.handle, timeout_ms);
    if (!message)
        return;
    if (message->err == RD_KAFKA_RESP_ERR__FATAL) {
        group->fenced = rd_kafka_fatal_error(group->client.handle, err.text, sizeof err.text) ==
                        RD_KAFKA_RESP_ERR_FENCED_INSTANCE_ID;
        err_prepend(&err, "Kafka (does another escrow run on a copy of this ledger?)");
        set_health(group, SOURCE_FAILED, &err);
    } else {
        err_format(&err, "Kafka: %s%s", rd_kafka_message_errstr(message),
                   message->err == RD_KAFKA_RESP_ERR_INCONSISTENT_GROUP_PROTOCOL
                       ? "; another kind of consumer, such as Logstash, is in the group: stop it, "
                         "or give escrow a kafka.group of its own"
                       : "");
        set_health(group, SOURCE_UNREACHABLE, &err);
    }
    rd_kafka_message_destroy(message);
}

static bool is_member(struct kafka_group *group)
{
    char *id = rd_kafka_memberid(group->client.handle);
    bool has_id = id && *id;
    rd_kafka_mem_free(group->client.handle, id);
    return has_id;
}

static void leave(struct kafka_group *group)
{
    struct escrow_err err;
    if (commit(group, group->last_commits, LEAVE_MS, &err) < 0) {
        log_warn("flow %s: %s; the ledger knows where to go on", group->context->flow->name,
                 err.text);
        return;
    }
    /* A static member that only closes keeps its partitions until its session ends. */
    rd_kafka_unsubscribe(group->client.handle);
    for (int64_t until_ms = clock_now_ms() + LEAVE_MS / 3;
         is_member(group) && clock_now_ms() < until_ms;)
        serve(group, 2);
    rd_kafka_consumer_close(group->client.handle);
}

static void *run(void *arg)
{
    struct kafka_group *group = arg;
    struct escrow_err err;
    int declined = join(group, &err);
    bool joined = !declined;
    if (declined < 0) {
        set_health(group, SOURCE_FAILED, &err);
    } else if (declined) {
        set_health(group, SOURCE_IDLE, NULL);
        run_on_loop(group,
                    &(struct kafka_task){.kind = KAFKA_TASK_ASSIGN, .list = &(kafka_list){0}});
    }
    while (joined && !is_stopping(group)) {
        if (clock_now_ms() >= group->commit_due_ms)
            commit_and_renew(group);
        if (clock_now_ms() >= group->extents_due_ms)
            refresh_extents(group);
        serve(group, POLL_MS);
    }
    pthread_mutex_lock(&group->lock);
    while (!group->last_commits)
        pthread_cond_wait(&group->changed, &group->lock);
    pthread_mutex_unlock(&group->lock);
    if (joined)
        leave(group);
    if (group->records)
        rd_kafka_queue_destroy(group->records);
    if (group->settings)
        rd_kafka_conf_destroy(group->settings);
    kafka_client_close(&group->client);
    return NULL;
}

static int64_t setting_ms(const rd_kafka_conf_t *settings, const char *name)
{
    char text[32] = "";
    size_t size = sizeof text;
    rd_kafka_conf_get(settings, name, text, &size);
    return strtoll(text, NULL, 10);
}

int kafka_group_start(struct kafka_group *group, const struct source_context *context,
                      struct escrow_err *err)
{
    *group = (struct kafka_group){
        .context = context,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    /* A first handle checks the settings and finds the partitions; the member's name needs them. */
    rd_kafka_conf_t *first = kafka_client_settings(&group->client, context->flow->kafka, err);
    if (!first)
        return -1;
    group->settings = rd_kafka_conf_dup(first);
    if (kafka_client_open(&group->client, &first, err) < 0) {
        rd_kafka_conf_destroy(group->settings);
        return -1;
    }
    rd_kafka_conf_set_rebalance_cb(group->settings, on_rebalance);
    group->lease_ms = setting_ms(group->settings, "session.timeout.ms") / 2;
    group->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (group->wake_fd < 0)
        return err_set(err, "cannot start Kafka's thread: %m");
    return thread_start(&group->thread, run, group, err);
}

struct kafka_task *kafka_group_task(struct kafka_group *group, enum source_state *health_out,
                                    struct escrow_err *err)
{
    pthread_mutex_lock(&group->lock);
    struct kafka_task *task = group->task;
    *health_out = group->health;
    if (group->health != SOURCE_IDLE)
        *err = group->trouble;
    pthread_mutex_unlock(&group->lock);
    return task;
}

void kafka_group_task_done(struct kafka_group *group)
{
    pthread_mutex_lock(&group->lock);
    group->task = NULL;
    pthread_cond_signal(&group->changed);
    pthread_mutex_unlock(&group->lock);
}

bool kafka_group_stop(struct kafka_group *group, kafka_list **last_commits)
{
    pthread_mutex_lock(&group->lock);
    group->last_commits = *last_commits;
    *last_commits = NULL;
    pthread_cond_signal(&group->changed);
    pthread_mutex_unlock(&group->lock);

    struct timespec deadline = {.tv_sec = clock_wall_ms() / 1000 + STOP_S};
    if (pthread_timedjoin_np(group->thread, NULL, &deadline) != 0)
        return false;
    rd_kafka_topic_partition_list_destroy(group->last_commits);
    close(group->wake_fd);
    return true;
}
