#include "source/sql/url.h"

#include <ctype.h>
#include <strings.h>

#include "base/err.h"
#include "base/mem.h"

#define ENCODE_IT "; percent-encode @ / ? & and %% in a password, or give the password apart"

enum family {
    FAMILY_POSTGRES,
    FAMILY_MYSQL,
    FAMILY_SQLSERVER
};

static const struct scheme {
    const char *prefix;
    enum family family;
} schemes[] = {
    {"postgresql://", FAMILY_POSTGRES},
    {"postgres://", FAMILY_POSTGRES},
    {"crate://", FAMILY_POSTGRES},
    {"mysql://", FAMILY_MYSQL},
    {"mariadb://", FAMILY_MYSQL},
    {"sqlserver://", FAMILY_SQLSERVER},
    {"jtds:sqlserver://", FAMILY_SQLSERVER},
};

/* What each family's driver calls the parts of a URL. */
static const struct words {
    const char *host, *port, *database, *user, *password;
} words[] = {
    [FAMILY_POSTGRES] = {"host", "port", "dbname", "user", "password"},
    [FAMILY_MYSQL] = {"Server", "Port", "Database", "UID", "PWD"},
    [FAMILY_SQLSERVER] = {"Server", "Port", "Database", "UID", "PWD"},
};

/* JDBC properties that matter here. A NULL `value` matches any; a NULL `gives` passes it on. */
static const struct property {
    enum family family;
    const char *name, *value, *setting, *gives;
} properties[] = {
    {FAMILY_POSTGRES, "sslmode", NULL, "sslmode", NULL},
    {FAMILY_POSTGRES, "sslrootcert", NULL, "sslrootcert", NULL},
    {FAMILY_POSTGRES, "sslcert", NULL, "sslcert", NULL},
    {FAMILY_POSTGRES, "sslkey", NULL, "sslkey", NULL},
    {FAMILY_POSTGRES, "sslpassword", NULL, "sslpassword", NULL},
    {FAMILY_POSTGRES, "options", NULL, "options", NULL},
    {FAMILY_POSTGRES, "ApplicationName", NULL, "application_name", NULL},
    {FAMILY_MYSQL, "useSSL", "true", "FORCETLS", "1"},
    {FAMILY_MYSQL, "requireSSL", "true", "FORCETLS", "1"},
    {FAMILY_MYSQL, "sslMode", "REQUIRED", "FORCETLS", "1"},
    {FAMILY_MYSQL, "sslMode", "trust", "FORCETLS", "1"},
    {FAMILY_MYSQL, "sslMode", "VERIFY_CA", "SSLVERIFY", "1"},
    {FAMILY_MYSQL, "sslMode", "VERIFY_IDENTITY", "SSLVERIFY", "1"},
    {FAMILY_MYSQL, "sslMode", "verify-ca", "SSLVERIFY", "1"},
    {FAMILY_MYSQL, "sslMode", "verify-full", "SSLVERIFY", "1"},
    {FAMILY_MYSQL, "verifyServerCertificate", "true", "SSLVERIFY", "1"},
    {FAMILY_MYSQL, "serverSslCert", NULL, "SSLCA", NULL},
    {FAMILY_SQLSERVER, "databaseName", NULL, "Database", NULL},
    {FAMILY_SQLSERVER, "database", NULL, "Database", NULL},
    {FAMILY_SQLSERVER, "portNumber", NULL, "Port", NULL},
    {FAMILY_SQLSERVER, "encrypt", "false", "Encryption", "request"},
};

struct parser {
    struct url *url;
    enum family family;
    bool jdbc, verbatim; /* verbatim: an ODBC connection string */
    bool crowded;
    struct buf name, value;
};

static size_t find(const struct url *url, const char *name)
{
    size_t at = 0;
    while (at < url->count && strcasecmp(url->names[at], name) != 0)
        at++;
    return at;
}

const char *url_get(const struct url *url, const char *name)
{
    return url->values[find(url, name)];
}

static void set(struct parser *parser, const char *name, const char *value)
{
    struct url *url = parser->url;
    size_t at = find(url, name);
    if (at == URL_MAX_SETTINGS) {
        parser->crowded = true;
        return;
    }
    if (at == url->count)
        url->names[url->count++] = mem_text(str_of(name));
    free(url->values[at]);
    url->values[at] = mem_text(str_of(value));
}

static void set_default(struct parser *parser, const char *name, const char *value)
{
    if (!url_get(parser->url, name))
        set(parser, name, value);
}

static void set_property(struct parser *parser, const char *name, const char *value)
{
    const struct words *word = &words[parser->family];
    if (!strcasecmp(name, "user") || !strcasecmp(name, "username")) {
        set(parser, word->user, value);
        return;
    }
    if (!strcasecmp(name, "password")) {
        set(parser, word->password, value);
        return;
    }
    for (size_t i = 0; !parser->verbatim && i < COUNT_OF(properties); i++) {
        const struct property *known = &properties[i];
        if (known->family == parser->family && !strcasecmp(known->name, name) &&
            (!known->value || !strcasecmp(known->value, value))) {
            set(parser, known->setting, known->gives ? known->gives : value);
            return;
        }
    }
    if (parser->family == FAMILY_POSTGRES && !strcmp(name, "ssl")) {
        if (strcmp(value, "false") != 0)
            set_default(parser, "sslmode", "verify-full");
    } else if (parser->family == FAMILY_POSTGRES && !strcmp(name, "currentSchema")) {
        char *option = mem_printf("-csearch_path=%s", value);
        set(parser, "options", option);
        free(option);
    } else if (!parser->jdbc) { /* the rest of JDBC's tune a Java driver */
        set(parser, name, value);
    }
}

/* What comes before the first of `stops`; `rest` is left at that character. */
static str take_until(str *rest, const char *stops)
{
    size_t len = 0;
    while (len < rest->len && !strchr(stops, rest->ptr[len]))
        len++;
    str taken = {rest->ptr, len};
    *rest = str_after(*rest, len);
    return taken;
}

static bool take(str *rest, char wanted)
{
    if (!rest->len || rest->ptr[0] != wanted)
        return false;
    *rest = str_after(*rest, 1);
    return true;
}

/* NULL on a bad escape. */
static const char *decoded(str text, struct buf *out)
{
    out->len = 0;
    for (size_t i = 0; i < text.len; i++) {
        char c = text.ptr[i];
        if (c == '%') {
            if (text.len - i < 3 || !isxdigit((unsigned char)text.ptr[i + 1]) ||
                !isxdigit((unsigned char)text.ptr[i + 2]))
                return NULL;
            c = (char)strtol((char[]){text.ptr[i + 1], text.ptr[i + 2], 0}, NULL, 16);
            i += 2;
        }
        if (!c)
            return NULL;
        buf_add_char(out, c);
    }
    return buf_text(out);
}

static int set_decoded(struct parser *parser, const char *name, str text, struct escrow_err *err)
{
    const char *value = decoded(text, &parser->value);
    if (!value)
        return err_set(err, "the database URL has a bad %% escape" ENCODE_IT);
    if (*value)
        set(parser, name, value);
    return 0;
}

static bool is_setting_name(str name)
{
    for (size_t i = 0; i < name.len; i++)
        if (!isalnum((unsigned char)name.ptr[i]) && !strchr("_-. ", name.ptr[i]))
            return false;
    return name.len > 0;
}

/* name=value;name={value with ; and }} in it} */
static int parse_pairs(struct parser *parser, str rest, struct escrow_err *err)
{
    while ((rest = str_trim(rest)).len) {
        if (take(&rest, ';'))
            continue;
        str name = str_trim(take_until(&rest, "=;"));
        if (!take(&rest, '=') || !is_setting_name(name))
            return err_set(err, "the connection string has a part that is not name=value; put "
                                "a value that holds a semicolon in {braces}");
        parser->name.len = parser->value.len = 0;
        buf_add(&parser->name, name);
        rest = str_trim(rest);
        if (take(&rest, '{')) {
            for (;; buf_add_char(&parser->value, '}')) {
                buf_add(&parser->value, take_until(&rest, "}"));
                if (!take(&rest, '}'))
                    return err_set(err, "the connection string has a { that is never closed");
                if (!take(&rest, '}'))
                    break;
            }
        } else {
            buf_add(&parser->value, str_trim(take_until(&rest, ";")));
        }
        set_property(parser, buf_text(&parser->name), buf_text(&parser->value));
    }
    return 0;
}

static int parse_query(struct parser *parser, str rest, struct escrow_err *err)
{
    while (rest.len) {
        if (take(&rest, '&'))
            continue;
        str name = take_until(&rest, "=&");
        bool has_value = take(&rest, '=');
        const char *value = decoded(take_until(&rest, "&"), &parser->value);
        if (!value || !is_setting_name(name) || (!has_value && !str_is(name, "ssl")))
            return err_set(err,
                           "the database URL has a parameter that is not name=value" ENCODE_IT);
        set_property(parser, decoded(name, &parser->name), value);
    }
    return 0;
}

/* host:port,[::1]:port. libpq takes the hosts and the ports as two lists. */
static int parse_hosts(struct parser *parser, str rest, struct escrow_err *err)
{
    const struct words *word = &words[parser->family];
    struct buf hosts = {0}, ports = {0};
    bool valid = true;
    for (;;) {
        bool bracketed = take(&rest, '[');
        buf_add(&hosts, take_until(&rest, bracketed ? "]" : ":,"));
        valid &= !bracketed || take(&rest, ']');
        if (take(&rest, ':'))
            buf_add(&ports, take_until(&rest, ","));
        if (parser->family != FAMILY_POSTGRES || !take(&rest, ','))
            break;
        buf_add_char(&hosts, ',');
        buf_add_char(&ports, ',');
    }
    int result = -1;
    if (!valid || rest.len || strspn(buf_text(&ports), "0123456789,") != ports.len)
        err_format(err, "the database URL has no valid host:port" ENCODE_IT);
    else if (set_decoded(parser, word->host, buf_str(&hosts), err) == 0)
        result = set_decoded(parser, word->port, buf_str(&ports), err);
    buf_free(&hosts);
    buf_free(&ports);
    return result;
}

static int parse_address(struct parser *parser, str rest, struct escrow_err *err)
{
    const struct words *word = &words[parser->family];
    bool semicolons = parser->family == FAMILY_SQLSERVER;
    str hosts = take_until(&rest, semicolons ? "/?;" : "/?");
    const char *at = memrchr(hosts.ptr, '@', hosts.len);
    if (at) {
        str login = {hosts.ptr, (size_t)(at - hosts.ptr)};
        hosts = str_after(hosts, login.len + 1);
        if (set_decoded(parser, word->user, take_until(&login, ":"), err) < 0 ||
            (take(&login, ':') && set_decoded(parser, word->password, login, err) < 0))
            return -1;
    }
    str database = take(&rest, '/') ? take_until(&rest, semicolons ? "?;" : "?") : STR("");
    if (memchr(database.ptr, '@', database.len))
        return err_set(err, "the database URL has an @ after its host" ENCODE_IT);
    if (parse_hosts(parser, hosts, err) < 0 ||
        set_decoded(parser, word->database, database, err) < 0)
        return -1;
    return take(&rest, '?') ? parse_query(parser, rest, err) : parse_pairs(parser, rest, err);
}

static int parse(struct parser *parser, str text, struct escrow_err *err)
{
    if ((parser->jdbc = str_starts(text, STR("jdbc:"))))
        text = str_after(text, strlen("jdbc:"));
    if (str_starts(text, STR("odbc:"))) {
        *parser = (struct parser){.url = parser->url, .family = FAMILY_MYSQL, .verbatim = true};
        text = str_after(text, strlen("odbc:"));
        if (take_until(&(str){text.ptr, text.len}, "=").len < text.len)
            return parse_pairs(parser, text, err);
        return set_decoded(parser, "DSN", text, err);
    }
    for (size_t i = 0; i < COUNT_OF(schemes); i++) {
        if (!str_starts(text, str_of(schemes[i].prefix)))
            continue;
        parser->family = schemes[i].family;
        if (parser->family == FAMILY_MYSQL)
            set(parser, "Driver", "MariaDB Unicode");
        if (parser->family == FAMILY_SQLSERVER) {
            set(parser, "Driver", "FreeTDS");
            set(parser, "TDS_Version", "7.4");
            set(parser, "Encryption", "require");
        }
        return parse_address(parser, str_after(text, strlen(schemes[i].prefix)), err);
    }
    return err_set(err, "the database URL must start with postgresql://, crate://, mysql://, "
                        "mariadb://, sqlserver:// or odbc:, with or without jdbc: before it");
}

/* What the drivers must be told to give UTF-8, stream, and notice a dead server. */
static void add_defaults(struct parser *parser, int64_t timeout_ms)
{
    const char *driver = url_get(parser->url, "Driver");
    char *seconds = mem_printf("%lld", (long long)(timeout_ms + 999) / 1000);
    if (!parser->url->odbc) {
        set(parser, "client_encoding", "UTF8");
        set_default(parser, "fallback_application_name", "escrow");
    } else if (driver && strcasestr(driver, "freetds")) {
        set_default(parser, "ClientCharset", "UTF-8");
    } else if (driver && (strcasestr(driver, "maria") || strcasestr(driver, "maodbc") ||
                          strcasestr(driver, "mysql"))) {
        set_default(parser, "CHARSET", "utf8mb4");
        set_default(parser, "NO_CACHE", "1");
        set_default(parser, "READ_TIMEOUT", seconds);
    }
    free(seconds);
}

int url_parse(const struct rows_options *options, struct url *url_out, struct escrow_err *err)
{
    *url_out = (struct url){0};
    struct parser parser = {.url = url_out};
    int result =
        parse(&parser, str_trim(str_without_bom((str){options->url, strlen(options->url)})), err);
    url_out->odbc = parser.family != FAMILY_POSTGRES;
    if (options->user)
        set(&parser, words[parser.family].user, options->user);
    if (options->password)
        set(&parser, words[parser.family].password, options->password);
    add_defaults(&parser, options->timeout_ms);
    if (result == 0 && parser.crowded)
        result = err_set(err, "the database URL has more than %d settings", URL_MAX_SETTINGS);
    buf_free(&parser.name);
    buf_free(&parser.value);
    if (result < 0)
        url_clear(url_out);
    return result;
}

void url_clear(struct url *url)
{
    for (size_t i = 0; i < url->count; i++) {
        free(url->names[i]);
        free(url->values[i]);
    }
    *url = (struct url){0};
}

void url_add_odbc(const struct url *url, struct buf *out)
{
    for (size_t i = 0; i < url->count; i++) {
        const char *value = url->values[i];
        bool braced = strpbrk(value, ";{}= \t\n\v\f\r");
        buf_printf(out, "%s=%s", url->names[i], braced ? "{" : "");
        for (; *value; value++) {
            if (*value == '}')
                buf_add_char(out, '}');
            buf_add_char(out, *value);
        }
        buf_add(out, braced ? STR("};") : STR(";"));
    }
}
