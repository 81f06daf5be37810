#include "source/lines.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/err.h"
#include "json/scan.h"

enum {
    MAX_LINE_BYTES = 100 << 20,
    KEPT_BYTES = 4096 /* of a longer one */
};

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

ssize_t lines_read(struct lines *lines, int fd, struct escrow_err *err)
{
    ssize_t got = TEMP_FAILURE_RETRY(
        read(fd, buf_reserve(&lines->text, LINES_CHUNK_BYTES), LINES_CHUNK_BYTES));
    if (got < 0)
        return err_set(err, "cannot read %s: %m", lines->flow->file);
    lines->text.len += (size_t)got;
    const char *other = lines->taken || lines->searched > LINES_CHUNK_BYTES
                            ? NULL
                            : other_format(buf_str(&lines->text));
    return other ? err_set(err, "%s %s", lines->name.ptr, other) : got;
}

bool lines_last_is_whole(const struct lines *lines)
{
    struct scan scan;
    struct escrow_err ignored;
    scan_init(&scan, str_without_bom(buf_str(&lines->text)));
    scan_value(&scan);
    return scan_end(&scan, &ignored) == 0;
}

struct taking {
    struct lines *lines;
    void (*visit)(void *arg, const struct record *record);
    void *arg;
    int64_t now_ms;
};

static void take_line(const struct taking *taking, str line)
{
    struct lines *lines = taking->lines;
    bool is_new = !lines->inside_line, is_long = line.len > MAX_LINE_BYTES;
    line = str_without_bom(line);
    if (!lines->skips_line && !str_is_blank(line)) {
        line.len -= line.ptr[line.len - 1] == '\r';
        taking->visit(taking->arg, &(struct record){
                                       .topic = lines->name,
                                       .flags = lines->flags | (is_long ? RECORD_TOO_LONG : 0),
                                       .offset = lines->number,
                                       .time_ms = taking->now_ms,
                                       .value = is_long ? str_clip(line, KEPT_BYTES) : line,
                                   });
        is_new = true;
    }
    lines->number += is_new;
    lines->inside_line = lines->skips_line = false;
}

str lines_take(struct lines *lines, bool with_last, void (*visit)(void *arg, const struct record *),
               void *arg)
{
    struct taking taking = {lines, visit, arg, clock_wall_ms()};
    str all = buf_str(&lines->text), rest = all;
    for (const char *end;
         (end = memchr(rest.ptr + lines->searched, '\n', rest.len - lines->searched));) {
        take_line(&taking, (str){rest.ptr, (size_t)(end - rest.ptr)});
        rest = str_after(rest, (size_t)(end - rest.ptr) + 1);
        lines->searched = 0;
    }
    bool skips = lines->skips_line || rest.len > MAX_LINE_BYTES;
    if (skips || (with_last && !str_is_blank(rest))) {
        take_line(&taking, rest);
        lines->inside_line = true;
        lines->skips_line = skips;
        rest.len = 0;
    }
    lines->searched = rest.len;
    return (str){all.ptr, all.len - rest.len};
}

void lines_pass(struct lines *lines, str taken)
{
    if (!taken.len)
        return;
    lines->taken += (int64_t)taken.len;
    lines->text.len -= taken.len;
    memmove(lines->text.ptr, taken.ptr + taken.len, lines->text.len);
}
