/* Base64 with padding, which is how Kafka Connect writes bytes in JSON. */
#ifndef CDC_BYTES_H
#define CDC_BYTES_H

#include "cdc/text.h"

/* Appends the bytes as a JSON string. */
void bytes_quote(str bytes, struct escrow_buf *out);
/* Appends the bytes that `text` stands for; false if it is not base64. */
bool bytes_read(str text, struct escrow_buf *out);

#endif
