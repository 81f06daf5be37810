/*
 * The input is a bulk answer. An item reads the same whatever stands before it. None is matched
 * twice, nor a failure to another ID's action.
 */
#include <assert.h>

#include "elastic/bulk.h"
#include "json/span.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool same(str one, str other)
{
    return !one.ptr == !other.ptr && str_equal(one, other);
}

static void check_alone(const struct bulk_item *item)
{
    struct bulk_answer answer = {0};
    struct buf text = {0};
    struct escrow_err err;
    buf_add(&text, STR("{\"items\":["));
    buf_add(&text, item->span);
    buf_add(&text, STR("]}"));
    int result = bulk_read(&answer, buf_str(&text), &err);
    assert(result == 0 && answer.count == 1);
    const struct bulk_item *alone = answer.items;
    assert(same(alone->op, item->op) && same(alone->index, item->index) &&
           same(alone->id, item->id) && same(alone->error, item->error));
    assert(alone->status == item->status && alone->seq_no == item->seq_no &&
           alone->primary_term == item->primary_term && alone->version == item->version);
    assert(alone->noop == item->noop && alone->replicas_failed == item->replicas_failed &&
           alone->diverted == item->diverted);
    bulk_answer_free(&answer);
    buf_free(&text);
}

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
    for (size_t i = 0; is_read && i < answer.count; i++)
        check_alone(&answer.items[i]);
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
