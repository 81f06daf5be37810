#include "common/regex.h"

#include <time.h>

enum {
    MAX_STEPS = 50000000, /* for one subject */
    FEWEST_STEPS = 16,
    SCAN_BYTES = 1 << 26, /* between two looks at the clock */
    MAX_CPU_MS = 1000,
    STACK_BYTES = 16 << 20
};

static int explain(int code, const char *what, struct escrow_err *err)
{
    PCRE2_UCHAR message[256];
    pcre2_get_error_message(code, message, sizeof message);
    return escrow_fail(err, "%s: %s", what, (const char *)message);
}

static int compile(struct regex *regex, struct translation *translation, struct escrow_err *err)
{
    if (translation_run(translation, err) < 0)
        return -1;
    bool ascii = translation->for_ascii;
    uint32_t options = PCRE2_DUPNAMES | PCRE2_USE_OFFSET_LIMIT | (ascii ? 0 : PCRE2_UTF);
    if (translation->dialect == DIALECT_ONIGURUMA)
        options |= PCRE2_MULTILINE | (ascii ? 0 : PCRE2_UCP);
    int code;
    PCRE2_SIZE offset;
    pcre2_code **compiled = &regex->codes[ascii ? REGEX_ASCII : REGEX_UNICODE];
    *compiled = pcre2_compile((PCRE2_SPTR)translation->pattern.ptr, translation->pattern.len,
                              options, &code, &offset, NULL);
    return *compiled ? 0 : explain(code, "invalid regular expression", err);
}

static str literal_of(str pattern)
{
    static const char special[] = "\\^$.|?*+()[]{}";
    if (pattern.len == 2 && pattern.ptr[0] == '\\' && is_one_of(pattern.ptr[1], special))
        return rest_of(pattern, 1);
    for (size_t i = 0; i < pattern.len; i++)
        if (is_one_of(pattern.ptr[i], special))
            return ESCROW_NONE;
    return pattern;
}

int regex_open(struct regex *regex, str pattern, enum dialect dialect, struct escrow_err *err)
{
    struct translation unicode = {.source = pattern, .dialect = dialect}, ascii = unicode;
    ascii.for_ascii = true;
    bool valid = compile(regex, &unicode, err) == 0 && compile(regex, &ascii, err) == 0;
    regex->names = ascii.names;
    regex->name_count = ascii.name_count;
    ascii.names = NULL;
    translation_free(&unicode);
    translation_free(&ascii);
    if (!valid)
        return -1;
    regex->literal = literal_of(pattern);
    pcre2_pattern_info(regex->codes[REGEX_ASCII], PCRE2_INFO_CAPTURECOUNT, &regex->group_count);
    regex->match = pcre2_match_data_create(regex->group_count + 1, NULL);
    regex->context = pcre2_match_context_create(NULL);
    if (!regex->match || !regex->context)
        abort();
    regex->bounds = pcre2_get_ovector_pointer(regex->match);
    pcre2_set_heap_limit(regex->context, STACK_BYTES / 1024);
    return 0;
}

void regex_free(struct regex *regex)
{
    for (int form = 0; form < REGEX_FORMS; form++)
        pcre2_code_free(regex->codes[form]);
    free(regex->names);
    pcre2_match_data_free(regex->match);
    pcre2_match_context_free(regex->context);
    pcre2_jit_stack_free(regex->stack);
}

static bool is_ascii(str text)
{
    uint64_t bits = 0, word;
    size_t i = 0;
    for (; i + sizeof word <= text.len; i += sizeof word) {
        memcpy(&word, text.ptr + i, sizeof word);
        bits |= word;
    }
    for (; i < text.len; i++)
        bits |= (unsigned char)text.ptr[i];
    return !(bits & UINT64_C(0x8080808080808080));
}

void regex_start(struct regex *regex, str subject)
{
    regex->subject = subject;
    regex->next = 0;
    regex->steps_left = MAX_STEPS;
    if (regex->literal.len)
        return;
    regex->form = is_ascii(subject) ? REGEX_ASCII : REGEX_UNICODE;
    if (!regex->used[regex->form]) /* where it cannot compile, PCRE2 interprets */
        pcre2_jit_compile(regex->codes[regex->form], PCRE2_JIT_COMPLETE);
    regex->used[regex->form] = true;
}

/* PCRE2 allows `steps` at each place where a match may start. */
static int attempt(struct regex *regex, size_t first, size_t last, int64_t steps)
{
    pcre2_set_match_limit(regex->context, (uint32_t)steps);
    pcre2_set_offset_limit(regex->context, last < regex->subject.len ? last : PCRE2_UNSET);
    int code =
        pcre2_match(regex->codes[regex->form], (PCRE2_SPTR)regex->subject.ptr, regex->subject.len,
                    first, PCRE2_NO_UTF_CHECK, regex->match, regex->context);
    if (code >= 0 && regex->bounds[0] > last) /* the JIT passes a limit inside a character */
        return PCRE2_ERROR_NOMATCH;
    if (code != PCRE2_ERROR_JIT_STACKLIMIT || regex->stack)
        return code;
    if (!(regex->stack = pcre2_jit_stack_create(32768, STACK_BYTES, NULL)))
        abort();
    pcre2_jit_stack_assign(regex->context, NULL, regex->stack);
    return attempt(regex, first, last, steps);
}

/* When some place needs more than an equal share: each in turn, paying for the steps it needs. */
static int attempt_each(struct regex *regex, size_t first, size_t last)
{
    int code = PCRE2_ERROR_NOMATCH;
    for (size_t at = first; at <= last && code == PCRE2_ERROR_NOMATCH;
         at = regex_next_character(regex->subject, at)) {
        code = PCRE2_ERROR_MATCHLIMIT;
        for (int64_t steps = FEWEST_STEPS; code == PCRE2_ERROR_MATCHLIMIT; steps *= 2) {
            if ((regex->steps_left -= steps) < 0)
                return code;
            code = attempt(regex, at, at, steps);
        }
    }
    return code;
}

static int search_literal(struct regex *regex, size_t first, size_t last)
{
    str rest = rest_of(regex->subject, first), literal = regex->literal;
    const char *found = literal.len == 1 ? memchr(rest.ptr, literal.ptr[0], rest.len)
                                         : memmem(rest.ptr, rest.len, literal.ptr, literal.len);
    if (!found || found > regex->subject.ptr + last)
        return 0;
    regex->bounds[0] = (size_t)(found - regex->subject.ptr);
    regex->bounds[1] = regex->bounds[0] + literal.len;
    return 1;
}

static int64_t cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/*
 * Passing over characters takes no steps, yet from each place of a long text it can take minutes.
 * So such a text is searched a stretch of places at a time, against the clock.
 */
static int search_pattern(struct regex *regex, size_t first, size_t last)
{
    int64_t share = MAX_STEPS / 2 / (uint32_t)(last - first + 1) + 1, deadline = 0;
    size_t stretch = SCAN_BYTES / (uint32_t)(regex->subject.len + 1);
    for (;;) {
        size_t stop = last - first > stretch ? first + stretch : last;
        int code = attempt(regex, first, stop, share);
        if (code == PCRE2_ERROR_MATCHLIMIT)
            code = attempt_each(regex, first, stop);
        first = regex_next_character(regex->subject, stop);
        if (code != PCRE2_ERROR_NOMATCH || first > last)
            return code;
        if (!deadline)
            deadline = cpu_ms() + MAX_CPU_MS;
        else if (cpu_ms() > deadline)
            return PCRE2_ERROR_MATCHLIMIT;
    }
}

int regex_search(struct regex *regex, size_t first, size_t last, struct escrow_err *err)
{
    if (first > last)
        return 0;
    if (regex->literal.len)
        return search_literal(regex, first, last);
    int code = search_pattern(regex, first, last);
    if (code == PCRE2_ERROR_NOMATCH)
        return 0;
    return code < 0 ? explain(code, "the regular expression is too costly for this text", err) : 1;
}

int regex_find(struct regex *regex, struct escrow_err *err)
{
    int found = regex_search(regex, regex->next, regex->subject.len, err);
    if (found > 0)
        regex->next = regex->bounds[0] == regex->bounds[1]
                          ? regex_next_character(regex->subject, regex->bounds[1])
                          : regex->bounds[1];
    return found;
}

static void add_part(struct parts *parts, str part)
{
    if (parts->count == parts->room)
        parts->items = filter_grow(parts->items, parts->room++, sizeof part);
    parts->items[parts->count++] = part;
}

int regex_split(struct regex *regex, str text, int limit, struct parts *parts_out,
                struct escrow_err *err)
{
    regex_start(regex, text);
    parts_out->count = 0;
    const char *start = text.ptr;
    int found = 0;
    while ((limit <= 0 || parts_out->count + 1 < (size_t)limit) &&
           (found = regex_find(regex, err)) > 0) {
        if (regex->bounds[1] == 0)
            continue; /* an empty match at the start splits nothing off */
        add_part(parts_out, slice(start, text.ptr + regex->bounds[0]));
        start = text.ptr + regex->bounds[1];
    }
    add_part(parts_out, slice(start, text.ptr + text.len));
    while (!limit && text.len && parts_out->count && !parts_out->items[parts_out->count - 1].len)
        parts_out->count--;
    return found < 0 ? -1 : 0;
}
