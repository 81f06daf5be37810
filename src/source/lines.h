/* Splits what is read from a file or pipe into records, one a line. Set the first three fields. */
#ifndef SOURCE_LINES_H
#define SOURCE_LINES_H

#include <sys/types.h>

#include "base/record.h"
#include "conf/conf.h"

enum {
    LINES_CHUNK_BYTES = 256 << 10
};

struct lines {
    const struct conf_flow *flow;
    str name;
    uint32_t flags;   /* of the records */
    int64_t number;   /* of the next line */
    int64_t taken;    /* bytes */
    struct buf text;  /* read, and not yet a whole line */
    size_t searched;  /* of `text`, for a line break */
    bool inside_line; /* the last line was taken before its line break came */
    bool skips_line;  /* it was too long, and the rest of it is passed over */
};

/* A chunk more. As read(); but it fails with `err` set, also when the start is not NDJSON. */
ssize_t lines_read(struct lines *lines, int fd, struct escrow_err *err);
/* Visits the whole lines, and `with_last` what follows them. Gives the bytes that they took. */
str lines_take(struct lines *lines, bool with_last, void (*visit)(void *arg, const struct record *),
               void *arg);
/* Forgets those bytes. */
void lines_pass(struct lines *lines, str taken);
/* Whether what waits for its line break is a whole document already. */
bool lines_last_is_whole(const struct lines *lines);

#endif
