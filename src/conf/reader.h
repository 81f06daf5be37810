/* One reading of a config: what its steps share. Private to this folder. */
#ifndef CONF_READER_H
#define CONF_READER_H

#include "base/err.h"
#include "conf/sections.h"

struct reader {
    struct conf *conf;
    str source;     /* the Lua text, for line numbers; empty for flags */
    struct buf key; /* the one being read, such as flows[2].kafka.topics */
    struct escrow_err *err;
};

/* Sets the error: the file, the line, the key and then this. */
__attribute__((format(printf, 2, 3))) void reader_report(struct reader *reader, const char *format,
                                                         ...);
#define reader_fail(...) (reader_report(__VA_ARGS__), err_failed())

/* Fills `field` from `value`, or with the option's default when that is NULL. */
int value_read(struct reader *reader, const struct conf_option *option, const json_t *value,
               void *field);
void value_free(const struct conf_option *option, void *field);

/* What stands in escrow for the Logstash setting of that name, or NULL. */
const char *logstash_setting(const char *name);
/* Whether a text that is not Lua looks like a Logstash pipeline. */
bool logstash_is_pipeline(str source);

/* Consumes the value. */
uint64_t reader_hash(json_t *value);
int cluster_check(struct reader *reader, struct conf_elastic *elastic, const json_t *table);
/* Checks what no single option shows, and works out what follows from the options. */
int cross_check(struct reader *reader, const json_t *table);

#endif
