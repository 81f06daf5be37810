/*
 * Looking suspects up in the index. A search finds an ID's copies under any routing and in any
 * concrete index; a realtime _mget then tells how each stands at this moment.
 */
#include "verify/suspect/copies.h"
#include "base/err.h"
#include "base/mem.h"
#include "base/meter.h"
#include "elastic/scroll.h"
#include "map/map.h"
#include "verify/suspect/suspects.h"
#include "json/span.h"

enum {
    IDS_A_REQUEST = 1000
};

/* One document of an _mget. */
struct ask {
    struct suspect *suspect;
    bool at_home;
};

struct lookup {
    struct check *check;
    struct batch *batch;
    struct mget mget;
    struct ask *asks;
    size_t ask_cap;
    bool sources;
    struct escrow_err *err;
};

void copies_forget(struct suspect *suspect)
{
    for (uint32_t i = 0; i < suspect->copy_count; i++) {
        free((char *)suspect->copies[i].view.routing.ptr);
        free(suspect->copies[i].source);
    }
    free(suspect->copies);
    suspect->copies = NULL;
    suspect->copy_count = 0;
}

static struct copy *add_copy(struct lookup *lookup, struct suspect *suspect, const struct hit *hit)
{
    struct view view = check_view_of_hit(lookup->check, suspect->target, hit);
    for (struct copy *copy = suspect->copies; copy && copy < suspect->copies + suspect->copy_count;
         copy++)
        if (copy->view.concrete == view.concrete && str_equal(copy->view.routing, view.routing))
            return copy;
    suspect->copies = mem_resize(suspect->copies, suspect->copy_count + 1, sizeof(struct copy));
    struct copy *copy = &suspect->copies[suspect->copy_count++];
    *copy =
        (struct copy){.source = lookup->sources && hit->source.ptr ? mem_text(hit->source) : NULL};
    view_keep(&copy->view, &view);
    return copy;
}

/* A concrete index that appeared during the run, by a rollover or a repair, joins the survey. */
static void meet_concrete(struct lookup *lookup, uint32_t target, const struct hit *hit)
{
    struct survey *survey = lookup->check->targets[target];
    if (survey_find(survey, hit->index) < 0)
        survey_add(survey, hit->index);
}

static int take_hit(void *arg, const struct hit *hit, size_t tag)
{
    struct lookup *lookup = arg;
    struct suspect *suspect = suspects_find(lookup->batch, (uint32_t)tag, hit->id);
    if (suspect) {
        meet_concrete(lookup, suspect->target, hit);
        add_copy(lookup, suspect, hit);
    }
    return 0;
}

static bool can_exist(str id)
{
    return id.len && id.len <= MAP_MAX_ID_BYTES && span_is_utf8(id);
}

/* Adds a part for the suspects from *at on that share its target. */
static void add_search(const struct lookup *lookup, struct scroll *scroll, size_t *at)
{
    const struct batch *batch = lookup->batch;
    uint32_t target = batch->items[*at]->target;
    const struct survey *survey = lookup->check->targets[target];
    str ids[IDS_A_REQUEST];
    size_t count = 0;
    for (; *at < batch->count && batch->items[*at]->target == target && count < IDS_A_REQUEST;
         ++*at)
        if (can_exist(batch->items[*at]->id))
            ids[count++] = batch->items[*at]->id;
    if (!count || !survey->count)
        return;
    struct buf query = {0};
    buf_add(&query, STR("{\"bool\":{\"filter\":["));
    search_add_ids(ids, count, &query);
    if (lookup->check->filter.len)
        buf_printf(&query, ",%s", buf_text(&lookup->check->filter));
    buf_add(&query, STR("]}}"));
    scroll_add(scroll,
               &(struct scroll_part){survey->name, -1, buf_str(&query), survey->window, target});
    buf_free(&query);
}

static int search_copies(struct lookup *lookup)
{
    struct check *check = lookup->check;
    if (check_survey_all_again(check, lookup->err) < 0)
        return -1;
    bool refreshed;
    if (check_refresh(check, &refreshed, lookup->err) < 0)
        return -1;
    bool has_seq_nos = true;
    for (uint32_t i = 0; i < check->target_count; i++)
        has_seq_nos &= survey_has_seq_nos(check->targets[i]);
    struct scroll *scroll =
        scroll_new(&check->search,
                   &(struct scroll_options){has_seq_nos, true, .visit = take_hit, .arg = lookup});
    for (size_t at = 0; at < lookup->batch->count;)
        add_search(lookup, scroll, &at);
    meter_phase("looking up", 0);
    int result = scroll_run(scroll, lookup->err);
    scroll_free(&scroll);
    return result;
}

static void ask(struct lookup *lookup, struct suspect *suspect, const char *index, str routing,
                bool at_home)
{
    if (lookup->mget.count == lookup->ask_cap) {
        lookup->ask_cap = lookup->ask_cap * 2 + 64;
        lookup->asks = mem_resize(lookup->asks, lookup->ask_cap, sizeof *lookup->asks);
    }
    lookup->asks[lookup->mget.count] = (struct ask){suspect, at_home};
    mget_add(&lookup->mget, index, suspect->id, routing);
}

/* Asks for the wanted place and for those of the known copies, which it forgets. */
static void ask_places(struct lookup *lookup, struct suspect *suspect)
{
    const struct check *check = lookup->check;
    const struct survey *survey = check->targets[suspect->target];
    const struct view *wanted = &suspect->first;
    const char *home = wanted->flags & VIEW_STAMPED ? survey->concretes[wanted->concrete].name
                       : survey->count == 1         ? survey->concretes[0].name
                                                    : NULL;
    /* Only a search knows what the filter lets through. */
    if (check->filter.len || !can_exist(suspect->id))
        home = NULL;
    str routing = check_routing(check, suspect->target, wanted->routing);
    if (home)
        ask(lookup, suspect, home, routing, true);
    for (uint32_t i = 0; i < suspect->copy_count; i++) {
        const struct view *copy = &suspect->copies[i].view;
        const char *index = survey->concretes[copy->concrete].name;
        if (index != home || !str_equal(copy->routing, routing))
            ask(lookup, suspect, index, copy->routing, false);
    }
    copies_forget(suspect);
}

static int take_document(void *arg, const struct hit *hit, size_t tag)
{
    struct lookup *lookup = arg;
    const struct ask *asked = &lookup->asks[tag];
    if (!hit->found)
        return 0;
    if (!str_equal(hit->id, asked->suspect->id) || !hit->index.ptr)
        return err_set(lookup->err, "_mget gave another document than was asked for");
    meet_concrete(lookup, asked->suspect->target, hit);
    add_copy(lookup, asked->suspect, hit)->at_home |= asked->at_home;
    return 0;
}

static int fetch(struct lookup *lookup, struct suspect **suspects, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ask_places(lookup, suspects[i]);
    /* A query's version may be a field. */
    bool sources = lookup->sources || lookup->check->options->query.version_field;
    return mget_send(&lookup->check->search, &lookup->mget, sources, take_document, lookup,
                     lookup->err);
}

static void clear(struct lookup *lookup)
{
    buf_free(&lookup->mget.body);
    free(lookup->asks);
}

int copies_find(struct check *check, struct batch *batch, struct escrow_err *err)
{
    struct lookup lookup = {.check = check, .batch = batch, .err = err};
    int result = search_copies(&lookup);
    meter_phase("looking up", batch->count);
    for (size_t at = 0, count; at < batch->count && !result; at += count) {
        count = batch->count - at < IDS_A_REQUEST ? batch->count - at : IDS_A_REQUEST;
        result = fetch(&lookup, batch->items + at, count);
        for (size_t i = 0; i < count && !result; i++)
            result = meter_read(err);
    }
    clear(&lookup);
    return result;
}

static uint64_t fingerprint(const struct suspect *suspect)
{
    uint64_t sum = 0;
    for (uint32_t i = 0; i < suspect->copy_count; i++) {
        const struct view *copy = &suspect->copies[i].view;
        int64_t stamp[] = {copy->concrete, copy->seq_no, copy->term, copy->version};
        sum += hash_of((str){(const char *)stamp, sizeof stamp}, 0).lo;
    }
    return sum;
}

int copies_reread(struct check *check, struct suspect **suspects, size_t count, bool *changed_out,
                  struct escrow_err *err)
{
    struct lookup lookup = {.check = check, .sources = true, .err = err};
    uint64_t *before = mem_zalloc(count, sizeof *before);
    for (size_t i = 0; i < count; i++)
        before[i] = fingerprint(suspects[i]);
    int result = fetch(&lookup, suspects, count);
    for (size_t i = 0; i < count; i++)
        changed_out[i] = fingerprint(suspects[i]) != before[i];
    free(before);
    clear(&lookup);
    return result;
}

struct copy *copies_home(const struct check *check, const struct suspect *suspect,
                         const struct view *wanted)
{
    struct copy *best = NULL;
    int best_rank = 0;
    str routing = check_routing(check, suspect->target, wanted->routing);
    for (uint32_t i = 0; i < suspect->copy_count; i++) {
        struct copy *copy = &suspect->copies[i];
        /* A query does not say where its documents are. */
        bool fits = !check->flow || copy->at_home || str_equal(copy->view.routing, routing);
        int rank = fits ? 1 + copy->at_home + 2 * view_agree(wanted, &copy->view) : 0;
        if (rank > best_rank) {
            best = copy;
            best_rank = rank;
        }
    }
    return best;
}
