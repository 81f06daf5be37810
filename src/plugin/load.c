#include "plugin/load.h"

#include <ctype.h>
#include <dirent.h>
#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/err.h"
#include "base/mem.h"

static const char *const role_names[] = {"filter", "decoder", "unpacker", "plugin"};

static enum plugin_role role_of(const struct escrow_plugin *plugin)
{
    return plugin->apply ? PLUGIN_FILTER : plugin->decode ? PLUGIN_DECODER : PLUGIN_UNPACKER;
}

const char *plugin_role_name(const struct escrow_plugin *plugin)
{
    return role_names[role_of(plugin)];
}

/* Only a folder of the executable's own owner: beside a copy in /tmp, anyone could make one. */
static char *build_tree_dir(void)
{
    char *program = realpath("/proc/self/exe", NULL);
    if (!program)
        return NULL;
    char *dir = mem_printf("%.*s/plugins", (int)(strrchr(program, '/') - program), program);
    struct stat of_program, of_dir;
    bool trusted = stat(program, &of_program) == 0 && stat(dir, &of_dir) == 0 &&
                   of_program.st_uid == of_dir.st_uid;
    free(program);
    if (trusted)
        return dir;
    free(dir);
    return NULL;
}

static void add_text(struct conf_strings *list, char *text)
{
    list->items = mem_resize(list->items, list->count + 1, sizeof *list->items);
    list->items[list->count++] = text;
}

static void free_texts(struct conf_strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
}

static struct conf_strings search_path(const struct conf_strings *dirs)
{
    struct conf_strings all = {0};
    for (size_t i = 0; i < dirs->count; i++)
        add_text(&all, mem_text(str_of(dirs->items[i])));
    char *built = build_tree_dir();
    if (built)
        add_text(&all, built);
    add_text(&all, mem_text(STR(ESCROW_PLUGIN_DIR)));
    return all;
}

/* A name never leads out of its folder. */
static bool is_name(str name)
{
    for (size_t i = 0; i < name.len; i++)
        if (!isalnum((unsigned char)name.ptr[i]) && name.ptr[i] != '_' && name.ptr[i] != '-')
            return false;
    return name.len > 0;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

json_t *plugin_names(const struct conf_strings *dirs)
{
    struct conf_strings all = search_path(dirs), found = {0};
    for (size_t i = 0; i < all.count; i++) {
        DIR *dir = opendir(all.items[i]);
        if (!dir)
            continue;
        for (const struct dirent *entry; (entry = readdir(dir));) {
            str name = {entry->d_name, strcspn(entry->d_name, ".")};
            if (is_name(name) && strcmp(name.ptr + name.len, ".so") == 0)
                add_text(&found, mem_text(name));
        }
        closedir(dir);
    }
    if (found.count)
        qsort(found.items, found.count, sizeof *found.items, by_name);
    json_t *names = json_array();
    for (size_t i = 0; i < found.count; i++)
        if (i == 0 || strcmp(found.items[i], found.items[i - 1]) != 0)
            json_array_append_new(names, json_string(found.items[i]));
    free_texts(&found);
    free_texts(&all);
    return names;
}

static char *find_file(const struct conf_strings *dirs, const char *name)
{
    struct conf_strings all = search_path(dirs);
    char *path = NULL;
    for (size_t i = 0; i < all.count && !path && is_name(str_of(name)); i++) {
        path = mem_printf("%s/%s.so", all.items[i], name);
        if (access(path, F_OK) < 0) {
            free(path);
            path = NULL;
        }
    }
    free_texts(&all);
    return path;
}

static int check(const struct escrow_plugin *plugin, const char *name, struct escrow_err *err)
{
    if (!plugin)
        return err_set(err, "not a plugin: it does not export the symbol escrow_plugin");
    if (plugin->abi_major != ESCROW_ABI_MAJOR || plugin->abi_minor > ESCROW_ABI_MINOR)
        return err_set(err,
                       "built for plugin ABI %u.%u, but this escrow has %u.%u; rebuild it against "
                       "this escrow's escrow.h",
                       plugin->abi_major, plugin->abi_minor, ESCROW_ABI_MAJOR, ESCROW_ABI_MINOR);
    if (plugin->size <
        (plugin->abi_minor ? sizeof *plugin : offsetof(struct escrow_plugin, in_order)))
        return err_set(err, "its descriptor is too small; start it with ESCROW_PLUGIN_HEAD");
    if (!plugin->name || strcmp(plugin->name, name) != 0)
        return err_set(err, "it calls itself \"%s\"; a plugin's file must be named after it",
                       plugin->name ? plugin->name : "");
    if (!!plugin->apply + !!plugin->decode + !!plugin->unpack != 1)
        return err_set(err, "it must have exactly one of apply, decode and unpack");
    for (const struct escrow_option *option = plugin->options; option && option->name; option++)
        if ((unsigned)option->type > ESCROW_OPT_JSON)
            return err_set(err, "its option \"%s\" is of no known type", option->name);
    return 0;
}

static const struct escrow_plugin *load_file(const char *path, const char *name,
                                             struct escrow_err *err)
{
    /* The libraries that plugins bring, such as libcurl, do not all survive being unloaded. */
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!handle) {
        err_format(err, "cannot load %s", dlerror());
        return NULL;
    }
    const struct escrow_plugin *plugin = dlsym(handle, "escrow_plugin");
    dlclose(handle);
    if (check(plugin, name, err) == 0)
        return plugin;
    err_prepend(err, "%s", path);
    return NULL;
}

static void explain_unknown(const struct conf_strings *dirs, const char *name,
                            enum plugin_role role, struct escrow_err *err)
{
    json_t *names = plugin_names(dirs);
    const char **fitting = mem_zalloc(json_array_size(names) + 1, sizeof *fitting);
    size_t count = 0;
    if (role == PLUGIN_DECODER)
        fitting[count++] = "json";
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *other = json_string_value(json_array_get(names, i));
        char *path = find_file(dirs, other);
        const struct escrow_plugin *plugin = path ? load_file(path, other, err) : NULL;
        if (plugin && (role == PLUGIN_ANY || role_of(plugin) == role))
            fitting[count++] = other;
        free(path);
    }
    if (role == PLUGIN_FILTER && (!strcmp(name, "mutate") || !strcmp(name, "ruby")))
        err_format(err,
                   "no filter is named \"%s\"; logstash.md in the manual says what does its job",
                   name);
    else if (count && json_array_size(names))
        err_format(err, "no %s is named \"%s\" (the nearest is \"%s\"; see `escrow plugins`)",
                   role_names[role], name, conf_nearest(name, fitting, count));
    else
        err_format(err, "no %s is named \"%s\": %s.so is neither in plugin_dirs nor in %s",
                   role_names[role], name, name, ESCROW_PLUGIN_DIR);
    free(fitting);
    json_decref(names);
}

const struct escrow_plugin *plugin_load(const struct conf_strings *dirs, const char *name,
                                        enum plugin_role role, char **path_out,
                                        struct escrow_err *err)
{
    char *path = find_file(dirs, name);
    if (!path) {
        explain_unknown(dirs, name, role, err);
        return NULL;
    }
    const struct escrow_plugin *plugin = load_file(path, name, err);
    if (plugin && role != PLUGIN_ANY && role_of(plugin) != role) {
        err_format(err, "\"%s\" is no %s: its role is %s", name, role_names[role],
                   plugin_role_name(plugin));
        plugin = NULL;
    }
    if (plugin && path_out)
        *path_out = path;
    else
        free(path);
    return plugin;
}
