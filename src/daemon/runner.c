#include "daemon/runner.h"

#include <inttypes.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "base/task.h"
#include "base/thread.h"
#include "daemon/asking.h"
#include "daemon/forwarding.h"
#include "daemon/health.h"
#include "daemon/mappings.h"
#include "daemon/provision.h"
#include "daemon/topic_feed.h"
#include "map/misread.h"
#include "source/joiner.h"

enum {
    PROVISION_POLL_MS = 5,
    STOP_SENDING_MS = 3000,
    STOP_WAITING_MS = 8000,
    FULL_PATIENCE_MS = 5000, /* of a single run, for the first retries to make room */
    LARGEST_STATEMENT = 16 << 20,
};

int runner_check(const struct conf *conf, const struct conf_flow *flow, bool connects,
                 struct escrow_err *err)
{
    const struct source_type *source = source_type_of(flow);
    struct joiner *joiner = flow->multiline ? joiner_new(flow->multiline, err) : NULL;
    bool failed = (flow->multiline && !joiner) ||
                  (source->check_settings && source->check_settings(flow, err) < 0) ||
                  topic_feed_check(conf, flow, connects, err) < 0 ||
                  provision_check(conf, flow, err) < 0;
    joiner_free(&joiner);
    return failed ? -1 : 0;
}

static void add_file(struct buf *text, const char *path)
{
    struct escrow_err ignored;
    if (path)
        buf_add_file(text, path, LARGEST_STATEMENT, &ignored);
}

uint64_t runner_fingerprint(const struct conf_flow *flow, uint64_t of_map)
{
    struct buf text = {0};
    pack_u64(&text, flow->settings);
    add_file(&text, flow->sql ? flow->sql->statement_file : NULL);
    uint64_t hash = hash_of(buf_str(&text), of_map).lo;
    buf_free(&text);
    return hash;
}

static int provision(void *arg, const atomic_bool *stop, struct escrow_err *err)
{
    struct runner *runner = arg;
    const struct conf *conf = runner->context.conf;
    (void)stop;
    int result = identity_matters(runner->conf)
                     ? identity_ask_cluster(runner->pool->elastic, runner->cluster, err)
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

static int start(struct runner *runner, enum source_mode mode, struct escrow_err *err)
{
    struct loop *loop = runner->loop;
    const struct conf *whole = runner->whole;
    const struct conf_flow *conf = runner->conf;
    if (!(runner->pool = pools_take(&loop->pools, whole, conf, err)))
        return -1;
    struct flow_options options = {
        .conf = whole,
        .flow = conf,
        .ledger = loop->ledger,
        .rules = loop->rules,
        .topology = runner->pool->topology,
        .share = &runner->share,
        .threads = whole->threads ? (size_t)whole->threads : thread_cores(),
        .delivers = mode != SOURCE_CLAIM,
    };
    if (getrandom(&options.seed, sizeof options.seed, 0) < 0)
        return err_set(err, "cannot get a random number: %m");
    if ((identity_matters(conf) && identity_check_settings(loop->ledger, conf, err) < 0) ||
        !(runner->flow = flow_open(&options, loop->now_ms, err)))
        return -1;
    runner->fingerprint = runner_fingerprint(conf, flow_fingerprint(runner->flow));
    runner->context = (struct source_context){
        .conf = whole,
        .flow = conf,
        .sink = flow_sink(runner->flow),
        .ledger_uuid = ledger_uuid(loop->ledger),
        .listen_to_topics = topic_feed_listen,
        .mode = mode,
    };
    runner->mappings = misread_matters(conf) ? json_object() : NULL;
    if (identity_matters(conf) || runner->mappings || conf->index_file || conf->pipeline_file)
        runner->provision = task_start(provision, runner);
    if (!(runner->asking = asking_new(whole, conf, err)))
        return -1;
    if (options.delivers && conf->dead_letters)
        runner->forwarding = forwarding_new(whole, conf, loop->ledger, runner->flow);
    return options.delivers ? open_source(runner, err) : 0;
}

struct runner *runner_open(struct loop *loop, const struct conf *conf, const struct conf_flow *flow,
                           enum source_mode mode, struct escrow_err *err)
{
    struct runner *runner = mem_zalloc(1, sizeof *runner);
    runner->loop = loop;
    runner->whole = conf_hold(conf);
    runner->conf = flow;
    runner->moved_ms = loop->now_ms;
    if (start(runner, mode, err) == 0)
        return runner;
    if (runner->flow)
        runner_end(runner);
    runner_close(&runner);
    return NULL;
}

void runner_stop(struct runner *runner)
{
    if (runner->stopped_ms)
        return;
    runner->stopped_ms = clock_now_ms();
    flow_stop_reading(runner->flow);
}

void runner_end(struct runner *runner)
{
    http_cancel(runner->pool->http, runner);
    flow_end(runner->flow);
}

void runner_close(struct runner **runner_inout)
{
    struct runner *runner = *runner_inout;
    task_free(&runner->provision);
    json_decref(runner->mappings);
    asking_free(&runner->asking);
    forwarding_free(&runner->forwarding);
    if (runner->source)
        runner->source->close(runner->source);
    flow_close(&runner->flow);
    pools_give_back(&runner->loop->pools, &runner->pool);
    conf_free(&runner->whole);
    free(runner);
    *runner_inout = NULL;
}

static void fail_runner(struct runner *runner, const char *why)
{
    struct escrow_err cause;
    err_format(&cause, "flow %s: %s", runner->conf->name, why);
    runner->trouble = cause;
    runner->state = RUNNER_FAILED;
    flow_stop_reading(runner->flow);
}

static bool is_idle(const struct runner *runner, const struct flow_stats *stats)
{
    return !stats->changes && !stats->owes_retries && !forwarding_is_owed(runner->forwarding);
}

static void judge_once(struct runner *runner, const struct flow_stats *stats)
{
    bool unreachable = runner->source_state == SOURCE_UNREACHABLE;
    if (runner->source_state == SOURCE_ENDED && is_idle(runner, stats) && !runner->loop->full) {
        runner->state = RUNNER_ENDED;
    } else if (stats->is_full && is_idle(runner, stats) && stats->moves == runner->moves &&
               runner->loop->now_ms - runner->moved_ms > FULL_PATIENCE_MS) {
        fail_runner(runner, HEALTH_FULL);
    } else if (stats->moves != runner->moves || stats->waits_until_ms > runner->loop->now_ms ||
               (!stats->changes && !unreachable && !runner->loop->full && !stats->is_full)) {
        runner->moves = stats->moves;
        runner->moved_ms = runner->loop->now_ms;
    } else if (runner->loop->now_ms - runner->moved_ms > runner->pool->elastic->give_up_ms) {
        struct escrow_err why;
        const char *cause = runner->loop->full ? "the ledger's disk is full"
                            : unreachable      ? runner->trouble.text
                            : *stats->trouble  ? stats->trouble
                                               : "the cluster does not answer";
        err_format(&why,
                   "gave up after %" PRId64
                   " ms without progress, and the next run goes on from here: %s",
                   runner->pool->elastic->give_up_ms, cause);
        fail_runner(runner, why.text);
    }
}

static void judge(struct runner *runner)
{
    struct flow_stats stats;
    flow_stats(runner->flow, &stats);
    /* A failed source's last records still land. */
    bool source_failed = runner->source_state == SOURCE_FAILED &&
                         (!stats.changes || stats.paused || runner->provision);
    if (stats.fatal || source_failed) {
        fail_runner(runner, stats.fatal ? stats.fatal : runner->trouble.text);
        if (runner->whole->flow_count > 1 && runner->context.mode != SOURCE_CLAIM)
            log_error("%s; the other flows go on", runner->trouble.text);
    } else if (runner->stopped_ms) {
        int64_t waited_ms = runner->loop->now_ms - runner->stopped_ms;
        bool may_send = stats.changes && !stats.paused && waited_ms < STOP_SENDING_MS;
        if (!may_send)
            flow_freeze(runner->flow, true);
        if (!may_send && (!stats.requests || waited_ms >= STOP_WAITING_MS))
            runner->state = RUNNER_ENDED;
    } else if (runner->context.mode == SOURCE_ONCE) {
        judge_once(runner, &stats);
    } else if (runner->source_state == SOURCE_ENDED && is_idle(runner, &stats)) {
        runner->state = RUNNER_ENDED;
    }
}

static int adopt_identity(struct runner *runner)
{
    struct identity identity;
    if (identity_adopt(runner->loop->ledger, runner->conf, runner->cluster, &identity,
                       &runner->trouble) < 0)
        return -1;
    flow_set_identity(runner->flow, identity.hash, identity.was_accepted);
    return 0;
}

/* While it waits for the cluster, the flow stands as if its source were unreachable. */
static enum source_state poll_source(struct runner *runner)
{
    enum task_state state =
        runner->provision ? task_state(runner->provision, &runner->trouble) : TASK_DONE;
    if (state != TASK_DONE)
        return state == TASK_FAILED  ? SOURCE_FAILED
               : state == TASK_AGAIN ? SOURCE_UNREACHABLE
                                     : SOURCE_IDLE;
    if (runner->provision && identity_matters(runner->conf) && adopt_identity(runner) < 0)
        return SOURCE_FAILED;
    if (runner->provision)
        flow_set_mappings(runner->flow, runner->mappings);
    task_free(&runner->provision);
    if (!runner->source && !flow_wants_lanes(runner->flow))
        return SOURCE_IDLE;
    if (!runner->source && open_source(runner, &runner->trouble) < 0)
        return SOURCE_FAILED;
    return runner->source->poll(runner->source, runner->loop->now_ms, &runner->trouble);
}

int64_t runner_step(struct runner *runner)
{
    share_renew(&runner->share, runner->loop->now_ms);
    flow_step(runner->flow, runner->loop->now_ms);
    if (runner->state == RUNNER_FAILED)
        return CLOCK_NEVER;
    asking_step(runner->asking, runner->flow, runner->loop->now_ms);
    if (runner->source_state != SOURCE_FAILED)
        runner->source_state = poll_source(runner);
    if (runner->source_state == SOURCE_UNREACHABLE)
        log_limited(&runner->complaints, "flow %s: %s; trying again", runner->conf->name,
                    runner->trouble.text);
    if (runner->source_state == SOURCE_UNREACHABLE && runner->context.mode == SOURCE_CLAIM)
        flow_note_trouble(runner->flow, runner->trouble.text);
    if (runner->source_state == SOURCE_WARNS)
        log_limited(&runner->complaints, "flow %s: %s", runner->conf->name, runner->trouble.text);
    if (runner->source_state == SOURCE_ENDED)
        flow_hurry(runner->flow);
    int64_t due_ms = runner->forwarding && !runner->provision
                         ? forwarding_step(runner->forwarding, runner->loop->now_ms)
                         : CLOCK_NEVER;
    if (runner->state == RUNNER_RUNNING)
        judge(runner);
    if (runner->provision)
        return runner->loop->now_ms + PROVISION_POLL_MS;
    const struct source_sink *sink = flow_sink(runner->flow);
    bool had_room = sink->has_room(sink->arg);
    for (const struct http_request *request;
         runner->state != RUNNER_FAILED && (request = flow_next_request(runner->flow));) {
        struct http_request own = *request;
        own.owner = runner;
        http_start(runner->pool->http, &own);
    }
    asking_step(runner->asking, runner->flow, runner->loop->now_ms);
    if (share_is_spent(&runner->share))
        return max_i64(runner->share.rests_until_ms, runner->loop->now_ms);
    /* A source that stopped for lack of room is not woken when a request makes some. */
    bool reads_on = runner->source_state == SOURCE_BUSY || (!had_room && sink->has_room(sink->arg));
    return reads_on ? runner->loop->now_ms : min_i64(due_ms, flow_due_ms(runner->flow));
}

const char *runner_health(const struct runner *runner, json_t *troubles)
{
    struct flow_stats stats;
    flow_stats(runner->flow, &stats);
    if (runner->state == RUNNER_ENDED)
        return "ended";
    if (runner->state == RUNNER_FAILED) {
        health_add(troubles, TROUBLE_FAILED, "%s", runner->trouble.text);
        return "failed";
    }
    if (runner->source_state == SOURCE_UNREACHABLE)
        health_add(troubles, TROUBLE_PAUSED, "%s", runner->trouble.text);
    else if (stats.paused)
        health_add(troubles, TROUBLE_PAUSED, "%s",
                   runner->loop->full ? "the ledger's disk is full"
                   : *stats.trouble   ? stats.trouble
                                      : "it waits to hear from its consumer group");
    if (stats.is_full)
        health_add(troubles, TROUBLE_FULL, HEALTH_FULL);
    bool is_paused = json_array_size(troubles);
    if (stats.blocked)
        health_add(troubles, TROUBLE_BLOCKED,
                   "index %.*s takes nothing, so its changes are held: %s",
                   STR_ARG(stats.blocked_index), stats.blocked->reason);
    if (runner->source_state == SOURCE_WARNS)
        health_add(troubles, TROUBLE_SOURCE, "%s", runner->trouble.text);
    if (forwarding_trouble(runner->forwarding))
        health_add(troubles, TROUBLE_DEAD_LETTERS, "dead letters stay held: %s",
                   forwarding_trouble(runner->forwarding));
    return is_paused ? "paused" : "running";
}
