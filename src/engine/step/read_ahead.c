/*
 * read_ahead.c
 *    The kernel's own read-ahead follows the file, in which a column's segments lie far apart.
 */
#include <sys/resource.h>

#include "engine/step/read_ahead.h"

#define BYTES_AHEAD ((size_t)16 * 1024 * 1024)
#define MOST_MORSELS_AHEAD 64

bool thread_went_to_disk(void)
{
    static _Thread_local long blocks;
    long before = blocks;
    struct rusage usage;

    getrusage(RUSAGE_THREAD, &usage);
    blocks = usage.ru_inblock;
    return blocks != before;
}

static const Segment *segments_of(const ReadAhead *ahead, size_t morsel)
{
    return ahead->source->segments + (size_t)ahead->extents[morsel] * ahead->source->column_count;
}

void read_ahead_one(const ReadAhead *ahead, size_t morsel, const SegmentPart *parts)
{
    for (uint32_t column = 0; column < ahead->source->column_count; column++)
        segment_foresee(&segments_of(ahead, morsel)[column], parts[column]);
}

void read_ahead_from(ReadAhead *ahead, size_t morsel, const SegmentPart *parts)
{
    size_t bytes = 1;

    for (uint32_t column = 0; column < ahead->source->column_count; column++)
        bytes += parts[column] == PART_MOST ? segments_of(ahead, morsel)[column].summary.bytes : 0;

    /* A scan that a LIMIT may soon end looks only as far ahead as it has come. */
    size_t reach = LESSER(LESSER(BYTES_AHEAD / bytes, MOST_MORSELS_AHEAD), 2 * morsel);
    size_t end = LESSER(morsel + 1 + reach, ahead->morsels->count);

    for (size_t next = ahead->next; GREATER(next, morsel) < end; next = ahead->next)
        if (atomic_compare_exchange_weak(&ahead->next, &next, GREATER(next, morsel) + 1))
            read_ahead_one(ahead, GREATER(next, morsel), parts);
}
