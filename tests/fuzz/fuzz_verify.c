/* Each input is tried as a list of IDs, as a search's answer, and as two documents. */
#include <assert.h>

#include "elastic/route.h"
#include "elastic/search.h"
#include "verify/ids.h"
#include "verify/suspect/content.h"
#include "json/span.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct escrow_err err;

static int take_hit(void *arg, const struct hit *hit, size_t tag)
{
    (void)arg, (void)tag;
    assert(route_shard(&(struct route){5, 640}, hit->routing.ptr ? hit->routing : hit->id) < 5);
    return 0;
}

static void as_ids(str input)
{
    struct ids ids = {0};
    buf_add(&ids.text, input);
    ids_parse(&ids, &err);
    for (size_t i = 0; i < ids.count; i++)
        assert(ids.items[i].len && span_is_utf8(ids.items[i]) && ids_has(&ids, ids.items[i]));
    ids_free(&ids);
}

static void as_answer(str input)
{
    struct page page;
    search_refusal(&(struct http_answer){.status = 500, .body = input}, &err);
    if (search_parse_page(input, &page, &err) < 0)
        return;
    search_each_hit(page.hits, take_hit, NULL, 0, true);
    struct buckets buckets;
    buckets_start(&buckets, &page);
    for (struct bucket bucket; buckets_next(&buckets, &bucket);)
        assert(bucket.count >= 0);
}

static void as_documents(str input)
{
    struct scan scan;
    scan_init(&scan, input);
    str a = scan_value(&scan), b = scan_value(&scan);
    if (span_kind(a) != ESCROW_OBJECT || span_kind(b) != ESCROW_OBJECT)
        return;
    struct conf_strings ignored = {(char *[]){"a.b"}, 1};
    json_t *fields = json_array();
    assert(!content_differs(a, a, &ignored, NULL, fields));
    assert(content_differs(a, b, &ignored, NULL, fields) ==
           !hash_equal(content_digest(a, &ignored), content_digest(b, &ignored)));
    json_decref(fields);
    struct buf merged = {0};
    content_merge(a, STR("[\"a\"]"), b, &merged);
    scan_init(&scan, buf_str(&merged));
    scan_value(&scan);
    assert(scan_end(&scan, &err) == 0);
    buf_free(&merged);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    str input = {(const char *)data, size};
    route_hash(input);
    as_ids(input);
    as_answer(input);
    as_documents(input);
    return 0;
}
