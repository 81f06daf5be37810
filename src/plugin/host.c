#include "plugin/host.h"

#include "base/log.h"
#include "plugin/cond.h"
#include "plugin/emitted.h"
#include "plugin/pipelines.h"
#include "json/offer.h"

static str header(const struct escrow_record *record, str name)
{
    return record_header(&(struct record){.headers = record->headers}, name);
}

__attribute__((format(printf, 2, 3))) static void log_text(enum escrow_log_level level,
                                                           const char *format, ...)
{
    char line[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    log_line(level == ESCROW_INFO   ? LOG_LEVEL_INFO
             : level == ESCROW_WARN ? LOG_LEVEL_WARN
                                    : LOG_LEVEL_ERROR,
             NULL, "%s", line);
}

static const struct escrow_record *record_of(const struct escrow_change *change)
{
    return change->record;
}

const struct escrow_host host_table = {
    .abi_major = ESCROW_ABI_MAJOR,
    .abi_minor = ESCROW_ABI_MINOR,
    .size = sizeof(struct escrow_host),
    .log = log_text,
    .header = header,
    .get = change_get,
    .set = change_set,
    .remove = change_remove,
    .record = record_of,
    OFFER_JSON,
    .emit = emitted_add,
    .depends = change_depends,
    .names = steps_names,
    .load_filter = steps_load_filter,
    .run_filter = steps_run_filter,
    .load_pipelines = pipelines_load_for,
    .run_pipeline = pipelines_run_for,
    .kind = change_kind,
    .move = change_move,
    .append = change_append,
    .set_text = change_set_text,
    .set_long = change_set_long,
    .set_float = change_set_float,
    .open_script = cond_open_script,
    .run_script = cond_run_script,
    .close_script = cond_close_script,
};
