/* The second half of a run: suspects, a batch at a time, become findings or are cleared. */
#ifndef VERIFY_SUSPECTS_H
#define VERIFY_SUSPECTS_H

#include "verify/check.h"

/* A stored document with the suspect's ID. There is more than one if routings or indices differ. */
struct copy {
    struct view view; /* owns its routing */
    bool at_home;     /* it is where the wanted document would be */
    char *source;     /* only while it is judged */
};

enum expected_state {
    EXPECTED_NONE,
    EXPECTED_WHOLE,
    EXPECTED_PARTIAL, /* unchanged columns are not known */
    EXPECTED_DROPPED, /* by the ingest pipeline */
    EXPECTED_REDIRECTED,
};

/* What the index should hold, worked out from the suspect's record while it is judged. */
struct expected {
    enum expected_state state;
    struct buf body, unchanged;
    bool varies;    /* its filters may give another result each time */
    char *pipeline; /* the record's */
    char *failure;  /* why the record cannot be mapped, or NULL */
};

/* The last change of a suspect in one lane. `kept` and `base` are as the suspect's. */
struct last_change {
    struct view view;     /* owns its routing; `top` is of this lane's own versions */
    int64_t field_before; /* see struct position */
    uint64_t kept, base;
};

struct suspect {
    uint32_t target, copy_count, last_count;
    struct last_change *lasts; /* of which `record` is one that no other is newer than */
    str id;
    struct view first;  /* what the witness said at first; owns its routing */
    struct view record; /* its newest record, read again; owns its routing */
    uint64_t kept;      /* 1 + that record's place in the batch's spool; 0 for none */
    uint64_t base;      /* the same for the record that it builds on */
    struct view ack;    /* this flow's, or VIEW_UNKNOWN; owns its routing */
    int64_t acked_ms;
    uint32_t acked_in;    /* the concrete index's name in the ledger */
    bool is_wrong;        /* its own copy is, and not only a stray */
    bool acked_by_other;  /* another flow's ack has its place */
    bool acked_elsewhere; /* by an index that the target does not stand for */
    struct copy *copies;
    struct expected *expected;
};

struct batch {
    struct suspect **items;
    size_t count;
    struct table by_key;
    struct spool *records;
};

/* Takes the second look at `count` suspects. */
int suspects_judge(struct check *check, struct spool *suspects, uint64_t count,
                   struct escrow_err *err);
struct suspect *suspects_find(const struct batch *batch, uint32_t target, str id);

#endif
