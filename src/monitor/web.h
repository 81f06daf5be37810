/*
 * A read-only HTTP server in its caller's loop. A connection carries one request and has one
 * deadline, and a new one ends the oldest when all places are taken: slow clients shut nobody out.
 */
#ifndef MONITOR_WEB_H
#define MONITOR_WEB_H

#include "base/buf.h"

enum {
    WEB_CONNECTIONS = 64
};

struct web;
struct web_request;

struct web_answer {
    unsigned status;  /* 200 unless it is changed */
    const char *type; /* plain text unless it is changed */
    struct buf body;
};

struct web_options {
    int listener; /* consumed */
    int64_t timeout_ms;
    /* For GET and HEAD; all else is refused. */
    void (*handle)(void *arg, const char *path, struct web_request *request,
                   struct web_answer *answer);
    void *arg;
};

struct web *web_open(const struct web_options *options, struct escrow_err *err);
void web_close(struct web **web);
/* Readable when web_step() has work. */
int web_fd(const struct web *web);
/* Never waits. Gives the time of the next step that it needs. */
int64_t web_step(struct web *web, int64_t now_ms);

/* NULL when there is none. */
const char *web_header(struct web_request *request, const char *name);
/* A decoded parameter of the query, or the absent string. */
str web_parameter(struct web_request *request, const char *name);

#endif
