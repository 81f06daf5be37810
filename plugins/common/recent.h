/* Remembers recent results by their input, in bounded memory. One thread. */
#ifndef COMMON_RECENT_H
#define COMMON_RECENT_H

#include "common/filter.h"

/* A zeroed one is empty. */
struct recent {
    struct recent_entry **slots;
};

/* Absent when it is not there; otherwise valid until the next recent_put(). */
str recent_get(struct recent *recent, str key);
/* Keeps a copy, unless it is very long. */
void recent_put(struct recent *recent, str key, str value);
/* Forgets everything, and frees the memory. */
void recent_clear(struct recent *recent);

#endif
