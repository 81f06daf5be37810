/* The kind of device, from the names that uap-core gives its browser, its system and itself. */
#ifndef USER_AGENT_DEVICE_H
#define USER_AGENT_DEVICE_H

#include "user_agent/rules.h"

/* Of several, the highest counts. */
enum device_type {
    DEVICE_OTHER,
    DEVICE_DESKTOP,
    DEVICE_PHONE,
    DEVICE_TABLET,
    DEVICE_ROBOT
};

enum device_type device_type_of(enum list list, str name);
const char *device_type_name(enum device_type type);

#endif
