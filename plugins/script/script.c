/* escrow itself has Painless, for conditions; this gives it the options of the script processor. */
#include <escrow.h>

enum {
    OPT_SOURCE,
    OPT_PARAMS,
    OPT_LANG,
    OPT_INLINE,
    OPT_ID
};

static const struct escrow_option options[] = {
    [OPT_SOURCE] = {"source", ESCROW_OPT_STRING, .help = "The script; `ctx` is the document."},
    [OPT_PARAMS] = {"params", ESCROW_OPT_JSON,
                    .help = "An object that the script reads as `params`."},
    [OPT_LANG] = {"lang", ESCROW_OPT_STRING, .initial = "\"painless\"", .choices = "painless",
                  .help = "The script's language."},
    [OPT_INLINE] = {"inline", ESCROW_OPT_STRING, .help = "The old name of `source`."},
    [OPT_ID] = {"id", ESCROW_OPT_STRING, .help = "Refused: escrow cannot read stored scripts."},
    {0},
};

struct script {
    const struct escrow_host *host;
    struct escrow_script *program;
};

static int open_script(const struct escrow_host *host, const struct escrow_config *config,
                       void **self_out, struct escrow_err *err)
{
    const struct escrow_value *values = config->values;
    if (values[OPT_ID].given)
        return escrow_fail(err,
                           "a stored script is in the cluster; put what `GET _scripts/%s` "
                           "shows into `source`",
                           values[OPT_ID].text.ptr);
    if (values[OPT_SOURCE].given == values[OPT_INLINE].given)
        return escrow_fail(err, "give the script as `source`, and only there");
    struct escrow_str source = values[values[OPT_SOURCE].given ? OPT_SOURCE : OPT_INLINE].text;
    struct escrow_script *program = host->open_script(source, values[OPT_PARAMS].json, err);
    if (!program)
        return -1;
    struct script *self = *self_out = malloc(sizeof *self);
    if (!self)
        abort();
    *self = (struct script){host, program};
    return 0;
}

static void close_script(void *instance)
{
    struct script *self = instance;
    self->host->close_script(self->program);
    free(self);
}

static int apply(void *instance, struct escrow_change *change, struct escrow_err *err)
{
    struct script *self = instance;
    return self->host->run_script(self->program, change, err);
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD, .name = "script",    .summary = "Runs a Painless script on the document.",
    .options = options, .open = open_script, .close = close_script,
    .apply = apply,
};
