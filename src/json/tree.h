/*
 * JSON as a tree that is opened only as far as it is read. An item keeps the text that it came as
 * until it is set, so writing copies whatever nobody edited, white space included.
 *
 * Values are Java's, since scripts work on these nodes directly: an int differs from a long, and
 * one node can be the value of several items. Whoever links a node into another must see to it that
 * no node contains itself by the time the tree is written.
 *
 * Nodes and items live in the tree's arena. Strings may also point into the text that was opened,
 * or anywhere else that outlives the tree's use. One thread.
 */
#ifndef JSON_TREE_H
#define JSON_TREE_H

#include "base/buf.h"
#include "json/arena.h"

enum value_type {
    VALUE_NULL,
    VALUE_BOOL, /* from here to VALUE_LONG, `integer` */
    VALUE_BYTE,
    VALUE_SHORT,
    VALUE_CHAR,
    VALUE_INT,
    VALUE_LONG,
    VALUE_FLOAT, /* `real` */
    VALUE_DOUBLE,
    VALUE_BIG,    /* `text` has the digits of an integer beyond 64 bits */
    VALUE_STRING, /* `text` is UTF-8; a script may have put half a surrogate pair in it */
    VALUE_NODE,
    VALUE_OBJECT,  /* a script's own; it must set its item's `json` before the tree is written */
    VALUE_UNREAD,  /* in an item only: see item_value() */
    VALUE_REMOVED, /* in an item of a map or set only: pass over it */
};

struct value {
    uint8_t type;
    bool ascii;   /* of a string: it is known to be ASCII */
    uint32_t len; /* of `text` */
    union {
        int64_t integer;
        double real;
        const char *text;
        struct node *node;
        void *object;
    };
};

struct item {
    struct value value;
    struct value key; /* in a map or set. Only scripts make keys that are no strings */
    const char *json; /* the value's text, or NULL. A node's own text counts instead */
    uint32_t json_len;
    uint32_t hash;
    /* Offsets in the node's text, or 0: the end of the item before, the name, and the value. */
    uint32_t gap_at, name_at, value_at;
    bool repeated;   /* an earlier member has this name */
    bool java_first; /* for scripts: it went to the front of its bucket in Java's hash table */
};

enum node_kind {
    NODE_LIST,
    NODE_MAP,
    NODE_SET /* keyed like a map, with each value equal to its key; written like a list */
};

struct node {
    struct item *items;
    uint64_t hashes;           /* bit `hash % 64` is set for every key */
    uint32_t count, used, cap; /* `used` includes removed items */
    uint32_t peak;             /* the highest `count` before any removal */
    uint32_t reshapes;         /* how often items were added or removed */
    uint8_t kind;
    bool changed; /* an item was set, added or removed */
    bool repeats; /* some item is `repeated` */
    /* For scripts, and zero in a node that came from JSON; see painless/container.c. */
    struct {
        uint8_t class, table_bits;
        uint16_t element;
        bool sorted, read_only, temporary, on_path;
    } java;
    uint32_t *slots; /* of a large map: 2 * `cap` item numbers, from 1 */
    struct tree *tree;
    str text;                   /* absent in a new node */
    uint32_t first_at, last_at; /* offsets in it: the first item, and the end of the last */
};

/* A zeroed one is empty. */
struct tree {
    struct arena arena;
    uint64_t edits; /* of any node */
    bool edited;    /* a node that came from text was changed */
    bool repeats;   /* some node does */
    struct buf scratch;
};

static inline struct value value_integer(enum value_type type, int64_t integer)
{
    return (struct value){.type = (uint8_t)type, .integer = integer};
}

static inline struct value value_real(enum value_type type, double real)
{
    return (struct value){.type = (uint8_t)type, .real = real};
}

/* Borrows the text. */
static inline struct value value_string(str text)
{
    return (struct value){
        .type = VALUE_STRING, .len = (uint32_t)text.len, .text = text.ptr ? text.ptr : ""};
}

static inline struct value value_node(struct node *node)
{
    return (struct value){.type = VALUE_NODE, .node = node};
}

static inline str value_text(struct value value)
{
    return (str){value.text, value.len};
}

/* Offsets in an object's text. The name is without its quotes. */
struct tree_member {
    uint32_t name, name_len, value, end;
};

/* Ends the life of every node. */
void tree_reset(struct tree *tree);
void tree_free(struct tree *tree);
/* The value of a span, which it borrows. Of an object or array it reads one level. */
struct value tree_read(struct tree *tree, str span);
/* The same for an object whose members, at least one, have been found already. */
struct node *tree_open(struct tree *tree, str object, const struct tree_member *members,
                       size_t count, bool unusual_names);
/* Appends a value's JSON. A float or double that is not finite becomes a string, as in Jackson. */
void tree_write(struct value value, struct buf *out);
/* Whether the node's text is still all that there is to it. */
bool node_is_intact(const struct node *node);
/* Whether `node` is `value`, or lies in it. */
bool tree_contains(struct value value, const struct node *node);

static inline struct value item_value(struct node *node, struct item *item)
{
    if (item->value.type == VALUE_UNREAD)
        item->value = tree_read(node->tree, (str){item->json, item->json_len});
    return item->value;
}

static inline bool item_is_null(const struct item *item)
{
    return item->value.type == VALUE_NULL ||
           (item->value.type == VALUE_UNREAD && item->json && item->json[0] == 'n');
}

enum escrow_kind item_kind(const struct item *item);
void item_write(const struct item *item, struct buf *out);

struct node *node_new(struct tree *tree, enum node_kind kind);
uint32_t node_hash(str name);
/* The next item with that hash, or NULL. `*probe` starts at 0. */
struct item *node_probe(const struct node *node, uint32_t hash, uint32_t *probe);
struct item *node_search(const struct node *node, str name, uint32_t hash);

static inline bool node_may_have(const struct node *node, uint32_t hash)
{
    return node->hashes >> (hash & 63) & 1;
}

static inline uint64_t tree_word_at(const char *at, size_t size)
{
    uint64_t word = 0;
    memcpy(&word, at, size);
    return word;
}

/* Names are short, and their two ends, overlapping, spare the call of memcmp(). */
static inline bool item_is_called(const struct item *item, str name, uint32_t hash)
{
    if (item->hash != hash || item->key.len != name.len || item->key.type != VALUE_STRING ||
        item->value.type == VALUE_REMOVED)
        return false;
    const char *own = item->key.text;
    size_t len = name.len;
    if (len >= 8 && len <= 16)
        return tree_word_at(own, 8) == tree_word_at(name.ptr, 8) &&
               tree_word_at(own + len - 8, 8) == tree_word_at(name.ptr + len - 8, 8);
    if (len >= 4 && len < 8)
        return tree_word_at(own, 4) == tree_word_at(name.ptr, 4) &&
               tree_word_at(own + len - 4, 4) == tree_word_at(name.ptr + len - 4, 4);
    return str_equal(value_text(item->key), name);
}

/* The first member with that name, whose node_hash() is `hash`; or NULL. */
static inline struct item *node_find(const struct node *node, str name, uint32_t hash)
{
    return node_may_have(node, hash) ? node_search(node, name, hash) : NULL;
}

/* The next member with the name of `item`, or NULL. */
struct item *node_find_again(const struct node *node, const struct item *item);

/* Each of the edits below may move the node's items. */

/* Adds a null under a key that the map or set lacks. */
struct item *node_add(struct node *node, struct value key, uint32_t hash);
/* Adds a null to a list, at an index up to its `count`. */
struct item *node_insert(struct node *node, uint32_t index);
/* `json` is the value's text, or absent. Like node_remove(), it covers repeats of the name. */
void node_set(struct node *node, struct item *item, struct value value, str json);
void node_remove(struct node *node, struct item *item);
/* Keeps the first `count` items of a list. */
void node_cut(struct node *node, uint32_t count);
/* Call it after rearranging a list's items. */
void node_note_change(struct node *node);
/* Turns a set into a list. */
void node_make_list(struct node *node);

#endif
