/* Numbers with Java's types, which JSON does not have but scripts tell apart. */
#ifndef COMMON_NUMBER_H
#define COMMON_NUMBER_H

#include "common/filter.h"

struct number {
    enum number_type {
        NUMBER_INT,
        NUMBER_LONG,
        NUMBER_FLOAT,
        NUMBER_DOUBLE
    } type;
    int64_t whole;
    double real;
};

/* Integer.parseInt() and its like, of a terminated text. */
bool number_parse(str text, enum number_type type, struct number *number_out);
/* JSON has no NaN or Infinity, so like the cluster it writes strings. */
void number_add(struct number number, struct escrow_buf *out);
int number_set(struct escrow_change *change, str path, struct number number,
               struct escrow_buf *scratch, struct escrow_err *err);

#endif
