/*
 * Where a rebuild stands is its file (conf/rebuild.h) and where the alias points, so the command
 * can be run again at any time. The alias moves only to an index that is at least as far as the one
 * it leaves: the flow of that one stands still while the other reads the source to its end.
 */
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/fs.h"
#include "base/mem.h"
#include "base/meter.h"
#include "cli/cli.h"
#include "conf/rebuild.h"
#include "daemon/control.h"
#include "daemon/rebuilding.h"
#include "elastic/alias.h"
#include "map/map.h"
#include "verify/verify.h"

enum {
    POLL_MS = 20,
    TELL_MS = 10000,
    LARGEST_FILE = 16 << 20,
    KEYS_BYTES = 64 << 10,
};

struct rebuild {
    const struct cli_args *args;
    struct conf *conf;
    const struct conf_flow *flow;
    const char *alias;
    struct search search;
    int64_t order;
    json_int_t acked, held; /* of the flow that last ran to the end */
    struct buf keys;
    const char *step; /* that takes the keys */
    uint32_t twin;    /* its name in the ledger */
    struct escrow_err *err;
};

__attribute__((format(printf, 1, 2))) static void tell(const char *format, ...)
{
    struct escrow_err line;
    va_list args;
    va_start(args, format);
    vsnprintf(line.text, sizeof line.text, format, args);
    va_end(args);
    meter_clear();
    cli_print_text(str_of(line.text));
    putchar('\n');
    fflush(stdout);
}

/* ---- The daemon ---- */

/* 1 when the step is done; 0 when not yet, as also while the daemon restarts. Consumes `more`. */
static int ask(struct rebuild *rebuild, const char *step, json_t *more, str payload)
{
    json_t *answer = NULL, *request = json_pack("{s:s, s:s, s:s, s:I}", "op", "rebuild", "flow",
                                                rebuild->flow->name, "step", step, "order",
                                                (json_int_t)rebuild->order);
    json_object_update_new(request, more);
    int result = control_call(rebuild->conf, request, payload, &answer, rebuild->err);
    if (result < 0 && !control_is_served(rebuild->conf))
        result = 0;
    if (result > 0 && str_is(str_of(json_string_value(json_object_get(answer, "state"))), "failed"))
        result = err_set(rebuild->err, "%s", json_string_value(json_object_get(answer, "trouble")));
    if (result > 0) {
        result = json_is_true(json_object_get(answer, "done"));
        json_unpack(answer, "{s?I, s?I}", "acked", &rebuild->acked, "held", &rebuild->held);
    }
    json_decref(answer);
    return result;
}

/* Consumes `more`. */
static int await(struct rebuild *rebuild, const char *step, json_t *more, str payload)
{
    int64_t told_ms = clock_now_ms(), served_ms = told_ms;
    int result;
    while (!(result = ask(rebuild, step, json_incref(more), payload)) &&
           (result = meter_reach((uint64_t)rebuild->acked, rebuild->err)) == 0 &&
           (result = meter_wait(POLL_MS, rebuild->err)) == 0) {
        int64_t now_ms = clock_now_ms();
        served_ms = control_is_served(rebuild->conf) ? now_ms : served_ms;
        if (now_ms - served_ms > rebuild->search.conf->give_up_ms) {
            result = err_set(rebuild->err, "the daemon has stopped; start it, and run this again");
            break;
        }
        if (now_ms - told_ms >= TELL_MS) {
            tell("%lld acked, %lld held", rebuild->acked, rebuild->held);
            told_ms = now_ms;
        }
    }
    json_decref(more);
    return result < 0 ? -1 : 0;
}

static int overtake(struct rebuild *rebuild, bool halts, bool back)
{
    rebuild->order = max_i64(rebuild->order + 1, clock_wall_ms());
    meter_phase("reading the source", 0);
    return await(rebuild, "overtake", json_pack("{s:b, s:b}", "halts", halts, "back", back),
                 STR_ABSENT);
}

static void release(struct rebuild *rebuild)
{
    struct escrow_err ignored, *err = rebuild->err;
    rebuild->err = &ignored;
    ask(rebuild, "release", NULL, STR_ABSENT);
    rebuild->err = err;
}

/* Another host would go on writing through the alias. */
static int check_alone(struct rebuild *rebuild)
{
    json_t *status = NULL;
    int result = control_call(rebuild->conf, json_pack("{s:s}", "op", "status"), STR_ABSENT,
                              &status, rebuild->err);
    if (result == 0)
        result = err_set(rebuild->err,
                         "a rebuild needs the daemon; start `escrow run`, and run this again");
    const json_t *flows = json_object_get(status, "flows");
    for (size_t i = 0; result > 0 && i < json_array_size(flows); i++) {
        const json_t *flow = json_array_get(flows, i);
        if (str_is(str_of(json_string_value(json_object_get(flow, "name"))), rebuild->flow->name) &&
            json_integer_value(json_object_get(flow, "partitions_elsewhere")))
            result =
                err_set(rebuild->err,
                        "other hosts run flow %s too; stop it there until the rebuild is finished",
                        rebuild->flow->name);
    }
    json_decref(status);
    return result < 0 ? -1 : 0;
}

/* ---- Beginning ---- */

static int load(struct rebuild *rebuild)
{
    const struct cli_args *args = rebuild->args;
    search_close(&rebuild->search);
    conf_free(&rebuild->conf);
    rebuild->flow = NULL;
    if (!(rebuild->conf = cli_conf_to_write(args, rebuild->err)) ||
        !(rebuild->flow = conf_flow_named(rebuild->conf, args->words[0], rebuild->err)))
        return -1;
    const struct conf_flow *flow = rebuild->flow;
    if (flow->original)
        return err_set(rebuild->err, "that is the rebuild itself; name flow %s",
                       flow->original->name);
    if (flow->file || strcmp(flow->mode, "deliver") != 0 ||
        !(rebuild->alias = conf_flow_index(flow)))
        return err_set(rebuild->err, "only a flow that delivers from Kafka or SQL into one index, "
                                     "which its `index` names, can be rebuilt");
    return search_open(&rebuild->search, conf_cluster_of(rebuild->conf, flow), meter_tick,
                       rebuild->err);
}

static int check_sole_writer(const struct rebuild *rebuild)
{
    const struct conf *conf = rebuild->conf;
    const struct conf_flow *flow = rebuild->flow;
    bool is_shared = flow->shared_index || flow->merges;
    for (const struct conf_flow *each = conf->flows; each < conf->flows + conf->flow_count; each++)
        is_shared |= each != flow && each->elastic == flow->elastic &&
                     str_is(str_of(conf_flow_index(each)), rebuild->alias);
    struct map *map = map_open(conf, flow, rebuild->err);
    if (!map)
        return -1;
    bool is_chosen = map_filters_may_set(map, METADATA_INDEX);
    map_close(&map);
    if (is_chosen)
        return err_set(rebuild->err, "the filters of flow %s choose the index, so a rebuild cannot",
                       flow->name);
    return is_shared ? err_set(rebuild->err,
                               "%s has other writers, whose documents the new index would lack",
                               rebuild->alias)
                     : 0;
}

/* Consumes the state. */
static int write_state(const struct rebuild *rebuild, json_t *state)
{
    const struct fs *fs = &fs_real;
    char *path = rebuild_path(rebuild->conf, rebuild->flow), *draft = mem_printf("%s.new", path);
    char *dir = mem_text((str){path, (size_t)(strrchr(path, '/') - path)}),
         *text = json_dumps(state, 0);
    int fd = fs->make_dir(NULL, dir) < 0 ? -1 : fs->open(NULL, draft, FS_CREATE);
    int result = fd < 0 || fs->resize(NULL, fd, 0) < 0 ||
                         fs->write(NULL, fd, str_of(text), 0) < 0 || fs->sync(NULL, fd) < 0 ||
                         fs->rename(NULL, draft, path) < 0 || fs->sync_dir(NULL, dir) < 0
                     ? err_set(rebuild->err, "%s: %m", path)
                     : 0;
    if (fd >= 0)
        fs->close(NULL, fd);
    free(text);
    free(dir);
    free(draft);
    free(path);
    json_decref(state);
    return result;
}

/* The alias would lead readers to the index while it is empty. */
static int create_index(struct rebuild *rebuild, const char *name, const char *path)
{
    struct buf file = {0};
    json_error_t fault;
    int result = buf_add_file(&file, path, LARGEST_FILE, rebuild->err);
    str text = str_without_bom(buf_str(&file));
    json_t *tree =
        result < 0 ? NULL : json_loadb(text.ptr, text.len, JSON_DECODE_INT_AS_REAL, &fault);
    if (result == 0 && !tree)
        result = err_set(rebuild->err, "%s:%d: not JSON: %s", path, fault.line, fault.text);
    if (json_object_size(json_object_get(tree, "aliases")))
        result = err_set(
            rebuild->err,
            "%s: remove `aliases`; the old index's move over once the new one is proved", path);
    if (result == 0 && search_call(&rebuild->search, "PUT", name, text, rebuild->err, "%s", "") < 0)
        result = err_wrap(rebuild->err, "cannot create %s from %s", name, path);
    json_decref(tree);
    buf_free(&file);
    return result;
}

static int begin(struct rebuild *rebuild, const char *path)
{
    char stamp[sizeof "20000101-000000"];
    struct tm now;
    strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", gmtime_r(&(time_t){time(NULL)}, &now));
    char *old = check_sole_writer(rebuild) < 0
                    ? NULL
                    : alias_resolve(&rebuild->search, rebuild->alias, rebuild->err);
    char *new = mem_printf("%s-%s", rebuild->alias, stamp);
    int result = old ? create_index(rebuild, new, path) : -1;
    if (result == 0 && strcmp(old, rebuild->alias) == 0) {
        free(old);
        old = mem_printf("%s-before-%s", rebuild->alias, stamp);
        result = alias_replace_index(&rebuild->search, rebuild->alias, old, rebuild->err);
        if (result == 0)
            tell("%s is now an alias, and its documents are in %s", rebuild->alias, old);
    }
    if (result == 0)
        result = write_state(rebuild,
                             json_pack("{s:s, s:s, s:s}", "stamp", stamp, "old", old, "new", new));
    free(new);
    free(old);
    return result < 0 ? -1 : load(rebuild);
}

/* ---- The swap ---- */

static int prove(struct rebuild *rebuild)
{
    const struct conf_flow *twin = rebuild->flow->twin;
    struct verify_options options = {
        .conf = rebuild->conf,
        .flow = twin,
        .against = twin->sql ? VERIFY_AGAINST_SQL : VERIFY_AGAINST_KAFKA,
        .since_ms = -1,
        .memory_bytes = VERIFY_DEFAULT_MEMORY,
        .settle_ms = VERIFY_DEFAULT_SETTLE_MS,
    };
    int result = verify_run(&options, rebuild->err);
    if (result > 0)
        err_format(rebuild->err, "see `escrow held --flow %s` and `escrow verify %s`", twin->name,
                   twin->name);
    return result ? err_wrap(rebuild->err, "%s is not proved, so the alias stays", twin->index) : 0;
}

static int check_counts(struct rebuild *rebuild)
{
    const struct conf_flow *flow = rebuild->flow;
    int64_t old = alias_count(&rebuild->search, flow->pinned, rebuild->err);
    int64_t new = old < 0 ? -1 : alias_count(&rebuild->search, flow->twin->index, rebuild->err);
    if (new < 0)
        return -1;
    /* The new one is a moment further, and that moment may have had deletes. */
    if (new + rebuild->acked < old && !cli_flag(rebuild->args, "allow-fewer"))
        return err_set(rebuild->err,
                       "%s has %" PRId64 " documents and %s has %" PRId64
                       ", so the source may not have them all; if that is right, add --allow-fewer",
                       flow->twin->index, new, flow->pinned, old);
    return 0;
}

/* The last question shows that the other flow still stands. */
static int move_alias(struct rebuild *rebuild, const char *from, const char *to, bool back)
{
    int stands = alias_count(&rebuild->search, to, rebuild->err) < 0
                     ? -1
                     : ask(rebuild, "overtake",
                           json_pack("{s:b, s:b}", "halts", true, "back", back), STR_ABSENT);
    if (stands == 0)
        return err_set(rebuild->err, "the flows have gone on meanwhile; run this again");
    if (stands < 0 || alias_move_all(&rebuild->search, from, to, rebuild->err) < 0)
        return -1;
    tell("%s now stands for %s", rebuild->alias, to);
    return 0;
}

static int fill_and_swap(struct rebuild *rebuild)
{
    const struct conf_flow *flow = rebuild->flow, *twin = flow->twin;
    tell("filling %s, as flow %s", twin->index, twin->name);
    if (await(rebuild, "reload", NULL, STR_ABSENT) < 0 || overtake(rebuild, false, false) < 0)
        return -1;
    release(rebuild);
    if (prove(rebuild) < 0 || check_alone(rebuild) < 0 || overtake(rebuild, false, false) < 0)
        return -1;
    int64_t acked = rebuild->acked;
    if (overtake(rebuild, true, false) < 0)
        return -1;
    if (rebuild->held)
        return err_set(
            rebuild->err,
            "%s lacks %lld held changes, so the alias stays; see `escrow held --flow %s`",
            twin->index, rebuild->held, twin->name);
    rebuild->acked -= acked;
    return check_counts(rebuild) < 0 ? -1 : move_alias(rebuild, flow->pinned, twin->index, false);
}

/* ---- Ending ---- */

static int send_keys(struct rebuild *rebuild)
{
    int result = rebuild->keys.len
                     ? await(rebuild, rebuild->step, json_pack("{s:b}", "keeps", true),
                             buf_str(&rebuild->keys))
                     : 0;
    rebuild->keys.len = 0;
    return result;
}

static int take_ack(void *arg, const struct ledger_entry *ack)
{
    struct rebuild *rebuild = arg;
    if (ack->flow == rebuild->twin)
        rebuilding_pack(&rebuild->keys, ack->key);
    return rebuild->keys.len >= KEYS_BYTES ? send_keys(rebuild) : 0;
}

static int send_acks(struct rebuild *rebuild, const char *step)
{
    struct ledger *ledger = control_snapshot(rebuild->conf, rebuild->err);
    if (!ledger)
        return -1;
    rebuild->step = step;
    rebuild->twin = ledger_name_find(ledger, str_of(rebuild->flow->twin->name));
    int result = rebuild->twin ? ledger_each_ack(ledger, take_ack, rebuild, rebuild->err) : 0;
    ledger_close(&ledger);
    return result ? -1 : send_keys(rebuild);
}

static int end(struct rebuild *rebuild, bool keeps)
{
    const struct conf_flow *flow = rebuild->flow;
    if (await(rebuild, "end", json_pack("{s:b}", "keeps", keeps), STR_ABSENT) < 0)
        return -1;
    tell("flow %s writes through %s again; %s is no longer kept current, and may be deleted",
         flow->name, rebuild->alias, keeps ? flow->pinned : flow->twin->index);
    return send_acks(rebuild, "forget");
}

static int finish(struct rebuild *rebuild, bool is_swapped)
{
    if (!is_swapped)
        return err_set(rebuild->err,
                       "%s still stands for the old index; run this without --finish first",
                       rebuild->alias);
    if (overtake(rebuild, true, false) < 0)
        return -1;
    if (rebuild->held)
        return err_set(rebuild->err,
                       "%lld changes are held for the new index; replay or drop them first: "
                       "`escrow held --flow %s`",
                       rebuild->held, rebuild->flow->twin->name);
    return send_acks(rebuild, "adopt") < 0 ? -1 : end(rebuild, true);
}

static int roll_back(struct rebuild *rebuild, bool is_swapped)
{
    const struct conf_flow *flow = rebuild->flow;
    if (await(rebuild, "reload", NULL, STR_ABSENT) < 0)
        return -1;
    if (is_swapped && (overtake(rebuild, true, true) < 0 ||
                       move_alias(rebuild, flow->twin->index, flow->pinned, true) < 0))
        return -1;
    if (is_swapped && rebuild->held)
        tell("it lacks %lld held changes; see `escrow held --flow %s`", rebuild->held, flow->name);
    rebuild->order = max_i64(rebuild->order, clock_wall_ms());
    return end(rebuild, false);
}

static int go_on(struct rebuild *rebuild)
{
    const struct conf_flow *flow = rebuild->flow;
    char *index = alias_resolve(&rebuild->search, rebuild->alias, rebuild->err);
    if (!index)
        return -1;
    bool is_swapped = strcmp(index, flow->twin->index) == 0,
         is_known = is_swapped || strcmp(index, flow->pinned) == 0;
    free(index);
    if (!is_known)
        return err_set(rebuild->err, "someone else has moved %s; point it at %s again",
                       rebuild->alias, flow->pinned);
    if (cli_flag(rebuild->args, "finish"))
        return finish(rebuild, is_swapped);
    if (cli_flag(rebuild->args, "rollback"))
        return roll_back(rebuild, is_swapped);
    if (!is_swapped && fill_and_swap(rebuild) < 0)
        return -1;
    tell("%s is kept current too, until `escrow rebuild %s --finish` or `--rollback`", flow->pinned,
         flow->name);
    return 0;
}

static int act(struct rebuild *rebuild)
{
    const struct cli_args *args = rebuild->args;
    const char *path = cli_flag(args, "index-file");
    bool ends = cli_flag(args, "finish") || cli_flag(args, "rollback");
    if (!!path + !!cli_flag(args, "finish") + !!cli_flag(args, "rollback") > 1)
        return err_set(rebuild->err, "give only one of --index-file, --finish and --rollback");
    if (load(rebuild) < 0 || check_alone(rebuild) < 0)
        return -1;
    if (!rebuild->flow->twin && !path)
        return err_set(rebuild->err, "flow %s is not being rebuilt%s", rebuild->flow->name,
                       ends ? "" : "; begin with --index-file FILE");
    if (rebuild->flow->twin && path)
        return err_set(rebuild->err,
                       "flow %s is being rebuilt already, into %s; go on without --index-file, or "
                       "end that with --finish or --rollback",
                       rebuild->flow->name, rebuild->flow->twin->index);
    meter_start(0);
    if (path && begin(rebuild, path) < 0)
        return -1;
    int result = go_on(rebuild);
    release(rebuild);
    return result;
}

static int run(const struct cli_args *args, struct escrow_err *err)
{
    struct rebuild rebuild = {.args = args, .err = err};
    int result = act(&rebuild);
    meter_clear();
    search_close(&rebuild.search);
    conf_free(&rebuild.conf);
    buf_free(&rebuild.keys);
    return result;
}

static const struct cli_flag flags[] = {
    CLI_FLAG_CONFIG,
    {"index-file", "FILE", "Begin, with these settings and mappings. Without any flag, go on."},
    {"allow-fewer", NULL, "Swap although the new index has fewer documents than the old."},
    {"finish", NULL, "Keep the new index, and stop writing to the old."},
    {"rollback", NULL, "Go back to the old index, and stop writing to the new."},
    {0},
};

const struct cli_command cmd_rebuild = {
    "rebuild", "FLOW", 1, 1, "Fill a new index, prove it, and move the alias to it.", flags, run};
