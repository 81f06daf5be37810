#include "plugin/metadata.h"

#include <ctype.h>

#include "base/err.h"
#include "json/span.h"

static const char *const names[METADATA_ALL_COUNT] = {
    "_index",        "_id",        "_routing",         "_pipeline",         "_version",
    "_version_type", "_if_seq_no", "_if_primary_term", "_dynamic_templates"};

void metadata_free(struct metadata *metadata)
{
    for (int i = 0; i < METADATA_ALL_COUNT; i++)
        buf_free(&metadata->before[i]);
    for (int i = 0; i < METADATA_COUNT; i++)
        buf_free(&metadata->texts[i]);
}

/* Why filters may not set it in this flow, or NULL. */
static const char *objection(const struct conf_flow *flow, int name)
{
    if (name >= METADATA_COUNT)
        return "escrow makes each request's version and options itself; remove that filter, or "
               "leave this pipeline in the cluster";
    if (!flow->index)
        return "the proxy's clients choose it; leave this pipeline in the cluster";
    if (!conf_flow_keyed(flow) || name == METADATA_PIPELINE ||
        (name == METADATA_INDEX && flow->never_deletes))
        return NULL;
    if (name == METADATA_ROUTING)
        return "a keyed flow must know beforehand that its documents can move; set a field, and "
               "write routing = \"{field:NAME}\"";
    return name == METADATA_INDEX
               ? "in a keyed flow a delete passes no filter, and could not find its document; if "
                 "the records are events, set id = \"position\", or keep their IDs with deletes = "
                 "false"
               : "in a keyed flow a delete passes no filter, and could not find its document; if "
                 "the records are events, set id = \"position\"";
}

static int check_write(const struct conf_flow *flow, int name, struct escrow_err *err)
{
    const char *why = objection(flow, name);
    return why ? err_set(err, "a filter cannot set %s: %s", names[name], why) : 0;
}

static bool is_in_name(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '-';
}

static bool ends_with(str text, str suffix)
{
    return text.len >= suffix.len && str_equal(str_after(text, text.len - suffix.len), suffix);
}

/* As a word of its own or after `ctx.`, but not as the end of a longer path. */
static bool mentions(str text, const char *name)
{
    size_t len = strlen(name);
    for (str rest = text; rest.len;) {
        const char *found = memmem(rest.ptr, rest.len, name, len);
        if (!found)
            break;
        str before = {text.ptr, (size_t)(found - text.ptr)};
        rest = str_after(text, before.len + len);
        if (rest.len && is_in_name(*rest.ptr))
            continue;
        if (!before.len || (found[-1] != '.' && !is_in_name(found[-1])) ||
            ends_with(before, STR("ctx.")) || ends_with(before, STR("ctx?.")))
            return true;
    }
    return false;
}

int metadata_note(struct metadata *metadata, const struct conf_flow *flow, str text,
                  enum metadata_use use, struct escrow_err *err)
{
    if (use != METADATA_WRITES && mentions(text, "@timestamp"))
        metadata->names_timestamp = true;
    for (int i = 0; i < METADATA_ALL_COUNT; i++) {
        if (!mentions(text, names[i]))
            continue;
        metadata->named |= 1U << i;
        metadata->may_write |= (unsigned)(use != METADATA_READS) << i;
        if (use != METADATA_WRITES || !str_is(text, names[i]))
            continue;
        metadata->writes |= 1U << i;
        return check_write(flow, i, err);
    }
    return 0;
}

bool metadata_may_change(const struct metadata *metadata, const struct conf_flow *flow,
                         enum metadata_name name)
{
    return metadata->may_write & 1U << name && !objection(flow, name);
}

void metadata_put(struct metadata *metadata, struct doc *doc, const str values[METADATA_COUNT])
{
    metadata->own = 0;
    for (int i = 0; i < METADATA_ALL_COUNT; i++) {
        if (!(metadata->named & 1U << i))
            continue;
        struct buf *before = &metadata->before[i];
        struct escrow_err ignored;
        str name = str_of(names[i]), own = doc_get(doc, name);
        before->len = 0;
        /* A filter that makes the next index from this one must not start from the document's. */
        if (own.ptr && !(i == METADATA_INDEX && metadata->writes & 1U << i)) {
            metadata->own |= 1U << i;
            buf_add(before, own);
        } else if (i < METADATA_COUNT && values[i].ptr && span_is_utf8(values[i])) {
            span_quote(values[i], before);
            doc_set(doc, name, buf_str(before), &ignored);
        } else if (own.ptr) {
            doc_remove(doc, name);
        }
    }
}

static int take_change(struct metadata *metadata, const struct conf_flow *flow, int name, str json,
                       struct escrow_err *err)
{
    enum escrow_kind kind = span_kind(json);
    bool cleared = kind <= ESCROW_NULL, had_value = metadata->before[name].len;
    /* Without an index or ID of its own, a change has the flow's. */
    if (cleared && (!had_value || metadata->own & 1U << name || name <= METADATA_ID))
        return 0;
    if (check_write(flow, name, err) < 0)
        return -1;
    if (kind >= ESCROW_ARRAY || (str_is(json, "\"\"") && name <= METADATA_ID))
        return err_set(err, "a filter set %s to %s; it must be text", names[name],
                       kind == ESCROW_STRING ? "an empty string" : span_kind_name(json));
    struct buf *text = &metadata->texts[name];
    text->len = 0;
    if (!cleared)
        span_text(json, text);
    metadata->values[name] = text->len ? buf_str(text) : STR_ABSENT;
    metadata->changed |= 1U << name;
    return 0;
}

int metadata_take(struct metadata *metadata, const struct conf_flow *flow, struct doc *doc,
                  struct escrow_err *err)
{
    for (int i = 0; i < METADATA_ALL_COUNT; i++) {
        if (!(metadata->named & 1U << i))
            continue;
        str name = str_of(names[i]), json = doc_get(doc, name);
        bool same = str_equal(json, buf_str(&metadata->before[i]));
        if (!same && take_change(metadata, flow, i, json, err) < 0) {
            metadata->changed = 0;
            return -1;
        }
        if (json.ptr && !(same && metadata->own & 1U << i))
            doc_remove(doc, name);
    }
    return 0;
}
