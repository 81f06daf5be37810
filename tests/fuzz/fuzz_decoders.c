/* Each line is a record, KEY<TAB>VALUE, for every decoder. What they give must be valid JSON. */
#include <assert.h>

#include "map/decode.h"
#include "json/scan.h"

static const char config[] =
    "local flows = {}\n"
    "for i, decoder in ipairs {\n"
    "  { 'debezium' }, { 'maxwell' }, { 'wal2json' },\n"
    "  { 'debezium', { types = { id = 'date', v = 'decimal(2)' }, placeholder = 'p' } },\n"
    "  { 'maxwell', { table = 's.t', key = 'id' } },\n"
    "  { 'wal2json', { table = 's.t', key = 'id', columns = { 'id', 'v' } } },\n"
    "  { 'connect' }, { 'connect', { types = { v = 'geometry', id = 'json' } } },\n"
    "  { 'canal', { timezone = 'UTC' } }, { 'canal', { key = 'id', types = { v = 'point' } } },\n"
    "  { 'maxwell', { types = { v = 'timestamp' } } }, { nil }, { nil, nil, 'json' }, { 'connect', "
    "nil, 'uuid' },\n"
    "} do\n"
    "  flows[i] = { name = 'f' .. i, index = 'i' .. i, format = decoder[1], decoder = decoder[2],\n"
    "               id = 'key', key_format = decoder[3],\n"
    "               kafka = { brokers = '127.0.0.1:1', topics = { 't' } } }\n"
    "end\n"
    "return { elastic = { urls = { 'http://127.0.0.1:1' } }, flows = flows,\n"
    "         plugin_dirs = { '../../plugins' } }\n";

static struct conf *conf;
static struct decoder *decoders[14];

static void assert_json(str text)
{
    struct scan scan;
    struct escrow_err err;
    scan_init(&scan, text);
    scan_value(&scan);
    int status = scan_end(&scan, &err);
    assert(status == 0 || !text.ptr);
}

static void decode(struct decoder *decoder, const struct record *record)
{
    struct failure failure = {0};
    size_t count = 0;
    int verdict = decoder_read(decoder, record, &count, &failure);
    if (verdict == ESCROW_FAIL && decoder_failed_key(decoder).json_key)
        assert_json(decoder_failed_key(decoder).key);
    for (size_t i = 0; i < count; i++) {
        struct event event;
        decoder_event(decoder, i, &event);
        if (event.json_key)
            assert_json(event.key);
        if (event.doc) {
            assert_json(doc_text(event.doc));
            assert_json(event.unchanged);
        }
    }
    failure_clear(&failure);
}

int LLVMFuzzerInitialize(int *argc, char ***argv);

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    struct escrow_err err;
    conf = conf_from_text((*argv)[0], str_of(config), &err);
    for (size_t i = 0; i < COUNT_OF(decoders); i++)
        if (!conf || !(decoders[i] = decoder_open(conf, &conf->flows[i], &err))) {
            fprintf(stderr, "%s\n", err.text);
            abort();
        }
    return 0;
}

/* Takes what comes before `separator`, or all. */
static str take_until(str *text, char separator)
{
    const char *end = memchr(text->ptr, separator, text->len);
    str taken = {text->ptr, end ? (size_t)(end - text->ptr) : text->len};
    *text = str_after(*text, taken.len + (end != NULL));
    return taken;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct record record = {.topic = STR("t")};
    for (str rest = {(const char *)data, size}; rest.len; record.offset++) {
        str value = take_until(&rest, '\n'), key = take_until(&value, '\t');
        record.key = key.len ? key : STR_ABSENT;
        record.value = value.len ? value : STR_ABSENT;
        for (size_t i = 0; i < COUNT_OF(decoders); i++)
            decode(decoders[i], &record);
    }
    return 0;
}
