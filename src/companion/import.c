#include "companion/import.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/pack.h"
#include "companion/companion.h"
#include "daemon/control.h"

/* The daemon records a chunk in one turn of its loop. */
enum {
    CHUNK_BYTES = 1 << 20,
    FRAME_BYTES = 2 << 20,
    MOST_COMPLAINTS = 100
};

struct import {
    const struct conf *conf;
    struct buf gathered;
    struct engine *engine; /* the command's own, when no daemon runs */
    struct scribe *scribe;
    struct import_totals totals;
};

#define TEXTS_OF(exchange)                                                                         \
    {&(exchange).origin.source,  &(exchange).request,          &(exchange).answer,                 \
     &(exchange).defaults.index, &(exchange).defaults.routing, &(exchange).defaults.pipeline}

static void pack_exchange(struct buf *out, struct exchange exchange)
{
    str *texts[] = TEXTS_OF(exchange);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        pack_str(out, *texts[i]);
    pack_u64(out, (uint64_t)exchange.origin.offset);
    pack_u64(out, (uint64_t)exchange.origin.time_ms);
    pack_u32(out, exchange.defaults.require_alias);
}

static void unpack_exchange(struct unpack *in, struct exchange *exchange)
{
    str *texts[] = TEXTS_OF(*exchange);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = unpack_str(in);
    exchange->origin.offset = (int64_t)unpack_u64(in);
    exchange->origin.time_ms = (int64_t)unpack_u64(in);
    exchange->defaults.require_alias = unpack_u32(in);
}

/*
 * An exchange leaves a drop under its hash, so that a second import neither holds nor counts it
 * again. One that has a time is known also when its file has moved. 1 recorded, 0 known, -1
 * neither.
 */
static int record_once(struct ledger *ledger, struct scribe *scribe,
                       const struct exchange *exchange, str packed, struct outcome_counts *totals,
                       struct escrow_err *err)
{
    char id[33];
    size_t source_bytes = sizeof(uint32_t) + exchange->origin.source.len;
    struct hash hash = hash_of(str_after(packed, exchange->origin.time_ms ? source_bytes : 0), 0);
    snprintf(id, sizeof id, "%016" PRIx64 "%016" PRIx64, hash.hi, hash.lo);
    struct ledger_entry known, mark = {.index = ledger_name(ledger, STR("(imported)")),
                                       .seq_no = -1,
                                       .time_ms = clock_now_ms(),
                                       .id = str_of(id),
                                       .reason = STR("an exchange that has been imported")};
    mark.key = ledger_key(mark.index, mark.id);
    int found = ledger_find_drop(ledger, mark.key, &known, err);
    if (found)
        return found > 0 ? 0 : -1;
    if (exchange_record(scribe, exchange, totals, err) < 0)
        return -1;
    ledger_drop(ledger, &mark);
    return 1;
}

json_t *import_take(struct ledger *ledger, struct scribe *scribe, str gathered,
                    struct escrow_err *err)
{
    struct outcome_counts totals = {0};
    struct escrow_err why;
    json_int_t count = 0, repeated = 0;
    json_t *refused = json_array();
    for (struct unpack in = {.rest = gathered}; in.rest.len;) {
        struct exchange exchange = {0};
        str packed = in.rest;
        unpack_exchange(&in, &exchange);
        packed.len -= in.rest.len;
        if (in.broken) {
            json_decref(refused);
            err_format(err,
                       "the daemon cannot read this import; is it the same version of escrow?");
            return NULL;
        }
        int result = record_once(ledger, scribe, &exchange, packed, &totals, &why);
        count += result > 0;
        repeated += result == 0;
        if (result < 0)
            json_array_append_new(refused,
                                  json_pack("[o, I, o]", failure_json_text(exchange.origin.source),
                                            (json_int_t)exchange.origin.offset,
                                            failure_json_text(str_of(why.text))));
    }
    json_t *answer =
        json_pack("{s:I, s:I, s:o}", "exchanges", count, "repeated", repeated, "refused", refused);
    json_object_update_new(answer, outcome_counts_to_json(&totals));
    return answer;
}

struct import *import_open(const struct conf *conf)
{
    struct import *import = mem_zalloc(1, sizeof *import);
    import->conf = conf;
    return import;
}

void import_complain(struct import *import, const struct exchange_origin *origin, const char *why)
{
    if (import->totals.unreadable++ < MOST_COMPLAINTS)
        log_error("%.*s:%" PRId64 ": %s", STR_ARG(origin->source), origin->offset, why);
}

/* The engine is never turned, so nothing is sent. Its watch flows hear of the outcomes. */
static json_t *record_here(struct import *import, struct escrow_err *err)
{
    if (!import->engine) {
        if (!(import->engine = engine_open(import->conf, ENGINE_REPLAY, NULL, err)))
            return NULL;
        import->scribe = scribe_open(engine_ledger(import->engine), engine_rules(import->engine));
        companion_listen(import->engine, import->conf, import->scribe);
    }
    json_t *answer =
        import_take(engine_ledger(import->engine), import->scribe, buf_str(&import->gathered), err);
    for (size_t i = 0; i < import->conf->flow_count; i++)
        flow_save(engine_flow(import->engine, import->conf->flows[i].name));
    /* The rest is synced when the engine closes. */
    if (ledger_uncommitted_bytes(engine_ledger(import->engine)) < FRAME_BYTES ||
        ledger_sync(engine_ledger(import->engine), err) == LEDGER_OK)
        return answer;
    json_decref(answer);
    return NULL;
}

static uint64_t count_of(const json_t *answer, const char *name)
{
    return (uint64_t)json_integer_value(json_object_get(answer, name));
}

static int flush(struct import *import, struct escrow_err *err)
{
    json_t *answer = NULL;
    if (!import->gathered.len)
        return 0;
    if (!import->engine && control_call(import->conf, json_pack("{s:s}", "op", "import"),
                                        buf_str(&import->gathered), &answer, err) < 0)
        return -1;
    if (!answer && !(answer = record_here(import, err)))
        return -1;
    import->gathered.len = 0;
    import->totals.exchanges += count_of(answer, "exchanges");
    import->totals.repeated += count_of(answer, "repeated");
    struct outcome_counts items = outcome_counts_from_json(answer);
    outcome_counts_add(&import->totals.items, &items);
    size_t i;
    json_t *refusal;
    json_array_foreach(json_object_get(answer, "refused"), i, refusal)
    {
        const char *source = "", *why = "";
        json_int_t offset = 0;
        json_unpack(refusal, "[s, I, s]", &source, &offset, &why);
        import_complain(import, &(struct exchange_origin){str_of(source), offset, 0}, why);
    }
    json_decref(answer);
    return 0;
}

int import_add(struct import *import, const struct exchange *exchange, struct escrow_err *err)
{
    pack_exchange(&import->gathered, *exchange);
    return import->gathered.len >= CHUNK_BYTES ? flush(import, err) : 0;
}

int import_finish(struct import *import, struct import_totals *totals_out, struct escrow_err *err)
{
    json_t *answer = NULL;
    if (flush(import, err) < 0)
        return -1;
    *totals_out = import->totals;
    if (import->engine || !(import->totals.exchanges + import->totals.repeated))
        return engine_close(&import->engine, err);
    json_t *request = json_pack("{s:s, s:I}", "op", "barrier", "timeout_ms",
                                (json_int_t)import->conf->elastic.give_up_ms);
    if (control_call(import->conf, request, STR_ABSENT, &answer, err) < 0)
        return -1;
    bool durable = json_is_true(json_object_get(answer, "passed"));
    json_decref(answer);
    return durable ? 0
                   : err_set(err, "the daemon has stopped, or cannot write its ledger, so the "
                                  "import may not be on disk; keep the files, and import again");
}

void import_close(struct import **import_inout)
{
    struct import *import = *import_inout;
    struct escrow_err ignored;
    if (!import)
        return;
    engine_close(&import->engine, &ignored);
    scribe_close(&import->scribe);
    buf_free(&import->gathered);
    free(import);
    *import_inout = NULL;
}
