#include "source/kafka_commit.h"

#include <inttypes.h>

#include "base/mem.h"

void kafka_commit_format(const struct source_commit *commit, struct buf *out)
{
    buf_printf(out, "escrow1 clock=%" PRId64 " owner=%" PRIx64, commit->clock, commit->owner);
}

struct source_commit kafka_commit_parse(int64_t offset, str metadata)
{
    struct source_commit commit = {.offset = offset < 0 ? -1 : offset, .clock = -1};
    if (offset < 0 || !str_starts(metadata, STR("escrow1 ")))
        return commit;
    char *text = mem_text(metadata);
    const char *clock = strstr(text, " clock=");
    const char *owner = strstr(text, " owner=");
    long long value = clock ? strtoll(clock + strlen(" clock="), NULL, 10) : -1;
    if (value >= 0 && value < INT64_MAX / 4 * 3)
        commit.clock = value;
    if (owner)
        commit.owner = strtoull(owner + strlen(" owner="), NULL, 16);
    free(text);
    return commit;
}
