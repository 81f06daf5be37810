#include "ledger/catalog.h"

#include "base/mem.h"

struct kept *kept_new(struct rec rec)
{
    size_t span = rec_span(rec);
    struct kept *kept = mem_alloc(sizeof *kept + span + 1);
    kept->address = rec.address;
    memcpy(kept->bytes, rec.bytes, span);
    kept->bytes[span] = '\0';
    return kept;
}

void kept_free_all(struct table *table)
{
    size_t at = 0;
    for (struct kept *kept; (kept = table_next(table, &at));)
        free(kept);
    table_free(table);
}

void catalog_reserve_names(struct catalog *catalog, uint32_t count)
{
    if (count > catalog->name_room) {
        catalog->name_room = (size_t)count * 2;
        catalog->numbered =
            mem_resize(catalog->numbered, catalog->name_room, sizeof *catalog->numbered);
    }
    while (catalog->name_count < count)
        catalog->numbered[catalog->name_count++] = NULL;
}

static void put_name(struct catalog *catalog, struct rec rec)
{
    uint32_t number;
    str text = rec_name(rec, &number);
    catalog_reserve_names(catalog, number);
    struct kept **place = &catalog->numbered[number - 1];
    if (!*place) {
        *place = kept_new(rec);
        table_put(&catalog->names, hash_of(text, 0), *place);
        catalog->bytes += rec_span(rec);
    }
    (*place)->address = rec.address;
}

static void put_state(struct catalog *catalog, struct rec rec)
{
    str value;
    struct hash key = hash_of(rec_state(rec, &value), 0);
    struct kept *old = table_get(&catalog->states, key);
    catalog->bytes -= old ? rec_span(kept_rec(old)) : 0;
    if (value.ptr) {
        table_put(&catalog->states, key, kept_new(rec));
        catalog->bytes += rec_span(rec);
    } else {
        table_remove(&catalog->states, key);
    }
    free(old);
}

void catalog_put(struct catalog *catalog, struct rec rec)
{
    if (rec_type(rec) == REC_NAME)
        put_name(catalog, rec);
    else
        put_state(catalog, rec);
}

struct kept *catalog_current(const struct catalog *catalog, struct rec rec)
{
    str value;
    if (rec_type(rec) == REC_STATE)
        return table_get(&catalog->states, hash_of(rec_state(rec, &value), 0));
    uint32_t number;
    rec_name(rec, &number);
    return number <= catalog->name_count ? catalog->numbered[number - 1] : NULL;
}

void catalog_take_names(struct catalog *catalog, struct catalog *from)
{
    catalog->former = from->former;
    from->former = (struct table){0};
    for (uint32_t i = 0; i < from->name_count; i++) {
        struct kept *old = from->numbered[i];
        struct kept *own = i < catalog->name_count ? catalog->numbered[i] : NULL;
        if (!old)
            continue;
        uint32_t number;
        str text = rec_name(kept_rec(old), &number);
        /* A name that `from` made up, or saw before it was synced, may now be another's. */
        if (own && str_equal(text, rec_name(kept_rec(own), &number))) {
            table_put(&catalog->names, hash_of(text, 0), old);
            catalog->numbered[i] = old;
            from->numbered[i] = own;
        } else {
            table_put(&catalog->former, (struct hash){hash_of(text, 0).lo, (uintptr_t)old}, old);
            from->numbered[i] = NULL;
        }
    }
}

void catalog_free(struct catalog *catalog)
{
    for (uint32_t i = 0; i < catalog->name_count; i++)
        free(catalog->numbered[i]);
    free(catalog->numbered);
    table_free(&catalog->names);
    kept_free_all(&catalog->states);
    kept_free_all(&catalog->former);
    *catalog = (struct catalog){0};
}
