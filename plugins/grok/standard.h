/*
 * The standard patterns. They accept the same texts and fill the same fields as those of the same
 * names in the cluster, and have three notations of their own:
 *
 *   %{INT:pid|process.pid:long}   the legacy field, then the ECS one; either may be empty
 *   %{USER:auth|?user.name}       after ?, a lone "-" in the text sets no field
 *   %{_LONG_FORM}                 compiled once for each pattern, however often it occurs
 */
#ifndef GROK_STANDARD_H
#define GROK_STANDARD_H

#include "common/filter.h"

struct standard {
    const char *name; /* NULL ends a list */
    const char *text;
    const char *legacy; /* where more than the fields differ */
};

extern const struct standard vendor_patterns[], traffic_patterns[], service_patterns[];

/* Absent for an unknown name. */
str standard_pattern(str name, bool ecs);

#endif
