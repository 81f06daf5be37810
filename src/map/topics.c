#include "map/topics.h"

#include <assert.h>
#include <pthread.h>
#include <sys/queue.h>

#include "base/err.h"
#include "base/mem.h"

struct seen_topics {
    LIST_ENTRY(seen_topics) link;
    const struct conf_flow *flow;
    size_t users;
    struct table names; /* by the hash of their lower case */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, seen_topics) all_flows;

static bool may_collide(const struct conf_flow *flow)
{
    bool has_pattern = false;
    for (size_t i = 0; flow->kafka && i < flow->kafka->topics.count; i++)
        has_pattern |= flow->kafka->topics.items[i][0] == '^';
    return has_pattern && conf_flow_keyed(flow) && !flow->shared_index &&
           !(flow->id_prefix && strstr(flow->id_prefix, "{topic}"));
}

void topics_open(struct topics *topics, const struct conf_flow *flow)
{
    *topics = (struct topics){0};
    if (!may_collide(flow))
        return;
    pthread_mutex_lock(&lock);
    struct seen_topics *shared = LIST_FIRST(&all_flows);
    while (shared && shared->flow != flow)
        shared = LIST_NEXT(shared, link);
    if (!shared) {
        shared = mem_zalloc(1, sizeof *shared);
        shared->flow = flow;
        LIST_INSERT_HEAD(&all_flows, shared, link);
    }
    shared->users++;
    topics->shared = shared;
    pthread_mutex_unlock(&lock);
}

void topics_close(struct topics *topics)
{
    struct seen_topics *shared = topics->shared;
    pthread_mutex_lock(&lock);
    if (shared && --shared->users == 0) {
        LIST_REMOVE(shared, link);
        char *name;
        for (size_t at = 0; (name = table_next(&shared->names, &at));)
            free(name);
        table_free(&shared->names);
        free(shared);
    }
    pthread_mutex_unlock(&lock);
    table_free(&topics->admitted);
}

/* The first topic that had this name in lower case. It lasts as long as `shared`. */
static char *first_like(struct seen_topics *shared, str topic)
{
    char *lower = mem_text(topic);
    lower_case(lower, strlen(lower));
    struct hash key = hash_of(str_of(lower), 0);
    free(lower);
    pthread_mutex_lock(&lock);
    char *first = table_get(&shared->names, key);
    if (!first)
        table_put(&shared->names, key, first = mem_text(topic));
    pthread_mutex_unlock(&lock);
    return first;
}

int topics_admit(struct topics *topics, str topic, struct escrow_err *err)
{
    assert(topics->shared);
    struct hash key = hash_of(topic, 0);
    if (table_get(&topics->admitted, key))
        return 0;
    char *first = first_like(topics->shared, topic);
    if (!str_is(topic, first))
        return err_set(err,
                       "the topics %s and %.*s differ only in case, so they give one index, where "
                       "equal keys would overwrite each other; set id_prefix = \"{topic}:\", leave "
                       "one out of the pattern, or set shared_index = true if that is meant",
                       first, STR_ARG(topic));
    table_put(&topics->admitted, key, first);
    return 0;
}
