#include "cdc/cache.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

struct cache_entry {
    struct cache_entry *older, *newer;
    struct cache_entry *next; /* in its bucket */
    void *value;
    uint64_t hash;
    size_t bytes, key_len;
    char key[];
};

static str key_of(const struct cache_entry *entry)
{
    return (str){entry->key, entry->key_len};
}

static struct cache_entry **bucket_of(struct cache *cache, uint64_t hash)
{
    return &cache->buckets[hash % COUNT_OF(cache->buckets)];
}

static void leave_order(struct cache *cache, struct cache_entry *entry)
{
    *(entry->newer ? &entry->newer->older : &cache->newest) = entry->older;
    *(entry->older ? &entry->older->newer : &cache->oldest) = entry->newer;
}

static void make_newest(struct cache *cache, struct cache_entry *entry)
{
    entry->newer = NULL;
    entry->older = cache->newest;
    *(cache->newest ? &cache->newest->newer : &cache->oldest) = entry;
    cache->newest = entry;
}

void *cache_get(struct cache *cache, str key)
{
    /* Most topics have one schema, and comparing costs less than hashing. */
    if (cache->newest && same(key, key_of(cache->newest)))
        return cache->newest->value;
    uint64_t hash = XXH3_64bits(key.ptr, key.len);
    struct cache_entry *entry = *bucket_of(cache, hash);
    while (entry && (entry->hash != hash || !same(key, key_of(entry))))
        entry = entry->next;
    if (!entry)
        return NULL;
    leave_order(cache, entry);
    make_newest(cache, entry);
    return entry->value;
}

void *cache_get_before(struct cache *cache, str text, str mark, size_t *key_len_out)
{
    const struct cache_entry *newest = cache->newest;
    if (newest && starts(text, key_of(newest)) && starts(after(text, newest->key_len), mark)) {
        *key_len_out = newest->key_len;
        return newest->value;
    }
    const char *end = memmem(text.ptr, text.len, mark.ptr, mark.len);
    *key_len_out = end ? (size_t)(end - text.ptr) : 0;
    return end ? cache_get(cache, (str){text.ptr, *key_len_out}) : NULL;
}

static void free_oldest(struct cache *cache)
{
    struct cache_entry *entry = cache->oldest, **link = bucket_of(cache, entry->hash);
    while (*link != entry)
        link = &(*link)->next;
    *link = entry->next;
    cache->oldest = entry->newer;
    *(entry->newer ? &entry->newer->older : &cache->newest) = NULL;
    cache->count--;
    cache->bytes -= entry->bytes;
    cache->free_value(entry->value);
    free(entry);
}

void cache_put(struct cache *cache, str key, void *value, size_t bytes)
{
    struct cache_entry *entry = must(malloc(sizeof *entry + key.len));
    uint64_t hash = XXH3_64bits(key.ptr, key.len);
    *entry = (struct cache_entry){.next = *bucket_of(cache, hash),
                                  .value = value,
                                  .hash = hash,
                                  .bytes = bytes + key.len,
                                  .key_len = key.len};
    if (key.len)
        memcpy(entry->key, key.ptr, key.len);
    *bucket_of(cache, hash) = entry;
    make_newest(cache, entry);
    cache->count++;
    cache->bytes += entry->bytes;
    /* Two always stay, however large: one record may need a key's schema and a value's. */
    while (cache->count > CACHE_MAX_ENTRIES || (cache->count > 2 && cache->bytes > CACHE_MAX_BYTES))
        free_oldest(cache);
}

void cache_free(struct cache *cache)
{
    while (cache->oldest)
        free_oldest(cache);
}
