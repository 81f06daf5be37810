#include "companion/shipper.h"

#include <pthread.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/task.h"
#include "flow/watch/watch.h"
#include "source/reader.h"

enum {
    NAP_MS = 25,
    ASK_EVERY_MS = 250,
    RELIST_EVERY_MS = 15000 /* for new partitions and topics */
};

struct shipper {
    struct engine_part part;
    struct flow *flow;
    const char *flow_name;
    struct conf_kafka kafka; /* the flow's, with the shipper's group */
    struct conf_flow source; /* the flow, with that */
    struct task *task;
    struct log_limit complaints;
    pthread_mutex_t lock; /* for the rest */
    struct buf latest;    /* of watch_offsets, which own their names */
};

static void forget(struct buf *list)
{
    struct watch_offsets *offsets = (struct watch_offsets *)(void *)list->ptr;
    for (size_t i = 0; i < list->len / sizeof *offsets; i++)
        free((char *)offsets[i].lane);
    list->len = 0;
}

static void publish(struct shipper *shipper, struct reader *reader, int64_t asked_ms)
{
    const struct reader_lane *partitions = reader->lanes;
    int64_t answered_ms = clock_now_ms();
    pthread_mutex_lock(&shipper->lock);
    forget(&shipper->latest);
    for (size_t i = 0; i < reader->count; i++) {
        struct watch_offsets offsets = {
            .lane = mem_text(str_of(partitions[i].name)),
            .asked_ms = asked_ms,
            .answered_ms = answered_ms,
            .committed = partitions[i].committed.offset,
            .low = partitions[i].low,
            .high = partitions[i].high,
        };
        buf_add(&shipper->latest, (str){(const char *)&offsets, sizeof offsets});
    }
    pthread_mutex_unlock(&shipper->lock);
}

/* Follows the partitions that there are now for a while, and is then called again. */
static int follow(void *arg, const atomic_bool *stop, struct escrow_err *err)
{
    struct shipper *shipper = arg;
    int64_t asked_ms = clock_now_ms(), until_ms = asked_ms + RELIST_EVERY_MS;
    struct reader *reader = reader_open(&shipper->source, err);
    int result = reader ? 0 : -1;
    while (result == 0) {
        publish(shipper, reader, asked_ms);
        while (!*stop && clock_now_ms() < asked_ms + ASK_EVERY_MS)
            usleep(NAP_MS * 1000);
        asked_ms = clock_now_ms();
        if (*stop || asked_ms >= until_ms)
            break;
        result = reader_refresh(reader, err);
    }
    reader_close(&reader);
    if (result < 0)
        log_limited(&shipper->complaints, "flow %s: cannot tell how far group %s has come: %s",
                    shipper->flow_name, shipper->kafka.group, err->text);
    return TASK_AGAIN;
}

static int64_t step(struct engine_part *part, int64_t now_ms)
{
    struct shipper *shipper = (struct shipper *)part;
    (void)now_ms;
    pthread_mutex_lock(&shipper->lock);
    struct watch_offsets *offsets = (struct watch_offsets *)(void *)shipper->latest.ptr;
    for (size_t i = 0; i < shipper->latest.len / sizeof *offsets; i++)
        watch_note_offsets(flow_watch(shipper->flow), &offsets[i]);
    forget(&shipper->latest);
    pthread_mutex_unlock(&shipper->lock);
    return CLOCK_NEVER;
}

static void close_shipper(struct engine_part *part)
{
    struct shipper *shipper = (struct shipper *)part;
    task_free(&shipper->task);
    forget(&shipper->latest);
    buf_free(&shipper->latest);
    free(shipper);
}

void shipper_attach(struct engine *engine, const struct conf_flow *flow)
{
    struct shipper *shipper = mem_alloc(sizeof *shipper);
    *shipper = (struct shipper){
        .part = {.fd = -1, .step = step, .close = close_shipper},
        .flow = engine_flow(engine, flow->name),
        .flow_name = flow->name,
        .kafka = *flow->kafka,
        .source = *flow,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    shipper->kafka.group = flow->watch->group;
    shipper->source.kafka = &shipper->kafka;
    shipper->task = task_start(follow, shipper);
    engine_attach(engine, &shipper->part);
}
