/*
 * The input is a node's published address, and also an entry of the list. Whatever is allowed is,
 * by a pattern that shares no code with the parser, a listed host and a port with nothing else.
 */
#include <assert.h>
#include <regex.h>

#include "base/mem.h"
#include "elastic/discover.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char domain[] = "*.a.b", four[] = "10.0.0.0/8", six[] = "fd00::/16";
    static regex_t listed;
    if (!listed.re_nsub)
        regcomp(&listed, "^([a-z0-9._-]+\\.a\\.b|10\\.[0-9.]+|\\[fd00:[0-9a-f:.]+\\]):[0-9]+$",
                REG_EXTENDED | REG_ICASE);
    char *text = mem_text((str){(const char *)data, size}), *entries[] = {domain, four, six};
    struct buf address = {0};
    struct escrow_err err;
    if (discover_allows(&(struct conf_strings){entries, COUNT_OF(entries)}, text, &address)) {
        int differs = regexec(&listed, buf_text(&address), 0, NULL, 0);
        assert(!differs);
    }
    if (discover_check_allowed(&(struct conf_strings){&text, 1}, &err) == 0)
        discover_allows(&(struct conf_strings){&text, 1}, "x.a.b/10.0.0.1:9200", &address);
    buf_free(&address);
    free(text);
    return 0;
}
