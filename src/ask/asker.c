/*
 * A single ask notes only the IDs that it is about. A run of asks, as in a backlog, would read the
 * same records again and again that way, so it notes every ID once and then reads only what is new.
 */
#include <assert.h>

#include "ask/ask.h"
#include "ask/fold.h"
#include "ask/newest.h"
#include "ask/stretches.h"
#include "base/err.h"
#include "base/mem.h"
#include "outcome/fields.h"
#include "source/reader.h"

enum {
    WORTH_REMEMBERING = 4096,   /* offsets, or KiB */
    WORTH_FORGETTING = 1 << 16, /* IDs, when few of them are still asked about */
};

struct asker {
    const struct conf *conf;
    const struct conf_flow *flow;
    const struct source_type *source;
    const atomic_bool *stop;
    struct map *map;
    struct reader *reader;
    struct table lane_numbers; /* 1 + each, by its name */
    struct newest newest;
    struct range *noted; /* by lane, of which `newest` has every ID; NULL if it has only some */
    size_t noted_count;
    int64_t needed; /* how many offsets were noted when an ask last needed a quarter of them */
    uint64_t logs, breaks;
    uint64_t read_bytes; /* by the last ask */
};

/* One reading. */
struct pass {
    struct asker *asker;
    struct table wanted; /* by key: a question, or a `fold` */
    struct escrow_err *err;
};

/* A question whose ID has later changes that build on it. */
struct fold {
    struct fold *next; /* of the same ID */
    struct question *question;
    uint32_t lane;
    struct position last;
    struct folded folded;
    bool broken;
};

static void free_folded(struct folded *folded)
{
    buf_free(&folded->body);
    buf_free(&folded->unchanged);
}

void ask_free_answers(struct ask *ask)
{
    for (size_t i = 0; i < ask->count; i++) {
        if (ask->questions[i].folded)
            free_folded(ask->questions[i].folded);
        free(ask->questions[i].folded);
        ask->questions[i].folded = NULL;
        buf_free(&ask->questions[i].fields);
        if (ask->questions[i].event)
            free(ask->questions[i].event->concrete);
        free(ask->questions[i].event);
        ask->questions[i].event = NULL;
    }
}

struct asker *asker_new(const struct conf *conf, const struct conf_flow *flow,
                        const struct source_type *source, const atomic_bool *stop)
{
    struct asker *asker = mem_alloc(sizeof *asker);
    *asker = (struct asker){.conf = conf, .flow = flow, .source = source, .stop = stop};
    return asker;
}

static void forget(struct asker *asker)
{
    newest_clear(&asker->newest);
    free(asker->noted);
    asker->noted = NULL;
    asker->noted_count = 0;
}

void asker_rest(struct asker *asker)
{
    forget(asker);
    reader_close(&asker->reader);
    table_free(&asker->lane_numbers);
}

void asker_free(struct asker **asker)
{
    if (!*asker)
        return;
    asker_rest(*asker);
    map_close(&(*asker)->map);
    free(*asker);
    *asker = NULL;
}

static int refresh(struct asker *asker, struct escrow_err *err)
{
    if ((!asker->map && !(asker->map = map_open(asker->conf, asker->flow, err))) ||
        (!asker->reader && !(asker->reader = asker->source->open_reader(asker->flow, err))))
        return -1;
    struct reader *reader = asker->reader;
    reader->stop = asker->stop;
    if (reader_refresh(reader, err) < 0)
        return -1;
    for (size_t i = asker->lane_numbers.count; i < reader->count; i++)
        table_put(&asker->lane_numbers, hash_of(str_of(reader->lanes[i].name), 0),
                  (void *)(uintptr_t)(i + 1));
    return 0;
}

/* The reader's count for a lane that the source has no more. */
static uint32_t lane_named(const struct asker *asker, const char *name)
{
    uintptr_t place = (uintptr_t)table_get(&asker->lane_numbers, hash_of(str_of(name), 0));
    return (uint32_t)(place ? place - 1 : asker->reader->count);
}

/* Sets each lane's `from` to what the questions need. */
static int aim(struct asker *asker, const struct ask *ask, struct escrow_err *err)
{
    struct reader *reader = asker->reader;
    int64_t since_ms = INT64_MAX;
    for (size_t i = 0; i < ask->count; i++)
        since_ms = min_i64(since_ms, ask->questions[i].time_ms);
    if (since_ms > 0 && reader_narrow(reader, since_ms, -1, err) < 0)
        return -1;
    for (size_t i = 0; i < ask->count; i++) {
        struct question *question = &ask->questions[i];
        uint32_t number = lane_named(asker, question->lane);
        question->offset = -1;
        if (number == reader->count)
            continue;
        struct reader_lane *lane = &reader->lanes[number];
        if (!question->other_epoch)
            lane->from = max_i64(min_i64(lane->from, question->position.offset), lane->low);
    }
    return 0;
}

static int64_t offsets_to_read(const struct reader *reader)
{
    int64_t count = 0;
    for (size_t i = 0; i < reader->count; i++)
        count += min_i64(max_i64(reader->lanes[i].to - reader->lanes[i].from, 0), INT32_MAX);
    return count;
}

/* A replay's asks go back and forth. So what is noted stays until as much again has been added. */
static void forget_if_outdated(struct asker *asker, const struct ask *ask, int64_t wanted)
{
    const struct reader *reader = asker->reader;
    int64_t noted = 0;
    bool has_shrunk = false;
    for (size_t i = 0; i < asker->noted_count; i++) {
        has_shrunk |= reader->lanes[i].high < asker->noted[i].to;
        noted += asker->noted[i].to - asker->noted[i].from;
    }
    if (wanted >= noted / 4)
        asker->needed = max_i64(noted, wanted);
    if (!asker->noted || has_shrunk || ask->logs != asker->logs ||
        reader->breaks != asker->breaks ||
        (asker->newest.count > WORTH_FORGETTING && noted / 2 > asker->needed))
        forget(asker);
}

/* Turns each lane's `from` from what is needed into what must be read for every ID to be noted. */
static void aim_past_noted(struct asker *asker)
{
    struct reader *reader = asker->reader;
    bool goes_back = false;
    for (size_t i = 0; i < asker->noted_count; i++)
        goes_back |= reader->lanes[i].from < asker->noted[i].from;
    asker->noted = mem_resize(asker->noted, reader->count + 1, sizeof *asker->noted);
    for (size_t i = 0; i < reader->count; i++) {
        struct reader_lane *lane = &reader->lanes[i];
        struct range *noted = &asker->noted[i];
        /* As far back again, so that asks which go on backwards do not each read it all. */
        if (goes_back && i < asker->noted_count)
            lane->from = min_i64(lane->from, noted->from) - (noted->to - noted->from);
        if (goes_back || i >= asker->noted_count)
            noted->from = noted->to = max_i64(lane->from, lane->low);
        lane->from = max_i64(noted->to, lane->low);
    }
    asker->noted_count = reader->count;
    if (goes_back)
        newest_clear(&asker->newest);
}

static size_t decode(struct pass *pass, const struct record *record)
{
    struct asker *asker = pass->asker;
    return map_record_waiting(asker->map, record,
                              conf_cluster_of(asker->conf, asker->flow)->give_up_ms, pass->err);
}

/* In a flow that merges, each field of an ID has a last change too. Its tombstones go by no name.
 */
static struct hash field_key(struct hash key, struct hash name)
{
    struct hash both[] = {key, name};
    return hash_of((str){(const char *)both, sizeof both}, 0);
}

static bool note_fields(struct pass *pass, struct hash key, const struct position *position,
                        const struct mapped *mapped)
{
    struct newest *newest = &pass->asker->newest;
    struct field_walk walk = {0};
    bool good = !mapped->is_delete || newest_note(newest, field_key(key, (struct hash){0}),
                                                  position, false, 0, 0, pass->err);
    for (field_walk_start(&walk, mapped->verdict == ESCROW_KEEP ? mapped->body : STR_ABSENT);
         good && field_walk_next(&walk);)
        good = newest_note(newest, field_key(key, walk.hash), position, false, 0, 0, pass->err);
    field_walk_clear(&walk);
    return good;
}

static int note_record(void *arg, size_t lane, const struct record *record)
{
    struct pass *pass = arg;
    struct asker *asker = pass->asker;
    size_t count = decode(pass, record);
    uint64_t hash = 0;
    asker->read_bytes += record->value.len;
    for (size_t i = 0; i < count; i++) {
        struct mapped mapped;
        (asker->flow->merges ? map_change : map_name)(asker->map, i, &mapped);
        if (mapped_is_truncate(&mapped))
            truncates_note(&asker->newest.truncates, map_table(asker->map),
                           newest_position(lane, record, &mapped));
        if (!newest_counts(&mapped))
            continue;
        struct hash key = ask_key(asker->flow, mapped.index, mapped.id, mapped.routing);
        struct question *question = table_get(&pass->wanted, key);
        if (!asker->noted && !question)
            continue;
        struct position position = newest_position(lane, record, &mapped);
        hash = hash ? hash : record_hash(record);
        if (question && question->record_hash == hash &&
            question->offset != question->position.offset &&
            lane_named(asker, question->lane) == lane)
            question->offset = record->offset;
        if (!newest_note(&asker->newest, key, &position, mapped.unchanged.ptr,
                         map_table(asker->map), hash, pass->err) ||
            (asker->flow->merges && !note_fields(pass, key, &position, &mapped)))
            return -1;
    }
    if (asker->noted)
        asker->noted[lane].to = record->offset + 1;
    return count ? 0 : -1;
}

static int read_lanes(struct asker *asker, struct ask *ask, struct escrow_err *err)
{
    struct reader *reader = asker->reader;
    struct pass pass = {.asker = asker, .err = err};
    int64_t wanted = offsets_to_read(reader);
    bool is_long = wanted > WORTH_REMEMBERING || asker->read_bytes >> 10 > WORTH_REMEMBERING;
    forget_if_outdated(asker, ask, wanted);
    asker->logs = ask->logs;
    asker->breaks = reader->breaks;
    asker->read_bytes = 0;
    if (asker->noted || ask->more || (ask->follows && is_long))
        aim_past_noted(asker);
    for (size_t i = 0; i < ask->count; i++)
        if (!asker->noted || ask->questions[i].other_epoch)
            table_put(&pass.wanted, ask->questions[i].key, &ask->questions[i]);
    int result = reader_read(reader, note_record, &pass, err);
    table_free(&pass.wanted);
    return result ? -1 : 0;
}

static bool is_before_base(const struct position *position, const struct newest_entry *entry)
{
    return position->offset != entry->base_offset ? position->offset < entry->base_offset
                                                  : position->ordinal < entry->base_ordinal;
}

/* What its own lane says. `position` is set to where its record is now. */
static enum answer answer_in_lane(const struct question *question, const struct newest_entry *own,
                                  struct position *position)
{
    bool is_last = own && own->record_hash == (uint32_t)question->record_hash &&
                   own->last.ordinal == position->ordinal &&
                   (question->other_epoch || own->last.offset == position->offset);
    if (is_last) {
        *position = own->last;
        return ANSWER_NEWEST;
    }
    position->epoch = question->other_epoch;
    struct position met = {.offset = question->offset, .ordinal = position->ordinal};
    if (own && question->other_epoch &&
        (question->offset >= 0 ? is_before_base(&met, own)
                               : position_is_newer(&own->last, position, 0)))
        return own->has_whole ? ANSWER_SUPERSEDED : ANSWER_UNFOLDABLE;
    if (own && question->other_epoch && question->offset >= 0 &&
        question->offset < own->last.offset && newest_is_partial(own) && !position->is_delete &&
        position->field_version < 0) {
        position->offset = question->offset;
        return ANSWER_FOLDED;
    }
    if (own && !question->other_epoch && is_before_base(position, own))
        return own->has_whole || position->is_delete ? ANSWER_SUPERSEDED : ANSWER_UNFOLDABLE;
    if (own && !question->other_epoch && position_is_newer(&own->last, position, 0)) {
        /* With a version field, a change that came late is no part of what the last builds on. */
        bool is_late = own->last.offset < position->offset || !newest_is_partial(own);
        return is_late || position->is_delete ? ANSWER_SUPERSEDED : ANSWER_FOLDED;
    }
    return !question->other_epoch && position->offset < question->low ? ANSWER_TRIMMED
                                                                      : ANSWER_GONE;
}

/*
 * A write that is dated ahead may have been let go of, for a change that its own lane has replaced
 * since. If it has landed, it refuses this one anyway.
 */
static bool may_never_land(const struct newest_entry *other, const struct question *question,
                           int64_t now_ms)
{
    return !question->was_refused && !other->last.is_delete && other->has_whole &&
           other->last.field_version < 0 &&
           other->last.own_version >> RECORD_OFFSET_BITS > now_ms + FRESH_MS;
}

static bool is_set_later(const struct asker *asker, struct hash key, struct hash name,
                         const struct position *position)
{
    const struct newest_entry *entry =
        newest_in(&asker->newest, field_key(key, name), position->lane);
    return entry && position_is_newer(&entry->last, position, 0);
}

/* Later changes make a merge needless only field by field, unless one is a tombstone. */
static void answer_by_fields(const struct asker *asker, struct question *question,
                             struct position position)
{
    struct hash *names = (struct hash *)(void *)question->fields.ptr;
    size_t count = question->fields.len / sizeof *names, kept = 0;
    position.epoch = 0;
    if (question->answer == ANSWER_SUPERSEDED &&
        !is_set_later(asker, question->key, (struct hash){0}, &position))
        question->answer = ANSWER_PARTLY;
    for (size_t i = 0; question->answer == ANSWER_PARTLY && i < count; i++)
        if (is_set_later(asker, question->key, names[i], &position))
            names[kept++] = names[i];
    question->fields.len = kept * sizeof *names;
}

static void answer(const struct asker *asker, struct question *question, int64_t now_ms)
{
    const struct reader *reader = asker->reader;
    struct position position = question->position;
    position.lane = lane_named(asker, question->lane);
    const struct reader_lane *lane =
        position.lane < reader->count ? &reader->lanes[position.lane] : NULL;
    const struct newest_entry *own = newest_in(&asker->newest, question->key, position.lane);
    question->low = lane ? lane->low : 0;
    bool is_same_epoch = !question->other_epoch;
    /* A mirror may have the anchor at its old offset, and earlier records at others. */
    question->other_epoch |= question->offset >= 0 && question->offset != position.offset;
    question->top = max_i64(max_i64(own ? own->top : 0, question->top), position.own_version);
    question->answer = answer_in_lane(question, own, &position);
    if (asker->flow->merges && question->other_epoch && question->answer == ANSWER_SUPERSEDED) {
        position.offset = question->offset;
        question->answer = question->offset < 0 ? ANSWER_GONE : ANSWER_SUPERSEDED;
    }
    if (asker->flow->merges)
        answer_by_fields(asker, question, position);
    question->taken_over =
        lane && lane->committed.author == COMMIT_BY_ESCROW &&
        (!question->other_epoch || (is_same_epoch && position.offset >= question->read)) &&
        (lane->committed.log == question->log || !question->owner) &&
        lane->committed.owner != question->owner && position.offset < lane->committed.taken_below &&
        position.offset >= lane->low;
    question->offset = position.offset;
    question->partials_below = own && own->had_partial ? own->last.offset + 1 : 0;
    question->version_elsewhere = -1;
    if (question->deleted_in &&
        newest_in(&asker->newest, question->key, lane_named(asker, question->deleted_in)))
        question->deleted_in = NULL;
    size_t at = 0;
    for (const struct newest_entry *each; (each = newest_next(&asker->newest, question->key, &at));)
        if (each != own && !each->last.is_delete)
            question->version_elsewhere = max_i64(
                question->version_elsewhere,
                asker->flow->version_field ? each->last.field_version : each->last.own_version);
    position.field_before = own ? own->last.field_before : 0;
    /* Without its record, nothing says whose table was truncated. */
    if (!position.is_delete &&
        truncates_after(&asker->newest.truncates, own ? &own->table : NULL, position))
        question->answer = own ? ANSWER_SUPERSEDED : ANSWER_GONE;
    if (question->answer == ANSWER_SUPERSEDED)
        return;
    at = 0;
    for (const struct newest_entry *each; (asker->flow->by_offset || asker->flow->merges) &&
                                          (each = newest_next(&asker->newest, question->key, &at));)
        if (each != own) {
            question->answer = ANSWER_SPANS;
            return;
        }
    if (question->answer == ANSWER_FOLDED) {
        question->position.offset = position.offset;
        position = own->last;
    }
    const struct newest_entry *other =
        newest_elsewhere(&asker->newest, question->key, &position, question->top);
    if (other && !may_never_land(other, question, now_ms))
        question->answer = other->has_whole ? ANSWER_SUPERSEDED : ANSWER_UNFOLDABLE;
}

static void fold_change(struct fold *fold, const struct position *position,
                        const struct mapped *mapped)
{
    struct folded *folded = &fold->folded;
    const struct position *first = &fold->question->position;
    bool is_first = position->offset == first->offset && position->ordinal == first->ordinal;
    bool follows = folded->body.len && !position_is_newer(position, &fold->last, 0) &&
                   position->field_version >= folded->field_version;
    if ((!is_first && !follows) || mapped->is_delete)
        return;
    fold->broken |= mapped->verdict != ESCROW_KEEP;
    struct buf body = {0};
    bool is_whole = !mapped->unchanged.ptr;
    if (is_first || is_whole)
        buf_add(&body, mapped->body);
    else /* Without a list of the columns, only a whole row is sure to have them all. */
        is_whole = fold_row(mapped->body, mapped->unchanged, buf_str(&folded->body), &body) &&
                   (escrow_kind_of(mapped->unchanged) == ESCROW_ARRAY || !folded->unchanged.len);
    free_folded(folded);
    *folded = (struct folded){position->offset, position->own_version, position->field_version,
                              position->ordinal, .body = body};
    if (!is_whole)
        buf_add(&folded->unchanged, mapped->unchanged);
}

static int fold_record(void *arg, size_t lane, const struct record *record)
{
    struct pass *pass = arg;
    struct map *map = pass->asker->map;
    size_t count = decode(pass, record);
    for (size_t i = 0; i < count; i++) {
        struct mapped mapped;
        map_name(map, i, &mapped);
        struct fold *fold = newest_counts(&mapped)
                                ? table_get(&pass->wanted, ask_key(pass->asker->flow, mapped.index,
                                                                   mapped.id, mapped.routing))
                                : NULL;
        if (fold)
            map_change(map, i, &mapped);
        struct position position = newest_position(lane, record, &mapped);
        for (; fold; fold = fold->next)
            if (fold->lane == lane)
                fold_change(fold, &position, &mapped);
    }
    return count ? 0 : -1;
}

static void finish_fold(struct fold *fold)
{
    struct folded *folded = &fold->folded;
    if (fold->broken || !folded->body.len || folded->offset != fold->last.offset) {
        fold->question->answer = ANSWER_UNFOLDABLE;
        free_folded(folded);
        return;
    }
    fold->question->folded = mem_alloc(sizeof *folded);
    *fold->question->folded = *folded;
}

/* Reads the bodies of the changes that build on those asked about. */
static int fold_all(struct asker *asker, struct ask *ask, struct escrow_err *err)
{
    struct reader *reader = asker->reader;
    struct pass pass = {.asker = asker, .err = err};
    size_t count = 0;
    for (size_t i = 0; i < ask->count; i++)
        count += ask->questions[i].answer == ANSWER_FOLDED;
    if (!count)
        return 0;
    struct fold *folds = mem_zalloc(count, sizeof *folds), *fold = folds;
    for (size_t i = 0; i < reader->count; i++) {
        reader->lanes[i].from = INT64_MAX;
        reader->lanes[i].to = 0;
    }
    for (struct question *question = ask->questions; fold < folds + count; question++) {
        if (question->answer != ANSWER_FOLDED)
            continue;
        uint32_t number = lane_named(asker, question->lane);
        struct reader_lane *lane = &reader->lanes[number];
        *fold = (struct fold){table_get(&pass.wanted, question->key), question, number,
                              .last = newest_in(&asker->newest, question->key, number)->last};
        lane->from = max_i64(min_i64(lane->from, question->position.offset), lane->low);
        lane->to = max_i64(lane->to, fold->last.offset + 1);
        table_put(&pass.wanted, question->key, fold++);
    }
    int result = reader_read(reader, fold_record, &pass, err);
    for (size_t i = 0; i < count; i++)
        finish_fold(&folds[i]);
    table_free(&pass.wanted);
    free(folds);
    return result ? -1 : 0;
}

/* It only saves work, so what it has marked before a failure will do. */
static int look_ahead(struct asker *asker, struct ask *ask, struct escrow_err *err)
{
    if (refresh(asker, err) < 0 ||
        stretches_mark(ask, asker->reader, asker->map,
                       conf_cluster_of(asker->conf, asker->flow)->give_up_ms, err) < 0)
        asker_rest(asker);
    return 0;
}

int asker_answer(struct asker *asker, struct ask *ask, struct escrow_err *err)
{
    if (ask->stretch_count)
        return look_ahead(asker, ask, err);
    assert(ask->count > 0);
    if (refresh(asker, err) < 0 || aim(asker, ask, err) < 0 || read_lanes(asker, ask, err) < 0) {
        asker_rest(asker);
        return -1;
    }
    for (size_t i = 0; i < ask->count; i++)
        answer(asker, &ask->questions[i], ask->now_ms);
    int result = fold_all(asker, ask, err);
    if (result < 0)
        ask_free_answers(ask);
    if (!asker->noted)
        forget(asker);
    return result;
}
