/*
 * A file's cursor is the length and the hash of the part that was read. A file that no longer
 * starts with that part was edited or replaced, and is read again from its first line.
 */
#include "source/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/log.h"
#include "base/mem.h"
#include "json/scan.h"

enum {
    CHUNK_BYTES = 256 << 10,
    MAX_LINE_BYTES = 100 << 20,
    QUIET_MS = 1000, /* a last line without its line break is taken after this long */
};

struct file_source {
    struct source source;
    const struct source_context *context;
    const char *path;
    str name;
    int fd;
    bool regular, ended;
    struct lane *lane;
    struct buf text;  /* read, and not yet a whole line */
    size_t searched;  /* of `text`, for a line break */
    bool inside_line; /* the last line was taken before its line break came */
    int64_t line;     /* the next one's number */
    int64_t size_at_start, read_bytes, taken_bytes, stored_bytes, grew_ms;
    XXH3_state_t *hash; /* of the taken bytes */
};

static bool is_whole_json(str line)
{
    struct scan scan;
    struct escrow_err ignored;
    scan_init(&scan, str_without_bom(line));
    scan_value(&scan);
    return scan_end(&scan, &ignored) == 0;
}

static bool starts_as_before(struct file_source *file, str cursor)
{
    struct unpack in = {.rest = cursor};
    int64_t length = (int64_t)unpack_u64(&in);
    uint64_t hash = unpack_u64(&in);
    /* Its last line was half written; now that there is more of it, it is another line. */
    if (unpack_u32(&in) && file->size_at_start != length)
        return false;
    char *chunk = buf_reserve(&file->text, CHUNK_BYTES);
    XXH3_64bits_reset(file->hash);
    for (int64_t at = 0; at < length;) {
        ssize_t got = pread(file->fd, chunk,
                            length - at < CHUNK_BYTES ? (size_t)(length - at) : CHUNK_BYTES, at);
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
    bool is_stdin = strcmp(file->path, "-") == 0;
    struct stat info;
    file->fd = is_stdin ? dup(STDIN_FILENO) : open(file->path, O_RDONLY | O_CLOEXEC);
    if (file->fd < 0 || fstat(file->fd, &info) < 0)
        return err_set(err, "cannot open %s: %m", file->path);
    file->regular = !is_stdin && S_ISREG(info.st_mode);
    file->size_at_start = info.st_size;
    file->text.len = file->searched = 0;
    file->read_bytes = file->taken_bytes = file->stored_bytes = 0;
    file->inside_line = false;

    struct source_start start = {.name = file->name.ptr,
                                 .kind = file->regular ? SOURCE_LOCAL : SOURCE_FRESH};
    str cursor = sink->stored_cursor(sink->arg, start.name);
    start.replaced = file->regular && cursor.ptr && !starts_as_before(file, cursor);
    if (start.replaced)
        log_info("%s was edited or replaced; reading it from its first line", file->path);
    XXH3_64bits_reset(file->hash);
    file->lane = sink->open(sink->arg, &start, &file->line);
    /* A file is passed from its start, to count and hash it; the lane ignores what it has seen. */
    if (file->regular || file->line == 0)
        file->line = 1;
    return 0;
}

static void take_line(struct file_source *file, str line, int64_t now_ms)
{
    bool is_tail = file->inside_line;
    line = str_without_bom(line);
    if (!str_is_blank(line)) {
        line.len -= line.ptr[line.len - 1] == '\r';
        file->context->sink->record(file->lane, &(struct record){
                                                    .topic = file->name,
                                                    .flags = file->regular ? RECORD_TIMELESS : 0,
                                                    .offset = file->line,
                                                    .time_ms = now_ms,
                                                    .value = line,
                                                });
        is_tail = false;
    }
    file->line += !is_tail;
    file->inside_line = false;
}

static void take_lines(struct file_source *file, bool with_last, int64_t now_ms)
{
    str rest = buf_str(&file->text);
    for (const char *end;
         (end = memchr(rest.ptr + file->searched, '\n', rest.len - file->searched));) {
        take_line(file, (str){rest.ptr, (size_t)(end - rest.ptr)}, now_ms);
        rest = str_after(rest, (size_t)(end - rest.ptr) + 1);
        file->searched = 0;
    }
    bool cut = false;
    if (with_last && !str_is_blank(rest)) {
        cut = !is_whole_json(rest);
        take_line(file, rest, now_ms);
        file->inside_line = true;
        rest = str_after(rest, rest.len);
    }
    size_t taken = file->text.len - rest.len;
    file->searched = rest.len;
    if (!taken)
        return;
    XXH3_64bits_update(file->hash, file->text.ptr, taken);
    file->taken_bytes += (int64_t)taken;
    memmove(file->text.ptr, rest.ptr, rest.len);
    file->text.len = rest.len;
    if (file->regular && file->taken_bytes > file->stored_bytes) {
        struct buf cursor = {0};
        pack_u64(&cursor, (uint64_t)file->taken_bytes);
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
    file->ended = !file->regular || file->context->once;
    bool rotated = !file->ended && was_rotated(file);
    bool settled =
        now_ms - file->grew_ms >= QUIET_MS && file->text.len && is_whole_json(buf_str(&file->text));
    take_lines(file, file->ended || rotated || settled, clock_wall_ms());
    sink->advance(file->lane, file->line);
    if (file->ended)
        return SOURCE_ENDED;
    /* The old file's lines cannot be read again, so they must all have outcomes first. */
    if (!rotated || sink->committable(file->lane).offset < file->line || !sink->drain(sink->arg))
        return SOURCE_IDLE;
    sink->close(file->lane);
    file->lane = NULL;
    close(file->fd);
    return start_reading(file, err) < 0 ? SOURCE_FAILED : SOURCE_BUSY;
}

/* What the start of a file shows it to be instead of NDJSON, with the remedy; or NULL. */
static const char *other_format(str start)
{
    if (str_starts(start, STR("\xFF\xFE")) || str_starts(start, STR("\xFE\xFF")))
        return "is UTF-16; save it as UTF-8";
    start = str_trim(str_without_bom(start));
    if (str_starts(start, STR("[")) && str_starts(str_trim(str_after(start, 1)), STR("{")))
        return "is a JSON array; NDJSON has one document a line, as `jq -c '.[]'` writes them";
    str line = str_cut(&start, '\n');
    if (line.len && memmem(line.ptr, line.len, "}\r{", 3))
        return "ends its lines with CR alone; save it with LF or CRLF";
    return NULL;
}

static int check_text(const struct file_source *file, struct escrow_err *err)
{
    const char *other = file->taken_bytes || file->searched > CHUNK_BYTES
                            ? NULL
                            : other_format(buf_str(&file->text));
    if (other)
        return err_set(err, "%s %s", file->name.ptr, other);
    if (file->searched > MAX_LINE_BYTES)
        return err_set(err, "%s: line %" PRId64 " is over 100 MiB; NDJSON has one document a line",
                       file->name.ptr, file->line);
    return 0;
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
    ssize_t got = read(file->fd, buf_reserve(&file->text, CHUNK_BYTES), CHUNK_BYTES);
    if (got < 0 && errno != EINTR && errno != EAGAIN) {
        err_format(err, "cannot read %s: %m", file->path);
        return SOURCE_FAILED;
    }
    if (got <= 0)
        return got == 0 ? at_end(file, now_ms, err) : SOURCE_IDLE;
    file->text.len += (size_t)got;
    file->read_bytes += got;
    file->grew_ms = now_ms;
    if (check_text(file, err) < 0)
        return SOURCE_FAILED;
    take_lines(file, false, clock_wall_ms());
    /* One run leaves what was added after it began. */
    file->ended = file->regular && file->context->once && file->taken_bytes > file->size_at_start;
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
    buf_free(&file->text);
    free(file);
}

struct source *file_source_open(const struct source_context *context, struct escrow_err *err)
{
    struct file_source *file = mem_zalloc(1, sizeof *file);
    file->source = (struct source){.fd = -1, .poll = file_poll, .close = file_close};
    file->context = context;
    file->path = context->flow->file;
    file->name = strcmp(file->path, "-") == 0 ? STR("stdin") : str_of(basename(file->path));
    file->hash = XXH3_createState();
    if (start_reading(file, err) == 0)
        return &file->source;
    file_close(&file->source);
    return NULL;
}

int file_source_check(const struct conf_flow *flow, struct buf *found_out, struct escrow_err *err)
{
    bool is_stdin = strcmp(flow->file, "-") == 0;
    if (!is_stdin && access(flow->file, R_OK) < 0)
        return err_set(err, "cannot open %s: %m", flow->file);
    buf_printf(found_out, "reads %s", is_stdin ? "standard input" : flow->file);
    return 0;
}
