#include "verify/check.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/err.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/meter.h"
#include "daemon/control.h"
#include "verify/against/witness.h"
#include "verify/suspect/content.h"

enum {
    ANSWER_BYTES = 4 << 20,
    UNSEEN_DOCUMENT_BYTES = 8 << 10,
    NAMES_BYTES = 1000 /* the cluster takes a request line of 4 KB, and a byte may take three */
};

uint32_t check_find_target(const struct check *check, str name)
{
    if (check->target_count == 1)
        return str_is(name, check->targets[0]->name) ? 0 : CHECK_NO_TARGET;
    return (uint32_t)(uintptr_t)table_get(&check->target_names, hash_of(name, 0)) - 1;
}

/* A name that a record filled in must never be taken for a pattern. */
static bool can_be_written(const char *name)
{
    return !strpbrk(name, "*,:?\"<>|/\\# ") && !strchr("_-+", *name) && strcmp(name, ".") != 0 &&
           strcmp(name, "..") != 0;
}

static int survey_if_absent(struct check *check, uint32_t number, struct escrow_err *err)
{
    struct survey *survey = check->targets[number], before = *survey;
    if (survey->count || (check->flow && !can_be_written(survey->name)))
        return 0;
    int result = survey_take(&check->search, before.name, survey, err);
    survey_clear(&before);
    if (result == 0 && survey->is_time_series && check->flow && check->flow != &verify_proxy_flow)
        return err_set(
            err,
            "%s is a time series, whose IDs say nothing of their records, so it cannot be "
            "verified; `escrow replay --since` sends a range again without doubling it",
            survey->name);
    return result;
}

int check_survey_all_again(struct check *check, struct escrow_err *err)
{
    for (uint32_t i = 0; i < check->target_count; i++)
        if (survey_if_absent(check, i, err) < 0)
            return -1;
    return 0;
}

int check_target(struct check *check, str name, uint32_t *number_out, struct escrow_err *err)
{
    *number_out = check_find_target(check, name);
    if (*number_out != CHECK_NO_TARGET || check->targets_fixed)
        return 0;
    *number_out = check->target_count++;
    check->targets = mem_resize(check->targets, check->target_count, sizeof *check->targets);
    struct survey *survey = check->targets[*number_out] = mem_zalloc(1, sizeof *survey);
    table_put(&check->target_names, hash_of(name, 0), (void *)(uintptr_t)check->target_count);
    survey->name = mem_text(name);
    return survey_if_absent(check, *number_out, err);
}

str check_index_of(const struct check *check, const struct mapped *mapped)
{
    return check->options->index ? str_of(check->options->index) : mapped->index;
}

static int add_for_topic(struct check *check, const char *topic, bool *fixed,
                         struct escrow_err *err)
{
    struct buf name = {0};
    uint32_t number;
    bool known = *topic != '^' && map_index_of(check->reread.map, str_of(topic), &name);
    int result = known ? check_target(check, buf_str(&name), &number, err) : 0;
    *fixed &= known;
    buf_free(&name);
    return result;
}

int check_own_targets(struct check *check, struct escrow_err *err)
{
    const struct conf_flow *flow = check->flow;
    const char *only = check->options->index;
    if (!only && !strpbrk(flow->index, "{}"))
        only = flow->index;
    uint32_t number;
    bool fixed = only || flow->kafka;
    int result = only ? check_target(check, str_of(only), &number, err) : 0;
    for (size_t i = 0; !only && flow->kafka && i < flow->kafka->topics.count && !result; i++)
        result = add_for_topic(check, flow->kafka->topics.items[i], &fixed, err);
    for (uint32_t i = 0; !fixed && i < check->reread.lane_count && !result; i++)
        if (check->reread.lanes[i].topic)
            result = add_for_topic(check, check->reread.lanes[i].topic, &(bool){false}, err);
    check->targets_fixed = fixed;
    return result;
}

int check_refresh(struct check *check, bool *refreshed_out, struct escrow_err *err)
{
    *refreshed_out = true;
    meter_phase("refreshing", 0);
    struct buf names = {0};
    int result = 1;
    for (uint32_t i = 0; i < check->target_count && result >= 0; names.len = 0) {
        for (; i < check->target_count && names.len < NAMES_BYTES; i++)
            if (check->targets[i]->count)
                buf_printf(&names, "%s%s", names.len ? "," : "", check->targets[i]->name);
        result = names.len ? survey_refresh(&check->search, buf_text(&names), err) : 1;
        *refreshed_out &= result > 0;
    }
    buf_free(&names);
    return result < 0 ? -1 : 0;
}

int check_read_ledger(struct check *check, struct escrow_err *err)
{
    if (check->ledger)
        return ledger_catch_up(check->ledger, err);
    check->ledger = control_snapshot(check->options->conf, err);
    return check->ledger ? 1 : -1;
}

char *check_path(const struct conf *conf, const struct conf_flow *flow, const char *suffix)
{
    /* What root made there, the daemon could not replace. */
    struct stat about;
    if (stat(conf->ledger.dir, &about) < 0 || about.st_uid != geteuid())
        return NULL;
    return mem_printf(CHECK_PATH, conf->ledger.dir, flow->name, suffix);
}

bool check_is_whole(const struct check *check)
{
    const struct verify_options *options = check->options;
    return check->flow && !check->only && !options->index && options->since_ms < 0 &&
           options->mend != VERIFY_MEND_MISSING;
}

/* Events share their stream with other shippers. */
bool check_is_strangers(struct check *check, str id)
{
    return check->flow && check->flow != &verify_proxy_flow && !conf_flow_keyed(check->flow) &&
           !map_is_position_id(check->reread.map, id, &(int32_t){0}, &(int64_t){0});
}

void check_start_again(struct check *check)
{
    check->tally = (struct tally){.held = check->tally.held};
    check->suspect_count = 0;
    spool_free(&check->suspects);
    check->suspects = spool_new();
}

void check_method(struct check *check, const char *method, const char *why, ...)
{
    char text[sizeof(struct escrow_err) + 100];
    va_list args;
    va_start(args, why);
    vsnprintf(text, sizeof text, why, args);
    va_end(args);
    check->method = method;
    meter_clear();
    log_info("verifying against %s by %s: %s", check->against, method, text);
}

int check_pack_suspect(struct check *check, struct spool *spool, uint32_t target, str id,
                       const struct view *view, struct escrow_err *err)
{
    struct join_entry entry;
    view_pack(view, &check->extra, &entry);
    check->scratch.len = 0;
    pack_u32(&check->scratch, target);
    pack_str(&check->scratch, id);
    pack_u64(&check->scratch, (uint64_t)entry.version);
    buf_add(&check->scratch, entry.extra);
    return spool_add(spool, buf_str(&check->scratch), err);
}

uint32_t check_unpack_suspect(str bytes, str *id_out, struct view *view_out)
{
    struct unpack in = {.rest = bytes};
    uint32_t target = unpack_u32(&in);
    *id_out = unpack_str(&in);
    int64_t version = (int64_t)unpack_u64(&in);
    view_unpack(&(struct join_entry){.version = version, .extra = in.rest}, view_out);
    return target;
}

int check_suspect(struct check *check, uint32_t target, str id, const struct view *view,
                  struct escrow_err *err)
{
    check->suspect_count++;
    return check_pack_suspect(check, check->suspects, target, id, view, err);
}

struct view check_view_of_hit(const struct check *check, uint32_t target, const struct hit *hit)
{
    struct view view = {.version = hit->version, .routing = hit->routing};
    view.concrete = hit->index.ptr ? (uint32_t)survey_find(check->targets[target], hit->index) : 0;
    if (hit->seq_no >= 0) {
        view.flags = VIEW_STAMPED;
        view.seq_no = hit->seq_no;
        view.term = hit->primary_term;
    }
    if (check->witness->read_source) {
        check->witness->read_source(check, hit->source, &view);
    } else if (hit->source.ptr) {
        view.flags |= VIEW_DIGEST;
        view.digest = content_digest(hit->source, &check->options->ignored);
    }
    return view;
}

size_t check_documents_at_once(const struct check *check, size_t most)
{
    const struct reread *reread = &check->reread;
    uint64_t bytes = reread->records_read ? reread->bytes_read / reread->records_read + 1
                                          : UNSEEN_DOCUMENT_BYTES;
    return ANSWER_BYTES / bytes < most ? ANSWER_BYTES / bytes + 1 : most;
}

str check_routing(const struct check *check, uint32_t target, str routing)
{
    return routing.len ? routing : str_of(check->targets[target]->routing);
}

bool check_is_piped(const struct check *check, uint32_t target, str pipeline)
{
    const struct survey *survey = check->targets[target];
    const struct concrete *last = survey->count ? &survey->concretes[survey->count - 1] : NULL;
    if (last && last->final_pipeline)
        return true;
    return pipeline.len ? !str_is(pipeline, "_none") : last && last->default_pipeline;
}

const char *check_source_name(const struct conf_flow *flow)
{
    return flow->kafka ? "kafka" : flow->sql ? "sql" : "file";
}
