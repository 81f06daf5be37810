#include "companion/import.h"

#include <dirent.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/err.h"
#include "base/log.h"
#include "base/mem.h"
#include "cli/cli.h"
#include "companion/letter.h"
#include "companion/recorded.h"

enum {
    WINDOW_BYTES = 4 << 20,
    MAX_FILE_BYTES = 1 << 30 /* of a segment, a request or one exchange */
};

static const struct cli_flag flags[] = {
    CLI_FLAG_CONFIG,
    {"request", "FILE", "The bulk request that the one response in PATH answers."},
    {"index", "NAME", "The index of actions and dead letters that name none."},
    CLI_FLAG_JSON,
    {0},
};

struct reading {
    struct import *import;
    const char *index;
    str request; /* or absent */
};

/* The part of a file that is in memory. */
struct window {
    FILE *file;
    const char *path;
    struct buf bytes;
};

/* Drops what is used, and reads as much again as is left, so that no byte is scanned often. */
static int slide(struct window *window, size_t used, struct escrow_err *err)
{
    struct buf *bytes = &window->bytes;
    if (used)
        memmove(bytes->ptr, bytes->ptr + used, bytes->len -= used);
    if (bytes->len >= MAX_FILE_BYTES)
        return err_set(err, "%s has a segment or exchange of 1 GiB or more", window->path);
    size_t more = bytes->len > WINDOW_BYTES ? bytes->len : WINDOW_BYTES;
    bytes->len += fread(buf_reserve(bytes, more), 1, more, window->file);
    return ferror(window->file) ? err_set(err, "cannot read %s: %m", window->path) : 0;
}

static str whole_lines(const struct window *window)
{
    str text = buf_str(&window->bytes);
    const char *last = memrchr(text.ptr, '\n', text.len);
    return feof(window->file) ? text : (str){text.ptr, last ? (size_t)(last + 1 - text.ptr) : 0};
}

static int read_segment(const struct reading *reading, str source, str bytes,
                        struct escrow_err *err)
{
    struct segment segment = {.bytes = bytes};
    struct segment_letter entry = {0};
    struct letter letter = {0};
    struct escrow_err why;
    int result = 0;
    for (int found; result == 0 && (found = segment_next(&segment, &entry, &why));) {
        struct exchange exchange = {0};
        bool read = found > 0 && letter_read(&letter, &entry, reading->index, &exchange, &why) == 0;
        exchange.origin.source = source;
        exchange.origin.offset = (int64_t)entry.at;
        if (read)
            result = import_add(reading->import, &exchange, err);
        else
            import_complain(reading->import, &exchange.origin, why.text);
    }
    buf_free(&segment.entry);
    letter_free(&letter);
    return result;
}

static int read_exchanges(const struct reading *reading, str source, struct window *window,
                          struct escrow_err *err)
{
    struct recorded recorded = {.rest = whole_lines(window)};
    struct exchange exchange;
    struct escrow_err why;
    int result = 0, count = 0;
    while (result == 0) {
        size_t used = (size_t)(recorded.rest.ptr - buf_str(&window->bytes).ptr);
        int64_t lines = recorded.lines;
        int found = recorded_next(&recorded, &exchange, &why);
        if (!feof(window->file) && (recorded.ran_out || !recorded.rest.len)) {
            result = slide(window, used, err);
            recorded.rest = whole_lines(window);
            recorded.lines = lines;
            continue;
        }
        if (!found)
            break;
        exchange.origin.source = source;
        if (found > 0 && reading->request.ptr && (exchange.request.ptr || count++))
            found =
                err_set(&why, "--request goes with just one response, and with no other request");
        if (reading->request.ptr)
            exchange.request = reading->request;
        if (!exchange.defaults.index.ptr)
            exchange.defaults.index = str_of(reading->index);
        if (found > 0)
            result = import_add(reading->import, &exchange, err);
        else
            import_complain(reading->import, &exchange.origin, why.text);
    }
    recorded_free(&recorded);
    return result;
}

static int read_file(const struct reading *reading, const char *path, struct escrow_err *err)
{
    bool is_input = strcmp(path, "-") == 0;
    struct window window = {.file = fopen(is_input ? "/dev/stdin" : path, "rbe"), .path = path};
    if (!window.file)
        return err_set(err, "cannot open %s: %m", path);
    char *real = is_input ? NULL : realpath(path, NULL);
    str source = real ? str_of(real) : STR("stdin");
    int result = slide(&window, 0, err);
    bool is_segment = segment_is_one(buf_str(&window.bytes));
    while (result == 0 && is_segment && !feof(window.file))
        result = slide(&window, 0, err);
    if (result == 0)
        result = is_segment ? read_segment(reading, source, buf_str(&window.bytes), err)
                            : read_exchanges(reading, source, &window, err);
    free(real);
    buf_free(&window.bytes);
    fclose(window.file);
    return result;
}

static int is_segment_name(const struct dirent *entry)
{
    if (fnmatch("[0-9]*.log.tmp", entry->d_name, 0) == 0)
        log_warn("passing over %s, which Logstash has not closed yet", entry->d_name);
    return fnmatch("[0-9]*.log", entry->d_name, 0) == 0;
}

static int read_queue(const struct reading *reading, const char *folder, struct escrow_err *err)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_segment_name, versionsort);
    if (count < 0)
        return err_set(err, "cannot list %s: %m", folder);
    int result = count ? 0
                       : err_set(err,
                                 "%s has no segment such as 1.log; name one pipeline's folder, "
                                 "such as dead_letter_queue/main",
                                 folder);
    for (int i = 0; i < count; i++) {
        char *path = mem_printf("%s/%s", folder, entries[i]->d_name);
        if (result == 0)
            result = read_file(reading, path, err);
        free(path);
        free(entries[i]);
    }
    free(entries);
    return result;
}

static int read_paths(const struct reading *reading, const struct cli_args *args,
                      struct escrow_err *err)
{
    for (int i = 0; i < args->word_count; i++) {
        struct stat info;
        const char *path = args->words[i];
        bool is_folder = stat(path, &info) == 0 && S_ISDIR(info.st_mode);
        if ((is_folder ? read_queue : read_file)(reading, path, err) < 0)
            return -1;
    }
    return 0;
}

static int report(const struct import_totals *totals, bool as_json, struct escrow_err *err)
{
    const struct outcome_counts *items = &totals->items;
    if (as_json) {
        json_t *object = json_pack("{s:I, s:I}", "exchanges", (json_int_t)totals->exchanges,
                                   "repeated", (json_int_t)totals->repeated);
        json_object_update_new(object, outcome_counts_to_json(items));
        json_object_set_new(object, "unreadable", json_integer((json_int_t)totals->unreadable));
        cli_print_json(object);
    } else {
        printf("imported %" PRIu64 " exchanges: %" PRIu64 " acked, %" PRIu64 " superseded, %" PRIu64
               " dropped, %" PRIu64 " held\n",
               totals->exchanges, items->acked, items->superseded, items->dropped, items->held);
    }
    if (totals->repeated && !as_json)
        printf("passed over %" PRIu64 " that were imported before\n", totals->repeated);
    if (totals->unreadable)
        return err_set(err, "%" PRIu64 " parts could not be read; all the rest is imported",
                       totals->unreadable);
    return items->held ? EXIT_FOUND : EXIT_FINE;
}

static int run_import(const struct cli_args *args, struct escrow_err *err)
{
    const char *request_path = cli_flag(args, "request");
    if (request_path && args->word_count > 1)
        return err_set(err, "--request goes with one response file");
    struct conf *conf = cli_conf(args, err);
    if (!conf)
        return -1;
    struct reading reading = {import_open(conf), cli_flag(args, "index"), STR_ABSENT};
    struct buf request = {0};
    struct import_totals totals;
    int status = request_path ? buf_add_file(&request, request_path, MAX_FILE_BYTES, err) : 0;
    if (request_path)
        reading.request = str_without_bom(buf_str(&request));
    if (status == 0)
        status =
            read_paths(&reading, args, err) < 0 || import_finish(reading.import, &totals, err) < 0
                ? -1
                : report(&totals, cli_flag(args, "json"), err);
    import_close(&reading.import);
    buf_free(&request);
    conf_free(&conf);
    return status;
}

const struct cli_command cmd_import = {
    "import",
    "PATH...",
    1,
    INT32_MAX,
    "Take in recorded bulk exchanges and Logstash's dead letter queues.",
    flags,
    run_import};
