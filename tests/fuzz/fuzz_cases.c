/* Any case of `escrow test` is a mistake, or gives valid JSON. */
#include <assert.h>

#include "cli/trial.h"
#include "json/scan.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static str valid(str text)
{
    struct scan scan;
    struct escrow_err err;
    scan_init(&scan, text);
    str span = scan_value(&scan);
    return scan_end(&scan, &err) == 0 ? span : STR_ABSENT;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct trial *trial;
    struct escrow_err err;
    if (!trial) {
        str source = STR("return { elastic = { urls = 'http://a' }, flows = { { name = 'a', id = "
                         "'key', kafka = { brokers = 'b', topics = 't' } } } }");
        trial = trial_open(conf_from_text("/escrow.lua", source, &err), NULL, NULL, &err);
    }
    str span = valid((str){(const char *)data, size});
    struct buf changes = {0};
    if (trial_is_case(span) && trial_run(trial, span, 1, &changes, &err) == 0)
        assert(valid(buf_str(&changes)).ptr);
    buf_free(&changes);
    return 0;
}
