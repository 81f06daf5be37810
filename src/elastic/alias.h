/* An alias that stands for one index, as a rebuild moves it. Calls block. */
#ifndef ELASTIC_ALIAS_H
#define ELASTIC_ALIAS_H

#include "elastic/search.h"

/* The one index that `name` is or stands for, which the caller frees. */
char *alias_resolve(struct search *search, const char *name, struct escrow_err *err);
/* Turns the index `name` into an alias of `copy`, a clone of it. Writes are refused meanwhile. */
int alias_replace_index(struct search *search, const char *name, const char *copy,
                        struct escrow_err *err);
/* Moves every alias of `from` in one step, with its filter and routing. */
int alias_move_all(struct search *search, const char *from, const char *to, struct escrow_err *err);
/* Refreshes the index, and gives how many documents it has; or -1. */
int64_t alias_count(struct search *search, const char *index, struct escrow_err *err);

#endif
