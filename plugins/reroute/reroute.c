#include <unicase.h>

#include "common/path.h"

#define INDEX ESCROW_STR("_index")

static const struct escrow_option options[] = {
    {"destination", ESCROW_OPT_STRING, .help = "The index, instead of `dataset` and `namespace`."},
    {"type", ESCROW_OPT_STRINGS, .help = "The first part of the data stream's name; as `dataset`."},
    {"dataset", ESCROW_OPT_STRINGS, .initial = "\"{{data_stream.dataset}}\"",
     .help = "The second part: the first of these texts or {{fields}} that has a value, or else as "
             "it was."},
    {"namespace", ESCROW_OPT_STRINGS, .initial = "\"{{data_stream.namespace}}\"",
     .help = "The third part; as `dataset`."},
    {0},
};

enum {
    TYPE,
    DATASET,
    NAMESPACE,
    PART_COUNT,
    MAX_PART_CHARACTERS = 100
};

static const char *const part_fields[] = {"data_stream.type", "data_stream.dataset",
                                          "data_stream.namespace"};

struct choice {
    str text;               /* or absent, and then */
    struct escrow_buf path; /* is the field */
};

struct reroute {
    str destination; /* as JSON, or absent */
    struct choice *choices[PART_COUNT];
    size_t counts[PART_COUNT];
    struct escrow_buf current, parts[PART_COUNT], text, json;
};

/* In lower case, cut to length, and with `_` for what a data stream's name cannot have. */
static void add_clean(struct escrow_buf *out, str text, int part)
{
    size_t len = 0, characters = 0;
    char *lower = (char *)u8_tolower((const uint8_t *)text.ptr, text.len, NULL, NULL, NULL, &len);
    for (size_t i = 0; lower && i < len; i++) {
        char c = lower[i];
        characters += (c & 0xC0) != 0x80;
        if (characters > MAX_PART_CHARACTERS)
            break;
        bool allowed = !strchr("\\/*?\"<>| ,#:", c) && (c != '-' || part == NAMESPACE);
        escrow_buf_add_char(out, (char)(allowed ? c : '_'));
    }
    free(lower);
}

static void choose(struct reroute *reroute, struct escrow_change *change, int part, str otherwise)
{
    struct escrow_buf *out = &reroute->parts[part];
    out->len = 0;
    for (size_t i = 0; i < reroute->counts[part]; i++) {
        const struct choice *choice = &reroute->choices[part][i];
        if (choice->text.ptr) {
            escrow_buf_add(out, choice->text);
            return;
        }
        str value = host->get(change, escrow_buf_str(&choice->path));
        if (escrow_kind_of(value) == ESCROW_STRING) {
            reroute->text.len = 0;
            host->text(value, &reroute->text);
            add_clean(out, escrow_buf_str(&reroute->text), part);
            return;
        }
    }
    escrow_buf_add(out, otherwise);
}

static int set_text(struct reroute *reroute, struct escrow_change *change, const char *path,
                    const struct escrow_buf *text, struct escrow_err *err)
{
    reroute->json.len = 0;
    host->quote(escrow_buf_str(text), &reroute->json);
    return host->set(change, (str){path, strlen(path)}, escrow_buf_str(&reroute->json), err);
}

static int apply(void *self, struct escrow_change *change, struct escrow_err *err)
{
    struct reroute *reroute = self;
    if (reroute->destination.ptr)
        return host->set(change, INDEX, reroute->destination, err) < 0 ? ESCROW_FAIL
                                                                       : ESCROW_END_FILTERS;
    reroute->current.len = 0;
    host->text(host->get(change, INDEX), &reroute->current);
    str current = terminated(&reroute->current);
    const char *first = strchr(current.ptr, '-'), *second = first ? strchr(first + 1, '-') : NULL;
    if (!second)
        return escrow_fail(err,
                           "invalid data stream name: [%s]; must follow naming scheme "
                           "<type>-<dataset>-<namespace>",
                           current.ptr);
    choose(reroute, change, TYPE, slice(current.ptr, first));
    choose(reroute, change, DATASET, slice(first + 1, second));
    choose(reroute, change, NAMESPACE, slice(second + 1, current.ptr + current.len));
    reroute->text.len = 0;
    for (int i = 0; i < PART_COUNT; i++) {
        escrow_buf_add(&reroute->text, i ? ESCROW_STR("-") : ESCROW_STR(""));
        escrow_buf_add(&reroute->text, escrow_buf_str(&reroute->parts[i]));
        if (set_text(reroute, change, part_fields[i], &reroute->parts[i], err) < 0)
            return ESCROW_FAIL;
    }
    if (set_text(reroute, change, "_index", &reroute->text, err) < 0 ||
        (host->get(change, ESCROW_STR("event.dataset")).ptr &&
         set_text(reroute, change, "event.dataset", &reroute->parts[DATASET], err) < 0))
        return ESCROW_FAIL;
    return ESCROW_END_FILTERS;
}

static int open_choice(struct reroute *reroute, int part, str text, struct escrow_err *err)
{
    reroute->choices[part] =
        filter_grow(reroute->choices[part], reroute->counts[part], sizeof(struct choice));
    struct choice *choice = &reroute->choices[part][reroute->counts[part]++];
    if (!strstr(text.ptr, "{{") && !strstr(text.ptr, "}}")) {
        choice->text = text;
        reroute->text.len = 0;
        add_clean(&reroute->text, text, part);
        return str_equal(text, escrow_buf_str(&reroute->text))
                   ? 0
                   : escrow_fail(err, "'%s' contains disallowed characters", text.ptr);
    }
    size_t braces = strspn(text.ptr, "{");
    str name = {text.ptr + braces, strcspn(text.ptr + braces, "{}")};
    if (braces < 2 || braces > 3 || text.len != name.len + 2 * braces ||
        strspn(name.ptr + name.len, "}") != braces)
        return escrow_fail(err, "'%s' is not a valid field reference", text.ptr);
    return path_from_name(&choice->path, name, false, err);
}

static void close_reroute(void *self)
{
    struct reroute *reroute = self;
    for (int part = 0; part < PART_COUNT; part++) {
        for (size_t i = 0; i < reroute->counts[part]; i++)
            free(reroute->choices[part][i].path.ptr);
        free(reroute->choices[part]);
        free(reroute->parts[part].ptr);
    }
    free(reroute->current.ptr);
    free(reroute->text.ptr);
    free(reroute->json.ptr);
    free(reroute);
}

static int open_reroute(const struct escrow_host *table, const struct escrow_config *config,
                        void **self_out, struct escrow_err *err)
{
    struct reroute *reroute = *self_out = filter_new(table, sizeof *reroute);
    reroute->destination = escrow_value_of(config, "destination")->json;
    int result = host->names(config, INDEX, true, err);
    for (int part = 0; part < PART_COUNT && result == 0; part++) {
        const struct escrow_value *value = escrow_value_of(config, options[part + 1].name);
        if (value->given && reroute->destination.ptr)
            result =
                escrow_fail(err, "give `destination` or `%s`, not both", options[part + 1].name);
        for (size_t i = 0; i < value->count && result == 0; i++)
            result = open_choice(reroute, part, value->items[i], err);
    }
    if (result < 0)
        close_reroute(reroute);
    return result;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "reroute",
    .summary = "Sends the document to another index or data stream, and ends the filters.",
    .options = options,
    .open = open_reroute,
    .apply = apply,
    .close = close_reroute,
};
