/* Records as JSON objects. */
#include "ledger/fsck.h"

#include "base/failure.h"
#include "ledger/internal.h"

json_t *ledger_name_json(const struct ledger *ledger, uint32_t name)
{
    return name ? failure_json_text(ledger_name_text(ledger, name)) : NULL;
}

static void set(json_t *object, const char *key, json_t *value)
{
    if (value)
        json_object_set_new(object, key, value);
}

static void set_number(json_t *object, const char *key, int64_t number)
{
    set(object, key, json_integer(number));
}

static void set_text(json_t *object, const char *key, str text)
{
    set(object, key, text.ptr ? failure_json_text(text) : NULL);
}

static void describe_entry(const struct ledger *ledger, struct rec rec, json_t *object)
{
    struct ledger_entry entry;
    rec_entry(rec, &entry);
    set(object, "flow", ledger_name_json(ledger, entry.flow));
    set(object, "index", ledger_name_json(ledger, entry.index));
    set_text(object, "id", entry.id);
    set_text(object, "routing", entry.routing);
    set(object, "source", ledger_name_json(ledger, entry.source));
    set_number(object, "offset", entry.offset);
    set_number(object, "version", entry.version);
    set(object, "concrete_index", ledger_name_json(ledger, entry.concrete));
    set_number(object, "seq_no", entry.seq_no);
    set_number(object, "primary_term", entry.primary_term);
    set_number(object, "attempts", entry.attempts);
    set_number(object, "time_ms", entry.time_ms);
    set(object, "deleted", entry.flags & LEDGER_DELETED ? json_true() : NULL);
    set(object, "expires", entry.flags & LEDGER_EXPIRES ? json_true() : NULL);
    set(object, "mended", entry.flags & LEDGER_MENDED ? json_true() : NULL);
    set_text(object, "reason", entry.reason);
}

static void describe_held(const struct ledger *ledger, struct rec rec, json_t *object)
{
    struct ledger_held held;
    rec_held(rec, &held);
    set_number(object, "number", (int64_t)held.number);
    set(object, "flow", ledger_name_json(ledger, held.flow));
    set(object, "index", ledger_name_json(ledger, held.index));
    set(object, "source", ledger_name_json(ledger, held.source));
    set_number(object, "offset", held.offset);
    set_number(object, "version", held.version);
    set(object, "cause", ledger_name_json(ledger, held.cause));
    set_number(object, "flags", held.flags);
    set_number(object, "attempts", held.attempts);
    set_number(object, "time_ms", held.time_ms);
    set_number(object, "retry_ms", held.retry_ms);
    set_number(object, "payload_bytes", (int64_t)rec_held_payload(rec).len);
}

static void describe_state(struct rec rec, json_t *object)
{
    str value;
    set_text(object, "name", rec_state(rec, &value));
    struct buf hex = {0};
    for (size_t i = 0; i < value.len; i++)
        buf_printf(&hex, "%02x", (unsigned char)value.ptr[i]);
    set(object, "hex", value.ptr ? json_string(buf_text(&hex)) : json_null());
    buf_free(&hex);
}

static json_t *describe(const struct ledger *ledger, struct rec rec)
{
    static const char *const types[] = {"ack",  "drop",  "held",   "release",
                                        "name", "state", "commit", "gap"};
    json_t *object = json_pack("{s:I, s:s}", "address", (json_int_t)rec.address, "type",
                               types[rec_type(rec) - REC_ACK]);
    uint32_t number;
    struct commit commit;
    switch (rec_type(rec)) {
    case REC_ACK:
    case REC_DROP:
        describe_entry(ledger, rec, object);
        break;
    case REC_HELD:
        describe_held(ledger, rec, object);
        break;
    case REC_RELEASE:
        set_number(object, "number", (int64_t)rec_release(rec));
        break;
    case REC_NAME:
        set_text(object, "text", rec_name(rec, &number));
        set_number(object, "number", number);
        break;
    case REC_STATE:
        describe_state(rec, object);
        break;
    case REC_COMMIT:
        rec_commit(rec, &commit);
        set_number(object, "durable", (int64_t)commit.durable);
        set_number(object, "first", (int64_t)commit.first);
        set_number(object, "ids", (int64_t)commit.ids);
        break;
    case REC_GAP:
        set_number(object, "bytes", (int64_t)rec_gap(rec));
        break;
    }
    return object;
}

/* Without `visit` it only learns the names, which compaction may have moved behind their uses. */
static int walk(struct ledger *ledger, uint64_t end, void (*visit)(void *arg, json_t *record),
                void *arg, struct escrow_err *err)
{
    struct logscan scan = {.address = ledger_floor(ledger)};
    struct rec rec;
    int found;
    while ((found = logscan_salvage(&scan, &ledger->folder, &rec, err)) > 0 && rec.address < end) {
        if (visit)
            visit(arg, describe(ledger, rec));
        else if (rec_type(rec) == REC_NAME)
            ledger_apply(ledger, rec);
    }
    logscan_free(&scan);
    return found < 0 ? -1 : 0;
}

int ledger_dump(const struct conf_ledger *conf, const struct ledger_fs *fs,
                void (*visit)(void *arg, json_t *record), void *arg, struct ledger_report *report,
                struct escrow_err *err)
{
    struct ledger *ledger = ledger_new(
        conf, &(struct ledger_options){.mode = LEDGER_READ, .fs = fs, .no_threads = true}, err);
    int result = ledger ? ledger_survey(&ledger->folder, report, err) : -1;
    uint64_t end = UINT64_MAX;
    for (size_t i = 0; i < report->problem_count; i++)
        if (report->problems[i].kind == LEDGER_TORN_TAIL)
            end = report->problems[i].address;
    if (result == 0 && (result = walk(ledger, end, NULL, NULL, err)) == 0)
        result = walk(ledger, end, visit, arg, err);
    ledger_close(&ledger);
    return result;
}
