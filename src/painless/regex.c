/* Pattern and Matcher, run by PCRE2. Every pattern is a literal, so all are compiled at the start.
 */
#include <ctype.h>

#include "base/dialect.h"
#include "base/err.h"
#include "base/searcher.h"
#include "painless/method.h"

enum anchoring {
    ANYWHERE,
    WHOLE, /* has a code of its own, as compiled code takes no anchoring from its caller */
    AT_START
};

struct pattern {
    str source;
    pcre2_code *codes[2];
    bool tried[2]; /* to compile it to machine code */
    pcre2_match_data *match;
    uint32_t groups;
};

struct matcher {
    struct pattern *pattern;
    struct value subject;
    size_t next; /* where find() goes on; past the end when it is done */
    bool matched;
    size_t bounds[];
};

/* ---- Compiling ---- */

static int read_flags(str flags, uint32_t *options, struct escrow_err *err)
{
    static const char letters[] = "imsxUul";
    static const uint32_t bits[] = {PCRE2_CASELESS, PCRE2_MULTILINE, PCRE2_DOTALL, 0, PCRE2_UCP, 0,
                                    PCRE2_LITERAL};
    for (size_t i = 0; i < flags.len; i++) {
        const char *found = strchr(letters, flags.ptr[i]);
        if (!found)
            return err_set(err, "escrow lacks the flag %c of regular expressions", flags.ptr[i]);
        *options |= bits[found - letters];
    }
    if (*options & PCRE2_LITERAL)
        *options &= PCRE2_LITERAL | PCRE2_CASELESS | PCRE2_UTF;
    return 0;
}

static void free_pattern(void *object)
{
    struct pattern *pattern = object;
    pcre2_code_free(pattern->codes[ANYWHERE]);
    pcre2_code_free(pattern->codes[WHOLE]);
    pcre2_match_data_free(pattern->match);
}

static int compile(struct pattern *pattern, str text, uint32_t options, struct escrow_err *err)
{
    for (int form = ANYWHERE; form <= WHOLE; form++) {
        int code;
        PCRE2_SIZE offset;
        PCRE2_UCHAR message[256];
        pattern->codes[form] =
            pcre2_compile((PCRE2_SPTR)text.ptr, text.len,
                          options | PCRE2_USE_OFFSET_LIMIT |
                              (form == WHOLE ? PCRE2_ANCHORED | PCRE2_ENDANCHORED : 0),
                          &code, &offset, NULL);
        if (pattern->codes[form])
            continue;
        pcre2_get_error_message(code, message, sizeof message);
        return err_set(err, "invalid regular expression: %s", (const char *)message);
    }
    pcre2_pattern_info(pattern->codes[ANYWHERE], PCRE2_INFO_CAPTURECOUNT, &pattern->groups);
    if (!(pattern->match = pcre2_match_data_create(pattern->groups + 1, NULL)))
        abort();
    return 0;
}

struct value pl_pattern_new(struct pl_lasting *lasting, str source, str flags,
                            struct escrow_err *err)
{
    struct pattern *pattern = arena_add(&lasting->tree.arena, sizeof *pattern);
    struct translation work = {source, DIALECT_JAVA,
                               .extended = memchr(flags.ptr, 'x', flags.len) != NULL};
    uint32_t options = PCRE2_UTF | PCRE2_NEVER_BACKSLASH_C;
    *pattern = (struct pattern){.source = source};
    pl_keep(lasting, free_pattern, pattern);
    bool valid = read_flags(flags, &options, err) == 0 &&
                 (options & PCRE2_LITERAL || translation_run(&work, err) == 0) &&
                 compile(pattern, options & PCRE2_LITERAL ? source : escrow_buf_str(&work.pattern),
                         options, err) == 0;
    translation_free(&work);
    return valid ? pl_object(PL_PATTERN, pattern) : PL_NULL_VALUE;
}

str pl_pattern_source(struct value pattern)
{
    return ((struct pattern *)pattern.object)->source;
}

/* ---- Searching ---- */

static void free_searcher(void *searcher)
{
    searcher_free(searcher);
}

/* A program's patterns share it, and a run's searches share its budget. */
static struct searcher *searcher_of(struct pl_run *run)
{
    struct pl_lasting *lasting = run->lasting;
    if (!lasting->searcher) {
        searcher_init(lasting->searcher = arena_add(&lasting->tree.arena, sizeof(struct searcher)));
        pl_keep(lasting, free_searcher, lasting->searcher);
    }
    if (!run->has_searched)
        searcher_renew_budget(lasting->searcher);
    run->has_searched = true;
    return lasting->searcher;
}

static bool search(struct pl_run *run, struct pattern *pattern, struct value subject, size_t from,
                   enum anchoring anchoring)
{
    int form = anchoring == WHOLE;
    if (!pattern->tried[form]) /* where it cannot compile, PCRE2 interprets */
        pcre2_jit_compile(pattern->codes[form], PCRE2_JIT_COMPLETE);
    pattern->tried[form] = true;
    int code =
        searcher_find(searcher_of(run),
                      &(struct search){pattern->codes[form], pattern->match, value_text(subject),
                                       from, anchoring == ANYWHERE ? subject.len : from});
    if (code < 0 && code != PCRE2_ERROR_NOMATCH)
        pl_throw(run, PL_ERROR, "the regular expression is too costly for this text");
    const size_t *bounds = pcre2_get_ovector_pointer(pattern->match);
    pl_spend(run, PL_SLOW_STEPS / 10 + ((code < 0 ? subject.len : bounds[1]) - from) / 2);
    return code >= 0;
}

bool pl_pattern_test(struct pl_run *run, struct value pattern, struct value string, bool whole)
{
    return search(run, pattern.object, string, 0, whole ? WHOLE : ANYWHERE);
}

static struct matcher *matcher_of(struct pl_run *run, struct value pattern, struct value subject)
{
    struct pattern *compiled = pattern.object;
    struct matcher *matcher =
        pl_alloc(run, sizeof *matcher + 2 * sizeof *matcher->bounds * (compiled->groups + 1));
    matcher->pattern = compiled;
    matcher->subject = pl_chars(run, subject);
    return matcher;
}

static bool advance(struct pl_run *run, struct matcher *matcher, enum anchoring anchoring)
{
    struct value subject = matcher->subject;
    size_t from = anchoring == ANYWHERE ? matcher->next : 0, *bounds = matcher->bounds;
    matcher->matched =
        from <= subject.len && search(run, matcher->pattern, subject, from, anchoring);
    if (!matcher->matched)
        return false;
    memcpy(bounds, pcre2_get_ovector_pointer(matcher->pattern->match),
           2 * sizeof *bounds * (matcher->pattern->groups + 1));
    matcher->next =
        bounds[0] == bounds[1] ? str_next_character(value_text(subject), bounds[1]) : bounds[1];
    return true;
}

static const size_t *bounds_of(struct pl_run *run, const struct matcher *matcher, int64_t group)
{
    if (!matcher->matched)
        pl_throw(run, PL_ILLEGAL_STATE, "No match found");
    if (group < 0 || group > matcher->pattern->groups)
        pl_throw(run, PL_OUT_OF_BOUNDS, "No group %d", (int)group);
    return matcher->bounds + 2 * group;
}

static struct value group_of(struct pl_run *run, const struct matcher *matcher, int64_t group)
{
    const size_t *bounds = bounds_of(run, matcher, group);
    return bounds[0] == PCRE2_UNSET ? PL_NULL_VALUE
                                    : pl_slice(matcher->subject, bounds[0], bounds[1]);
}

static int64_t group_named(struct pl_run *run, const struct matcher *matcher, str name)
{
    char *terminated = memcpy(pl_alloc(run, name.len + 1), name.ptr, name.len);
    bounds_of(run, matcher, 0);
    int group =
        pcre2_substring_number_from_name(matcher->pattern->codes[ANYWHERE], (PCRE2_SPTR)terminated);
    if (group < 0)
        pl_throw(run, PL_ILLEGAL_ARGUMENT, "No group with name <%s>", terminated);
    return group;
}

NATIVE(new_matcher)
{
    return pl_object(PL_MATCHER, matcher_of(run, args[0], args[1]));
}

NATIVE(reset)
{
    struct matcher *matcher = args[0].object;
    matcher->next = 0;
    matcher->matched = false;
    return args[0];
}

NATIVE(find)
{
    struct matcher *matcher = args[0].object;
    if (count > 1 && (args[1].integer < 0 || args[1].integer > pl_length(run, matcher->subject)))
        pl_throw(run, PL_OUT_OF_BOUNDS, "Illegal start index");
    if (count > 1)
        matcher->next = pl_offset_of(run, matcher->subject, (uint32_t)args[1].integer);
    return pl_bool(advance(run, matcher, variant));
}

NATIVE(group)
{
    return group_of(run, args[0].object,
                    count == 1 ? 0
                    : args[1].type == VALUE_STRING
                        ? group_named(run, args[0].object, value_text(args[1]))
                        : args[1].integer);
}

NATIVE(group_count)
{
    return pl_int(((struct matcher *)args[0].object)->pattern->groups);
}

/* The variant is 0 for the start and 1 for the end. */
NATIVE(bound)
{
    const struct matcher *matcher = args[0].object;
    size_t offset = bounds_of(run, matcher, count > 1 ? args[1].integer : 0)[variant];
    return pl_int(offset == PCRE2_UNSET ? -1 : (int64_t)pl_index_of(run, matcher->subject, offset));
}

NATIVE(pattern_of)
{
    return args[0].len == PL_PATTERN
               ? pl_string(pl_pattern_source(args[0]))
               : pl_object(PL_PATTERN, ((struct matcher *)args[0].object)->pattern);
}

/* ---- Replacing and splitting ---- */

/* After a dollar sign. A number takes as many digits as still name a group. */
static int64_t take_group(struct pl_run *run, const struct matcher *matcher, str *rest)
{
    if (str_starts(*rest, STR("{")) && memchr(rest->ptr, '}', rest->len))
        return group_named(run, matcher, str_after(str_cut(rest, '}'), 1));
    if (!rest->len || !isdigit((unsigned char)rest->ptr[0]))
        pl_throw(run, PL_ILLEGAL_ARGUMENT, "Illegal group reference%s",
                 rest->len ? "" : ": group index is missing");
    int64_t group = 0;
    do {
        group = 10 * group + (rest->ptr[0] - '0');
        *rest = str_after(*rest, 1);
    } while (rest->len && isdigit((unsigned char)rest->ptr[0]) &&
             10 * group + (rest->ptr[0] - '0') <= matcher->pattern->groups);
    return group;
}

static void add_replacement(struct pl_run *run, struct pl_text *text, const struct matcher *matcher,
                            str rest)
{
    pl_spend(run, rest.len);
    while (rest.len) {
        uint32_t code = pl_take_code(&rest);
        if (code == '\\' && !rest.len)
            pl_throw(run, PL_ILLEGAL_ARGUMENT, "character to be escaped is missing");
        if (code == '$')
            pl_text_add(run, text,
                        value_text(group_of(run, matcher, take_group(run, matcher, &rest))));
        else
            pl_text_add_code(run, text, code == '\\' ? pl_take_code(&rest) : code);
    }
}

/* `with` is a text with $1 and the like in it, or a function of the matcher. */
static struct value replace_matches(struct pl_run *run, struct matcher *matcher, struct value with,
                                    bool all)
{
    struct value subject = matcher->subject;
    struct pl_text text = {0};
    size_t copied = 0;
    for (matcher->next = 0; advance(run, matcher, ANYWHERE);) {
        if (matcher->bounds[0] < copied)
            pl_throw(run, PL_ILLEGAL_STATE, "the function has moved the matcher");
        pl_text_add(run, &text, value_text(pl_slice(subject, copied, matcher->bounds[0])));
        copied = matcher->bounds[1];
        if (with.type == VALUE_STRING) {
            add_replacement(run, &text, matcher, value_text(with));
        } else {
            struct value result = pl_call1(run, with, pl_object(PL_MATCHER, matcher));
            pl_text_add_value(run, &text, pl_cast(run, pl_not_null(run, result), PL_STRING, false));
        }
        if (!all)
            break;
    }
    pl_text_add(run, &text, str_after(value_text(subject), copied));
    return pl_text_value(&text);
}

/* With the variant, every match, in this and the next. */
NATIVE(replace)
{
    return replace_matches(run, args[0].object, args[1], variant);
}

NATIVE(replace_by_function)
{
    return replace_matches(run, matcher_of(run, args[1], args[0]), args[2], variant);
}

/* With the variant, as a stream. */
NATIVE(split)
{
    struct matcher *matcher = matcher_of(run, args[0], args[1]);
    struct node *parts = pl_array_new(run, PL_STRING, 0);
    int64_t limit = count > 2 ? args[2].integer : 0;
    size_t start = 0;
    while ((limit <= 0 || parts->count + 1 < limit) && advance(run, matcher, ANYWHERE)) {
        if (matcher->bounds[1]) /* an empty match at the start splits nothing off */
            pl_list_add(run, parts, pl_slice(matcher->subject, start, matcher->bounds[0]));
        start = matcher->bounds[1];
    }
    pl_list_add(run, parts, pl_slice(matcher->subject, start, matcher->subject.len));
    while (!limit && start && parts->count && !parts->items[parts->count - 1].value.len)
        node_cut(parts, parts->count - 1);
    return variant ? pl_stream_of(run, value_node(parts), PL_STREAM) : value_node(parts);
}

NATIVE(quote_replacement)
{
    struct pl_text text = {0};
    pl_spend(run, args[0].len);
    for (size_t i = 0; i < args[0].len; i++) {
        if (args[0].text[i] == '\\' || args[0].text[i] == '$')
            pl_text_add(run, &text, STR("\\"));
        pl_text_add(run, &text, (str){args[0].text + i, 1});
    }
    return pl_text_value(&text);
}

const struct pl_method pl_regex_methods[] = {
    OWNER(PL_PATTERN),
    ROW("Matcher matcher(CharSequence)", new_matcher),
    ROW("String pattern()", pattern_of),
    ROW_OF("String[] split(CharSequence)", split, false),
    ROW_OF("String[] split(CharSequence, int)", split, false),
    ROW_OF("Stream splitAsStream(CharSequence)", split, true),

    OWNER(PL_MATCHER),
    ROW_OF("int end()", bound, 1),
    ROW_OF("int end(int)", bound, 1),
    ROW_OF("boolean find()", find, ANYWHERE),
    ROW_OF("boolean find(int)", find, ANYWHERE),
    ROW("String group()", group),
    ROW("String group(int)", group),
    ROW("int groupCount()", group_count),
    ROW_OF("boolean lookingAt()", find, AT_START),
    ROW_OF("boolean matches()", find, WHOLE),
    ROW("String namedGroup(String)", group),
    ROW("Pattern pattern()", pattern_of),
    ROW("static String quoteReplacement(String)", quote_replacement),
    ROW_OF("String replaceAll(String)", replace, true),
    ROW_OF("String replaceFirst(String)", replace, false),
    ROW("Matcher reset()", reset),
    ROW_OF("int start()", bound, 0),
    ROW_OF("int start(int)", bound, 0),

    OWNER(PL_CHAR_SEQUENCE),
    ROW_OF("String replaceAll(Pattern, Function)", replace_by_function, true),
    ROW_OF("String replaceFirst(Pattern, Function)", replace_by_function, false),
    LAST_ROW,
};
