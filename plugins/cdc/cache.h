/* What was worked out from some bytes, kept for the most recently used. One thread. */
#ifndef CDC_CACHE_H
#define CDC_CACHE_H

#include "cdc/text.h"

enum {
    CACHE_MAX_ENTRIES = 16384,
    CACHE_MAX_BYTES = 32 << 20,
};

/* Zeroed but for `free_value`, it is empty. It owns its values, and each lasts until a put. */
struct cache {
    void (*free_value)(void *value);
    struct cache_entry *newest, *oldest;
    size_t count, bytes;
    struct cache_entry *buckets[CACHE_MAX_ENTRIES / 8];
};

void *cache_get(struct cache *cache, str key);
/* The value whose key is what comes before `mark` in `text`, and that key's length. */
void *cache_get_before(struct cache *cache, str text, str mark, size_t *key_len_out);
/* `key` is copied, and is not in the cache yet. `bytes` is about what the value takes. */
void cache_put(struct cache *cache, str key, void *value, size_t bytes);
void cache_free(struct cache *cache);

#endif
