/*
 * A recursive descent over the source. Every literal is written out again, so that nothing gains a
 * meaning that it has only in PCRE2.
 */
#include "base/dialect.h"

#include <ctype.h>
#include <strings.h>
#include <unistr.h>

#include "base/str.h"

enum {
    MAX_DEPTH = 200,
    MAX_STACKED_QUANTIFIERS = 4
};

struct parser {
    struct translation *result;
    struct escrow_buf *out;
    const char *at, *end;
    bool java, extended, quoting;
    bool plain_groups_capture;
    uint32_t groups;
    int depth;
    struct escrow_err *err;
};

/* One character, or a set of them as members of a class. */
struct item {
    uint32_t code;
    char members[80]; /* empty for a character */
    bool negated;
};

static bool starts_with(str text, const char *prefix)
{
    return str_starts(text, str_of(prefix));
}

static bool is_one_of(char c, const char *bytes)
{
    return c && strchr(bytes, c);
}

static void add_text(struct escrow_buf *out, const char *text)
{
    escrow_buf_add(out, str_of(text));
}

/* What has been read since `start`. */
static str since(const struct parser *parser, const char *start)
{
    return (str){start, (size_t)(parser->at - start)};
}

static bool looks_at(const struct parser *parser, const char *text)
{
    return starts_with((str){parser->at, (size_t)(parser->end - parser->at)}, text);
}

static bool take(struct parser *parser, const char *text)
{
    bool found = looks_at(parser, text);
    parser->at += found ? strlen(text) : 0;
    return found;
}

/* The text up to `close`, which is passed; absent if there is none. */
static str take_until(struct parser *parser, char close)
{
    const char *stop = memchr(parser->at, close, (size_t)(parser->end - parser->at));
    if (!stop)
        return ESCROW_NONE;
    str text = {parser->at, (size_t)(stop - parser->at)};
    parser->at = stop + 1;
    return text;
}

static uint32_t take_character(struct parser *parser)
{
    ucs4_t code;
    parser->at += u8_mbtouc(&code, (const uint8_t *)parser->at, (size_t)(parser->end - parser->at));
    return code;
}

/* Gives the number of digits that it read. */
static int take_digits(struct parser *parser, uint32_t base, int most, uint32_t *value_out)
{
    int count = 0;
    for (*value_out = 0; count < most && parser->at < parser->end; count++, parser->at++) {
        unsigned char c = (unsigned char)*parser->at;
        uint32_t digit = isdigit(c) ? c & 15U : isxdigit(c) ? (c | 0x20U) - 'a' + 10 : base;
        if (digit >= base)
            break;
        *value_out = *value_out * base + digit;
    }
    return count;
}

static int refuse(const struct parser *parser, const char *what)
{
    return escrow_fail(parser->err, "invalid regular expression: %s", what);
}

static void add_character(const struct parser *parser, uint32_t code, struct escrow_buf *out)
{
    if (code < 128 && isalnum((int)code)) {
        escrow_buf_add_char(out, (char)code);
        return;
    }
    /* In an ASCII subject, one byte that never occurs stands for all other characters. */
    out->len += (size_t)snprintf(escrow_buf_reserve(out, 16), 16, "\\x{%x}",
                                 parser->result->for_ascii && code > 127 ? 128 : code);
}

static int set_members(struct item *item, const char *members, bool negated)
{
    snprintf(item->members, sizeof item->members, "%s", members);
    item->negated = negated;
    return 0;
}

static bool set_posix_class(struct item *item, str name, bool negated)
{
    static const char *const names[] = {"lower", "upper", "ascii",  "alpha", "digit",
                                        "alnum", "punct", "graph",  "print", "blank",
                                        "cntrl", "space", "xdigit", "word"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (name.len == strlen(names[i]) && strncasecmp(name.ptr, names[i], name.len) == 0) {
            snprintf(item->members, sizeof item->members, "[:%s:]", names[i]);
            item->negated = negated;
            return true;
        }
    return false;
}

/* After \p or \P. */
static int read_property(struct parser *parser, bool negated, struct item *item)
{
    str name = {parser->at, parser->at < parser->end};
    if (take(parser, "{")) {
        negated ^= !parser->java && take(parser, "^");
        name = take_until(parser, '}');
    } else {
        parser->at += name.len;
    }
    if (set_posix_class(item, name, negated))
        return 0;
    if (parser->java && starts_with(name, "Is"))
        name = str_after(name, 2);
    if (!name.len || name.len > 64)
        return refuse(parser, "\\p must name a property, as in \\p{L}");
    snprintf(item->members, sizeof item->members, "\\%c{%.*s}", negated ? 'P' : 'p',
             ESCROW_STR_ARG(name));
    return 0;
}

static int read_hex(struct parser *parser, struct item *item)
{
    if (take(parser, "{"))
        return take_digits(parser, 16, 6, &item->code) && take(parser, "}")
                   ? 0
                   : refuse(parser, "\\x{ needs hexadecimal digits and }");
    if (!take_digits(parser, 16, 2, &item->code))
        return refuse(parser, "\\x needs hexadecimal digits");
    if (!parser->java && item->code > 127)
        return refuse(parser,
                      "a byte above \\x7f is not supported; write its character as \\x{...}");
    return 0;
}

static int read_utf16(struct parser *parser, struct item *item)
{
    uint32_t low;
    if (take_digits(parser, 16, 4, &item->code) != 4)
        return refuse(parser, "\\u needs four hexadecimal digits");
    if (item->code >> 10 != 0xd800 >> 10)
        return 0;
    if (!take(parser, "\\u") || take_digits(parser, 16, 4, &low) != 4 || low >> 10 != 0xdc00 >> 10)
        return refuse(parser, "half of a surrogate pair is not supported");
    item->code = 0x10000 + ((item->code & 0x3ff) << 10) + (low & 0x3ff);
    return 0;
}

/* \d, \s and \w are ASCII in both dialects, but UCP would widen them. */
static int read_shorthand(const struct parser *parser, char letter, struct item *item)
{
    char lower = (char)(letter | 0x20);
    if (!parser->java && lower == 'h')
        return set_members(item, "0-9a-fA-F", letter != lower);
    if (parser->java || parser->result->for_ascii)
        return set_members(item, (const char[]){'\\', letter, '\0'}, false);
    return set_members(item,
                       lower == 'd'   ? "0-9"
                       : lower == 's' ? "\\x{9}-\\x{d}\\x{20}"
                                      : "0-9a-zA-Z_",
                       letter != lower);
}

/* After a backslash, for what may also stand in a class. */
static int read_escape(struct parser *parser, struct item *item)
{
    static const char letters[] = "tnrfaebv", controls[] = "\t\n\r\f\a\033\b\v";
    if (parser->at == parser->end)
        return refuse(parser, "it ends in a backslash");
    char letter = *parser->at;
    if (letter >= '0' && letter <= '7') {
        take_digits(parser, 8, parser->java ? 4 : 3, &item->code);
        return 0;
    }
    item->code = take_character(parser);
    if (is_one_of(letter, parser->java ? "dDsSwWhHvV" : "dDsSwWhH"))
        return read_shorthand(parser, letter, item);
    if (is_one_of(letter, letters))
        item->code = (uint32_t)controls[strchr(letters, letter) - letters];
    else if ((letter | 0x20) == 'p' && (parser->java || looks_at(parser, "{")))
        return read_property(parser, letter == 'P', item);
    else if (letter == 'x')
        return read_hex(parser, item);
    else if (letter == 'u')
        return read_utf16(parser, item);
    else if (letter == 'c' && parser->at < parser->end)
        item->code = parser->java ? take_character(parser) ^ 0x40 : take_character(parser) & 0x1f;
    else if (parser->java ? isalpha((unsigned char)letter) : is_one_of(letter, "CKM"))
        return escrow_fail(parser->err, "invalid regular expression: \\%c is not supported",
                           letter);
    return 0;
}

static int read_item(struct parser *parser, struct item *item)
{
    item->members[0] = '\0';
    item->negated = false;
    if (!parser->quoting && take(parser, "\\"))
        return read_escape(parser, item);
    item->code = take_character(parser);
    return 0;
}

static void add_item(const struct parser *parser, const struct item *item, struct escrow_buf *out)
{
    if (!item->members[0]) {
        add_character(parser, item->code, out);
        return;
    }
    bool bare = strlen(item->members) == 2;
    add_text(out, bare ? "" : item->negated ? "[^" : "[");
    add_text(out, item->members);
    add_text(out, bare ? "" : "]");
}

/* Passes what matches nothing: \Q and \E, comments, and white space after (?x). */
static void skip_blanks(struct parser *parser, bool in_class)
{
    bool extended = parser->extended && (parser->java || !in_class);
    while (parser->at < parser->end) {
        if (parser->java && take(parser, parser->quoting ? "\\E" : "\\Q"))
            parser->quoting = !parser->quoting;
        else if (extended && !parser->quoting && isspace((unsigned char)*parser->at))
            parser->at++;
        else if (extended && !parser->quoting && take(parser, "#"))
            parser->at = take_until(parser, '\n').ptr ? parser->at : parser->end;
        else if (in_class || parser->quoting || !take(parser, "(?#") ||
                 !take_until(parser, ')').ptr)
            return;
    }
}

/* ---- Classes. PCRE2 has neither nesting nor &&, so those become groups and lookaheads. ---- */

struct class
{
    struct escrow_buf members;    /* what fits between one pair of brackets */
    struct escrow_buf others;     /* patterns of one character, each after a | */
    struct escrow_buf lookaheads; /* for what came before each && */
};

static void add_union(struct class *class, struct escrow_buf *out)
{
    add_text(out, class->members.len ? "(?:[" : "(?:(?!)");
    escrow_buf_add(out, escrow_buf_str(&class->members));
    add_text(out, class->members.len ? "]" : "");
    escrow_buf_add(out, escrow_buf_str(&class->others));
    add_text(out, ")");
    class->members.len = class->others.len = 0;
}

static void add_member(const struct parser *parser, struct class *class, const struct item *item)
{
    if (item->negated) {
        add_text(&class->others, "|");
        add_item(parser, item, &class->others);
    } else if (item->members[0]) {
        add_text(&class->members, item->members);
    } else {
        add_character(parser, item->code, &class->members);
    }
}

/* Takes [:alpha:] or [:^alpha:]. */
static bool take_posix_bracket(struct parser *parser, struct item *item)
{
    struct parser ahead = *parser;
    if (parser->java || !take(&ahead, "[:"))
        return false;
    bool negated = take(&ahead, "^");
    if (!set_posix_class(item, take_until(&ahead, ':'), negated) || !take(&ahead, "]"))
        return false;
    *parser = ahead;
    return true;
}

static int read_range(struct parser *parser, struct class *class)
{
    struct item first, last;
    if (read_item(parser, &first) < 0)
        return -1;
    add_member(parser, class, &first);
    if (first.members[0] || parser->quoting || looks_at(parser, "-]") || looks_at(parser, "-[") ||
        parser->end - parser->at < 2 || !take(parser, "-"))
        return 0;
    if (read_item(parser, &last) < 0)
        return -1;
    if (last.members[0])
        return refuse(parser, "a range in a class ends in a set");
    add_text(&class->members, "-");
    add_member(parser, class, &last);
    return 0;
}

static int read_class(struct parser *parser, struct escrow_buf *out);

static int read_nested_class(struct parser *parser, struct class *class)
{
    size_t start = class->others.len;
    add_text(&class->others, "|");
    if (read_class(parser, &class->others) < 0)
        return -1;
    str nested = str_after(escrow_buf_str(&class->others), start + 1);
    if (starts_with(nested, "[") && !starts_with(nested, "[^")) {
        escrow_buf_add(&class->members, (str){nested.ptr + 1, nested.len - 2});
        class->others.len = start;
    }
    return 0;
}

static int read_members(struct parser *parser, struct class *class)
{
    /* A closing bracket that comes first is a member. */
    for (bool first = true;; first = false) {
        struct item item;
        skip_blanks(parser, true);
        if (parser->at == parser->end)
            return refuse(parser, "a [ is never closed");
        bool plain = !parser->quoting;
        if (plain && !first && take(parser, "]"))
            return 0;
        if (plain && take_posix_bracket(parser, &item)) {
            add_member(parser, class, &item);
        } else if (plain && !first && take(parser, "&&")) {
            add_text(&class->lookaheads, "(?=");
            add_union(class, &class->lookaheads);
            add_text(&class->lookaheads, ")");
        } else if ((plain && take(parser, "[") ? read_nested_class(parser, class)
                                               : read_range(parser, class)) < 0) {
            return -1;
        }
    }
}

/* After the opening bracket. */
static int read_class(struct parser *parser, struct escrow_buf *out)
{
    if (++parser->depth > MAX_DEPTH)
        return refuse(parser, "it is nested too deeply");
    struct class class = {0};
    bool negated = take(parser, "^");
    int result = read_members(parser, &class);
    if (!class.others.len && !class.lookaheads.len) {
        add_text(out, negated ? "[^" : "[");
        escrow_buf_add(out, escrow_buf_str(&class.members));
        add_text(out, "]");
    } else {
        add_text(out, negated ? "(?:(?!" : "(?>");
        escrow_buf_add(out, escrow_buf_str(&class.lookaheads));
        add_union(&class, out);
        add_text(out, negated ? ")(?s:.))" : ")");
    }
    free(class.members.ptr);
    free(class.others.ptr);
    free(class.lookaheads.ptr);
    parser->depth--;
    return result;
}

/* ---- Groups and sequences ---- */

static int read_sequence(struct parser *parser);

/* Up to the parenthesis that closes the group, which is left. */
static int read_body(struct parser *parser)
{
    if (++parser->depth > MAX_DEPTH)
        return refuse(parser, "it is nested too deeply");
    int result = read_sequence(parser);
    add_text(parser->out, ")");
    parser->depth--;
    return result;
}

static bool is_pcre_name(str name)
{
    for (size_t i = 0; i < name.len; i++)
        if (!isalnum((unsigned char)name.ptr[i]) && name.ptr[i] != '_')
            return false;
    return name.len && name.len <= 32 && !isdigit((unsigned char)name.ptr[0]);
}

static int open_named_group(struct parser *parser, char close)
{
    struct translation *result = parser->result;
    str name = take_until(parser, close);
    if (!name.len)
        return refuse(parser, "a group's name is empty or never closed");
    /* The room doubles whenever the count reaches a power of two. */
    size_t count = result->name_count;
    if (!(count & (count - 1)))
        result->names = reallocarray(result->names, 2 * count + 1, sizeof *result->names);
    if (!result->names)
        abort();
    result->names[result->name_count++] = (struct named_group){name, ++parser->groups};
    add_text(parser->out, "(");
    if (is_pcre_name(name)) {
        add_text(parser->out, "?<");
        escrow_buf_add(parser->out, name);
        add_text(parser->out, ">");
    }
    return 0;
}

/* After "(?", up to the colon or the parenthesis. */
static int read_flags(struct parser *parser)
{
    add_text(parser->out, "(?");
    bool on = true;
    for (; parser->at < parser->end && !is_one_of(*parser->at, ":)"); parser->at++) {
        char flag = *parser->at;
        if (!is_one_of(flag, parser->java ? "-imsux" : "-imx"))
            return escrow_fail(parser->err, "invalid regular expression: (?%c is not supported%s",
                               isprint((unsigned char)flag) ? flag : '?',
                               flag == 's' ? "; in grok, (?m) lets a dot match a line break" : "");
        on = on && flag != '-';
        if (flag == 'x')
            parser->extended = on;
        else if (flag != 'u')
            escrow_buf_add_char(parser->out, (char)(flag == 'm' && !parser->java ? 's' : flag));
    }
    return 0;
}

static int read_atom(struct parser *parser);

/* After "(?~". Oniguruma's (?~x) is any text without an x. */
static int read_absence(struct parser *parser)
{
    add_text(parser->out, "(?:(?:(?!");
    if (parser->at < parser->end && *parser->at != '(' && read_atom(parser) < 0)
        return -1;
    add_text(parser->out, ")(?s:.))*)");
    return take(parser, ")") ? 0 : refuse(parser, "(?~ takes one character, class or reference");
}

/* After the opening parenthesis. */
static int read_group(struct parser *parser)
{
    const char *start = parser->at - 1;
    bool extended = parser->extended;
    if (!parser->java && take(parser, "?~"))
        return read_absence(parser);
    if (!take(parser, "?")) {
        parser->groups += parser->plain_groups_capture;
        add_text(parser->out, parser->plain_groups_capture ? "(" : "(?:");
    } else if (take(parser, "=") || take(parser, "!") || take(parser, ">") || take(parser, "<=") ||
               take(parser, "<!")) {
        escrow_buf_add(parser->out, since(parser, start));
    } else if (take(parser, "<") || take(parser, "'")) {
        if (open_named_group(parser, parser->at[-1] == '<' ? '>' : '\'') < 0)
            return -1;
    } else {
        if (read_flags(parser) < 0)
            return -1;
        bool alone = take(parser, ")");
        add_text(parser->out, alone && parser->java ? ")" : ":");
        /* To Oniguruma, a(?i)b|c is a(?i:b|c). */
        if (alone)
            return parser->java ? 0 : read_body(parser);
        take(parser, ":");
    }
    if (read_body(parser) < 0)
        return -1;
    parser->extended = extended;
    return take(parser, ")") ? 0 : refuse(parser, "a ( is never closed");
}

/* After \k< or \g<. */
static int read_reference(struct parser *parser, bool calls)
{
    str name = take_until(parser, '>');
    if (!is_pcre_name(name))
        return refuse(parser, "\\k and \\g take a name of letters, digits and _");
    add_text(parser->out, calls ? "(?&" : "(?P=");
    escrow_buf_add(parser->out, name);
    add_text(parser->out, ")");
    return 0;
}

/* Takes \1, but not Oniguruma's octal \101. */
static bool take_numbered_reference(struct parser *parser)
{
    struct parser ahead = *parser;
    uint32_t number;
    if (!take(&ahead, "\\") || looks_at(&ahead, "0") ||
        !take_digits(&ahead, 10, parser->java && parser->groups < 10 ? 1 : 3, &number) ||
        number > 99)
        return false;
    *parser = ahead;
    char reference[16];
    snprintf(reference, sizeof reference, "\\g{%u}", number);
    add_text(parser->out, reference);
    return true;
}

/* Gives 1 for an assertion, which PCRE2 repeats only within a group. */
static int read_atom(struct parser *parser)
{
    const char *start = parser->at;
    struct item item;
    if (!parser->quoting) {
        if (take(parser, "("))
            return read_group(parser);
        if (take(parser, "["))
            return read_class(parser, parser->out);
        if (is_one_of(*start, "*+?"))
            return refuse(parser, "a quantifier has nothing before it");
        if (take(parser, "\\k<") || (!parser->java && take(parser, "\\g<")))
            return read_reference(parser, start[1] == 'g');
        if (take_numbered_reference(parser))
            return 0;
        bool escaped = *start == '\\' && start + 1 < parser->end;
        if (escaped ? is_one_of(start[1], "bBAzZGRX") : is_one_of(*start, ".^$")) {
            parser->at += 1 + escaped;
            escrow_buf_add(parser->out, since(parser, start));
            return *start != '.';
        }
    }
    if (read_item(parser, &item) < 0)
        return -1;
    add_item(parser, &item, parser->out);
    return 0;
}

/* Takes *, +, ?, {n}, {n,}, {n,m} or {,m}; a brace that starts none of them is a literal. */
static str take_quantifier(struct parser *parser)
{
    struct parser ahead = *parser;
    uint32_t count;
    if (parser->quoting)
        return ESCROW_NONE;
    if (take(&ahead, "{")) {
        int digits = take_digits(&ahead, 10, 9, &count);
        digits += take(&ahead, ",") ? take_digits(&ahead, 10, 9, &count) : 0;
        if (!digits || !take(&ahead, "}"))
            return ESCROW_NONE;
    } else if (!take(&ahead, "*") && !take(&ahead, "+") && !take(&ahead, "?")) {
        return ESCROW_NONE;
    }
    str quantifier = since(&ahead, parser->at);
    *parser = ahead;
    return quantifier;
}

static void enclose(struct escrow_buf *out, size_t start)
{
    size_t len = out->len - start;
    add_text(out, "(?:)");
    memmove(out->ptr + start + 3, out->ptr + start, len);
    memcpy(out->ptr + start, "(?:", 3);
}

/* To Oniguruma, a{1,2}+ is (?:a{1,2})+ and a{2}? is (?:a{2})?. */
static int read_quantifiers(struct parser *parser, size_t atom, bool is_assertion)
{
    for (int count = 0; count <= MAX_STACKED_QUANTIFIERS; count++) {
        skip_blanks(parser, false);
        str quantifier = take_quantifier(parser);
        if (!quantifier.ptr)
            return 0;
        if (count || is_assertion)
            enclose(parser->out, atom);
        bool from_zero = starts_with(quantifier, "{,");
        add_text(parser->out, from_zero ? "{0" : "");
        escrow_buf_add(parser->out, str_after(quantifier, from_zero));
        bool any_mode = parser->java || quantifier.len == 1;
        if (((any_mode || memchr(quantifier.ptr, ',', quantifier.len)) && take(parser, "?")) ||
            (any_mode && take(parser, "+")))
            escrow_buf_add_char(parser->out, parser->at[-1]);
    }
    return refuse(parser, "too many quantifiers follow each other");
}

static int read_sequence(struct parser *parser)
{
    for (;;) {
        skip_blanks(parser, false);
        if (parser->at == parser->end || (!parser->quoting && *parser->at == ')'))
            return 0;
        if (!parser->quoting && take(parser, "|")) {
            add_text(parser->out, "|");
            continue;
        }
        size_t atom = parser->out->len;
        int kind = read_atom(parser);
        if (kind < 0 || read_quantifiers(parser, atom, kind) < 0)
            return -1;
    }
}

static bool has_numbered_reference(str source)
{
    for (size_t i = 0; i + 1 < source.len; i++)
        if (source.ptr[i] == '\\' && is_one_of(source.ptr[++i], "123456789"))
            return true;
    return false;
}

int translation_run(struct translation *translation, struct escrow_err *err)
{
    str source = translation->source;
    bool java = translation->dialect == DIALECT_JAVA;
    struct parser parser = {.result = translation,
                            .out = &translation->pattern,
                            .at = source.ptr,
                            .end = source.ptr + source.len,
                            .java = java,
                            .extended = translation->extended,
                            .plain_groups_capture = java || has_numbered_reference(source),
                            .err = err};
    add_text(parser.out, java ? "(*ANYCRLF)" : "(*LF)");
    /*
     * The empty group turns off the "early fail" shortcut of the JIT, and no other. In 10.42 it
     * misses matches, such as that of (?:\d\d|\d).*?\d in "12".
     */
    add_text(parser.out, "(?:){0}(?:");
    if (read_body(&parser) < 0)
        return -1;
    return parser.at == parser.end ? 0 : refuse(&parser, "a ) closes nothing");
}

void translation_free(struct translation *translation)
{
    free(translation->pattern.ptr);
    free(translation->names);
}
