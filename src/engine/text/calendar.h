/*
 * calendar.h
 *    The Gregorian date of a day, counted from the year 2000, in the years 1 to 9999.
 */
#pragma once

#include "engine/base.h"

#define DAYS_BEFORE_2000 730119
#define LAST_CALENDAR_DAY 2921939
#define MARCH_TO_JANUARY_DAYS 306

typedef struct CalendarDate {
    uint32_t year, month, day;
} CalendarDate;

/* Counts in years that begin in March, so that a leap day comes last; 400 of them have 146,097 days. */
static ALWAYS_INLINE CalendarDate calendar_date(int64_t days)
{
    uint32_t quarter_days = 4 * (uint32_t)(days + DAYS_BEFORE_2000 + MARCH_TO_JANUARY_DAYS) + 3;
    uint32_t century = quarter_days / 146097, in_century = quarter_days % 146097 | 3;
    uint32_t year = 100 * century + in_century / 1461, in_year = in_century % 1461 / 4;
    uint32_t month = (5 * in_year + 2) / 153, day = in_year - (153 * month + 2) / 5 + 1;

    return (CalendarDate){year + (month >= 10), month < 10 ? month + 3 : month - 9, day};
}

/* A century is a leap year if it is a multiple of 400, and so of 16. */
static ALWAYS_INLINE bool is_leap_year(uint32_t year)
{
    return (year & (year % 100 ? 3 : 15)) == 0;
}

static ALWAYS_INLINE uint32_t days_in_month(uint32_t year, uint32_t month)
{
    return month == 2 ? 28U + is_leap_year(year) : 30 + ((month + month / 8) & 1);
}
