#include "sim.h"

enum {
    LONGEST_DOWN_MS = 60000
};

/* Saves and commits as src/daemon/engine.c does. */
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
    host->settings = *world->conf->flows;
    if ((host->misreads = world->misreads))
        host->settings.format = "maxwell";
    world->misreads = false;
    host->flow = flow_open(
        &(struct flow_options){
            .conf = world->conf,
            .flow = &host->settings,
            .ledger = host->ledger,
            .rules = world->rules,
            .delivers = true,
            .seed = fake_random(&world->random, UINT64_MAX),
        },
        world->now_ms, &err);
    REQUIRE(world, host->flow, "the flow does not open: %s", err.text);
    host->asker = asker_new(world->conf, &host->settings, reader_source(world), NULL);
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
    asker_free(&host->asker);
    host->ask = NULL;
    host->partitions_known = 0;
    flow_close(&host->flow);
    if (host->ledger)
        ledger_close(&host->ledger);
    /* Without a commit it starts over, and drops the same events again. */
    for (int i = 0; i < world->event_count; i++)
        world->rereads |= world->events[i].is_detoured &&
                          world->partitions[world->events[i].partition].committed < 0;
    memset(host->readings, 0, sizeof host->readings);
    for (int i = 0; i < world->event_count; i++)
        world->events[i].frames[host->number] = 0;
    host->stop_ms = 0;
    host->start_ms = world->now_ms + pick(world, chance(world, 700)   ? 100
                                                 : chance(world, 900) ? 2 * SESSION_MS
                                                                      : LONGEST_DOWN_MS);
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

/* `escrow replay --held`, for that many in a thousand. */
void host_replay_held(struct world *world, struct host *host, unsigned share)
{
    struct buf steps = {0};
    if (!host->flow || host->job)
        return;
    trace(world, "host %d replays held changes", host->number);
    for (struct ledger_held *held = NULL; (held = ledger_held_next(host->ledger, held));)
        if (chance(world, share))
            job_step_pack(&steps, &(struct job_step){.verb = JOB_HELD, .number = held->number});
    host->job = job_start(host->flow, &steps, &(struct job_options){0});
}

void host_replay_records(struct world *world, struct host *host)
{
    const struct partition *partition = &world->partitions[pick(world, world->partition_count)];
    struct buf steps = {0};
    if (!host->flow || host->job || !partition->count || world->kind == BY_POSITION ||
        host->misreads)
        return;
    for (int left = 1 + pick(world, 5); left; left--) {
        const struct event *event = partition->records[pick(world, (int)partition->count)];
        trace(world, "host %d replays n=%d", host->number, event->serial);
        job_step_pack(&steps, &(struct job_step){.verb = JOB_RECORD,
                                                 .lane = partition->name,
                                                 .record = topic_record(world, event)});
    }
    world->rereads = true;
    host->job = job_start(host->flow, &steps, &(struct job_options){0});
}

/* The topic is read some time after the ask, and the answers arrive some time after that. */
static void step_ask(struct world *world, struct host *host)
{
    struct escrow_err err;
    if (!host->ask) {
        host->ask = flow_next_ask(host->flow);
        host->is_answered = false;
    } else if (world->now_ms < host->ask_due_ms) {
        return;
    } else if (!host->is_answered) {
        REQUIRE(world, asker_answer(host->asker, host->ask, &err) == 0, "%s", err.text);
        host->is_answered = true;
        for (size_t i = 0; i < host->ask->stretch_count; i++)
            trace(world, "host %d looks ahead in %s, and marks %zu", host->number,
                  host->ask->stretches[i].lane, host->ask->stretches[i].marked);
        for (size_t i = 0; i < host->ask->count; i++) {
            const struct question *question = &host->ask->questions[i];
            trace(world, "host %d asks about %s@%" PRId64 ": %d", host->number, question->lane,
                  question->position.offset, (int)question->answer);
        }
    } else {
        host->ask = NULL;
        flow_take_answers(host->flow);
    }
    host->ask_due_ms = world->now_ms + pick(world, chance(world, 50) ? 2000 : 50);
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
    if (world->now_ms >= host->frame_due_ms || (flow_wants_commit(host->flow) && !host->full))
        commit_frame(world, host, false);
}

void host_step(struct world *world, struct host *host)
{
    struct escrow_err err;
    struct outcome_counts totals;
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
    step_ask(world, host);
    group_poll(world, host);
    for (const struct http_request *request; (request = flow_next_request(host->flow));)
        cluster_send(world, host, request);
    if (host->job && job_result(host->job, &totals, &err))
        job_release(&host->job);
    flow_check(host->flow);
    promises_check_memory(world, host);
    step_ledger(world, host);
}
