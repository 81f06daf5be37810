/* Options, from JSON text to the values that a plugin reads. */
#ifndef PLUGIN_SETTINGS_H
#define PLUGIN_SETTINGS_H

#include "base/buf.h"
#include "conf/conf.h"

/* A zeroed one is empty. */
struct settings {
    struct escrow_value *values; /* in the order of the option table */
    size_t count;
};

/*
 * Fails, with the nearest name, unless each member of `object` is in one of the two tables, either
 * of which may be NULL. Here and below, `object` is absent or [] when there are no options.
 */
int settings_check_names(str object, const struct escrow_option *options,
                         const struct escrow_option *more, struct escrow_err *err);
/* The values borrow `object`. Free them after a failure too. Paths start from `dir`. */
int settings_read(struct settings *settings, str object, const struct escrow_option *options,
                  const char *dir, struct escrow_err *err);
void settings_free(struct settings *settings);
const char *settings_type_name(enum escrow_option_type type);
/* A value of the config as JSON text, with numbers as they were typed; NULL for NULL. */
char *settings_text(const json_t *value);
/* A span's text, terminated; the caller frees it. */
char *settings_unquote(str span);

#endif
