#include "outcome/scope.h"

#include <stdio.h>

#include "outcome/progress.h"

enum {
    STATE_NAME_BYTES = 128 /* a flow's name has at most 100 */
};

static str state_name(char name[STATE_NAME_BYTES], const char *flow)
{
    snprintf(name, STATE_NAME_BYTES, "scope/%s", flow);
    return str_of(name);
}

/* With its colon, or empty; absent where none was ever chosen. */
static str scope_of(struct ledger *ledger, const char *flow)
{
    char name[STATE_NAME_BYTES];
    str stored = ledger_state_get(ledger, state_name(name, flow));
    return str_is(stored, ":") ? STR("") : stored;
}

static bool has_run(struct ledger *ledger, const char *flow)
{
    struct totals totals;
    totals_load(ledger, flow, &totals);
    return scope_of(ledger, flow).ptr || totals.acked || totals.held || totals.dropped;
}

static bool is_taken(struct ledger *ledger, const struct conf *conf, str scope)
{
    for (const struct conf_flow *each = conf->flows; each < conf->flows + conf->flow_count; each++)
        if (has_run(ledger, each->name) && str_equal(scope_of(ledger, each->name), scope))
            return true;
    return false;
}

/* Flows of one cluster share a scope, so that they know of each other's writes. */
static void find_scope(struct ledger *ledger, const struct conf *conf, const struct conf_flow *flow,
                       struct buf *scope_out)
{
    if (flow->merges) {
        buf_printf(scope_out, "%s:", flow->name);
        return;
    }
    for (const struct conf_flow *each = conf->flows; each < conf->flows + conf->flow_count; each++)
        if (each->elastic == flow->elastic && !each->merges && has_run(ledger, each->name)) {
            buf_add(scope_out, scope_of(ledger, each->name));
            return;
        }
    for (int tries = flow->cluster != NULL;; tries++) {
        scope_out->len = 0;
        if (tries)
            buf_printf(scope_out, "%s%.0d:", flow->cluster ? flow->cluster : "elastic",
                       tries > 1 ? tries : 0);
        if (!is_taken(ledger, conf, buf_str(scope_out)))
            return;
    }
}

void scope_choose(struct ledger *ledger, const struct conf *conf, const struct conf_flow *flow)
{
    char name[STATE_NAME_BYTES];
    struct buf scope = {0};
    if (has_run(ledger, flow->name))
        return;
    find_scope(ledger, conf, flow, &scope);
    if (scope.len || conf->cluster_count)
        ledger_state_put(ledger, state_name(name, flow->name),
                         scope.len ? buf_str(&scope) : STR(":"));
    buf_free(&scope);
}

static uint32_t look_up(struct ledger *ledger, const char *flow, str index, bool adds)
{
    struct buf text = {0};
    buf_add(&text, scope_of(ledger, flow));
    buf_add(&text, index);
    uint32_t name =
        adds ? ledger_name(ledger, buf_str(&text)) : ledger_name_find(ledger, buf_str(&text));
    buf_free(&text);
    return name;
}

uint32_t scope_name(struct ledger *ledger, const char *flow, str index)
{
    return look_up(ledger, flow, index, true);
}

uint32_t scope_find(struct ledger *ledger, const char *flow, str index)
{
    return look_up(ledger, flow, index, false);
}

str scope_index(struct ledger *ledger, const char *flow, uint32_t name)
{
    str text = ledger_name_text(ledger, name);
    size_t skip = text.len && memchr(text.ptr, ':', text.len) ? scope_of(ledger, flow).len : 0;
    return skip && skip <= text.len ? (str){text.ptr + skip, text.len - skip} : text;
}
