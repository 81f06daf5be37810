#include "source/source.h"

#include "source/file.h"
#include "source/kafka.h"
#include "source/sql/sql.h"

struct source *source_open(const struct source_context *context, struct escrow_err *err)
{
    if (context->flow->kafka)
        return kafka_source_open(context, err);
    if (context->flow->sql)
        return sql_source_open(context, err);
    return file_source_open(context, err);
}

int source_check_offline(const struct conf_flow *flow, struct escrow_err *err)
{
    if (flow->sql)
        return sql_source_validate(flow, err);
    return flow->kafka ? kafka_source_check_settings(flow, err) : 0;
}

int source_check(const struct conf_flow *flow, struct buf *found_out, struct escrow_err *err)
{
    if (flow->kafka)
        return kafka_source_check(flow, found_out, err);
    if (flow->sql)
        return sql_source_check(flow, found_out, err);
    return file_source_check(flow, found_out, err);
}
