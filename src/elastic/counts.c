#include "elastic/counts.h"

#include "base/mem.h"

enum {
    TICK_MS = 100
};

struct asking {
    enum {
        IDLE,
        WAITING,
        ANSWERED,
        REFUSED
    } state;
    struct count count;
    struct buf query, path, body, answer;
};

static void answered(void *arg, const struct http_answer *answer)
{
    struct asking *asking = arg;
    asking->state = answer->fate == HTTP_ANSWERED && answer->status == 200 ? ANSWERED : REFUSED;
    asking->answer.len = 0;
    buf_add(&asking->answer, answer->body);
}

/* What was refused is asked again by itself, which retries and puts a failure into words. */
static int take(struct search *search, struct asking *asking, struct escrow_err *err)
{
    const struct count *count = &asking->count;
    struct page page;
    int result = asking->state == ANSWERED
                     ? search_parse_count(buf_str(&asking->answer), count->index, &page, err)
                     : search_count(search, count->index, count->shard, buf_str(&asking->query),
                                    count->aggs, &page, err);
    asking->state = IDLE;
    return result < 0 ? -1 : count->visit(count->arg, count->tag, &page, err);
}

/* Takes answers until no more than `most` are under way. */
static int await(struct counts *counts, size_t most, struct escrow_err *err)
{
    struct search *search = counts->search;
    for (size_t taken = 0;; taken = 0) {
        size_t waiting = 0;
        for (size_t i = 0; counts->askings && i < search->parallel; i++) {
            struct asking *asking = &counts->askings[i];
            waiting += asking->state == WAITING;
            if (asking->state == IDLE || asking->state == WAITING)
                continue;
            if (take(search, asking, err) < 0)
                return -1;
            taken++;
        }
        if (waiting <= most)
            return 0;
        http_poll(search->http, NULL, 0, taken ? 0 : TICK_MS);
        if (search->tick(err) < 0)
            return -1;
    }
}

int counts_ask(struct counts *counts, const struct count *count, struct escrow_err *err)
{
    struct search *search = counts->search;
    if (!counts->askings)
        counts->askings = mem_zalloc(search->parallel, sizeof *counts->askings);
    if (await(counts, search->parallel - 1, err) < 0)
        return -1;
    struct asking *asking = counts->askings;
    while (asking->state != IDLE)
        asking++;
    asking->state = WAITING;
    asking->count = *count;
    asking->query.len = asking->path.len = asking->body.len = 0;
    buf_add(&asking->query, count->query);
    buf_add_char(&asking->path, '/');
    buf_add_url(&asking->path, str_of(count->index));
    search_add_count(count->shard, count->query, count->aggs, &asking->path, &asking->body);
    http_start(search->http, &(struct http_request){.method = "POST",
                                                    .path = buf_text(&asking->path),
                                                    .body = buf_str(&asking->body),
                                                    .timeout_ms = search_timeout_ms(search),
                                                    .done = answered,
                                                    .arg = asking});
    return 0;
}

int counts_wait(struct counts *counts, struct escrow_err *err)
{
    return await(counts, 0, err);
}

void counts_clear(struct counts *counts)
{
    bool waiting = false;
    for (size_t i = 0; counts->askings && i < counts->search->parallel; i++)
        waiting |= counts->askings[i].state == WAITING;
    if (waiting)
        search_abandon(counts->search);
    for (size_t i = 0; counts->askings && i < counts->search->parallel; i++) {
        buf_free(&counts->askings[i].query);
        buf_free(&counts->askings[i].path);
        buf_free(&counts->askings[i].body);
        buf_free(&counts->askings[i].answer);
    }
    free(counts->askings);
    counts->askings = NULL;
}
