/* A `struct cond` and a `struct escrow_script` are both a `struct painless`. */
#include "plugin/cond.h"

#include "base/err.h"
#include "painless/painless.h"
#include "json/span.h"

static str path_of(struct escrow_change *change, str prefix, str name)
{
    struct buf *path = &change->scratch;
    path->len = 0;
    buf_add(path, prefix);
    for (size_t i = 0; i < name.len; i++) {
        if (name.ptr[i] == '.' || name.ptr[i] == '\\')
            buf_add_char(path, '\\');
        buf_add_char(path, name.ptr[i]);
    }
    return buf_str(path);
}

static str ingest(void *change, str name)
{
    return change_get(change, path_of(change, STR("_ingest."), name));
}

static void reads_clock(void *change)
{
    change_depends(change, ESCROW_ON_CLOCK);
}

/* Does to the change what the script is about to do, so that its guard sees it. */
static void touch(void *change, str name, bool replaces)
{
    struct escrow_err ignored;
    if (!name.ptr)
        change_get(change, STR_ABSENT);
    else if (replaces)
        change_set(change, path_of(change, STR("_source."), name), STR("null"), &ignored);
    else
        change_kind(change, path_of(change, STR("_source."), name));
}

static const struct painless_host host = {ingest, reads_clock, touch, PAINLESS_MAX_STEPS};

static int run(void *program, struct escrow_change *change, struct escrow_err *err)
{
    struct painless_subject subject = {doc_root(change->doc), change,
                                       change->unchanged.ptr && !str_is(change->unchanged, "[]")};
    return painless_run(program, &subject, err);
}

struct cond *cond_parse(str source, struct escrow_err *err)
{
    return (void *)painless_new(source, STR_ABSENT, PAINLESS_CONDITION, &host, err);
}

void cond_free(struct cond **cond)
{
    painless_free(&(struct painless *){(void *)*cond});
    *cond = NULL;
}

int cond_test(struct cond *cond, struct escrow_change *change, struct escrow_err *err)
{
    return run(cond, change, err);
}

struct escrow_script *cond_open_script(str source, str params, struct escrow_err *err)
{
    if (span_kind(params) > ESCROW_NULL && span_kind(params) != ESCROW_OBJECT) {
        err_format(err, "params must be an object, not %s", span_kind_name(params));
        return NULL;
    }
    return (void *)painless_new(source, span_kind(params) == ESCROW_OBJECT ? params : STR_ABSENT,
                                PAINLESS_SCRIPT, &host, err);
}

int cond_run_script(struct escrow_script *script, struct escrow_change *change,
                    struct escrow_err *err)
{
    return run(script, change, err);
}

void cond_close_script(struct escrow_script *script)
{
    painless_free(&(struct painless *){(void *)script});
}
