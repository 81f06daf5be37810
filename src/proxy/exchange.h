/*
 * Records what became of other clients' writes, under the flow "proxy". It does no I/O but the
 * ledger's, and commits nothing. One thread: the ledger's.
 *
 * An exchange is one request and its answer. Between scribe_begin() and scribe_end(), each of
 * its items is given one outcome, in request order. exchange_record() does all of that from text.
 */
#ifndef PROXY_EXCHANGE_H
#define PROXY_EXCHANGE_H

#include "elastic/bulk.h"
#include "ledger/ledger.h"
#include "plugin/filters.h"
#include "proxy/request.h"
#include "replay/replay.h"
#include "rules/rules.h"

#define PROXY_FLOW "proxy"
#define EXCHANGE_NOOP_REASON "the ingest pipeline dropped it"
#define EXCHANGE_UNANSWERED_REASON "no item of the answer is certainly this one's"

struct scribe;

enum scribe_outcome {
    SCRIBE_ACKED,
    SCRIBE_SUPERSEDED, /* a conflict that an acknowledged write explains */
    SCRIBE_DROPPED,    /* on purpose, by a filter, rule or pipeline */
    SCRIBE_HELD,
    SCRIBE_REFUSED, /* for lack of permission: counted as dropped, and not kept */
};

/* Borrowed for the call. */
struct scribe_news {
    enum scribe_outcome outcome;
    enum request_op op;
    str index;       /* as addressed, or else as answered */
    str concrete;    /* as answered; absent unless acked */
    str id;          /* as sent, or else as generated; may be absent */
    bool generated;  /* the client sent no ID */
    int64_t version; /* the client's external version, or -1 */
    str body;        /* as the client sent it; may be absent */
};

/* Hears of every outcome, as the first member of its own struct. It must not call the scribe. */
struct scribe_listener {
    struct scribe_listener *next;
    void (*hear)(struct scribe_listener *listener, const struct scribe_news *news);
};

/* One for a process. The ledger and the rules outlive it. */
struct scribe *scribe_open(struct ledger *ledger, struct rules *rules);
void scribe_close(struct scribe **scribe);
void scribe_listen(struct scribe *scribe, struct scribe_listener *listener);
void scribe_unlisten(struct scribe *scribe, struct scribe_listener *listener);

/* The filters whose counters it gives, or NULL. */
void scribe_show_filters(struct scribe *scribe, const struct filters *filters);
json_t *scribe_filter_counters(const struct scribe *scribe);
/* Failed attempts in this process, by class. */
const uint64_t *scribe_failures(const struct scribe *scribe);
/* As recorder_is_full(). */
bool scribe_is_full(const struct scribe *scribe);

struct exchange_origin {
    str source; /* a file, or TOPIC[PARTITION]; absent for the live proxy */
    int64_t offset;
    /*
     * When the request was sent. It keeps an old record from clearing, or being replayed over, what
     * came later. With 0, records are taken to come in order, and to be older than the proxy's own.
     */
    int64_t time_ms;
};

struct exchange {
    struct exchange_origin origin;
    str request; /* NDJSON; when absent, failures are held without a body, and cannot be replayed */
    struct request_defaults defaults;
    str answer; /* of HTTP 200, with `items` */
};

/*
 * Adds its outcomes to `totals`, which may be NULL. Fails, recording nothing, when either text
 * cannot be read. A rule's resend cannot be carried out here: the change is held, and a replay
 * puts it to the rules again.
 */
int exchange_record(struct scribe *scribe, const struct exchange *exchange,
                    struct outcome_counts *totals, struct escrow_err *err);
/* The same for a request that is read already. */
void exchange_record_items(struct scribe *scribe, const struct request *request,
                           const struct bulk_answer *answer);
/*
 * Sets each pair's item, as bulk_match() does, also for generated IDs. An item that is left without
 * one was not written, if the answer has as many items as the request.
 */
void exchange_match(const struct bulk_answer *answer, struct bulk_pair *pairs, size_t count);

/* What an item's own answer says. `failure` is set for EXCHANGE_FAILED. */
enum exchange_verdict {
    EXCHANGE_ACKED,
    EXCHANGE_NOOP, /* an ingest pipeline dropped it */
    EXCHANGE_FAILED
};
enum exchange_verdict exchange_judge(enum request_op op, const struct bulk_item *answer,
                                     struct failure *failure);

/* One item as the scribe sees it. Only `item` is required. */
struct scribe_change {
    const struct request_item *item; /* as the client sent it */
    const struct request_item *sent; /* as it was last sent, if a filter or rule changed it */
    uint32_t attempts;
    bool mended;    /* by a rule */
    bool unchecked; /* it failed before the cluster had checked the client's right to the index */
    uint64_t held;  /* the held change that it replays, or 0 */
};

void scribe_begin(struct scribe *scribe, const struct exchange_origin *origin);
void scribe_ack(struct scribe *scribe, const struct scribe_change *change,
                const struct bulk_item *answer);
void scribe_drop(struct scribe *scribe, const struct scribe_change *change, str why);
/* Holds, drops or supersedes it. With a NULL decision the rules are asked. */
void scribe_fail(struct scribe *scribe, const struct scribe_change *change,
                 const struct failure *failure, const struct rules_decision *decision);
/*
 * Stores the flow's totals, and adds this exchange's to `totals`, which may be NULL. True when held
 * changes came or went.
 */
bool scribe_end(struct scribe *scribe, struct outcome_counts *totals);

/* Counts a failure and puts it to the rules, and records nothing. May be called at any time. */
void scribe_ask(struct scribe *scribe, const struct scribe_change *change,
                const struct failure *failure, struct rules_decision *decision_out);
/* Whether a held change has the item's ID, or its bytes if it has no ID. At any time. */
bool scribe_holds(struct scribe *scribe, const struct request_item *item);
/* Starts to load what scribe_ack() will need into the CPU's cache. */
void scribe_prefetch(struct scribe *scribe, const struct request_item *item,
                     const struct bulk_item *answer);
/* Drops a held change, within an exchange. */
void scribe_drop_held(struct scribe *scribe, struct ledger_held *held, str why);

#endif
