#include <ctype.h>

#include "common/edit.h"
#include "common/java.h"

static const struct escrow_option options[] = {EDIT_OPTIONS, {0}};

/* Shortens `text` by its unit, and gives the unit's power of two; or -1. */
static int take_unit(str *text)
{
    static const char prefixes[] = "kmgtp";
    bool has_b = text->len && (text->ptr[text->len - 1] | 0x20) == 'b';
    text->len -= has_b;
    char prefix = (char)(text->len ? tolower((unsigned char)text->ptr[text->len - 1]) : 0);
    if (!is_one_of(prefix, prefixes))
        return has_b || escrow_str_is(*text, "0") || escrow_str_is(*text, "-1") ? 0 : -1;
    text->len--;
    return 10 * (int)(strchr(prefixes, prefix) - prefixes + 1);
}

static bool read_size(str text, struct escrow_buf *scratch, int64_t *bytes_out)
{
    text = java_trim(text);
    int shift = take_unit(&text);
    double count;
    if (shift < 0)
        return false;
    if (java_parse_long(java_trim(text), 10, bytes_out))
        return *bytes_out >= (shift ? 0 : -1) &&
               !__builtin_mul_overflow(*bytes_out, INT64_C(1) << shift, bytes_out);
    scratch->len = 0;
    escrow_buf_add(scratch, text);
    if (!shift || !java_parse_real(terminated(scratch), false, &count))
        return false;
    count *= (double)(INT64_C(1) << shift);
    if (!(count >= 0 && count < 0x1p63))
        return false;
    *bytes_out = (int64_t)count;
    return true;
}

static int to_bytes(struct edit *edit, str value, struct escrow_err *err)
{
    int64_t bytes;
    str text = edit_string(edit, value, err);
    if (!text.ptr)
        return -1;
    if (!read_size(text, &edit->scratch, &bytes))
        return escrow_fail(err, "[%s] is not a size such as 512b, 1.5kb or 2g", text.ptr);
    host->add_int(bytes, &edit->result);
    return 0;
}

/* A single size is set as a long, which is what scripts get in the cluster. */
static int apply(void *self, struct escrow_change *change, struct escrow_err *err)
{
    struct edit *edit = self;
    int64_t bytes;
    str value;
    int found = edit_read_value(edit, change, &value, err);
    if (found <= 0)
        return found;
    if (escrow_kind_of(value) == ESCROW_STRING &&
        read_size(string_text(value, &edit->text), &edit->scratch, &bytes))
        return host->set_long(change, escrow_buf_str(&edit->target), bytes, err);
    return edit_apply_to(edit, value, change, err);
}

static int open_bytes(const struct escrow_host *table, const struct escrow_config *config,
                      void **self_out, struct escrow_err *err)
{
    return edit_open_plain(table, config, to_bytes, self_out, err);
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "bytes",
    .summary = "Turns a size such as 1kb into its number of bytes.",
    .options = options,
    .open = open_bytes,
    .apply = apply,
    .close = edit_close,
};
