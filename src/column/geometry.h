/* Shapes as WKT in a JSON string, which both `geo_point` and `geo_shape` fields read. */
#ifndef COLUMN_GEOMETRY_H
#define COLUMN_GEOMETRY_H

#include "base/str.h"

/* From WKB, ISO's or PostGIS's. False for curves and surfaces, which the cluster does not know. */
bool geometry_put_wkb(str wkb, struct escrow_buf *out);
/* From PostgreSQL's (1,2). */
bool geometry_put_point(str text, struct escrow_buf *out);
/* From WKT: the cluster refuses brackets around each point of a MULTIPOINT. */
bool geometry_put_wkt(str text, struct escrow_buf *out);

#endif
