#include "base/clock.h"

#include <ctype.h>
#include <pthread.h>
#include <time.h>

static int64_t steady_to_wall_ms;

static int64_t read_ms(clockid_t id)
{
    struct timespec now;
    clock_gettime(id, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void anchor(void)
{
    steady_to_wall_ms = read_ms(CLOCK_REALTIME) - read_ms(CLOCK_BOOTTIME);
}

int64_t clock_wall_ms(void)
{
    return read_ms(CLOCK_REALTIME);
}

int64_t clock_now_ms(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, anchor);
    return read_ms(CLOCK_BOOTTIME) + steady_to_wall_ms;
}

void clock_format(struct buf *out, int64_t time_ms)
{
    int64_t ms = (time_ms % 1000 + 1000) % 1000;
    time_t seconds = time_ms / 1000 - (time_ms < 0 && ms);
    struct tm tm;
    gmtime_r(&seconds, &tm);
    out->len += strftime(buf_reserve(out, 40), 40, "%Y-%m-%dT%H:%M:%S", &tm);
    buf_printf(out, ".%03dZ", (int)ms);
}

bool clock_parse(str text, int64_t *time_ms_out)
{
    char copy[48] = "";
    struct tm tm = {0};
    if (text.len < 10 || text.len >= sizeof copy)
        return false;
    memcpy(copy, text.ptr, text.len);
    const char *at = strptime(copy, "%Y-%m-%d", &tm);
    if (at && (*at == 'T' || *at == ' '))
        at = strptime(at + 1, "%H:%M", &tm);
    if (at && *at == ':')
        at = strptime(at + 1, "%S", &tm);
    int ms = 0;
    if (at && *at == '.')
        for (int scale = 100; isdigit((unsigned char)*++at); scale /= 10)
            ms += (*at - '0') * scale;
    if (at && *at)
        at = strptime(at, "%z", &tm);
    if (at != copy + text.len)
        return false;
    long offset_s = tm.tm_gmtoff;
    *time_ms_out = ((int64_t)timegm(&tm) - offset_s) * 1000 + ms;
    return true;
}
