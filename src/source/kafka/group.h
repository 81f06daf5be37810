/*
 * The consumer group's own thread. It makes every call that can block: joining, looking up offsets
 * and committing. It hands each step that touches a lane to the event loop as a task, and waits.
 */
#ifndef SOURCE_KAFKA_GROUP_H
#define SOURCE_KAFKA_GROUP_H

#include "source/kafka/client.h"

enum kafka_task_kind {
    KAFKA_TASK_ASSIGN, /* open the lanes of `list` from `starts`, and set its offsets */
    KAFKA_TASK_REVOKE, /* drain and close the lanes of `list`, and fill `out` with their commits */
    /* Fill `out` with the commits, `taken` with the lanes that have one, `list` with those to
     * reopen. */
    KAFKA_TASK_REPORT,
    KAFKA_TASK_REPLACED, /* the commits of `list` have vanished, as they do with their topic */
    KAFKA_TASK_EXTENTS,  /* `starts` has the extents of the lanes of `list` */
    KAFKA_TASK_LEASE,    /* the group took those commits, so the lanes are ours until `until_ms` */
};

struct kafka_task {
    enum kafka_task_kind kind;
    kafka_list *list, *out, *taken;
    struct source_start *starts;
    int64_t until_ms;
    size_t partitions_in_all; /* with an assignment: of the whole group, or 0 if unknown */
};

struct kafka_group {
    struct kafka_client client; /* first: callbacks get it as their opaque */
    const struct source_context *context;
    rd_kafka_queue_t *records; /* of all partitions; the loop's to read */
    int wake_fd;               /* an eventfd, for records and tasks */
    pthread_t thread;
    bool fenced;               /* why it FAILED; set before that */
    rd_kafka_conf_t *settings; /* the thread's, until it joins */
    int64_t lease_ms, commit_due_ms, extents_due_ms;

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t changed;
    struct kafka_task *task;
    kafka_list *last_commits; /* set by the loop to stop the thread */
    enum source_state health; /* IDLE, UNREACHABLE or FAILED */
    struct escrow_err trouble;
};

int kafka_group_start(struct kafka_group *group, const struct source_context *context,
                      struct escrow_err *err);
/* The loop's side: the waiting task or NULL, and the group's health. */
struct kafka_task *kafka_group_task(struct kafka_group *group, enum source_state *health_out,
                                    struct escrow_err *err);
void kafka_group_task_done(struct kafka_group *group);
/* Commits and leaves; consumes the list. False if the thread is stuck, and still uses the group. */
bool kafka_group_stop(struct kafka_group *group, kafka_list **last_commits);

#endif
