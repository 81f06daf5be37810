#include "daemon/health.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/failure.h"

const char *trouble_name(enum trouble trouble)
{
#define X(id, name) name,
    static const char *const names[] = {TROUBLES(X)};
#undef X
    return names[trouble];
}

void health_add(json_t *troubles, enum trouble trouble, const char *format, ...)
{
    struct escrow_err line;
    va_list args;
    va_start(args, format);
    vsnprintf(line.text, sizeof line.text, format, args);
    va_end(args);
    json_array_append_new(troubles, json_pack("{s:s, s:o}", "kind", trouble_name(trouble), "text",
                                              failure_json_text(str_of(line.text))));
}
