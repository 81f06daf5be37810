#include "daemon/erasing.h"

#include "base/clock.h"
#include "daemon/control.h"
#include "outcome/purge.h"
#include "outcome/scope.h"

void erasing_serve(const struct conf *conf, struct ledger *ledger, str index, str id)
{
    ledger_forget(ledger, ledger_key(ledger_name_find(ledger, index), id));
    for (size_t i = 0; i < conf->flow_count; i++)
        ledger_forget(ledger, ledger_key(scope_find(ledger, conf->flows[i].name, index), id));
    purge_begin(ledger);
}

static int erase_here(const struct conf *conf, str index, str id, struct escrow_err *err)
{
    struct ledger *ledger =
        ledger_open(&conf->ledger, &(struct ledger_options){.mode = LEDGER_WRITE}, err);
    if (!ledger)
        return -1;
    erasing_serve(conf, ledger, index, id);
    int result = purge_finish(ledger, clock_now_ms(), err);
    ledger_close(&ledger);
    return result;
}

int erasing_ask(const struct conf *conf, str index, str id, struct escrow_err *err)
{
    json_t *answer;
    json_t *request = json_pack("{s:s, s:o}", "op", "erase", "index", failure_json_text(index));
    int result = control_call(conf, request, id, &answer, err);
    json_decref(answer);
    return result == 0 ? erase_here(conf, index, id, err) : result < 0 ? -1 : 0;
}
