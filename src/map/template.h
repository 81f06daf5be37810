/*
 * Text with places for a record's parts: {topic}, {key}, {key:path}, {field:path}, {header:name}
 * and {date:FORMAT}. Doubled braces stand for themselves.
 */
#ifndef MAP_TEMPLATE_H
#define MAP_TEMPLATE_H

#include "plugin/filters.h"

struct template;

enum template_use {
    TEMPLATE_TOPIC = 1,
    TEMPLATE_KEY = 2,
    TEMPLATE_BODY = 4, /* anything that a tombstone need not share with its write */
};

struct template *template_new(const char *text, struct escrow_err *err);
void template_free(struct template **template);
unsigned template_uses(const struct template *template);
/* The text points into the template or into `scratch`. `event` may be NULL if only the topic is
 * used. */
int template_fill(const struct template *template, const struct record *record,
                  const struct event *event, struct buf *scratch, str *text_out,
                  struct escrow_err *err);

#endif
