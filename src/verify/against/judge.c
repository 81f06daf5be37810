#include <strings.h>

#include "base/mem.h"
#include "map/template.h"
#include "outcome/held.h"
#include "outcome/scope.h"
#include "verify/against/database.h"
#include "verify/against/judge.h"
#include "verify/repair.h"
#include "verify/report.h"
#include "verify/suspect/content.h"

/* A snapshot has no index, so more lookups than this cost more than reading all of it. */
enum {
    FEW_LOOKUPS = 4000
};

enum likeness judge_content(const struct check *check, const struct suspect *suspect,
                            const struct copy *copy, json_t *fields)
{
    const struct expected *expected = suspect->expected;
    bool partial = expected->state == EXPECTED_PARTIAL;
    struct content_gaps gaps = {
        .hidden = check->targets[suspect->target]->concretes[copy->view.concrete].hidden};
    if ((expected->state != EXPECTED_WHOLE && !partial) || !copy->source || !gaps.hidden)
        return LIKENESS_UNKNOWN;
    struct buf filled = {0};
    if (partial)
        content_merge(buf_str(&expected->body), buf_str(&expected->unchanged), str_of(copy->source),
                      &filled);
    bool differs =
        content_differs(buf_str(partial ? &filled : &expected->body), str_of(copy->source),
                        &check->options->ignored, &gaps, gaps.hidden->is_rebuilt ? NULL : fields);
    buf_free(&filled);
    if (differs)
        return gaps.hidden->is_rebuilt ? LIKENESS_UNKNOWN : LIKENESS_DIFFERENT;
    return partial || gaps.met ? LIKENESS_SAME_SO_FAR : LIKENESS_SAME;
}

/* Whether the template can give the name, as far as its first place shows. */
static bool may_write(const struct conf_flow *flow, const char *name)
{
    size_t fixed = strcspn(flow->index, "{");
    if (!flow->index[fixed])
        return strcmp(flow->index, name) == 0;
    if (strcmp(flow->index, "{topic}") != 0 || !flow->kafka)
        return strncmp(flow->index, name, fixed) == 0;
    for (size_t i = 0; i < flow->kafka->topics.count; i++)
        if (*flow->kafka->topics.items[i] == '^' ||
            strcasecmp(flow->kafka->topics.items[i], name) == 0)
            return true;
    return false;
}

static enum ownership owner_by_prefix(const struct check *check, str id)
{
    struct escrow_err ignored;
    struct template *template = template_new(check->flow->id_prefix, &ignored);
    enum ownership owner = OWNED_BY_ANYONE;
    struct buf scratch = {0};
    for (uint32_t i = 0; template && !(template_uses(template) & ~(unsigned)TEMPLATE_TOPIC) &&
                         i < check->reread.lane_count && owner != OWNED_BY_FLOW;
         i++) {
        const struct reread_lane *lane = &check->reread.lanes[i];
        struct record record = {.topic = str_of(lane->topic ? lane->topic : lane->name)};
        str prefix;
        if (template_fill(template, &record, NULL, &scratch, &prefix, &ignored) == 0 && prefix.len)
            owner = str_starts(id, prefix) ? OWNED_BY_FLOW : OWNED_BY_OTHER;
    }
    buf_free(&scratch);
    template_free(&template);
    return owner;
}

enum ownership judge_owner(const struct check *check, const struct suspect *suspect)
{
    const struct conf *conf = check->options->conf;
    if (check->database && database_is_others(check->database, suspect->id,
                                              suspect->ack.flags & VIEW_PLACED
                                                  ? check->reread.lanes[suspect->ack.lane].name
                                                  : NULL))
        return OWNED_BY_OTHER;
    enum ownership owner =
        check->flow->id_prefix ? owner_by_prefix(check, suspect->id) : OWNED_BY_FLOW;
    if (owner != OWNED_BY_FLOW)
        return owner;
    bool shared = check->flow->shared_index;
    /* Another flow's prefix may be longer than this one's, or absent. */
    for (const struct conf_flow *flow = conf->flows; flow < conf->flows + conf->flow_count;
         flow++) {
        if (flow == check->options->flow || flow->elastic != check->flow->elastic ||
            flow->original == check->options->flow ||
            !may_write(flow, check->targets[suspect->target]->name))
            continue;
        str fixed = {flow->id_prefix, flow->id_prefix ? strcspn(flow->id_prefix, "{") : 0};
        bool apart = check->flow->id_prefix && flow->id_prefix &&
                     strcmp(flow->id_prefix, check->flow->id_prefix) == 0;
        shared |= !apart && str_starts(suspect->id, fixed);
    }
    return shared ? OWNED_BY_ANYONE : OWNED_BY_FLOW;
}

struct hash judge_key(const struct check *check, const struct suspect *suspect)
{
    str index = str_of(check->targets[suspect->target]->name);
    return ledger_key(check->copy_of ? check->copy_of
                                     : scope_find(check->ledger, check->flow->name, index),
                      suspect->id);
}

bool judge_is_conflict(const struct check *check, const struct ledger_held *held)
{
    str parts[3];
    held_cause_parts(ledger_name_text(check->ledger, held->cause), parts);
    return str_is(parts[0], failure_class_name(FAILURE_CONFLICT));
}

bool judge_is_own(const struct check *check, const struct ledger_entry *entry)
{
    return str_is(ledger_name_text(check->ledger, entry->flow), check->flow->name);
}

struct view judge_view_of_ack(struct check *check, uint32_t target, const struct ledger_entry *ack)
{
    bool keyed = conf_flow_keyed(check->flow);
    int concrete =
        survey_find(check->targets[target], ledger_name_text(check->ledger, ack->concrete));
    struct view view = {
        .flags = VIEW_PLACED | (ack->flags & LEDGER_DELETED ? VIEW_GONE : 0) |
                 (ack->flags & LEDGER_MENDED ? VIEW_MENDED : 0) |
                 (ack->flags & LEDGER_FROM_ROW ? VIEW_FROM_ROW : 0) |
                 (check->flow->version_field ? VIEW_BY_FIELD : 0) |
                 (check->flow->routed_by == CONF_ROUTED_BY_KEY ? VIEW_OWN_ROUTING : 0),
        .lane = reread_lane(&check->reread, ledger_name_text(check->ledger, ack->source)),
        .version = keyed ? ack->version : VIEW_ANY_VERSION,
        .offset = ack->offset,
        .own_version = entry_position(ack, check->flow->version_field).own_version,
        .routing = ack->routing,
    };
    view.top = view_rank(&view);
    /* After an alias has moved, only the version can be compared. */
    if (concrete >= 0 && ack->seq_no >= 0) {
        view.flags |= VIEW_STAMPED;
        view.concrete = (uint32_t)concrete;
        view.seq_no = ack->seq_no;
        view.term = ack->primary_term;
    }
    return view;
}

struct loading {
    struct check *check;
    struct table by_key;
};

static int take_ack(void *arg, const struct ledger_entry *ack)
{
    const struct loading *loading = arg;
    struct check *check = loading->check;
    struct suspect *suspect = table_get(&loading->by_key, ack->key);
    if (!suspect || (suspect->acked_by_other = !judge_is_own(check, ack)))
        return 0;
    struct view view = judge_view_of_ack(check, suspect->target, ack);
    struct progress progress;
    progress_load(check->ledger, check->flow->name, check->reread.lanes[view.lane].name, &progress);
    if (check->flow->kafka && ack->epoch != progress.epoch)
        view.flags |= VIEW_OLD_LOG;
    view_keep(&suspect->ack, &view);
    suspect->acked_ms = ack->time_ms;
    suspect->acked_in = ack->concrete;
    str concrete = ledger_name_text(check->ledger, ack->concrete);
    suspect->acked_elsewhere =
        !str_equal(concrete, scope_index(check->ledger, check->flow->name, ack->index)) &&
        survey_find(check->targets[suspect->target], concrete) < 0;
    return 0;
}

int judge_load_acks(struct check *check, struct batch *batch, struct escrow_err *err)
{
    struct loading loading = {.check = check};
    int result = 0;
    for (size_t i = 0; i < batch->count && result >= 0; i++) {
        struct suspect *suspect = batch->items[i];
        struct hash key = judge_key(check, suspect);
        struct ledger_entry ack;
        view_keep(&suspect->ack, &(struct view){.flags = VIEW_UNKNOWN, .version = VIEW_NO_VERSION});
        suspect->acked_in = 0;
        suspect->acked_by_other = suspect->acked_elsewhere = false;
        table_put(&loading.by_key, key, suspect);
        if (batch->count <= FEW_LOOKUPS &&
            (result = ledger_find_ack(check->ledger, key, &ack, err)) > 0)
            take_ack(&loading, &ack);
    }
    if (batch->count > FEW_LOOKUPS)
        result = ledger_each_ack(check->ledger, take_ack, &loading, err);
    table_free(&loading.by_key);
    return result < 0 ? -1 : 0;
}

bool judge_is_retired(const struct check *check, uint32_t target, uint32_t acked_in,
                      int64_t time_ms)
{
    return !conf_flow_keyed(check->flow) &&
           survey_has_retired(check->targets[target],
                              acked_in ? ledger_name_text(check->ledger, acked_in) : STR_ABSENT,
                              time_ms);
}

void judge_recall_truncates(struct check *check)
{
    struct truncates stored = {0};
    truncates_load(check->ledger, check->flow->name, &stored);
    for (size_t i = 0; i < stored.count; i++) {
        struct position position = stored.items[i].position;
        struct progress progress;
        str name = ledger_name_text(check->ledger, position.lane);
        progress_load(check->ledger, check->flow->name, name.ptr, &progress);
        position.lane = reread_lane(&check->reread, name);
        if (position.epoch != progress.epoch || position.offset >= progress.read)
            continue;
        position.epoch = 0;
        truncates_note(&check->reread.truncates, stored.items[i].table, position);
    }
    truncates_clear(&stored);
}

int judge_strays(struct check *check, struct suspect *suspect, const struct view *wanted,
                 const struct copy *home, struct escrow_err *err)
{
    int count = 0;
    for (uint32_t i = 0; i < suspect->copy_count; i++) {
        const struct copy *copy = &suspect->copies[i];
        if (copy == home)
            continue;
        report_finding(check, &(struct finding){FINDING_EXTRA, suspect->target, suspect->id, NULL,
                                                &copy->view, NULL, "a copy in the wrong place"});
        if (!repair_wants(check, FINDING_EXTRA))
            continue;
        /* The delete takes the place of the ID's ack, so it needs a write to follow it. */
        if (!suspect->kept)
            check->tally.unmendable[BLIND_NO_RECORD]++;
        else if (repair_delete(check, suspect, copy, wanted, err) < 0)
            return -1;
        else
            count++;
    }
    return count;
}
