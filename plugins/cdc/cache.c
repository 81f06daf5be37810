/*
 * A list in order of use. A topic's records come in runs with one schema, so nearly every search
 * ends at the head, and a search by prefix is something that a hash table could not do.
 */
#include "cdc/cache.h"

struct cache_entry {
    struct cache_entry *older;
    void *value;
    size_t bytes, key_len;
    char key[];
};

static struct cache_entry *find(struct cache *cache, str text, bool whole)
{
    for (struct cache_entry **link = &cache->newest; *link; link = &(*link)->older) {
        struct cache_entry *entry = *link;
        if ((whole && entry->key_len != text.len) ||
            !starts(text, (str){entry->key, entry->key_len}))
            continue;
        *link = entry->older;
        entry->older = cache->newest;
        cache->newest = entry;
        return entry;
    }
    return NULL;
}

void *cache_get(struct cache *cache, str key)
{
    struct cache_entry *entry = find(cache, key, true);
    return entry ? entry->value : NULL;
}

void *cache_get_prefix(struct cache *cache, str text, size_t *key_len_out)
{
    struct cache_entry *entry = find(cache, text, false);
    *key_len_out = entry ? entry->key_len : 0;
    return entry ? entry->value : NULL;
}

static void free_from(struct cache *cache, struct cache_entry **link)
{
    while (*link) {
        struct cache_entry *entry = *link;
        *link = entry->older;
        cache->free_value(entry->value);
        free(entry);
    }
}

void cache_put(struct cache *cache, str key, void *value, size_t bytes)
{
    struct cache_entry *entry = must(malloc(sizeof *entry + key.len));
    *entry = (struct cache_entry){cache->newest, value, bytes + key.len, key.len};
    if (key.len)
        memcpy(entry->key, key.ptr, key.len);
    cache->newest = entry;

    /* Two always stay, however large: one record may need a key's schema and a value's. */
    struct cache_entry **link = &cache->newest;
    for (size_t count = 1, total = 0; *link; link = &(*link)->older, count++) {
        total += (*link)->bytes;
        if (count > CACHE_MAX_ENTRIES || (count > 2 && total > CACHE_MAX_BYTES))
            break;
    }
    free_from(cache, link);
}

void cache_free(struct cache *cache)
{
    free_from(cache, &cache->newest);
}
