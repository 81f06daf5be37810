/*
 * A change may lack columns that did not change. An `update` could keep them but takes no external
 * version, so they are copied from the document before it, and the whole is written as usual.
 */
#include "elastic/address.h"
#include "elastic/classify.h"
#include "flow/core.h"
#include "json/scan.h"
#include "json/span.h"

#define REMEDY "; set REPLICA IDENTITY FULL on the table and update the row, or snapshot it again"

/* The raw name with its quotes, which the scanner leaves just outside it. */
static bool is_listed(str names, str name)
{
    struct scan scan;
    scan_init(&scan, names);
    if (!scan_enter(&scan, '['))
        return true;
    while (scan_element(&scan)) {
        str listed = scan_value(&scan);
        if (span_kind(listed) == ESCROW_STRING &&
            span_name_is((str){listed.ptr + 1, listed.len - 2}, name))
            return true;
    }
    return false;
}

static size_t count_listed(str names)
{
    struct scan scan;
    size_t count = 0;
    scan_init(&scan, names);
    for (bool is_list = scan_enter(&scan, '['); is_list && scan_element(&scan); count++)
        scan_value(&scan);
    return count;
}

/* False, with the change as it was, when `before` lacks a column that the change names. */
static bool complete(struct flow *flow, struct change *change, str before)
{
    struct buf body = {0}, name = {0};
    struct scan scan;
    size_t copied = 0;
    str open = change->body;
    while (open.ptr[open.len - 1] != '}')
        open.len--;
    buf_add(&body, (str){open.ptr, open.len - 1});
    bool is_empty = !memchr(open.ptr, '"', open.len);

    scan_init(&scan, before);
    bool is_object = scan_enter(&scan, '{');
    for (str raw; is_object && scan_member(&scan, &raw);) {
        str value = scan_value(&scan);
        name.len = 0;
        span_text(span_of_name(raw), &name);
        if (!is_listed(change->unchanged, buf_str(&name)) ||
            span_member(change->body, buf_str(&name)).ptr)
            continue;
        if (copied++ || !is_empty)
            buf_add_char(&body, ',');
        buf_add(&body, span_of_name(raw));
        buf_add_char(&body, ':');
        buf_add(&body, value);
    }
    buf_add_char(&body, '}');
    for (size_t i = 0; scan.line_breaks && i < body.len; i++)
        if (body.ptr[i] == '\n' || body.ptr[i] == '\r')
            body.ptr[i] = ' ';
    bool whole = is_object && copied >= count_listed(change->unchanged);
    if (whole) {
        change_set_body(flow, change, buf_str(&body));
        change->unchanged = STR_ABSENT;
    }
    buf_free(&body);
    buf_free(&name);
    return whole;
}

/* A change of the ID after version `from` and before this one that never reached the index. */
static bool find_missed(struct flow *flow, const struct change *change, int64_t from,
                        bool *retries_out)
{
    struct ledger_entry drop;
    struct escrow_err err;
    *retries_out = false;
    for (const struct ledger_held *held =
             &(struct ledger_held){.version = from, .number = UINT64_MAX};
         (held = ledger_held_next_of(flow->ledger, change->key, held)) &&
         held->version < change->version;) {
        if (held->number != change->origin.held) {
            *retries_out = held->retry_ms;
            return true;
        }
    }
    int found = ledger_find_drop(flow->ledger, change->key, &drop, &err);
    return found < 0 || (found && drop.version > from && drop.version < change->version);
}

/* One of the last owner's held changes may be of this ID. Their own replay comes in order. */
static bool awaits_inherited(const struct flow *flow, const struct change *change)
{
    const struct lane *lane = lane_named(flow, change->origin.source);
    return lane && lane->progress.inherited.offsets.count &&
           change->record.offset >= lane->progress.seen_from;
}

void merge_from_older(struct flow *flow, struct change *change)
{
    bool retries;
    for (; change && change->unchanged.ptr; change = change->newer) {
        const struct change *older = change->older;
        if (!older || !older->body.ptr || older->unchanged.ptr ||
            find_missed(flow, change, older->version, &retries) ||
            !complete(flow, change, older->body))
            return;
    }
}

void merge_write_fetch(struct batch *batch)
{
    buf_add(&batch->path, STR("/_mget"));
    buf_add(&batch->body, STR("{\"docs\":["));
    for (size_t i = 0; i < batch->count; i++) {
        struct change *change = batch->changes[i];
        buf_add(&batch->body, i ? STR(",{") : STR("{"));
        address_add(&batch->body, change->target->text, change->id, change->routing);
        buf_add_char(&batch->body, '}');
    }
    buf_add(&batch->body, STR("]}"));
}

/* Sets the failure when the change cannot be made whole from what is stored. */
static void complete_from_stored(struct flow *flow, struct change *change, str doc,
                                 struct failure *failure)
{
    str error = span_member(doc, STR("error"));
    int64_t version = -1;
    bool retries;
    span_int(span_member(doc, STR("_version")), &version);
    if (error.ptr &&
        !str_equal(span_member(error, STR("type")), STR("\"index_not_found_exception\"")))
        classify_item(failure, 503, error);
    else if (awaits_inherited(flow, change))
        failure_set(failure, FAILURE_BLOCKED, "unchanged_column",
                    "the change leaves out unchanged columns, and waits for the changes that "
                    "another host held");
    else if (find_missed(flow, change, version, &retries))
        failure_set(failure, retries ? FAILURE_BLOCKED : FAILURE_CONFLICT, "unchanged_column",
                    "the change leaves out unchanged columns, and an earlier change of the ID is "
                    "held or was dropped; replay that one" REMEDY);
    else if (change->pipeline.ptr)
        failure_set(failure, FAILURE_INVALID, "unchanged_column",
                    "the change leaves out unchanged columns, and the stored ones have been "
                    "through the ingest pipeline" REMEDY);
    else if (!complete(flow, change, span_member(doc, STR("_source"))))
        failure_set(failure, FAILURE_INVALID, "unchanged_column",
                    "the change leaves out unchanged columns, and the index has no document with "
                    "them" REMEDY);
}

static void take_stored(struct flow *flow, struct change *change, str doc)
{
    struct slot *slot = change->slot;
    struct ledger_entry ack;
    struct failure failure = {0};
    if (flow_find_ack(flow, change->key, &ack) && ack.version > change->version &&
        order_against_ack(flow, change, &ack) == ORDER_SUPERSEDED) {
        outcome_supersede(flow, change);
        order_release(flow, slot, 0);
        return;
    }
    /* An older change that arrived meanwhile has completed it, or must go first. */
    if (change->unchanged.ptr && !change->older)
        complete_from_stored(flow, change, doc, &failure);
    if (failure.type) {
        change->origin.attempts++;
        decide_failure(flow, change, &failure, false);
    } else {
        merge_from_older(flow, change->newer);
        order_release(flow, slot, 0);
    }
    failure_clear(&failure);
}

bool merge_read_fetch(struct batch *batch, str answer)
{
    struct scan scan;
    struct escrow_err ignored;
    scan_init(&scan, answer);
    str whole = scan_value(&scan);
    str docs = scan_end(&scan, &ignored) == 0 ? span_member(whole, STR("docs")) : STR_ABSENT;
    if (span_kind(docs) != ESCROW_ARRAY || count_listed(docs) != batch->count)
        return false;
    scan_init(&scan, docs);
    scan_enter(&scan, '[');
    for (size_t i = 0; scan_element(&scan); i++)
        take_stored(batch->flow, batch->changes[i], scan_value(&scan));
    batch->flow->pauses = 0;
    return true;
}
