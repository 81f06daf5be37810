#include "elastic/bulk.h"

#include <inttypes.h>

#include "base/err.h"
#include "base/mem.h"
#include "base/table.h"
#include "elastic/address.h"
#include "elastic/classify.h"
#include "json/scan.h"
#include "json/span.h"

void bulk_add(struct buf *request, const struct bulk_action *action)
{
    if (action->op == BULK_INDEX)
        buf_add(request, STR("{\"index\":{"));
    else if (action->op == BULK_UPDATE)
        buf_add(request, STR("{\"update\":{\"retry_on_conflict\":5,"));
    else
        buf_add(request, action->op == BULK_CREATE ? STR("{\"create\":{") : STR("{\"delete\":{"));
    address_add(request, action->index, action->id, action->routing);
    if (action->op != BULK_DELETE && action->pipeline.ptr) {
        buf_add(request, STR(",\"pipeline\":"));
        span_quote(action->pipeline, request);
    }
    if (action->version >= 0) {
        buf_add(request, action->strict ? STR(",\"version_type\":\"external\",\"version\":")
                                        : STR(",\"version_type\":\"external_gte\",\"version\":"));
        buf_add_int(request, action->version);
    }
    buf_add(request, STR("}}\n"));
    if (action->op != BULK_DELETE) {
        buf_add(request, action->body);
        buf_add_char(request, '\n');
    }
}

void bulk_path(struct buf *out, int64_t timeout_ms, bool with_versions)
{
    buf_printf(out, "/_bulk?timeout=%" PRId64 "ms&filter_path=" BULK_FILTER_PATH "%s", timeout_ms,
               with_versions ? ",items.*._version" : "");
}

static str unquoted(str span)
{
    return span.len >= 2 && span.ptr[0] == '"' ? (str){span.ptr + 1, span.len - 2} : STR_ABSENT;
}

static bool has_failed_copies(str shards)
{
    static const str usual_end = {"\"failed\":0}", 11};
    int64_t failed;
    if (shards.len >= usual_end.len &&
        str_equal(str_after(shards, shards.len - usual_end.len), usual_end))
        return false;
    return span_int(span_member(shards, STR("failed")), &failed) && failed > 0;
}

/* The members whose values differ from one item to the next. */
enum hole {
    HOLE_INDEX,
    HOLE_ID,
    HOLE_VERSION,
    HOLE_SEQ_NO,
    HOLE_COUNT
};

/* An item that was read in full. Most that follow it differ only in its holes. */
struct pattern {
    struct bulk_item item;
    size_t count; /* of holes; above HOLE_COUNT when it cannot serve */
    enum hole kinds[HOLE_COUNT];
    str values[HOLE_COUNT];
};

static inline void fill_hole(struct bulk_item *item, enum hole hole, str value)
{
    if (hole == HOLE_INDEX)
        item->index = unquoted(value);
    else if (hole == HOLE_ID)
        item->id = unquoted(value);
    else
        span_int(value, hole == HOLE_VERSION ? &item->version : &item->seq_no);
}

static void note_hole(struct pattern *pattern, enum hole hole, str value)
{
    fill_hole(&pattern->item, hole, value);
    if (pattern->count < HOLE_COUNT) {
        pattern->kinds[pattern->count] = hole;
        pattern->values[pattern->count] = value;
    }
    pattern->count++;
}

static void read_fields(struct scan *scan, struct pattern *pattern)
{
    struct bulk_item *item = &pattern->item;
    int64_t status = 0;
    for (str name; scan_member(scan, &name);) {
        str value = scan_value(scan);
        if (str_equal(name, STR("_index")))
            note_hole(pattern, HOLE_INDEX, value);
        else if (str_equal(name, STR("_id")))
            note_hole(pattern, HOLE_ID, value);
        else if (str_equal(name, STR("result")))
            item->noop = str_equal(value, STR("\"noop\""));
        else if (str_equal(name, STR("_seq_no")))
            note_hole(pattern, HOLE_SEQ_NO, value);
        else if (str_equal(name, STR("_primary_term")))
            span_int(value, &item->primary_term);
        else if (str_equal(name, STR("_shards")))
            item->replicas_failed = has_failed_copies(value);
        else if (str_equal(name, STR("status")))
            span_int(value, &status);
        else if (str_equal(name, STR("_version")))
            note_hole(pattern, HOLE_VERSION, value);
        else if (str_equal(name, STR("error")) && span_kind(value) != ESCROW_NULL)
            item->error = value;
        else if (str_equal(name, STR("failure_store")))
            item->diverted = str_equal(value, STR("\"used\""));
    }
    item->status = status >= 100 && status <= 599 ? (int)status : 0;
}

/* {"index": {...}} */
static bool read_item(struct scan *scan, struct pattern *pattern)
{
    struct bulk_item *item = &pattern->item;
    str more;
    *item = (struct bulk_item){.span.ptr = scan->at, .seq_no = -1, .version = -1};
    pattern->count = 0;
    if (!scan_enter(scan, '{') || !scan_member(scan, &item->op) || !scan_enter(scan, '{'))
        return false;
    read_fields(scan, pattern);
    if (scan_member(scan, &more) || scan->fault)
        return false;
    item->span.len = (size_t)(scan->at - item->span.ptr);
    return item->status;
}

static inline bool pass_same(struct scan *scan, const char *from, const char *to)
{
    size_t len = (size_t)(to - from);
    if (scan->fault || (size_t)(scan->end - scan->at) < len || memcmp(scan->at, from, len) != 0)
        return false;
    scan->at += len;
    return true;
}

/* Reads an item whose bytes are the pattern's but for the holes; of any other, nothing. */
static bool read_like(struct scan *scan, const struct pattern *pattern, struct bulk_item *item)
{
    const struct bulk_item *known = &pattern->item;
    const char *from = known->span.ptr;
    struct scan trial = *scan;
    if (pattern->count > HOLE_COUNT || known->error.ptr)
        return false;
    *item = *known;
    item->seq_no = item->version = -1;
    for (size_t i = 0; i < pattern->count; i++) {
        if (!pass_same(&trial, from, pattern->values[i].ptr))
            return false;
        fill_hole(item, pattern->kinds[i], scan_value(&trial));
        from = pattern->values[i].ptr + pattern->values[i].len;
    }
    if (!pass_same(&trial, from, known->span.ptr + known->span.len))
        return false;
    item->span = (str){scan->at, (size_t)(trial.at - scan->at)};
    item->op.ptr = scan->at + (known->op.ptr - known->span.ptr);
    scan->at = trial.at;
    return true;
}

bool bulk_read_single(struct bulk_item *item, int status, str body)
{
    struct scan scan;
    struct escrow_err ignored;
    struct pattern read = {.item = {.span = body, .seq_no = -1, .version = -1}};
    scan_init(&scan, body);
    bool is_object = scan_enter(&scan, '{');
    if (is_object)
        read_fields(&scan, &read);
    *item = read.item;
    item->status = status;
    return is_object && scan_end(&scan, &ignored) == 0;
}

int bulk_read(struct bulk_answer *answer, str body, struct escrow_err *err)
{
    struct scan scan;
    struct pattern pattern = {.count = HOLE_COUNT + 1};
    bool has_items = false;
    answer->count = 0;
    scan_init(&scan, body);
    if (!scan_enter(&scan, '{'))
        return err_set(err, "the answer is not a JSON object");
    for (str name; scan_member(&scan, &name);) {
        if (!str_equal(name, STR("items")) || !scan_enter(&scan, '[')) {
            scan_value(&scan);
            continue;
        }
        has_items = true;
        while (scan_element(&scan)) {
            if (answer->count == answer->cap) {
                answer->cap = answer->cap ? answer->cap * 2 : 64;
                answer->items = mem_resize(answer->items, answer->cap, sizeof *answer->items);
            }
            struct bulk_item *item = &answer->items[answer->count++];
            if (read_like(&scan, &pattern, item))
                continue;
            if (!read_item(&scan, &pattern))
                return scan.fault && scan_end(&scan, err) < 0
                           ? err_wrap(err, "the answer is not JSON")
                           : err_set(err, "item %zu of the answer has no status", answer->count);
            *item = pattern.item;
        }
    }
    if (scan_end(&scan, err) < 0)
        return err_wrap(err, "the answer is not JSON");
    return has_items ? 0 : err_set(err, "the answer has no items");
}

void bulk_failure(const struct bulk_item *item, struct failure *failure)
{
    if (item->diverted)
        failure_set(
            failure, FAILURE_MAPPING, "failure_store",
            "the cluster refused the document, and put it in the data stream's failure store");
    else
        classify_item(failure, item->status, item->error);
    failure->status = item->status;
}

bool bulk_is_version_conflict(const struct bulk_item *item)
{
    return str_equal(span_member(item->error, STR("type")),
                     STR("\"version_conflict_engine_exception\""));
}

/* The reason starts with the ID, which may have the same words, so the last of them count. */
int64_t bulk_stored_version(const struct failure *failure)
{
    static const char words[] = "version conflict, current version [";
    const char *at = NULL;
    for (const char *next = failure->reason; (next = strstr(next, words)); next++)
        at = next;
    return at ? strtoll(at + sizeof words - 1, NULL, 10) : -1;
}

bool bulk_lacks_document(const struct bulk_item *item)
{
    return item->status == 404 &&
           str_is(span_member(item->error, STR("type")), "\"document_missing_exception\"");
}

bool bulk_refuses_id(const struct bulk_item *item)
{
    static const str words = {"_id must be unset", 17};
    return item->status == 400 && item->error.ptr &&
           memmem(item->error.ptr, item->error.len, words.ptr, words.len);
}

bool bulk_lacks_shard(const struct failure *failure)
{
    return failure->class == FAILURE_UNAVAILABLE &&
           strcmp(failure->type, "unavailable_shards_exception") == 0;
}

void bulk_answer_free(struct bulk_answer *answer)
{
    free(answer->items);
    *answer = (struct bulk_answer){0};
}

/* Only drops and failures trade places; an item that was written keeps its slot. */
static bool keeps_slot(const struct bulk_item *item)
{
    return !item->error.ptr && !item->noop && !item->diverted && item->status < 500;
}

static bool names(str raw, str text)
{
    return raw.ptr && text.ptr && span_name_is(raw, text);
}

/* Pairs what is left by ID, where the ID is left once in the request and once in the answer. */
static void match_by_id(const struct bulk_answer *answer, struct bulk_pair *pairs, size_t count)
{
    static struct bulk_pair ambiguous;
    struct table sent = {0};
    struct buf id = {0};
    for (size_t i = 0; i < count; i++) {
        struct hash key = hash_of(pairs[i].id, 0);
        if (!pairs[i].item && pairs[i].id.ptr)
            table_put(&sent, key, table_get(&sent, key) ? &ambiguous : &pairs[i]);
    }
    for (size_t i = 0; i < answer->count; i++) {
        const struct bulk_item *item = &answer->items[i];
        if (!item->id.ptr || (i < count && pairs[i].item == item))
            continue;
        id.len = 0;
        span_text(span_of_name(item->id), &id);
        struct hash key = hash_of(buf_str(&id), 0);
        struct bulk_pair *pair = table_get(&sent, key);
        if (!pair || pair == &ambiguous)
            continue;
        if (pair->item)
            table_put(&sent, key, &ambiguous);
        pair->item = pair->item ? NULL : item;
    }
    table_free(&sent);
    buf_free(&id);
}

void bulk_match(const struct bulk_answer *answer, struct bulk_pair *pairs, size_t count)
{
    size_t movable = 0;
    for (size_t i = 0; i < answer->count; i++)
        movable += !keeps_slot(&answer->items[i]);
    bool all = true;
    for (size_t i = 0; i < count; i++) {
        const struct bulk_item *item = answer->count == count ? &answer->items[i] : NULL;
        bool own = item && (count == 1 ||
                            (names(item->id, pairs[i].id) && (keeps_slot(item) || movable == 1 ||
                                                              names(item->index, pairs[i].index))));
        pairs[i].item = own ? item : NULL;
        all &= own;
    }
    if (all)
        return;
    match_by_id(answer, pairs, count);
    if (answer->count != count)
        return;
    /* A pipeline that sets _id renames documents. Slots still hold, unless IDs show a reshuffle. */
    for (size_t i = 0; i < count; i++)
        if (pairs[i].item && pairs[i].item != &answer->items[i] &&
            (keeps_slot(pairs[i].item) || keeps_slot(&answer->items[i])))
            return;
    for (size_t i = 0; i < count; i++)
        if (!pairs[i].item && (keeps_slot(&answer->items[i]) ||
                               (!pairs[i].id.ptr && bulk_is_version_conflict(&answer->items[i]))))
            pairs[i].item = &answer->items[i];
}
