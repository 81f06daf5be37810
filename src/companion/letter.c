/* The output's reason reads: ... action: ["index", {:_id=>nil, ...}, EVENT], response: {...} */
#include "companion/letter.h"

#include "base/clock.h"
#include "base/err.h"
#include "companion/event.h"
#include "companion/inspect.h"
#include "conf/conf.h"

/* The event, and the cluster's error, may quote the words that are looked for. */
enum {
    MOST_TRIES = 64
};

void letter_free(struct letter *letter)
{
    buf_free(&letter->event);
    buf_free(&letter->request);
    buf_free(&letter->answer);
}

/* Takes all up to the end of the next `mark` off the text. */
static bool pass_mark(str *text, str mark)
{
    const char *found = memmem(text->ptr, text->len, mark.ptr, mark.len);
    if (found)
        *text = str_after(*text, (size_t)(found - text->ptr) + mark.len);
    return found;
}

static json_t *member(const json_t *object, const char *name, const char *old_name)
{
    json_t *value = json_object_get(object, name);
    value = value && !json_is_null(value) ? value : json_object_get(object, old_name);
    return json_is_string(value) || json_is_integer(value) ? value : NULL;
}

/* The action's parameters, as `_bulk` names them today. */
static json_t *read_action(str reason, enum request_op *op_out)
{
    static const char *const names[][2] = {
        {"_index", "index"},       {"_id", "id"},           {"routing", "_routing"},
        {"pipeline", "_pipeline"}, {"version", "_version"}, {"version_type", "_version_type"},
    };
    json_t *action = json_object(), *op = NULL, *given = NULL;
    if (pass_mark(&reason, STR("action: [")) && (op = inspect_read(&reason)) &&
        request_op_named(str_of(json_string_value(op)), op_out) && pass_mark(&reason, STR(",")))
        given = inspect_read(&reason);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        json_object_set(action, names[i][0], member(given, names[i][0], names[i][1]));
    json_decref(op);
    json_decref(given);
    return action;
}

/* The item that the cluster answered, without its action's name; or NULL. */
static json_t *read_response(str reason)
{
    for (int i = 0; i < MOST_TRIES && pass_mark(&reason, STR("response: ")); i++) {
        str rest = reason;
        json_t *response = inspect_read(&rest);
        json_t *item = json_incref(json_object_iter_value(json_object_iter(response)));
        json_decref(response);
        if (json_integer_value(json_object_get(item, "status")) >= 300)
            return item;
        json_decref(item);
    }
    return NULL;
}

static void add_line(struct buf *out, enum request_op op, const json_t *value)
{
    buf_printf(out, "{\"%.*s\":", STR_ARG(request_op_name(op)));
    conf_json_text(value, out);
    buf_add_char(out, '}');
}

static void write_exchange(struct letter *letter, enum request_op op, const json_t *action,
                           json_t *item)
{
    /* The cluster may have made up an ID before it failed, and a replay needs no such ID. */
    json_object_del(item, "_id");
    json_object_set(item, "_id", json_object_get(action, "_id"));
    json_object_set(item, "_index", json_object_get(action, "_index"));
    add_line(&letter->request, op, action);
    buf_add_char(&letter->request, '\n');
    if (op != REQUEST_DELETE) {
        buf_add(&letter->request, op == REQUEST_UPDATE ? STR("{\"doc\":") : STR(""));
        buf_add(&letter->request, buf_str(&letter->event));
        buf_add(&letter->request, op == REQUEST_UPDATE ? STR("}\n") : STR("\n"));
    }
    buf_add(&letter->answer, STR("{\"errors\":true,\"items\":["));
    add_line(&letter->answer, op, item);
    buf_add(&letter->answer, STR("]}"));
}

int letter_read(struct letter *letter, const struct segment_letter *entry, const char *index,
                struct exchange *exchange_out, struct escrow_err *err)
{
    letter->event.len = letter->request.len = letter->answer.len = 0;
    *exchange_out = (struct exchange){0};
    if (!clock_parse(entry->time, &exchange_out->origin.time_ms))
        return err_set(err, "the entry's time is not ISO 8601");
    if (event_to_json(entry->event, &letter->event, err) < 0)
        return -1;
    enum request_op op = REQUEST_INDEX;
    json_t *action = read_action(entry->reason, &op), *item = read_response(entry->reason);
    if (!item)
        item = json_pack("{s:i, s:{s:s, s:o}}", "status", 400, "error", "type", "dead_letter",
                         "reason", failure_json_text(entry->reason));
    if (!json_object_get(action, "_index") &&
        json_object_set(action, "_index", member(item, "_index", "index")) < 0)
        json_object_set_new(action, "_index", json_string(index));
    bool has_index = json_is_string(json_object_get(action, "_index"));
    if (has_index)
        write_exchange(letter, op, action, item);
    json_decref(action);
    json_decref(item);
    exchange_out->request = buf_str(&letter->request);
    exchange_out->answer = buf_str(&letter->answer);
    return has_index ? 0 : err_set(err, "the entry names no index; give one with --index");
}
