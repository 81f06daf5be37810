#include "proxy/guard.h"

#include <inttypes.h>

#include "json/doc.h"

#define ERASED_AT STR("proxy/erased_at")
#define DELETED_IN STR("proxy/deleted_in")

static struct guard guard_after(const struct ledger_entry *ack)
{
    if (!ack || ack->flags & LEDGER_DELETED || ack->seq_no < 0 || ack->primary_term <= 0)
        return (struct guard){0};
    return (struct guard){GUARD_SEQ_NO, ack->seq_no, ack->primary_term};
}

void guard_store(const struct request_item *item, const struct ledger_entry *ack, bool unchecked,
                 struct record *record, struct buf *bytes)
{
    struct request_item guarded = *item;
    bytes->len = 0;
    if (!item->guard.kind && item->op != REQUEST_CREATE) {
        guarded.guard = guard_after(ack);
        pack_str(bytes, STR("guard"));
        pack_str(bytes, STR("escrow"));
    }
    if (unchecked) {
        pack_str(bytes, STR("permission"));
        pack_str(bytes, STR("unchecked"));
    }
    size_t headers_len = bytes->len;
    guarded.body = STR("");
    request_write(bytes, &guarded);
    str lines = str_after(buf_str(bytes), headers_len);
    record->key = item->garbled ? item->action : str_cut(&lines, '\n');
    record->value = item->body;
    record->headers = (str){bytes->ptr, headers_len};
}

/* The cluster takes no guard with an upsert, so the guard picks one of the upsert's two halves. */
static void resolve_upsert(struct doc *doc, struct request_item *item)
{
    struct escrow_err ignored;
    if (doc_load(doc, item->body, &ignored) < 0)
        return;
    if (item->guard.kind) {
        doc_remove(doc, STR("upsert"));
        doc_remove(doc, STR("doc_as_upsert"));
        doc_remove(doc, STR("scripted_upsert"));
        item->body = doc_text(doc);
        return;
    }
    bool as_upsert = str_equal(doc_get(doc, STR("doc_as_upsert")), STR("true"));
    bool scripted = str_equal(doc_get(doc, STR("scripted_upsert")), STR("true"));
    str fresh = doc_get(doc, as_upsert ? STR("doc") : STR("upsert"));
    if (fresh.ptr && !scripted) {
        item->op = REQUEST_CREATE;
        item->body = fresh;
    }
}

/* The replay of the ID's previous held change has moved the document on, and nothing else. */
static bool follows_replay(struct ledger *ledger, const struct ledger_held *held,
                           struct ledger_entry *ack_out)
{
    struct escrow_err ignored;
    return ledger_find_ack(ledger, held->key, ack_out, &ignored) > 0 &&
           ack_out->source == ledger_name_find(ledger, STR(GUARD_REPLAY_SOURCE)) &&
           (uint64_t)ack_out->offset < held->number && ack_out->time_ms >= held->time_ms;
}

/* False when the item has no guard. Its body may point into `doc`. `replayed` may be NULL. */
static bool settle(const struct ledger_entry *replayed, const struct record *record,
                   struct doc *doc, struct request_item *item)
{
    item->body = record->value;
    if (item->garbled || (item->op != REQUEST_DELETE && !item->body.ptr))
        return false;
    if (replayed && record_header(record, STR("guard")).ptr)
        item->guard = guard_after(replayed);
    if (item->op == REQUEST_UPDATE)
        resolve_upsert(doc, item);
    if (item->op == REQUEST_INDEX && !item->guard.kind)
        item->op = REQUEST_CREATE;
    return item->op == REQUEST_CREATE || item->guard.kind;
}

void guard_note_delete_by_query(struct ledger *ledger, int64_t now_ms)
{
    char time[sizeof(uint64_t)];
    store_u64(time, (uint64_t)now_ms);
    ledger_state_put(ledger, ERASED_AT, (str){time, sizeof time});
}

void guard_note_delete(struct ledger *ledger, uint32_t index)
{
    str name = ledger_name_text(ledger, index), known = ledger_state_get(ledger, DELETED_IN);
    for (struct unpack in = {.rest = known}; in.rest.len && !in.broken;)
        if (str_equal(unpack_str(&in), name))
            return;
    struct buf names = {0};
    buf_add(&names, known);
    pack_str(&names, name);
    ledger_state_put(ledger, DELETED_IN, buf_str(&names));
    buf_free(&names);
}

static bool may_follow_delete(struct ledger *ledger, const struct ledger_held *held,
                              const struct request_item *item)
{
    if (held->flags & (HELD_NO_ID | HELD_DELETE) || item->guard.kind == GUARD_SEQ_NO)
        return false;
    bool may = (int64_t)unpack_u64(&(struct unpack){.rest = ledger_state_get(ledger, ERASED_AT)}) >=
               held->time_ms;
    struct buf names = {0};
    buf_add(&names, ledger_state_get(ledger, DELETED_IN));
    for (struct unpack in = {.rest = buf_str(&names)}; in.rest.len && !in.broken && !may;) {
        uint32_t index = ledger_name_find(ledger, unpack_str(&in));
        struct ledger_entry ack;
        struct escrow_err ignored;
        int found = index == held->index
                        ? 0
                        : ledger_find_ack(ledger, ledger_key(index, item->id), &ack, &ignored);
        may = found < 0 || (found && ack.flags & LEDGER_DELETED && ack.time_ms >= held->time_ms);
    }
    buf_free(&names);
    return may;
}

bool guard_is_unchecked(const struct record *record)
{
    return record_header(record, STR("permission")).ptr;
}

int guard_recall(struct ledger *ledger, const struct ledger_held *held,
                 const struct ledger_held *previous, bool may_revive, struct request *request,
                 struct escrow_err *err)
{
    struct ledger_entry ack = {
        .flags = previous && previous->flags & HELD_DELETE ? LEDGER_DELETED : 0, .primary_term = 1};
    const struct ledger_entry *replayed =
        previous || follows_replay(ledger, held, &ack) ? &ack : NULL;
    struct held_payload payload;
    struct request stored = {0};
    struct buf bytes = {0}, id = {0};
    struct doc *doc = doc_new();
    int result = held_load(ledger, held, &bytes, &payload, err);
    if (result == 0 && request_read(&stored, payload.record.key, NULL, err) == 0 &&
        stored.count == 1 && settle(replayed, &payload.record, doc, stored.items) &&
        (may_revive || !may_follow_delete(ledger, held, stored.items))) {
        struct request_item *item = request_add(request);
        *item = *stored.items;
        /* With an ID of its own, a replay whose answer is lost can be repeated. */
        if (!item->id.ptr && item->op == REQUEST_CREATE) {
            buf_printf(&id, "%.16s-%" PRIu64, ledger_uuid(ledger), held->number);
            item->id = buf_str(&id);
        }
        str *texts[] = {&item->action, &item->body,    &item->index,
                        &item->id,     &item->routing, &item->pipeline};
        for (size_t i = 0; i < COUNT_OF(texts); i++)
            *texts[i] = request_keep(request, *texts[i]);
        result = 1;
    }
    request_free(&stored);
    buf_free(&bytes);
    buf_free(&id);
    doc_free(&doc);
    return result;
}
