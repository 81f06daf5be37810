#include "source/sql/join/pgoutput.h"

#include "base/err.h"
#include "base/mem.h"

/* Where the columns of each depend that is of a table are: a u32 for it, and one for each. */
struct relation_use {
    struct buf places;
};

static uint64_t take_number(struct unpack *in, size_t len)
{
    str bytes = unpack_bytes(in, len);
    uint64_t number = 0;
    for (size_t i = 0; i < bytes.len; i++)
        number = number << 8 | (unsigned char)bytes.ptr[i];
    return number;
}

static str take_name(struct unpack *in)
{
    in->broken |= !in->rest.len;
    return str_cut(&in->rest, '\0');
}

static struct hash key_of(uint64_t oid)
{
    return hash_pair(STR(""), oid);
}

static size_t value_count(const struct pgoutput *pgoutput)
{
    return pgoutput->values.len / sizeof(str);
}

static str value_at(const struct pgoutput *pgoutput, size_t at)
{
    return ((const str *)(const void *)pgoutput->values.ptr)[at];
}

static void add_value(struct pgoutput *pgoutput, str value)
{
    buf_add(&pgoutput->values, (str){(const char *)&value, sizeof value});
}

/* The columns' names are in `values`. */
static int add_places(const struct pgoutput *pgoutput, const struct depend *depend,
                      struct buf *places, struct escrow_err *err)
{
    pack_u32(places, (uint32_t)(depend - pgoutput->depends->items));
    for (size_t i = 0; i < depend->columns.count; i++) {
        size_t at = 0;
        while (at < value_count(pgoutput) &&
               !str_is(value_at(pgoutput, at), depend->columns.items[i]))
            at++;
        if (at == value_count(pgoutput))
            return err_set(err,
                           "the changes of %s have no column %s; it may be a generated one, or not "
                           "in the publication",
                           depend->table, depend->columns.items[i]);
        pack_u32(places, (uint32_t)at);
    }
    return 0;
}

static int take_relation(struct pgoutput *pgoutput, struct unpack *in, struct escrow_err *err)
{
    struct hash key = key_of(take_number(in, 4));
    str schema = take_name(in), table = take_name(in);
    take_number(in, 1);
    pgoutput->values.len = 0;
    for (uint64_t count = take_number(in, 2); count && !in->broken; count--) {
        take_number(in, 1);
        add_value(pgoutput, take_name(in));
        take_number(in, 8);
    }
    struct relation_use *use = table_get(&pgoutput->relations, key);
    if (!use)
        table_put(&pgoutput->relations, key, use = mem_zalloc(1, sizeof *use));
    use->places.len = 0;
    char *name = mem_printf("%.*s.%.*s", STR_ARG(schema), STR_ARG(table));
    int result = 0;
    for (size_t i = 0; i < pgoutput->depends->count && result == 0; i++)
        if (depend_is_of(&pgoutput->depends->items[i], str_of(name)))
            result = add_places(pgoutput, &pgoutput->depends->items[i], &use->places, err);
    if (result < 0)
        use->places.len = 0;
    free(name);
    return result;
}

/* A large value that did not change is left out, and comes as a null: the old row has it. */
static void read_tuple(struct pgoutput *pgoutput, struct unpack *in)
{
    pgoutput->values.len = 0;
    for (uint64_t count = take_number(in, 2); count && !in->broken; count--)
        add_value(pgoutput,
                  take_number(in, 1) == 't' ? unpack_bytes(in, take_number(in, 4)) : STR_ABSENT);
}

static void note_xid(const struct pgoutput *pgoutput, struct dirty_rows *rows)
{
    str xids = buf_str(&rows->xids);
    if (!xids.len ||
        unpack_u32(&(struct unpack){.rest = str_after(xids, xids.len - 4)}) != pgoutput->xid)
        pack_u32(&rows->xids, pgoutput->xid);
}

static void mark_tuple(const struct pgoutput *pgoutput, const struct relation_use *use,
                       struct dirty_rows *rows)
{
    for (struct unpack places = {.rest = buf_str(&use->places)}; places.rest.len;) {
        uint32_t depend = unpack_u32(&places);
        pack_u32(&rows->rows, depend);
        for (size_t i = 0; i < pgoutput->depends->items[depend].columns.count; i++) {
            size_t at = unpack_u32(&places);
            pack_str(&rows->rows, at < value_count(pgoutput) ? value_at(pgoutput, at) : STR_ABSENT);
        }
        note_xid(pgoutput, rows);
    }
}

static const struct relation_use *take_use(const struct pgoutput *pgoutput, struct unpack *in)
{
    const struct relation_use *use = table_get(&pgoutput->relations, key_of(take_number(in, 4)));
    in->broken |= !use;
    return use;
}

/* An insert has the new row, a delete the old one, and an update may have both. */
static void take_row(struct pgoutput *pgoutput, struct unpack *in, struct dirty_rows *rows)
{
    const struct relation_use *use = take_use(pgoutput, in);
    while (in->rest.len && !in->broken) {
        take_number(in, 1);
        read_tuple(pgoutput, in);
        if (!in->broken)
            mark_tuple(pgoutput, use, rows);
    }
}

static void take_truncate(struct pgoutput *pgoutput, struct unpack *in, struct dirty_rows *rows)
{
    uint64_t count = take_number(in, 4);
    take_number(in, 1);
    for (; count && !in->broken; count--) {
        const struct relation_use *use = take_use(pgoutput, in);
        rows->everything |= use && use->places.len;
    }
    note_xid(pgoutput, rows);
}

static int take_change(struct pgoutput *pgoutput, struct unpack *in, struct dirty_rows *rows,
                       struct escrow_err *err)
{
    switch (take_number(in, 1)) {
    case 'B':
        unpack_bytes(in, 16);
        pgoutput->xid = (uint32_t)take_number(in, 4);
        pgoutput->in_transaction = true;
        return 0;
    case 'C':
        unpack_bytes(in, 9);
        pgoutput->heard = take_number(in, 8);
        pgoutput->in_transaction = false;
        return 0;
    case 'R':
        return take_relation(pgoutput, in, err);
    case 'I':
    case 'U':
    case 'D':
        take_row(pgoutput, in, rows);
        return 0;
    case 'T':
        take_truncate(pgoutput, in, rows);
        return 0;
    default: /* a type, an origin, a message */
        return 0;
    }
}

int pgoutput_take(struct pgoutput *pgoutput, str message, struct dirty_rows *rows,
                  struct escrow_err *err)
{
    struct unpack in = {.rest = message};
    uint64_t kind = take_number(&in, 1), position = take_number(&in, 8);
    int result = 0;
    take_number(&in, 8);
    if (kind == 'k') {
        result = take_number(&in, 1) != 0;
        if (!pgoutput->in_transaction && position > pgoutput->heard)
            pgoutput->heard = position;
    } else {
        take_number(&in, 8);
        result = take_change(pgoutput, &in, rows, err);
    }
    rows->position = pgoutput->heard;
    return in.broken ? err_set(err, "a message of the slot is not pgoutput's") : result;
}

void pgoutput_clear(struct pgoutput *pgoutput)
{
    size_t at = 0;
    for (struct relation_use *use; (use = table_next(&pgoutput->relations, &at));) {
        buf_free(&use->places);
        free(use);
    }
    table_free(&pgoutput->relations);
    buf_free(&pgoutput->values);
}

void pgoutput_add_reply(uint64_t heard, uint64_t confirmed, bool asks, struct buf *out)
{
    const uint64_t numbers[] = {heard, confirmed, confirmed,
                                0}; /* written, flushed, applied; a time */
    buf_add_char(out, 'r');
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        for (int shift = 56; shift >= 0; shift -= 8)
            buf_add_char(out, (char)(numbers[i] >> shift));
    buf_add_char(out, (char)asks);
}
