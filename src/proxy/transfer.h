/* The proxy's transfers to the cluster: its clients' headers, and none of escrow's credentials. */
#ifndef PROXY_TRANSFER_H
#define PROXY_TRANSFER_H

#include "elastic/http.h"

struct carrier;

/*
 * Zero it and set the first group of fields. It may be started again once it is done, and keeps its
 * memory until transfer_free().
 */
struct transfer {
    const char *method;
    struct buf url;     /* the path and query */
    struct buf headers; /* to send: names and values in turn, each terminated */
    str body;           /* borrowed until it is done; or absent */
    /*
     * A streamed transfer without `body`, and with `upload_size` other than 0, sends what is put in
     * `upload` until `upload_ends`. Any streamed one stops reading while `received` is full.
     */
    bool streams;
    int64_t upload_size; /* -1: unknown */
    struct buf upload;
    bool upload_ends;
    /* Called from carrier_step() when there is room, more to read, or it is done. */
    void (*wake)(struct transfer *transfer);

    struct buf answer_headers; /* as `headers` */
    struct buf received;
    bool has_headers, active;
    struct http_answer answer; /* its status is set with the headers, and the rest at the end */

    struct carrier *carrier;
    void *easy, *header_list;
    size_t node, nodes_tried;
    bool sent, paused;
    struct escrow_err error;
};

enum {
    TRANSFER_WINDOW_BYTES = 256 << 10
};

struct carrier *carrier_open(const struct conf *conf, struct escrow_err *err);
/* After its transfers are freed. */
void carrier_close(struct carrier **carrier);
/* Readable when carrier_step() has work. */
int carrier_fd(const struct carrier *carrier);
/* Never waits. Gives the time of its next step. */
int64_t carrier_step(struct carrier *carrier);

void transfer_start(struct carrier *carrier, struct transfer *transfer);
/* After adding to `upload` or taking from `received`. */
void transfer_resume(struct transfer *transfer);
/* Moves the first bytes of `from` to `to`, and gives their number. */
size_t transfer_take(struct buf *from, char *to, size_t room);
/* Ends it, if it is under way, without waking. */
void transfer_cancel(struct transfer *transfer);
void transfer_free(struct transfer *transfer);

void headers_add(struct buf *headers, str name, str value);
/* Gives the next name, and its value, from *at = 0; NULL at the end. */
const char *headers_next(const struct buf *headers, size_t *at, const char **value_out);
/* Whether a header belongs to one connection, or frames one message. */
bool headers_is_local(const char *name);

#endif
