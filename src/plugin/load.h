/* Finding plugins by name. Any thread. A loaded plugin stays loaded until the process ends. */
#ifndef PLUGIN_LOAD_H
#define PLUGIN_LOAD_H

#include "conf/conf.h"

enum plugin_role {
    PLUGIN_FILTER,
    PLUGIN_DECODER,
    PLUGIN_UNPACKER,
    PLUGIN_ANY
};

/*
 * Looks in `dirs`, then beside the executable if that is in its build tree, then in the install
 * folder. Fails with the nearest name. `path_out` may be NULL; otherwise the caller frees it.
 */
const struct escrow_plugin *plugin_load(const struct conf_strings *dirs, const char *name,
                                        enum plugin_role role, char **path_out,
                                        struct escrow_err *err);
/* A sorted array of the names that plugin_load() would find a file for. */
json_t *plugin_names(const struct conf_strings *dirs);
const char *plugin_role_name(const struct escrow_plugin *plugin);

#endif
