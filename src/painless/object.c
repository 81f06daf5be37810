/* equals(), hashCode(), compareTo() and toString() of every class, and the methods of exceptions.
 */
#include <math.h>

#include "base/real.h"
#include "painless/method.h"
#include "painless/time.h"

static bool is_list(struct value value)
{
    return pl_instance_of(NULL, value, PL_LIST);
}

static bool is_set(struct value value)
{
    return (value.type == VALUE_NODE && value.node->kind == NODE_SET) ||
           pl_is_object(value, PL_KEYS) || pl_is_object(value, PL_ENTRIES);
}

/* A map as the set of its entries. */
static struct value members_of(struct value value)
{
    return pl_is_map(value) ? pl_view(PL_ENTRIES, value.node) : value;
}

/* As doubleToLongBits(), for which all NaNs are one. */
static int64_t bits_of(struct value real)
{
    if (real.type == VALUE_DOUBLE)
        return isnan(real.real) ? 0x7ff8000000000000 : real.integer;
    float single = (float)real.real;
    int32_t bits;
    memcpy(&bits, &single, sizeof bits);
    return isnan(single) ? 0x7fc00000 : bits;
}

static bool containers_equal(struct pl_run *run, struct value a, struct value b)
{
    if (pl_node_of(run, a)->count != pl_node_of(run, b)->count)
        return false;
    struct pl_cursor cursor = pl_cursor_of(run, members_of(a));
    for (struct value member; pl_cursor_next(run, &cursor, &member);)
        if (is_list(a) ? !pl_equals(run, member, item_value(b.node, &b.node->items[cursor.at - 1]))
                       : !pl_contains(run, members_of(b), member))
            return false;
    return true;
}

static bool objects_equal(struct pl_run *run, struct value a, struct value b)
{
    if (a.type == b.type && a.len == b.len && a.object == b.object)
        return true;
    pl_descend(run);
    if ((is_list(a) && is_list(b)) || (pl_is_map(a) && pl_is_map(b)) || (is_set(a) && is_set(b)))
        return containers_equal(run, a, b);
    if (a.type != VALUE_OBJECT || !pl_is_object(b, a.len))
        return false;
    if (a.len == PL_ENTRY)
        return pl_equals(run, ((struct pl_entry *)a.object)->key,
                         ((struct pl_entry *)b.object)->key) &&
               pl_equals(run, pl_entry_value(a.object), pl_entry_value(b.object));
    if (a.len == PL_OPTIONAL)
        return a.object && b.object &&
               pl_equals(run, *(struct value *)a.object, *(struct value *)b.object);
    return pl_is_time(a) && pl_time_equals(a, b);
}

bool pl_equals(struct pl_run *run, struct value a, struct value b)
{
    if (a.type >= VALUE_NODE)
        return b.type >= VALUE_NODE && objects_equal(run, a, b);
    if (a.type != b.type)
        return false;
    if (a.type < VALUE_BIG)
        return a.type == VALUE_NULL ||
               (a.type >= VALUE_FLOAT ? bits_of(a) == bits_of(b) : a.integer == b.integer);
    run->steps -= a.len / (8 * PL_BYTES_A_STEP);
    return str_equal(value_text(a), value_text(b));
}

static uint32_t hash_string(struct pl_run *run, struct value string)
{
    uint32_t hash = 0;
    struct pl_units units = {.rest = value_text(string)};
    pl_spend_bytes(run, string.len);
    /* Four characters a step, as each step waits for the one before. */
    for (; units.rest.len >= 4 && !(tree_word_at(units.rest.ptr, 4) & 0x8080808080808080U);
         units.rest = str_after(units.rest, 4)) {
        const unsigned char *at = (const unsigned char *)units.rest.ptr;
        hash = 923521U * hash + 29791U * at[0] + 961U * at[1] + 31U * at[2] + at[3];
    }
    for (; units.rest.len && (unsigned char)units.rest.ptr[0] < 128;
         units.rest = str_after(units.rest, 1))
        hash = 31 * hash + (unsigned char)units.rest.ptr[0];
    for (int32_t unit; (units.rest.len || units.pending) && (unit = pl_take_unit(&units)) >= 0;)
        hash = 31 * hash + (uint32_t)unit;
    return hash;
}

static uint32_t hash_object(struct pl_run *run, struct value value)
{
    pl_descend(run);
    if (pl_is_object(value, PL_ENTRY))
        return (uint32_t)(pl_hash(run, ((struct pl_entry *)value.object)->key) ^
                          pl_hash(run, pl_entry_value(value.object)));
    if (pl_is_object(value, PL_OPTIONAL))
        return value.object ? (uint32_t)pl_hash(run, *(struct value *)value.object) : 0;
    if (pl_is_time(value))
        return pl_time_hash(value);
    if (!is_list(value) && !is_set(value) && !pl_is_map(value))
        return value.len; /* Java's is arbitrary */
    uint32_t hash = is_list(value);
    struct pl_cursor cursor = pl_cursor_of(run, members_of(value));
    for (struct value member; pl_cursor_next(run, &cursor, &member);)
        hash = (is_list(value) ? 31 : 1) * hash + (uint32_t)pl_hash(run, member);
    return hash;
}

int32_t pl_hash(struct pl_run *run, struct value value)
{
    uint64_t bits = (uint64_t)value.integer;
    switch (value.type) {
    case VALUE_NULL:
        return 0;
    case VALUE_BOOL:
        return bits ? 1231 : 1237;
    case VALUE_FLOAT:
        return (int32_t)bits_of(value);
    case VALUE_DOUBLE:
    case VALUE_LONG:
        bits = value.type == VALUE_LONG ? bits : (uint64_t)bits_of(value);
        return (int32_t)(bits ^ bits >> 32);
    case VALUE_BIG:
    case VALUE_STRING:
        return (int32_t)hash_string(run, value);
    case VALUE_NODE:
    case VALUE_OBJECT:
        return (int32_t)hash_object(run, value);
    default:
        return (int32_t)bits;
    }
}

static int32_t compare_strings(struct pl_run *run, struct value a, struct value b)
{
    struct pl_units left = {.rest = value_text(a)}, right = {.rest = value_text(b)};
    pl_spend_bytes(run, a.len < b.len ? a.len : b.len);
    for (;;) {
        int32_t x = pl_take_unit(&left), y = pl_take_unit(&right);
        if (x < 0 || y < 0)
            return (int32_t)pl_length(run, a) - (int32_t)pl_length(run, b);
        if (x != y)
            return x - y;
    }
}

int32_t pl_compare(struct pl_run *run, struct value a, struct value b)
{
    enum pl_class class = pl_class_of(run, pl_not_null(run, a));
    if (class != pl_class_of(run, pl_not_null(run, b)) ||
        (class != PL_STRING && !pl_extends(class, PL_COMPARABLE)))
        pl_throw(run, PL_CLASS_CAST, "cannot compare %s with %s", pl_class_name(class),
                 pl_class_name(pl_class_of(run, b)));
    pl_spend(run, 1);
    if (a.type == VALUE_STRING)
        return compare_strings(run, a, b);
    if (pl_is_time(a))
        return pl_time_compare(a, b);
    if (a.type == VALUE_INT || a.type == VALUE_LONG)
        return (a.integer > b.integer) - (a.integer < b.integer);
    if (a.type != VALUE_FLOAT && a.type != VALUE_DOUBLE)
        return (int32_t)(a.integer - b.integer);
    /* NaN is the greatest, and -0.0 is less than 0.0. */
    return a.real < b.real   ? -1
           : a.real > b.real ? 1
                             : (bits_of(a) > bits_of(b)) - (bits_of(a) < bits_of(b));
}

static void add_container(struct pl_run *run, struct pl_text *text, struct value value)
{
    struct pl_cursor cursor = pl_cursor_of(run, members_of(value));
    pl_text_add(run, text, pl_is_map(value) ? STR("{") : STR("["));
    for (struct value member; pl_cursor_next(run, &cursor, &member);) {
        pl_text_add(run, text, cursor.at > 1 ? STR(", ") : STR(""));
        if (pl_is_map(value)) {
            pl_text_add_value(run, text, ((struct pl_entry *)member.object)->key);
            pl_text_add(run, text, STR("="));
            member = pl_entry_value(member.object);
        }
        if (member.type == VALUE_NODE && value.type == VALUE_NODE && member.node == value.node)
            pl_text_add(run, text, pl_is_map(value) ? STR("(this Map)") : STR("(this Collection)"));
        else
            pl_text_add_value(run, text, member);
    }
    pl_text_add(run, text, pl_is_map(value) ? STR("}") : STR("]"));
}

static void add_exception(struct pl_run *run, struct pl_text *text, struct value value)
{
    const struct pl_exception *exception = value.object;
    pl_text_printf(run, text, "%s.%s", pl_class_package(value.len),
                   pl_class_name((pl_type)value.len));
    if (pl_is_null(exception->message))
        return;
    pl_text_add(run, text, STR(": "));
    pl_text_add_value(run, text, exception->message);
}

static void add_object(struct pl_run *run, struct pl_text *text, struct value value)
{
    enum pl_class class = pl_class_of(run, value);
    pl_descend(run);
    if (class == PL_STRING_BUILDER) {
        pl_text_add(run, text, value_text(pl_text_value(value.object)));
    } else if (class == PL_STRING_JOINER) {
        pl_joiner_add_text(run, text, value);
    } else if (class == PL_PATTERN) {
        pl_text_add(run, text, pl_pattern_source(value));
    } else if (class == PL_ENTRY) {
        pl_text_add_value(run, text, ((struct pl_entry *)value.object)->key);
        pl_text_add(run, text, STR("="));
        pl_text_add_value(run, text, pl_entry_value(value.object));
    } else if (pl_is_map(value) || pl_extends(class, PL_COLLECTION)) {
        add_container(run, text, value);
    } else if (pl_extends(class, PL_EXCEPTION)) {
        add_exception(run, text, value);
    } else if (pl_is_time(value) || pl_extends(class, PL_ENUM)) {
        pl_time_add_text(run, text, value);
    } else if (class == PL_ARRAY) {
        /* Java writes an address here, so no script can depend on more than the start. */
        pl_text_printf(run, text, "[Ljava.lang.%s;@0", pl_class_name(value.node->java.element));
    } else {
        pl_throw(run, PL_ERROR, "escrow has no text for a value of class %s", pl_class_name(class));
    }
}

static void add_integer(struct pl_run *run, struct pl_text *text, int64_t integer)
{
    struct buf *digits = &run->tree->scratch;
    digits->len = 0;
    buf_add_int(digits, integer);
    pl_text_add(run, text, buf_str(digits));
}

void pl_text_add_value(struct pl_run *run, struct pl_text *text, struct value value)
{
    char digits[REAL_BYTES];
    switch (value.type) {
    case VALUE_NULL:
        pl_text_add(run, text, STR("null"));
        break;
    case VALUE_BOOL:
        pl_text_add(run, text, value.integer ? STR("true") : STR("false"));
        break;
    case VALUE_CHAR:
        pl_text_add_code(run, text, (uint32_t)value.integer);
        break;
    case VALUE_FLOAT:
    case VALUE_DOUBLE:
        pl_spend(run, PL_SLOW_STEPS);
        pl_text_add(
            run, text,
            (str){digits, real_text(value.real, value.type == VALUE_FLOAT, REAL_JAVA, digits)});
        break;
    case VALUE_BIG:
    case VALUE_STRING:
        pl_text_add(run, text, value_text(value));
        break;
    case VALUE_NODE:
    case VALUE_OBJECT:
        add_object(run, text, value);
        break;
    default:
        add_integer(run, text, value.integer);
    }
}

struct value pl_to_string(struct pl_run *run, struct value value)
{
    struct pl_text text = {0};
    if (value.type == VALUE_STRING)
        return value;
    pl_text_add_value(run, &text, value);
    return pl_text_value(&text);
}

NATIVE(equals)
{
    return pl_bool(pl_equals(run, args[0], args[1]));
}

NATIVE(hash_code)
{
    return pl_int(pl_hash(run, args[0]));
}

NATIVE(to_string)
{
    return count == 2 && pl_is_null(args[0]) ? args[1] : pl_to_string(run, args[0]);
}

NATIVE(compare)
{
    return pl_int(pl_compare(run, args[0], args[1]));
}

NATIVE(is_null)
{
    return pl_bool(pl_is_null(args[0]) == variant);
}

NATIVE(require)
{
    if (pl_is_null(args[0]))
        pl_raise(run, pl_exception_new(run, PL_NULL_POINTER, count == 2 ? args[1] : args[0]));
    return args[0];
}

NATIVE(new_exception)
{
    return pl_exception_new(run, (enum pl_class)args[0].integer, args[1]);
}

NATIVE(message)
{
    return ((struct pl_exception *)args[0].object)->message;
}

const struct pl_method pl_object_methods[] = {
    OWNER(PL_OBJECT),
    ROW("boolean equals(def)", equals),
    ROW("int hashCode()", hash_code),
    ROW("String toString()", to_string),

    OWNER(PL_COMPARABLE),
    ROW("int compareTo(Object)", compare),
    OWNER(PL_BOXED_BOOLEAN),
    ROW("static int compare(boolean, boolean)", compare),
    ROW("static String toString(boolean)", to_string),
    OWNER(PL_BOXED_CHAR),
    ROW("static int compare(char, char)", compare),
    ROW("static String toString(char)", to_string),
    OWNER(PL_BOXED_INT),
    ROW("int compareTo(int)", compare),
    ROW("static int compare(int, int)", compare),
    ROW("static String toString(int)", to_string),
    OWNER(PL_BOXED_LONG),
    ROW("int compareTo(long)", compare),
    ROW("static int compare(long, long)", compare),
    ROW("static String toString(long)", to_string),
    OWNER(PL_BOXED_FLOAT),
    ROW("int compareTo(float)", compare),
    ROW("static int compare(float, float)", compare),
    ROW("static String toString(float)", to_string),
    OWNER(PL_BOXED_DOUBLE),
    ROW("int compareTo(double)", compare),
    ROW("static int compare(double, double)", compare),
    ROW("static String toString(double)", to_string),
    OWNER(PL_STRING),
    ROW("static String valueOf(def)", to_string),

    OWNER(PL_OBJECTS),
    ROW("static boolean equals(def, def)", equals),
    ROW("static int hashCode(def)", hash_code),
    ROW_OF("static boolean isNull(def)", is_null, true),
    ROW_OF("static boolean nonNull(def)", is_null, false),
    ROW("static def requireNonNull(def)", require),
    ROW("static def requireNonNull(def, String?)", require),
    ROW("static String toString(def)", to_string),
    ROW("static String toString(def, String?)", to_string),

    OWNER(PL_ERROR),
    ROW("new(int, String?)", new_exception), /* see build_exception() */
    OWNER(PL_EXCEPTION),
    ROW("String getLocalizedMessage()", message),
    ROW("String getMessage()", message),
    LAST_ROW,
};
