/* Java's methods: the tables that list them, and how a call finds one. */
#ifndef PAINLESS_METHOD_H
#define PAINLESS_METHOD_H

#include "painless/runtime.h"

enum {
    PL_MAX_ARGS = 9 /* with the receiver */
};

/* `args` have the signature's types; the receiver, if any, is the first of `count`. */
typedef struct value pl_native(struct pl_run *run, const struct value *args, unsigned count,
                               int variant);

#define PL_UNUSED __attribute__((unused))
#define NATIVE(name)                                                                               \
    static struct value name(PL_UNUSED struct pl_run *run, PL_UNUSED const struct value *args,     \
                             PL_UNUSED unsigned count, PL_UNUSED int variant)

/*
 * A row of a table. The signature is as in Java, without names for the parameters; a constructor is
 * called `new`, and a constant has no parentheses. Null is refused for a parameter unless its type
 * is def or ends in `?`. The result `self` has the receiver's type. A row serves the classes that
 * extend its owner.
 */
struct pl_method {
    const char *signature;
    pl_native *native; /* NULL in a row that names the owner of the rows after it */
    int variant;
    /* Optional. Sees a first argument that is a literal string, and says what escrow lacks for it.
     */
    const char *(*lacks)(str literal);
};

#define OWNER(class) {"", NULL, class, NULL}
#define ROW(signature, native) {signature, native, 0, NULL}
#define ROW_OF(signature, native, variant) {signature, native, variant, NULL}
#define LAST_ROW {NULL, NULL, 0, NULL}

extern const struct pl_method pl_collection_methods[], pl_format_methods[], pl_function_methods[],
    pl_map_methods[], pl_network_methods[], pl_number_methods[], pl_object_methods[],
    pl_regex_methods[], pl_stream_methods[], pl_string_methods[], pl_time_methods[],
    pl_time_text_methods[], pl_zone_methods[];

/* All of those, and then NULL. */
extern const struct pl_method *const pl_method_tables[];

str pl_method_name(const struct pl_method *method);

/* A row, with its signature read. */
struct pl_target {
    const struct pl_method *method;
    enum pl_class owner;
    bool is_static, is_constant, gives_self;
    pl_type result;
    unsigned count; /* of parameters, without the receiver */
    pl_type params[PL_MAX_ARGS];
    unsigned nullable; /* a bit for each parameter */
    struct pl_target *next;
};

/* The methods of one name, and the one that a place in a script used last. */
struct pl_site {
    str name;
    struct pl_target *targets;
    const struct pl_target *last;
    enum pl_class last_class;
};

/* Adds the rows called `name` to a list. */
struct pl_target *pl_targets_named(struct arena *arena, str name, struct pl_target *list);
/* The method with `count` parameters that an instance of `type` has, or NULL. */
const struct pl_target *pl_instance_target(const struct pl_target *list, pl_type type,
                                           unsigned count);
const struct pl_target *pl_static_target(const struct pl_target *list, pl_type type, unsigned count,
                                         bool is_constant);
/* Casts the arguments in place, and calls it. A constructor's variant is its class. */
struct value pl_invoke(struct pl_run *run, const struct pl_target *target, struct value *args,
                       unsigned count);
/* The same for the method that args[0] has. */
struct value pl_dispatch(struct pl_run *run, struct pl_site *site, struct value *args,
                         unsigned count);

#endif
