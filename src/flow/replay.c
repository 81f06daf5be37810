#include "flow/replay.h"

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "flow/control.h"
#include "flow/engine.h"
#include "flow/job.h"

/* Delivery drains between chunks, so they are large beside a flow's memory. */
enum {
    CHUNK_BYTES = 16 << 20
};

struct replay {
    const struct conf *conf;
    const struct conf_flow *flow;
    struct replay_options options;
    struct buf steps;
    struct engine *engine;                /* the command's own, when no daemon runs */
    struct replay_totals earlier, totals; /* before this chunk, and with it */
};

void replay_totals_add(struct replay_totals *sum, const struct replay_totals *more)
{
    sum->acked += more->acked;
    sum->superseded += more->superseded;
    sum->dropped += more->dropped;
    sum->held += more->held;
}

uint64_t replay_totals_count(const struct replay_totals *totals)
{
    return totals->acked + totals->superseded + totals->dropped + totals->held;
}

json_t *replay_totals_to_json(const struct replay_totals *totals)
{
    return json_pack("{s:I, s:I, s:I, s:I}", "acked", (json_int_t)totals->acked, "superseded",
                     (json_int_t)totals->superseded, "dropped", (json_int_t)totals->dropped, "held",
                     (json_int_t)totals->held);
}

static uint64_t count_at(const json_t *object, const char *name)
{
    return (uint64_t)json_integer_value(json_object_get(object, name));
}

struct replay_totals replay_totals_from_json(const json_t *object)
{
    return (struct replay_totals){count_at(object, "acked"), count_at(object, "superseded"),
                                  count_at(object, "dropped"), count_at(object, "held")};
}

struct replay *replay_open(const struct conf *conf, const struct conf_flow *flow,
                           const struct replay_options *options, struct escrow_err *err)
{
    (void)err;
    struct replay *replay = mem_zalloc(1, sizeof *replay);
    *replay = (struct replay){.conf = conf, .flow = flow, .options = *options};
    return replay;
}

static void note_totals(struct replay *replay, struct replay_totals chunk)
{
    replay->totals = replay->earlier;
    replay_totals_add(&replay->totals, &chunk);
}

static int report_progress(const struct replay *replay, struct escrow_err *err)
{
    const struct replay_options *options = &replay->options;
    return options->progress ? options->progress(options->arg, &replay->totals, err) : 0;
}

static int hear_progress(void *replay, const json_t *totals, struct escrow_err *err)
{
    note_totals(replay, replay_totals_from_json(totals));
    return report_progress(replay, err);
}

/* 1 when the daemon did it, 0 when none runs. */
static int deliver_by_daemon(struct replay *replay, struct escrow_err *err)
{
    json_t *request = json_pack("{s:s, s:s, s:I, s:s*, s:b}", "op", "replay", "flow",
                                replay->flow->name, "rate", (json_int_t)replay->options.rate,
                                "index", replay->options.index, "progress", true);
    json_t *answer;
    int result = control_follow(replay->conf, request, buf_str(&replay->steps), hear_progress,
                                replay, &answer, err);
    if (result > 0)
        note_totals(replay, replay_totals_from_json(answer));
    json_decref(answer);
    return result;
}

static int deliver_here(struct replay *replay, struct escrow_err *err)
{
    if (!replay->engine &&
        !(replay->engine = engine_open(replay->conf, ENGINE_REPLAY, replay->flow, err)))
        return -1;
    struct flow *flow = engine_flow(replay->engine, replay->flow->name);
    flow_step(flow, clock_now_ms());
    struct job *job = job_start(flow, &replay->steps, &replay->options);
    int result = 0;
    while (result == 0) {
        struct replay_totals totals;
        if (engine_turn(replay->engine, err) < 0 || engine_check_flows(replay->engine, err) < 0)
            break;
        result = job_result(job, &totals, err);
        note_totals(replay, totals);
        if (result == 0)
            result = report_progress(replay, err);
    }
    job_release(&job);
    return result > 0 ? 1 : -1;
}

static int deliver(struct replay *replay, struct escrow_err *err)
{
    if (!replay->steps.len)
        return 0;
    int result = replay->engine ? 0 : deliver_by_daemon(replay, err);
    if (result == 0)
        result = deliver_here(replay, err);
    replay->steps.len = 0;
    replay->earlier = replay->totals;
    return result < 0 ? -1 : 0;
}

static int add_step(struct replay *replay, const struct job_step *step, struct escrow_err *err)
{
    job_step_pack(&replay->steps, step);
    return replay->steps.len >= CHUNK_BYTES ? deliver(replay, err) : 0;
}

int replay_add(struct replay *replay, const struct replay_item *item, struct escrow_err *err)
{
    return add_step(replay, &(struct job_step){.verb = JOB_RECORD, .item = *item}, err);
}

int replay_held(struct replay *replay, uint64_t number, struct escrow_err *err)
{
    return replay_held_over(replay, number, 0, err);
}

int replay_held_over(struct replay *replay, uint64_t number, int64_t stored, struct escrow_err *err)
{
    return add_step(replay,
                    &(struct job_step){.verb = JOB_HELD, .number = number, .stored = stored}, err);
}

int replay_drop(struct replay *replay, uint64_t number, const char *why, struct escrow_err *err)
{
    return add_step(
        replay, &(struct job_step){.verb = JOB_DROP, .number = number, .why = str_of(why)}, err);
}

int replay_supersede(struct replay *replay, uint64_t number, struct escrow_err *err)
{
    return add_step(replay, &(struct job_step){.verb = JOB_SUPERSEDE, .number = number}, err);
}

int replay_flush(struct replay *replay, struct replay_totals *totals_out, struct escrow_err *err)
{
    int result = deliver(replay, err);
    *totals_out = replay->totals;
    return result;
}

int replay_finish(struct replay *replay, struct replay_totals *totals_out, struct escrow_err *err)
{
    return replay_flush(replay, totals_out, err) < 0 ? -1 : engine_close(&replay->engine, err);
}

int replay_barrier(const struct conf *conf, const struct conf_flow *flow, int64_t timeout_ms,
                   struct escrow_err *err)
{
    json_t *answer;
    int result = control_call(conf,
                              json_pack("{s:s, s:s, s:I}", "op", "barrier", "flow", flow->name,
                                        "timeout_ms", (json_int_t)timeout_ms),
                              STR_ABSENT, &answer, err);
    bool passed = result == 0 || json_is_true(json_object_get(answer, "passed"));
    json_decref(answer);
    return result < 0 ? -1 : passed;
}

void replay_close(struct replay **replay_inout)
{
    struct replay *replay = *replay_inout;
    struct escrow_err ignored;
    if (!replay)
        return;
    engine_close(&replay->engine, &ignored);
    buf_free(&replay->steps);
    free(replay);
    *replay_inout = NULL;
}
