#include "source/sql/url.h"

#include <ctype.h>
#include <libpq-fe.h>
#include <strings.h>

#include "base/err.h"
#include "base/log.h"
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

/* These settings are escrow's own, and reach no driver. */
#define NEEDS_TLS "needs TLS"
#define TINY_IS_BOOL "tinyint(1) is boolean"

/*
 * The parameters of JDBC and of other clients. Names and values match in any case, with or without
 * - and _. NULL `values` match any; a NULL `gives` passes it on. Every row that matches applies.
 * One without a `setting` asks for what escrow does anyway.
 */
static const struct property {
    enum family family;
    const char *names, *values, *setting, *gives;
} properties[] = {
    {FAMILY_POSTGRES, "sslmode", NULL, "sslmode", NULL},
    {FAMILY_POSTGRES, "sslrootcert", NULL, "sslrootcert", NULL},
    {FAMILY_POSTGRES, "sslcert", NULL, "sslcert", NULL},
    {FAMILY_POSTGRES, "sslkey", NULL, "sslkey", NULL},
    {FAMILY_POSTGRES, "sslpassword", NULL, "sslpassword", NULL},
    {FAMILY_POSTGRES, "ssl", "false", NULL, NULL},
    {FAMILY_POSTGRES, "gssencmode", NULL, "gssencmode", NULL},
    {FAMILY_POSTGRES, "channelbinding", NULL, "channel_binding", NULL},
    {FAMILY_POSTGRES, "applicationname", NULL, "application_name", NULL},
    {FAMILY_POSTGRES, "targetservertype", "any", NULL, NULL},
    {FAMILY_POSTGRES, "targetservertype", "primary master", "target_session_attrs", "primary"},
    {FAMILY_POSTGRES, "targetservertype", "secondary slave", "target_session_attrs", "standby"},
    {FAMILY_POSTGRES, "targetservertype", "prefersecondary preferslave", "target_session_attrs",
     "prefer-standby"},

    {FAMILY_MYSQL, "ssl usessl requiressl tls forcetls", "true 1", NEEDS_TLS, NULL},
    {FAMILY_MYSQL, "ssl usessl requiressl tls verifyservercertificate", "false 0", NULL, NULL},
    {FAMILY_MYSQL, "sslmode", "disabled disable", NULL, NULL},
    {FAMILY_MYSQL, "sslmode", "preferred prefer", "FORCETLS", "1"},
    {FAMILY_MYSQL, "sslmode", "required require trust", NEEDS_TLS, NULL},
    {FAMILY_MYSQL, "sslmode", "verifyca verifyidentity verifyfull", "SSLVERIFY", "1"},
    {FAMILY_MYSQL, "verifyservercertificate sslverifyservercert tls", "true 1", "SSLVERIFY", "1"},
    {FAMILY_MYSQL, "sslca sslrootcert serversslcert", NULL, "SSLCA", NULL},
    {FAMILY_MYSQL, "sslcapath", NULL, "SSLCAPATH", NULL},
    {FAMILY_MYSQL, "sslcert", NULL, "SSLCERT", NULL},
    {FAMILY_MYSQL, "sslkey", NULL, "SSLKEY", NULL},
    {FAMILY_MYSQL, "sslcipher", NULL, "SSLCIPHER", NULL},
    {FAMILY_MYSQL, "tlsversion tlsversions enabledtlsprotocols", NULL, "TLSVERSION", NULL},
    {FAMILY_MYSQL, "tinyint1isbit", "true", TINY_IS_BOOL, NULL},
    {FAMILY_MYSQL, "tinyint1isbit yearisdatetype", "false", NULL, NULL},
    {FAMILY_MYSQL, "zerodatetimebehavior", "converttonull", NULL, NULL},
    {FAMILY_MYSQL, "servertimezone connectiontimezone", "utc", NULL, NULL},

    {FAMILY_SQLSERVER, "databasename database", NULL, "Database", NULL},
    {FAMILY_SQLSERVER, "portnumber port", NULL, "Port", NULL},
    {FAMILY_SQLSERVER, "servername", NULL, "Server", NULL},
    {FAMILY_SQLSERVER, "applicationname appname", NULL, "APP", NULL},
    {FAMILY_SQLSERVER, "applicationintent", NULL, "ApplicationIntent", NULL},
    {FAMILY_SQLSERVER, "encrypt ssl", "false no optional request off", "Encryption", "request"},
    {FAMILY_SQLSERVER, "encrypt ssl", "true yes mandatory require", "Encryption", "require"},
    {FAMILY_SQLSERVER, "trustservercertificate", "true yes", NULL, NULL},
    {FAMILY_SQLSERVER, "integratedsecurity", "false", NULL, NULL},
};

/* What only tunes a Java driver. */
static const char java_tuning[] =
    "allowmultiqueries allowpublickeyretrieval assumeminserverversion autoreconnect autosave "
    "cacheprepstmts characterencoding charactersetresults connectiontimezone connecttimeout "
    "defaultfetchsize defaultrowfetchsize failoverreadonly logintimeout maxreconnects "
    "preferquerymode preparethreshold prepstmtcachesize prepstmtcachesqllimit readonly "
    "responsebuffering rewritebatchedinserts rewritebatchedstatements selectmethod "
    "sendstringparametersasunicode servertimezone sockettimeout stringtype tcpkeepalive "
    "usecompression usecursorfetch usejdbccomplianttimezoneshift uselegacydatetimecode "
    "useserverprepstmts useunicode zerodatetimebehavior";

/* What the two ODBC drivers read. They pass over anything else without a word. */
static const char *const keywords[] = {
    [FAMILY_MYSQL] =
        "auto_reconnect charset conn_timeout database db description driver dsn forcetls "
        "forwardonly "
        "initstmt interactive no_cache no_prompt option options plugin_dir port pwd read_timeout "
        "schemanoerror server serverkey servername socket sslca sslcapath sslcert sslcipher sslcrl "
        "sslcrlpath sslfp sslfplist sslkey sslverify streamrs tcpip tlskeypwd tlspeerfp "
        "tlspeerfplist tlsversion trace uid use_mycnf write_timeout",
    [FAMILY_SQLSERVER] =
        "address app applicationintent clientcharset database debugflags driver dsn dumpfile "
        "dumpfileappend encryption language mars_connection packetsize port pwd realm server "
        "servername serverspn tds_version textsize timeout trusted_connection uid usentlmv2 wsid",
};

struct parser {
    struct url *url;
    enum family family;
    bool verbatim; /* an ODBC connection string */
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

/* Whether `text` is one of the lower-case words. If `loosely`, its - and _ do not count. */
static bool is_one_of(const char *text, const char *list, bool loosely)
{
    for (str rest = str_of(list); rest.len;) {
        str word = str_cut(&rest, ' ');
        const char *at = text;
        for (; *at; at++) {
            if (word.len && tolower((unsigned char)*at) == *word.ptr)
                word = str_after(word, 1);
            else if (!loosely || (*at != '-' && *at != '_'))
                break;
        }
        if (!*at && !word.len)
            return true;
    }
    return false;
}

/* Returns 1 when a row applied, and -1 when one has the name but none has the value. */
static int apply_properties(struct parser *parser, const char *name, const char *value)
{
    int found = 0;
    for (size_t i = 0; i < COUNT_OF(properties); i++) {
        const struct property *known = &properties[i];
        if (known->family != parser->family || !is_one_of(name, known->names, true))
            continue;
        if (known->values && !is_one_of(value, known->values, true)) {
            found = found ? found : -1;
            continue;
        }
        found = 1;
        if (str_is(str_of(known->setting), NEEDS_TLS))
            parser->url->needs_tls = true;
        else if (str_is(str_of(known->setting), TINY_IS_BOOL))
            parser->url->tiny_is_bool = true;
        else if (known->setting)
            set(parser, known->setting, known->gives ? known->gives : value);
    }
    return found;
}

static bool is_libpq_keyword(const char *name)
{
    PQconninfoOption *options = PQconninfoParse("", NULL), *option = options;
    while (option && option->keyword && strcmp(option->keyword, name) != 0)
        option++;
    bool found = option && option->keyword;
    PQconninfoFree(options);
    return found;
}

/* JDBC's currentSchema is one of libpq's options. */
static void add_option(struct parser *parser, const char *prefix, const char *value)
{
    const char *before = url_get(parser->url, "options");
    char *options = mem_printf("%s%s%s%s", before ? before : "", before ? " " : "", prefix, value);
    set(parser, "options", options);
    free(options);
}

static int refuse_parameter(enum family family, const char *name, bool has_such_name,
                            struct escrow_err *err)
{
    static const char *const for_tls[] = {
        [FAMILY_POSTGRES] = "write sslmode=verify-full, and name a PEM file in sslrootcert",
        [FAMILY_MYSQL] =
            "write mysql://...?ssl-mode=VERIFY_IDENTITY, and name a PEM file in ssl-ca",
        [FAMILY_SQLSERVER] =
            "FreeTDS checks the certificate only when freetds.conf names a `ca file`",
    };
    bool is_for_tls = strcasestr(name, "ssl") || strcasestr(name, "tls") ||
                      strcasestr(name, "cert") || strcasestr(name, "trust") ||
                      strcasestr(name, "encrypt");
    return err_set(err, "the database URL has %s %.40s, which escrow cannot obey; remove it%s%s",
                   has_such_name ? "a value of the parameter" : "the parameter", name,
                   is_for_tls ? ". For TLS, " : "", is_for_tls ? for_tls[family] : "");
}

static int set_property(struct parser *parser, const char *name, const char *value,
                        struct escrow_err *err)
{
    const struct words *word = &words[parser->family];
    bool is_postgres = parser->family == FAMILY_POSTGRES;
    int found = 0;
    if (is_one_of(name, "user username", false))
        set(parser, word->user, value);
    else if (!strcasecmp(name, "password"))
        set(parser, word->password, value);
    else if (is_postgres && !strcmp(name, "ssl") && (!*value || is_one_of(value, "true 1", false)))
        set_default(parser, "sslmode", "verify-full");
    else if (is_postgres && is_one_of(name, "currentschema options", false))
        add_option(parser, strcasecmp(name, "options") ? "-csearch_path=" : "", value);
    else if (!parser->verbatim &&
             (found = apply_properties(parser, name,
                                       *value || strcmp(name, "ssl") != 0 ? value : "true")) > 0)
        return 0;
    else if (parser->verbatim || (is_postgres ? is_libpq_keyword(name)
                                              : is_one_of(name, keywords[parser->family], false)))
        set(parser, name, value);
    else if (is_one_of(name, java_tuning, false))
        log_warn("the database URL's %s tunes a Java driver, and has no effect here; remove it",
                 name);
    else
        return refuse_parameter(parser->family, name, found, err);
    return 0;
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
        if (set_property(parser, buf_text(&parser->name), buf_text(&parser->value), err) < 0)
            return -1;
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
        if (set_property(parser, decoded(name, &parser->name), value, err) < 0)
            return -1;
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
    if (str_starts(text, STR("jdbc:")))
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

static bool has_driver(const struct url *url, const char *part)
{
    const char *driver = url_get(url, "Driver");
    return driver && strcasestr(driver, part);
}

static bool has_freetds(const struct url *url)
{
    return has_driver(url, "freetds") || has_driver(url, "tdsodbc");
}

static bool has_mariadb_driver(const struct url *url)
{
    return has_driver(url, "maria") || has_driver(url, "maodbc");
}

/* A connection string for one of the two drivers whose keywords are known. */
static int check_keywords(const struct url *url, struct escrow_err *err)
{
    enum family family = has_freetds(url) ? FAMILY_SQLSERVER : FAMILY_MYSQL;
    for (size_t i = 0; (has_freetds(url) || has_mariadb_driver(url)) && i < url->count; i++) {
        if (!is_one_of(url->names[i], keywords[family], false))
            return refuse_parameter(family, url->names[i], false, err);
        if (family == FAMILY_SQLSERVER && strstr(url->values[i], "};"))
            return err_set(err, "FreeTDS cannot be given a %s that holds \"};\"; choose another",
                           url->names[i]);
    }
    return 0;
}

/* A certificate is of use only over TLS, and the driver offers that only when it is forced. */
static void settle_tls(struct parser *parser)
{
    static const char *const switches[] = {"FORCETLS", "SSLVERIFY"};
    static const char *const files[] = {"SSLCA", "SSLCAPATH", "SSLCERT", "TLSPEERFP",
                                        "TLSPEERFPLIST"};
    struct url *url = parser->url;
    /* In a URL, FORCETLS alone stands for ssl-mode=PREFERRED. */
    for (size_t i = !parser->verbatim; i < COUNT_OF(switches); i++)
        url->needs_tls |= url_get(url, switches[i]) && strcmp(url_get(url, switches[i]), "0") != 0;
    for (size_t i = 0; i < COUNT_OF(files); i++)
        url->needs_tls |= url_get(url, files[i]) != NULL;
    if (url->needs_tls)
        set(parser, "FORCETLS", "1");
}

/* What the drivers must be told to give UTF-8, stream, and notice a dead server. */
static void add_defaults(struct parser *parser, int64_t timeout_ms)
{
    char *seconds = mem_printf("%lld", (long long)(timeout_ms + 999) / 1000);
    if (!parser->url->odbc) {
        set(parser, "client_encoding", "UTF8");
        set_default(parser, "fallback_application_name", "escrow");
    } else if (has_freetds(parser->url)) {
        set_default(parser, "ClientCharset", "UTF-8");
    } else if (has_mariadb_driver(parser->url) || has_driver(parser->url, "mysql")) {
        settle_tls(parser);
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
    if (options->replicates)
        set(&parser, "replication", "database");
    add_defaults(&parser, options->timeout_ms);
    if (result == 0 && parser.crowded)
        result = err_set(err, "the database URL has more than %d settings", URL_MAX_SETTINGS);
    if (result == 0)
        result = check_keywords(url_out, err);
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
    /* FreeTDS 1.3 reads a value in braces up to the next "};", and leaves "}}" as it is. */
    bool doubles = !has_freetds(url);
    for (size_t i = 0; i < url->count; i++) {
        const char *value = url->values[i];
        bool braced = strpbrk(value, doubles ? ";{}= \t\n\v\f\r" : ";{= \t\n\v\f\r");
        buf_printf(out, "%s=%s", url->names[i], braced ? "{" : "");
        for (; *value; value++) {
            if (*value == '}' && doubles)
                buf_add_char(out, '}');
            buf_add_char(out, *value);
        }
        buf_add(out, braced ? STR("};") : STR(";"));
    }
}
