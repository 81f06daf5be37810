/* Records as lines of text or JSON. A ledger has too many to build a tree for each. */
#include "ledger/fsck.h"

#include "base/failure.h"
#include "ledger/internal.h"

enum {
    PRINT_BYTES = 64 << 10
};

struct dump {
    struct ledger *ledger;
    const struct ledger_printer *printer;
    struct buf lines;
};

static inline void add_key(struct dump *dump, str key)
{
    bool json = dump->printer->json;
    buf_add(&dump->lines, json ? STR(",\"") : STR(" "));
    buf_add(&dump->lines, key);
    buf_add(&dump->lines, json ? STR("\":") : STR("="));
}

static inline void add_number(struct dump *dump, str key, int64_t number)
{
    add_key(dump, key);
    buf_add_int(&dump->lines, number);
}

static void add_flag(struct dump *dump, str key, bool is_set)
{
    if (!is_set)
        return;
    add_key(dump, key);
    buf_add(&dump->lines, STR("true"));
}

static bool needs_no_escapes(str text)
{
    for (const char *at = text.ptr; at < text.ptr + text.len; at++)
        if (*at < ' ' || *at > '~' || *at == '"' || *at == '\\')
            return false;
    return true;
}

static void add_text(struct dump *dump, str key, str text)
{
    if (!text.ptr)
        return;
    add_key(dump, key);
    if (needs_no_escapes(text)) {
        buf_add_char(&dump->lines, '"');
        buf_add(&dump->lines, text);
        buf_add_char(&dump->lines, '"');
        return;
    }
    json_t *value = failure_json_text(text);
    char *quoted =
        json_dumps(value, JSON_ENCODE_ANY | (dump->printer->json ? 0 : JSON_ENSURE_ASCII));
    buf_add(&dump->lines, str_of(quoted));
    free(quoted);
    json_decref(value);
}

static void add_name(struct dump *dump, str key, uint32_t name)
{
    add_text(dump, key, ledger_name_text(dump->ledger, name));
}

static void describe_entry(struct dump *dump, struct rec rec)
{
    struct ledger_entry entry;
    rec_entry(rec, &entry);
    add_name(dump, STR("flow"), entry.flow);
    add_name(dump, STR("index"), entry.index);
    add_text(dump, STR("id"), entry.id);
    add_text(dump, STR("routing"), entry.routing);
    add_name(dump, STR("source"), entry.source);
    add_number(dump, STR("offset"), entry.offset);
    add_number(dump, STR("ordinal"), entry.ordinal);
    add_number(dump, STR("epoch"), entry.epoch);
    add_number(dump, STR("version"), entry.version);
    add_name(dump, STR("concrete_index"), entry.concrete);
    add_number(dump, STR("seq_no"), entry.seq_no);
    add_number(dump, STR("primary_term"), entry.primary_term);
    add_number(dump, STR("attempts"), entry.attempts);
    add_number(dump, STR("time_ms"), entry.time_ms);
    add_flag(dump, STR("deleted"), entry.flags & LEDGER_DELETED);
    add_flag(dump, STR("expires"), entry.flags & LEDGER_EXPIRES);
    add_flag(dump, STR("mended"), entry.flags & LEDGER_MENDED);
    add_text(dump, STR("reason"), entry.reason);
}

static void describe_held(struct dump *dump, struct rec rec)
{
    struct ledger_held held;
    rec_held(rec, &held);
    add_number(dump, STR("number"), (int64_t)held.number);
    add_name(dump, STR("flow"), held.flow);
    add_name(dump, STR("index"), held.index);
    add_name(dump, STR("source"), held.source);
    add_number(dump, STR("offset"), held.offset);
    add_number(dump, STR("ordinal"), held.ordinal);
    add_number(dump, STR("epoch"), held.epoch);
    add_number(dump, STR("version"), held.version);
    add_name(dump, STR("cause"), held.cause);
    add_number(dump, STR("flags"), held.flags);
    add_number(dump, STR("attempts"), held.attempts);
    add_number(dump, STR("time_ms"), held.time_ms);
    add_number(dump, STR("retry_ms"), held.retry_ms);
    add_number(dump, STR("payload_bytes"), held.bytes);
}

static void describe_state(struct dump *dump, struct rec rec)
{
    static const char digits[] = "0123456789abcdef";
    str value;
    add_text(dump, STR("name"), rec_state(rec, &value));
    add_key(dump, STR("hex"));
    if (!value.ptr) {
        buf_add(&dump->lines, STR("null"));
        return;
    }
    buf_add_char(&dump->lines, '"');
    for (size_t i = 0; i < value.len; i++) {
        buf_add_char(&dump->lines, digits[(unsigned char)value.ptr[i] / 16]);
        buf_add_char(&dump->lines, digits[(unsigned char)value.ptr[i] % 16]);
    }
    buf_add_char(&dump->lines, '"');
}

static void describe(struct dump *dump, struct rec rec)
{
    static const char *const types[] = {"ack",  "drop",  "held",   "release",
                                        "name", "state", "commit", "gap"};
    uint32_t number;
    struct commit commit;
    buf_add(&dump->lines, dump->printer->json ? STR("{\"address\":") : STR("address="));
    buf_add_int(&dump->lines, (int64_t)rec.address);
    add_text(dump, STR("type"), str_of(types[rec_type(rec) - REC_ACK]));
    switch (rec_type(rec)) {
    case REC_ACK:
    case REC_DROP:
        describe_entry(dump, rec);
        break;
    case REC_HELD:
        describe_held(dump, rec);
        break;
    case REC_RELEASE:
        add_number(dump, STR("number"), (int64_t)rec_release(rec));
        break;
    case REC_NAME:
        add_text(dump, STR("text"), rec_name(rec, &number));
        add_number(dump, STR("number"), number);
        break;
    case REC_STATE:
        describe_state(dump, rec);
        break;
    case REC_COMMIT:
        rec_commit(rec, &commit);
        add_number(dump, STR("durable"), (int64_t)commit.durable);
        add_number(dump, STR("first"), (int64_t)commit.first);
        add_number(dump, STR("ids"), (int64_t)commit.ids);
        break;
    case REC_GAP:
        add_number(dump, STR("bytes"), (int64_t)rec_gap(rec));
        break;
    }
    buf_add(&dump->lines, dump->printer->json ? STR("}\n") : STR("\n"));
}

/* Compaction may have moved names behind their uses. A sound seal saves reading its segment. */
static int learn_names(struct ledger *ledger, uint64_t end, struct escrow_err *err)
{
    struct folder *folder = &ledger->folder;
    struct logscan scan = {.address = ledger_floor(ledger)};
    struct buf room = {0};
    struct rec rec;
    int found = folder->count > 0;
    while (found > 0 && scan.address < end) {
        struct segment *segment = folder_find(folder, scan.address);
        bool sealed = segment->seal && scan.address == segment->base;
        if (sealed && (found = seal_summary(folder, segment, &room, err)) > 0) {
            for (str summary = buf_str(&room); seal_summary_next(&summary, &rec);)
                if (rec_type(rec) == REC_NAME)
                    ledger_apply(ledger, rec);
            scan.address = segment->end;
        } else if (found >= 0 && (found = logscan_salvage(&scan, folder, &rec, err)) > 0 &&
                   rec.address < end && rec_type(rec) == REC_NAME) {
            ledger_apply(ledger, rec);
        }
    }
    logscan_free(&scan);
    buf_free(&room);
    return found < 0 ? -1 : 0;
}

static bool print(struct dump *dump)
{
    bool goes_on = dump->printer->print(dump->printer->arg, buf_str(&dump->lines));
    dump->lines.len = 0;
    return goes_on;
}

static int print_records(struct dump *dump, uint64_t end, struct escrow_err *err)
{
    struct logscan scan = {.address = ledger_floor(dump->ledger)};
    struct rec rec;
    int found;
    while ((found = logscan_salvage(&scan, &dump->ledger->folder, &rec, err)) > 0 &&
           rec.address < end) {
        describe(dump, rec);
        if (dump->lines.len >= PRINT_BYTES && !print(dump))
            break;
    }
    if (dump->lines.len)
        print(dump);
    logscan_free(&scan);
    return found < 0 ? -1 : 0;
}

int ledger_dump(const struct conf_ledger *conf, const struct fs *fs,
                const struct ledger_printer *printer, struct ledger_report *report,
                struct escrow_err *err)
{
    struct ledger_options options = {.mode = LEDGER_READ, .fs = fs};
    struct dump dump = {.ledger = ledger_new(conf, &options, err), .printer = printer};
    int result = dump.ledger ? ledger_survey(&dump.ledger->folder, report, err) : -1;
    uint64_t end = UINT64_MAX;
    for (size_t i = 0; i < report->problem_count; i++)
        if (report->problems[i].kind == LEDGER_TORN_TAIL)
            end = report->problems[i].address;
    if (result == 0 && (result = learn_names(dump.ledger, end, err)) == 0)
        result = print_records(&dump, end, err);
    ledger_close(&dump.ledger);
    buf_free(&dump.lines);
    return result;
}
