/* Who answers a command: the daemon, or else the command itself. */
#include "admin/report.h"

#include "daemon/control.h"

json_t *report_ask_status(const struct conf *conf, struct escrow_err *err)
{
    json_t *status;
    if (control_call(conf, json_pack("{s:s}", "op", "status"), STR_ABSENT, &status, err) != 0)
        return status;
    struct ledger_options options = {.mode = LEDGER_READ, .no_held = true};
    struct ledger *ledger = ledger_open(&conf->ledger, &options, err);
    status = ledger ? report_status(conf, ledger, NULL, NULL) : NULL;
    ledger_close(&ledger);
    return status;
}

json_t *report_ask_show(const struct conf *conf, str index, str id, struct escrow_err *err)
{
    json_t *answer;
    json_t *request = json_pack("{s:s, s:o, s:o}", "op", "show", "index", failure_json_text(index),
                                "id", failure_json_text(id));
    if (control_call(conf, request, STR_ABSENT, &answer, err) != 0) {
        json_t *shown = json_incref(json_object_get(answer, "shown"));
        json_decref(answer);
        return shown;
    }
    struct ledger_options options = {.mode = LEDGER_READ, .only_held_of = id};
    struct ledger *ledger = ledger_open(&conf->ledger, &options, err);
    json_t *shown = ledger ? report_show(conf, ledger, NULL, index, id, err) : NULL;
    ledger_close(&ledger);
    return shown;
}
