#include "common/regex.h"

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
        return str_after(pattern, 1);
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
    if (!regex->match)
        abort();
    regex->bounds = pcre2_get_ovector_pointer(regex->match);
    searcher_init(&regex->searcher);
    return 0;
}

void regex_free(struct regex *regex)
{
    for (int form = 0; form < REGEX_FORMS; form++)
        pcre2_code_free(regex->codes[form]);
    free(regex->names);
    pcre2_match_data_free(regex->match);
    searcher_free(&regex->searcher);
}

void regex_start(struct regex *regex, str subject)
{
    regex->subject = subject;
    regex->next = 0;
    searcher_renew_budget(&regex->searcher);
    if (regex->literal.len)
        return;
    regex->form = str_is_ascii(subject) ? REGEX_ASCII : REGEX_UNICODE;
    if (!regex->used[regex->form]) /* where it cannot compile, PCRE2 interprets */
        pcre2_jit_compile(regex->codes[regex->form], PCRE2_JIT_COMPLETE);
    regex->used[regex->form] = true;
}

static int search_literal(struct regex *regex, size_t first, size_t last)
{
    str rest = str_after(regex->subject, first), literal = regex->literal;
    const char *found = literal.len == 1 ? memchr(rest.ptr, literal.ptr[0], rest.len)
                                         : memmem(rest.ptr, rest.len, literal.ptr, literal.len);
    if (!found || found > regex->subject.ptr + last)
        return 0;
    regex->bounds[0] = (size_t)(found - regex->subject.ptr);
    regex->bounds[1] = regex->bounds[0] + literal.len;
    return 1;
}

int regex_search(struct regex *regex, size_t first, size_t last, struct escrow_err *err)
{
    if (first > last)
        return 0;
    if (regex->literal.len)
        return search_literal(regex, first, last);
    int code =
        searcher_find(&regex->searcher, &(struct search){regex->codes[regex->form], regex->match,
                                                         regex->subject, first, last});
    if (code == PCRE2_ERROR_NOMATCH)
        return 0;
    return code < 0 ? explain(code, "the regular expression is too costly for this text", err) : 1;
}

int regex_find(struct regex *regex, struct escrow_err *err)
{
    int found = regex_search(regex, regex->next, regex->subject.len, err);
    if (found > 0)
        regex->next = regex->bounds[0] == regex->bounds[1]
                          ? str_next_character(regex->subject, regex->bounds[1])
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
