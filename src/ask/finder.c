#include "ask/finder.h"

#include "base/clock.h"
#include "base/mem.h"
#include "elastic/scroll.h"
#include "elastic/survey.h"

enum {
    IDS_A_SEARCH = 1000
};

/* The questions about one stream. */
struct group {
    struct question **questions;
    size_t count;
    struct table by_id;
};

static int go_on(struct escrow_err *err)
{
    (void)err;
    return 0;
}

static int take_hit(void *arg, const struct hit *hit, size_t tag)
{
    struct question *question = table_get(arg, hash_of(hit->id, 0));
    (void)tag;
    if (question && question->answer != ANSWER_STORED) {
        question->answer = ANSWER_STORED;
        question->event->concrete = mem_text(hit->index);
        question->event->seq_no = hit->seq_no;
        question->event->primary_term = hit->primary_term;
    }
    return 0;
}

static int search_ids(struct search *search, const struct survey *survey, struct group *group,
                      struct escrow_err *err)
{
    struct scroll *scroll =
        scroll_new(search, &(struct scroll_options){survey_has_seq_nos(survey), true,
                                                    .visit = take_hit, .arg = &group->by_id});
    struct buf query = {0};
    for (size_t at = 0; at < group->count; query.len = 0) {
        str ids[IDS_A_SEARCH];
        size_t count = 0;
        while (count < IDS_A_SEARCH && at < group->count)
            ids[count++] = group->questions[at++]->event->id;
        search_add_ids(ids, count, &query);
        scroll_add(scroll,
                   &(struct scroll_part){survey->name, -1, buf_str(&query), survey->window, 0});
    }
    int result = scroll_run(scroll, err);
    scroll_free(&scroll);
    buf_free(&query);
    return result;
}

/* A search sees only what a refresh has. 1 when that is enough, 0 if it is not permitted. */
static int refresh(struct search *search, struct table *refreshed, const struct group *group,
                   struct escrow_err *err)
{
    str index = group->questions[0]->event->index;
    struct hash key = hash_of(index, 0);
    int64_t last_ms = (int64_t)(intptr_t)table_get(refreshed, key), now_ms = clock_now_ms();
    bool is_needed = false;
    for (size_t i = 0; i < group->count; i++)
        is_needed |= group->questions[i]->event->sent_ms >= last_ms;
    int result = is_needed ? survey_refresh(search, index.ptr, err) : 1;
    if (is_needed && result > 0)
        table_put(refreshed, key, (void *)(intptr_t)now_ms);
    return result;
}

static int answer_group(struct search *search, struct table *refreshed, struct group *group,
                        struct escrow_err *err)
{
    struct survey survey = {0};
    int seen =
        survey_take(search, group->questions[0]->event->index.ptr, &survey, err) < 0 ? -1 : 1;
    if (seen > 0 && survey.count)
        seen = refresh(search, refreshed, group, err);
    struct page page;
    /* A scroll does not tell a refusal from another failure. */
    if (seen > 0 && survey.count &&
        search_count(search, survey.name, -1, STR("{\"match_none\":{}}"), NULL, &page, err) < 0)
        seen = -1;
    if (seen < 0 && search->status == 403)
        seen = 0;
    for (size_t i = 0; i < group->count; i++) {
        struct question *question = group->questions[i];
        question->answer =
            seen <= 0 ? ANSWER_UNSEEN
            : survey_has_retired(&survey, str_of(question->event->acked_in), question->time_ms)
                ? ANSWER_RETIRED
                : ANSWER_NEWEST;
        free(question->event->concrete);
        question->event->concrete = NULL;
        table_put(&group->by_id, hash_of(question->event->id, 0), question);
    }
    if (seen > 0 && survey.count)
        seen = search_ids(search, &survey, group, err);
    table_free(&group->by_id);
    survey_clear(&survey);
    return seen < 0 ? -1 : 0;
}

static int by_index(const void *a, const void *b)
{
    return strcmp((*(struct question *const *)a)->event->index.ptr,
                  (*(struct question *const *)b)->event->index.ptr);
}

int finder_answer(const struct conf_elastic *conf, struct table *refreshed, struct ask *ask,
                  struct escrow_err *err)
{
    struct search search = {0};
    struct question **sorted = mem_zalloc(ask->count, sizeof *sorted);
    for (size_t i = 0; i < ask->count; i++)
        sorted[i] = &ask->questions[i];
    qsort(sorted, ask->count, sizeof *sorted, by_index);
    int result = search_open(&search, conf, go_on, err);
    for (size_t at = 0; at < ask->count && !result;) {
        struct group group = {.questions = sorted + at};
        while (at < ask->count && by_index(sorted + at, group.questions) == 0) {
            at++;
            group.count++;
        }
        result = answer_group(&search, refreshed, &group, err);
    }
    search_close(&search);
    free(sorted);
    return result;
}
