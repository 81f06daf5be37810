/* A MaxMind database, and the properties that the cluster takes from its records. */
#ifndef GEOIP_DATABASE_H
#define GEOIP_DATABASE_H

#include "common/address.h"

/* Sets of properties are bits. These two describe the address, and are no part of a record. */
enum {
    PROPERTY_IP = 1,
    PROPERTY_NETWORK = 2
};

struct database;

struct database_record {
    uint32_t offset; /* the same for all addresses that share the record */
    unsigned network_bits;
};

/* The two halves of a data_format. */
void *database_load(const char *path, str settings, struct escrow_err *err);
void database_free(void *database);

/* 0 for an unknown name. */
uint64_t database_property(const char *name);
uint64_t database_defaults(const struct database *database);
/* 1, 0 when it has no record of the address, or -1. */
int database_find(const struct database *database, const struct address *address,
                  struct database_record *record_out, struct escrow_err *err);
/* Adds those of the properties that the record has, to the object that `json` ends in. */
void database_add_members(const struct database *database, const struct database_record *record,
                          uint64_t properties, struct escrow_buf *json);

#endif
