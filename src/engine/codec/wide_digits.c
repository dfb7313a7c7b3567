/*
 * wide_digits.c
 *    What the summaries of a column's segments say of its 128-bit digits.
 */
#include "engine/codec/wide_digits.h"

static Wide bound_of(const ByteBound *bound)
{
    return wide_digits_read((Bytes){bound->data, bound->length});
}

bool wide_digits_cover(const Segment *segments, size_t count, size_t stride, WideColumn *column)
{
    bool any = false;

    for (size_t at = 0; at < count; at++) {
        const SegmentSummary *summary = &segments[at * stride].summary;
        bool is_wide = holds_wide_digits(summary);

        if (summary->nulls == summary->rows)
            continue;
        if ((summary->kind != STORED_DECIMAL && !is_wide) || summary->mixed_scales ||
            (any && summary->scale != column->scale))
            return false;

        Wide low = is_wide ? bound_of(&summary->low_bytes) : summary->low;
        Wide high = is_wide ? bound_of(&summary->high_bytes) : summary->high;

        *column = (WideColumn){any ? LESSER(column->low, low) : low, any ? GREATER(column->high, high) : high,
                               summary->scale};
        any = true;
    }
    return any;
}
