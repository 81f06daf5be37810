#include <strings.h>

#include "common/address.h"
#include "common/edit.h"
#include "common/java.h"
#include "common/number.h"

static const struct escrow_option options[] = {
    EDIT_OPTIONS,
    {"type", ESCROW_OPT_STRING, ESCROW_REQUIRED,
     .help = "integer, long, float, double, boolean, string, ip or auto."},
    {0},
};

/* Appends the JSON that a terminated text stands for, if it is of the type. */
typedef bool converter(str text, struct escrow_buf *out);

struct convert {
    struct edit edit;
    const char *type;
    converter *converter;
};

static bool add_whole(str text, int64_t most, struct escrow_buf *out)
{
    bool negative = starts_with(text, "-");
    if (!starts_with(text, negative ? "-0x" : "0x"))
        return number_add_whole(text, most, out);
    str digits = rest_of(text, negative + 2U);
    int64_t value;
    if (strchr("+-", digits.ptr[0]) || !java_parse_long(digits, 16, &value) ||
        value - negative > most)
        return false;
    host->add_int(negative ? -value : value, out);
    return true;
}

static bool to_integer(str text, struct escrow_buf *out)
{
    return add_whole(text, INT32_MAX, out);
}

static bool to_long(str text, struct escrow_buf *out)
{
    return add_whole(text, INT64_MAX, out);
}

static bool to_float(str text, struct escrow_buf *out)
{
    return number_add_real(text, true, out);
}

static bool to_double(str text, struct escrow_buf *out)
{
    return number_add_real(text, false, out);
}

static bool to_boolean(str text, struct escrow_buf *out)
{
    str word = text.len == 4 ? ESCROW_STR("true") : ESCROW_STR("false");
    if (text.len != word.len || strcasecmp(text.ptr, word.ptr) != 0)
        return false;
    escrow_buf_add(out, word);
    return true;
}

static bool to_string(str text, struct escrow_buf *out)
{
    host->quote(text, out);
    return true;
}

static bool to_ip(str text, struct escrow_buf *out)
{
    struct address address;
    return address_parse(text, &address) && to_string(text, out);
}

static bool to_auto(str text, struct escrow_buf *out)
{
    return to_boolean(text, out) || to_long(text, out) || to_float(text, out);
}

static int convert_one(struct edit *edit, str value, struct escrow_err *err)
{
    const struct convert *convert = (struct convert *)edit;
    bool automatic = convert->converter == to_auto;
    str text = java_text_in(&edit->text, value);
    bool eligible =
        automatic ? escrow_kind_of(value) == ESCROW_STRING : escrow_kind_of(value) != ESCROW_NULL;
    if (eligible && convert->converter(text, &edit->result))
        return 0;
    if (!automatic)
        return escrow_fail(err, "unable to convert [%s] to %s", text.ptr, convert->type);
    escrow_buf_add(&edit->result, value);
    return 0;
}

static int open_convert(const struct escrow_host *table, const struct escrow_config *config,
                        void **self_out, struct escrow_err *err)
{
    static const struct {
        const char *name;
        converter *converter;
    } types[] = {{"integer", to_integer}, {"long", to_long},       {"float", to_float},
                 {"double", to_double},   {"boolean", to_boolean}, {"string", to_string},
                 {"ip", to_ip},           {"auto", to_auto}};
    const char *type = escrow_value_of(config, "type")->text.ptr;
    size_t i = 0;
    while (i < COUNT_OF(types) && strcasecmp(type, types[i].name) != 0)
        i++;
    if (i == COUNT_OF(types))
        return escrow_fail(
            err, "type: \"%s\" is not integer, long, float, double, boolean, string, ip or auto",
            type);
    struct convert *convert = *self_out = edit_open(table, config, sizeof *convert, err);
    if (!convert)
        return -1;
    convert->edit.function = convert_one;
    convert->edit.each_element = true;
    convert->type = types[i].name;
    convert->converter = types[i].converter;
    return 0;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "convert",
    .summary = "Converts a value, or each in a list, to another type.",
    .options = options,
    .open = open_convert,
    .apply = edit_apply,
    .close = edit_close,
};
