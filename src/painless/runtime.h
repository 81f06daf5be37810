/*
 * What a running program and Java's methods have in common.
 *
 * Values are those of json/tree.h. Lists, arrays, maps and sets are its nodes. Any other object is
 * a VALUE_OBJECT whose `len` is its class. All memory comes from the document's arena, so an
 * exception is a longjmp() with nothing to clean up: any function that takes a run may throw.
 */
#ifndef PAINLESS_RUNTIME_H
#define PAINLESS_RUNTIME_H

#include <setjmp.h>

#include "painless/painless.h"

enum pl_class {
#define CLASS(id, ...) PL_##id,
#include "painless/classes.def"
#undef CLASS
    PL_CLASS_COUNT,
    PL_BOXED = PL_NULL, /* added to a primitive */
    PL_DIMENSION = 256  /* added to a type, for an array of it */
};

typedef uint16_t pl_type;

enum {
    PL_MAX_LOOPS = 1000000, /* in one call of a function, as in the cluster */
    PL_MAX_MIB = 256,
    PL_MAX_STACK = 1 << 20,
    PL_BYTES_A_STEP = 16,
    PL_SLOW_STEPS = 50 /* for what costs a call of printf() */
};

enum pl_locale {
    PL_ENGLISH,
    PL_ROOT
};

struct pl_exception {
    struct value message; /* a string or null */
    const char *cause;    /* or NULL. The cluster tells handlers this rather than the message */
    uint32_t line;        /* or 0 */
};

struct pl_catcher {
    jmp_buf jump;
    struct pl_catcher *outer;
};

/* Something to free with the program. */
struct pl_resource {
    struct pl_resource *next;
    void (*free)(void *object);
    void *object;
};

/* What a program keeps for all its runs. */
struct pl_lasting {
    struct tree tree; /* the program itself, and its constants */
    const struct painless_host *host;
    struct pl_resource *resources;
    struct pl_zone *zones;
    struct searcher *searcher;
};

struct pl_run {
    struct tree *tree;
    const struct painless_subject *subject;
    struct node *root;
    struct pl_lasting *lasting;
    struct pl_catcher *catcher;
    int64_t steps;       /* that are left */
    size_t memory_limit; /* for the arena's `taken` */
    uintptr_t stack_limit;
    uint32_t line;
    bool guarded, read_only, has_searched;
    bool linked;   /* something was stored that pl_export() has to look at */
    size_t stored; /* bytes of strings put into nodes */
    struct value thrown;
    /* The last place looked up in a string that is not ASCII. */
    struct {
        const char *text;
        uint32_t len, units, unit, offset;
    } place;
    /* Long results of +, with room behind them: the next + extends one in place. */
    struct {
        char *end, *limit;
    } tails[2];
};

/* ---- Values ---- */

#define PL_NULL_VALUE ((struct value){.type = VALUE_NULL})
#define PL_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

static inline struct value pl_bool(bool truth)
{
    return value_integer(VALUE_BOOL, truth);
}

static inline struct value pl_int(int64_t integer)
{
    return value_integer(VALUE_INT, (int32_t)integer);
}

static inline struct value pl_long(int64_t integer)
{
    return value_integer(VALUE_LONG, integer);
}

static inline struct value pl_double(double real)
{
    return value_real(VALUE_DOUBLE, real);
}

static inline struct value pl_object(enum pl_class class, void *object)
{
    return (struct value){.type = VALUE_OBJECT, .len = class, .object = object};
}

static inline struct value pl_enum(enum pl_class class, int64_t ordinal)
{
    return (struct value){.type = VALUE_OBJECT, .len = class, .integer = ordinal};
}

static inline bool pl_is_null(struct value value)
{
    return value.type == VALUE_NULL;
}

static inline bool pl_is_object(struct value value, enum pl_class class)
{
    return value.type == VALUE_OBJECT && value.len == class;
}

static inline bool pl_is_map(struct value value)
{
    return value.type == VALUE_NODE && value.node->kind == NODE_MAP;
}

/* From byte to double, char included. Also true of the primitive types with those numbers. */
static inline bool pl_is_numeric(unsigned type)
{
    return type >= VALUE_BYTE && type <= VALUE_DOUBLE;
}

static inline bool pl_is_primitive(pl_type type)
{
    return type >= PL_BOOLEAN && type <= PL_DOUBLE;
}

/* The primitive in a box; any other type as it is. */
static inline pl_type pl_unboxed(pl_type type)
{
    return type >= PL_BOXED_BOOLEAN && type <= PL_BOXED_DOUBLE ? type - PL_BOXED : type;
}

/* ---- run.c: exceptions and limits ---- */

__attribute__((noreturn)) void pl_raise(struct pl_run *run, struct value exception);
__attribute__((noreturn, format(printf, 3, 4))) void
pl_throw(struct pl_run *run, enum pl_class class, const char *format, ...);
__attribute__((noreturn, cold)) void pl_exhausted(struct pl_run *run);
struct value pl_exception_new(struct pl_run *run, enum pl_class class, struct value message);
/* Zeroed. */
void *pl_alloc(struct pl_run *run, size_t size);
/* Not zeroed. */
char *pl_alloc_bytes(struct pl_run *run, size_t size);
void pl_keep(struct pl_lasting *lasting, void (*free_object)(void *), void *object);

static inline void pl_spend(struct pl_run *run, size_t steps)
{
    run->steps -= (int64_t)steps;
    if (PL_UNLIKELY(run->steps < 0 || run->tree->arena.taken > run->memory_limit))
        pl_exhausted(run);
}

static inline void pl_spend_bytes(struct pl_run *run, size_t bytes)
{
    pl_spend(run, bytes / PL_BYTES_A_STEP);
}

/* Call it in whatever can recurse without bound. */
static inline void pl_descend(struct pl_run *run)
{
    if (PL_UNLIKELY((uintptr_t)__builtin_frame_address(0) < run->stack_limit))
        pl_throw(run, PL_ERROR, "the script's calls, or its values, are nested too deeply");
    pl_spend(run, 1);
}

static inline struct value pl_not_null(struct pl_run *run, struct value value)
{
    if (PL_UNLIKELY(pl_is_null(value)))
        pl_throw(run, PL_NULL_POINTER, "found null where a value is needed");
    return value;
}

/* ---- class.c: types and casts ---- */

/* -1 for none. With `internal`, also those that scripts cannot name. */
int pl_class_named(str name, bool internal);
/* Without the brackets of an array. */
const char *pl_class_name(pl_type type);
const char *pl_class_package(enum pl_class class);
bool pl_extends(pl_type type, pl_type parent);
enum pl_class pl_class_of(const struct pl_run *run, struct value value);
bool pl_instance_of_slowly(const struct pl_run *run, struct value value, pl_type type);

static inline bool pl_instance_of(const struct pl_run *run, struct value value, pl_type type)
{
    if (type == PL_MAP)
        return pl_is_map(value);
    if (type == PL_LIST)
        return value.type == VALUE_NODE && value.node->kind == NODE_LIST &&
               value.node->java.class != PL_ARRAY;
    return type == PL_STRING ? value.type == VALUE_STRING : pl_instance_of_slowly(run, value, type);
}

/* Whether one primitive becomes the other without a cast. */
bool pl_widens(pl_type from, pl_type to);
struct value pl_cast_slowly(struct pl_run *run, struct value value, pl_type type, bool explicit);

/* As Painless casts a def. */
static inline struct value pl_cast(struct pl_run *run, struct value value, pl_type type,
                                   bool explicit)
{
    if (type == PL_DEF || type == value.type + PL_BOXED || (type == value.type && type < PL_NULL))
        return value;
    return pl_is_object(value, type) ? value : pl_cast_slowly(run, value, type, explicit);
}

/* ---- arithmetic.c ---- */

enum pl_operator {
    PL_MULTIPLY,
    PL_DIVIDE,
    PL_REMAINDER,
    PL_ADD,
    PL_SUBTRACT,
    PL_SHIFT_LEFT,
    PL_SHIFT_RIGHT,
    PL_SHIFT_UNSIGNED,
    PL_BIT_AND,
    PL_BIT_XOR,
    PL_BIT_OR,
    PL_LESS,
    PL_AT_MOST,
    PL_MORE,
    PL_AT_LEAST,
    PL_NEGATE, /* the last three have one operand */
    PL_PLUS,
    PL_COMPLEMENT
};

const char *pl_operator_name(enum pl_operator operation);
/* The type in which two numeric types meet. */
pl_type pl_promote(pl_type a, pl_type b);
/* Java's cast between numeric types. */
struct value pl_convert(struct value number, pl_type type);
struct value pl_operate(struct pl_run *run, enum pl_operator operation, struct value a,
                        struct value b);
/* Painless's ==, for which 1 is 1.0. */
bool pl_same(struct pl_run *run, struct value a, struct value b);

/* ---- text.c: strings, which are stored as UTF-8 and counted as UTF-16 ---- */

/* A string being built. A zeroed one is empty. */
struct pl_text {
    char *ptr;
    size_t len, cap;
    bool wide; /* not all ASCII */
};

/* Reads a string's UTF-16 units. */
struct pl_units {
    str rest;
    uint16_t pending;
};

/* Borrows the text. */
struct value pl_string(str text);
/* Some bytes of a string. */
struct value pl_slice(struct value string, size_t from, size_t to);
void pl_text_add(struct pl_run *run, struct pl_text *text, str bytes);
void pl_text_add_code(struct pl_run *run, struct pl_text *text, uint32_t code);
__attribute__((format(printf, 3, 4))) void pl_text_printf(struct pl_run *run, struct pl_text *text,
                                                          const char *format, ...);
struct value pl_text_value(const struct pl_text *text);
/* Takes a code point off a text that is not empty. */
uint32_t pl_take_code(str *text);
/* -1 at the end. */
int32_t pl_take_unit(struct pl_units *units);
uint32_t pl_length(struct pl_run *run, struct value string);
/* Between a unit's index and its offset in bytes. The second of a pair has the pair's offset. */
size_t pl_offset_of(struct pl_run *run, struct value string, uint32_t index);
uint32_t pl_index_of(struct pl_run *run, struct value string, size_t offset);
uint16_t pl_char_at(struct pl_run *run, struct value string, int64_t index);
struct value pl_substring(struct pl_run *run, struct value string, int64_t from, int64_t to);
/* The string that a String or StringBuilder holds; throws on anything else. */
struct value pl_chars(struct pl_run *run, struct value sequence);
struct value pl_concat(struct pl_run *run, const struct value *parts, size_t count);
struct value pl_change_case(struct pl_run *run, struct value string, bool upper);

/* ---- object.c: what every object can do ---- */

bool pl_equals(struct pl_run *run, struct value a, struct value b);
int32_t pl_hash(struct pl_run *run, struct value value);
/* compareTo(). */
int32_t pl_compare(struct pl_run *run, struct value a, struct value b);
/* Appends String.valueOf(). */
void pl_text_add_value(struct pl_run *run, struct pl_text *text, struct value value);
struct value pl_to_string(struct pl_run *run, struct value value);

/* ---- container.c: lists, arrays, maps and sets ---- */

struct pl_entry {
    struct node *map;
    uint32_t index; /* of its item */
    struct value key, value;
};

/* Walks an array, a collection or a view of a map, in Java's order. */
struct pl_cursor {
    struct node *node;
    enum pl_class view; /* PL_KEYS, PL_VALUES or PL_ENTRIES */
    uint32_t *order;    /* of a map or set, the indexes of its items */
    uint32_t at, count, reshapes;
    bool removable;
};

struct node *pl_node_new(struct pl_run *run, enum pl_class class);
struct node *pl_array_new(struct pl_run *run, pl_type element, int64_t length);
/* Throws unless the script may change it. */
void pl_check_edit(struct pl_run *run, struct node *node, bool reshapes);
/* The node of a collection or map, or of the map behind a view. */
struct node *pl_node_of(struct pl_run *run, struct value container);
void pl_store(struct pl_run *run, struct node *node, struct item *item, struct value value);

struct item *pl_list_item(struct pl_run *run, struct node *list, int64_t index);
void pl_list_insert(struct pl_run *run, struct node *list, int64_t index, struct value value);
void pl_list_add(struct pl_run *run, struct node *list, struct value value);
/* A new list of what is in an array, collection or view. */
struct node *pl_list_of(struct pl_run *run, struct value iterable);
/* The same as an array. */
struct value pl_array_of(struct pl_run *run, struct value iterable, pl_type element);
/* Stable. `comparator` may be null. */
void pl_list_sort(struct pl_run *run, struct node *list, struct value comparator);

/* False when there is no such key; the value is null then. Also for sets. */
bool pl_map_get(struct pl_run *run, struct node *map, struct value key, struct value *value_out);
/* With `computed`, a new key goes where HashMap's compute() and merge() put it. */
void pl_map_put(struct pl_run *run, struct node *map, struct value key, struct value value,
                bool computed);
bool pl_map_remove(struct pl_run *run, struct node *map, struct value key);
void pl_map_put_all(struct pl_run *run, struct node *map, struct node *from);
/* Call it at the start of compute() and its kin, where a HashMap grows. */
void pl_map_fit(struct node *map);
struct value pl_entry_value(struct pl_entry *entry);

/* To a list or set: whether it changed. */
bool pl_add(struct pl_run *run, struct value collection, struct value element);
bool pl_contains(struct pl_run *run, struct value collection, struct value element);

static inline struct value pl_view(enum pl_class view, struct node *map)
{
    return (struct value){.type = VALUE_OBJECT, .len = view, .node = map};
}

struct pl_cursor pl_cursor_of(struct pl_run *run, struct value iterable);
bool pl_cursor_has_next(const struct pl_cursor *cursor);
/* False at the end. */
bool pl_cursor_next(struct pl_run *run, struct pl_cursor *cursor, struct value *value_out);
void pl_cursor_remove(struct pl_run *run, struct pl_cursor *cursor);
/* Throws if items were added or removed behind its back. */
void pl_cursor_check(struct pl_run *run, const struct pl_cursor *cursor);

/* ---- export.c ---- */

/* Makes what a script left in the document fit to be written. Never throws. */
int pl_export(struct pl_run *run, struct escrow_err *err);
/* Copies the nodes in a value to `tree`. It must have no cycle. */
struct value pl_copy(struct tree *tree, struct value value);

/* ---- function.c: lambdas, method references and comparators ---- */

struct pl_function {
    struct value (*call)(struct pl_run *run, const struct pl_function *self,
                         const struct value *args, unsigned count);
    const void *code;
    struct value captured[];
};

struct value pl_call(struct pl_run *run, struct value function, const struct value *args,
                     unsigned count);
struct value pl_call1(struct pl_run *run, struct value function, struct value a);
struct value pl_call2(struct pl_run *run, struct value function, struct value a, struct value b);
bool pl_test(struct pl_run *run, struct value predicate, struct value a);
/* By compareTo() when `comparator` is null. */
int32_t pl_compare_by(struct pl_run *run, struct value comparator, struct value a, struct value b);

/* ---- What the tables of methods lend each other ---- */

struct value pl_base64(struct pl_run *run, str bytes);
/* Each part is cast to `element`. */
struct value pl_join(struct pl_run *run, struct value iterable, str separator, pl_type element);
void pl_joiner_add_text(struct pl_run *run, struct pl_text *text, struct value joiner);
struct value pl_map_merge(struct pl_run *run, struct node *map, struct value key,
                          struct value value, struct value function);
/* Math.max() or Math.min(), of two numbers of one type. */
struct value pl_extreme(struct pl_run *run, struct value a, struct value b, bool greater);
struct value pl_stream_of(struct pl_run *run, struct value iterable, enum pl_class class);
/* A Pattern that lasts as long as the program; `flags` are a literal's letters. Null on a fault. */
struct value pl_pattern_new(struct pl_lasting *lasting, str source, str flags,
                            struct escrow_err *err);
str pl_pattern_source(struct value pattern);
/* =~, or with `whole` ==~. */
bool pl_pattern_test(struct pl_run *run, struct value pattern, struct value string, bool whole);
/* Long.parseLong(), for a number between the two bounds. */
bool pl_parse_integer(str text, int radix, int64_t least, int64_t most, int64_t *value_out);

#endif
