/*
 * A file that filters read, such as a database or a table. All instances of a plugin share one
 * loaded copy, which nobody changes. A thread loads the file again when it has changed; a version
 * that cannot be loaded is logged, and the last good one stays.
 */
#ifndef COMMON_DATA_H
#define COMMON_DATA_H

#include "common/filter.h"

struct data_format {
    /* The file's content, or NULL. Any thread. `settings` is what data_open() was given. */
    void *(*load)(const char *path, str settings, struct escrow_err *err);
    void (*free)(void *content);
};

/* One instance's view of the file. Zero it first, and close it after a failure too. */
struct data {
    void *content; /* NULL until there is a good version */
    struct data_file *file;
    struct data_version *version;
};

/* Adds to a list of paths. `dir` is used unless `name` is absolute. */
void data_add_path(struct escrow_buf *paths, str dir, str name);
/*
 * Uses the first that exists of `paths`. Gives 0; 1, with
 * `err` filled, when none exists yet; or -1.
 */
int data_open(struct data *data, const struct data_format *format, str paths, str settings,
              struct escrow_err *err);
/* The same for one terminated path, which must exist. */
int data_open_file(struct data *data, const struct data_format *format, str path, str settings,
                   struct escrow_err *err);
/* Moves to the newest version; true if that is another. It never waits for a load. */
bool data_refresh(struct data *data);
void data_close(struct data *data);

/* For load(): a file of UTF-8, without its byte order mark. Free `text` after a failure too. */
int data_read_text(const char *path, struct escrow_buf *text, struct escrow_err *err);

#endif
