/* A key has a pair of slots, with the entry that was used last in the first. */
#include "common/recent.h"

#include <xxhash.h>

enum {
    SLOTS = 8192,
    MAX_ENTRY_BYTES = 1024
};

struct recent_entry {
    uint32_t hash;
    uint16_t key_len, value_len;
    char bytes[];
};

static struct recent_entry **pair_for(struct recent *recent, uint64_t hash)
{
    if (!recent->slots)
        recent->slots = filter_grow(NULL, 0, SLOTS * sizeof *recent->slots);
    return &recent->slots[(hash >> 32) % (SLOTS / 2) * 2];
}

str recent_get(struct recent *recent, str key)
{
    uint64_t hash = XXH3_64bits(key.ptr, key.len);
    struct recent_entry **pair = pair_for(recent, hash);
    for (size_t i = 0; i < 2; i++) {
        struct recent_entry *entry = pair[i];
        if (!entry || entry->hash != (uint32_t)hash ||
            !str_equal((str){entry->bytes, entry->key_len}, key))
            continue;
        pair[i] = pair[0];
        pair[0] = entry;
        return (str){entry->bytes + key.len, entry->value_len};
    }
    return ESCROW_NONE;
}

void recent_put(struct recent *recent, str key, str value)
{
    if (key.len + value.len > MAX_ENTRY_BYTES)
        return;
    uint64_t hash = XXH3_64bits(key.ptr, key.len);
    struct recent_entry **pair = pair_for(recent, hash);
    struct recent_entry *entry = filter_grow(NULL, 0, sizeof *entry + key.len + value.len);
    *entry = (struct recent_entry){(uint32_t)hash, (uint16_t)key.len, (uint16_t)value.len};
    memcpy(entry->bytes, key.ptr, key.len);
    memcpy(entry->bytes + key.len, value.ptr, value.len);
    free(pair[1]);
    pair[1] = pair[0];
    pair[0] = entry;
}

void recent_clear(struct recent *recent)
{
    for (size_t i = 0; recent->slots && i < SLOTS; i++)
        free(recent->slots[i]);
    free(recent->slots);
    recent->slots = NULL;
}
