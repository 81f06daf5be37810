#include "source/joiner.h"

#include "base/err.h"
#include "base/mem.h"
#include "base/searcher.h"

enum {
    MOST_BYTES = 10 << 20
};

struct joiner {
    const struct conf_multiline *conf;
    pcre2_code *code;
    pcre2_match_data *match;
    struct searcher searcher;
};

struct joiner *joiner_new(const struct conf_multiline *conf, struct escrow_err *err)
{
    const char *pattern = conf->starts      ? conf->starts
                          : conf->continues ? conf->continues
                                            : conf->ends;
    int fault;
    PCRE2_SIZE at;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
                                     PCRE2_UTF | PCRE2_MATCH_INVALID_UTF | PCRE2_USE_OFFSET_LIMIT,
                                     &fault, &at, NULL);
    if (!code) {
        PCRE2_UCHAR why[128];
        pcre2_get_error_message(fault, why, sizeof why);
        err_format(err, "multiline: the regular expression is wrong at byte %zu: %s", at + 1, why);
        return NULL;
    }
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
    struct joiner *joiner = mem_alloc(sizeof *joiner);
    *joiner =
        (struct joiner){.conf = conf, .code = code, .match = pcre2_match_data_create(1, NULL)};
    searcher_init(&joiner->searcher);
    return joiner;
}

void joiner_free(struct joiner **joiner)
{
    if (!*joiner)
        return;
    pcre2_code_free((*joiner)->code);
    pcre2_match_data_free((*joiner)->match);
    searcher_free(&(*joiner)->searcher);
    free(*joiner);
    *joiner = NULL;
}

static str line_of(const struct record *record)
{
    str line = str_without_bom(record->value);
    line.len -= line.len && line.ptr[line.len - 1] == '\n';
    line.len -= line.len && line.ptr[line.len - 1] == '\r';
    return line;
}

/* A line that is too costly to search does not match. */
static bool matches(struct joiner *joiner, str line)
{
    searcher_renew_budget(&joiner->searcher);
    return searcher_find(&joiner->searcher,
                         &(struct search){joiner->code, joiner->match, line, 0, line.len}) >= 0;
}

static bool is_line(const struct record *record)
{
    return record->value.ptr && !(record->flags & RECORD_TOO_LONG);
}

bool joiner_continues(struct joiner *joiner, const struct joined *joined,
                      const struct record *record)
{
    const struct conf_multiline *conf = joiner->conf;
    struct record first;
    if (!joined->lines || joined->is_ended || !is_line(record) ||
        joined->text.len + record->value.len > MOST_BYTES ||
        (joined->last_ms && record_time(record) - joined->last_ms > conf->timeout_ms))
        return false;
    joined_record(joined, &first);
    return str_equal(first.key, record->key) &&
           (conf->ends || matches(joiner, line_of(record)) == !conf->starts);
}

void joiner_add(struct joiner *joiner, struct joined *joined, const struct record *record)
{
    str line = is_line(record) ? line_of(record) : record->value;
    if (joined->lines++) {
        buf_add_char(&joined->text, '\n');
    } else {
        struct record first = *record;
        first.value.len = joined->first.len = joined->text.len = 0;
        record_pack(&joined->first, &first);
        joined->offset = record->offset;
    }
    buf_add(&joined->text, line);
    joined->last_ms = record_time(record);
    joined->is_ended = !is_line(record) || joined->lines == joiner->conf->max_lines ||
                       (joiner->conf->ends && matches(joiner, line));
}

void joined_record(const struct joined *joined, struct record *record_out)
{
    record_unpack(&(struct unpack){.rest = buf_str(&joined->first)}, record_out);
    if (record_out->value.ptr)
        record_out->value = buf_str(&joined->text);
}

void joined_free(struct joined *joined)
{
    buf_free(&joined->first);
    buf_free(&joined->text);
    joined->lines = 0;
}
