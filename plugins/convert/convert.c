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

/* The first four are those of numbers. */
enum type {
    TYPE_INTEGER = NUMBER_INT,
    TYPE_LONG = NUMBER_LONG,
    TYPE_FLOAT = NUMBER_FLOAT,
    TYPE_DOUBLE = NUMBER_DOUBLE,
    TYPE_BOOLEAN,
    TYPE_STRING,
    TYPE_IP,
    TYPE_AUTO,
    TYPES
};

static const char *const type_names[TYPES] = {"integer", "long",   "float", "double",
                                              "boolean", "string", "ip",    "auto"};

struct convert {
    struct edit edit;
    enum type type;
};

/* A whole number may also be hexadecimal. */
static bool read_number(str text, enum number_type type, struct number *number_out)
{
    bool negative = starts_with(text, "-");
    if (type >= NUMBER_FLOAT || !starts_with(str_after(text, negative), "0x"))
        return number_parse(text, type, number_out);
    str digits = str_after(text, negative + 2U);
    int64_t value;
    if (strchr("+-", digits.ptr[0]) || !java_parse_long(digits, 16, &value))
        return false;
    *number_out = (struct number){type, .whole = negative ? -value : value};
    return type == NUMBER_LONG || number_out->whole == (int32_t)number_out->whole;
}

static bool to_number(struct convert *convert, str value, struct number *number_out)
{
    if (convert->type <= TYPE_DOUBLE)
        return read_number(java_text_in(&convert->edit.text, value),
                           (enum number_type)convert->type, number_out);
    if (convert->type != TYPE_AUTO || escrow_kind_of(value) != ESCROW_STRING)
        return false;
    str text = java_text_in(&convert->edit.text, value);
    return read_number(text, NUMBER_INT, number_out) ||
           read_number(text, NUMBER_LONG, number_out) ||
           read_number(text, NUMBER_FLOAT, number_out);
}

static bool to_boolean(str text, struct escrow_buf *out)
{
    str word = text.len == 4 ? ESCROW_STR("true") : ESCROW_STR("false");
    if (text.len != word.len || strcasecmp(text.ptr, word.ptr) != 0)
        return false;
    escrow_buf_add(out, word);
    return true;
}

static int convert_one(struct edit *edit, str value, struct escrow_err *err)
{
    struct convert *convert = (struct convert *)edit;
    enum type type = convert->type;
    struct number number;
    struct address address;
    if (to_number(convert, value, &number)) {
        number_add(number, &edit->result);
        return 0;
    }
    str text = java_text_in(&edit->text, value);
    if ((type == TYPE_BOOLEAN || type == TYPE_AUTO) && to_boolean(text, &edit->result))
        return 0;
    if (type == TYPE_AUTO || (type == TYPE_IP && address_parse(text, &address)))
        escrow_buf_add(&edit->result, value);
    else if (type == TYPE_STRING && escrow_kind_of(value) != ESCROW_NULL)
        host->quote(text, &edit->result);
    else
        return escrow_fail(err, "unable to convert [%s] to %s", text.ptr, type_names[type]);
    return 0;
}

static int apply(void *self, struct escrow_change *change, struct escrow_err *err)
{
    struct edit *edit = self;
    struct number number;
    str value;
    int found = edit_read_value(edit, change, &value, err);
    if (found <= 0)
        return found;
    if (to_number(self, value, &number))
        return number_set(change, escrow_buf_str(&edit->target), number, &edit->result, err);
    return edit_apply_to(edit, value, change, err);
}

static int open_convert(const struct escrow_host *table, const struct escrow_config *config,
                        void **self_out, struct escrow_err *err)
{
    const char *type = escrow_value_of(config, "type")->text.ptr;
    size_t i = 0;
    while (i < TYPES && strcasecmp(type, type_names[i]) != 0)
        i++;
    if (i == TYPES)
        return escrow_fail(
            err, "type: \"%s\" is not integer, long, float, double, boolean, string, ip or auto",
            type);
    struct convert *convert = *self_out = edit_open(table, config, sizeof *convert, err);
    if (!convert)
        return -1;
    convert->edit.function = convert_one;
    convert->edit.each_element = true;
    convert->type = (enum type)i;
    return 0;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "convert",
    .summary = "Converts a value, or each in a list, to another type.",
    .options = options,
    .open = open_convert,
    .apply = apply,
    .close = edit_close,
};
