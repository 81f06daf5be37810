#include "conf/conf.h"

#include "base/err.h"

struct conf *conf_load(const char *path, struct escrow_err *err)
{
    err_format(err, "%s: the config reader is not built yet", path);
    return NULL;
}
