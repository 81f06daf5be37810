/* The status page's own files, built into the binary. They hold no data, so they need no token. */
#ifndef MONITOR_PAGE_H
#define MONITOR_PAGE_H

#include "monitor/web.h"

/* False when `path` is none of them. */
bool page_serve(const char *path, struct web_answer *answer);

#endif
