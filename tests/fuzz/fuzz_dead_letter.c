#include <assert.h>

#include "outcome/dead_letter.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dead_letter letter = {0};
    if (dead_letter_read((str){(const char *)data, size}, &letter)) {
        assert(strlen(letter.lane.ptr) <= letter.lane.len);
        record_hash(&letter.record);
        record_header(&letter.record, STR("a"));
    }
    buf_free(&letter.bytes);
    return 0;
}
