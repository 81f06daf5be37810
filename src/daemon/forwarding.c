#include "daemon/forwarding.h"

#include "base/clock.h"
#include "base/err.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/task.h"
#include "elastic/bulk.h"
#include "elastic/search.h"
#include "flow/job.h"
#include "outcome/dead_letter.h"
#include "source/kafka/producer.h"

/* Nothing that a letter may hold can fail it. */
#define INDEX_BODY                                                                                 \
    "{\"mappings\":{\"dynamic\":false,\"properties\":{\"@timestamp\":{\"type\":\"date\"},"         \
    "\"flow\":" WORD ",\"index\":" WORD ",\"id\":" WORD ",\"class\":" WORD ",\"type\":" WORD       \
    ",\"field\":" WORD ",\"reason\":{\"type\":\"text\"},\"value\":{\"type\":\"text\"}}}}"
#define WORD "{\"type\":\"keyword\",\"ignore_above\":1024}"

enum {
    VISITS_A_TURN = 8192,
    BATCH_LETTERS = 2000,
    BATCH_BYTES = 4 << 20,
    POLL_MS = 5,
    REST_MS = 200,
    REST_AFTER_FAILURE_MS = 5000,
};

struct forwarding {
    const struct conf_flow *settings;
    const struct conf_elastic *elastic;
    struct ledger *ledger;
    struct flow *flow;
    uint32_t name;

    /* A round goes through all that is held. */
    uint64_t number; /* of the last change that it has visited; 0 between rounds */
    uint64_t moves;  /* the flow's, when the last round began */
    bool has_failed; /* in this round */
    int64_t due_ms;
    struct escrow_err trouble;
    struct log_limit complaints;
    struct job *job; /* drops those that have arrived */

    /* The task's, while there is one. */
    struct task *task;
    struct buf letters; /* each a u64 number, its name and its text */
    bool arrived[BATCH_LETTERS];
    struct producer *producer;
    struct search search;
    bool has_index;
};

struct letter {
    uint64_t number;
    str name, text;
};

static bool next_letter(struct unpack *in, struct letter *letter_out)
{
    letter_out->number = unpack_u64(in);
    letter_out->name = unpack_str(in);
    letter_out->text = unpack_str(in);
    return !in->broken;
}

/* ---- The task ---- */

static int send_to_topic(struct forwarding *forwarding, struct escrow_err *err)
{
    const struct conf_flow *settings = forwarding->settings;
    struct unpack in = {.rest = buf_str(&forwarding->letters)};
    struct letter letter;
    if (!forwarding->producer && !(forwarding->producer = producer_open(
                                       settings->kafka, settings->dead_letters->topic, err)))
        return -1;
    for (size_t i = 0; next_letter(&in, &letter); i++)
        producer_send(forwarding->producer,
                      &(struct record){.key = letter.name, .value = letter.text},
                      &forwarding->arrived[i], err);
    int result = producer_finish(forwarding->producer, err);
    if (result < 0)
        producer_close(&forwarding->producer);
    return result;
}

static _Thread_local const atomic_bool *stopping;

static int go_on(struct escrow_err *err)
{
    return *stopping ? err_set(err, "it was stopped") : 0;
}

static int make_index(struct forwarding *forwarding, struct escrow_err *err)
{
    struct search *search = &forwarding->search;
    if (!search->http && search_open(search, forwarding->elastic, go_on, err) < 0)
        return -1;
    /* It exists, or this user may only write to it. */
    forwarding->has_index = forwarding->has_index ||
                            search_call(search, "PUT", forwarding->settings->dead_letters->index,
                                        STR(INDEX_BODY), err, "%s", "") == 0 ||
                            search->status == 400 || search->status == 403;
    return forwarding->has_index ? 0 : -1;
}

static int take_items(struct forwarding *forwarding, struct bulk_pair *pairs, size_t count,
                      struct escrow_err *err)
{
    struct bulk_answer answer = {0};
    int result = bulk_read(&answer, buf_str(&forwarding->search.answer), err);
    if (result == 0)
        bulk_match(&answer, pairs, count);
    for (size_t i = 0; i < count; i++) {
        const struct bulk_item *item = pairs[i].item;
        struct failure failure = {0};
        forwarding->arrived[i] = item && ((item->status < 300 && !item->noop && !item->diverted) ||
                                          (item->status == 409 && bulk_is_version_conflict(item)));
        if (forwarding->arrived[i] || result < 0)
            continue;
        if (item)
            bulk_failure(item, &failure);
        result = err_set(err, "%s", item ? failure.reason : "the cluster's answer leaves one out");
        failure_clear(&failure);
    }
    bulk_answer_free(&answer);
    return result;
}

static int send_to_index(struct forwarding *forwarding, struct escrow_err *err)
{
    str index = str_of(forwarding->settings->dead_letters->index);
    struct unpack in = {.rest = buf_str(&forwarding->letters)};
    struct bulk_pair *pairs = mem_zalloc(BATCH_LETTERS, sizeof *pairs);
    struct buf path = {0}, body = {0};
    size_t count = 0;
    for (struct letter letter; next_letter(&in, &letter);) {
        bulk_add(&body, &(struct bulk_action){BULK_CREATE, index, letter.name, .version = -1,
                                              .body = letter.text});
        pairs[count++] = (struct bulk_pair){index, letter.name, NULL};
    }
    bulk_path(&path, forwarding->elastic->timeout_ms, false);
    int result = make_index(forwarding, err) < 0 ||
                         search_call(&forwarding->search, "POST", NULL, buf_str(&body), err, "%s",
                                     buf_text(&path)) < 0
                     ? -1
                     : take_items(forwarding, pairs, count, err);
    buf_free(&path);
    buf_free(&body);
    free(pairs);
    return result;
}

static int work(void *arg, const atomic_bool *stop, struct escrow_err *err)
{
    struct forwarding *forwarding = arg;
    stopping = stop;
    return (forwarding->settings->dead_letters->topic ? send_to_topic : send_to_index)(forwarding,
                                                                                       err) < 0
               ? TASK_FAILED
               : TASK_DONE;
}

/* ---- The event loop ---- */

struct forwarding *forwarding_new(const struct conf *conf, const struct conf_flow *settings,
                                  struct ledger *ledger, struct flow *flow)
{
    struct forwarding *forwarding = mem_zalloc(1, sizeof *forwarding);
    forwarding->settings = settings;
    forwarding->elastic = conf_cluster_of(conf, settings);
    forwarding->ledger = ledger;
    forwarding->flow = flow;
    forwarding->name = ledger_name(ledger, str_of(settings->name));
    forwarding->moves = UINT64_MAX;
    return forwarding;
}

void forwarding_free(struct forwarding **forwarding_inout)
{
    struct forwarding *forwarding = *forwarding_inout;
    if (!forwarding)
        return;
    task_free(&forwarding->task);
    job_release(&forwarding->job);
    producer_close(&forwarding->producer);
    search_close(&forwarding->search);
    buf_free(&forwarding->letters);
    free(forwarding);
    *forwarding_inout = NULL;
}

static void note_failure(struct forwarding *forwarding, const struct escrow_err *err)
{
    forwarding->has_failed = true;
    forwarding->trouble = *err;
    log_limited(&forwarding->complaints, "flow %s: dead letters stay held: %s",
                forwarding->settings->name, err->text);
}

/* A repair's change, or one for another index, has no record that a replay could take. */
static bool is_letter(const struct forwarding *forwarding, const struct ledger_held *held)
{
    return held->flow == forwarding->name && !held->busy && !held->retry_ms &&
           !(held->flags & (HELD_DIRECT | HELD_MOVED));
}

static void gather(struct forwarding *forwarding)
{
    struct buf bytes = {0}, name = {0}, text = {0};
    struct held_payload payload;
    struct escrow_err err;
    const struct ledger_held *held = &(struct ledger_held){.number = forwarding->number};
    forwarding->letters.len = 0;
    for (size_t visits = 0, count = 0;
         visits < VISITS_A_TURN && count < BATCH_LETTERS && forwarding->letters.len < BATCH_BYTES &&
         (held = ledger_held_next(forwarding->ledger, held));
         visits++, name.len = text.len = 0) {
        if (!is_letter(forwarding, held))
            continue;
        if (held_load(forwarding->ledger, held, &bytes, &payload, &err) < 0) {
            note_failure(forwarding, &err);
            continue;
        }
        dead_letter_write(forwarding->ledger, held, &payload, &text, &name);
        pack_u64(&forwarding->letters, held->number);
        pack_str(&forwarding->letters, buf_str(&name));
        pack_str(&forwarding->letters, buf_str(&text));
        forwarding->arrived[count++] = false;
    }
    forwarding->number = held ? held->number : 0;
    buf_free(&bytes);
    buf_free(&name);
    buf_free(&text);
}

static void drop_arrived(struct forwarding *forwarding)
{
    const struct conf_dead_letters *to = forwarding->settings->dead_letters;
    char *why = mem_printf("it is a dead letter in %s", to->topic ? to->topic : to->index);
    struct unpack in = {.rest = buf_str(&forwarding->letters)};
    struct buf steps = {0};
    struct letter letter;
    for (size_t i = 0; next_letter(&in, &letter); i++)
        if (forwarding->arrived[i])
            job_step_pack(
                &steps, &(struct job_step){JOB_DROP, .number = letter.number, .why = str_of(why)});
    forwarding->job = job_start(forwarding->flow, &steps, &(struct job_options){0});
    free(why);
}

/* Whether the last batch is done with. */
static bool finish(struct forwarding *forwarding)
{
    struct escrow_err err;
    enum task_state state = forwarding->task ? task_state(forwarding->task, &err) : TASK_STARTED;
    if (state == TASK_FAILED)
        note_failure(forwarding, &err);
    if (state == TASK_FAILED || state == TASK_DONE) {
        task_free(&forwarding->task);
        drop_arrived(forwarding);
    }
    if (forwarding->job && job_result(forwarding->job, &(struct outcome_counts){0}, &err))
        job_release(&forwarding->job);
    return !forwarding->task && !forwarding->job;
}

static bool has_news(const struct forwarding *forwarding)
{
    struct flow_stats stats;
    flow_stats(forwarding->flow, &stats);
    return stats.totals.held && stats.moves != forwarding->moves;
}

int64_t forwarding_step(struct forwarding *forwarding, int64_t now_ms)
{
    bool was_busy = forwarding->task || forwarding->job;
    if (!finish(forwarding))
        return now_ms + POLL_MS;
    if (was_busy && !forwarding->number && forwarding->has_failed)
        forwarding->due_ms = now_ms + REST_AFTER_FAILURE_MS;
    if (!forwarding->number) {
        struct flow_stats stats;
        if (!forwarding->has_failed)
            *forwarding->trouble.text = '\0';
        if (now_ms < forwarding->due_ms || !(forwarding->has_failed || has_news(forwarding)))
            return CLOCK_NEVER;
        flow_stats(forwarding->flow, &stats);
        forwarding->moves = stats.moves;
        forwarding->has_failed = false;
        forwarding->due_ms = now_ms + REST_MS;
    }
    gather(forwarding);
    if (forwarding->letters.len)
        forwarding->task = task_start(work, forwarding);
    return now_ms + POLL_MS;
}

bool forwarding_is_owed(const struct forwarding *forwarding)
{
    return forwarding &&
           (forwarding->job || (!*forwarding->trouble.text &&
                                (forwarding->task || forwarding->number || has_news(forwarding))));
}

const char *forwarding_trouble(const struct forwarding *forwarding)
{
    return forwarding && *forwarding->trouble.text ? forwarding->trouble.text : NULL;
}
