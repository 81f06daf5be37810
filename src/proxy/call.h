/*
 * The inside of the proxy's server, shared by its files and by nothing else:
 *
 *   proxy.c   listening, and the loop
 *   call.c    one request, from its first line to its reply
 *   pass.c    what is no write, streamed both ways
 *   write.c   writes, read whole and handed to a delivery
 */
#ifndef PROXY_CALL_H
#define PROXY_CALL_H

#include <microhttpd.h>

#include "base/log.h"
#include "proxy/proxy.h"
#include "proxy/reply.h"
#include "proxy/route.h"
#include "proxy/transfer.h"

struct proxy {
    struct engine_part part; /* its descriptor is an epoll of the server's and the carrier's */
    struct engine *engine;
    const struct conf_proxy *conf;
    struct MHD_Daemon *daemon;
    struct carrier *carrier;
    struct delivery_options options;
    struct buf certificate, key, address;
    struct call *calls, *spares;
    struct call *unrecorded; /* its reply goes out first, in this same step; or NULL */
    size_t connections, spare_count;
    size_t bytes;   /* that the writes under way take */
    size_t waiting; /* calls that wait for a claim or a sync */
    bool stirred;   /* a connection was resumed, and the server has not run since */
    int64_t stopped_ms;
    struct log_limit refusals, strangers;
};

enum call_state {
    CALL_NEW,
    CALL_PASSING,
    CALL_READING,
    CALL_CLAIMING,
    CALL_SENDING,
    CALL_SYNCING,
    CALL_REPLYING /* `reply` is set; what is left of the request's body is passed over */
};

struct call {
    struct transfer transfer; /* first, so that its `wake` finds the call */
    struct call *next, **link;
    struct proxy *proxy;
    struct MHD_Connection *connection;
    const char *method;
    enum call_state state;
    bool suspended, started, compressed, trims;
    struct buf url, body, inflated, scratch[2];
    size_t bytes, passed_over;
    struct route route;
    struct trim trim;
    struct delivery delivery;
    uint64_t frame; /* that must be durable before the reply */
    struct reply reply;
};

/* call.c: the server's callbacks. */
void *call_begin(void *arg, const char *url, struct MHD_Connection *connection);
enum MHD_Result call_handle(void *arg, struct MHD_Connection *connection, const char *path,
                            const char *method, const char *version, const char *data, size_t *size,
                            void **call_inout);
void call_end(void *arg, struct MHD_Connection *connection, void **call_inout,
              enum MHD_RequestTerminationCode why);
void call_free(struct call *call);

void call_suspend(struct call *call);
void call_resume(struct call *call);
/* Answers with an error of the proxy's own. */
void call_refuse(struct call *call, int status, const char *type, const char *reason);
/* "" when it is absent. */
const char *call_header(const struct call *call, const char *name);
/* The request's Content-Length, or -1. */
int64_t call_declared_size(const struct call *call);
/* Sets the transfer's headers to the client's, but for those named in a list that NULL ends. */
void call_copy_headers(struct call *call, const char *const *except);
/* Adds the cluster's headers, and sends. Consumes the response. */
enum MHD_Result call_respond(struct call *call, int status, struct MHD_Response *response);

/* pass.c */
/* What `body` holds so far is sent first. */
void pass_begin(struct call *call);
/* With no data, the request has ended. Lowers *size by what it takes. */
enum MHD_Result pass_handle(struct call *call, const char *data, size_t *size);

/* write.c */
/* False when the proxy cannot read such a write. */
bool write_begin(struct call *call);
void write_take(struct call *call, str data);
void write_complete(struct call *call);
/* Records the `unrecorded` call, if there is one. */
void write_catch_up(struct proxy *proxy);
/* For a call that waits for a claim or a sync. */
void write_poll(struct call *call);

#endif
