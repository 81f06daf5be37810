#include "plugin/instance.h"

#include "base/err.h"
#include "plugin/host.h"

static const char *const usual_geoip_dirs[] = {"/var/lib/GeoIP", "/usr/share/GeoIP"};

int instance_open(struct instance *instance, const struct instance_plan *plan,
                  struct escrow_err *err)
{
    const struct escrow_plugin *plugin =
        plugin_load(&plan->conf->plugin_dirs, plan->name, plan->role, NULL, err);
    if (!plugin)
        return -1;
    const char *dir = plan->conf->dir ? plan->conf->dir : ".";
    if (settings_check_names(plan->options, plugin->options, plan->shared, err) < 0 ||
        settings_read(&instance->settings, plan->options, plugin->options, dir, err) < 0)
        return err_wrap(err, "%s", plan->name);
    const struct conf_strings *given = &plan->conf->geoip_dirs;
    instance->config = (struct escrow_config){
        .flow = plan->flow->name,
        .dir = dir,
        .values = instance->settings.values,
        .options = plugin->options,
        .geoip_dirs = given->count ? (const char *const *)given->items : usual_geoip_dirs,
        .geoip_dir_count = given->count ? given->count : COUNT_OF(usual_geoip_dirs)};
    err_format(err, "it failed to start, and did not say why");
    if (plugin->open && plugin->open(&host_table, &instance->config, &instance->self, err) < 0)
        return err_wrap(err, "%s", plan->name);
    instance->plugin = plugin;
    return 0;
}

void instance_close(struct instance *instance)
{
    if (instance->plugin && instance->plugin->close)
        instance->plugin->close(instance->self);
    settings_free(&instance->settings);
    *instance = (struct instance){0};
}
