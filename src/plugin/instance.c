#include "plugin/instance.h"

#include "base/err.h"
#include "base/mem.h"
#include "base/table.h"
#include "plugin/host.h"

static const char *const usual_geoip_dirs[] = {"/var/lib/GeoIP", "/usr/share/GeoIP"};

static size_t find_id_columns(struct instance *instance, const struct conf_flow *flow)
{
    size_t count = flow->id_from == CONF_ID_FIELD ? conf_id_path_count(flow) : 0;
    instance->id_columns = count ? mem_zalloc(count, sizeof *instance->id_columns) : NULL;
    for (size_t i = 0; i < count; i++)
        instance->id_columns[i] = str_cut(&(str[]){str_of(conf_id_path(flow, i))}[0], '.');
    return count;
}

static uint64_t fingerprint(const struct instance *instance, const struct instance_plan *plan)
{
    enum {
        MOST_CODE_BYTES = 16 << 20
    };
    const struct escrow_option *options = instance->config.options;
    struct buf text = {0};
    struct escrow_err ignored;
    buf_add(&text, str_of(plan->name));
    buf_add(&text, plan->options);
    for (size_t i = 0; options && options[i].name; i++)
        if (options[i].flags & ESCROW_CODE && instance->config.values[i].text.ptr)
            buf_add_file(&text, instance->config.values[i].text.ptr, MOST_CODE_BYTES, &ignored);
    uint64_t hash = hash_of(buf_str(&text), 0).lo;
    buf_free(&text);
    return hash;
}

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
    instance->config.id_column_count = find_id_columns(instance, plan->flow);
    instance->config.id_columns = instance->id_columns;
    instance->fingerprint = fingerprint(instance, plan);
    err_format(err, "it failed to start, and did not say why");
    if (plugin->open && plugin->open(&host_table, &instance->config, &instance->self, err) < 0)
        return err_wrap(err, "%s", plan->name);
    instance->plugin = plugin;
    return 0;
}

void instance_close(struct instance *instance)
{
    free(instance->id_columns);
    instance->id_columns = NULL;
    if (instance->plugin && instance->plugin->close)
        instance->plugin->close(instance->self);
    settings_free(&instance->settings);
    *instance = (struct instance){0};
}
