/* It is a symbolic link to the number, since one call makes that whole. */
#include "source/sql/approval.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/err.h"
#include "base/mem.h"

#define PATH "%s.approved"

int approval_give(const char *journal, uint64_t deletes, struct escrow_err *err)
{
    char *path = mem_printf(PATH, journal), *number = mem_printf("%" PRIu64, deletes);
    unlink(path);
    int result = symlink(number, path) < 0
                     ? err_set(err, "cannot make %s: %m; has the flow run on this ledger?", path)
                     : 0;
    free(path);
    free(number);
    return result;
}

static uint64_t read_approval(const char *journal, bool removes)
{
    char *path = mem_printf(PATH, journal), number[24] = "";
    if (readlink(path, number, sizeof number - 1) > 0 && removes)
        unlink(path);
    free(path);
    return strtoull(number, NULL, 10);
}

bool approval_stands(const char *journal)
{
    return read_approval(journal, false);
}

uint64_t approval_take(const char *journal)
{
    return read_approval(journal, true);
}
