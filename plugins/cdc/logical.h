/* The logical types of Kafka Connect, Debezium and Avro, written as exact decimals and ISO 8601. */
#ifndef CDC_LOGICAL_H
#define CDC_LOGICAL_H

#include "cdc/text.h"
#include "column/column.h"

enum {
    DECIMAL_MAX_SCALE = 1000, /* PostgreSQL's limit for a declared scale */
};

enum logical_kind {
    LOGICAL_TEXT,             /* a string, written as `column` says */
    LOGICAL_BITS,             /* little-endian bytes */
    LOGICAL_GEOMETRY,         /* {wkb} */
    LOGICAL_UNSIGNED,         /* 64 bits, written as if they had a sign */
    LOGICAL_DECIMAL,          /* bytes; the schema gives the scale */
    LOGICAL_VARIABLE_DECIMAL, /* {scale, value} */
    LOGICAL_DATE,             /* this and the rest are integers */
    LOGICAL_TIME,
    LOGICAL_DATETIME, /* no zone */
    LOGICAL_INSTANT,
};

struct logical {
    enum logical_kind kind;
    int digits;               /* of a second's fraction */
    const char *name;         /* in escrow's options */
    const char *connect_name; /* this and the next may be NULL */
    const char *avro_name;
    enum column_kind column;
};

/* Ends with an entry that has no name. */
extern const struct logical logical_types[];

/* The type with any of its three names, or NULL. */
const struct logical *logical_named(str name);

static inline bool logical_is_time(const struct logical *type)
{
    return type->kind >= LOGICAL_DATE;
}

/* Whether logical_put_json() is what converts it. */
static inline bool logical_is_json(const struct logical *type)
{
    return type->kind < LOGICAL_DECIMAL;
}

/* Appends a JSON string. Only an instant keeps the zeros at the end of its fraction. */
void logical_put_time(const struct logical *type, int64_t value, struct escrow_buf *out);
/* The same with all the type's digits, as IDs have them. */
void logical_put_whole_time(const struct logical *type, int64_t value, struct escrow_buf *out);
/* Appends what the span stands for, or the span itself when it is not in the type's encoding. */
void logical_put_json(const struct escrow_host *host, const struct logical *type, str span,
                      struct escrow_buf *scratch, struct escrow_buf *out);
/* Appends a JSON number: the big-endian two's complement `unscaled`, times 10 to the -`scale`. */
int logical_put_decimal(str unscaled, int64_t scale, struct escrow_buf *out,
                        struct escrow_err *err);

#endif
