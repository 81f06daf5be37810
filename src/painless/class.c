#include "painless/runtime.h"

static const struct {
    const char *name, *package;
    uint8_t parents[3]; /* from the second place on; 0 ends them */
} classes[] = {
#define CLASS(id, name, package, ...) [PL_##id] = {name, package, {0, __VA_ARGS__}},
#include "painless/classes.def"
#undef CLASS
};

_Static_assert(PL_CLASS_COUNT <= PL_DIMENSION, "a class is a byte");
_Static_assert(PL_DOUBLE == (int)VALUE_DOUBLE && PL_STRING == PL_BOXED + (int)VALUE_STRING,
               "a scalar's class follows from its type");

/* Interfaces that one class of ours stands for. */
static const struct {
    const char *name;
    enum pl_class class;
} aliases[] = {
    {"BiConsumer", PL_FUNCTION},      {"BiFunction", PL_FUNCTION},
    {"BiPredicate", PL_FUNCTION},     {"BinaryOperator", PL_FUNCTION},
    {"Comparator", PL_FUNCTION},      {"Consumer", PL_FUNCTION},
    {"Predicate", PL_FUNCTION},       {"Supplier", PL_FUNCTION},
    {"UnaryOperator", PL_FUNCTION},   {"OptionalDouble", PL_OPTIONAL},
    {"OptionalInt", PL_OPTIONAL},     {"OptionalLong", PL_OPTIONAL},
    {"TemporalUnit", PL_CHRONO_UNIT}, {"TemporalField", PL_CHRONO_FIELD},
};

static bool is_qualified(str name, const char *package, const char *simple)
{
    str prefix = str_of(package);
    return prefix.len && name.len > prefix.len && str_starts(name, prefix) &&
           name.ptr[prefix.len] == '.' && str_is(str_after(name, prefix.len + 1), simple);
}

int pl_class_named(str name, bool internal)
{
    for (int i = 0; i < PL_CLASS_COUNT; i++)
        if ((internal || classes[i].package) &&
            (str_is(name, classes[i].name) ||
             is_qualified(name, classes[i].package, classes[i].name)))
            return i;
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        if (str_is(name, aliases[i].name))
            return (int)aliases[i].class;
    return -1;
}

const char *pl_class_name(pl_type type)
{
    return classes[type < PL_DIMENSION ? type : PL_ARRAY].name;
}

const char *pl_class_package(enum pl_class class)
{
    return classes[class].package ? classes[class].package : "java.util";
}

bool pl_extends(pl_type type, pl_type parent)
{
    if (type == parent || ((parent == PL_OBJECT || parent == PL_DEF) && type > PL_NULL))
        return true;
    if (type >= PL_DIMENSION && parent >= PL_DIMENSION)
        return pl_extends(type - PL_DIMENSION, parent - PL_DIMENSION);
    if (type >= PL_DIMENSION)
        return parent == PL_ARRAY;
    for (size_t i = 1; i < COUNT_OF(classes[type].parents) && classes[type].parents[i]; i++)
        if (pl_extends(classes[type].parents[i], parent))
            return true;
    return false;
}

enum pl_class pl_class_of(const struct pl_run *run, struct value value)
{
    if (value.type != VALUE_NODE)
        return value.type == VALUE_OBJECT ? value.len : (unsigned)PL_BOXED + value.type;
    const struct node *node = value.node;
    /* The cluster shows a condition the document through wrappers, which are just Map or List. */
    bool wrapped = run->read_only && node->tree == run->tree && !node->java.temporary;
    if ((wrapped || node->java.read_only) && node->java.class != PL_ARRAY)
        return node->kind == NODE_MAP ? PL_MAP : node->kind == NODE_LIST ? PL_LIST : PL_SET;
    return node->java.class         ? node->java.class
           : node->kind == NODE_MAP ? PL_HASH_MAP
                                    : PL_ARRAY_LIST;
}

bool pl_instance_of_slowly(const struct pl_run *run, struct value value, pl_type type)
{
    if (value.type == VALUE_NODE && value.node->java.class == PL_ARRAY)
        return pl_extends(value.node->java.element + PL_DIMENSION, type);
    return pl_extends(pl_class_of(run, value), pl_is_primitive(type) ? type + PL_BOXED : type);
}

bool pl_widens(pl_type from, pl_type to)
{
    return from == to || (pl_is_numeric(from) && pl_is_numeric(to) && from < to && to != PL_CHAR);
}

struct value pl_cast_slowly(struct pl_run *run, struct value value, pl_type type, bool explicit)
{
    pl_type primitive = pl_unboxed(type);
    if (type == PL_CHAR_SEQUENCE && value.type == VALUE_STRING)
        return value;
    if (pl_is_null(value)) {
        if (pl_is_primitive(type))
            pl_throw(run, PL_NULL_POINTER, "expected %s, found null", pl_class_name(type));
        return value;
    }
    if (pl_is_numeric(primitive) && pl_is_numeric(value.type) &&
        (explicit || pl_widens(value.type, primitive)))
        return pl_convert(value, primitive);
    if (explicit && primitive == PL_CHAR && value.type == VALUE_STRING &&
        pl_length(run, value) == 1)
        return value_integer(VALUE_CHAR, pl_char_at(run, value, 0));
    if (explicit && type == PL_STRING && value.type == VALUE_CHAR)
        return pl_to_string(run, value);
    if (!pl_instance_of(run, value, type))
        pl_throw(run, PL_CLASS_CAST, "expected %s, found %s", pl_class_name(type),
                 pl_class_name(pl_class_of(run, value)));
    return value;
}
