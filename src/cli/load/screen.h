/*
 * screen.h
 *    Proves, 64 bytes at a time, that a chunk of a file can go to COPY without being split into records.
 */
#pragma once

#include "dialect/file/record.h"

/* Added to the offset of a line break that stands inside quotes. */
#define MARK_QUOTED 0x80000000U

typedef struct Screening {
    bool clean;  /* each row is blank, or a record that COPY reads as we do; the rest is then valid */
    size_t size; /* of the whole rows */

    size_t rows;
    size_t blank_rows;
    size_t delimiters;
    bool has_quoted_breaks;
    bool may_have_short_dates; /* such as 03/04/24 */
    size_t mark_count;
} Screening;

/*
 * Examines whole lines; a quoted field that they leave open ends the rows.  marks is NULL, or has room for
 * the length, and receives the offset of each separator, each row's line feed, and each quoted line break.
 */
typedef Screening Screen(Syntax syntax, bool crlf, const char *text, size_t length, uint32_t *marks);
Screen screen_portable, screen_avx2, screen_avx512;

/* Points to the screens that this processor can run, the fastest first, up to a NULL. */
static inline Screen *const *usable_screens(void)
{
#ifdef __x86_64__
    static Screen *const screens[] = {screen_avx512, screen_avx2, screen_portable, NULL};

    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
        return screens;
    return screens + (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") ? 1 : 2);
#else
    static Screen *const screens[] = {screen_portable, NULL};

    return screens;
#endif
}
