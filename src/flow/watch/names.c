#include "base/mem.h"
#include "flow/watch/internal.h"

#define NAMES_STATE "watch\t%s\t"

struct watched_target *watch_target(struct watch *watch, struct target *target)
{
    struct watched_target *watched = table_get(&watch->targets, watch_key(target->name));
    if (!watched || watched->target != target) {
        watched = mem_zalloc(1, sizeof *watched);
        watched->target = target;
        table_put(&watch->targets, watch_key(target->name), watched);
        buf_add(&watch->owned, (str){(const char *)&watched, sizeof(void *)});
    }
    return watched;
}

static void add_other_name(struct watch *watch, struct watched_target *watched, uint32_t name)
{
    if (table_get(&watch->targets, watch_key(name)))
        return;
    table_put(&watch->targets, watch_key(name), watched);
    pack_u32(&watched->others, name);
}

static void load_names(void *arg, str state, str others)
{
    struct watch *watch = arg;
    str index = str_after(state, watch->strings.len);
    struct watched_target *watched =
        watch_target(watch, targets_get(&watch->parts->targets, index));
    for (struct unpack in = {.rest = others}; in.rest.len && !in.broken;)
        add_other_name(watch, watched, unpack_u32(&in));
}

void watch_load_names(struct watch *watch)
{
    buf_printf(&watch->strings, NAMES_STATE, watch->context->flow->name);
    ledger_each_state(watch->context->ledger, buf_str(&watch->strings), load_names, watch);
}

/* They are stored, so that an import knows them without the cluster. */
void watch_note_names(void *arg, struct target *target, str answer)
{
    struct watch *watch = arg;
    static const char *const lists[][2] = {
        {"indices", "aliases"}, {"aliases", "indices"}, {"data_streams", "backing_indices"}};
    struct watched_target *watched = watch_target(watch, target);
    size_t known = watched->others.len;
    json_t *found = json_loadb(answer.ptr, answer.len, 0, NULL);
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const json_t *names =
            json_object_get(json_array_get(json_object_get(found, lists[i][0]), 0), lists[i][1]);
        for (size_t j = 0; json_is_string(json_array_get(names, j)); j++)
            add_other_name(watch, watched,
                           ledger_name(watch->context->ledger,
                                       str_of(json_string_value(json_array_get(names, j)))));
    }
    json_decref(found);
    if (watched->others.len == known)
        return;
    char *state = mem_printf(NAMES_STATE "%s", watch->context->flow->name, target->text.ptr);
    ledger_state_put(watch->context->ledger, str_of(state), buf_str(&watched->others));
    free(state);
}
