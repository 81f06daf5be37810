/*
 * Fields may come in any order, and many times. So a message's values are first gathered on a
 * stack, as entries, and sorted into the order of their fields; then each field is written from its
 * run.
 */
#include "protobuf/message.h"

#include "cdc/bytes.h"
#include "cdc/logical.h"
#include "column/number.h"
#include "column/times.h"
#include "protobuf/wire.h"

#define SECOND_NS 1000000000

struct entry {
    const struct proto_field *field; /* NULL once a later value has replaced it */
    size_t order;
    struct wire_value value;
};

/* Places on the stack, which moves as it grows. */
struct run {
    size_t from, to;
};

struct job {
    struct message_reader *reader;
    size_t fields;
    int depth;
    struct escrow_buf *out;
    struct escrow_err *err;
};

static bool refuse(const struct job *job, const struct proto_field *field, const char *fault)
{
    if (field)
        escrow_say(job->err, "field %.*s: %s", ESCROW_STR_ARG(field->name), fault);
    else
        escrow_say(job->err, "%s", fault);
    return false;
}

static inline bool push(const struct job *job, const struct proto_field *field,
                        struct wire_value value)
{
    struct message_reader *reader = job->reader;
    if (reader->count == reader->room) {
        if (reader->count >= MESSAGE_MAX_VALUES)
            return refuse(job, field, "there are more than a million values");
        reader->room = reader->room * 2 + 64;
        reader->entries = must(realloc(reader->entries, reader->room * sizeof *reader->entries));
    }
    reader->entries[reader->count] = (struct entry){field, reader->count, value};
    reader->count++;
    return true;
}

static enum wire wire_of(enum proto_kind kind)
{
    return kind <= PROTO_ENUM     ? WIRE_VARINT
           : kind <= PROTO_FLOAT  ? WIRE_32_BITS
           : kind <= PROTO_DOUBLE ? WIRE_64_BITS
                                  : WIRE_BYTES;
}

static bool fits(const struct proto_field *field, enum wire wire)
{
    return wire == wire_of(field->kind) || (wire == WIRE_BYTES && field->is_repeated) ||
           (wire == WIRE_GROUP && field->kind == PROTO_MESSAGE);
}

/* Fields that the schema lacks are passed over, as every Protobuf reader does. */
static bool push_fields(const struct job *job, const struct proto_type *type, str rest)
{
    const struct proto_field *field = NULL;
    while (rest.len) {
        uint64_t number;
        struct wire_value value;
        if (!wire_take_field(&rest, &number, &value))
            return refuse(job, NULL, "a value runs past the end, or has no valid tag");
        bool is_next =
            field && field + 1 < type->fields + type->count && (uint64_t)field[1].number == number;
        field = is_next ? field + 1 : proto_field_numbered(type, (int64_t)number);
        if (field && field->kind == PROTO_UNDECLARED)
            return refuse(job, field,
                          "its type is in no file of the schema; register the import as "
                          "a reference");
        if (field && !fits(field, value.wire))
            return refuse(job, field, "it was written as another type");
        if (field && !push(job, field, value))
            return false;
    }
    return true;
}

/* A value of one member of a oneof replaces all earlier ones of the others. */
static void settle_oneofs(const struct proto_type *type, struct entry *entries, size_t count)
{
    struct {
        const struct proto_field *last;
        bool is_closed;
    } *oneofs = must(calloc(type->oneof_count + 1, sizeof *oneofs));
    for (struct entry *entry = entries + count; entry-- > entries;) {
        uint32_t which = entry->field->oneof;
        if (which && !oneofs[which].last)
            oneofs[which].last = entry->field;
        if (which && (oneofs[which].is_closed |= oneofs[which].last != entry->field))
            entry->field = NULL;
    }
    free(oneofs);
}

static int by_field(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    uintptr_t x = (uintptr_t)a->field, y = (uintptr_t)b->field;
    return x != y ? (x < y ? -1 : 1) : (a->order > b->order) - (a->order < b->order);
}

/* Pushes the sorted fields of one message, which came in the parts that `parts` has. */
static bool gather(struct job *job, const struct proto_type *type, struct run parts,
                   struct run *run_out)
{
    struct message_reader *reader = job->reader;
    if ((job->fields += type->count) > MESSAGE_MAX_FIELDS || job->out->len > MAX_ROW_BYTES)
        return refuse(job, NULL, "as JSON it would take more than 64 MiB, or as many fields");
    size_t from = reader->count, in_oneofs = 0;
    for (size_t i = parts.from; i < parts.to; i++)
        if (!push_fields(job, type, reader->entries[i].value.bytes))
            return false;
    struct entry *entries = reader->entries + from;
    size_t count = reader->count - from;
    bool is_sorted = true;
    for (size_t i = 0; i < count; i++) {
        is_sorted &= !i || entries[i - 1].field <= entries[i].field;
        in_oneofs += entries[i].field->oneof != 0;
    }
    if (in_oneofs > 1)
        settle_oneofs(type, entries, count);
    if (in_oneofs > 1 || !is_sorted)
        qsort(entries, count, sizeof *entries, by_field);
    while (from < reader->count && !reader->entries[from].field)
        from++;
    *run_out = (struct run){from, reader->count};
    return true;
}

/* Takes the field's entries off the start of `rest`. */
static struct run take_run(const struct job *job, const struct proto_field *field, struct run *rest)
{
    size_t from = rest->from;
    while (rest->from < rest->to && job->reader->entries[rest->from].field == field)
        rest->from++;
    return (struct run){from, rest->from};
}

/* Of a field that is given twice, the last counts. */
static struct wire_value last_value(const struct job *job, const struct proto_field *field,
                                    struct run run)
{
    uint64_t first = field->kind == PROTO_ENUM ? (uint64_t)field->type->fields[0].number : 0;
    return run.from < run.to ? job->reader->entries[run.to - 1].value
                             : (struct wire_value){WIRE_VARINT, first, ESCROW_STR("")};
}

static void put_enum(const struct job *job, const struct proto_type *type, int32_t number)
{
    const struct proto_field *value = proto_field_numbered(type, number);
    if (type->form == FORM_NULL) {
        put(job->out, "null");
        return;
    }
    escrow_buf_add_char(job->out, '"');
    if (value)
        escrow_buf_add(job->out, value->name);
    else
        job->reader->host->add_int(number, job->out);
    escrow_buf_add_char(job->out, '"');
}

static void put_real(uint64_t bits, bool single, struct escrow_buf *out)
{
    union {
        uint32_t bits;
        float value;
    } narrow = {(uint32_t)bits};
    union {
        uint64_t bits;
        double value;
    } wide = {bits};
    number_put_real(single ? narrow.value : wide.value, single, out);
}

static bool put_scalar(const struct job *job, const struct proto_field *field,
                       struct wire_value value)
{
    const struct escrow_host *host = job->reader->host;
    struct escrow_buf *out = job->out;
    switch (field->kind) {
    case PROTO_INT32:
    case PROTO_SFIXED32:
        host->add_int((int32_t)value.bits, out);
        break;
    case PROTO_INT64:
    case PROTO_SFIXED64:
        host->add_int((int64_t)value.bits, out);
        break;
    case PROTO_UINT32:
    case PROTO_FIXED32:
        host->add_int((uint32_t)value.bits, out);
        break;
    case PROTO_UINT64:
    case PROTO_FIXED64:
        number_put_digits(value.bits, 1, out);
        break;
    case PROTO_SINT32:
    case PROTO_SINT64:
        host->add_int(
            wire_unzigzag(field->kind == PROTO_SINT32 ? (uint32_t)value.bits : value.bits), out);
        break;
    case PROTO_BOOL:
        put(out, value.bits ? "true" : "false");
        break;
    case PROTO_ENUM:
        put_enum(job, field->type, (int32_t)value.bits);
        break;
    case PROTO_FLOAT:
    case PROTO_DOUBLE:
        put_real(value.bits, field->kind == PROTO_FLOAT, out);
        break;
    case PROTO_STRING:
        if (!host->is_utf8(value.bytes))
            return refuse(job, field, "it is not UTF-8");
        host->quote(value.bytes, out);
        break;
    default:
        bytes_quote(value.bytes, out);
    }
    return out->len <= MAX_ROW_BYTES ||
           refuse(job, field, "as JSON it would take more than 64 MiB");
}

static bool put_message(struct job *job, const struct proto_type *type, struct run parts);

static bool put_single(struct job *job, const struct proto_field *field, struct run run)
{
    return field->kind == PROTO_MESSAGE ? put_message(job, field->type, run)
                                        : put_scalar(job, field, last_value(job, field, run));
}

static bool put_packed(const struct job *job, const struct proto_field *field, str rest)
{
    while (rest.len) {
        struct wire_value value = {.wire = wire_of(field->kind)};
        put_comma(job->out);
        if (!wire_take(&rest, &value))
            return refuse(job, field, "a value runs past the end");
        if (!put_scalar(job, field, value))
            return false;
    }
    return true;
}

static bool put_list(struct job *job, const struct proto_field *field, struct run run)
{
    escrow_buf_add_char(job->out, '[');
    for (size_t i = run.from; i < run.to; i++) {
        struct wire_value value = job->reader->entries[i].value;
        bool is_packed = value.wire == WIRE_BYTES && field->kind < PROTO_STRING;
        if (!is_packed)
            put_comma(job->out);
        if (is_packed ? !put_packed(job, field, value.bytes)
                      : !put_single(job, field, (struct run){i, i + 1}))
            return false;
    }
    escrow_buf_add_char(job->out, ']');
    return true;
}

/* A map's entry on the stack has its key in `bits` and `bytes`, and in `order` the place of its
 * own. */
static int by_key(const void *left, const void *right)
{
    const struct wire_value *a = &((const struct entry *)left)->value;
    const struct wire_value *b = &((const struct entry *)right)->value;
    if (a->bits != b->bits || a->bytes.len != b->bytes.len)
        return (a->bits != b->bits ? a->bits < b->bits : a->bytes.len < b->bytes.len) ? -1 : 1;
    return a->bytes.len ? memcmp(a->bytes.ptr, b->bytes.ptr, a->bytes.len) : 0;
}

static int by_key_and_order(const void *left, const void *right)
{
    int order = by_key(left, right);
    return order ? order : by_field(left, right);
}

/* Of a map's entries with one key, the last counts. The cluster would refuse a repeated name. */
static bool drop_repeated_keys(struct job *job, const struct proto_type *type, struct run run)
{
    struct message_reader *reader = job->reader;
    const struct proto_field *field = &type->fields[0];
    size_t base = reader->count;
    for (size_t i = run.from; i < run.to; i++) {
        size_t mark = reader->count;
        struct run inner;
        if (!gather(job, type, (struct run){i, i + 1}, &inner))
            return false;
        struct wire_value key = last_value(job, field, take_run(job, field, &inner));
        key.bytes.len *= field->kind == PROTO_STRING;
        reader->count = mark;
        if (!push(job, field, key))
            return false;
        reader->entries[mark].order = i;
    }
    qsort(reader->entries + base, reader->count - base, sizeof(struct entry), by_key_and_order);
    for (size_t i = base; i + 1 < reader->count; i++)
        if (by_key(&reader->entries[i], &reader->entries[i + 1]) == 0)
            reader->entries[reader->entries[i].order].field = NULL;
    reader->count = base;
    return true;
}

static bool put_map(struct job *job, const struct proto_type *type, struct run run)
{
    const struct proto_field *key = &type->fields[0], *value = &type->fields[1];
    const char *quote = key->kind == PROTO_STRING ? "" : "\"";
    if (run.to - run.from > 1 && !drop_repeated_keys(job, type, run))
        return false;
    escrow_buf_add_char(job->out, '{');
    for (size_t i = run.from, mark = job->reader->count; i < run.to;
         i++, job->reader->count = mark) {
        struct run inner;
        if (!job->reader->entries[i].field)
            continue;
        put_comma(job->out);
        put(job->out, quote);
        if (!gather(job, type, (struct run){i, i + 1}, &inner) ||
            !put_single(job, key, take_run(job, key, &inner)))
            return false;
        put(job->out, quote);
        escrow_buf_add_char(job->out, ':');
        if (!put_single(job, value, take_run(job, value, &inner)))
            return false;
    }
    escrow_buf_add_char(job->out, '}');
    return true;
}

static bool put_field(struct job *job, const struct proto_field *field, struct run run)
{
    if (!field->is_repeated)
        return put_single(job, field, run);
    return field->kind == PROTO_MESSAGE && field->type->form == FORM_MAP_ENTRY
               ? put_map(job, field->type, run)
               : put_list(job, field, run);
}

static bool put_object(struct job *job, const struct proto_type *type, struct run rest)
{
    escrow_buf_add_char(job->out, '{');
    for (size_t i = 0; i < type->count; i++) {
        const struct proto_field *field = &type->fields[i];
        struct run run = take_run(job, field, &rest);
        bool is_absent = run.from == run.to && field->has_presence && !field->is_repeated;
        if (is_absent && !job->reader->is_key)
            continue;
        put_name(job->out, field->name);
        if (is_absent)
            put(job->out, "null");
        else if (!put_field(job, field, run))
            return false;
    }
    escrow_buf_add_char(job->out, '}');
    return true;
}

/* Appends the point and the digits, without zeros at the end. */
static void put_fraction(uint64_t fraction, int digits, struct escrow_buf *out)
{
    for (; digits && fraction % 10 == 0; digits--)
        fraction /= 10;
    put(out, digits ? "." : "");
    number_put_digits(fraction, digits, out);
}

/* The parts are seconds and nanoseconds, or those of a date or a time of day. */
static bool put_time(const struct job *job, enum proto_form form, const int64_t parts[4])
{
    const int64_t most_s = 315576000000; /* 10,000 years */
    struct escrow_buf *out = job->out;
    int64_t nanos = parts[form == FORM_TIME ? 3 : 1];
    bool is_valid = parts[0] >= -most_s && parts[0] <= most_s && nanos < SECOND_NS &&
                    nanos > (form == FORM_DURATION ? -SECOND_NS : -1);
    for (int i = 0; i < 3 && (form == FORM_DATE || form == FORM_TIME); i++)
        is_valid &= parts[i] >= 0 && parts[i] <= (i || form == FORM_TIME ? 60 : 9999);
    if (!is_valid)
        return refuse(job, NULL, "a time is out of range");
    if (form == FORM_DURATION) {
        int64_t micros = parts[0] * 1000000 + nanos / 1000;
        put(out, micros < 0 || nanos < 0 ? "-" : "");
        number_put_digits((uint64_t)llabs(micros), 1, out);
        put_fraction((uint64_t)llabs(nanos % 1000), 3, out);
        return true;
    }
    escrow_buf_add_char(out, '"');
    if (form == FORM_TIMESTAMP)
        times_put((struct moment){.seconds = parts[0], .has_clock = true}, out);
    for (int i = 0; i < 3 && form != FORM_TIMESTAMP; i++) {
        put(out, !i ? "" : form == FORM_DATE ? "-" : ":");
        number_put_digits((uint64_t)parts[i], !i && form == FORM_DATE ? 4 : 2, out);
    }
    put_fraction(form == FORM_DATE ? 0 : (uint64_t)nanos, 9, out);
    put(out, form == FORM_TIMESTAMP ? "Z\"" : "\"");
    return true;
}

/* The well-known types that have at most four scalar fields, and are written as one value. */
static bool put_as_scalar(struct job *job, const struct proto_type *type, struct run rest)
{
    const struct proto_field *first = type->fields;
    int64_t parts[4] = {0};
    str bytes = ESCROW_NONE;
    for (size_t i = 0; i < type->count; i++) {
        struct wire_value value = last_value(job, &first[i], take_run(job, &first[i], &rest));
        parts[i] = first[i].kind == PROTO_INT64 ? (int64_t)value.bits : (int32_t)value.bits;
        bytes = i ? bytes : value.bytes;
    }
    if (type->form == FORM_SCALED_DECIMAL)
        return logical_put_decimal(bytes.len ? bytes : ESCROW_STR("\0"), parts[2], job->out,
                                   job->err) == 0;
    if (type->form != FORM_TEXT_DECIMAL)
        return put_time(job, type->form, parts);
    bytes = !bytes.len ? ESCROW_STR("0") : after(bytes, *bytes.ptr == '+');
    return column_put(job->reader->host, (struct column_type){.kind = COLUMN_NUMBER}, bytes,
                      job->out) ||
           refuse(job, NULL, "a decimal is not a number");
}

static bool put_message(struct job *job, const struct proto_type *type, struct run parts)
{
    size_t mark = job->reader->count;
    struct run run = {0};
    if (++job->depth > PROTO_MAX_DEPTH)
        return refuse(job, NULL, "it is nested more than 100 deep");
    bool is_written = gather(job, type, parts, &run);
    if (!is_written)
        return false;
    if (type->form == FORM_OBJECT || type->form == FORM_MAP_ENTRY)
        is_written = put_object(job, type, run);
    else if (type->form == FORM_FIRST_FIELD)
        is_written = put_field(job, type->fields, run);
    else if (type->form != FORM_ANY_FIELD)
        is_written = put_as_scalar(job, type, run);
    else /* the first field of a Value is its null */
        is_written = put_single(
            job, run.from < run.to ? job->reader->entries[run.from].field : type->fields, run);
    job->depth--;
    job->reader->count = mark;
    return is_written;
}

int message_read(struct message_reader *reader, const struct proto_type *type, str bytes,
                 struct escrow_buf *out, struct escrow_err *err)
{
    struct job job = {.reader = reader, .out = out, .err = err};
    reader->count = 0;
    return push(&job, NULL, (struct wire_value){WIRE_BYTES, 0, bytes}) &&
                   put_message(&job, type, (struct run){0, 1})
               ? 0
               : -1;
}

void message_reader_free(struct message_reader *reader)
{
    free(reader->entries);
}
