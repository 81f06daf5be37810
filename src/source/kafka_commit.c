#include "source/kafka_commit.h"

#include <inttypes.h>

#include "base/mem.h"

/* Leaves a clock room to count on. */
#define MOST (INT64_MAX / 4 * 3)

void kafka_commit_format(const struct source_commit *commit, struct buf *out)
{
    const struct ranges *held = &commit->held.offsets;
    buf_printf(out, "escrow1 clock=%" PRId64 " owner=%" PRIx64, commit->clock, commit->owner);
    if (held->count)
        buf_printf(out, " held_clock=%" PRId64 " held=", commit->held.clock);
    for (size_t i = 0; i < held->count; i++)
        buf_printf(out, "%s%" PRId64 "+%" PRId64, i ? "," : "",
                   held->items[i].from - (i ? held->items[i - 1].to : 0),
                   held->items[i].to - held->items[i].from);
}

static char *value_of(char *text, const char *word)
{
    char *found = strstr(text, word);
    return found ? found + strlen(word) : text + strlen(text);
}

/* Passes the number at *at. -1 unless it is one from 0 to `most`. */
static int64_t take_number(char **at, int64_t most)
{
    const char *start = *at;
    long long value = strtoll(start, at, 10);
    return *at > start && value >= 0 && value <= most ? value : -1;
}

static void parse_held(char *text, struct source_commit *commit)
{
    char *at = value_of(text, " held_clock=");
    commit->held.clock = take_number(&at, commit->clock);
    if (commit->held.clock < 0)
        commit->held.clock = 0;
    at = value_of(text, " held=");
    for (int64_t end = 0;; at++) {
        int64_t gap = take_number(&at, commit->offset - end);
        if (gap < 0 || *at++ != '+')
            return;
        int64_t length = take_number(&at, commit->offset - end - gap);
        if (length < 0)
            return;
        end += gap + length;
        ranges_add(&commit->held.offsets, (struct range){end - length, end});
        if (*at != ',')
            return;
    }
}

struct source_commit kafka_commit_parse(int64_t offset, str metadata)
{
    struct source_commit commit = {.offset = offset < 0 ? -1 : offset, .clock = -1};
    if (offset < 0 || !str_starts(metadata, STR("escrow1 ")))
        return commit;
    char *text = mem_text(metadata);
    char *clock = value_of(text, " clock=");
    commit.clock = take_number(&clock, MOST);
    commit.owner = strtoull(value_of(text, " owner="), NULL, 16);
    parse_held(text, &commit);
    free(text);
    return commit;
}
