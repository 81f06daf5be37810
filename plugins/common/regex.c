#include "common/regex.h"

#include <ctype.h>

enum {
    MATCH_LIMIT = 10000000,
    STACK_BYTES = 4 << 20
};

/* Java's \p{Alpha} and its kin are ASCII classes. Gives the length that it read, or 0. */
static size_t add_posix_class(str rest, bool in_class, struct escrow_buf *out)
{
    static const char *const names[] = {"Lower", "Upper",  "ASCII", "Alpha", "Digit",
                                        "Alnum", "Punct",  "Graph", "Print", "Blank",
                                        "Cntrl", "XDigit", "Space"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char java[16];
        size_t len = (size_t)snprintf(java, sizeof java, "\\%c{%s}", rest.ptr[1], names[i]);
        if (!starts_with(rest, java))
            continue;
        escrow_buf_add(out, in_class ? ESCROW_STR("[:") : ESCROW_STR("[[:"));
        if (rest.ptr[1] == 'P')
            escrow_buf_add_char(out, '^');
        for (const char *c = names[i]; *c; c++)
            escrow_buf_add_char(out, (char)tolower((unsigned char)*c));
        escrow_buf_add(out, in_class ? ESCROW_STR(":]") : ESCROW_STR(":]]"));
        return len;
    }
    return 0;
}

/* `rest` starts with a backslash and has a byte after it. Gives the length that it read. */
static size_t add_escape(str rest, bool in_class, struct escrow_buf *out)
{
    size_t len = (rest.ptr[1] | 0x20) == 'p' ? add_posix_class(rest, in_class, out) : 0;
    if (len)
        return len;
    if (rest.ptr[1] == 'u' && rest.len >= 6) {
        escrow_buf_add(out, ESCROW_STR("\\x{"));
        escrow_buf_add(out, (str){rest.ptr + 2, 4});
        escrow_buf_add_char(out, '}');
        return 6;
    }
    len = 2;
    if (rest.ptr[1] == 'Q') {
        const char *end = memmem(rest.ptr, rest.len, "\\E", 2);
        len = end ? (size_t)(end - rest.ptr) : rest.len;
    }
    escrow_buf_add(out, (str){rest.ptr, len});
    return len;
}

static int translate(str rest, struct escrow_buf *out, struct escrow_err *err)
{
    bool in_class = false;
    for (size_t len; rest.len; rest = (str){rest.ptr + len, rest.len - len}) {
        if (rest.ptr[0] == '\\' && rest.len > 1) {
            len = add_escape(rest, in_class, out);
            continue;
        }
        if (in_class && (rest.ptr[0] == '[' || starts_with(rest, "&&")))
            return escrow_fail(err, "`[` and `&&` inside a character class are not supported");
        if (starts_with(rest, "(?U"))
            return escrow_fail(err, "the flag (?U) is not supported");
        /* A closing bracket that comes first in its class is a member of it. */
        len = starts_with(rest, "[^]") ? 3 : starts_with(rest, "[]") ? 2 : 1;
        in_class = rest.ptr[0] == '[' || (in_class && rest.ptr[0] != ']');
        escrow_buf_add(out, (str){rest.ptr, len});
    }
    return 0;
}

static int explain(int code, const char *what, struct escrow_err *err)
{
    PCRE2_UCHAR message[256];
    pcre2_get_error_message(code, message, sizeof message);
    return escrow_fail(err, "%s: %s", what, (const char *)message);
}

int regex_open(struct regex *regex, str pattern, struct escrow_err *err)
{
    struct escrow_buf translated = {0};
    escrow_buf_add(&translated, ESCROW_STR("(*ANYCRLF)"));
    int code = 0;
    PCRE2_SIZE offset;
    if (translate(pattern, &translated, err) == 0 &&
        !(regex->code = pcre2_compile((PCRE2_SPTR)translated.ptr, translated.len,
                                      PCRE2_UTF | PCRE2_NEVER_BACKSLASH_C, &code, &offset, NULL)))
        explain(code, "invalid regular expression", err);
    free(translated.ptr);
    if (!regex->code)
        return -1;
    pcre2_jit_compile(regex->code, PCRE2_JIT_COMPLETE); /* where it cannot, PCRE2 interprets */
    regex->match = pcre2_match_data_create_from_pattern(regex->code, NULL);
    regex->context = pcre2_match_context_create(NULL);
    regex->stack = pcre2_jit_stack_create(32768, STACK_BYTES, NULL);
    if (!regex->match || !regex->context)
        abort();
    pcre2_set_match_limit(regex->context, MATCH_LIMIT);
    pcre2_set_heap_limit(regex->context, STACK_BYTES / 1024);
    pcre2_jit_stack_assign(regex->context, NULL, regex->stack);
    return 0;
}

void regex_free(struct regex *regex)
{
    pcre2_code_free(regex->code);
    pcre2_match_data_free(regex->match);
    pcre2_match_context_free(regex->context);
    pcre2_jit_stack_free(regex->stack);
}

void regex_start(struct regex *regex, str subject)
{
    regex->subject = subject;
    regex->next = 0;
}

int regex_find(struct regex *regex, struct escrow_err *err)
{
    str subject = regex->subject;
    if (regex->next > subject.len)
        return 0;
    int code = pcre2_match(regex->code, (PCRE2_SPTR)subject.ptr, subject.len, regex->next,
                           PCRE2_NO_UTF_CHECK, regex->match, regex->context);
    if (code == PCRE2_ERROR_NOMATCH)
        return 0;
    if (code < 0)
        return explain(code, "the regular expression is too costly for this text", err);
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(regex->match);
    regex->next = bounds[1] + (bounds[0] == bounds[1]);
    while (regex->next < subject.len && (subject.ptr[regex->next] & 0xc0) == 0x80)
        regex->next++;
    return 1;
}

str regex_group(const struct regex *regex, size_t number)
{
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(regex->match) + 2 * number;
    if (bounds[0] == PCRE2_UNSET)
        return ESCROW_NONE;
    return slice(regex->subject.ptr + bounds[0], regex->subject.ptr + bounds[1]);
}
