/* Any bytes, as each thing that an import reads: the readers end, and what they write is JSON. */
#include <assert.h>

#include "companion/event.h"
#include "companion/letter.h"
#include "companion/recorded.h"
#include "json/scan.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void assert_json(str text)
{
    struct scan scan;
    struct escrow_err err;
    scan_init(&scan, text);
    scan_value(&scan);
    int result = scan_end(&scan, &err);
    assert(result == 0);
}

static void try_letter(const struct segment_letter *entry)
{
    struct letter letter = {0};
    struct exchange exchange;
    struct escrow_err err;
    if (letter_read(&letter, entry, "logs", &exchange, &err) == 0) {
        assert_json(buf_str(&letter.event));
        assert_json(exchange.answer);
    }
    letter_free(&letter);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    str bytes = {(const char *)data, size};
    struct escrow_err err;
    struct segment segment = {.bytes = bytes};
    struct segment_letter entry;
    for (int found; size && (found = segment_next(&segment, &entry, &err));)
        if (found > 0)
            try_letter(&entry);
    buf_free(&segment.entry);

    /* A checksum keeps most inputs from the inside of an entry, so that is tried apart. */
    str time = STR("2027-01-02T03:04:05Z");
    try_letter(&(struct segment_letter){0, time, bytes, STR("")});
    try_letter(&(struct segment_letter){0, time,
                                        STR("\xa1\x64"
                                            "DATA\xa0"),
                                        bytes});

    struct recorded recorded = {.rest = bytes};
    struct exchange exchange;
    for (size_t left = size; recorded_next(&recorded, &exchange, &err); left = recorded.rest.len)
        assert(recorded.rest.len < left);
    recorded_free(&recorded);
    return 0;
}
