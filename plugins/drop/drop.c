#include <escrow.h>

static int apply(void *self, struct escrow_change *change, struct escrow_err *err)
{
    (void)self;
    (void)change;
    escrow_say(err, "dropped by the drop filter");
    return ESCROW_DROP;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "drop",
    .summary = "Discards the change; the flow's `on_drop` says what becomes of a stored document.",
    .apply = apply,
};
