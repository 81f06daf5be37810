/* ISA-L, because it packs a bulk request as tightly as zlib's fastest level in a third the time. */
#include "base/gzip.h"

#include <assert.h>
#include <isa-l/igzip_lib.h>

#include "base/mem.h"

struct deflater {
    struct isal_zstream stream;
    uint8_t tables[ISAL_DEF_LVL1_DEFAULT];
};

void gzip_add(struct buf *out, str bytes)
{
    struct deflater *deflater = mem_alloc(sizeof *deflater);
    struct isal_zstream *stream = &deflater->stream;
    /* At worst the bytes are stored, under a header of 5 bytes for each 64 KiB. */
    size_t most = bytes.len + bytes.len / 8192 + 1024;
    isal_deflate_stateless_init(stream);
    stream->level = 1;
    stream->level_buf = deflater->tables;
    stream->level_buf_size = sizeof deflater->tables;
    stream->gzip_flag = IGZIP_GZIP;
    stream->next_in = (uint8_t *)bytes.ptr;
    stream->avail_in = (uint32_t)bytes.len;
    stream->next_out = (uint8_t *)buf_reserve(out, most);
    stream->avail_out = (uint32_t)most;
    int result = isal_deflate_stateless(stream);
    assert(result == COMP_OK);
    out->len += stream->total_out;
    free(deflater);
}
