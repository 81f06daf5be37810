#include "common/field.h"
#include "common/path.h"

static const struct escrow_option options[] = {
    {"field", ESCROW_OPT_STRINGS, .help = "The fields to remove; templates."},
    {"keep", ESCROW_OPT_STRINGS, .help = "Instead, remove all but these fields; templates."},
    {"exclude_field", ESCROW_OPT_STRINGS,
     .help = "OpenSearch's `keep`, which takes only top-level fields; templates."},
    {"ignore_missing", ESCROW_OPT_BOOL, .initial = "false", .help = "Pass over a missing field."},
    {0},
};

struct remove {
    struct field *fields;
    size_t count;
    bool keep, top_level, ignore_missing;
    struct escrow_buf name, kept;
};

/* Whether `remove->name` is one of the fields or, with `as_parent`, leads to one. */
static bool is_named(const struct remove *remove, bool as_parent)
{
    str name = escrow_buf_str(&remove->name);
    for (size_t i = 0; i < remove->count; i++) {
        str path = escrow_buf_str(&remove->fields[i].path);
        if (starts_with(path, "_source."))
            path = slice(path.ptr + strlen("_source."), path.ptr + path.len);
        if (as_parent && path.len > name.len && path.ptr[name.len] == '.')
            path.len = name.len;
        if (str_equal(path, name))
            return true;
    }
    return false;
}

/* Appends what is kept of an object, whose own name and a dot are in `remove->name`. */
static void add_kept(struct remove *remove, str object)
{
    size_t prefix = remove->name.len;
    struct escrow_scan scan = escrow_scan_of(object);
    host->scan_enter(&scan, '{');
    escrow_buf_add_char(&remove->kept, '{');
    for (str raw; host->scan_member(&scan, &raw);) {
        str value = host->scan_value(&scan);
        remove->name.len = prefix;
        host->text((str){raw.ptr - 1, raw.len + 2}, &remove->name);
        bool is_metadata = !prefix && path_is_metadata(escrow_buf_str(&remove->name));
        if (!is_metadata && !is_named(remove, !remove->top_level))
            continue;
        add_separator(&remove->kept);
        escrow_buf_add(&remove->kept, slice(raw.ptr - 1, value.ptr));
        if (is_metadata || is_named(remove, false) || escrow_kind_of(value) != ESCROW_OBJECT) {
            escrow_buf_add(&remove->kept, value);
        } else {
            escrow_buf_add_char(&remove->name, '.');
            add_kept(remove, value);
        }
    }
    escrow_buf_add_char(&remove->kept, '}');
}

static int apply(void *self, struct escrow_change *change, struct escrow_err *err)
{
    struct remove *remove = self;
    for (size_t i = 0; i < remove->count; i++) {
        str path = field_path(&remove->fields[i], change, err);
        bool may_miss = remove->ignore_missing && !remove->keep;
        if (!path.ptr && !(may_miss && !remove->fields[i].name.text.len))
            return ESCROW_FAIL;
        if (path.ptr && !remove->keep && !host->remove(change, path) && !may_miss)
            return escrow_fail(err, "field [%.*s] doesn't exist", ESCROW_STR_ARG(path));
    }
    if (!remove->keep)
        return ESCROW_KEEP;
    remove->name.len = remove->kept.len = 0;
    add_kept(remove, host->get(change, ESCROW_NONE));
    return host->set(change, ESCROW_NONE, escrow_buf_str(&remove->kept), err);
}

static void close_remove(void *self)
{
    struct remove *remove = self;
    for (size_t i = 0; i < remove->count; i++)
        field_free(&remove->fields[i]);
    free(remove->fields);
    free(remove->name.ptr);
    free(remove->kept.ptr);
    free(remove);
}

static int open_remove(const struct escrow_host *table, const struct escrow_config *config,
                       void **self_out, struct escrow_err *err)
{
    bool top_level = escrow_value_of(config, "exclude_field")->count;
    bool keep = top_level || escrow_value_of(config, "keep")->count;
    if (escrow_value_of(config, "field")->given == keep ||
        (top_level && escrow_value_of(config, "keep")->count))
        return escrow_fail(err, "give either \"field\" or \"keep\", or else \"exclude_field\"");
    const struct escrow_value *names = escrow_value_of(config, top_level ? "exclude_field"
                                                               : keep    ? "keep"
                                                                         : "field");
    struct remove *remove = *self_out = filter_new(table, sizeof *remove);
    remove->keep = keep;
    remove->top_level = top_level;
    remove->ignore_missing = escrow_value_of(config, "ignore_missing")->flag;
    for (size_t i = 0; i < names->count; i++) {
        remove->fields = filter_grow(remove->fields, remove->count++, sizeof *remove->fields);
        if (field_open(&remove->fields[i], names->items[i], err) < 0) {
            close_remove(remove);
            return -1;
        }
    }
    return 0;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,  .name = "remove", .summary = "Removes fields.", .options = options,
    .open = open_remove, .apply = apply,   .close = close_remove,
};
