/* The answers of `status` and `show`, from a ledger and, in the daemon, its engine. */
#ifndef ADMIN_REPORT_H
#define ADMIN_REPORT_H

#include "daemon/engine.h"
#include "proxy/exchange.h"

/* `engine` and `scribe` are NULL when no daemon runs. */
json_t *report_status(const struct conf *conf, struct ledger *ledger, const struct engine *engine,
                      const struct scribe *scribe);
json_t *report_show(const struct conf *conf, struct ledger *ledger, const struct engine *engine,
                    str index, str id, struct escrow_err *err);

/* For a command: the same from the daemon if one runs, otherwise from the ledger's files. */
json_t *report_ask_status(const struct conf *conf, struct escrow_err *err);
json_t *report_ask_show(const struct conf *conf, str index, str id, struct escrow_err *err);

#endif
