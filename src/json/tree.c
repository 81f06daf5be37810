#include "json/tree.h"

#include <assert.h>

#include "json/lex.h"
#include "json/span.h"

enum {
    SMALL_MAP = 16 /* up to this capacity, a map is searched item by item */
};

void tree_reset(struct tree *tree)
{
    arena_reset(&tree->arena);
    tree->edits++;
    tree->edited = tree->repeats = false;
}

void tree_free(struct tree *tree)
{
    arena_free(&tree->arena);
    buf_free(&tree->scratch);
}

struct node *node_new(struct tree *tree, enum node_kind kind)
{
    struct node *node = arena_add(&tree->arena, sizeof *node);
    *node = (struct node){.kind = (uint8_t)kind, .tree = tree};
    return node;
}

/* ---- Keys ---- */

static inline uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 32;
}

uint32_t node_hash(str name)
{
    uint64_t hash = name.len * 0xff51afd7ed558ccdU, last = 0;
    if (name.len >= 8) {
        for (size_t i = 0; i + 8 < name.len; i += 8)
            hash = mix(hash, tree_word_at(name.ptr + i, 8));
        last = tree_word_at(name.ptr + name.len - 8, 8);
    } else if (name.len >= 4) {
        last = tree_word_at(name.ptr, 4) << 32 ^ tree_word_at(name.ptr + name.len - 4, 4);
    } else {
        for (size_t i = 0; i < name.len; i++)
            last = last << 8 | (unsigned char)name.ptr[i];
    }
    return (uint32_t)mix(mix(hash, last), 0);
}

static inline uint32_t *slot_of(const struct node *node, uint32_t hash, uint32_t probe)
{
    return &node->slots[((hash >> 6 | hash << 26) + probe) & (2 * node->cap - 1)];
}

struct item *node_probe(const struct node *node, uint32_t hash, uint32_t *probe)
{
    for (;;) {
        uint32_t number = node->slots           ? *slot_of(node, hash, (*probe)++)
                          : *probe < node->used ? ++*probe
                                                : 0;
        if (!number)
            return NULL;
        struct item *item = &node->items[number - 1];
        if (item->hash == hash && item->value.type != VALUE_REMOVED)
            return item;
    }
}

struct item *node_search(const struct node *node, str name, uint32_t hash)
{
    if (!node->slots) {
        for (uint32_t i = 0; i < node->used; i++)
            if (item_is_called(&node->items[i], name, hash))
                return &node->items[i];
        return NULL;
    }
    for (uint32_t probe = 0, number; (number = *slot_of(node, hash, probe)); probe++)
        if (item_is_called(&node->items[number - 1], name, hash))
            return &node->items[number - 1];
    return NULL;
}

struct item *node_find_again(const struct node *node, const struct item *item)
{
    if (!node->repeats || item->key.type != VALUE_STRING)
        return NULL;
    for (struct item *later = node->items + (item - node->items) + 1;
         later < node->items + node->used; later++)
        if (item_is_called(later, value_text(item->key), item->hash))
            return later;
    return NULL;
}

static void add_slot(struct node *node, uint32_t index)
{
    uint32_t probe = 0, *slot;
    while (*(slot = slot_of(node, node->items[index].hash, probe++)) &&
           node->items[*slot - 1].value.type != VALUE_REMOVED)
        continue;
    *slot = index + 1;
}

static void grow(struct node *node, size_t least)
{
    struct arena *arena = &node->tree->arena;
    const struct item *old = node->items;
    do
        node->cap = node->cap ? 2 * node->cap : node->kind == NODE_LIST ? 2 : 8;
    while (node->cap < least);
    node->items = arena_add(arena, node->cap * sizeof *old);
    if (old)
        memcpy(node->items, old, node->used * sizeof *old);
    if (node->kind == NODE_LIST || node->cap <= SMALL_MAP)
        return;
    size_t size = 2 * sizeof *node->slots * node->cap;
    node->slots = memset(arena_add(arena, size), 0, size);
    for (uint32_t i = 0; i < node->used; i++)
        if (!node->items[i].repeated && node->items[i].value.type != VALUE_REMOVED)
            add_slot(node, i);
}

static inline struct item *add_keyed(struct node *node, struct value key, uint32_t hash,
                                     bool repeated)
{
    if (!node->items || node->used == node->cap)
        grow(node, 0);
    struct item *item = &node->items[node->used];
    *item = (struct item){.key = key, .hash = hash, .repeated = repeated};
    if (node->slots && !repeated)
        add_slot(node, node->used);
    node->hashes |= (uint64_t)1 << (hash & 63);
    node->used++;
    node->count++;
    return item;
}

/* ---- Reading ---- */

static struct value read_string(struct tree *tree, str span, bool unusual)
{
    str text = {span.ptr + 1, span.len - 2};
    if (unusual && memchr(text.ptr, '\\', text.len)) {
        tree->scratch.len = 0;
        span_text(span, &tree->scratch);
        text = arena_copy(&tree->arena, buf_str(&tree->scratch));
    }
    struct value value = value_string(text);
    value.ascii = !unusual;
    return value;
}

static struct value read_number(struct tree *tree, str span)
{
    int64_t integer;
    if (span_int(span, &integer))
        return value_integer(integer == (int32_t)integer ? VALUE_INT : VALUE_LONG, integer);
    tree->scratch.len = 0;
    buf_add(&tree->scratch, span);
    const char *text = buf_text(&tree->scratch);
    if (strpbrk(text, ".eE"))
        return value_real(VALUE_DOUBLE, strtod(text, NULL));
    return (struct value){.type = VALUE_BIG, .len = (uint32_t)span.len, .text = span.ptr};
}

static inline struct item *add_member(struct node *node, str raw, bool unusual)
{
    struct value key = read_string(node->tree, span_of_name(raw), unusual);
    uint32_t hash = node_hash(value_text(key));
    bool repeated = node_find(node, value_text(key), hash);
    if (repeated)
        node->repeats = node->tree->repeats = true;
    return add_keyed(node, key, hash, repeated);
}

static inline struct item *add_element(struct node *node)
{
    if (!node->items || node->used == node->cap)
        grow(node, 0);
    node->count++;
    return memset(&node->items[node->used++], 0, sizeof *node->items);
}

/* The end of the string, object or array at `at`. It is valid, so only its marks need a look. */
static const char *pass_marks(const char *at, const char *end)
{
    bool in_string = false;
    size_t depth = 0;
    for (const char *escaped = NULL;; at += LEX_BLOCK) {
        assert(at < end);
        char last[LEX_BLOCK] = {0};
        const char *block = end - at >= LEX_BLOCK ? at : memcpy(last, at, (size_t)(end - at));
        for (unsigned marks = lex_marks_in_block(block); marks; marks &= marks - 1) {
            const char *mark = at + __builtin_ctz(marks);
            if (*mark == '\\' && mark != escaped)
                escaped = mark + 1;
            else if (*mark == '"' && mark != escaped)
                in_string = !in_string;
            else if (!in_string)
                depth += (*mark | 0x20) == '{' ? 1 : SIZE_MAX;
            if (!in_string && !depth)
                return mark + 1;
        }
    }
}

static inline const char *pass_value(struct scan *scan, const char *at)
{
    if (*at == '"') {
        const char *stop = lex_plain(at + 1, scan->end);
        return *stop == '"' ? stop + 1 : pass_marks(at, scan->end);
    }
    return (*at | 0x20) == '{' ? pass_marks(at, scan->end) : lex_scalar(scan, at, scan->end);
}

/* The item begins at `name`, and its text is from `value` to `end`. */
static inline void place_item(struct node *node, struct item *item, const char *name,
                              const char *value, const char *end)
{
    item->value.type = VALUE_UNREAD;
    item->json = value;
    item->json_len = (uint32_t)(end - value);
    item->gap_at = node->used > 1 ? node->last_at : 0;
    item->name_at = (uint32_t)(name - node->text.ptr);
    item->value_at = (uint32_t)(value - node->text.ptr);
    node->last_at = (uint32_t)(end - node->text.ptr);
}

struct node *tree_open(struct tree *tree, str object, const struct tree_member *members,
                       size_t count, bool unusual_names)
{
    struct node *node = node_new(tree, NODE_MAP);
    node->text = object;
    node->first_at = members->name - 1;
    grow(node, count);
    for (const struct tree_member *each = members; each < members + count; each++) {
        str name = {object.ptr + each->name, each->name_len};
        place_item(node, add_member(node, name, unusual_names), name.ptr - 1,
                   object.ptr + each->value, object.ptr + each->end);
    }
    return node;
}

static struct node *open_node(struct tree *tree, str span)
{
    struct node *node = node_new(tree, span.ptr[0] == '{' ? NODE_MAP : NODE_LIST);
    struct scan scan;
    scan_init(&scan, span);
    const char *end = scan.end, *at = lex_space(&scan, span.ptr + 1, end);
    node->text = span;
    node->first_at = node->last_at = (uint32_t)(at - span.ptr);
    while (at < end - 1) {
        const char *name = node->used ? lex_space(&scan, at + 1, end) : at, *value = name;
        str raw = STR_ABSENT;
        bool unusual = false;
        if (node->kind == NODE_MAP)
            value = lex_name(&scan, name, end, &raw, &unusual);
        at = value ? pass_value(&scan, value) : NULL;
        assert(at); /* spans are valid */
        place_item(node, raw.ptr ? add_member(node, raw, unusual) : add_element(node), name, value,
                   at);
        at = lex_space(&scan, at, end);
    }
    return node;
}

struct value tree_read(struct tree *tree, str span)
{
    const char *end = span.ptr + span.len;
    switch (span_kind(span)) {
    case ESCROW_STRING:
        return read_string(tree, span, lex_plain(span.ptr + 1, end) < end - 1);
    case ESCROW_NUMBER:
        return read_number(tree, span);
    case ESCROW_BOOL:
        return value_integer(VALUE_BOOL, span.ptr[0] == 't');
    case ESCROW_ARRAY:
    case ESCROW_OBJECT:
        return value_node(open_node(tree, span));
    default:
        return (struct value){.type = VALUE_NULL};
    }
}

enum escrow_kind item_kind(const struct item *item)
{
    switch (item->value.type) {
    case VALUE_NULL:
        return ESCROW_NULL;
    case VALUE_BOOL:
        return ESCROW_BOOL;
    case VALUE_CHAR:
    case VALUE_STRING:
        return ESCROW_STRING;
    case VALUE_NODE:
        return item->value.node->kind == NODE_MAP ? ESCROW_OBJECT : ESCROW_ARRAY;
    case VALUE_OBJECT:
    case VALUE_UNREAD:
        return span_kind((str){item->json, item->json_len});
    default:
        return ESCROW_NUMBER;
    }
}

bool tree_contains(struct value value, const struct node *node)
{
    if (value.type != VALUE_NODE)
        return false;
    for (uint32_t i = 0; i < value.node->used; i++)
        if (tree_contains(value.node->items[i].value, node))
            return true;
    return value.node == node;
}

/* ---- Editing ---- */

void node_note_change(struct node *node)
{
    node->changed = true;
    node->tree->edits++;
    node->tree->edited |= node->text.ptr != NULL;
}

static void note_reshape(struct node *node)
{
    node->reshapes++;
    node_note_change(node);
}

struct item *node_add(struct node *node, struct value key, uint32_t hash)
{
    assert(node->kind != NODE_LIST);
    note_reshape(node);
    return add_keyed(node, key, hash, false);
}

struct item *node_insert(struct node *node, uint32_t index)
{
    assert(node->kind == NODE_LIST && index <= node->count);
    note_reshape(node);
    struct item *last = add_element(node), *item = &node->items[index];
    if (item == last)
        return item;
    memmove(item + 1, item, (size_t)(last - item) * sizeof *item);
    return memset(item, 0, sizeof *item);
}

void node_set(struct node *node, struct item *item, struct value value, str json)
{
    node_note_change(node);
    do {
        item->value = value;
        item->json = json.ptr;
        item->json_len = (uint32_t)json.len;
    } while (node->repeats && (item = node_find_again(node, item)));
}

void node_remove(struct node *node, struct item *item)
{
    note_reshape(node);
    if (node->kind == NODE_LIST) {
        node->count = --node->used;
        memmove(item, item + 1, (size_t)(node->items + node->used - item) * sizeof *item);
        return;
    }
    if (node->peak < node->count)
        node->peak = node->count;
    for (; item; item = node_find_again(node, item)) {
        item->value.type = VALUE_REMOVED;
        node->count--;
    }
}

void node_cut(struct node *node, uint32_t count)
{
    assert(node->kind == NODE_LIST && count <= node->count);
    if (count < node->count)
        note_reshape(node);
    node->count = node->used = count;
}

void node_make_list(struct node *node)
{
    assert(node->kind == NODE_SET);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < node->used; i++)
        if (node->items[i].value.type != VALUE_REMOVED)
            node->items[kept++] = node->items[i];
    *node = (struct node){.items = node->items,
                          .count = kept,
                          .used = kept,
                          .cap = node->cap,
                          .kind = NODE_LIST,
                          .tree = node->tree};
}
