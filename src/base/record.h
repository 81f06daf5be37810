/* One record as a source gives it, before it is decoded. All of it is borrowed. */
#ifndef BASE_RECORD_H
#define BASE_RECORD_H

#include "base/pack.h"

enum record_flag {
    RECORD_JSON_KEY = 1, /* the key is a JSON object of key columns, as an SQL source makes it */
    RECORD_TIMELESS = 2, /* time_ms is when it was read, so versions and IDs must not use it */
    RECORD_EXCERPT = 4,  /* see struct excerpt */
    RECORD_TOO_LONG = 8, /* the value is only the start of a line that is over the limit */
    RECORD_ROW = 16,     /* a repair has read it from the database behind the topic */
};

struct record {
    str topic;         /* or the file's or table's name */
    int32_t partition; /* 0 where the source has none */
    uint32_t flags;
    int64_t offset; /* or the line's or row's number */
    int64_t time_ms;
    str key;
    str value;   /* absent in a tombstone */
    str headers; /* names and values in turn, each written by pack_str() */
};

void record_pack(struct buf *out, const struct record *record);
/* The record points into the packed bytes. */
void record_unpack(struct unpack *in, struct record *record_out);
/* The last header of that name, or the absent string. */
str record_header(const struct record *record, str name);

/*
 * One decoded event of a record that has many, so that none of its changes needs all its bytes. The
 * event's row takes the place of the record's value, and the rest is in a last header.
 */
struct excerpt {
    uint32_t ordinal, writes_before, table;
    bool is_delete, json_key;
    uint64_t hash, id_hash; /* of the whole record: record_hash(), and that in an event's ID */
    str key, unchanged;
};

/* Appends that header. */
void excerpt_pack(struct buf *headers, const struct excerpt *excerpt);
/* Of a record with RECORD_EXCERPT. */
struct excerpt excerpt_of(const struct record *record);

/* Tells a record from any other that may have its offset. */
uint64_t record_hash(const struct record *record);

/* Its time, or 0 where it has none. Later than the year 2109 is none. */
static inline int64_t record_time(const struct record *record)
{
    return !(record->flags & RECORD_TIMELESS) && record->time_ms > 0 &&
                   record->time_ms < INT64_C(1) << 42
               ? record->time_ms
               : 0;
}

enum {
    RECORD_OFFSET_BITS = 20
};

/* Its time, and then the low bits of its offset. No other record has a say in it. */
static inline int64_t record_own_version(const struct record *record)
{
    return record_time(record) << RECORD_OFFSET_BITS |
           (record->offset & ((INT64_C(1) << RECORD_OFFSET_BITS) - 1));
}

#endif
