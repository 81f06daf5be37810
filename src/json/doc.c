/*
 * Validating a document also notes where its top-level members are, so that reading or replacing
 * one needs no second scan. Deeper edits rewrite the member that holds them.
 */
#include "json/doc.h"

#include "base/err.h"
#include "base/mem.h"
#include "json/lex.h"
#include "json/rewrite.h"
#include "json/span.h"

/* Offsets in the text. */
struct member {
    uint32_t name, name_len, value, end;
};

struct doc {
    str text; /* borrowed, or the start of `edited_text` */
    struct member *members;
    size_t count, cap;
    bool indexed, edited, line_breaks;
    bool unusual_names; /* some name may hold an escape */
    struct buf edited_text, flat_text, piece, name;
};

struct doc *doc_new(void)
{
    struct doc *doc = mem_zalloc(1, sizeof *doc);
    doc->text = STR("{}");
    return doc;
}

void doc_free(struct doc **doc)
{
    if (!*doc)
        return;
    free((*doc)->members);
    buf_free(&(*doc)->edited_text);
    buf_free(&(*doc)->flat_text);
    buf_free(&(*doc)->piece);
    buf_free(&(*doc)->name);
    free(*doc);
    *doc = NULL;
}

/* Reads members up to the closing brace, from just after the opening one or after a member. */
static const char *index_members(struct doc *doc, struct scan *scan, const char *at)
{
    const char *base = doc->text.ptr, *end = scan->end;
    for (; lex_peek(at = lex_space(scan, at, end), end) != '}'; doc->count++) {
        str name = STR_ABSENT;
        if (doc->count && !(at = lex_comma(scan, at, end, '}')))
            return NULL;
        const char *value = lex_name(scan, at, end, &name, &doc->unusual_names);
        if (!value || !(at = lex_value(scan, value, end)))
            return NULL;
        if (doc->count == doc->cap) {
            doc->cap = doc->cap * 2 + 32;
            doc->members = mem_resize(doc->members, doc->cap, sizeof *doc->members);
        }
        doc->members[doc->count] = (struct member){(uint32_t)(name.ptr - base), (uint32_t)name.len,
                                                   (uint32_t)(value - base), (uint32_t)(at - base)};
    }
    return scan->at = at + 1;
}

static void forget_members(struct doc *doc)
{
    doc->count = 0;
    doc->indexed = doc->unusual_names = false;
}

/* Notes the members that are not yet known: all of them, or those added at the end. */
static void index_rest(struct doc *doc)
{
    struct scan scan;
    scan_init(&scan, doc->text);
    index_members(doc, &scan, doc->text.ptr + (doc->count ? doc->members[doc->count - 1].end : 1));
    doc->indexed = true;
}

static void start_with(struct doc *doc, str text)
{
    doc->text = text;
    doc->edited = doc->line_breaks = false;
    forget_members(doc);
}

void doc_adopt(struct doc *doc, str object)
{
    start_with(doc, object);
    doc->line_breaks = memchr(object.ptr, '\n', object.len) || memchr(object.ptr, '\r', object.len);
}

static int not_an_object(str span, struct escrow_err *err)
{
    return err_set(err, "a document must be a JSON object, not %s", span_kind_name(span));
}

static int check_size(size_t len, struct escrow_err *err)
{
    return len > INT32_MAX ? err_set(err, "a document must be under 2 GiB") : 0;
}

static int load(struct doc *doc, str text, struct escrow_err *err)
{
    struct scan scan;
    if (check_size(text.len, err) < 0)
        return -1;
    scan_init(&scan, str_without_bom(text));
    if (!scan_enter(&scan, '{')) {
        str value = scan_value(&scan);
        return scan_end(&scan, err) < 0 ? -1 : not_an_object(value, err);
    }
    start_with(doc, (str){scan.at - 1, 0});
    scan.line_breaks = false;
    index_members(doc, &scan, scan.at);
    doc->text.len = (size_t)(scan.at - doc->text.ptr);
    doc->line_breaks = scan.line_breaks;
    doc->indexed = true;
    return scan_end(&scan, err);
}

int doc_load(struct doc *doc, str text, struct escrow_err *err)
{
    if (load(doc, text, err) == 0)
        return 0;
    start_with(doc, STR("{}"));
    return -1;
}

/* The first member of that name from `from` on, or NULL. */
LEX_INLINE struct member *find(struct doc *doc, size_t from, str name)
{
    if (!doc->indexed)
        index_rest(doc);
    for (size_t i = from; i < doc->count; i++) {
        str raw = {doc->text.ptr + doc->members[i].name, doc->members[i].name_len};
        if (doc->unusual_names ? span_name_is(raw, name) : str_equal(raw, name))
            return &doc->members[i];
    }
    return NULL;
}

static str value_of(const struct doc *doc, const struct member *member)
{
    return (str){doc->text.ptr + member->value, member->end - member->value};
}

str doc_get(struct doc *doc, str path)
{
    if (!path.ptr)
        return doc->text;
    const struct member *member = find(doc, 0, span_path_next(&path, &doc->name));
    if (!member)
        return STR_ABSENT;
    return path.ptr ? span_path(value_of(doc, member), path) : value_of(doc, member);
}

static bool is_within(const struct buf *buf, str bytes)
{
    return (uintptr_t)bytes.ptr - (uintptr_t)buf->ptr < buf->cap;
}

/* Replaces a range by bytes from elsewhere, and moves the members from `later` on. */
static void splice(struct doc *doc, size_t start, size_t end, str bytes, size_t later)
{
    struct buf *text = &doc->edited_text;
    if (!doc->edited) {
        text->len = 0;
        if (!is_within(text, doc->text)) /* as it is when an edited text was loaded again */
            buf_reserve(text, doc->text.len);
        memmove(text->ptr, doc->text.ptr, doc->text.len);
        text->len = doc->text.len;
        doc->edited = true;
    }
    if (bytes.len != end - start) {
        buf_reserve(text, bytes.len);
        memmove(text->ptr + start + bytes.len, text->ptr + end, text->len - end);
        text->len = text->len - (end - start) + bytes.len;
        uint32_t shift = (uint32_t)(bytes.len - (end - start)); /* wraps when it shrinks */
        for (size_t i = later; i < doc->count; i++) {
            doc->members[i].name += shift;
            doc->members[i].value += shift;
            doc->members[i].end += shift;
        }
    }
    memcpy(text->ptr + start, bytes.ptr, bytes.len);
    doc->text = buf_str(text);
}

static void cut_member(struct doc *doc, struct member *member)
{
    size_t index = (size_t)(member - doc->members);
    size_t start = index ? member[-1].end : member->name - 1;
    size_t end = index || doc->count == 1 ? member->end : member[1].name - 1;
    splice(doc, start, end, STR(""), index + 1);
    memmove(member, member + 1, (--doc->count - index) * sizeof *member);
}

static int add_member(struct doc *doc, struct rewrite *edit, str name, str path)
{
    if (doc->count)
        buf_add_char(edit->out, ',');
    if (rewrite_new_member(edit, name, path) < 0)
        return -1;
    splice(doc, doc->text.len - 1, doc->text.len - 1, buf_str(edit->out), doc->count);
    index_rest(doc);
    return 0;
}

static int rewrite_whole(struct doc *doc, struct rewrite *edit)
{
    if (rewrite_span(edit, doc->text, edit->path) < 0)
        return -1;
    if (edit->found || edit->value.ptr) {
        forget_members(doc);
        splice(doc, 0, doc->text.len, buf_str(edit->out), 0);
    }
    return 0;
}

static int apply(struct doc *doc, struct rewrite *edit)
{
    str path = edit->path;
    edit->out = &doc->piece;
    edit->out->len = 0;
    if (!path.ptr)
        return rewrite_whole(doc, edit);
    str name = span_path_next(&path, &doc->name);
    struct member *member = find(doc, 0, name);
    if (!member)
        return edit->value.ptr ? add_member(doc, edit, name, path) : 0;
    size_t later = (size_t)(member - doc->members) + 1;
    if (find(doc, later, name))
        return rewrite_whole(doc, edit);
    if (!path.ptr && !edit->value.ptr) {
        cut_member(doc, member);
        edit->found = true;
        return 0;
    }
    str value = edit->value;
    if (path.ptr || is_within(&doc->edited_text, value)) {
        if (rewrite_span(edit, value_of(doc, member), path) < 0)
            return -1;
        value = buf_str(edit->out);
    }
    if (edit->found || edit->value.ptr) {
        splice(doc, member->value, member->end, value, later);
        member->end = member->value + (uint32_t)value.len;
    }
    return 0;
}

/* An edit must leave a document that can be scanned again. */
static int check_depth(str path, str value, struct escrow_err *err)
{
    if (path.len + (span_kind(value) >= ESCROW_ARRAY ? value.len / 2 : 0) < SCAN_MAX_DEPTH)
        return 0;
    struct buf scratch = {0};
    size_t depth = 0;
    for (; path.ptr; depth++)
        span_path_next(&path, &scratch);
    scratch.len = 0;
    memset(buf_reserve(&scratch, depth), '[', depth);
    scratch.len = depth;
    buf_add(&scratch, value);
    memset(buf_reserve(&scratch, depth), ']', depth);
    scratch.len += depth;
    struct scan scan;
    scan_init(&scan, buf_str(&scratch));
    bool fits = scan_value(&scan).ptr;
    buf_free(&scratch);
    return fits ? 0 : err_set(err, "the edit would nest more than %d deep", SCAN_MAX_DEPTH);
}

int doc_set(struct doc *doc, str path, str value, struct escrow_err *err)
{
    struct scan scan;
    scan_init(&scan, value);
    struct rewrite edit = {.path = path, .value = scan_value(&scan), .err = err};
    if (scan_end(&scan, err) < 0 || check_size(doc->text.len + path.len + value.len, err) < 0 ||
        check_depth(path, edit.value, err) < 0)
        return -1;
    if (!path.ptr && span_kind(edit.value) != ESCROW_OBJECT)
        return not_an_object(edit.value, err);
    if (apply(doc, &edit) < 0)
        return -1;
    doc->line_breaks |= scan.line_breaks;
    return 0;
}

bool doc_remove(struct doc *doc, str path)
{
    struct rewrite edit = {.path = path};
    return path.ptr && apply(doc, &edit) == 0 && edit.found;
}

bool doc_edited(const struct doc *doc)
{
    return doc->edited;
}

str doc_text(struct doc *doc)
{
    if (!doc->line_breaks)
        return doc->text;
    struct buf *text = doc->edited ? &doc->edited_text : &doc->flat_text;
    if (!doc->edited) {
        text->len = 0;
        buf_add(text, doc->text);
    }
    for (size_t i = 0; i < text->len; i++)
        if (text->ptr[i] == '\n' || text->ptr[i] == '\r')
            text->ptr[i] = ' ';
    doc->line_breaks = false;
    return doc->text = buf_str(text);
}
