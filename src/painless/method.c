#include "painless/method.h"

#include <assert.h>

const struct pl_method *const pl_method_tables[] = {pl_collection_methods, pl_format_methods,
                                                    pl_function_methods,   pl_map_methods,
                                                    pl_network_methods,    pl_number_methods,
                                                    pl_object_methods,     pl_regex_methods,
                                                    pl_stream_methods,     pl_string_methods,
                                                    pl_time_methods,       pl_time_text_methods,
                                                    pl_zone_methods,       NULL};

static bool take_suffix(str *text, str suffix)
{
    if (text->len < suffix.len || !str_equal(str_after(*text, text->len - suffix.len), suffix))
        return false;
    text->len -= suffix.len;
    return true;
}

static pl_type read_type(str text)
{
    bool is_array = take_suffix(&text, STR("[]"));
    int class = pl_class_named(text, true);
    assert(class >= 0);
    return (pl_type)(class + (is_array ? PL_DIMENSION : 0));
}

str pl_method_name(const struct pl_method *method)
{
    const char *signature = method->signature;
    const char *end = signature + strcspn(signature, "("), *start = end;
    while (start > signature && start[-1] != ' ')
        start--;
    return (str){start, (size_t)(end - start)};
}

static void read_signature(struct pl_target *target, str name)
{
    str rest = str_of(target->method->signature), params = str_of(name.ptr + name.len);
    bool is_new = str_is(name, "new");
    target->is_static = is_new || str_starts(rest, STR("static "));
    if (target->is_static && !is_new)
        str_cut(&rest, ' ');
    str result = str_cut(&rest, ' ');
    target->gives_self = str_is(result, "self");
    target->result = is_new || target->gives_self ? (pl_type)target->owner : read_type(result);
    target->is_constant = !params.len;
    for (rest = params.len ? (str){params.ptr + 1, params.len - 2} : params; rest.len;) {
        str param = str_trim(str_cut(&rest, ','));
        assert(target->count + 1 < PL_MAX_ARGS);
        if (take_suffix(&param, STR("?")) || str_is(param, "def"))
            target->nullable |= 1U << target->count;
        target->params[target->count++] = read_type(param);
    }
}

struct pl_target *pl_targets_named(struct arena *arena, str name, struct pl_target *list)
{
    enum pl_class owner = PL_OBJECT;
    for (const struct pl_method *const *table = pl_method_tables; *table; table++) {
        for (const struct pl_method *row = *table; row->signature; row++) {
            if (!row->native) {
                owner = (enum pl_class)row->variant;
                continue;
            }
            str found = pl_method_name(row);
            if (!str_equal(found, name))
                continue;
            struct pl_target *target = arena_add(arena, sizeof *target);
            *target = (struct pl_target){.method = row, .owner = owner, .next = list};
            read_signature(target, found);
            list = target;
        }
    }
    return list;
}

const struct pl_target *pl_instance_target(const struct pl_target *list, pl_type type,
                                           unsigned count)
{
    const struct pl_target *best = NULL;
    for (; list; list = list->next)
        if (!list->is_static && list->count == count && pl_extends(type, list->owner) &&
            (!best || pl_extends(list->owner, best->owner)))
            best = list;
    return best;
}

const struct pl_target *pl_static_target(const struct pl_target *list, pl_type type, unsigned count,
                                         bool is_constant)
{
    for (; list; list = list->next)
        if (list->is_static && list->owner == type && list->count == count &&
            list->is_constant == is_constant)
            return list;
    return NULL;
}

struct value pl_invoke(struct pl_run *run, const struct pl_target *target, struct value *args,
                       unsigned count)
{
    struct value *given = args + (count - target->count);
    for (unsigned i = 0; i < target->count; i++) {
        if (PL_UNLIKELY(pl_is_null(given[i]) && !(target->nullable >> i & 1))) {
            str name = pl_method_name(target->method);
            pl_throw(run, PL_NULL_POINTER, "argument %u of %.*s() is null", i + 1, STR_ARG(name));
        }
        given[i] = pl_cast(run, given[i], target->params[i], false);
    }
    pl_spend(run, 1);
    return target->method->native(run, args, count, target->method->variant);
}

struct value pl_dispatch(struct pl_run *run, struct pl_site *site, struct value *args,
                         unsigned count)
{
    enum pl_class class = pl_class_of(run, args[0]);
    if (PL_UNLIKELY(class != site->last_class || site->last->count != count - 1)) {
        if (class == PL_NULL)
            pl_throw(run, PL_NULL_POINTER,
                     "cannot use [%.*s] on null; write ?. after a field that may be missing",
                     STR_ARG(site->name));
        const struct pl_target *target = pl_instance_target(site->targets, class, count - 1);
        if (!target)
            pl_throw(run, PL_ILLEGAL_ARGUMENT, "dynamic method [%s.%s, %.*s/%u] not found",
                     pl_class_package(class), pl_class_name(class), STR_ARG(site->name), count - 1);
        site->last = target;
        site->last_class = class;
    }
    return pl_invoke(run, site->last, args, count);
}
