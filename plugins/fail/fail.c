#include "common/template.h"

static const struct escrow_option options[] = {
    {"message", ESCROW_OPT_STRING, ESCROW_REQUIRED, .help = "The failure's reason; a template."},
    {0},
};

static void close_fail(void *self)
{
    template_free(self);
    free(self);
}

static int open_fail(const struct escrow_host *table, const struct escrow_config *config,
                     void **self_out, struct escrow_err *err)
{
    struct template *message = *self_out = filter_new(table, sizeof *message);
    if (template_parse(message, escrow_value_of(config, "message")->text, err) == 0)
        return 0;
    close_fail(message);
    return -1;
}

static int apply(void *self, struct escrow_change *change, struct escrow_err *err)
{
    return escrow_fail(err, "%s", template_render(self, change).ptr);
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,  .name = "fail",    .summary = "Fails the change with a message.",
    .options = options,  .open = open_fail, .apply = apply,
    .close = close_fail,
};
