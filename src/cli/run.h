/* The daemon, for the commands that start one. */
#ifndef CLI_RUN_H
#define CLI_RUN_H

#include "cli/cli.h"

/* Runs the flows and, unless `once`, the proxy. Gives the exit status, or -1. */
int run_daemon(const struct conf *conf, bool once, struct escrow_err *err);

#endif
