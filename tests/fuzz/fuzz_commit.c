/* The input is a commit's metadata. A clock from it leaves room to count on, and reads back. */
#include <assert.h>

#include "source/kafka_commit.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buf text = {0};
    struct source_commit commit = kafka_commit_parse(7, (str){(const char *)data, size});
    assert(commit.offset == 7 && commit.clock >= -1 && commit.clock < INT64_MAX - INT64_MAX / 8);
    kafka_commit_format(&commit, &text);
    struct source_commit again = kafka_commit_parse(7, buf_str(&text));
    assert(again.clock == commit.clock && again.owner == commit.owner);
    buf_free(&text);
    return 0;
}
