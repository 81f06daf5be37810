/*
 * A segment of Logstash's dead letter queue. No I/O.
 *
 * Integers are big-endian. Byte 0 is '1', and blocks of 32768 bytes follow. A block holds records:
 * a type ('c' whole, 's' start, 'm' middle, 'e' end), the fragment's length, the entry's length (on
 * 's'), the fragment's CRC-32, and the fragment. An entry is five counted fields: time, event,
 * the plugin's type and ID, and the reason.
 */
#ifndef COMPANION_SEGMENT_H
#define COMPANION_SEGMENT_H

#include "base/buf.h"

/* Set `bytes` and zero the rest; free `entry` at the end. */
struct segment {
    str bytes;
    size_t at;
    bool lost; /* after damage, until an entry starts */
    struct buf entry;
};

/* Valid until the next call. */
struct segment_letter {
    size_t at; /* where it starts in the segment */
    str time, event, reason;
};

bool segment_is_one(str bytes);
/* 1 with a letter, 0 at the end, -1 at damage. The next call goes on after the damage. */
int segment_next(struct segment *segment, struct segment_letter *letter_out,
                 struct escrow_err *err);

#endif
