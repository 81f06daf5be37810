/*
 * Format 2, of which format 1 is a part. Numbers are little-endian. H is XXH3-64 seeded with the
 * ledger's salt.
 *
 * The log is one run of records; a record's address is its offset in that run, for ever. It is cut
 * into segments, BASE.seg, named for their first address in 16 hex digits:
 *
 *     header, records, and in all but the last segment a seal (seal.h)
 *
 * Header, 64 bytes; the file `synced` is one too. Every format keeps bytes 0-11 and 56-63.
 *     0 "ESCROWLG"   8 u32 format   12 zero   16 uuid[16]   32 u64 salt   40 u64 base
 *     48 u64 durable: the log was on disk up to here   56 u64 unseeded XXH3-64 of bytes 0-55
 *
 * Record, padded with zeros to a multiple of 8 bytes.
 *     0 u32 low half of H(byte 4 to the end of the padding)   4 u32 size, without the padding
 *     8 u8 type   9 u8 flags   10 u16 guard: ((size | type << 32) ^ salt) * PRIME >> 48
 *   1 ack, 2 drop; flags are enum ledger_flag; a length of all ones is the absent string
 *     12 u32 flow, source, index, concrete, attempts
 *     32 i64 offset, version, seq_no, primary_term, time_ms
 *     72 u32 length of ID, of routing   80 ID, routing, reason
 *     then with flag 64, u32 ordinal, epoch, i64 own version; with flag 16, u64 digest
 *   3 held      12 u32 flow, source, index, cause   28 u8 flags, u24 epoch   32 u32 attempts,
 * ordinal 40 u64 number, key[2]   64 i64 offset, version, time_ms, retry_ms   96 payload The key is
 * stored without ledger_key_within(). 4 release   12 zero   16 u64 number 5 name      12 u32 number
 * 16 text 6 state     12 u32 length of name   16 name, value; flag 1 removes the state 7 commit 12
 * u32 names   16 u64 address, chain, durable, first, expired[2], next_held, ids, indexed: see
 * struct commit 8 gap       12 u32 the 8-byte words to skip, its own two included; written by
 * repair
 *
 * A frame is the records up to and including a commit. The chain starts at the segment's base, and
 * each record makes it (rotl(chain, 27) ^ H(record)) * PRIME. A commit is valid when it holds its
 * own address and the chain as it stood before it. A gap ends a frame too, and the chain then
 * resumes from the next commit's.
 */
#ifndef LEDGER_FORMAT_H
#define LEDGER_FORMAT_H

#include <endian.h>

#include "base/buf.h"
#include "base/pack.h"
#include "ledger/ledger.h"

#define FORMAT_PRIME UINT64_C(0x9E3779B185EBCA87)

enum {
    FORMAT_VERSION = 2,
    HEADER_BYTES = 64,
    REC_LEAST_BYTES = 16,
    REC_ENTRY_BYTES = 80,
    REC_HELD_BYTES = 96,
    REC_COMMIT_BYTES = 88,
    REC_MOST_BYTES = 1 << 30,
};

enum rec_type {
    REC_ACK = 1,
    REC_DROP,
    REC_HELD,
    REC_RELEASE,
    REC_NAME,
    REC_STATE,
    REC_COMMIT,
    REC_GAP,
};

/* How long an ack or a drop is remembered. */
enum lifetime {
    LIFETIME_DELETES,  /* keep_deletes */
    LIFETIME_EXPIRING, /* expire_after and expire_above */
    LIFETIME_FOREVER,
};

struct header {
    uint32_t format;
    unsigned char uuid[16];
    uint64_t salt, base, durable;
};

/* What a frame's last record says about the whole log. */
struct commit {
    uint64_t address, chain;
    uint64_t durable;                   /* the log was on disk up to here when this was written */
    uint64_t first;                     /* records before this address are needed no more */
    uint64_t expired[LIFETIME_FOREVER]; /* entries of that lifetime before it are forgotten */
    uint64_t next_held;
    uint64_t ids, indexed; /* live acks; those and the live drops */
    uint32_t names;
};

/* A record, borrowed. */
struct rec {
    const char *bytes;
    uint64_t address;
};

static inline enum rec_type rec_type(struct rec rec)
{
    return (enum rec_type)(unsigned char)rec.bytes[8];
}

/* Its size with the padding. */
static inline size_t rec_span(struct rec rec)
{
    return ((size_t)load_u32(rec.bytes + 4) + 7) & ~(size_t)7;
}

static inline bool rec_is_entry(struct rec rec)
{
    return rec_type(rec) == REC_ACK || rec_type(rec) == REC_DROP;
}

static inline uint64_t format_chain(uint64_t chain, uint64_t sum)
{
    return ((chain << 27 | chain >> 37) ^ sum) * FORMAT_PRIME;
}

uint64_t format_sum(str bytes, uint64_t salt);
void header_encode(char to[HEADER_BYTES], const struct header *header);
/* False when it is damaged. It may be of any format. */
bool header_decode(const char from[HEADER_BYTES], struct header *header_out);

/* Each appends a record, not yet signed, and gives its bytes. */
char *rec_add_entry(struct buf *out, enum rec_type type, const struct ledger_entry *entry);
char *rec_add_held(struct buf *out, const struct ledger_held *held, str payload);
char *rec_add_release(struct buf *out, uint64_t number);
char *rec_add_name(struct buf *out, uint32_t number, str text);
char *rec_add_state(struct buf *out, str name, str value);
char *rec_add_commit(struct buf *out, const struct commit *commit);
char *rec_add_gap(struct buf *out, uint64_t bytes);
/* Signs a run of whole records, and gives the chain after them. */
uint64_t rec_sign(char *bytes, size_t len, uint64_t salt, uint64_t chain);

/* Whether a record can start with these REC_LEAST_BYTES, so that its size may be believed. */
bool rec_plausible(struct rec rec, uint64_t salt);
/* Whether its size suits its type and contents. Reads only what precedes a held payload. */
bool rec_well_formed(struct rec rec);
/* Whether a plausible record is whole; gives what the chain takes in. */
bool rec_intact(struct rec rec, uint64_t salt, uint64_t *sum_out);

/* These read well-formed records of their type. Strings point into the record. */
void rec_entry(struct rec rec, struct ledger_entry *entry_out);
void rec_held(struct rec rec, struct ledger_held *held_out);
str rec_held_payload(struct rec rec);
uint64_t rec_release(struct rec rec);
str rec_name(struct rec rec, uint32_t *number_out);
/* Gives the name. */
str rec_state(struct rec rec, str *value_out);
void rec_commit(struct rec rec, struct commit *commit_out);
uint64_t rec_gap(struct rec rec);

#endif
