#include <stdio.h>

#include "sim.h"

/* What a round trip through a JSON tree would change. */
#define FRAGILE "\"price\":19.990,\"huge\":18446744073709551617,\"a\":\"\\u00e9\\/\""

#define CANAL "{\"database\":\"d\",\"table\":\"t\",\"pkNames\":[\"pk\"],\"isDdl\":false,\"type\":"

static void open_partition(struct world *world)
{
    struct partition *partition = &world->partitions[world->partition_count];
    snprintf(partition->name, sizeof partition->name, "topic/%d", world->partition_count++);
    partition->committed = -1;
    partition->wanted = pick(world, world->host_count);
    partition->holder = NOBODY;
}

void topic_open(struct world *world)
{
    world->key_count = 2 + pick(world, MOST_KEYS - 1);
    for (int i = 0; i < world->key_count; i++) {
        struct key *key = &world->keys[i];
        key->index = world->kind == WITH_ROWS ? 0 : pick(world, 2);
        key->rev = 100;
        buf_printf(&key->bytes, "{\"index\":%d,\"id\":%d}", key->index, i);
    }
    for (int count = 1 + pick(world, 2); count; count--)
        open_partition(world);
}

void topic_close(struct world *world)
{
    for (int i = 0; i < world->event_count; i++) {
        buf_free(&world->events[i].value);
        buf_free(&world->events[i].headers);
        buf_free(&world->events[i].body);
    }
    for (int i = 0; i < world->key_count; i++)
        buf_free(&world->keys[i].bytes);
    for (int i = 0; i < world->partition_count; i++)
        buf_free(&world->partitions[i].metadata);
}

static void choose_time(struct world *world, struct event *event)
{
    int64_t now_ms = world->now_ms;
    int64_t odd[] = {-1, 0, now_ms * 1000, INT64_MAX, now_ms - 86400000, now_ms + FAST_MS};
    event->time_ms = chance(world, world->weather.odd_times)
                         ? odd[pick(world, COUNT_OF(odd))]
                         : now_ms - SKEW_MS + pick(world, 2 * SKEW_MS);
    event->is_dated = event->time_ms > 0 && event->time_ms <= now_ms + SKEW_MS;
}

/* All but its closing brace. */
static void write_row(struct world *world, struct event *event, struct buf *row)
{
    buf_printf(row, "{\"n\":%d,\"id\":%d,\"rev\":%" PRId64 "," FRAGILE, event->serial, event->key,
               ++world->keys[event->key].rev);
    if (event->flaw == OVERSIZE)
        buf_printf(row, ",\"pad\":\"%*s\"", LARGEST_REQUEST_BYTES, "");
    if (event->flaw == FAILS_FILTER || event->is_delete)
        buf_printf(row, ",\"filter\":\"%s\"", event->is_delete ? "drop" : "fail");
    if (event->is_detoured)
        buf_add(row, STR(",\"detour\":true"));
    if (world->kind == WITH_MOVES) {
        int *tenant = &world->keys[event->key].tenant;
        *tenant = chance(world, 400) ? pick(world, 2 * SHARDS) : *tenant;
        buf_printf(row, ",\"tenant\":\"t%d\"", *tenant);
    }
    if (world->kind == WITH_ROWS)
        buf_printf(row, ",\"pk\":%d", event->serial);
    buf_add(&event->body, buf_str(row));
    if (event->flaw == RESENDABLE)
        buf_add(row, STR(",\"odd\":1"));
}

static void write_value(struct world *world, struct event *event, struct buf *value)
{
    struct key *key = &world->keys[event->key];
    struct buf row = {0};
    if (event->flaw == NOT_JSON) {
        buf_printf(value, "{\"n\":%d,", event->serial);
        return;
    }
    write_row(world, event, &row);
    if (world->kind == WITH_UNCHANGED) {
        key->big = event->is_partial ? key->big : event->serial;
        buf_printf(value, "{\"before\":null,\"source\":{},\"op\":\"u\",\"after\":%s",
                   buf_text(&row));
        if (event->is_partial)
            buf_add(value, STR(",\"big\":\"__debezium_unavailable_value\"}}"));
        else
            buf_printf(value, ",\"big\":%d}}", key->big);
        buf_printf(&event->body, ",\"big\":%d", key->big);
    } else {
        buf_printf(value, "%s%s}", event->ordinal && !event[-1].is_half ? "," : "", buf_text(&row));
    }
    buf_add(&event->body, STR("}"));
    buf_free(&row);
}

static void choose_change(struct world *world, struct event *event)
{
    const struct event *previous = event->previous;
    event->is_delete = world->kind != BY_POSITION && chance(world, world->weather.deletes);
    if (!event->is_delete && chance(world, world->weather.flaws))
        event->flaw =
            chance(world, 300)
                ? MENDABLE
                : (enum flaw)(1 + pick(world, FLAW_COUNT - 1 - (world->kind == WITH_ROWS)));
    event->is_partial = world->kind == WITH_UNCHANGED && !event->is_delete && previous &&
                        !previous->is_delete && previous->flaw != NOT_JSON && !previous->vanished &&
                        previous->partition == event->partition && chance(world, 500);
    event->is_detoured = event->durable =
        world->kind == BY_POSITION && event->flaw == FAILS_FILTER && chance(world, 500);
    event->lands = event->flaw <= RESENDABLE && (!event->is_partial || previous->lands);
}

static struct event *add_event(struct world *world, const struct event *first)
{
    int number = first && first->is_half ? first->key
                                         : pick(world, chance(world, 400) ? 2 : world->key_count);
    struct key *key = &world->keys[number];
    struct event *event = &world->events[world->event_count];
    *event = (struct event){
        .previous = world->kind == BY_POSITION ? NULL : key->newest,
        .serial = world->event_count++,
        .key = number,
    };
    if (first) {
        event->partition = first->partition;
        event->ordinal = event->serial - first->serial;
        event->offset = first->offset;
        event->time_ms = first->time_ms;
        event->is_dated = first->is_dated;
    } else {
        event->partition = chance(world, world->weather.strays)
                               ? pick(world, world->partition_count)
                               : number % world->partition_count;
        event->offset =
            world->partitions[event->partition].high + (chance(world, 100) ? pick(world, 4) : 0);
        choose_time(world, event);
    }
    event->refills = event->offset < world->partitions[event->partition].highest;
    choose_change(world, event);
    key->newest = event;
    trace(world, "produce n=%d %s at topic/%d@%" PRId64 " time %" PRId64 " flaw %d%s%s",
          event->serial, buf_text(&key->bytes), event->partition, event->offset, event->time_ms,
          (int)event->flaw, event->is_delete ? " delete" : "", event->is_partial ? " partial" : "");
    return event;
}

void topic_produce(struct world *world)
{
    if (world->event_count + MOST_ROWS > MOST_EVENTS)
        return;
    struct event *event = add_event(world, NULL);
    struct partition *partition = &world->partitions[event->partition];
    if (world->kind == WITH_ROWS && chance(world, 200)) {
        event->is_half = event->is_delete = true;
        event->flaw = FLAWLESS;
        struct event *write = add_event(world, event);
        buf_add(&event->value, STR(CANAL "\"UPDATE\",\"old\":[{\"pk\":-1}],\"data\":["));
        write_value(world, write, &event->value);
        buf_add(&event->value, STR("]}"));
    } else if (world->kind == WITH_ROWS) {
        buf_add(&event->value, STR(CANAL "\"INSERT\",\"data\":["));
        write_value(world, event, &event->value);
        for (int more = pick(world, MOST_ROWS); more; more--)
            write_value(world, add_event(world, event), &event->value);
        buf_add(&event->value, STR("]}"));
    } else if (!event->is_delete || chance(world, 300)) {
        write_value(world, event, &event->value);
    }
    pack_str(&event->headers, STR("serial"));
    pack_u32(&event->headers, sizeof(uint32_t));
    pack_u32(&event->headers, (uint32_t)event->serial);
    partition->records[partition->count++] = event;
    partition->high = event->offset + 1 + chance(world, 50);
}

void topic_add_partition(struct world *world)
{
    if (world->partition_count == MOST_PARTITIONS)
        return;
    trace(world, "a partition is added");
    open_partition(world);
}

static void cut_to(struct world *world, int number, size_t count)
{
    struct partition *partition = &world->partitions[number];
    partition->highest = max_i64(partition->highest, partition->high);
    if (group_committed(partition).anchor.offset < 0)
        partition->unanchored = max_i64(partition->unanchored, partition->committed);
    partition->high = count ? partition->records[count - 1]->offset + 1 : 0;
    partition->count = count;
    partition->uncut =
        partition->was_cut ? min_i64(partition->uncut, partition->high) : partition->high;
    partition->was_cut = world->rereads = true;
    world->cuts++;
    trace(world, "%s is cut to %" PRId64, partition->name, partition->high);
    for (struct event *event = world->events; event < world->events + world->event_count; event++)
        if (!event->vanished && event->partition == number && event->offset >= partition->high) {
            event->vanished = true;
            event->vanished_ms = world->now_ms;
        }
    for (int i = 0; i < world->host_count; i++)
        world->hosts[i].readings[number].reconnected = true;
}

void topic_cut(struct world *world)
{
    int number = pick(world, world->partition_count);
    size_t count = world->partitions[number].count, lost = 1 + (size_t)pick(world, 8);
    cut_to(world, number, count > lost ? count - lost : 0);
    for (int refill = pick(world, 20); refill; refill--)
        topic_produce(world);
}

/* Deleting a topic deletes its commits too. */
void topic_rebuild(struct world *world)
{
    trace(world, "the topic is rebuilt");
    for (int i = 0; i < world->partition_count; i++) {
        cut_to(world, i, 0);
        world->partitions[i].metadata.len = 0;
        world->partitions[i].committed = -1;
        for (int j = 0; j < world->host_count; j++)
            world->hosts[j].readings[i].replaced = true;
    }
}

int64_t topic_true_commit(const struct partition *partition)
{
    return partition->was_cut ? min_i64(partition->committed, partition->uncut)
                              : partition->committed;
}

/* The copy has no gaps. A translated commit is never ahead of the true one. */
void topic_mirror(struct world *world)
{
    trace(world, "the topic is replaced by its mirror");
    for (int i = 0; i < world->partition_count; i++) {
        struct partition *partition = &world->partitions[i];
        int64_t shift = pick(world, 3);
        if (partition->committed >= 0)
            partition->committed =
                shift + pick(world, (int)topic_seek(partition, topic_true_commit(partition)) + 1);
        partition->uncut = max_i64(partition->committed, 0);
        for (size_t at = 0; at < partition->count; at++) {
            struct event *event = partition->records[at];
            do
                event++->offset = shift + (int64_t)at;
            while (event < world->events + world->event_count && event->ordinal);
        }
        partition->high = shift + (int64_t)partition->count;
        partition->was_cut = true;
    }
    world->kafka_cluster++;
    world->cuts++;
    world->rereads = world->was_reset = true;
}

void topic_compact(struct world *world)
{
    struct partition *partition = &world->partitions[pick(world, world->partition_count)];
    size_t kept = 0;
    for (size_t at = 0; at < partition->count; at++) {
        struct event *event = partition->records[at];
        for (size_t later = at + 1; later < partition->count; later++)
            event->compacted |= partition->records[later]->key == event->key &&
                                partition->records[later]->flaw != NOT_JSON;
        if (event->compacted)
            trace(world, "n=%d is compacted away", event->serial);
        else
            partition->records[kept++] = event;
    }
    partition->count = kept;
    world->rereads = true;
}

size_t topic_seek(const struct partition *partition, int64_t offset)
{
    size_t at = 0;
    while (at < partition->count && partition->records[at]->offset < offset)
        at++;
    return at;
}

struct record topic_record(const struct world *world, const struct event *event)
{
    return (struct record){
        .topic = STR("topic"),
        .partition = event->partition,
        .offset = event->offset,
        .time_ms = event->time_ms,
        .key = buf_str(&world->keys[event->key].bytes),
        .value = event->value.len ? buf_str(&event->value) : STR_ABSENT,
        .headers = buf_str(&event->headers),
    };
}

struct event *topic_event_of(struct world *world, const struct record *record)
{
    struct unpack in = {.rest = record_header(record, STR("serial"))};
    uint32_t serial = unpack_u32(&in);
    REQUIRE(world, !in.broken && serial < (uint32_t)world->event_count, "a record lost its header");
    return &world->events[serial];
}

int topic_partition_named(const struct world *world, const struct host *host, uint32_t source)
{
    for (int i = 0; i < world->partition_count; i++)
        if (str_is(ledger_name_text(host->ledger, source), world->partitions[i].name))
            return i;
    broken(world, "the ledger names no partition");
}
