#include "registry/registry.h"

#include <curl/curl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <time.h>

#include "base/backoff.h"
#include "cdc/cache.h"

enum {
    FIRST_PAUSE_MS = 100,
    LONGEST_PAUSE_MS = 5000,
    LOG_EVERY_MS = 30000,
    /* A run of records with one bad ID asks once, and a later replay asks again. */
    FAILURE_LASTS_MS = 2000,
};

/* The registry's last word on one ID. */
struct entry {
    struct schema *schema; /* or NULL, and then: */
    struct escrow_err why;
    int64_t expires_ms; /* 0 until a record has been told */
};

/* The fetching thread's, from `wanted` until it sets `done`. */
struct job {
    struct schema_id id;
    char path[64];
    int verdict;
    struct entry result;
    atomic_bool done, cancel;
};

struct registry {
    const struct escrow_host *host;
    const char *flow;
    struct fetch_settings settings;
    struct cache entries;
    bool fetching, has_thread;
    pthread_t thread; /* one for all jobs, so that its connection and its heap are used again */
    sem_t wanted;
    struct job job;
    /* While the registry gives no answer. */
    struct escrow_err trouble;
    uint32_t failures;
    int64_t retry_at_ms, log_at_ms;
};

static int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void free_entry(void *entry)
{
    schema_free(((struct entry *)entry)->schema);
    free(entry);
}

struct registry *registry_open(const struct escrow_host *host, const char *flow,
                               struct fetch_settings settings)
{
    struct registry *registry = must(calloc(1, sizeof *registry));
    registry->host = host;
    registry->flow = flow;
    registry->settings = settings;
    registry->entries.free_value = free_entry;
    sem_init(&registry->wanted, 0, 0);
    curl_global_init(CURL_GLOBAL_DEFAULT);
    return registry;
}

void registry_close(struct registry *registry)
{
    if (registry->has_thread) {
        atomic_store(&registry->job.cancel, true);
        sem_post(&registry->wanted);
        pthread_join(registry->thread, NULL);
    }
    schema_free(registry->job.result.schema);
    sem_destroy(&registry->wanted);
    cache_free(&registry->entries);
    curl_global_cleanup();
    free(registry);
}

static void *run_jobs(void *arg)
{
    struct registry *registry = arg;
    struct job *job = &registry->job;
    CURL *curl = must(curl_easy_init());
    while (!atomic_load(&job->cancel)) {
        if (sem_wait(&registry->wanted) < 0 || atomic_load(&job->cancel))
            continue;
        job->verdict = fetch_schema(curl, &registry->settings, job->path, &job->cancel,
                                    &job->result.schema, &job->result.why);
        atomic_store(&job->done, true);
    }
    curl_easy_cleanup(curl);
    return NULL;
}

static void back_off(struct registry *registry, const char *cause)
{
    int64_t now = now_ms();
    escrow_say(&registry->trouble, "waiting for the schema registry: %.900s", cause);
    registry->retry_at_ms =
        now + backoff_ms(++registry->failures, FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
    if (now >= registry->log_at_ms) {
        registry->log_at_ms = now + LOG_EVERY_MS;
        registry->host->log(ESCROW_WARN, "flow %s: %s", registry->flow, registry->trouble.text);
    }
}

static void name_path(struct job *job)
{
    static const char *const folders[] = {[ID_CONFLUENT] = "schemas/ids/",
                                          [ID_GUID] = "schemas/guids/",
                                          [ID_GLOBAL] = "ids/globalIds/",
                                          [ID_CONTENT] = "ids/contentIds/"};
    const struct schema_id *id = &job->id;
    char *at = stpcpy(job->path, folders[id->kind]);
    uint64_t number = id->bytes[0] & 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0; i < id->len; i++)
        if (id->kind == ID_GUID)
            at += snprintf(at, 4, i == 4 || i == 6 || i == 8 || i == 10 ? "-%02x" : "%02x",
                           id->bytes[i]);
        else
            number = number << 8 | id->bytes[i];
    if (id->kind != ID_GUID)
        snprintf(at, sizeof "-9223372036854775808", "%lld", (long long)number);
}

static str key_of(const struct schema_id *id)
{
    return (str){(const char *)id, sizeof *id};
}

static void start_job(struct registry *registry, struct schema_id id)
{
    struct job *job = &registry->job;
    job->id = id;
    name_path(job);
    atomic_store(&job->done, false);

    /* Signals are for escrow's own threads. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    registry->has_thread =
        registry->has_thread || pthread_create(&registry->thread, NULL, run_jobs, registry) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    registry->fetching = registry->has_thread;
    if (registry->fetching)
        sem_post(&registry->wanted);
    else
        back_off(registry, "no thread could be started");
}

static void finish_job(struct registry *registry)
{
    struct job *job = &registry->job;
    registry->fetching = false;
    if (job->verdict == ESCROW_WAIT) {
        back_off(registry, job->result.why.text);
        return;
    }
    if (registry->failures)
        registry->host->log(ESCROW_INFO, "flow %s: the schema registry answers again",
                            registry->flow);
    registry->failures = 0;
    registry->log_at_ms = 0;

    str id = key_of(&job->id);
    struct entry *entry = cache_get(&registry->entries, id);
    if (!entry) {
        entry = must(malloc(sizeof *entry));
        cache_put(&registry->entries, id, entry,
                  job->result.schema ? job->result.schema->bytes : sizeof *entry);
    }
    *entry = job->result;
    job->result.schema = NULL;
    if (!entry->schema)
        fail_in(&entry->why, "schema %s", strrchr(job->path, '/') + 1);
}

int registry_get(struct registry *registry, struct schema_id id, const struct schema **schema_out,
                 struct escrow_err *err)
{
    if (registry->fetching && atomic_load(&registry->job.done))
        finish_job(registry);
    struct entry *entry = cache_get(&registry->entries, key_of(&id));
    if (entry && entry->schema) {
        *schema_out = entry->schema;
        return ESCROW_KEEP;
    }
    int64_t now = now_ms();
    if (entry && !entry->expires_ms)
        entry->expires_ms = now + FAILURE_LASTS_MS;
    if (entry && now < entry->expires_ms) {
        *err = entry->why;
        return ESCROW_FAIL;
    }
    if (!registry->fetching && now >= registry->retry_at_ms)
        start_job(registry, id);
    escrow_say(err, "%s", registry->failures ? registry->trouble.text : "fetching a schema");
    return ESCROW_WAIT;
}
