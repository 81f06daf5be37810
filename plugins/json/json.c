#include "common/edit.h"
#include "common/java.h"
#include "common/members.h"

static const struct escrow_option options[] = {
    EDIT_FIELD_OPTION,
    EDIT_TARGET_OPTION,
    {"add_to_root", ESCROW_OPT_BOOL, .initial = "false",
     .help = "Put the object's members at the top of the document."},
    {"add_to_root_conflict_strategy", ESCROW_OPT_STRING, .initial = "\"replace\"",
     .help = "For an object that is there already.", .choices = "replace|merge"},
    {"allow_duplicate_keys", ESCROW_OPT_BOOL, .initial = "false",
     .help = "Take the last of a repeated name instead of failing."},
    {"strict_json_parsing", ESCROW_OPT_BOOL, .initial = "true",
     .help = "Fail when more follows the first value."},
    {0},
};

struct json {
    struct edit edit;
    bool add_to_root, merge, allow_duplicates, strict;
};

/* Leaves the value in `result`. */
static int parse(struct json *json, str text, struct escrow_err *err)
{
    struct escrow_scan scan = escrow_scan_of(java_trim(text).len ? text : ESCROW_STR("null"));
    str value = host->scan_value(&scan);
    if (((json->strict || !value.ptr) && host->scan_end(&scan, err) < 0) || !value.ptr)
        return -1;
    json->edit.result.len = 0;
    if (!members_may_repeat(value, &json->edit.scratch)) {
        escrow_buf_add(&json->edit.result, value);
        return 0;
    }
    str repeated = members_unique(value, &json->edit.result);
    if (repeated.ptr && !json->allow_duplicates)
        return escrow_fail(err, "duplicate field %.*s", ESCROW_STR_ARG(repeated));
    return 0;
}

static int add_to_root(struct json *json, struct escrow_change *change, struct escrow_err *err)
{
    str object = escrow_buf_str(&json->edit.result);
    struct escrow_buf *text = &json->edit.text;
    struct escrow_scan scan = escrow_scan_of(object);
    if (!host->scan_enter(&scan, '{'))
        return escrow_fail(err, "cannot add non-map fields to root of document");
    for (str raw; host->scan_member(&scan, &raw); host->scan_value(&scan))
        if (escrow_is_metadata(java_text_in(text, (str){raw.ptr - 1, raw.len + 2})))
            return escrow_fail(
                err, "[%s] is metadata, which only a pipeline in the cluster can set", text->ptr);
    text->len = 0;
    members_merge(host->get(change, ESCROW_NONE), object, json->merge, text);
    return host->set(change, ESCROW_NONE, escrow_buf_str(text), err);
}

static int apply(void *self, struct escrow_change *change, struct escrow_err *err)
{
    struct json *json = self;
    struct edit *edit = &json->edit;
    str value = edit_read(edit, change, err);
    if (!value.ptr || parse(json, java_text_in(&edit->text, value), err) < 0)
        return ESCROW_FAIL;
    if (json->add_to_root)
        return add_to_root(json, change, err);
    return host->set(change, escrow_buf_str(&edit->target), escrow_buf_str(&edit->result), err);
}

static int open_json(const struct escrow_host *table, const struct escrow_config *config,
                     void **self_out, struct escrow_err *err)
{
    bool to_root = escrow_value_of(config, "add_to_root")->flag;
    const struct escrow_value *strategy = escrow_value_of(config, "add_to_root_conflict_strategy");
    if (to_root && escrow_value_of(config, "target_field")->given)
        return escrow_fail(err, "give either \"target_field\" or \"add_to_root\"");
    if (!to_root && strategy->given)
        return escrow_fail(err, "\"add_to_root_conflict_strategy\" needs \"add_to_root\"");
    struct json *json = *self_out = edit_open(table, config, sizeof *json, err);
    if (!json)
        return -1;
    json->add_to_root = to_root;
    json->merge = escrow_str_is(strategy->text, "merge");
    json->allow_duplicates = escrow_value_of(config, "allow_duplicate_keys")->flag;
    json->strict = escrow_value_of(config, "strict_json_parsing")->flag;
    return 0;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,  .name = "json",    .summary = "Parses a string as JSON.",
    .options = options,  .open = open_json, .apply = apply,
    .close = edit_close,
};
