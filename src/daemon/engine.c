#include "daemon/engine.h"

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "daemon/asking.h"
#include "daemon/health.h"
#include "daemon/reload.h"
#include "outcome/purge.h"

enum {
    LONGEST_SLEEP_MS = 100,
    FULL_RETRY_MS = 500,
    FRAME_BYTES = 1 << 20,
};

/* How one flow of the config is to run. */
struct wish {
    int64_t order; /* engine_order()'s, or 0 */
    int64_t until_ms;
    bool stops;
    char *refusal; /* why it could not be opened, or NULL */
};

struct engine {
    struct loop loop;
    struct conf *conf;   /* held; the newest */
    struct conf *first;  /* held; the hub's and the ledger's */
    struct wish *wishes; /* by flow */
    enum engine_mode mode;
    struct runner *runners;
    struct engine_part *parts;
    struct buf fds;
    int64_t commit_due_ms, arrange_due_ms;
    bool broken, stopped;
};

static struct runner *runner_named(const struct engine *engine, const char *name)
{
    struct runner *runner = name ? engine->runners : NULL;
    while (runner && strcmp(runner->conf->name, name) != 0)
        runner = runner->next;
    return runner;
}

static struct wish *wish_named(const struct engine *engine, const char *name)
{
    for (size_t i = 0; name && i < engine->conf->flow_count; i++)
        if (strcmp(engine->conf->flows[i].name, name) == 0)
            return &engine->wishes[i];
    return NULL;
}

static void free_wishes(struct engine *engine)
{
    for (size_t i = 0; i < engine->conf->flow_count; i++)
        free(engine->wishes[i].refusal);
    free(engine->wishes);
}

static void save_all(struct engine *engine)
{
    for (struct runner *runner = engine->runners; runner; runner = runner->next)
        flow_save(runner->flow);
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
    if (full && !engine->loop.full)
        log_error("%s; escrow waits until there is room, and loses nothing", err->text);
    if (result == LEDGER_OK && engine->loop.full)
        log_info("the ledger has room again");
    engine->loop.full = full;
    for (struct runner *runner = engine->runners; runner; runner = runner->next)
        flow_freeze(runner->flow, full || engine->broken);
    return engine->broken ? -1 : 0;
}

/* A frame must hold every flow's outcomes together with the progress that they make. */
static int sync_all(struct engine *engine, struct escrow_err *err)
{
    save_all(engine);
    return note_ledger(engine, ledger_sync(engine->loop.ledger, err), err);
}

static int open_runner(struct engine *engine, size_t which, struct escrow_err *err)
{
    int64_t order = engine->wishes[which].order;
    struct runner **link = &engine->runners;
    while (*link)
        link = &(*link)->next;
    *link = runner_open(&engine->loop, engine->conf, &engine->conf->flows[which],
                        engine->mode == ENGINE_REPLAY          ? SOURCE_CLAIM
                        : engine->mode == ENGINE_ONCE || order ? SOURCE_ONCE
                                                               : SOURCE_FOLLOW,
                        err);
    if (!*link)
        return -1;
    (*link)->order = order;
    return 0;
}

struct engine *engine_open(const struct conf *conf, enum engine_mode mode,
                           const struct conf_flow *only, struct escrow_err *err)
{
    struct engine *engine = mem_zalloc(1, sizeof *engine);
    struct loop *loop = &engine->loop;
    struct escrow_err ignored;
    engine->conf = conf_hold(conf);
    engine->first = conf_hold(conf);
    engine->wishes = mem_zalloc(conf->flow_count, sizeof *engine->wishes);
    engine->mode = mode;
    engine->arrange_due_ms = CLOCK_NEVER;
    if (!(loop->rules = rules_open(conf->rules, err)) ||
        !(loop->pools.hub = http_open(&conf->elastic, err)) ||
        !(loop->ledger =
              ledger_open(&conf->ledger, &(struct ledger_options){.mode = LEDGER_WRITE}, err)))
        goto failed;
    loop->now_ms = clock_now_ms();
    purge_resume(loop->ledger);
    for (size_t i = 0; i < conf->flow_count; i++)
        if ((!only || only == &conf->flows[i]) && open_runner(engine, i, err) < 0)
            goto failed;
    /* The next start must know that this one may have sent something. */
    if (sync_all(engine, err) == 0)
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
    struct loop *loop = &engine->loop;
    while (engine->parts) {
        struct engine_part *part = engine->parts;
        engine->parts = part->next;
        part->close(part);
    }
    for (struct runner *runner = engine->runners; runner; runner = runner->next)
        runner_end(runner);
    int result =
        loop->ledger && !engine->broken && ledger_sync(loop->ledger, err) != LEDGER_OK ? -1 : 0;
    /* No daemon may ever run on this ledger to finish it. */
    if (loop->ledger && !engine->broken && !result && engine->mode == ENGINE_ONCE)
        result = purge_finish(loop->ledger, loop->now_ms, err);
    while (engine->runners) {
        struct runner *runner = engine->runners;
        engine->runners = runner->next;
        runner_close(&runner);
    }
    http_close(&loop->pools.hub);
    if (loop->ledger)
        ledger_close(&loop->ledger);
    if (loop->rules)
        rules_close(&loop->rules);
    free_wishes(engine);
    conf_free(&engine->conf);
    conf_free(&engine->first);
    buf_free(&engine->fds);
    free(engine);
    *engine_inout = NULL;
    return result;
}

void engine_attach(struct engine *engine, struct engine_part *part)
{
    part->next = engine->parts;
    engine->parts = part;
}

/* ---- Flows that come and go ---- */

static int retire(struct engine *engine, struct runner **link, struct escrow_err *err)
{
    struct runner *runner = *link;
    for (struct engine_part *part = engine->parts; part; part = part->next)
        if (part->forget)
            part->forget(part, runner->flow);
    *link = runner->next;
    runner_end(runner);
    int result = sync_all(engine, err);
    runner_close(&runner);
    return result;
}

static void fulfil(struct engine *engine, size_t which, bool *opened_inout)
{
    struct wish *wish = &engine->wishes[which];
    struct runner *runner = runner_named(engine, engine->conf->flows[which].name);
    struct escrow_err err;
    if (wish->order && engine->loop.now_ms >= wish->until_ms)
        *wish = (struct wish){.refusal = wish->refusal};
    if (runner && runner->order != wish->order)
        runner_stop(runner);
    if (wish->order || (runner && runner->stopped_ms))
        engine->arrange_due_ms = 0;
    if (runner || wish->stops || wish->refusal)
        return;
    *opened_inout = true;
    if (open_runner(engine, which, &err) == 0)
        return;
    log_error("%s; the other flows go on", err.text);
    wish->refusal = mem_text(str_of(err.text));
}

/* Closes the runners that were stopped, and opens those that are wished for. */
static int arrange(struct engine *engine, struct escrow_err *err)
{
    bool opened = false;
    engine->arrange_due_ms = CLOCK_NEVER;
    for (struct runner **link = &engine->runners; *link;) {
        if ((*link)->stopped_ms && (*link)->state == RUNNER_RUNNING)
            engine->arrange_due_ms = 0;
        if (!(*link)->stopped_ms || (*link)->state == RUNNER_RUNNING)
            link = &(*link)->next;
        else if (retire(engine, link, err) < 0)
            return -1;
    }
    for (size_t i = 0; i < engine->conf->flow_count; i++)
        fulfil(engine, i, &opened);
    return opened ? sync_all(engine, err) : 0;
}

int engine_reload(struct engine *engine, struct escrow_err *err)
{
    if (engine->stopped || engine->mode != ENGINE_DAEMON)
        return err_set(err, "only a running daemon reloads its config");
    save_all(engine); /* the ledger's totals say whether a flow has written */
    struct conf *conf = reload_prepare(engine->conf, engine->loop.ledger, engine->runners, err);
    if (!conf)
        return -1;
    struct wish *wishes = mem_zalloc(conf->flow_count, sizeof *wishes);
    for (size_t i = 0; i < conf->flow_count; i++) {
        const struct wish *old = wish_named(engine, conf->flows[i].name);
        if (old)
            wishes[i] = (struct wish){old->order, old->until_ms, old->stops, NULL};
    }
    free_wishes(engine);
    conf_free(&engine->conf);
    engine->conf = conf;
    engine->wishes = wishes;
    engine->arrange_due_ms = 0;
    return 0;
}

bool engine_order(struct engine *engine, const char *name, int64_t order, bool stops,
                  int64_t for_ms)
{
    struct wish *wish = wish_named(engine, name);
    const struct runner *runner = runner_named(engine, name);
    if (!wish)
        return false;
    bool stood = wish->order == order && wish->stops == stops;
    *wish = (struct wish){order, engine->loop.now_ms + for_ms, stops, wish->refusal};
    engine->arrange_due_ms = 0;
    return stood && (stops ? !runner
                           : runner && runner->order == order && !runner->stopped_ms &&
                                 runner->state == RUNNER_ENDED);
}

/* ---- Turns ---- */

static int step_ledger(struct engine *engine, int64_t *due_ms, struct escrow_err *err)
{
    struct loop *loop = &engine->loop;
    bool is_large = !loop->full && ledger_uncommitted_bytes(loop->ledger) >= FRAME_BYTES;
    if (loop->now_ms >= engine->commit_due_ms || is_large) {
        purge_step(loop->ledger, engine->conf->ledger.purge_after_ms, clock_wall_ms());
        save_all(engine);
        if (note_ledger(engine, ledger_commit(loop->ledger, err), err) < 0)
            return -1;
        engine->commit_due_ms =
            loop->now_ms + (loop->full ? FULL_RETRY_MS : engine->conf->ledger.sync_interval_ms);
    }
    bool busy = false;
    if (ledger_poll(loop->ledger, loop->now_ms, &busy, err) == LEDGER_BROKEN)
        return note_ledger(engine, LEDGER_BROKEN, err);
    *due_ms = min_i64(*due_ms, busy ? loop->now_ms : engine->commit_due_ms);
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
    struct loop *loop = &engine->loop;
    int64_t due_ms = CLOCK_NEVER;
    loop->now_ms = clock_now_ms();
    engine->fds.len = 0;
    if (loop->now_ms >= engine->arrange_due_ms && !engine->stopped && !loop->full &&
        arrange(engine, err) < 0)
        return -1;
    pools_step(&loop->pools, loop->now_ms);
    for (struct runner *runner = engine->runners; runner; runner = runner->next) {
        due_ms = min_i64(due_ms, runner_step(runner));
        if (flow_wants_commit(runner->flow))
            engine_commit_soon(engine);
        if (runner->source && !runner->provision && runner->state != RUNNER_FAILED &&
            runner->source_state != SOURCE_FAILED)
            watch(engine, runner->source->fd);
        if (runner->state != RUNNER_FAILED)
            watch(engine, asking_fd(runner->asking));
    }
    for (struct engine_part *part = engine->parts; part; part = part->next) {
        due_ms = min_i64(due_ms, part->step(part, loop->now_ms));
        watch(engine, part->fd);
    }
    if (step_ledger(engine, &due_ms, err) < 0)
        return -1;
    watch(engine, ledger_fd(loop->ledger));
    int64_t sleep_ms = engine_is_done(engine)
                           ? 0
                           : min_i64(due_ms, loop->now_ms + LONGEST_SLEEP_MS) - clock_now_ms();
    http_poll(loop->pools.hub, (struct pollfd *)(void *)engine->fds.ptr,
              engine->fds.len / sizeof(struct pollfd), sleep_ms > 0 ? (int)sleep_ms : 0);
    return 0;
}

void engine_stop(struct engine *engine)
{
    engine->stopped = true;
    for (struct runner *runner = engine->runners; runner; runner = runner->next)
        runner_stop(runner);
}

bool engine_is_done(const struct engine *engine)
{
    if (!engine->stopped && engine->arrange_due_ms != CLOCK_NEVER)
        return false;
    for (const struct runner *runner = engine->runners; runner; runner = runner->next)
        if (runner->state == RUNNER_RUNNING)
            return false;
    for (const struct engine_part *part = engine->parts; part; part = part->next)
        if (part->keeps_running)
            return false;
    return engine->runners || engine->stopped ||
           (engine->mode == ENGINE_DAEMON && engine->conf->flow_count);
}

int engine_check_flows(const struct engine *engine, struct escrow_err *err)
{
    for (const struct runner *runner = engine->runners; runner; runner = runner->next)
        if (runner->state == RUNNER_FAILED)
            return err_set(err, "%s", runner->trouble.text);
    for (size_t i = 0; i < engine->conf->flow_count; i++)
        if (engine->wishes[i].refusal)
            return err_set(err, "%s", engine->wishes[i].refusal);
    return 0;
}

void engine_commit_soon(struct engine *engine)
{
    if (!engine->loop.full)
        engine->commit_due_ms = 0;
}

int engine_sync(struct engine *engine, struct escrow_err *err)
{
    return sync_all(engine, err) < 0 || engine->loop.full ? -1 : 0;
}

const struct conf *engine_conf(const struct engine *engine)
{
    return engine->conf;
}

struct ledger *engine_ledger(const struct engine *engine)
{
    return engine->loop.ledger;
}

struct rules *engine_rules(const struct engine *engine)
{
    return engine->loop.rules;
}

struct flow *engine_flow(const struct engine *engine, const char *name)
{
    const struct runner *runner = runner_named(engine, name);
    return runner ? runner->flow : NULL;
}

const char *engine_flow_health(const struct engine *engine, const char *name, json_t *troubles)
{
    const struct runner *runner = runner_named(engine, name);
    if (runner)
        return runner_health(runner, troubles);
    const struct wish *wish = wish_named(engine, name);
    if (!wish || !wish->refusal)
        return "stopped";
    health_add(troubles, TROUBLE_FAILED, "%s", wish->refusal);
    return "failed";
}

int64_t engine_slot_bytes(const struct engine *engine, const char *name)
{
    const struct runner *runner = runner_named(engine, name);
    return runner->source ? runner->source->slot_bytes : 0;
}
