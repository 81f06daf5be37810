#include "map/wrapping.h"

#include "base/str.h"

enum member {
    /* Rare in documents, so that a look at all the others is worth its time. */
    SCHEMA,
    PAYLOAD,
    BEFORE,
    AFTER,
    OP,
    DATABASE,
    TABLE,
    IS_DDL,
    COLUMNS,
    LAST_RARE = COLUMNS,
    /* Common in documents too. */
    SOURCE,
    DATA,
    TYPE,
    ACTION,
    IDENTITY,
    UNUSED, /* may come first in an envelope, and decides nothing */
    FOREIGN,
};

static enum member member_named(str name)
{
    static const struct {
        char name[15];
        unsigned char member;
    } known[][6] = {
        [2] = {{"id", UNUSED}, {"op", OP}, {"ts", UNUSED}, {"es", UNUSED}},
        [3] = {{"xid", UNUSED}, {"lsn", UNUSED}},
        [4] = {{"data", DATA}, {"type", TYPE}},
        [5] = {{"after", AFTER}, {"table", TABLE}, {"isDdl", IS_DDL}, {"ts_ms", UNUSED}},
        [6] = {{"schema", SCHEMA},
               {"before", BEFORE},
               {"source", SOURCE},
               {"action", ACTION},
               {"commit", UNUSED}},
        [7] = {{"payload", PAYLOAD}, {"columns", COLUMNS}},
        [8] = {{"database", DATABASE}, {"identity", IDENTITY}},
    };
    if (name.len >= COUNT_OF(known))
        return FOREIGN;
    for (size_t i = 0; known[name.len][i].name[0]; i++)
        if (known[name.len][i].name[0] == name.ptr[0] &&
            memcmp(known[name.len][i].name, name.ptr, name.len) == 0)
            return known[name.len][i].member;
    return FOREIGN;
}

struct members {
    str values[FOREIGN];
    size_t count;
};

/* False as soon as the object is seen to be no envelope. */
static bool read_members(const struct escrow_host *host, str object, struct members *members_out)
{
    struct escrow_scan scan = escrow_scan_of(object);
    bool has_rare = false;
    size_t count = 0;
    if (!host->scan_enter(&scan, '{'))
        return false;
    for (str name; host->scan_member(&scan, &name); count++) {
        enum member member = member_named(name);
        /* wal2json's `timestamp` follows its `action`, and starts many a document. */
        if (member == FOREIGN && !has_rare && !(count && str_is(name, "timestamp")))
            return false;
        if (!count)
            *members_out = (struct members){0};
        str value = host->scan_value(&scan);
        has_rare |= member <= LAST_RARE;
        if (member != FOREIGN)
            members_out->values[member] = value;
    }
    members_out->count = count;
    return has_rare;
}

static str payload_of(const struct escrow_host *host, const struct members *members)
{
    str schema = members->values[SCHEMA];
    bool is_schema = escrow_kind_of(schema) == ESCROW_NULL ||
                     escrow_kind_of(host->member(schema, STR("type"))) == ESCROW_STRING;
    return members->count == 2 && is_schema ? members->values[PAYLOAD] : STR_ABSENT;
}

str wrapping_payload(const struct escrow_host *host, str span)
{
    struct members members;
    return read_members(host, span, &members) ? payload_of(host, &members) : STR_ABSENT;
}

/* `words` has each of them in quotes. */
static bool is_one_of(str span, const char *words)
{
    return escrow_kind_of(span) == ESCROW_STRING &&
           memmem(words, strlen(words), span.ptr, span.len);
}

/* The CDC tool, which is also the `format`; or NULL. */
static const char *tool_of(const struct escrow_host *host, const struct members *members)
{
    const str *values = members->values;
    if (is_one_of(values[OP], "\"c\" \"r\" \"u\" \"d\" \"t\" \"m\"") &&
        (host->member(values[SOURCE], STR("connector")).ptr ||
         !!values[BEFORE].ptr + !!values[AFTER].ptr +
                 (escrow_kind_of(values[SOURCE]) == ESCROW_OBJECT) >=
             2))
        return "debezium";
    if (!values[TABLE].ptr)
        return NULL;
    if (values[DATABASE].ptr && escrow_kind_of(values[DATA]) == ESCROW_OBJECT &&
        is_one_of(values[TYPE], "\"insert\" \"update\" \"delete\" \"bootstrap-insert\" "
                                "\"bootstrap-start\" \"bootstrap-complete\""))
        return "maxwell";
    if (values[DATABASE].ptr && (escrow_kind_of(values[IS_DDL]) == ESCROW_BOOL ||
                                 (escrow_kind_of(values[DATA]) == ESCROW_ARRAY &&
                                  is_one_of(values[TYPE], "\"INSERT\" \"UPDATE\" \"DELETE\""))))
        return "canal";
    if (is_one_of(values[ACTION], "\"I\" \"U\" \"D\"") &&
        (escrow_kind_of(values[COLUMNS]) == ESCROW_ARRAY ||
         escrow_kind_of(values[IDENTITY]) == ESCROW_ARRAY))
        return "wal2json";
    return NULL;
}

/*
 * Spares most documents the scanner. An envelope starts with one of its own members, and if that is
 * `id`, goes on with another. No name of theirs is longer than eight bytes.
 */
static bool starts_as_none(str object)
{
    enum {
        LONGEST = 8
    };
    if (str_starts(object, STR("{\"id\":"))) {
        const char *comma = memchr(object.ptr, ',', object.len);
        object = str_after(object, comma ? (size_t)(comma - object.ptr) : object.len);
    }
    if (object.len > 1 && object.ptr[1] == ' ')
        object = str_after(object, 1);
    if (object.len <= 2 + LONGEST || object.ptr[1] != '"')
        return false;
    str name = {object.ptr + 2, 0};
    while (name.len <= LONGEST && name.ptr[name.len] != '"')
        name.len++;
    return member_named(name) == FOREIGN;
}

int wrapping_refuse(const struct escrow_host *host, str object, const char *otherwise,
                    struct escrow_err *err)
{
    struct members members;
    if (starts_as_none(object) || !read_members(host, object, &members))
        return 0;
    str payload = payload_of(host, &members);
    const char *tool =
        !payload.ptr || read_members(host, payload, &members) ? tool_of(host, &members) : NULL;
    if (tool)
        return escrow_fail(err,
                           "the value is a change event, not a document; set format = \"%s\", %s",
                           tool, otherwise);
    if (payload.ptr)
        return escrow_fail(
            err,
            "the value is in Kafka Connect's {schema, payload} wrapper; set format = "
            "\"connect\", %s",
            otherwise);
    return 0;
}

static const char *likely_cause(str value, str at_fault)
{
    static const char *const literals[] = {"NaN", "Infinity", "nan", "inf"};
    if (value.len >= 5 && (value.ptr[0] == 0 || value.ptr[0] == 1))
        return "it may be Avro, Protobuf or JSON Schema after a schema's ID; set the flow's "
               "`registry`";
    if (str_starts(value, STR("\x1f\x8b")))
        return "it is compressed with gzip; have the producer use Kafka's own compression";
    if (str_starts(value, STR("\xff\xfe")) || str_starts(value, STR("\xfe\xff")))
        return "it is UTF-16; have the producer write UTF-8";
    if (str_starts(value, STR("Struct{")))
        return "it comes from Kafka Connect's StringConverter; use its JsonConverter";
    for (size_t i = 0; i < COUNT_OF(literals); i++)
        if (str_starts(at_fault, str_of(literals[i])))
            return i % 2 ? "JSON has no Infinity; have the producer write null or a string"
                         : "JSON has no NaN; have the producer write null or a string";
    if (str_starts(at_fault, STR("'")) || str_starts(at_fault, STR("None")) ||
        str_starts(at_fault, STR("True")) || str_starts(at_fault, STR("False")))
        return "it looks like Python's str(); have the producer use json.dumps()";
    return NULL;
}

void wrapping_explain(const struct escrow_host *host, str value, struct escrow_err *err)
{
    struct escrow_scan scan = escrow_scan_of(str_without_bom(value));
    host->scan_value(&scan);
    const char *cause =
        scan.fault ? likely_cause(value, (str){scan.at, (size_t)(scan.end - scan.at)}) : NULL;
    size_t len = strlen(err->text);
    if (cause)
        snprintf(err->text + len, sizeof err->text - len, ": %s", cause);
}
