#include "common/template.h"

static const struct escrow_option options[] = {
    {"name", ESCROW_OPT_STRING, ESCROW_REQUIRED,
     .help = "A pipeline in the same file, or a file beside it without its extension; a template."},
    {"ignore_missing_pipeline", ESCROW_OPT_BOOL, .initial = "false",
     .help = "Do nothing when there is no such pipeline."},
    {0},
};

struct call {
    const struct escrow_config *config;
    str name; /* absent when it is a template */
    struct template template;
    bool ignore_missing;
};

static int apply(void *self, struct escrow_change *change, struct escrow_err *err)
{
    struct call *call = self;
    str name = call->name.ptr ? call->name : template_render(&call->template, change);
    return host->run_pipeline(call->config, name, call->ignore_missing, err);
}

static void close_call(void *self)
{
    struct call *call = self;
    template_free(&call->template);
    free(call);
}

/* Nothing may be read from disk later, so all are loaded that the template could name. */
static size_t load(const struct escrow_config *config, str name)
{
    struct escrow_buf pattern = {0};
    const char *close = strrchr(name.ptr, '}'), *open = close ? strstr(name.ptr, "{{") : NULL;
    escrow_buf_add(&pattern, open ? slice(name.ptr, open) : name);
    if (open) {
        escrow_buf_add_char(&pattern, '*');
        escrow_buf_add(&pattern, slice(close + 1, name.ptr + name.len));
    }
    size_t count = host->load_pipelines(config, terminated(&pattern).ptr);
    free(pattern.ptr);
    return count;
}

static int open_call(const struct escrow_host *table, const struct escrow_config *config,
                     void **self_out, struct escrow_err *err)
{
    struct call *call = *self_out = filter_new(table, sizeof *call);
    str name = escrow_value_of(config, "name")->text;
    call->config = config;
    call->name = is_template(name) ? ESCROW_NONE : name;
    call->ignore_missing = escrow_value_of(config, "ignore_missing_pipeline")->flag;
    int result = 0;
    if (strlen(name.ptr) != name.len)
        result = escrow_fail(err, "name: it has a NUL character");
    else if (is_template(name))
        result = template_parse(&call->template, name, err);
    if (result == 0 && !load(config, name) && !call->ignore_missing)
        result = escrow_fail(err,
                             "there is no pipeline \"%s\"; save it beside this one, under its name "
                             "with .json or .yml",
                             name.ptr);
    if (result < 0)
        close_call(call);
    return result;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,  .name = "pipeline", .summary = "Runs another pipeline.",
    .options = options,  .open = open_call,  .apply = apply,
    .close = close_call,
};
