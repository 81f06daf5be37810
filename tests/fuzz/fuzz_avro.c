/* The input is a schema, a line break and a datum. What is read must be valid JSON. */
#include <assert.h>

#include "avro/datum.h"
#include "plugin/host.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *end = memchr(data, '\n', size);
    if (!end)
        return 0;
    size_t schema_len = (size_t)(end - data);
    json_t *parts = json_pack(
        "[o]", json_loadb((const char *)data, schema_len, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL));
    struct escrow_err err;
    struct schema *schema = parts ? schema_new(parts, &err) : NULL;
    struct datum datum = {.host = &host_table, .logical = true};
    if (schema && datum_read(&datum, schema, (str){(const char *)end + 1, size - schema_len - 1},
                             &err) == 0) {
        str json = whole_value(&host_table, escrow_buf_str(&datum.json), &err);
        assert(json.ptr);
    }
    datum_free(&datum);
    schema_free(schema);
    json_decref(parts);
    return 0;
}
