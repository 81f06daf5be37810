/*
 * A flow's decoder: a record in, its events out. One thread. It never blocks, and what it gives is
 * valid until the next record.
 */
#ifndef MAP_DECODE_H
#define MAP_DECODE_H

#include "plugin/filters.h"

struct decoder;

enum {
    DECODER_MAX_EVENTS = 1 << 20 /* of one record */
};

/* Loads and checks the plugins; does no network I/O. `conf` and `flow` outlive the decoder. */
struct decoder *decoder_open(const struct conf *conf, const struct conf_flow *flow,
                             struct escrow_err *err);
void decoder_close(struct decoder **decoder);
bool decoder_has_plugin(const struct decoder *decoder);
/* As instance_is_in_order(). */
bool decoder_is_in_order(const struct decoder *decoder);

/*
 * Gives an escrow_verdict. With ESCROW_KEEP the record has *count_out events, at least one. With
 * any other, `failure` says why, and decoder_failed_key() what is known all the same.
 */
int decoder_read(struct decoder *decoder, const struct record *record, size_t *count_out,
                 struct failure *failure);
/* The events share one document, which holds the row of the one that was last asked for. */
void decoder_event(struct decoder *decoder, size_t ordinal, struct event *event_out);
/* That event's row as it was decoded, or the absent string. */
str decoder_row(const struct decoder *decoder, size_t ordinal);
/* What the decoder says of the record's table, or the absent string. */
str decoder_table(const struct decoder *decoder);
/* An event with nothing but the key of the record that failed, which may be absent. */
struct event decoder_failed_key(const struct decoder *decoder);

#endif
