/* Floating-point numbers as text. real.c needs nothing else, so plugins are linked with it. */
#ifndef BASE_REAL_H
#define BASE_REAL_H

#include <stdbool.h>
#include <stddef.h>

enum {
    REAL_BYTES = 32
};

enum real_style {
    REAL_PLAIN,    /* as printf's %g: 3, 0.25, 1e+20 */
    REAL_FRACTION, /* the same, but never like an integer: 3.0 */
    REAL_JAVA,     /* as Double.toString(): 3.0, 1.0E20 */
};

/*
 * Writes the fewest digits that read back as `value`, or with `single` as the same float, and gives
 * the length. What is not finite is NaN, Infinity or -Infinity.
 */
size_t real_text(double value, bool single, enum real_style style, char text_out[REAL_BYTES]);
/* Rounds to `count` digits, at most 17, and drops the zeros at the end. Gives the power of ten. */
int real_digits(double value, int count, char digits_out[REAL_BYTES]);

#endif
