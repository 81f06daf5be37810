#include "outcome/doubt.h"

#include "base/clock.h"
#include "base/failure.h"
#include "base/mem.h"

#define SETTLED_NAME "settled/%s"

static const struct {
    const char *name, *text;
} doubts[DOUBT_COUNT] = {
    [DOUBT_GAP] = {"gap", "retention or compaction removed records before escrow read them, so "
                          "their changes are missing from the index"},
    [DOUBT_CUT] = {"cut", "the log was cut, rebuilt or replaced by a mirror, so the index may have "
                          "changes that the log has lost"},
    [DOUBT_TOMBSTONES] =
        {"tombstones", "escrow was behind for longer than delete.retention.ms, so compaction may "
                       "have removed tombstones unread"},
    [DOUBT_TRUNCATE] = {"truncate", "a table was truncated, and its documents are still there"},
    [DOUBT_OPEN_TRANSACTION] = {"open_transaction",
                                "records wait behind a transaction that is still open"},
    [DOUBT_REPAIRED_LEDGER] = {"repaired_ledger",
                               "the ledger was repaired, and has lost acks or held changes"},
    [DOUBT_NO_ANCHOR] = {"no_anchor",
                         "escrow went on from an offset that a reset, a mirror or another program "
                         "committed, and cannot tell what came before it"},
    [DOUBT_FUTURE] = {"future", "a record is dated over 15 s ahead, so a change of its ID from "
                                "another partition may lose to it"},
    [DOUBT_UPGRADE] = {"upgrade", "an older escrow ordered changes by their partition's clock, "
                                  "which could leave documents stale"},
};

const char *doubt_name(enum doubt doubt)
{
    return doubts[doubt].name;
}

const char *doubt_text(enum doubt doubt)
{
    return doubts[doubt].text;
}

void doubt_add_remedy(enum doubt doubt, const struct conf_flow *flow, struct buf *out)
{
    if (doubt == DOUBT_OPEN_TRANSACTION) {
        buf_add(out, STR("it passes when the transaction ends; `kafka-transactions.sh "
                         "find-hanging` finds one that never will"));
        return;
    }
    if (doubt == DOUBT_GAP && conf_flow_has_table(flow))
        buf_printf(out, "run `escrow verify %s --against sql --db URL --repair`, or ", flow->name);
    else if (doubt == DOUBT_GAP)
        buf_add(out, STR("produce those changes again, and then "));
    else if (flow->kafka || flow->sql || strcmp(flow->file, "-") != 0)
        buf_printf(out, "run `escrow verify %s --against %s --repair%s`, or ", flow->name,
                   flow->kafka ? "kafka"
                   : flow->sql ? "sql"
                               : "file",
                   doubt == DOUBT_TRUNCATE ? " --allow-mass-delete" : "");
    buf_printf(out, "vouch for the index with `escrow accept %s --why REASON`", flow->name);
}

void settlement_store(struct ledger *ledger, const char *flow, const struct settlement *settlement)
{
    char *name = mem_printf(SETTLED_NAME, flow);
    struct buf value = {0};
    clock_format(&value, clock_wall_ms());
    buf_printf(&value, " %s", settlement->why);
    ledger_state_put(ledger, str_of(name), buf_str(&value));
    buf_free(&value);
    free(name);
}

json_t *settlement_load(struct ledger *ledger, const char *flow)
{
    char *name = mem_printf(SETTLED_NAME, flow);
    str why = ledger_state_get(ledger, str_of(name));
    free(name);
    if (!why.ptr)
        return NULL;
    json_t *time = failure_json_text(str_cut(&why, ' '));
    return json_pack("{s:o, s:o}", "time", time, "why", failure_json_text(why));
}
