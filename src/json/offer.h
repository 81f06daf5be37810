/* The scanner and spans in the types of the plugin ABI. */
#ifndef JSON_OFFER_H
#define JSON_OFFER_H

#include "json/span.h"

/* The JSON part of a `struct escrow_host`'s initializer. */
#define OFFER_JSON                                                                                 \
    .scan_enter = offer_enter, .scan_member = offer_member, .scan_element = offer_element,         \
    .scan_value = offer_value, .scan_end = offer_end, .name_is = span_name_is,                     \
    .member = span_member, .path = span_path, .text = offer_text, .to_int = span_int,              \
    .add_int = offer_add_int, .quote = offer_quote, .is_utf8 = span_is_utf8, .id = offer_id

bool offer_enter(struct escrow_scan *scan, char bracket);
bool offer_member(struct escrow_scan *scan, str *name_out);
bool offer_element(struct escrow_scan *scan);
str offer_value(struct escrow_scan *scan);
int offer_end(struct escrow_scan *scan, struct escrow_err *err);
void offer_text(str span, struct escrow_buf *out);
void offer_add_int(int64_t number, struct escrow_buf *out);
void offer_quote(str bytes, struct escrow_buf *out);
bool offer_id(str key, struct escrow_buf *out);

#endif
