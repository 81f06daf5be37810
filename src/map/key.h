/* A record's key as the flow's `key_format` reads it, and the IDs that keys and fields make. */
#ifndef MAP_KEY_H
#define MAP_KEY_H

#include "conf/conf.h"
#include "plugin/filters.h"

struct key_reader {
    const struct key_format *format; /* NULL leaves keys as they come */
    bool is_packed;                  /* the key goes to the unpacker */
    bool must_be_packed;
    bool must_be_text; /* nothing says what keys are, and their bytes name documents */
    struct buf json;
};

void key_reader_open(struct key_reader *reader, const struct conf_flow *flow);
void key_reader_close(struct key_reader *reader);
/* Replaces the key by JSON that lasts until the next call. `format` is set. */
int key_read(struct key_reader *reader, struct escrow_record *record, struct escrow_err *err);

int key_check_closely(str key, struct escrow_err *err);

/* Fails, naming the `key_format` that fits, for a key that is plainly something other than text. */
static inline int key_check_text(str key, struct escrow_err *err)
{
    bool is_usual = !key.len || (key.ptr[0] != '"' && key.ptr[0] != '{' && key.ptr[0] != '[');
    for (size_t i = 0; i < key.len; i++)
        is_usual &= (signed char)key.ptr[i] >= ' ';
    return is_usual ? 0 : key_check_closely(key, err);
}

/* Appends the ID that the flow's `id_paths` choose from the event's document or key. */
int key_add_chosen_id(const struct conf_flow *flow, const struct event *event, struct buf *id,
                      struct escrow_err *err);
/* Whether the ID comes from the document's `_id`, which the cluster refuses in a body. */
bool key_is_in_body(const struct conf_flow *flow);

#endif
