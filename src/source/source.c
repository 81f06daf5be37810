#include "source/source.h"

#include <sys/stat.h>

const struct source_type *source_type_of(const struct conf_flow *flow)
{
    struct stat about;
    if (!flow->file)
        return flow->kafka ? &source_kafka : &source_sql;
    /* One that is absent may yet be put there. */
    bool is_pipe =
        strcmp(flow->file, "-") == 0 || (stat(flow->file, &about) == 0 && !S_ISREG(about.st_mode));
    return is_pipe ? &source_pipe : &source_file;
}
