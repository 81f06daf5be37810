/*
 * A script can put anything into ctx. Afterwards this walks the opened part of the document, and
 * gives each value the form in which the cluster would write it. What has none, such as a list that
 * contains itself, becomes null and fails the script.
 */
#include "base/err.h"
#include "painless/time.h"
#include "json/scan.h"

enum {
    MAX_WRITTEN_MIB = 512,
    ITEM_BYTES = 32 /* what an item counts for, besides its texts */
};

struct walk {
    struct pl_run *run;
    int64_t room;
    bool failed;
    struct escrow_err *err;
};

struct value pl_copy(struct tree *tree, struct value value)
{
    if (value.type != VALUE_NODE)
        return value;
    struct node *from = value.node, *copy = node_new(tree, from->kind);
    copy->java = from->java;
    copy->peak = from->peak;
    for (uint32_t i = 0; i < from->used; i++) {
        struct item *item = &from->items[i];
        if (item->value.type == VALUE_REMOVED || item->repeated)
            continue;
        struct item *added = from->kind == NODE_LIST ? node_insert(copy, copy->count)
                                                     : node_add(copy, item->key, item->hash);
        added->java_first = item->java_first;
        node_set(copy, added, pl_copy(tree, item_value(from, item)),
                 (str){item->json, item->json_len});
    }
    return value_node(copy);
}

static bool refuse(struct walk *walk, const char *why)
{
    if (!walk->failed)
        err_format(walk->err, "%s", why);
    walk->failed = true;
    return false;
}

static struct value bytes_as_base64(struct pl_run *run, const struct node *array)
{
    char *bytes = pl_alloc_bytes(run, array->count);
    for (uint32_t i = 0; i < array->count; i++)
        bytes[i] = (char)array->items[i].value.integer;
    return pl_base64(run, (str){bytes, array->count});
}

/* A set is written as a list, so its items have to be in Java's order. */
static void put_in_order(struct pl_run *run, struct node *set)
{
    struct pl_cursor cursor = pl_cursor_of(run, value_node(set));
    struct node *ordered = node_new(set->tree, NODE_SET);
    for (uint32_t i = 0; i < cursor.count; i++) {
        const struct item *item = &set->items[cursor.order[i]];
        node_set(ordered, node_add(ordered, item->key, item->hash), item->value,
                 (str){item->json, item->json_len});
    }
    ordered->java = set->java;
    ordered->peak = set->peak;
    *set = *ordered;
}

/* False when the value cannot be written. */
static bool convert(struct pl_run *run, struct node *node, struct item *item)
{
    struct value value = item->value;
    if (value.type == VALUE_NODE) {
        if (value.node->java.class == PL_SUB_LIST)
            value.node->java.class = PL_ARRAY_LIST;
        else if (value.node->java.class == PL_ARRAY && value.node->java.element == PL_BYTE)
            node_set(node, item, bytes_as_base64(run, value.node), STR_ABSENT);
        else if (value.node->kind == NODE_SET)
            put_in_order(run, value.node);
    } else if (value.len == PL_KEYS || value.len == PL_VALUES) {
        node_set(node, item, value_node(pl_list_of(run, value)), STR_ABSENT);
    } else if (value.len == PL_STRING_BUILDER) {
        node_set(node, item, pl_to_string(run, value), STR_ABSENT);
    } else if (!item->json) {
        struct pl_text json = {0};
        if (!pl_time_add_json(run, &json, value))
            return false;
        node_set(node, item, value, (str){json.ptr, json.len});
    }
    return true;
}

/* The same, with exceptions and limits caught. */
static bool try_convert(struct pl_run *run, struct node *node, struct item *item)
{
    struct pl_catcher catcher;
    run->catcher = &catcher;
    if (_setjmp(catcher.jump)) {
        run->catcher = NULL;
        return false;
    }
    bool converted = convert(run, node, item);
    run->catcher = NULL;
    return converted;
}

static bool export_node(struct walk *walk, struct node *node, unsigned depth);

/* False when the item has to go. */
static bool export_item(struct walk *walk, struct node *node, struct item *item, unsigned depth)
{
    struct pl_run *run = walk->run;
    walk->room -= ITEM_BYTES + item->key.len +
                  (item->value.type == VALUE_STRING ? item->value.len
                   : item->value.type == VALUE_NODE ? 0
                                                    : item->json_len);
    if (item->value.type == VALUE_NODE && item->value.node->java.on_path)
        return refuse(walk, "Iterable object is self-referencing itself (ingest script)");
    bool is_unusual =
        item->value.type == VALUE_OBJECT ||
        (item->value.type == VALUE_NODE && item->value.node->java.class &&
         item->value.node->java.class != PL_ARRAY_LIST && item->value.node->kind != NODE_MAP);
    if (is_unusual && !try_convert(run, node, item))
        return refuse(walk, "the script left a value in ctx that cannot be written as JSON");
    if (item->value.type != VALUE_NODE)
        return true;
    /* Otherwise later edits of the document would reach the params of the next one. */
    if (item->value.node->tree != run->tree) {
        if (!export_node(walk, item->value.node, depth + 1))
            return false;
        item->value = pl_copy(run->tree, item->value);
    } else if (!export_node(walk, item->value.node, depth + 1)) {
        return false;
    }
    item->value.node->java.read_only = false;
    return true;
}

static bool export_node(struct walk *walk, struct node *node, unsigned depth)
{
    if (depth > SCAN_MAX_DEPTH)
        return refuse(walk, "the script nested the document more than 1000 deep");
    node->java.on_path = true;
    for (uint32_t i = 0; i < node->used && (walk->room >= 0 || depth == 1); i++) {
        struct item *item = &node->items[i];
        int64_t room = walk->room;
        if (item->value.type == VALUE_REMOVED)
            continue;
        if (node->kind == NODE_MAP && item->key.type != VALUE_STRING) {
            refuse(walk, "the script left a map in ctx with a key that is no string");
            node_remove(node, item);
        } else if (!export_item(walk, node, item, depth) || walk->room < 0) {
            /* What is too large goes as a whole field, and the fields after it stay. */
            if (walk->room >= 0 || depth == 1)
                node_set(node, item, PL_NULL_VALUE, STR_ABSENT);
            if (walk->room < 0 && depth == 1) {
                refuse(walk, "the script made the document too large to write");
                walk->room = room / 2;
            }
        }
    }
    node->java.on_path = false;
    return walk->room >= 0;
}

int pl_export(struct pl_run *run, struct escrow_err *err)
{
    struct walk walk = {run, (int64_t)MAX_WRITTEN_MIB << 20, false, err};
    /* The script may have used up its own. */
    run->steps = PAINLESS_MAX_STEPS;
    run->memory_limit = run->tree->arena.taken + ((size_t)PL_MAX_MIB << 20);
    run->guarded = false;
    export_node(&walk, run->root, 1);
    return walk.failed ? -1 : 0;
}
