/*
 * One run of verify; private to this folder. A run has two halves. A witness first finds suspects
 * by some quick method, on a live index and so with false alarms. Each suspect is then looked at
 * again, in the index and in the witness, and only what is wrong and at rest becomes a finding.
 */
#ifndef VERIFY_CHECK_H
#define VERIFY_CHECK_H

#include "elastic/survey.h"
#include "replay/replay.h"
#include "verify/ids.h"
#include "verify/spool.h"
#include "verify/upstream.h"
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
    BLIND_KINDS
};

struct tally {
    uint64_t checked; /* documents, live or deleted, that the witness knows */
    uint64_t fetched; /* from the index, in the first half */
    uint64_t findings[FINDING_KINDS];
    uint64_t foreign; /* differing, at a version that the flow's clock never gives */
    uint64_t in_flight, dropped, rule_mended, held, unreadable;
    uint64_t doubts[BLIND_KINDS];
    /* Repair. */
    uint64_t writes, deletes, left_held, still_wrong;
    uint64_t unmendable[BLIND_KINDS];
    struct outcome_counts sent;
};

/* A stored document with the suspect's ID. There is more than one if routings or indices differ. */
struct copy {
    struct facts facts; /* owns its routing */
    bool at_home;       /* it is where the wanted document would be */
    char *source;       /* only while it is judged */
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
    char *pipeline; /* the record's */
    char *failure;  /* why the record cannot be mapped, or NULL */
};

struct suspect {
    uint32_t target, copy_count;
    str id;
    struct facts first;  /* what the witness said at first; owns its routing */
    struct facts record; /* its newest record, read again; owns its routing */
    uint64_t kept;       /* 1 + that record's place in the batch's spool; 0 for none */
    uint64_t base;       /* the same for the record that it builds on */
    struct facts ack;    /* this flow's, or FACTS_UNKNOWN; owns its routing */
    int64_t acked_ms;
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

struct check;

/* What the index is compared against. */
struct witness {
    int (*find)(struct check *check, struct escrow_err *err);
    /* Before and after the suspects are first looked up in the index. */
    int (*before)(struct check *check, struct batch *batch, struct escrow_err *err);
    int (*after)(struct check *check, struct batch *batch, struct escrow_err *err);
    /* The suspect's copies have not changed since that look. */
    int (*judge)(struct check *check, struct batch *batch, struct suspect *suspect,
                 struct escrow_err *err);
    /* These two may be NULL. The first takes the version and digest from a hit's _source. */
    void (*read_source)(const struct check *check, str source, struct facts *facts);
    void (*close)(struct check *check);
};

extern const struct witness witness_ledger, witness_source, witness_query, witness_list,
    witness_gaps;

struct check {
    const struct verify_options *options;
    const struct conf_flow *flow; /* or NULL */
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
    struct upstream upstream;
    struct ledger *ledger; /* a snapshot, once it was needed */
    uint32_t copy_of;      /* --index has no acks, and is compared with those of this name; or 0 */
    struct spool *suspects, *writes, *deletes, *mended;
    uint64_t suspect_count, mended_count;
    struct table unknown_ids; /* in how many targets a listed ID was looked for in vain */
    bool after_repair;        /* findings are now what repair failed to mend */
    bool finished, clean;     /* when the witness is closed */
    struct tally tally;
    json_t *samples; /* the first few findings */
    struct buf scratch, extra;
};

/* check.c */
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
/* Says which method was chosen. */
__attribute__((format(printf, 3, 4))) void check_method(struct check *check, const char *method,
                                                        const char *why, ...);
int check_pack_suspect(struct check *check, struct spool *spool, uint32_t target, str id,
                       const struct facts *facts, struct escrow_err *err);
/* The ID and the routing point into the bytes. */
uint32_t check_unpack_suspect(str bytes, str *id_out, struct facts *facts_out);
int check_suspect(struct check *check, uint32_t target, str id, const struct facts *facts,
                  struct escrow_err *err);
/* What a hit says, with a digest if it has a _source. */
struct facts check_facts_of_hit(const struct check *check, uint32_t target, const struct hit *hit);
/* How many whole documents to ask for together, going by the size of the records read so far. */
size_t check_documents_at_once(const struct check *check, size_t most);
/* The routing that the cluster stores for a document that was sent with `routing`. */
str check_routing(const struct check *check, uint32_t target, str routing);
/* Whether the cluster will pass this change through an ingest pipeline. */
bool check_is_piped(const struct check *check, uint32_t target, str pipeline);

/* recheck.c */
/* Takes the second look at `count` suspects. */
int recheck_all(struct check *check, struct spool *suspects, uint64_t count,
                struct escrow_err *err);
struct suspect *recheck_find(const struct batch *batch, uint32_t target, str id);
/* Replaces facts that own their routing. */
void recheck_set(struct facts *owned, const struct facts *facts);

/* look.c */
/* Finds each suspect's copies as they are now. */
int look_first(struct check *check, struct batch *batch, struct escrow_err *err);
/* Reads the copies with their sources, and says of each suspect whether they have changed. */
int look_again(struct check *check, struct suspect **suspects, size_t count, bool *changed_out,
               struct escrow_err *err);
void look_forget(struct suspect *suspect);
/* The copy that stands for the wanted document, or NULL; any other is a stray. */
struct copy *look_home(const struct check *check, const struct suspect *suspect,
                       const struct facts *wanted);
void look_add_ids_query(const str *ids, size_t count, struct buf *out);

/* trace.c */
/* Reads what is planned of the source, and keeps each suspect's newest record. */
int trace_read(struct check *check, struct batch *batch, struct escrow_err *err);
/* The kept record, mapped. Both are valid until the next call here. */
int trace_record(struct check *check, struct batch *batch, const struct suspect *suspect,
                 struct record *record_out, struct mapped *mapped_out, struct escrow_err *err);
/* Fills `expected` from the kept records, as they are before any ingest pipeline. */
int trace_expect(struct check *check, struct batch *batch, const struct suspect *suspect,
                 struct expected *expected, struct escrow_err *err);
void trace_forget(struct expected *expected);

/* simulate.c */
/* Passes the suspects' expected bodies through the ingest pipelines that they would meet. */
int simulate_pipelines(struct check *check, struct suspect **suspects, size_t count,
                       struct escrow_err *err);

/* judge.c: what the witnesses of a flow share */
enum likeness {
    LIKENESS_UNKNOWN,
    LIKENESS_SAME,
    LIKENESS_SAME_SO_FAR, /* in the columns that are known */
    LIKENESS_DIFFERENT,
};

enum ownership {
    OWNED_BY_FLOW,
    OWNED_BY_OTHER,
    OWNED_BY_ANYONE
};

/* Compares a copy with the expected body, and adds the fields that differ to `fields`. */
enum likeness judge_content(const struct check *check, const struct suspect *suspect,
                            const struct copy *copy, json_t *fields);
/* Whose an ID is that neither the source nor this flow's acks know. */
enum ownership judge_owner(const struct check *check, const struct suspect *suspect);
/* Sets each suspect's ack from the ledger's snapshot. */
int judge_load_acks(struct check *check, struct batch *batch, struct escrow_err *err);
struct hash judge_key(const struct check *check, const struct suspect *suspect);
/* The facts of an ack of that target; with a version of FACTS_ANY_VERSION where none was sent. */
struct facts judge_facts_of_ack(struct check *check, uint32_t target,
                                const struct ledger_entry *ack);
/* Whether only a stored version stands in its way, which repair can overcome. */
bool judge_is_conflict(const struct check *check, const struct ledger_held *held);
bool judge_is_own(const struct check *check, const struct ledger_entry *entry);

struct finding {
    enum finding_kind kind;
    uint32_t target;
    str id;
    const struct facts *wanted, *stored; /* either may be NULL */
    json_t *fields;                      /* or NULL */
    const char *note;                    /* or NULL */
};

/* Reports every copy but `home`. Gives how many repair will delete; a write must follow them. */
int judge_strays(struct check *check, struct suspect *suspect, const struct facts *wanted,
                 const struct copy *home, struct escrow_err *err);

/* report.c */
void report_start(struct check *check);
void report_finding(struct check *check, const struct finding *finding);
/* Prints the summary, keeps it for `status`, and gives verify_run()'s result. */
int report_end(struct check *check, int result, struct escrow_err *err);

/* repair.c */
bool repair_wants(const struct check *check, enum finding_kind kind);
/* Whether every listed ID is sent, right or wrong. */
bool repair_sends_all(const struct check *check);
/* Notes a listed ID that neither its target nor the source has; another target may have it. */
void repair_note_unknown(struct check *check, const struct suspect *suspect);
/* Notes that the suspect's kept record is to be sent, at no less than any stored version. */
int repair_write(struct check *check, struct batch *batch, struct suspect *suspect,
                 struct escrow_err *err);
/* Notes a delete. `cause` is the change that shows it, or has no place. */
int repair_delete(struct check *check, struct suspect *suspect, const struct copy *copy,
                  const struct facts *cause, struct escrow_err *err);
/* Sends what was noted, and checks those documents again. */
int repair_run(struct check *check, struct escrow_err *err);

#endif
