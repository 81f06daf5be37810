/*
 * A long command's pace: its progress bar, its throttle and Ctrl-C. There is one, since there is
 * one terminal and one set of signals. One thread at a time.
 */
#ifndef BASE_METER_H
#define BASE_METER_H

#include <stdint.h>

#include "base/str.h"

/*
 * From here on SIGINT, SIGTERM and SIGHUP make the calls below fail, so that the command cleans up
 * on its way out; a second one ends it at once. The bar shows when stderr is a terminal.
 * `throttle` is the most that meter_read() lets through in a second, or 0.
 */
void meter_start(int64_t throttle);
/* `total` is 0 when it is not known. */
void meter_phase(const char *label, uint64_t total);
/* Counts one step of the phase. */
int meter_step(struct escrow_err *err);
/* Sets the count of steps. */
int meter_reach(uint64_t done, struct escrow_err *err);
/* A step that is a document or record that a server had to read. */
int meter_read(struct escrow_err *err);
int meter_tick(struct escrow_err *err);
int meter_wait(int64_t ms, struct escrow_err *err);
/* Takes the bar off the screen, before anything else is printed. */
void meter_clear(void);

#endif
