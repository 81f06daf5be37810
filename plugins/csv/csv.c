#include "common/cells.h"
#include "common/edit.h"
#include "common/java.h"
#include "common/path.h"

static const struct escrow_option options[] = {
    EDIT_FIELD_OPTION,
    EDIT_MISSING_OPTION,
    {"target_fields", ESCROW_OPT_STRINGS, ESCROW_REQUIRED,
     .help = "A field for each cell; further cells are ignored."},
    {"separator", ESCROW_OPT_STRING, .initial = "\",\"", .help = "One character."},
    {"quote", ESCROW_OPT_STRING, .initial = "\"\\\"\"", .help = "One character."},
    {"trim", ESCROW_OPT_BOOL, .initial = "false",
     .help = "Strip spaces and tabs around cells without quotes."},
    {"empty_value", ESCROW_OPT_JSON, .help = "For an empty cell, which otherwise sets nothing."},
    {0},
};

struct csv {
    struct edit edit;
    struct cells cells;
    struct escrow_buf *paths;
    size_t count;
    str empty_value;
};

static int apply(void *self, struct escrow_change *change, struct escrow_err *err)
{
    struct csv *csv = self;
    int result = edit_read_text(&csv->edit, change, &csv->cells.rest, err);
    if (result <= 0)
        return result;
    result = 0;
    /* As in the cluster, a separator at the very end starts no cell. */
    for (size_t i = 0; result == 0 && i < csv->count && csv->cells.rest.len; i++) {
        str cell, path = escrow_buf_str(&csv->paths[i]);
        if (cells_next(&csv->cells, &cell, err) < 0)
            return ESCROW_FAIL;
        if (cell.len)
            result = host->set_text(change, path, cell, err);
        else if (csv->empty_value.ptr)
            result = host->set(change, path, csv->empty_value, err);
    }
    return result;
}

static void close_csv(void *self)
{
    struct csv *csv = self;
    for (size_t i = 0; i < csv->count; i++)
        free(csv->paths[i].ptr);
    free(csv->paths);
    free(csv->cells.unquoted.ptr);
    edit_close(csv);
}

static int open_csv(const struct escrow_host *table, const struct escrow_config *config,
                    void **self_out, struct escrow_err *err)
{
    const struct escrow_value *targets = escrow_value_of(config, "target_fields");
    struct cells cells = {.separator = escrow_value_of(config, "separator")->text,
                          .quote = escrow_value_of(config, "quote")->text,
                          .trim = escrow_value_of(config, "trim")->flag};
    if (java_length(cells.separator) != 1 || java_length(cells.quote) != 1)
        return escrow_fail(err, "\"separator\" and \"quote\" must be one character each");
    if (!targets->count)
        return escrow_fail(err, "target_fields: give at least one");
    struct csv *csv = *self_out = edit_open(table, config, sizeof *csv, err);
    if (!csv)
        return -1;
    csv->cells = cells;
    csv->empty_value = escrow_value_of(config, "empty_value")->json;
    for (size_t i = 0; i < targets->count; i++) {
        csv->paths = filter_grow(csv->paths, csv->count++, sizeof *csv->paths);
        if (path_from_name(&csv->paths[i], targets->items[i], true, err) < 0) {
            close_csv(csv);
            return -1;
        }
    }
    return 0;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD, .name = "csv",    .summary = "Makes fields of the cells in a line of CSV.",
    .options = options, .open = open_csv, .apply = apply,
    .close = close_csv,
};
