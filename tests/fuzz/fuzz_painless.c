/* Any text, as a script and as a condition: it is refused or it runs, and the document stays JSON.
 */
#include <assert.h>

#include "painless/painless.h"
#include "json/doc.h"
#include "json/scan.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char before[] =
    "{\"i\":5, \"l\":5000000000, \"d\":1.50, \"s\":\"abc\", \"u\":\"\\u00e9\\ud83d\\ude00z\", "
    "\"n\":null, \"b\":true, \"a\":[1, 2, 3], \"m\":{\"x\":1,\"y\":\"z\",\"x\":[2]}, "
    "\"w\":{\"big\":123456789012345678901}}";

static str ingest(void *self, str name)
{
    (void)self;
    return str_is(name, "_value") ? STR("{\"a\":[1]}") : STR_ABSENT;
}

static void reads_clock(void *self)
{
    (void)self;
}

static void try_as(enum painless_use use, str source)
{
    static const struct painless_host host = {
        .ingest = ingest, .reads_clock = reads_clock, .max_steps = 100000};
    struct escrow_err err;
    struct painless *program = painless_new(source, STR("{\"p\":[1],\"q\":2}"), use, &host, &err);
    struct doc *doc = doc_new();
    doc_adopt(doc, str_of(before));
    /* The second run meets what the first has left. */
    for (int i = 0; program && i < 2; i++) {
        painless_run(program, &(struct painless_subject){.root = doc_root(doc)}, &err);
        struct scan scan;
        scan_init(&scan, doc_text(doc));
        scan_value(&scan);
        assert(scan_end(&scan, &err) == 0 || strstr(err.text, "nested"));
        assert(use == PAINLESS_SCRIPT || !doc_edited(doc));
    }
    doc_free(&doc);
    painless_free(&program);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    try_as(PAINLESS_SCRIPT, (str){(const char *)data, size});
    try_as(PAINLESS_CONDITION, (str){(const char *)data, size});
    return 0;
}
