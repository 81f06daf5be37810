/* The methods of maps and their entries. */
#include "painless/method.h"

#define FOR_ENTRIES(entry, cursor, map)                                                            \
    struct pl_cursor cursor = pl_cursor_of(run, pl_view(PL_ENTRIES, map));                         \
    for (struct pl_entry * entry; (entry = next_entry(run, &cursor));)

static struct pl_entry *next_entry(struct pl_run *run, struct pl_cursor *cursor)
{
    struct value entry;
    return pl_cursor_next(run, cursor, &entry) ? entry.object : NULL;
}

static struct value call_on(struct pl_run *run, struct value function, const struct pl_entry *entry)
{
    return pl_call2(run, function, entry->key, entry->value);
}

static bool test_on(struct pl_run *run, struct value predicate, const struct pl_entry *entry)
{
    return pl_cast(run, call_on(run, predicate, entry), PL_BOOLEAN, false).integer;
}

/* The variant is the class. */
NATIVE(new_map)
{
    struct node *map = pl_node_new(run, variant);
    if (count)
        pl_map_put_all(run, map, args[0].node);
    return value_node(map);
}

NATIVE(copy)
{
    return new_map(run, args, 1, (int)pl_class_of(run, args[0]));
}

NATIVE(unmodifiable)
{
    struct value map = new_map(run, args, count == 1, PL_LINKED_HASH_MAP);
    if (count == 2)
        pl_map_put(run, map.node, args[0], args[1], false);
    map.node->java.read_only = true;
    return map;
}

NATIVE(view)
{
    return pl_view(variant, args[0].node);
}

NATIVE(get)
{
    struct value value;
    return pl_map_get(run, args[0].node, args[1], &value) || count < 3 ? value : args[2];
}

NATIVE(contains)
{
    return pl_bool(pl_contains(run, pl_view(variant, args[0].node), args[1]));
}

enum putting {
    ALWAYS,
    IF_NULL,
    IF_PRESENT
};

NATIVE(put)
{
    struct value old;
    pl_check_edit(run, args[0].node, true);
    bool present = pl_map_get(run, args[0].node, args[1], &old);
    if (variant == ALWAYS || (variant == IF_NULL ? pl_is_null(old) : present))
        pl_map_put(run, args[0].node, args[1], args[2], false);
    return old;
}

NATIVE(put_all)
{
    pl_map_put_all(run, args[0].node, args[1].node);
    return PL_NULL_VALUE;
}

NATIVE(remove_key)
{
    struct value old = get(run, args, 2, 0);
    pl_map_remove(run, args[0].node, args[1]);
    return old;
}

/* Removes the key, or replaces its value, if that is args[2]. */
NATIVE(exchange)
{
    struct value old;
    pl_check_edit(run, args[0].node, true);
    if (!pl_map_get(run, args[0].node, args[1], &old) || !pl_equals(run, args[2], old))
        return pl_bool(false);
    if (count > 3)
        pl_map_put(run, args[0].node, args[1], args[3], false);
    else
        pl_map_remove(run, args[0].node, args[1]);
    return pl_bool(true);
}

NATIVE(clear)
{
    pl_check_edit(run, args[0].node, true);
    FOR_ENTRIES (entry, cursor, args[0].node)
        pl_cursor_remove(run, &cursor);
    return PL_NULL_VALUE;
}

/* The function that made `value` must have left the map alone. Null removes the key. */
static struct value settle(struct pl_run *run, const struct pl_cursor *before, struct value key,
                           struct value value)
{
    pl_cursor_check(run, before);
    if (pl_is_null(value))
        pl_map_remove(run, before->node, key);
    else
        pl_map_put(run, before->node, key, value, true);
    return value;
}

static struct pl_cursor start_computing(struct pl_run *run, struct node *map)
{
    pl_check_edit(run, map, true);
    pl_map_fit(map);
    return (struct pl_cursor){.node = map, .reshapes = map->reshapes};
}

NATIVE(compute)
{
    struct pl_cursor before = start_computing(run, args[0].node);
    struct value old = get(run, args, 2, 0);
    if (variant != ALWAYS && pl_is_null(old) != (variant == IF_NULL))
        return old;
    struct value value =
        pl_call(run, args[2], (struct value[]){args[1], old}, variant == IF_NULL ? 1 : 2);
    return variant == IF_NULL && pl_is_null(value) ? value : settle(run, &before, args[1], value);
}

struct value pl_map_merge(struct pl_run *run, struct node *map, struct value key,
                          struct value value, struct value function)
{
    struct pl_cursor before = start_computing(run, map);
    struct value old;
    pl_not_null(run, value);
    pl_map_get(run, map, key, &old);
    return settle(run, &before, key, pl_is_null(old) ? value : pl_call2(run, function, old, value));
}

NATIVE(merge)
{
    return pl_map_merge(run, args[0].node, args[1], args[2], args[3]);
}

/* ---- What takes a function of key and value ---- */

static struct value set_value(struct pl_run *run, struct pl_entry *entry, struct value value)
{
    struct value old = pl_entry_value(entry);
    struct item *item = &entry->map->items[entry->index];
    pl_check_edit(run, entry->map, false);
    entry->value = value;
    if (item->value.type != VALUE_REMOVED)
        pl_store(run, entry->map, item, value);
    return old;
}

enum each {
    PLAIN,
    GIVES_MAP,
    REPLACES
};

NATIVE(each)
{
    FOR_ENTRIES (entry, cursor, args[0].node) {
        struct value result = call_on(run, args[1], entry);
        if (variant == REPLACES)
            set_value(run, entry, result);
    }
    pl_cursor_check(run, &cursor);
    return variant == GIVES_MAP ? args[0] : PL_NULL_VALUE;
}

NATIVE(count_matches)
{
    int64_t matches = 0;
    FOR_ENTRIES (entry, cursor, args[0].node)
        matches += test_on(run, args[1], entry);
    return pl_int(matches);
}

/* With the variant, whether every entry passes; otherwise the first that does. */
NATIVE(search)
{
    FOR_ENTRIES (entry, cursor, args[0].node)
        if (test_on(run, args[1], entry) != variant)
            return variant ? pl_bool(false) : pl_object(PL_ENTRY, entry);
    return variant ? pl_bool(true) : PL_NULL_VALUE;
}

static struct node *map_like(struct pl_run *run, const struct node *map)
{
    return pl_node_new(run, map->java.sorted ? PL_TREE_MAP : PL_LINKED_HASH_MAP);
}

NATIVE(find_all)
{
    struct node *found = map_like(run, args[0].node);
    FOR_ENTRIES (entry, cursor, args[0].node)
        if (test_on(run, args[1], entry))
            pl_map_put(run, found, entry->key, pl_entry_value(entry), false);
    return value_node(found);
}

NATIVE(find_result)
{
    FOR_ENTRIES (entry, cursor, args[0].node) {
        struct value result = call_on(run, args[count - 1], entry);
        if (!pl_is_null(result))
            return result;
    }
    return count > 2 ? args[1] : PL_NULL_VALUE;
}

/* With the variant, nulls too. */
NATIVE(gather)
{
    struct value made = count > 2 ? args[1] : value_node(pl_node_new(run, PL_ARRAY_LIST));
    FOR_ENTRIES (entry, cursor, args[0].node) {
        struct value result = call_on(run, args[count - 1], entry);
        if (variant || !pl_is_null(result))
            pl_add(run, made, result);
    }
    return made;
}

NATIVE(group_by)
{
    struct node *groups = pl_node_new(run, PL_LINKED_HASH_MAP);
    FOR_ENTRIES (entry, cursor, args[0].node) {
        struct value key = call_on(run, args[1], entry), group;
        if (!pl_map_get(run, groups, key, &group))
            pl_map_put(run, groups, key, group = value_node(map_like(run, args[0].node)), false);
        pl_map_put(run, group.node, entry->key, pl_entry_value(entry), false);
    }
    return value_node(groups);
}

/* ---- Paths ---- */

static bool step_into(struct pl_run *run, struct value *value, struct value name)
{
    int64_t index;
    if (pl_is_map(*value))
        return pl_map_get(run, value->node, name, value);
    if (!pl_instance_of(run, *value, PL_LIST))
        pl_throw(run, PL_ILLEGAL_ARGUMENT, "Non-container [%s] in the path",
                 pl_class_name(pl_class_of(run, *value)));
    if (!pl_parse_integer(value_text(name), 10, INT32_MIN, INT32_MAX, &index))
        pl_throw(run, PL_ILLEGAL_ARGUMENT, "Could not parse [%.*s] as a int index into list",
                 STR_ARG(value_text(name)));
    if (index >= value->node->count)
        return false;
    *value = item_value(value->node, pl_list_item(run, value->node, index));
    return true;
}

NATIVE(get_by_path)
{
    struct value value = args[0];
    str rest = value_text(args[1]);
    if (!rest.len || rest.ptr[rest.len - 1] == '.' || memmem(rest.ptr, rest.len, "..", 2) ||
        rest.ptr[0] == '.')
        pl_throw(run, PL_ILLEGAL_ARGUMENT, "the path [%.*s] has an empty part", STR_ARG(rest));
    while (rest.len) {
        if (step_into(run, &value, pl_string(str_cut(&rest, '.'))))
            continue;
        if (count < 3)
            pl_throw(run, PL_ILLEGAL_ARGUMENT, "Could not find value at path [%.*s]",
                     STR_ARG(value_text(args[1])));
        return args[2];
    }
    return value;
}

/* ---- Entries ---- */

NATIVE(entry_key)
{
    return ((struct pl_entry *)args[0].object)->key;
}

NATIVE(entry_value)
{
    return count > 1 ? set_value(run, args[0].object, args[1]) : pl_entry_value(args[0].object);
}

const struct pl_method pl_map_methods[] = {
    OWNER(PL_MAP),
    ROW("void clear()", clear),
    ROW_OF("List collect(Function)", gather, true),
    ROW_OF("def collect(Collection, Function)", gather, true),
    ROW_OF("def compute(def, Function)", compute, ALWAYS),
    ROW_OF("def computeIfAbsent(def, Function)", compute, IF_NULL),
    ROW_OF("def computeIfPresent(def, Function)", compute, IF_PRESENT),
    ROW_OF("boolean containsKey(def)", contains, PL_KEYS),
    ROW_OF("boolean containsValue(def)", contains, PL_VALUES),
    ROW("int count(Function)", count_matches),
    ROW_OF("def each(Function)", each, GIVES_MAP),
    ROW_OF("Set entrySet()", view, PL_ENTRIES),
    ROW_OF("boolean every(Function)", search, true),
    ROW_OF("Map.Entry find(Function)", search, false),
    ROW("Map findAll(Function)", find_all),
    ROW("def findResult(Function)", find_result),
    ROW("def findResult(def, Function)", find_result),
    ROW_OF("List findResults(Function)", gather, false),
    ROW_OF("void forEach(Function)", each, PLAIN),
    ROW("def get(def)", get),
    ROW("def getByPath(String)", get_by_path),
    ROW("def getByPath(String, def)", get_by_path),
    ROW("def getOrDefault(def, def)", get),
    ROW("Map groupBy(Function)", group_by),
    ROW_OF("Set keySet()", view, PL_KEYS),
    ROW("def merge(def, def, Function)", merge),
    ROW_OF("def put(def, def)", put, ALWAYS),
    ROW("void putAll(Map)", put_all),
    ROW_OF("def putIfAbsent(def, def)", put, IF_NULL),
    ROW("def remove(def)", remove_key),
    ROW("boolean remove(def, def)", exchange),
    ROW_OF("def replace(def, def)", put, IF_PRESENT),
    ROW("boolean replace(def, def, def)", exchange),
    ROW_OF("void replaceAll(Function)", each, REPLACES),
    ROW_OF("Collection values()", view, PL_VALUES),
    OWNER(PL_LIST),
    ROW("def getByPath(String)", get_by_path),
    ROW("def getByPath(String, def)", get_by_path),

    OWNER(PL_HASH_MAP),
    ROW_OF("new()", new_map, PL_HASH_MAP),
    ROW_OF("new(Map)", new_map, PL_HASH_MAP),
    ROW("def clone()", copy),
    OWNER(PL_LINKED_HASH_MAP),
    ROW_OF("new()", new_map, PL_LINKED_HASH_MAP),
    ROW_OF("new(Map)", new_map, PL_LINKED_HASH_MAP),
    OWNER(PL_TREE_MAP),
    ROW_OF("new()", new_map, PL_TREE_MAP),
    ROW("def clone()", copy),
    OWNER(PL_COLLECTIONS),
    ROW("static Map singletonMap(def, def)", unmodifiable),
    ROW("static Map unmodifiableMap(Map)", unmodifiable),

    OWNER(PL_ENTRY),
    ROW("def getKey()", entry_key),
    ROW("def getValue()", entry_value),
    ROW("def setValue(def)", entry_value),
    LAST_ROW,
};
