#include <stdio.h>

#include "sim.h"

/* What a round trip through a JSON tree would change. */
#define FRAGILE "\"price\":19.990,\"huge\":18446744073709551617,\"a\":\"\\u00e9\\/\""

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
        key->index = pick(world, 2);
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

static int64_t record_time(struct world *world, struct partition *partition)
{
    int64_t odd[] = {-1, 0, world->now_ms * 1000, INT64_MAX, world->now_ms - 86400000};
    bool is_odd = !partition->needs_time && chance(world, world->weather.odd_times);
    partition->needs_time = false;
    return is_odd ? odd[pick(world, COUNT_OF(odd))]
                  : world->now_ms - SKEW_MS + pick(world, 2 * SKEW_MS);
}

static void write_value(struct world *world, struct event *event, struct key *key)
{
    struct buf *body = &event->body, *value = &event->value;
    if (event->flaw == NOT_JSON) {
        buf_printf(value, "{\"n\":%d,", event->serial);
        return;
    }
    buf_printf(body, "{\"n\":%d,\"rev\":%" PRId64 "," FRAGILE, event->serial, ++key->rev);
    if (event->flaw == OVERSIZE)
        buf_printf(body, ",\"pad\":\"%*s\"", LARGEST_REQUEST_BYTES, "");
    if (world->kind != WITH_UNCHANGED) {
        buf_printf(value, "%s\r\n}", buf_text(body));
        buf_add(body, STR("  }"));
        return;
    }
    if (!event->is_partial)
        key->big = event->serial;
    buf_printf(value, "{\"before\":null,\"source\":{},\"op\":\"u\",\"after\":%s", buf_text(body));
    if (event->is_partial)
        buf_add(value, STR(",\"big\":\"__debezium_unavailable_value\"}}"));
    else
        buf_printf(value, ",\"big\":%d}}", key->big);
    buf_printf(body, ",\"big\":%d}", key->big);
}

void topic_produce(struct world *world)
{
    if (world->event_count == MOST_EVENTS || world->now_ms < world->silent_until_ms)
        return;
    int number = pick(world, chance(world, 400) ? 2 : world->key_count);
    struct key *key = &world->keys[number];
    struct partition *partition = &world->partitions[number % world->partition_count];
    struct event *event = &world->events[world->event_count];
    *event = (struct event){
        .previous = world->kind == BY_POSITION ? NULL : key->newest,
        .serial = world->event_count++,
        .key = number,
        .partition = number % world->partition_count,
    };
    event->offset = partition->high + (chance(world, 100) ? pick(world, 4) : 0);
    event->time_ms = record_time(world, partition);
    event->is_delete = world->kind != BY_POSITION && chance(world, world->weather.deletes);
    if (!event->is_delete && chance(world, world->weather.flaws))
        event->flaw = chance(world, 400) ? MENDABLE : (enum flaw)(UNMAPPABLE + pick(world, 4));
    const struct event *previous = event->previous;
    event->is_partial = world->kind == WITH_UNCHANGED && !event->is_delete && previous &&
                        !previous->is_delete && previous->flaw != NOT_JSON && chance(world, 500);
    event->lands = event->flaw <= MENDABLE && (!event->is_partial || previous->lands);
    if (!event->is_delete)
        write_value(world, event, key);
    pack_str(&event->headers, STR("serial"));
    pack_u32(&event->headers, sizeof(uint32_t));
    pack_u32(&event->headers, (uint32_t)event->serial);

    if (event->previous)
        event->previous->next = event;
    key->newest = partition->events[partition->count++] = event;
    partition->high = event->offset + 1 + chance(world, 50);
    trace(world, "produce n=%d %s at %s@%" PRId64 " time %" PRId64 " rev %" PRId64 " flaw %d%s%s",
          event->serial, buf_text(&key->bytes), partition->name, event->offset, event->time_ms,
          key->rev, (int)event->flaw, event->is_delete ? " delete" : "",
          event->is_partial ? " partial" : "");
}

/* Across partitions newer means later in record time, so the producers outwait their skew. */
static void order_by_time(struct world *world)
{
    world->silent_until_ms = world->now_ms + 2 * SKEW_MS + 1;
    for (int i = 0; i < world->partition_count; i++)
        world->partitions[i].needs_time = true;
}

void topic_add_partition(struct world *world)
{
    if (world->partition_count == MOST_PARTITIONS)
        return;
    trace(world, "a partition is added");
    world->grown = true;
    open_partition(world);
    order_by_time(world);
}

/* Deleting a topic deletes its commits too. */
void topic_rebuild(struct world *world)
{
    trace(world, "the topic is rebuilt");
    for (int i = 0; i < world->partition_count; i++) {
        struct partition *partition = &world->partitions[i];
        for (size_t j = 0; j < partition->count; j++)
            partition->events[j]->vanished = !partition->events[j]->durable;
        partition->count = partition->metadata.len = 0;
        partition->high = 0;
        partition->committed = -1;
        for (int j = 0; j < world->host_count; j++)
            world->hosts[j].readings[i].stale = true;
    }
    world->rereads = true;
    order_by_time(world);
}

struct record topic_record(const struct world *world, const struct event *event)
{
    return (struct record){
        .topic = STR("topic"),
        .partition = event->partition,
        .offset = event->offset,
        .time_ms = event->time_ms,
        .key = buf_str(&world->keys[event->key].bytes),
        .value = event->is_delete ? STR_ABSENT : buf_str(&event->value),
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
