/* The flags that `verify` and `replay` share. */
#ifndef CLI_VERIFY_H
#define CLI_VERIFY_H

#include "cli/cli.h"
#include "verify/verify.h"

/* Sets the defaults, and then what those flags say. */
int verify_flags(const struct cli_args *args, struct verify_options *options_out,
                 struct escrow_err *err);
/* A time, or an age; -1 when the flag was not given. */
int verify_flag_time(const struct cli_args *args, const char *name, int64_t *time_ms_out,
                     struct escrow_err *err);

#endif
