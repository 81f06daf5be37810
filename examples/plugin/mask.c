/*
 * A filter that hides all but the last characters of a string:
 *
 *     { "mask", field = "card", show = 4 }
 *
 * Build it with `make`, and name its folder in the config's `plugin_dirs`.
 */
#include <escrow.h>

struct mask {
    const struct escrow_host *host;
    struct escrow_str field;
    int64_t show;
    struct escrow_buf text, masked, json;
};

static const struct escrow_option options[] = {
    {"field", ESCROW_OPT_STRING, ESCROW_REQUIRED, .help = "The string to mask."},
    {"show", ESCROW_OPT_INT, .initial = "4", .help = "How many characters stay."},
    {0},
};

static int open_mask(const struct escrow_host *host, const struct escrow_config *config,
                     void **self_out, struct escrow_err *err)
{
    int64_t show = escrow_value_of(config, "show")->number;
    if (show < 0)
        return escrow_fail(err, "show: must not be negative");
    struct mask *mask = *self_out = malloc(sizeof *mask);
    if (!mask)
        return escrow_fail(err, "out of memory");
    *mask = (struct mask){host, escrow_value_of(config, "field")->text, .show = show};
    return 0;
}

static bool starts_character(char byte)
{
    return (byte & 0xc0) != 0x80;
}

static int apply(void *self, struct escrow_change *change, struct escrow_err *err)
{
    struct mask *mask = self;
    const struct escrow_host *host = mask->host;
    struct escrow_str value = host->get(change, mask->field);
    if (escrow_kind_of(value) != ESCROW_STRING)
        return escrow_fail(err, "field [%s] is not a string", mask->field.ptr);

    mask->text.len = mask->masked.len = mask->json.len = 0;
    host->text(value, &mask->text);
    struct escrow_str text = escrow_buf_str(&mask->text);
    size_t hidden = text.len;
    for (int64_t shown = 0; hidden && shown < mask->show;)
        shown += starts_character(text.ptr[--hidden]);
    for (size_t i = 0; i < text.len; i++)
        if (i >= hidden)
            escrow_buf_add_char(&mask->masked, text.ptr[i]);
        else if (starts_character(text.ptr[i]))
            escrow_buf_add_char(&mask->masked, '*');

    host->quote(escrow_buf_str(&mask->masked), &mask->json);
    return host->set(change, mask->field, escrow_buf_str(&mask->json), err);
}

static void close_mask(void *self)
{
    struct mask *mask = self;
    free(mask->text.ptr);
    free(mask->masked.ptr);
    free(mask->json.ptr);
    free(mask);
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "mask",
    .summary = "Hides all but the last characters of a string.",
    .options = options,
    .open = open_mask,
    .apply = apply,
    .close = close_mask,
};
