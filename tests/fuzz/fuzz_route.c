/* A URL, a line break, and a JSON answer. Any URL has a route, and what is trimmed stays JSON. */
#include <assert.h>

#include "proxy/route.h"
#include "proxy/trim.h"
#include "json/doc.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    str answer = {(const char *)data, size}, url = str_cut(&answer, '\n');
    struct route route = {0}, again = {0};
    struct buf out = {0};
    struct doc *doc = doc_new();
    struct escrow_err err;
    struct trim trim;
    route_read(&route, size % 4 ? "POST" : "DELETE", url);
    if (route.kind == ROUTE_BULK || route.kind == ROUTE_SINGLE) {
        route_write(&route, NULL, &out);
        route_read(&again, size % 4 ? "POST" : "DELETE", buf_str(&out));
        assert(again.kind == route.kind && str_equal(again.item.id, route.item.id));
    }
    out.len = 0;
    if (trim_parse(&trim, route.filter_path) && doc_load(doc, answer, &err) == 0) {
        trim_apply(&trim, str_without_bom(answer), &out);
        assert(doc_load(doc, buf_str(&out), &err) == 0);
    }
    doc_free(&doc);
    buf_free(&out);
    route_free(&route);
    route_free(&again);
    return 0;
}
