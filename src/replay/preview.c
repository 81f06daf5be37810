#include "replay/preview.h"

#include "ask/ask.h"
#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "elastic/search.h"
#include "outcome/held.h"
#include "outcome/progress.h"
#include "outcome/scope.h"

enum {
    DOCS_A_REQUEST = 1000
};

struct lookup {
    struct search search;
    struct mget mget;
    int64_t *versions[DOCS_A_REQUEST]; /* where each document's is to go */
    struct escrow_err *err;
};

static int go_on(struct escrow_err *err)
{
    (void)err;
    return 0;
}

static int take_version(void *arg, const struct hit *hit, size_t tag)
{
    struct lookup *lookup = arg;
    *lookup->versions[tag] = hit->found ? hit->version : 0;
    return *lookup->versions[tag] < 0 ? err_set(lookup->err, "_mget gave no version") : 0;
}

static int look_up(struct lookup *lookup, struct ledger *ledger, struct ledger_held *const *held,
                   size_t count, int64_t *versions_out, struct escrow_err *err)
{
    struct buf bytes = {0};
    int result = 0;
    for (size_t i = 0; result == 0 && i < count; i++) {
        struct held_payload payload;
        if (!(held[i]->flags & HELD_NO_ID) &&
            (result = held_load(ledger, held[i], &bytes, &payload, err)) == 0) {
            lookup->versions[lookup->mget.count] = &versions_out[i];
            mget_add(&lookup->mget, ledger_name_text(ledger, held[i]->index).ptr, payload.id,
                     payload.routing);
        }
        if (result == 0 && (lookup->mget.count == DOCS_A_REQUEST || i + 1 == count))
            result = mget_send(&lookup->search, &lookup->mget, false, take_version, lookup, err);
    }
    buf_free(&bytes);
    return result;
}

int preview_stored_versions(const struct conf *conf, const struct conf_flow *flow,
                            struct ledger *ledger, struct ledger_held *const *held, size_t count,
                            int64_t *versions_out, struct escrow_err *err)
{
    memset(versions_out, 0, count * sizeof *versions_out);
    if (!flow->watch || flow->version_field)
        return 0;
    struct lookup lookup = {.err = err};
    int result = search_open(&lookup.search, &conf->elastic, go_on, err);
    if (result == 0)
        result = look_up(&lookup, ledger, held, count, versions_out, err);
    search_close(&lookup.search);
    buf_free(&lookup.mget.body);
    return result == 0 ? 0
                       : err_wrap(err,
                                  "flow %s: cannot tell what a replay would replace (--to-topic "
                                  "leaves the writing to the shipper)",
                                  flow->name);
}

static int make_question(const struct conf_flow *flow, struct ledger *ledger,
                         const struct ledger_held *held, struct question *question_out,
                         struct escrow_err *err)
{
    struct buf bytes = {0};
    struct held_payload payload;
    struct progress progress;
    const char *lane = ledger_name_text(ledger, held->source).ptr;
    progress_load(ledger, flow->name, lane, &progress);
    int result = held_load(ledger, held, &bytes, &payload, err);
    if (result == 0) {
        *question_out = (struct question){
            .key = ask_key(flow, scope_index(ledger, flow->name, held->index), payload.id,
                           payload.routing),
            .lane = lane,
            .position = held_position(held, flow->version_field),
            .other_epoch = held->epoch != progress.epoch,
            .time_ms = record_time(&payload.record),
            .record_hash = record_hash(&payload.record),
        };
        question_out->position.own_version = record_own_version(&payload.record);
    }
    buf_free(&bytes);
    return result;
}

static enum preview read_answer(const struct conf_flow *flow, struct ledger *ledger,
                                const struct question *question)
{
    struct progress progress;
    if (question->answer == ANSWER_SUPERSEDED)
        return PREVIEW_SUPERSEDED;
    progress_load(ledger, flow->name, question->lane, &progress);
    bool was_seen = question->answer == ANSWER_TRIMMED &&
                    question->position.offset >= progress.seen_from &&
                    progress.read >= question->low;
    return question->answer == ANSWER_NEWEST || question->answer == ANSWER_FOLDED ||
                   question->answer == ANSWER_PARTLY || was_seen || !flow->kafka
               ? PREVIEW_NEWEST
               : PREVIEW_UNKNOWN;
}

int preview_ask(const struct conf *conf, const struct conf_flow *flow, struct ledger *ledger,
                struct ledger_held *const *held, size_t count, enum preview *previews_out,
                struct escrow_err *err)
{
    const struct source_type *source = source_type_of(flow);
    if (!conf_flow_keyed(flow) || source->kind == SOURCE_FRESH)
        return 0;
    struct ask ask = {.questions = mem_zalloc(count, sizeof *ask.questions),
                      .now_ms = clock_now_ms()};
    size_t *places = mem_zalloc(count, sizeof *places);
    struct asker *asker = asker_new(conf, flow, source, NULL);
    int result = 0;
    for (size_t i = 0; result == 0 && i < count; i++) {
        if (held[i]->flags & (HELD_NO_ID | HELD_WHOLE | HELD_MOVED) || held[i]->offset < 0)
            continue;
        places[ask.count] = i;
        result = make_question(flow, ledger, held[i], &ask.questions[ask.count++], err);
    }
    if (result == 0 && ask.count && asker_answer(asker, &ask, err) < 0)
        result =
            err_wrap(err, "cannot tell whether later changes exist (--unchecked does not look)");
    for (size_t i = 0; result == 0 && i < ask.count; i++)
        previews_out[places[i]] = read_answer(flow, ledger, &ask.questions[i]);
    ask_free_answers(&ask);
    asker_free(&asker);
    free(ask.questions);
    free(places);
    return result;
}
