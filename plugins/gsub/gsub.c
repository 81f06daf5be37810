#include <ctype.h>

#include "common/edit.h"
#include "common/regex.h"

static const struct escrow_option options[] = {
    EDIT_OPTIONS,
    {"pattern", ESCROW_OPT_STRING, ESCROW_REQUIRED, .help = "A regular expression."},
    {"replacement", ESCROW_OPT_STRING, ESCROW_REQUIRED,
     .help = "For each match; $1 and ${name} are its groups, and a backslash escapes."},
    {0},
};

/* Of the replacement: text, or a group when `text` is absent. */
struct piece {
    str text;
    size_t group;
};

struct gsub {
    struct edit edit;
    struct regex pattern;
    struct piece *pieces;
    size_t count;
    struct escrow_buf replaced;
};

static int replace_all(struct edit *edit, str value, struct escrow_err *err)
{
    struct gsub *gsub = (struct gsub *)edit;
    str text = edit_string(edit, value, err);
    if (!text.ptr)
        return -1;
    regex_start(&gsub->pattern, text);
    gsub->replaced.len = 0;
    size_t copied = 0;
    int found;
    while ((found = regex_find(&gsub->pattern, err)) > 0) {
        const PCRE2_SIZE *bounds = gsub->pattern.bounds;
        escrow_buf_add(&gsub->replaced, slice(text.ptr + copied, text.ptr + bounds[0]));
        copied = bounds[1];
        for (const struct piece *piece = gsub->pieces; piece < gsub->pieces + gsub->count; piece++)
            escrow_buf_add(&gsub->replaced, piece->text.ptr
                                                ? piece->text
                                                : regex_group(&gsub->pattern, piece->group));
    }
    escrow_buf_add(&gsub->replaced, str_after(text, copied));
    host->quote(escrow_buf_str(&gsub->replaced), &edit->result);
    return found;
}

/* Reads what follows a $, and gives the place after it; NULL when it is no group of the pattern. */
static const char *read_group(const struct regex *regex, const char *at, size_t *group_out)
{
    if (*at == '{') {
        str name = {at + 1, strcspn(at + 1, "}")};
        for (size_t i = 0; name.ptr[name.len] && i < regex->name_count; i++)
            if (str_equal(regex->names[i].name, name)) {
                *group_out = regex->names[i].number;
                return at + name.len + 2;
            }
        return NULL;
    }
    /* Digits belong to the number for as long as there is such a group. */
    const char *start = at;
    for (size_t next; isdigit((unsigned char)*at) &&
                      (next = *group_out * 10 + (size_t)(*at - '0')) <= regex->group_count;
         at++)
        *group_out = next;
    return at > start ? at : NULL;
}

static int parse_replacement(struct gsub *gsub, str replacement, struct escrow_err *err)
{
    const char *at = replacement.ptr, *end = at + replacement.len;
    do {
        gsub->pieces = filter_grow(gsub->pieces, gsub->count, sizeof *gsub->pieces);
        struct piece *piece = &gsub->pieces[gsub->count++];
        if (*at == '$') {
            if (!(at = read_group(&gsub->pattern, at + 1, &piece->group)))
                return escrow_fail(err, "replacement: a $ names no group of the pattern; for a "
                                        "dollar sign, write \\$");
            continue;
        }
        if (*at == '\\' && ++at == end)
            return escrow_fail(err, "replacement: it ends in a backslash, which escapes nothing");
        piece->text = (str){at, at < end ? 1 + strcspn(at + 1, "\\$") : 0};
        at += piece->text.len;
    } while (at < end);
    return 0;
}

static void close_gsub(void *self)
{
    struct gsub *gsub = self;
    regex_free(&gsub->pattern);
    free(gsub->pieces);
    free(gsub->replaced.ptr);
    edit_close(gsub);
}

static int open_gsub(const struct escrow_host *table, const struct escrow_config *config,
                     void **self_out, struct escrow_err *err)
{
    struct gsub *gsub = *self_out = edit_open(table, config, sizeof *gsub, err);
    if (!gsub)
        return -1;
    gsub->edit.function = replace_all;
    gsub->edit.each_element = true;
    if (regex_open(&gsub->pattern, escrow_value_of(config, "pattern")->text, DIALECT_JAVA, err) ==
            0 &&
        parse_replacement(gsub, escrow_value_of(config, "replacement")->text, err) == 0)
        return 0;
    close_gsub(gsub);
    return -1;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "gsub",
    .summary = "Replaces each match of a regular expression in a string.",
    .options = options,
    .open = open_gsub,
    .apply = edit_apply,
    .close = close_gsub,
};
