/* The methods of lists, sets, arrays, iterators and the views of a map. */
#include "painless/method.h"

#define FOR_EACH(element, cursor, iterable)                                                        \
    struct pl_cursor cursor = pl_cursor_of(run, iterable);                                         \
    for (struct value element; pl_cursor_next(run, &cursor, &element);)

static bool is_list(struct value collection)
{
    return collection.type == VALUE_NODE && collection.node->kind == NODE_LIST;
}

/* `from` may be the collection itself. */
static bool add_all(struct pl_run *run, struct value collection, struct value from)
{
    bool changed = false;
    FOR_EACH (element, cursor,
              from.node == collection.node ? value_node(pl_list_of(run, from)) : from)
        changed |= pl_add(run, collection, element);
    return changed;
}

/* The variant is the class. */
NATIVE(new_collection)
{
    struct value made = value_node(pl_node_new(run, variant));
    if (count)
        add_all(run, made, args[0]);
    return made;
}

NATIVE(copy)
{
    return new_collection(run, args, 1, (int)pl_class_of(run, args[0]));
}

NATIVE(size)
{
    return pl_int(pl_node_of(run, args[0])->count);
}

NATIVE(is_empty)
{
    return pl_bool(!pl_node_of(run, args[0])->count);
}

NATIVE(contains)
{
    return pl_bool(pl_contains(run, args[0], args[1]));
}

/* Whether the first has all of the second, or with the variant none. */
NATIVE(contains_all)
{
    FOR_EACH (element, cursor, args[1])
        if (pl_contains(run, args[0], element) == variant)
            return pl_bool(false);
    return pl_bool(true);
}

NATIVE(add)
{
    return pl_bool(pl_add(run, args[0], args[1]));
}

NATIVE(add_every)
{
    pl_check_edit(run, args[0].node, false);
    return pl_bool(add_all(run, args[0], args[1]));
}

enum removal {
    BY_PREDICATE,
    IF_IN,
    UNLESS_IN,
    ALL
};

static bool goes(struct pl_run *run, const struct value *args, int removal, struct value element)
{
    return removal == ALL ||
           (removal == BY_PREDICATE ? pl_test(run, args[1], element)
                                    : pl_contains(run, args[1], element) == (removal == IF_IN));
}

/* As ArrayList does, it asks about every element before it removes one. */
static void remove_from_list(struct pl_run *run, const struct value *args, int removal)
{
    struct node *list = args[0].node;
    uint32_t count = list->count, kept = 0;
    char *gone = pl_alloc(run, count);
    FOR_EACH (element, cursor, args[0])
        gone[cursor.at - 1] = (char)goes(run, args, removal, element);
    pl_cursor_check(run, &cursor);
    if (memchr(gone, true, count))
        pl_check_edit(run, list, true);
    for (uint32_t i = 0; i < count; i++)
        if (!gone[i])
            list->items[kept++] = list->items[i];
    node_cut(list, kept);
}

NATIVE(remove_some)
{
    uint32_t before = args[0].node->count;
    pl_check_edit(run, args[0].node, false);
    if (is_list(args[0])) {
        remove_from_list(run, args, variant);
    } else {
        FOR_EACH (element, cursor, args[0])
            if (goes(run, args, variant, element))
                pl_cursor_remove(run, &cursor);
    }
    return variant == ALL ? PL_NULL_VALUE : pl_bool(args[0].node->count != before);
}

NATIVE(remove_from_set)
{
    if (!pl_is_object(args[0], PL_ENTRIES))
        return pl_bool(pl_map_remove(run, args[0].node, args[1]));
    return pl_bool(pl_contains(run, args[0], args[1]) &&
                   pl_map_remove(run, args[0].node, ((struct pl_entry *)args[1].object)->key));
}

NATIVE(to_array)
{
    struct value array = pl_array_of(run, args[0], count > 1 ? args[1].node->java.element : PL_DEF);
    if (count == 1 || args[1].node->count < array.node->count)
        return array;
    pl_check_edit(run, args[1].node, false);
    for (uint32_t i = 0; i <= array.node->count && i < args[1].node->count; i++)
        pl_store(run, args[1].node, &args[1].node->items[i],
                 i < array.node->count ? array.node->items[i].value : PL_NULL_VALUE);
    return args[1];
}

NATIVE(stream)
{
    return pl_stream_of(run, args[0], PL_STREAM);
}

/* ---- What takes a function ---- */

enum each {
    PLAIN,
    EACH,
    WITH_INDEX
};

NATIVE(each)
{
    FOR_EACH (element, cursor, args[0])
        pl_call(run, args[1], (struct value[]){element, pl_int(cursor.at - 1)},
                variant == WITH_INDEX ? 2 : 1);
    if (variant != WITH_INDEX)
        pl_cursor_check(run, &cursor);
    return variant == PLAIN ? PL_NULL_VALUE : args[0];
}

enum search {
    ANY,
    EVERY,
    FIND
};

NATIVE(search)
{
    FOR_EACH (element, cursor, args[0])
        if (pl_test(run, args[1], element) != (variant == EVERY))
            return variant == FIND ? element : pl_bool(variant == ANY);
    return variant == FIND ? PL_NULL_VALUE : pl_bool(variant == EVERY);
}

NATIVE(find_result)
{
    FOR_EACH (element, cursor, args[0]) {
        struct value result = pl_call1(run, args[count - 1], element);
        if (!pl_is_null(result))
            return result;
    }
    return count > 2 ? args[1] : PL_NULL_VALUE;
}

enum gathering {
    RESULTS,
    RESULTS_NOT_NULL,
    MATCHES
};

NATIVE(gather)
{
    struct value made = count > 2 ? args[1] : value_node(pl_node_new(run, PL_ARRAY_LIST));
    FOR_EACH (element, cursor, args[0]) {
        struct value result =
            variant == MATCHES ? element : pl_call1(run, args[count - 1], element);
        if (variant == MATCHES ? pl_test(run, args[1], element)
                               : variant == RESULTS || !pl_is_null(result))
            pl_add(run, made, result);
    }
    return made;
}

NATIVE(split)
{
    struct node *both = pl_node_new(run, PL_ARRAY_LIST);
    for (int i = 0; i < 2; i++)
        pl_list_add(run, both, value_node(pl_node_new(run, PL_ARRAY_LIST)));
    FOR_EACH (element, cursor, args[0])
        pl_add(run, both->items[!pl_test(run, args[1], element)].value, element);
    return value_node(both);
}

NATIVE(group_by)
{
    struct node *groups = pl_node_new(run, PL_LINKED_HASH_MAP);
    FOR_EACH (element, cursor, args[0]) {
        struct value key = pl_call1(run, args[1], element), group;
        if (!pl_map_get(run, groups, key, &group))
            pl_map_put(run, groups, key, group = value_node(pl_node_new(run, PL_ARRAY_LIST)),
                       false);
        pl_add(run, group, element);
    }
    return value_node(groups);
}

NATIVE(sum)
{
    double total = 0;
    FOR_EACH (element, cursor, args[0]) {
        element =
            count > 1 ? pl_call1(run, args[1], element) : pl_cast(run, element, PL_NUMBER, false);
        total += pl_cast(run, element, PL_DOUBLE, false).real;
    }
    return pl_double(total);
}

NATIVE(join)
{
    return pl_join(run, args[0], value_text(pl_to_string(run, args[1])), PL_DEF);
}

NATIVE(as_list)
{
    return is_list(args[0]) || variant ? args[0] : value_node(pl_list_of(run, args[0]));
}

/* ---- Lists ---- */

NATIVE(get)
{
    return item_value(args[0].node, pl_list_item(run, args[0].node, args[1].integer));
}

NATIVE(set)
{
    struct value old = get(run, args, count, 0);
    pl_check_edit(run, args[0].node, false);
    pl_store(run, args[0].node, &args[0].node->items[args[1].integer], args[2]);
    return old;
}

NATIVE(insert)
{
    pl_list_insert(run, args[0].node, args[1].integer, args[2]);
    return PL_NULL_VALUE;
}

NATIVE(insert_all)
{
    struct node *added = pl_list_of(run, args[2]);
    if (args[1].integer < 0 || args[1].integer > args[0].node->count)
        pl_list_insert(run, args[0].node, args[1].integer, PL_NULL_VALUE); /* throws */
    for (uint32_t i = 0; i < added->count; i++)
        pl_list_insert(run, args[0].node, args[1].integer + i, added->items[i].value);
    return pl_bool(added->count);
}

NATIVE(remove_at)
{
    struct node *list = args[0].node;
    pl_check_edit(run, list, true);
    struct value old = get(run, args, count, 0);
    pl_spend(run, (list->count - (uint32_t)args[1].integer) / 8);
    node_remove(list, &list->items[args[1].integer]);
    return old;
}

/* With the variant, the last. */
NATIVE(index_of)
{
    int64_t found = -1;
    FOR_EACH (element, cursor, args[0])
        if (pl_equals(run, args[1], element) && (found = cursor.at - 1, !variant))
            break;
    return pl_int(found);
}

NATIVE(replace_all)
{
    struct node *list = args[0].node;
    pl_check_edit(run, list, false);
    FOR_EACH (element, cursor, args[0]) {
        struct value result = variant ? args[1] : pl_call1(run, args[1], element);
        pl_cursor_check(run, &cursor);
        pl_store(run, list, &list->items[cursor.at - 1], result);
    }
    return PL_NULL_VALUE;
}

NATIVE(sort)
{
    pl_list_sort(run, args[0].node, count > 1 ? args[1] : PL_NULL_VALUE);
    return PL_NULL_VALUE;
}

/* A copy, which pl_check_edit() keeps from being changed as if it were a view. */
NATIVE(sub_list)
{
    struct node *list = args[0].node, *part = pl_node_new(run, PL_ARRAY_LIST);
    int from = (int)args[1].integer, to = (int)args[2].integer;
    if (from < 0 || to > (int64_t)list->count)
        pl_throw(run, PL_OUT_OF_BOUNDS, "%sIndex = %d", from < 0 ? "from" : "to",
                 from < 0 ? from : to);
    if (from > to)
        pl_throw(run, PL_ILLEGAL_ARGUMENT, "fromIndex(%d) > toIndex(%d)", from, to);
    for (int i = from; i < to; i++)
        pl_list_add(run, part, item_value(list, &list->items[i]));
    part->java.class = PL_SUB_LIST;
    return value_node(part);
}

NATIVE(nothing)
{
    return PL_NULL_VALUE;
}

/* With the variant, the last. */
NATIVE(end_of_set)
{
    struct pl_cursor cursor = pl_cursor_of(run, pl_view(PL_KEYS, args[0].node));
    if (!cursor.count)
        pl_throw(run, PL_NO_SUCH_ELEMENT, "it is empty");
    return args[0].node->items[cursor.order[variant ? cursor.count - 1 : 0]].key;
}

/* ---- Queues and stacks ---- */

enum end {
    FIRST = 0,
    LAST = 1,
    REMOVES = 2,
    MAY_BE_EMPTY = 4
};

NATIVE(at_end)
{
    uint32_t size = args[0].node->count;
    if (!size && !(variant & MAY_BE_EMPTY))
        pl_throw(run,
                 args[0].node->java.class == PL_STACK ? PL_RUNTIME_EXCEPTION : PL_NO_SUCH_ELEMENT,
                 "it is empty");
    struct value place[] = {args[0], pl_int(variant & LAST ? size - 1 : 0)};
    return size ? (variant & REMOVES ? remove_at : get)(run, place, 2, 0) : PL_NULL_VALUE;
}

NATIVE(add_first)
{
    pl_list_insert(run, args[0].node, 0, args[1]);
    return PL_NULL_VALUE;
}

/* With the variant, it gives the element. */
NATIVE(add_last)
{
    pl_list_add(run, args[0].node, args[1]);
    return variant ? args[1] : PL_NULL_VALUE;
}

/* ---- Iterators ---- */

NATIVE(iterator)
{
    struct pl_cursor *cursor = pl_alloc(run, sizeof *cursor);
    *cursor = pl_cursor_of(run, args[0]);
    return pl_object(PL_ITERATOR, cursor);
}

NATIVE(has_next)
{
    return pl_bool(pl_cursor_has_next(args[0].object));
}

NATIVE(next)
{
    struct value element;
    pl_cursor_check(run, args[0].object);
    if (!pl_cursor_next(run, args[0].object, &element))
        pl_throw(run, PL_NO_SUCH_ELEMENT, "the iterator is at its end");
    return element;
}

NATIVE(remove_last)
{
    pl_cursor_remove(run, args[0].object);
    return PL_NULL_VALUE;
}

NATIVE(each_remaining)
{
    for (struct value element; pl_cursor_next(run, args[0].object, &element);)
        pl_call1(run, args[1], element);
    return PL_NULL_VALUE;
}

/* ---- Arrays and Collections ---- */

NATIVE(array_as_list)
{
    struct node *list = pl_list_of(run, args[0]);
    list->java.class = PL_FIXED_LIST;
    return value_node(list);
}

static struct value read_only(struct value collection)
{
    collection.node->java.read_only = true;
    return collection;
}

/* The variant is the class, in this and the next. */
NATIVE(unmodifiable)
{
    return read_only(new_collection(run, args, count, variant));
}

NATIVE(singleton)
{
    struct value made = new_collection(run, args, 0, variant);
    pl_add(run, made, args[0]);
    return read_only(made);
}

NATIVE(copies)
{
    struct node *list = pl_node_new(run, PL_ARRAY_LIST);
    if (args[0].integer < 0)
        pl_throw(run, PL_ILLEGAL_ARGUMENT, "List length = %d", (int)args[0].integer);
    while (list->count < args[0].integer)
        pl_list_add(run, list, args[1]);
    return read_only(value_node(list));
}

static void swap_items(struct pl_run *run, struct node *list, int64_t i, int64_t j)
{
    struct item *a = pl_list_item(run, list, i), *b = pl_list_item(run, list, j), kept = *a;
    pl_check_edit(run, list, false);
    *a = *b;
    *b = kept;
    node_note_change(list);
}

NATIVE(swap)
{
    swap_items(run, args[0].node, args[1].integer, args[2].integer);
    return PL_NULL_VALUE;
}

NATIVE(reverse)
{
    for (uint32_t i = 0; i < args[0].node->count / 2; i++)
        swap_items(run, args[0].node, i, args[0].node->count - 1 - i);
    return PL_NULL_VALUE;
}

/* The variant is 1 for the greatest and -1 for the least. */
NATIVE(extreme)
{
    struct value best = PL_NULL_VALUE, comparator = count > 1 ? args[1] : PL_NULL_VALUE;
    FOR_EACH (element, cursor, args[0])
        if (cursor.at == 1 || (int64_t)pl_compare_by(run, comparator, element, best) * variant > 0)
            best = element;
    if (!cursor.at)
        pl_throw(run, PL_NO_SUCH_ELEMENT, "the collection is empty");
    return best;
}

NATIVE(frequency)
{
    int64_t found = 0;
    FOR_EACH (element, cursor, args[0])
        found += pl_equals(run, args[1], element);
    return pl_int(found);
}

const struct pl_method pl_collection_methods[] = {
    OWNER(PL_ITERABLE),
    ROW_OF("boolean any(Function)", search, ANY),
    ROW_OF("Collection asCollection()", as_list, true),
    ROW_OF("List asList()", as_list, false),
    ROW_OF("def each(Function)", each, EACH),
    ROW_OF("def eachWithIndex(Function)", each, WITH_INDEX),
    ROW_OF("boolean every(Function)", search, EVERY),
    ROW_OF("List findResults(Function)", gather, RESULTS_NOT_NULL),
    ROW_OF("void forEach(Function)", each, PLAIN),
    ROW("Map groupBy(Function)", group_by),
    ROW("Iterator iterator()", iterator),
    ROW("String join(String?)", join),
    ROW("double sum()", sum),
    ROW("double sum(Function)", sum),

    OWNER(PL_COLLECTION),
    ROW("boolean add(def)", add),
    ROW("boolean addAll(Collection)", add_every),
    ROW_OF("void clear()", remove_some, ALL),
    ROW_OF("List collect(Function)", gather, RESULTS),
    ROW_OF("def collect(Collection, Function)", gather, RESULTS),
    ROW("boolean contains(def)", contains),
    ROW_OF("boolean containsAll(Collection)", contains_all, false),
    ROW_OF("def find(Function)", search, FIND),
    ROW_OF("List findAll(Function)", gather, MATCHES),
    ROW("def findResult(Function)", find_result),
    ROW("def findResult(def, Function)", find_result),
    ROW("boolean isEmpty()", is_empty),
    ROW_OF("boolean removeAll(Collection)", remove_some, IF_IN),
    ROW_OF("boolean removeIf(Function)", remove_some, BY_PREDICATE),
    ROW_OF("boolean retainAll(Collection)", remove_some, UNLESS_IN),
    ROW("int size()", size),
    ROW("List split(Function)", split),
    ROW("Stream stream()", stream),
    ROW("def[] toArray()", to_array),
    ROW("def[] toArray(def[])", to_array),

    OWNER(PL_LIST),
    ROW("void add(int, def)", insert),
    ROW("boolean addAll(int, Collection)", insert_all),
    ROW("def get(int)", get),
    ROW("int getLength()", size),
    ROW_OF("int indexOf(def)", index_of, false),
    ROW_OF("int lastIndexOf(def)", index_of, true),
    ROW("def remove(int)", remove_at),
    ROW_OF("void replaceAll(Function)", replace_all, false),
    ROW("def set(int, def)", set),
    ROW("void sort(Function?)", sort),
    ROW("List subList(int, int)", sub_list),
    OWNER(PL_ARRAY_LIST),
    ROW_OF("new()", new_collection, PL_ARRAY_LIST),
    ROW_OF("new(Collection)", new_collection, PL_ARRAY_LIST),
    ROW("def clone()", copy),
    ROW("void trimToSize()", nothing),
    OWNER(PL_LINKED_LIST),
    ROW_OF("new()", new_collection, PL_LINKED_LIST),
    ROW_OF("new(Collection)", new_collection, PL_LINKED_LIST),
    ROW("def clone()", copy),
    OWNER(PL_QUEUE),
    ROW_OF("def element()", at_end, FIRST),
    ROW("boolean offer(def)", add),
    ROW_OF("def peek()", at_end, FIRST | MAY_BE_EMPTY),
    ROW_OF("def poll()", at_end, FIRST | REMOVES | MAY_BE_EMPTY),
    ROW_OF("def remove()", at_end, FIRST | REMOVES),
    OWNER(PL_DEQUE),
    ROW("void addFirst(def)", add_first),
    ROW_OF("void addLast(def)", add_last, false),
    ROW_OF("def getFirst()", at_end, FIRST),
    ROW_OF("def getLast()", at_end, LAST),
    ROW_OF("def pop()", at_end, FIRST | REMOVES),
    ROW("void push(def)", add_first),
    ROW_OF("def removeFirst()", at_end, FIRST | REMOVES),
    ROW_OF("def removeLast()", at_end, LAST | REMOVES),
    OWNER(PL_STACK),
    ROW_OF("new()", new_collection, PL_STACK),
    ROW("def clone()", copy),
    ROW("boolean empty()", is_empty),
    ROW_OF("def peek()", at_end, LAST),
    ROW_OF("def pop()", at_end, LAST | REMOVES),
    ROW_OF("def push(def)", add_last, true),
    OWNER(PL_ARRAY),
    ROW("int getLength()", size),

    OWNER(PL_SET),
    ROW("boolean remove(def)", remove_from_set),
    OWNER(PL_HASH_SET),
    ROW_OF("new()", new_collection, PL_HASH_SET),
    ROW_OF("new(Collection)", new_collection, PL_HASH_SET),
    ROW("def clone()", copy),
    OWNER(PL_LINKED_HASH_SET),
    ROW_OF("new()", new_collection, PL_LINKED_HASH_SET),
    ROW_OF("new(Collection)", new_collection, PL_LINKED_HASH_SET),
    OWNER(PL_TREE_SET),
    ROW_OF("new()", new_collection, PL_TREE_SET),
    ROW("def clone()", copy),
    OWNER(PL_SORTED_SET),
    ROW_OF("def first()", end_of_set, false),
    ROW_OF("def last()", end_of_set, true),

    OWNER(PL_MAP),
    ROW("boolean isEmpty()", is_empty),
    ROW("int size()", size),
    OWNER(PL_SORTED_MAP),
    ROW_OF("def firstKey()", end_of_set, false),
    ROW_OF("def lastKey()", end_of_set, true),

    OWNER(PL_ITERATOR),
    ROW("void forEachRemaining(Function)", each_remaining),
    ROW("boolean hasNext()", has_next),
    ROW("def next()", next),
    ROW("void remove()", remove_last),

    OWNER(PL_ARRAYS),
    ROW("static List asList(def[])", array_as_list),

    OWNER(PL_COLLECTIONS),
    ROW_OF("static List EMPTY_LIST", unmodifiable, PL_ARRAY_LIST),
    ROW_OF("static Map EMPTY_MAP", unmodifiable, PL_HASH_MAP),
    ROW_OF("static Set EMPTY_SET", unmodifiable, PL_HASH_SET),
    ROW("static boolean addAll(Collection, def[])", add_every),
    ROW_OF("static boolean disjoint(Collection, Collection)", contains_all, true),
    ROW_OF("static List emptyList()", unmodifiable, PL_ARRAY_LIST),
    ROW_OF("static Map emptyMap()", unmodifiable, PL_HASH_MAP),
    ROW_OF("static Set emptySet()", unmodifiable, PL_HASH_SET),
    ROW_OF("static void fill(List, def)", replace_all, true),
    ROW("static int frequency(Collection, def)", frequency),
    ROW_OF("static def max(Collection)", extreme, 1),
    ROW_OF("static def max(Collection, Function?)", extreme, 1),
    ROW_OF("static def min(Collection)", extreme, -1),
    ROW_OF("static def min(Collection, Function?)", extreme, -1),
    ROW("static List nCopies(int, def)", copies),
    ROW("static void reverse(List)", reverse),
    ROW_OF("static Set singleton(def)", singleton, PL_HASH_SET),
    ROW_OF("static List singletonList(def)", singleton, PL_ARRAY_LIST),
    ROW("static void sort(List)", sort),
    ROW("static void sort(List, Function?)", sort),
    ROW("static void swap(List, int, int)", swap),
    ROW_OF("static List unmodifiableList(List)", unmodifiable, PL_ARRAY_LIST),
    ROW_OF("static Set unmodifiableSet(Set)", unmodifiable, PL_LINKED_HASH_SET),
    LAST_ROW,
};
