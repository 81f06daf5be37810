/* Any text is a config or a mistake, and any key has a line in it or none. */
#include "conf/script.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    str source = {(const char *)data, size};
    struct escrow_err err;
    script_line(source, "flows[1].kafka.topics");
    /* file() would read whatever path the fuzzer makes up. */
    if (memmem(data, size, "file", 4) || memmem(data, size, "_ENV", 4))
        return 0;
    struct conf *conf = conf_from_text("/escrow.lua", source, &err);
    conf_free(&conf);
    return 0;
}
