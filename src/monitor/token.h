/* The secret that opens the status page's data. */
#ifndef MONITOR_TOKEN_H
#define MONITOR_TOKEN_H

#include "conf/conf.h"

#define TOKEN_FILE "monitor.token"

/* Refuses a configured token that is too short, or that a header cannot carry. */
int token_check(const struct conf *conf, struct escrow_err *err);
/*
 * The configured token, else the one in TOKEN_FILE in the ledger's folder, else a new one that is
 * saved there. Logs where to find it. The caller holds the ledger's lock, and frees the result.
 */
char *token_obtain(const struct conf *conf, struct escrow_err *err);
/* Whether an Authorization header, or NULL, bears it. The time does not tell how much matched. */
bool token_is_borne(const char *token, const char *authorization);

#endif
