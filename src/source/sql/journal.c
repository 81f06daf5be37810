#include "source/sql/journal.h"

#include <errno.h>
#include <libgen.h>
#include <xxhash.h>

#include "base/err.h"
#include "base/mem.h"
#include "base/pack.h"

#define MAGIC "escrowS1"

enum {
    UNIT = 8,
    MAGIC_BYTES = 8,
    HEAD_BYTES = 24,
    ENTRY_HEAD_BYTES = 12,
    PAGE_BYTES = 4096,
    PAGES = 64,
};

struct journal {
    const struct fs *fs;
    char *path;
    int fd;
    int read_errno;
    uint64_t size, sequence;
    struct buf block; /* what will follow `size`; empty, or it starts with room for a head */
    struct buf id;
    uint64_t page_ends[PAGES]; /* the offset after each cached page, or 0 */
    char *pages[PAGES];        /* made on first use, as a flow may have many small tables */
};

/* Appends bytes of the file, through the cache. Rows mostly come in the order of the last time. */
static void read_bytes(struct journal *journal, uint64_t offset, size_t len, struct buf *out)
{
    for (size_t part; len; offset += part, len -= part) {
        size_t page = offset / PAGE_BYTES % PAGES, skip = offset % PAGE_BYTES;
        uint64_t start = offset - skip;
        part = len < PAGE_BYTES - skip ? len : PAGE_BYTES - skip;
        if (journal->page_ends[page] <= start || journal->page_ends[page] > start + PAGE_BYTES ||
            journal->page_ends[page] < offset + part) {
            if (!journal->pages[page])
                journal->pages[page] = mem_alloc(PAGE_BYTES);
            int64_t got = journal->fs->read(journal->fs->self, journal->fd, journal->pages[page],
                                            PAGE_BYTES, start);
            uint64_t end = start + (got > 0 ? (uint64_t)got : 0);
            journal->page_ends[page] = end < journal->size ? end : journal->size;
            if (end < offset + part) {
                journal->read_errno = got < 0 ? errno : EIO;
                journal->page_ends[page] = 0;
                memset(journal->pages[page], 0, PAGE_BYTES);
            }
        }
        buf_add(out, (str){journal->pages[page] + skip, part});
    }
}

static str bytes_at(struct journal *journal, uint64_t offset, size_t len, struct buf *scratch)
{
    if (offset >= journal->size)
        return (str){journal->block.ptr + (offset - journal->size), len};
    scratch->len = 0;
    read_bytes(journal, offset, len < journal->size - offset ? len : journal->size - offset,
               scratch);
    return buf_str(scratch);
}

static size_t padding(size_t id_len)
{
    return -(ENTRY_HEAD_BYTES + id_len) % UNIT;
}

/* Reads a block's head, and gives the length of its entries. */
static uint64_t read_head(struct journal *journal, uint64_t offset, uint64_t *checksum_out,
                          uint64_t *sequence_out)
{
    struct unpack in = {.rest = bytes_at(journal, offset, HEAD_BYTES, &journal->id)};
    *checksum_out = unpack_u64(&in);
    *sequence_out = unpack_u64(&in);
    return unpack_u64(&in);
}

/* The offset after the last sound block. */
static uint64_t check_blocks(struct journal *journal)
{
    struct buf bytes = {0};
    uint64_t offset = MAGIC_BYTES;
    while (offset + HEAD_BYTES <= journal->size) {
        uint64_t checksum, sequence, len = read_head(journal, offset, &checksum, &sequence);
        if (len % UNIT || len > journal->size - offset - HEAD_BYTES)
            break;
        str rest = bytes_at(journal, offset + UNIT, HEAD_BYTES - UNIT + len, &bytes);
        if (XXH3_64bits(rest.ptr, rest.len) != checksum)
            break;
        journal->sequence = sequence;
        offset += HEAD_BYTES + len;
    }
    buf_free(&bytes);
    return offset;
}

/* Makes the name of a file durable. */
static int sync_parent(const struct fs *fs, const char *path)
{
    char *copy = mem_text(str_of(path));
    int result = fs->sync_dir(fs->self, dirname(copy));
    free(copy);
    return result;
}

static int recover(struct journal *journal, const char *folder, struct escrow_err *err)
{
    const struct fs *fs = journal->fs;
    int64_t size = -1;
    if (fs->make_dir(fs->self, folder) < 0 ||
        (journal->fd = fs->open(fs->self, journal->path, FS_CREATE)) < 0 ||
        (size = fs->size(fs->self, journal->fd)) < 0)
        return err_set(err, "%m");
    journal->size = (uint64_t)size;
    str magic =
        journal->size < MAGIC_BYTES ? STR("") : bytes_at(journal, 0, MAGIC_BYTES, &journal->id);
    bool known = str_is(magic, MAGIC);
    if (!known && str_starts(magic, (str){MAGIC, MAGIC_BYTES - 1}))
        return err_set(err, "a newer escrow wrote it; upgrade, or remove the file to load anew");
    journal->size = known ? check_blocks(journal) : MAGIC_BYTES;
    memset(journal->page_ends, 0, sizeof journal->page_ends);
    if ((errno = journal->read_errno) ||
        (!known && fs->write(fs->self, journal->fd, STR(MAGIC), 0) < 0) ||
        fs->resize(fs->self, journal->fd, journal->size) < 0 ||
        fs->sync(fs->self, journal->fd) < 0 || fs->sync_dir(fs->self, folder) < 0)
        return err_set(err, "%m");
    return 0;
}

struct journal *journal_open(const struct fs *fs, const char *path, struct escrow_err *err)
{
    struct journal *journal = mem_zalloc(1, sizeof *journal);
    char *copy = mem_text(str_of(path));
    journal->path = mem_text(str_of(path));
    journal->fs = fs;
    journal->fd = -1;
    if (recover(journal, dirname(copy), err) < 0) {
        err_prepend(err, "cannot open %s", path);
        journal_close(&journal);
    }
    free(copy);
    return journal;
}

void journal_close(struct journal **handle)
{
    struct journal *journal = *handle;
    *handle = NULL;
    if (!journal)
        return;
    if (journal->fd >= 0)
        journal->fs->close(journal->fs->self, journal->fd);
    for (size_t i = 0; i < PAGES; i++)
        free(journal->pages[i]);
    buf_free(&journal->block);
    buf_free(&journal->id);
    free(journal->path);
    free(journal);
}

uint64_t journal_sequence(const struct journal *journal)
{
    return journal->sequence;
}

void journal_each(struct journal *journal, uint64_t least, journal_visit *visit, void *arg)
{
    struct buf bytes = {0};
    for (uint64_t offset = MAGIC_BYTES, end = journal->size; offset < end;) {
        uint64_t checksum, sequence, len = read_head(journal, offset, &checksum, &sequence);
        offset += HEAD_BYTES + len;
        if (sequence < least || !len)
            continue;
        struct unpack in = {.rest = bytes_at(journal, offset - len, len, &bytes)};
        while (in.rest.len && !in.broken) {
            struct journal_entry entry = {.place = (uint32_t)((offset - in.rest.len) / UNIT)};
            entry.state = unpack_u64(&in);
            entry.id = unpack_str(&in);
            unpack_bytes(&in, padding(entry.id.len));
            if (!in.broken)
                visit(arg, &entry, sequence);
        }
    }
    buf_free(&bytes);
}

void journal_read(struct journal *journal, uint32_t place, struct journal_entry *entry_out)
{
    uint64_t offset = (uint64_t)place * UNIT;
    struct unpack in = {.rest = bytes_at(journal, offset, ENTRY_HEAD_BYTES, &journal->id)};
    entry_out->place = place;
    entry_out->state = unpack_u64(&in);
    uint32_t len = unpack_u32(&in);
    entry_out->id = len ? bytes_at(journal, offset + ENTRY_HEAD_BYTES, len, &journal->id) : STR("");
}

static void start_block(struct journal *journal)
{
    if (!journal->block.len)
        buf_add(&journal->block, (str){(char[HEAD_BYTES]){0}, HEAD_BYTES});
}

uint32_t journal_add(struct journal *journal, str id, uint64_t state)
{
    start_block(journal);
    uint64_t place = (journal->size + journal->block.len) / UNIT;
    if (place > UINT32_MAX) {
        journal->read_errno = EFBIG;
        return MAGIC_BYTES / UNIT;
    }
    pack_u64(&journal->block, state);
    pack_str(&journal->block, id);
    buf_add(&journal->block, (str){(char[UNIT]){0}, padding(id.len)});
    return (uint32_t)place;
}

size_t journal_unwritten_bytes(const struct journal *journal)
{
    return journal->block.len;
}

int journal_write(struct journal *journal, uint64_t sequence, struct escrow_err *err)
{
    struct buf *block = &journal->block;
    if ((errno = journal->read_errno))
        return err_set(err, "cannot use %s: %m; mend the cause and restart escrow", journal->path);
    if (!block->len && sequence == journal->sequence)
        return 0;
    start_block(journal);
    uint64_t head[] = {0, htole64(sequence), htole64(block->len - HEAD_BYTES)};
    memcpy(block->ptr, head, HEAD_BYTES);
    head[0] = htole64(XXH3_64bits(block->ptr + UNIT, block->len - UNIT));
    memcpy(block->ptr, head, UNIT);
    /* A second try writes every byte again, so it does not rest on an fsync that failed. */
    const struct fs *fs = journal->fs;
    if (fs->write(fs->self, journal->fd, buf_str(block), journal->size) < 0 ||
        fs->sync(fs->self, journal->fd) < 0)
        return err_set(err, "cannot write %s: %m", journal->path);
    journal->size += block->len;
    journal->sequence = sequence;
    block->len = 0;
    return 0;
}

int journal_replace(struct journal *journal, const char *path, struct escrow_err *err)
{
    const struct fs *fs = journal->fs;
    if (fs->rename(fs->self, journal->path, path) < 0 || sync_parent(fs, path) < 0)
        return err_set(err, "cannot replace %s: %m", path);
    return 0;
}
