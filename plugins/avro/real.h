/* Floating-point numbers as JSON. */
#ifndef AVRO_REAL_H
#define AVRO_REAL_H

#include "cdc/text.h"

/* With no more digits than it takes to read back the same, and never like an integer. */
void real_put(const struct escrow_host *host, double value, bool is_float, struct escrow_buf *out);

#endif
