/*
 * read_ahead.c
 *    A scan asks once for each segment that it will want, for just the part that it will want, and not too
 * far ahead.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "engine/step/read_ahead.h"

#define EXTENTS 100
#define COLUMNS 3
#define SEGMENT_PAGES 128

static uint32_t pages_asked[EXTENTS][COLUMNS];

static void note_pages(const void *stream, uint32_t first_page, uint32_t count)
{
    ((uint32_t *)stream)[first_page / SEGMENT_PAGES] += count;
}

static void each_part_is_asked_for_once(void **state)
{
    static Segment segments[EXTENTS][COLUMNS];
    const SegmentPart parts[COLUMNS] = {PART_MOST, PART_NOTHING, PART_HEAD};
    const uint32_t bytes = SEGMENT_PAGES * STREAM_PAGE_BYTES;
    uint32_t odd_extents[EXTENTS / 2];

    for (uint32_t extent = 0; extent < EXTENTS; extent++) {
        odd_extents[extent / 2] = extent;
        for (uint64_t column = 0; column < COLUMNS; column++)
            segments[extent][column] = (Segment){{.rows = EXTENT_ROWS, .bytes = bytes},
                                                 NULL,
                                                 NULL,
                                                 pages_asked[extent],
                                                 column * bytes,
                                                 note_pages};
    }

    ReadAhead ahead = {&(ScanSource){EXTENTS, COLUMNS, NULL, segments[0]}, odd_extents,
                       &(Morsels){.count = EXTENTS / 2}};

    for (size_t morsel = 0; morsel < EXTENTS / 2; morsel++) {
        read_ahead_from(&ahead, morsel, parts);
        assert_in_range(ahead.next, LESSER(morsel + LESSER(morsel, 10) + 1, EXTENTS / 2),
                        morsel + LESSER(2 * morsel, 16) + 1);
    }
    for (int extent = 0; extent < EXTENTS; extent++) {
        assert_int_equal(pages_asked[extent][0], extent % 2 ? SEGMENT_PAGES : 0);
        assert_int_equal(pages_asked[extent][1], 0);
        assert_int_equal(pages_asked[extent][2], extent % 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_part_is_asked_for_once)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
