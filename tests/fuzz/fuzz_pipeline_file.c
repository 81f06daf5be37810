/* Any text is refused, or gives valid JSON: in YAML, in the console's notation, with any macros. */
#include <assert.h>

#include "plugin/pipeline_file.h"
#include "json/scan.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const paths[] = {"/a.yml", "/a.json", "/a"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct buf out = {0};
        struct escrow_err err = {""};
        struct scan scan;
        if (pipeline_file_parse(paths[i], (str){(const char *)data, size},
                                STR("{\"yes\":true,\"no\":false,\"text\":\"x\"}"), &out,
                                &err) == 0) {
            scan_init(&scan, buf_str(&out));
            scan_value(&scan);
            assert(scan_end(&scan, &err) == 0);
        } else {
            assert(err.text[0]);
        }
        buf_free(&out);
    }
    return 0;
}
