#include "verify/scan/compare.h"

#include "base/err.h"
#include "base/mem.h"
#include "base/meter.h"
#include "verify/against/witness.h"
#include "verify/repair.h"
#include "verify/scan/image.h"
#include "verify/suspect/copies.h"

enum {
    IDS_A_SEARCH = 1000,
    WHOLE_PAGE = 2000
};

void compare_init(struct compare *compare, struct check *check)
{
    *compare =
        (struct compare){.check = check, .join = join_new((size_t)check->options->memory_bytes)};
}

void compare_clear(struct compare *compare)
{
    join_free(&compare->join);
    image_free(&compare->image);
    for (size_t i = 0; i < COUNT_OF(compare->sides); i++) {
        buf_free(&compare->sides[i].key);
        buf_free(&compare->sides[i].extra);
    }
}

static struct join_entry entry_of(struct compare_side *side, uint32_t target, str id,
                                  const struct view *view)
{
    side->key.len = 0;
    pack_u32(&side->key, target);
    buf_add(&side->key, id);
    struct join_entry entry = {.key = buf_str(&side->key)};
    view_pack(view, &side->extra, &entry);
    return entry;
}

uint32_t compare_split_key(str key, str *id_out)
{
    struct unpack in = {.rest = key};
    uint32_t target = unpack_u32(&in);
    *id_out = in.rest;
    return target;
}

int compare_want(struct compare *compare, uint32_t target, str id, const struct view *view,
                 struct escrow_err *err)
{
    if (compare->check->only && !ids_has(compare->check->only, id))
        return 0;
    struct join_entry entry = entry_of(&compare->sides[JOIN_LEFT], target, id, view);
    return join_add(compare->join, JOIN_LEFT, &entry, err);
}

int compare_store(struct compare *compare, const struct join_entry *entry, struct escrow_err *err)
{
    if (compare->image && image_add(compare->image, JOIN_RIGHT, entry, err) < 0)
        return -1;
    return join_add(compare->join, JOIN_RIGHT, entry, err);
}

static int take_hit(void *arg, const struct hit *hit, size_t tag)
{
    struct compare *compare = arg;
    struct check *check = compare->check;
    uint32_t target = (uint32_t)(tag >> 16);
    check->tally.fetched++;
    if (check->only && !ids_has(check->only, hit->id))
        return meter_read(compare->err);
    struct view view = check_view_of_hit(check, target, hit);
    view.shard = tag & 0xffff;
    if (!check->flow)
        view.routing = STR_ABSENT;
    struct join_entry entry = entry_of(&compare->sides[JOIN_RIGHT], target, hit->id, &view);
    return compare_store(compare, &entry, compare->err) < 0 ? -1 : meter_read(compare->err);
}

static int add_shards(struct compare *compare, uint32_t target, struct scroll *scroll,
                      uint64_t *total, struct escrow_err *err)
{
    struct check *check = compare->check;
    const struct survey *survey = check->targets[target];
    str query = check->filter.len ? buf_str(&check->filter) : STR("{\"match_all\":{}}");
    struct page page;
    if (search_count(&check->search, survey->name, -1, query, NULL, &page, err) < 0)
        return -1;
    *total += (uint64_t)page.total;
    /* An alias's routing may leave some shards out. */
    bool at_once = survey->filtered || survey->hides_shards;
    for (uint32_t shard = 0; shard < (at_once ? 1 : survey->most_shards); shard++)
        scroll_add(scroll, &(struct scroll_part){survey->name, at_once ? -1 : (int)shard, query,
                                                 survey->window, compare_tag(target, shard)});
    return 0;
}

static int scan(struct compare *compare, struct escrow_err *err)
{
    struct check *check = compare->check;
    bool refreshed, several = false;
    if ((compare->image && image_learn_histories(compare->image, err) < 0) ||
        check_refresh(check, &refreshed, err) < 0)
        return -1;
    bool stamps = compare->stamps || compare->image;
    for (uint32_t i = 0; i < check->target_count; i++) {
        several |= check->targets[i]->count > 1;
        stamps &= survey_has_seq_nos(check->targets[i]);
    }
    bool whole = compare->source && strcmp(compare->source, "true") == 0;
    struct scroll *scroll = scroll_new(
        &check->search,
        &(struct scroll_options){stamps, stamps && several, compare->source, take_hit, compare,
                                 whole ? (int)check_documents_at_once(check, WHOLE_PAGE) : 0});
    uint64_t total = 0;
    bool *reused = mem_zalloc(check->target_count, sizeof *reused);
    int result =
        compare->image ? image_reuse_index(compare->image, refreshed, scroll, reused, err) : 0;
    for (uint32_t i = 0; i < check->target_count && !result; i++)
        if (!reused[i] && check->targets[i]->count)
            result = add_shards(compare, i, scroll, &total, err);
    free(reused);
    meter_phase("reading the index", total);
    if (!result)
        result = scroll_run(scroll, err);
    scroll_free(&scroll);
    return result;
}

/* Nothing agrees with this, so the ID is looked up as a suspect. */
static int add_unseen(struct compare *compare, uint32_t target, str id)
{
    struct join_entry entry =
        entry_of(&compare->sides[JOIN_RIGHT], target, id, &(struct view){.flags = VIEW_UNKNOWN});
    return join_add(compare->join, JOIN_RIGHT, &entry, compare->err);
}

static int take_listed(void *arg, const struct hit *hit, size_t tag)
{
    return add_unseen(arg, (uint32_t)tag, hit->id);
}

/* Of many targets few have an ID, and a search tells which. */
static int search_listed(struct compare *compare)
{
    struct check *check = compare->check;
    struct scroll *scroll =
        scroll_new(&check->search, &(struct scroll_options){.visit = take_listed, .arg = compare});
    struct buf query = {0};
    int result = 0;
    meter_phase("looking up", 0);
    for (size_t at = 0, count; at < check->only->count && !result; at += count) {
        count = check->only->count - at < IDS_A_SEARCH ? check->only->count - at : IDS_A_SEARCH;
        query.len = 0;
        search_add_ids(check->only->items + at, count, &query);
        for (uint32_t i = 0; i < check->target_count; i++)
            if (check->targets[i]->count)
                scroll_add(scroll,
                           &(struct scroll_part){check->targets[i]->name, -1, buf_str(&query),
                                                 check->targets[i]->window, i});
        result = scroll_run(scroll, compare->err);
    }
    buf_free(&query);
    scroll_free(&scroll);
    return result;
}

/* Looking for each ID in each target can cost more than reading them all. */
static bool scan_is_cheaper(const struct compare *compare)
{
    const struct check *check = compare->check;
    struct ledger_stats stats = {0};
    if (check->ledger)
        ledger_stats(check->ledger, &stats);
    uint64_t documents = stats.ids + check->reread.records_read;
    return !check->options->method && !compare->source && documents &&
           documents < check->only->count * check->target_count;
}

int compare_read_index(struct compare *compare, struct escrow_err *err)
{
    struct check *check = compare->check;
    compare->err = err;
    /* Each ID that has changed since then is looked up as a suspect. */
    if (check->options->since_ms >= 0 && !check->only)
        return 0;
    if (!check->only || check->options->method == VERIFY_METHOD_SCAN)
        return scan(compare, err);
    /* An ID that is to be sent may be for a target that neither has it nor is known to want it. */
    bool searchable = false;
    if (check->target_count > 1 && !repair_sends_all(check) &&
        check_refresh(check, &searchable, err) < 0)
        return -1;
    if (searchable)
        return scan_is_cheaper(compare) ? scan(compare, err) : search_listed(compare);
    for (uint32_t target = 0; target < check->target_count; target++)
        for (size_t i = 0; i < check->only->count; i++)
            if (add_unseen(compare, target, check->only->items[i]) < 0)
                return -1;
    return 0;
}

/* Events are never extra: another shipper's may have any ID, and even one of escrow's form. */
static bool passes_over(struct check *check, str id, const struct view *stored)
{
    int32_t partition;
    int64_t offset;
    if (check->options->since_ms >= 0)
        return true;
    if (!(stored->flags & VIEW_UNKNOWN) && check->witness == &witness_source &&
        !conf_flow_keyed(check->flow)) {
        if (check->flow->kafka && !check->options->incremental &&
            map_is_position_id(check->reread.map, id, &partition, &offset))
            check->tally.unchecked[BLIND_EXPIRED] +=
                reread_has_trimmed(&check->reread, partition, offset);
        return true;
    }
    return !(stored->flags & VIEW_UNKNOWN) && check_is_strangers(check, id);
}

/* What the records after it have done to the wanted change. */
static void follow_up(const struct check *check, struct view *wanted)
{
    const struct truncates *truncates = &check->reread.truncates;
    if (wanted->flags & VIEW_BY_FIELD && wanted->flags & VIEW_SPANS && truncates->count)
        wanted->top = INT64_MAX;
    /* Between lanes a version field decides by the last changes alone, as routings do. The join
     * has not kept those. */
    if ((check->flow->version_field || wanted->flags & VIEW_OWN_ROUTING) &&
        view_is_contested(wanted))
        wanted->flags |= VIEW_DOUBTFUL;
    if (view_present(wanted) && !(wanted->flags & VIEW_RECALLED) &&
        truncates_after(truncates, &wanted->table, view_position(wanted)))
        wanted->flags = (wanted->flags | VIEW_GONE | VIEW_TRUNCATED) & ~(uint32_t)VIEW_FAILED;
}

static int take_pair(void *arg, const struct join_entry *left, const struct join_entry *right,
                     bool again)
{
    struct compare *compare = arg;
    struct check *check = compare->check;
    if (meter_step(compare->err) < 0)
        return -1;
    struct view wanted, stored;
    view_unpack(left, &wanted);
    if (left && !again) {
        check->tally.checked++;
        if (compare->image && !(wanted.flags & VIEW_RECALLED) &&
            image_add(compare->image, JOIN_LEFT, left, compare->err) < 0)
            return -1;
    }
    if (left && right && !again && left->version == right->version && !left->extra.len &&
        !right->extra.len)
        return 0;
    view_unpack(right, &stored);
    str id;
    uint32_t target = compare_split_key(left ? left->key : right->key, &id);
    if (!left && passes_over(check, id, &stored))
        return 0;
    if (wanted.flags & VIEW_UNSURE) {
        check->tally.unchecked[BLIND_TRIMMED] += !again;
        return 0;
    }
    if (check->witness == &witness_source && left)
        follow_up(check, &wanted);
    if (!right && check->options->since_ms < 0 && !(wanted.flags & (VIEW_FAILED | VIEW_DOUBTFUL)) &&
        (!view_present(&wanted) || wanted.flags & VIEW_OLD_LOG))
        return 0;
    if (again || !view_agree(&wanted, &stored) ||
        !str_equal(check->flow ? check_routing(check, target, wanted.routing) : STR_ABSENT,
                   stored.routing)) {
        compare->other_versions +=
            view_present(&wanted) && view_present(&stored) && wanted.version != stored.version;
        return check_suspect(check, target, id, &wanted, compare->err);
    }
    check->tally.unchecked[BLIND_CONTENT] +=
        check->options->content && !(wanted.flags & VIEW_DIGEST);
    return 0;
}

static bool merge(void *arg, const struct join_entry *later, const struct join_entry *earlier)
{
    return view_merge(later, earlier, &((struct compare *)arg)->check->reread.truncates);
}

int compare_finish(struct compare *compare, struct escrow_err *err)
{
    compare->err = err;
    meter_phase("comparing", join_count(compare->join, JOIN_RIGHT));
    struct join_visitor visitor = {take_pair, compare->check->flow ? merge : NULL, compare};
    if (join_run(compare->join, &visitor, err))
        return -1;
    return compare->image ? image_keep(compare->image, err) : 0;
}
