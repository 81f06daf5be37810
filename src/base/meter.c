#include "base/meter.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/err.h"

enum {
    DRAW_MS = 200,
    STEPS_A_TICK = 1024,
    BAR_CELLS = 20
};

static volatile sig_atomic_t interrupted;

static struct {
    bool terminal, drawn;
    const char *label;
    uint64_t total, done;
    int64_t began_ms, draw_ms;
    int64_t throttle, owed; /* reads that have not been waited for */
    int64_t paid_ms;
} meter;

static void interrupt(int number)
{
    (void)number;
    interrupted = 1;
}

void meter_start(int64_t throttle)
{
    struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    struct sigaction before;
    if (sigaction(SIGHUP, NULL, &before) == 0 && before.sa_handler != SIG_IGN) /* nohup */
        sigaction(SIGHUP, &action, NULL);
    meter.terminal = isatty(STDERR_FILENO);
    meter.throttle = throttle;
    meter.paid_ms = clock_now_ms();
    meter.draw_ms = meter.paid_ms + DRAW_MS;
}

void meter_phase(const char *label, uint64_t total)
{
    meter.label = label;
    meter.total = total;
    meter.done = 0;
    meter.began_ms = clock_now_ms();
}

void meter_clear(void)
{
    if (meter.drawn)
        fputs("\r\033[K", stderr);
    meter.drawn = false;
}

static void draw(int64_t now_ms)
{
    double rate = (double)meter.done * 1000 / (double)(now_ms - meter.began_ms + 1);
    double share = meter.done < meter.total ? (double)meter.done / (double)meter.total : 1;
    struct buf line = {0};
    buf_printf(&line, "%s ", meter.label);
    if (meter.total) {
        int full = (int)(share * BAR_CELLS);
        buf_printf(&line, "[%.*s%.*s] %d%% ", full, "####################", BAR_CELLS - full,
                   "....................", (int)(share * 100));
    }
    if (meter.done)
        buf_printf(&line, "%llu  %.0f/s", (unsigned long long)meter.done, rate);
    if (meter.done && meter.done < meter.total) {
        long long left = (long long)((double)(meter.total - meter.done) / rate) + 1;
        buf_printf(&line, "  ETA %lld:%02lld", left / 60, left % 60);
    }
    /* A line that wraps cannot be drawn over. */
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    fprintf(stderr, "\r%.*s\033[K", size.ws_col ? size.ws_col - 1 : 79, buf_text(&line));
    buf_free(&line);
    meter.drawn = true;
    meter.draw_ms = now_ms + DRAW_MS;
}

int meter_tick(struct escrow_err *err)
{
    if (interrupted)
        return err_set(err, "interrupted");
    if (meter.terminal && meter.label && clock_now_ms() >= meter.draw_ms)
        draw(clock_now_ms());
    return 0;
}

int meter_step(struct escrow_err *err)
{
    /* The first steps are each looked at, since they may be slow ones. */
    return ++meter.done % STEPS_A_TICK && meter.done > STEPS_A_TICK && !interrupted
               ? 0
               : meter_tick(err);
}

int meter_reach(uint64_t done, struct escrow_err *err)
{
    meter.done = done;
    return meter_tick(err);
}

int meter_wait(int64_t ms, struct escrow_err *err)
{
    for (int64_t until_ms = clock_now_ms() + ms; ms > 0; ms = until_ms - clock_now_ms()) {
        if (meter_tick(err) < 0)
            return -1;
        poll(NULL, 0, (int)min_i64(ms, DRAW_MS));
    }
    return meter_tick(err);
}

int meter_read(struct escrow_err *err)
{
    if (meter.throttle && ++meter.owed > meter.throttle / 20) {
        int64_t due_ms = meter.paid_ms + meter.owed * 1000 / meter.throttle;
        if (meter_wait(due_ms - clock_now_ms(), err) < 0)
            return -1;
        meter.owed = 0;
        meter.paid_ms = clock_now_ms();
    }
    return meter_step(err);
}
