/* Checking, dumping and repairing a ledger that may not open. `fs` is NULL for the real disk. */
#ifndef LEDGER_FSCK_H
#define LEDGER_FSCK_H

#include <jansson.h>

#include "ledger/ledger.h"

enum ledger_problem_kind {
    LEDGER_TORN_TAIL,     /* harmless: never synced, and cut at the next start */
    LEDGER_BAD_SEAL,      /* harmless: rebuilt at the next start */
    LEDGER_BAD_HEADER,    /* repair loses nothing */
    LEDGER_BAD_RECORDS,   /* wrong or missing */
    LEDGER_LOST_SEGMENTS, /* the oldest ones, or all */
    LEDGER_UNREADABLE,    /* a whole file: no header or mark is left to say how to verify it */
};

struct ledger_problem {
    enum ledger_problem_kind kind;
    uint64_t base;    /* of the segment */
    uint64_t address; /* in the log */
    uint64_t offset;  /* in the file */
    uint64_t bytes;
    char file[24];
    char set_aside[48]; /* the file in which repair kept the bytes, or "" */
};

/* Zero it before use and free it after. */
struct ledger_report {
    struct ledger_problem *problems;
    size_t problem_count;
    bool damaged; /* some problem is not harmless */
    uint64_t segments, disk_bytes;
    /* Repair's: [{flow, source, offset}] of the held changes that it knows to be lost, or NULL. */
    json_t *lost_held;
    uint64_t lost_names;
};

/* Verifies every byte. It needs no lock and changes nothing. */
int ledger_check(const struct conf_ledger *conf, const struct fs *fs, struct ledger_report *report,
                 struct escrow_err *err);

struct ledger_printer {
    bool json; /* an object a line; otherwise key=value, the values as in JSON and in ASCII */
    /* Gets whole lines; false stops the dump. */
    bool (*print)(void *arg, str lines);
    void *arg;
};

/* As ledger_check(); then prints each intact record, live or not. */
int ledger_dump(const struct conf_ledger *conf, const struct fs *fs,
                const struct ledger_printer *printer, struct ledger_report *report,
                struct escrow_err *err);
/*
 * As ledger_check(), under the lock; then copies damaged bytes to files of their own and makes the
 * log skip them. Every intact record stays. If it is interrupted, it can be run again.
 */
int ledger_repair(const struct conf_ledger *conf, const struct fs *fs, struct ledger_report *report,
                  struct escrow_err *err);
void ledger_report_free(struct ledger_report *report);

#endif
