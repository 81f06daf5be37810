/* The commonest kind of filter: it reads `field`, works out a value, and writes `target_field`. */
#ifndef COMMON_EDIT_H
#define COMMON_EDIT_H

#include "common/filter.h"

#define EDIT_FIELD_OPTION                                                                          \
    {"field", ESCROW_OPT_STRING, ESCROW_REQUIRED, .help = "The field to read."}
#define EDIT_TARGET_OPTION                                                                         \
    {"target_field", ESCROW_OPT_STRING, .help = "The field to write, if it is not `field`."}
#define EDIT_MISSING_OPTION                                                                        \
    {"ignore_missing", ESCROW_OPT_BOOL, .initial = "false",                                        \
     .help = "Do nothing when the field is missing or null."}
#define EDIT_OPTIONS EDIT_FIELD_OPTION, EDIT_TARGET_OPTION, EDIT_MISSING_OPTION

struct edit;

/* Appends to `edit->result` the JSON that `value` becomes. */
typedef int edit_function(struct edit *edit, str value, struct escrow_err *err);

/* The first member of an instance. */
struct edit {
    edit_function *function;
    bool each_element; /* of a list, the function is given the elements */
    bool ignore_missing;
    struct escrow_buf field, target; /* paths */
    struct escrow_buf result;
    struct escrow_buf text, scratch;
};

/* A zeroed instance of `size` bytes, from whichever of EDIT_OPTIONS the filter has; or NULL. */
void *edit_open(const struct escrow_host *table, const struct escrow_config *config, size_t size,
                struct escrow_err *err);
/* All of open() for a filter without further options, which takes lists element by element. */
int edit_open_plain(const struct escrow_host *table, const struct escrow_config *config,
                    edit_function *function, void **self_out, struct escrow_err *err);
/* A descriptor's apply() and close(). */
int edit_apply(void *self, struct escrow_change *change, struct escrow_err *err);
void edit_close(void *self);
/* The field's value, which may be null; absent, with `err` filled, when it is missing. */
str edit_read(struct edit *edit, struct escrow_change *change, struct escrow_err *err);
/* 1 with a value other than null; or else the filter's verdict, by `ignore_missing`. */
int edit_read_value(struct edit *edit, struct escrow_change *change, str *value_out,
                    struct escrow_err *err);
/* The same for a string's text, which is terminated and in `edit->text`. */
int edit_read_text(struct edit *edit, struct escrow_change *change, str *text_out,
                   struct escrow_err *err);
/* The rest of edit_apply(), for a value that has been read. */
int edit_apply_to(struct edit *edit, str value, struct escrow_change *change,
                  struct escrow_err *err);
/* Sets the target to `edit->result`. */
int edit_write(struct edit *edit, struct escrow_change *change, struct escrow_err *err);
/* A string's text, in `edit->text`; absent, with `err` filled, for any other value. */
str edit_string(struct edit *edit, str value, struct escrow_err *err);

static inline bool edit_is_in_place(const struct edit *edit)
{
    return str_equal(escrow_buf_str(&edit->field), escrow_buf_str(&edit->target));
}

#endif
