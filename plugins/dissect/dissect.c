#include "common/edit.h"
#include "common/path.h"
#include "dissect/keys.h"

static const struct escrow_option options[] = {
    EDIT_FIELD_OPTION,
    EDIT_MISSING_OPTION,
    {"pattern", ESCROW_OPT_STRING, ESCROW_REQUIRED,
     .help = "Keys such as %{name}, with the text that stands between them."},
    {"append_separator", ESCROW_OPT_STRING, .initial = "\"\"",
     .help = "Between the parts that %{+name} joins."},
    {0},
};

struct dissect {
    struct edit edit;
    struct keys keys;
    str pattern, separator;
    struct escrow_buf joined, path;
};

static int write_key(struct dissect *dissect, const struct key *key, struct escrow_change *change,
                     struct escrow_err *err)
{
    str path = escrow_buf_str(&key->path), value = key->value;
    if (key->kind == KEY_NAME) {
        if (path_from_name(&dissect->path, value, true, err) < 0)
            return -1;
        path = escrow_buf_str(&dissect->path);
        value = key->next->value;
    } else if (key->next) {
        dissect->joined.len = 0;
        for (; key; key = key->next) {
            escrow_buf_add(&dissect->joined, key->value);
            escrow_buf_add(&dissect->joined, key->next ? dissect->separator : ESCROW_NONE);
        }
        value = escrow_buf_str(&dissect->joined);
    }
    return host->set_text(change, path, value, err);
}

static int apply(void *self, struct escrow_change *change, struct escrow_err *err)
{
    struct dissect *dissect = self;
    str text;
    int found = edit_read_text(&dissect->edit, change, &text, err);
    if (found <= 0)
        return found;
    if (!keys_match(&dissect->keys, text))
        return escrow_fail(err, "Unable to find match for dissect pattern: %s against source: %s",
                           dissect->pattern.ptr, text.ptr);
    for (size_t i = 0; i < dissect->keys.count; i++)
        if (dissect->keys.items[i].writes &&
            write_key(dissect, &dissect->keys.items[i], change, err) < 0)
            return ESCROW_FAIL;
    return ESCROW_KEEP;
}

static void close_dissect(void *self)
{
    struct dissect *dissect = self;
    keys_free(&dissect->keys);
    free(dissect->joined.ptr);
    free(dissect->path.ptr);
    edit_close(dissect);
}

static int open_dissect(const struct escrow_host *table, const struct escrow_config *config,
                        void **self_out, struct escrow_err *err)
{
    struct dissect *dissect = *self_out = edit_open(table, config, sizeof *dissect, err);
    if (!dissect)
        return -1;
    dissect->pattern = escrow_value_of(config, "pattern")->text;
    dissect->separator = escrow_value_of(config, "append_separator")->text;
    if (keys_parse(&dissect->keys, dissect->pattern, err) == 0)
        return 0;
    close_dissect(dissect);
    return -1;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "dissect",
    .summary = "Takes fields out of a text by the delimiters between them.",
    .options = options,
    .open = open_dissect,
    .apply = apply,
    .close = close_dissect,
};
