/* The Gregorian calendar, for any year. gmtime_r() and timegm() take a lock, and have fewer. */
#ifndef BASE_CALENDAR_H
#define BASE_CALENDAR_H

#include <stdint.h>

/* Years that begin on 1 March end with their leap day, and repeat every 400. */
enum {
    DAY_S = 86400,
    DAYS_IN_400_YEARS = 146097,
    DAYS_FROM_MARCH_0000_TO_1970 = 719468
};

struct calendar_date {
    int64_t year, month, day; /* January is 1 */
};

static inline int64_t floor_div(int64_t value, int64_t by)
{
    return value / by - (value % by < 0);
}

static inline int64_t floor_mod(int64_t value, int64_t by)
{
    return value % by + (value % by < 0 ? by : 0);
}

/* Days since 1970. The day may be beyond the month's, and month 13 is the next January. */
static inline int64_t calendar_days(int64_t year, int64_t month, int64_t day)
{
    year -= month <= 2;
    int64_t years = floor_mod(year, 400), months = month > 2 ? month - 3 : month + 9;
    return floor_div(year, 400) * DAYS_IN_400_YEARS + years * 365 + years / 4 - years / 100 +
           (153 * months + 2) / 5 + day - 1 - DAYS_FROM_MARCH_0000_TO_1970;
}

static inline int64_t calendar_days_in_month(int64_t year, int64_t month)
{
    return calendar_days(year, month + 1, 1) - calendar_days(year, month, 1);
}

static inline struct calendar_date calendar_date_of(int64_t days)
{
    int64_t day = floor_mod(days, DAYS_IN_400_YEARS) + DAYS_FROM_MARCH_0000_TO_1970;
    int64_t cycles = floor_div(days, DAYS_IN_400_YEARS) + day / DAYS_IN_400_YEARS;
    day %= DAYS_IN_400_YEARS;
    int64_t years = (day - day / 1460 + day / 36524 - day / 146096) / 365;
    day -= years * 365 + years / 4 - years / 100;
    int64_t months = (5 * day + 2) / 153;
    return (struct calendar_date){cycles * 400 + years + (months >= 10), (months + 2) % 12 + 1,
                                  day - (153 * months + 2) / 5 + 1};
}

/* Sunday is 0. */
static inline int64_t calendar_weekday(int64_t days)
{
    return floor_mod(days + 4, 7);
}

#endif
