#include "verify/proof/acks.h"

#include <inttypes.h>

#include "base/err.h"
#include "base/log.h"
#include "base/mem.h"
#include "verify/against/judge.h"
#include "verify/proof/claims.h"
#include "verify/scan/compare.h"

struct acks {
    struct check *check;
    struct flow_acks own;
    json_t *marks; /* the last run's, and after a proof this one's */
    bool proved;
    struct compare compare;
};

static int want(void *arg, const struct ledger_entry *ack, int32_t hash)
{
    struct acks *acks = arg;
    struct check *check = acks->check;
    int result;
    (void)hash;
    const struct pair *pair = flow_acks_pair(&acks->own, ack, &result);
    if (!pair || (check->only && !ids_has(check->only, ack->id)))
        return result;
    struct view view = judge_view_of_ack(check, pair->target, ack);
    return compare_want(&acks->compare, pair->target, ack->id, &view, acks->own.err);
}

static int scan(struct acks *acks)
{
    compare_init(&acks->compare, acks->check);
    acks->compare.stamps = true;
    int result = flow_acks_walk(&acks->own, &(struct ledger_walk){NULL, want, acks}) ||
                         compare_read_index(&acks->compare, acks->own.err) < 0
                     ? -1
                     : compare_finish(&acks->compare, acks->own.err);
    compare_clear(&acks->compare);
    return result;
}

int acks_find_suspects(struct acks *acks, struct escrow_err *err)
{
    struct check *check = acks->check;
    enum verify_method method = check->options->method;
    acks->own.err = err;
    if (check->options->index && flow_acks_find_original(&acks->own) < 0)
        return -1;
    if (check->only && method != VERIFY_METHOD_SCAN) {
        check_method(check, "mget", "%zu listed IDs", check->only->count);
        return scan(acks);
    }
    if (method == VERIFY_METHOD_SCAN) {
        check_method(check, "scan", "as --method asks");
        return scan(acks);
    }
    if (check->copy_of) {
        check_method(check, "scan", "%s is taken for a copy of %s", check->options->index,
                     ledger_name_text(check->ledger, check->copy_of).ptr);
        return scan(acks);
    }
    json_t *marks;
    int result = claims_prove(&acks->own, acks->marks, &marks);
    acks->proved = result == 0;
    json_decref(acks->marks);
    acks->marks = marks;
    if (acks->proved)
        check_method(check, "proof", "counted by sequence number, and fetched %" PRIu64,
                     check->tally.fetched);
    if (result != CLAIMS_UNSOUND)
        return result;
    if (method == VERIFY_METHOD_PROOF)
        return err_wrap(err, "the proof does not hold; use --method scan");
    check_method(check, "scan", "%s", err->text);
    check_start_again(check);
    return scan(acks);
}

int acks_explain(struct acks *acks, uint32_t target, str id, const struct view *stored,
                 struct escrow_err *err)
{
    return flow_acks_explain(&acks->own, target, id, stored, err);
}

struct acks *acks_new(struct check *check)
{
    struct acks *acks = mem_zalloc(1, sizeof *acks);
    acks->check = check;
    acks->own.check = check;
    acks->own.flow = ledger_name_find(check->ledger, str_of(check->flow->name));
    char *path = check_path(check->options->conf, check->flow, "marks");
    json_t *kept = path ? spool_get_summary(path) : NULL;
    acks->marks = json_incref(json_object_get(kept, ledger_uuid(check->ledger)));
    json_decref(kept);
    free(path);
    return acks;
}

void acks_finish(struct acks *acks, bool clean)
{
    const struct check *check = acks->check;
    /* Until a scan has found a changed history clean, the old marks keep the proof away from it. */
    if (check->only || check->options->index || !(acks->proved || clean))
        return;
    char *path = check_path(check->options->conf, check->flow, "marks");
    json_t *kept = json_pack("{so}", ledger_uuid(check->ledger),
                             acks->proved ? json_incref(acks->marks) : json_object());
    struct escrow_err err;
    if (path && spool_put_summary(path, kept, &err) < 0)
        log_warn("%s", err.text);
    json_decref(kept);
    free(path);
}

void acks_free(struct acks **acks)
{
    struct acks *self = *acks;
    if (!self)
        return;
    flow_acks_clear(&self->own);
    json_decref(self->marks);
    free(self);
    *acks = NULL;
}
