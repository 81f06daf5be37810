#include "user_agent/sieve.h"

#include <ctype.h>

enum {
    MAX_SETS = 8,
    WORD_BYTES = 16, /* of a longer word, the start is enough */
    PAIRS = 128 * 128
};

struct sieve_word {
    char text[WORD_BYTES]; /* lower-case ASCII, padded with zeros */
    uint32_t pattern;
    uint32_t next; /* the index of the next word with another text */
    uint8_t len, bit;
};

/* A match has one of these words. */
struct set {
    struct escrow_buf words; /* of struct sieve_word */
    size_t shortest;
};

/* A match has a word of each of these. */
struct needs {
    struct set sets[MAX_SETS];
    size_t count;
};

static char fold(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c + 32 : c);
}

static void free_needs(struct needs *needs)
{
    while (needs->count)
        free(needs->sets[--needs->count].words.ptr);
}

static void add_set(struct needs *needs, struct set set)
{
    if (needs->count < MAX_SETS && set.shortest >= 2)
        needs->sets[needs->count++] = set;
    else
        free(set.words.ptr);
}

static void end_word(struct needs *needs, struct sieve_word *word)
{
    struct set set = {.shortest = word->len};
    if (word->len >= 2)
        escrow_buf_add(&set.words, (str){(const char *)word, sizeof *word});
    add_set(needs, set);
    *word = (struct sieve_word){0};
}

static void skip(str *rest, size_t len)
{
    *rest = str_after(*rest, len < rest->len ? len : rest->len);
}

/* Passes a class. Gives the letter of one such as [Bb], or 0. */
static char read_class(str *rest)
{
    const char *at = rest->ptr;
    for (int depth = 0; rest->len;) {
        size_t opener = starts_with(*rest, "[^") ? 2 : starts_with(*rest, "[");
        depth += opener ? 1 : -starts_with(*rest, "]");
        skip(rest, opener ? opener : 1U + starts_with(*rest, "\\"));
        skip(rest, opener && starts_with(*rest, "]"));
        if (!depth)
            break;
    }
    bool is_letter =
        rest->ptr - at == 4 && isalpha((unsigned char)at[1]) && fold(at[1]) == fold(at[2]);
    return (char)(is_letter ? at[1] : 0);
}

/* Passes what is no group. Gives the character if it is a plain one, or 0. */
static char read_atom(str *rest)
{
    if (rest->ptr[0] == '[')
        return read_class(rest);
    bool escaped = rest->ptr[0] == '\\' && rest->len > 1;
    char c = rest->ptr[escaped];
    skip(rest, 1U + escaped);
    bool is_plain = escaped ? !isalnum((unsigned char)c) : !is_one_of(c, ".^$");
    return (char)(is_plain && (unsigned char)c < 128 ? c : 0);
}

enum repeat {
    ONCE,
    AT_LEAST_ONCE,
    MAYBE_NEVER
};

static enum repeat read_quantifiers(str *rest)
{
    enum repeat repeat = ONCE;
    while (rest->len && is_one_of(rest->ptr[0], "*+?{")) {
        size_t len = 1;
        while (rest->ptr[0] == '{' && len < rest->len && is_one_of(rest->ptr[len], ",0123456789"))
            len++;
        len += len > 1 && starts_with(str_after(*rest, len), "}");
        bool needed = rest->ptr[0] == '+' || (len > 1 && is_one_of(rest->ptr[1], "123456789"));
        repeat = needed && repeat == ONCE ? AT_LEAST_ONCE : MAYBE_NEVER;
        skip(rest, len);
        skip(rest, starts_with(*rest, "?") || starts_with(*rest, "+"));
    }
    return repeat;
}

static void read_alternatives(str *rest, struct needs *needs);

/* Passes a group, with its quantifier. */
static void read_group(str *rest, struct needs *needs)
{
    struct needs inner = {0};
    bool plain = !starts_with(*rest, "(?") || starts_with(*rest, "(?:");
    skip(rest, starts_with(*rest, "(?:") ? 3 : 1);
    read_alternatives(rest, &inner);
    skip(rest, 1);
    if (read_quantifiers(rest) == MAYBE_NEVER || !plain)
        free_needs(&inner);
    for (size_t i = 0; i < inner.count; i++)
        add_set(needs, inner.sets[i]);
}

static void read_sequence(str *rest, struct needs *needs)
{
    struct sieve_word word = {0};
    while (rest->len && !is_one_of(rest->ptr[0], "|)")) {
        if (rest->ptr[0] == '(') {
            end_word(needs, &word);
            read_group(rest, needs);
            continue;
        }
        char c = read_atom(rest);
        enum repeat repeat = read_quantifiers(rest);
        if (c && repeat != MAYBE_NEVER && word.len < WORD_BYTES)
            word.text[word.len++] = fold(c);
        if (!c || repeat != ONCE)
            end_word(needs, &word);
    }
    end_word(needs, &word);
}

/* Several alternatives need one set between them: the best of each. */
static void read_alternatives(str *rest, struct needs *needs)
{
    read_sequence(rest, needs);
    if (!starts_with(*rest, "|"))
        return;
    struct set either = {.shortest = SIZE_MAX};
    for (;; read_sequence(rest, needs)) {
        struct set best = {0};
        for (size_t i = 0; i < needs->count; i++)
            best = needs->sets[i].shortest > best.shortest ? needs->sets[i] : best;
        escrow_buf_add(&either.words, escrow_buf_str(&best.words));
        either.shortest = best.shortest < either.shortest ? best.shortest : either.shortest;
        free_needs(needs);
        if (!starts_with(*rest, "|"))
            break;
        skip(rest, 1);
    }
    add_set(needs, either);
}

/* Whether its text means what it seems to: no escape spans letters, and no flag but (?i) is set. */
static bool is_simple(str pattern)
{
    for (size_t i = 0; i + 1 < pattern.len; i++) {
        str rest = str_after(pattern, i);
        if (rest.ptr[0] == '\\' && is_one_of(pattern.ptr[++i], "QcxukpP0123456789"))
            return false;
        if (starts_with(rest, "(?") && rest.len > 2 && !is_one_of(rest.ptr[2], ":=!<>") &&
            !starts_with(rest, "(?i)"))
            return false;
    }
    return true;
}

void sieve_add(struct sieve *sieve, str pattern)
{
    struct needs needs = {0};
    if (is_simple(pattern))
        read_alternatives(&pattern, &needs);
    for (size_t i = 0; i < needs.count; i++) {
        const struct escrow_buf *words = &needs.sets[i].words;
        for (size_t at = 0; at < words->len; at += sizeof *sieve->words) {
            sieve->words = filter_grow(sieve->words, sieve->word_count, sizeof *sieve->words);
            struct sieve_word *word = &sieve->words[sieve->word_count++];
            memcpy(word, words->ptr + at, sizeof *word);
            word->pattern = (uint32_t)sieve->count;
            word->bit = (uint8_t)(1U << i);
        }
    }
    sieve->needs = filter_grow(sieve->needs, sieve->count, 1);
    sieve->needs[sieve->count++] = (uint8_t)((1U << needs.count) - 1);
    free_needs(&needs);
}

static int by_text(const void *a, const void *b)
{
    return memcmp(a, b, WORD_BYTES);
}

static size_t pair_of(const char *text)
{
    return (size_t)(fold(text[0]) & 127) * 128 + (size_t)(fold(text[1]) & 127);
}

void sieve_finish(struct sieve *sieve)
{
    struct sieve_word *words = sieve->words;
    uint32_t count = (uint32_t)sieve->word_count;
    if (count)
        qsort(words, count, sizeof *words, by_text);
    sieve->starts = filter_grow(NULL, 0, (PAIRS + 1) * sizeof *sieve->starts);
    for (uint32_t i = count; i--;) {
        words[i].next =
            i + 1 < count && !by_text(&words[i], &words[i + 1]) ? words[i + 1].next : i + 1;
        sieve->starts[pair_of(words[i].text) + 1]++;
    }
    for (size_t pair = 0; pair < PAIRS; pair++)
        sieve->starts[pair + 1] += sieve->starts[pair];
}

static bool is_at(const struct sieve_word *word, str text)
{
    size_t i = 2;
    while (i < word->len && i < text.len && word->text[i] == fold(text.ptr[i]))
        i++;
    return i == word->len;
}

void sieve_run(const struct sieve *sieve, str text, uint8_t *lacking_out)
{
    const struct sieve_word *words = sieve->words;
    memcpy(lacking_out, sieve->needs, sieve->count);
    for (; text.len >= 2; text = str_after(text, 1)) {
        const uint32_t *bounds = &sieve->starts[pair_of(text.ptr)];
        for (uint32_t i = bounds[0]; i < bounds[1]; i = words[i].next)
            for (uint32_t same = is_at(&words[i], text) ? i : words[i].next; same < words[i].next;
                 same++)
                lacking_out[words[same].pattern] &= (uint8_t)~words[same].bit;
    }
}

void sieve_free(struct sieve *sieve)
{
    free(sieve->needs);
    free(sieve->words);
    free(sieve->starts);
}
