/* Any answer gives a failure whose texts are UTF-8. */
#include <assert.h>

#include "elastic/classify.h"
#include "json/span.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct failure failure = {0};
    classify_request(&failure, 400, (str){(const char *)data, size});
    assert(failure.type && failure.reason && span_is_utf8(str_of(failure.reason)));
    assert(!failure.field || span_is_utf8(str_of(failure.field)));
    classify_is_shared(&failure);
    failure_clear(&failure);
    return 0;
}
