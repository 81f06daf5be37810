#include "plugin/chain.h"

#include "base/err.h"
#include "base/mem.h"
#include "plugin/filters.h"
#include "plugin/host.h"
#include "json/span.h"

struct chain {
    struct instance unpacker, decoder; /* closed when there is none; `json` needs no plugin */
    char *unpacker_options, *decoder_options;
    struct doc *docs[CHAIN_MAX_EVENTS];
    struct filters filters;
};

static int open_decoding(struct chain *chain, const struct conf *conf, const struct conf_flow *flow,
                         struct escrow_err *err)
{
    chain->unpacker_options = settings_text(flow->avro);
    chain->decoder_options = settings_text(flow->decoder);
    struct instance_plan unpacker = {conf, flow, "avro", PLUGIN_UNPACKER,
                                     .options = str_of(chain->unpacker_options)};
    struct instance_plan decoder = {conf, flow, flow->format, PLUGIN_DECODER,
                                    .options = str_of(chain->decoder_options)};
    if (flow->avro && instance_open(&chain->unpacker, &unpacker, err) < 0)
        return -1;
    if (flow->format && strcmp(flow->format, "json") != 0)
        return instance_open(&chain->decoder, &decoder, err) < 0 ? err_wrap(err, "format") : 0;
    return settings_check_names(decoder.options, NULL, NULL, err) < 0
               ? err_wrap(err, "format: json")
               : 0;
}

struct chain *chain_open(const struct conf *conf, const struct conf_flow *flow,
                         struct escrow_err *err)
{
    struct chain *chain = mem_zalloc(1, sizeof *chain);
    for (size_t i = 0; i < CHAIN_MAX_EVENTS; i++)
        chain->docs[i] = doc_new();
    if (open_decoding(chain, conf, flow, err) < 0 ||
        filters_open(&chain->filters, conf, flow, err) < 0)
        chain_close(&chain);
    return chain;
}

void chain_close(struct chain **chain)
{
    if (!*chain)
        return;
    filters_close(&(*chain)->filters);
    instance_close(&(*chain)->decoder);
    instance_close(&(*chain)->unpacker);
    free((*chain)->decoder_options);
    free((*chain)->unpacker_options);
    for (size_t i = 0; i < CHAIN_MAX_EVENTS; i++)
        doc_free(&(*chain)->docs[i]);
    free(*chain);
    *chain = NULL;
}

/* A decoding that did not end in events. `key` may be absent. */
struct refusal {
    int verdict;
    const char *type;
    str key;
    bool json_key;
    struct escrow_err err;
};

static bool refuse(struct refusal *refusal, int verdict, const char *type, str key, bool json_key)
{
    refusal->verdict = verdict;
    refusal->type = type;
    refusal->key = key;
    refusal->json_key = json_key;
    return false;
}

static inline bool take_event(const struct escrow_event *found, struct doc *doc,
                              struct chain_event *event_out, struct refusal *refusal)
{
    if (found->is_delete && !found->row.ptr)
        doc = NULL;
    else if (found->row_checked && span_kind(found->row) == ESCROW_OBJECT)
        doc_adopt(doc, found->row);
    else if (doc_load(doc, found->row, &refusal->err) < 0)
        return refuse(refusal, ESCROW_FAIL, "invalid_json", found->key, found->json_key);
    *event_out =
        (struct chain_event){found->is_delete, found->key, found->json_key, doc, found->unchanged};
    return true;
}

/* The number of events, or 0 after filling `refusal`. */
static inline size_t decode_json(struct chain *chain, str key, bool json_key, str value,
                                 struct chain_event *events_out, struct refusal *refusal)
{
    struct escrow_event event = {
        .is_delete = !value.ptr, .key = key, .json_key = json_key, .row = value};
    return take_event(&event, chain->docs[0], events_out, refusal);
}

static size_t decode_by_plugins(struct chain *chain, struct escrow_record record,
                                struct chain_event *events_out, struct refusal *refusal)
{
    const struct instance *unpacker = &chain->unpacker, *decoder = &chain->decoder;
    int verdict = ESCROW_KEEP;
    refusal->err.text[0] = '\0';
    if (unpacker->plugin)
        verdict = unpacker->plugin->unpack(unpacker->self, &record, &refusal->err);
    if (verdict != ESCROW_KEEP)
        return refuse(refusal, verdict, unpacker->plugin->name,
                      record.json_key ? record.key : STR_ABSENT, true);
    if (!decoder->plugin)
        return decode_json(chain, record.key, record.json_key, record.value, events_out, refusal);

    struct escrow_decoded decoded = {0};
    verdict = decoder->plugin->decode(decoder->self, &record, &decoded, &refusal->err);
    if (verdict == ESCROW_KEEP && (decoded.count < 1 || decoded.count > CHAIN_MAX_EVENTS))
        verdict = err_set(&refusal->err, "the decoder kept the record, but gave %zu events",
                          decoded.count);
    if (verdict != ESCROW_KEEP)
        return refuse(refusal, verdict, decoded.type ? decoded.type : decoder->plugin->name,
                      decoded.count ? decoded.events[0].key : STR_ABSENT,
                      decoded.events[0].json_key);
    for (size_t i = 0; i < decoded.count; i++)
        if (!take_event(&decoded.events[i], chain->docs[i], &events_out[i], refusal))
            return 0;
    return decoded.count;
}

enum chain_verdict chain_decode(struct chain *chain, const struct record *record,
                                struct chain_event events_out[CHAIN_MAX_EVENTS], size_t *count_out,
                                struct failure *failure)
{
    struct refusal refusal;
    *count_out = chain->unpacker.plugin || chain->decoder.plugin
                     ? decode_by_plugins(chain, host_record(record), events_out, &refusal)
                     : decode_json(chain, record->key, record->flags & RECORD_JSON_KEY,
                                   record->value, events_out, &refusal);
    if (*count_out)
        return CHAIN_KEEP;
    failure_set(failure, FAILURE_DECODE, refusal.type, "%s",
                refusal.err.text[0] ? refusal.err.text : "the decoder did not say why");
    if (refusal.verdict == ESCROW_DROP || refusal.verdict == ESCROW_WAIT)
        return refusal.verdict == ESCROW_DROP ? CHAIN_DROP : CHAIN_WAIT;
    events_out[0] = (struct chain_event){.key = refusal.key, .json_key = refusal.json_key};
    *count_out = refusal.key.ptr != NULL;
    return CHAIN_FAIL;
}

enum chain_verdict chain_filter(struct chain *chain, const struct record *record,
                                const struct chain_event *event, struct failure *failure)
{
    if (!chain_has_filters(chain) || event->is_delete)
        return CHAIN_KEEP;
    struct escrow_record seen = host_record(record);
    return filters_apply(&chain->filters, &seen, event, failure);
}

bool chain_has_filters(const struct chain *chain)
{
    return chain->filters.steps.count > 0;
}

json_t *chain_counters(const struct chain *chain)
{
    return filters_counters(&chain->filters);
}
