#include "map/decode.h"

#include <assert.h>

#include "base/err.h"
#include "base/mem.h"
#include "map/explode.h"
#include "map/key.h"
#include "map/wrapping.h"
#include "plugin/emitted.h"
#include "plugin/host.h"
#include "json/span.h"

struct decoder {
    struct instance unpacker, plugin; /* closed when there is none; `json` needs no plugin */
    char *unpacker_options, *plugin_options;
    const char *unpacker_type; /* of its failures: the option's name, as the config has it */
    struct key_reader keys;
    bool refuses_envelopes;
    struct emitted emitted;
    struct explode explode;
    struct doc *doc;
    bool first_is_loaded; /* `doc` has the first event's row, unedited */
    /* Of a record that gave no events. */
    const char *type;
    struct event failed_key;
    struct escrow_err err;
};

static int open_plugins(struct decoder *decoder, const struct conf *conf,
                        const struct conf_flow *flow, struct escrow_err *err)
{
    decoder->unpacker_options = settings_text(flow->avro);
    decoder->plugin_options = settings_text(flow->decoder);
    struct instance_plan unpacker = {conf, flow, "registry", PLUGIN_UNPACKER,
                                     .options = str_of(decoder->unpacker_options)};
    struct instance_plan plugin = {conf, flow, flow->format, PLUGIN_DECODER,
                                   .options = str_of(decoder->plugin_options)};
    if (flow->avro && instance_open(&decoder->unpacker, &unpacker, err) < 0)
        return -1;
    if (flow->format && strcmp(flow->format, "json") != 0)
        return instance_open(&decoder->plugin, &plugin, err) < 0 ? err_wrap(err, "format") : 0;
    return settings_check_names(plugin.options, NULL, NULL, err) < 0 ? err_wrap(err, "format: json")
                                                                     : 0;
}

struct decoder *decoder_open(const struct conf *conf, const struct conf_flow *flow,
                             struct escrow_err *err)
{
    struct decoder *decoder = mem_zalloc(1, sizeof *decoder);
    decoder->doc = doc_new();
    decoder->unpacker_type = flow->registry ? "registry" : "avro";
    key_reader_open(&decoder->keys, flow);
    decoder->refuses_envelopes =
        !flow->format_given && !flow->imports && (flow->kafka || flow->file);
    if (open_plugins(decoder, conf, flow, err) < 0 ||
        explode_open(&decoder->explode, flow, err) < 0)
        decoder_close(&decoder);
    return decoder;
}

void decoder_close(struct decoder **decoder_inout)
{
    struct decoder *decoder = *decoder_inout;
    if (!decoder)
        return;
    instance_close(&decoder->plugin);
    instance_close(&decoder->unpacker);
    free(decoder->plugin_options);
    free(decoder->unpacker_options);
    key_reader_close(&decoder->keys);
    emitted_free(&decoder->emitted);
    explode_close(&decoder->explode);
    doc_free(&decoder->doc);
    free(decoder);
    *decoder_inout = NULL;
}

bool decoder_has_plugin(const struct decoder *decoder)
{
    return decoder->unpacker.plugin || decoder->plugin.plugin;
}

bool decoder_is_in_order(const struct decoder *decoder)
{
    return instance_is_in_order(&decoder->unpacker) || instance_is_in_order(&decoder->plugin);
}

static int refuse(struct decoder *decoder, int verdict, const char *type, str key, bool json_key)
{
    decoder->type = type;
    decoder->failed_key = (struct event){.key = key, .json_key = json_key};
    return verdict;
}

static bool has_row(const struct escrow_event *event)
{
    return !event->is_delete || event->row.ptr;
}

static bool is_checked(const struct escrow_event *event)
{
    return event->row_checked && span_kind(event->row) == ESCROW_OBJECT;
}

/* One bad row fails the whole record. The last goes first, so that the first stays loaded. */
static inline int check_rows(struct decoder *decoder)
{
    for (size_t i = decoder->emitted.count; i-- > 0;) {
        const struct escrow_event *event = &decoder->emitted.events[i].event;
        if (!has_row(event) || is_checked(event))
            continue;
        if (doc_load(decoder->doc, event->row, &decoder->err) < 0) {
            wrapping_explain(&host_table, event->row, &decoder->err);
            return refuse(decoder, ESCROW_FAIL, "invalid_json",
                          decoder->emitted.count <= 2 ? event->key : STR_ABSENT, event->json_key);
        }
        decoder->first_is_loaded = i == 0;
    }
    return ESCROW_KEEP;
}

/* What is refused here has no ID: under a wrong one, another record could supersede it. */
static inline int check_unnamed_formats(struct decoder *decoder)
{
    const struct escrow_event *event = &decoder->emitted.events[0].event;
    if (decoder->refuses_envelopes && event->row.ptr &&
        wrapping_refuse(&host_table, str_without_bom(event->row),
                        "or format = \"json\" to index it as it is", &decoder->err) < 0)
        return refuse(decoder, ESCROW_FAIL, "format", STR_ABSENT, false);
    if (decoder->keys.must_be_text && !event->json_key &&
        key_check_text(event->key, &decoder->err) < 0)
        return refuse(decoder, ESCROW_FAIL, "key_format", STR_ABSENT, false);
    return ESCROW_KEEP;
}

static inline int read_json(struct decoder *decoder, str key, bool json_key, str value)
{
    emitted_borrow(&decoder->emitted,
                   &(struct escrow_event){
                       .is_delete = !value.ptr, .key = key, .json_key = json_key, .row = value});
    return ESCROW_KEEP;
}

static int read_by_plugin(struct decoder *decoder, const struct escrow_record *record)
{
    const struct instance *plugin = &decoder->plugin;
    struct emitted *emitted = &decoder->emitted;
    struct escrow_decoded *decoded = emitted_begin(emitted, record);
    int verdict = plugin->plugin->decode(plugin->self, record, decoded, &decoder->err);
    if (verdict == ESCROW_KEEP)
        verdict = emitted_end(emitted, DECODER_MAX_EVENTS, &decoder->err);
    if (verdict == ESCROW_KEEP)
        return verdict;
    return refuse(decoder, verdict, decoded->type ? decoded->type : plugin->plugin->name,
                  decoded->count ? decoded->events[0].key : STR_ABSENT,
                  decoded->events[0].json_key);
}

static int read_by_plugins(struct decoder *decoder, struct escrow_record record)
{
    const struct instance *unpacker = &decoder->unpacker;
    int verdict = ESCROW_KEEP;
    if (decoder->keys.format && key_read(&decoder->keys, &record, &decoder->err) < 0)
        return refuse(decoder, ESCROW_FAIL, "key_format", STR_ABSENT, false);
    str key = record.key;
    if (!decoder->keys.is_packed)
        record.key = STR_ABSENT;
    if (unpacker->plugin)
        verdict = unpacker->plugin->unpack(unpacker->self, &record, &decoder->err);
    if (!decoder->keys.is_packed)
        record.key = key;
    if (verdict != ESCROW_KEEP)
        return refuse(decoder, verdict, decoder->unpacker_type,
                      record.json_key ? record.key : STR_ABSENT, true);
    if (decoder->keys.must_be_packed && key.ptr && !record.json_key)
        return refuse(decoder,
                      err_set(&decoder->err, "the key does not start with a schema's ID, as "
                                             "key_format = \"registry\" says"),
                      "key_format", STR_ABSENT, false);
    return decoder->plugin.plugin ? read_by_plugin(decoder, &record)
                                  : read_json(decoder, record.key, record.json_key, record.value);
}

static int read_excerpt(struct decoder *decoder, const struct record *record)
{
    struct excerpt excerpt = excerpt_of(record);
    decoder->emitted.writes = excerpt.writes_before;
    emitted_borrow(&decoder->emitted, &(struct escrow_event){.is_delete = excerpt.is_delete,
                                                             .json_key = excerpt.json_key,
                                                             .key = excerpt.key,
                                                             .row = record->value,
                                                             .unchanged = excerpt.unchanged});
    return check_rows(decoder);
}

int decoder_read(struct decoder *decoder, const struct record *record, size_t *count_out,
                 struct failure *failure)
{
    emitted_clear(&decoder->emitted);
    decoder->first_is_loaded = false;
    decoder->err.text[0] = '\0';
    if (record->flags & RECORD_TOO_LONG) {
        failure_set(failure, FAILURE_TOO_LARGE, "line_too_long",
                    "the line is over 100 MiB, and only its start is kept; split it in the file, "
                    "and drop this");
        *count_out = 0;
        return refuse(decoder, ESCROW_FAIL, NULL, STR_ABSENT, false);
    }
    if (record->flags & RECORD_EXCERPT && read_excerpt(decoder, record) == ESCROW_KEEP) {
        *count_out = 1;
        return ESCROW_KEEP;
    }
    int verdict =
        decoder_has_plugin(decoder) || decoder->keys.format
            ? read_by_plugins(decoder, host_record(record))
            : read_json(decoder, record->key, record->flags & RECORD_JSON_KEY, record->value);
    if (verdict == ESCROW_KEEP && decoder->explode.wanted)
        verdict = refuse(
            decoder,
            explode_events(&decoder->explode, &decoder->emitted, DECODER_MAX_EVENTS, &decoder->err),
            "explode", STR_ABSENT, false);
    if (verdict == ESCROW_KEEP)
        verdict = check_rows(decoder);
    if (verdict == ESCROW_KEEP)
        verdict = check_unnamed_formats(decoder);
    *count_out = verdict == ESCROW_KEEP ? decoder->emitted.count : 0;
    if (verdict == ESCROW_KEEP)
        return verdict;
    failure_set(failure, FAILURE_DECODE, decoder->type, "%s",
                decoder->err.text[0] ? decoder->err.text : "the decoder did not say why");
    return verdict == ESCROW_DROP || verdict == ESCROW_WAIT ? verdict : ESCROW_FAIL;
}

void decoder_event(struct decoder *decoder, size_t ordinal, struct event *event_out)
{
    assert(ordinal < decoder->emitted.count);
    const struct emitted_event *found = &decoder->emitted.events[ordinal];
    const struct escrow_event *event = &found->event;
    if (has_row(event) && is_checked(event))
        doc_adopt(decoder->doc, event->row);
    else if (has_row(event) && (ordinal || !decoder->first_is_loaded))
        doc_load(decoder->doc, event->row, &decoder->err); /* it has passed check_rows() */
    decoder->first_is_loaded = false;
    *event_out = (struct event){
        .is_delete = event->is_delete,
        .key = event->key,
        .json_key = event->json_key,
        .doc = has_row(event) ? decoder->doc : NULL,
        .unchanged = event->unchanged,
        .writes_before = found->writes_before,
    };
}

str decoder_row(const struct decoder *decoder, size_t ordinal)
{
    return decoder->emitted.events[ordinal].event.row;
}

struct event decoder_failed_key(const struct decoder *decoder)
{
    return decoder->failed_key;
}

str decoder_table(const struct decoder *decoder)
{
    return decoder->emitted.decoded.table;
}
