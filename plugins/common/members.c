/* Names are matched by sorting, so that a large object costs n log n. */
#include "common/members.h"

#include <xxhash.h>

#include "common/java.h"

void members_gather(struct members *members, str object)
{
    struct escrow_scan scan = escrow_scan_of(object);
    host->scan_enter(&scan, '{');
    for (str raw; host->scan_member(&scan, &raw); members->count++) {
        members->items = filter_grow(members->items, members->count, sizeof *members->items);
        struct member *member = &members->items[members->count];
        member->order = members->count;
        member->quoted = (str){raw.ptr - 1, raw.len + 2};
        member->value = host->scan_value(&scan);
        member->name_at = members->names.len;
        host->text(member->quoted, &members->names);
        member->name_len = terminated(&members->names).len - member->name_at;
    }
}

static int compare_names(const struct member *a, const struct member *b, const char *names)
{
    return java_compare((str){names + a->name_at, a->name_len},
                        (str){names + b->name_at, b->name_len});
}

static int by_order(const void *a, const void *b)
{
    return ((const struct member *)a)->order < ((const struct member *)b)->order ? -1 : 1;
}

static int by_name(const void *a, const void *b, void *names)
{
    int sign = compare_names(a, b, names);
    return sign ? sign : by_order(a, b);
}

void members_sort(struct members *members)
{
    if (members->count > 1)
        qsort_r(members->items, members->count, sizeof *members->items, by_name,
                members->names.ptr);
}

str members_name(const struct members *members, size_t index)
{
    return (str){members->names.ptr + members->items[index].name_at,
                 members->items[index].name_len};
}

void members_free(struct members *members)
{
    free(members->items);
    free(members->names.ptr);
}

/* The names that have been passed, each hashed with the place of its object. */
struct seen {
    uint64_t *hashes;
    size_t mask;
};

static bool is_new(struct seen *seen, str name, const char *object)
{
    uint64_t hash = XXH3_64bits_withSeed(name.ptr, name.len, (uintptr_t)object) | 1;
    size_t slot = (hash >> 32) & seen->mask;
    for (; seen->hashes[slot]; slot = (slot + 1) & seen->mask)
        if (seen->hashes[slot] == hash)
            return false;
    seen->hashes[slot] = hash;
    return true;
}

static bool all_new(struct seen *seen, struct escrow_scan *scan)
{
    if (host->scan_enter(scan, '[')) {
        while (host->scan_element(scan))
            if (!all_new(seen, scan))
                return false;
    } else if (host->scan_enter(scan, '{')) {
        const char *object = scan->at;
        for (str raw; host->scan_member(scan, &raw);)
            if (memchr(raw.ptr, '\\', raw.len) || !is_new(seen, raw, object) ||
                !all_new(seen, scan))
                return false;
    } else {
        host->scan_value(scan);
    }
    return true;
}

bool members_may_repeat(str value, struct escrow_buf *scratch)
{
    /* A member takes five bytes or more, so some slots stay empty. */
    size_t slots = 16;
    while (slots < value.len / 4)
        slots *= 2;
    scratch->len = 0;
    void *room = escrow_buf_reserve(scratch, slots * sizeof(uint64_t));
    struct seen seen = {memset(room, 0, slots * sizeof(uint64_t)), slots - 1};
    struct escrow_scan scan = escrow_scan_of(value);
    return !all_new(&seen, &scan);
}

/* Leaves each name once, in its first place, with its last value. */
static void fold(struct members *members)
{
    struct member *items = members->items;
    if (members->count < 2)
        return;
    members_sort(members);
    size_t last = 0;
    for (size_t i = 1; i < members->count; i++) {
        if (compare_names(&items[last], &items[i], members->names.ptr) != 0) {
            items[++last] = items[i];
        } else {
            items[last].replaced = items[last].value;
            items[last].value = items[i].value;
        }
    }
    members->count = last + 1;
    qsort(items, members->count, sizeof *items, by_order);
}

static void add_member_name(const struct member *member, struct escrow_buf *out)
{
    add_separator(out);
    escrow_buf_add(out, member->quoted);
    escrow_buf_add_char(out, ':');
}

static void finish(struct members *members, struct escrow_buf *out)
{
    escrow_buf_add_char(out, '}');
    members_free(members);
}

str members_unique(str value, struct escrow_buf *out)
{
    str repeated = ESCROW_NONE;
    if (escrow_kind_of(value) < ESCROW_ARRAY) {
        escrow_buf_add(out, value);
        return repeated;
    }
    escrow_buf_add_char(out, value.ptr[0]);
    if (escrow_kind_of(value) == ESCROW_ARRAY) {
        struct escrow_scan scan = elements_of(value);
        for (str element; (element = next_element(&scan)).ptr;) {
            add_separator(out);
            str within = members_unique(element, out);
            repeated = within.ptr ? within : repeated;
        }
        escrow_buf_add_char(out, ']');
        return repeated;
    }
    struct members members = {0};
    members_gather(&members, value);
    fold(&members);
    for (size_t i = 0; i < members.count; i++) {
        const struct member *member = &members.items[i];
        add_member_name(member, out);
        str within = members_unique(member->value, out);
        repeated = member->replaced.ptr ? member->quoted : within.ptr ? within : repeated;
    }
    finish(&members, out);
    return repeated;
}

void members_merge(str base, str over, bool deep, struct escrow_buf *out)
{
    struct members members = {0};
    members_gather(&members, base);
    members_gather(&members, over);
    fold(&members);
    escrow_buf_add_char(out, '{');
    for (size_t i = 0; i < members.count; i++) {
        const struct member *member = &members.items[i];
        add_member_name(member, out);
        if (deep && escrow_kind_of(member->replaced) == ESCROW_OBJECT &&
            escrow_kind_of(member->value) == ESCROW_OBJECT)
            members_merge(member->replaced, member->value, true, out);
        else
            escrow_buf_add(out, member->value);
    }
    finish(&members, out);
}
