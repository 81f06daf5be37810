#include "common/members.h"
#include "common/path.h"

static const struct escrow_option options[] = {
    {"field", ESCROW_OPT_STRING, ESCROW_REQUIRED,
     .help = "A member whose name has dots, or * for all such members."},
    {"path", ESCROW_OPT_STRING, .help = "The object that has it, if not the document itself."},
    {"override", ESCROW_OPT_BOOL, .initial = "false",
     .help = "Replace a value that is there already, instead of making a list of both."},
    {0},
};

struct expander {
    str field;
    bool override;
    struct escrow_buf parent; /* a path, or empty */
    struct escrow_buf from, to, name, scratch;
};

static int expand(struct expander *self, str name, struct escrow_change *change,
                  struct escrow_err *err)
{
    self->from.len = 0;
    escrow_buf_add(&self->from,
                   self->parent.len ? escrow_buf_str(&self->parent) : ESCROW_STR("_source"));
    escrow_buf_add_char(&self->from, '.');
    size_t parent_len = self->parent.len ? self->from.len : 0;
    path_add_member(&self->from, name);
    str from = escrow_buf_str(&self->from);
    if (host->kind(change, from) == ESCROW_ABSENT)
        return ESCROW_KEEP;
    if (path_from_name(&self->name, name, true, err) < 0)
        return ESCROW_FAIL;
    self->to.len = 0;
    escrow_buf_add(&self->to, (str){self->from.ptr, parent_len});
    escrow_buf_add(&self->to, escrow_buf_str(&self->name));
    str to = escrow_buf_str(&self->to);
    if (self->override || host->kind(change, to) == ESCROW_ABSENT)
        return host->move(change, from, to, err);
    if (append_values(change, to, host->get(change, from), &self->scratch, err) < 0)
        return ESCROW_FAIL;
    host->remove(change, from);
    return ESCROW_KEEP;
}

static int apply(void *instance, struct escrow_change *change, struct escrow_err *err)
{
    struct expander *self = instance;
    str parent = self->parent.len ? escrow_buf_str(&self->parent) : ESCROW_NONE;
    enum escrow_kind kind = parent.ptr ? host->kind(change, parent) : ESCROW_OBJECT;
    if (kind == ESCROW_ABSENT)
        return path_missing(change, parent, err);
    if (kind != ESCROW_OBJECT)
        return escrow_fail(err, "field [%.*s] is not an object", ESCROW_STR_ARG(parent));
    if (!escrow_str_is(self->field, "*"))
        return expand(self, self->field, change, err);
    struct members members = {0}; /* of which only the names outlast an edit */
    members_gather(&members, host->get(change, parent));
    int verdict = ESCROW_KEEP;
    for (size_t i = 0; verdict == ESCROW_KEEP && i < members.count; i++) {
        str name = members_name(&members, i);
        if (memchr(name.ptr, '.', name.len) && name.ptr[0] != '.')
            verdict = expand(self, name, change, err);
    }
    members_free(&members);
    return verdict;
}

static void close_expander(void *instance)
{
    struct expander *self = instance;
    free(self->parent.ptr);
    free(self->from.ptr);
    free(self->to.ptr);
    free(self->name.ptr);
    free(self->scratch.ptr);
    free(self);
}

static int open_expander(const struct escrow_host *table, const struct escrow_config *config,
                         void **self_out, struct escrow_err *err)
{
    str field = escrow_value_of(config, "field")->text,
        path = escrow_value_of(config, "path")->text;
    if (!escrow_str_is(field, "*") && (!strchr(field.ptr, '.') || starts_with(field, ".") ||
                                       ends_with(field, ".") || strstr(field.ptr, "..")))
        return escrow_fail(err, "field: must be * or names with dots between them, as in a.b");
    struct expander *self = *self_out = filter_new(table, sizeof *self);
    self->field = field;
    self->override = escrow_value_of(config, "override")->flag;
    if (!path.ptr || path_from_name(&self->parent, path, true, err) == 0)
        return 0;
    close_expander(self);
    return -1;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "dot_expander",
    .summary = "Turns a member whose name has dots into nested objects.",
    .options = options,
    .open = open_expander,
    .apply = apply,
    .close = close_expander,
};
