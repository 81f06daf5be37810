/* The config as a Lua file: running it, and finding a key in its text. */
#ifndef CONF_SCRIPT_H
#define CONF_SCRIPT_H

#include "conf/conf.h"

/* The table that `source` returns. `path` is for messages; file() reads relative to `dir`. */
json_t *script_run(const char *path, const char *dir, str source, struct escrow_err *err);
/* The line on which a key such as flows[2].kafka.topics is written; 0 when that is not evident. */
int script_line(str source, const char *key);

#endif
