/*
 * Entries lie in the order in which their IDs were first seen, which is about the order in which
 * they are asked for. A cell of the hash table has the top half of a key and 1 + its entry's
 * number.
 */
#include "ask/newest.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/err.h"
#include "base/fs.h"
#include "base/mem.h"

enum {
    MOST_IN_MEMORY = 8 << 20,
    LEAST_ENTRIES = 64,
    MOST_ENTRIES = INT32_MAX,
};

static void region_free(struct newest_region *region)
{
    if (region->fd) {
        munmap(region->bytes, region->size);
        close(region->fd - 1);
    } else {
        free(region->bytes);
    }
    *region = (struct newest_region){0};
}

/* The new bytes are zero. A file's are allotted now, so that a full disk shows here. */
static int region_grow(struct newest_region *region, size_t size, struct escrow_err *err)
{
    if (size <= MOST_IN_MEMORY) {
        region->bytes = mem_resize(region->bytes, size, 1);
        memset(region->bytes + region->size, 0, size - region->size);
        region->size = size;
        return 0;
    }
    int fd = region->fd ? region->fd - 1 : fs_temporary(err);
    if (fd < 0)
        return -1;
    char *bytes = (errno = posix_fallocate(fd, 0, (off_t)size)) ? MAP_FAILED
                  : region->fd ? mremap(region->bytes, region->size, size, MREMAP_MAYMOVE)
                               : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (bytes == MAP_FAILED) {
        err_format(err, "cannot grow a working file: %m; make room, or set TMPDIR (now %s)",
                   fs_temporary_dir());
        if (!region->fd)
            close(fd);
        return -1;
    }
    if (!region->fd && region->size) {
        memcpy(bytes, region->bytes, region->size);
        free(region->bytes);
    }
    *region = (struct newest_region){bytes, size, fd + 1};
    return 0;
}

void newest_clear(struct newest *newest)
{
    region_free(&newest->entries);
    region_free(&newest->cells);
    truncates_clear(&newest->truncates);
    newest->count = 0;
}

static struct newest_entry *entries_of(const struct newest *newest)
{
    return (struct newest_entry *)(void *)newest->entries.bytes;
}

static uint64_t *cell_at(const struct newest_region *cells, uint64_t tag, size_t step)
{
    size_t count = cells->size / sizeof(uint64_t);
    return (uint64_t *)(void *)cells->bytes + (((tag * count >> 32) + step) & (count - 1));
}

static void place(const struct newest_region *cells, uint64_t cell)
{
    size_t step = 0;
    while (*cell_at(cells, cell >> 32, step))
        step++;
    *cell_at(cells, cell >> 32, step) = cell;
}

/* The cells are never more than half full. */
static int make_room(struct newest *newest, struct escrow_err *err)
{
    size_t room = newest->entries.size / sizeof(struct newest_entry);
    if (newest->count < room)
        return 0;
    if (newest->count >= MOST_ENTRIES)
        return err_set(err, "over %d IDs cannot be asked about at once", MOST_ENTRIES);
    room = room ? room * 2 : LEAST_ENTRIES;
    struct newest_region cells = {0};
    if (region_grow(&cells, 2 * room * sizeof(uint64_t), err) < 0 ||
        region_grow(&newest->entries, room * sizeof(struct newest_entry), err) < 0) {
        region_free(&cells);
        return -1;
    }
    for (size_t i = 0; i < newest->cells.size / sizeof(uint64_t); i++)
        if (*cell_at(&newest->cells, 0, i))
            place(&cells, *cell_at(&newest->cells, 0, i));
    region_free(&newest->cells);
    newest->cells = cells;
    return 0;
}

const struct newest_entry *newest_next(const struct newest *newest, struct hash key, size_t *at)
{
    for (uint64_t cell;
         newest->count && (cell = *cell_at(&newest->cells, key.hi >> 32, (*at)++));) {
        const struct newest_entry *entry = &entries_of(newest)[(uint32_t)cell - 1];
        if (cell >> 32 == key.hi >> 32 && hash_equal(entry->key, key))
            return entry;
    }
    return NULL;
}

const struct newest_entry *newest_in(const struct newest *newest, struct hash key, uint32_t lane)
{
    const struct newest_entry *entry;
    for (size_t at = 0; (entry = newest_next(newest, key, &at)) && entry->last.lane != lane;)
        ;
    return entry;
}

/* Version fields and times can make a ring. So only times decide where nothing beats the winner.
 */
static bool gives_way(const struct newest *newest, const struct newest_entry *entry,
                      const struct position *to)
{
    const struct newest_entry *other;
    for (size_t at = 0; (to->field_version < 0) != (entry->last.field_version < 0) &&
                        (other = newest_next(newest, entry->key, &at));)
        if (position_is_newer(&other->last, &entry->last, entry->top))
            return true;
    return false;
}

/* A whole document is preferred, since only that makes `position` needless; and then the earliest,
 * which is the least likely to be dated ahead. */
const struct newest_entry *newest_elsewhere(const struct newest *newest, struct hash key,
                                            const struct position *position, int64_t top)
{
    const struct newest_entry *found = NULL, *entry;
    for (size_t at = 0; (entry = newest_next(newest, key, &at));)
        if (entry->last.lane != position->lane && !newest_is_truncated(newest, entry) &&
            !gives_way(newest, entry, position) && position_is_newer(&entry->last, position, top) &&
            (!found || entry->has_whole > found->has_whole ||
             (entry->has_whole == found->has_whole &&
              entry->last.own_version < found->last.own_version)))
            found = entry;
    return found;
}

struct position newest_position(size_t lane, const struct record *record,
                                const struct mapped *mapped)
{
    return (struct position){
        .lane = (uint32_t)lane,
        .ordinal = mapped->ordinal,
        .is_delete = mapped->is_delete,
        .offset = record->offset,
        .own_version = record_own_version(record),
        .field_version = mapped->version,
    };
}

struct newest_entry *newest_note(struct newest *newest, struct hash key,
                                 const struct position *position, bool is_partial, uint32_t table,
                                 uint64_t record_hash, struct escrow_err *err)
{
    struct newest_entry *entry = (struct newest_entry *)newest_in(newest, key, position->lane);
    bool is_first = !entry;
    if (is_first) {
        if (make_room(newest, err) < 0)
            return NULL;
        entry = &entries_of(newest)[newest->count++];
        entry->key = key;
        place(&newest->cells, key.hi >> 32 << 32 | newest->count);
    }
    entry->top = max_i64(entry->top, position->own_version);
    /* After a truncate a version field may start again. */
    if (!is_first && !position_is_newer(position, &entry->last, 0) &&
        !truncates_between(&newest->truncates, &table, entry->last, *position))
        return entry;
    /* A record that changes a key but not the ID deletes nothing. */
    bool undoes_delete =
        !is_first && entry->last.is_delete && entry->last.offset == position->offset;
    if (is_first || !is_partial || undoes_delete) {
        entry->base_offset = position->offset;
        entry->base_ordinal = position->ordinal;
        entry->has_whole = !is_partial;
    }
    int64_t field_before = max_i64(entry->last.field_before, entry->last.field_version);
    entry->last = *position;
    entry->last.field_before = field_before;
    entry->table = table;
    entry->had_partial |= is_partial;
    entry->record_hash = (uint32_t)record_hash;
    return entry;
}

bool newest_is_truncated(const struct newest *newest, const struct newest_entry *entry)
{
    return !entry->last.is_delete &&
           truncates_after(&newest->truncates, &entry->table, entry->last);
}
