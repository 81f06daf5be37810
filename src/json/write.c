/* Writes a tree. Recursion follows its opened nodes, whose depth the editors bound. */
#include <assert.h>
#include <math.h>

#include "base/real.h"
#include "json/lex.h"
#include "json/span.h"
#include "json/tree.h"

/* Half a surrogate pair is no UTF-8, so it is written as an escape. */
static void write_escaped(struct value string, struct buf *out)
{
    size_t start = out->len;
    span_quote(value_text(string), out);
    if (string.ascii || !memchr(string.text, 0xed, string.len))
        return;
    struct buf escaped = {0};
    for (size_t i = start; i < out->len; i++) {
        const unsigned char *at = (const unsigned char *)out->ptr + i;
        if (at[0] == 0xed && at[1] >= 0xa0) {
            buf_printf(&escaped, "\\u%04X", 0xd000U | (at[1] & 0x3fU) << 6 | (at[2] & 0x3fU));
            i += 2;
        } else {
            buf_add_char(&escaped, (char)*at);
        }
    }
    out->len = start;
    buf_add(out, buf_str(&escaped));
    buf_free(&escaped);
}

static inline void write_string(struct value string, struct buf *out)
{
    if (lex_plain(string.text, string.text + string.len) < string.text + string.len) {
        write_escaped(string, out);
        return;
    }
    char *to = buf_reserve(out, string.len + 2);
    to[0] = to[string.len + 1] = '"';
    memcpy(to + 1, string.text, string.len);
    out->len += string.len + 2;
}

static void write_real(struct value value, struct buf *out)
{
    char digits[REAL_BYTES];
    str text = {digits, real_text(value.real, value.type == VALUE_FLOAT, REAL_JAVA, digits)};
    if (isfinite(value.real))
        buf_add(out, text);
    else
        span_quote(text, out);
}

static void copy_text(const struct node *node, size_t from, size_t to, struct buf *out)
{
    buf_add(out, (str){node->text.ptr + from, to - from});
}

/* Every item is where it was, and only nodes among them can have changed. */
static void write_unchanged(const struct node *node, struct buf *out)
{
    size_t copied = 0;
    for (const struct item *item = node->items; item < node->items + node->used; item++) {
        if (item->value.type != VALUE_NODE)
            continue;
        copy_text(node, copied, item->value_at, out);
        tree_write(item->value, out);
        copied = item->value_at + item->json_len;
    }
    copy_text(node, copied, node->text.len, out);
}

/* The last of the items after `item` that follow it in the text as they came; or `item`. */
static const struct item *last_untouched(const struct node *node, const struct item *item)
{
    const struct item *next = item + 1, *end = node->items + node->used;
    if (next == end || !next->gap_at)
        return item;
    for (uint32_t at = next->gap_at; next < end && next->gap_at == at; next++) {
        if (next->value.type != VALUE_UNREAD || next->json != node->text.ptr + next->value_at)
            break;
        at = next->value_at + next->json_len;
    }
    return next - 1;
}

static void write_node(const struct node *node, struct buf *out)
{
    bool is_map = node->kind == NODE_MAP, first = true;
    if (node->text.ptr)
        copy_text(node, 0, node->first_at, out);
    else
        buf_add_char(out, is_map ? '{' : '[');
    for (uint32_t i = 0; i < node->used; i++) {
        const struct item *item = &node->items[i];
        if (item->value.type == VALUE_REMOVED)
            continue;
        if (!first && !item->gap_at)
            buf_add_char(out, ',');
        if (item->name_at) {
            copy_text(node, first || !item->gap_at ? item->name_at : item->gap_at, item->value_at,
                      out);
        } else if (is_map) {
            assert(item->key.type == VALUE_STRING);
            write_string(item->key, out);
            buf_add_char(out, ':');
        }
        item_write(item, out);
        first = false;
        const struct item *last = last_untouched(node, item);
        if (last > item)
            copy_text(node, item[1].gap_at, last->value_at + last->json_len, out);
        i += (uint32_t)(last - item);
    }
    if (node->text.ptr)
        copy_text(node, node->last_at, node->text.len, out);
    else
        buf_add_char(out, is_map ? '}' : ']');
}

void item_write(const struct item *item, struct buf *out)
{
    if (item->json && item->value.type != VALUE_NODE)
        buf_add(out, (str){item->json, item->json_len});
    else
        tree_write(item->value, out);
}

void tree_write(struct value value, struct buf *out)
{
    switch (value.type) {
    case VALUE_NULL:
        buf_add(out, STR("null"));
        break;
    case VALUE_BOOL:
        buf_add(out, value.integer ? STR("true") : STR("false"));
        break;
    case VALUE_BYTE:
    case VALUE_SHORT:
    case VALUE_INT:
    case VALUE_LONG:
        buf_add_int(out, value.integer);
        break;
    case VALUE_CHAR:
        buf_printf(out, "\"\\u%04X\"", (unsigned)value.integer);
        break;
    case VALUE_FLOAT:
    case VALUE_DOUBLE:
        write_real(value, out);
        break;
    case VALUE_BIG:
        buf_add(out, value_text(value));
        break;
    case VALUE_STRING:
        write_string(value, out);
        break;
    default:
        assert(value.type == VALUE_NODE);
        if (value.node->text.ptr && value.node->used && !value.node->changed)
            write_unchanged(value.node, out);
        else
            write_node(value.node, out);
    }
}

bool node_is_intact(const struct node *node)
{
    if (node->changed || !node->text.ptr)
        return false;
    for (uint32_t i = 0; i < node->used; i++)
        if (node->items[i].value.type == VALUE_NODE && !node_is_intact(node->items[i].value.node))
            return false;
    return true;
}
