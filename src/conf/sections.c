/* A new section takes a .def file, a struct and a member in conf.h, and a table and a row here. */
#include "conf/sections.h"

#include <stddef.h>

const char conf_required[] = "required";

#define REQUIRED conf_required
#define OPTION(field, key, type, initial, least, most, description)                                \
    {key, CONF_##type, initial, least, most, description, offsetof(struct OWNER, field)},
#define SECTIONS(parent, name, holding, inner, description)                                        \
    {#name, holding,    offsetof(struct parent, name), sizeof(struct conf_##name), name##_options, \
     inner, description}
#define SECTION(parent, name, holding, description)                                                \
    SECTIONS(parent, name, holding, NULL, description)

#define OWNER conf
static const struct conf_option top_options[] = {
#include "conf/top.def"
    {0}};
#undef OWNER

#define OWNER conf_ledger
static const struct conf_option ledger_options[] = {
#include "conf/ledger.def"
    {0}};
#undef OWNER

#define OWNER conf_elastic
static const struct conf_option elastic_options[] = {
#include "conf/elastic.def"
    {0}};
#undef OWNER

#define OWNER conf_flow
static const struct conf_option flow_options[] = {
#include "conf/flow.def"
    {0}};
#undef OWNER

#define OWNER conf_kafka
static const struct conf_option kafka_options[] = {
#include "conf/kafka.def"
    {0}};
#undef OWNER

#define OWNER conf_sql
static const struct conf_option sql_options[] = {
#include "conf/sql.def"
    {0}};
#undef OWNER

#define OWNER conf_changes
static const struct conf_option changes_options[] = {
#include "conf/changes.def"
    {0}};
#undef OWNER

#define OWNER conf_verify
static const struct conf_option verify_options[] = {
#include "conf/verify.def"
    {0}};
#undef OWNER

#define OWNER conf_watch
static const struct conf_option watch_options[] = {
#include "conf/watch.def"
    {0}};
#undef OWNER

#define OWNER conf_multiline
static const struct conf_option multiline_options[] = {
#include "conf/multiline.def"
    {0}};
#undef OWNER

#define OWNER conf_dead_letters
static const struct conf_option dead_letters_options[] = {
#include "conf/dead_letters.def"
    {0}};
#undef OWNER

#define OWNER conf_proxy
static const struct conf_option proxy_options[] = {
#include "conf/proxy.def"
    {0}};
#undef OWNER

#define OWNER conf_monitor
static const struct conf_option monitor_options[] = {
#include "conf/monitor.def"
    {0}};
#undef OWNER

static const struct conf_section changes_sections[] = {
    SECTION(conf_changes, kafka, CONF_OPTIONAL,
            "Topics with those changes. They are read in no group."),
    {0},
};

static const struct conf_section sql_sections[] = {
    SECTIONS(conf_sql, changes, CONF_OPTIONAL, changes_sections,
             "Where the changes of the tables in `depends` come from, in place of polls."),
    {0},
};

static const struct conf_section flow_sections[] = {
    SECTION(conf_flow, kafka, CONF_OPTIONAL, "A source: topics, read in a consumer group."),
    SECTIONS(conf_flow, sql, CONF_OPTIONAL, sql_sections,
             "A source: a table, polled for changed rows."),
    SECTION(conf_flow, multiline, CONF_OPTIONAL,
            "Joins lines, or records of one partition and key, into one event."),
    SECTION(conf_flow, watch, CONF_OPTIONAL, "Tunes a flow whose `mode` is `watch`."),
    SECTION(conf_flow, dead_letters, CONF_OPTIONAL,
            "Moves held changes out of the ledger, to a topic or an index."),
    SECTION(conf_flow, verify, CONF_OPTIONAL, "Has the daemon verify the flow on a schedule."),
    {0},
};

static const struct conf_section top_sections[] = {
    SECTION(conf, elastic, CONF_ALWAYS, "The Elasticsearch or OpenSearch cluster."),
    {"clusters", CONF_CLUSTERS, 0, sizeof(struct conf_elastic), elastic_options, NULL,
     "More clusters, by name, for a flow's `cluster`. Each has the options of `elastic`."},
    SECTION(conf, ledger, CONF_ALWAYS, "Where outcomes and held changes are kept."),
    SECTION(conf, proxy, CONF_OPTIONAL,
            "A `_bulk` proxy for other shippers. Its flow is named `proxy`."),
    SECTION(conf, monitor, CONF_OPTIONAL, "Metrics, health checks and the status page, over HTTP."),
    {"flows", CONF_FLOWS, 0, sizeof(struct conf_flow), flow_options, flow_sections,
     "A list of flows. Each has exactly one source: `kafka`, `sql` or `file`."},
    {0},
};

const struct conf_section conf_top = {
    .key = "",
    .options = top_options,
    .sections = top_sections,
    .description = "The table that the file returns also holds the sections below.",
};
