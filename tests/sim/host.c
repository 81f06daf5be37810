#include "sim.h"

enum {
    LONGEST_DOWN_MS = 2 * SESSION_MS
};

/* Saves and commits as src/flow/engine.c does. */
static void commit_frame(struct world *world, struct host *host, bool syncs)
{
    struct escrow_err err;
    flow_save(host->flow);
    promises_note_outcomes(world, host);
    enum ledger_result result =
        syncs ? ledger_sync(host->ledger, &err) : ledger_commit(host->ledger, &err);
    REQUIRE(world, result != LEDGER_BROKEN, "the ledger broke: %s", err.text);
    host->full = result == LEDGER_FULL;
    flow_freeze(host->flow, host->full);
    promises_note_durable(world, host);
    host->frame_due_ms = world->now_ms + world->conf->ledger.sync_interval_ms;
}

static void start(struct world *world, struct host *host)
{
    struct escrow_err err;
    struct ledger_options options = {LEDGER_WRITE, fake_disk_fs(host->disk), .no_threads = true};
    host->ledger = ledger_open(&world->conf->ledger, &options, &err);
    REQUIRE(world, host->ledger || host->room_ms, "the ledger does not open: %s", err.text);
    if (!host->ledger)
        return;
    trace(world, "host %d starts", host->number);
    host->flow = flow_open(
        &(struct flow_options){
            .conf = world->conf,
            .flow = world->conf->flows,
            .ledger = host->ledger,
            .rules = world->rules,
            .has_source = true,
            .seed = fake_random(&world->random, UINT64_MAX),
        },
        world->now_ms, &err);
    REQUIRE(world, host->flow, "the flow does not open: %s", err.text);
    /* What it finds in its ledger is durable. */
    host->noted_moves = UINT64_MAX;
    promises_note_outcomes(world, host);
    for (int i = 0; i < world->event_count; i++)
        world->events[i].durable |= world->events[i].frames[host->number] != 0;
    commit_frame(world, host, true);
}

void host_close(struct world *world, struct host *host)
{
    cluster_hang_up(world, host);
    job_release(&host->job);
    flow_close(&host->flow);
    if (host->ledger)
        ledger_close(&host->ledger);
    memset(host->readings, 0, sizeof host->readings);
    for (int i = 0; i < world->event_count; i++)
        world->events[i].frames[host->number] = 0;
    host->stop_ms = 0;
    host->start_ms = world->now_ms + pick(world, chance(world, 700) ? 100 : LONGEST_DOWN_MS);
}

void host_crash(struct world *world, struct host *host)
{
    bool loses_power = chance(world, 600);
    trace(world, "host %d %s", host->number, loses_power ? "loses power" : "is killed");
    if (loses_power)
        fake_disk_crash(host->disk);
    else
        fake_disk_kill(host->disk);
    host_close(world, host);
}

void host_ask_to_stop(struct world *world, struct host *host)
{
    if (!host->flow || host->stop_ms)
        return;
    flow_stop_reading(host->flow);
    host->stop_ms = world->now_ms + pick(world, 300);
}

void host_stop(struct world *world, struct host *host)
{
    if (!host->flow)
        return;
    trace(world, "host %d stops", host->number);
    job_release(&host->job);
    flow_end(host->flow);
    commit_frame(world, host, true);
    group_leave(world, host);
    host_close(world, host);
}

/* As src/flow/lookahead.c: whether a record that this ledger has not seen makes it needless. */
static bool is_overtaken(const struct world *world, const struct host *host,
                         const struct event *event)
{
    for (const struct event *later = world->keys[event->key].newest;
         world->kind != BY_POSITION && later != event; later = later->previous) {
        const struct partition *partition = &world->partitions[later->partition];
        struct source_commit commit = group_committed(partition);
        struct progress progress;
        bool known = progress_load(host->ledger, "flow", partition->name, &progress);
        bool ours =
            commit.clock >= 0 ? commit.owner == progress.owner : commit.offset <= progress.next;
        bool seen = known && ours && later->offset >= progress.seen_from;
        if (!seen && later->lands && !later->is_partial && !later->vanished)
            return true;
    }
    return false;
}

/* `escrow replay --held`, for that many in a thousand. */
void host_replay(struct world *world, struct host *host, unsigned share)
{
    struct buf steps = {0};
    if (!host->flow || host->job)
        return;
    for (struct ledger_held *held = NULL; (held = ledger_held_next(host->ledger, held));) {
        if (held->flags & HELD_ECHO || !chance(world, share))
            continue;
        const struct event *event = promises_held_event(world, host, held);
        bool needless = world->host_count > 1 && is_overtaken(world, host, event);
        trace(world, "host %d %s held n=%d", host->number, needless ? "lets go of" : "replays",
              event->serial);
        job_step_pack(&steps, &(struct job_step){.verb = needless ? JOB_SUPERSEDE : JOB_HELD,
                                                 .number = held->number});
    }
    host->job = job_start(host->flow, &steps, &(struct replay_options){0});
}

static void step_ledger(struct world *world, struct host *host)
{
    struct escrow_err err;
    bool busy;
    /* The fsync takes its time, so that a crash can tear a frame. */
    if (world->now_ms >= host->fsync_due_ms) {
        REQUIRE(world, ledger_poll(host->ledger, world->now_ms, &busy, &err) != LEDGER_BROKEN,
                "the ledger broke: %s", err.text);
        promises_note_durable(world, host);
        host->fsync_due_ms = world->now_ms + pick(world, chance(world, 100) ? 600 : 60);
    }
    if (world->now_ms >= host->frame_due_ms)
        commit_frame(world, host, false);
}

void host_step(struct world *world, struct host *host)
{
    struct escrow_err err;
    struct replay_totals totals;
    if (host->room_ms && world->now_ms >= host->room_ms) {
        trace(world, "host %d has room again", host->number);
        fake_disk_set_room(host->disk, FAKE_DISK_UNLIMITED);
        host->room_ms = 0;
    }
    if (host->stop_ms && world->now_ms >= host->stop_ms)
        host_stop(world, host);
    if (!host->flow && world->now_ms >= host->start_ms)
        start(world, host);
    if (!host->flow)
        return;
    flow_step(host->flow, world->now_ms);
    group_poll(world, host);
    for (const struct http_request *request; (request = flow_next_request(host->flow));)
        cluster_send(world, host, request);
    if (host->job && job_result(host->job, &totals, &err))
        job_release(&host->job);
    promises_check_memory(world, host);
    step_ledger(world, host);
}
