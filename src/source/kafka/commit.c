#include "source/kafka/commit.h"

#include <inttypes.h>

#include "base/mem.h"

/* Leaves room to add to a number. */
#define MOST (INT64_MAX / 2)

void kafka_commit_format(const struct source_commit *commit, struct buf *out)
{
    const struct ranges *held = &commit->held;
    buf_printf(out, "escrow2 at=%" PRId64 " owner=%" PRIx64 " log=%" PRIx64, commit->offset,
               commit->owner, commit->log);
    if (commit->identity)
        buf_printf(out, " flow=%" PRIx64, commit->identity);
    if (commit->anchor.offset >= 0)
        buf_printf(out, " anchor=%" PRId64 ":%" PRIx64, commit->anchor.offset, commit->anchor.hash);
    if (commit->sent_below >= 0)
        buf_printf(out, " stopped=%" PRId64 "+%" PRId64, commit->sent_below, commit->wait_ms);
    if (commit->caught_up_ms)
        buf_printf(out, " caught_up=%" PRId64, commit->caught_up_ms);
    if (commit->thinned_below > commit->offset)
        buf_printf(out, " thinned=%" PRId64, commit->thinned_below);
    if (commit->doubts)
        buf_printf(out, " doubts=%" PRIx32, commit->doubts);
    if (commit->taken_below < commit->offset)
        buf_printf(out, " taken=%" PRId64, commit->taken_below);
    for (size_t i = 0; i < held->count; i++)
        buf_printf(out, "%s%" PRId64 "+%" PRId64,
                   i ? "," : " held=", held->items[i].from - (i ? held->items[i - 1].to : 0),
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

static int64_t number_of(char *text, const char *word)
{
    return take_number(&(char *){value_of(text, word)}, MOST);
}

static uint64_t hex_of(char *text, const char *word)
{
    return strtoull(value_of(text, word), NULL, 16);
}

static void parse_held(char *at, struct source_commit *commit)
{
    for (int64_t end = 0;; at++) {
        int64_t gap = take_number(&at, commit->offset - end);
        if (gap < 0 || *at++ != '+')
            return;
        int64_t length = take_number(&at, commit->offset - end - gap);
        if (length < 0)
            return;
        end += gap + length;
        ranges_add(&commit->held, (struct range){end - length, end});
        if (*at != ',')
            return;
    }
}

static void parse_format_2(char *text, struct source_commit *commit)
{
    char *at = value_of(text, " anchor=");
    int64_t offset = take_number(&at, MOST);
    if (offset >= 0 && *at == ':')
        commit->anchor = (struct anchor){offset, strtoull(at + 1, NULL, 16)};
    at = value_of(text, " stopped=");
    offset = take_number(&at, MOST);
    int64_t wait_ms = offset >= 0 && *at++ == '+' ? take_number(&at, MOST) : -1;
    if (wait_ms >= 0) {
        commit->sent_below = offset;
        commit->wait_ms = wait_ms;
    }
    offset = number_of(text, " taken=");
    commit->taken_below = offset < 0 ? commit->offset : min_i64(offset, commit->offset);
    commit->log = hex_of(text, " log=");
    commit->identity = hex_of(text, " flow=");
    commit->caught_up_ms = max_i64(number_of(text, " caught_up="), 0);
    commit->thinned_below = max_i64(number_of(text, " thinned="), 0);
    commit->doubts = (uint32_t)hex_of(text, " doubts=");
}

struct source_commit kafka_commit_parse(int64_t offset, str metadata)
{
    struct source_commit commit = {
        .offset = offset < 0 ? -1 : offset, .anchor.offset = -1, .sent_below = -1};
    char *text = mem_text(metadata);
    if (offset >= 0 && str_starts(metadata, STR("escrow1 ")))
        commit.author = COMMIT_BY_FORMAT_1;
    /* A mirror translates the offset and copies the rest, which then speaks of another log. */
    if (offset >= 0 && str_starts(metadata, STR("escrow2 ")) && number_of(text, " at=") == offset) {
        commit.author = COMMIT_BY_ESCROW;
        parse_format_2(text, &commit);
    }
    if (commit.author != COMMIT_BY_OTHER) {
        commit.owner = hex_of(text, " owner=");
        parse_held(value_of(text, " held="), &commit);
    }
    free(text);
    return commit;
}
