#include "ledger/heldset.h"

#include "base/mem.h"

enum {
    PREFETCH_PLACES = 16
};

struct place {
    uint64_t number;
    struct held_node *node; /* NULL once it is released */
};

struct stray {
    struct place place; /* without a node, a release */
    uint64_t address;
};

static inline struct place *places_of(const struct heldset *set)
{
    return (struct place *)(void *)set->places.ptr;
}

static inline size_t place_count(const struct heldset *set)
{
    return set->places.len / sizeof(struct place);
}

static void append(struct buf *places, struct place place)
{
    buf_add(places, (str){(const char *)&place, sizeof place});
}

/* The first place with this number or a higher one; or the count. */
static size_t seek(struct heldset *set, uint64_t number)
{
    const struct place *places = places_of(set);
    size_t low = 0, high = place_count(set);
    if (!high || places[high - 1].number < number)
        return high;
    /* Numbers are whole and rise, so the place is no further from the finger than its number. */
    size_t at = set->finger < high ? set->finger : 0;
    if (places[at].number < number) {
        low = at + 1;
        high =
            number - places[at].number < high - at ? at + (number - places[at].number) : high - 1;
        low = places[high].number == number ? high : low;
    } else {
        high = at;
        low = places[at].number - number < at ? at - (places[at].number - number) : 0;
        high = places[low].number >= number ? low : high;
    }
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (places[middle].number < number)
            low = middle + 1;
        else
            high = middle;
    }
    return set->finger = low;
}

static struct place *find(struct heldset *set, uint64_t number)
{
    size_t at = seek(set, number);
    return at < place_count(set) && places_of(set)[at].number == number ? &places_of(set)[at]
                                                                        : NULL;
}

static void count_in(struct heldset *set, struct held_node *node)
{
    set->count++;
    set->bytes += held_node_span(node);
    if (set->has_keys)
        heldkeys_add(&set->keys, node);
}

static void count_out(struct heldset *set, struct held_node *node)
{
    set->count--;
    set->bytes -= held_node_span(node);
    if (set->has_keys)
        heldkeys_remove(&set->keys, node);
}

static void add_stray(struct heldset *set, struct place place, uint64_t address)
{
    struct stray stray = {place, address};
    buf_add(&set->strays, (str){(const char *)&stray, sizeof stray});
}

void heldset_put(struct heldset *set, const struct ledger_held *held, uint64_t address)
{
    struct place *place = find(set, held->number);
    struct held_node *node = place ? place->node : NULL;
    if (node)
        count_out(set, node);
    else
        node = mem_alloc(sizeof *node);
    *node = (struct held_node){.held = *held, .address = address};
    if (place) {
        size_t at = (size_t)(place - places_of(set));
        set->first = at < set->first ? at : set->first;
        place->node = node;
    } else if (seek(set, held->number) == place_count(set)) {
        append(&set->places, (struct place){held->number, node});
    } else {
        add_stray(set, (struct place){held->number, node}, address);
        return;
    }
    count_in(set, node);
}

void heldset_remove(struct heldset *set, uint64_t number, uint64_t address)
{
    struct place *place = find(set, number);
    if (place && place->node) {
        count_out(set, place->node);
        free(place->node);
        place->node = NULL;
    } else if (!place && set->strays.len) {
        add_stray(set, (struct place){number, NULL}, address);
    }
}

static int by_number_and_address(const void *a, const void *b)
{
    const struct stray *x = a, *y = b;
    if (x->place.number != y->place.number)
        return x->place.number < y->place.number ? -1 : 1;
    return (x->address > y->address) - (x->address < y->address);
}

/* Of a stray number the last record counts. */
static void merge_strays(struct heldset *set)
{
    struct stray *strays = (struct stray *)(void *)set->strays.ptr;
    size_t stray_count = set->strays.len / sizeof *strays, at = 0;
    qsort(strays, stray_count, sizeof *strays, by_number_and_address);
    struct buf merged = {0};
    for (size_t i = 0; i < stray_count; i++) {
        struct place stray = strays[i].place;
        for (; at < place_count(set) && places_of(set)[at].number < stray.number; at++)
            append(&merged, places_of(set)[at]);
        if (i + 1 < stray_count && strays[i + 1].place.number == stray.number) {
            free(stray.node);
        } else if (stray.node) {
            append(&merged, stray);
            count_in(set, stray.node);
        }
    }
    buf_add(&merged, str_after(buf_str(&set->places), at * sizeof(struct place)));
    buf_free(&set->places);
    buf_free(&set->strays);
    set->places = merged;
    set->first = 0;
}

static void drop_empty_places(struct heldset *set)
{
    struct place *places = places_of(set);
    size_t kept = 0;
    for (size_t at = set->first; at < place_count(set); at++)
        if (places[at].node)
            places[kept++] = places[at];
    set->places.len = kept * sizeof *places;
    set->first = set->finger = 0;
    if (!kept)
        buf_free(&set->places);
}

void heldset_settle(struct heldset *set)
{
    if (set->strays.len)
        merge_strays(set);
    if (place_count(set) > 2 * set->count)
        drop_empty_places(set);
    while (set->first < place_count(set) && !places_of(set)[set->first].node)
        set->first++;
}

struct held_node *heldset_get(struct heldset *set, uint64_t number)
{
    const struct place *place = find(set, number);
    return place ? place->node : NULL;
}

struct held_node *heldset_next(struct heldset *set, uint64_t number)
{
    const struct place *places = places_of(set);
    size_t at = number < UINT64_MAX ? seek(set, number + 1) : place_count(set);
    for (at = at < set->first ? set->first : at; at < place_count(set); at++) {
        if (!places[at].node)
            continue;
        if (at + PREFETCH_PLACES < place_count(set))
            __builtin_prefetch(places[at + PREFETCH_PLACES].node);
        set->finger = at;
        return places[at].node;
    }
    return NULL;
}

struct heldkeys *heldset_keys(struct heldset *set)
{
    if (set->has_keys)
        return &set->keys;
    const struct place *places = places_of(set);
    heldkeys_expect(&set->keys, set->count);
    for (size_t at = 0, count = place_count(set); at < count; at++) {
        if (at + PREFETCH_PLACES < count && places[at + PREFETCH_PLACES].node)
            heldkeys_prefetch(&set->keys, places[at + PREFETCH_PLACES].node->held.key);
        if (places[at].node)
            heldkeys_add(&set->keys, places[at].node);
    }
    set->has_keys = true;
    return &set->keys;
}

void heldset_free(struct heldset *set)
{
    set->has_keys = false;
    if (set->strays.len)
        merge_strays(set);
    for (size_t at = 0; at < place_count(set); at++)
        free(places_of(set)[at].node);
    buf_free(&set->places);
    heldkeys_free(&set->keys);
    *set = (struct heldset){0};
}
