#include "debezium/key.h"

#include "debezium/envelope.h"

void key_reader_close(struct key_reader *reader)
{
    cache_free(&reader->topics);
    free(reader->columns.columns);
    free(reader->text.ptr);
}

/* MongoDB's key is {"id": TEXT}, where the text is the JSON of `_id`. A number needs no decoding.
 */
static bool may_be_mongo(const struct row *key)
{
    if (key->count != 1 || !escrow_str_is(key->columns[0].name, "id"))
        return false;
    str text = raw_text(key->columns[0].value);
    return starts(text, ESCROW_STR("{")) || starts(text, ESCROW_STR("\\\""));
}

/*
 * A table's text key may look like that too. An envelope names its connector, and so does a header
 * in recent versions. A tombstone without one is like its topic's last change.
 */
static bool is_mongo(struct key_reader *reader, const struct escrow_record *record, str source)
{
    const struct escrow_host *host = reader->converter->host;
    str connector = raw_text(host->member(source, ESCROW_STR("connector")));
    if (!connector.ptr)
        connector = host->header(record, ESCROW_STR("__debezium.context.connectorName"));
    bool *mongo = cache_get(&reader->topics, record->topic);
    if (!mongo) {
        mongo = must(malloc(sizeof *mongo));
        *mongo = true;
        cache_put(&reader->topics, record->topic, mongo, sizeof *mongo);
    }
    if (connector.ptr)
        *mongo = memmem(connector.ptr, connector.len, "mongo", 5);
    return *mongo;
}

int key_read(struct key_reader *reader, const struct escrow_record *record, str source,
             struct escrow_event *event, struct escrow_err *err)
{
    const struct escrow_host *host = reader->converter->host;
    reader->columns.count = 0;
    if (!record->key.ptr)
        return 0;
    str text = without_bom(record->key), key = row_read(host, text, &reader->columns, err);
    if (!key.ptr) {
        if (starts(text, ESCROW_STR("{\"")) || starts(text, ESCROW_STR("\0")))
            return fail_in(err, "the key is not JSON%s",
                           text.ptr[0] ? ""
                                       : "; set the flow's `registry` if it is Avro or Protobuf, "
                                         "or else `key_format`");
        event->key = text; /* from StringConverter */
        return 0;
    }
    str payload = envelope_unwrap(&reader->columns);
    if (payload.ptr && !(key = row_read(host, payload, &reader->columns, err)).ptr)
        return fail_in(err, "the key");

    if (may_be_mongo(&reader->columns) && is_mongo(reader, record, source)) {
        str id = mongo_decode(reader->mongo, reader->columns.columns[0].value, false, &reader->text,
                              err);
        key = id.ptr ? id : key;
    } else if (reader->types) {
        reader->text.len = 0;
        reader->converter->for_id = true;
        int status = type_convert(reader->converter, reader->types, key, &reader->text, err);
        reader->converter->for_id = false;
        if (status < 0)
            return fail_in(err, "the key");
        key = escrow_buf_str(&reader->text);
    }
    event->key = is_set(key) ? key : ESCROW_NONE;
    event->json_key = true;
    return 0;
}
