#include "dissect/keys.h"

#include "common/java.h"
#include "common/path.h"

enum {
    MAX_KEYS = 4096
};

static const char *find(str text, str wanted)
{
    return wanted.len == 1 ? memchr(text.ptr, wanted.ptr[0], text.len)
                           : memmem(text.ptr, text.len, wanted.ptr, wanted.len);
}

static int parse_key(struct key *key, str text, struct escrow_err *err)
{
    static const char modifiers[] = "+?*&";
    key->skips_padding = ends_with(text, "->");
    key->name = (str){text.ptr, text.len - (key->skips_padding ? 2 : 0)};
    if (!key->name.len || text.ptr[0] == '?') {
        key->kind = KEY_SKIP;
        return 0;
    }
    if (is_one_of(text.ptr[0], modifiers)) {
        key->kind = (enum key_kind)(KEY_APPEND + (strchr(modifiers, text.ptr[0]) - modifiers));
        key->name = str_after(key->name, 1);
    }
    const char *slash = memchr(key->name.ptr, '/', key->name.len);
    if (slash && key->kind == KEY_APPEND &&
        java_parse_long(slice(slash + 1, key->name.ptr + key->name.len), 10, &key->order))
        key->name = slice(key->name.ptr, slash);
    bool valid = key->name.len;
    for (size_t i = 0; i < key->name.len; i++)
        valid = valid && !is_one_of(key->name.ptr[i], "+?*&/");
    if (!valid)
        return escrow_fail(err,
                           "pattern: %%{%.*s} is no key; write %%{name}, or one of + ? * & before "
                           "the name, and -> after it",
                           ESCROW_STR_ARG(text));
    return key->kind <= KEY_APPEND ? path_from_name(&key->path, key->name, true, err) : 0;
}

static bool comes_before(const struct key *a, const struct key *b)
{
    return a->order < b->order || (a->order == b->order && a < b);
}

/* Where one key of a name appends, all do. Otherwise the last of them gives the value. */
static void link_parts(struct keys *keys, struct key *key)
{
    bool appends = false, is_first = true, is_last = true;
    for (const struct key *other = keys->items; other < keys->items + keys->count; other++) {
        if (other->kind > KEY_APPEND || !str_equal(other->name, key->name))
            continue;
        appends |= other->kind == KEY_APPEND;
        is_first &= !comes_before(other, key);
        is_last &= other <= key;
        if (comes_before(key, other) && (!key->next || comes_before(other, key->next)))
            key->next = other;
    }
    key->writes = appends ? is_first : is_last;
}

static int link_reference(struct keys *keys, struct key *key, struct escrow_err *err)
{
    size_t count = 0;
    for (const struct key *other = keys->items; other < keys->items + keys->count; other++)
        if (other->kind >= KEY_NAME && other != key && str_equal(other->name, key->name)) {
            key->next = other;
            count++;
        }
    key->writes = key->kind == KEY_NAME;
    if (count == 1 && key->next->kind != key->kind)
        return 0;
    return escrow_fail(err, "pattern: there must be one %%{*%.*s} and one %%{&%.*s}",
                       ESCROW_STR_ARG(key->name), ESCROW_STR_ARG(key->name));
}

static int link_keys(struct keys *keys, struct escrow_err *err)
{
    bool any = false;
    for (size_t i = 0; i < keys->count; i++) {
        struct key *key = &keys->items[i];
        if (key->kind <= KEY_APPEND)
            link_parts(keys, key);
        else if (key->kind >= KEY_NAME && link_reference(keys, key, err) < 0)
            return -1;
        any |= key->writes;
    }
    return any ? 0 : escrow_fail(err, "pattern: it has no key that sets a field, such as %%{name}");
}

int keys_parse(struct keys *keys, str pattern, struct escrow_err *err)
{
    const char *end = pattern.ptr + pattern.len, *open = find(pattern, ESCROW_STR("%{"));
    keys->prefix = slice(pattern.ptr, open ? open : end);
    while (open) {
        const char *close = memchr(open, '}', (size_t)(end - open));
        if (!close)
            return escrow_fail(err, "pattern: a %%{ is never closed");
        if (keys->count == MAX_KEYS)
            return escrow_fail(err, "pattern: it has more than %d keys", MAX_KEYS);
        keys->items = filter_grow(keys->items, keys->count, sizeof *keys->items);
        struct key *key = &keys->items[keys->count++];
        if (parse_key(key, slice(open + 2, close), err) < 0)
            return -1;
        /* A delimiter before another key has at least one byte. */
        open = close + 1 < end ? find(slice(close + 2, end), ESCROW_STR("%{")) : NULL;
        key->delimiter = slice(close + 1, open ? open : end);
    }
    return link_keys(keys, err);
}

static bool take(str *text, str wanted)
{
    bool found = text->len >= wanted.len && memcmp(text->ptr, wanted.ptr, wanted.len) == 0;
    *text = str_after(*text, found ? wanted.len : 0);
    return found;
}

bool keys_match(struct keys *keys, str text)
{
    if (!take(&text, keys->prefix) || !text.len)
        return false;
    for (struct key *key = keys->items, *end = key + keys->count; key < end; key++) {
        str delimiter = key->delimiter;
        const char *stop = delimiter.len ? find(text, delimiter) : text.ptr + text.len;
        if (!stop)
            return false;
        key->value = slice(text.ptr, stop);
        text = str_after(text, key->value.len + delimiter.len);
        /* As in the cluster, a repeated delimiter empties the next key, whatever its own is. */
        while (key + 1 < end && take(&text, delimiter))
            if (!key->skips_padding)
                (++key)->value = ESCROW_STR("");
    }
    return true;
}

void keys_free(struct keys *keys)
{
    for (size_t i = 0; i < keys->count; i++)
        free(keys->items[i].path.ptr);
    free(keys->items);
}
