#include "ledger/idmap.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/log.h"
#include "base/mem.h"

enum {
    CHUNK_BYTES = IDMAP_CHUNK_SLOTS * sizeof(struct slot),
    HUGE_PAGE_BYTES = 2 << 20,
    SLAB_BYTES = 32 << 20,
    FLAGS_SHIFT = 24,
    /* How full a shard is, in percent. After a resize that differs by shard, so that they do not
     * all grow, and all stand at their emptiest, at the same time. */
    FULLEST = 85,
    RESIZED_LEAST = 62,
    RESIZED_SPREAD = 12,
};

static void push(struct buf *stack, void *pointer)
{
    buf_add(stack, (str){(const char *)&pointer, sizeof pointer});
}

static void *pop(struct buf *stack)
{
    void *pointer;
    stack->len -= sizeof pointer;
    memcpy(&pointer, stack->ptr + stack->len, sizeof pointer);
    return pointer;
}

static size_t slab_bytes(bool is_first)
{
    return is_first ? 2 * HUGE_PAGE_BYTES : SLAB_BYTES;
}

static void add_slab(struct idmap *map)
{
    bool is_first = map->slabs.len == 0;
    size_t size = slab_bytes(is_first);
    char *slab = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (slab == MAP_FAILED) {
        log_error("out of memory for the ledger's index");
        abort();
    }
    /* Lookups are random, so small pages would miss the TLB every time. A small map does not. */
    if (!is_first)
        madvise(slab, size, MADV_HUGEPAGE);
    push(&map->slabs, slab);
    for (size_t at = size; at > 0; at -= CHUNK_BYTES)
        push(&map->cold, slab + at - CHUNK_BYTES);
}

static struct slot *take_chunk(struct idmap *map)
{
    if (map->warm.len)
        return memset(pop(&map->warm), 0, CHUNK_BYTES);
    if (!map->cold.len)
        add_slab(map);
    return pop(&map->cold);
}

/* Gives spare chunks back to the system, but for those that the next shard will want. */
static void trim(struct idmap *map, size_t keep)
{
    if (sysconf(_SC_PAGESIZE) > CHUNK_BYTES)
        return;
    while (map->warm.len > keep * sizeof(void *)) {
        void *chunk = pop(&map->warm);
        if (madvise(chunk, CHUNK_BYTES, MADV_DONTNEED) < 0)
            memset(chunk, 0, CHUNK_BYTES);
        push(&map->cold, chunk);
    }
}

static inline struct slot *slot_at(const struct shard *shard, size_t at)
{
    return &shard->chunks[at / IDMAP_CHUNK_SLOTS][at % IDMAP_CHUNK_SLOTS];
}

/* It keeps the order of the hashes, so a resize reads and writes memory in sequence. */
static inline size_t home(const struct shard *shard, struct slot slot)
{
    return (size_t)((slot.hash >> 32) * shard->size >> 32);
}

static inline size_t after(const struct shard *shard, size_t at)
{
    return at + 1 == shard->size ? 0 : at + 1;
}

/* Where the identity is, or the free slot where it belongs. */
static inline size_t locate(const struct shard *shard, struct slot slot)
{
    for (size_t at = home(shard, slot);; at = after(shard, at)) {
        const struct slot *here = slot_at(shard, at);
        if (!here->hash || slot_same_identity(*here, slot))
            return at;
    }
}

static inline uint64_t *counter(struct idmap *map, struct slot slot)
{
    return &map->counts[slot.rest >> FLAGS_SHIFT & 7];
}

/* Gathers a chunk's slots at its start, without the branch that would be mispredicted. */
static size_t gather(struct slot *chunk)
{
    size_t count = 0;
    for (size_t i = 0; i < IDMAP_CHUNK_SLOTS; i++) {
        struct slot slot = chunk[i];
        chunk[count] = slot;
        count += slot.hash != 0;
    }
    return count;
}

/* Takes the first free place from `at` on. A bitmap finds it without a branch for each slot. */
static inline size_t claim(uint64_t *taken, size_t size, size_t at)
{
    uint64_t vacant;
    while (!(vacant = ~taken[at / 64] >> at % 64))
        at = (at | 63) + 1 == size ? 0 : (at | 63) + 1;
    at += (size_t)__builtin_ctzll(vacant);
    taken[at / 64] |= UINT64_C(1) << at % 64;
    return at;
}

void idmap_resize(struct idmap *map, unsigned shard_number, size_t count)
{
    struct shard *shard = &map->shards[shard_number], old = *shard;
    size_t chunks =
        count * 100 / (RESIZED_LEAST + shard_number % RESIZED_SPREAD) / IDMAP_CHUNK_SLOTS;
    while (count && chunks * IDMAP_CHUNK_SLOTS * FULLEST / 100 <= count)
        chunks++;
    struct shard fresh = {.size = chunks * IDMAP_CHUNK_SLOTS, .count = old.count};
    fresh.chunks = chunks ? mem_alloc(chunks * sizeof *fresh.chunks) : NULL;
    for (size_t i = 0; i < chunks; i++)
        fresh.chunks[i] = take_chunk(map);
    uint64_t *taken = mem_zalloc(fresh.size / 64 + 1, sizeof *taken);
    for (size_t i = 0; i < old.size / IDMAP_CHUNK_SLOTS; i++) {
        struct slot *chunk = old.chunks[i];
        for (size_t j = 0, used = chunks ? gather(chunk) : 0; j < used; j++)
            *slot_at(&fresh, claim(taken, fresh.size, home(&fresh, chunk[j]))) = chunk[j];
        push(&map->warm, chunk);
    }
    free(taken);
    free(old.chunks);
    *shard = fresh;
}

void idmap_prefetch(const struct idmap *map, unsigned shard_number, struct slot slot)
{
    const struct shard *shard = &map->shards[shard_number];
    if (!shard->size)
        return;
    size_t at = home(shard, slot);
    __builtin_prefetch(slot_at(shard, at), 1);
    if (at + 8 < shard->size) {
        __builtin_prefetch(slot_at(shard, at + 4), 1);
        __builtin_prefetch(slot_at(shard, at + 8), 1);
    }
}

const struct slot *idmap_get(const struct idmap *map, unsigned shard_number, struct slot slot)
{
    const struct shard *shard = &map->shards[shard_number];
    const struct slot *found = shard->size ? slot_at(shard, locate(shard, slot)) : NULL;
    return found && found->hash ? found : NULL;
}

void idmap_put(struct idmap *map, unsigned shard_number, struct slot slot)
{
    struct shard *shard = &map->shards[shard_number];
    if (shard->count * 100 >= shard->size * FULLEST)
        idmap_resize(map, shard_number, shard->count + 1);
    struct slot *place = slot_at(shard, locate(shard, slot));
    if (place->hash)
        --*counter(map, *place);
    else
        shard->count++;
    ++*counter(map, slot);
    *place = slot;
}

void idmap_remove(struct idmap *map, unsigned shard_number, struct slot slot)
{
    struct shard *shard = &map->shards[shard_number];
    size_t hole = shard->count ? locate(shard, slot) : 0;
    if (!shard->count || !slot_at(shard, hole)->hash)
        return;
    --*counter(map, *slot_at(shard, hole));
    shard->count--;
    /* A later slot of the run moves into the hole unless its home lies after the hole. */
    for (size_t at = after(shard, hole); slot_at(shard, at)->hash; at = after(shard, at)) {
        if (at - home(shard, *slot_at(shard, at)) >= at - hole) {
            *slot_at(shard, hole) = *slot_at(shard, at);
            hole = at;
        }
    }
    slot_at(shard, hole)->hash = 0;
}

void idmap_shrink(struct idmap *map, unsigned shard_number)
{
    const struct shard *shard = &map->shards[shard_number];
    if (shard->size > 2 * IDMAP_CHUNK_SLOTS && shard->count * 5 < shard->size * 2) {
        idmap_resize(map, shard_number, shard->count + 1);
        trim(map, shard->size / IDMAP_CHUNK_SLOTS);
    }
}

void idmap_mark_acks(const struct idmap *map, unsigned shard_number, uint64_t floor, uint64_t end,
                     uint64_t *bits)
{
    const struct shard *shard = &map->shards[shard_number];
    for (size_t at = 0; at < shard->size; at++) {
        struct slot slot = *slot_at(shard, at);
        uint64_t address = slot_address(slot, floor);
        uint64_t live = (slot.hash != 0) & !(slot.rest & SLOT_DROP) & (address < end);
        uint64_t bit = (address - floor) / 64 * live;
        bits[bit / 64] |= live << bit % 64;
    }
}

uint64_t idmap_count_acks(const struct idmap *map)
{
    return map->counts[0] + map->counts[2] + map->counts[4] + map->counts[6];
}

uint64_t idmap_count_lifetime(const struct idmap *map, enum lifetime lifetime)
{
    uint64_t count = 0;
    for (uint64_t flags = 0; flags < COUNT_OF(map->counts); flags++)
        if (slot_lifetime((struct slot){.rest = flags << FLAGS_SHIFT}) == lifetime)
            count += map->counts[flags];
    return count;
}

uint64_t idmap_count(const struct idmap *map)
{
    uint64_t count = 0;
    for (size_t flags = 0; flags < COUNT_OF(map->counts); flags++)
        count += map->counts[flags];
    return count;
}

void idmap_free(struct idmap *map)
{
    for (unsigned i = 0; i < IDMAP_SHARDS; i++)
        free(map->shards[i].chunks);
    while (map->slabs.len) {
        void *slab = pop(&map->slabs);
        munmap(slab, slab_bytes(map->slabs.len == 0));
    }
    buf_free(&map->warm);
    buf_free(&map->cold);
    buf_free(&map->slabs);
    memset(map, 0, sizeof *map);
}
