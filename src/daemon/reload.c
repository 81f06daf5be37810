#include "daemon/reload.h"

#include "base/err.h"
#include "base/mem.h"
#include "map/map.h"

/* The proxy's recorder is tied to such a flow, or its source cannot be opened again. */
static bool needs_restart(const struct conf_flow *flow)
{
    return flow->watch || flow->imports || source_type_of(flow) == &source_pipe;
}

static int refuse(const struct conf_flow *flow, struct escrow_err *err)
{
    return err_set(err,
                   "flow %s watches, imports or reads standard input, so only a restart adds, "
                   "changes or removes it",
                   flow->name);
}

static int check_flow(const struct conf *conf, const struct conf_flow *flow, struct ledger *ledger,
                      uint64_t *fingerprint_out, struct escrow_err *err)
{
    struct map *map = map_open(conf, flow, err);
    if (!map)
        return -1;
    *fingerprint_out = runner_fingerprint(flow, map_fingerprint(map));
    map_close(&map);
    if (runner_check(conf, flow, false, err) < 0 ||
        pools_check(conf_cluster_of(conf, flow), err) < 0)
        return err_wrap(err, "%s: flow %s", conf->path, flow->name);
    return identity_matters(flow) ? identity_check_settings(ledger, flow, err) : 0;
}

static bool stays(const struct runner *runner, const struct conf *conf,
                  const uint64_t *fingerprints)
{
    struct escrow_err ignored;
    const struct conf_flow *flow = conf_flow_named(conf, runner->conf->name, &ignored);
    return flow && fingerprints[flow - conf->flows] == runner->fingerprint;
}

static int check_all(const struct conf *old, const struct conf *conf, struct ledger *ledger,
                     const struct runner *runners, uint64_t *fingerprints_out,
                     struct escrow_err *err)
{
    struct escrow_err ignored;
    if (conf->fixed != old->fixed)
        return err_set(err, "only a restart changes `ledger`, `rules`, `log_format`, `monitor`, "
                            "`proxy` or the proxy's cluster");
    if (!conf->flow_count && !conf->proxy)
        return err_set(err, "%s has no flows to run", conf->path);
    for (size_t i = 0; i < conf->flow_count; i++) {
        const struct conf_flow *flow = &conf->flows[i],
                               *before = conf_flow_named(old, flow->name, &ignored);
        if (needs_restart(flow) && !(before && needs_restart(before)))
            return refuse(flow, err);
        if (check_flow(conf, flow, ledger, &fingerprints_out[i], err) < 0)
            return -1;
    }
    for (const struct runner *runner = runners; runner; runner = runner->next)
        if (needs_restart(runner->conf) && !stays(runner, conf, fingerprints_out))
            return refuse(runner->conf, err);
    return 0;
}

struct conf *reload_prepare(const struct conf *old, struct ledger *ledger, struct runner *runners,
                            struct escrow_err *err)
{
    if (!old->has_file) {
        err_format(err, "this daemon was started with flags; `escrow run --print-config` writes a "
                        "file for them");
        return NULL;
    }
    struct conf *conf = conf_load(old->path, err);
    if (!conf)
        return NULL;
    uint64_t *fingerprints = mem_zalloc(conf->flow_count, sizeof *fingerprints);
    if (check_all(old, conf, ledger, runners, fingerprints, err) < 0)
        conf_free(&conf);
    for (struct runner *runner = runners; conf && runner; runner = runner->next) {
        if (needs_restart(runner->conf) ||
            (stays(runner, conf, fingerprints) && runner->state != RUNNER_FAILED))
            continue;
        log_info("flow %s: stopping, for the new config", runner->conf->name);
        runner_stop(runner);
    }
    free(fingerprints);
    return conf;
}
