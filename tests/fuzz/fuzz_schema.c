/* The input is a schema in any language, a line break and a datum. What is read must be valid JSON.
 */
#include <assert.h>

#include "plugin/host.h"
#include "registry/schema.h"

static void read_as(enum language language, str text, str bytes)
{
    struct escrow_err err;
    json_t *parts =
        json_pack("[{ssso}]", "name", "", "text", json_stringn_nocheck(text.ptr, text.len));
    struct schema *schema = schema_new(&host_table, language, parts, &err);
    struct datum_reader reader;
    datum_reader_open(&reader, &host_table, false);
    str json =
        schema ? schema_read(schema, &reader, (struct framed){.bytes = bytes}, &err) : ESCROW_NONE;
    assert(!json.ptr || whole_value(&host_table, json, &err).ptr || strstr(err.text, "nested"));
    datum_reader_close(&reader);
    schema_free(schema);
    json_decref(parts);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    str bytes = {size ? (const char *)data : "", size}, text = str_cut(&bytes, '\n');
    read_as(LANGUAGE_AVRO, text, bytes);
    read_as(LANGUAGE_PROTOBUF, text, bytes);
    read_as(LANGUAGE_JSON, text, bytes);
    return 0;
}
