#include "companion/missed.h"

#include "base/err.h"
#include "elastic/search.h"
#include "flow/held.h"

enum {
    DOCS_A_REQUEST = 1000
};

struct lookup {
    struct search search;
    struct mget mget;
    int64_t *versions[DOCS_A_REQUEST]; /* where each document's is to go */
    struct escrow_err *err;
};

static int go_on(struct escrow_err *err)
{
    (void)err;
    return 0;
}

static int take_version(void *arg, const struct hit *hit, size_t tag)
{
    struct lookup *lookup = arg;
    *lookup->versions[tag] = hit->found ? hit->version : 0;
    return *lookup->versions[tag] < 0 ? err_set(lookup->err, "_mget gave no version") : 0;
}

static int look_up(struct lookup *lookup, struct ledger *ledger, struct ledger_held *const *held,
                   size_t count, int64_t *versions_out, struct escrow_err *err)
{
    struct buf bytes = {0};
    int result = 0;
    for (size_t i = 0; result == 0 && i < count; i++) {
        struct held_payload payload;
        if (!(held[i]->flags & HELD_NO_ID) &&
            (result = held_load(ledger, held[i], &bytes, &payload, err)) == 0) {
            lookup->versions[lookup->mget.count] = &versions_out[i];
            mget_add(&lookup->mget, ledger_name_text(ledger, held[i]->index).ptr, payload.id,
                     payload.routing);
        }
        if (result == 0 && (lookup->mget.count == DOCS_A_REQUEST || i + 1 == count))
            result = mget_send(&lookup->search, &lookup->mget, false, take_version, lookup, err);
    }
    buf_free(&bytes);
    return result;
}

int missed_stored_versions(const struct conf *conf, const struct conf_flow *flow,
                           struct ledger *ledger, struct ledger_held *const *held, size_t count,
                           int64_t *versions_out, struct escrow_err *err)
{
    memset(versions_out, 0, count * sizeof *versions_out);
    if (!flow->watch || flow->version_field)
        return 0;
    struct lookup lookup = {.err = err};
    int result = search_open(&lookup.search, &conf->elastic, go_on, err);
    if (result == 0)
        result = look_up(&lookup, ledger, held, count, versions_out, err);
    search_close(&lookup.search);
    buf_free(&lookup.mget.body);
    return result == 0 ? 0
                       : err_wrap(err,
                                  "flow %s: cannot tell what a replay would replace (--to-topic "
                                  "leaves the writing to the shipper)",
                                  flow->name);
}
