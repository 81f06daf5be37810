#include "outcome/doubt.h"

static const struct {
    const char *name, *text;
} doubts[DOUBT_COUNT] = {
    [DOUBT_GAP] = {"gap", "retention removed records before escrow read them, so their changes are "
                          "missing from the index"},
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
