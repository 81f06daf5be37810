#include <strings.h>

#include "common/data.h"
#include "common/edit.h"
#include "common/yaml_file.h"
#include "lookup/dictionary.h"

static const struct escrow_option options[] = {
    EDIT_OPTIONS,
    {"file", ESCROW_OPT_PATH, ESCROW_REQUIRED,
     .help = "A table in .csv, .tsv, .json, .yaml or .yml; read again when it changes."},
    {"key", ESCROW_OPT_STRING,
     .help = "The column or member of a row that is its key. In CSV, the first by default."},
    {"value", ESCROW_OPT_STRING,
     .help = "The column or member to write. By default, an object of all but the key."},
    {"default", ESCROW_OPT_JSON,
     .help = "For a key that is not there, which otherwise sets nothing."},
    {0},
};

struct lookup {
    struct edit edit;
    struct data file;
    str fallback;
    bool in_place;
};

static bool has_suffix(const char *path, const char *suffix)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, suffix) == 0;
}

static int read_json(const char *path, struct escrow_buf *json, struct escrow_err *err)
{
    if (has_suffix(path, ".yaml") || has_suffix(path, ".yml"))
        return yaml_file_read(path, json, err);
    if (!has_suffix(path, ".json"))
        return escrow_fail(err, "its name must end in .csv, .tsv, .json, .yaml or .yml");
    if (data_read_text(path, json, err) < 0)
        return -1;
    struct escrow_scan scan = escrow_scan_of(escrow_buf_str(json));
    host->scan_value(&scan);
    return host->scan_end(&scan, err);
}

/* `settings` is the options `key` and `value`, each empty if not given, with a zero byte between.
 */
static void *load(const char *path, str settings, struct escrow_err *err)
{
    str key = str_of(settings.ptr), value = str_after(settings, key.len + 1);
    struct columns columns = {key.len ? key : ESCROW_NONE, value.len ? value : ESCROW_NONE};
    struct escrow_buf text = {0};
    struct dictionary *dictionary = NULL;
    bool is_csv = has_suffix(path, ".csv") || has_suffix(path, ".tsv");
    if ((is_csv ? data_read_text : read_json)(path, &text, err) == 0)
        dictionary = (is_csv ? dictionary_from_csv : dictionary_from_json)(escrow_buf_str(&text),
                                                                           columns, err);
    free(text.ptr);
    return dictionary;
}

/* Absent when there is neither an entry nor a default. */
static str value_for(struct lookup *lookup, str key)
{
    enum escrow_kind kind = escrow_kind_of(key);
    if (kind == ESCROW_NULL || kind >= ESCROW_ARRAY)
        return lookup->fallback;
    str value = dictionary_find(lookup->file.content,
                                kind == ESCROW_STRING ? string_text(key, &lookup->edit.text) : key);
    return value.ptr ? value : lookup->fallback;
}

static int apply(void *self, struct escrow_change *change, struct escrow_err *err)
{
    struct lookup *lookup = self;
    struct escrow_buf *list = &lookup->edit.result;
    str key, value;
    int found = edit_read_value(&lookup->edit, change, &key, err);
    if (found <= 0)
        return found;
    host->depends(change, ESCROW_ON_DATA);
    data_refresh(&lookup->file);
    if (escrow_kind_of(key) != ESCROW_ARRAY) {
        value = value_for(lookup, key);
        return value.ptr ? host->set(change, escrow_buf_str(&lookup->edit.target), value, err)
                         : ESCROW_KEEP;
    }
    list->len = 0;
    escrow_buf_add_char(list, '[');
    for (struct escrow_scan scan = elements_of(key); (key = next_element(&scan)).ptr;) {
        value = value_for(lookup, key);
        add_separator(list);
        escrow_buf_add(list, value.ptr ? value : lookup->in_place ? key : ESCROW_STR("null"));
    }
    escrow_buf_add_char(list, ']');
    return edit_write(&lookup->edit, change, err);
}

static void close_lookup(void *self)
{
    data_close(&((struct lookup *)self)->file);
    edit_close(self);
}

static int open_lookup(const struct escrow_host *table, const struct escrow_config *config,
                       void **self_out, struct escrow_err *err)
{
    static const struct data_format format = {load, dictionary_free};
    struct lookup *lookup = *self_out = edit_open(table, config, sizeof *lookup, err);
    if (!lookup)
        return -1;
    struct escrow_buf *settings = &lookup->edit.scratch;
    escrow_buf_add(settings, escrow_value_of(config, "key")->text);
    escrow_buf_add_char(settings, '\0');
    escrow_buf_add(settings, escrow_value_of(config, "value")->text);
    lookup->fallback = escrow_value_of(config, "default")->json;
    lookup->in_place = edit_is_in_place(&lookup->edit);
    if (data_open_file(&lookup->file, &format, escrow_value_of(config, "file")->text,
                       escrow_buf_str(settings), err) == 0)
        return 0;
    close_lookup(lookup);
    return -1;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "lookup",
    .summary = "Looks a value up in a table from a CSV, JSON or YAML file.",
    .options = options,
    .open = open_lookup,
    .apply = apply,
    .close = close_lookup,
};
