/* Calling what a script passes as a function, and the functions that Comparator makes. */
#include "painless/method.h"

struct value pl_call(struct pl_run *run, struct value function, const struct value *args,
                     unsigned count)
{
    const struct pl_function *callee = function.object;
    pl_descend(run);
    return callee->call(run, callee, args, count);
}

struct value pl_call1(struct pl_run *run, struct value function, struct value a)
{
    return pl_call(run, function, &a, 1);
}

struct value pl_call2(struct pl_run *run, struct value function, struct value a, struct value b)
{
    return pl_call(run, function, (struct value[]){a, b}, 2);
}

bool pl_test(struct pl_run *run, struct value predicate, struct value a)
{
    return pl_cast(run, pl_call1(run, predicate, a), PL_BOOLEAN, false).integer;
}

int32_t pl_compare_by(struct pl_run *run, struct value comparator, struct value a, struct value b)
{
    if (pl_is_null(comparator))
        return pl_compare(run, a, b);
    return (int32_t)pl_cast(run, pl_call2(run, comparator, a, b), PL_INT, false).integer;
}

/* A made function has captured its kind and two operands, which may be null. */
enum made {
    NATURAL,
    REVERSED,
    THEN,
    NULLS_FIRST,
    NULLS_LAST,
    BY_ENTRY_KEY,
    BY_ENTRY_VALUE,
    BY_KEY, /* plus the type that the key is cast to */
};

static struct value entry_part(struct pl_run *run, struct value value, bool key)
{
    struct pl_entry *entry = pl_cast(run, pl_not_null(run, value), PL_ENTRY, false).object;
    return key ? entry->key : pl_entry_value(entry);
}

static int32_t compare_as_made(struct pl_run *run, const struct value *made, struct value a,
                               struct value b)
{
    int kind = (int)made[0].integer;
    int32_t order;
    switch (kind) {
    case NATURAL:
        return pl_compare(run, a, b);
    case REVERSED:
        return pl_compare_by(run, made[1], b, a);
    case THEN:
        order = pl_compare_by(run, made[1], a, b);
        return order ? order : pl_compare_by(run, made[2], a, b);
    case NULLS_FIRST:
    case NULLS_LAST:
        if (pl_is_null(a) || pl_is_null(b))
            return (pl_is_null(a) - pl_is_null(b)) * (kind == NULLS_LAST ? 1 : -1);
        return pl_is_null(made[1]) ? 0 : pl_compare_by(run, made[1], a, b);
    case BY_ENTRY_KEY:
    case BY_ENTRY_VALUE:
        a = entry_part(run, a, kind == BY_ENTRY_KEY);
        return pl_compare_by(run, made[1], a, entry_part(run, b, kind == BY_ENTRY_KEY));
    default:
        a = pl_cast(run, pl_call1(run, made[1], a), (pl_type)(kind - BY_KEY), false);
        b = pl_cast(run, pl_call1(run, made[1], b), (pl_type)(kind - BY_KEY), false);
        return pl_compare_by(run, made[2], a, b);
    }
}

static struct value call_comparator(struct pl_run *run, const struct pl_function *self,
                                    const struct value *args, unsigned count)
{
    if (count != 2)
        pl_throw(run, PL_CLASS_CAST, "a comparator takes two arguments");
    return pl_int(compare_as_made(run, self->captured, args[0], args[1]));
}

NATIVE(make_comparator)
{
    struct pl_function *made = pl_alloc(run, sizeof *made + 3 * sizeof *made->captured);
    made->call = call_comparator;
    made->captured[0] = pl_int(variant);
    for (unsigned i = 0; i < count; i++)
        made->captured[i + 1] = args[i];
    return pl_object(PL_FUNCTION, made);
}

NATIVE(then_by_key)
{
    struct value both[] = {args[0], make_comparator(run, args + 1, count - 1, variant)};
    return make_comparator(run, both, 2, THEN);
}

static struct value call_identity(struct pl_run *run, PL_UNUSED const struct pl_function *self,
                                  const struct value *args, unsigned count)
{
    if (count != 1)
        pl_throw(run, PL_CLASS_CAST, "identity() takes one argument");
    return args[0];
}

NATIVE(identity)
{
    struct pl_function *made = pl_alloc(run, sizeof *made);
    made->call = call_identity;
    return pl_object(PL_FUNCTION, made);
}

NATIVE(apply)
{
    return pl_cast(run, pl_call(run, args[0], args + 1, count - 1), (pl_type)variant, false);
}

const struct pl_method pl_function_methods[] = {
    OWNER(PL_FUNCTION),
    ROW_OF("def accept(def)", apply, PL_DEF),
    ROW_OF("def accept(def, def)", apply, PL_DEF),
    ROW_OF("def apply(def)", apply, PL_DEF),
    ROW_OF("def apply(def, def)", apply, PL_DEF),
    ROW_OF("int compare(def, def)", apply, PL_INT),
    ROW_OF("def get()", apply, PL_DEF),
    ROW_OF("boolean test(def)", apply, PL_BOOLEAN),
    ROW_OF("boolean test(def, def)", apply, PL_BOOLEAN),
    ROW("static Function identity()", identity),

    ROW_OF("static Function comparing(Function)", make_comparator, BY_KEY + PL_DEF),
    ROW_OF("static Function comparing(Function, Function)", make_comparator, BY_KEY + PL_DEF),
    ROW_OF("static Function comparingDouble(Function)", make_comparator, BY_KEY + PL_DOUBLE),
    ROW_OF("static Function comparingInt(Function)", make_comparator, BY_KEY + PL_INT),
    ROW_OF("static Function comparingLong(Function)", make_comparator, BY_KEY + PL_LONG),
    ROW_OF("static Function naturalOrder()", make_comparator, NATURAL),
    ROW_OF("static Function nullsFirst(Function?)", make_comparator, NULLS_FIRST),
    ROW_OF("static Function nullsLast(Function?)", make_comparator, NULLS_LAST),
    ROW_OF("static Function reverseOrder()", make_comparator, REVERSED),
    ROW_OF("Function reversed()", make_comparator, REVERSED),
    ROW_OF("Function thenComparing(Function)", make_comparator, THEN),
    ROW_OF("Function thenComparing(Function, Function)", then_by_key, BY_KEY + PL_DEF),
    ROW_OF("Function thenComparingDouble(Function)", then_by_key, BY_KEY + PL_DOUBLE),
    ROW_OF("Function thenComparingInt(Function)", then_by_key, BY_KEY + PL_INT),
    ROW_OF("Function thenComparingLong(Function)", then_by_key, BY_KEY + PL_LONG),

    OWNER(PL_COLLECTIONS),
    ROW_OF("static Function reverseOrder()", make_comparator, REVERSED),
    ROW_OF("static Function reverseOrder(Function?)", make_comparator, REVERSED),
    OWNER(PL_ENTRY),
    ROW_OF("static Function comparingByKey()", make_comparator, BY_ENTRY_KEY),
    ROW_OF("static Function comparingByKey(Function)", make_comparator, BY_ENTRY_KEY),
    ROW_OF("static Function comparingByValue()", make_comparator, BY_ENTRY_VALUE),
    ROW_OF("static Function comparingByValue(Function)", make_comparator, BY_ENTRY_VALUE),
    LAST_ROW,
};
