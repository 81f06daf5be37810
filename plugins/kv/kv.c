#include "common/field.h"
#include "common/path.h"
#include "common/regex.h"

static const struct escrow_option options[] = {
    {"field", ESCROW_OPT_STRING, ESCROW_REQUIRED, .help = "The field to read; a template."},
    {"field_split", ESCROW_OPT_STRING, ESCROW_REQUIRED,
     .help = "A regular expression for what stands between pairs."},
    {"value_split", ESCROW_OPT_STRING, ESCROW_REQUIRED,
     .help = "A regular expression for what stands between a key and its value."},
    {"target_field", ESCROW_OPT_STRING,
     .help = "The object to write in, if not the document itself; a template."},
    {"include_keys", ESCROW_OPT_STRINGS, .help = "Take only these keys."},
    {"exclude_keys", ESCROW_OPT_STRINGS, .help = "Leave these keys out."},
    {"prefix", ESCROW_OPT_STRING, .help = "Put before each key."},
    {"trim_key", ESCROW_OPT_STRING,
     .help = "Characters to strip from the ends of keys, as inside [ ] in a regular expression."},
    {"trim_value", ESCROW_OPT_STRING, .help = "The same for values."},
    {"strip_brackets", ESCROW_OPT_BOOL, .initial = "false",
     .help = "Strip one bracket or quote from each end of a value."},
    {"ignore_missing", ESCROW_OPT_BOOL, .initial = "false",
     .help = "Do nothing when the field is missing or null."},
    {0},
};

/* Strips characters of one class from the start of a text, and of another from its end. */
struct trimmer {
    size_t most; /* at each end; 0 for a trimmer that is not in use */
    struct escrow_buf sources[2];
    struct regex classes[2];
    bool ascii[2][128]; /* which are in the class */
    struct escrow_buf result;
};

struct kv {
    struct field field;
    struct template target;
    struct regex pair_split, value_split;
    const struct escrow_value *included, *excluded;
    str prefix, value_split_text;
    bool ignore_missing;
    struct trimmer keys, values, brackets;
    struct parts pairs, halves;
    struct escrow_buf text, name, path, json, scratch;
};

static bool matches(struct regex *class, str character)
{
    struct escrow_err err;
    regex_start(class, character);
    return regex_find(class, &err) > 0;
}

static int open_trimmer(struct trimmer *trimmer, str first, str last, size_t most,
                        struct escrow_err *err)
{
    for (int end = 0; first.ptr && end < 2; end++) {
        struct escrow_buf *source = &trimmer->sources[end];
        escrow_buf_add_char(source, '[');
        escrow_buf_add(source, end ? last : first);
        escrow_buf_add_char(source, ']');
        if (regex_open(&trimmer->classes[end], escrow_buf_str(source), DIALECT_JAVA, err) < 0)
            return -1;
        for (int c = 0; c < 128; c++)
            trimmer->ascii[end][c] = matches(&trimmer->classes[end], (str){&(char){(char)c}, 1});
        trimmer->most = most;
    }
    return 0;
}

static void free_trimmer(struct trimmer *trimmer)
{
    for (int end = 0; end < 2; end++) {
        regex_free(&trimmer->classes[end]);
        free(trimmer->sources[end].ptr);
    }
    free(trimmer->result.ptr);
}

static str strip(struct trimmer *trimmer, str text, bool at_end)
{
    for (size_t count = 0; text.len && count < trimmer->most; count++) {
        size_t start = at_end ? text.len - 1 : 0;
        while ((text.ptr[start] & 0xc0) == 0x80)
            start--;
        str character = {text.ptr + start, str_next_character(text, start) - start};
        if (character.len == 1 ? !trimmer->ascii[at_end][(unsigned char)character.ptr[0]]
                               : !matches(&trimmer->classes[at_end], character))
            break;
        text = at_end ? (str){text.ptr, start} : str_after(text, character.len);
    }
    return text;
}

/* The cluster finds the end by $, which also matches before a final line break. */
static str trim(struct trimmer *trimmer, str text)
{
    if (!trimmer->most)
        return text;
    text = strip(trimmer, text, false);
    str stripped = strip(trimmer, text, true);
    size_t tail = ends_with(text, "\r\n") ? 2 : ends_with(text, "\n") || ends_with(text, "\r");
    if (stripped.len < text.len || !tail)
        return stripped;
    trimmer->result.len = 0;
    escrow_buf_add(&trimmer->result, strip(trimmer, (str){text.ptr, text.len - tail}, true));
    escrow_buf_add(&trimmer->result, str_after(text, text.len - tail));
    return escrow_buf_str(&trimmer->result);
}

/* `kv->name` holds what goes before the key. */
static int add_pair(struct kv *kv, str key, str value, struct escrow_change *change,
                    struct escrow_err *err)
{
    key = trim(&kv->keys, key);
    if ((kv->included->given && !is_listed(kv->included, key)) || is_listed(kv->excluded, key))
        return 0;
    escrow_buf_add(&kv->name, key);
    int result = path_from_name(&kv->path, escrow_buf_str(&kv->name), true, err);
    kv->name.len -= key.len;
    if (result < 0)
        return -1;
    str path = escrow_buf_str(&kv->path);
    value = trim(&kv->values, trim(&kv->brackets, value));
    if (host->kind(change, path) == ESCROW_ABSENT)
        return host->set_text(change, path, value, err);
    kv->json.len = 0;
    host->quote(value, &kv->json);
    return append_values(change, path, escrow_buf_str(&kv->json), &kv->scratch, err);
}

static int add_pairs(struct kv *kv, str path, struct escrow_change *change, struct escrow_err *err)
{
    kv->name.len = 0;
    escrow_buf_add(&kv->name, template_render(&kv->target, change));
    add_text(&kv->name, kv->name.len ? "." : "");
    escrow_buf_add(&kv->name, kv->prefix);
    if (regex_split(&kv->pair_split, escrow_buf_str(&kv->text), 0, &kv->pairs, err) < 0)
        return -1;
    for (size_t i = 0; i < kv->pairs.count; i++) {
        if (regex_split(&kv->value_split, kv->pairs.items[i], 2, &kv->halves, err) < 0)
            return -1;
        if (kv->halves.count != 2)
            return escrow_fail(err, "field [%.*s] does not contain value_split [%s]",
                               ESCROW_STR_ARG(path), kv->value_split_text.ptr);
        if (add_pair(kv, kv->halves.items[0], kv->halves.items[1], change, err) < 0)
            return -1;
    }
    return 0;
}

static int apply(void *self, struct escrow_change *change, struct escrow_err *err)
{
    struct kv *kv = self;
    str path = field_path(&kv->field, change, err);
    str value = path.ptr ? host->get(change, path) : ESCROW_NONE;
    if (escrow_kind_of(value) <= ESCROW_NULL && kv->ignore_missing)
        return ESCROW_KEEP;
    if (!value.ptr)
        return escrow_fail(err, "field [%.*s] doesn't exist", ESCROW_STR_ARG(path));
    if (escrow_kind_of(value) != ESCROW_STRING)
        return path_not_string(path, value, err);
    kv->text.len = 0;
    host->text(value, &kv->text);
    return add_pairs(kv, path, change, err);
}

static void close_kv(void *self)
{
    struct kv *kv = self;
    field_free(&kv->field);
    template_free(&kv->target);
    regex_free(&kv->pair_split);
    regex_free(&kv->value_split);
    free_trimmer(&kv->keys);
    free_trimmer(&kv->values);
    free_trimmer(&kv->brackets);
    free(kv->pairs.items);
    free(kv->halves.items);
    free(kv->text.ptr);
    free(kv->name.ptr);
    free(kv->path.ptr);
    free(kv->json.ptr);
    free(kv->scratch.ptr);
    free(kv);
}

static int open_kv(const struct escrow_host *table, const struct escrow_config *config,
                   void **self_out, struct escrow_err *err)
{
    struct kv *kv = *self_out = filter_new(table, sizeof *kv);
    str target = escrow_value_of(config, "target_field")->text;
    str key_ends = escrow_value_of(config, "trim_key")->text;
    str value_ends = escrow_value_of(config, "trim_value")->text;
    str openers =
        escrow_value_of(config, "strip_brackets")->flag ? ESCROW_STR("(\\[<\"'") : ESCROW_NONE;
    kv->included = escrow_value_of(config, "include_keys");
    kv->excluded = escrow_value_of(config, "exclude_keys");
    kv->prefix = escrow_value_of(config, "prefix")->text;
    kv->value_split_text = escrow_value_of(config, "value_split")->text;
    kv->ignore_missing = escrow_value_of(config, "ignore_missing")->flag;
    if (field_open(&kv->field, escrow_value_of(config, "field")->text, err) == 0 &&
        (!target.ptr || template_parse(&kv->target, target, err) == 0) &&
        regex_open(&kv->pair_split, escrow_value_of(config, "field_split")->text, DIALECT_JAVA,
                   err) == 0 &&
        regex_open(&kv->value_split, kv->value_split_text, DIALECT_JAVA, err) == 0 &&
        open_trimmer(&kv->keys, key_ends, key_ends, SIZE_MAX, err) == 0 &&
        open_trimmer(&kv->values, value_ends, value_ends, SIZE_MAX, err) == 0 &&
        open_trimmer(&kv->brackets, openers, ESCROW_STR(")\\]>\"'"), 1, err) == 0)
        return 0;
    close_kv(kv);
    return -1;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "kv",
    .summary = "Makes fields of the key=value pairs in a text; a repeated key makes a list.",
    .options = options,
    .open = open_kv,
    .apply = apply,
    .close = close_kv,
};
