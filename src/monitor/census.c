#include "monitor/census.h"

#include "admin/holdings.h"
#include "base/clock.h"
#include "base/mem.h"
#include "monitor/pace.h"
#include "monitor/shell.h"

enum {
    LEAST_REST_MS = 1000,
    STALE_MS = 10000
};

enum phase {
    RESTING,
    COUNTING,
    DESCRIBING
};

struct tally {
    uint32_t flow, cause;
    uint64_t count, retrying;
    uint64_t oldest, newest; /* numbers */
};

struct census {
    struct ledger *ledger;
    char *config_path;
    enum phase phase;
    struct ledger_held last; /* a copy, since the change may be released between two steps */
    struct table by_cause;
    struct tally *tallies;
    size_t tally_count, described;
    uint64_t others;
    int64_t spent_ms, next_ms;
    json_t *causes, *result;
};

struct census *census_new(struct ledger *ledger, const char *config_path)
{
    struct census *census = mem_zalloc(1, sizeof *census);
    census->ledger = ledger;
    census->config_path = mem_text(str_of(config_path));
    census->tallies = mem_zalloc(CENSUS_COUNTED, sizeof *census->tallies);
    return census;
}

void census_free(struct census **census_inout)
{
    struct census *census = *census_inout;
    table_free(&census->by_cause);
    json_decref(census->causes);
    json_decref(census->result);
    free(census->tallies);
    free(census->config_path);
    free(census);
    *census_inout = NULL;
}

json_t *census_ask(struct census *census, int64_t now_ms)
{
    if (census->phase == RESTING && now_ms >= census->next_ms) {
        /* Nobody has asked for a while, so the last result may be of any age. */
        if (now_ms - census->next_ms > STALE_MS) {
            json_decref(census->result);
            census->result = NULL;
        }
        census->phase = COUNTING;
        census->last.number = census->others = 0;
        census->tally_count = census->described = 0;
        census->spent_ms = 0;
        census->causes = json_array();
    }
    return census->result;
}

static void count_one(struct census *census, const struct ledger_held *held)
{
    const uint32_t names[] = {held->flow, held->cause};
    struct hash key = hash_of((str){(const char *)names, sizeof names}, 0);
    struct tally *tally = table_get(&census->by_cause, key);
    if (!tally && census->tally_count < CENSUS_COUNTED) {
        tally = &census->tallies[census->tally_count++];
        *tally = (struct tally){.flow = held->flow, .cause = held->cause, .oldest = held->number};
        table_put(&census->by_cause, key, tally);
    }
    census->others++;
    if (tally) {
        tally->count++;
        tally->retrying += held->retry_ms != 0;
        tally->newest = held->number;
    }
}

static int largest_first(const void *a, const void *b)
{
    const struct tally *x = a, *y = b;
    bool later = x->count == y->count ? x->oldest > y->oldest : x->count < y->count;
    return later ? 1 : -1;
}

static void count_slice(struct census *census)
{
    const struct ledger_held *held = census->last.number ? &census->last : NULL;
    for (int i = 0; i < CENSUS_SLICE; i++) {
        if (!(held = ledger_held_next(census->ledger, held))) {
            table_free(&census->by_cause);
            qsort(census->tallies, census->tally_count, sizeof *census->tallies, largest_first);
            census->phase = DESCRIBING;
            return;
        }
        if (!(held->flags & HELD_REDELETE))
            count_one(census, held);
    }
    census->last = *held;
}

/* Even an empty field is named, or the command would take in other causes. */
static json_t *replay_command(const struct census *census, const struct tally *tally)
{
    static const char *const flags[] = {" --flow ", " --class ", " --type ", " --field "};
    str values[COUNT_OF(flags)] = {ledger_name_text(census->ledger, tally->flow)};
    held_cause_parts(ledger_name_text(census->ledger, tally->cause), values + 1);
    struct buf text = {0};
    buf_add(&text, STR("escrow replay -c "));
    shell_add_word(&text, str_of(census->config_path));
    buf_add(&text, STR(" --held"));
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        buf_add(&text, str_of(flags[i]));
        shell_add_word(&text, values[i]);
    }
    json_t *command = failure_json_text(buf_str(&text));
    buf_free(&text);
    return command;
}

/* As text, so that no browser rounds its numbers. */
static void add_sample(json_t *cause, const struct held_payload *payload)
{
    str whole = payload->body.ptr ? payload->body : payload->record.value;
    str shown = str_clip(whole, CENSUS_SAMPLE_BYTES);
    json_object_set_new(cause, "sample", whole.ptr ? failure_json_text(shown) : json_null());
    json_object_set_new(cause, "sample_cut", json_boolean(shown.len < whole.len));
}

static struct ledger_held *still_held(struct census *census, const struct tally *tally,
                                      uint64_t number)
{
    struct ledger_held *held = ledger_held_get(census->ledger, number);
    return held && held->cause == tally->cause ? held : NULL;
}

/* A cause whose first and last change have both gone meanwhile is left to the next count. */
static void describe(struct census *census, const struct tally *tally)
{
    struct ledger_held *held = still_held(census, tally, tally->oldest);
    if (!held && !(held = still_held(census, tally, tally->newest)))
        return;
    struct escrow_err err;
    struct held_payload payload;
    struct buf bytes = {0};
    json_t *alone = holdings_causes(census->ledger, &held, 1, &err), *cause;
    if (alone && held_load(census->ledger, held, &bytes, &payload, &err) == 0) {
        cause = json_incref(json_array_get(alone, 0));
        add_sample(cause, &payload);
    } else {
        cause = json_pack("{s:o}", "reason", failure_json_text(str_of(err.text)));
    }
    json_object_update_new(cause, json_pack("{s:I, s:I, s:o}", "count", (json_int_t)tally->count,
                                            "retrying", (json_int_t)tally->retrying, "command",
                                            replay_command(census, tally)));
    json_array_append_new(census->causes, cause);
    census->others -= tally->count;
    json_decref(alone);
    buf_free(&bytes);
}

bool census_step(struct census *census)
{
    if (census->phase == RESTING)
        return false;
    int64_t began_ms = clock_now_ms();
    if (census->phase == COUNTING) {
        count_slice(census);
    } else if (census->described < census->tally_count && census->described < CENSUS_SHOWN) {
        describe(census, &census->tallies[census->described++]);
    } else {
        json_decref(census->result);
        census->result =
            json_pack("{s:o, s:I}", "causes", census->causes, "others", (json_int_t)census->others);
        census->causes = NULL;
        census->phase = RESTING;
        census->next_ms = pace_next_ms(began_ms, census->spent_ms, LEAST_REST_MS);
    }
    census->spent_ms += clock_now_ms() - began_ms;
    return census->phase != RESTING;
}
