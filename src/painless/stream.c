/* Streams, their collectors, and Optional. A stream is a chain of stages that pull from the last.
 */
#include <math.h>

#include "painless/method.h"

enum stage {
    SOURCE, /* `operand` is what it walks */
    RANGE,  /* from `count` up to `operand` */
    CONCAT, /* `operand` is the second stream */
    FILTER,
    MAP,
    FLAT_MAP,
    PEEK,
    DISTINCT,
    SORTED,
    LIMIT,
    SKIP,
    STAGES
};

struct stream {
    enum stage stage;
    pl_type element; /* what each element is cast to */
    bool used, started;
    struct stream *source, *inner;
    struct value operand;
    int64_t count;
    struct pl_cursor cursor;
};

static pl_type element_of(enum pl_class class)
{
    return class == PL_INT_STREAM      ? PL_INT
           : class == PL_LONG_STREAM   ? PL_LONG
           : class == PL_DOUBLE_STREAM ? PL_DOUBLE
                                       : PL_DEF;
}

static struct value new_stream(struct pl_run *run, enum pl_class class, struct stream stage)
{
    struct stream *stream = pl_alloc(run, sizeof *stream);
    *stream = stage;
    stream->element = element_of(class);
    return pl_object(class, stream);
}

struct value pl_stream_of(struct pl_run *run, struct value iterable, enum pl_class class)
{
    return new_stream(run, class, (struct stream){.stage = SOURCE, .operand = iterable});
}

static struct stream *use(struct pl_run *run, struct value value)
{
    struct stream *stream = value.object;
    if (stream->used)
        pl_throw(run, PL_ILLEGAL_STATE, "stream has already been operated upon or closed");
    stream->used = true;
    return stream;
}

static bool pull(struct pl_run *run, struct stream *stream, struct value *out);

static struct node *drain(struct pl_run *run, struct stream *stream)
{
    struct node *list = pl_node_new(run, PL_ARRAY_LIST);
    for (struct value element; pull(run, stream, &element);)
        pl_list_add(run, list, element);
    return list;
}

static bool pull_stored(struct pl_run *run, struct stream *stream, struct value *out)
{
    if (!stream->started && stream->stage == SORTED) {
        struct node *list = drain(run, stream->source);
        pl_list_sort(run, list, stream->operand);
        stream->operand = value_node(list);
    }
    if (!stream->started)
        stream->cursor = pl_cursor_of(run, stream->operand);
    stream->started = true;
    pl_cursor_check(run, &stream->cursor);
    return pl_cursor_next(run, &stream->cursor, out);
}

static bool pull_flat(struct pl_run *run, struct stream *stream, struct value *out)
{
    while (!stream->inner || !pull(run, stream->inner, out)) {
        if (!pull(run, stream->source, out))
            return false;
        struct value inner =
            pl_cast(run, pl_call1(run, stream->operand, *out), PL_BASE_STREAM, false);
        stream->inner = pl_is_null(inner) ? NULL : use(run, inner);
    }
    return true;
}

/* Whether an element gets through a stage that takes them one by one. */
static bool passes(struct pl_run *run, struct stream *stream, struct value *element)
{
    switch (stream->stage) {
    case FILTER:
        return pl_test(run, stream->operand, *element);
    case DISTINCT:
        return pl_add(run, stream->operand, *element);
    case SKIP:
        return stream->count++ >= stream->operand.integer;
    case PEEK:
        pl_call1(run, stream->operand, *element);
        return true;
    default:
        if (!pl_is_null(stream->operand))
            *element = pl_call1(run, stream->operand, *element);
        return true;
    }
}

static bool pull_uncast(struct pl_run *run, struct stream *stream, struct value *out)
{
    switch (stream->stage) {
    case SOURCE:
    case SORTED:
        return pull_stored(run, stream, out);
    case RANGE:
        *out = pl_convert(pl_long(stream->count), stream->element);
        return stream->count < stream->operand.integer && (stream->count++, true);
    case CONCAT:
        return pull(run, stream->source, out) || pull(run, stream->inner, out);
    case FLAT_MAP:
        return pull_flat(run, stream, out);
    case LIMIT:
        return stream->count++ < stream->operand.integer && pull(run, stream->source, out);
    default:
        while (pull(run, stream->source, out))
            if (passes(run, stream, out))
                return true;
        return false;
    }
}

static bool pull(struct pl_run *run, struct stream *stream, struct value *out)
{
    pl_descend(run);
    if (!pull_uncast(run, stream, out))
        return false;
    *out = pl_cast(run, *out, stream->element, false);
    return true;
}

/* ---- Stages ---- */

/* The variant is a stage, plus STAGES times the class of the result if that changes. */
NATIVE(add_stage)
{
    struct stream stage = {.stage = variant % STAGES,
                           .source = use(run, args[0]),
                           .operand = count > 1 ? args[1] : PL_NULL_VALUE};
    if (stage.stage == DISTINCT)
        stage.operand = value_node(pl_node_new(run, PL_HASH_SET));
    if (stage.stage >= LIMIT && stage.operand.integer < 0)
        pl_throw(run, PL_ILLEGAL_ARGUMENT, "%lld", (long long)stage.operand.integer);
    return new_stream(run, variant >= STAGES ? (unsigned)variant / STAGES : args[0].len, stage);
}

#define TO(class, stage) ((class) * STAGES + (stage))

/* The variant is the class. */
NATIVE(stream_of)
{
    return pl_stream_of(run, count ? args[0] : value_node(pl_array_new(run, PL_DEF, 0)), variant);
}

/* With the variant, the end is part of it. */
NATIVE(range)
{
    bool closed = variant && args[1].integer < INT64_MAX;
    return new_stream(run, args[0].type == VALUE_INT ? PL_INT_STREAM : PL_LONG_STREAM,
                      (struct stream){.stage = RANGE,
                                      .count = args[0].integer,
                                      .operand = pl_long(args[1].integer + closed)});
}

NATIVE(concat)
{
    struct stream *first = use(run, args[0]);
    return new_stream(
        run, args[0].len,
        (struct stream){.stage = CONCAT, .source = first, .inner = use(run, args[1])});
}

/* ---- Optional ---- */

static struct value optional(struct pl_run *run, struct value value)
{
    struct value *box = pl_is_null(value) ? NULL : pl_alloc(run, sizeof *box);
    if (box)
        *box = value;
    return pl_object(PL_OPTIONAL, box);
}

static struct value content_of(struct value box)
{
    return box.object ? *(struct value *)box.object : PL_NULL_VALUE;
}

NATIVE(optional_of)
{
    return optional(run, count ? args[0] : PL_NULL_VALUE);
}

NATIVE(is_present)
{
    return pl_bool(args[0].object);
}

enum fallback {
    NONE,
    GIVEN,
    SUPPLIED,
    THROWN
};

NATIVE(optional_get)
{
    if (args[0].object)
        return content_of(args[0]);
    if (variant == NONE)
        pl_throw(run, PL_NO_SUCH_ELEMENT, "No value present");
    struct value fallback = variant == GIVEN ? args[1] : pl_call(run, args[1], NULL, 0);
    if (variant == THROWN)
        pl_raise(run, pl_cast(run, pl_not_null(run, fallback), PL_EXCEPTION, false));
    return fallback;
}

/* The variant is a stage. */
NATIVE(optional_stage)
{
    if (!args[0].object)
        return variant == PEEK ? PL_NULL_VALUE : args[0];
    if (variant == FILTER)
        return pl_test(run, args[1], content_of(args[0])) ? args[0] : pl_object(PL_OPTIONAL, NULL);
    struct value result = pl_call1(run, args[1], content_of(args[0]));
    return variant == PEEK  ? PL_NULL_VALUE
           : variant == MAP ? optional(run, result)
                            : pl_cast(run, pl_not_null(run, result), PL_OPTIONAL, false);
}

/* ---- Results ---- */

#define FOR_PULLED(element, from)                                                                  \
    struct stream *pulled = use(run, from);                                                        \
    for (struct value element; pull(run, pulled, &element);)

NATIVE(for_each)
{
    FOR_PULLED (element, args[0])
        pl_call1(run, args[1], element);
    return PL_NULL_VALUE;
}

enum match {
    ANY,
    ALL,
    NO
};

NATIVE(match)
{
    FOR_PULLED (element, args[0])
        if (pl_test(run, args[1], element) != (variant == ALL))
            return pl_bool(variant == ANY);
    return pl_bool(variant != ANY);
}

NATIVE(find_first)
{
    FOR_PULLED (element, args[0])
        return optional(run, pl_not_null(run, element));
    return pl_object(PL_OPTIONAL, NULL);
}

NATIVE(count_all)
{
    int64_t total = 0;
    FOR_PULLED (element, args[0])
        total++;
    return pl_long(total);
}

enum reduction {
    BY_FUNCTION,
    GREATEST,
    LEAST
};

static struct value combine(struct pl_run *run, const struct value *args, unsigned count,
                            int variant, struct value a, struct value b)
{
    if (variant == BY_FUNCTION)
        return pl_call2(run, args[count > 2 ? 2 : 1], a, b);
    if (count == 1)
        return pl_extreme(run, a, b, variant == GREATEST);
    int32_t order = pl_compare_by(run, args[1], a, b);
    return (variant == GREATEST ? order < 0 : order > 0) ? b : a;
}

NATIVE(reduce)
{
    bool has_result = count > 2;
    struct value result = has_result ? args[1] : PL_NULL_VALUE;
    FOR_PULLED (element, args[0]) {
        result = has_result ? combine(run, args, count, variant, result, element) : element;
        has_result = true;
    }
    if (count > 2)
        return pl_cast(run, result, pulled->element, false);
    return optional(run, has_result ? pl_cast(run, pl_not_null(run, result), pulled->element, false)
                                    : result);
}

/* With the variant, the average. Java sums doubles by Kahan's method. */
NATIVE(sum)
{
    double high = 0, low = 0, plain = 0;
    uint64_t whole = 0, seen = 0;
    FOR_PULLED (element, args[0]) {
        seen++;
        if (element.type != VALUE_DOUBLE) {
            whole += (uint64_t)element.integer;
            continue;
        }
        double term = element.real - low, total = high + term;
        low = (total - high) - term;
        high = total;
        plain += element.real;
    }
    struct value total = pulled->element != PL_DOUBLE        ? pl_long((int64_t)whole)
                         : isnan(high - low) && isinf(plain) ? pl_double(plain)
                                                             : pl_double(high - low);
    if (!variant)
        return pl_convert(total, pulled->element);
    return optional(run, seen ? pl_double(pl_convert(total, PL_DOUBLE).real / (double)seen)
                              : PL_NULL_VALUE);
}

NATIVE(to_array)
{
    struct stream *stream = use(run, args[0]);
    struct node *list = drain(run, stream);
    struct value model = count > 1 ? pl_call1(run, args[1], pl_int(list->count)) : PL_NULL_VALUE;
    if (count > 1)
        pl_cast(run, pl_not_null(run, model), PL_DEF + PL_DIMENSION, false);
    return pl_array_of(run, value_node(list),
                       count > 1 ? model.node->java.element : stream->element);
}

NATIVE(iterator)
{
    struct pl_cursor *cursor = pl_alloc(run, sizeof *cursor);
    struct node *list = drain(run, use(run, args[0]));
    list->java.read_only = true;
    *cursor = pl_cursor_of(run, value_node(list));
    return pl_object(PL_ITERATOR, cursor);
}

NATIVE(collect_by_functions)
{
    struct value made = pl_call(run, args[1], NULL, 0);
    FOR_PULLED (element, args[0])
        pl_call2(run, args[2], made, element);
    return made;
}

/* ---- Collectors ---- */

enum collecting {
    TO_LIST,
    TO_SET,
    TO_COLLECTION,
    TO_MAP,
    JOINING,
    COUNTING,
    MAPPING,
    AND_THEN,
    GROUPING,
    PARTITIONING,
    SUMMING,                           /* plus the class of the numbers' stream */
    AVERAGING = SUMMING + PL_DIMENSION /* likewise */
};

struct collector {
    int kind;
    unsigned count;
    struct value args[4];
};

NATIVE(new_collector)
{
    struct collector *collector = pl_alloc(run, sizeof *collector);
    *collector = (struct collector){.kind = variant, .count = count};
    for (unsigned i = 0; i < count; i++)
        collector->args[i] = args[i];
    return pl_object(PL_COLLECTOR, collector);
}

static struct value collect_into(struct pl_run *run, struct value stream,
                                 const struct collector *collector);

static struct value supplied(struct pl_run *run, struct value supplier, pl_type type)
{
    return pl_cast(run, pl_not_null(run, pl_call(run, supplier, NULL, 0)), type, false);
}

static struct value collect_map(struct pl_run *run, struct value stream,
                                const struct collector *collector)
{
    const struct value *with = collector->args;
    struct node *map =
        collector->count > 3 ? supplied(run, with[3], PL_MAP).node : pl_node_new(run, PL_HASH_MAP);
    FOR_PULLED (element, stream) {
        struct value key = pl_call1(run, with[0], element), old;
        struct value value = pl_not_null(run, pl_call1(run, with[1], element));
        if (collector->count > 2)
            pl_map_merge(run, map, key, value, with[2]);
        else if (pl_map_get(run, map, key, &old))
            pl_throw(run, PL_ILLEGAL_STATE, "Duplicate key %.*s",
                     STR_ARG(value_text(pl_to_string(run, key))));
        else
            pl_map_put(run, map, key, value, false);
    }
    return value_node(map);
}

static struct value collect_groups(struct pl_run *run, struct value stream,
                                   const struct collector *collector)
{
    const struct value *with = collector->args;
    bool partitions = collector->kind == PARTITIONING;
    struct node *map = collector->count > 2
                           ? supplied(run, with[1], PL_MAP).node
                           : pl_node_new(run, partitions ? PL_LINKED_HASH_MAP : PL_HASH_MAP);
    for (int side = 0; partitions && side < 2; side++)
        pl_map_put(run, map, pl_bool(side), value_node(pl_node_new(run, PL_ARRAY_LIST)), false);
    FOR_PULLED (element, stream) {
        struct value group, key = partitions ? pl_bool(pl_test(run, with[0], element))
                                             : pl_not_null(run, pl_call1(run, with[0], element));
        pl_map_fit(map);
        if (!pl_map_get(run, map, key, &group))
            pl_map_put(run, map, key, group = value_node(pl_node_new(run, PL_ARRAY_LIST)), true);
        pl_add(run, pl_cast(run, pl_not_null(run, group), PL_LIST, false), element);
    }
    struct pl_cursor cursor = pl_cursor_of(run, pl_view(PL_KEYS, map));
    for (struct value key, group; collector->count > 1 && pl_cursor_next(run, &cursor, &key);) {
        pl_map_get(run, map, key, &group);
        pl_map_put(run, map, key,
                   collect_into(run, pl_stream_of(run, group, PL_STREAM),
                                with[collector->count - 1].object),
                   false);
    }
    return value_node(map);
}

static struct value collect_text(struct pl_run *run, struct value stream,
                                 const struct collector *collector)
{
    const struct value *with = collector->args;
    str separator = collector->count ? value_text(pl_chars(run, with[0])) : STR("");
    struct value joined =
        pl_join(run, value_node(drain(run, use(run, stream))), separator, PL_CHAR_SEQUENCE);
    return collector->count > 1 ? pl_concat(run, (struct value[]){with[1], joined, with[2]}, 3)
                                : joined;
}

static struct value collect_sum(struct pl_run *run, struct value stream,
                                const struct collector *collector)
{
    bool averages = collector->kind >= AVERAGING;
    int class = collector->kind - (averages ? AVERAGING : SUMMING);
    struct value numbers =
        add_stage(run, (struct value[]){stream, collector->args[0]}, 2, TO(class, MAP));
    struct value result = sum(run, &numbers, 1, averages);
    return !averages ? result : result.object ? content_of(result) : pl_double(0);
}

static struct value collect_into(struct pl_run *run, struct value stream,
                                 const struct collector *collector)
{
    const struct value *with = collector->args;
    pl_descend(run);
    switch (collector->kind) {
    case TO_LIST:
        return value_node(drain(run, use(run, stream)));
    case TO_SET:
    case TO_COLLECTION: {
        struct value made = collector->kind == TO_SET ? value_node(pl_node_new(run, PL_HASH_SET))
                                                      : supplied(run, with[0], PL_COLLECTION);
        FOR_PULLED (element, stream)
            pl_add(run, made, element);
        return made;
    }
    case TO_MAP:
        return collect_map(run, stream, collector);
    case JOINING:
        return collect_text(run, stream, collector);
    case COUNTING:
        return count_all(run, &stream, 1, 0);
    case MAPPING:
        return collect_into(run, add_stage(run, (struct value[]){stream, with[0]}, 2, MAP),
                            with[1].object);
    case AND_THEN:
        return pl_call1(run, with[1], collect_into(run, stream, with[0].object));
    case GROUPING:
    case PARTITIONING:
        return collect_groups(run, stream, collector);
    default:
        return collect_sum(run, stream, collector);
    }
}

NATIVE(collect)
{
    return collect_into(run, args[0], args[1].object);
}

/* Those that serve every class of stream give a def, and the class is known when they run. */
const struct pl_method pl_stream_methods[] = {
    OWNER(PL_BASE_STREAM),
    ROW_OF("boolean allMatch(Function)", match, ALL),
    ROW_OF("boolean anyMatch(Function)", match, ANY),
    ROW("def collect(Function, Function, Function)", collect_by_functions),
    ROW("long count()", count_all),
    ROW_OF("def distinct()", add_stage, DISTINCT),
    ROW_OF("def filter(Function)", add_stage, FILTER),
    ROW("Optional findAny()", find_first),
    ROW("Optional findFirst()", find_first),
    ROW_OF("def flatMap(Function)", add_stage, FLAT_MAP),
    ROW("void forEach(Function)", for_each),
    ROW("void forEachOrdered(Function)", for_each),
    ROW("Iterator iterator()", iterator),
    ROW_OF("def limit(long)", add_stage, LIMIT),
    ROW_OF("def map(Function)", add_stage, MAP),
    ROW_OF("DoubleStream mapToDouble(Function)", add_stage, TO(PL_DOUBLE_STREAM, MAP)),
    ROW_OF("IntStream mapToInt(Function)", add_stage, TO(PL_INT_STREAM, MAP)),
    ROW_OF("LongStream mapToLong(Function)", add_stage, TO(PL_LONG_STREAM, MAP)),
    ROW_OF("boolean noneMatch(Function)", match, NO),
    ROW_OF("def peek(Function)", add_stage, PEEK),
    ROW_OF("Optional reduce(Function)", reduce, BY_FUNCTION),
    ROW_OF("def reduce(def, Function)", reduce, BY_FUNCTION),
    ROW_OF("def skip(long)", add_stage, SKIP),
    ROW_OF("def sorted()", add_stage, SORTED),
    ROW("def toArray()", to_array),

    OWNER(PL_STREAM),
    ROW("def collect(Collector)", collect),
    ROW("static Stream concat(Stream, Stream)", concat),
    ROW_OF("static Stream empty()", stream_of, PL_STREAM),
    ROW_OF("Optional max(Function)", reduce, GREATEST),
    ROW_OF("Optional min(Function)", reduce, LEAST),
    ROW_OF("static Stream of(def[])", stream_of, PL_STREAM),
    ROW_OF("def reduce(def, Function, Function)", reduce, BY_FUNCTION),
    ROW_OF("Stream sorted(Function)", add_stage, SORTED),
    ROW("def[] toArray(Function)", to_array),

    OWNER(PL_NUMBER_STREAM),
    ROW_OF("DoubleStream asDoubleStream()", add_stage, TO(PL_DOUBLE_STREAM, MAP)),
    ROW_OF("LongStream asLongStream()", add_stage, TO(PL_LONG_STREAM, MAP)),
    ROW_OF("Optional average()", sum, true),
    ROW_OF("Stream boxed()", add_stage, TO(PL_STREAM, MAP)),
    ROW_OF("Stream mapToObj(Function)", add_stage, TO(PL_STREAM, MAP)),
    ROW_OF("Optional max()", reduce, GREATEST),
    ROW_OF("Optional min()", reduce, LEAST),
    ROW_OF("def sum()", sum, false),
    OWNER(PL_INT_STREAM),
    ROW_OF("static IntStream of(int[])", stream_of, PL_INT_STREAM),
    ROW_OF("static IntStream range(int, int)", range, false),
    ROW_OF("static IntStream rangeClosed(int, int)", range, true),
    OWNER(PL_LONG_STREAM),
    ROW_OF("static LongStream range(long, long)", range, false),
    ROW_OF("static LongStream rangeClosed(long, long)", range, true),

    OWNER(PL_COLLECTORS),
    ROW_OF("static Collector averagingDouble(Function)", new_collector,
           AVERAGING + PL_DOUBLE_STREAM),
    ROW_OF("static Collector averagingInt(Function)", new_collector, AVERAGING + PL_INT_STREAM),
    ROW_OF("static Collector averagingLong(Function)", new_collector, AVERAGING + PL_LONG_STREAM),
    ROW_OF("static Collector collectingAndThen(Collector, Function)", new_collector, AND_THEN),
    ROW_OF("static Collector counting()", new_collector, COUNTING),
    ROW_OF("static Collector groupingBy(Function)", new_collector, GROUPING),
    ROW_OF("static Collector groupingBy(Function, Collector)", new_collector, GROUPING),
    ROW_OF("static Collector groupingBy(Function, Function, Collector)", new_collector, GROUPING),
    ROW_OF("static Collector joining()", new_collector, JOINING),
    ROW_OF("static Collector joining(CharSequence)", new_collector, JOINING),
    ROW_OF("static Collector joining(CharSequence, CharSequence, CharSequence)", new_collector,
           JOINING),
    ROW_OF("static Collector mapping(Function, Collector)", new_collector, MAPPING),
    ROW_OF("static Collector partitioningBy(Function)", new_collector, PARTITIONING),
    ROW_OF("static Collector partitioningBy(Function, Collector)", new_collector, PARTITIONING),
    ROW_OF("static Collector summingDouble(Function)", new_collector, SUMMING + PL_DOUBLE_STREAM),
    ROW_OF("static Collector summingInt(Function)", new_collector, SUMMING + PL_INT_STREAM),
    ROW_OF("static Collector summingLong(Function)", new_collector, SUMMING + PL_LONG_STREAM),
    ROW_OF("static Collector toCollection(Function)", new_collector, TO_COLLECTION),
    ROW_OF("static Collector toList()", new_collector, TO_LIST),
    ROW_OF("static Collector toMap(Function, Function)", new_collector, TO_MAP),
    ROW_OF("static Collector toMap(Function, Function, Function)", new_collector, TO_MAP),
    ROW_OF("static Collector toMap(Function, Function, Function, Function)", new_collector, TO_MAP),
    ROW_OF("static Collector toSet()", new_collector, TO_SET),

    OWNER(PL_OPTIONAL),
    ROW("static Optional empty()", optional_of),
    ROW_OF("Optional filter(Function)", optional_stage, FILTER),
    ROW_OF("Optional flatMap(Function)", optional_stage, FLAT_MAP),
    ROW_OF("def get()", optional_get, NONE),
    ROW_OF("def getAsDouble()", optional_get, NONE),
    ROW_OF("def getAsInt()", optional_get, NONE),
    ROW_OF("def getAsLong()", optional_get, NONE),
    ROW_OF("void ifPresent(Function)", optional_stage, PEEK),
    ROW("boolean isPresent()", is_present),
    ROW_OF("Optional map(Function)", optional_stage, MAP),
    ROW("static Optional of(Object)", optional_of),
    ROW("static Optional ofNullable(def)", optional_of),
    ROW_OF("def orElse(def)", optional_get, GIVEN),
    ROW_OF("def orElseGet(Function)", optional_get, SUPPLIED),
    ROW_OF("def orElseThrow(Function)", optional_get, THROWN),
    LAST_ROW,
};
