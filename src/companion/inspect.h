/* Reads what Ruby's `inspect` prints, which is how a dead letter's reason quotes the cluster. */
#ifndef COMPANION_INSPECT_H
#define COMPANION_INSPECT_H

#include <jansson.h>

#include "base/str.h"

/* Takes one value off the front of `text`; NULL if there is none. Symbols become strings. */
json_t *inspect_read(str *text);

#endif
