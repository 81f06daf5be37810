#include "outcome/purge.h"

#include "base/clock.h"
#include "base/pack.h"

#define RELEASED STR("purge/released_at")
#define BEGUN STR("purge/begun")

void purge_note_release(struct ledger *ledger)
{
    char bytes[sizeof(int64_t)];
    if (ledger_state_get(ledger, RELEASED).ptr)
        return;
    store_u64(bytes, (uint64_t)clock_wall_ms());
    ledger_state_put(ledger, RELEASED, (str){bytes, sizeof bytes});
}

void purge_begin(struct ledger *ledger)
{
    ledger_state_put(ledger, RELEASED, STR_ABSENT);
    ledger_state_put(ledger, BEGUN, STR("1"));
    ledger_purge(ledger);
}

void purge_resume(struct ledger *ledger)
{
    if (ledger_state_get(ledger, BEGUN).ptr)
        ledger_purge(ledger);
}

void purge_step(struct ledger *ledger, int64_t after_ms, int64_t now_ms)
{
    if (ledger_is_purging(ledger))
        return;
    if (ledger_state_get(ledger, BEGUN).ptr)
        ledger_state_put(ledger, BEGUN, STR_ABSENT);
    struct unpack in = {.rest = ledger_state_get(ledger, RELEASED)};
    if (in.rest.ptr && now_ms - after_ms >= (int64_t)unpack_u64(&in))
        purge_begin(ledger);
}

int purge_finish(struct ledger *ledger, int64_t now_ms, struct escrow_err *err)
{
    if (!ledger_state_get(ledger, BEGUN).ptr)
        return 0;
    if (ledger_is_purging(ledger) && ledger_compact(ledger, now_ms, err) != LEDGER_OK)
        return -1;
    ledger_state_put(ledger, BEGUN, STR_ABSENT);
    return ledger_sync(ledger, err) == LEDGER_OK ? 0 : -1;
}
