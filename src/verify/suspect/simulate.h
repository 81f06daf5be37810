/* What an ingest pipeline makes of a document, only the cluster can say. */
#ifndef VERIFY_SIMULATE_H
#define VERIFY_SIMULATE_H

#include "verify/suspect/suspects.h"

/* Passes the suspects' expected bodies through the ingest pipelines that they would meet. */
int simulate_pipelines(struct check *check, struct suspect **suspects, size_t count,
                       struct escrow_err *err);

#endif
