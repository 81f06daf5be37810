/*
 * The proof without a scan, for one shard. A claim says that a known document has a sequence
 * number. Where no other number can hold a document, documents can only be lost, so a count is an
 * exact check. The numbers between the claims are shown to be empty by asking for them, unless an
 * earlier verify has accounted for them. What is left are the stale groups, which must be fetched.
 */
#ifndef VERIFY_PROOF_H
#define VERIFY_PROOF_H

#include "elastic/scroll.h"
#include "elastic/survey.h"
#include "verify/proof/bitset.h"

enum {
    PROOF_BUCKET = 512, /* sequence numbers that are counted together */
    PROOF_GROUP = 64,   /* and that are fetched together */
    PROOF_TERMS = 32
};

struct proof {
    const struct survey *survey;
    const struct concrete *concrete;
    uint32_t shard;
    /* These three may be changed before proof_check_all(). */
    int64_t settled;   /* no write up to here is still under way */
    int64_t accounted; /* up to here, every document has a claim */
    int64_t bottom;    /* below this, a multiple of the bucket, nothing is checked */
    int64_t reached;   /* the shard's last write */
    int64_t lowest, highest, top;
    uint64_t claimed;                  /* and not taken */
    struct bitset claims, stale;       /* by sequence number, by group */
    struct bitset uneven, nearly_full; /* the slices and buckets that need a closer count */
    struct {
        int64_t term, highest;
    } terms[PROOF_TERMS];
};

/* The concrete index's history is known, and older than the refresh that follows. */
void proof_init(struct proof *proof, const struct survey *survey, size_t concrete, uint32_t shard);
void proof_clear(struct proof *proof);
/* False when the claim cannot belong to this history: the number is taken, or not reached yet. */
bool proof_claim(struct proof *proof, int64_t seq_no, int64_t term);
/* Finds the stale groups of each, with several requests at a time. */
int proof_check_all(struct proof *const *proofs, size_t count, struct search *search,
                    struct escrow_err *err);
bool proof_is_stale(const struct proof *proof, int64_t seq_no);
/* Adds the parts that fetch them. */
void proof_fetch(const struct proof *proof, struct scroll *scroll, size_t tag);
/* Takes away the claim of a fetched document; false if there was none. */
bool proof_take(struct proof *proof, int64_t seq_no);
/* After the fetch: whether a claim of a stale group met no document. */
bool proof_is_lost(const struct proof *proof, int64_t seq_no);

#endif
