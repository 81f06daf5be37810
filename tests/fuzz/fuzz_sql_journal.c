/* Any bytes, as a file or as the entries of a sound block, open as a file of row hashes. */
#include <assert.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/mem.h"
#include "base/pack.h"
#include "source/sql/sent.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* In memory, since every start waits for an fsync. */
    char path[] = "/dev/shm/escrow-fuzz-XXXXXX";
    struct buf block = {0}, file = {0};
    pack_u64(&block, 1);
    pack_u64(&block, size - size % 8);
    buf_add(&block, (str){(const char *)data, size - size % 8});
    buf_add(&file, STR("escrowS1"));
    pack_u64(&file, XXH3_64bits(block.ptr, block.len));
    buf_add(&file, buf_str(&block));
    buf_add(&file, (str){(const char *)data, size});
    int fd = mkstemp(path);
    ssize_t wrote = write(fd, file.ptr, file.len);
    assert(wrote == (ssize_t)file.len);
    close(fd);

    struct escrow_err err;
    struct sent *sent = sent_open(&fs_real, path, size % 3, &err);
    assert(sent);
    uint64_t count = 0;
    str id;
    sent_start_pass(sent);
    for (uint64_t at = 0; sent_next_unseen(sent, &at, &id);)
        count++;
    assert(count == sent_count(sent));
    sent_close(&sent);
    unlink(path);
    buf_free(&block);
    buf_free(&file);
    return 0;
}
