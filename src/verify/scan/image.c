#include "verify/scan/image.h"

#include <stdio.h>

#include "base/err.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/meter.h"
#include "verify/proof/proof.h"

enum {
    LAYOUT = 2 /* of the entries */
};

/* By which a later run knows the topic again. */
struct landmark {
    int64_t offset;
    uint64_t hash;
    bool set;
};

struct image {
    struct compare *compare;
    struct check *check;
    struct spool *last, *next;
    json_t *summary; /* the last one's */
    json_t *settings;
    struct landmark *landmarks; /* by lane */
    uint32_t lane_count;
    struct buf scratch;
    struct proof **proofs; /* by target, while the index is read; NULL for one that is scanned */
    bool is_scanned; /* the cluster does not tell enough for a proof, now or in the next run */
    bool mismatch;   /* the topic is not the one that was read before */
};

static bool reads_kafka(const struct image *image)
{
    return image->check->flow && image->check->flow->kafka;
}

/* All that decides what the two sides hold, as a hash, since some of it is secret. */
static json_t *settings_of(const struct check *check)
{
    const struct verify_options *options = check->options;
    const struct conf_flow *flow = check->flow;
    struct buf text = {0};
    const char *texts[] = {check->against, options->index, options->query.sql,
                           options->query.version_field, options->content ? "content" : NULL};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        pack_str(&text, str_of(texts[i]));
    for (size_t i = 0; i < options->ignored.count; i++)
        pack_str(&text, str_of(options->ignored.items[i]));
    pack_u32(&text, LAYOUT);
    if (flow) {
        pack_u64(&text, map_fingerprint(check->reread.map));
        pack_str(&text, str_of(flow->kafka ? flow->kafka->brokers : NULL));
    }
    json_t *settings = json_integer((json_int_t)hash_of(buf_str(&text), 0).lo);
    buf_free(&text);
    return settings;
}

/* Entries name targets and lanes by number, so this run must give them the same ones. */
static int adopt_numbers(struct image *image, struct escrow_err *err)
{
    struct check *check = image->check;
    size_t i;
    const json_t *item;
    json_array_foreach(json_object_get(image->summary, "targets"), i, item)
    {
        uint32_t number;
        str name = str_of(json_string_value(json_object_get(item, "name")));
        if (check_target(check, name, &number, err) < 0)
            return -1;
        if (number != i)
            return 0;
    }
    json_array_foreach(json_object_get(image->summary, "lanes"), i, item)
    {
        if (reread_lane(&check->reread, str_of(json_string_value(json_object_get(item, "name")))) !=
            i)
            return 0;
    }
    return 1;
}

struct image *image_open(struct compare *compare, const char *path, struct escrow_err *err)
{
    struct image *image = mem_zalloc(1, sizeof *image);
    image->compare = compare;
    image->check = compare->check;
    image->settings = settings_of(compare->check);
    image->last = spool_load(path, &image->summary);
    int usable =
        image->last && json_equal(image->settings, json_object_get(image->summary, "settings"));
    if (usable)
        usable = adopt_numbers(image, err);
    if (usable == 0) {
        spool_free(&image->last);
        log_info("no earlier incremental run had these settings, so this one reads everything");
    }
    if (usable < 0 || !(image->next = spool_draft(path, err)))
        image_free(&image);
    return image;
}

void image_free(struct image **image)
{
    struct image *self = *image;
    if (!self)
        return;
    spool_free(&self->last);
    spool_free(&self->next);
    json_decref(self->summary);
    json_decref(self->settings);
    free(self->landmarks);
    buf_free(&self->scratch);
    free(self);
    *image = NULL;
}

int image_add(struct image *image, enum join_side side, const struct join_entry *entry,
              struct escrow_err *err)
{
    if (side == JOIN_LEFT && !reads_kafka(image))
        return 0;
    image->scratch.len = 0;
    buf_add_char(&image->scratch, (char)side);
    pack_str(&image->scratch, entry->key);
    pack_u64(&image->scratch, (uint64_t)entry->version);
    buf_add(&image->scratch, entry->extra);
    return spool_add(image->next, buf_str(&image->scratch), err);
}

/* The next entry of that side in the last image: 1, 0 or -1. */
static int next_entry(struct image *image, enum join_side side, uint64_t *at,
                      struct join_entry *entry, struct escrow_err *err)
{
    str bytes;
    int result;
    while ((result = spool_next(image->last, at, &bytes, err)) > 0) {
        if (!bytes.len || bytes.ptr[0] != (char)side)
            continue;
        struct unpack in = {.rest = str_after(bytes, 1)};
        entry->key = unpack_str(&in);
        entry->version = (int64_t)unpack_u64(&in);
        entry->extra = in.rest;
        return meter_step(err) < 0 ? -1 : 1;
    }
    return result;
}

static struct landmark *landmark_of(struct image *image, uint32_t lane)
{
    if (lane >= image->lane_count) {
        image->landmarks = mem_resize(image->landmarks, lane + 1, sizeof *image->landmarks);
        while (image->lane_count <= lane)
            image->landmarks[image->lane_count++] = (struct landmark){0};
    }
    return &image->landmarks[lane];
}

void image_note(struct image *image, const struct reread_change *change)
{
    *landmark_of(image, change->view.lane) =
        (struct landmark){change->view.offset, record_hash(change->record), true};
}

static int meet_landmark(void *arg, const struct reread_change *change)
{
    struct image *image = arg;
    const struct landmark *landmark = landmark_of(image, change->view.lane);
    image->mismatch |=
        change->view.offset == landmark->offset && record_hash(change->record) != landmark->hash;
    return 0;
}

static int check_landmarks(struct image *image, struct escrow_err *err)
{
    struct reread *reread = &image->check->reread;
    size_t i;
    json_t *item;
    json_array_foreach(json_object_get(image->summary, "lanes"), i, item)
    {
        json_int_t offset, hash;
        /* A broker that crashes may bring back records that were deleted before the last run. */
        image->mismatch |= reread->lanes[i].low < json_integer_value(json_object_get(item, "low"));
        if (json_unpack(item, "{sIsI}", "offset", &offset, "hash", &hash) < 0)
            continue;
        const struct reread_lane *lane = &reread->lanes[i];
        image->mismatch |= !lane->topic || offset >= lane->high || offset + 1 < lane->low;
        *landmark_of(image, (uint32_t)i) = (struct landmark){offset, (uint64_t)hash, true};
        reread_plan(reread, (uint32_t)i, offset, offset + 1);
    }
    return reread_read(reread, "reading the topic", meet_landmark, image, err);
}

static void load_truncates(struct image *image)
{
    size_t i;
    json_t *item;
    json_int_t table, lane, offset, version;
    json_array_foreach(json_object_get(image->summary, "truncates"), i,
                       item) if (json_unpack(item, "[IIII]", &table, &lane, &offset, &version) == 0)
        truncates_note(
            &image->check->reread.truncates, (uint32_t)table,
            (struct position){.lane = (uint32_t)lane, .offset = offset, .own_version = version});
}

static json_t *truncates_to_json(const struct truncates *truncates)
{
    json_t *list = json_array();
    for (size_t i = 0; i < truncates->count; i++) {
        const struct position *position = &truncates->items[i].position;
        json_array_append_new(list,
                              json_pack("[IIII]", (json_int_t)truncates->items[i].table,
                                        (json_int_t)position->lane, (json_int_t)position->offset,
                                        (json_int_t)position->own_version));
    }
    return list;
}

int image_reuse_source(struct image *image, struct escrow_err *err)
{
    struct reread *reread = &image->check->reread;
    if (!image->last || !reads_kafka(image))
        return 0;
    /* Where the daemon has missed records, the last run may have too. */
    image->mismatch = image->check->doubts & ~doubt_bit(DOUBT_FUTURE);
    /* A tombstone may have come and expired since. */
    image->mismatch |=
        image->check->began_ms - json_integer_value(json_object_get(image->summary, "began_ms")) >=
        reread->reader->ops->keeps_deletes_ms(reread->reader);
    if (!image->mismatch && check_landmarks(image, err))
        return -1;
    for (uint32_t i = 0; i < reread->lane_count; i++) {
        struct landmark *landmark = landmark_of(image, i);
        landmark->set &= !image->mismatch;
        reread->lanes[i].known_offset = landmark->set ? landmark->offset : -1;
    }
    if (image->mismatch) {
        log_info("the topic does not go on from the last run, so all of it is read");
        return 0;
    }
    load_truncates(image);
    meter_phase("loading the last run", 0);
    struct join_entry entry;
    int result;
    for (uint64_t at = 0; (result = next_entry(image, JOIN_LEFT, &at, &entry, err)) > 0;)
        if (join_add(image->compare->join, JOIN_LEFT, &entry, err) < 0)
            return -1;
    return result;
}

int image_learn_histories(struct image *image, struct escrow_err *err)
{
    struct check *check = image->check;
    for (uint32_t i = 0; i < check->target_count; i++)
        for (size_t c = 0; c < check->targets[i]->count; c++) {
            struct concrete *concrete = &check->targets[i]->concretes[c];
            int result = survey_learn_history(&check->search, concrete, err);
            if (result < 0)
                return -1;
            if (result == 0 && !image->is_scanned)
                log_info("the index is scanned whole: %s", err->text);
            image->is_scanned |= result == 0;
        }
    return 0;
}

/* Each shard in turn, of each concrete index in turn: [history, checkpoint]. */
static json_t *shards_of(const struct survey *survey)
{
    json_t *shards = json_array();
    for (size_t c = 0; c < survey->count; c++)
        for (uint32_t s = 0; s < survey->concretes[c].route.shards; s++) {
            const struct shard_history *history = &survey->concretes[c].history[s];
            json_array_append_new(shards,
                                  json_pack("[sI]", history->id, (json_int_t)history->checkpoint));
        }
    return shards;
}

/* One proof for each shard, `most_shards` to a concrete index. False if a history has changed. */
static bool start_proofs(const struct survey *survey, const json_t *shards, struct proof *proofs)
{
    size_t at = 0;
    for (size_t c = 0; c < survey->count; c++)
        for (uint32_t s = 0; s < survey->concretes[c].route.shards; s++) {
            const char *id;
            json_int_t checkpoint;
            if (json_unpack(json_array_get(shards, at++), "[sI]", &id, &checkpoint) < 0 ||
                strcmp(id, survey->concretes[c].history[s].id) != 0)
                return false;
            struct proof *proof = &proofs[c * survey->most_shards + s];
            proof_init(proof, survey, c, s);
            proof->settled = proof->accounted = checkpoint;
        }
    return at == json_array_size(shards);
}

static size_t proof_count(const struct image *image, uint32_t target)
{
    const struct survey *survey = image->check->targets[target];
    return image->proofs[target] ? survey->count * survey->most_shards : 0;
}

static void drop_proofs(struct image *image, uint32_t target)
{
    for (size_t i = 0; i < proof_count(image, target); i++)
        proof_clear(&image->proofs[target][i]);
    free(image->proofs[target]);
    image->proofs[target] = NULL;
}

static void give_up_on(struct image *image, uint32_t target)
{
    log_info("%s has another history than in the last run, so it is scanned",
             image->check->targets[target]->name);
    drop_proofs(image, target);
}

/* Claims the last run's documents, or stores those that are not stale. */
static int walk(struct image *image, bool claiming, struct escrow_err *err)
{
    meter_phase("loading the last run", 0);
    struct join_entry entry;
    int result;
    for (uint64_t at = 0; (result = next_entry(image, JOIN_RIGHT, &at, &entry, err)) > 0;) {
        str id;
        uint32_t target = compare_split_key(entry.key, &id);
        if (target >= image->check->target_count || !image->proofs[target])
            continue;
        const struct survey *survey = image->check->targets[target];
        struct view view;
        view_unpack(&entry, &view);
        struct proof *proof =
            view.concrete < survey->count &&
                    view.shard < survey->concretes[view.concrete].route.shards
                ? &image->proofs[target][view.concrete * survey->most_shards + view.shard]
                : NULL;
        if (!proof || (claiming && !proof_claim(proof, view.seq_no, view.term)))
            give_up_on(image, target);
        else if (!claiming && !proof_is_stale(proof, view.seq_no) &&
                 compare_store(image->compare, &entry, err) < 0)
            return -1;
    }
    return result;
}

static int prove(struct image *image, struct scroll *scroll, struct escrow_err *err)
{
    struct check *check = image->check;
    if (walk(image, true, err) < 0)
        return -1;
    size_t count = 0;
    for (uint32_t target = 0; target < check->target_count; target++)
        count += proof_count(image, target);
    struct proof **all = mem_zalloc(count, sizeof *all);
    size_t *tags = mem_zalloc(count, sizeof *tags);
    count = 0;
    for (uint32_t target = 0; target < check->target_count; target++)
        for (size_t i = 0; i < proof_count(image, target); i++) {
            all[count] = &image->proofs[target][i];
            tags[count] = compare_tag(target, all[count]->shard);
            count += all[count]->survey != NULL;
        }
    int result = proof_check_all(all, count, &check->search, err);
    for (size_t i = 0; i < count && !result; i++)
        proof_fetch(all[i], scroll, tags[i]);
    free(all);
    free(tags);
    return result < 0 ? -1 : walk(image, false, err);
}

int image_reuse_index(struct image *image, bool refreshed, struct scroll *scroll, bool *reused_out,
                      struct escrow_err *err)
{
    const struct check *check = image->check;
    image->is_scanned |= !refreshed;
    if (!image->last || image->is_scanned)
        return 0;
    image->proofs = mem_zalloc(check->target_count, sizeof *image->proofs);
    for (uint32_t target = 0; target < check->target_count; target++) {
        const struct survey *survey = check->targets[target];
        const json_t *last = json_array_get(json_object_get(image->summary, "targets"), target);
        if (!last || survey->filtered)
            continue;
        image->proofs[target] =
            mem_zalloc(survey->count * survey->most_shards, sizeof(struct proof));
        if (!start_proofs(survey, json_object_get(last, "shards"), image->proofs[target]))
            give_up_on(image, target);
    }
    int result = prove(image, scroll, err);
    for (uint32_t target = 0; target < check->target_count; target++) {
        reused_out[target] = image->proofs[target];
        drop_proofs(image, target);
    }
    free(image->proofs);
    image->proofs = NULL;
    return result;
}

int image_keep(struct image *image, struct escrow_err *err)
{
    const struct check *check = image->check;
    json_t *targets = json_array(), *lanes = json_array();
    for (uint32_t i = 0; i < check->target_count; i++)
        json_array_append_new(
            targets, json_pack("{ssso}", "name", check->targets[i]->name, "shards",
                               image->is_scanned ? json_array() : shards_of(check->targets[i])));
    for (uint32_t i = 0; reads_kafka(image) && i < check->reread.lane_count; i++) {
        const struct landmark *mark = landmark_of(image, i);
        json_t *lane = mark->set ? json_pack("{sIsI}", "offset", (json_int_t)mark->offset, "hash",
                                             (json_int_t)mark->hash)
                                 : json_object();
        json_object_set_new(lane, "name", json_string(check->reread.lanes[i].name));
        json_object_set_new(lane, "low", json_integer(check->reread.lanes[i].low));
        json_array_append_new(lanes, lane);
    }
    json_t *summary =
        json_pack("{sOsososo}", "settings", image->settings, "targets", targets, "lanes", lanes,
                  "truncates", truncates_to_json(&check->reread.truncates));
    json_object_set_new(summary, "began_ms", json_integer(check->began_ms));
    /* Records that could not be read must count in the next run too. */
    if (check->tally.unchecked[BLIND_UNREADABLE])
        json_object_del(summary, "settings");
    int result = spool_keep(image->next, summary, err);
    json_decref(summary);
    return result;
}
