/* A seed is a few storms. After each the weather clears, and everything must come right. */
#include "sim.h"

enum {
    STORMS = 3,
    PATIENCE_MS = 240000,
};

static void open_conf(struct world *world)
{
    static const char *const settings[] = {
        [BY_TIME] = "id = 'key', key_format = 'text'",
        [BY_FIELD] = "id = 'key', key_format = 'text', version = { field = 'rev' }",
        [BY_POSITION] = "id = 'position'",
        [WITH_UNCHANGED] = "format = 'debezium'",
        [WITH_MOVES] = "id = 'key', key_format = 'text', routing = '{field:tenant}'",
        [WITH_ROWS] = "format = 'canal', id = { field = 'id' }",
    };
    static char *plugin_dirs[] = {"plugins"};
    struct escrow_err err;
    char *text =
        mem_printf("return { elastic = { urls = 'http://127.0.0.1:1', timeout = '100ms' },"
                   " flows = {{ name = 'flow', index = '%s', %s,"
                   " filters = {{ 'drop', ['if'] = [[ctx.filter == 'drop']] },"
                   " { 'fail', ['if'] = [[ctx.filter == 'fail']], message = 'no' }},"
                   " kafka = { brokers = '127.0.0.1:1', topics = 'topic' } }} }",
                   world->kind == WITH_ROWS ? "index0" : "index{key:index}", settings[world->kind]);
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
    weather->strays = maybe(world, 500);
    weather->crashes = maybe(world, 30);
    weather->stops = maybe(world, 20);
    weather->full_disks = maybe(world, 10);
    weather->outages = maybe(world, 20);
    weather->blocks = maybe(world, 30);
    weather->rebalances = maybe(world, 50);
    weather->replays = maybe(world, 60);
    weather->upheavals = chance(world, 500) ? 0 : maybe(world, 15);
    world->cluster.strict = true;
}

static void pass_time(struct world *world, int most_ms)
{
    world->now_ms += 1 + pick(world, most_ms);
    cluster_step(world);
    group_expire_sessions(world);
    for (int i = 0; i < world->host_count; i++)
        host_step(world, &world->hosts[i]);
}

static void stop_all(struct world *world)
{
    for (int i = 0; i < world->host_count; i++)
        host_stop(world, &world->hosts[i]);
}

/* As format 1 leaves them: versions that a fast clock has lifted, and commits without anchors. */
static void upgrade(struct world *world)
{
    int64_t clock = (world->now_ms + (chance(world, 500) ? FAST_MS : 0)) << 20;
    size_t at = 0;
    trace(world, "an older escrow has had the index and the group");
    for (struct document *document; world->kind != BY_FIELD && world->kind != BY_POSITION &&
                                    (document = table_next(&world->cluster.documents, &at));)
        for (int i = 0; i < SHARDS; i++)
            if (document[i].version >= 0)
                document[i].version = max_i64(document[i].version, clock + pick(world, 1000));
    for (int i = 0; i < world->partition_count; i++) {
        struct buf *metadata = &world->partitions[i].metadata;
        const char *held = strstr(buf_text(metadata), " held=");
        char *old = mem_printf("escrow1 clock=%" PRId64 " owner=1%s", clock, held ? held : "");
        bool is_escrows = group_committed(&world->partitions[i]).author == COMMIT_BY_ESCROW;
        if (topic_true_commit(&world->partitions[i]) != world->partitions[i].committed) {
            free(old);
            continue; /* it could not have noticed the cut */
        }
        metadata->len = is_escrows ? 0 : metadata->len;
        buf_add(metadata, is_escrows ? str_of(old) : STR(""));
        free(old);
    }
    world->rereads = world->was_reset = true;
}

static void upheave(struct world *world)
{
    switch (pick(world, 8)) {
    case 0:
    case 1:
        topic_add_partition(world);
        break;
    case 2:
        topic_rebuild(world);
        break;
    case 3:
    case 4:
        topic_cut(world);
        break;
    case 5:
        stop_all(world);
        group_reset_offsets(world);
        break;
    case 6:
        stop_all(world);
        upgrade(world);
        break;
    default:
        /* An event's ID is made of its position, so a mirror's are other events. */
        if (world->kind == BY_POSITION)
            break;
        stop_all(world);
        topic_mirror(world);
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
        host->outage_until_ms = world->now_ms + pick(world, chance(world, 200) ? 60000 : 4000);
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
    if (chance(world, weather->replays)) {
        host_replay_held(world, host, 700);
        if (chance(world, 500))
            host_ask_to_stop(world, host);
    }
    if (chance(world, weather->replays / 2))
        host_replay_records(world, host);
    if (world->compacts && chance(world, 20))
        topic_compact(world);
    if (chance(world, weather->upheavals))
        upheave(world);
}

/* What a host is still busy with, or NULL. */
static const char *host_business(const struct world *world, const struct host *host)
{
    struct flow_stats stats;
    if (!host->flow || host->job || host->stop_ms || host->room_ms)
        return host->job ? "a replay" : "a host that is not up";
    flow_stats(host->flow, &stats);
    if (stats.changes)
        return "a change in memory";
    for (struct ledger_held *held = NULL; (held = ledger_held_next(host->ledger, held));) {
        bool waits_for_index =
            world->cluster.blocked && str_is(ledger_name_text(host->ledger, held->index), "index1");
        bool is_its_own = host->readings[topic_partition_named(world, host, held->source)].lane;
        if (held->retry_ms && !waits_for_index && is_its_own)
            return ledger_name_text(host->ledger, held->cause).ptr;
    }
    for (int i = 0; i < world->partition_count; i++) {
        const struct reading *reading = &host->readings[i];
        if (world->partitions[i].wanted == host->number &&
            (!reading->lane || reading->reconnected || reading->reopens ||
             flow_sink(host->flow)->position(reading->lane) != world->partitions[i].high))
            return "a partition that is not read to its end";
    }
    return NULL;
}

static const char *business(const struct world *world)
{
    for (int i = 0; i < world->host_count; i++)
        if (host_business(world, &world->hosts[i]))
            return host_business(world, &world->hosts[i]);
    for (int i = 0; i < world->partition_count; i++)
        if (world->partitions[i].committed < world->partitions[i].high)
            return "a commit";
    return world->cluster.exchanges ? "a request" : NULL;
}

static void wait_for_quiet(struct world *world)
{
    int64_t deadline_ms = world->now_ms + PATIENCE_MS;
    do {
        REQUIRE(world, world->now_ms < deadline_ms, "it does not come to rest, for %s",
                business(world));
        pass_time(world, 150);
    } while (business(world));
}

/* A host lets go of another's held changes only once that one has committed since. */
static void replay_everything(struct world *world)
{
    for (int i = 0; i < 2 * world->host_count; i++) {
        host_replay_held(world, &world->hosts[i % world->host_count], 1000);
        wait_for_quiet(world);
    }
}

static void clear_up(struct world *world)
{
    trace(world, "the weather clears");
    world->weather = (struct weather){0};
    world->misreads = false;
    for (int i = 0; i < world->host_count; i++)
        if (world->hosts[i].misreads)
            host_stop(world, &world->hosts[i]);
    wait_for_quiet(world);
    world->cluster.strict = false;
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
    world->kind = chance(world, 300) ? BY_TIME : (enum flow_kind)pick(world, FLOW_KINDS);
    world->host_count = chance(world, 350) ? 2 : 1;
    world->compacts = world->kind != WITH_ROWS && chance(world, 300);
    world->misreads = world->kind == WITH_ROWS && chance(world, 500);
    open_conf(world);
    topic_open(world);
    for (int i = 0; i < world->host_count; i++)
        world->hosts[i] = (struct host){.number = i, .disk = fake_disk_new(world->seed + i)};

    for (int storm = 0; storm < STORMS; storm++) {
        choose_weather(world);
        /* A slow storm outlasts the cluster's memory of deletes. */
        int pace_ms = chance(world, 300) ? 700 : 60;
        for (int turns = 30 + pick(world, 200); turns; turns--) {
            for (int burst = chance(world, 150) ? 1 + pick(world, 6) : 0; burst; burst--)
                topic_produce(world);
            strike(world);
            pass_time(world, pace_ms);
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
