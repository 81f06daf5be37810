#include "plugin/paths.h"

#include "base/mem.h"

enum {
    SLOT_BITS = 13
};

struct known_name {
    uint32_t hash;
    uint16_t hint; /* the index of the item that had it last */
    uint8_t start, len;
};

struct known_path {
    uint8_t len, count; /* no names, if it is not plain */
    struct known_name names[PATHS_MAX_NAMES];
    char text[PATHS_MAX_BYTES];
};

void paths_free(struct paths *paths)
{
    free(paths->slots);
    free(paths->items);
    *paths = (struct paths){0};
}

static inline bool same_word(const char *a, const char *b, size_t size)
{
    uint64_t x = 0, y = 0;
    memcpy(&x, a, size);
    memcpy(&y, b, size);
    return x == y;
}

/* For texts this short, calling memcmp() takes longer than comparing. */
static inline __attribute__((always_inline)) bool same_bytes(const char *a, const char *b,
                                                             size_t len)
{
    if (len < 4)
        return !len || (a[0] == b[0] && a[len / 2] == b[len / 2] && a[len - 1] == b[len - 1]);
    if (len < 8)
        return same_word(a, b, 4) && same_word(a + len - 4, b + len - 4, 4);
    for (size_t i = 0; i + 8 < len; i += 8)
        if (!same_word(a + i, b + i, 8))
            return false;
    return same_word(a + len - 8, b + len - 8, 8);
}

static void learn(struct known_path *known, str path)
{
    memcpy(known->text, path.ptr, path.len);
    known->len = (uint8_t)path.len;
    known->count = 0;
    if (str_starts(path, STR("_ingest.")) || str_starts(path, STR("_source.")) ||
        path.ptr[path.len - 1] == '.')
        return;
    for (size_t i = 0; i < path.len; i++)
        if (path.ptr[i] == '\\' || path.ptr[i] & 0x80)
            return;
    size_t count = 0;
    for (str rest = path; rest.len; count++) {
        if (count == PATHS_MAX_NAMES)
            return;
        str name = str_cut(&rest, '.');
        known->names[count] = (struct known_name){.hash = node_hash(name),
                                                  .start = (uint8_t)(name.ptr - path.ptr),
                                                  .len = (uint8_t)name.len};
    }
    known->count = (uint8_t)count;
}

static uint16_t add_known(struct paths *paths)
{
    if (paths->count == paths->cap) {
        paths->cap = paths->cap * 2 + 16;
        paths->items = mem_resize(paths->items, paths->cap, sizeof *paths->items);
    }
    paths->items[paths->count].len = 0;
    return (uint16_t)++paths->count;
}

/* The address only chooses the slot: a buffer may hold another path by now. */
static inline struct known_path *recall(struct paths *paths, str path)
{
    if (!paths->slots)
        paths->slots = mem_zalloc(1 << SLOT_BITS, sizeof *paths->slots);
    uint64_t key = ((uintptr_t)path.ptr + path.len) * UINT64_C(0x9e3779b97f4a7c15);
    uint16_t *slot = &paths->slots[key >> (64 - SLOT_BITS)];
    if (!*slot)
        *slot = add_known(paths);
    struct known_path *known = &paths->items[*slot - 1];
    if (known->len != path.len || !same_bytes(known->text, path.ptr, path.len))
        learn(known, path);
    return known;
}

static inline struct item *find_member(struct node *node, struct known_name *name, const char *text)
{
    if (name->hint < node->used) {
        struct item *item = &node->items[name->hint];
        if (item->hash == name->hash && item->value.type != VALUE_REMOVED &&
            item->key.type == VALUE_STRING && item->key.len == name->len &&
            same_bytes(item->key.text, text, name->len))
            return item;
    }
    struct item *item = node_find(node, (str){text, name->len}, name->hash);
    if (item)
        name->hint = (uint16_t)(item - node->items);
    return item;
}

bool paths_find(struct paths *paths, struct node *root, str path, struct path_end *end_out)
{
    if (!path.len || path.len > PATHS_MAX_BYTES)
        return false;
    struct known_path *known = recall(paths, path);
    struct node *node = root;
    for (struct known_name *name = known->names, *end = name + known->count; name < end; name++) {
        struct item *item = find_member(node, name, path.ptr + name->start);
        if (!item || name + 1 == end) {
            *end_out =
                (struct path_end){node, item, str_after(path, name->start), name->hash, name->len};
            return !root->tree->repeats;
        }
        if (item->value.type == VALUE_UNREAD && item->json[0] == '{')
            item_value(node, item);
        if (item->value.type != VALUE_NODE || item->value.node->kind != NODE_MAP)
            return false;
        node = item->value.node;
    }
    return false;
}

void paths_set(const struct path_end *end, struct value value, str json)
{
    struct node *node = end->node;
    struct item *item = end->item;
    str rest = item ? STR_ABSENT : arena_copy(&node->tree->arena, end->rest);
    if (!item) {
        item = node_add(node, value_string((str){rest.ptr, end->name_len}), end->hash);
        rest = rest.len > end->name_len ? str_after(rest, end->name_len + 1) : STR_ABSENT;
    }
    while (rest.len) {
        item->value = value_node(node = node_new(node->tree, NODE_MAP));
        str name = str_cut(&rest, '.');
        item = node_add(node, value_string(name), node_hash(name));
    }
    node_set(node, item, value, json);
}
