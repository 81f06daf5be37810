/* The table of functions that plugins are given. */
#ifndef PLUGIN_HOST_H
#define PLUGIN_HOST_H

#include "base/record.h"

extern const struct escrow_host host_table;

/* The record as plugins see it. */
static inline struct escrow_record host_record(const struct record *record)
{
    return (struct escrow_record){.topic = record->topic,
                                  .partition = record->partition,
                                  .offset = record->offset,
                                  .time_ms = record->time_ms,
                                  .key = record->key,
                                  .value = record->value,
                                  .headers = record->headers,
                                  .json_key = record->flags & RECORD_JSON_KEY};
}

#endif
