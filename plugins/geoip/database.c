#include "geoip/database.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <maxminddb.h>
#include <netinet/in.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "common/java.h"

enum kind {
    CITY = 1,
    COUNTRY = 2,
    ASN = 4,
    ENTERPRISE = 8,
    ISP = 16,
    ANONYMOUS = 32,
    CONNECTION = 64,
    DOMAIN_NAME = 128,
    PLACES = CITY | ENTERPRISE
};

enum shape {
    SCALAR,
    FLAG,   /* false where the record lacks it */
    REGION, /* the country's code, a dash and its own */
    POINT
};

/* The index -1 is the most specific subdivision. An Enterprise database keeps traits apart. */
static const struct property {
    const char *name;
    unsigned default_for; /* kinds */
    enum shape shape;
    const char *path[5];
} properties[] = {
    {"ip", ASN | ISP, SCALAR, {NULL}},
    {"network", ASN | ISP, SCALAR, {NULL}},
    {"continent_name", PLACES | COUNTRY, SCALAR, {"continent", "names", "en"}},
    {"continent_code", 0, SCALAR, {"continent", "code"}},
    {"country_iso_code", PLACES | COUNTRY, SCALAR, {"country", "iso_code"}},
    {"country_name", PLACES | COUNTRY, SCALAR, {"country", "names", "en"}},
    {"country_in_european_union", 0, FLAG, {"country", "is_in_european_union"}},
    {"country_confidence", 0, SCALAR, {"country", "confidence"}},
    {"registered_country_iso_code", 0, SCALAR, {"registered_country", "iso_code"}},
    {"registered_country_name", 0, SCALAR, {"registered_country", "names", "en"}},
    {"registered_country_in_european_union",
     0,
     FLAG,
     {"registered_country", "is_in_european_union"}},
    {"region_iso_code", PLACES, REGION, {"subdivisions", "-1", "iso_code"}},
    {"region_name", PLACES, SCALAR, {"subdivisions", "-1", "names", "en"}},
    {"city_name", PLACES, SCALAR, {"city", "names", "en"}},
    {"city_confidence", 0, SCALAR, {"city", "confidence"}},
    {"postal_code", 0, SCALAR, {"postal", "code"}},
    {"postal_confidence", 0, SCALAR, {"postal", "confidence"}},
    {"timezone", 0, SCALAR, {"location", "time_zone"}},
    {"location", PLACES, POINT, {"location"}},
    {"accuracy_radius", 0, SCALAR, {"location", "accuracy_radius"}},
    {"asn", ASN | ISP, SCALAR, {"autonomous_system_number"}},
    {"organization_name", ASN | ISP, SCALAR, {"autonomous_system_organization"}},
    {"isp", ISP, SCALAR, {"isp"}},
    {"isp_organization_name", ISP, SCALAR, {"organization"}},
    {"mobile_country_code", ISP, SCALAR, {"mobile_country_code"}},
    {"mobile_network_code", ISP, SCALAR, {"mobile_network_code"}},
    {"user_type", 0, SCALAR, {"user_type"}},
    {"connection_type", CONNECTION, SCALAR, {"connection_type"}},
    {"domain", DOMAIN_NAME, SCALAR, {"domain"}},
    {"hosting_provider", ANONYMOUS, FLAG, {"is_hosting_provider"}},
    {"tor_exit_node", ANONYMOUS, FLAG, {"is_tor_exit_node"}},
    {"anonymous_vpn", ANONYMOUS, FLAG, {"is_anonymous_vpn"}},
    {"anonymous", ANONYMOUS, FLAG, {"is_anonymous"}},
    {"public_proxy", ANONYMOUS, FLAG, {"is_public_proxy"}},
    {"residential_proxy", ANONYMOUS, FLAG, {"is_residential_proxy"}},
};

struct database {
    MMDB_s mmdb;
    enum kind kind;
    uint64_t defaults;
};

/*
 * libmaxminddb maps its file, and a mapped file that is overwritten in place, as by cp, kills the
 * process. So it is given a copy in memory.
 */
static int open_copy(const char *path, MMDB_s *mmdb, struct escrow_err *err)
{
    int from = open(path, O_RDONLY | O_CLOEXEC);
    int copy = from < 0 ? -1 : memfd_create("geoip", MFD_CLOEXEC);
    ssize_t sent = copy < 0 ? -1 : 1;
    while (sent > 0)
        sent = sendfile(copy, from, NULL, 1 << 30);
    int result = sent < 0 ? escrow_fail(err, "%s", strerror(errno)) : 0;
    if (result == 0) {
        char name[32];
        snprintf(name, sizeof name, "/proc/self/fd/%d", copy);
        int code = MMDB_open(name, MMDB_MODE_MMAP, mmdb);
        if (code != MMDB_SUCCESS)
            result = escrow_fail(err, "it is not a MaxMind database: %s", MMDB_strerror(code));
    }
    if (from >= 0)
        close(from);
    if (copy >= 0)
        close(copy);
    return result;
}

void *database_load(const char *path, str settings, struct escrow_err *err)
{
    static const char *const kinds[] = {
        "-City",         "-Country",         "-ASN",   "-Enterprise", "-ISP",
        "-Anonymous-IP", "-Connection-Type", "-Domain"};
    (void)settings;
    struct database *database = filter_grow(NULL, 0, sizeof *database);
    if (open_copy(path, &database->mmdb, err) < 0) {
        free(database);
        return NULL;
    }
    const char *type = database->mmdb.metadata.database_type;
    for (size_t i = 0; !database->kind && i < COUNT_OF(kinds); i++)
        if (strstr(type, kinds[i]))
            database->kind = (enum kind)(1 << i);
    for (size_t i = 0; i < COUNT_OF(properties); i++)
        if (properties[i].default_for & database->kind)
            database->defaults |= UINT64_C(1) << i;
    if (database->kind)
        return database;
    escrow_say(err, "a database of the type %s is not supported", type);
    database_free(database);
    return NULL;
}

void database_free(void *database)
{
    MMDB_close(&((struct database *)database)->mmdb);
    free(database);
}

uint64_t database_property(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(properties); i++)
        if (strcasecmp(name, properties[i].name) == 0)
            return UINT64_C(1) << i;
    return 0;
}

uint64_t database_defaults(const struct database *database)
{
    return database->defaults;
}

int database_find(const struct database *database, const struct address *address,
                  struct database_record *record_out, struct escrow_err *err)
{
    struct sockaddr_in four = {.sin_family = AF_INET};
    struct sockaddr_in6 six = {.sin6_family = AF_INET6};
    bool is_four = address->len == 4, has_six = database->mmdb.metadata.ip_version == 6;
    if (!is_four && !has_six)
        return 0;
    memcpy(is_four ? (void *)&four.sin_addr : (void *)&six.sin6_addr, address->bytes, address->len);
    int code;
    MMDB_lookup_result_s result = MMDB_lookup_sockaddr(
        &database->mmdb, is_four ? (struct sockaddr *)&four : (struct sockaddr *)&six, &code);
    if (code != MMDB_SUCCESS)
        return escrow_fail(err, "the database is damaged: %s", MMDB_strerror(code));
    unsigned skipped = is_four && has_six ? 96 : 0;
    *record_out = (struct database_record){result.entry.offset,
                                           result.netmask > skipped ? result.netmask - skipped : 0};
    return result.found_entry;
}

/* One without `has_data` when there is none. */
static MMDB_entry_data_s value_at(MMDB_entry_s entry, const char *const *path)
{
    MMDB_entry_data_s value;
    if (MMDB_aget_value(&entry, &value, path) != MMDB_SUCCESS)
        value.has_data = false;
    return value;
}

static str text_in(MMDB_entry_data_s value)
{
    if (!value.has_data || value.type != MMDB_DATA_TYPE_UTF8_STRING)
        return ESCROW_NONE;
    str text = {value.utf8_string, value.data_size};
    return host->is_utf8(text) ? text : ESCROW_NONE;
}

static void add_point(MMDB_entry_s location, struct escrow_buf *json)
{
    MMDB_entry_data_s lat = value_at(location, (const char *[]){"latitude", NULL});
    MMDB_entry_data_s lon = value_at(location, (const char *[]){"longitude", NULL});
    if (!lat.has_data || lat.type != MMDB_DATA_TYPE_DOUBLE || !lon.has_data ||
        lon.type != MMDB_DATA_TYPE_DOUBLE || !isfinite(lat.double_value + lon.double_value))
        return;
    add_name(json, ESCROW_STR("location"));
    add_text(json, "{\"lat\":");
    java_add_real(lat.double_value, false, json);
    add_text(json, ",\"lon\":");
    java_add_real(lon.double_value, false, json);
    add_text(json, "}");
}

static void add_property(MMDB_entry_s entry, const struct property *property,
                         struct escrow_buf *json)
{
    static const char *const country_path[] = {"country", "iso_code", NULL};
    MMDB_entry_data_s value = value_at(entry, property->path);
    str text = text_in(value);
    if (property->shape == FLAG) {
        const char *const parent[] = {property->path[0], NULL};
        if (property->path[1] && !value_at(entry, parent).has_data)
            return;
        add_name(json, str_of(property->name));
        add_text(json, value.has_data && value.type == MMDB_DATA_TYPE_BOOLEAN && value.boolean
                           ? "true"
                           : "false");
    } else if (!value.has_data) {
        return;
    } else if (property->shape == POINT) {
        add_point((MMDB_entry_s){entry.mmdb, value.offset}, json);
    } else if (property->shape == REGION) {
        str country = text_in(value_at(entry, country_path));
        char code[32];
        if (country.ptr && text.ptr && country.len + text.len + 1 < sizeof code) {
            snprintf(code, sizeof code, "%.*s-%.*s", ESCROW_STR_ARG(country), ESCROW_STR_ARG(text));
            add_string_member(json, property->name, str_of(code));
        }
    } else if (value.type == MMDB_DATA_TYPE_UINT16 || value.type == MMDB_DATA_TYPE_UINT32) {
        add_name(json, str_of(property->name));
        host->add_int(value.type == MMDB_DATA_TYPE_UINT16 ? value.uint16 : value.uint32, json);
    } else {
        add_string_member(json, property->name, text);
    }
}

void database_add_members(const struct database *database, const struct database_record *record,
                          uint64_t wanted, struct escrow_buf *json)
{
    MMDB_entry_s entry = {&database->mmdb, record->offset}, traits = entry;
    if (database->kind == ENTERPRISE) {
        MMDB_entry_data_s value = value_at(entry, (const char *[]){"traits", NULL});
        traits.offset = value.has_data ? value.offset : entry.offset;
    }
    for (size_t i = 0; i < COUNT_OF(properties); i++) {
        const struct property *property = &properties[i];
        if (wanted >> i & 1 && property->path[0])
            add_property(property->path[1] || property->shape == POINT ? entry : traits, property,
                         json);
    }
}
