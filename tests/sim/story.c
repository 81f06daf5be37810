/* A seed is a few storms. After each the weather clears, and everything must come right. */
#include "sim.h"

enum {
    STORMS = 3,
    PATIENCE_MS = 120000,
};

static void open_conf(struct world *world)
{
    static const char *const settings[] = {
        [BY_CLOCK] = "id = 'key'",
        [BY_FIELD] = "id = 'key', version = { field = 'rev' }",
        [BY_POSITION] = "id = 'position'",
        [WITH_UNCHANGED] = "format = 'debezium'",
    };
    static char *plugin_dirs[] = {"plugins"};
    struct escrow_err err;
    char *text = mem_printf("return { elastic = { urls = 'http://127.0.0.1:1', timeout = '100ms' },"
                            " flows = {{ name = 'flow', index = 'index{key:index}', %s,"
                            " kafka = { brokers = '127.0.0.1:1', topics = 'topic' } }} }",
                            settings[world->kind]);
    struct conf *conf = world->conf = conf_from_text("escrow.lua", str_of(text), &err);
    REQUIRE(world, conf, "%s", err.text);
    free(text);
    conf->plugin_dirs = (struct conf_strings){plugin_dirs, 1};
    /* Smaller than a config may ask for, so that a few records reach every limit. */
    conf->flows->memory_bytes = 3000 + pick(world, 20000);
    conf->elastic.bulk_bytes = 200 + pick(world, 3000);
    conf->elastic.bulk_wait_ms = pick(world, 100);
    conf->elastic.concurrency = 1 + pick(world, 4);
    conf->ledger.segment_bytes = 4096 << pick(world, 4);
    conf->ledger.sync_interval_ms = 20 + pick(world, 200);
}

/* Half of the faults are absent from any one storm, so that the others get their turn. */
static unsigned maybe(struct world *world, int most)
{
    return chance(world, 500) ? 1 + (unsigned)pick(world, most) : 0;
}

static void choose_weather(struct world *world)
{
    struct weather *weather = &world->weather;
    weather->flaws = maybe(world, 300);
    weather->deletes = (unsigned)pick(world, 450);
    weather->odd_times = chance(world, 100) ? 1000 : maybe(world, 500);
    weather->bad_requests = maybe(world, 400);
    weather->bad_items = maybe(world, 400);
    weather->forgetting = chance(world, 500) ? 1000 : maybe(world, 1000);
    weather->crashes = maybe(world, 30);
    weather->stops = maybe(world, 20);
    weather->full_disks = maybe(world, 10);
    weather->outages = maybe(world, 20);
    weather->blocks = maybe(world, 30);
    weather->rebalances = maybe(world, 50);
    weather->replays = maybe(world, 60);
    weather->upheavals = chance(world, 500) ? 0 : maybe(world, 15);
    world->cluster.strict = true;
    /* Only the host that sent the last write knows a tombstone's version; another holds it. */
    if (world->host_count > 1 && world->kind == BY_FIELD)
        weather->deletes = 0;
    /* A host that completes a change does not know of an earlier one that another host holds. */
    if (world->host_count > 1 && world->kind == WITH_UNCHANGED)
        weather->flaws = weather->blocks = weather->bad_items = 0;
}

static void pass_time(struct world *world, int most_ms)
{
    world->now_ms += 1 + pick(world, most_ms);
    cluster_step(world);
    group_expire_sessions(world);
    for (int i = 0; i < world->host_count; i++)
        host_step(world, &world->hosts[i]);
}

static void upheave(struct world *world)
{
    int which = pick(world, 3);
    /*
     * Nothing orders a tombstone against another partition's version field, nor one host's delete
     * against what another host reads again of the key's earlier partition.
     */
    if (which == 0 && world->kind != BY_FIELD) {
        topic_add_partition(world);
    } else if (which == 1) {
        topic_rebuild(world);
    } else if (which == 2 && (world->host_count == 1 || !world->grown)) {
        for (int i = 0; i < world->host_count; i++)
            host_stop(world, &world->hosts[i]);
        group_reset_offsets(world);
    }
}

static void strike(struct world *world)
{
    const struct weather *weather = &world->weather;
    struct host *host = &world->hosts[pick(world, world->host_count)];
    bool is_alone = world->host_count == 1;
    if (chance(world, weather->crashes))
        host_crash(world, host);
    if (chance(world, weather->stops))
        host_ask_to_stop(world, host);
    if (chance(world, weather->full_disks)) {
        trace(world, "host %d's disk fills", host->number);
        fake_disk_set_room(host->disk, pick(world, 2000));
        host->room_ms = world->now_ms + pick(world, 1500);
    }
    if (chance(world, weather->outages))
        host->outage_until_ms = world->now_ms + pick(world, 4000);
    if (chance(world, weather->outages))
        host->cut_off_until_ms = world->now_ms + pick(world, 2 * SESSION_MS);
    if (chance(world, weather->blocks))
        world->cluster.blocked = !world->cluster.blocked;
    if (chance(world, weather->blocks))
        world->cluster.strict = !world->cluster.strict;
    if (chance(world, weather->rebalances)) {
        int number = pick(world, world->partition_count);
        world->partitions[number].wanted = host->number;
        /* A lone member also gives up its partitions and gets them back. */
        host->readings[number].revoked |= is_alone;
    }
    /* A replay on one host cannot know what another host is about to read. */
    if (is_alone && chance(world, weather->replays))
        host_replay(world, host, 700);
    /* Nor can anything order two hosts' writes of one key, or supply a column that is yet to come.
     */
    if (is_alone && world->kind != WITH_UNCHANGED && chance(world, weather->upheavals))
        upheave(world);
}

static bool is_host_quiet(const struct world *world, const struct host *host)
{
    struct flow_stats stats;
    if (!host->flow || host->job || host->stop_ms || host->room_ms)
        return false;
    flow_stats(host->flow, &stats);
    for (struct ledger_held *held = NULL; (held = ledger_held_next(host->ledger, held));) {
        bool waits_for_index =
            world->cluster.blocked && str_is(ledger_name_text(host->ledger, held->index), "index1");
        bool waits_for_replay = world->host_count > 1 && !(held->flags & HELD_ECHO);
        if (held->retry_ms && !waits_for_index && !waits_for_replay)
            return false;
    }
    return !stats.changes;
}

static bool is_quiet(const struct world *world)
{
    for (int i = 0; i < world->partition_count; i++)
        if (world->partitions[i].committed != world->partitions[i].high)
            return false;
    for (int i = 0; i < world->host_count; i++)
        if (!is_host_quiet(world, &world->hosts[i]))
            return false;
    return !world->cluster.exchanges;
}

static void wait_for_quiet(struct world *world)
{
    int64_t deadline_ms = world->now_ms + PATIENCE_MS;
    do {
        REQUIRE(world, world->now_ms < deadline_ms, "it does not come to rest");
        pass_time(world, 150);
    } while (!is_quiet(world));
}

static void replay_everything(struct world *world)
{
    for (int i = 0; i < world->host_count; i++) {
        host_replay(world, &world->hosts[i], 1000);
        wait_for_quiet(world);
    }
}

static void clear_up(struct world *world)
{
    trace(world, "the weather clears");
    world->weather = (struct weather){.forgetting = world->weather.forgetting};
    wait_for_quiet(world);
    world->cluster.strict = false;
    world->weather.forgetting = 1000;
    replay_everything(world);
    promises_check_end(world);
    if (!world->cluster.blocked)
        return;
    trace(world, "the block is lifted");
    world->cluster.blocked = false;
    wait_for_quiet(world);
    if (world->host_count > 1 || world->kind == WITH_UNCHANGED)
        replay_everything(world);
    promises_check_end(world);
}

void story_tell(struct world *world)
{
    world->now_ms = world->began_ms = INT64_C(1800000000000);
    world->kind = chance(world, 300) ? BY_CLOCK : (enum flow_kind)pick(world, FLOW_KINDS);
    world->host_count = chance(world, 350) ? 2 : 1;
    open_conf(world);
    topic_open(world);
    for (int i = 0; i < world->host_count; i++)
        world->hosts[i] = (struct host){.number = i, .disk = fake_disk_new(world->seed + i)};

    for (int storm = 0; storm < STORMS; storm++) {
        choose_weather(world);
        for (int turns = 30 + pick(world, 200); turns; turns--) {
            for (int burst = chance(world, 150) ? 1 + pick(world, 6) : 0; burst; burst--)
                topic_produce(world);
            strike(world);
            pass_time(world, 60);
        }
        clear_up(world);
        if (chance(world, 300))
            upheave(world);
    }

    for (int i = 0; i < world->host_count; i++) {
        host_close(world, &world->hosts[i]);
        fake_disk_free(&world->hosts[i].disk);
    }
    cluster_close(world);
    topic_close(world);
    world->conf->plugin_dirs = (struct conf_strings){0};
    conf_free(&world->conf);
}
