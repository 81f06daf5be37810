/* What a flow stores with a held change. docs/formats.md has the byte layout. */
#ifndef OUTCOME_HELD_H
#define OUTCOME_HELD_H

#include "base/failure.h"
#include "base/position.h"
#include "base/record.h"
#include "ledger/ledger.h"

/* ledger_held.flags */
enum held_flag {
    HELD_DELETE = 1,
    HELD_SECOND = 2, /* format 1 only: its ordinal is 1 */
    HELD_WHOLE = 4,  /* the record was not decoded, so every change of it is meant */
    HELD_DIRECT = 8, /* the index, ID, routing and body are the change; the record is not decoded */
    HELD_REDELETE = 16, /* format 1 only: no failure, but a delete to send a second time */
    HELD_GATED = 32,    /* its whole index is at fault, so one retry at a time finds out */
    HELD_NO_ID = 64,    /* its key is made from its position */
    HELD_MOVED = 128,   /* a replay sent it to another index than the flow's */
};

struct held_payload {
    struct record record;
    int64_t own_version;
    str id, routing, pipeline;
    str body;              /* as it failed; absent for a delete, or if nothing was decoded */
    str error;             /* failure_add_json() */
    str why;               /* the rule's reason */
    uint32_t change_count; /* of its record, as it was decoded then; 0 when that is not known */
    bool alone;            /* it makes whole requests fail, so it is sent by itself */
    bool overwrites;       /* it is a repair's */
};

/* These two take a flow's entries. With a version field, an own version is not at hand. */
struct position held_position(const struct ledger_held *held, bool by_field);
struct position entry_position(const struct ledger_entry *entry, bool by_field);
void held_pack(struct buf *out, const struct held_payload *payload);
/* The payload points into `bytes`. */
int held_load(struct ledger *ledger, const struct ledger_held *held, struct buf *bytes,
              struct held_payload *payload_out, struct escrow_err *err);
/* The name that groups like failures: class, type and field, between tabs. */
uint32_t held_cause(struct ledger *ledger, const struct failure *failure);
/* The three parts of such a name; the field may be empty. */
void held_cause_parts(str cause, str parts_out[3]);
/* Appends ,"NAME":"text", or ,"NAME_base64":"..." for bytes that are no text. */
void held_add_member(struct buf *out, const char *name, str bytes);

#endif
