#include "plugin/pipelines.h"

#include <dirent.h>
#include <fnmatch.h>
#include <unistd.h>

#include "base/err.h"
#include "base/mem.h"
#include "plugin/pipeline_file.h"
#include "json/scan.h"
#include "json/span.h"

enum {
    MAX_DEPTH = 100 /* of calls, as in the cluster */
};

void pipelines_init(struct pipelines *pipelines, const struct conf *conf,
                    const struct conf_flow *flow)
{
    *pipelines = (struct pipelines){
        .context = {.conf = conf, .flow = flow, .problems = json_array()},
        .dir = mem_text(str_of(conf->dir ? conf->dir : ".")),
        .variables = settings_text(flow->filter_vars),
    };
}

void pipelines_free(struct pipelines *pipelines)
{
    for (size_t i = 0; i < pipelines->count; i++) {
        struct pipeline *pipeline = pipelines->items[i];
        steps_close(&pipeline->steps);
        steps_close(&pipeline->on_failure);
        free((char *)pipeline->name.ptr);
        free(pipeline->quoted);
        free(pipeline);
    }
    free(pipelines->items);
    free(pipelines->dir);
    free(pipelines->path);
    free(pipelines->variables);
    buf_free(&pipelines->file);
    metadata_free(&pipelines->context.metadata);
    change_free(&pipelines->context.change);
    buf_free(&pipelines->context.where);
    json_decref(pipelines->context.problems);
}

static struct pipeline *find(const struct pipelines *pipelines, str name)
{
    for (size_t i = 0; i < pipelines->count; i++)
        if (str_equal(pipelines->items[i]->name, name))
            return pipelines->items[i];
    return NULL;
}

/* ---- Loading ---- */

static size_t count_members(str object, str *first_name_out, str *first_out)
{
    struct scan scan;
    size_t count = 0;
    scan_init(&scan, object);
    scan_enter(&scan, '{');
    for (str name; scan_member(&scan, &name); count++) {
        str value = scan_value(&scan);
        if (!count) {
            *first_name_out = name;
            *first_out = value;
        }
    }
    return count;
}

static void open_body(struct pipeline *pipeline, struct steps_context *context, str body)
{
    static const struct escrow_option parts[] = {{.name = "processors"},
                                                 {.name = "on_failure"},
                                                 {.name = "description"},
                                                 {.name = "version"},
                                                 {.name = "_meta"},
                                                 {.name = "deprecated"},
                                                 {.name = "created_date"},
                                                 {.name = "created_date_millis"},
                                                 {.name = "modified_date"},
                                                 {.name = "modified_date_millis"},
                                                 {0}};
    struct escrow_err err;
    if (settings_check_names(body, parts, NULL, &err) < 0)
        steps_add_problem(context, err.text);
    steps_open(&pipeline->steps, context, "processors", span_member(body, STR("processors")));
    steps_open(&pipeline->on_failure, context, "on_failure", span_member(body, STR("on_failure")));
}

/* `body` may be absent, after a fault in its file. `named` puts the name in messages too. */
static struct pipeline *add(struct pipelines *pipelines, str name, str body, const char *path,
                            bool named)
{
    struct steps_context *context = &pipelines->context;
    struct pipeline *pipeline = mem_zalloc(1, sizeof *pipeline);
    struct buf quoted = {0}, caller = context->where;
    span_quote(name, &quoted);
    buf_text(&quoted);
    pipeline->name = (str){mem_text(name), name.len};
    pipeline->json_name = buf_str(&quoted);
    pipeline->quoted = quoted.ptr;
    pipelines->items =
        mem_resize(pipelines->items, pipelines->count + 1, sizeof(struct pipeline *));
    pipelines->items[pipelines->count++] = pipeline;

    context->where = (struct buf){0};
    buf_printf(&context->where, "filters: %s%s%s: ", path, named ? "#" : "",
               named ? pipeline->name.ptr : "");
    if (++pipelines->depth > MAX_DEPTH)
        steps_add_problem(context, "pipelines call each other more than 100 deep");
    else
        open_body(pipeline, context, body);
    pipelines->depth--;
    buf_free(&context->where);
    context->where = caller;
    return pipeline;
}

static void add_file_problem(struct pipelines *pipelines, struct escrow_err *err)
{
    if (!pipelines->context.where.len)
        err_prepend(err, "filters");
    steps_add_problem(&pipelines->context, err->text);
}

struct pipeline *pipelines_load_main(struct pipelines *pipelines, const char *address)
{
    struct escrow_err err;
    char *path = pipelines->path = address[0] == '/' ? mem_text(str_of(address))
                                                     : mem_printf("%s/%s", pipelines->dir, address);
    char *slash = strrchr(path, '/'), *hash = access(path, F_OK) ? strrchr(slash, '#') : NULL;
    if (hash)
        *hash = '\0';
    free(pipelines->dir);
    pipelines->dir = mem_text((str){path, (size_t)(slash - path)});
    if (pipeline_file_read(path, str_of(pipelines->variables), &pipelines->file, &err) < 0) {
        pipelines->file.len = 0;
        add_file_problem(pipelines, &err);
        return NULL;
    }
    str file = buf_str(&pipelines->file), first = STR_ABSENT, body = STR_ABSENT;
    size_t count = count_members(file, &first, &body);
    if (hash)
        body = span_member(file, str_of(hash + 1));
    if (!body.ptr || (count > 1 && !hash)) {
        if (hash)
            err_format(&err, "%s has no pipeline \"%s\"; its first is \"%.*s\"", path, hash + 1,
                       STR_ARG(first));
        else
            err_format(&err, "%s holds %zu pipelines; name the one to run, as in \"%s#%.*s\"", path,
                       count, address, STR_ARG(first));
        add_file_problem(pipelines, &err);
        return NULL;
    }
    char *name = hash ? mem_text(str_of(hash + 1)) : settings_unquote(span_of_name(first));
    struct pipeline *pipeline = add(pipelines, str_of(name), body, path, count > 1);
    free(name);
    return pipeline;
}

/* False if the file holds no pipeline, and `may_be_other` allows that. */
static bool load_sibling(struct pipelines *pipelines, str name, const char *path, bool may_be_other)
{
    struct escrow_err err;
    struct buf file = {0};
    str first, body = STR_ABSENT;
    int result = pipeline_file_read(path, str_of(pipelines->variables), &file, &err);
    if (result == 0 && count_members(buf_str(&file), &first, &body) > 1 &&
        !(body = span_member(buf_str(&file), name)).ptr)
        result = err_set(&err, "%s holds several pipelines, and none is named \"%.*s\"", path,
                         STR_ARG(name));
    bool counts = result != PIPELINE_FILE_HAS_NONE || !may_be_other;
    if (counts && result < 0)
        add_file_problem(pipelines, &err);
    if (counts)
        add(pipelines, name, body, path, false);
    buf_free(&file);
    return counts;
}

/* From the main file, or else from a file of that name; the main file's extension goes first. */
static bool load(struct pipelines *pipelines, const char *name, bool may_be_other)
{
    if (find(pipelines, str_of(name)))
        return true;
    str body = span_member(buf_str(&pipelines->file), str_of(name));
    if (body.ptr)
        return add(pipelines, str_of(name), body, pipelines->path, true);
    str stem = pipeline_file_name(pipelines->path ? pipelines->path : ".json");
    const char *const extensions[] = {stem.ptr + stem.len, ".json", ".yml", ".yaml"};
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(extensions) && !found && !strchr(name, '/'); i++) {
        char *path = mem_printf("%s/%s%s", pipelines->dir, name, extensions[i]);
        found = !access(path, F_OK) && load_sibling(pipelines, str_of(name), path, may_be_other);
        free(path);
    }
    return found;
}

static void add_if_fitting(json_t *names, const char *pattern, char *name)
{
    if (name[0] && name[0] != '.' && fnmatch(pattern, name, FNM_NOESCAPE) == 0)
        json_object_set_new(names, name, json_true());
    free(name);
}

/* As the keys of an object. */
static json_t *fitting_names(const struct pipelines *pipelines, const char *pattern)
{
    json_t *names = json_object();
    struct scan scan;
    scan_init(&scan, buf_str(&pipelines->file));
    bool entered = scan_enter(&scan, '{');
    for (str raw; entered && scan_member(&scan, &raw); scan_value(&scan))
        add_if_fitting(names, pattern, settings_unquote(span_of_name(raw)));
    struct dirent **entries = NULL;
    int count = scandir(pipelines->dir, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_type != DT_DIR)
            add_if_fitting(names, pattern, mem_text(pipeline_file_name(entries[i]->d_name)));
        free(entries[i]);
    }
    free((void *)entries);
    return names;
}

static struct pipelines *pipelines_of(const struct escrow_config *config)
{
    _Static_assert(offsetof(struct pipelines, context) == 0, "the one points to the other");
    return (struct pipelines *)steps_of(config)->context;
}

size_t pipelines_load_for(const struct escrow_config *config, const char *pattern)
{
    struct pipelines *pipelines = pipelines_of(config);
    if (!strchr(pattern, '*'))
        return load(pipelines, pattern, false);
    json_t *names = fitting_names(pipelines, pattern);
    size_t count = 0;
    for (void *at = json_object_iter(names); at; at = json_object_iter_next(names, at))
        count += load(pipelines, json_object_iter_key(at), true);
    json_decref(names);
    return count;
}

/* ---- Running ---- */

int pipelines_run(struct pipeline *pipeline, struct steps_context *context)
{
    str caller = context->change.pipeline;
    context->change.pipeline = pipeline->json_name;
    pipeline->running = true;
    int verdict = steps_apply(&pipeline->steps, context);
    if (verdict == ESCROW_FAIL)
        verdict = steps_handle(&pipeline->on_failure, context);
    pipeline->running = false;
    context->change.pipeline = caller;
    if (context->ending == ESCROW_END_PIPELINE)
        context->ending = 0;
    return verdict;
}

int pipelines_run_for(const struct escrow_config *config, str name, bool may_be_missing,
                      struct escrow_err *err)
{
    struct pipelines *pipelines = pipelines_of(config);
    struct pipeline *pipeline = find(pipelines, name);
    if (!pipeline)
        return may_be_missing
                   ? ESCROW_KEEP
                   : err_set(err, "Pipeline processor configured for non-existent pipeline [%.*s]",
                             STR_ARG(name));
    if (pipeline->running)
        return err_set(err, "Cycle detected for pipeline: %.*s", STR_ARG(name));
    return steps_return(&pipelines->context, pipelines_run(pipeline, &pipelines->context), err);
}
