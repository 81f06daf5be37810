/* The table in metrics.def, as Prometheus and people read it. */
#ifndef MONITOR_METRICS_H
#define MONITOR_METRICS_H

#include <jansson.h>

#include "base/buf.h"

/*
 * Appends the text exposition of a snapshot (snapshot.h). Counters are given less their value in
 * `first`, the one taken at the start: the ledger's totals outlive the process and step back after
 * a crash, which Prometheus would read as a burst of their whole size.
 */
void metrics_expose(json_t *snapshot, json_t *first, struct buf *out);
/* Appends a Markdown table of every metric. */
void metrics_describe(struct buf *out);

#endif
