/* The input is a bulk answer. No item is matched twice, nor a failure to another ID's action. */
#include <assert.h>

#include "elastic/bulk.h"
#include "json/span.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bulk_answer answer = {0};
    struct escrow_err err;
    struct bulk_pair pairs[] = {
        {STR("i"), STR("a"), NULL},
        {STR("i"), STR("b"), NULL},
        {STR("j"), STR("a"), NULL},
        {STR("i"), STR_ABSENT, NULL},
    };
    bool is_read = bulk_read(&answer, (str){(const char *)data, size}, &err) == 0;
    for (size_t count = 1; is_read && count <= COUNT_OF(pairs); count++) {
        bulk_match(&answer, pairs, count);
        for (size_t i = 0; i < count; i++) {
            const struct bulk_item *item = pairs[i].item;
            if (!item)
                continue;
            assert(item->status >= 100 && item->status <= 599);
            assert(count == 1 || !item->error.ptr || span_name_is(item->id, pairs[i].id));
            for (size_t j = 0; j < i; j++)
                assert(pairs[j].item != item);
        }
    }
    bulk_answer_free(&answer);
    return 0;
}
