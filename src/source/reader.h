/* Reads a flow's topics outside its consumer group, for verify and replay. Blocks; one thread. */
#ifndef SOURCE_READER_H
#define SOURCE_READER_H

#include "source/source.h"

struct reader;

struct reader_partition {
    char *topic;
    int32_t partition;
    char *name;        /* the lane's, as the ledger knows it */
    int64_t low, high; /* the first retained offset, and the next new one */
    struct source_commit committed;
    int64_t from, to; /* what reader_read() reads; at first `low` and `high` */
    int64_t clock;    /* the version of from - 1, where the caller knows it; else 0 */
};

/* Finds the partitions of the flow's topics and patterns; a named topic must exist. */
struct reader *reader_open(const struct conf_kafka *conf, struct escrow_err *err);
void reader_close(struct reader **reader);
struct reader_partition *reader_partitions(struct reader *reader, size_t *count_out);
/* Asks again for each partition's `low`, `high` and `committed`. */
int reader_refresh(struct reader *reader, struct escrow_err *err);
/* Narrows each partition to the offsets between two record times; -1 leaves that end alone. */
int reader_narrow(struct reader *reader, int64_t since_ms, int64_t until_ms,
                  struct escrow_err *err);

/*
 * `version` is the partition clock counted from `from`: never above the one that the flow gave,
 * and the same if the flow also began there. Non-zero ends the reading and is returned.
 */
typedef int reader_visit(void *arg, const struct reader_partition *partition,
                         const struct record *record, int64_t version);

/* Visits [from, to) of every partition, each in order. Fails rather than miss a record. */
int reader_read(struct reader *reader, reader_visit *visit, void *arg, struct escrow_err *err);

#endif
