/* The types of PostgreSQL and MySQL by name. */
#include <strings.h>

#include "column/column.h"

struct named {
    str name;
    enum column_kind kind;
};

#define NAMED(name, kind) {{name, sizeof(name) - 1}, COLUMN_##kind}

/* Both as format_type() and as pg_type have them. Every other type is text. */
static const struct named postgres[] = {
    NAMED("integer", NUMBER),      NAMED("text", TEXT),          NAMED("character", TEXT),
    NAMED("bigint", NUMBER),       NAMED("timestamp", DATETIME), NAMED("boolean", BOOL),
    NAMED("numeric", NUMBER),      NAMED("uuid", TEXT),          NAMED("smallint", NUMBER),
    NAMED("double", NUMBER),       NAMED("real", NUMBER),        NAMED("date", DATETIME),
    NAMED("jsonb", JSON),          NAMED("json", JSON),          NAMED("time", TIME),
    NAMED("bytea", HEX),           NAMED("interval", INTERVAL),  NAMED("money", MONEY),
    NAMED("bit", BIT_DIGITS),      NAMED("varbit", BIT_DIGITS),  NAMED("oid", NUMBER),
    NAMED("xid8", NUMBER),         NAMED("point", POINT),        NAMED("hstore", HSTORE),
    NAMED("geometry", HEX_WKB),    NAMED("geography", HEX_WKB),  NAMED("vector", JSON),
    NAMED("halfvec", JSON),        NAMED("int", NUMBER),         NAMED("int2", NUMBER),
    NAMED("int4", NUMBER),         NAMED("int8", NUMBER),        NAMED("float4", NUMBER),
    NAMED("float8", NUMBER),       NAMED("decimal", NUMBER),     NAMED("bool", BOOL),
    NAMED("timestamptz", INSTANT), NAMED("timetz", TIME),        NAMED("varchar", TEXT),
};

static const struct named mysql[] = {
    NAMED("tinyint", NUMBER),
    NAMED("smallint", NUMBER),
    NAMED("mediumint", NUMBER),
    NAMED("int", NUMBER),
    NAMED("integer", NUMBER),
    NAMED("bigint", NUMBER),
    NAMED("decimal", NUMBER),
    NAMED("numeric", NUMBER),
    NAMED("float", NUMBER),
    NAMED("double", NUMBER),
    NAMED("real", NUMBER),
    NAMED("year", NUMBER),
    NAMED("bit", NUMBER),
    NAMED("boolean", BOOL),
    NAMED("bool", BOOL),
    NAMED("date", DATETIME),
    NAMED("datetime", DATETIME),
    NAMED("timestamp", INSTANT),
    NAMED("time", TIME),
    NAMED("char", TEXT),
    NAMED("varchar", TEXT),
    NAMED("tinytext", TEXT),
    NAMED("text", TEXT),
    NAMED("mediumtext", TEXT),
    NAMED("longtext", TEXT),
    NAMED("enum", TEXT),
    NAMED("set", SET),
    NAMED("json", JSON),
    NAMED("binary", BYTES),
    NAMED("varbinary", BYTES),
    NAMED("tinyblob", BYTES),
    NAMED("blob", BYTES),
    NAMED("mediumblob", BYTES),
    NAMED("longblob", BYTES),
    NAMED("vector", VECTOR),
    NAMED("geometry", SRID_WKB),
    NAMED("point", SRID_WKB),
    NAMED("linestring", SRID_WKB),
    NAMED("polygon", SRID_WKB),
    NAMED("multipoint", SRID_WKB),
    NAMED("multilinestring", SRID_WKB),
    NAMED("multipolygon", SRID_WKB),
    NAMED("geometrycollection", SRID_WKB),
    NAMED("geomcollection", SRID_WKB),
};

static bool ends(str text, str end)
{
    return text.len >= end.len && str_equal(str_after(text, text.len - end.len), end);
}

/* Looks the first word up, and leaves what follows it. */
static bool take_name(const struct named *names, size_t count, str *rest,
                      struct column_type *type_out)
{
    str word = {rest->ptr, 0};
    while (word.len < rest->len && word.ptr[word.len] != '(' && word.ptr[word.len] != ' ' &&
           word.ptr[word.len] != '[')
        word.len++;
    *rest = str_after(*rest, word.len);
    /* An extension's type may have its schema before it. */
    const char *dot = memrchr(word.ptr, '.', word.len);
    if (dot)
        word = str_after(word, (size_t)(dot + 1 - word.ptr));
    *type_out = (struct column_type){COLUMN_TEXT, 0, false, 0};
    for (size_t i = 0; i < count; i++)
        if (names[i].name.len == word.len && !strncasecmp(names[i].name.ptr, word.ptr, word.len)) {
            type_out->kind = names[i].kind;
            return true;
        }
    return false;
}

bool column_type_postgres(str name, struct column_type *type_out)
{
    str rest = name.ptr ? name : STR("");
    bool is_known = take_name(postgres, COUNT_OF(postgres), &rest, type_out);
    if (ends(rest, STR("[]"))) {
        type_out->delimiter = str_is(name, "box[]") ? ';' : ',';
        rest.len -= 2;
    }
    if (type_out->kind == COLUMN_DATETIME && ends(rest, STR(" with time zone")))
        type_out->kind = COLUMN_INSTANT;
    if (type_out->kind == COLUMN_BIT_DIGITS && ends(rest, STR("(1)")))
        type_out->kind = COLUMN_BOOL;
    if (type_out->kind == COLUMN_MONEY && rest.len == 3 && rest.ptr[1] >= '0' &&
        rest.ptr[1] <= '9') {
        type_out->has_scale = true;
        type_out->scale = rest.ptr[1] - '0';
    }
    return is_known;
}

bool column_type_mysql(str name, struct column_type *type_out)
{
    str rest = name.ptr ? name : STR("");
    bool is_known = take_name(mysql, COUNT_OF(mysql), &rest, type_out);
    if (name.ptr && name.len == strlen("bit(1)") && !strncasecmp(name.ptr, "bit(1)", name.len))
        type_out->kind = COLUMN_BOOL;
    return is_known;
}
