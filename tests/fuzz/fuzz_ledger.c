/*
 * Edits the sample ledger's files and reads them in every way. The input is a byte of options and
 * then edits of 4 bytes: file and kind, offset, value. One option renews the checksums afterwards,
 * so that the edits reach the code behind them; without it, repair must always succeed.
 */
#include <stdlib.h>

#include "../support/ledger_sample.h"
#include "base/log.h"
#include "ledger/fsck.h"
#include "ledger/seal.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void edit(struct buf *file, const uint8_t *how)
{
    if (!file->len)
        return;
    size_t offset = (size_t)(how[1] | how[2] << 8) % file->len, rest = file->len - offset;
    size_t len = how[3] < rest ? how[3] : rest;
    if (how[0] < 220)
        file->ptr[offset] = (char)how[3];
    else if (how[0] < 235)
        memset(file->ptr + offset, 0, len);
    else if (how[0] < 250)
        memmove(file->ptr + offset, file->ptr + offset / 16 * 8, len);
    else
        file->len = offset;
}

static void sign_records(struct buf *file, const struct header *header, size_t end)
{
    uint64_t chain = header->base;
    end = end < file->len ? end : file->len;
    for (size_t at = HEADER_BYTES, span; at + REC_LEAST_BYTES <= end; at += span) {
        struct rec rec = {file->ptr + at, 0};
        span = rec_span(rec);
        if (span < REC_LEAST_BYTES || span > end - at)
            return;
        if (rec_type(rec) == REC_COMMIT && span == REC_COMMIT_BYTES)
            store_u64(file->ptr + at + 24, chain);
        chain = rec_sign(file->ptr + at, span, header->salt, chain);
    }
}

static void sign_seal(struct buf *file, size_t at, uint64_t salt)
{
    if (file->len < at + 2112)
        return;
    size_t end = file->len - 2112, start = at;
    char *footer = file->ptr + end;
    for (size_t shard = 0; shard < IDMAP_SHARDS; shard++) {
        size_t next = start + (size_t)load_u32(footer + shard * 8) * HINT_BYTES;
        if (next < at || next > end)
            break;
        store_u32(footer + shard * 8 + 4,
                  (uint32_t)format_sum((str){file->ptr + at, next - at}, salt));
        at = next;
    }
    store_u64(footer + 2064, format_sum((str){file->ptr + at, end - at}, salt));
    store_u64(footer + 2104, ~format_sum((str){footer, 2104}, salt));
}

static int ignore_ack(void *arg, const struct ledger_entry *entry)
{
    *(uint64_t *)arg += format_sum(entry->id, format_sum(entry->routing, 0));
    return 0;
}

static bool ignore_lines(void *arg, str lines)
{
    (void)arg, (void)lines;
    return true;
}

/* Whether all of it could be read. */
static bool exercise(struct fake_disk *disk, enum ledger_mode mode)
{
    struct escrow_err err;
    struct ledger *ledger = sample_open(disk, mode, &err);
    if (!ledger)
        return false;
    bool sound = ledger_each_ack(ledger, ignore_ack, &(uint64_t){0}, &err) == 0;
    for (int64_t number = 1; number <= SAMPLE_FRAMES; number++)
        sound &= ledger_find_ack(ledger, sample_entry(ledger, number).key,
                                 &(struct ledger_entry){0}, &err) >= 0;
    for (struct ledger_held *held = NULL; (held = ledger_held_next(ledger, held));)
        sound &= ledger_held_payload(ledger, held, &(str){0}, &err) == 0;
    if (mode == LEDGER_WRITE)
        sound &= ledger_compact(ledger, SAMPLE_TIME_MS + 2000, &err) == LEDGER_OK;
    ledger_close(&ledger);
    return sound;
}

static struct fake_disk *edited_sample(const uint8_t *edits, size_t size, bool sign)
{
    static struct fake_disk *sample;
    if (!sample)
        sample = sample_disk();
    struct fake_disk *disk = fake_disk_copy(sample);
    struct header headers[SAMPLE_FILES];
    for (size_t i = SAMPLE_FILES; i-- > 0;) {
        struct buf file = {0};
        buf_add(&file, fake_disk_get(sample, sample_paths[i]));
        header_decode(file.ptr, &headers[i]);
        for (size_t at = 0; at + 4 <= size; at += 4)
            if (edits[at] % SAMPLE_FILES == i)
                edit(&file, edits + at);
        size_t end = i ? SIZE_MAX : HEADER_BYTES + headers[1].base;
        if (sign)
            sign_records(&file, &headers[i], end);
        if (sign && i == 0)
            sign_seal(&file, end, headers[i].salt);
        fake_disk_put(disk, sample_paths[i], buf_str(&file));
        buf_free(&file);
    }
    return disk;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    log_set_level(LOG_LEVEL_SILENT);
    bool sign = data[0] & 1;
    struct fake_disk *disk = edited_sample(data + 1, size - 1, sign);
    struct escrow_err err;
    struct ledger_report report = {0};
    ledger_dump(&sample_conf, fake_disk_fs(disk), &(struct ledger_printer){.print = ignore_lines},
                &report, &err);
    bool damaged = report.damaged;
    ledger_report_free(&report);
    exercise(disk, LEDGER_READ);
    if (data[0] & 2 && exercise(disk, LEDGER_WRITE) == damaged && !sign)
        abort();
    bool repaired = ledger_repair(&sample_conf, fake_disk_fs(disk), &report, &err) == 0;
    ledger_report_free(&report);
    if (!(exercise(disk, LEDGER_WRITE) && repaired) && !sign)
        abort();
    fake_disk_free(&disk);
    return 0;
}
