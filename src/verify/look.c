/*
 * Looking suspects up in the index. A search finds an ID's copies under any routing and in any
 * concrete index; a realtime _mget then tells how each stands at this moment.
 */
#include "base/err.h"
#include "base/mem.h"
#include "base/meter.h"
#include "elastic/scroll.h"
#include "map/map.h"
#include "verify/check.h"
#include "json/span.h"

enum {
    IDS_A_REQUEST = 1000
};

/* One document of an _mget. */
struct ask {
    struct suspect *suspect;
    bool at_home;
};

struct look {
    struct check *check;
    struct batch *batch;
    struct mget mget;
    struct ask *asks;
    size_t ask_cap;
    bool sources;
    struct escrow_err *err;
};

void look_forget(struct suspect *suspect)
{
    for (uint32_t i = 0; i < suspect->copy_count; i++) {
        free((char *)suspect->copies[i].facts.routing.ptr);
        free(suspect->copies[i].source);
    }
    free(suspect->copies);
    suspect->copies = NULL;
    suspect->copy_count = 0;
}

static struct copy *add_copy(struct look *look, struct suspect *suspect, const struct hit *hit)
{
    struct facts facts = check_facts_of_hit(look->check, suspect->target, hit);
    for (struct copy *copy = suspect->copies; copy && copy < suspect->copies + suspect->copy_count;
         copy++)
        if (copy->facts.concrete == facts.concrete && str_equal(copy->facts.routing, facts.routing))
            return copy;
    suspect->copies = mem_resize(suspect->copies, suspect->copy_count + 1, sizeof(struct copy));
    struct copy *copy = &suspect->copies[suspect->copy_count++];
    *copy =
        (struct copy){.source = look->sources && hit->source.ptr ? mem_text(hit->source) : NULL};
    recheck_set(&copy->facts, &facts);
    return copy;
}

/* A concrete index that appeared during the run, by a rollover or a repair, joins the survey. */
static void meet_concrete(struct look *look, uint32_t target, const struct hit *hit)
{
    struct survey *survey = look->check->targets[target];
    if (survey_find(survey, hit->index) < 0)
        survey_add(survey, hit->index);
}

static int take_hit(void *arg, const struct hit *hit, size_t tag)
{
    struct look *look = arg;
    struct suspect *suspect = recheck_find(look->batch, (uint32_t)tag, hit->id);
    if (suspect) {
        meet_concrete(look, suspect->target, hit);
        add_copy(look, suspect, hit);
    }
    return 0;
}

static bool can_exist(str id)
{
    return id.len && id.len <= MAP_MAX_ID_BYTES && span_is_utf8(id);
}

void look_add_ids_query(const str *ids, size_t count, struct buf *out)
{
    buf_add(out, STR("{\"ids\":{\"values\":["));
    for (size_t i = 0; i < count; i++) {
        if (i)
            buf_add_char(out, ',');
        span_quote(ids[i], out);
    }
    buf_add(out, STR("]}}"));
}

/* Adds a part for the suspects from *at on that share its target. */
static void add_search(const struct look *look, struct scroll *scroll, size_t *at)
{
    const struct batch *batch = look->batch;
    uint32_t target = batch->items[*at]->target;
    const struct survey *survey = look->check->targets[target];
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
    look_add_ids_query(ids, count, &query);
    if (look->check->filter.len)
        buf_printf(&query, ",%s", buf_text(&look->check->filter));
    buf_add(&query, STR("]}}"));
    scroll_add(scroll,
               &(struct scroll_part){survey->name, -1, buf_str(&query), survey->window, target});
    buf_free(&query);
}

static int search_copies(struct look *look)
{
    struct check *check = look->check;
    if (check_survey_all_again(check, look->err) < 0)
        return -1;
    bool refreshed;
    if (check_refresh(check, &refreshed, look->err) < 0)
        return -1;
    struct scroll *scroll = scroll_new(
        &check->search, &(struct scroll_options){true, true, .visit = take_hit, .arg = look});
    for (size_t at = 0; at < look->batch->count;)
        add_search(look, scroll, &at);
    meter_phase("looking up", 0);
    int result = scroll_run(scroll, look->err);
    scroll_free(&scroll);
    return result;
}

static void ask(struct look *look, struct suspect *suspect, const char *index, str routing,
                bool at_home)
{
    if (look->mget.count == look->ask_cap) {
        look->ask_cap = look->ask_cap * 2 + 64;
        look->asks = mem_resize(look->asks, look->ask_cap, sizeof *look->asks);
    }
    look->asks[look->mget.count] = (struct ask){suspect, at_home};
    mget_add(&look->mget, index, suspect->id, routing);
}

/* Asks for the wanted place and for those of the known copies, which it forgets. */
static void ask_places(struct look *look, struct suspect *suspect)
{
    const struct check *check = look->check;
    const struct survey *survey = check->targets[suspect->target];
    const struct facts *wanted = &suspect->first;
    const char *home = wanted->flags & FACTS_STAMPED ? survey->concretes[wanted->concrete].name
                       : survey->count == 1          ? survey->concretes[0].name
                                                     : NULL;
    /* Only a search knows what the filter lets through. */
    if (check->filter.len || !can_exist(suspect->id))
        home = NULL;
    str routing = check_routing(check, suspect->target, wanted->routing);
    if (home)
        ask(look, suspect, home, routing, true);
    for (uint32_t i = 0; i < suspect->copy_count; i++) {
        const struct facts *copy = &suspect->copies[i].facts;
        const char *index = survey->concretes[copy->concrete].name;
        if (index != home || !str_equal(copy->routing, routing))
            ask(look, suspect, index, copy->routing, false);
    }
    look_forget(suspect);
}

static int take_document(void *arg, const struct hit *hit, size_t tag)
{
    struct look *look = arg;
    const struct ask *asked = &look->asks[tag];
    if (!hit->found)
        return 0;
    if (!str_equal(hit->id, asked->suspect->id) || hit->seq_no < 0 || !hit->index.ptr)
        return err_set(look->err, "_mget gave another document than was asked for");
    meet_concrete(look, asked->suspect->target, hit);
    add_copy(look, asked->suspect, hit)->at_home |= asked->at_home;
    return 0;
}

static int fetch(struct look *look, struct suspect **suspects, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ask_places(look, suspects[i]);
    /* A query's version may be a field. */
    bool sources = look->sources || look->check->options->query.version_field;
    return mget_send(&look->check->search, &look->mget, sources, take_document, look, look->err);
}

static void clear(struct look *look)
{
    buf_free(&look->mget.body);
    free(look->asks);
}

int look_first(struct check *check, struct batch *batch, struct escrow_err *err)
{
    struct look look = {.check = check, .batch = batch, .err = err};
    int result = search_copies(&look);
    meter_phase("looking up", batch->count);
    for (size_t at = 0, count; at < batch->count && !result; at += count) {
        count = batch->count - at < IDS_A_REQUEST ? batch->count - at : IDS_A_REQUEST;
        result = fetch(&look, batch->items + at, count);
        for (size_t i = 0; i < count && !result; i++)
            result = meter_read(err);
    }
    clear(&look);
    return result;
}

static uint64_t fingerprint(const struct suspect *suspect)
{
    uint64_t sum = 0;
    for (uint32_t i = 0; i < suspect->copy_count; i++) {
        const struct facts *copy = &suspect->copies[i].facts;
        int64_t stamp[] = {copy->concrete, copy->seq_no, copy->term};
        sum += hash_of((str){(const char *)stamp, sizeof stamp}, 0).lo;
    }
    return sum;
}

int look_again(struct check *check, struct suspect **suspects, size_t count, bool *changed_out,
               struct escrow_err *err)
{
    struct look look = {.check = check, .sources = true, .err = err};
    uint64_t *before = mem_zalloc(count, sizeof *before);
    for (size_t i = 0; i < count; i++)
        before[i] = fingerprint(suspects[i]);
    int result = fetch(&look, suspects, count);
    for (size_t i = 0; i < count; i++)
        changed_out[i] = fingerprint(suspects[i]) != before[i];
    free(before);
    clear(&look);
    return result;
}

struct copy *look_home(const struct check *check, const struct suspect *suspect,
                       const struct facts *wanted)
{
    struct copy *best = NULL;
    int best_rank = 0;
    str routing = check_routing(check, suspect->target, wanted->routing);
    for (uint32_t i = 0; i < suspect->copy_count; i++) {
        struct copy *copy = &suspect->copies[i];
        /* A query does not say where its documents are. */
        bool fits = !check->flow || copy->at_home || str_equal(copy->facts.routing, routing);
        int rank = fits ? 1 + copy->at_home + 2 * facts_agree(wanted, &copy->facts) : 0;
        if (rank > best_rank) {
            best = copy;
            best_rank = rank;
        }
    }
    return best;
}
