#include "outcome/fields.h"

#include "base/mem.h"
#include "base/pack.h"
#include "json/span.h"

enum {
    MOST_FIELDS = 10000 /* ten times what a mapping takes by default */
};

void field_walk_start(struct field_walk *walk, str document)
{
    scan_init(&walk->scan, document);
    walk->is_object = document.ptr && scan_enter(&walk->scan, '{');
}

bool field_walk_next(struct field_walk *walk)
{
    str raw;
    if (!walk->is_object || !scan_member(&walk->scan, &raw))
        return walk->is_object = false;
    walk->quoted = span_of_name(raw);
    walk->value = scan_value(&walk->scan);
    walk->name.len = 0;
    span_text(walk->quoted, &walk->name);
    walk->hash = hash_of(buf_str(&walk->name), 0);
    return true;
}

void field_walk_clear(struct field_walk *walk)
{
    buf_free(&walk->name);
}

static bool add(struct fields *fields, str name)
{
    struct hash hash = hash_of(name, 0);
    if (table_get(&fields->known, hash) || fields->known.count >= MOST_FIELDS)
        return false;
    table_put(&fields->known, hash, fields);
    pack_str(&fields->names, name);
    return true;
}

void fields_load(struct fields *fields, struct ledger *ledger, const struct conf_flow *flow)
{
    char *state = mem_printf("fields/%s", flow->name);
    for (struct unpack in = {.rest = ledger_state_get(ledger, str_of(state))};
         in.rest.len && !in.broken;)
        add(fields, unpack_str(&in));
    for (size_t i = 0; i < flow->fields.count; i++)
        add(fields, str_of(flow->fields.items[i]));
    free(state);
}

void fields_learn(struct fields *fields, struct ledger *ledger, const char *flow, str document)
{
    struct field_walk walk = {0};
    bool is_new = false;
    for (field_walk_start(&walk, document); field_walk_next(&walk);)
        is_new |= add(fields, buf_str(&walk.name));
    field_walk_clear(&walk);
    if (!is_new || !ledger)
        return;
    char *state = mem_printf("fields/%s", flow);
    ledger_state_put(ledger, str_of(state), buf_str(&fields->names));
    free(state);
}

void fields_clear(struct fields *fields)
{
    table_free(&fields->known);
    buf_free(&fields->names);
}
