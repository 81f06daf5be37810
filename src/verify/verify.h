/* `escrow verify`, and the replays that mend what it finds. It prints its own results. */
#ifndef VERIFY_VERIFY_H
#define VERIFY_VERIFY_H

#include "conf/conf.h"

/* The flags that take these list their names in the same order. */
enum verify_against {
    VERIFY_AGAINST_BEST,
    VERIFY_AGAINST_LEDGER,
    VERIFY_AGAINST_KAFKA,
    VERIFY_AGAINST_SQL,
    VERIFY_AGAINST_FILE,
};

enum verify_method {
    VERIFY_METHOD_BEST,
    VERIFY_METHOD_PROOF,
    VERIFY_METHOD_SCAN,
    VERIFY_METHOD_MGET,
    VERIFY_METHOD_COUNT,
};

enum verify_format {
    VERIFY_FORMAT_TEXT,
    VERIFY_FORMAT_JSON,
    VERIFY_FORMAT_SCRUTINEER,
    VERIFY_FORMAT_NONE,
};

enum verify_mend {
    VERIFY_MEND_NOTHING,
    VERIFY_MEND_FINDINGS,
    VERIFY_MEND_MISSING,
    VERIFY_MEND_LISTED, /* send each of `ids` again, right or wrong */
};

/* A comparison with a query, which needs no flow; or, without `sql`, with a CDC flow's table. */
struct verify_query {
    const char *db, *user, *password, *sql;
    const char *table, *key, *columns; /* or NULL; the last two have commas between names */
    const char *version_field;         /* NULL: _version */
    bool timestamps;                   /* print versions as times */
    bool ignore_during_run;            /* a version that is a time after the start is no finding */
};

struct verify_gaps {
    const char *field;
    bool has_from, has_to;
    int64_t from, to; /* both included */
};

struct verify_options {
    const struct conf *conf;
    const struct conf_flow *flow;   /* or NULL */
    const struct conf_flow *lender; /* without one: the flow whose cluster is meant; or NULL */
    const char *index;              /* instead of the flow's; or NULL */
    const char *filter;             /* a query in JSON or Lucene's syntax, for the index's side */
    const char *cluster_name;       /* to be confirmed; or NULL */
    const char *ids_path;
    const char *state_path; /* where an incremental query keeps its image */
    enum verify_against against;
    enum verify_method method;
    enum verify_format format;
    enum verify_mend mend;
    struct verify_query query;
    struct verify_gaps gaps;
    struct conf_strings ignored; /* fields; with gaps, keys and ranges of them */
    bool content, incremental, idle, dry_run, mass_delete;
    int64_t since_ms; /* or -1 */
    int64_t memory_bytes, settle_ms, rate, throttle;
};

enum {
    VERIFY_LEAST_MEMORY = 1 << 20,
    VERIFY_DEFAULT_MEMORY = 256 << 20,
    VERIFY_DEFAULT_SETTLE_MS = 2000
};

/* Stands for the proxy, which has acks and no source. */
extern const struct conf_flow verify_proxy_flow;

/* 0: clean, or all mended. 1: findings. -1: it failed, or could not see everything. */
int verify_run(const struct verify_options *options, struct escrow_err *err);

#endif
