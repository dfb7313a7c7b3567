/*
 * times.h
 *    Parses dates, times and timestamps into days or microseconds from the year 2000.
 *    With a year of four digits in front, DateStyle makes no difference.
 */
#pragma once

#include "engine/text/calendar.h"
#include "engine/text/numbers.h"

#define ISO_DATE_LENGTH 10
#define SECOND_DIGITS 6
#define MICROSECONDS INT64_C(1000000)
#define DAY_MICROSECONDS (86400 * MICROSECONDS)
#define MAX_OFFSET_HOURS 15

/* The number that two digits spell; above 99 if they are not digits. */
static ALWAYS_INLINE uint32_t two_digits(const uint8_t *at)
{
    uint32_t tens = (uint8_t)(at[0] - '0'), ones = (uint8_t)(at[1] - '0');

    return ones > 9 ? 100 : tens * 10 + ones;
}

static ALWAYS_INLINE bool count_days(uint32_t year, uint32_t month, uint32_t day, int64_t *days)
{
    static const uint16_t days_before[13] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    uint32_t past = year - 1;

    if (past >= 9999 || month - 1 >= 12)
        return false;

    bool is_leap = is_leap_year(year);
    uint32_t first = days_before[month - 1] + (is_leap & (month > 2));
    uint32_t next = days_before[month] + (is_leap & (month > 1));

    *days = (int64_t)(past * 365 + past / 4 - past / 100 + past / 400 + first + day - 1) - DAYS_BEFORE_2000;
    return day - 1 < next - first;
}

/* 20300131 alone, or three numbers parted by one of - / and . with the year first or last. */
static inline bool read_other_date(const uint8_t **at, const uint8_t *end, PartOrder order, int64_t *days)
{
    uint64_t parts[3] = {0};
    size_t lengths[3] = {read_digits(at, end, &parts[0])};

    if (*at == end)
        return lengths[0] == 8 && count_days(parts[0] / 10000, parts[0] / 100 % 100, parts[0] % 100, days);

    uint8_t separator = **at;

    for (int part = 1; part < 3; part++) {
        if (*at == end || *(*at)++ != separator)
            return false;
        lengths[part] = read_digits(at, end, &parts[part]);
    }
    if ((separator != '-' && separator != '/' && separator != '.') || lengths[1] > 2)
        return false;
    if (lengths[0] == 4)
        return lengths[2] <= 2 && count_days(parts[0], parts[1], parts[2], days);
    return lengths[0] <= 2 && lengths[2] == 4 && order != ORDER_YEAR_FIRST &&
           count_days(parts[2], parts[order == ORDER_DAY_FIRST], parts[order == ORDER_MONTH_FIRST], days);
}

static ALWAYS_INLINE bool read_date(const uint8_t **cursor, const uint8_t *end, const FieldSpec *spec,
                                    int64_t *days)
{
    const uint8_t *at = *cursor;

    if (UNLIKELY(end - at < ISO_DATE_LENGTH || at[4] != '-' || at[7] != '-'))
        return read_other_date(cursor, end, spec->date_order, days);
    *cursor += ISO_DATE_LENGTH;
    return two_digits(at + 2) <= 99 && count_days(two_digits(at) * 100 + two_digits(at + 2),
                                                  two_digits(at + 5), two_digits(at + 8), days);
}

/* Microseconds.  PostgreSQL rounds them in floating point, so an exact half may go either way. */
static ALWAYS_INLINE bool read_fraction(const uint8_t **at, const uint8_t *end, uint64_t *fraction)
{
    size_t count = read_digits(at, end, fraction);

    if (count - 1 >= SECOND_DIGITS + 3)
        return false;

    uint64_t nanoseconds = *fraction * powers_of_ten[SECOND_DIGITS + 3 - count];

    *fraction = (nanoseconds + 500) / 1000;
    return nanoseconds % 1000 != 500;
}

/* 9:59, 23:59, 23:59:59 or 23:59:59.999999999. */
static ALWAYS_INLINE bool read_time(const uint8_t **cursor, const uint8_t *end, int64_t *time)
{
    const uint8_t *at = *cursor;
    bool is_short = at[1] == ':';
    uint32_t hour = is_short ? two_digits((const uint8_t[]){'0', at[0]}) : two_digits(at), second = 0;
    uint64_t fraction = 0;

    at += 2 - is_short;
    if (end - at < 3 || *at != ':')
        return false;

    uint32_t minute = two_digits(at + 1);

    at += 3;
    if (end - at >= 3 && *at == ':') {
        second = two_digits(at + 1);
        at += 3;
        if (at < end && *at == '.') {
            at++;
            if (!read_fraction(&at, end, &fraction))
                return false;
        }
    }
    *cursor = at;
    *time = (hour * 3600 + minute * 60 + second) * MICROSECONDS + (int64_t)fraction;
    return hour < 24 && minute < 60 && second < 60;
}

/* Z, +02, +0230 or +02:30, and nothing after it. */
static ALWAYS_INLINE bool read_offset(const uint8_t *at, const uint8_t *end, int64_t *offset)
{
    uint32_t hours = two_digits(at + 1), minutes = 0;

    *offset = 0;
    if (end - at == 1)
        return *at == 'Z';
    if (end - at == 5 || (end - at == 6 && at[3] == ':'))
        minutes = two_digits(end - 2);
    else if (end - at != 3)
        return false;
    *offset = with_sign((uint64_t)(hours * 60 + minutes) * 60 * MICROSECONDS, *at == '-');
    return (*at == '+' || *at == '-') && hours <= MAX_OFFSET_HOURS && minutes < 60;
}

static ALWAYS_INLINE bool find_local_offset(const FieldSpec *spec, int64_t local, int64_t *offset)
{
    const ZoneSpan *span = spec->spans;

    if (spec->span_count == 0)
        return false;
    for (uint32_t count = spec->span_count; count > 1; count -= count / 2)
        span += count / 2 & -(uint32_t)(span[count / 2].first <= local);
    *offset = span->offset;
    return span->first <= local && local <= span->last;
}

static ALWAYS_INLINE int64_t round_seconds(int64_t time, const FieldSpec *spec)
{
    if (spec->scale < 0 || spec->scale >= SECOND_DIGITS)
        return time;

    size_t count = SECOND_DIGITS - (size_t)spec->scale;

    return with_sign(drop_digits((uint64_t)(time < 0 ? -time : time), count) * powers_of_ten[count],
                     time < 0);
}

static ALWAYS_INLINE bool parse_date(Bytes text, const FieldSpec *spec, int64_t *value)
{
    const uint8_t *at = text.data, *end = at + text.length;

    return read_date(&at, end, spec, value) && at == end;
}

static ALWAYS_INLINE bool parse_time(Bytes text, const FieldSpec *spec, int64_t *value)
{
    const uint8_t *at = text.data, *end = at + text.length;

    if (!read_time(&at, end, value) || at != end)
        return false;
    *value = round_seconds(*value, spec);
    return true;
}

/* A timestamp without a time zone ignores a written offset. */
static ALWAYS_INLINE bool parse_timestamp(Bytes text, const FieldSpec *spec, bool has_zone, int64_t *value)
{
    const uint8_t *at = text.data, *end = text.data + text.length;
    int64_t days, time = 0, offset = 0;

    if (!read_date(&at, end, spec, &days))
        return false;
    if (at < end) {
        uint8_t separator = *at++;

        if ((separator != ' ' && separator != 'T') || !read_time(&at, end, &time))
            return false;
    }
    time += days * DAY_MICROSECONDS;
    if (at < end ? !read_offset(at, end, &offset) : has_zone && !find_local_offset(spec, time, &offset))
        return false;
    *value = round_seconds(has_zone ? time - offset : time, spec);
    return true;
}
