#include "flow/job.h"

#include <inttypes.h>

#include "base/err.h"
#include "base/mem.h"
#include "flow/core.h"

enum {
    STEPS_A_TURN = 2048,
    HELD_BYTES_A_TURN = 4 << 20,
};

struct job {
    struct job *next;
    struct flow *flow;
    struct buf steps;
    struct unpack rest;
    char *index;
    int64_t rate, started_ms, waits_until_ms, moved_ms;
    uint64_t fed;
    size_t turn_bytes; /* of held changes, read in this turn */
    bool yields;       /* it took the flow's last room, so the next is the source's */
    size_t holders;    /* its changes in memory, and its caller */
    struct replay_totals totals;
    uint64_t frame; /* that its last outcome is in; 0 before */
};

void job_step_pack(struct buf *steps, const struct job_step *step)
{
    const struct replay_item *item = &step->item;
    pack_u32(steps, step->verb);
    if (step->verb != JOB_RECORD) {
        pack_u64(steps, step->number);
        pack_u64(steps, (uint64_t)step->stored);
        pack_str(steps, step->why);
        return;
    }
    pack_str(steps, str_of(item->source));
    record_pack(steps, &item->record);
    pack_u64(steps, (uint64_t)item->version);
    pack_u64(steps, (uint64_t)item->floor);
    pack_u32(steps, item->is_delete);
    str texts[] = {item->index, item->id, item->body, item->routing, item->pipeline};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        pack_str(steps, texts[i]);
}

static void step_unpack(struct unpack *in, struct job_step *step, str *source_out)
{
    struct replay_item *item = &step->item;
    *step = (struct job_step){.verb = (enum job_verb)unpack_u32(in)};
    if (step->verb != JOB_RECORD) {
        step->number = unpack_u64(in);
        step->stored = (int64_t)unpack_u64(in);
        step->why = unpack_str(in);
        return;
    }
    *source_out = unpack_str(in);
    record_unpack(in, &item->record);
    item->version = (int64_t)unpack_u64(in);
    item->floor = (int64_t)unpack_u64(in);
    item->is_delete = unpack_u32(in);
    str *texts[] = {&item->index, &item->id, &item->body, &item->routing, &item->pipeline};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = unpack_str(in);
}

struct job *job_start(struct flow *flow, struct buf *steps, const struct replay_options *options)
{
    struct job *job = mem_zalloc(1, sizeof *job);
    job->flow = flow;
    job->steps = *steps;
    *steps = (struct buf){0};
    job->rest.rest = buf_str(&job->steps);
    job->index = options->index ? mem_text(str_of(options->index)) : NULL;
    job->rate = options->rate;
    job->started_ms = job->moved_ms = flow->now_ms;
    job->holders = 1;
    job->next = flow->jobs;
    return flow->jobs = job;
}

void job_retain(struct job *job)
{
    job->holders++;
}

void job_let_go(struct job *job)
{
    if (--job->holders == 0)
        free(job);
}

void job_count(struct job *job, enum job_outcome outcome)
{
    uint64_t *counts[] = {&job->totals.acked, &job->totals.superseded, &job->totals.dropped,
                          &job->totals.held};
    ++*counts[outcome];
    job->moved_ms = job->flow->now_ms;
}

void job_release(struct job **job_inout)
{
    struct job *job = *job_inout;
    if (!job)
        return;
    struct job **link = &job->flow->jobs;
    while (*link != job)
        link = &(*link)->next;
    *link = job->next;
    buf_free(&job->steps);
    free(job->index);
    job_let_go(job);
    *job_inout = NULL;
}

static bool feed_record(struct job *job, const struct replay_item *item, str source)
{
    struct flow *flow = job->flow;
    struct origin origin = {
        .job = job,
        .source = ledger_name(flow->ledger, source),
        .clock = item->version,
        .floor = item->floor,
        .read_ms = flow->now_ms,
    };
    bool names_one = item->index.ptr && item->id.ptr;
    if (names_one && (item->is_delete || item->body.ptr)) {
        intake_direct(flow, &item->record, &origin,
                      &(struct mapped){
                          .is_delete = item->is_delete,
                          .index = job->index ? str_of(job->index) : item->index,
                          .id = item->id,
                          .routing = item->routing,
                          .pipeline = item->pipeline,
                          .version = item->version,
                          .body = item->is_delete ? STR_ABSENT : item->body,
                      });
        return true;
    }
    struct hash only =
        names_one ? ledger_key(ledger_name(flow->ledger, item->index), item->id) : (struct hash){0};
    return intake_record(flow, &item->record, &origin, names_one ? &only : NULL, job->index);
}

/* False when the step must be offered again. */
static bool feed(struct job *job, const struct job_step *step, str source)
{
    struct flow *flow = job->flow;
    if (step->verb == JOB_RECORD)
        return feed_record(job, &step->item, source);
    struct ledger_held *held = ledger_held_get(flow->ledger, step->number);
    if (held && held->busy)
        return false; /* its own retry is under way */
    job->turn_bytes += held ? held->bytes : 0;
    if (held && held->flow == flow->name && step->verb == JOB_HELD)
        return intake_held(flow, held, job, step->stored);
    bool drops = held && step->verb == JOB_DROP;
    if (held && held->flow == flow->name)
        outcome_release(flow, held, drops ? step->why : STR_ABSENT);
    job_count(job, drops ? JOB_DROPPED : JOB_SUPERSEDED);
    return true;
}

static int64_t next_step_ms(const struct job *job)
{
    if (!job->rest.rest.len || job->rest.broken)
        return CLOCK_NEVER;
    int64_t paced_ms =
        job->rate ? job->started_ms + (int64_t)(job->fed * 1000 / (uint64_t)job->rate) : 0;
    return paced_ms > job->waits_until_ms ? paced_ms : job->waits_until_ms;
}

static bool may_feed(const struct job *job)
{
    const struct flow *flow = job->flow;
    if (next_step_ms(job) > flow->now_ms || *flow->fatal.text)
        return false;
    /* Letting go of a held change takes no room, so it works while the cluster is down. */
    struct unpack rest = job->rest;
    uint32_t verb = unpack_u32(&rest);
    return verb == JOB_DROP || verb == JOB_SUPERSEDE ? !flow->frozen && !flow->stopping
                                                     : flow_has_room(flow);
}

static void feed_some(struct job *job)
{
    struct flow *flow = job->flow;
    job->turn_bytes = 0;
    for (int i = 0; i < STEPS_A_TURN && job->turn_bytes < HELD_BYTES_A_TURN && may_feed(job); i++) {
        struct unpack rest = job->rest;
        struct job_step step;
        str source = STR_ABSENT;
        step_unpack(&rest, &step, &source);
        if (!rest.broken && !feed(job, &step, source)) {
            job->waits_until_ms = flow->now_ms + DECODER_WAIT_MS;
            break;
        }
        job->rest = rest;
        job->fed++;
        job->moved_ms = flow->now_ms;
    }
}

void job_feed(struct flow *flow)
{
    for (struct job *job = flow->jobs; job; job = job->next) {
        if (!may_feed(job))
            continue;
        if (!job->yields)
            feed_some(job);
        job->yields = !flow_has_room(flow);
    }
}

int64_t job_due_ms(const struct flow *flow)
{
    int64_t due_ms = CLOCK_NEVER;
    for (const struct job *job = flow->jobs; job; job = job->next)
        due_ms = clock_earlier(due_ms, next_step_ms(job));
    return due_ms;
}

int job_result(struct job *job, struct replay_totals *totals_out, struct escrow_err *err)
{
    struct flow *flow = job->flow;
    *totals_out = job->totals;
    if (*flow->fatal.text)
        return err_set(err, "%s", flow->fatal.text);
    if (job->rest.broken)
        return err_set(err,
                       "the daemon cannot read this replay; is it the same version of escrow?");
    if (!job->rest.rest.len && job->holders == 1) {
        if (!job->frame)
            job->frame = ledger_written(flow->ledger) + 1;
        if (ledger_durable(flow->ledger) + 1 >= job->frame)
            return 1;
    }
    if (flow->now_ms - job->moved_ms <= flow->elastic->give_up_ms + (job->rate ? 1000 : 0))
        return 0;
    struct flow_stats stats;
    flow_stats(flow, &stats);
    return err_set(err,
                   "the replay has stood still for %" PRId64 " s, and held changes stay held: %s",
                   flow->elastic->give_up_ms / 1000,
                   flow->frozen     ? "the ledger's disk is full"
                   : *stats.trouble ? stats.trouble
                                    : "the flow cannot send");
}
