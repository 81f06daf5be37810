/*
 * A file's cursor is the length and the hash of the part that was read. A file that no longer
 * starts with that part was edited or replaced, and is read again from its first line.
 */
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/err.h"
#include "base/log.h"
#include "base/mem.h"
#include "source/lines.h"
#include "source/reader.h"

enum {
    QUIET_MS = 1000, /* a last line without its line break is taken after this long */
};

struct file_source {
    struct source source;
    const struct source_context *context;
    const char *path;
    int fd;
    bool regular, ended;
    struct lane *lane;
    struct lines lines;
    int64_t size_at_start, read_bytes, stored_bytes, grew_ms;
    XXH3_state_t *hash; /* of the taken bytes */
};

static bool is_stdin(const char *path)
{
    return strcmp(path, "-") == 0;
}

static const char *lane_name(const char *path)
{
    return is_stdin(path) ? "stdin" : basename(path);
}

static bool starts_as_before(struct file_source *file, str cursor)
{
    struct unpack in = {.rest = cursor};
    int64_t length = (int64_t)unpack_u64(&in);
    uint64_t hash = unpack_u64(&in);
    /* Its last line was half written; now that there is more of it, it is another line. */
    if (unpack_u32(&in) && file->size_at_start != length)
        return false;
    char *chunk = buf_reserve(&file->lines.text, LINES_CHUNK_BYTES);
    XXH3_64bits_reset(file->hash);
    for (int64_t at = 0; at < length;) {
        ssize_t got = pread(file->fd, chunk, (size_t)min_i64(length - at, LINES_CHUNK_BYTES), at);
        if (got <= 0)
            return false;
        XXH3_64bits_update(file->hash, chunk, (size_t)got);
        at += got;
    }
    if (in.broken || XXH3_64bits_digest(file->hash) != hash)
        return false;
    file->stored_bytes = length;
    return true;
}

static int start_reading(struct file_source *file, struct escrow_err *err)
{
    const struct source_sink *sink = file->context->sink;
    struct stat info;
    file->fd = is_stdin(file->path) ? dup(STDIN_FILENO) : open(file->path, O_RDONLY | O_CLOEXEC);
    if (file->fd < 0 || fstat(file->fd, &info) < 0)
        return err_set(err, "cannot open %s: %m", file->path);
    file->size_at_start = info.st_size;
    file->read_bytes = file->stored_bytes = 0;
    buf_free(&file->lines.text);
    file->lines = (struct lines){.flow = file->context->flow,
                                 .name = str_of(lane_name(file->path)),
                                 .flags = file->regular ? RECORD_TIMELESS : 0};

    struct source_start start = {.name = file->lines.name.ptr};
    struct source_reading reading;
    str cursor = sink->stored_cursor(sink->arg, start.name);
    start.replaced = file->regular && cursor.ptr && !starts_as_before(file, cursor);
    if (start.replaced)
        log_info("%s was edited or replaced; reading it from its first line", file->path);
    XXH3_64bits_reset(file->hash);
    file->lane = sink->open(sink->arg, &start, &reading);
    /* A file is passed from its start, to count and hash it; the lane ignores what it has seen. */
    file->lines.number = file->regular ? 1 : max_i64(reading.offset, 1);
    return 0;
}

static void give_to_sink(void *arg, const struct record *record)
{
    const struct file_source *file = arg;
    file->context->sink->record(file->lane, record, false);
}

static void take_lines(struct file_source *file, bool with_last)
{
    struct lines *lines = &file->lines;
    bool cut = with_last && !str_is_blank(buf_str(&lines->text)) && !lines_last_is_whole(lines);
    str taken = lines_take(lines, with_last, give_to_sink, file);
    XXH3_64bits_update(file->hash, taken.ptr, taken.len);
    lines_pass(lines, taken);
    if (file->regular && taken.len && lines->taken > file->stored_bytes) {
        struct buf cursor = {0};
        pack_u64(&cursor, (uint64_t)lines->taken);
        pack_u64(&cursor, XXH3_64bits_digest(file->hash));
        pack_u32(&cursor, cut);
        file->context->sink->cursor(file->lane, buf_str(&cursor));
        buf_free(&cursor);
    }
}

/* Whether the path now names another file, or this one has shrunk. */
static bool was_rotated(const struct file_source *file)
{
    struct stat named, opened;
    return stat(file->path, &named) == 0 && fstat(file->fd, &opened) == 0 &&
           (named.st_ino != opened.st_ino || named.st_dev != opened.st_dev ||
            named.st_size < file->read_bytes);
}

static enum source_state at_end(struct file_source *file, int64_t now_ms, struct escrow_err *err)
{
    const struct source_sink *sink = file->context->sink;
    file->ended = !file->regular || file->context->mode == SOURCE_ONCE;
    bool rotated = !file->ended && was_rotated(file);
    bool settled = now_ms - file->grew_ms >= QUIET_MS && lines_last_is_whole(&file->lines);
    take_lines(file, file->ended || rotated || settled);
    sink->reach_end(file->lane, file->lines.number);
    if (file->ended)
        return SOURCE_ENDED;
    /* The old file's lines cannot be read again, so they must all have outcomes first. */
    if (!rotated || sink->committable(file->lane).offset < file->lines.number ||
        !sink->drain(sink->arg))
        return SOURCE_IDLE;
    sink->close(file->lane);
    file->lane = NULL;
    close(file->fd);
    return start_reading(file, err) < 0 ? SOURCE_FAILED : SOURCE_BUSY;
}

static enum source_state file_poll(struct source *source, int64_t now_ms, struct escrow_err *err)
{
    struct file_source *file = (struct file_source *)source;
    const struct source_sink *sink = file->context->sink;
    source->fd = -1;
    if (file->ended)
        return SOURCE_ENDED;
    if (!sink->has_room(sink->arg))
        return SOURCE_IDLE;
    if (!file->regular && poll(&(struct pollfd){.fd = file->fd, .events = POLLIN}, 1, 0) <= 0) {
        source->fd = file->fd;
        return SOURCE_IDLE;
    }
    ssize_t got = lines_read(&file->lines, file->fd, err);
    if (got <= 0)
        return got == 0 ? at_end(file, now_ms, err) : SOURCE_FAILED;
    file->read_bytes += got;
    file->grew_ms = now_ms;
    take_lines(file, false);
    /* One run leaves what was added after it began. */
    file->ended = file->regular && file->context->mode == SOURCE_ONCE &&
                  file->lines.taken > file->size_at_start;
    return SOURCE_BUSY;
}

static void file_close(struct source *source)
{
    struct file_source *file = (struct file_source *)source;
    if (file->lane)
        file->context->sink->close(file->lane);
    if (file->fd >= 0)
        close(file->fd);
    XXH3_freeState(file->hash);
    buf_free(&file->lines.text);
    free(file);
}

static struct source *file_open(const struct source_context *context, struct escrow_err *err)
{
    struct file_source *file = mem_zalloc(1, sizeof *file);
    file->source = (struct source){.fd = -1, .poll = file_poll, .close = file_close};
    file->context = context;
    file->path = context->flow->file;
    file->regular = source_type_of(context->flow) == &source_file;
    file->hash = XXH3_createState();
    if (start_reading(file, err) == 0)
        return &file->source;
    file_close(&file->source);
    return NULL;
}

static int check_file(const struct conf_flow *flow, struct buf *found_out, struct escrow_err *err)
{
    if (!is_stdin(flow->file) && access(flow->file, R_OK) < 0)
        return err_set(err, "cannot open %s: %m", flow->file);
    buf_printf(found_out, "reads %s", is_stdin(flow->file) ? "standard input" : flow->file);
    return 0;
}

struct file_reader {
    struct reader reader;
    const struct conf_flow *flow;
    struct stat seen;
    reader_visit *visit;
    void *arg;
    int result;
};

static int refresh_file(struct reader *reader, struct escrow_err *err)
{
    struct file_reader *file = (struct file_reader *)reader;
    struct stat before = file->seen;
    if (stat(file->flow->file, &file->seen) < 0)
        return err_set(err, "cannot open %s: %m", file->flow->file);
    reader->breaks += file->seen.st_ino != before.st_ino || file->seen.st_size < before.st_size;
    return 0;
}

static void visit_line(void *arg, const struct record *record)
{
    struct file_reader *file = arg;
    const struct reader_lane *lane = file->reader.lanes;
    if (!file->result && record->offset >= lane->from && record->offset < lane->to)
        file->result = file->visit(file->arg, 0, record);
}

static int read_file(struct reader *reader, reader_visit *visit, void *arg, struct escrow_err *err)
{
    struct file_reader *file = (struct file_reader *)reader;
    struct lines lines = {file->flow, str_of(reader->lanes->name), RECORD_TIMELESS, .number = 1};
    int fd = open(file->flow->file, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return err_set(err, "cannot open %s: %m", file->flow->file);
    file->visit = visit;
    file->arg = arg;
    file->result = 0;
    for (ssize_t got = 1; got > 0 && !file->result && lines.number < reader->lanes->to;) {
        got = reader->stop && *reader->stop ? err_set(err, "it was stopped")
                                            : lines_read(&lines, fd, err);
        if (got < 0)
            file->result = -1;
        else
            lines_pass(&lines, lines_take(&lines, got == 0, visit_line, file));
    }
    buf_free(&lines.text);
    close(fd);
    return file->result;
}

static void close_reader(struct reader *reader)
{
    free(reader);
}

static struct reader *open_reader(const struct conf_flow *flow, struct escrow_err *err)
{
    static const struct reader_ops ops = {
        .refresh = refresh_file, .read = read_file, .close = close_reader};
    struct file_reader *file = mem_alloc(sizeof *file);
    (void)err;
    *file = (struct file_reader){.reader.ops = &ops, .flow = flow};
    reader_add_lane(&file->reader, lane_name(flow->file), lane_name(flow->file));
    return &file->reader;
}

const struct source_type source_file = {
    .name = "file",
    .kind = SOURCE_LOCAL,
    .open = file_open,
    .check_server = check_file,
    .open_reader = open_reader,
};

const struct source_type source_pipe = {
    .name = "file",
    .kind = SOURCE_FRESH,
    .open = file_open,
    .check_server = check_file,
};
