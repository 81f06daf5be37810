#include "verify/suspect/content.h"

#include <ctype.h>

#include "base/failure.h"
#include "base/mem.h"
#include "json/scan.h"
#include "json/span.h"

enum {
    MOST_FIELDS = 20,
    MOST_NAMED_DEPTH = 20 /* each level reads what is below it again */
};

struct walk {
    const struct conf_strings *ignored;
    struct content_gaps *gaps; /* or NULL */
    struct buf path, text;
    json_t *fields;
    bool differs;
};

/* Appends a member's name, unescaped. A raw name still has its quotes around it. */
static void add_name(struct buf *out, str raw)
{
    if (memchr(raw.ptr, '\\', raw.len))
        span_text(span_of_name(raw), out);
    else
        buf_add(out, raw);
}

static struct hash hash_name(struct walk *walk, str raw)
{
    walk->text.len = 0;
    add_name(&walk->text, raw);
    return hash_of(buf_str(&walk->text), ':');
}

/* Extends the path by a member. False if that is ignored. */
static bool enter(struct walk *walk, str raw)
{
    if (walk->path.len)
        buf_add_char(&walk->path, '.');
    add_name(&walk->path, raw);
    for (size_t i = 0; i < walk->ignored->count; i++)
        if (str_is(buf_str(&walk->path), walk->ignored->items[i]))
            return false;
    if (!walk->gaps || !hidden_has(walk->gaps->hidden, buf_text(&walk->path)))
        return true;
    walk->gaps->met = true;
    return false;
}

/* The sign, the digits without zeros at either end, and the power of ten of the last one. */
static struct hash hash_number(struct walk *walk, str number)
{
    struct buf *digits = &walk->text;
    digits->len = 0;
    uint64_t power = 0, exponent = 0;
    bool fraction = false;
    size_t at = 0;
    for (; at < number.len && (number.ptr[at] | 32) != 'e'; at++) {
        char c = number.ptr[at];
        power -= fraction;
        fraction |= c == '.';
        if (isdigit((unsigned char)c) && (c != '0' || digits->len))
            buf_add_char(digits, c);
    }
    bool downwards = at + 1 < number.len && number.ptr[at + 1] == '-';
    for (; at < number.len; at++)
        if (isdigit((unsigned char)number.ptr[at]))
            exponent = exponent * 10 + (uint64_t)(number.ptr[at] - '0');
    for (; digits->len && digits->ptr[digits->len - 1] == '0'; digits->len--)
        power++;
    if (digits->len) {
        buf_add_char(digits, number.ptr[0] == '-' ? '-' : '+');
        buf_add_int(digits, (int64_t)(downwards ? power - exponent : power + exponent));
    }
    return hash_of(buf_str(digits), '0');
}

static struct hash combine(struct hash a, struct hash b)
{
    struct hash both[] = {a, b};
    return hash_of((str){(const char *)both, sizeof both}, 0);
}

static struct hash digest(struct walk *walk, struct scan *scan)
{
    if (scan_enter(scan, '{')) {
        struct hash sum = {'{', 0};
        size_t depth = walk->path.len;
        for (str raw; scan_member(scan, &raw); walk->path.len = depth) {
            if ((walk->ignored->count || walk->gaps) && !enter(walk, raw)) {
                scan_value(scan);
                continue;
            }
            struct hash name = hash_name(walk, raw);
            struct hash member = combine(name, digest(walk, scan));
            sum = (struct hash){sum.lo + member.lo, sum.hi + member.hi};
        }
        return sum;
    }
    if (scan_enter(scan, '[')) {
        struct hash chain = {'[', 0};
        while (scan_element(scan))
            chain = combine(chain, digest(walk, scan));
        return chain;
    }
    str value = scan_value(scan);
    switch (span_kind(value)) {
    case ESCROW_STRING:
        return hash_name(walk, (str){value.ptr + 1, value.len - 2});
    case ESCROW_NUMBER:
        return hash_number(walk, value);
    default:
        return hash_of(value, 0);
    }
}

static struct hash digest_span(struct walk *walk, str span)
{
    if (!span.ptr)
        return (struct hash){0, 0};
    struct scan scan;
    scan_init(&scan, span);
    return digest(walk, &scan);
}

struct hash content_digest(str document, const struct conf_strings *ignored)
{
    struct walk walk = {.ignored = ignored};
    struct hash hash = digest_span(&walk, document);
    buf_free(&walk.path);
    buf_free(&walk.text);
    hash.lo |= 1;
    return hash;
}

struct member {
    str raw, values[2];
};

/* The members of two objects, paired by name in the order in which they first come. */
struct members {
    struct table by_name; /* the place in `items`, plus one */
    struct member *items;
    size_t count, cap;
};

static void pair_members(struct walk *walk, str a, str b, struct members *members)
{
    for (int side = 0; side < 2; side++) {
        struct scan scan;
        scan_init(&scan, side ? b : a);
        if (!scan_enter(&scan, '{'))
            continue;
        for (str raw; scan_member(&scan, &raw);) {
            struct hash name = hash_name(walk, raw);
            size_t place = (uintptr_t)table_get(&members->by_name, name);
            if (!place) {
                if (members->count == members->cap) {
                    members->cap = members->cap * 2 + 16;
                    members->items =
                        mem_resize(members->items, members->cap, sizeof *members->items);
                }
                members->items[members->count] = (struct member){.raw = raw};
                place = ++members->count;
                table_put(&members->by_name, name, (void *)(uintptr_t)place);
            }
            members->items[place - 1].values[side] = scan_value(&scan);
        }
    }
    table_free(&members->by_name);
}

static void compare(struct walk *walk, str a, str b, int depth)
{
    if (hash_equal(digest_span(walk, a), digest_span(walk, b)))
        return;
    walk->differs = true;
    if (!walk->fields || json_array_size(walk->fields) >= MOST_FIELDS)
        return;
    if (span_kind(a) != ESCROW_OBJECT || span_kind(b) != ESCROW_OBJECT ||
        depth == MOST_NAMED_DEPTH) {
        json_array_append_new(walk->fields, failure_json_text(buf_str(&walk->path)));
        return;
    }
    struct members members = {0};
    pair_members(walk, a, b, &members);
    for (size_t i = 0, len = walk->path.len; i < members.count; i++, walk->path.len = len)
        if (enter(walk, members.items[i].raw))
            compare(walk, members.items[i].values[0], members.items[i].values[1], depth + 1);
    free(members.items);
}

bool content_differs(str a, str b, const struct conf_strings *ignored, struct content_gaps *gaps,
                     json_t *fields)
{
    struct walk walk = {.ignored = ignored, .gaps = gaps, .fields = fields};
    compare(&walk, a, b, 0);
    buf_free(&walk.path);
    buf_free(&walk.text);
    return walk.differs;
}

static bool is_unchanged(struct walk *walk, str unchanged, str raw)
{
    struct scan scan;
    scan_init(&scan, unchanged);
    if (!scan_enter(&scan, '[')) {
        walk->text.len = 0;
        span_text(span_of_name(raw), &walk->text);
        return !span_member(unchanged, buf_str(&walk->text)).ptr;
    }
    while (scan_element(&scan)) {
        walk->text.len = 0;
        span_text(scan_value(&scan), &walk->text);
        if (span_name_is(raw, buf_str(&walk->text)))
            return true;
    }
    return false;
}

void content_merge(str row, str unchanged, str earlier, struct buf *out)
{
    struct walk walk = {0};
    struct members members = {0};
    pair_members(&walk, row, earlier, &members);
    buf_add_char(out, '{');
    size_t start = out->len;
    for (size_t i = 0; i < members.count; i++) {
        const struct member *member = &members.items[i];
        if (!member->values[0].ptr && !is_unchanged(&walk, unchanged, member->raw))
            continue;
        buf_add(out, out->len > start ? STR(",\"") : STR("\""));
        buf_add(out, member->raw);
        buf_add(out, STR("\":"));
        buf_add(out, member->values[!member->values[0].ptr]);
    }
    buf_add_char(out, '}');
    free(members.items);
    buf_free(&walk.text);
}
