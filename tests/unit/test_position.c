/* Which of two changes of one document is the newer. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/position.h"
#include "base/str.h"

enum winner {
    FIRST,
    NEITHER
};

/* clang-format off */
static const struct {
    const char *what;
    /* lane, epoch, ordinal, is_delete, offset, own version, field version, field before, routing */
    struct position first, second;
    int64_t top_of_second;
    enum winner winner;
} cases[] = {
    {"a later offset",               {0, 0, 0, false, 2,  50, -1, 0, 0}, {0, 0, 0, false, 1, 100, -1, 0, 0},   0, FIRST},
    {"a later change of a record",   {0, 0, 1, false, 1,  50, -1, 0, 0}, {0, 0, 0, true,  1,  50, -1, 0, 0},   0, FIRST},
    {"the same change",              {0, 0, 0, false, 1,  50, -1, 0, 0}, {0, 0, 0, false, 1,  50, -1, 0, 0},   0, NEITHER},
    {"a later time in another lane", {1, 0, 0, false, 1,  70, -1, 0, 0}, {0, 0, 0, false, 9,  50, -1, 0, 0},   0, FIRST},
    {"but below that lane's top",    {1, 0, 0, false, 1,  70, -1, 0, 0}, {0, 0, 0, false, 9,  50, -1, 0, 0}, 100, NEITHER},
    {"one time in two lanes",        {1, 0, 0, false, 1,  70, -1, 0, 0}, {0, 0, 0, false, 9,  70, -1, 0, 0},   0, NEITHER},
    {"another epoch goes by time",   {0, 1, 0, false, 1,  70, -1, 0, 0}, {0, 0, 0, false, 9,  50, -1, 0, 0},   0, FIRST},
    {"no record behind it",          {0, 0, 0, true, -1,  70, -1, 0, 0}, {0, 0, 0, false, 9,  50, -1, 0, 0},   0, NEITHER},
    {"a higher field, though early", {0, 0, 0, false, 1,  50,  8, 0, 0}, {0, 0, 0, false, 2,  60,  7, 0, 0},   0, FIRST},
    {"one field, a later offset",    {0, 0, 0, false, 2,  50,  7, 0, 0}, {0, 0, 0, false, 1,  60,  7, 0, 0},   0, FIRST},
    {"a field starts again",         {0, 0, 0, false, 3,  70,  1, 0, 0}, {0, 0, 0, true,  2,  60,  8, 0, 0},   0, FIRST},
    {"a higher field elsewhere",     {1, 0, 0, false, 1,  50,  8, 0, 0}, {0, 0, 0, false, 2,  60,  7, 0, 0},   0, FIRST},
    {"a write ties with a delete",   {1, 0, 0, false, 1,  50,  8, 0, 0}, {0, 0, 0, true,  2,  60,  8, 0, 0},   0, FIRST},
    {"a tombstone has no field",     {1, 0, 0, true,  1,  70, -1, 0, 0}, {0, 0, 0, false, 2,  60,  8, 0, 0},   0, FIRST},
    {"a tombstone after a rev 9",    {1, 0, 0, false, 1,  70,  8, 0, 0}, {0, 0, 0, true,  2,  60, -1, 9, 0},   0, NEITHER},
    {"another key's routing",        {0, 0, 0, true,  2,  70, -1, 0, 1}, {0, 0, 0, false, 1,  50, -1, 0, 3},   0, NEITHER},
};
/* clang-format on */

static void one_is_newer_or_neither(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (position_is_newer(&cases[i].first, &cases[i].second, cases[i].top_of_second) !=
                (cases[i].winner == FIRST) ||
            position_is_newer(&cases[i].second, &cases[i].first, 0))
            fail_msg("%s", cases[i].what);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(one_is_newer_or_neither)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
