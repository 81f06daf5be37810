/* Both orders are treaps: search trees that a pseudo-random priority keeps balanced. */
#include "ledger/heldset.h"

#include "base/mem.h"

enum order {
    BY_NUMBER,
    BY_VERSION
};

static bool precedes(enum order order, const struct held_node *a, const struct held_node *b)
{
    if (order == BY_VERSION && a->version != b->version)
        return a->version < b->version;
    return a->held.number < b->held.number;
}

static void insert(struct held_node **link, enum order order, struct held_node *node)
{
    while (*link && (*link)->priority > node->priority)
        link = &(*link)->children[order][precedes(order, *link, node)];
    /* Split what stood here into the node's two sides. */
    struct held_node *rest = *link;
    struct held_node **ends[2] = {&node->children[order][0], &node->children[order][1]};
    *link = node;
    while (rest) {
        bool side = precedes(order, node, rest);
        *ends[side] = rest;
        ends[side] = &rest->children[order][!side];
        rest = *ends[side];
    }
    *ends[0] = *ends[1] = NULL;
}

static void detach(struct held_node **link, enum order order, const struct held_node *node)
{
    while (*link && *link != node)
        link = &(*link)->children[order][precedes(order, *link, node)];
    struct held_node *sides[2] = {node->children[order][0], node->children[order][1]};
    while (sides[0] && sides[1]) {
        bool side = sides[1]->priority > sides[0]->priority;
        *link = sides[side];
        link = &sides[side]->children[order][!side];
        sides[side] = *link;
    }
    *link = sides[0] ? sides[0] : sides[1];
}

static struct held_node *next(struct held_node *at, enum order order, const struct held_node *after)
{
    struct held_node *best = NULL;
    while (at) {
        bool later = !after || precedes(order, after, at);
        if (later)
            best = at;
        at = at->children[order][!later];
    }
    return best;
}

static void file_by_key(struct heldset *set, struct held_node *node, bool add)
{
    if (hash_equal(node->key, (struct hash){0}))
        return;
    struct held_node *root = table_get(&set->by_key, node->key);
    if (add)
        insert(&root, BY_VERSION, node);
    else
        detach(&root, BY_VERSION, node);
    if (root)
        table_put(&set->by_key, node->key, root);
    else
        table_remove(&set->by_key, node->key);
}

struct held_node *heldset_put(struct heldset *set, struct rec rec)
{
    struct ledger_held held;
    rec_held(rec, &held);
    struct held_node *node = heldset_get(set, held.number);
    if (node) {
        file_by_key(set, node, false);
        node->held = held;
    } else {
        node = mem_zalloc(1, sizeof *node);
        node->held = held;
        node->priority = (uint32_t)format_sum((str){(char *)&held.number, sizeof held.number}, 0);
        insert(&set->by_number, BY_NUMBER, node);
        set->count++;
    }
    set->bytes += rec_span(rec) - node->span;
    node->address = rec.address;
    node->span = (uint32_t)rec_span(rec);
    node->key = held.key;
    node->version = held.version;
    file_by_key(set, node, true);
    return node;
}

void heldset_remove(struct heldset *set, uint64_t number)
{
    struct held_node *node = heldset_get(set, number);
    if (!node)
        return;
    file_by_key(set, node, false);
    detach(&set->by_number, BY_NUMBER, node);
    set->count--;
    set->bytes -= node->span;
    free(node);
    if (!set->count)
        table_free(&set->by_key);
}

struct held_node *heldset_get(const struct heldset *set, uint64_t number)
{
    struct held_node *at = set->by_number;
    while (at && at->held.number != number)
        at = at->children[BY_NUMBER][at->held.number < number];
    return at;
}

struct held_node *heldset_next(const struct heldset *set, const struct held_node *after)
{
    return next(set->by_number, BY_NUMBER, after);
}

struct held_node *heldset_next_of(const struct heldset *set, struct hash key,
                                  const struct held_node *after)
{
    return set->count ? next(table_get(&set->by_key, key), BY_VERSION, after) : NULL;
}

static void free_tree(struct held_node *node)
{
    if (!node)
        return;
    free_tree(node->children[BY_NUMBER][0]);
    free_tree(node->children[BY_NUMBER][1]);
    free(node);
}

void heldset_free(struct heldset *set)
{
    free_tree(set->by_number);
    table_free(&set->by_key);
    *set = (struct heldset){0};
}
