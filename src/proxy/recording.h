/*
 * The inside of the scribe, shared by its files and by nothing else:
 *
 *   scribe.c  exchanges, acks and drops
 *   holding.c   failures: the rules' word on them, and holding them
 *   twin.c      the held changes that a client's later write takes the place of
 */
#ifndef PROXY_RECORDING_H
#define PROXY_RECORDING_H

#include "outcome/recorder.h"
#include "proxy/exchange.h"

struct name_cache {
    str text;
    uint32_t name;
};

struct scribe {
    struct ledger *ledger;
    struct recorder recorder;
    struct scribe_listener *listeners;
    struct name_cache index, concrete;
    struct buf lines, id, text, payload;
    int64_t last_ack_ms;
    uint32_t deleted_in; /* the index of the last delete */
    const struct filters *filters;

    /* Of the exchange under way. */
    uint32_t source;
    struct exchange_origin origin;
    int64_t now_ms, position;
    bool may_be_stale;   /* an ack in the ledger may be newer than this exchange's */
    uint64_t first_held; /* the first number that it took, or 0 */
    bool released;
    struct outcome_counts outcomes;
};

static inline uint32_t recording_name(struct scribe *scribe, struct name_cache *cache, str text)
{
    if (!text.len)
        return 0;
    if (!str_equal(text, cache->text)) {
        cache->name = ledger_name(scribe->ledger, text);
        cache->text = ledger_name_text(scribe->ledger, cache->name);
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

/* scribe.c */
/* Whether this exchange is known to have come after something in the ledger. */
bool recording_follows(struct scribe *scribe, uint32_t source, int64_t offset, int64_t time_ms);
bool recording_find_ack(struct scribe *scribe, struct hash key, struct ledger_entry *ack_out);
void recording_release(struct scribe *scribe, struct ledger_held *held);
/* Counts the outcome, tells the listeners, and moves on to the next item. */
void recording_conclude(struct scribe *scribe, const struct scribe_change *change,
                        struct scribe_news news);
/* While a replay was under way, the client's own success may have cleared its change. */
bool recording_was_cleared(struct scribe *scribe, const struct scribe_change *change);
struct ledger_entry recording_entry(struct scribe *scribe, const struct scribe_change *change);
void recording_drop(struct scribe *scribe, const struct scribe_change *change, str why,
                    enum scribe_outcome outcome);

/* twin.c */
/* Supersedes the same item, if an earlier exchange has held it. Gives its attempts, or 0. */
uint32_t twin_supersede(struct scribe *scribe, const struct request_item *item, struct hash key);
/* After an ack: a whole document, or a delete, makes the ID's earlier failures needless. */
void twin_clear_held(struct scribe *scribe, const struct scribe_change *change, uint32_t index);

#endif
