#include <escrow.h>

static int apply(void *self, struct escrow_change *change, struct escrow_err *err)
{
    (void)self;
    (void)change;
    (void)err;
    return ESCROW_END_PIPELINE;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "terminate",
    .summary = "Keeps the document and ends this pipeline; one that has called it goes on.",
    .apply = apply,
};
