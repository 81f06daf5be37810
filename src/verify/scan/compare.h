/*
 * The first half of a full comparison: what the witness wants is joined with what the index
 * stores, and every ID on which they disagree becomes a suspect.
 */
#ifndef VERIFY_COMPARE_H
#define VERIFY_COMPARE_H

#include "elastic/scroll.h"
#include "verify/check.h"

struct image;

struct compare_side {
    struct buf key, extra;
    char apart[64]; /* two threads must not share a cache line */
};

struct compare {
    struct check *check;
    struct join *join;
    struct image *image;     /* with --incremental */
    const char *source;      /* the JSON value of _source to fetch, or NULL */
    bool stamps;             /* stored documents need their sequence numbers */
    uint64_t other_versions; /* suspects that are there, at another version than is wanted */
    struct compare_side sides[2];
    struct escrow_err *err;
};

void compare_init(struct compare *compare, struct check *check);
void compare_clear(struct compare *compare);
/* Leaves out the IDs that --ids does not list. It may run on another thread than the rest. */
int compare_want(struct compare *compare, uint32_t target, str id, const struct view *view,
                 struct escrow_err *err);
/* Reads the index's side: a scan, the image brought up to date, or only the listed IDs. */
int compare_read_index(struct compare *compare, struct escrow_err *err);
int compare_finish(struct compare *compare, struct escrow_err *err);

/* For image.c. A key is the target's number and the ID. */
uint32_t compare_split_key(str key, str *id_out);
int compare_store(struct compare *compare, const struct join_entry *entry, struct escrow_err *err);
/* What a scroll's part of that shard is tagged with. */
static inline size_t compare_tag(uint32_t target, uint32_t shard)
{
    return (size_t)target << 16 | shard;
}

#endif
