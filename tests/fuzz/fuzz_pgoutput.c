/* The input is a slot's messages, each after a byte with its length, and without its head. */
#include <assert.h>

#include "base/pack.h"
#include "source/sql/join/pgoutput.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char *columns[] = {"a", "b"};
    static struct depend items[] = {{"t", NULL, {columns, 1}}, {"t", NULL, {columns, 2}}};
    static const char head[25] = "w";
    struct pgoutput pgoutput = {.depends = &(struct depends){items, COUNT_OF(items)}};
    struct dirty_rows rows = {0};
    struct buf message = {0};
    struct escrow_err err;
    for (struct unpack in = {.rest = {(const char *)data, size}}; in.rest.len && !in.broken;
         message.len = 0) {
        unsigned char len = data[size - in.rest.len];
        unpack_bytes(&in, 1);
        buf_add(&message, (str){head, len % 16 ? sizeof head : 0});
        buf_add(&message, unpack_bytes(&in, len));
        pgoutput_take(&pgoutput, buf_str(&message), &rows, &err);
    }
    struct unpack out = {.rest = buf_str(&rows.rows)};
    while (out.rest.len) {
        uint32_t depend = unpack_u32(&out);
        assert(depend < COUNT_OF(items));
        for (size_t i = 0; i < items[depend].columns.count; i++)
            unpack_str(&out);
    }
    assert(!out.broken);
    pgoutput_clear(&pgoutput);
    dirty_rows_clear(&rows);
    buf_free(&message);
    return 0;
}
