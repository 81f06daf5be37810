/* The option tables as data, for the reader and for the reference that `escrow options` prints. */
#ifndef CONF_SECTIONS_H
#define CONF_SECTIONS_H

#include "conf/conf.h"

enum conf_type {
    CONF_STRING,
    CONF_SECRET,
    CONF_CHOICE,
    CONF_PATH,
    CONF_BOOL,
    CONF_INT,
    CONF_SIZE,
    CONF_DURATION,
    CONF_STRINGS,
    CONF_PATHS,
    CONF_MAP,
    CONF_JSON,
};

struct conf_option {
    const char *key; /* NULL ends a table */
    enum conf_type type;
    const char *initial, *least, *most, *description;
    size_t offset;
};

/* How the parent's struct holds a section. */
enum conf_holding {
    CONF_ALWAYS,   /* as a member, with its defaults when the file leaves it out */
    CONF_OPTIONAL, /* as a pointer, NULL when the file leaves it out */
    CONF_FLOWS,    /* as `flows` and `flow_count` */
    CONF_CLUSTERS, /* as `clusters` and `cluster_count` */
};

struct conf_section {
    const char *key; /* NULL ends a list */
    enum conf_holding holding;
    size_t offset, size;
    const struct conf_option *options;
    const struct conf_section *sections; /* or NULL */
    const char *description;
};

/* The `initial` of an option that must be given. */
extern const char conf_required[];
extern const struct conf_section conf_top;

#endif
