/* "Did you mean ...?" */
#include "conf/conf.h"

enum {
    LONGEST = 63
};

/* Levenshtein's distance between the names' first LONGEST bytes. */
static size_t distance(const char *a, const char *b)
{
    size_t row[LONGEST + 1];
    size_t b_len = strnlen(b, LONGEST);
    for (size_t j = 0; j <= b_len; j++)
        row[j] = j;
    for (size_t i = 0; a[i] && i < LONGEST; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b_len; j++) {
            size_t best = diagonal + (a[i] != b[j - 1]);
            size_t side = (row[j] < row[j - 1] ? row[j] : row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = side < best ? side : best;
        }
    }
    return row[b_len];
}

const char *conf_nearest(const char *typed, const char *const *names, size_t count)
{
    const char *nearest = NULL;
    for (size_t i = 0; i < count; i++)
        if (!nearest || distance(typed, names[i]) < distance(typed, nearest))
            nearest = names[i];
    return nearest;
}
