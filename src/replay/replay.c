#include "replay/replay.h"

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "daemon/control.h"
#include "daemon/engine.h"

/* Delivery drains between chunks, so they are large beside a flow's memory. */
enum {
    CHUNK_BYTES = 16 << 20
};

struct replay {
    const struct conf *conf;
    const struct conf_flow *flow;
    struct replay_options options;
    struct buf steps;
    struct engine *engine;                 /* the command's own, when no daemon runs */
    struct outcome_counts earlier, totals; /* before this chunk, and with it */
};

struct replay *replay_open(const struct conf *conf, const struct conf_flow *flow,
                           const struct replay_options *options)
{
    struct replay *replay = mem_zalloc(1, sizeof *replay);
    *replay = (struct replay){.conf = conf, .flow = flow, .options = *options};
    return replay;
}

static void note_totals(struct replay *replay, struct outcome_counts chunk)
{
    replay->totals = replay->earlier;
    outcome_counts_add(&replay->totals, &chunk);
}

static int report_progress(const struct replay *replay, struct escrow_err *err)
{
    const struct replay_options *options = &replay->options;
    return options->progress ? options->progress(options->arg, &replay->totals, err) : 0;
}

static int hear_progress(void *replay, const json_t *totals, struct escrow_err *err)
{
    note_totals(replay, outcome_counts_from_json(totals));
    return report_progress(replay, err);
}

/* 1 when the daemon did it, 0 when none runs. */
static int deliver_by_daemon(struct replay *replay, struct escrow_err *err)
{
    const struct job_options *job = &replay->options.job;
    json_t *request =
        json_pack("{s:s, s:s, s:I, s:s*, s:b, s:b, s:I}", "op", "job", "flow", replay->flow->name,
                  "rate", (json_int_t)job->rate, "index", job->index, "unchecked", job->unchecked,
                  "progress", true, "fingerprint", (json_int_t)job->fingerprint);
    json_t *answer;
    int result = control_follow(replay->conf, request, buf_str(&replay->steps), hear_progress,
                                replay, &answer, err);
    if (result > 0)
        note_totals(replay, outcome_counts_from_json(answer));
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
    struct job *job = job_start(flow, &replay->steps, &replay->options.job);
    int result = 0;
    while (result == 0) {
        struct outcome_counts totals;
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

int replay_add(struct replay *replay, const struct job_step *step, struct escrow_err *err)
{
    job_step_pack(&replay->steps, step);
    return replay->steps.len >= CHUNK_BYTES ? deliver(replay, err) : 0;
}

int replay_flush(struct replay *replay, struct outcome_counts *totals_out, struct escrow_err *err)
{
    int result = deliver(replay, err);
    *totals_out = replay->totals;
    return result;
}

int replay_finish(struct replay *replay, struct outcome_counts *totals_out, struct escrow_err *err)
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
