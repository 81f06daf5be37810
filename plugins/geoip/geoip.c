#include <arpa/inet.h>

#include "common/address.h"
#include "common/data.h"
#include "common/edit.h"
#include "common/recent.h"
#include "geoip/database.h"

static const struct escrow_option options[] = {
    EDIT_FIELD_OPTION,
    {"target_field", ESCROW_OPT_STRING, .initial = "\"geoip\"", .help = "The object to write."},
    EDIT_MISSING_OPTION,
    {"database_file", ESCROW_OPT_STRING, .initial = "\"GeoLite2-City.mmdb\"",
     .help = "A file in one of `geoip_dirs`; read again when it changes."},
    {"properties", ESCROW_OPT_STRINGS,
     .help = "What to write; by default, the usual ones for the kind of database."},
    {"first_only", ESCROW_OPT_BOOL, .initial = "true",
     .help = "Of a list of addresses, take the first that is found, instead of making a list."},
    {"download_database_on_pipeline_creation", ESCROW_OPT_BOOL,
     .help = "Ignored: escrow downloads nothing."},
    {"fallback_to_default_databases", ESCROW_OPT_BOOL, .help = "Ignored, as in the cluster."},
    {0},
};

struct geoip {
    struct edit edit;
    struct data file;
    struct escrow_err missing; /* says where the file was sought */
    bool first_only;
    uint64_t asked;       /* a bit for each property, or 0 for the defaults */
    struct recent recent; /* from a record's place to its members */
    struct escrow_buf members;
};

static void add_address(struct escrow_buf *out, const struct address *address)
{
    char text[INET6_ADDRSTRLEN];
    inet_ntop(address->len == 4 ? AF_INET : AF_INET6, address->bytes, text, sizeof text);
    add_string_member(out, "ip", str_of(text));
}

/* Like the cluster, it spells out the zeros of an IPv6 network. */
static void add_network(struct escrow_buf *out, struct address address, unsigned bits)
{
    char text[64];
    int len = 0;
    for (unsigned i = bits / 8; i < address.len; i++)
        address.bytes[i] &= (uint8_t)(i == bits / 8 ? 0xff00 >> bits % 8 : 0);
    for (const uint8_t *at = address.bytes; at < address.bytes + address.len;
         at += address.len == 4 ? 1 : 2)
        len += address.len == 4 ? sprintf(text + len, "%u.", at[0])
                                : sprintf(text + len, "%x:", at[0] << 8 | at[1]);
    sprintf(text + len - 1, "/%u", bits);
    add_string_member(out, "network", str_of(text));
}

/* Appends an object to the result, and gives 1; or 0 when nothing is known of the address. */
static int describe(struct geoip *geoip, str value, struct escrow_err *err)
{
    const struct database *database = geoip->file.content;
    struct escrow_buf *out = &geoip->edit.result;
    struct address address;
    struct database_record record;
    if (address_from_value(value, &address, err) < 0)
        return -1;
    int found = database_find(database, &address, &record, err);
    if (found <= 0)
        return found;
    uint64_t properties = geoip->asked ? geoip->asked : database_defaults(database);
    str key = {(const char *)&record.offset, sizeof record.offset};
    str members = recent_get(&geoip->recent, key);
    if (!members.ptr) {
        geoip->members.len = 0;
        escrow_buf_add_char(&geoip->members, '{');
        database_add_members(database, &record, properties, &geoip->members);
        recent_put(&geoip->recent, key, members = escrow_buf_str(&geoip->members));
    }
    if (members.len == 1 && !(properties & (PROPERTY_IP | PROPERTY_NETWORK)))
        return 0;
    escrow_buf_add(out, members);
    if (properties & PROPERTY_IP)
        add_address(out, &address);
    if (properties & PROPERTY_NETWORK)
        add_network(out, address, record.network_bits);
    escrow_buf_add_char(out, '}');
    return 1;
}

static int describe_list(struct geoip *geoip, str list, struct escrow_err *err)
{
    struct escrow_buf *out = &geoip->edit.result;
    struct escrow_scan scan = elements_of(list);
    bool any = false;
    escrow_buf_add_char(out, '[');
    for (str element; (element = next_element(&scan)).ptr;) {
        if (geoip->first_only)
            out->len = 0;
        else
            add_separator(out);
        int found = describe(geoip, element, err);
        if (found < 0 || (found && geoip->first_only))
            return found;
        add_text(out, found ? "" : "null");
        any |= found;
    }
    escrow_buf_add_char(out, ']');
    return any;
}

static int apply(void *self, struct escrow_change *change, struct escrow_err *err)
{
    struct geoip *geoip = self;
    str value;
    int found = edit_read_value(&geoip->edit, change, &value, err);
    if (found <= 0)
        return found;
    host->depends(change, ESCROW_ON_DATA);
    if (data_refresh(&geoip->file))
        recent_clear(&geoip->recent);
    if (!geoip->file.content)
        return escrow_fail(err, "the database is missing: %.900s", geoip->missing.text);
    geoip->edit.result.len = 0;
    found = (escrow_kind_of(value) == ESCROW_ARRAY ? describe_list : describe)(geoip, value, err);
    return found <= 0 ? found : edit_write(&geoip->edit, change, err);
}

static void close_geoip(void *self)
{
    struct geoip *geoip = self;
    data_close(&geoip->file);
    recent_clear(&geoip->recent);
    free(geoip->members.ptr);
    edit_close(geoip);
}

static int read_properties(struct geoip *geoip, const struct escrow_value *names,
                           struct escrow_err *err)
{
    for (size_t i = 0; i < names->count; i++) {
        uint64_t property = database_property(names->items[i].ptr);
        if (!property)
            return escrow_fail(err, "properties: there is no property \"%s\"", names->items[i].ptr);
        geoip->asked |= property;
    }
    return 0;
}

/* A database may be installed later, so a missing one fails the changes and not the config. */
static int open_database(struct geoip *geoip, const struct escrow_config *config,
                         struct escrow_err *err)
{
    static const struct data_format format = {database_load, database_free};
    struct escrow_buf paths = {0};
    str name = escrow_value_of(config, "database_file")->text;
    if (starts_with(name, "/"))
        data_add_path(&paths, ESCROW_NONE, name);
    for (size_t i = 0; !starts_with(name, "/") && i < config->geoip_dir_count; i++)
        data_add_path(&paths, str_of(config->geoip_dirs[i]), name);
    int result = data_open(&geoip->file, &format, escrow_buf_str(&paths), ESCROW_NONE, err);
    free(paths.ptr);
    if (result > 0) {
        geoip->missing = *err;
        host->log(ESCROW_WARN, "%s: geoip fails each address while %s", config->flow, err->text);
    }
    return result < 0 ? -1 : 0;
}

static int open_geoip(const struct escrow_host *table, const struct escrow_config *config,
                      void **self_out, struct escrow_err *err)
{
    struct geoip *geoip = *self_out = edit_open(table, config, sizeof *geoip, err);
    if (!geoip)
        return -1;
    geoip->first_only = escrow_value_of(config, "first_only")->flag;
    if (read_properties(geoip, escrow_value_of(config, "properties"), err) == 0 &&
        open_database(geoip, config, err) == 0)
        return 0;
    close_geoip(geoip);
    return -1;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "geoip",
    .summary = "Looks up an IP address in a MaxMind database.",
    .options = options,
    .open = open_geoip,
    .apply = apply,
    .close = close_geoip,
};
