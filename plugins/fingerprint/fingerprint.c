
#include "common/digest.h"
#include "common/java.h"
#include "common/members.h"
#include "common/path.h"

static const struct escrow_option options[] = {
    {"fields", ESCROW_OPT_STRINGS, .help = "The fields whose values are hashed."},
    {"target_field", ESCROW_OPT_STRING, .initial = "\"fingerprint\"",
     .help = "The field to write."},
    {"method", ESCROW_OPT_STRING, .initial = "\"SHA-1\"", .help = "The hash.",
     .choices = "MD5|SHA-1|SHA-256|SHA-512|MurmurHash3"},
    {"salt", ESCROW_OPT_STRING, ESCROW_SECRET, .help = "Text that is hashed before the values."},
    {"ignore_missing", ESCROW_OPT_BOOL, .initial = "false", .help = "Pass over a missing field."},
    {"hash_method", ESCROW_OPT_STRING,
     .help = "Gives OpenSearch's fingerprint instead of Elasticsearch's.",
     .choices = "MD5@2.16.0|SHA-1@2.16.0|SHA-256@2.16.0|SHA3-256@2.16.0"},
    {"exclude_fields", ESCROW_OPT_STRINGS,
     .help = "As in OpenSearch: hash all top-level fields but these."},
    {0},
};

struct fingerprint {
    struct escrow_buf *paths; /* sorted; none for the whole document */
    size_t count;
    const struct escrow_value *excluded;
    const char *opensearch_method; /* or NULL for Elasticsearch's */
    str salt;
    bool ignore_missing;
    struct digest digest;
    struct escrow_buf target, input, scratch;
};

/* ---- Elasticsearch: each name and scalar follows a zero byte, in Java's binary form ---- */

static void add_little_endian(uint64_t bits, int size, struct escrow_buf *out)
{
    for (int i = 0; i < size; i++)
        escrow_buf_add_char(out, (char)(bits >> 8 * i));
}

static int add_number(struct fingerprint *self, str span, struct escrow_err *err)
{
    int64_t whole;
    double real;
    uint64_t bits;
    if (host->to_int(span, &whole)) {
        add_little_endian((uint64_t)whole, whole == (int32_t)whole ? 4 : 8, &self->input);
        return 0;
    }
    self->scratch.len = 0;
    escrow_buf_add(&self->scratch, span);
    if (!strpbrk(terminated(&self->scratch).ptr, ".eE"))
        return escrow_fail(err, "cannot convert object of type [java.math.BigInteger] to bytes");
    real = strtod(self->scratch.ptr, NULL);
    memcpy(&bits, &real, sizeof bits);
    add_little_endian(bits, 8, &self->input);
    return 0;
}

static int add_value(struct fingerprint *self, str value, struct escrow_err *err)
{
    enum escrow_kind kind = escrow_kind_of(value);
    int result = 0;
    if (kind == ESCROW_ARRAY) {
        struct escrow_scan scan = elements_of(value);
        for (str element; result == 0 && (element = next_element(&scan)).ptr;)
            result = add_value(self, element, err);
        return result;
    }
    if (kind == ESCROW_OBJECT) {
        struct members members = {0};
        members_gather(&members, value);
        members_sort(&members);
        for (size_t i = 0; result == 0 && i < members.count; i++) {
            escrow_buf_add_char(&self->input, 0);
            escrow_buf_add(&self->input, members_name(&members, i));
            result = add_value(self, members.items[i].value, err);
        }
        members_free(&members);
        return result;
    }
    escrow_buf_add_char(&self->input, 0);
    if (kind == ESCROW_BOOL)
        escrow_buf_add_char(&self->input, value.ptr[0] == 't' ? 1 : 2);
    else if (kind == ESCROW_STRING)
        host->text(value, &self->input);
    return kind == ESCROW_NUMBER ? add_number(self, value, err) : 0;
}

/* ---- OpenSearch: |name|length:text for each value that is no object, and a last | ---- */

/* Adds the leaves below `prefix` to the object that `flat` ends in, under their whole paths. */
static void flatten(str value, struct escrow_buf *prefix, struct escrow_buf *flat)
{
    struct escrow_scan scan = escrow_scan_of(value);
    if (!host->scan_enter(&scan, '{')) {
        add_name(flat, escrow_buf_str(prefix));
        escrow_buf_add(flat, value);
        return;
    }
    size_t len = prefix->len;
    for (str raw; host->scan_member(&scan, &raw); prefix->len = len) {
        escrow_buf_add_char(prefix, '.');
        host->text((str){raw.ptr - 1, raw.len + 2}, prefix);
        flatten(host->scan_value(&scan), prefix, flat);
    }
}

static void add_leaves(struct fingerprint *self, str name, str value)
{
    struct escrow_buf flat = {0};
    struct members leaves = {0};
    self->scratch.len = 0;
    escrow_buf_add(&self->scratch, name);
    escrow_buf_add_char(&flat, '{');
    flatten(value, &self->scratch, &flat);
    escrow_buf_add_char(&flat, '}');
    members_gather(&leaves, escrow_buf_str(&flat));
    members_sort(&leaves);
    for (size_t i = 0; i < leaves.count; i++) {
        str text = java_text_in(&self->scratch, leaves.items[i].value);
        escrow_buf_add_char(&self->input, '|');
        escrow_buf_add(&self->input, members_name(&leaves, i));
        escrow_buf_add_char(&self->input, '|');
        host->add_int(java_length(text), &self->input);
        escrow_buf_add_char(&self->input, ':');
        escrow_buf_add(&self->input, text);
    }
    members_free(&leaves);
    free(flat.ptr);
}

static void add_document(struct fingerprint *self, str document)
{
    struct members members = {0};
    members_gather(&members, document);
    members_sort(&members);
    for (size_t i = 0; i < members.count; i++)
        if (!is_listed(self->excluded, members_name(&members, i)) &&
            !path_is_metadata(members_name(&members, i)))
            add_leaves(self, members_name(&members, i), members.items[i].value);
    members_free(&members);
}

static int apply(void *instance, struct escrow_change *change, struct escrow_err *err)
{
    struct fingerprint *self = instance;
    const char *method = self->opensearch_method;
    bool any = false;
    self->input.len = 0;
    escrow_buf_add(&self->input, self->salt);
    if (!self->count)
        add_document(self, host->get(change, ESCROW_NONE));
    for (size_t i = 0; i < self->count; i++) {
        str path = escrow_buf_str(&self->paths[i]), value = host->get(change, path);
        if (escrow_kind_of(value) <= (method ? ESCROW_ABSENT : ESCROW_NULL)) {
            if (self->ignore_missing)
                continue;
            return escrow_fail(err,
                               method ? "field [%.*s] doesn't exist"
                                      : "missing field [%.*s] when calculating fingerprint",
                               ESCROW_STR_ARG(path));
        }
        any = true;
        if (method)
            add_leaves(self, path, value);
        else if (add_value(self, value, err) < 0)
            return ESCROW_FAIL;
    }
    if (method ? !self->input.len : !any)
        return ESCROW_KEEP;
    self->scratch.len = 0;
    escrow_buf_add_char(&self->scratch, '"');
    if (method) {
        escrow_buf_add_char(&self->input, '|');
        add_text(&self->scratch, method);
        escrow_buf_add_char(&self->scratch, ':');
    }
    digest_add(&self->digest, escrow_buf_str(&self->input), &self->scratch);
    escrow_buf_add_char(&self->scratch, '"');
    return host->set(change, escrow_buf_str(&self->target), escrow_buf_str(&self->scratch), err);
}

static void close_fingerprint(void *instance)
{
    struct fingerprint *self = instance;
    for (size_t i = 0; i < self->count; i++)
        free(self->paths[i].ptr);
    free(self->paths);
    digest_free(&self->digest);
    free(self->target.ptr);
    free(self->input.ptr);
    free(self->scratch.ptr);
    free(self);
}

static int by_path(const void *a, const void *b)
{
    return java_compare(escrow_buf_str(a), escrow_buf_str(b));
}

static int read_fields(struct fingerprint *self, const struct escrow_value *names,
                       struct escrow_err *err)
{
    for (size_t i = 0; i < names->count; i++) {
        /* OpenSearch takes each name once, and no metadata. */
        if (self->opensearch_method &&
            (escrow_is_metadata(names->items[i]) ||
             is_listed(&(struct escrow_value){.items = names->items, .count = i}, names->items[i])))
            continue;
        self->paths = filter_grow(self->paths, self->count++, sizeof *self->paths);
        if (path_from_name(&self->paths[self->count - 1], names->items[i], false, err) < 0)
            return -1;
    }
    if (names->count && !self->count)
        return escrow_fail(err, "fields: OpenSearch's fingerprint leaves out metadata");
    if (self->count)
        qsort(self->paths, self->count, sizeof *self->paths, by_path);
    return 0;
}

static int open_fingerprint(const struct escrow_host *table, const struct escrow_config *config,
                            void **self_out, struct escrow_err *err)
{
    const struct escrow_value *fields = escrow_value_of(config, "fields");
    const struct escrow_value *method = escrow_value_of(config, "method");
    const struct escrow_value *excluded = escrow_value_of(config, "exclude_fields");
    const char *opensearch = escrow_value_of(config, "hash_method")->text.ptr;
    str salt = escrow_value_of(config, "salt")->text;
    if (!opensearch && !fields->count)
        opensearch = "SHA-1@2.16.0";
    if (fields->count && excluded->count)
        return escrow_fail(err, "give either \"fields\" or \"exclude_fields\"");
    if (opensearch && (method->given || salt.ptr))
        return escrow_fail(err, "\"method\" and \"salt\" need \"fields\", and no \"hash_method\"");
    struct fingerprint *self = *self_out = filter_new(table, sizeof *self);
    self->opensearch_method = opensearch;
    self->excluded = excluded;
    self->salt = java_trim(salt).len ? salt : ESCROW_NONE;
    self->ignore_missing = escrow_value_of(config, "ignore_missing")->flag;
    char name[16];
    const char *chosen = opensearch ? opensearch : method->text.ptr;
    snprintf(name, sizeof name, "%.*s", (int)strcspn(chosen, "@"), chosen);
    if (digest_open(&self->digest, name, err) == 0 && read_fields(self, fields, err) == 0 &&
        path_from_name(&self->target, escrow_value_of(config, "target_field")->text, true, err) ==
            0)
        return 0;
    close_fingerprint(self);
    return -1;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,         .name = "fingerprint",    .summary = "Hashes the values of fields.",
    .options = options,         .open = open_fingerprint, .apply = apply,
    .close = close_fingerprint,
};
