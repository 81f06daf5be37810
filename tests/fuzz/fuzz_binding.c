/* A document that a rule reads whole and writes back is the same, digit for digit. */
#include <assert.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/buf.h"
#include "rules/rules.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct rules *open_rules(void)
{
    struct escrow_err err;
    char path[32];
    int file = memfd_create("rules", 0);
    dprintf(file, "rule('r', function(f) f.doc:replace(f.doc:get()) return resend() end)");
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    struct rules *rules = rules_open(path, &err);
    close(file);
    return rules;
}

static void add_without_spaces(struct buf *out, str text)
{
    for (size_t i = 0; i < text.len; i++)
        if (!strchr(" \t\r\n", text.ptr[i]))
            buf_add_char(out, text.ptr[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct rules *rules = open_rules();
    struct doc *doc = doc_new();
    str body = {(const char *)data, size};
    struct rules_decision decision;
    rules_decide(rules, &(struct rules_case){&(struct failure){0}, .body = body, .doc = doc},
                 &decision);
    /* A table cannot hold a name twice. */
    json_t *tree =
        json_loadb(body.ptr, size, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, NULL);
    if (json_is_object(tree) && !(decision.broken && strstr(decision.why, "deep"))) {
        struct buf before = {0}, after = {0};
        add_without_spaces(&before, body);
        add_without_spaces(&after, decision.body);
        assert(str_equal(buf_str(&before), buf_str(&after)));
        buf_free(&before);
        buf_free(&after);
    }
    json_decref(tree);
    doc_free(&doc);
    rules_close(&rules);
    return 0;
}
