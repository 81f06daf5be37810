#include "ledger/fsck.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/err.h"
#include "base/failure.h"
#include "ledger/internal.h"

enum {
    COPY_BYTES = 1 << 20,
    MOST_SKIPPED_NAMES = 4096,
};

#define MOST_GAP_BYTES (UINT64_C(16) << 30)

/* Opens a new file for a problem's bytes; an earlier repair's is never overwritten. */
static int open_aside(struct folder *folder, struct ledger_problem *problem)
{
    for (unsigned attempt = 1;; attempt++) {
        snprintf(problem->set_aside, sizeof problem->set_aside, "damaged-%016" PRIx64 "-%u",
                 problem->address, attempt);
        int fd = folder_open_file(folder, FS_CREATE, "%s", problem->set_aside);
        int64_t size = fd < 0 ? 0 : folder->fs->size(folder->fs->self, fd);
        if (size == 0)
            return fd;
        folder->fs->close(folder->fs->self, fd);
        if (size < 0)
            return -1;
    }
}

static int set_aside(struct folder *folder, struct ledger_problem *problem, struct escrow_err *err)
{
    const struct fs *fs = folder->fs;
    struct segment *segment = folder_find(folder, problem->base);
    if (problem->offset >= segment->file_bytes)
        return 0;
    int fd = open_aside(folder, problem);
    bool saved = fd >= 0;
    struct buf room = {0};
    int64_t count = 1;
    for (uint64_t done = 0; saved && done < problem->bytes && count > 0; done += (uint64_t)count) {
        size_t len = problem->bytes - done < COPY_BYTES ? problem->bytes - done : COPY_BYTES;
        count =
            folder_read(folder, segment, buf_reserve(&room, len), len, problem->offset + done, err);
        saved = count <= 0 || fs->write(fs->self, fd, (str){room.ptr, (size_t)count}, done) == 0;
    }
    int result = count < 0 ? -1 : 0;
    if (!saved || fs->sync(fs->self, fd) < 0 || fs->sync_dir(fs->self, folder->dir) < 0)
        result = err_set(err, "cannot write %s/%s: %m", folder->dir, problem->set_aside);
    if (fd >= 0)
        fs->close(fs->self, fd);
    buf_free(&room);
    return result;
}

static bool is_lost(const struct ledger_report *report, uint64_t address)
{
    /* The problems are in log order, but for a last one about the oldest segments. */
    size_t low = 0, high = report->problem_count;
    high -= report->problems[high - 1].kind == LEDGER_LOST_SEGMENTS;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(report->problems[middle].address <= address ? &low : &high) = middle;
    }
    const struct ledger_problem *problem = &report->problems[low];
    return problem->kind == LEDGER_BAD_RECORDS && address - problem->address < problem->bytes;
}

/* Appends what the segment's seal knows of its lost records, in the form of a summary. */
static int remember_lost(struct folder *folder, struct segment *segment,
                         const struct ledger_report *report, struct buf *lost,
                         struct escrow_err *err)
{
    struct buf room = {0};
    int sound = seal_load(folder, segment, err);
    if (sound > 0)
        sound = seal_summary(folder, segment, &room, err);
    str rest = buf_str(&room);
    struct rec rec;
    for (const char *item = rest.ptr; sound > 0 && seal_summary_next(&rest, &rec); item = rest.ptr)
        if (is_lost(report, rec.address))
            buf_add(lost, (str){item, (size_t)(rest.ptr - item)});
    buf_free(&room);
    return sound < 0 ? -1 : 0;
}

static int write_gaps(struct folder *folder, struct segment *segment,
                      const struct ledger_problem *problem, struct escrow_err *err)
{
    struct buf gap = {0};
    int result = 0;
    for (uint64_t done = 0, bytes; done < problem->bytes && result == 0; done += bytes) {
        bytes = problem->bytes - done > MOST_GAP_BYTES ? MOST_GAP_BYTES / 2 : problem->bytes - done;
        gap.len = 0;
        rec_sign(rec_add_gap(&gap, bytes), REC_LEAST_BYTES, folder->identity.salt, 0);
        result =
            folder->fs->write(folder->fs->self, segment->fd, buf_str(&gap), problem->offset + done);
    }
    buf_free(&gap);
    return result < 0 ? folder_failed(folder, "write", segment->base, err) : 0;
}

/* Mends a run of problems that are all in one segment. */
static int mend_segment(struct folder *folder, const struct ledger_report *report,
                        struct ledger_problem *problems, size_t count, struct buf *lost,
                        struct escrow_err *err)
{
    struct segment *segment = folder_find(folder, problems->base);
    bool has_gaps = false;
    for (size_t i = 0; i < count; i++) {
        has_gaps |= problems[i].kind == LEDGER_BAD_RECORDS;
        if (set_aside(folder, &problems[i], err) < 0)
            return -1;
    }
    if (problems->kind == LEDGER_UNREADABLE)
        return folder_remove(folder, segment->base) < 0
                   ? folder_failed(folder, "remove", segment->base, err)
                   : 0;
    /* The seal goes first, since its hints would lead into the gaps. */
    if (has_gaps &&
        (remember_lost(folder, segment, report, lost, err) < 0 ||
         folder_resize(folder, segment, segment_offset(segment, segment->end), err) < 0))
        return -1;
    for (size_t i = 0; i < count; i++) {
        if (problems[i].kind == LEDGER_BAD_RECORDS &&
            write_gaps(folder, segment, &problems[i], err) < 0)
            return -1;
        if (problems[i].kind == LEDGER_BAD_HEADER &&
            folder_write_header(folder, segment->fd, segment->base, 0) < 0)
            return folder_failed(folder, "write", segment->base, err);
    }
    return folder_resize(folder, segment, segment->file_bytes, err);
}

static bool is_in_a_file(const struct ledger_problem *problem)
{
    return problem->kind > LEDGER_BAD_SEAL && problem->kind != LEDGER_LOST_SEGMENTS;
}

static int mend(struct folder *folder, struct ledger_report *report, struct buf *lost,
                struct escrow_err *err)
{
    if (!folder->count)
        return ledger_begin(folder, folder->identity.durable, err);
    struct ledger_problem *problems = report->problems;
    for (size_t i = 0, next; i < report->problem_count; i = next) {
        next = i + 1;
        if (!is_in_a_file(&problems[i]))
            continue;
        while (next < report->problem_count && is_in_a_file(&problems[next]) &&
               problems[next].base == problems[i].base)
            next++;
        if (mend_segment(folder, report, &problems[i], next - i, lost, err) < 0)
            return -1;
    }
    return 0;
}

static json_t *name_json(const struct ledger *ledger, uint32_t name)
{
    return name ? failure_json_text(ledger_name_text(ledger, name)) : NULL;
}

static void report_held(struct ledger *ledger, struct rec rec, struct ledger_report *report)
{
    struct ledger_held held;
    rec_held(rec, &held);
    if (ledger_held_get(ledger, held.number))
        return;
    if (!report->lost_held)
        report->lost_held = json_array();
    json_array_append_new(report->lost_held,
                          json_pack("{s:o?, s:o?, s:I}", "flow", name_json(ledger, held.flow),
                                    "source", name_json(ledger, held.source), "offset",
                                    (json_int_t)held.offset));
}

/* The seals knew the lost names and releases in full, and where lost held changes came from. */
static void restore(struct ledger *ledger, str lost, struct ledger_report *report)
{
    struct rec rec;
    for (str rest = lost; seal_summary_next(&rest, &rec);) {
        uint32_t number;
        if (rec_type(rec) == REC_NAME) {
            str text = rec_name(rec, &number);
            ledger_wrote(ledger, rec_add_name(&ledger->frame, number, text));
        }
    }
    for (str rest = lost; seal_summary_next(&rest, &rec);)
        if (rec_type(rec) == REC_HELD)
            report_held(ledger, rec, report);
    for (str rest = lost; seal_summary_next(&rest, &rec);)
        if (rec_type(rec) == REC_RELEASE)
            ledger_wrote(ledger, rec_add_release(&ledger->frame, rec_release(rec)));
    for (uint32_t i = 0; i < ledger->catalog.name_count; i++)
        report->lost_names += !ledger->catalog.numbered[i];
}

/* Numbers that were given out after the last surviving commit must not be given out again. */
static void skip_numbers(struct ledger *ledger, const struct ledger_report *report)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < report->problem_count; i++)
        if (report->problems[i].kind == LEDGER_BAD_RECORDS &&
            report->problems[i].address >= ledger->now.address)
            bytes += report->problems[i].bytes;
    uint64_t names = bytes / REC_LEAST_BYTES;
    names = names < MOST_SKIPPED_NAMES ? names : MOST_SKIPPED_NAMES;
    catalog_reserve_names(&ledger->catalog, ledger->catalog.name_count + (uint32_t)names);
    ledger->now.next_held += bytes / REC_HELD_BYTES;
}

static int repair(struct ledger *ledger, struct ledger_report *report, struct escrow_err *err)
{
    struct folder *folder = &ledger->folder;
    if (ledger_survey(folder, report, err) < 0)
        return -1;
    if (!report->problem_count)
        return 0;
    struct buf lost = {0};
    int result = -1;
    if (mend(folder, report, &lost, err) == 0 && folder_survey(folder, err) == 0 &&
        ledger_recover(ledger, true, err) == 0) {
        restore(ledger, buf_str(&lost), report);
        skip_numbers(ledger, report);
        ledger->must_commit = true;
        result = ledger_sync(ledger, err) == LEDGER_OK ? 0 : -1;
    }
    buf_free(&lost);
    return result;
}

int ledger_repair(const struct conf_ledger *conf, const struct fs *fs, struct ledger_report *report,
                  struct escrow_err *err)
{
    /* Taking the lock would make a folder where there is no ledger. */
    struct folder folder;
    int result = folder_open(&folder, conf->dir, fs, false, err);
    bool absent = folder_is_new(&folder);
    folder_close(&folder);
    if (result < 0 || absent)
        return result;
    struct ledger *ledger = ledger_new(
        conf, &(struct ledger_options){.mode = LEDGER_WRITE, .fs = fs, .no_threads = true}, err);
    result = ledger ? repair(ledger, report, err) : -1;
    ledger_close(&ledger);
    return result;
}
