#include <libpsl.h>

#include "common/casing.h"
#include "common/data.h"

static const struct escrow_option options[] = {
    EDIT_FIELD_OPTION,
    {"target_field", ESCROW_OPT_STRING,
     .help = "The object to write in, if not the document itself."},
    {"ignore_missing", ESCROW_OPT_BOOL, .initial = "true",
     .help = "Do nothing when the field is missing, or has no known suffix."},
    {"suffix_file", ESCROW_OPT_PATH,
     .initial = "\"/usr/share/publicsuffix/public_suffix_list.dafsa\"",
     .help = "The Public Suffix List, as text or compiled; read again when it changes."},
    {0},
};

enum {
    MAX_NAME_BYTES = 1024 /* DNS allows 253 */
};

struct domains {
    struct edit edit;
    struct data list;
    bool at_top;
    struct escrow_buf lower;
};

static void *load_list(const char *path, str settings, struct escrow_err *err)
{
    (void)settings;
    psl_ctx_t *list = psl_load_file(path);
    if (list && psl_suffix_count(list) != 0)
        return list;
    psl_free(list);
    escrow_say(err, "it cannot be read as a Public Suffix List");
    return NULL;
}

static void free_list(void *list)
{
    psl_free(list);
}

/*
 * The longest suffix of the name that is on the list, or NULL. The cluster takes one from the
 * list's private section, such as github.io, for a registered domain itself.
 */
static const char *find_suffix(const psl_ctx_t *list, const char *name, const char **registered_out)
{
    *registered_out = NULL;
    for (const char *dot; *name && *name != '.'; name = dot + 1) {
        dot = strchrnul(name, '.');
        if (psl_is_public_suffix2(list, name, PSL_TYPE_ANY | PSL_TYPE_NO_STAR_RULE)) {
            if (!*dot || psl_is_public_suffix2(list, name, PSL_TYPE_ICANN | PSL_TYPE_NO_STAR_RULE))
                return name;
            *registered_out = name;
            return dot + 1;
        }
        if (!*dot)
            break;
        *registered_out = name;
    }
    return NULL;
}

static int set_part(struct domains *self, struct escrow_change *change, const char *name, str text,
                    struct escrow_err *err)
{
    struct edit *edit = &self->edit;
    edit->scratch.len = 0;
    if (!self->at_top) {
        escrow_buf_add(&edit->scratch, escrow_buf_str(&edit->target));
        escrow_buf_add_char(&edit->scratch, '.');
    }
    add_text(&edit->scratch, name);
    return host->set_text(change, escrow_buf_str(&edit->scratch), text, err);
}

static int apply(void *instance, struct escrow_change *change, struct escrow_err *err)
{
    struct domains *self = instance;
    str name;
    int found = edit_read_text(&self->edit, change, &name, err);
    if (found <= 0)
        return found;
    host->depends(change, ESCROW_ON_DATA);
    data_refresh(&self->list);
    self->lower.len = 0;
    casing_add(name, false, &self->lower);
    const char *registered = NULL, *lower = terminated(&self->lower).ptr;
    const char *suffix =
        name.len <= MAX_NAME_BYTES ? find_suffix(self->list.content, lower, &registered) : NULL;
    if (!suffix)
        return self->edit.ignore_missing
                   ? ESCROW_KEEP
                   : escrow_fail(err, "unable to set domain information for document");
    if (set_part(self, change, "domain", name, err) < 0 ||
        (registered && set_part(self, change, "registered_domain", str_of(registered), err) < 0) ||
        set_part(self, change, "top_level_domain", registered ? str_of(suffix) : name, err) < 0)
        return ESCROW_FAIL;
    /* The cluster looks for the lower-case registered domain in the name as it is. */
    if (!registered || registered == lower || !ends_with(name, registered - 1))
        return ESCROW_KEEP;
    return set_part(self, change, "subdomain", (str){name.ptr, name.len - strlen(registered) - 1},
                    err);
}

static void close_domains(void *instance)
{
    struct domains *self = instance;
    data_close(&self->list);
    free(self->lower.ptr);
    edit_close(self);
}

static int open_domains(const struct escrow_host *table, const struct escrow_config *config,
                        void **self_out, struct escrow_err *err)
{
    static const struct data_format format = {load_list, free_list};
    struct domains *self = *self_out = edit_open(table, config, sizeof *self, err);
    if (!self)
        return -1;
    self->at_top = !escrow_value_of(config, "target_field")->text.len;
    if (data_open_file(&self->list, &format, escrow_value_of(config, "suffix_file")->text,
                       ESCROW_NONE, err) == 0)
        return 0;
    close_domains(self);
    return -1;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "registered_domain",
    .summary = "Splits a host name into its subdomain, registered domain and top-level domain.",
    .options = options,
    .open = open_domains,
    .apply = apply,
    .close = close_domains,
};
