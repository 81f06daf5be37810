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

struct http_request {
    const char *method;
    const char *path; /* with its query, already encoded; copied */
    str body;         /* or absent; borrowed until `done` */
    bool ndjson;
    int64_t timeout_ms; /* 0: conf_deadline_ms() */
    void (*done)(void *arg, const struct http_answer *answer);
    void *arg;
};

/* `conf` outlives the pool. Connects to nothing yet. */
struct http *http_open(const struct conf_elastic *conf, struct escrow_err *err);
/* Requests under way end without their callbacks. */
void http_close(struct http **http);
/* `done` is called once, from a later http_poll(). A node that cannot be reached is passed over. */
void http_start(struct http *http, const struct http_request *request);
/* Moves the requests on; sleeps until one has news, one of `fds` is ready, or the time is up. */
void http_poll(struct http *http, struct pollfd *fds, size_t fd_count, int timeout_ms);
size_t http_active(const struct http *http);
/* Sends and waits. Gives the status, or -1 when there was no answer; `done` is not used. */
int http_call(struct http *http, const struct http_request *request, struct buf *body_out,
              struct escrow_err *err);

#endif
