#include <ctype.h>

#include "base/err.h"
#include "base/mem.h"
#include "plugin/cond_tree.h"
#include "json/scan.h"
#include "json/span.h"

enum {
    MAX_SOURCE_BYTES = 16384,
    MAX_NESTING = 100
};

/* Functions that return a node give NULL once they have filled `err`. */
struct parser {
    struct cond *cond;
    const char *start, *at; /* terminated; `at` is never on white space */
    int nesting;
    struct escrow_err *err;
};

static struct cond_node *parse_binary(struct parser *parser, int level);

static struct cond_node *new_node(struct parser *parser, enum cond_op op, struct cond_node *left)
{
    struct cond_node *node = mem_zalloc(1, sizeof *node);
    *node = (struct cond_node){.op = op, .left = left, .earlier = parser->cond->last};
    return parser->cond->last = node;
}

static void advance(struct parser *parser, size_t count)
{
    parser->at += count;
    for (const char *comment_end;;) {
        parser->at += strspn(parser->at, " \t\r\n");
        if (strncmp(parser->at, "//", 2) == 0)
            parser->at += strcspn(parser->at, "\r\n");
        else if (strncmp(parser->at, "/*", 2) == 0 && (comment_end = strstr(parser->at + 2, "*/")))
            parser->at = comment_end + 2;
        else
            return;
    }
}

static bool is_word_char(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* The next word or run of operator characters, else one character. */
static str peek(const struct parser *parser)
{
    const char *at = parser->at;
    size_t len = 0;
    while (is_word_char(at[len]))
        len++;
    if (!len && *at != '!')
        len = strspn(at, "=~<>&|");
    else if (!len)
        len = 1 + strspn(at + 1, "=~");
    if (!len && *at)
        for (len = strncmp(at, "?.", 2) == 0 ? 2 : 1; (at[len] & 0xc0) == 0x80;)
            len++;
    return (str){at, len};
}

static bool accept(struct parser *parser, const char *token)
{
    if (!str_is(peek(parser), token))
        return false;
    advance(parser, strlen(token));
    return true;
}

static int refuse_token(struct parser *parser, const char *what)
{
    if (!*parser->at)
        return err_set(parser->err, "the condition ends early");
    bool is_logstash =
        parser->at > parser->start && parser->at[-1] == '[' && isalpha((unsigned char)*parser->at);
    return err_set(parser->err, "%s`%.*s` at byte %td is not supported%s", what,
                   STR_ARG(peek(parser)), parser->at - parser->start + 1,
                   is_logstash ? "; Logstash's [a][b] is ctx.a?.b here" : "");
}

static struct cond_node *refuse(struct parser *parser, const char *what)
{
    refuse_token(parser, what);
    return NULL;
}

static int add_string(struct parser *parser, struct buf *json)
{
    struct buf *text = &parser->cond->left_text;
    char quote = *parser->at++;
    for (text->len = 0; *parser->at && *parser->at != quote; parser->at++) {
        if (*parser->at == '\\') {
            if (parser->at[1] != quote && parser->at[1] != '\\')
                return refuse_token(parser, "the escape ");
            parser->at++;
        }
        buf_add_char(text, *parser->at);
    }
    if (!*parser->at)
        return refuse_token(parser, "");
    advance(parser, 1);
    span_quote(buf_str(text), json);
    return 0;
}

/* Appends a string, number, boolean or null as JSON. */
static int add_scalar(struct parser *parser, struct buf *json)
{
    if (*parser->at == '\'' || *parser->at == '"')
        return add_string(parser, json);
    struct scan scan;
    scan_init(&scan, str_of(parser->at));
    str value = *parser->at == '{' || *parser->at == '[' ? STR_ABSENT : scan_value(&scan);
    if (!value.ptr || is_word_char(*scan.at))
        return refuse_token(parser, "");
    buf_add(json, value);
    advance(parser, value.len);
    return 0;
}

static struct cond_node *parse_literal(struct parser *parser)
{
    struct cond_node *node = new_node(parser, COND_LITERAL, NULL);
    if (!accept(parser, "["))
        return add_scalar(parser, &node->text) < 0 ? NULL : node;
    buf_add_char(&node->text, '[');
    while (!accept(parser, "]")) {
        if (node->text.len > 1) {
            if (!accept(parser, ","))
                return refuse(parser, "");
            buf_add_char(&node->text, ',');
        }
        if (add_scalar(parser, &node->text) < 0)
            return NULL;
    }
    buf_add_char(&node->text, ']');
    return node;
}

static struct cond_node *parse_until(struct parser *parser, const char *closer)
{
    struct cond_node *node = parse_binary(parser, 0);
    return !node || accept(parser, closer) ? node : refuse(parser, "");
}

static struct cond_node *parse_member(struct parser *parser, struct cond_node *node)
{
    static const struct {
        const char *name;
        enum cond_op op;
    } methods[] = {{"contains", COND_CONTAINS},
                   {"containsKey", COND_CONTAINS_KEY},
                   {"startsWith", COND_STARTS_WITH},
                   {"endsWith", COND_ENDS_WITH},
                   {"equals", COND_EQUALS},
                   {"isEmpty", COND_IS_EMPTY},
                   {"size", COND_SIZE},
                   {"length", COND_LENGTH}};
    struct parser at_name = *parser;
    str name = peek(parser);
    if (!is_word_char(*parser->at) || isdigit((unsigned char)*parser->at))
        return refuse(parser, "");
    buf_add(&node->text, name);
    advance(parser, name.len);
    if (!accept(parser, "("))
        return node;
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (str_is(name, methods[i].name))
            node->op = methods[i].op;
    if (node->op == COND_FIELD)
        return refuse(&at_name, "the method ");
    if (node->op >= COND_IS_EMPTY)
        return accept(parser, ")") ? node : refuse(parser, "the argument ");
    return (node->right = parse_until(parser, ")")) ? node : NULL;
}

/* In a cluster these would read the request's metadata, which the document here does not have. */
static bool reads_metadata(struct parser *parser, const struct cond_node *node)
{
    str name = buf_str(&node->text);
    if (node->right && span_kind(buf_str(&node->right->text)) == ESCROW_STRING)
        name = (str){node->right->text.ptr + 1, node->right->text.len - 2};
    if (node->left->op != COND_CTX || !escrow_is_metadata(name))
        return false;
    err_format(parser->err, "the metadata field `%.*s` is not supported", STR_ARG(name));
    return true;
}

static struct cond_node *parse_postfix(struct parser *parser)
{
    struct cond_node *node = accept(parser, "ctx") ? new_node(parser, COND_CTX, NULL)
                             : accept(parser, "(") ? parse_until(parser, ")")
                                                   : parse_literal(parser);
    while (node) {
        bool null_safe = accept(parser, "?.");
        if (null_safe || accept(parser, ".")) {
            node = new_node(parser, COND_FIELD, node);
            node->null_safe = null_safe;
            node = parse_member(parser, node);
        } else if (accept(parser, "[")) {
            node = new_node(parser, COND_INDEX, node);
            if (!(node->right = parse_until(parser, "]")))
                return NULL;
        } else {
            break;
        }
        if (node && reads_metadata(parser, node))
            return NULL;
    }
    return node;
}

static struct cond_node *parse_unary(struct parser *parser)
{
    if (parser->nesting == MAX_NESTING) {
        err_format(parser->err, "the condition is nested more than %d deep", MAX_NESTING);
        return NULL;
    }
    parser->nesting++;
    bool negated = accept(parser, "!");
    struct cond_node *node = negated ? parse_unary(parser) : parse_postfix(parser);
    parser->nesting--;
    return node && negated ? new_node(parser, COND_NOT, node) : node;
}

static struct cond_node *parse_type(struct parser *parser, struct cond_node *node)
{
    static const struct {
        const char *name;
        enum escrow_kind kind;
    } types[] = {{"String", ESCROW_STRING}, {"Number", ESCROW_NUMBER},    {"Boolean", ESCROW_BOOL},
                 {"List", ESCROW_ARRAY},    {"Collection", ESCROW_ARRAY}, {"Map", ESCROW_OBJECT}};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (accept(parser, types[i].name)) {
            node->type = types[i].kind;
            return node;
        }
    return refuse(parser, "the type ");
}

/* Operators of `level` or above, which bind tighter. */
static struct cond_node *parse_binary(struct parser *parser, int level)
{
    static const struct {
        const char *token;
        enum cond_op op;
        int level;
    } operators[] = {{"||", COND_OR, 0},
                     {"&&", COND_AND, 1},
                     {"==", COND_EQUAL, 2},
                     {"!=", COND_UNEQUAL, 2},
                     {"instanceof", COND_INSTANCEOF, 3},
                     {"<", COND_LESS, 4},
                     {"<=", COND_AT_MOST, 4},
                     {">", COND_MORE, 4},
                     {">=", COND_AT_LEAST, 4}};
    struct cond_node *node = parse_unary(parser);
    while (node) {
        size_t i = 0;
        while (i < COUNT_OF(operators) &&
               (operators[i].level < level || !accept(parser, operators[i].token)))
            i++;
        if (i == COUNT_OF(operators))
            break;
        node = new_node(parser, operators[i].op, node);
        if (node->op == COND_INSTANCEOF)
            node = parse_type(parser, node);
        else if (!(node->right = parse_binary(parser, operators[i].level + 1)))
            return NULL;
    }
    return node;
}

struct cond *cond_parse(str source, struct escrow_err *err)
{
    if (source.len > MAX_SOURCE_BYTES || memchr(source.ptr, '\0', source.len) ||
        !span_is_utf8(source)) {
        err_format(err, "a condition must be text of at most %d bytes", MAX_SOURCE_BYTES);
        return NULL;
    }
    char *text = mem_text(source);
    struct cond *cond = mem_zalloc(1, sizeof *cond);
    struct parser parser = {.cond = cond, .start = text, .at = text, .err = err};
    advance(&parser, 0);
    accept(&parser, "return");
    cond->root = parse_binary(&parser, 0);
    accept(&parser, ";");
    if (cond->root && *parser.at)
        cond->root = refuse(&parser, "");
    free(text);
    if (!cond->root)
        cond_free(&cond);
    return cond;
}

void cond_free(struct cond **cond)
{
    if (!*cond)
        return;
    for (struct cond_node *node = (*cond)->last, *earlier; node; node = earlier) {
        earlier = node->earlier;
        buf_free(&node->text);
        buf_free(&node->result);
        free(node);
    }
    buf_free(&(*cond)->left_text);
    buf_free(&(*cond)->right_text);
    free(*cond);
    *cond = NULL;
}
