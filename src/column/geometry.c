#include "column/geometry.h"

#include <ctype.h>
#include <math.h>

#include "base/real.h"
#include "column/number.h"

enum shape {
    ANY_SHAPE,
    POINT,
    LINESTRING,
    POLYGON,
    MULTIPOINT,
    MULTILINESTRING,
    MULTIPOLYGON,
    COLLECTION,
};

enum {
    MAX_DEPTH = 32,
    /* PostGIS's flags in a shape's type. ISO adds thousands to it instead. */
    SRID_BIT = 29,
    M_BIT = 30,
    Z_BIT = 31,
};

struct reader {
    str rest;
    bool little_endian, has_z, has_m;
    struct escrow_buf *out;
};

static bool take_bits(struct reader *reader, size_t bytes, uint64_t *bits_out)
{
    if (reader->rest.len < bytes)
        return false;
    *bits_out = 0;
    for (size_t i = 0; i < bytes; i++)
        *bits_out = *bits_out << 8 |
                    (unsigned char)reader->rest.ptr[reader->little_endian ? bytes - 1 - i : i];
    reader->rest = str_after(reader->rest, bytes);
    return true;
}

/* The cluster has no use for a measure. An empty point is one of NaNs. */
static bool put_point(struct reader *reader, bool bracketed)
{
    double parts[4] = {0};
    for (int i = 0; i < 2 + reader->has_z + reader->has_m; i++) {
        uint64_t bits;
        if (!take_bits(reader, sizeof bits, &bits))
            return false;
        memcpy(&parts[i], &bits, sizeof bits);
    }
    if (bracketed && isnan(parts[0])) {
        escrow_buf_add(reader->out, STR("EMPTY"));
        return true;
    }
    escrow_buf_add(reader->out, bracketed ? STR("(") : STR(""));
    for (int i = 0; i < 2 + reader->has_z; i++) {
        char text[REAL_BYTES];
        escrow_buf_add(reader->out, i ? STR(" ") : STR(""));
        escrow_buf_add(reader->out, (str){text, real_text(parts[i], false, REAL_PLAIN, text)});
    }
    escrow_buf_add(reader->out, bracketed ? STR(")") : STR(""));
    return true;
}

static bool put_shape(struct reader *reader, enum shape wanted, int depth);

static bool put_parts(struct reader *reader, enum shape shape, int depth)
{
    uint64_t count;
    if (!take_bits(reader, 4, &count))
        return false;
    for (uint64_t i = 0; i < count; i++) {
        escrow_buf_add(reader->out, i ? STR(", ") : STR("("));
        bool fits = shape == LINESTRING ? put_point(reader, false)
                    : shape == POLYGON  ? put_parts(reader, LINESTRING, depth)
                    : shape == COLLECTION
                        ? put_shape(reader, ANY_SHAPE, depth + 1)
                        : put_shape(reader, shape - MULTIPOINT + POINT, depth + 1);
        if (!fits)
            return false;
    }
    escrow_buf_add(reader->out, count ? STR(")") : STR("EMPTY"));
    return true;
}

/* The parts of a MULTI shape are written without their names. */
static bool put_shape(struct reader *reader, enum shape wanted, int depth)
{
    static const char *const names[] = {
        NULL,          "POINT ",           "LINESTRING ",   "POLYGON ",
        "MULTIPOINT ", "MULTILINESTRING ", "MULTIPOLYGON ", "GEOMETRYCOLLECTION "};
    uint64_t order, type, srid;
    if (depth > MAX_DEPTH || !take_bits(reader, 1, &order) || order > 1)
        return false;
    reader->little_endian = order;
    if (!take_bits(reader, 4, &type) || (type >> SRID_BIT & 1 && !take_bits(reader, 4, &srid)))
        return false;
    uint64_t code = type & ((1U << SRID_BIT) - 1), shape = code % 1000;
    reader->has_z = (type >> Z_BIT | code / 1000) & 1;
    reader->has_m = (type >> M_BIT | code / 2000) & 1;
    if (code >= 4000 || shape < POINT || shape > COLLECTION || (wanted && shape != wanted))
        return false;
    if (!wanted)
        escrow_buf_add(reader->out, str_of(names[shape]));
    return shape == POINT ? put_point(reader, !wanted)
                          : put_parts(reader, (enum shape)shape, depth);
}

bool geometry_put_wkb(str wkb, struct escrow_buf *out)
{
    struct reader reader = {.rest = wkb, .out = out};
    escrow_buf_add_char(out, '"');
    bool fits = put_shape(&reader, ANY_SHAPE, 0) && !reader.rest.len;
    escrow_buf_add_char(out, '"');
    return fits;
}

bool geometry_put_point(str text, struct escrow_buf *out)
{
    if (text.len < 2 || text.ptr[0] != '(' || text.ptr[text.len - 1] != ')')
        return false;
    str y = {text.ptr + 1, text.len - 2}, x = str_cut(&y, ',');
    escrow_buf_add(out, STR("\"POINT ("));
    escrow_buf_add(out, x);
    escrow_buf_add_char(out, ' ');
    escrow_buf_add(out, y);
    escrow_buf_add(out, STR(")\""));
    return number_is_json(x) && number_is_json(y);
}

bool geometry_put_wkt(str text, struct escrow_buf *out)
{
    int depth = -1; /* of the brackets within a MULTIPOINT */
    escrow_buf_add_char(out, '"');
    for (size_t i = 0; i < text.len; i++) {
        char c = text.ptr[i];
        if (!isalnum((unsigned char)c) && !memchr(" (),.+-", c, 7))
            return false;
        if (str_starts(str_after(text, i), STR("MULTIPOINT (")))
            depth = 0;
        bool is_inner = (c == '(' && depth > 0) || (c == ')' && depth > 1);
        if (depth >= 0 && c == '(')
            depth++;
        else if (depth > 0 && c == ')' && --depth == 0)
            depth = -1;
        if (!is_inner)
            escrow_buf_add_char(out, c);
    }
    escrow_buf_add_char(out, '"');
    return true;
}
