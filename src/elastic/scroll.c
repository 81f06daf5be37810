#include "elastic/scroll.h"

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"

#define KEEP_ALIVE "scroll=5m"

enum {
    TICK_MS = 100,
    CLEAN_UP_MS = 5000
};

struct task {
    struct scroll *scroll;
    struct task *next;
    char *index;
    size_t tag;
    struct buf path, body;
    struct buf id;     /* the context's, as JSON */
    struct buf answer; /* received, not yet visited */
    int64_t total, seen, size;
    bool waiting, answered, closing;
};

struct scroll {
    struct search *search;
    struct scroll_options options;
    struct buf filter;
    struct task *queued, **queue_end, *running;
    size_t running_count;
    struct escrow_err fault;
};

struct scroll *scroll_new(struct search *search, const struct scroll_options *options)
{
    struct scroll *scroll = mem_zalloc(1, sizeof *scroll);
    *scroll = (struct scroll){.search = search, .options = *options, .queue_end = &scroll->queued};
    /* A filter would parse each _source and write it anew, which rounds its decimals. */
    if (!options->source)
        buf_printf(&scroll->filter,
                   "&filter_path=_scroll_id,_shards,timed_out,error,hits.total,"
                   "hits.hits._id,hits.hits._version,hits.hits._routing%s%s",
                   options->index ? ",hits.hits._index" : "",
                   options->seq_no ? ",hits.hits._seq_no,hits.hits._primary_term" : "");
    return scroll;
}

void scroll_add(struct scroll *scroll, const struct scroll_part *part)
{
    const struct scroll_options *options = &scroll->options;
    struct task *task = mem_zalloc(1, sizeof *task);
    *task = (struct task){
        .scroll = scroll, .index = mem_text(str_of(part->index)), .tag = part->tag, .total = -1};
    task->size =
        part->window < scroll->search->most_page ? part->window : scroll->search->most_page;
    if (options->most_page && task->size > options->most_page)
        task->size = options->most_page;
    buf_add_char(&task->path, '/');
    buf_add_url(&task->path, str_of(part->index));
    buf_printf(&task->path, "/_search?" KEEP_ALIVE "&allow_partial_search_results=false%s",
               buf_text(&scroll->filter));
    if (part->shard >= 0)
        buf_printf(&task->path, "&preference=_shards:%d", part->shard);
    buf_printf(&task->body,
               "{\"size\":%d,\"sort\":[\"_doc\"],\"version\":true,\"seq_no_primary_term\":%s,"
               "\"_source\":%s",
               (int)task->size, options->seq_no ? "true" : "false",
               options->source ? options->source : "false");
    if (part->query.ptr) {
        buf_add(&task->body, STR(",\"query\":"));
        buf_add(&task->body, part->query);
    }
    buf_add_char(&task->body, '}');
    *scroll->queue_end = task;
    scroll->queue_end = &task->next;
}

static void answered(void *arg, const struct http_answer *answer)
{
    struct task *task = arg;
    struct scroll *scroll = task->scroll;
    task->waiting = false;
    if (task->closing)
        return;
    if (answer->fate == HTTP_ANSWERED && answer->status == 200) {
        task->answer.len = 0;
        buf_add(&task->answer, answer->body);
        task->answered = true;
    } else if (!scroll->fault.text[0]) {
        /* Never asked again: the cluster may have moved on, and a page would be skipped. */
        search_refusal(answer, &scroll->fault);
        err_prepend(&scroll->fault, "the scan of %s broke off", task->index);
    }
}

static void send_request(struct task *task, const char *method)
{
    struct search *search = task->scroll->search;
    task->waiting = true;
    http_start(search->http, &(struct http_request){.method = method,
                                                    .path = buf_text(&task->path),
                                                    .body = buf_str(&task->body),
                                                    .timeout_ms = search_timeout_ms(search),
                                                    .done = answered,
                                                    .arg = task});
}

/* Asks for the next page, or frees the context. */
static void go_on(struct task *task, bool closing)
{
    task->closing = closing;
    if (!task->id.len)
        return;
    task->path.len = task->body.len = 0;
    buf_add(&task->path, STR("/_search/scroll"));
    if (!closing)
        buf_printf(&task->path, "?" KEEP_ALIVE "%s", buf_text(&task->scroll->filter));
    buf_printf(&task->body, "{\"scroll_id\":%s}", buf_text(&task->id));
    send_request(task, closing ? "DELETE" : "POST");
}

static int parse(struct task *task, str answer, struct page *page_out, struct escrow_err *err)
{
    task->answered = false;
    int result = search_parse_page(answer, page_out, err);
    if (page_out->scroll_id.ptr) {
        task->id.len = 0;
        buf_add(&task->id, page_out->scroll_id);
    }
    return result;
}

static int visit_hit(void *arg, const struct hit *hit, size_t tag)
{
    struct task *task = arg;
    const struct scroll_options *options = &task->scroll->options;
    if (!hit->id.ptr || (options->index && !hit->index.ptr))
        return 0; /* so the count falls short */
    task->seen++;
    return options->visit(options->arg, hit, tag);
}

static int take_page(struct task *task, struct escrow_err *err)
{
    struct buf answer = task->answer;
    task->answer = (struct buf){0};
    struct page page;
    int result = parse(task, buf_str(&answer), &page, err);
    if (task->total < 0)
        task->total = page.total;
    int64_t before = task->seen;
    bool ahead = !result && task->id.len && before + task->size < task->total;
    if (ahead) {
        go_on(task, false);
        http_poll(task->scroll->search->http, NULL, 0, 0);
    }
    if (result < 0)
        err_prepend(err, "the scan of %s broke off", task->index);
    else
        result = search_each_hit(page.hits, visit_hit, task, task->tag, false);
    buf_free(&answer);
    if (result)
        return result;
    bool more = task->seen < task->total && task->seen > before && task->id.len;
    if (!more && task->seen != task->total)
        return err_set(err, "the scan of %s gave %lld documents of %lld", task->index,
                       (long long)task->seen, (long long)task->total);
    if (!ahead)
        go_on(task, !more);
    return 0;
}

static void free_task(struct task **link)
{
    struct task *task = *link;
    *link = task->next;
    free(task->index);
    buf_free(&task->path);
    buf_free(&task->body);
    buf_free(&task->id);
    buf_free(&task->answer);
    free(task);
}

static void start_queued(struct scroll *scroll)
{
    while (scroll->queued && scroll->running_count < scroll->search->parallel) {
        struct task *task = scroll->queued;
        if (!(scroll->queued = task->next))
            scroll->queue_end = &scroll->queued;
        task->next = scroll->running;
        scroll->running = task;
        scroll->running_count++;
        send_request(task, "POST");
    }
}

/* Frees the tasks that are done. True if another has a page to take. */
static bool sweep(struct scroll *scroll)
{
    bool ready = false;
    for (struct task **link = &scroll->running; *link;) {
        if ((*link)->closing && !(*link)->waiting) {
            free_task(link);
            scroll->running_count--;
        } else {
            ready |= (*link)->answered;
            link = &(*link)->next;
        }
    }
    return ready;
}

int scroll_run(struct scroll *scroll, struct escrow_err *err)
{
    for (;;) {
        if (scroll->fault.text[0])
            return err_set(err, "%s", scroll->fault.text);
        bool ready = sweep(scroll);
        start_queued(scroll);
        if (!scroll->running)
            return 0;
        http_poll(scroll->search->http, NULL, 0, ready ? 0 : TICK_MS);
        int result = scroll->search->tick(err);
        for (struct task *task = scroll->running; task && !result; task = task->next)
            if (task->answered)
                result = take_page(task, err);
        if (result)
            return result;
    }
}

/* A context whose first page is still on its way has no known ID yet, so that page is awaited. */
static void close_contexts(struct scroll *scroll)
{
    for (int64_t until_ms = clock_now_ms() + CLEAN_UP_MS; clock_now_ms() < until_ms;) {
        for (struct task *task = scroll->running; task; task = task->next) {
            struct escrow_err ignored;
            struct page page;
            if (task->answered)
                parse(task, buf_str(&task->answer), &page, &ignored);
            if (!task->waiting && !task->closing)
                go_on(task, true);
        }
        sweep(scroll);
        if (!scroll->running)
            return;
        http_poll(scroll->search->http, NULL, 0, TICK_MS);
    }
    search_abandon(scroll->search);
}

void scroll_free(struct scroll **scroll)
{
    struct scroll *self = *scroll;
    if (!self)
        return;
    close_contexts(self);
    while (self->running)
        free_task(&self->running);
    while (self->queued)
        free_task(&self->queued);
    buf_free(&self->filter);
    free(self);
    *scroll = NULL;
}
