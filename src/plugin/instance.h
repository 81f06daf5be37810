/* One use of a plugin in a flow. */
#ifndef PLUGIN_INSTANCE_H
#define PLUGIN_INSTANCE_H

#include "plugin/load.h"
#include "plugin/settings.h"

/* A zeroed one is closed. It must not move while it is open. */
struct instance {
    const struct escrow_plugin *plugin; /* set once it is open */
    void *self;
    struct settings settings;
    struct escrow_config config;
    struct escrow_str *id_columns;
    uint64_t fingerprint; /* of its name, its options and its code */
    bool is_step;         /* it is the member of a struct step */
};

/* What an instance is to be. Everything in it but `name` outlives the instance. */
struct instance_plan {
    const struct conf *conf;
    const struct conf_flow *flow;
    const char *name;
    enum plugin_role role;
    str options;
    const struct escrow_option *shared; /* options that the caller reads itself, or NULL */
};

/* Close it after a failure too. */
int instance_open(struct instance *instance, const struct instance_plan *plan,
                  struct escrow_err *err);
void instance_close(struct instance *instance);

/* Whether it must see all of its flow's records. */
static inline bool instance_is_in_order(const struct instance *instance)
{
    return instance->plugin && (!instance->plugin->abi_minor || instance->plugin->in_order);
}

#endif
