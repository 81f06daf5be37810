#include "flow/context.h"

#include "base/backoff.h"
#include "outcome/held.h"

enum {
    BACKOFF_FIRST_MS = 100,
    BACKOFF_MOST_MS = 5000
};

int64_t context_backoff_ms(const struct context *context, uint32_t tries)
{
    int64_t full_ms = backoff_ms(tries, BACKOFF_FIRST_MS, BACKOFF_MOST_MS);
    /* The same within one turn, so that the items of a request come back as one. */
    uint64_t jitter = hash_of(STR(""), context->seed + (uint64_t)context->now_ms).lo;
    return full_ms - (int64_t)(jitter % (uint64_t)(full_ms / 2));
}

void context_complain(struct context *context, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(context->trouble.text, sizeof context->trouble.text, format, args);
    va_end(args);
    log_limited(&context->complaints, "flow %s: %s; trying again", context->flow->name,
                context->trouble.text);
}

static bool is_found(struct context *context, int found, const struct escrow_err *err)
{
    if (found < 0)
        context->fatal = *err;
    return found > 0;
}

bool context_find_ack(struct context *context, struct hash key, struct ledger_entry *ack_out)
{
    struct escrow_err err;
    return is_found(context, ledger_find_ack(context->ledger, key, ack_out, &err), &err);
}

bool context_find_drop(struct context *context, struct hash key, struct ledger_entry *drop_out)
{
    struct escrow_err err;
    return is_found(context, ledger_find_drop(context->ledger, key, drop_out, &err), &err);
}

struct position context_position_of(const struct context *context, const struct ledger_entry *entry)
{
    struct position position = entry_position(entry, context->by_field);
    position.routing = context_routing(context, entry->routing);
    return position;
}
