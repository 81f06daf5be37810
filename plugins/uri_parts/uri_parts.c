#include "common/edit.h"
#include "common/percent.h"
#include "uri_parts/uri.h"

static const struct escrow_option options[] = {
    EDIT_FIELD_OPTION,
    {"target_field", ESCROW_OPT_STRING, .initial = "\"url\"", .help = "The object to write."},
    EDIT_MISSING_OPTION,
    {"keep_original", ESCROW_OPT_BOOL, .initial = "true", .help = "Put the text in `original`."},
    {"remove_if_successful", ESCROW_OPT_BOOL, .initial = "false", .help = "Remove the field."},
    {0},
};

struct uri_parts {
    struct edit edit;
    bool keep_original, removes;
};

/* Adds a member, and gives its text, which is valid until the next call. */
static str add_part(struct edit *edit, const struct uri *uri, const char *name, str text)
{
    if (uri->strict && text.len && memchr(text.ptr, '%', text.len)) {
        edit->scratch.len = 0;
        percent_decode(text, false, &edit->scratch);
        text = escrow_buf_str(&edit->scratch);
    }
    add_string_member(&edit->result, name, text);
    return text;
}

static void add_parts(struct edit *edit, const struct uri *uri)
{
    struct escrow_buf *json = &edit->result;
    add_string_member(json, "scheme", uri->scheme);
    add_string_member(json, "domain", uri->host);
    if (uri->port >= 0) {
        add_name(json, ESCROW_STR("port"));
        host->add_int(uri->port, json);
    }
    str user = add_part(edit, uri, "user_info", uri->user_info);
    const char *colon = user.len ? memchr(user.ptr, ':', user.len) : NULL;
    if (colon) {
        add_string_member(json, "username", slice(user.ptr, colon));
        add_string_member(json, "password", slice(colon + 1, user.ptr + user.len));
    }
    str path = add_part(edit, uri, "path", uri->path);
    const char *slash = path.len ? memrchr(path.ptr, '/', path.len) : NULL;
    const char *dot = slash ? memrchr(slash, '.', (size_t)(path.ptr + path.len - slash)) : NULL;
    if (dot)
        add_string_member(json, "extension", slice(dot + 1, path.ptr + path.len));
    add_part(edit, uri, "query", uri->query);
    add_part(edit, uri, "fragment", uri->fragment);
}

static int apply(void *instance, struct escrow_change *change, struct escrow_err *err)
{
    struct uri_parts *self = instance;
    struct edit *edit = &self->edit;
    struct uri uri;
    str text;
    int found = edit_read_text(edit, change, &text, err);
    if (found <= 0)
        return found;
    if (!uri_parse(text, &uri))
        return escrow_fail(err, "unable to parse URI [%s]", text.ptr);
    edit->result.len = 0;
    escrow_buf_add_char(&edit->result, '{');
    add_parts(edit, &uri);
    add_string_member(&edit->result, "original", self->keep_original ? text : ESCROW_NONE);
    escrow_buf_add_char(&edit->result, '}');
    if (self->removes)
        host->remove(change, escrow_buf_str(&edit->field));
    return edit_write(edit, change, err);
}

static int open_uri_parts(const struct escrow_host *table, const struct escrow_config *config,
                          void **self_out, struct escrow_err *err)
{
    struct uri_parts *self = *self_out = edit_open(table, config, sizeof *self, err);
    if (!self)
        return -1;
    self->keep_original = escrow_value_of(config, "keep_original")->flag;
    self->removes =
        escrow_value_of(config, "remove_if_successful")->flag && !edit_is_in_place(&self->edit);
    return 0;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "uri_parts",
    .summary = "Splits a URI into its scheme, domain, path and other parts.",
    .options = options,
    .open = open_uri_parts,
    .apply = apply,
    .close = edit_close,
};
