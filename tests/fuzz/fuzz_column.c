/* The input is a type's name, a line break and a value. What is written must be valid JSON. */
#include <assert.h>

#include "column/column.h"
#include "plugin/host.h"

static void convert(struct column_type type, str value)
{
    struct escrow_buf out = {0};
    struct escrow_err err;
    if (type.kind < COLUMN_BYTES && !host_table.is_utf8(value))
        return;
    bool fits = column_put(&host_table, type, value, &out);
    struct escrow_scan scan = escrow_scan_of(escrow_buf_str(&out));
    host_table.scan_value(&scan);
    int status = host_table.scan_end(&scan, &err);
    assert(fits ? status == 0 : out.len == 0);
    free(out.ptr);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    str value = {size ? (const char *)data : "", size}, name = str_cut(&value, '\n');
    struct column_type type;
    column_type_postgres(name, &type);
    convert(type, value);
    column_type_mysql(name, &type);
    convert(type, value);
    convert((struct column_type){.kind = COLUMN_WKT}, value);
    return 0;
}
