/*
 * One run of verify; private to this folder. A run has two halves. A witness (against/) first finds
 * suspects by a quick method (proof/ or scan/), on a live index and so with false alarms. Each
 * suspect is then looked at again (suspect/), in the index and in the witness, and only what is
 * wrong and at rest becomes a finding, for report.h and repair.h.
 */
#ifndef VERIFY_CHECK_H
#define VERIFY_CHECK_H

#include "elastic/survey.h"
#include "replay/replay.h"
#include "verify/ids.h"
#include "verify/reread.h"
#include "verify/spool.h"
#include "verify/verify.h"

#define CHECK_NO_TARGET UINT32_MAX
#define CHECK_PATH "%s/verify/%s.%s" /* of the ledger's folder, a flow and a suffix */

enum finding_kind {
    FINDING_MISSING,
    FINDING_EXTRA,
    FINDING_DIFFERS,
    FINDING_KINDS
};

/* Why a document could not be judged or mended. report.c has the words. */
enum blind_spot {
    BLIND_TRIMMED,
    BLIND_BEHIND,
    BLIND_UNREADABLE,
    BLIND_SHARED,
    BLIND_ELSEWHERE,
    BLIND_UNSETTLED,
    BLIND_EXPIRED,
    BLIND_CONTENT,
    BLIND_REDIRECTED,
    BLIND_NO_RECORD,
    BLIND_NOT_SHOWN,
    BLIND_IN_STREAM,
    BLIND_KINDS
};

struct tally {
    uint64_t checked; /* documents, live or deleted, that the witness knows */
    uint64_t fetched; /* from the index, in the first half */
    uint64_t findings[FINDING_KINDS];
    uint64_t foreign; /* differing, at a version that no record gives */
    uint64_t in_flight, dropped, rule_mended, held, unreadable, retired, from_rows;
    uint64_t unchecked[BLIND_KINDS];
    /* Repair. */
    uint64_t writes, deletes, left_held, still_wrong;
    uint64_t unmendable[BLIND_KINDS];
    struct outcome_counts sent;
};

struct witness;
struct database;

struct check {
    const struct verify_options *options;
    const struct conf_flow *flow; /* or NULL; with `database`, one that reads its table */
    struct database *database;    /* or NULL */
    const struct witness *witness;
    void *own; /* the witness's */
    const char *against, *method;
    int64_t began_ms;
    struct search search;
    struct buf filter; /* JSON, or empty */
    struct ids *only;  /* or NULL */
    struct survey **targets;
    uint32_t target_count;
    struct table target_names;
    bool targets_fixed; /* the flow can write to no others */
    struct reread reread;
    struct ledger *ledger; /* a snapshot, once it was needed */
    uint32_t copy_of;      /* --index has no acks, and is compared with those of this name; or 0 */
    struct spool *suspects, *writes, *deletes, *mended;
    uint64_t suspect_count, mended_count;
    struct table unknown_ids; /* in how many targets a listed ID was looked for in vain */
    bool after_repair;        /* findings are now what repair failed to mend */
    bool finished, clean;     /* when the witness is closed */
    uint64_t fingerprint;     /* of the flow's map, for repairs */
    uint32_t doubts;          /* the flow's, as bits, when the run began */
    bool lacks_start;         /* retention has removed records that the ledger never saw */
    struct tally tally;
    json_t *samples; /* the first few findings */
    struct buf scratch, extra;
};

/* Surveys a name that is new. CHECK_NO_TARGET when the flow's targets are fixed without it. */
int check_target(struct check *check, str name, uint32_t *number_out, struct escrow_err *err);
/* Looks again for the targets that did not exist; a write may have made them since. */
int check_survey_all_again(struct check *check, struct escrow_err *err);
uint32_t check_find_target(const struct check *check, str name);
/* The index of a mapped change, unless --index replaces it. */
str check_index_of(const struct check *check, const struct mapped *mapped);
/* Adds the flow's targets that do not depend on its records. */
int check_own_targets(struct check *check, struct escrow_err *err);
int check_refresh(struct check *check, bool *refreshed_out, struct escrow_err *err);
/* Opens the snapshot of the ledger, or brings it up to date. 0 when nothing is new, else 1. */
int check_read_ledger(struct check *check, struct escrow_err *err);
/* A file of the flow in the ledger's folder; NULL when this user must not make one there. */
char *check_path(const struct conf *conf, const struct conf_flow *flow, const char *suffix);
/* "kafka", "sql" or "file". */
__attribute__((returns_nonnull)) const char *check_source_name(const struct conf_flow *flow);
/* Whether the run is about all of the flow's own documents. */
bool check_is_whole(const struct check *check);
/* Whether a stored document that the witness does not know is no business of the flow's. */
bool check_is_strangers(struct check *check, str id);
/* Forgets the suspects and the counts, for another method to find them. */
void check_start_again(struct check *check);
/* Says which method was chosen. */
__attribute__((format(printf, 3, 4))) void check_method(struct check *check, const char *method,
                                                        const char *why, ...);
int check_pack_suspect(struct check *check, struct spool *spool, uint32_t target, str id,
                       const struct view *view, struct escrow_err *err);
/* The ID and the routing point into the bytes. */
uint32_t check_unpack_suspect(str bytes, str *id_out, struct view *view_out);
int check_suspect(struct check *check, uint32_t target, str id, const struct view *view,
                  struct escrow_err *err);
/* What a hit says, with a digest if it has a _source. */
struct view check_view_of_hit(const struct check *check, uint32_t target, const struct hit *hit);
/* How many whole documents to ask for together, going by the size of the records read so far. */
size_t check_documents_at_once(const struct check *check, size_t most);
/* The routing that the cluster stores for a document that was sent with `routing`. */
str check_routing(const struct check *check, uint32_t target, str routing);
/* Whether the cluster will pass this change through an ingest pipeline. */
bool check_is_piped(const struct check *check, uint32_t target, str pipeline);

#endif
