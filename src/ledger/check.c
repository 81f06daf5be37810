/* Finds all that is wrong with a ledger's files. */
#include "ledger/fsck.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/mem.h"
#include "ledger/internal.h"

struct survey {
    struct folder *folder;
    struct ledger_report *report;
    struct frames frames;
    bool heard_witnesses, ended;
};

static struct ledger_problem *note(struct ledger_report *report, enum ledger_problem_kind kind,
                                   const struct segment *segment, uint64_t address, uint64_t bytes)
{
    size_t count = report->problem_count++;
    if ((count & (count - 1)) == 0)
        report->problems = mem_resize(report->problems, 2 * count + 1, sizeof *report->problems);
    struct ledger_problem *problem = &report->problems[count];
    *problem = (struct ledger_problem){kind, segment->base, address, .bytes = bytes};
    if (kind <= LEDGER_BAD_SEAL || kind == LEDGER_BAD_RECORDS)
        problem->offset = segment_offset(segment, address);
    snprintf(problem->file, sizeof problem->file, SEGMENT_NAME, segment->base);
    report->damaged |= kind > LEDGER_BAD_SEAL;
    return problem;
}

/* Whether the log had been synced past this address; if not, it ends there. */
static int was_synced(struct survey *survey, const struct segment *segment, uint64_t address,
                      struct escrow_err *err)
{
    struct folder *folder = survey->folder;
    if (!survey->heard_witnesses && frames_hear_witnesses(folder, address, err) < 0)
        return -1;
    survey->heard_witnesses = true;
    struct segment *head = folder_head(folder);
    if (address < folder->identity.durable) {
        if (head->end < folder->identity.durable)
            head->end = folder->identity.durable;
        return 1;
    }
    note(survey->report, LEDGER_TORN_TAIL, segment, address, head->end - address);
    survey->ended = true;
    return 0;
}

/* Notes the damage at which verifying stopped, and resumes after it as repair's gap would. */
static int skip_damage(struct survey *survey, struct segment *segment, struct escrow_err *err)
{
    struct frames *frames = &survey->frames;
    struct logscan scan = {.address = frames->bad};
    int result = logscan_resync(&scan, survey->folder, segment, err);
    logscan_free(&scan);
    uint64_t from = frames->bad, to = scan.address, durable = survey->folder->identity.durable;
    if (to - from < REC_LEAST_BYTES) {
        /* Its records are intact but not what was committed, so none of them can be believed. */
        from = frames->end;
        to = to + REC_COMMIT_BYTES < segment->end ? to + REC_COMMIT_BYTES : segment->end;
    } else if (from + REC_LEAST_BYTES <= durable && durable < to) {
        to = durable;
    }
    note(survey->report, LEDGER_BAD_RECORDS, segment, from, to - from);
    frames->end = to;
    frames->after_gap = true;
    return result;
}

static int check_seal(struct survey *survey, struct segment *segment, struct escrow_err *err)
{
    struct buf room = {0};
    int sound = seal_load(survey->folder, segment, err);
    if (sound > 0)
        sound = seal_summary(survey->folder, segment, &room, err);
    for (unsigned shard = 0; shard < IDMAP_SHARDS && sound > 0; shard++)
        sound = seal_hints(survey->folder, segment, shard, &room, &(str){0}, err);
    buf_free(&room);
    uint64_t offset = segment_offset(segment, segment->end);
    if (sound == 0)
        note(survey->report, LEDGER_BAD_SEAL, segment, segment->end,
             segment->file_bytes > offset ? segment->file_bytes - offset : 0);
    return sound < 0 ? -1 : 0;
}

static int check_segment(struct survey *survey, struct segment *segment, struct escrow_err *err)
{
    struct folder *folder = survey->folder;
    struct frames *frames = &survey->frames;
    if (!segment->has_header) {
        int synced =
            segment == folder->segments ? 1 : was_synced(survey, segment, segment->base, err);
        if (synced <= 0)
            return synced;
        note(survey->report, LEDGER_BAD_HEADER, segment, segment->base, HEADER_BYTES);
    }
    size_t problems = survey->report->problem_count;
    frames_start(frames, segment);
    for (;;) {
        if (frames_verify(frames, folder, segment, err) < 0)
            return -1;
        if (frames->end >= segment->end)
            break;
        int synced = was_synced(survey, segment, frames->end, err);
        if (synced <= 0)
            return synced;
        if (skip_damage(survey, segment, err) < 0)
            return -1;
    }
    bool sealed = segment != folder_head(folder) && survey->report->problem_count == problems;
    return sealed ? check_seal(survey, segment, err) : 0;
}

int ledger_survey(struct folder *folder, struct ledger_report *report, struct escrow_err *err)
{
    uint64_t durable = folder->identity.durable;
    if (folder_is_new(folder))
        return 0;
    if (!folder->count) {
        note(report, LEDGER_LOST_SEGMENTS, &(struct segment){.base = durable}, 0, durable);
        return 0;
    }
    if (folder_head(folder)->end < durable)
        folder_head(folder)->end = durable;
    struct survey survey = {.folder = folder, .report = report};
    report->segments = folder->count;
    for (struct segment *segment = folder->segments; segment <= folder_head(folder); segment++) {
        report->disk_bytes += segment->file_bytes;
        if (!folder->has_identity)
            note(report, LEDGER_UNREADABLE, segment, segment->base, segment->file_bytes);
        else if (!survey.ended && check_segment(&survey, segment, err) < 0)
            return -1;
    }
    uint64_t first = survey.frames.commit.first;
    if (folder->has_identity && first < folder->segments[0].base)
        note(report, LEDGER_LOST_SEGMENTS, folder->segments, first,
             folder->segments[0].base - first);
    return 0;
}

int ledger_check(const struct conf_ledger *conf, const struct fs *fs, struct ledger_report *report,
                 struct escrow_err *err)
{
    struct folder folder;
    int result = folder_open(&folder, conf->dir, fs, false, err);
    if (result == 0)
        result = ledger_survey(&folder, report, err);
    folder_close(&folder);
    return result;
}

void ledger_report_free(struct ledger_report *report)
{
    free(report->problems);
    json_decref(report->lost_held);
    *report = (struct ledger_report){0};
}
