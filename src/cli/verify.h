/* The flags that `verify` and `replay` share. */
#ifndef CLI_VERIFY_H
#define CLI_VERIFY_H

#include "cli/cli.h"
#include "verify/verify.h"

/* Sets the defaults, and then what those flags say. */
int verify_flags(const struct cli_args *args, struct verify_options *options_out,
                 struct escrow_err *err);

#endif
