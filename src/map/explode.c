#include "map/explode.h"

#include "base/err.h"
#include "json/scan.h"
#include "json/span.h"

int explode_open(struct explode *explode, const struct conf_flow *flow, struct escrow_err *err)
{
    if (!flow->explode || json_is_false(flow->explode))
        return 0;
    explode->wanted = true;
    explode->path = str_of(json_string_value(flow->explode));
    if (!explode->path.len && !json_is_true(flow->explode))
        return err_set(err, "explode: must be the path of an array, or true if the record is one");
    if (flow->id_from == CONF_ID_KEY)
        return err_set(err,
                       "explode: the elements would all have the record's key as their ID; "
                       "set id = \"position\", or id = { field = \"...\" } for a field of each");
    return 0;
}

void explode_close(struct explode *explode)
{
    buf_free(&explode->decoded);
    buf_free(&explode->wrapped);
}

static void add_element(struct explode *explode, struct emitted *emitted, struct escrow_event event,
                        str element)
{
    event.row = element;
    event.row_checked = true;
    event.unchanged = STR_ABSENT;
    if (span_kind(element) == ESCROW_OBJECT) {
        emitted_borrow(emitted, &event);
        return;
    }
    explode->wrapped.len = 0;
    buf_add(&explode->wrapped, STR("{\"message\":"));
    buf_add(&explode->wrapped, element);
    buf_add_char(&explode->wrapped, '}');
    event.row = buf_str(&explode->wrapped);
    emitted_add(&emitted->decoded, &event);
}

static int add_elements(struct explode *explode, struct emitted *emitted,
                        const struct escrow_event *event, size_t most, struct escrow_err *err)
{
    struct scan scan;
    scan_init(&scan, str_without_bom(event->row));
    str row = scan_value(&scan);
    if (scan_end(&scan, err) < 0)
        return ESCROW_FAIL;
    str array = span_kind(row) == ESCROW_ARRAY ? row : span_path(row, explode->path);
    if (!explode->path.ptr && span_kind(row) == ESCROW_OBJECT) {
        add_element(explode, emitted, *event, row);
        return ESCROW_KEEP;
    }
    if (span_kind(array) != ESCROW_ARRAY)
        return err_set(err, "`explode` needs an array, but %.*s is %s",
                       STR_ARG(explode->path.ptr ? explode->path : STR("the record")),
                       array.ptr ? span_kind_name(array) : "missing");
    scan_init(&scan, array);
    for (scan_enter(&scan, '['); scan_element(&scan);) {
        if (emitted->count == most)
            return err_set(err, "the record has more than %zu elements; produce smaller batches",
                           most);
        add_element(explode, emitted, *event, scan_value(&scan));
    }
    return ESCROW_KEEP;
}

int explode_events(struct explode *explode, struct emitted *emitted, size_t most,
                   struct escrow_err *err)
{
    size_t count = emitted->count;
    explode->decoded.len = 0;
    buf_add(&explode->decoded, (str){(char *)emitted->events, count * sizeof *emitted->events});
    emitted->count = emitted->writes = 0;
    for (size_t i = 0; i < count; i++) {
        const struct escrow_event *event = &((struct emitted_event *)explode->decoded.ptr)[i].event;
        if (event->is_delete)
            emitted_borrow(emitted, event);
        else if (add_elements(explode, emitted, event, most, err) < 0)
            return ESCROW_FAIL;
    }
    if (emitted->count)
        return ESCROW_KEEP;
    err_format(err, "the array to explode is empty");
    return ESCROW_DROP;
}
