#include "flow/jobs.h"

#include <inttypes.h>

#include "base/err.h"
#include "base/mem.h"

enum {
    STEPS_A_TURN = 2048,
    HELD_BYTES_A_TURN = 4 << 20,
};

struct job {
    struct job *next;
    struct jobs *jobs;
    struct buf steps;
    struct unpack rest;
    char *index;
    bool unchecked;
    bool maps_otherwise; /* than the flow does, so none of it is fed */
    int64_t rate, started_ms, waits_until_ms;
    uint64_t fed;
    size_t turn_bytes; /* of held changes, read in this turn */
    bool yields;       /* it took the flow's last room, so the next is the source's */
    struct replay_counts *counts;
    uint64_t frame; /* 1 + that which its last outcome is in; 0 before */
};

void job_step_pack(struct buf *steps, const struct job_step *step)
{
    pack_u32(steps, step->verb);
    pack_u64(steps, (uint64_t)step->stored);
    if (step->verb >= JOB_HELD) {
        pack_u64(steps, step->number);
        pack_str(steps, step->why);
        return;
    }
    str texts[] = {step->index, step->id, step->routing, step->body, step->pipeline};
    pack_u32(steps, step->overwrites);
    pack_str(steps, (str){step->lane, strlen(step->lane) + 1});
    record_pack(steps, &step->record);
    pack_u32(steps, step->ordinal);
    pack_u64(steps, (uint64_t)step->field_version);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        pack_str(steps, texts[i]);
}

void job_step_unpack(struct unpack *in, struct job_step *step)
{
    *step = (struct job_step){.verb = (enum job_verb)unpack_u32(in)};
    step->stored = max_i64((int64_t)unpack_u64(in), 0);
    in->broken |= step->verb > JOB_DROP;
    if (step->verb >= JOB_HELD) {
        step->number = unpack_u64(in);
        step->why = unpack_str(in);
        return;
    }
    str *texts[] = {&step->index, &step->id, &step->routing, &step->body, &step->pipeline};
    step->overwrites = unpack_u32(in);
    str lane = unpack_str(in);
    step->lane = lane.ptr;
    record_unpack(in, &step->record);
    step->ordinal = unpack_u32(in);
    step->field_version = (int64_t)unpack_u64(in);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = unpack_str(in);
    in->broken |= !lane.len || lane.ptr[lane.len - 1] ||
                  (step->verb != JOB_RECORD && (!step->index.ptr || !step->id.ptr)) ||
                  (step->verb == JOB_WRITE && !step->body.ptr);
}

static struct context *context_of(const struct job *job)
{
    return &job->jobs->intake->parts->context;
}

struct job *jobs_start(struct jobs *jobs, struct buf *steps, const struct job_options *options)
{
    struct job *job = mem_zalloc(1, sizeof *job);
    job->jobs = jobs;
    job->steps = *steps;
    *steps = (struct buf){0};
    job->rest.rest = buf_str(&job->steps);
    job->index = options->index ? mem_text(str_of(options->index)) : NULL;
    job->unchecked = options->unchecked;
    job->maps_otherwise =
        options->fingerprint && options->fingerprint != map_fingerprint(jobs->intake->map);
    job->rate = options->rate;
    job->started_ms = context_of(job)->now_ms;
    job->counts = mem_alloc(sizeof *job->counts);
    *job->counts = (struct replay_counts){.holders = 1, .moved_ms = job->started_ms};
    job->next = jobs->first;
    return jobs->first = job;
}

void job_release(struct job **job_inout)
{
    struct job *job = *job_inout;
    if (!job)
        return;
    struct job **link = &job->jobs->first;
    while (*link != job)
        link = &(*link)->next;
    *link = job->next;
    replay_counts_release(job->counts);
    buf_free(&job->steps);
    free(job->index);
    free(job);
    *job_inout = NULL;
}

static bool feed_record(struct job *job, const struct job_step *step, struct origin origin)
{
    struct intake *intake = job->jobs->intake;
    struct context *context = context_of(job);
    origin.lane =
        lanes_get(&intake->parts->lanes, ledger_name(context->ledger, str_of(step->lane)));
    origin.epoch =
        context->source_kind == SOURCE_FRESH ? POSITION_NO_EPOCH : origin.lane->progress.epoch;
    origin.read_ms = context->now_ms;
    origin.index = job->index;
    origin.overwrites = step->overwrites;
    if (step->verb == JOB_RECORD)
        return intake_record(intake, &step->record, &origin, step->ordinal);
    intake_direct(intake, &step->record, &origin,
                  &(struct mapped){
                      .ordinal = step->ordinal,
                      .is_delete = step->verb == JOB_DELETE,
                      .index = step->index,
                      .id = step->id,
                      .routing = step->routing,
                      .pipeline = step->pipeline,
                      .version = step->field_version,
                      .body = step->verb == JOB_DELETE ? STR_ABSENT : step->body,
                  });
    return true;
}

/* False when the step must be offered again. */
static bool feed(struct job *job, const struct job_step *step)
{
    struct intake *intake = job->jobs->intake;
    struct context *context = context_of(job);
    struct origin origin = {
        .counts = job->counts, .stored = step->stored, .unchecked = job->unchecked};
    if (step->verb < JOB_HELD)
        return feed_record(job, step, origin);
    struct ledger_held *held = ledger_held_get(context->ledger, step->number);
    if (!held || held->flow != context->name) {
        outcome_count(&job->counts->outcomes, OUTCOME_SUPERSEDED);
        return true;
    }
    if (held->busy)
        return false; /* its own retry is under way */
    job->turn_bytes += held->bytes;
    if (step->verb == JOB_HELD)
        return intake_held(intake, held, origin);
    settle_held(intake->parts, held, OUTCOME_DROPPED, step->why.ptr ? step->why : STR(""));
    outcome_count(&job->counts->outcomes, OUTCOME_DROPPED);
    return true;
}

static int64_t next_step_ms(const struct job *job)
{
    if (!job->rest.rest.len || job->rest.broken || job->maps_otherwise)
        return CLOCK_NEVER;
    return max_i64(job->rate ? job->started_ms + (int64_t)(job->fed * 1000 / (uint64_t)job->rate)
                             : 0,
                   job->waits_until_ms);
}

static bool may_feed(const struct job *job)
{
    const struct jobs *jobs = job->jobs;
    if (next_step_ms(job) > context_of(job)->now_ms || context_failed(context_of(job)))
        return false;
    /* Dropping a held change takes no room, so it works while the cluster is down. */
    struct unpack rest = job->rest;
    return unpack_u32(&rest) == JOB_DROP ? !jobs->halted : jobs->has_room(jobs->arg);
}

static void feed_some(struct job *job)
{
    int64_t now_ms = context_of(job)->now_ms;
    job->turn_bytes = 0;
    for (int i = 0; i < STEPS_A_TURN && job->turn_bytes < HELD_BYTES_A_TURN && may_feed(job); i++) {
        struct unpack rest = job->rest;
        struct job_step step;
        job_step_unpack(&rest, &step);
        if (!rest.broken && !feed(job, &step)) {
            job->waits_until_ms = now_ms + MOMENT_MS;
            break;
        }
        job->rest = rest;
        job->fed++;
        job->counts->moved_ms = now_ms;
    }
}

void jobs_feed(struct jobs *jobs)
{
    for (struct job *job = jobs->first; job; job = job->next) {
        if (!may_feed(job))
            continue;
        if (!job->yields)
            feed_some(job);
        job->yields = !jobs->has_room(jobs->arg);
    }
}

int64_t jobs_due_ms(const struct jobs *jobs)
{
    int64_t due_ms = CLOCK_NEVER;
    for (const struct job *job = jobs->first; job; job = job->next)
        due_ms = min_i64(due_ms, next_step_ms(job));
    return due_ms;
}

int job_result(struct job *job, struct outcome_counts *counts_out, struct escrow_err *err)
{
    struct context *context = context_of(job);
    int64_t give_up_ms = context->elastic->give_up_ms;
    *counts_out = job->counts->outcomes;
    if (context_failed(context))
        return err_set(err, "%s", context->fatal.text);
    if (job->maps_otherwise)
        return err_set(err,
                       "the daemon runs flow %s with other filters or settings than the config "
                       "has now, so nothing was sent; reload or restart it, and run this again",
                       context->flow->name);
    if (job->rest.broken)
        return err_set(err,
                       "the daemon cannot read this replay; is it the same version of escrow?");
    if (!job->rest.rest.len && job->counts->holders == 1) {
        if (!job->frame) {
            job->frame = ledger_written(context->ledger) + 1;
            context->wants_commit = true;
        }
        if (ledger_durable(context->ledger) + 1 >= job->frame)
            return 1;
    }
    if (context->now_ms - max_i64(job->counts->moved_ms, context->waits_until_ms) <=
        give_up_ms + (job->rate ? 1000 : 0))
        return 0;
    return err_set(err,
                   "the replay has stood still for %" PRId64 " s, and held changes stay held: %s",
                   give_up_ms / 1000,
                   job->jobs->halted        ? "the ledger's disk is full, or escrow is stopping"
                   : *context->trouble.text ? context->trouble.text
                                            : "the flow cannot send");
}
