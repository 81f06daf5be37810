/* The input is a pattern, a line break and a subject. The walk stays within both, and ends. */
#include "base/mem.h"
#include "conf/pattern.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *line_break = memchr(data, '\n', size);
    if (!line_break)
        return 0;
    size_t len = (size_t)(line_break - data);
    char *pattern = memcpy(mem_alloc(len), data, len);
    str subject = {(const char *)line_break + 1, size - len - 1};
    for (int use = PATTERN_PLAIN; use <= PATTERN_GSUB; use++)
        pattern_cost(subject, 0, (str){pattern, len}, use, 20000);
    free(pattern);
    return 0;
}
