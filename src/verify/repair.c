/*
 * Repair. While suspects are judged, what would mend them is only noted; nothing is sent until the
 * whole run has seen all that it set out to see.
 */
#include <inttypes.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/guard.h"
#include "elastic/address.h"
#include "elastic/bulk.h"
#include "verify/check.h"
#include "verify/sender.h"
#include "json/span.h"

enum {
    PROBES_A_REQUEST = 500
};

bool repair_wants(const struct check *check, enum finding_kind kind)
{
    enum verify_mend mend = check->after_repair ? VERIFY_MEND_NOTHING : check->options->mend;
    return mend == VERIFY_MEND_MISSING ? kind == FINDING_MISSING : mend != VERIFY_MEND_NOTHING;
}

bool repair_sends_all(const struct check *check)
{
    return check->options->mend == VERIFY_MEND_LISTED && !check->after_repair;
}

void repair_note_unknown(struct check *check, const struct suspect *suspect)
{
    struct hash key = hash_of(suspect->id, 0);
    uintptr_t times = (uintptr_t)table_get(&check->unknown_ids, key) + 1;
    table_put(&check->unknown_ids, key, (void *)times);
    check->tally.unmendable[DOUBT_NO_RECORD] += times == check->target_count;
}

static bool needs_probe(const struct check *check, const struct suspect *suspect)
{
    return check->targets[suspect->target]->count == 1 && facts_present(&suspect->first) &&
           !look_home(check, suspect, &suspect->first);
}

/* The version that a refusal names, or 0. Its reason starts with the ID, which may be any words. */
static int64_t version_in(str error, str id, struct buf *reason)
{
    static const char words[] = "version conflict, current version [";
    reason->len = 0;
    span_text(span_member(error, STR("reason")), reason);
    const char *at = reason->len > id.len ? strstr(buf_text(reason) + id.len, words) : NULL;
    return at ? strtoll(at + sizeof words - 1, NULL, 10) : 0;
}

static int send_probes(struct check *check, struct suspect **suspects, size_t count,
                       struct escrow_err *err)
{
    struct buf *body = &check->scratch;
    body->len = 0;
    for (size_t i = 0; i < count; i++) {
        str routing = suspects[i]->first.routing;
        buf_add(body, STR("{\"delete\":{\"version\":0,\"version_type\":\"external\","));
        address_add(body, str_of(check->targets[suspects[i]->target]->name), suspects[i]->id,
                    routing.len ? routing : STR_ABSENT);
        buf_add(body, STR("}}\n"));
    }
    struct bulk_answer answer = {0};
    int result = search_call(&check->search, "POST", NULL, buf_str(body), err, "/_bulk");
    if (!result)
        result = bulk_read(&answer, buf_str(&check->search.answer), err);
    for (size_t i = 0; i < count && i < answer.count && !result; i++)
        suspects[i]->remembered = version_in(answer.items[i].error, suspects[i]->id, body);
    bulk_answer_free(&answer);
    return result;
}

/*
 * For a minute after a delete the cluster refuses lower versions, and no read shows that version.
 * A delete at version 0 does: it is below every document's, so it can only be refused or find none.
 */
int repair_probe(struct check *check, struct batch *batch, struct escrow_err *err)
{
    if (!repair_wants(check, FINDING_MISSING) || check->options->dry_run ||
        !conf_flow_keyed(check->flow))
        return 0;
    struct suspect *probed[PROBES_A_REQUEST];
    for (size_t at = 0; at < batch->count;) {
        size_t count = 0;
        for (; at < batch->count && count < PROBES_A_REQUEST; at++)
            if (needs_probe(check, batch->items[at]))
                probed[count++] = batch->items[at];
        if (count && send_probes(check, probed, count, err) < 0)
            return -1;
    }
    return 0;
}

static void pack_item(struct buf *out, const struct replay_item *item)
{
    str texts[] = {item->index, item->id, item->body, item->routing, item->pipeline};
    out->len = 0;
    pack_str(out, (str){item->source, strlen(item->source) + 1});
    record_pack(out, &item->record);
    pack_u64(out, (uint64_t)item->version);
    pack_u64(out, (uint64_t)item->floor);
    pack_u32(out, item->is_delete);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        pack_str(out, texts[i]);
}

static void unpack_item(str bytes, struct replay_item *item)
{
    str *texts[] = {&item->index, &item->id, &item->body, &item->routing, &item->pipeline};
    struct unpack in = {.rest = bytes};
    item->source = unpack_str(&in).ptr;
    record_unpack(&in, &item->record);
    item->version = (int64_t)unpack_u64(&in);
    item->floor = (int64_t)unpack_u64(&in);
    item->is_delete = unpack_u32(&in);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = unpack_str(&in);
}

static int note(struct check *check, const struct suspect *suspect, const struct replay_item *item,
                struct escrow_err *err)
{
    pack_item(&check->scratch, item);
    if (spool_add(item->is_delete ? check->deletes : check->writes, buf_str(&check->scratch), err) <
        0)
        return -1;
    ++*(item->is_delete ? &check->tally.deletes : &check->tally.writes);
    check->mended_count++;
    return check_pack_suspect(check, check->mended, suspect->target, suspect->id,
                              suspect->kept ? &suspect->record : &suspect->first, err);
}

/* The highest version that the cluster or the ledger knows of the ID, which a write must reach. */
static int64_t floor_of(const struct suspect *suspect)
{
    int64_t floor =
        suspect->ack.version > suspect->remembered ? suspect->ack.version : suspect->remembered;
    for (uint32_t i = 0; i < suspect->copy_count; i++)
        if (suspect->copies[i].facts.version > floor)
            floor = suspect->copies[i].facts.version;
    return floor;
}

int repair_write(struct check *check, struct batch *batch, struct suspect *suspect,
                 struct escrow_err *err)
{
    if (!suspect->kept || suspect->record.flags & FACTS_GONE) {
        check->tally.unmendable[DOUBT_NO_RECORD] += !suspect->kept;
        return 0;
    }
    struct replay_item item = {.source = check->upstream.lanes[suspect->record.lane].name,
                               .version = suspect->record.clock,
                               .id = suspect->id};
    struct expected whole = {0};
    struct mapped mapped;
    item.floor = floor_of(suspect);
    int result = 0;
    if (suspect->record.flags & FACTS_PARTIAL)
        result = trace_expect(check, batch, suspect, &whole, err);
    if (!result && !(result = trace_record(check, batch, suspect, &item.record, &mapped, err))) {
        item.index = mapped.index;
        /* Its unchanged columns must come from the source, not from a lost or wrong document. */
        if (whole.state == EXPECTED_WHOLE) {
            item.body = buf_str(&whole.body);
            item.routing = mapped.routing;
            item.pipeline = mapped.pipeline;
            item.version = check->flow->version_field ? mapped.version : item.version;
        }
        result = note(check, suspect, &item, err);
    }
    trace_forget(&whole);
    return result;
}

int repair_delete(struct check *check, struct suspect *suspect, const struct copy *copy,
                  const struct facts *cause, struct escrow_err *err)
{
    const struct survey *survey = check->targets[suspect->target];
    bool placed = cause->flags & FACTS_PLACED;
    struct replay_item item = {
        .source = placed || check->upstream.lane_count
                      ? check->upstream.lanes[placed ? cause->lane : 0].name
                      : check->flow->name,
        .record = {.offset = placed ? cause->offset : -1, .time_ms = clock_wall_ms()},
        .version = placed && cause->version > 0 ? cause->version : 0,
        .index =
            str_of(survey->count > 1 ? survey->concretes[copy->facts.concrete].name : survey->name),
        .id = suspect->id,
        .is_delete = true,
        .routing = copy->facts.routing,
    };
    item.floor = floor_of(suspect);
    item.version = item.floor > item.version ? item.floor : item.version;
    return note(check, suspect, &item, err);
}

static int send_all(struct check *check, struct spool *items, uint64_t count,
                    struct escrow_err *err)
{
    const struct verify_options *options = check->options;
    struct sender sender;
    sender_open(&sender, options, count);
    int result = 0;
    str bytes;
    for (uint64_t at = 0; !result && (result = spool_next(items, &at, &bytes, err)) > 0;) {
        struct replay_item item;
        unpack_item(bytes, &item);
        result = sender_add(&sender, &item, err);
    }
    return sender_close(&sender, result, &check->tally.sent, err);
}

/* Fails if the deletes must not be sent. */
static int guard_deletes(struct check *check, struct escrow_err *err)
{
    const struct tally *tally = &check->tally;
    uint64_t stored = 0;
    if (check->flow->never_deletes)
        return err_set(err, "%" PRIu64 " extra documents stay, since the flow has deletes = false",
                       tally->deletes);
    for (size_t i = 0; i < DOUBT_KINDS; i++)
        if (tally->doubts[i])
            return err_set(err, "nothing was deleted, since the check could not see everything");
    for (uint32_t i = 0; i < check->target_count; i++) {
        struct page page = {0};
        if (check->targets[i]->count &&
            search_count(&check->search, check->targets[i]->name, -1, STR("{\"match_all\":{}}"),
                         NULL, &page, err) < 0)
            return -1;
        stored += (uint64_t)page.total;
    }
    if (check->options->mass_delete ||
        !guard_refuses(tally->deletes, stored, check->only ? stored - 1 : tally->checked))
        return 0;
    return err_set(err,
                   "refusing to delete %" PRIu64 " of %" PRIu64 " documents, so none was deleted; "
                   "if the source is whole and this is meant, add --allow-mass-delete",
                   tally->deletes, stored);
}

int repair_run(struct check *check, struct escrow_err *err)
{
    struct tally *tally = &check->tally;
    struct escrow_err refusal;
    bool refused = tally->deletes && guard_deletes(check, &refusal) < 0;
    if (refused)
        tally->deletes = 0;
    /* Deletes go first: that of a stray copy takes the place of the ID's ack. */
    if ((tally->deletes && send_all(check, check->deletes, tally->deletes, err) < 0) ||
        (tally->writes && send_all(check, check->writes, tally->writes, err) < 0))
        return -1;
    if (refused)
        return err_set(err, "%s", refusal.text);
    if (check->options->dry_run)
        return 0;
    struct tally before = *tally;
    check->after_repair = true;
    int result = recheck_all(check, check->mended, check->mended_count, err);
    before.still_wrong = tally->still_wrong;
    /* What cannot be judged now is not known to be mended. */
    for (size_t i = 0; i < DOUBT_KINDS; i++)
        before.still_wrong += tally->doubts[i] - before.doubts[i];
    *tally = before;
    return result;
}
