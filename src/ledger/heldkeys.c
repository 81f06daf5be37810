/* An identity's changes are a treap: a search tree that a pseudo-random priority keeps balanced. */
#include "ledger/heldkeys.h"

#include "base/mem.h"

enum {
    LEAST_CELLS = 4
};

struct heldkeys_cell {
    uint64_t hash;          /* the key's low half; its root has the rest */
    struct held_node *root; /* NULL in a free cell */
};

static bool precedes(const struct ledger_held *a, const struct ledger_held *b)
{
    return a->version != b->version ? a->version < b->version : a->number < b->number;
}

static uint64_t priority(const struct held_node *node)
{
    uint64_t mixed = node->held.number * FORMAT_PRIME;
    return (mixed ^ mixed >> 32) * FORMAT_PRIME;
}

static struct held_node *with_bounds(struct held_node *node)
{
    node->lowest = node->highest = node->held.offset;
    for (int side = 0; side < 2; side++) {
        const struct held_node *child = node->children[side];
        if (child && child->lowest < node->lowest)
            node->lowest = child->lowest;
        if (child && child->highest > node->highest)
            node->highest = child->highest;
    }
    return node;
}

/* Each of the three gives the tree's new root. */
static struct held_node *insert(struct held_node *root, struct held_node *node)
{
    if (!root) {
        node->children[0] = node->children[1] = NULL;
        return with_bounds(node);
    }
    bool side = precedes(&root->held, &node->held);
    struct held_node *child = root->children[side] = insert(root->children[side], node);
    if (priority(child) <= priority(root))
        return with_bounds(root);
    root->children[side] = child->children[!side];
    child->children[!side] = with_bounds(root);
    return with_bounds(child);
}

static struct held_node *join(struct held_node *left, struct held_node *right)
{
    if (!left || !right)
        return left ? left : right;
    if (priority(left) > priority(right)) {
        left->children[1] = join(left->children[1], right);
        return with_bounds(left);
    }
    right->children[0] = join(left, right->children[0]);
    return with_bounds(right);
}

static struct held_node *detach(struct held_node *root, const struct held_node *node)
{
    if (root == node)
        return join(root->children[0], root->children[1]);
    bool side = precedes(&root->held, &node->held);
    root->children[side] = detach(root->children[side], node);
    return with_bounds(root);
}

/* An identity's offsets rise with its versions, or nearly, so the bounds rule out most trees. */
static struct held_node *first_after(struct held_node *at, const struct ledger_held *after,
                                     int64_t lowest, int64_t highest)
{
    for (; at && at->highest >= lowest && at->lowest <= highest; at = at->children[1]) {
        if (after && !precedes(after, &at->held))
            continue;
        struct held_node *earlier = first_after(at->children[0], after, lowest, highest);
        if (earlier || (at->held.offset >= lowest && at->held.offset <= highest))
            return earlier ? earlier : at;
    }
    return NULL;
}

static unsigned shard_of(struct hash key)
{
    return (unsigned)(key.hi >> 56);
}

static size_t home(const struct heldkeys_shard *shard, uint64_t hash)
{
    return (size_t)((hash >> 32) * shard->size >> 32);
}

static size_t after(const struct heldkeys_shard *shard, size_t at)
{
    return at + 1 == shard->size ? 0 : at + 1;
}

/* The identity's cell, or the free one where it belongs. */
static struct heldkeys_cell *locate(const struct heldkeys_shard *shard, struct hash key)
{
    for (size_t at = home(shard, key.lo);; at = after(shard, at)) {
        struct heldkeys_cell *cell = &shard->cells[at];
        if (!cell->root || (cell->hash == key.lo && cell->root->held.key.hi == key.hi))
            return cell;
    }
}

static void resize(struct heldkeys_shard *shard, size_t size)
{
    struct heldkeys_shard old = *shard;
    shard->size = size + LEAST_CELLS;
    shard->cells = mem_zalloc(shard->size, sizeof *shard->cells);
    for (size_t i = 0; i < old.size; i++) {
        if (!old.cells[i].root)
            continue;
        size_t at = home(shard, old.cells[i].hash);
        while (shard->cells[at].root)
            at = after(shard, at);
        shard->cells[at] = old.cells[i];
    }
    free(old.cells);
}

/* A later cell of the run moves into the hole unless its home lies after the hole. */
static void vacate(struct heldkeys_shard *shard, size_t hole)
{
    for (size_t at = after(shard, hole); shard->cells[at].root; at = after(shard, at)) {
        if (at - home(shard, shard->cells[at].hash) >= at - hole) {
            shard->cells[hole] = shard->cells[at];
            hole = at;
        }
    }
    shard->cells[hole].root = NULL;
    if (--shard->count * 8 + LEAST_CELLS < shard->size)
        resize(shard, shard->count * 2);
}

void heldkeys_expect(struct heldkeys *keys, size_t count)
{
    for (unsigned i = 0; i < HELDKEYS_SHARDS && count >= HELDKEYS_SHARDS; i++)
        resize(&keys->shards[i], keys->shards[i].size + count / HELDKEYS_SHARDS * 3 / 2);
}

void heldkeys_prefetch(const struct heldkeys *keys, struct hash key)
{
    const struct heldkeys_shard *shard = &keys->shards[shard_of(key)];
    if (shard->size)
        __builtin_prefetch(&shard->cells[home(shard, key.lo)]);
}

void heldkeys_add(struct heldkeys *keys, struct held_node *node)
{
    struct hash key = node->held.key;
    struct heldkeys_shard *shard = &keys->shards[shard_of(key)];
    if (hash_equal(key, (struct hash){0}))
        return;
    if (shard->count * 4 >= shard->size * 3)
        resize(shard, shard->count * 2);
    struct heldkeys_cell *cell = locate(shard, key);
    shard->count += !cell->root;
    cell->hash = key.lo;
    cell->root = insert(cell->root, node);
}

void heldkeys_remove(struct heldkeys *keys, const struct held_node *node)
{
    struct hash key = node->held.key;
    struct heldkeys_shard *shard = &keys->shards[shard_of(key)];
    if (hash_equal(key, (struct hash){0}))
        return;
    struct heldkeys_cell *cell = locate(shard, key);
    cell->root = detach(cell->root, node);
    if (!cell->root)
        vacate(shard, (size_t)(cell - shard->cells));
}

static struct held_node *root_of(const struct heldkeys *keys, struct hash key)
{
    const struct heldkeys_shard *shard = &keys->shards[shard_of(key)];
    return shard->count ? locate(shard, key)->root : NULL;
}

struct held_node *heldkeys_next(const struct heldkeys *keys, struct hash key,
                                const struct ledger_held *after, int64_t lowest, int64_t highest)
{
    return first_after(root_of(keys, key), after, lowest, highest);
}

struct held_node *heldkeys_previous(const struct heldkeys *keys, struct hash key,
                                    const struct ledger_held *before)
{
    struct held_node *best = NULL;
    for (struct held_node *at = root_of(keys, key); at;) {
        bool earlier = !before || precedes(&at->held, before);
        if (earlier)
            best = at;
        at = at->children[earlier];
    }
    return best;
}

void heldkeys_free(struct heldkeys *keys)
{
    for (unsigned i = 0; i < HELDKEYS_SHARDS; i++)
        free(keys->shards[i].cells);
    memset(keys, 0, sizeof *keys);
}
