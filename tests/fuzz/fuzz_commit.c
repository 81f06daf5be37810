/* The input is a commit's metadata. What escrow makes of it reads back. */
#include <assert.h>

#include "source/kafka/commit.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buf text = {0};
    struct source_commit commit = kafka_commit_parse(7, (str){(const char *)data, size});
    assert(commit.offset == 7 && commit.anchor.offset >= -1 && commit.wait_ms >= 0);
    kafka_commit_format(&commit, &text);
    struct source_commit again = kafka_commit_parse(7, buf_str(&text));
    assert(again.owner == commit.owner && again.log == commit.log &&
           again.anchor.offset == commit.anchor.offset && again.sent_below == commit.sent_below &&
           ranges_size(&again.held) == ranges_size(&commit.held) && ranges_size(&commit.held) <= 7);
    buf_free(&text);
    return 0;
}
