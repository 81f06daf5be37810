/*
 * The inside of the recorder, shared by its files and by nothing else:
 *
 *   recorder.c  exchanges, acks and drops
 *   holding.c   failures: the rules' word on them, and holding them
 *   twin.c      the held changes that a client's later write takes the place of
 */
#ifndef PROXY_RECORDING_H
#define PROXY_RECORDING_H

#include "base/log.h"
#include "outcome/progress.h"
#include "proxy/exchange.h"

struct name_cache {
    str text;
    uint32_t name;
};

struct scribe {
    struct ledger *ledger;
    struct rules *rules;
    struct scribe_listener *listeners;
    struct doc *doc;
    struct name_cache index, concrete;
    struct buf lines, id, text, payload;
    struct log_limit holds, broken_rules;
    int64_t last_ack_ms;
    uint64_t failures[FAILURE_CLASS_COUNT];
    const struct filters *filters;

    /* Of the exchange under way. */
    uint32_t flow, source;
    struct exchange_origin origin;
    int64_t now_ms, position;
    bool may_be_stale;   /* an ack in the ledger may be newer than this exchange's */
    uint64_t first_held; /* the first number that it took, or 0 */
    bool released;
    struct totals totals;
    struct outcome_counts outcomes;
};

static inline uint32_t recording_name(struct scribe *recorder, struct name_cache *cache, str text)
{
    if (!text.len)
        return 0;
    if (!str_equal(text, cache->text)) {
        cache->name = ledger_name(recorder->ledger, text);
        cache->text = ledger_name_text(recorder->ledger, cache->name);
    }
    return cache->name;
}

/* A change without an ID is known by its bytes. */
static inline struct hash recording_key(uint32_t index, const struct request_item *item)
{
    return item->id.len ? ledger_key(index, item->id)
                        : ledger_key_within(index, hash_of(item->body, ~(uint64_t)index));
}

static inline const struct request_item *recording_sent(const struct scribe_change *change)
{
    return change->sent ? change->sent : change->item;
}

/* recorder.c */
/* Whether this exchange is known to have come after something in the ledger. */
bool recording_follows(struct scribe *recorder, uint32_t source, int64_t offset, int64_t time_ms);
bool recording_find_ack(struct scribe *recorder, struct hash key, struct ledger_entry *ack_out);
void recording_release(struct scribe *recorder, struct ledger_held *held);
/* Counts the outcome, tells the listeners, and moves on to the next item. */
void recording_conclude(struct scribe *recorder, const struct scribe_change *change,
                        struct scribe_news news);
/* While a replay was under way, the client's own success may have cleared its change. */
bool recording_was_cleared(struct scribe *recorder, const struct scribe_change *change);
struct ledger_entry recording_entry(struct scribe *recorder, const struct scribe_change *change);
void recording_drop(struct scribe *recorder, const struct scribe_change *change, str why,
                    enum scribe_outcome outcome);

/* twin.c */
/* Supersedes the same item, if an earlier exchange has held it. Gives its attempts, or 0. */
uint32_t twin_supersede(struct scribe *recorder, const struct request_item *item, struct hash key);
/* After an ack: a whole document, or a delete, makes the ID's earlier failures needless. */
void twin_clear_held(struct scribe *recorder, const struct scribe_change *change, uint32_t index);

#endif
