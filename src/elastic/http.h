/* HTTP to the cluster: a pool of nodes with failover, TLS, credentials and gzip. One thread. */
#ifndef ELASTIC_HTTP_H
#define ELASTIC_HTTP_H

#include <poll.h>

#include "base/buf.h"
#include "conf/conf.h"

struct http;

enum http_fate {
    HTTP_ANSWERED, /* with any status */
    HTTP_UNSENT,   /* no node could be reached, so nothing was applied */
    HTTP_UNKNOWN,  /* timed out or cut off: it may have been applied, or may still be */
};

/* Borrowed for the length of the callback. */
struct http_answer {
    enum http_fate fate;
    int status;
    str body;
    bool repeated;     /* a connection broke and it was sent again, so a copy may yet be applied */
    const char *error; /* unless answered: the node and the cause, without secrets */
};

/* Where a request had best go; when that fails, it goes to the pool. */
enum {
    HTTP_TO_POOL,
    HTTP_TO_INGEST,
    HTTP_TO_FIRST_NODE
};

struct http_request {
    const char *method;
    const char *path; /* with its query, already encoded; copied */
    str body;         /* or absent; borrowed until `done` */
    bool ndjson;
    bool
        once; /* it is not sent again when a kept connection breaks, and its fate is then unknown */
    size_t to;          /* one of the above, or what http_add_node() gave */
    int64_t timeout_ms; /* 0: conf_deadline_ms() */
    void (*done)(void *arg, const struct http_answer *answer);
    void *arg;
    const void *owner; /* for http_cancel() */
};

/* `conf` outlives the pool. Connects to nothing yet. */
struct http *http_open(const struct conf_elastic *conf, struct escrow_err *err);
/* The same, but http_poll() on `first`, which outlives it, moves the requests of both. */
struct http *http_open_beside(struct http *first, const struct conf_elastic *conf,
                              struct escrow_err *err);
/* Ends the requests with that `owner`, without their callbacks. */
void http_cancel(struct http *http, const void *owner);
/* Requests under way end without their callbacks. */
void http_close(struct http **http);
/* `done` is called once, from a later http_poll(). A node that cannot be reached is passed over. */
void http_start(struct http *http, const struct http_request *request);
/* Moves the requests on; sleeps until one has news, one of `fds` is ready, or the time is up. */
void http_poll(struct http *http, struct pollfd *fds, size_t fd_count, int timeout_ms);
size_t http_active(const struct http *http);
/* Makes a discovered node at host:port known. Gives its `to`, or HTTP_TO_POOL for a bad address. */
size_t http_add_node(struct http *http, const char *address, bool ingests);
/*
 * For another's transfer: gives a CURL handle the pool's connection and TLS settings, and the URL
 * of `path` on the next node, but none of escrow's credentials. Gives that node, for http_rest().
 */
size_t http_lend(struct http *http, void *easy, const char *path);
/* Passes over that node for a while. */
void http_rest(struct http *http, size_t node);
/* Sends and waits. Gives the status, or -1 when there was no answer; `done` is not used. */
int http_call(struct http *http, const struct http_request *request, struct buf *body_out,
              struct escrow_err *err);

#endif
