/*
 * Asking the source whether changes are still their IDs' newest: it reads each change's lane from
 * its record, and every lane from its time, to the end. Blocks; one thread.
 */
#ifndef ASK_ASK_H
#define ASK_ASK_H

#include "base/position.h"
#include "base/table.h"
#include "source/source.h"

enum answer {
    ANSWER_NEWEST,
    ANSWER_SUPERSEDED,
    /* Later changes lack unchanged columns and need this one's. `folded` stands for them all. */
    ANSWER_FOLDED,
    ANSWER_UNFOLDABLE, /* the same, but one of them fails its filters or is in another lane */
    ANSWER_TRIMMED, /* nothing newer is there, but retention has removed its record and maybe more
                     */
    ANSWER_GONE,    /* nothing newer is there, nor is its record */
    ANSWER_PARTLY,  /* a merge: there are later changes, and `fields` has those that they set */
    ANSWER_SPANS,   /* another lane has the ID too, and the flow's versions do not order lanes */
    /* finder.h's, for an event. It gives ANSWER_NEWEST where the event is not in the cluster. */
    ANSWER_STORED,
    ANSWER_RETIRED, /* it may have been in an index that its stream has deleted */
    ANSWER_UNSEEN,  /* this user may not look */
};

/* An event that may have been sent before. One allocation, but for `concrete`. */
struct sought_event {
    str index, id;        /* each terminated */
    const char *acked_in; /* the index that the ledger says took it, or NULL */
    int64_t sent_ms;      /* nothing that was sent later need be seen */
    /* With ANSWER_STORED. */
    char *concrete;
    int64_t seq_no, primary_term;
};

/* The last change of an ID, with the columns of those before it. */
struct folded {
    int64_t offset, own_version, field_version;
    uint32_t ordinal;
    struct buf body, unchanged; /* the second is empty when the body is whole */
};

struct question {
    struct hash key; /* ask_key() */
    const char *lane;
    struct position position; /* its lane's number and its epoch do not count */
    bool other_epoch;         /* its offset may be of another log */
    bool was_refused;         /* the index has a version as high */
    int64_t time_ms;          /* every lane is read from here */
    uint64_t record_hash;
    struct sought_event *event; /* or NULL */
    /* The lane in which the ledger knows of a delete, or NULL; NULL too once that lane has
     * shown a change of the ID, since the answer then allows for it. */
    const char *deleted_in;
    struct buf fields; /* a merge's, each the hash of its name; the answer leaves some of them */

    enum answer answer;
    int64_t
        top; /* the highest own version of its ID in its lane; the caller may set what it knows */
    int64_t version_elsewhere; /* the highest of the other lanes' last writes, or -1 */
    int64_t offset; /* where its record is: with ANSWER_NEWEST, or if it was met; otherwise -1 */
    int64_t low;    /* its lane's first retained offset */
    int64_t partials_below; /* its ID has changes that lack columns, below this offset; or 0 */
    struct folded *folded;  /* or NULL */
    /* Another host has committed past it, in the same log, while its record was there to take over.
     */
    bool taken_over;
    uint64_t owner, log; /* set by the caller for that: of its lane, as its ledger has them; 0 if it
                            never had the lane */
    int64_t read;        /* likewise: the offset from which other hosts have read everything */
};

/* A stretch of a backlog, in which to find the records that a later one of it supersedes. */
struct stretch {
    const char *lane;
    int64_t from, to;
    uint32_t *marks; /* zeroed, one for each offset; such a record's gets its stretch_mark() */
    size_t marked;
};

static inline uint32_t stretch_mark(const struct record *record)
{
    return (uint32_t)record_hash(record) | 1;
}

/* It has either questions or stretches. */
struct ask {
    struct stretch *stretches;
    size_t stretch_count;
    struct question *questions;
    size_t count;
    bool more;      /* others like it will follow, so that what is read had better be remembered */
    bool follows;   /* the last was answered just now, so the same may hold */
    int64_t now_ms; /* the answers are of this time, or a later one */
    uint64_t logs;  /* differs from the last ask's when a log may have been cut since */
};

static inline struct hash ask_key(const struct conf_flow *flow, str index, str id, str routing)
{
    uint64_t seed = flow->routed_by == CONF_ROUTED_BY_KEY ? position_routing(routing) : 0;
    return hash_pair(id, hash_of(index, 0).lo ^ seed);
}

void ask_free_answers(struct ask *ask);

struct asker;

/* Connects to nothing yet. `stop` may be NULL; a call fails soon after it is set. */
struct asker *asker_new(const struct conf *conf, const struct conf_flow *flow,
                        const struct source_type *source, const _Atomic bool *stop);
void asker_free(struct asker **asker);
int asker_answer(struct asker *asker, struct ask *ask, struct escrow_err *err);
/* Lets go of the connection, and of what it remembers. */
void asker_rest(struct asker *asker);

#endif
