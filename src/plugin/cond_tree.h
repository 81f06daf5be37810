/* A parsed condition, shared by its parser and its evaluator. */
#ifndef PLUGIN_COND_TREE_H
#define PLUGIN_COND_TREE_H

#include "plugin/cond.h"

enum cond_op {
    COND_LITERAL, /* `text` is its JSON */
    COND_CTX,
    COND_NOT,
    COND_AND,
    COND_OR,
    COND_EQUAL,
    COND_UNEQUAL,
    COND_LESS,
    COND_AT_MOST,
    COND_MORE,
    COND_AT_LEAST,
    COND_INSTANCEOF, /* `type` */
    COND_FIELD,      /* left.text */
    COND_INDEX,      /* left[right] */
    /* Methods: left.text(right) */
    COND_CONTAINS,
    COND_CONTAINS_KEY,
    COND_STARTS_WITH,
    COND_ENDS_WITH,
    COND_EQUALS,
    COND_IS_EMPTY,
    COND_SIZE,
    COND_LENGTH,
};

struct cond_node {
    enum cond_op op;
    enum escrow_kind type;
    bool null_safe; /* reached by ?. */
    struct cond_node *left, *right;
    struct buf text;
    struct buf result;         /* room for a number that it computes */
    struct cond_node *earlier; /* every node is on this list, for freeing */
};

struct cond {
    struct cond_node *root, *last;
    struct buf left_text, right_text;
};

#endif
