#include "daemon/engine.h"

#include <inttypes.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/task.h"
#include "base/thread.h"
#include "daemon/asking.h"
#include "daemon/identity.h"
#include "daemon/mappings.h"
#include "daemon/provision.h"
#include "daemon/topic_feed.h"
#include "map/misread.h"

enum {
    LONGEST_SLEEP_MS = 100,
    PROVISION_POLL_MS = 5,
    FULL_RETRY_MS = 500,
    FRAME_BYTES = 1 << 20,
    STOP_SENDING_MS = 3000,
    STOP_WAITING_MS = 8000,
};

enum runner_state {
    RUNNER_RUNNING,
    RUNNER_ENDED,
    RUNNER_FAILED
};

/* A flow and its source. */
struct runner {
    const struct conf_flow *conf;
    struct flow *flow;
    struct source_context context;
    struct source *source;
    struct task *provision; /* until the cluster is known and ready; nothing is read or sent */
    char cluster[IDENTITY_UUID_BYTES];
    json_t *mappings; /* of its indices, which `provision` asks for; NULL where none matter */
    struct asking *asking;
    struct share share;
    enum runner_state state;
    enum source_state source_state;
    struct escrow_err trouble; /* the source's, or why the flow failed */
    struct log_limit complaints;
    uint64_t moves;
    int64_t moved_ms;
};

struct engine {
    const struct conf *conf;
    enum engine_mode mode;
    struct ledger *ledger;
    struct http *http;
    struct topology *topology; /* or NULL */
    struct rules *rules;
    struct runner *runners;
    size_t runner_count;
    struct engine_part *parts;
    struct buf fds;
    int64_t now_ms, commit_due_ms, stopped_ms;
    bool full, broken;
};

static int provision(void *arg, const atomic_bool *stop, struct escrow_err *err)
{
    struct runner *runner = arg;
    const struct conf *conf = runner->context.conf;
    (void)stop;
    int result = identity_matters(runner->conf)
                     ? identity_ask_cluster(&conf->elastic, runner->cluster, err)
                     : 0;
    if (result == 0)
        result = provision_flow(conf, runner->conf, err);
    return result || !runner->mappings ? result
                                       : mappings_ask(conf, runner->conf, runner->mappings, err);
}

static int open_source(struct runner *runner, struct escrow_err *err)
{
    runner->source = source_type_of(runner->conf)->open(&runner->context, err);
    return runner->source ? 0 : err_wrap(err, "flow %s", runner->conf->name);
}

static int open_runner(struct engine *engine, const struct conf_flow *conf, struct escrow_err *err)
{
    struct runner *runner = &engine->runners[engine->runner_count];
    struct flow_options options = {
        .conf = engine->conf,
        .flow = conf,
        .ledger = engine->ledger,
        .rules = engine->rules,
        .topology = engine->topology,
        .share = &runner->share,
        .threads = engine->conf->threads ? (size_t)engine->conf->threads : thread_cores(),
        .delivers = engine->mode != ENGINE_REPLAY,
    };
    if (getrandom(&options.seed, sizeof options.seed, 0) < 0)
        return err_set(err, "cannot get a random number: %m");
    if (identity_matters(conf) && identity_check_settings(engine->ledger, conf, err) < 0)
        return -1;
    runner->conf = conf;
    runner->moved_ms = engine->now_ms;
    runner->flow = flow_open(&options, engine->now_ms, err);
    if (!runner->flow)
        return -1;
    engine->runner_count++;
    runner->context = (struct source_context){
        .conf = engine->conf,
        .flow = conf,
        .sink = flow_sink(runner->flow),
        .ledger_uuid = ledger_uuid(engine->ledger),
        .listen_to_topics = topic_feed_listen,
        .mode = engine->mode == ENGINE_DAEMON ? SOURCE_FOLLOW
                : engine->mode == ENGINE_ONCE ? SOURCE_ONCE
                                              : SOURCE_CLAIM,
    };
    runner->mappings = misread_matters(conf) ? json_object() : NULL;
    if (identity_matters(conf) || runner->mappings || conf->index_file || conf->pipeline_file)
        runner->provision = task_start(provision, runner);
    if (!(runner->asking = asking_new(engine->conf, conf, err)))
        return -1;
    return options.delivers ? open_source(runner, err) : 0;
}

static void save_all(struct engine *engine)
{
    for (size_t i = 0; i < engine->runner_count; i++)
        flow_save(engine->runners[i].flow);
    for (struct engine_part *part = engine->parts; part; part = part->next)
        if (part->save)
            part->save(part);
}

/* While the disk is full nothing is read or sent, and the frame waits in memory. */
static int note_ledger(struct engine *engine, enum ledger_result result,
                       const struct escrow_err *err)
{
    bool full = result == LEDGER_FULL;
    engine->broken |= result == LEDGER_BROKEN;
    if (full && !engine->full)
        log_error("%s; escrow waits until there is room, and loses nothing", err->text);
    if (result == LEDGER_OK && engine->full)
        log_info("the ledger has room again");
    engine->full = full;
    for (size_t i = 0; i < engine->runner_count; i++)
        flow_freeze(engine->runners[i].flow, full || engine->broken);
    return engine->broken ? -1 : 0;
}

struct engine *engine_open(const struct conf *conf, enum engine_mode mode,
                           const struct conf_flow *only, struct escrow_err *err)
{
    struct engine *engine = mem_zalloc(1, sizeof *engine);
    struct escrow_err ignored;
    engine->conf = conf;
    engine->mode = mode;
    engine->runners = mem_zalloc(conf->flow_count, sizeof *engine->runners);
    if (!(engine->rules = rules_open(conf->rules, err)) ||
        !(engine->http = http_open(&conf->elastic, err)) ||
        !(engine->ledger =
              ledger_open(&conf->ledger, &(struct ledger_options){.mode = LEDGER_WRITE}, err)))
        goto failed;
    if (conf->elastic.discover.count &&
        !(engine->topology = topology_new(&conf->elastic, engine->http, err)))
        goto failed;
    engine->now_ms = clock_now_ms();
    for (size_t i = 0; i < conf->flow_count; i++)
        if ((!only || only == &conf->flows[i]) && open_runner(engine, &conf->flows[i], err) < 0)
            goto failed;
    /* The next start must know that this one may have sent something. */
    save_all(engine);
    if (note_ledger(engine, ledger_sync(engine->ledger, err), err) == 0)
        return engine;
failed:
    engine_close(&engine, &ignored);
    return NULL;
}

int engine_close(struct engine **engine_inout, struct escrow_err *err)
{
    struct engine *engine = *engine_inout;
    if (!engine)
        return 0;
    http_close(&engine->http);
    while (engine->parts) {
        struct engine_part *part = engine->parts;
        engine->parts = part->next;
        part->close(part);
    }
    for (size_t i = 0; i < engine->runner_count; i++)
        flow_end(engine->runners[i].flow);
    int result =
        engine->ledger && !engine->broken && ledger_sync(engine->ledger, err) != LEDGER_OK ? -1 : 0;
    for (size_t i = 0; i < engine->runner_count; i++) {
        task_free(&engine->runners[i].provision);
        json_decref(engine->runners[i].mappings);
        asking_free(&engine->runners[i].asking);
        if (engine->runners[i].source)
            engine->runners[i].source->close(engine->runners[i].source);
        flow_close(&engine->runners[i].flow);
    }
    if (engine->ledger)
        ledger_close(&engine->ledger);
    if (engine->rules)
        rules_close(&engine->rules);
    topology_free(&engine->topology);
    buf_free(&engine->fds);
    free(engine->runners);
    free(engine);
    *engine_inout = NULL;
    return result;
}

void engine_attach(struct engine *engine, struct engine_part *part)
{
    part->next = engine->parts;
    engine->parts = part;
}

static void fail_runner(struct runner *runner, const char *why)
{
    struct escrow_err cause;
    err_format(&cause, "flow %s: %s", runner->conf->name, why);
    runner->trouble = cause;
    runner->state = RUNNER_FAILED;
    flow_stop_reading(runner->flow);
}

static void judge_once(struct engine *engine, struct runner *runner, const struct flow_stats *stats)
{
    bool unreachable = runner->source_state == SOURCE_UNREACHABLE;
    if (runner->source_state == SOURCE_ENDED && !stats->changes && !stats->owes_retries &&
        !engine->full) {
        runner->state = RUNNER_ENDED;
    } else if (stats->moves != runner->moves || stats->waits_until_ms > engine->now_ms ||
               (!stats->changes && !unreachable && !engine->full)) {
        runner->moves = stats->moves;
        runner->moved_ms = engine->now_ms;
    } else if (engine->now_ms - runner->moved_ms > engine->conf->elastic.give_up_ms) {
        struct escrow_err why;
        const char *cause = engine->full      ? "the ledger's disk is full"
                            : unreachable     ? runner->trouble.text
                            : *stats->trouble ? stats->trouble
                                              : "the cluster does not answer";
        err_format(&why,
                   "gave up after %" PRId64
                   " ms without progress, and the next run goes on from here: %s",
                   engine->conf->elastic.give_up_ms, cause);
        fail_runner(runner, why.text);
    }
}

static void judge(struct engine *engine, struct runner *runner)
{
    struct flow_stats stats;
    flow_stats(runner->flow, &stats);
    /* A failed source's last records still land. */
    bool source_failed = runner->source_state == SOURCE_FAILED &&
                         (!stats.changes || stats.paused || runner->provision);
    if (stats.fatal || source_failed) {
        fail_runner(runner, stats.fatal ? stats.fatal : runner->trouble.text);
        if (engine->runner_count > 1)
            log_error("%s; the other flows go on", runner->trouble.text);
    } else if (engine->stopped_ms) {
        int64_t waited_ms = engine->now_ms - engine->stopped_ms;
        bool may_send = stats.changes && !stats.paused && waited_ms < STOP_SENDING_MS;
        if (!may_send)
            flow_freeze(runner->flow, true);
        if (!may_send && (!stats.requests || waited_ms >= STOP_WAITING_MS))
            runner->state = RUNNER_ENDED;
    } else if (engine->mode == ENGINE_ONCE) {
        judge_once(engine, runner, &stats);
    } else if (runner->source_state == SOURCE_ENDED && !stats.changes && !stats.owes_retries) {
        runner->state = RUNNER_ENDED;
    }
}

static int adopt_identity(struct engine *engine, struct runner *runner)
{
    struct identity identity;
    if (identity_adopt(engine->ledger, runner->conf, runner->cluster, &identity, &runner->trouble) <
        0)
        return -1;
    flow_set_identity(runner->flow, identity.hash, identity.was_accepted);
    return 0;
}

/* While it waits for the cluster, the flow stands as if its source were unreachable. */
static enum source_state poll_source(struct engine *engine, struct runner *runner)
{
    enum task_state state =
        runner->provision ? task_state(runner->provision, &runner->trouble) : TASK_DONE;
    if (state != TASK_DONE)
        return state == TASK_FAILED  ? SOURCE_FAILED
               : state == TASK_AGAIN ? SOURCE_UNREACHABLE
                                     : SOURCE_IDLE;
    if (runner->provision && identity_matters(runner->conf) && adopt_identity(engine, runner) < 0)
        return SOURCE_FAILED;
    if (runner->provision)
        flow_set_mappings(runner->flow, runner->mappings);
    task_free(&runner->provision);
    if (!runner->source && !flow_wants_lanes(runner->flow))
        return SOURCE_IDLE;
    if (!runner->source && open_source(runner, &runner->trouble) < 0)
        return SOURCE_FAILED;
    return runner->source->poll(runner->source, engine->now_ms, &runner->trouble);
}

/* Gives the time of its next turn. */
static int64_t step_runner(struct engine *engine, struct runner *runner)
{
    share_renew(&runner->share, engine->now_ms);
    flow_step(runner->flow, engine->now_ms);
    if (runner->state == RUNNER_FAILED)
        return CLOCK_NEVER;
    asking_step(runner->asking, runner->flow, engine->now_ms);
    if (runner->source_state != SOURCE_FAILED)
        runner->source_state = poll_source(engine, runner);
    if (runner->source_state == SOURCE_UNREACHABLE)
        log_limited(&runner->complaints, "flow %s: %s; trying again", runner->conf->name,
                    runner->trouble.text);
    if (runner->source_state == SOURCE_UNREACHABLE && engine->mode == ENGINE_REPLAY)
        flow_note_trouble(runner->flow, runner->trouble.text);
    if (runner->source_state == SOURCE_WARNS)
        log_limited(&runner->complaints, "flow %s: %s", runner->conf->name, runner->trouble.text);
    if (runner->source_state == SOURCE_ENDED)
        flow_hurry(runner->flow);
    if (runner->state == RUNNER_RUNNING)
        judge(engine, runner);
    if (runner->provision)
        return engine->now_ms + PROVISION_POLL_MS;
    const struct source_sink *sink = flow_sink(runner->flow);
    bool had_room = sink->has_room(sink->arg);
    for (const struct http_request *request;
         runner->state != RUNNER_FAILED && (request = flow_next_request(runner->flow));)
        http_start(engine->http, request);
    asking_step(runner->asking, runner->flow, engine->now_ms);
    if (flow_wants_commit(runner->flow))
        engine_commit_soon(engine);
    if (share_is_spent(&runner->share))
        return max_i64(runner->share.rests_until_ms, engine->now_ms);
    /* A source that stopped for lack of room is not woken when a request makes some. */
    bool reads_on = runner->source_state == SOURCE_BUSY || (!had_room && sink->has_room(sink->arg));
    return reads_on ? engine->now_ms : flow_due_ms(runner->flow);
}

static int step_ledger(struct engine *engine, int64_t *due_ms, struct escrow_err *err)
{
    bool is_large = !engine->full && ledger_uncommitted_bytes(engine->ledger) >= FRAME_BYTES;
    if (engine->now_ms >= engine->commit_due_ms || is_large) {
        save_all(engine);
        if (note_ledger(engine, ledger_commit(engine->ledger, err), err) < 0)
            return -1;
        engine->commit_due_ms =
            engine->now_ms + (engine->full ? FULL_RETRY_MS : engine->conf->ledger.sync_interval_ms);
    }
    bool busy = false;
    if (ledger_poll(engine->ledger, engine->now_ms, &busy, err) == LEDGER_BROKEN)
        return note_ledger(engine, LEDGER_BROKEN, err);
    *due_ms = min_i64(*due_ms, busy ? engine->now_ms : engine->commit_due_ms);
    return 0;
}

static void watch(struct engine *engine, int fd)
{
    struct pollfd entry = {.fd = fd, .events = POLLIN};
    if (fd >= 0)
        buf_add(&engine->fds, (str){(const char *)&entry, sizeof entry});
}

int engine_turn(struct engine *engine, struct escrow_err *err)
{
    int64_t due_ms = CLOCK_NEVER;
    engine->now_ms = clock_now_ms();
    engine->fds.len = 0;
    if (engine->topology)
        topology_step(engine->topology, engine->now_ms);
    for (size_t i = 0; i < engine->runner_count; i++) {
        struct runner *runner = &engine->runners[i];
        due_ms = min_i64(due_ms, step_runner(engine, runner));
        if (runner->source && !runner->provision && runner->state != RUNNER_FAILED &&
            runner->source_state != SOURCE_FAILED)
            watch(engine, runner->source->fd);
        if (runner->state != RUNNER_FAILED)
            watch(engine, asking_fd(runner->asking));
    }
    for (struct engine_part *part = engine->parts; part; part = part->next) {
        due_ms = min_i64(due_ms, part->step(part, engine->now_ms));
        watch(engine, part->fd);
    }
    if (step_ledger(engine, &due_ms, err) < 0)
        return -1;
    watch(engine, ledger_fd(engine->ledger));
    int64_t sleep_ms = engine_is_done(engine)
                           ? 0
                           : min_i64(due_ms, engine->now_ms + LONGEST_SLEEP_MS) - clock_now_ms();
    http_poll(engine->http, (struct pollfd *)(void *)engine->fds.ptr,
              engine->fds.len / sizeof(struct pollfd), sleep_ms > 0 ? (int)sleep_ms : 0);
    return 0;
}

void engine_stop(struct engine *engine)
{
    if (engine->stopped_ms)
        return;
    engine->stopped_ms = clock_now_ms();
    for (size_t i = 0; i < engine->runner_count; i++)
        flow_stop_reading(engine->runners[i].flow);
}

bool engine_is_done(const struct engine *engine)
{
    for (size_t i = 0; i < engine->runner_count; i++)
        if (engine->runners[i].state == RUNNER_RUNNING)
            return false;
    for (const struct engine_part *part = engine->parts; part; part = part->next)
        if (part->keeps_running)
            return false;
    return engine->runner_count || engine->stopped_ms;
}

int engine_check_flows(const struct engine *engine, struct escrow_err *err)
{
    for (size_t i = 0; i < engine->runner_count; i++)
        if (engine->runners[i].state == RUNNER_FAILED)
            return err_set(err, "%s", engine->runners[i].trouble.text);
    return 0;
}

void engine_commit_soon(struct engine *engine)
{
    if (!engine->full)
        engine->commit_due_ms = 0;
}

struct ledger *engine_ledger(const struct engine *engine)
{
    return engine->ledger;
}

struct rules *engine_rules(const struct engine *engine)
{
    return engine->rules;
}

static const struct runner *runner_named(const struct engine *engine, const char *name)
{
    for (size_t i = 0; name && i < engine->runner_count; i++)
        if (strcmp(engine->runners[i].conf->name, name) == 0)
            return &engine->runners[i];
    return NULL;
}

struct flow *engine_flow(const struct engine *engine, const char *name)
{
    const struct runner *runner = runner_named(engine, name);
    return runner ? runner->flow : NULL;
}

const char *engine_flow_state(const struct engine *engine, const char *name,
                              const char **trouble_out)
{
    const struct runner *runner = runner_named(engine, name);
    struct flow_stats stats;
    flow_stats(runner->flow, &stats);
    *trouble_out = "";
    if (runner->state == RUNNER_ENDED)
        return "ended";
    if (runner->state == RUNNER_FAILED || runner->source_state == SOURCE_UNREACHABLE)
        *trouble_out = runner->trouble.text;
    else if (stats.paused)
        *trouble_out = engine->full ? "the ledger's disk is full" : stats.trouble;
    bool paused = stats.paused || **trouble_out;
    if (!paused && runner->source_state == SOURCE_WARNS)
        *trouble_out = runner->trouble.text;
    return runner->state == RUNNER_FAILED ? "failed" : paused ? "paused" : "running";
}

int64_t engine_slot_bytes(const struct engine *engine, const char *name)
{
    const struct runner *runner = runner_named(engine, name);
    return runner->source ? runner->source->slot_bytes : 0;
}
