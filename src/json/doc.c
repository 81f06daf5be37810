/*
 * Validating a document also notes where its top-level members are, which serves the few reads of a
 * flow without filters. The first edit, or more reads than that, opens the tree.
 */
#include "json/doc.h"

#include <assert.h>

#include "base/err.h"
#include "base/mem.h"
#include "json/lex.h"
#include "json/span.h"

enum {
    READS_WITHOUT_TREE = 6,
    MAX_TREE_MIB = 1024,
    KEPT_BYTES = 1 << 20 /* larger buffers are not kept for the next document */
};

struct doc {
    str text; /* as it was loaded */
    struct tree_member *members;
    size_t count, cap;
    unsigned reads;
    bool indexed;
    bool unusual_names; /* some name may hold an escape */
    bool line_breaks;   /* in `text` or in a value that was set */
    struct buf flat_text, name;

    struct node *root; /* NULL until the tree is opened */
    struct tree tree;
    struct buf written;  /* the whole tree, */
    uint64_t written_at; /* after this many of its edits */
    struct arena views;  /* what doc_get() had to write out, */
    uint64_t views_at;   /* likewise */
    struct buf piece;
    struct buf own_text; /* `text`, when it was loaded from this document's own memory */
    str number_text;     /* what doc_get() gave last, if that was a number with a type */
    struct value number;
};

struct doc *doc_new(void)
{
    struct doc *doc = mem_zalloc(1, sizeof *doc);
    doc->text = STR("{}");
    return doc;
}

void doc_free(struct doc **doc)
{
    if (!*doc)
        return;
    free((*doc)->members);
    tree_free(&(*doc)->tree);
    arena_free(&(*doc)->views);
    buf_free(&(*doc)->flat_text);
    buf_free(&(*doc)->name);
    buf_free(&(*doc)->written);
    buf_free(&(*doc)->piece);
    buf_free(&(*doc)->own_text);
    free(*doc);
    *doc = NULL;
}

/* ---- Loading ---- */

/* Reads members up to the closing brace, from just after the opening one. */
static const char *index_members(struct doc *doc, struct scan *scan, const char *at)
{
    const char *base = doc->text.ptr, *end = scan->end;
    doc->indexed = true;
    for (; lex_peek(at = lex_space(scan, at, end), end) != '}'; doc->count++) {
        str name = STR_ABSENT;
        if (doc->count && !(at = lex_comma(scan, at, end, '}')))
            return NULL;
        const char *value = lex_name(scan, at, end, &name, &doc->unusual_names);
        if (!value || !(at = lex_value(scan, value, end)))
            return NULL;
        if (doc->count == doc->cap) {
            doc->cap = doc->cap * 2 + 32;
            doc->members = mem_resize(doc->members, doc->cap, sizeof *doc->members);
        }
        doc->members[doc->count] =
            (struct tree_member){(uint32_t)(name.ptr - base), (uint32_t)name.len,
                                 (uint32_t)(value - base), (uint32_t)(at - base)};
    }
    return scan->at = at + 1;
}

static bool is_within(const struct buf *buf, str bytes)
{
    return (uintptr_t)bytes.ptr - (uintptr_t)buf->ptr < buf->cap;
}

/* Gives `text`, or a copy if it would not outlive the tree. */
static __attribute__((noinline)) str close_tree(struct doc *doc, str text)
{
    if (is_within(&doc->written, text) || arena_holds(&doc->tree.arena, text.ptr) ||
        arena_holds(&doc->views, text.ptr)) {
        doc->own_text.len = 0;
        buf_add(&doc->own_text, text);
        text = buf_str(&doc->own_text);
    }
    if (doc->written.cap > KEPT_BYTES)
        buf_free(&doc->written);
    if (doc->piece.cap > KEPT_BYTES)
        buf_free(&doc->piece);
    tree_reset(&doc->tree);
    doc->root = NULL;
    doc->number_text = STR_ABSENT;
    return text;
}

static void start_with(struct doc *doc, str text)
{
    doc->text = text;
    doc->count = doc->reads = 0;
    doc->indexed = doc->unusual_names = doc->line_breaks = false;
}

void doc_adopt(struct doc *doc, str object)
{
    if (doc->root)
        object = close_tree(doc, object);
    start_with(doc, object);
    doc->line_breaks = memchr(object.ptr, '\n', object.len) || memchr(object.ptr, '\r', object.len);
}

static int not_an_object(str span, struct escrow_err *err)
{
    return err_set(err, "a document must be a JSON object, not %s", span_kind_name(span));
}

static int check_size(size_t len, struct escrow_err *err)
{
    return len > INT32_MAX ? err_set(err, "a document must be under 2 GiB") : 0;
}

static int load(struct doc *doc, str text, struct escrow_err *err)
{
    struct scan scan;
    if (check_size(text.len, err) < 0)
        return -1;
    scan_init(&scan, str_without_bom(text));
    if (!scan_enter(&scan, '{')) {
        str value = scan_value(&scan);
        return scan_end(&scan, err) < 0 ? -1 : not_an_object(value, err);
    }
    start_with(doc, (str){scan.at - 1, 0});
    scan.line_breaks = false;
    index_members(doc, &scan, scan.at);
    doc->text.len = (size_t)(scan.at - doc->text.ptr);
    doc->line_breaks = scan.line_breaks;
    return scan_end(&scan, err);
}

int doc_load(struct doc *doc, str text, struct escrow_err *err)
{
    if (load(doc, doc->root ? close_tree(doc, text) : text, err) == 0)
        return 0;
    start_with(doc, STR("{}"));
    return -1;
}

struct node *doc_root(struct doc *doc)
{
    if (!doc->root && doc->count)
        doc->root = tree_open(&doc->tree, doc->text, doc->members, doc->count, doc->unusual_names);
    if (!doc->root)
        doc->root = tree_read(&doc->tree, doc->text).node;
    return doc->root;
}

/* ---- Reading ---- */

static str get_without_tree(struct doc *doc, str path)
{
    if (!doc->indexed) {
        struct scan scan;
        scan_init(&scan, doc->text);
        index_members(doc, &scan, doc->text.ptr + 1);
    }
    str name = span_path_next(&path, &doc->name);
    for (size_t i = 0; i < doc->count; i++) {
        const struct tree_member *member = &doc->members[i];
        str raw = {doc->text.ptr + member->name, member->name_len};
        if (doc->unusual_names ? span_name_is(raw, name) : str_equal(raw, name)) {
            str value = {doc->text.ptr + member->value, member->end - member->value};
            return path.ptr ? span_path(value, path) : value;
        }
    }
    return STR_ABSENT;
}

static inline struct item *child(struct node *node, str name)
{
    if (node->kind == NODE_MAP)
        return node_find(node, name, node_hash(name));
    if (node->kind == NODE_SET)
        node_make_list(node);
    int64_t index = span_path_index(name);
    return index >= 0 && index < node->count ? &node->items[index] : NULL;
}

/* NULL for a scalar. */
static inline struct node *descend(struct node *parent, struct item *item)
{
    if (item->value.type == VALUE_UNREAD && (item->json[0] | 0x20) == '{')
        item_value(parent, item);
    return item->value.type == VALUE_NODE ? item->value.node : NULL;
}

struct item *doc_item(struct doc *doc, str path, struct node **parent_out)
{
    assert(path.ptr);
    for (struct node *node = doc_root(doc); node;) {
        struct item *item = child(node, span_path_next(&path, &doc->name));
        *parent_out = node;
        if (!item || !path.ptr)
            return item;
        node = descend(node, item);
    }
    return NULL;
}

static str write_piece(struct doc *doc, struct value value, struct arena *arena)
{
    doc->piece.len = 0;
    tree_write(value, &doc->piece);
    return arena_copy(arena, buf_str(&doc->piece));
}

static str text_of(struct doc *doc, struct item *item)
{
    if (item->value.type == VALUE_NODE) {
        if (node_is_intact(item->value.node))
            return item->value.node->text;
        if (doc->views_at != doc->tree.edits)
            arena_reset(&doc->views);
        doc->views_at = doc->tree.edits;
        return write_piece(doc, item->value, &doc->views);
    }
    if (!item->json) {
        str json = write_piece(doc, item->value, &doc->tree.arena);
        item->json = json.ptr;
        item->json_len = (uint32_t)json.len;
    }
    if (item->value.type >= VALUE_BYTE && item->value.type <= VALUE_DOUBLE) {
        doc->number = item->value;
        doc->number_text = (str){item->json, item->json_len};
    }
    return (str){item->json, item->json_len};
}

str doc_get(struct doc *doc, str path)
{
    if (!path.ptr)
        return doc->tree.edited ? doc_text(doc) : doc->text;
    if (!doc->root && doc->reads++ < READS_WITHOUT_TREE)
        return get_without_tree(doc, path);
    struct node *parent;
    struct item *item = doc_item(doc, path, &parent);
    return item ? text_of(doc, item) : STR_ABSENT;
}

enum escrow_kind doc_kind(struct doc *doc, str path)
{
    struct node *parent;
    const struct item *item = path.ptr ? doc_item(doc, path, &parent) : NULL;
    return item ? item_kind(item) : path.ptr ? ESCROW_ABSENT : ESCROW_OBJECT;
}

bool doc_edited(const struct doc *doc)
{
    return doc->tree.edited;
}

static void flatten(struct buf *text)
{
    for (size_t i = 0; i < text->len; i++)
        if (text->ptr[i] == '\n' || text->ptr[i] == '\r')
            text->ptr[i] = ' ';
}

str doc_text(struct doc *doc)
{
    if (doc->tree.edited) {
        if (doc->written_at != doc->tree.edits) {
            doc->written.len = 0;
            tree_write(value_node(doc->root), &doc->written);
            if (doc->line_breaks)
                flatten(&doc->written);
            doc->written_at = doc->tree.edits;
        }
        return buf_str(&doc->written);
    }
    if (doc->line_breaks && !is_within(&doc->flat_text, doc->text)) {
        doc->flat_text.len = 0;
        buf_add(&doc->flat_text, doc->text);
        flatten(&doc->flat_text);
        doc->text = buf_str(&doc->flat_text);
    }
    return doc->text;
}

/* ---- Editing ---- */

struct edit {
    struct doc *doc;
    str path;
    struct value value; /* VALUE_REMOVED for a removal */
    str json;
    bool found;
    struct escrow_err *err;
};

static int add_members(struct edit *edit, struct node *node, str name, str path, bool trying)
{
    struct tree *tree = &edit->doc->tree;
    if (node->kind != NODE_MAP)
        return err_set(edit->err,
                       "[%.*s] is no index of an array with length [%u] as part of path [%.*s]",
                       STR_ARG(name), node->count, STR_ARG(edit->path));
    if (!span_is_utf8(edit->path))
        return err_set(edit->err, "a field's name must be UTF-8");
    while (!trying) {
        struct item *item =
            node_add(node, value_string(arena_copy(&tree->arena, name)), node_hash(name));
        if (!path.ptr) {
            node_set(node, item, edit->value, edit->json);
            break;
        }
        item->value = value_node(node = node_new(tree, NODE_MAP));
        name = span_path_next(&path, &edit->doc->name);
    }
    return 0;
}

/* A script's array has elements of one type, which an edit from outside need not keep to. */
static void make_plain_list(struct node *node)
{
    if (node->kind == NODE_SET)
        node_make_list(node);
    if (node->kind == NODE_LIST)
        node->java.class = 0;
}

static void change_item(struct edit *edit, struct node *node, struct item *item)
{
    /* Nothing can point into a value that was never read, unless it was set under two members. */
    bool unshared =
        item->value.type == VALUE_UNREAD && item->json_len >= ARENA_LARGE && !node->tree->repeats;
    const char *old = item->json;
    make_plain_list(node);
    if (edit->value.type == VALUE_REMOVED)
        node_remove(node, item);
    else
        node_set(node, item, edit->value, edit->json);
    if (unshared)
        arena_free_own(&node->tree->arena, old);
}

static int refuse_parent(struct edit *edit, const struct item *parent, str path)
{
    static const char *const samples[] = {"", "null", "true", "0", "\"\"", "[]", "{}"};
    str name = span_path_next(&path, &edit->doc->name);
    return err_set(edit->err, "cannot set [%.*s] as part of path [%.*s]: its parent is %s",
                   STR_ARG(name), STR_ARG(edit->path),
                   span_kind_name(str_of(samples[item_kind(parent)])));
}

/* With `trying` it only finds out whether the edit would fail. */
static int apply(struct edit *edit, struct node *node, str path, bool trying)
{
    bool removing = edit->value.type == VALUE_REMOVED;
    /* Otherwise it could fail under the second member of a name, having edited the first. */
    if (node->repeats && !trying && !removing && apply(edit, node, path, true) < 0)
        return -1;
    str name = span_path_next(&path, &edit->doc->name);
    struct item *item = child(node, name);
    if (!item)
        return removing ? 0 : add_members(edit, node, name, path, trying);
    if (!path.ptr) {
        edit->found = true;
        if (!trying)
            change_item(edit, node, item);
        return 0;
    }
    for (; item; item = node_find_again(node, item)) {
        struct node *inner = descend(node, item);
        if (!inner && !removing)
            return refuse_parent(edit, item, path);
        if (inner && apply(edit, inner, path, trying) < 0)
            return -1;
    }
    return 0;
}

static size_t depth_of(struct doc *doc, str path)
{
    size_t depth = 0;
    for (; path.ptr; depth++)
        span_path_next(&path, &doc->name);
    return depth;
}

static int too_deep(struct escrow_err *err)
{
    return err_set(err, "the edit would nest more than %d deep", SCAN_MAX_DEPTH);
}

/* An edit must leave a document that can be scanned again. */
static int check_depth(struct doc *doc, str path, size_t extra, str value, struct escrow_err *err)
{
    if (path.len + extra + (span_kind(value) >= ESCROW_ARRAY ? value.len / 2 : 0) < SCAN_MAX_DEPTH)
        return 0;
    size_t depth = depth_of(doc, path) + extra;
    struct buf *text = &doc->piece;
    text->len = 0;
    memset(buf_reserve(text, depth), '[', depth);
    text->len = depth;
    buf_add(text, value);
    memset(buf_reserve(text, depth), ']', depth);
    text->len += depth;
    struct scan scan;
    scan_init(&scan, buf_str(text));
    return scan_value(&scan).ptr ? 0 : too_deep(err);
}

static int check_memory(const struct doc *doc, size_t more, struct escrow_err *err)
{
    if (doc->tree.arena.taken + more < (size_t)MAX_TREE_MIB << 20)
        return 0;
    return err_set(err, "editing one document may take at most %d MiB", MAX_TREE_MIB);
}

/* Checks a value that is to lie `extra` levels below the edit's path, and copies it. */
static int take_json(struct edit *edit, str json, size_t extra)
{
    struct doc *doc = edit->doc;
    if (json.ptr && json.ptr == doc->number_text.ptr && json.len == doc->number_text.len) {
        edit->value = doc->number;
        edit->json = json;
        return check_depth(doc, edit->path, extra, json, edit->err);
    }
    struct scan scan;
    scan_init(&scan, json);
    json = scan_value(&scan);
    if (scan_end(&scan, edit->err) < 0 || check_memory(doc, json.len, edit->err) < 0 ||
        check_depth(doc, edit->path, extra, json, edit->err) < 0)
        return -1;
    struct arena *arena = &doc->tree.arena;
    char *copy = (json.len < ARENA_LARGE ? arena_add : arena_add_own)(arena, json.len);
    edit->value = (struct value){.type = VALUE_UNREAD};
    edit->json = (str){memcpy(copy, json.ptr, json.len), json.len};
    doc->line_breaks |= scan.line_breaks;
    return 0;
}

int doc_set(struct doc *doc, str path, str value, struct escrow_err *err)
{
    struct edit edit = {.doc = doc, .path = path, .err = err};
    struct node *root = doc_root(doc);
    if (take_json(&edit, value, 0) < 0)
        return -1;
    if (path.ptr)
        return apply(&edit, root, path, false);
    if (span_kind(edit.json) != ESCROW_OBJECT)
        return not_an_object(edit.json, err);
    node_note_change(root);
    *root = *tree_read(&doc->tree, edit.json).node;
    return 0;
}

int doc_set_value(struct doc *doc, str path, struct value value, struct escrow_err *err)
{
    assert(path.ptr && value.type <= VALUE_STRING);
    struct node *root = doc_root(doc);
    if (check_memory(doc, value.len, err) < 0 || check_depth(doc, path, 0, STR("0"), err) < 0)
        return -1;
    if (value.type >= VALUE_BIG)
        value.text = arena_copy(&doc->tree.arena, value_text(value)).ptr;
    return apply(&(struct edit){.doc = doc, .path = path, .value = value, .err = err}, root, path,
                 false);
}

int doc_append(struct doc *doc, str path, str value, struct escrow_err *err)
{
    struct edit edit = {.doc = doc, .path = path, .err = err};
    struct node *parent;
    struct item *item = path.ptr ? doc_item(doc, path, &parent) : NULL;
    struct node *list = item ? descend(parent, item) : NULL;
    if (!list || list->kind == NODE_MAP)
        return err_set(err, "cannot append to [%.*s]: it is no array", STR_ARG(path));
    if (take_json(&edit, value, 1) < 0)
        return -1;
    make_plain_list(list);
    node_set(list, node_insert(list, list->count), edit.value, edit.json);
    return 0;
}

bool doc_remove(struct doc *doc, str path)
{
    struct edit edit = {.doc = doc, .path = path, .value.type = VALUE_REMOVED};
    return path.ptr && apply(&edit, doc_root(doc), path, false) == 0 && edit.found;
}

/* Whether `path` leads through `value` or a node in it, which scripts can bring about. */
static bool leads_into(struct doc *doc, str path, struct value value)
{
    struct node *node = doc->root;
    for (struct item *item; (item = child(node, span_path_next(&path, &doc->name))) && path.ptr &&
                            descend(node, item);)
        node = item->value.node;
    return tree_contains(value, node);
}

static int check_move(struct edit *edit, str from)
{
    struct doc *doc = edit->doc;
    if (leads_into(doc, edit->path, edit->value))
        return err_set(edit->err, "cannot move [%.*s] into itself", STR_ARG(from));
    if (depth_of(doc, edit->path) <= depth_of(doc, from))
        return 0;
    struct item moved = {
        .value = edit->value, .json = edit->json.ptr, .json_len = (uint32_t)edit->json.len};
    str json = item_kind(&moved) >= ESCROW_ARRAY ? text_of(doc, &moved) : STR("0");
    return check_depth(doc, edit->path, 0, json, edit->err);
}

int doc_move(struct doc *doc, str from, str to, struct escrow_err *err)
{
    assert(from.ptr && to.ptr);
    struct node *parent;
    struct item *item = doc_item(doc, from, &parent);
    if (!item)
        return err_set(err, "field [%.*s] doesn't exist", STR_ARG(from));
    if (item->json_len >= ARENA_LARGE)
        item_value(parent, item); /* so that its removal does not free it */
    struct item moved = *item;
    uint32_t index = (uint32_t)(item - parent->items);
    struct edit edit = {.doc = doc,
                        .path = to,
                        .value = moved.value,
                        .json = {moved.json, moved.json_len},
                        .err = err};
    doc_remove(doc, from);
    if (check_move(&edit, from) == 0 && apply(&edit, doc->root, to, false) == 0)
        return 0;
    *(parent->kind == NODE_LIST ? node_insert(parent, index)
                                : node_add(parent, moved.key, moved.hash)) = moved;
    return -1;
}
