/* Sizes and durations: a number, then a unit. */
#include "base/err.h"
#include "base/mem.h"
#include "conf/conf.h"

struct unit {
    const char *name; /* NULL ends a list */
    double factor;
};

static bool parse(const char *text, const struct unit *units, int64_t *value_out)
{
    char *end;
    size_t digits = strspn(text, "0123456789.");
    double number = strtod(text, &end);
    if (!digits || end != text + digits)
        return false;
    end += *end == ' ';
    while (units->name && strcmp(end, units->name) != 0)
        units++;
    number *= units->factor;
    /* 2^53 leaves room to add a duration to a time. What would round to nothing is a mistake. */
    if (!units->name || number > 0x1p53 || (number > 0 && number < 0.5))
        return false;
    *value_out = (int64_t)(number + 0.5);
    return true;
}

int conf_parse_size(const char *text, int64_t *bytes_out, struct escrow_err *err)
{
    static const struct unit units[] = {{"", 1},         {"B", 1},        {"KiB", 0x1p10},
                                        {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40},
                                        {"kB", 1e3},     {"KB", 1e3},     {"MB", 1e6},
                                        {"GB", 1e9},     {"TB", 1e12},    {0}};
    if (parse(text, units, bytes_out))
        return 0;
    return err_set(err, "\"%.40s\" is not a size; write bytes, or such as \"64KiB\" or \"5MiB\"",
                   text);
}

int conf_parse_duration(const char *text, int64_t *ms_out, struct escrow_err *err)
{
    static const struct unit units[] = {{"", 1e3},   {"ms", 1},    {"s", 1e3}, {"m", 6e4},
                                        {"h", 36e5}, {"d", 864e5}, {0}};
    if (parse(text, units, ms_out))
        return 0;
    return err_set(err,
                   "\"%.40s\" is not a duration; write seconds, or such as \"100ms\", \"30s\", "
                   "\"5m\", \"2h\" or \"7d\"",
                   text);
}
