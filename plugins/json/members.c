/* Names are matched by sorting, so that a large object costs n log n. */
#include "json/members.h"

struct member {
    size_t order;
    size_t name_at, name_len; /* in `names` */
    str quoted, value;
    str replaced; /* the value that the name had before, or absent */
};

struct members {
    struct member *items;
    size_t count;
    struct escrow_buf names; /* unescaped */
};

static void gather(struct members *members, str object)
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
        member->name_len = members->names.len - member->name_at;
    }
}

static int compare_names(const struct member *a, const struct member *b, const char *names)
{
    if (a->name_len != b->name_len)
        return a->name_len < b->name_len ? -1 : 1;
    return memcmp(names + a->name_at, names + b->name_at, a->name_len);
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

/* Leaves each name once, in its first place, with its last value. */
static void fold(struct members *members)
{
    struct member *items = members->items;
    if (members->count < 2)
        return;
    qsort_r(items, members->count, sizeof *items, by_name, members->names.ptr);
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

static void add_name(const struct member *member, struct escrow_buf *out)
{
    add_separator(out);
    escrow_buf_add(out, member->quoted);
    escrow_buf_add_char(out, ':');
}

static void finish(struct members *members, struct escrow_buf *out)
{
    escrow_buf_add_char(out, '}');
    free(members->items);
    free(members->names.ptr);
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
    gather(&members, value);
    fold(&members);
    for (size_t i = 0; i < members.count; i++) {
        const struct member *member = &members.items[i];
        add_name(member, out);
        str within = members_unique(member->value, out);
        repeated = member->replaced.ptr ? member->quoted : within.ptr ? within : repeated;
    }
    finish(&members, out);
    return repeated;
}

void members_merge(str base, str over, bool deep, struct escrow_buf *out)
{
    struct members members = {0};
    gather(&members, base);
    gather(&members, over);
    fold(&members);
    escrow_buf_add_char(out, '{');
    for (size_t i = 0; i < members.count; i++) {
        const struct member *member = &members.items[i];
        add_name(member, out);
        if (deep && escrow_kind_of(member->replaced) == ESCROW_OBJECT &&
            escrow_kind_of(member->value) == ESCROW_OBJECT)
            members_merge(member->replaced, member->value, true, out);
        else
            escrow_buf_add(out, member->value);
    }
    finish(&members, out);
}
