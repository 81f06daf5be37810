/* What the group's thread asks of Kafka's admin API. These block. */
#ifndef SOURCE_KAFKA_ADMIN_H
#define SOURCE_KAFKA_ADMIN_H

#include "source/kafka/client.h"

/* How the static name of each member starts; after it comes its ledger's UUID. */
#define KAFKA_MEMBER_PREFIX "escrow2-"

enum kafka_company {
    KAFKA_ALONE,
    KAFKA_WITH_OTHER_HOSTS,
    KAFKA_WITH_STRANGERS, /* `err` says who */
    KAFKA_COMPANY_UNKNOWN /* `err` says why */
};

/* Who is in the group, besides members of this ledger. */
enum kafka_company kafka_admin_company(struct kafka_client *client, const char *ledger_uuid,
                                       struct escrow_err *err);
/* Fills `compacted` and `keeps_deletes_ms` of one start for each of the list. */
void kafka_admin_compaction(struct kafka_client *client, const kafka_list *list,
                            struct source_start *starts_out);

#endif
