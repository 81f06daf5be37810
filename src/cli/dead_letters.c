#include "cli/dead_letters.h"

#include <inttypes.h>

#include "base/err.h"
#include "base/log.h"
#include "base/meter.h"
#include "cli/verify.h"
#include "elastic/scroll.h"
#include "elastic/survey.h"
#include "outcome/dead_letter.h"
#include "source/reader.h"
#include "verify/spool.h"

struct reading {
    struct sender *sender;
    const struct cli_args *args;
    int64_t since_ms;
    struct dead_letter letter;
    struct spool *steps; /* a long replay would outlast a scroll */
    uint64_t strangers;
    struct escrow_err *err;
};

static bool is_chosen(const struct reading *reading)
{
    static const char *const names[] = {"class", "type", "field", "id"};
    const struct dead_letter *letter = &reading->letter;
    const str values[] = {letter->class, letter->type, letter->field, letter->id};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (cli_flag(reading->args, names[i]) &&
            !str_is(values[i], cli_flag(reading->args, names[i])))
            return false;
    return str_is(letter->flow, reading->sender->flow->name) &&
           letter->time_ms >= reading->since_ms;
}

static int take_text(struct reading *reading, str text)
{
    const struct dead_letter *letter = &reading->letter;
    struct buf step = {0};
    bool is_letter = dead_letter_read(text, &reading->letter);
    reading->strangers += !is_letter;
    if (!is_letter || !is_chosen(reading))
        return 0;
    job_step_pack(&step, &(struct job_step){JOB_RECORD, .lane = letter->lane.ptr,
                                            .record = letter->record, .ordinal = letter->ordinal,
                                            .index = letter->index, .id = letter->id});
    int result = spool_add(reading->steps, buf_str(&step), reading->err);
    buf_free(&step);
    return result;
}

static int take_record(void *arg, size_t lane, const struct record *record)
{
    (void)lane;
    return record->value.ptr ? take_text(arg, record->value) : 0;
}

static int read_topic(struct reading *reading)
{
    const struct conf_flow *flow = reading->sender->flow;
    struct conf_kafka kafka = *flow->kafka;
    kafka.topics = (struct conf_strings){&flow->dead_letters->topic, 1};
    struct conf_flow letters = {.name = flow->name, .kafka = &kafka};
    struct reader *reader = reader_open(&letters, reading->err);
    int result = reader ? reader_read(reader, take_record, reading, reading->err) : -1;
    reader_close(&reader);
    return result;
}

static int take_hit(void *arg, const struct hit *hit, size_t tag)
{
    (void)tag;
    return take_text(arg, hit->source);
}

static int read_index(struct reading *reading)
{
    enum {
        PAGE_LETTERS = 500
    };
    const struct sender *sender = reading->sender;
    const char *index = sender->flow->dead_letters->index;
    struct search search;
    struct survey survey = {0};
    int result = search_open(&search, conf_cluster_of(sender->conf, sender->flow), meter_tick,
                             reading->err) < 0
                     ? -1
                     : survey_take(&search, index, &survey, reading->err);
    if (result >= 0 && survey.count &&
        (result = survey_refresh(&search, index, reading->err)) >= 0) {
        struct scroll *scroll = scroll_new(
            &search,
            &(struct scroll_options){
                .source = "true", .visit = take_hit, .arg = reading, .most_page = PAGE_LETTERS});
        scroll_add(scroll, &(struct scroll_part){index, -1, .window = survey.window});
        result = scroll_run(scroll, reading->err);
        scroll_free(&scroll);
    }
    survey_clear(&survey);
    search_close(&search);
    return result;
}

int dead_letters_read(struct sender *sender, const struct cli_args *args, struct escrow_err *err)
{
    struct reading reading = {sender, args, .err = err};
    if (!sender->flow->dead_letters)
        return err_set(err, "flow %s has no `dead_letters`", sender->flow->name);
    if (verify_flag_time(args, "since", &reading.since_ms, err) < 0)
        return -1;
    reading.steps = spool_new();
    int result = (sender->flow->dead_letters->topic ? read_topic : read_index)(&reading) ? -1 : 0;
    if (reading.strangers)
        log_warn("%" PRIu64 " entries are no dead letters of escrow's, and were passed over",
                 reading.strangers);
    str bytes;
    for (uint64_t at = 0; !result && (result = spool_next(reading.steps, &at, &bytes, err)) > 0;) {
        struct job_step step;
        job_step_unpack(&(struct unpack){.rest = bytes}, &step);
        result = sender_add(sender, &step, err);
    }
    spool_free(&reading.steps);
    buf_free(&reading.letter.bytes);
    return result;
}
