/*
 * Java's lists, arrays, maps and sets, on the document's nodes.
 *
 * A node keeps its members in the order in which they came, but a script that walks a HashMap must
 * meet them in the order of Java's hash table, or a list that it builds would differ from the
 * cluster's. That order is worked out when a walk begins, from the size that the table would have.
 */
#include <assert.h>

#include "painless/runtime.h"

enum {
    DEFAULT_TABLE_BITS = 4,
    SMALL_TABLE_BITS = 5,
    LONGEST_BUCKET = 8,
    SHORT_RUN = 12,
    FEW_KEYS = 24,
    UNCHECKED_BYTES = 1 << 20
};

struct node *pl_node_new(struct pl_run *run, enum pl_class class)
{
    bool is_list = class == PL_ARRAY || (class >= PL_LIST && class < PL_SET);
    pl_spend(run, 1);
    struct node *node = node_new(run->tree, is_list          ? NODE_LIST
                                            : class < PL_MAP ? NODE_SET
                                                             : NODE_MAP);
    node->java.class = (uint8_t)class;
    node->java.sorted = class == PL_TREE_MAP || class == PL_TREE_SET;
    node->java.temporary = run->read_only;
    return node;
}

struct node *pl_array_new(struct pl_run *run, pl_type element, int64_t length)
{
    if (length < 0)
        pl_throw(run, PL_NEGATIVE_SIZE, "%d", (int)length);
    struct node *array = pl_node_new(run, PL_ARRAY);
    array->java.element = element;
    if (length)
        array->items = pl_alloc(run, (size_t)length * sizeof *array->items);
    array->count = array->used = array->cap = (uint32_t)length;
    pl_spend(run, array->count);
    for (uint32_t i = 0; i < array->count && pl_is_primitive(element); i++)
        array->items[i].value.type = (uint8_t)element;
    return array;
}

void pl_check_edit(struct pl_run *run, struct node *node, bool reshapes)
{
    bool is_foreign = node->tree != run->tree;
    if (run->read_only && !node->java.temporary && !is_foreign)
        pl_throw(run, PL_UNSUPPORTED_OPERATION,
                 "Mutating ingest documents in conditionals is not supported");
    if (node->java.read_only || (reshapes && node->java.class == PL_FIXED_LIST))
        pl_throw(run, PL_UNSUPPORTED_OPERATION, "this %s cannot be changed",
                 pl_class_name(pl_class_of(run, value_node(node))));
    if (node->java.class == PL_SUB_LIST)
        pl_throw(run, PL_ERROR, "escrow cannot change a list through its subList()");
    if (is_foreign && node->tree->arena.taken >> 20 > PL_MAX_MIB)
        pl_exhausted(run);
    pl_spend(run, 1);
}

static void touch(struct pl_run *run, const struct node *node, str name, bool replaces)
{
    if (PL_UNLIKELY(run->guarded) && node == run->root)
        run->lasting->host->touch(run->subject->self, name, replaces);
}

struct node *pl_node_of(struct pl_run *run, struct value container)
{
    assert(container.type == VALUE_NODE ||
           (container.len >= PL_KEYS && container.len <= PL_ENTRIES));
    touch(run, container.node, STR_ABSENT, false);
    return container.node;
}

static void note_stored(struct pl_run *run, struct value value)
{
    if (value.type == VALUE_STRING)
        run->stored += value.len;
    run->linked |= value.type >= VALUE_NODE || run->stored > UNCHECKED_BYTES;
}

void pl_store(struct pl_run *run, struct node *node, struct item *item, struct value value)
{
    note_stored(run, value);
    node_set(node, item, value, STR_ABSENT);
}

/* ---- Lists ---- */

struct item *pl_list_item(struct pl_run *run, struct node *list, int64_t index)
{
    if (index < 0 || index >= list->count)
        pl_throw(run,
                 list->java.class == PL_ARRAY || list->java.class == PL_FIXED_LIST
                     ? PL_ARRAY_OUT_OF_BOUNDS
                     : PL_OUT_OF_BOUNDS,
                 "Index %d out of bounds for length %u", (int)index, list->count);
    return &list->items[index];
}

void pl_list_insert(struct pl_run *run, struct node *list, int64_t index, struct value value)
{
    pl_check_edit(run, list, true);
    if (index < 0 || index > list->count)
        pl_throw(run, PL_OUT_OF_BOUNDS, "Index: %d, Size: %u", (int)index, list->count);
    pl_spend(run, (list->count - (uint32_t)index) / 8);
    pl_store(run, list, node_insert(list, (uint32_t)index), value);
}

void pl_list_add(struct pl_run *run, struct node *list, struct value value)
{
    pl_list_insert(run, list, list->count, value);
}

struct node *pl_list_of(struct pl_run *run, struct value iterable)
{
    struct node *list = pl_node_new(run, PL_ARRAY_LIST);
    struct value element;
    for (struct pl_cursor cursor = pl_cursor_of(run, iterable);
         pl_cursor_next(run, &cursor, &element);)
        pl_list_add(run, list, element);
    return list;
}

struct value pl_array_of(struct pl_run *run, struct value iterable, pl_type element)
{
    struct node *array = pl_list_of(run, iterable);
    array->java.class = PL_ARRAY;
    array->java.element = element;
    for (uint32_t i = 0; i < array->count; i++)
        if (!pl_is_null(array->items[i].value) &&
            !pl_instance_of(run, array->items[i].value, element))
            pl_throw(run, PL_ARRAY_STORE, "an element is no %s", pl_class_name(element));
    return value_node(array);
}

/* ---- Sorting ---- */

struct ranked {
    struct value value;
    uint32_t index;
};

struct sorter {
    struct pl_run *run;
    struct value comparator;
    bool by_integer;
    struct ranked *spare;
};

static inline bool precedes(const struct sorter *sorter, const struct ranked *a,
                            const struct ranked *b)
{
    return sorter->by_integer
               ? a->value.integer < b->value.integer
               : pl_compare_by(sorter->run, sorter->comparator, a->value, b->value) < 0;
}

/* Not qsort(), which is not stable and which an exception must not jump out of. */
static void merge_sort(const struct sorter *sorter, struct ranked *items, uint32_t count)
{
    if (count <= SHORT_RUN) {
        for (uint32_t i = 1, to; i < count; i++) {
            struct ranked moved = items[i];
            for (to = i; to && precedes(sorter, &moved, &items[to - 1]); to--)
                items[to] = items[to - 1];
            items[to] = moved;
        }
        return;
    }
    uint32_t half = count / 2;
    merge_sort(sorter, items, half);
    merge_sort(sorter, items + half, count - half);
    memcpy(sorter->spare, items, half * sizeof *items);
    for (uint32_t left = 0, right = half, to = 0; left < half; to++)
        items[to] = right < count && precedes(sorter, &items[right], &sorter->spare[left])
                        ? items[right++]
                        : sorter->spare[left++];
}

/* Room for `count` and for sorting them. */
static struct ranked *ranks_for(struct pl_run *run, uint32_t count)
{
    return (void *)pl_alloc_bytes(run, ((size_t)count + count / 2) * sizeof(struct ranked));
}

void pl_list_sort(struct pl_run *run, struct node *list, struct value comparator)
{
    uint32_t count = list->count, reshapes = list->reshapes;
    struct ranked *ranks = ranks_for(run, count);
    pl_check_edit(run, list, false);
    for (uint32_t i = 0; i < count; i++)
        ranks[i] = (struct ranked){item_value(list, &list->items[i]), i};
    merge_sort(&(struct sorter){run, comparator, false, ranks + count}, ranks, count);
    pl_cursor_check(run, &(struct pl_cursor){.node = list, .reshapes = reshapes});
    if (count < 2)
        return;
    /* Whole items move, so that numbers keep their digits. */
    size_t size = count * sizeof *list->items;
    const struct item *old = memcpy(pl_alloc_bytes(run, size), list->items, size);
    for (uint32_t i = 0; i < count; i++)
        list->items[i] = old[ranks[i].index];
    node_note_change(list);
}

/* ---- Maps and sets ---- */

/* A table doubles when it is more than three quarters full. */
static unsigned table_bits_for(unsigned bits, uint32_t count)
{
    while (count > ((uint64_t)3 << bits) / 4)
        bits++;
    return bits;
}

static unsigned table_bits(const struct node *map, uint32_t count)
{
    return table_bits_for(map->java.table_bits ? map->java.table_bits : DEFAULT_TABLE_BITS,
                          count > map->peak ? count : map->peak);
}

void pl_map_fit(struct node *map)
{
    map->java.table_bits = (uint8_t)table_bits(map, map->count);
}

/* A small table also doubles when one of its buckets gets too long. */
static bool is_crowded(const struct ranked *hashes, uint32_t count, unsigned bits)
{
    uint8_t lengths[1 << SMALL_TABLE_BITS] = {0};
    for (uint32_t i = 0; bits <= SMALL_TABLE_BITS && count > LONGEST_BUCKET && i < count; i++)
        if (++lengths[hashes[i].value.integer & ((1 << bits) - 1)] > LONGEST_BUCKET)
            return true;
    return false;
}

/* Replaces each key by a number that sorts as its place in the table does. */
static void rank_by_bucket(struct pl_run *run, const struct node *map, struct ranked *ranks)
{
    for (uint32_t i = 0; i < map->count; i++) {
        uint32_t hash = (uint32_t)pl_hash(run, ranks[i].value);
        ranks[i].value.integer = hash ^ hash >> 16;
    }
    /* After compute() the table grows only at the next call. */
    unsigned bits = table_bits(map, map->count - map->items[map->used - 1].java_first);
    bits += is_crowded(ranks, map->count, bits);
    for (uint32_t i = 0; i < map->count; i++)
        ranks[i].value.integer = ((ranks[i].value.integer & ((1 << bits) - 1)) << 32) +
                                 (map->items[ranks[i].index].java_first ? -(int64_t)i - 1 : i);
}

/* Hashes come in no order that the processor can foresee, so counting beats sorting. */
static void order_few(const struct ranked *ranks, uint32_t count, uint32_t *order_out)
{
    for (uint32_t i = 0; i < count; i++) {
        uint32_t before = 0;
        for (uint32_t j = 0; j < count; j++)
            before += ranks[j].value.integer < ranks[i].value.integer;
        order_out[before] = ranks[i].index;
    }
}

static uint32_t *order_of(struct pl_run *run, struct node *map)
{
    uint32_t count = 0, *order = (void *)pl_alloc_bytes(run, map->count * sizeof *order);
    pl_spend(run, map->used);
    for (uint32_t i = 0; i < map->used; i++)
        if (map->items[i].value.type != VALUE_REMOVED)
            order[count++] = i;
    if (count < 2 || map->java.class == PL_LINKED_HASH_MAP || map->java.class == PL_LINKED_HASH_SET)
        return order;

    struct ranked few[FEW_KEYS + FEW_KEYS / 2],
        *ranks = count <= FEW_KEYS ? few : ranks_for(run, count);
    for (uint32_t i = 0; i < count; i++)
        ranks[i] = (struct ranked){map->items[order[i]].key, order[i]};
    if (!map->java.sorted)
        rank_by_bucket(run, map, ranks);
    if (!map->java.sorted && count <= FEW_KEYS) {
        order_few(ranks, count, order);
        return order;
    }
    merge_sort(&(struct sorter){run, PL_NULL_VALUE, !map->java.sorted, ranks + count}, ranks,
               count);
    for (uint32_t i = 0; i < count; i++)
        order[i] = ranks[i].index;
    return order;
}

static struct item *find(struct pl_run *run, struct node *map, struct value key, bool replaces,
                         uint32_t *hash_out)
{
    /* A tree compares a key with those that it has, which fails for null or another class. */
    if (map->java.sorted)
        pl_compare(run, key, map->count ? map->items[0].key : key);
    if (key.type == VALUE_STRING) {
        touch(run, map, value_text(key), replaces);
        pl_spend_bytes(run, key.len);
        *hash_out = node_hash(value_text(key));
        return node_find(map, value_text(key), *hash_out);
    }
    int32_t java_hash = pl_hash(run, key);
    uint32_t probe = 0;
    struct item *item;
    *hash_out = node_hash((str){(const char *)&java_hash, sizeof java_hash});
    while ((item = node_probe(map, *hash_out, &probe)) && !pl_equals(run, key, item->key))
        pl_spend(run, 1);
    return item;
}

bool pl_map_get(struct pl_run *run, struct node *map, struct value key, struct value *value_out)
{
    uint32_t hash;
    struct item *item = find(run, map, key, false, &hash);
    *value_out = item ? item_value(map, item) : PL_NULL_VALUE;
    return item;
}

void pl_map_put(struct pl_run *run, struct node *map, struct value key, struct value value,
                bool computed)
{
    pl_check_edit(run, map, true);
    uint32_t hash;
    struct item *item = find(run, map, key, true, &hash);
    if (!item) {
        item = node_add(map, key, hash);
        item->java_first = computed;
        note_stored(run, key);
        run->linked |= key.type != VALUE_STRING || map->kind == NODE_SET;
    }
    pl_store(run, map, item, value);
}

bool pl_map_remove(struct pl_run *run, struct node *map, struct value key)
{
    pl_check_edit(run, map, true);
    uint32_t hash;
    struct item *item = find(run, map, key, false, &hash);
    if (item)
        node_remove(map, item);
    return item;
}

void pl_map_put_all(struct pl_run *run, struct node *map, struct node *from)
{
    struct pl_cursor cursor = pl_cursor_of(run, pl_view(PL_KEYS, from));
    pl_check_edit(run, map, true);
    /* A table that does not exist yet is made just large enough. */
    if (from->count)
        map->java.table_bits =
            (uint8_t)(map->used ? table_bits(map, from->count) : table_bits_for(1, from->count));
    for (struct value key; pl_cursor_next(run, &cursor, &key);)
        pl_map_put(run, map, key, item_value(from, &from->items[cursor.order[cursor.at - 1]]),
                   false);
}

struct value pl_entry_value(struct pl_entry *entry)
{
    struct item *item = &entry->map->items[entry->index];
    if (item->value.type != VALUE_REMOVED)
        entry->value = item_value(entry->map, item);
    return entry->value;
}

/* ---- Collections ---- */

bool pl_add(struct pl_run *run, struct value collection, struct value element)
{
    struct value found;
    if (collection.type != VALUE_NODE)
        pl_throw(run, PL_UNSUPPORTED_OPERATION, "cannot add to a view of a map");
    pl_check_edit(run, collection.node, true);
    if (collection.node->kind == NODE_LIST)
        pl_list_add(run, collection.node, element);
    else if (!pl_map_get(run, collection.node, element, &found))
        pl_map_put(run, collection.node, element, element, false);
    else
        return false;
    return true;
}

bool pl_contains(struct pl_run *run, struct value collection, struct value element)
{
    struct node *node = collection.node;
    struct value found;
    if (pl_is_object(collection, PL_ENTRIES))
        return pl_is_object(element, PL_ENTRY) &&
               pl_map_get(run, node, ((struct pl_entry *)element.object)->key, &found) &&
               pl_equals(run, found, pl_entry_value(element.object));
    if (node->kind != NODE_LIST && !pl_is_object(collection, PL_VALUES))
        return pl_map_get(run, node, element, &found);
    pl_spend(run, pl_node_of(run, collection)->used);
    for (uint32_t i = 0; i < node->used; i++)
        if (node->items[i].value.type != VALUE_REMOVED &&
            pl_equals(run, element, item_value(node, &node->items[i])))
            return true;
    return false;
}

struct pl_cursor pl_cursor_of(struct pl_run *run, struct value iterable)
{
    bool is_view =
        iterable.type == VALUE_OBJECT && iterable.len >= PL_KEYS && iterable.len <= PL_ENTRIES;
    if (!is_view && (pl_not_null(run, iterable).type != VALUE_NODE || pl_is_map(iterable)))
        pl_throw(run, PL_ILLEGAL_ARGUMENT, "Cannot iterate over [%s.%s]",
                 pl_class_package(pl_class_of(run, iterable)),
                 pl_class_name(pl_class_of(run, iterable)));
    struct node *node = pl_node_of(run, iterable);
    return (struct pl_cursor){.node = node,
                              .view = is_view ? iterable.len : PL_VALUES,
                              .order = node->kind == NODE_LIST ? NULL : order_of(run, node),
                              .count = node->count,
                              .reshapes = node->reshapes};
}

bool pl_cursor_has_next(const struct pl_cursor *cursor)
{
    return cursor->at != (cursor->order ? cursor->count : cursor->node->count);
}

void pl_cursor_check(struct pl_run *run, const struct pl_cursor *cursor)
{
    if (PL_UNLIKELY(cursor->reshapes != cursor->node->reshapes))
        pl_throw(run, PL_CONCURRENT_MODIFICATION,
                 "a list or map was added to or removed from while a loop walked it");
}

bool pl_cursor_next(struct pl_run *run, struct pl_cursor *cursor, struct value *value_out)
{
    uint32_t index;
    struct item *item;
    do {
        if (!pl_cursor_has_next(cursor))
            return false;
        pl_cursor_check(run, cursor);
        pl_spend(run, 1);
        index = cursor->order ? cursor->order[cursor->at] : cursor->at;
        item = &cursor->node->items[index];
        cursor->at++;
    } while (item->value.type == VALUE_REMOVED); /* along with another member of its name */
    cursor->removable = true;
    *value_out = cursor->view == PL_KEYS ? item->key : item_value(cursor->node, item);
    if (cursor->view == PL_ENTRIES) {
        struct pl_entry *entry = (void *)pl_alloc_bytes(run, sizeof *entry);
        *entry = (struct pl_entry){cursor->node, index, item->key, *value_out};
        *value_out = pl_object(PL_ENTRY, entry);
    }
    return true;
}

void pl_cursor_remove(struct pl_run *run, struct pl_cursor *cursor)
{
    struct node *node = cursor->node;
    pl_check_edit(run, node, true);
    if (!cursor->removable)
        pl_throw(run, PL_ILLEGAL_STATE, "remove() needs a next() before it");
    pl_cursor_check(run, cursor);
    if (!cursor->order)
        pl_spend(run, (node->count - cursor->at) / 8);
    node_remove(node, &node->items[cursor->order ? cursor->order[cursor->at - 1] : --cursor->at]);
    cursor->reshapes = node->reshapes;
    cursor->removable = false;
}
